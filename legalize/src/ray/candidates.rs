//! Any-hit and intersection stages, which decide on a candidate and let the traversal go on.
//!
//! An intersection stage calls its any-hit shader as it would a callable one, so any two can share
//! a hit group. They speak through the candidate: the valid bit accepts it, and the done bit ends
//! the ray.

use super::Region;
use super::calls::spawn;
use super::continuations::Pipeline;
use super::layout::{control, handle, hit, ray, stack};
use super::stack::{Hit, Ray, commit, has, level};
use crate::Error;
use crate::editor::{Build, Editor, Values, calls_in_reverse, instructions};
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, I8, I32, I64};
use cranelift_codegen::ir::{Block, Inst, InstBuilder, Opcode, Value};
use genlift_dialect::{
    Input, Intrinsic, Kernel, RayInput, RayOp, RayValue, Space, StackPointer, Stage,
};
use smallvec::smallvec;

struct Decider<'e, 'f> {
    e: &'e Editor<'f>,
    pipeline: Pipeline,
    stage: Stage,
    /// The address of the hit group's data.
    data: Value,
    /// Its parameter has the valid and done bits that the stage has decided on.
    exit: Block,
}

/// Leaves each `return` after the message that hands the ray on, or alone to resume the caller.
pub(super) fn lower_decisions(kernel: &mut Kernel, pipeline: Pipeline) -> Result<(), Error> {
    let (stage, body) = (kernel.interface.stage, &mut kernel.body);
    if !matches!(stage, Stage::AnyHit | Stage::Intersection) {
        return Ok(());
    }
    let data = kernel.interface.input(&mut body.func, Input::Ray(RayInput::LocalPointer), I64);
    let (Some(data), Some(first)) = (data, instructions(&body.func).next()) else { return Ok(()) };
    let is_return = |&inst: &Inst| body.func.dfg.insts[inst].opcode() == Opcode::Return;
    let returns: Vec<_> = instructions(&body.func).filter(is_return).collect();
    let reports = calls_in_reverse(body, |call| call == Intrinsic::Ray(RayOp::Report));
    let exit = body.func.dfg.make_block();
    body.func.layout.append_block(exit);
    let verdict = body.func.dfg.append_block_param(exit, I32);

    let decider = Decider { e: &Editor::new(body), pipeline, stage, data, exit };
    if stage == Stage::Intersection {
        decider.e.goto(first);
        decider.set_verdict(decider.e.number(I32, 0));
    }
    returns.into_iter().for_each(|inst| decider.leave(inst));
    reports.into_iter().for_each(|(inst, _)| decider.report(inst));
    decider.e.switch_to(exit);
    decider.finish(verdict);
    let is_verdict = |call| matches!(call, Intrinsic::Ray(RayOp::Ignore | RayOp::Terminate));
    match calls_in_reverse(body, is_verdict).first() {
        Some((_, call)) => Err(Error::invalid(format!("no `return` follows `{call}`"))),
        None => Ok(()),
    }
}

impl Decider<'_, '_> {
    fn stack(&self) -> Region {
        Region::stack(self.e, StackPointer::Async)
    }

    fn candidate(&self) -> Hit {
        self.pipeline.hit(self.stack(), self.stage)
    }

    fn ray_has(&self, flag: i64) -> Value {
        has(self.e, Ray::world(self.stack(), self.pipeline.is_wide).flags(self.e), flag)
    }

    fn set_verdict(&self, verdict: Value) {
        let (e, candidate) = (self.e, self.candidate());
        let others = e.and(candidate.flags(e), !(hit::VALID | hit::DONE));
        candidate.region.store(e, hit::FLAGS, &[e.or(others, verdict)]);
    }

    /// Makes a `return` a jump to the exit.
    fn leave(&self, inst: Inst) {
        let e = self.e;
        let before = e.with(|cursor| cursor.func.layout.prev_inst(inst));
        let decided = match before.and_then(|before| e.intrinsic(before)) {
            Some(Intrinsic::Ray(RayOp::Ignore)) => Some(0),
            Some(Intrinsic::Ray(RayOp::Terminate)) => Some(hit::VALID | hit::DONE),
            _ => None,
        };
        decided.and(before).into_iter().for_each(|before| e.replace(before, &[]));
        e.goto(inst);
        let verdict = match self.stage {
            Stage::Intersection => e.and(self.candidate().flags(e), hit::VALID),
            _ => e.number(I32, decided.unwrap_or(hit::VALID)),
        };
        e.with(|cursor| cursor.func.replace(inst).jump(self.exit, &[verdict.into()]));
    }

