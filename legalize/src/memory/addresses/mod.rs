//! Puts addresses in the form `per-lane + uniform + constant`, and narrows those that come from one
//! argument.
//!
//! The driver binds each buffer argument as a surface too. An offset in that is one dword for each
//! lane, where an address is two and a carry.

mod origins;
mod sums;

use crate::editor::{Build, Editor, instructions};
use crate::optimize::Rates;
use cranelift_codegen::ir::types::{F32, I32, I64};
use genlift_dialect::{Binding, Input, Intrinsic, Kernel, Space};
use origins::{Origin, Origins, trace_pointers};
use sums::Splitter;

/// Later parameters would not fit in the binding table beside the others.
const MAX_PARAMS: usize = 200;

pub(crate) fn simplify_addresses(kernel: &mut Kernel, large_buffers: bool) {
    let accesses = instructions(&kernel.body.func).filter_map(|inst| {
        let call = kernel.body.intrinsic(inst)?;
        Some((inst, call, call.space()?))
    });
    let accesses: Vec<_> = accesses.collect();
    if accesses.is_empty() {
        return;
    }
    let narrows = !large_buffers && kernel.interface.params.len() <= MAX_PARAMS;
    let origins = if narrows { trace_pointers(kernel) } else { Origins::new() };
    let (rates, e, no_origins) =
        (Rates::new(kernel), &Editor::sharing(&mut kernel.body), Origins::new());
    let mut offsets = Splitter::new(e, I32, &origins, &rates);
    let mut pointers = Splitter::new(e, I64, &no_origins, &rates);
    for (inst, call, space) in accesses {
        let (mut args, results) = (e.args(inst), e.result_types(inst));
        // Not every target has 64-bit atomics on a surface.
        let is_wide_atomic =
            matches!(call, Intrinsic::Atomic(..)) && results[..] != [I32] && results[..] != [F32];
        let (param, surface) = match (space, origins[args[0]]) {
            (Space::Global, Origin::Pointer(param, _)) if !is_wide_atomic => {
                (param, Space::Storage(Binding::Direct(param)))
            }
            (Space::Constant, Origin::Pointer(param, _)) => {
                (param, Space::Uniform(Binding::Direct(param)))
            }
            (Space::Generic | Space::Stack(_), _) => continue,
            _ if e.ty(args[0]) != space.address_type() => continue,
            _ => {
                let splitter = if e.ty(args[0]) == I32 { &mut offsets } else { &mut pointers };
                let address = splitter.rebuild(args[0], None, inst);
                e.with(|cursor| cursor.func.dfg.inst_args_mut(inst)[0] = address);
                continue;
            }
        };
        // The surface is the whole allocation, and the driver says how far into it the pointer is.
        let past =
            e.with(|cursor| kernel.interface.input(cursor.func, Input::BufferOffset(param), I32));
        args[0] = offsets.rebuild(args[0], past, inst);
        e.change_call(inst, call.with_space(surface), &args);
    }
}
