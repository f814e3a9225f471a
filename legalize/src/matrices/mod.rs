//! Lowers cooperative matrices to the engine's products, to rectangles, and to what each lane does.
//!
//! The subgroup's size is settled early, for loops over a matrix's elements to be unrolled. The rest
//! waits until arrays of matrices are in registers, so that what a load unpacks and a product packs
//! again never leaves its dword.

mod lanes;
mod layout;
mod products;
mod rectangles;
mod transfers;

use crate::Error;
use crate::cfg::reverse_postorder;
use crate::editor::{Build, Editor, Values, resolve_aliases};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Inst, Opcode, Value};
use genlift_dialect::{
    Builtin, Capabilities, Input, Intrinsic, Kernel, Matrix, MatrixOp, MatrixShape, Rectangle,
    RectangleKind,
};
use lanes::Subgroup;
use layout::Layout;
use transfers::Place;

const WIDTHS: [u32; 3] = [32, 16, 8];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// Only what asks about a matrix's layout.
    Questions,
    Everything,
}

fn matrices_of(op: MatrixOp) -> Vec<Matrix> {
    match op {
        MatrixOp::Length(matrix) | MatrixOp::Coordinates(matrix) => vec![matrix],
        MatrixOp::Load(transfer) | MatrixOp::Store(transfer) => vec![transfer.matrix],
        MatrixOp::Reorder(from, bytes) => {
            vec![from, Matrix::new(from.role, [from.rows, from.columns], bytes)]
        }
        MatrixOp::MulAdd(shape) => shape.matrices().into(),
        _ => Vec::new(),
    }
}

/// A shader with a fixed group often counts on subgroups of 32, which Vulkan's drivers give it.
fn choose_lanes(kernel: &Kernel, calls: &[(Inst, MatrixOp)], capabilities: Capabilities) -> u32 {
    let narrowest = capabilities.register_lanes;
    let Some(size) = kernel.interface.local_size else { return narrowest };
    let items = size.into_iter().fold(1, u32::saturating_mul);
    let suits = |&lanes: &u32| {
        let mut matrices = calls.iter().flat_map(|&(_, op)| matrices_of(op));
        lanes > narrowest
            && items.is_multiple_of(lanes)
            && matrices.all(|matrix| Layout::new(matrix, lanes, capabilities).is_some())
    };
    WIDTHS.into_iter().find(suits).unwrap_or(narrowest)
}

/// `simd` is the width that the caller has asked for.
pub(crate) fn lower_matrices(
    kernel: &mut Kernel,
    capabilities: Capabilities,
    simd: Option<u32>,
    extent: Extent,
) -> Result<(), Error> {
    if !kernel.body.intrinsics.iter().any(|it| matches!(it, Intrinsic::Matrix(_))) {
        return Ok(());
    }
    let (body, layout) = (&kernel.body, &kernel.body.func.layout);
    let insts = reverse_postorder(&body.func).into_iter().flat_map(|it| layout.block_insts(it));
    let call = |inst| match body.intrinsic(inst)? {
        Intrinsic::Matrix(op) => Some((inst, op)),
        _ => None,
    };
    let calls: Vec<_> = insts.filter_map(call).collect();
    if calls.is_empty() {
        return Ok(());
    }
    let lanes = (kernel.interface.subgroup_size.or(simd))
        .unwrap_or_else(|| choose_lanes(kernel, &calls, capabilities));
    if !WIDTHS.contains(&lanes) || lanes < capabilities.register_lanes {
        return Err(Error::Unsupported(format!(
            "on this target, a matrix in subgroups of {lanes}"
        )));
    }
    kernel.interface.subgroup_size = Some(lanes);
    let lane =
        kernel.interface.input(&mut kernel.body.func, Input::Builtin(Builtin::SubgroupLane), I32);
    let Some(lane) = lane else { return Ok(()) };
    let (e, (made, tables)) = (&Editor::new(&mut kernel.body), Default::default());
    let (mut subgroup, mut block) = (Subgroup { e, capabilities, lanes, lane, made, tables }, None);
    for (inst, op) in calls {
        let is_question = matches!(op, MatrixOp::Length(_) | MatrixOp::Coordinates(_));
        if extent == Extent::Questions && !is_question {
            continue;
        }
        let own = e.with(|cursor| cursor.func.layout.inst_block(inst));
        if std::mem::replace(&mut block, own) != own {
            (subgroup.made, subgroup.tables) = Default::default();
        }
        e.goto(inst);
        let Some(mut values) = subgroup.lower(inst, op)? else { continue };
        let spare = e.result_types(inst).into_iter().skip(values.len());
        values.extend(spare.map(|ty| e.number(ty, 0)));
        e.replace(inst, &values);
    }
    resolve_aliases(&mut kernel.body.func);
    Ok(())
}

impl Subgroup<'_, '_> {
    fn refuse(&self, what: String) -> Error {
        let shapes = self.capabilities.matrix_shapes().into_iter();
        let name = |it: MatrixShape| format!("{}x{}x{} {}", it.rows, it.columns, it.depth, it.a);
        let is_plain = |it: &MatrixShape| it.a == it.b && it.a.element_type().is_some();
        let native: Vec<_> = shapes.filter(is_plain).map(name).collect();
        let engine = match native.is_empty() {
            true => "this target has no matrix engine".into(),
            false => format!("the engine does {}", native.join(", ")),
        };
        Error::Limit(format!(
            "{what} cannot be shared evenly by a subgroup of {}. M and N can be any multiples of 8, \
             and K any multiple of 16; as MxNxK, {engine}",
            self.lanes
        ))
    }

