//! `SPV_KHR_cooperative_matrix`, and what SYCL's `joint_matrix` adds to it.

use cranelift_codegen::ir::types::{F16, F32, I8, I16, I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{
    Access, Factor, Intrinsic, Matrix, MatrixOp, MatrixOrder, MatrixRole, MatrixShape,
    MatrixTransfer,
};
use spirv::CooperativeMatrixOperands as Operands;

use super::emit::Values;
use super::memory::check_writable;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::module::Def;
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::{Id, Inst, Unlisted, split, take};
use crate::frontend::types::TypeRef;

/// Intel's operands of a product, which say that `i16`s are bfloat16.
const BFLOAT_FACTORS: u32 = 0x40;
const BFLOAT_ADDEND: u32 = 0x80;
const BFLOAT_RESULT: u32 = 0x100;

/// The operands that say where a matrix is.
struct Location<'a> {
    pointer: Id,
    layout: Id,
    stride: Option<Id>,
    /// The first line and element, and how many there are of each.
    bounds: Option<[Id; 4]>,
    memory_operands: &'a [u32],
}

impl<'a> Location<'a> {
    /// `rest` starts with the stride.
    fn new(pointer: Id, layout: Id, bounds: Option<[Id; 4]>, mut rest: &'a [u32]) -> Self {
        Self {
            pointer,
            layout,
            bounds,
            stride: rest.split_off_first().copied(),
            memory_operands: rest,
        }
    }
}

/// A load, store or prefetch, but for the matrix's own values.
struct Transfer {
    transfer: MatrixTransfer,
    /// Those that lead.
    args: Values,
    /// Its number in an array of buffers.
    buffer: Option<Value>,
}

