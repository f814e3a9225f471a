//! Ray queries to accesses of the synchronous stack, and messages.
//!
//! A query is a few words of state, and the contents of a stack. Where
//! several live at once, each keeps those in private memory, and borrows the stack to proceed.

use super::Region;
use super::layout::{control, globals, hit, ray, stack};
use super::residence::residents;
use super::stack::{Hit, Ray, commit, has, level, query_root};
use crate::Error;
use crate::editor::{Build, Editor, Values, calls_in_reverse, resolve_aliases};
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Block, Inst, InstBuilder, StackSlotData, StackSlotKind, Value};
use genlift_dialect::{
    Body, Capabilities, Intrinsic, QueryOp, RayOp, RayValue, Space, StackPointer, constant_bits,
};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

/// In place of a level and a control, it says that no message is left to send.
const FINISHED: i64 = -1;
/// The state: the next message's level and control, the candidate's flags, and a bit for each level
/// whose ray ends at its first hit.
const NEXT: u32 = 0;
const FLAGS: u32 = 4;
const ENDING_LEVELS: u32 = 8;
/// Where a query's own copy of the stack starts.
const COPY: u32 = QueryOp::bytes(0) - stack::RAYS;
/// What one trip of a copy moves.
const PIECE: u32 = 32;

#[derive(Clone, Copy)]
struct Query<'e, 'f> {
    e: &'e Editor<'f>,
    state: Region,
    stack: Region,
    /// The levels that the copy has room for, if `stack` is one.
    copied_levels: Option<u32>,
    is_wide: bool,
}

pub(crate) fn lower_queries(body: &mut Body, capabilities: Capabilities) -> Result<(), Error> {
    let calls = calls_in_reverse(body, |call| matches!(call, Intrinsic::Ray(RayOp::Query(_))));
    if calls.is_empty() {
        return Ok(());
    } else if !capabilities.ray_tracing {
        return Err(Error::Unsupported("a ray query on this target".into()));
    }
    let (levels, residents) = (fewest_levels(body, &calls)?, residents(body));
    let (e, mut words) = (&Editor::new(body), FxHashMap::default());
    for (inst, call) in calls {
        let Intrinsic::Ray(RayOp::Query(op)) = call else { continue };
        let (args, is_wide) = (e.args(inst), capabilities.wide_rays);
        e.goto(inst);
        let own = Region::new(Space::Private, args[0]);
        let mut query =
            Query { e, state: own, stack: own.at(COPY), copied_levels: Some(levels), is_wide };
        if let Some(&resident) = residents.get(&inst) {
            query.state.start = e.with(|cursor| {
                let word = StackSlotData::new(StackSlotKind::ExplicitSlot, COPY, 2);
                let slot = *words
                    .entry(resident)
                    .or_insert_with(|| cursor.func.create_sized_stack_slot(word));
                cursor.ins().stack_addr(I32, slot, 0)
            });
            let stack = Region::stack(e, StackPointer::Sync);
            query.stack = if capabilities.immediate_offsets { stack.with_sums() } else { stack };
            query.copied_levels = None;
        }
        match op {
            QueryOp::Start => query.start(&args[1..]),
            QueryOp::Forward => query.forward(&args[1..]),
            QueryOp::Commit => query.commit(&args[1..]),
            QueryOp::Terminate => query.set_next(e.number(I32, FINISHED)),
            QueryOp::Value(value) => {
                e.replace(inst, &query.read(value, args[1]).ok_or_else(|| e.unsupported(inst))?);
                continue;
            }
            QueryOp::Proceed => {
                query.proceed(e.open_block_at(inst));
                continue;
            }
            _ => return Err(e.unsupported(inst)),
        }
        e.replace(inst, &[]);
    }
    resolve_aliases(&mut body.func);
    Ok(())
}

/// The levels that every query has room for.
fn fewest_levels(body: &Body, calls: &[(Inst, Intrinsic)]) -> Result<u32, Error> {
    let (dfg, most) = (&body.func.dfg, QueryOp::MAX_LEVELS);
    let mut starts =
        calls.iter().filter(|call| call.1 == Intrinsic::Ray(RayOp::Query(QueryOp::Start)));
    starts.try_fold(most, |fewest, &(inst, _)| {
        let levels = dfg.inst_args(inst).last().and_then(|&levels| constant_bits(dfg, levels));
        let refusal =
            || Error::invalid(format!("a query's levels must be a constant from 2 to {most}"));
        Ok(fewest
            .min(levels.filter(|it| (2..=most.into()).contains(it)).ok_or_else(refusal)? as u32))
    })
}

/// The levels that the hardware's stacks have.
pub(super) fn stack_levels(e: &Editor<'_>) -> Value {
    let stated = Region::query_globals(e).dword(e, globals::LEVELS);
    e.iadd(e.and(e.isub(stated, 1), control::LEVEL_MASK), 1)
}

impl Query<'_, '_> {
    fn next(self) -> Value {
        self.state.dword(self.e, NEXT)
    }

    fn set_next(self, word: Value) {
        self.state.store(self.e, NEXT, &[word]);
    }

    fn ray(self, level: Value) -> Ray {
        Ray::new(self.e, self.stack, level, self.is_wide)
    }

    fn hit(self, which: Value) -> Hit {
        let e = self.e;
        // A program may ask about the committed hit before it knows that there is one.
        let stand_in = Some(Region::query_globals(e));
        let region = self.stack.element(e, which, 1, stack::HIT_SHIFT);
        let known_flags = (e.bits_of(which) == Some(1)).then(|| self.state.dword(e, FLAGS));
        Hit { region, is_wide: self.is_wide, is_box: None, stand_in, known_flags }
    }

