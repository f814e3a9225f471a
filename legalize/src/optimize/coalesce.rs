//! Joins loads, or stores, of neighbouring dwords into one message.

use super::effect;
use super::memory_state::Place;
use crate::alias::{AliasHook, Classes};
use crate::editor::{Editor, Values, resolve_aliases};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Inst, Value};
use genlift_dialect::{Access, Effect, Intrinsic, Kernel};
use smallvec::SmallVec;

const MAX_DWORDS: usize = 4;
/// Bounds on what is remembered, which keep a long block linear.
const MAX_OPEN_GROUPS: usize = 16;
const MAX_MEMBERS: usize = 48;

#[derive(Clone, Copy)]
struct Member {
    inst: Inst,
    /// Its place in the block's order.
    time: usize,
    access: Access,
    /// In bytes, from the group's first member.
    offset: i64,
    dwords: usize,
}

impl Member {
    fn end(&self) -> i64 {
        self.offset + 4 * self.dwords as i64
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
    let may_wrap: Vec<_> = closed.iter().map(|group| may_wrap(kernel, group)).collect();
    let e = &Editor::new(&mut kernel.body);
    for (mut group, may_wrap) in closed.into_iter().zip(may_wrap) {
        group.members.sort_by_key(|member| member.offset);
        let mut rest = &group.members[..];
        while let [first, ..] = rest {
            let room = if may_wrap {
                MAX_DWORDS.min(first.access.align() as usize / 4)
            } else {
                MAX_DWORDS
            };
            let fits = |pair: &[Member]| {
                pair[0].end() == pair[1].offset && pair[1].end() - first.offset <= 4 * room as i64
            };
            let (run, later) =
                rest.split_at(1 + rest.windows(2).take_while(|pair| fits(pair)).count());
            if run.len() > 1 {
                join(e, run, group.stores);
            }
            rest = later;
        }
    }
    resolve_aliases(&mut kernel.body.func);
}

fn describe(kernel: &Kernel, inst: Inst, time: usize) -> Option<(Place, Member)> {
    let (Intrinsic::Load(access) | Intrinsic::Store(access)) = kernel.body.intrinsic(inst)? else {
        return None;
    };
    let dfg = &kernel.body.func.dfg;
    let (&address, stored) = dfg.inst_args(inst).split_first()?;
    let moved = if stored.is_empty() { dfg.inst_results(inst) } else { stored };
    let is_dwords = access.align() >= 4
        && dfg.value_type(*moved.first()?).bytes() == 4
        && access.space.address_type() == I32;
    let place =
        Place::of(dfg, access.space, address).filter(|_| is_dwords && moved.len() < MAX_DWORDS)?;
    Some((place, Member { inst, time, access, offset: 0, dwords: moved.len() }))
}

/// A shader may go outside a bound buffer. An access at -4 must not take the one at 0 with it.
fn may_wrap(kernel: &Kernel, group: &Group) -> bool {
    kernel.interface.is_bounded(group.members[0].access.space)
        && !group.members.iter().all(|member| group.origin.plus(member.offset).is_small_constant())
}

/// Loads move up to the first of them, and stores down to the last.
fn join(e: &Editor<'_>, run: &[Member], stores: bool) {
    let anchor = if stores {
        run.iter().max_by_key(|member| member.time)
    } else {
        run.iter().min_by_key(|member| member.time)
    };
    let Some(anchor) = anchor else { return };
    e.goto(anchor.inst);
    let mut address = e.args(run[0].inst)[0];
    if !stores && anchor.inst != run[0].inst {
        address = shifted(e, e.args(anchor.inst)[0], run[0].offset - anchor.offset);
    }
    if stores {
        let values = run
            .iter()
            .flat_map(|member| e.args(member.inst).into_iter().skip(1))
            .map(|value| e.bits(value));
        e.call(
            Intrinsic::Store(run[0].access),
            &[address].into_iter().chain(values).collect::<Values>(),
            &[],
        );
        return run.iter().for_each(|member| e.replace(member.inst, &[]));
    }
    let dwords = run.iter().map(|member| member.dwords).sum();
    let mut loaded = e
        .call(Intrinsic::Load(run[0].access), &[address], &[I32; MAX_DWORDS][..dwords])
        .into_iter();
    let parts = |member: &Member| {
        e.result_types(member.inst)
            .into_iter()
            .zip(loaded.by_ref())
            .map(|(ty, bits)| e.bitcast(ty, bits))
            .collect()
    };
    let parts: SmallVec<[Values; MAX_DWORDS]> = run.iter().map(parts).collect();
    run.iter().zip(parts).for_each(|(member, values)| e.replace(member.inst, &values));
}

/// `address + bytes`, as one addition at most.
fn shifted(e: &Editor<'_>, address: Value, bytes: i64) -> Value {
    use cranelift_codegen::ir::{InstructionData, Opcode};
    match (e.known(address), e.definition(address)) {
        (Some(known), _) => e.constant(I32, known as i64 + bytes),
        (_, Some(InstructionData::Binary { opcode: Opcode::Iadd, args: [base, step] }))
            if let Some(step) = e.known(step) =>
        {
            match i64::from(step as i32) + bytes {
                0 => base,
                sum => e.add(base, sum),
            }
        }
        _ => e.add(address, bytes),
    }
}
