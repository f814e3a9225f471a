//! Joins loads, or stores, of neighbouring bytes into one message.

use super::memory_state::Place;
use super::rates::Rates;
use super::{effect, trailing_zeros};
use crate::alias::{AliasHook, Classes};
use crate::editor::{Build, Editor, Values, resolve_aliases};
use crate::memory::{Bytes, MAX_DWORDS, takes_any_address};
use cranelift_codegen::ir::Inst;
use cranelift_codegen::ir::types::{F32, I16, I32};
use genlift_dialect::{Access, Effect, Interface, Intrinsic, Kernel, Space};
use smallvec::SmallVec;

const MAX_BYTES: u32 = 4 * MAX_DWORDS;
/// A thread loads more at once for all its lanes, in powers of two.
const MAX_UNIFORM_BYTES: u32 = 64;
/// Bounds on what is remembered, which keep a long block linear.
const MAX_OPEN_GROUPS: usize = 16;
const MAX_MEMBERS: usize = 64;

#[derive(Clone, Copy)]
struct Member {
    inst: Inst,
    /// Its place in the block's order.
    time: usize,
    /// A power of two that divides its address.
    align: u32,
    /// In bytes, from the group's first member.
    offset: i64,
    bytes: u32,
}

impl Member {
    fn end(&self) -> i64 {
        self.offset + i64::from(self.bytes)
    }
}

/// Accesses at known distances from each other, with nothing between them that they cannot cross.
struct Group {
    origin: Place,
    class: usize,
    stores: bool,
    members: SmallVec<[Member; 4]>,
}

pub(crate) fn coalesce_accesses(kernel: &mut Kernel, hook: &dyn AliasHook) {
    let (classes, func) = (Classes::new(kernel, hook), &kernel.body.func);
    let (mut open, mut closed) = (Vec::<Group>::new(), Vec::new());
    for (time, inst) in crate::editor::instructions(func).enumerate() {
        let stores = match effect(&kernel.body, inst) {
            Effect::Reads(_) => false,
            Effect::Writes(_) => true,
            Effect::Ordered => {
                closed.append(&mut open);
                continue;
            }
            _ => continue,
        };
        let (class, found) = (classes.of(inst), describe(kernel, inst, time));
        let joined = found.and_then(|(place, member)| {
            open.iter().enumerate().find_map(|(index, group)| {
                let member = Member { offset: group.origin.locate(place, 0)?.start, ..member };
                let overlaps = group
                    .members
                    .iter()
                    .any(|other| other.offset < member.end() && member.offset < other.end());
                (group.stores == stores
                    && group.class == class
                    && !(stores && overlaps)
                    && group.members.len() < MAX_MEMBERS)
                    .then_some((index, member))
            })
        });
        let mut index = 0;
        let ends = |group: &mut Group| {
            index += 1;
            let is_own = joined.is_some_and(|(own, _)| own == index - 1);
            group.members.extend(joined.filter(|_| is_own).map(|(_, member)| member));
            let conflicts = (stores || group.stores)
                && (classes.aliases(class) & !classes.constant) >> group.class & 1 == 1;
            conflicts && !is_own
        };
        closed.extend(open.extract_if(.., ends));
        if let (Some((origin, member)), None) = (found, joined) {
            closed.extend((open.len() == MAX_OPEN_GROUPS).then(|| open.remove(0)));
            open.push(Group { origin, class, stores, members: SmallVec::from_elem(member, 1) });
        }
    }
    closed.retain(|group| group.members.len() > 1);
    if closed.is_empty() {
        return;
    }
    let rates = closed.iter().any(Group::may_be_wide).then(|| Rates::new(kernel));
    let is_wide = |group: &Group| {
        let address = func.dfg.inst_args(group.members[0].inst)[0];
        group.may_be_wide() && rates.as_ref().is_some_and(|rates| !rates.of(func, address).varies)
    };
    let limit = |group: &Group| if is_wide(group) { MAX_UNIFORM_BYTES } else { MAX_BYTES };
    let limits: Vec<u32> = closed.iter().map(limit).collect();
    let e = &Editor::new(&mut kernel.body);
    let mut has_aliases = false;
    for (mut group, limit) in closed.into_iter().zip(limits) {
        group.members.sort_by_key(|member| member.offset);
        for member in &mut group.members {
            let address = e.args(member.inst)[0];
            let zeros = e.with(|cursor| trailing_zeros(&cursor.func.dfg, address));
            member.align = member.align.max(1 << zeros.min(limit.ilog2()));
        }
        let mut rest = &group.members[..];
        while let [first, ..] = rest {
            let align = group.align_at(first.offset);
            let (run, later) =
                rest.split_at(group.run_length(&kernel.interface, rest, align, limit));
            if run.len() > 1 {
                join(e, run, Access::new(group.origin.space, align), group.stores);
                has_aliases = true;
            }
            rest = later;
        }
    }
    if has_aliases {
        resolve_aliases(&mut kernel.body.func);
    }
}