    /// Gives the bits of this level and those within it, if the ray ends at its first hit.
    fn write_ray(self, level: Value, args: &[Value]) -> Value {
        let (e, none) = (self.e, [[self.e.number(I32, 0); 2]; 2]);
        self.ray(level).write(e, [query_root(e, args[0]), args[1], args[2]], &args[3..11], none);
        e.select(has(e, args[1], ray::ENDS_AT_FIRST_HIT), e.shl(e.number(I32, -1), level), 0)
    }

    fn start(self, args: &[Value]) {
        let (e, zero) = (self.e, self.e.number(I32, 0));
        let ending = self.write_ray(zero, args);
        // All that is copied must be defined.
        let mut hits =
            vec![zero; if self.copied_levels.is_some() { stack::RAYS as usize / 4 } else { 4 }];
        hits[0] = e.as_int(args[11]);
        self.stack.store(e, stack::COMMITTED, &hits);
        self.state.store(e, NEXT, &[e.number(I32, control::START), zero, ending]);
    }

    fn forward(self, args: &[Value]) {
        let e = self.e;
        let level = e.and(e.iadd(self.next(), 1), control::LEVEL_MASK);
        let outer =
            e.and(self.state.dword(e, ENDING_LEVELS), e.isub(e.shl(e.number(I32, 1), level), 1));
        self.state.store(e, ENDING_LEVELS, &[e.or(outer, self.write_ray(level, args))]);
        self.set_next(e.or(level, control::ENTER));
    }

    /// The hardware commits at the next message, but the program may look before that.
    fn commit(self, replaced: &[Value]) {
        let (e, candidate) = (self.e, self.hit(self.e.number(I32, 1)));
        let mut head = candidate.region.load(e, hit::T, &[I32; 3]);
        head.push(e.or(candidate.flags(e), hit::VALID));
        if let &[t, u, v] = replaced {
            let weight = |old, new| candidate.with_weight(e, old, candidate.encode_weight(e, new));
            (head[0], head[1], head[2]) = (e.as_int(t), weight(head[1], u), weight(head[2], v));
            candidate.region.store(e, hit::T, &head[..3]);
        }
        commit(e, self.stack, &head);
        let level = level(e, head[3]);
        let is_last = has(e, e.ushr(self.state.dword(e, ENDING_LEVELS), level), 1);
        let ends = e.or(is_last, e.eq(self.next(), FINISHED));
        self.set_next(e.select(ends, e.number(I32, FINISHED), e.or(level, control::COMMIT)));
    }

    fn read(self, value: RayValue, which: Value) -> Option<Values> {
        let e = self.e;
        match value {
            RayValue::IsDone => Some(smallvec![e.eq(self.next(), FINISHED)]),
            _ if value.is_of_ray() => self.ray(which).read(e, value),
            RayValue::ObjectOrigin | RayValue::ObjectDirection => match e.bits_of(which) {
                Some(1) => self.ray(level(e, self.hit(which).flags(e))).read(e, value),
                _ => self.hit(which).object_ray(e, Ray::world(self.stack, self.is_wide), value),
            },
            _ => self.hit(which).read(e, value),
        }
    }

    /// The hardware clears the done bit if it finds a candidate, and otherwise leaves that hit alone.
    fn proceed(self, after: Block) {
        let (e, word, flags) = (self.e, self.next(), stack::CANDIDATE + hit::FLAGS);
        e.leave_if(e.eq(word, FINISHED), after, || smallvec![e.number(I8, 0)]);
        self.stack.store(e, flags, &[e.or(self.state.dword(e, FLAGS), hit::VALID | hit::DONE)]);
        self.copy(after, Some(word));
        e.call(Intrinsic::Ray(RayOp::TraceQuery), &[word], &[]);
        self.copy(after, None);
        let flags = self.stack.dword(e, flags);
        let goes_on = e.eq(e.and(flags, hit::DONE), 0);
        let next = e.select(goes_on, e.or(level(e, flags), control::SKIP), FINISHED);
        self.state.store(e, NEXT, &[next, flags]);
        e.jump(after, &[goes_on]);
    }

    /// Fills the hardware's stack from the copy for a message with this word, or with none reads it back.
    fn copy(self, after: Block, word: Option<Value>) {
        let (e, Some(room)) = (self.e, self.copied_levels) else { return };
        let all = stack_levels(e);
        let kept = e.umin(all, i64::from(room));
        let rays_end = e.iadd(e.imul(kept, i64::from(stack::RAY_BYTES)), i64::from(stack::RAYS));
        let gap = e.imul(e.isub(all, kept), i64::from(stack::RAY_BYTES));
        let mut end = e.iadd(rays_end, e.imul(kept, i64::from(stack::WALK_BYTES)));
        if let Some(word) = word {
            end = e.select(word, end, i64::from(stack::RAYS + stack::RAY_BYTES));
        }
        let ((trip, offset), (done, _)) = (e.new_block(after, &[I32]), e.new_block(after, &[]));
        e.jump(trip, &[e.number(I32, 0)]);
        e.switch_to(trip);
        let place = e.select(e.ult(offset[0], rays_end), offset[0], e.iadd(offset[0], gap));
        let own = self.stack.after(e, offset[0], PIECE);
        let hardware = Region::stack(e, StackPointer::Sync).after(e, place, PIECE);
        let (from, to) = if word.is_some() { (own, hardware) } else { (hardware, own) };
        to.store(e, 0, &from.load(e, 0, &[I32; PIECE as usize / 4]));
        let next = e.iadd(offset[0], i64::from(PIECE));
        e.branch(e.ult(next, end), (trip, &[next]), (done, &[]));
        e.switch_to(done);
    }
}
