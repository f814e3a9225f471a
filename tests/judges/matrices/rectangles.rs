//! `intel_sub_group_2d_block_*`, inside a surface and across its edges.

use genlift_asm::Target;
use genlift_emu::{Arg, Device, Grid};

use crate::compiler::Compiler;
use crate::outside::{Result, tools};

const LANES: usize = 16;
const WIDTH: usize = 128;
const PITCH: usize = 160;
const HEIGHT: usize = 40;
/// More than any work-item has.
const OWN_BYTES: usize = 128;

/// The operation, the bytes of an element and of a work-item's piece, the rows, the columns and the count.
type Block = (&'static str, [usize; 5]);

const BLOCKS: [Block; 22] = [
    ("read", [1, 2, 1, 32, 1]),
    ("read", [1, 2, 8, 32, 2]),
    ("read", [1, 2, 32, 32, 2]),
    ("read", [1, 1, 8, 16, 4]),
    ("read", [2, 2, 1, 16, 2]),
    ("read", [2, 2, 8, 16, 1]),
    ("read", [2, 2, 32, 16, 2]),
    ("read", [4, 4, 2, 8, 1]),
    ("read", [4, 4, 8, 8, 2]),
    ("read", [4, 4, 32, 16, 1]),
    ("read_transform", [1, 4, 32, 16, 1]),
    ("read_transform", [1, 4, 32, 16, 4]),
    ("read_transform", [2, 4, 16, 16, 1]),
    ("read_transform", [2, 4, 32, 16, 2]),
    ("read_transpose", [4, 4, 16, 8, 1]),
    ("read_transpose", [4, 4, 32, 8, 1]),
    ("write", [1, 1, 1, 16, 1]),
    ("write", [1, 1, 8, 16, 1]),
    ("write", [1, 2, 4, 32, 1]),
    ("write", [2, 2, 1, 16, 1]),
    ("write", [2, 2, 8, 16, 1]),
    ("write", [4, 4, 8, 16, 1]),
];

fn name((op, [bytes, _, rows, columns, count]): Block) -> String {
    format!("{op}_{}b_{rows}r{columns}x{count}c", 8 * bytes)
}

fn kernel(block: Block) -> String {
    let (name, [bytes, piece, rows, columns, count]) = (name(block), block.1);
    let (ty, own) = (
        ["uchar", "ushort", "uint"][piece.ilog2() as usize],
        rows * columns * count * bytes / LANES / piece,
    );
    let place = format!("surface, {WIDTH}, {HEIGHT}, {PITCH}, (int2)(x, y)");
    let each = format!("for (int i = 0; i < {own}; i++)");
    let body = match block.0 {
        "write" => {
            format!("{each} own[i] = all[i]; intel_sub_group_2d_block_{name}({place}, own);")
        }
        _ => format!("intel_sub_group_2d_block_{name}({place}, own); {each} all[i] = own[i];"),
    };
    format!(
        "__attribute__((intel_reqd_sub_group_size({LANES})))
        kernel void {name}(global void *surface, global {ty} *all, int x, int y) {{
            {ty} own[{own}];
            all += {} * get_sub_group_local_id();
            intel_sub_group_2d_block_prefetch_16b_8r16x2c({place} & ~1);
            {body}
        }}\n",
        OWN_BYTES / piece
    )
}

/// The work-item that has an element, and the element's number among that one's.
fn owner(
    (op, [bytes, piece, rows, columns, _]): Block,
    row: usize,
    column: usize,
) -> (usize, usize) {
    let (first, column) = (column / columns * rows * columns / LANES, column % columns);
    let (together, place) = match op {
        "read_transform" => return (column, first + row),
        "read_transpose" => (1, column * rows + row),
        _ => (piece / bytes, row * columns + column),
    };
    (place / together % LANES, first + place / together / LANES * together + place % together)
}

/// Moves the block between the surface and the work-items' bytes.
fn on_host(block: Block, [x, y]: [i32; 2], [surface, all]: &mut [Vec<u8>; 2]) {
    let [bytes, _, rows, columns, count] = block.1;
    for (row, column) in (0..rows).flat_map(|row| (0..columns * count).map(move |it| (row, it))) {
        let (lane, index) = owner(block, row, column);
        let own = &mut all[lane * OWN_BYTES + index * bytes..][..bytes];
        let across =
            column.checked_add_signed(x as isize).map(|it| it * bytes).filter(|&it| it < WIDTH);
        let down = row.checked_add_signed(y as isize).filter(|&it| it < HEIGHT);
        match (across.zip(down).map(|(x, y)| &mut surface[y * PITCH + x..][..bytes]), block.0) {
            (Some(element), "write") => element.copy_from_slice(own),
            (Some(element), _) => own.copy_from_slice(element),
            (None, "write") => {}
            (None, _) => own.fill(0),
        }
    }
}

pub fn check(compiler: Compiler, target: Target) -> Result {
    let spirv = tools::current_spirv("rectangles", &BLOCKS.map(kernel).concat(), target)?;
    let ((zebin, modes), mut random) =
        (super::build(compiler, &spirv)?, fastrand::Rng::with_seed(1));
    let mut device = Device::new(modes[0]);
    let program = device.load(&zebin)?;
    for block in BLOCKS {
        for corner in [[4, 3], [-4, -1], [(WIDTH / block.1[0] - 4) as i32, HEIGHT as i32 - 1]] {
            let mut memory = [PITCH * HEIGHT, LANES * OWN_BYTES]
                .map(|size| (0..size).map(|_| random.u8(..)).collect::<Vec<_>>());
            let buffers = [device.upload(&memory[0])?, device.upload(&memory[1])?];
            let args =
                [buffers.map(Arg::Buffer), corner.map(|it| Arg::Bytes(it.to_le_bytes().into()))]
                    .concat();
            let lanes = [LANES as u32, 1, 1];
            device.dispatch(&program, &name(block), Grid::new(lanes, lanes), &args)?;
            on_host(block, corner, &mut memory);
            if device.bytes(buffers[0])? != memory[0] || device.bytes(buffers[1])? != memory[1] {
                return Err(format!("{} is wrong at {corner:?}", name(block)).into());
            }
        }
    }
    Ok(())
}
