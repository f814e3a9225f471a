//! What the operations on matrices mean. Here the lanes take a cooperative matrix's elements row by
//! row, which no kernel can tell from the compiler's order unless it asks for their coordinates.

use super::intrinsics::Target;
use super::item::Item;
use super::memory::Memory;
use crate::Failure;
use cranelift_codegen::ir::{Inst, Type};
use genlift_dialect::{Factor, Matrix, MatrixOp, MatrixOrder, MatrixShape, MatrixTransfer};
use half::f16;

/// Each lane's arguments.
type Arguments = [Vec<(Type, u64)>];

/// All the lanes of `count` arguments from `first` on, one argument after another.
fn stream(lanes: &Arguments, first: usize, count: usize) -> Vec<u64> {
    (first..first + count).flat_map(|index| lanes.iter().map(move |args| args[index].1)).collect()
}

/// The entries of `words`, each of which is `from` bits, in entries of `to` bits.
fn recut(words: &[u64], from: u32, to: u32) -> Vec<u64> {
    let bits: Vec<u64> =
        words.iter().flat_map(|it| (0..from).map(move |bit| it >> bit & 1)).collect();
    bits.chunks(to as usize)
        .map(|run| run.iter().rev().fold(0, |high, low| high << 1 | low))
        .collect()
}

fn number(bits: u64, factor: Factor) -> f64 {
    let unused = 64 - factor.bits();
    match factor {
        Factor::F32 => f32::from_bits(bits as u32).into(),
        Factor::Tf32 => f32::from_bits(bits as u32 >> 13 << 13).into(),
        Factor::Bf16 => f32::from_bits((bits as u32) << 16).into(),
        Factor::F16 => f16::from_bits(bits as u16).into(),
        _ if factor.is_signed() => ((bits << unused) as i64 >> unused) as f64,
        _ => bits as f64,
    }
}

/// `b` finds an element by its row and its column.
fn multiply(shape: MatrixShape, a: &[u64], b: impl Fn(usize, usize) -> u64, c: &[u64]) -> Vec<u64> {
    let [rows, columns, depth] = [shape.rows, shape.columns, shape.depth].map(usize::from);
    let element = |index: usize| {
        let (row, column) = (index / columns, index % columns);
        let term = |k| number(a[row * depth + k], shape.a) * number(b(k, column), shape.b);
        let (sum, addend): (f64, _) = ((0..depth).map(term).sum(), c[index] as u32);
        u64::from(match shape.a.is_float() {
            true => ((sum + f64::from(f32::from_bits(addend))) as f32).to_bits(),
            false => addend.wrapping_add_signed(sum as i32),
        })
    };
    (0..rows * columns).map(element).collect()
}

/// Where an element is in memory, unless it is out of a checked transfer's bounds.
fn address(transfer: MatrixTransfer, args: &[(Type, u64)], index: u32) -> Option<u64> {
    let (columns, bytes) =
        (i64::from(transfer.matrix.columns), i64::from(transfer.matrix.element_bytes));
    let (row, column, packed) =
        (i64::from(index) / columns, i64::from(index) % columns, (4 / bytes).max(1));
    let (mut line, mut element) = match transfer.order {
        MatrixOrder::Rows => (row, column),
        MatrixOrder::Columns => (column, row),
        _ => (row / packed, column * packed + row % packed),
    };
    if transfer.is_checked {
        let [down, across, height, width] = [2, 3, 4, 5].map(|it| i64::from(args[it].1 as i32));
        (line, element) = (line + down, element + across);
        ((0..height).contains(&line) && (0..width).contains(&element)).then_some(())?;
    }
    Some(args[0].1.wrapping_add_signed(line * args[1].1 as i64 + element * bytes))
}