    fn layout(&self, matrix: Matrix) -> Result<Layout, Error> {
        let Matrix { rows, columns, element_bytes, .. } = matrix;
        Layout::new(matrix, self.lanes, self.capabilities).ok_or_else(|| {
            self.refuse(format!("a {rows}x{columns} matrix of {}-bit elements", 8 * element_bytes))
        })
    }

    /// The first results of `inst`, or `None` if the back end takes it as it is.
    fn lower(&mut self, inst: Inst, op: MatrixOp) -> Result<Option<Values>, Error> {
        let (e, args, types) = (self.e, self.e.args(inst), self.e.result_types(inst));
        let layouts: Result<Vec<_>, _> =
            matrices_of(op).into_iter().map(|it| self.layout(it)).collect();
        let mut values = Values::new();
        match (op, &layouts?[..]) {
            (MatrixOp::Length(_), [layout]) => values.push(e.number(I32, layout.length().into())),
            (MatrixOp::Coordinates(_), &[layout]) => {
                values.extend(self.coordinates(layout, args[0]))
            }
            (MatrixOp::Load(transfer), &[layout]) => {
                values = self.load(inst, &Place::new(transfer, args), layout, types[0]);
            }
            (MatrixOp::Store(transfer), &[layout]) => {
                self.store(inst, &Place::new(transfer, args), layout)
            }
            (MatrixOp::Prefetch(transfer), _) => self.prefetch(&Place::new(transfer, args)),
            (MatrixOp::Reorder(..), &[from, to]) => values.extend((0..to.length()).map(|index| {
                self.exchange(&args, |lane| {
                    let (own, element) = (to.of_lane(lane), to.of_element(index));
                    from.locate([own[0] + element[0], own[1] + element[1]])
                })
            })),
            (MatrixOp::MulAdd(shape), &[of_a, of_b, of_c]) => {
                let (a, rest) = args.split_at(shape.matrices()[0].values());
                let (b, c) = rest.split_at(rest.len() - types.len());
                let MatrixShape { rows, columns, depth, .. } = shape;
                values =
                    (self.multiply(shape, [of_a, of_b, of_c], [a, b, c])).ok_or_else(|| {
                        self.refuse(format!("a {rows}x{columns}x{depth} product of {}", shape.a))
                    })?;
            }
            (MatrixOp::Product(shape, lanes), _) if u32::from(lanes) <= self.lanes => {
                if self.is_for_engine(shape, lanes.into()) {
                    return Ok(None);
                }
                let bits = u32::from(shape.rows) * u32::from(shape.depth) * shape.a.bits();
                let (a, rest) = args.split_at(bits.div_ceil(32 * u32::from(lanes)) as usize);
                let (b, c) = rest.split_at(rest.len() - types.len());
                values = self.product(shape, lanes.into(), [a, b, c]);
            }
            (MatrixOp::Slice { lanes, part }, _)
                if u32::from(lanes) <= self.lanes
                    && (u32::from(part) + 1) * u32::from(lanes) * types[0].bytes()
                        <= 4 * self.lanes =>
            {
                return Ok(None);
            }
            (MatrixOp::Join, _) => return Ok(None),
            (MatrixOp::Rectangle(rectangle), _) => return self.check_rectangle(inst, rectangle),
            _ => return Err(self.misfit(op)),
        }
        Ok(Some(values))
    }

    fn misfit(&self, op: MatrixOp) -> Error {
        Error::Unsupported(format!("`{}` in subgroups of {}", Intrinsic::Matrix(op), self.lanes))
    }

    fn check_rectangle(&self, inst: Inst, rectangle: Rectangle) -> Result<Option<Values>, Error> {
        if !self.capabilities.rectangles {
            return Err(Error::Unsupported(
                "before Xe2, a 2D block load, store or prefetch".into(),
            ));
        }
        let args = self.e.args(inst);
        let leading = Rectangle::LEADING_ARGUMENTS + usize::from(self.e.ty(args[0]) == I32);
        let moved = match rectangle.kind {
            RectangleKind::Store => args.len() - leading,
            _ => self.e.results(inst).len(),
        };
        let wanted = (rectangle.registers() * Rectangle::REGISTER_BYTES).div_ceil(4 * self.lanes);
        if moved == wanted as usize {
            Ok(None)
        } else {
            Err(self.misfit(MatrixOp::Rectangle(rectangle)))
        }
    }

    /// As `Layout::of_element`, for an index that may be known only later.
    fn coordinates(&mut self, layout: Layout, index: Value) -> [Value; 2] {
        let e = self.e;
        let divide =
            |x, by: u32| [Opcode::Udiv, Opcode::Urem].map(|op| e.binary(op, x, i64::from(by)));
        let [unit, within] = divide(index, layout.unit_elements());
        let [strip, down] = divide(unit, layout.strip_units());
        let steps = [(down, self.lanes / layout.strip[1]), (strip, layout.strip[1])];
        [0, 1].map(|axis| {
            let (count, step) = steps[axis];
            let first = e.imul(count, i64::from(step * layout.unit[axis]));
            let element = e.iadd(first, e.and(within, i64::from(layout.unit[axis] - 1)));
            e.iadd(element, self.per_lane(|lane| layout.of_lane(lane)[axis]))
        })
    }
}
