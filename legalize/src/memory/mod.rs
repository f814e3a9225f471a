//! The passes that turn any access into ones that a message can make.

mod addresses;
mod atomics;
mod blocks;
mod bytes;
mod canonical;
mod descriptors;
mod generic;
mod messages;
mod uniforms;
mod wide;

pub(crate) use addresses::simplify_addresses;
pub(crate) use atomics::lower_atomics;
pub(crate) use blocks::lower_block_accesses;
pub(crate) use bytes::Bytes;
pub(crate) use canonical::canonicalize_accesses;
pub(crate) use descriptors::dispatch_descriptor_arrays;
pub(crate) use generic::resolve_generic_pointers;
pub(crate) use messages::{MAX_DWORDS, fit_messages, takes_any_address};
pub(crate) use uniforms::let_uniforms_change;
pub(crate) use wide::split_wide_accesses;

use crate::editor::{Build, Editor, Values};
use cranelift_codegen::ir::{Inst, Type, Value};
use genlift_dialect::{Access, Body, Intrinsic};

/// `false` is certain: `body` has no load or store of a type and a count that `wanted` accepts.
fn may_transfer(body: &Body, wanted: impl Fn(Access, Type, usize) -> bool) -> bool {
    body.intrinsics.any_declared(&body.func, |call, signature| {
        let (access, moved) = match call {
            Intrinsic::Load(access) => (access, signature.returns.get(..)),
            Intrinsic::Store(access) => {
                let end = signature.params.len().saturating_sub(access.space.is_indexed().into());
                (access, signature.params.get(1..end))
            }
            _ => return false,
        };
        matches!(moved, Some(all @ [first, ..]) if wanted(access, first.value_type, all.len()))
    })
}

/// A load or store with a whole address, taken apart so that it can be made again in pieces.
struct Transfer {
    access: Access,
    address: Value,
    /// Empty for a load.
    stored: Values,
    element: Option<Value>,
    ty: Type,
    count: usize,
}

impl Transfer {
    fn decode(e: &Editor<'_>, inst: Inst) -> Option<Self> {
        let (Intrinsic::Load(access) | Intrinsic::Store(access)) = e.intrinsic(inst)? else {
            return None;
        };
        let mut stored = e.args(inst);
        let element = if access.space.is_indexed() { stored.pop() } else { None };
        let address = stored.remove(0);
        let moved = if stored.is_empty() { e.results(inst) } else { stored.clone() };
        let (ty, count) = (e.ty(moved[0]), moved.len());
        let whole = e.ty(address) == access.space.address_type();
        whole.then_some(Self { access, address, stored, element, ty, count })
    }

    fn load(&self, e: &Editor<'_>, offset: u32, types: &[Type]) -> Values {
        let args: Values =
            [e.offset(self.address, offset.into())].into_iter().chain(self.element).collect();
        e.call(Intrinsic::Load(self.access.at_offset(offset)), &args, types)
    }

    fn store(&self, e: &Editor<'_>, offset: u32, values: &[Value]) {
        let address = [e.offset(self.address, offset.into())].into_iter();
        let args: Values = address.chain(values.iter().copied()).chain(self.element).collect();
        e.call(Intrinsic::Store(self.access.at_offset(offset)), &args, &[]);
    }
}
