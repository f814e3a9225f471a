//! Cuts loads and stores into what one message moves: up to four aligned dwords, or one dword,
//! word or byte.

use super::{Bytes, Transfer, may_transfer};
use crate::Error;
use crate::editor::{Editor, Values, rewrite};
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{I8, I16, I32};
use genlift_dialect::{Access, AliasScopes, Body, Interface, Space};

pub(crate) const MAX_DWORDS: u32 = 4;

/// Whether a lone word or dword may be at any address. Across the end of a bound buffer it would
/// lose the bytes that are within, and scratch memory is laid out by dwords.
pub(crate) fn takes_any_address(interface: &Interface, space: Space) -> bool {
    space != Space::Private && !interface.is_bounded(space)
}

pub(crate) fn fit_messages(body: &mut Body, interface: &Interface) -> Result<(), Error> {
    let is_unfit = |access: Access, ty: Type, count| {
        let has_scopes = access.scopes != AliasScopes::default();
        ty.bytes() <= 4 && (has_scopes || !fits(access, ty, count, interface))
    };
    if !may_transfer(body, is_unfit) {
        return Ok(());
    }
    rewrite(body, |e, inst| {
        let transfer = Transfer::decode(e, inst).filter(|it| is_unfit(it.access, it.ty, it.count));
        Ok(transfer.map(|mut transfer| {
            // From here on accesses are joined, and a promise about one does not hold of both.
            transfer.access.scopes = AliasScopes::default();
            cut(e, &transfer, interface)
        }))
    })
}

fn fits(access: Access, ty: Type, count: usize, interface: &Interface) -> bool {
    let most = if ty.bytes() == 4 { MAX_DWORDS as usize } else { 1 };
    access.align() >= ty.bytes() && count <= most
        || count == 1 && takes_any_address(interface, access.space)
}

fn cut(e: &Editor<'_>, transfer: &Transfer, interface: &Interface) -> Values {
    let size = transfer.ty.bytes() * transfer.count as u32;
    let stored = Bytes::of(&transfer.stored, transfer.ty);
    let mut loaded = Bytes::default();
    let mut offset = 0;
    while offset < size {
        let (left, align) = (size - offset, transfer.access.at_offset(offset).align());
        let is_free = takes_any_address(interface, transfer.access.space);
        let unit = match if is_free { left } else { align.min(left) } {
            1 => I8,
            2 | 3 => I16,
            _ if transfer.ty.bytes() == 4 => transfer.ty,
            _ => I32,
        };
        let count = if unit.bytes() == 4 && align >= 4 { (left / 4).min(MAX_DWORDS) } else { 1 };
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
