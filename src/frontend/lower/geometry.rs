//! Vectors and matrices. A matrix's leaves are its columns, one after another.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::F32;
use genlift_dialect::build::Build;
use spirv::Op;

use super::emit::{Emitter, Values};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::take;
use crate::frontend::types::Kind;

impl Lowerer<'_, '_> {
    pub(super) fn linear_algebra(&mut self, operation: Operation) -> Result<Val> {
        let e = self.e;
        self.note_sum_or_product(operation.id);
        let leaves: Values = match operation.op {
            Op::VectorTimesScalar | Op::MatrixTimesScalar => {
                let is_integer = matches!(self.module.component(operation.ty), Kind::Int { .. });
                return self
                    .map(operation, |[a, b]| if is_integer { e.imul(a, b) } else { e.fmul(a, b) });
            }
            Op::Dot if self.module.is_bfloat(operation.ty) => {
                let widen =
                    |vector: Values| vector.into_iter().map(|it| e.widen_bfloat(it)).collect();
                let [a, b]: [Values; 2] = self.operands(operation.args)?.map(widen);
                Values::from_slice(&[e.round_to_bfloat(e.dot(&a, &b))])
            }
            Op::Dot if self.ty(operation.ty).element()?.is_int() => {
                fail!("the translator has lost whether this `dot` is signed: use `dot_4x8packed`")
            }
            Op::Dot if let &[a, b, accumulator] = operation.args => {
                let ([a, b], sum) = (self.operands(&[a, b])?, self.scalar(accumulator)?);
                let wide = |value| e.resize_float(F32, value);
                let add = |sum, (&a, &b)| e.fma(wide(a), wide(b), sum);
                Values::from_slice(&[
                    e.resize_float(e.ty(sum), a.iter().zip(&b).fold(wide(sum), add))
                ])
            }
            Op::Transpose => {
                let [matrix] = self.operands(operation.args)?;
                let rows = self.module.part_count(operation.ty);
                well_typed(rows != 0)?;
                (0..rows).flat_map(|row| matrix.iter().skip(row).step_by(rows).copied()).collect()
            }
            op => {
                // Each is a product of a `rows` by `inner` matrix and an `inner` by `columns` one.
                let [left, right] = take(operation.args)?;
                let (left_type, left, right) =
                    (self.get(left)?.0, self.operand(left)?, self.operand(right)?);
                let inner =
                    if op == Op::OuterProduct { 1 } else { self.module.part_count(left_type) };
                let fits = |side: &Values| {
                    (1..=16).contains(&side.len()) && side.len().checked_rem(inner) == Some(0)
                };
                well_typed(fits(&left) && fits(&right))?;
                let rows = left.len() / inner;
                let row =
                    |index| left.iter().skip(index).step_by(rows).copied().collect::<Values>();
                right
                    .chunks(inner)
                    .flat_map(|column| (0..rows).map(|index| e.dot(&row(index), column)))
                    .collect()
            }
        };
        Ok(self.add(&leaves))
    }

    /// The operand, and its number of columns.
    pub(super) fn square_matrix(&mut self, operation: Operation) -> Result<(Values, usize)> {
        let [matrix] = self.operands(operation.args)?;
        let side =
            (2..=4).find(|side| side * side == matrix.len()).ok_or_else(Problem::mistyped)?;
        Ok((matrix, side))
    }

    pub(super) fn cross(&mut self, operation: Operation) -> Result<Val> {
        let (e, [a, b]) = (self.e, self.operands(operation.args)?);
        well_typed(a.len() >= 3)?;
        let term = |(i, j): (usize, usize)| e.fsub(e.fmul(a[i], b[j]), e.fmul(a[j], b[i]));
        let mut product: Values = [(1, 2), (2, 0), (0, 1)].into_iter().map(term).collect();
        product.resize(a.len(), e.float(a[0], 0.0));
        Ok(self.add(&product))
    }
}

impl Emitter<'_> {
    /// The vectors must not be empty.
    pub fn dot(&self, a: &[Value], b: &[Value]) -> Value {
        a.iter()
            .zip(b)
            .skip(1)
            .fold(self.fmul(a[0], b[0]), |sum, (&a, &b)| self.fadd(self.fmul(a, b), sum))
    }

    pub fn difference(&self, a: &[Value], b: &[Value]) -> Values {
        a.iter().zip(b).map(|(&a, &b)| self.fsub(a, b)).collect()
    }

    pub fn times(&self, vector: &[Value], factor: Value) -> Values {
        vector.iter().map(|&component| self.fmul(component, factor)).collect()
    }

    /// The length, which overflows when its square does.
    pub fn fast_length(&self, vector: &[Value]) -> Value {
        if let &[only] = vector { self.fabs(only) } else { self.sqrt(self.dot(vector, vector)) }
    }

    pub fn determinant(&self, matrix: &[Value], side: usize) -> Value {
        if side == 1 {
            return matrix[0];
        }
        let cofactors: Values = (0..side).map(|row| self.cofactor(matrix, side, 0, row)).collect();
        self.dot(&matrix[..side], &cofactors)
    }

    fn cofactor(&self, matrix: &[Value], side: usize, column: usize, row: usize) -> Value {
        let is_kept = |index: &usize| index / side != column && index % side != row;
        let minor: Values = (0..matrix.len()).filter(is_kept).map(|index| matrix[index]).collect();
        let determinant = self.determinant(&minor, side - 1);
        if (column + row).is_multiple_of(2) { determinant } else { self.fneg(determinant) }
    }

    pub fn inverse(&self, matrix: &[Value], side: usize) -> Values {
        let adjugate: Values = (0..matrix.len())
            .map(|index| self.cofactor(matrix, side, index % side, index / side))
            .collect();
        let first_row: Values = adjugate.iter().step_by(side).copied().collect();
        let determinant = self.dot(&matrix[..side], &first_row);
        self.times(&adjugate, self.fast_div(self.float(determinant, 1.0), determinant))
    }
}
