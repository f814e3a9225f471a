//! Products of cooperative matrices, on numbers so small that every sum is exact.

use super::Generator;
use cranelift_codegen::ir::types::{F16, F32, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value};
use genlift_dialect::{
    Access, Binding, Builtin, Factor, Input, Intrinsic, Matrix, MatrixOp, MatrixOrder, MatrixRole,
    MatrixShape, MatrixTransfer, Param, ParamIndex, ParamKind, Resource, Space,
};
use genlift_filetests::{Argument, Launch};

/// A group of this size has whole subgroups at every width.
pub(super) const GROUP_SIZE: u32 = 32;
/// The lines of each buffer, and the most elements in one.
const SIDE: u32 = 72;

/// A buffer of `SIDE` lines.
#[derive(Clone, Copy)]
struct Buffer {
    param: ParamIndex,
    space: Space,
    ty: Type,
}

fn encode(ty: Type, number: i8) -> Vec<u8> {
    let single = f32::from(number);
    match ty {
        F32 => single.to_le_bytes().into(),
        F16 => half::f16::from_f32(single).to_le_bytes().into(),
        I16 => single.to_le_bytes()[2..].into(),
        _ => i32::from(number).to_le_bytes()[..ty.bytes() as usize].into(),
    }
}

impl Generator<'_> {
    fn matrix_buffer(&mut self, launch: &mut Launch, ty: Type) -> Buffer {
        let mut random = fastrand::Rng::with_seed(self.below(256).into());
        let numbers = (0..SIDE * SIDE).flat_map(|_| encode(ty, random.i8(-3..=3)));
        launch.arguments.push(Argument::Buffer(launch.buffers.len()));
        launch.buffers.push(numbers.collect());
        let param = ParamIndex(self.interface.params.len() as u16);
        let storage = ParamKind::Storage(Resource::new(1, param.0.into()));
        let (kind, space) = self.pick(&[
            (ParamKind::Global, Space::Global),
            (ParamKind::Global, Space::Global),
            (storage, Space::Storage(Binding::Direct(param))),
        ]);
        self.interface.params.push(Param::new(kind));
        Buffer { param, space, ty }
    }

    /// A transfer somewhere in `buffer`, `step` dwords further on, and its leading arguments.
    fn matrix_place(
        &mut self,
        matrix: Matrix,
        buffer: Buffer,
        step: Value,
    ) -> (MatrixTransfer, Vec<Value>) {
        use MatrixOrder::*;
        let bytes = buffer.ty.bytes();
        let line = u32::from(matrix.columns) * (4 / bytes);
        let can_pack = matrix.role == MatrixRole::B && line + 16 <= SIDE;
        let order = self.pick(&[Rows, Columns, if can_pack { Packed } else { Rows }]);
        let is_aligned = !self.one_in(4);
        let (first, stride) = match is_aligned {
            true => (4 * self.below(2), (SIDE - 8 * self.below(2)) * bytes),
            false => (bytes * self.below(4), (SIDE - self.below(4)) * bytes),
        };
        let access = Access::new(buffer.space, if is_aligned { 4 } else { bytes });
        let mut transfer = MatrixTransfer::new(matrix, order, access);
        transfer.is_checked = self.one_in(6);
        transfer.is_pitched = is_aligned && !transfer.is_checked && !self.one_in(4);
        let offset = self.b.ins().imul_imm_u(step, 4);
        let mut address = self.b.ins().iadd_imm_u(offset, i64::from(first));
        if buffer.space == Space::Global {
            let base = self.input(Input::Argument { param: buffer.param, offset: 0 }, I64);
            let offset = self.b.ins().uextend(I64, address);
            address = self.b.ins().iadd(base, offset);
        }
        let mut args = vec![address, self.with_bits(I32, stride.into())];
        if transfer.is_checked {
            let bounds = [
                self.below(9).wrapping_sub(4),
                self.below(9).wrapping_sub(4),
                self.below(40),
                self.below(40),
            ];
            args.extend(bounds.map(|bits| self.with_bits(I32, bits.into())));
        }
        (transfer, args)
    }

    /// As elements of type `ty`, which are narrowed if the buffer has floats.
    fn load_matrix(&mut self, matrix: Matrix, buffer: Buffer, step: Value, ty: Type) -> Vec<Value> {
        let stored =
            Matrix::new(matrix.role, [matrix.rows, matrix.columns], buffer.ty.bytes() as u8);
        let (transfer, args) = self.matrix_place(stored, buffer, step);
        if self.one_in(4) {
            self.call(Intrinsic::Matrix(MatrixOp::Prefetch(transfer)), &args, &[]);
        }
        let types = |ty| vec![ty; matrix.values()];
        let loaded =
            self.call(Intrinsic::Matrix(MatrixOp::Load(transfer)), &args, &types(buffer.ty));
        if buffer.ty == ty {
            return loaded;
        }
        let narrow: Vec<_> = loaded.into_iter().map(|it| self.b.ins().fdemote(ty, it)).collect();
        self.call(
            Intrinsic::Matrix(MatrixOp::Reorder(stored, matrix.element_bytes)),
            &narrow,
            &types(ty),
        )
    }

    fn store_matrix(&mut self, launch: &mut Launch, matrix: Matrix, elements: &[Value]) {
        let (buffer, zero) =
            (self.matrix_buffer(launch, self.ty(elements[0])), self.with_bits(I32, 0));
        let (transfer, args) = self.matrix_place(matrix, buffer, zero);
        // Every subgroup has the same result. Those of the first group store it.
        let [storing, after] = [(); 2].map(|()| self.b.create_block());
        let group = self.id(Builtin::GroupId);
        self.b.ins().brif(group, after, &[], storing, &[]);
        self.b.switch_to_block(storing);
        self.call(Intrinsic::Matrix(MatrixOp::Store(transfer)), &[&args, elements].concat(), &[]);
        self.b.ins().jump(after, &[]);
        self.b.switch_to_block(after);
    }

    /// Every lane of the group must be active.
    pub(super) fn multiply_matrices(&mut self, launch: &mut Launch) {
        use Factor::{Bf16, S8, Tf32, U8};
        let floats = [Factor::F16, Bf16, Tf32, Factor::F32].map(|it| (it, it));
        let (a, b) = self.pick(&[floats, [(S8, S8), (U8, S8), (S8, U8), (U8, U8)]].concat());
        let size = [self.pick(&[8, 16, 24]), self.pick(&[16, 8, 32]), self.pick(&[16, 32, 48])];
        let (shape, element) = (MatrixShape::new(size, a, b), a.element_type().unwrap_or(I32));
        let ([left, right, sums], sum) = (shape.matrices(), shape.sum_type());
        let wider = if a == Factor::F16 && self.one_in(3) { sum } else { element };
        let [of_a, of_b, of_c] =
            [wider, self.pick(&[element, wider]), sum].map(|ty| self.matrix_buffer(launch, ty));
        let zero = self.with_bits(I32, 0);
        let start = match self.one_in(3) {
            true => vec![self.with_bits(sum, 0); sums.values()],
            false => self.load_matrix(sums, of_c, zero, sum),
        };
        let variables: Vec<_> = start.iter().map(|_| self.b.declare_var(sum)).collect();
        variables.iter().zip(start).for_each(|(&it, value)| self.b.def_var(it, value));
        let any = self.argument(I32);
        let rounds =
            if self.one_in(2) { self.with_bits(I32, 1) } else { self.b.ins().band_imm_u(any, 3) };
        self.for_each(rounds, |this, step| {
            let mut args = this.load_matrix(left, of_a, step, element);
            args.extend(this.load_matrix(right, of_b, step, element));
            args.extend(variables.iter().map(|&it| this.b.use_var(it)));
            let totals = this.call(
                Intrinsic::Matrix(MatrixOp::MulAdd(shape)),
                &args,
                &vec![sum; sums.values()],
            );
            // The old sums outlive the product.
            let keeps = this.one_in(4);
            for (&variable, mut total) in variables.iter().zip(totals) {
                if keeps {
                    let (old, ins) = (this.b.use_var(variable), this.b.ins());
                    total =
                        if sum.is_float() { ins.fadd(total, old) } else { ins.iadd(total, old) };
                }
                this.b.def_var(variable, total);
            }
        });
        let mut totals: Vec<_> = variables.iter().map(|&it| self.b.use_var(it)).collect();
        // The order of the sum may decide the sign of a zero.
        for total in totals.iter_mut().filter(|_| sum.is_float()) {
            let half = self.b.ins().f32const(0.5);
            let moved = self.b.ins().fadd(*total, half);
            *total = self.b.ins().bitcast(I32, MemFlagsData::new(), moved);
        }
        let narrow = self.pick(&[I32, I32, I16]);
        let totals: Vec<_> =
            totals.into_iter().map(|it| self.telling_part(it, narrow, sum.is_float())).collect();
        self.store_matrix(
            launch,
            Matrix::new(sums.role, [sums.rows, sums.columns], narrow.bytes() as u8),
            &totals,
        );
        if self.one_in(3) {
            let (matrix, buffer) = self.pick(&[(left, of_a), (right, of_b)]);
            let copy = self.load_matrix(matrix, buffer, zero, element);
            self.store_matrix(launch, matrix, &copy);
        }
    }

    /// The half of a dword that tells most, if `ty` has room for no more.
    fn telling_part(&mut self, dword: Value, ty: Type, is_float: bool) -> Value {
        if ty == I32 {
            return dword;
        }
        let shifted = self.b.ins().ushr_imm_u(dword, if is_float { 16 } else { 0 });
        self.b.ins().ireduce(ty, shifted)
    }
}
