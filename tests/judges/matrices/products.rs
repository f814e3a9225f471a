//! `intel_sub_group_*_matrix_mad_k*`, for every pair of factors that an engine takes.

use genlift_asm::Target;
use genlift_dialect::{Factor, MatrixShape};
use genlift_emu::{Arg, Device, Grid};
use half::f16;

use crate::compiler::Compiler;
use crate::outside::{Result, tools};

fn spelling(factor: Factor) -> String {
    factor.name().replace('s', "i")
}

fn vector(scalar: &str, count: u32) -> String {
    if count == 1 { scalar.into() } else { format!("{scalar}{count}") }
}

/// The bytes of each component of A. Rows of tf32 are shared by half the work-items.
fn unit_bytes(shape: MatrixShape) -> u32 {
    let row = u32::from(shape.depth) * shape.a.bits() / 8;
    if shape.a == Factor::Tf32 { 4 } else { row / u32::from(shape.columns) }
}

/// Each operand is read so that its stream is the bytes of its buffer.
fn kernel(shape: MatrixShape) -> String {
    let [rows, lanes, depth] = [shape.rows, shape.columns, shape.depth].map(u32::from);
    let scalar = |factor: Factor, bytes: u32| match factor {
        Factor::Tf32 => "float".into(),
        _ => {
            let sign = if factor.is_float() || factor.is_signed() { "" } else { "u" };
            format!("{sign}{}", ["char", "short", "int"][bytes.ilog2() as usize])
        }
    };
    let sum = if shape.a.is_float() { "float" } else { "int" };
    let operands = [
        (
            scalar(shape.a, unit_bytes(shape)),
            (rows * depth * shape.a.bits() / 8).div_ceil(unit_bytes(shape) * lanes),
        ),
        (scalar(shape.b, 4), depth * shape.b.bits() / 32),
        (sum.into(), rows),
    ];
    let [x, y, z] = operands.each_ref().map(|(scalar, count)| vector(scalar, *count));
    let [a, b, c] = [0, 1, 2].map(|index| {
        let (scalar, count) = &operands[index];
        let parts: Vec<_> =
            (0..*count).map(|it| format!("p{index}[{} + lane]", it * lanes)).collect();
        format!("({})({})", vector(scalar, *count), parts.join(", "))
    });
    let function =
        format!("intel_sub_group_{}_{}_matrix_mad_k{depth}", spelling(shape.a), spelling(shape.b));
    format!(
        "__attribute__((overloadable)) {z} {function}({x}, {y}, {z});
        __attribute__((intel_reqd_sub_group_size({lanes})))
        kernel void k{shape}(global {} *p0, global {} *p1, global {sum} *p2) {{
            uint lane = get_sub_group_local_id();
            {z} sums = {function}({a}, {b}, {c});
            for (int row = 0; row < {rows}; row++) p2[row * {lanes} + lane] = (({sum} *)&sums)[row];
        }}\n",
        operands[0].0, operands[1].0
    )
}

/// A random element, and its bits.
fn element(factor: Factor, random: &mut fastrand::Rng) -> (f32, u32) {
    let (bits, small) = (factor.bits(), f32::from(random.i8(-16..=16)) / 4.0);
    let integer = random.u32(..) >> (32 - bits);
    match factor {
        Factor::F16 => (small, f16::from_f32(small).to_bits().into()),
        Factor::Bf16 | Factor::Tf32 => (small, small.to_bits() >> (32 - bits)),
        _ if factor.is_signed() => {
            (((integer << (32 - bits)) as i32 >> (32 - bits)) as f32, integer)
        }
        _ => (integer as f32, integer),
    }
}

/// Padded to a whole register.
fn pack(elements: impl Iterator<Item = u32>, bits: u32) -> Vec<u8> {
    let elements: Vec<_> = elements.collect();
    let dword =
        |run: &[u32]| run.iter().rev().fold(0u32, |high, low| high.unbounded_shl(bits) | low);
    let mut bytes: Vec<_> =
        elements.chunks((32 / bits) as usize).map(dword).flat_map(u32::to_le_bytes).collect();
    bytes.resize(bytes.len().next_multiple_of(64), 0);
    bytes
}

/// The three buffers, and what the last must hold afterwards.
fn case(shape: MatrixShape) -> ([Vec<u8>; 3], Vec<u8>) {
    let [rows, columns, depth] = [shape.rows, shape.columns, shape.depth].map(usize::from);
    let random = &mut fastrand::Rng::with_seed(tools::hash(shape));
    let [a, b, c] =
        [(shape.a, rows * depth), (shape.b, depth * columns), (Factor::S8, rows * columns)]
            .map(|(factor, count)| (0..count).map(|_| element(factor, random)).collect::<Vec<_>>());
    let each = 32 / shape.b.bits() as usize;
    let interleaved = (0..b.len())
        .map(|at| b[(at / each / columns * each + at % each) * columns + at / each % columns].1);
    let sum =
        |number: f32| if shape.a.is_float() { number.to_bits() } else { number as i32 as u32 };
    let total = |at: usize| {
        let term = |k: usize| a[at / columns * depth + k].0 * b[k * columns + at % columns].0;
        sum((0..depth).fold(c[at].0, |total, k| total + term(k)))
    };
    let inputs = [
        pack(a.iter().map(|it| it.1), shape.a.bits()),
        pack(interleaved, shape.b.bits()),
        pack(c.iter().map(|it| sum(it.0)), 32),
    ];
    (inputs, pack((0..c.len()).map(total), 32))
}

pub fn check(compiler: Compiler, target: Target) -> Result {
    // A target with no engine takes DG2's kernels.
    let engine = if target.facts().matrix_engine { target } else { Target::Dg2 };
    let mut shapes =
        genlift::Target::from_name(engine.facts().name).ok_or("no such target")?.matrix_shapes();
    // OpenCL C has no type for less than a byte of a row.
    shapes.retain(|&shape| unit_bytes(shape) > 0);
    for (index, shape) in shapes.clone().into_iter().enumerate() {
        let rows = if shape.a.is_float() { &[1, 2, 4][..] } else { &[1 << (index % 3)] };
        shapes.extend(
            rows.iter()
                .map(|&it| MatrixShape::new([it, shape.columns, shape.depth], shape.a, shape.b)),
        );
    }
    let text: String = shapes.iter().copied().map(kernel).collect();
    let (zebin, modes) = super::build(compiler, &tools::current_spirv("products", &text, engine)?)?;
    for mode in modes {
        let mut device = Device::new(mode);
        let program = device.load(&zebin)?;
        for &shape in &shapes {
            let (name, (inputs, expected)) = (format!("k{shape}"), case(shape));
            let [a, b, c] = inputs.map(|bytes| device.upload(&bytes));
            let (buffers, lanes) = ([a?, b?, c?], [shape.columns.into(), 1, 1]);
            device.dispatch(&program, &name, Grid::new(lanes, lanes), &buffers.map(Arg::Buffer))?;
            let uses_engine = zebin.kernel(&name).is_some_and(|kernel| kernel.env.has_dpas);
            if device.bytes(buffers[2])? != expected || uses_engine != (engine == target) {
                return Err(format!("{shape} is wrong, or not on the engine").into());
            }
        }
    }
    Ok(())
}
