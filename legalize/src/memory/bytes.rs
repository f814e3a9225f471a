//! The same bytes as values of other sizes.

use crate::editor::{Build, Editor};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Opcode, Type, Value};
use smallvec::SmallVec;

/// Values laid out by their offsets in memory.
#[derive(Default)]
pub(crate) struct Bytes(pub SmallVec<[(u32, Value); 8]>);

impl Bytes {
    pub fn of(values: &[Value], ty: Type) -> Self {
        Self((0..).step_by(ty.bytes() as usize).zip(values.iter().copied()).collect())
    }

    /// The `ty` at `offset`: part of one value, or several put together.
    pub fn read(&self, e: &Editor<'_>, offset: u32, ty: Type) -> Value {
        if let Some(&(_, value)) = self.0.iter().find(|&&(at, it)| at == offset && e.ty(it) == ty) {
            return value;
        }
        let overlaps = |&&(at, value): &&(u32, Value)| {
            at < offset + ty.bytes() && offset < at + e.ty(value).bytes()
        };
        if let Some(whole) = reunited(e, self.0.iter().filter(overlaps), offset, ty) {
            return e.bitcast(ty, whole);
        }
        let is_wide = self.0.iter().filter(overlaps).any(|&(_, value)| e.ty(value).bits() > 32);
        let wide = if is_wide || ty.bits() > 32 { I64 } else { I32 };
        let nonzero =
            |&&(_, value): &&(u32, Value)| e.ty(value) == ty || e.bits_of(value) != Some(0);
        let parts = self.0.iter().filter(overlaps).filter(nonzero).map(|&(at, value)| {
            if at == offset && e.ty(value).bytes() == ty.bytes() {
                return e.bitcast(ty, value);
            }
            let bits = e.resize(wide, e.as_int(value));
            match 8 * (i64::from(at) - i64::from(offset)) {
                0 => bits,
                shift @ 1.. => e.shl(bits, shift),
                shift => e.ushr(bits, -shift),
            }
        });
        match parts.reduce(|low, high| e.or(low, high)) {
            Some(value) if e.ty(value) == ty => value,
            Some(bits) => e.bitcast(ty, e.resize(ty.as_int(), bits)),
            None => e.number(ty, 0),
        }
    }
}

/// The `ty` that `parts` were all cut from, if each lies where it lay in that.
fn reunited<'a>(
    e: &Editor<'_>,
    parts: impl Iterator<Item = &'a (u32, Value)>,
    offset: u32,
    ty: Type,
) -> Option<Value> {
    let (mut whole, mut covered) = (None, 0);
    for &(at, part) in parts {
        let (source, byte) = source_of(e, part)?;
        if at != offset + byte || *whole.get_or_insert(source) != source {
            return None;
        }
        covered += e.ty(part).bytes();
    }
    whole.filter(|&whole| covered == ty.bytes() && e.ty(whole).bytes() == covered)
}

/// The wider value that `part` is cut from, and its first byte there.
fn source_of(e: &Editor<'_>, part: Value) -> Option<(Value, u32)> {
    let operand = |value, opcode| {
        e.with(|cursor| {
            let dfg = &cursor.func.dfg;
            let inst =
                dfg.value_def(value).inst().filter(|&it| dfg.insts[it].opcode() == opcode)?;
            let args = dfg.inst_args(inst);
            Some([args[0], args[args.len() - 1]].map(|arg| dfg.resolve_aliases(arg)))
        })
    };
    let bits = operand(part, Opcode::Bitcast).map_or(part, |[bits, _]| bits);
    let [wide, _] = operand(bits, Opcode::Ireduce)?;
    let shifted = operand(wide, Opcode::Ushr).and_then(|[source, by]| {
        let room = u64::from(e.ty(source).bits() - e.ty(part).bits());
        e.bits_of(by).filter(|&by| by % 8 == 0 && by <= room).map(|by| (source, by as u32 / 8))
    });
    Some(shifted.unwrap_or((wide, 0)))
}
