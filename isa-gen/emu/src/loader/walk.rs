//! The order in which a group's work-items are dealt to its threads' lanes.

use genlift_zebin::{Kernel, Payload};

const LINEAR: [u32; 3] = [0, 1, 2];
/// The orders that the hardware can walk, fastest axis first, as the driver tries them.
const ORDERS: [[u32; 3]; 6] = [LINEAR, [0, 2, 1], [1, 0, 2], [2, 0, 1], [1, 2, 0], [2, 1, 0]];

pub struct Walk {
    size: [u32; 3],
    order: [u32; 3],
    /// The width and height of the tiles that a kernel with only images gets its ids in.
    tile: Option<[u32; 2]>,
    /// The hardware makes the ids, and not the driver.
    pub by_hardware: bool,
}

impl Walk {
    /// Only `like_driver` takes the liberties that Intel's OpenCL driver does.
    pub fn new(kernel: &Kernel, size: [u32; 3], like_driver: bool) -> Self {
        let env = &kernel.env;
        let declared = env.work_group_walk_order_dimensions.unwrap_or(LINEAR).map(|axis| axis % 3);
        let is_free = like_driver && kernel.required_walk_order.is_none();
        let has_generator = env.offset_to_skip_per_thread_data_load != 0 && env.simd_size > 1;
        // The hardware counts the first two axes in powers of two.
        let can_walk = |order: &[u32; 3]| {
            has_generator && order[..2].iter().all(|&axis| size[axis as usize].is_power_of_two())
        };
        let orders = if is_free { &ORDERS[..] } else { std::slice::from_ref(&declared) };
        let walked = orders.iter().copied().find(can_walk);

        let has =
            |is_kind: fn(&Payload) -> bool| kernel.payload.iter().any(|it| is_kind(&it.value));
        let has_only_images = has(|value| matches!(value, Payload::Image { .. }))
            && !has(|value| matches!(value, Payload::Pointer { .. }));
        let tile = match env.simd_size {
            8 => [2, 4],
            16 => [4, 4],
            _ => [4, 8],
        };
        let is_tiled = like_driver
            && walked.is_none()
            && has_only_images
            && env.simd_size > 1
            && (size[0] % tile[0], size[1] % 4, size[2]) == (0, 0, 1);
        let order = walked.unwrap_or(declared);
        Self { size, order, tile: is_tiled.then_some(tile), by_hardware: walked.is_some() }
    }

    /// The local id of the work-item at a position in the walk.
    pub fn local_id(&self, mut position: u32) -> [u32; 3] {
        let [width, height, _] = self.size;
        if let Some([columns, rows]) = self.tile {
            position %= width * height;
            let top = position / (rows * width) * rows;
            // The last band of tiles may be half as tall.
            let (rows, within) = (rows.min(height - top), position - top * width);
            let left = within / (columns * rows) * columns;
            return [left + within % columns, top + within / columns % rows, 0];
        }
        let mut id = [0; 3];
        for axis in self.order.map(|axis| axis as usize) {
            id[axis] = position % self.size[axis];
            position /= self.size[axis];
        }
        id
    }
}