impl Group {
    fn may_be_wide(&self) -> bool {
        let space = self.origin.space;
        !self.stores
            && (space == Space::Local || space.binding().is_some())
            && self.members.iter().map(|member| member.bytes).sum::<u32>() >= 2 * MAX_BYTES
    }

    /// What any member tells of the address at `offset`.
    fn align_at(&self, offset: i64) -> u32 {
        let told =
            |it: &Member| 1 << (offset.wrapping_sub(it.offset) as u32 | it.align).trailing_zeros();
        self.members.iter().map(told).max().unwrap_or(1)
    }

    /// How many of `rest` one message of up to `limit` bytes can serve.
    fn run_length(&self, interface: &Interface, rest: &[Member], align: u32, limit: u32) -> usize {
        let (space, start) = (self.origin.space, rest[0].offset);
        // A shader may go outside a bound buffer. An access at -4 must not take the one at 0 with it.
        let may_wrap = interface.is_bounded(space) && !self.origin.plus(start).is_small_constant();
        let room = match align {
            _ if may_wrap => align.min(limit),
            4.. => limit,
            _ if takes_any_address(interface, space) => 4,
            _ => align,
        };
        let adjacent = 1 + rest.windows(2).take_while(|it| it[0].end() == it[1].offset).count();
        let fills_message = |last: &Member| {
            let bytes = last.end().wrapping_sub(start);
            let unit = if bytes > MAX_BYTES.into() { 2 * MAX_BYTES } else { 4 };
            bytes <= room.into() && (bytes == 2 || bytes % i64::from(unit) == 0)
        };
        rest[..adjacent].iter().rposition(fills_message).map_or(1, |last| last + 1)
    }
}

fn describe(kernel: &Kernel, inst: Inst, time: usize) -> Option<(Place, Member)> {
    let (Intrinsic::Load(access) | Intrinsic::Store(access)) = kernel.body.intrinsic(inst)? else {
        return None;
    };
    let dfg = &kernel.body.func.dfg;
    let (&address, stored) = dfg.inst_args(inst).split_first()?;
    let moved = if stored.is_empty() { dfg.inst_results(inst) } else { stored };
    let each = dfg.value_type(*moved.first()?).bytes();
    let bytes = each * moved.len() as u32;
    let can_grow = each <= 4 && (bytes < MAX_BYTES || stored.is_empty());
    let place = Place::of(dfg, access.space, address).filter(|_| can_grow)?;
    Some((place, Member { inst, time, align: access.align(), offset: 0, bytes }))
}

/// Loads move up to the first of them, and stores down to the last.
fn join(e: &Editor<'_>, run: &[Member], access: Access, stores: bool) {
    let anchor = if stores {
        run.iter().max_by_key(|member| member.time)
    } else {
        run.iter().min_by_key(|member| member.time)
    };
    let Some(anchor) = anchor else { return };
    let (start, bytes) = (run[0].offset, run.iter().map(|member| member.bytes).sum::<u32>());
    let is_floats = |member: &Member| e.result_types(member.inst).first() == Some(&F32);
    let unit = match bytes {
        2 => I16,
        _ if run.iter().all(is_floats) => F32,
        _ => I32,
    };
    let types = &[unit; MAX_UNIFORM_BYTES as usize / 4][..bytes.div_ceil(4) as usize];
    e.goto(anchor.inst);
    if stores {
        let mut stored = Bytes::default();
        for value in run.iter().flat_map(|member| e.args(member.inst).into_iter().skip(1)) {
            let at = stored.0.last().map_or(0, |&(at, last)| at + e.ty(last).bytes());
            stored.0.push((at, value));
        }
        let values = (0..bytes).step_by(4).map(|at| stored.read(e, at, unit));
        let args: Values = [e.args(run[0].inst)[0]].into_iter().chain(values).collect();
        e.call(Intrinsic::Store(access), &args, &[]);
        return run.iter().for_each(|member| e.replace(member.inst, &[]));
    }
    let address = e.offset(e.args(anchor.inst)[0], start - anchor.offset);
    let loaded = Bytes::of(&e.call(Intrinsic::Load(access), &[address], types), unit);
    for member in run {
        e.goto(member.inst);
        let (types, first) = (e.result_types(member.inst), (member.offset - start) as u32);
        let parts =
            (0..).zip(types).map(|(index, ty)| loaded.read(e, first + index * ty.bytes(), ty));
        e.replace(member.inst, &parts.collect::<Values>());
    }
}
