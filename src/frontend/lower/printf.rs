//! `printf`, in the format that Intel's drivers read.
//!
//! The buffer's first dword is the offset of its free space. A record is the host address of the
//! format, then for each argument a dword that gives its type, for a vector a dword with its
//! length, and the data, with a dword or more for each component.

use cranelift_codegen::ir::types::{F16, F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::{Access, AtomicOp, Input, Intrinsic, Section, Space};

use super::emit::Values;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::{Id, split};

/// The size of the drivers' buffer.
const BUFFER_BYTES: u32 = 4 << 20;
const STRING: u32 = 5;
const POINTER: u32 = 7;
/// Each type, and its codes as a scalar and as a vector.
const TYPE_CODES: [(Type, u32, u32); 6] =
    [(I8, 1, 9), (I16, 2, 10), (I32, 3, 11), (F32, 4, 13), (I64, 6, 12), (F64, 8, 14)];

impl Lowerer<'_, '_> {
    pub(super) fn printf(&mut self, operation: Operation) -> Result<Val> {
        let (e, ([format], args)) = (self.e, split(operation.args)?);
        let Some(format) = self.string_address(format)? else {
            return Err(Problem::unsupported("a printf format that is not in constant memory"));
        };
        let mut record = self.reinterpret(&[format], I32)?;
        for &arg in args {
            record.extend(self.printf_argument(arg)?);
        }
        let (buffer, size) = (self.input(Input::PrintfBuffer, I64), record.len() as u32 * 4);
        let access = Access::new(Space::Global, 4);
        let update =
            |op, operand| e.call_one(Intrinsic::Atomic(op, Space::Global), &[buffer, operand], I32);
        let start = update(AtomicOp::Add, e.i32(size));
        let fits = e.ult(start, e.i32((BUFFER_BYTES + 1).saturating_sub(size)));
        e.when(fits, || {
            for (dwords, index) in record.chunks(4).zip(0..) {
                let address = e.iadd(buffer, e.resize(I64, e.iadd(start, e.i32(index * 16))));
                e.call(Intrinsic::Store(access), &[&[address], dwords].concat(), &[]);
            }
            Ok(())
        })?;
        // The host reads up to the offset, so it must not pass a record that was dropped.
        e.when(e.not(fits), || {
            update(AtomicOp::UMin, start);
            Ok(())
        })?;
        Ok(self.add(&[e.select(fits, e.i32(0), e.i32(u32::MAX))]))
    }

    /// Where the host finds a string in constant memory: the string section is a copy of that.
    fn string_address(&mut self, id: Id) -> Result<Option<Value>> {
        let pointer = self.pointer(id)?;
        if pointer.space() != Space::Constant || self.ty(pointer.pointee).scalar != Some(I8) {
            return Ok(None);
        }
        let [constants, strings] = [Section::Constant, Section::Strings]
            .map(|section| self.input(Input::Data(section), I64));
        let address = self.address(pointer)?.value;
        Ok(Some(self.e.iadd(strings, self.e.isub(address, constants))))
    }

    fn printf_argument(&mut self, id: Id) -> Result<Values> {
        let (e, is_pointer) = (self.e, matches!(self.get(id)?.1, Val::Pointer(_)));
        let string = if is_pointer { self.string_address(id)? } else { None };
        let [mut values] = string
            .map_or_else(|| self.operands(&[id]), |address| Ok([Values::from_slice(&[address])]))?;
        well_typed(values.len() <= 16)?;
        values
            .iter_mut()
            .filter(|value| e.ty(**value) == F16)
            .for_each(|value| *value = e.resize_float(F32, *value));
        let (ty, count) = (e.ty(values[0]), values.len());
        let &(_, scalar, vector) =
            TYPE_CODES.iter().find(|codes| codes.0 == ty).ok_or_else(Problem::mistyped)?;
        let mut dwords: Values = match count {
            1 if is_pointer => [e.i32(if string.is_some() { STRING } else { POINTER })][..].into(),
            1 => [e.i32(scalar)][..].into(),
            _ => [e.i32(vector), e.i32(count as u32)][..].into(),
        };
        // Narrow components are packed, with all their padding after them.
        values.resize(count * (4 / ty.bytes()).max(1) as usize, self.zero_of(ty));
        dwords.extend(self.reinterpret(&values, I32)?);
        Ok(dwords)
    }
}
