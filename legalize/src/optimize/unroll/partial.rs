//! Gives a loop several copies of its body, so that their loads are in flight together.
//!
//! The copies make a new loop, which runs while all of them would. The old loop follows it, for the
//! trips that are left.

use super::copy::{Copier, Tables, redirect};
use super::{HINTED_LIMIT, MAX_COPIED, measure};
use crate::cfg::{block_of, edge_args, edges, may_loop};
use crate::editor::{Build, Editor, definition};
use crate::optimize::flow::Flow;
use crate::optimize::plus_constant;
use crate::optimize::shape::{Exit, Shape, shapes};
use crate::optimize::{effect, remove_dead_code};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Value};
use genlift_dialect::{Body, Effect, Intrinsic, Space, UnrollHint, constant_bits};

/// The copies for a loop that asks to be unrolled and cannot be wholly, or that waits for loads.
const USUAL_FACTOR: usize = 4;
/// The most instructions that such a loop may become.
const USUAL_LIMIT: usize = 96;

/// How many trips are counted to learn that their number is known.
const MAX_COUNTED: usize = 256;

/// A loop goes on while `counter + lead`, compared by `cond`, is short of `bound`.
struct Bound {
    counter: Value,
    lead: i64,
    step: i64,
    cond: IntCC,
    bound: Value,
}

pub(crate) fn unroll_partly(body: &mut Body) {
    if !may_loop(&body.func) {
        return;
    }
    let flow = Flow::new(&mut body.func);
    let (mut tables, mut allowance) = (Tables::default(), MAX_COPIED[0]);
    for (_, shape) in shapes(body, &flow, 1) {
        let ([exit], 1) = (&shape.tests[..], shape.exit_count) else { continue };
        let (factor, length) = (factor(body, &shape), shape.insts(&body.func).count());
        if factor > 1
            && let Some(left) = allowance.checked_sub(factor * length)
            && let Some(bound) = bound(&body.func, &shape, *exit)
            && unroll(body, &mut tables, &shape, *exit, &bound, factor).is_some()
        {
            allowance = left;
        }
    }
    if allowance < MAX_COPIED[0] {
        remove_dead_code(body);
    }
}

fn factor(body: &Body, shape: &Shape) -> usize {
    let effects = || {
        shape
            .insts(&body.func)
            .filter(|&inst| body.intrinsic(inst).is_some())
            .map(|inst| effect(body, inst))
    };
    // Lanes in the new loop would not meet those in the old.
    if effects().any(|effect| matches!(effect, Effect::Convergent | Effect::Ordered)) {
        return 1;
    }
    // A store or a branch keeps the later loads behind it.
    let gains = || {
        let branches = shape.insts(&body.func).filter(|&inst| edges(&body.func, inst).len() > 1);
        branches.count() == 1
            && effects()
                .any(|effect| matches!(effect, Effect::Reads(space) if space != Space::Private))
            && !effects().any(|effect| matches!(effect, Effect::Writes(_)))
    };
    let (size, _) = measure(body, shape, &[]);
    let factor = match shape.hint {
        Some((_, UnrollHint::By(count))) => usize::from(count).min(HINTED_LIMIT / size),
        // Where the trips are not known they are often too few.
        None if !gains() || shape.count(&body.func, MAX_COUNTED).is_none() => 1,
        _ => USUAL_FACTOR.min(1 << (USUAL_LIMIT / size).max(1).ilog2()),
    };
    if shape.count(&body.func, factor).is_some() { 1 } else { factor }
}