fn transfer(
    transfer: MatrixTransfer,
    inst: Inst,
    item: &mut Item<'_>,
    memory: &mut Memory<'_>,
    lanes: &Arguments,
) -> Result<Vec<u64>, Failure> {
    let (args, matrix, results) = (&lanes[0], transfer.matrix, item.result_types(inst));
    let first = transfer.leading_arguments();
    let ty = results.first().copied().unwrap_or_else(|| args[first].0);
    let stored = stream(lanes, first, if results.is_empty() { matrix.values() } else { 0 });
    let (access, mut loaded) = (transfer.access.at_offset(ty.bytes()), Vec::new());
    for index in 0..matrix.elements() {
        let Some(address) = address(transfer, args, index) else {
            loaded.push(0);
            continue;
        };
        let mut target = Target { item, memory, access, at: (address, args[args.len() - 1].1), ty };
        match stored.get(index as usize) {
            Some(&bits) => target.write(0, bits)?,
            None => loaded.push(target.read(0)?),
        }
    }
    Ok(loaded)
}

/// The result, as a stream of one run of lanes.
fn product(shape: MatrixShape, run: &Arguments) -> Vec<u64> {
    let [rows, columns, depth] = [shape.rows, shape.columns, shape.depth].map(usize::from);
    let [a_values, b_values] = [(rows, shape.a), (columns, shape.b)]
        .map(|(lines, factor)| (lines * depth * factor.bits() as usize).div_ceil(32 * run.len()));
    let a = recut(&stream(run, 0, a_values), 32, shape.a.bits());
    let b = recut(&stream(run, a_values, b_values), 32, shape.b.bits());
    let (c, packed) = (
        stream(run, a_values + b_values, rows * columns / run.len()),
        32 / shape.b.bits() as usize,
    );
    multiply(shape, &a, |k, column| b[(k / packed * columns + column) * packed + k % packed], &c)
}

pub(super) fn execute(
    op: MatrixOp,
    inst: Inst,
    subgroup: &mut [Item<'_>],
    memory: &mut Memory<'_>,
) -> Result<(), Failure> {
    let size = subgroup[0].lanes as usize;
    if subgroup.len() != size || subgroup.iter().any(|item| item.next != Some(inst)) {
        return Err(format!("only part of a subgroup runs `matrix_{op}`").into());
    }
    let lanes: Vec<_> = subgroup.iter().map(|item| item.args(inst)).collect();
    let types = subgroup[0].result_types(inst);
    let results = match op {
        MatrixOp::Length(matrix) => vec![u64::from(matrix.elements()) / size as u64; size],
        MatrixOp::Coordinates(Matrix { columns, .. }) => {
            let places = (0..).zip(&lanes).map(|(lane, args)| args[0].1 * size as u64 + lane);
            let rows = places.clone().map(|place| place / u64::from(columns));
            rows.chain(places.map(|place| place % u64::from(columns))).collect()
        }
        MatrixOp::Load(it) | MatrixOp::Store(it) => {
            transfer(it, inst, &mut subgroup[0], memory, &lanes)?
        }
        MatrixOp::Prefetch(_) => Vec::new(),
        MatrixOp::Reorder(matrix, _) => stream(&lanes, 0, matrix.values()),
        MatrixOp::MulAdd(shape) => {
            let [a, b, c] = shape.matrices().map(Matrix::values);
            let (right, columns) = (stream(&lanes, a, b), usize::from(shape.columns));
            multiply(
                shape,
                &stream(&lanes, 0, a),
                |k, n| right[k * columns + n],
                &stream(&lanes, a + b, c),
            )
        }
        MatrixOp::Product(shape, run) => {
            let run = usize::from(run);
            let runs: Vec<_> = lanes.chunks(run).map(|lanes| product(shape, lanes)).collect();
            let of_value = |value: usize| runs.iter().flat_map(move |it| &it[value * run..][..run]);
            (0..types.len()).flat_map(of_value).copied().collect()
        }
        MatrixOp::Slice { lanes: run, part } => {
            let (units, run) =
                (recut(&stream(&lanes, 0, 1), 32, types[0].bits()), usize::from(run));
            (0..size).map(|lane| units[usize::from(part) * run + lane % run]).collect()
        }
        MatrixOp::Join => recut(&stream(&lanes, 0, lanes[0].len()), lanes[0][0].0.bits(), 32),
        _ => return Err(format!("the interpreter has no `matrix_{op}`").into()),
    };
    for (lane, item) in subgroup.iter_mut().enumerate() {
        let own = |value| results.get(value * size + lane).copied().unwrap_or(0);
        item.finish_instruction(&(0..types.len()).map(own).collect::<Vec<_>>());
    }
    Ok(())
}
