//! Brings every access to the one form that the other passes know: an intrinsic on a whole address.
//!
//! CLIF's own loads, stores and atomics go to global memory through an `i64` address, and to
//! private memory through an `i32` one.

use crate::Error;
use crate::editor::{Build, Editor, Values, all_insts, rewrite};
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{
    AtomicRmwOp, DataFlowGraph, Endianness, Inst, InstructionData, Opcode, Signature, Type, Value,
};
use genlift_dialect::{Access, AtomicOp, Body, Fence, Intrinsic, Scope, Space};
use smallvec::smallvec;

pub(crate) fn canonicalize_accesses(body: &mut Body) -> Result<(), Error> {
    if is_canonical(body) {
        return Ok(());
    }
    rewrite(body, |e, inst| {
        let opcode = e.data(inst).opcode();
        match e.intrinsic(inst) {
            Some(intrinsic) => Ok(join_halves(e, inst, intrinsic)),
            None if e.inspect(|dfg| is_odd_stack_address(dfg, inst)) => {
                Err(Error::Unsupported("`stack_addr` of another type than i32".into()))
            }
            None if touches_memory(opcode) => {
                from_opcode(e, inst).map(Some).ok_or_else(|| e.unsupported(inst))
            }
            None => Ok(None),
        }
    })
}

fn touches_memory(opcode: Opcode) -> bool {
    opcode.can_load() | opcode.can_store() | (opcode == Opcode::Fence)
}

/// The front end's code is. The tables are quicker to search than the layout.
fn is_canonical(body: &Body) -> bool {
    let dfg = &body.func.dfg;
    let is_split = |call: Intrinsic, Signature { params, returns, .. }: &Signature| {
        params.first().is_some_and(|first| has_split_address(call, first.value_type))
            || has_split_data(call, returns.len())
    };
    let is_own = |inst| touches_memory(dfg.insts[inst].opcode()) || is_odd_stack_address(dfg, inst);
    !body.intrinsics.any_declared(&body.func, is_split) && !all_insts(dfg).any(is_own)
}

fn is_odd_stack_address(dfg: &DataFlowGraph, inst: Inst) -> bool {
    dfg.insts[inst].opcode() == Opcode::StackAddr
        && dfg.inst_results(inst).iter().any(|&it| dfg.value_type(it) != I32)
}

fn has_split_address(call: Intrinsic, first_arg: Type) -> bool {
    call.space().is_some_and(|space| first_arg != space.address_type())
}

fn has_split_data(call: Intrinsic, results: usize) -> bool {
    matches!(call, Intrinsic::Atomic(..)) && results == 2
}

/// Undoes the splitting of an access in a kernel that was legalised before.
fn join_halves(e: &Editor<'_>, inst: Inst, intrinsic: Intrinsic) -> Option<Values> {
    let (mut args, types) = (e.args(inst), e.result_types(inst));
    let split_address = has_split_address(intrinsic, e.ty(*args.first()?));
    if split_address {
        let high = args.remove(1);
        args[0] = e.concat(args[0], high);
    }
    if has_split_data(intrinsic, types.len()) {
        let join =
            |part: &[Value]| if let [low, high] = *part { e.concat(low, high) } else { part[0] };
        let args: Values = [args[0]].into_iter().chain(args[1..].chunks(2).map(join)).collect();
        return Some(e.halves(e.call_for(I64, intrinsic, &args)).as_slice().into());
    }
    split_address.then(|| e.call(intrinsic, &args, &types))
}

fn from_opcode(e: &Editor<'_>, inst: Inst) -> Option<Values> {
    let (data, args) = (e.data(inst), e.args(inst));
    let opcode = data.opcode();
    let fence = || e.call(Intrinsic::Fence(Fence::Global(Scope::Device)), &[], &[]);
    if opcode == Opcode::Fence {
        e.call(Intrinsic::Fence(Fence::Local), &[], &[]);
        return Some(fence());
    }
    let flags = e.with(|cursor| data.memflags_data(&cursor.func.dfg))?;
    let is_store = e.results(inst).is_empty();
    let mut address = args[usize::from(is_store)];
    let space = match e.ty(address) {
        _ if flags.explicit_endianness() == Some(Endianness::Big) => return None,
        I64 => Space::Global,
        I32 => Space::Private,
        _ => return None,
    };
    if let Some(offset) = data.load_store_offset().filter(|&offset| offset != 0) {
        address = e.iadd(address, i64::from(offset));
    }
    let ty = e.ty(if is_store { args[0] } else { e.results(inst)[0] });
    let in_memory = match opcode {
        Opcode::Uload8 | Opcode::Sload8 | Opcode::Istore8 => I8,
        Opcode::Uload16 | Opcode::Sload16 | Opcode::Istore16 => I16,
        Opcode::Uload32 | Opcode::Sload32 | Opcode::Istore32 => I32,
        _ => ty,
    };
    let is_atomic = !matches!(data, InstructionData::Load { .. } | InstructionData::Store { .. });
    let align = if flags.aligned() || is_atomic { in_memory.bytes() } else { 1 };
    let access = Access::new(space, align).with_volatile(is_atomic);
    let atomic = |op| (ty.bits() >= 32).then(|| e.call(Intrinsic::Atomic(op, space), &args, &[ty]));

    // CLIF's atomics are sequentially consistent.
    if is_atomic {
        fence();
    }
    let results = match data {
        InstructionData::AtomicCas { .. } => atomic(AtomicOp::CompareExchange)?,
        InstructionData::AtomicRmw { op, .. } => atomic(atomic_op(op)?)?,
        _ if is_atomic && ty == I64 => {
            wide_atomic_access(e, space, address, is_store.then(|| args[0]))
        }
        _ if is_store => {
            e.call(Intrinsic::Store(access), &[address, fit(e, in_memory, args[0], false)], &[])
        }
        _ => {
            let signed = matches!(opcode, Opcode::Sload8 | Opcode::Sload16 | Opcode::Sload32);
            smallvec![fit(
                e,
                ty,
                e.call_for(in_memory, Intrinsic::Load(access), &[address]),
                signed
            )]
        }
    };
    if is_atomic {
        fence();
    }
    Some(results)
}

/// A plain access would be split into two words, which another work-item could come between.
fn wide_atomic_access(
    e: &Editor<'_>,
    space: Space,
    address: Value,
    stored: Option<Value>,
) -> Values {
    let (op, operand) =
        stored.map_or_else(|| (AtomicOp::Or, e.number(I64, 0)), |x| (AtomicOp::Exchange, x));
    e.call(Intrinsic::Atomic(op, space), &[address, operand], &[I64])
}

fn fit(e: &Editor<'_>, ty: Type, value: Value, signed: bool) -> Value {
    if ty.is_float() { value } else { e.resize_as(ty, value, signed) }
}

fn atomic_op(op: AtomicRmwOp) -> Option<AtomicOp> {
    Some(match op {
        AtomicRmwOp::Add => AtomicOp::Add,
        AtomicRmwOp::Sub => AtomicOp::Sub,
        AtomicRmwOp::And => AtomicOp::And,
        AtomicRmwOp::Or => AtomicOp::Or,
        AtomicRmwOp::Xor => AtomicOp::Xor,
        AtomicRmwOp::Xchg => AtomicOp::Exchange,
        AtomicRmwOp::Umin => AtomicOp::UMin,
        AtomicRmwOp::Umax => AtomicOp::UMax,
        AtomicRmwOp::Smin => AtomicOp::SMin,
        AtomicRmwOp::Smax => AtomicOp::SMax,
        AtomicRmwOp::Nand => return None,
    })
}