impl<'a> Lowerer<'a, '_> {
    fn matrix_of(&self, ty: TypeRef) -> Result<Matrix> {
        self.ty(ty).cooperative().ok_or_else(Problem::mistyped)
    }

    pub(super) fn matrix_call(&mut self, op: MatrixOp, args: &[Value], results: &[Type]) -> Values {
        self.note_convergent();
        self.e.call(Intrinsic::Matrix(op), args, results)
    }

    pub(super) fn dword(&mut self, id: Id) -> Result<Value> {
        let value = self.scalar(id)?;
        Ok(self.e.resize_as(I32, value, true))
    }

    /// A load, a store, or one of the instructions that are read as those.
    pub(super) fn matrix_instruction(&mut self, inst: Inst<'a>) -> Result<()> {
        let unlisted = inst.unlisted;
        if inst.op == spirv::Op::CooperativeMatrixStoreKHR {
            return match unlisted {
                Some(Unlisted::MatrixPrefetch) => self.prefetch_matrix(inst.operands),
                _ => self.store_matrix(inst.operands, unlisted.is_some()),
            };
        }
        let ([ty, id], args) = split(inst.operands)?;
        let ty = self.module.type_of(ty)?;
        let leaves = match unlisted {
            Some(Unlisted::ConstructChecked) => self.fill_within(ty, args)?,
            Some(Unlisted::ElementCoordinates) => {
                let [matrix, index] = take(args)?;
                let (matrix, index) = (self.get(matrix)?.0, self.dword(index)?);
                let (op, element) =
                    (MatrixOp::Coordinates(self.matrix_of(matrix)?), self.ty(ty).element()?);
                let place = self.matrix_call(op, &[index], &[I32; 2]);
                place.into_iter().map(|count| self.e.resize(element, count)).collect()
            }
            _ => self.load_matrix(ty, args, unlisted.is_some())?,
        };
        let value = self.add(&leaves);
        self.define(id, ty, value)
    }

    fn transfer(&mut self, matrix: Matrix, at: Location) -> Result<Transfer> {
        let (e, is_kernel, bytes) =
            (self.e, self.module.is_kernel, u32::from(matrix.element_bytes));
        let (order, line) = match self.literal(at.layout)? {
            0 => (MatrixOrder::Rows, matrix.columns),
            1 => (MatrixOrder::Columns, matrix.rows),
            2 if matrix.role == MatrixRole::B => (MatrixOrder::Packed, matrix.columns),
            other => {
                fail!(
                    "layout {other} is not supported: a matrix is row-major, column-major, or as B, packed"
                )
            }
        };
        let mut pointer = self.pointer(at.pointer)?;
        self.memory_operands(&mut pointer, at.memory_operands);
        // DPC++ counts elements, whatever it has cast the pointer to.
        let unit = if is_kernel { bytes } else { self.ty(pointer.pointee).size };
        let stride = e.imul(at.stride.map_or(Ok(e.i32(0)), |it| self.dword(it))?, e.i32(unit));
        // Vulkan and Intel both want each line to start at a dword. What is seen not to is still served.
        let seen = e.bits_of(stride).unwrap_or(0) as u32 | pointer.offset as u32;
        let align = bytes.max(1 << (seen | (u32::from(line) * bytes) | 4).trailing_zeros());
        let address = self.address(pointer)?;
        let access = Access::new(address.space, align).with_volatile(pointer.volatile);
        let mut transfer = MatrixTransfer::new(matrix, order, access);
        (transfer.is_checked, transfer.is_pitched) = (at.bounds.is_some(), is_kernel && align >= 4);
        let mut args = Values::from_slice(&[address.value, stride]);
        for id in at.bounds.into_iter().flatten() {
            args.push(self.dword(id)?);
        }
        Ok(Transfer { transfer, args, buffer: address.element })
    }

    fn load_matrix(&mut self, ty: TypeRef, operands: &[u32], is_checked: bool) -> Result<Values> {
        let location = if is_checked {
            let ([pointer, row, column, layout, height, width], rest) = split(operands)?;
            Location::new(pointer, layout, Some([row, column, height, width]), rest)
        } else {
            let ([pointer, layout], rest) = split(operands)?;
            Location::new(pointer, layout, None, rest)
        };
        let Transfer { transfer, mut args, buffer } =
            self.transfer(self.matrix_of(ty)?, location)?;
        args.extend(buffer);
        Ok(self.matrix_call(MatrixOp::Load(transfer), &args, &self.leaf_types(ty)?))
    }

    fn store_matrix(&mut self, operands: &[u32], is_checked: bool) -> Result<()> {
        let (object, location) = if is_checked {
            let ([pointer, row, column, object, layout, height, width], rest) = split(operands)?;
            (object, Location::new(pointer, layout, Some([row, column, height, width]), rest))
        } else {
            let ([pointer, object, layout], rest) = split(operands)?;
            (object, Location::new(pointer, layout, None, rest))
        };
        let ty = self.get(object)?.0;
        let Transfer { transfer, mut args, buffer } =
            self.transfer(self.matrix_of(ty)?, location)?;
        check_writable(transfer.access.space)?;
        args.extend(self.operand(object)?.into_iter().chain(buffer));
        self.matrix_call(MatrixOp::Store(transfer), &args, &[]);
        Ok(())
    }

    fn prefetch_matrix(&mut self, operands: &[u32]) -> Result<()> {
        let ([pointer, rows, columns, _level, layout], rest) = split(operands)?;
        let (size, pointee) =
            ([self.literal(rows)?, self.literal(columns)?], self.pointer(pointer)?.pointee);
        let (bytes, elements) = (self.ty(pointee).size, size[0].saturating_mul(size[1]));
        // It is only a hint.
        if !matches!(bytes, 1 | 2 | 4 | 8) || !(1..=Matrix::MAX_ELEMENTS).contains(&elements) {
            return Ok(());
        }
        let matrix = Matrix::new(MatrixRole::B, size.map(|it| it as u16), bytes as u8);
        let Transfer { transfer, mut args, buffer } =
            self.transfer(matrix, Location::new(pointer, layout, None, rest))?;
        args.extend(buffer);
        self.matrix_call(MatrixOp::Prefetch(transfer), &args, &[]);
        Ok(())
    }

    /// A value in the elements that lie within a larger matrix, and zero in the others.
    fn fill_within(&mut self, ty: TypeRef, operands: &[u32]) -> Result<Values> {
        let (e, matrix, [row, column, height, width, value]) =
            (self.e, self.matrix_of(ty)?, take(operands)?);
        let (first, size) =
            ([self.dword(row)?, self.dword(column)?], [self.dword(height)?, self.dword(width)?]);
        let value = self.scalar(value)?;
        let element = |index| {
            let place = self.matrix_call(MatrixOp::Coordinates(matrix), &[e.i32(index)], &[I32; 2]);
            let [down, across] = [0, 1]
                .map(|axis| e.ult(e.iadd(first[axis], place[axis]), e.smax(size[axis], e.i32(0))));
            e.select(e.and(down, across), value, e.constant(e.ty(value), 0))
        };
        Ok((0..matrix.values() as u32).map(element).collect())
    }

    /// Intel's translator gives it a matrix, where Khronos says a type.
    pub(super) fn matrix_length(&mut self, operation: Operation) -> Result<Val> {
        let [operand] = take(operation.args)?;
        let ty = match self.module.def(operand) {
            Def::Type(ty) => ty,
            _ => self.get(operand)?.0,
        };
        let length =
            self.e.call_for(I32, Intrinsic::Matrix(MatrixOp::Length(self.matrix_of(ty)?)), &[]);
        Ok(self.add(&[self.e.resize(self.ty(operation.ty).element()?, length)]))
    }

    /// The order of a factor's elements depends on their size, so a conversion may change it.
    pub(super) fn reorder_elements(
        &mut self,
        value: Val,
        from: TypeRef,
        to: TypeRef,
    ) -> Result<Val> {
        let (Some(from), Some(to)) = (self.ty(from).cooperative(), self.ty(to).cooperative())
        else {
            return Ok(value);
        };
        well_typed(Matrix::new(from.role, [from.rows, from.columns], to.element_bytes) == to)?;
        if from == to || from.role == MatrixRole::Accumulator {
            return Ok(value);
        }
        let elements = self.leaves_of(value)?;
        let types = vec![self.e.ty(elements[0]); elements.len()];
        let elements =
            self.matrix_call(MatrixOp::Reorder(from, to.element_bytes), &elements, &types);
        Ok(self.add(&elements))
    }

    fn factor(&self, ty: TypeRef, is_signed: bool, flags: u32) -> Option<Factor> {
        Some(match self.ty(ty).scalar? {
            I16 if self.module.is_bfloat(ty) || flags & BFLOAT_FACTORS != 0 => Factor::Bf16,
            F16 => Factor::F16,
            // SYCL has no other use for them, and does not always say so.
            F32 if self.module.is_kernel => Factor::Tf32,
            F32 => Factor::F32,
            I8 if is_signed => Factor::S8,
            I8 => Factor::U8,
            _ => return None,
        })
    }

    pub(super) fn multiply_matrices(&mut self, operation: Operation) -> Result<Val> {
        let (e, ([a, b, c], rest)) = (self.e, split(operation.args)?);
        let flags = rest.first().copied().unwrap_or(0);
        let has = |flag| Operands::from_bits_truncate(flags).contains(flag);
        let types = [self.get(a)?.0, self.get(b)?.0, self.get(c)?.0, operation.ty];
        let is_bfloat =
            |index: usize, flag| self.module.is_bfloat(types[index]) || flags & flag != 0;
        let (widens, narrows) = (is_bfloat(2, BFLOAT_ADDEND), is_bfloat(3, BFLOAT_RESULT));
        let (addend, result) = (self.ty(types[2]).element()?, self.ty(types[3]).element()?);
        let sums_fit = |is_float: bool| {
            [(addend, widens), (result, narrows)]
                .iter()
                .all(|&(ty, is_bfloat)| ty.bits() <= 32 && (ty.is_float() || is_bfloat) == is_float)
        };
        let factors = self
            .factor(types[0], has(Operands::MATRIX_A_SIGNED_COMPONENTS_KHR), flags)
            .zip(self.factor(types[1], has(Operands::MATRIX_B_SIGNED_COMPONENTS_KHR), flags))
            .filter(|(a, b)| a.element_type() == b.element_type() && sums_fit(a.is_float()));
        let Some((of_a, of_b)) = factors else {
            let [a, b, c, _] = types.map(|ty| self.module.type_name(ty));
            fail!(
                "the product of {a} and {b}, added to {c}, is not supported: both factors can be \
                 half, bfloat16, float or 8-bit integers, and the sums up to 32 bits of the same kind"
            );
        };
        let (left, right) = (self.matrix_of(types[0])?, self.matrix_of(types[1])?);
        let shape = MatrixShape::new([left.rows, right.columns, left.columns], of_a, of_b);
        let [wanted_a, wanted_b, sums] = shape.matrices();
        let is_sums = |ty| {
            self.matrix_of(ty)
                .is_ok_and(|it| Matrix::new(it.role, [it.rows, it.columns], 4) == sums)
        };
        well_typed(
            [left, right] == [wanted_a, wanted_b] && is_sums(types[2]) && is_sums(types[3]),
        )?;

        let (addends, is_signed) =
            (self.operand(c)?, has(Operands::MATRIX_C_SIGNED_COMPONENTS_KHR));
        let saturates = has(Operands::SATURATING_ACCUMULATION_KHR) && !of_a.is_float();
        let start = |&value: &Value| match of_a.is_float() {
            true if widens => e.widen_bfloat(value),
            true => e.resize_float(F32, value),
            false if saturates => e.i32(0),
            false => e.resize_as(I32, value, is_signed),
        };
        let mut args = [self.operand(a)?, self.operand(b)?].concat();
        args.extend(addends.iter().map(start));
        let totals = self.matrix_call(
            MatrixOp::MulAdd(shape),
            &args,
            &vec![shape.sum_type(); sums.values()],
        );
        let finish = |(total, addend)| match of_a.is_float() {
            true if narrows => e.round_to_bfloat(total),
            true => e.resize_float(result, total),
            false if saturates => {
                let exact =
                    e.iadd(e.resize_as(I64, total, true), e.resize_as(I64, addend, is_signed));
                e.saturate(result, exact, true, has(Operands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR))
            }
            false => e.resize(result, total),
        };
        Ok(self.add(&totals.into_iter().zip(addends).map(finish).collect::<Values>()))
    }
}
