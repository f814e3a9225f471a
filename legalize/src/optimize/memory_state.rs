//! What memory holds at each point, as a chain of writes for each alias class.

use super::effect;
use super::flow::{Flow, Loop, Sources};
use crate::alias::{ClassSet, Classes, members};
use crate::editor::{Values, definition};
use cranelift_codegen::ir::{Block, DataFlowGraph, Inst, InstructionData, Opcode, Type, Value};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use genlift_dialect::{Body, Effect, Intrinsic, Space, constant_bits};
use std::ops::Range;

/// How many unrelated stores an access looks past. It keeps long runs of stores linear.
const LOOK_BACK: usize = 32;

/// One state of one class of memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Version(u32);
entity_impl!(Version);

struct Change {
    block: Block,
    /// The store that made this version and the version before it, unless anything may have changed.
    store: Option<(Stored, Version)>,
}

#[derive(Clone, Copy)]
struct Stored {
    inst: Inst,
    place: Place,
    ty: Type,
    size: u32,
    time: u32,
}

/// An address as a constant distance from a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub space: Space,
    base: Base,
    offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Base {
    Zero,
    Value(Value),
    Slot(cranelift_codegen::ir::StackSlot),
}

impl Place {
    /// `None` for an access that takes more than one value to locate.
    pub fn of(dfg: &DataFlowGraph, space: Space, address: Value) -> Option<Self> {
        let ty = space.address_type();
        if space.is_indexed() || dfg.value_type(address) != ty {
            return None;
        }
        let (base, offset) = match definition(dfg, address) {
            Some(InstructionData::Binary { opcode: Opcode::Iadd, args: [x, y] })
                if let Some(offset) = constant_bits(dfg, y) =>
            {
                (dfg.resolve_aliases(x), offset as i64)
            }
            Some(InstructionData::Binary { opcode: Opcode::Isub, args: [x, y] })
                if let Some(offset) = constant_bits(dfg, y) =>
            {
                (dfg.resolve_aliases(x), (offset as i64).wrapping_neg())
            }
            _ => (address, 0),
        };
        let (base, start) = match definition(dfg, base) {
            Some(InstructionData::UnaryImm { imm, .. }) => (Base::Zero, imm.bits()),
            Some(InstructionData::StackAddr { stack_slot, offset, .. }) => {
                (Base::Slot(stack_slot), offset.into())
            }
            _ => (Base::Value(base), 0),
        };
        Some(Self { space, base, offset: 0 }.plus(offset).plus(start))
    }

    /// Whether it is so far from the end of its space that its neighbours do not wrap.
    pub fn is_small_constant(self) -> bool {
        self.base == Base::Zero && self.offset >= 0
    }

    /// Addresses wrap at their own width.
    pub fn plus(self, bytes: i64) -> Self {
        let unused = 64 - self.space.address_type().bits();
        Self { offset: self.offset.wrapping_add(bytes) << unused >> unused, ..self }
    }

    /// The bytes that `size` bytes at `other` cover, counted from `self`, if that is known.
    pub fn locate(self, other: Self, size: u32) -> Option<Range<i64>> {
        let start = other.plus(self.offset.wrapping_neg()).offset;
        ((self.space, self.base) == (other.space, other.base))
            .then(|| start..start.saturating_add(size.into()))
    }
}

/// Where a load gets its value from.
pub(super) enum Source {
    Stored(Value),
    /// Memory that has not changed since this version.
    Memory(Version),
}

pub(super) struct MemoryState {
    classes: Classes,
    sources: Sources,
    changes: PrimaryMap<Version, Change>,
    current: Vec<Version>,
    /// Where `exits` has the versions that each block has left.
    at_exit: SecondaryMap<Block, Range<usize>>,
    exits: Vec<Version>,
    written_in: SecondaryMap<Loop, ClassSet>,
    time: u32,
    last_read: Vec<u32>,
}

impl MemoryState {
    pub fn new(body: &Body, classes: Classes, flow: &Flow) -> Self {
        let mut state = Self {
            current: vec![Version(0); classes.len()],
            last_read: vec![0; classes.len()],
            classes,
            sources: Sources::new(&body.func),
            changes: PrimaryMap::new(),
            at_exit: SecondaryMap::with_capacity(body.func.dfg.num_blocks()),
            exits: Vec::new(),
            written_in: SecondaryMap::new(),
            time: 0,
        };
        for block in
            body.func.layout.blocks().filter(|&block| flow.loops.innermost(block).is_some())
        {
            let insts = body.func.layout.block_insts(block);
            let written = insts.fold(0, |set, inst| set | state.clobbered_by(body, inst));
            flow.loops.around(block).for_each(|lp| state.written_in[lp] |= written);
        }
        state
    }

