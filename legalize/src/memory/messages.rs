//! Cuts loads and stores into what one message moves: up to four aligned dwords, or one aligned
//! word or byte.

use super::Transfer;
use crate::Error;
use crate::editor::{Editor, Values, rewrite};
use cranelift_codegen::ir::types::{I8, I16, I32};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::{AliasScopes, Body};

const MAX_DWORDS: u32 = 4;

pub(crate) fn fit_messages(body: &mut Body) -> Result<(), Error> {
    rewrite(body, |e, inst| {
        let Some(mut transfer) = Transfer::decode(e, inst) else { return Ok(None) };
        // From here on accesses are joined, and a promise about one does not hold of both.
        let had_scopes = std::mem::take(&mut transfer.access.scopes) != AliasScopes::default();
        let is_unfit = transfer.ty.bytes() <= 4 && (had_scopes || !fits(&transfer));
        Ok(is_unfit.then(|| cut(e, &transfer)))
    })
}

fn fits(transfer: &Transfer) -> bool {
    let most = if transfer.ty.bytes() == 4 { MAX_DWORDS as usize } else { 1 };
    transfer.access.align() >= transfer.ty.bytes() && transfer.count <= most
}

fn cut(e: &Editor<'_>, transfer: &Transfer) -> Values {
    let size = transfer.ty.bytes() * transfer.count as u32;
    let stored = Bytes::of(&transfer.stored, transfer.ty);
    let mut loaded = Bytes::default();
    let mut offset = 0;
    while offset < size {
        let left = size - offset;
        let unit = match transfer.access.at_offset(offset).align().min(left) {
            1 => I8,
            2 | 3 => I16,
            _ if transfer.ty.bytes() == 4 => transfer.ty,
            _ => I32,
        };
        let count = if unit.bytes() == 4 { (left / 4).min(MAX_DWORDS) } else { 1 };
        let offsets = (0..count).map(|index| offset + index * unit.bytes());
        if transfer.stored.is_empty() {
            let types = [unit; MAX_DWORDS as usize];
            loaded.0.extend(offsets.zip(transfer.load(e, offset, &types[..count as usize])));
        } else {
            transfer.store(
                e,
                offset,
                &offsets.map(|at| stored.read(e, at, unit)).collect::<Values>(),
            );
        }
        offset += count * unit.bytes();
    }
    if !transfer.stored.is_empty() {
        return Values::new();
    }
    let offsets = (0..size).step_by(transfer.ty.bytes() as usize);
    offsets.map(|at| loaded.read(e, at, transfer.ty)).collect()
}

/// Values laid out in memory order, each at a multiple of its size.
#[derive(Default)]
struct Bytes(Vec<(u32, Value)>);

impl Bytes {
    fn of(values: &[Value], ty: Type) -> Self {
        Self((0..).step_by(ty.bytes() as usize).zip(values.iter().copied()).collect())
    }

    /// The `ty` at `offset`: part of one value, or several put together.
    fn read(&self, e: &Editor<'_>, offset: u32, ty: Type) -> Value {
        let overlaps = |&&(at, value): &&(u32, Value)| {
            at < offset + ty.bytes() && offset < at + e.ty(value).bytes()
        };
        let parts = self.0.iter().filter(overlaps).map(|&(at, value)| {
            if e.ty(value) == ty {
                return value;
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
