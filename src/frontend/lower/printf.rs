//! `printf`, `debugPrintfEXT` and failed assertions, in the format that Intel's drivers read.
//!
//! A dword holds the offset of the buffer's free space. A record is the host address of the
//! format, then for each argument a dword that gives its type, for a vector a dword with its
//! length, and the data, with a dword or more for each component.

use cranelift_codegen::ir::types::{F16, F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{Access, AtomicOp, Fence, Input, Intrinsic, Scope, Section, Space, Stage};
use rustc_hash::FxHashMap;

use super::emit::Values;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::{Id, split, take};

/// The size of the drivers' buffer.
const BUFFER_BYTES: u32 = 4 << 20;
const STRING: u32 = 5;
const POINTER: u32 = 7;
/// Each type, and its codes as a scalar and as a vector.
const TYPE_CODES: [(Type, u32, u32); 6] =
    [(I8, 1, 9), (I16, 2, 10), (I32, 3, 11), (F32, 4, 13), (I64, 6, 12), (F64, 8, 14)];
/// The buffer for assertions starts with its size, and then has these dwords.
const ASSERT_FLAG: u64 = 4;
const ASSERT_FREE_SPACE: u64 = 8;
const ASSERT_FORMAT: &str =
    "%s:%d: %s: global id: [%lu,%lu,%lu], local id: [%lu,%lu,%lu] Assertion `%s` failed.\n";

/// The section that the host reads strings from.
#[derive(Default)]
pub(crate) struct Strings {
    pub bytes: Vec<u8>,
    starts: FxHashMap<Text, u32>,
}

#[derive(PartialEq, Eq, Hash)]
enum Text {
    /// A kernel may compute which of its strings to print, so all that it has are copied.
    Copy(Section),
    Literal(String),
}

impl Lowerer<'_, '_> {
    pub(super) fn printf(&mut self, operation: Operation) -> Result<Val> {
        let ([format], args) = split(operation.args)?;
        let Some(format) = self.string_address(format)? else {
            return Err(Problem::unsupported("a printf format that is not in constant memory"));
        };
        let fits = self.print(format, args)?;
        Ok(self.add(&[self.e.select(fits, self.e.i32(0), self.e.i32(u32::MAX))]))
    }

    /// Each call prints a line. A ray-tracing stage has no buffer to print to.
    pub(super) fn debug_printf(&mut self, operation: Operation) -> Result<Val> {
        if self.interface.stage == Stage::Compute {
            let ([format], args) = split(operation.args)?;
            let format = self.module.string(format)?.replace("%ul", "%lu");
            let format =
                self.host_address(Text::Literal(format.trim_end_matches('\n').to_owned() + "\n"));
            self.print(format, args)?;
        }
        self.zero(operation.ty)
    }

    /// Tells the driver, which prints the message and ends the program. The work-item goes on, since
    /// others may wait for it at a barrier.
    pub(super) fn fail_assertion(&mut self, args: &[Id]) -> Result<()> {
        let ([condition, file, line, function], ids) = split(args)?;
        let (e, format) = (self.e, self.host_address(Text::Literal(ASSERT_FORMAT.into())));
        let mut record = self.reinterpret(&[format], I32)?;
        record.extend(self.any_string(file)?);
        record.extend(self.printf_argument(line)?);
        record.extend(self.any_string(function)?);
        for id in take::<6>(ids)? {
            record.extend(self.printf_argument(id)?);
        }
        record.extend(self.any_string(condition)?);
        let (buffer, access) = (self.input(Input::AssertBuffer, I64), record_access(true));
        let [flag, free] =
            [ASSERT_FLAG, ASSERT_FREE_SPACE].map(|at| e.iadd(buffer, e.constant(I64, at)));
        let capacity = e.call_for(I32, Intrinsic::Load(access), &[buffer]);
        self.append(&record, [buffer, free, capacity], access)?;
        e.call(Intrinsic::Fence(Fence::Global(Scope::Device)), &[], &[]);
        e.call(Intrinsic::Store(access), &[flag, e.i32(1)], &[]);
        Ok(())
    }

    fn print(&mut self, format: Value, args: &[Id]) -> Result<Value> {
        let mut record = self.reinterpret(&[format], I32)?;
        for &arg in args {
            record.extend(self.printf_argument(arg)?);
        }
        let buffer = self.input(Input::PrintfBuffer, I64);
        self.append(&record, [buffer, buffer, self.e.i32(BUFFER_BYTES)], record_access(false))
    }

    /// `free` is the address of the offset of the free space. Returns whether there was room.
    fn append(&self, record: &[Value], place: [Value; 3], access: Access) -> Result<Value> {
        let (e, [buffer, free, capacity]) = (self.e, place);
        let size = e.i32(record.len() as u32 * 4);
        let update =
            |op, operand| e.call_for(I32, Intrinsic::Atomic(op, Space::Global), &[free, operand]);
        let start = update(AtomicOp::Add, size);
        let fits = e.ult(start, e.sub_saturating(e.iadd(capacity, e.i32(1)), size, false));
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
        Ok(fits)
    }

    fn host_address(&mut self, text: Text) -> Value {
        let Strings { bytes, starts } = &mut *self.strings;
        let start = *starts.entry(text).or_insert_with_key(|text| {
            let start = bytes.len() as u32;
            bytes.extend_from_slice(match text {
                Text::Copy(section) => self.module.data.section(*section),
                Text::Literal(text) => text.as_bytes(),
            });
            bytes.push(0);
            start
        });
        let strings = self.input(Input::Data(Section::Strings), I64);
        self.e.iadd(strings, self.e.constant(I64, start.into()))
    }

    /// How far into `section` an address is, and where the host finds the same bytes.
    fn in_copy(&mut self, section: Section, address: Value) -> (Value, Value) {
        let offset = self.e.isub(address, self.input(Input::Data(section), I64));
        (offset, self.e.iadd(self.host_address(Text::Copy(section)), offset))
    }

    /// Where the host finds a string in constant memory.
    fn string_address(&mut self, id: Id) -> Result<Option<Value>> {
        let pointer = self.pointer(id)?;
        if pointer.space() != Space::Constant || self.ty(pointer.pointee).scalar != Some(I8) {
            return Ok(None);
        }
        let address = self.address(pointer)?.value;
        Ok(Some(self.in_copy(Section::Constant, address).1))
    }

    /// A `%s` argument that the host can read wherever it points. SYCL's strings are global.
    fn any_string(&mut self, id: Id) -> Result<Values> {
        let (e, address) = (self.e, self.scalar(id)?);
        let mut string = self.host_address(Text::Literal("?".into()));
        for section in [Section::Constant, Section::Global] {
            let size = self.module.data.section(section).len() as u64;
            if size != 0 {
                let (offset, copy) = self.in_copy(section, address);
                string = e.select(e.ult(offset, e.constant(I64, size)), copy, string);
            }
        }
        Ok([e.i32(STRING)].into_iter().chain(self.reinterpret(&[string], I32)?).collect())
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
        values.resize(count * (4 / ty.bytes()).max(1) as usize, self.e.constant(ty, 0));
        dwords.extend(self.reinterpret(&values, I32)?);
        Ok(dwords)
    }
}

fn record_access(is_volatile: bool) -> Access {
    Access::new(Space::Global, 4).with_volatile(is_volatile)
}