    fn clobbered_by(&self, body: &Body, inst: Inst) -> ClassSet {
        let own = || self.classes.aliases(self.classes.of(inst));
        let written = match (effect(body, inst), body.intrinsic(inst)) {
            (Effect::Writes(_), _) => own(),
            // The callee can write any payload.
            (_, Some(Intrinsic::Ray(op))) if op.is_call() => ClassSet::MAX,
            (_, Some(Intrinsic::Subroutine(_))) => ClassSet::MAX,
            (Effect::Ordered, Some(call)) if call.space().is_some() => own() | self.classes.shared,
            (Effect::Ordered, Some(_)) => self.classes.shared,
            (Effect::Ordered, None) if !body.func.dfg.insts[inst].opcode().is_terminator() => {
                ClassSet::MAX
            }
            _ => 0,
        };
        written & !self.classes.constant
    }

    fn forget(&mut self, classes: ClassSet, block: Block) {
        let version = self.changes.push(Change { block, store: None });
        for class in members(classes).take_while(|&class| class < self.classes.len()) {
            self.current[class] = version;
        }
    }

    /// Starts `block` from its predecessors, which come before it except along a back edge.
    pub fn enter(&mut self, block: Block, flow: &Flow) {
        let (mut differing, mut first): (ClassSet, bool) = (0, true);
        for from in self.sources.of(block).iter().map(|from| from.block) {
            let theirs = &self.exits[self.at_exit[from].clone()];
            if theirs.is_empty() {
                let around =
                    flow.loops.headed_by(block).filter(|&lp| flow.loops.is_in_loop(from, lp));
                differing |= around.map_or(!self.classes.constant, |lp| self.written_in[lp]);
            } else if std::mem::take(&mut first) {
                self.current.copy_from_slice(theirs);
            } else {
                let pairs = self.current.iter().zip(theirs).enumerate();
                differing |=
                    pairs.fold(0, |set, (class, (x, y))| set | ClassSet::from(x != y) << class);
            }
        }
        self.forget(if first { ClassSet::MAX } else { differing }, block);
    }

    pub fn leave(&mut self, block: Block) {
        self.at_exit[block] = self.exits.len()..self.exits.len() + self.current.len();
        self.exits.extend_from_slice(&self.current);
    }

    pub fn block_of(&self, version: Version) -> Block {
        self.changes[version].block
    }

    /// The stores that `access` would find, newest first, each with the version that it made.
    fn history(&self, access: Inst) -> impl Iterator<Item = (Version, Option<Stored>)> + '_ {
        let newest = self.current[self.classes.of(access)];
        let versions =
            std::iter::successors(Some(newest), |&version| Some(self.changes[version].store?.1));
        versions.enumerate().map(|(age, version)| {
            (
                version,
                self.changes[version].store.filter(|_| age < LOOK_BACK).map(|(stored, _)| stored),
            )
        })
    }

    /// What `load` reads as a `ty` at `place`.
    pub fn source(&self, dfg: &DataFlowGraph, load: Inst, place: Place, ty: Type) -> Source {
        let size = i64::from(ty.bytes());
        let mut found = Source::Memory(self.current[self.classes.of(load)]);
        for (version, stored) in self.history(load) {
            found = Source::Memory(version);
            let Some((stored, covered)) =
                stored.and_then(|it| Some((it, place.locate(it.place, it.size)?)))
            else {
                break;
            };
            if covered.end <= 0 || covered.start >= size {
                continue;
            }
            if stored.ty.bytes() == ty.bytes() && covered.start <= 0 && covered.start % size == 0 {
                found = Source::Stored(
                    dfg.inst_args(stored.inst)[1 + (-covered.start / size) as usize],
                );
            }
            break;
        }
        found
    }

    /// Notes that `load` stays and reads memory.
    pub fn read(&mut self, load: Inst) {
        for class in members(self.classes.aliases(self.classes.of(load))) {
            self.last_read[class] = self.time;
        }
    }

    /// Records an instruction that is not a plain load. For a store, answers the earlier stores of
    /// its block that it overwrites unread.
    pub fn record(
        &mut self,
        body: &Body,
        inst: Inst,
        block: Block,
    ) -> smallvec::SmallVec<[Inst; 2]> {
        let dfg = &body.func.dfg;
        let clobbered = self.clobbered_by(body, inst);
        let args = Values::from_slice(dfg.inst_args(inst));
        let place = match body.intrinsic(inst) {
            Some(Intrinsic::Store(access)) if !access.volatile => {
                Place::of(dfg, access.space, args[0])
            }
            _ => None,
        };
        let Some(place) = place else {
            if clobbered != 0 {
                self.forget(clobbered, block);
            }
            return Default::default();
        };
        self.time += 1;
        let ty = dfg.value_type(args[1]);
        let stored =
            Stored { inst, place, ty, size: ty.bytes() * (args.len() as u32 - 1), time: self.time };
        let earlier = self
            .history(inst)
            .map_while(|(version, old)| old.filter(|_| self.block_of(version) == block));
        let overwritten = earlier.filter(|old| {
            let covered = place.locate(old.place, old.size);
            old.time > self.last_read[self.classes.of(old.inst)]
                && covered.is_some_and(|bytes| bytes.start >= 0 && bytes.end <= stored.size.into())
        });
        let overwritten = overwritten.map(|old| old.inst).collect();
        for class in members(clobbered) {
            let store = Some((stored, self.current[class]));
            self.current[class] = self.changes.push(Change { block, store });
        }
        overwritten
    }
}