fn bound(func: &Function, shape: &Shape, (branch, side): Exit) -> Option<Bound> {
    let dfg = &func.dfg;
    let InstructionData::IntCompare { cond, args: [x, y], .. } =
        definition(dfg, *dfg.inst_args(branch).first()?)?
    else {
        return None;
    };
    let cond = if side == 0 { cond.complement() } else { cond };
    let unused = 64u32.checked_sub(dfg.value_type(x).bits())?;
    let signed = |bits: u64| (bits as i64) << unused >> unused;
    [(x, cond, y), (y, cond.swap_args(), x)].into_iter().find_map(|(tested, cond, bound)| {
        let (counter, lead) = plus_constant(dfg, tested);
        let position = dfg.block_params(shape.header()).iter().position(|&it| it == counter)?;
        let (stepped, step) = plus_constant(dfg, edge_args(func, shape.back)[position]);
        let is_invariant =
            constant_bits(dfg, bound).is_some() || !shape.blocks.contains(&block_of(func, bound)?);
        (stepped == counter && is_invariant).then(|| Bound {
            counter,
            lead: signed(lead),
            step: signed(step),
            cond,
            bound,
        })
    })
}

fn unroll(
    body: &mut Body,
    tables: &mut Tables,
    shape: &Shape,
    exit: Exit,
    &Bound { counter, lead, step, cond, bound }: &Bound,
    factor: usize,
) -> Option<()> {
    use IntCC::*;
    // The test becomes strict, against a bound that is `margin` nearer.
    let (strict, slack) = match (cond, step.signum()) {
        (SignedLessThan | UnsignedLessThan, 1) | (SignedGreaterThan | UnsignedGreaterThan, -1) => {
            (cond, 0)
        }
        (SignedLessThanOrEqual | UnsignedLessThanOrEqual, 1)
        | (SignedGreaterThanOrEqual | UnsignedGreaterThanOrEqual, -1) => (cond.without_equal(), 1),
        (NotEqual, 1) => (UnsignedLessThan, 0),
        (NotEqual, -1) => (UnsignedGreaterThan, 0),
        _ => return None,
    };
    let (ty, header) = (body.func.dfg.value_type(counter), shape.header());
    let largest = i64::MAX >> (64 - ty.bits());
    let margin =
        step.checked_abs()?.checked_mul(factor as i64 - 1).filter(|&it| it < largest)? - slack;
    let (clamp, edge) = match strict {
        SignedLessThan => (Opcode::Smax, !largest + margin),
        UnsignedLessThan => (Opcode::Umax, margin),
        SignedGreaterThan => (Opcode::Smin, largest - margin),
        _ => (Opcode::Umin, !margin),
    };
    if let Some((marker, _)) = shape.hint {
        body.func.layout.remove_inst(marker);
    }
    let position = body.func.dfg.block_params(header).iter().position(|&it| it == counter)?;
    let types: Vec<_> = body.func.dfg.block_param_types(header).collect();
    let e = Editor::new(body);
    let keep_as_it_is = || e.call(Intrinsic::Unroll(UnrollHint::By(1)), &[], &[]);
    e.goto(shape.entry);
    let bound = e.bits_of(bound).map_or(bound, |bits| e.number(ty, bits as i64));
    let limit = e.isub(e.binary(clamp, bound, edge), margin * step.signum());
    let ((main, params), (first, _)) = (e.new_block(header, &types), e.new_block(header, &[]));
    let (rest, _) = e.new_block(header, &[]);
    e.switch_to(main);
    keep_as_it_is();
    let tested = if lead == 0 { params[position] } else { e.iadd(params[position], lead) };
    e.branch(e.icmp(strict, tested, limit), (first, &[]), (rest, &[]));
    for block in [first, rest] {
        e.switch_to(block);
        e.jump(header, &params);
    }

    let func = &mut body.func;
    redirect(func, (shape.entry, 0), main);
    let mut copier = Copier::new(shape, tables, (func.layout.last_inst(first)?, 0), exit);
    (0..factor).for_each(|_| copier.copy_trip(func));
    copier.onward().into_iter().for_each(|edge| redirect(func, edge, main));
    copier.finish(func);
    let e = Editor::new(body);
    e.with(|cursor| cursor.goto_first_insertion_point(header));
    e.call(Intrinsic::Unroll(UnrollHint::By(1)), &[], &[]);
    Some(())
}
