//! The same bytes as values of other sizes.

use crate::editor::Editor;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Type, Value};

/// Values laid out by their offsets in memory.
#[derive(Default)]
pub(crate) struct Bytes(pub Vec<(u32, Value)>);

impl Bytes {
    pub fn of(values: &[Value], ty: Type) -> Self {
        Self((0..).step_by(ty.bytes() as usize).zip(values.iter().copied()).collect())
    }

    /// The `ty` at `offset`: part of one value, or several put together.
    pub fn read(&self, e: &Editor<'_>, offset: u32, ty: Type) -> Value {
        let overlaps = |&&(at, value): &&(u32, Value)| {
            at < offset + ty.bytes() && offset < at + e.ty(value).bytes()
        };
        let parts = self.0.iter().filter(overlaps).map(|&(at, value)| {
            if at == offset && e.ty(value).bytes() == ty.bytes() {
                return e.bitcast(ty, value);
            }
            let bits = e.unsigned(I32, e.bits(value));
            match 8 * (i64::from(at) - i64::from(offset)) {
                0 => bits,
                shift @ 1.. => e.shl(bits, shift),
                shift => e.ushr(bits, -shift),
            }
        });
        match parts.reduce(|low, high| e.or(low, high)) {
            Some(value) if e.ty(value) == ty => value,
            Some(bits) => e.bitcast(ty, e.unsigned(ty.as_int(), bits)),
            None => e.constant(ty, 0),
        }
    }
}
