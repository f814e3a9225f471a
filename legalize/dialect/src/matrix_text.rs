//! The spellings and the signatures of the operations on matrices.

use crate::spelling::access;
use crate::{
    Factor, Matrix, MatrixOp, MatrixOrder, MatrixRole, MatrixShape, MatrixTransfer, Rectangle,
    RectangleKind,
};
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

impl Display for Matrix {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}x{}x{}", self.role, self.rows, self.columns, self.element_bytes)
    }
}

impl Display for MatrixShape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}_{}_{}", self.rows, self.columns, self.depth, self.a, self.b)
    }
}

impl Display for MatrixTransfer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let checked = if self.is_checked { "checked_" } else { "" };
        let pitched = if self.is_pitched { "pitched_" } else { "" };
        write!(f, "{}_{}_{checked}{pitched}{}", self.matrix, self.order, self.access)
    }
}

impl Display for MatrixOp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Length(matrix) => write!(f, "length_{matrix}"),
            Self::Coordinates(matrix) => write!(f, "coordinates_{matrix}"),
            Self::Load(transfer) => write!(f, "load_{transfer}"),
            Self::Store(transfer) => write!(f, "store_{transfer}"),
            Self::Prefetch(transfer) => write!(f, "prefetch_{transfer}"),
            Self::Reorder(matrix, bytes) => write!(f, "reorder_{matrix}_{bytes}"),
            Self::MulAdd(shape) => write!(f, "muladd_{shape}"),
            Self::Product(shape, lanes) => write!(f, "product_{shape}_{lanes}"),
            Self::Slice { lanes, part } => write!(f, "slice_{lanes}_{part}"),
            Self::Join => f.write_str("join"),
            Self::Rectangle(Rectangle { kind, element_bytes, width, height, count }) => {
                write!(f, "rectangle_{kind}_{width}x{height}x{count}_{element_bytes}")
            }
        }
    }
}

fn sizes<T: FromStr>(text: &str) -> Option<[T; 3]> {
    let numbers: Option<Vec<T>> = text.split('x').map(|number| number.parse().ok()).collect();
    numbers?.try_into().ok()
}

fn matrix(role: &str, size: &str) -> Option<Matrix> {
    let [rows, columns, bytes]: [u16; 3] = sizes(size)?;
    Some(Matrix::new(MatrixRole::from_name(role)?, [rows, columns], bytes.try_into().ok()?))
}

fn shape(size: &str, a: &str, b: &str) -> Option<MatrixShape> {
    Some(MatrixShape::new(sizes(size)?, Factor::from_name(a)?, Factor::from_name(b)?))
}

fn transfer(words: &[&str]) -> Option<MatrixTransfer> {
    let &[role, size, order, ref rest @ ..] = words else { return None };
    let mut rest = rest;
    let [is_checked, is_pitched] = ["checked", "pitched"]
        .map(|word| rest.strip_prefix(&[word]).map(|after| rest = after).is_some());
    let plain =
        MatrixTransfer::new(matrix(role, size)?, MatrixOrder::from_name(order)?, access(rest)?);
    Some(MatrixTransfer { is_checked, is_pitched, ..plain })
}

pub(crate) fn parse(words: &[&str]) -> Option<MatrixOp> {
    Some(match *words {
        ["length", role, size] => MatrixOp::Length(matrix(role, size)?),
        ["coordinates", role, size] => MatrixOp::Coordinates(matrix(role, size)?),
        ["load", ref rest @ ..] => MatrixOp::Load(transfer(rest)?),
        ["store", ref rest @ ..] => MatrixOp::Store(transfer(rest)?),
        ["prefetch", ref rest @ ..] => MatrixOp::Prefetch(transfer(rest)?),
        ["reorder", role, size, to] => MatrixOp::Reorder(matrix(role, size)?, to.parse().ok()?),
        ["muladd", size, a, b] => MatrixOp::MulAdd(shape(size, a, b)?),
        ["product", size, a, b, lanes] => {
            MatrixOp::Product(shape(size, a, b)?, lanes.parse().ok()?)
        }
        ["slice", lanes, part] => {
            MatrixOp::Slice { lanes: lanes.parse().ok()?, part: part.parse().ok()? }
        }
        ["join"] => MatrixOp::Join,
        ["rectangle", kind, size, bytes] => {
            let kind = RectangleKind::from_name(kind)?;
            MatrixOp::Rectangle(Rectangle::new(kind, bytes.parse().ok()?, sizes(size)?))
        }
        _ => return None,
    })
}

fn is_sound(matrix: Matrix) -> bool {
    (1..=Matrix::MAX_ELEMENTS).contains(&matrix.elements())
        && matches!(matrix.element_bytes, 1 | 2 | 4 | 8)
}

