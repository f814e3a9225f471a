//! OpenCL's `vload`, `vstore` and asynchronous copies.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::F16;
use genlift_dialect::build::Build;
use genlift_dialect::{Fence, Intrinsic, Scope, Space};
use spirv::FPRoundingMode;
use spirv::OpenclStd100Op::{self, *};

use super::emit::Values;
use super::memory::{NATURAL, vector};
use super::pointers::Pointer;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Result, well_typed};
use crate::frontend::reader::{Id, enumerant, split, take};

impl Lowerer<'_, '_> {
    pub(super) fn vector_load(&mut self, op: OpenclStd100Op, operation: Operation) -> Result<Val> {
        let (result, [index, pointer]) = (self.ty(operation.ty), take(operation.args)?);
        let (element, count) = (result.element()?, result.leaves);
        let stored = if op == vloadn { element } else { F16 };
        let pointer = self.vector_at(pointer, index, count, stored.bytes(), op == vloada_halfn)?;
        let mut values = self.load_leaves(pointer, &vector(stored, count), NATURAL)?;
        if op != vloadn {
            values.iter_mut().for_each(|value| *value = self.e.resize_float(element, *value));
        }
        Ok(self.add(&values))
    }

    pub(super) fn vector_store(&mut self, op: OpenclStd100Op, args: &[u32]) -> Result<()> {
        let ([_, index, pointer], mode) = split(args)?;
        let [mut values] = self.operands(args)?;
        if op != vstoren {
            let mode =
                mode.first().map(|&mode| enumerant(mode, FPRoundingMode::from_u32)).transpose()?;
            values.iter_mut().for_each(|value| *value = self.e.round_float(F16, *value, mode));
        }
        let (stored, count) = (self.e.ty(values[0]), values.len() as u32);
        let pointer = self.vector_at(
            pointer,
            index,
            count,
            stored.bytes(),
            matches!(op, vstorea_halfn | vstorea_halfn_r),
        )?;
        self.store_leaves(pointer, &vector(stored, count), &values, NATURAL)
    }

    /// The aligned forms give a vector of three the room of four.
    fn vector_at(
        &mut self,
        pointer: Id,
        index: Id,
        count: u32,
        bytes: u32,
        aligned: bool,
    ) -> Result<Pointer> {
        well_typed(count <= 16)?;
        let (pointer, index) = (self.pointer(pointer)?, self.scalar(index)?);
        Ok(self.advance(
            pointer,
            index,
            bytes * if aligned { count.next_power_of_two() } else { count },
        ))
    }

    /// The work-items copy an element each, in turn, and waiting for the event is a barrier.
    pub(super) fn async_copy(&mut self, operation: Operation) -> Result<Val> {
        let (e, [_scope, target, source, count, stride, event]) = (self.e, take(operation.args)?);
        let (target, source) = (self.pointer(target)?, self.pointer(source)?);
        let (count, stride) = (self.scalar(count)?, self.scalar(stride)?);
        let (ty, element) = (e.ty(count), self.ty(target.pointee));
        let (first, turn) = (e.resize(ty, self.local_index()), e.resize(ty, self.group_size()));
        let copy_one = |state: &[Value]| {
            // The stride applies to the side in global memory.
            let (dense, strided) = (state[0], e.imul(state[0], stride));
            let (to, from) =
                if target.space() == Space::Local { (dense, strided) } else { (strided, dense) };
            let (to, from) =
                (self.advance(target, to, element.size), self.advance(source, from, element.size));
            self.copy_bytes(to, from, element.size, element.align)?;
            Ok(Values::from_slice(&[e.iadd(dense, turn)]))
        };
        e.repeat(&[first], |state| e.ult(state[0], count), copy_one)?;
        Ok(self.get(event)?.1)
    }

    pub(super) fn wait_for_group(&mut self) {
        self.e.call(Intrinsic::Fence(Fence::Global(Scope::Workgroup)), &[], &[]);
        self.e.synchronize();
    }
}
