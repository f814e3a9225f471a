//! All contact with Cranelift's mid-end, whose pass order is not a stable interface.

use super::prune::uses_alias;
use super::{effect, prune};
use crate::alias::{AliasHook, Classes};
use crate::cfg::block_of;
use crate::editor::{Build, Editor, all_insts, has_value_of, instructions, resolve_aliases};
use cranelift_codegen::Context;
use cranelift_codegen::ir::{
    AliasRegionData, FuncRef, Function, Inst, InstBuilder, InstructionData, MemFlagsData, Opcode,
    Value, types,
};
use cranelift_codegen::settings::{self, Configurable, Flags};
use genlift_dialect::build::reserve;
use genlift_dialect::{Body, Effect, Intrinsic, Kernel};
use std::sync::LazyLock;

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let mut builder = settings::builder();
    let set = builder.set("opt_level", "speed").and(builder.set("enable_verifier", "false"));
    debug_assert!(set.is_ok());
    Flags::new(builder)
});

/// Cranelift 0.135 takes a half-float zero to equal any number, so it folds these wrongly.
fn widen_half_extremes(body: &mut Body) {
    let dfg = &body.func.dfg;
    if !has_value_of(&body.func, types::F16) {
        return;
    }
    let extremes = instructions(&body.func).filter_map(|inst| match dfg.insts[inst] {
        InstructionData::Binary { opcode: opcode @ (Opcode::Fmin | Opcode::Fmax), args }
            if dfg.value_type(args[0]) == types::F16 =>
        {
            Some((inst, opcode, args))
        }
        _ => None,
    });
    for (inst, opcode, args) in extremes.collect::<Vec<_>>() {
        let e = Editor::new(body);
        e.goto(inst);
        let [x, y] = args.map(|arg| e.convert(Opcode::Fpromote, types::F32, arg));
        e.replace(inst, &[e.convert(Opcode::Fdemote, types::F16, e.binary(opcode, x, y))]);
    }
    resolve_aliases(&mut body.func);
}

/// For each instruction, the e-graph searches the dominators up to where its arguments are made. It
/// places all pure work anew, so what needs only the entry block's values may as well start there.
fn gather_in_entry(body: &mut Body) {
    /// With fewer blocks, the searches cost less than this walk.
    const MIN_BLOCKS: usize = 256;
    let layout = &body.func.layout;
    let (Some(entry), Some(_)) = (layout.entry_block(), layout.blocks().nth(MIN_BLOCKS)) else {
        return;
    };
    let Some(end) = layout.last_inst(entry) else { return };
    let later = layout.blocks().skip(1).flat_map(|block| layout.block_insts(block));
    for inst in later.collect::<Vec<_>>() {
        let (func, opcode) = (&body.func, body.func.dfg.insts[inst].opcode());
        if effect(body, inst) == Effect::Pure
            && !(opcode.is_call() || opcode.can_trap())
            && func.dfg.inst_args(inst).iter().all(|&arg| block_of(func, arg) == Some(entry))
        {
            body.func.layout.remove_inst(inst);
            body.func.layout.insert_inst(inst, end);
        }
    }
}

/// No block may be unreachable, and no argument an alias.
pub(crate) fn run_egraph(body: &mut Body) {
    debug_assert!(!uses_alias(&body.func));
    widen_half_extremes(body);
    gather_in_entry(body);
    // The e-graph and the passes after it make about as many instructions again.
    let size = body.func.dfg.num_insts();
    reserve(&mut body.func, size);
    let mut context = Context::for_function(std::mem::replace(&mut body.func, Function::new()));
    context.flowgraph();
    // Only the verifier can make it fail, and that is off.
    let _ = context.egraph_pass(&*FLAGS, &mut Default::default());
    body.func = context.func;
    forget_folded_branches(&mut body.func);
    prune(&mut body.func);
    if has_value_of(&body.func, types::I128) {
        crate::expand::expand_i128_comparisons(body);
        super::remove_dead_code(body);
    }
}

/// A branch that the e-graph folds stays in the function's tables, and shares its argument list
/// with the jump that replaces it. Resolving aliases would visit that list after it is freed.
fn forget_folded_branches(func: &mut Function) {
    for inst in all_insts(&func.dfg) {
        if func.dfg.insts[inst].opcode().is_branch() && func.layout.inst_block(inst).is_none() {
            func.dfg.insts[inst] = InstructionData::NullAry { opcode: Opcode::Nop };
        }
    }
}

/// Runs the e-graph with each plain scalar access shown to it as a `load` or `store` in an alias
/// region, so that it forwards and merges them while it rewrites their addresses.
pub(crate) fn run_egraph_with_regions(kernel: &mut Kernel, hook: &dyn AliasHook) {
    let exposed = expose_accesses(kernel, hook);
    run_egraph(&mut kernel.body);
    let func = &mut kernel.body.func;
    for (inst, callee) in exposed {
        match func.dfg.insts[inst] {
            _ if func.layout.inst_block(inst).is_none() => continue,
            InstructionData::Load { arg, .. } => func.replace(inst).call(callee, &[arg]),
            InstructionData::Store { args: [value, address], .. } => {
                func.replace(inst).call(callee, &[address, value])
            }
            _ => continue,
        };
    }
    func.dfg.alias_regions.clear();
}

fn expose_accesses(kernel: &mut Kernel, hook: &dyn AliasHook) -> Vec<(Inst, FuncRef)> {
    let classes = Classes::new(kernel, hook);
    let body = &mut kernel.body;
    // Every access gets a region: one without is not invalidated by a store that has one.
    body.func.dfg.alias_regions.clear();
    let regions: Vec<_> = (0..classes.len())
        .map(|class| {
            let user_id = classes.component(class) as u32;
            body.func.dfg.alias_regions.insert(AliasRegionData { user_id, description: "".into() })
        })
        .collect();
    let mut spaces = Vec::new();
    let mut exposed = Vec::new();
    for &inst in &classes.accesses {
        let (
            Some(Intrinsic::Load(access) | Intrinsic::Store(access)),
            InstructionData::Call { func_ref, .. },
        ) = (body.intrinsic(inst), body.func.dfg.insts[inst])
        else {
            continue;
        };
        let dfg = &body.func.dfg;
        let (address, stored, loaded): (Value, _, _) =
            match (dfg.inst_args(inst), dfg.inst_results(inst)) {
                (&[address], &[result]) => (address, None, Some(dfg.value_type(result))),
                (&[address, value], []) => (address, Some(value), None),
                _ => continue,
            };
        if access.volatile {
            continue;
        }
        // Cranelift knows a location by its address and offset, not its region. The offset is
        // never executed, so it can tell equal addresses in different spaces apart.
        let offset = spaces.iter().position(|&space| space == access.space).unwrap_or_else(|| {
            spaces.push(access.space);
            spaces.len() - 1
        }) as i32;
        let flags = MemFlagsData::trusted().with_alias_region(Some(regions[classes.of(inst)]));
        if let Some(ty) = loaded {
            body.func.replace(inst).load(ty, flags, address, offset);
        } else if let Some(value) = stored {
            body.func.replace(inst).store(flags, value, address, offset);
        }
        exposed.push((inst, func_ref));
    }
    exposed
}