    fn report(&self, inst: Inst) {
        let (e, args) = (self.e, self.e.args(inst));
        let (t, kind, attributes) = (args[0], args[1], &args[2..]);
        let after = e.open_block_at(inst);
        let answer = |is_accepted: bool| -> Values { smallvec![e.number(I8, is_accepted.into())] };
        let candidate = self.candidate();
        let old = candidate.region.load(e, hit::T, &[I32; 4]);
        let t_min = self.stack().load(e, stack::RAYS + ray::T_MIN, &[F32])[0];
        let outside = FloatCC::UnorderedOrLessThan;
        let is_outside =
            e.or(e.fcmp(outside, t, t_min), e.fcmp(outside, e.bitcast(F32, old[0]), t));
        e.leave_if(is_outside, after, || answer(false));
        let (kind, flags) =
            (candidate.with_weight(e, old[1], e.and(kind, 0xff)), e.or(old[3], hit::VALID));
        candidate.region.store(e, hit::T, &[e.as_int(t), kind, old[2], flags]);

        let (accepted, decided) = e.new_block(after, &[I32]);
        if self.pipeline.has_any_hit {
            let record = e.iadd(self.data, handle::ANY_HIT_OF_BOXES - handle::BYTES);
            let is_null = e.eq(Region::new(Space::Constant, record).dword(e, 0), 0);
            e.leave_if(e.or(has(e, flags, hit::FRONT), is_null), accepted, || smallvec![flags]);
            self.stack().store(e, stack::ATTRIBUTES + stack::CANDIDATE, attributes);
            let payload =
                e.call_for(I64, Intrinsic::Ray(RayOp::Value(RayValue::IncomingPayload)), &[]);
            e.call(Intrinsic::Ray(RayOp::ExecuteCallable), &[record, payload], &[]);
            let flags = self.candidate().flags(e);
            e.leave_if(has(e, flags, hit::VALID), accepted, || smallvec![flags]);
            self.candidate().region.store(e, hit::T, &old);
            e.jump(after, &answer(false));
        } else {
            e.jump(accepted, &[flags]);
        }

        e.switch_to(accepted);
        self.stack().store(e, stack::ATTRIBUTES + stack::COMMITTED, attributes);
        let ends = e.or(has(e, decided[0], hit::DONE), self.ray_has(ray::ENDS_AT_FIRST_HIT));
        let verdict = e.number(I32, hit::VALID | hit::DONE);
        e.branch(ends, (self.exit, &[verdict]), (after, &answer(true)));
    }

    /// Ends the open block with a branch to `arm`, which ends the stage, and goes on in the other.
    fn return_if(&self, condition: Value, arm: impl FnOnce()) {
        let e = self.e;
        let [yes, no] = [(); 2].map(|()| {
            e.with(|cursor| {
                let block = cursor.func.dfg.make_block();
                cursor.func.layout.append_block(block);
                block
            })
        });
        e.branch(condition, (yes, &[]), (no, &[]));
        e.switch_to(yes);
        arm();
        e.with(|cursor| cursor.ins().return_(&[]));
        e.switch_to(no);
    }

    fn finish(&self, verdict: Value) {
        let e = self.e;
        let (accepts, mut ends) = (has(e, verdict, hit::VALID), has(e, verdict, hit::DONE));
        let flags = self.candidate().flags(e);
        if self.stage == Stage::AnyHit {
            if self.pipeline.has_boxes {
                self.return_if(has(e, flags, hit::BOX), || self.set_verdict(verdict));
            }
            ends = e.or(ends, e.and(accepts, self.ray_has(ray::ENDS_AT_FIRST_HIT)));
        }
        self.return_if(e.eq(ends, 0), || {
            let control = e.select(accepts, e.number(I32, control::COMMIT), control::SKIP);
            e.call(Intrinsic::Ray(RayOp::Resume), &[e.or(control, level(e, flags))], &[]);
        });
        self.return_if(self.ray_has(ray::SKIPS_CLOSEST_HIT), || {});
        commit(e, self.stack(), &self.candidate().region.load(e, hit::T, &[I32; 4]));
        spawn(e, e.iadd(self.data, -handle::BYTES));
        e.with(|cursor| cursor.ins().return_(&[]));
    }
}