fn are_all(types: &[Type], count: usize, ty: Type) -> bool {
    types.len() == count && types.iter().all(|&it| it == ty)
}

fn holds(types: &[Type], matrix: Matrix) -> bool {
    is_sound(matrix) && types.first().is_some_and(|&ty| are_all(types, matrix.values(), ty))
}

/// The arguments after a transfer's leading ones, if those are right.
fn after_place(transfer: MatrixTransfer, params: &[Type]) -> Option<&[Type]> {
    let (leading, rest) = params.split_at_checked(transfer.leading_arguments())?;
    let is_packable =
        transfer.order != MatrixOrder::Packed || transfer.matrix.role == MatrixRole::B;
    let fits = leading[0] == transfer.access.space.address_type()
        && leading[1..].iter().all(|&ty| ty == I32);
    (fits && is_packable && is_sound(transfer.matrix)).then_some(rest)
}

fn product_fits(shape: MatrixShape, lanes: u8, params: &[Type], results: &[Type]) -> bool {
    let [rows, columns, depth] = [shape.rows, shape.columns, shape.depth].map(usize::from);
    let (lanes, sum) = (usize::from(lanes), shape.sum_type());
    let [a_bits, b_bits] = [shape.a, shape.b].map(|factor| depth * factor.bits() as usize);
    if !matches!(lanes, 8 | 16 | 32) || !columns.is_power_of_two() || columns > lanes {
        return false;
    }
    let factors = (rows * a_bits).div_ceil(32 * lanes) + (columns * b_bits).div_ceil(32 * lanes);
    let sums = (rows * columns).div_ceil(lanes);
    shape.a.is_float() == shape.b.is_float()
        && rows * depth > 0
        && rows * columns % lanes == 0
        && [a_bits, b_bits].iter().all(|bits| bits.is_power_of_two() && (32..=2048).contains(bits))
        && are_all(results, sums, sum)
        && params.strip_suffix(results).is_some_and(|rest| are_all(rest, factors, I32))
}

pub(crate) fn fits(op: MatrixOp, params: &[Type], results: &[Type]) -> bool {
    let moves = |types: &[Type], matrix: Matrix| {
        holds(types, matrix) && types[0].bytes() == u32::from(matrix.element_bytes)
    };
    match op {
        MatrixOp::Length(matrix) => is_sound(matrix) && params.is_empty() && results == [I32],
        MatrixOp::Coordinates(matrix) => is_sound(matrix) && params == [I32] && results == [I32; 2],
        MatrixOp::Load(it) => after_place(it, params) == Some(&[]) && moves(results, it.matrix),
        MatrixOp::Prefetch(it) => after_place(it, params) == Some(&[]) && results.is_empty(),
        MatrixOp::Store(it) => {
            results.is_empty() && after_place(it, params).is_some_and(|rest| moves(rest, it.matrix))
        }
        MatrixOp::Reorder(matrix, element_bytes) => {
            holds(params, matrix)
                && is_sound(Matrix { element_bytes, ..matrix })
                && params == results
        }
        MatrixOp::MulAdd(shape) => {
            let (Some(a), Some(b)) = (shape.a.element_type(), shape.b.element_type()) else {
                return false;
            };
            let matrices = shape.matrices();
            let wanted = matrices.into_iter().zip([a, b, shape.sum_type()]);
            let wanted = wanted.flat_map(|(matrix, ty)| std::iter::repeat_n(ty, matrix.values()));
            a == b
                && matrices.into_iter().all(is_sound)
                && wanted.eq(params.iter().copied())
                && are_all(results, matrices[2].values(), shape.sum_type())
        }
        MatrixOp::Product(shape, lanes) => product_fits(shape, lanes, params, results),
        MatrixOp::Slice { lanes, .. } => {
            matches!(lanes, 8 | 16 | 32) && params == [I32] && matches!(results, [I8 | I16 | I32])
        }
        MatrixOp::Join => (params == [I16; 2] || params == [I8; 4]) && results == [I32],
        MatrixOp::Rectangle(rectangle) => {
            let rest = params.strip_prefix(&[I64]).or(params.strip_prefix(&[I32; 2]));
            let Some(stored) = rest.and_then(|rest| rest.strip_prefix(&[I32; 5])) else {
                return false;
            };
            let is_store = rectangle.kind == RectangleKind::Store;
            let (moved, other) = if is_store { (stored, results) } else { (results, stored) };
            let counts = [1, 2].map(|each| rectangle.registers().div_ceil(each) as usize);
            rectangle.exists()
                && other.is_empty()
                && counts.into_iter().any(|count| are_all(moved, count, I32))
        }
    }
}
