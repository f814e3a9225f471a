//! A bounding volume hierarchy in the hardware's format: nodes of six children, in lines of 64 bytes.

use std::collections::VecDeque;
use std::time::Duration;

use obvhs::BvhBuildParams;
use obvhs::aabb::Aabb;
use obvhs::bvh2::builder::build_bvh2;
use obvhs::bvh2::node::Bvh2Node;

pub const LINE: usize = 64;
const WIDTH: usize = 6;
/// A node of this type gives each child a type of its own.
const INTERNAL: u8 = 0;
/// A child's bounds are in 256ths of a power of two, from the node's corner.
const FRACTION_BITS: i32 = 8;

#[derive(Clone, Copy)]
pub enum LeafType {
    Instance = 1,
    Boxes = 3,
    Quad = 4,
}

pub struct Hierarchy {
    /// The root comes first. Nodes find their children by relative offsets.
    pub bytes: Vec<u8>,
    /// `None` if there are no leaves.
    pub bounds: Option<Aabb>,
}

/// Builds a hierarchy over `boxes`. `leaf` gives the type and lines of the leaf that has an index in them.
pub fn build<const BYTES: usize>(
    boxes: &[Aabb],
    leaf: impl Fn(usize) -> (LeafType, [u8; BYTES]),
) -> Hierarchy {
    if boxes.is_empty() {
        return Hierarchy {
            bytes: encode_node(Aabb::from_point(Default::default()), 1, &[]),
            bounds: None,
        };
    }
    // Each leaf of this tree has one box.
    let tree = build_bvh2(boxes, BvhBuildParams::fastest_build(), &mut Duration::default());
    let mut bytes = vec![0; LINE];
    let mut pending = VecDeque::from([(tree.nodes[0], 0)]);
    while let Some((parent, at)) = pending.pop_front() {
        let first_child = (bytes.len() - at) / LINE;
        let place = |child: Bvh2Node| {
            let start = bytes.len();
            let ty = if child.is_leaf() {
                let (ty, lines) = leaf(tree.primitive_indices[child.first_index as usize] as usize);
                bytes.extend(lines);
                ty as u8
            } else {
                pending.push_back((child, start));
                bytes.extend([0; LINE]);
                INTERNAL
            };
            (*child.aabb(), ty << 2 | ((bytes.len() - start) / LINE) as u8)
        };
        let children: Vec<_> = widen(&tree.nodes, parent).into_iter().map(place).collect();
        bytes[at..at + LINE].copy_from_slice(&encode_node(
            *parent.aabb(),
            first_child as u32,
            &children,
        ));
    }
    Hierarchy { bytes, bounds: Some(*tree.nodes[0].aabb()) }
}

/// Up to six descendants that cover a node, found by opening the largest again and again.
fn widen(nodes: &[Bvh2Node], parent: Bvh2Node) -> Vec<Bvh2Node> {
    let mut children = vec![parent];
    while children.len() < WIDTH {
        let area = |index: &usize| children[*index].aabb().half_area();
        let inner = (0..children.len()).filter(|&index| !children[index].is_leaf());
        let Some(largest) = inner.max_by(|a, b| area(a).total_cmp(&area(b))) else { break };
        let first = children.swap_remove(largest).first_index as usize;
        children.extend(&nodes[first..first + 2]);
    }
    children
}

/// Each child is a box, and a byte with its type and its size in lines.
fn encode_node(bounds: Aabb, first_child: u32, children: &[(Aabb, u8)]) -> Vec<u8> {
    let from_corner = |value: f32, axis: usize| f64::from(value) - f64::from(bounds.min[axis]);
    let exponents = [0, 1, 2].map(|axis| {
        let step = from_corner(bounds.max[axis], axis) / f64::from(u8::MAX);
        (step.log2().floor() + f64::from(FRACTION_BITS + 1)) as i8
    });
    let mut node: Vec<u8> = bounds.min.to_array().map(f32::to_le_bytes).concat();
    node.extend(first_child.to_le_bytes());
    node.extend([INTERNAL, 0]);
    node.extend(exponents.map(i8::cast_unsigned));
    // The mask, which lets any ray in.
    node.push(u8::MAX);
    node.extend((0..WIDTH).map(|child| children.get(child).map_or(0, |child| child.1)));
    for (axis, exponent) in exponents.into_iter().enumerate() {
        let steps =
            |value: f32| from_corner(value, axis) * 2f64.powi(FRACTION_BITS - i32::from(exponent));
        // A child that is missing ends before it starts.
        let boxes = || (0..WIDTH).map(|child| children.get(child).map(|child| child.0));
        node.extend(
            boxes()
                .map(|child| child.map_or(u8::MAX, |child| steps(child.min[axis]).floor() as u8)),
        );
        node.extend(
            boxes().map(|child| child.map_or(0, |child| steps(child.max[axis]).ceil() as u8)),
        );
    }
    node
}

/// A leaf that starts with these dwords.
pub fn pack<const BYTES: usize>(dwords: impl IntoIterator<Item = u32>) -> [u8; BYTES] {
    let mut bytes = dwords.into_iter().flat_map(u32::to_le_bytes);
    std::array::from_fn(|_| bytes.next().unwrap_or(0))
}
