//! Value numbering that knows the effects of intrinsics.
//!
//! It applies the [rules](super::rules), merges equal pure operations and lifts them out of loops.
//! Copies in sibling branches go to their common dominator, where a thread would run one or all anyway.
//! With alias classes it does the same for loads, forwards stores and removes dead ones.

use super::flow::{Flow, Loop, PostDominance, Sources};
use super::fold::fold_branch;
use super::memory_state::{MemoryState, Place, Source, Version};
use super::rules::{Folded, simplify};
use super::{effect, prune};
use crate::alias::{AliasHook, Classes};
use crate::cfg::successors;
use crate::editor::{Build, Editor, Values, replace_inst, resolve_arguments, resolve_edges};
use crate::operation::Operation;
use cranelift_codegen::ir::{Block, FuncRef, Inst, InstructionData, Type, Value, ValueDef};
use cranelift_entity::SecondaryMap;
use genlift_dialect::build::Constants;
use genlift_dialect::build::fold::bits_of;
use genlift_dialect::variance::is_per_lane;
use genlift_dialect::{Body, Effect, Interface, Intrinsic, Kernel, Space};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) fn number_values(body: &mut Body, interface: &Interface) {
    let flow = Flow::new(&mut body.func);
    Numbering::new(body, interface, &flow).run(None);
}

pub(crate) fn optimize_memory(kernel: &mut Kernel, hook: &dyn AliasHook) {
    let flow = Flow::new(&mut kernel.body.func);
    let memory = MemoryState::new(&kernel.body, Classes::new(kernel, hook), &flow);
    Numbering::new(&mut kernel.body, &kernel.interface, &flow).run(Some(memory));
}

/// An operation that is not an `Operation`.
#[derive(PartialEq, Eq, Hash)]
enum Other {
    Opcode(InstructionData, Type),
    Call(FuncRef, SmallVec<[Value; 6]>),
}

/// What a place held while memory was at one version.
#[derive(PartialEq, Eq, Hash)]
struct Content {
    version: Version,
    place: Place,
    bytes: u32,
}

/// The `Operation`s so far that have one value for their first argument. Most values have one at
/// most, which then need not be hashed.
#[derive(Clone, Copy, Default)]
enum Takers {
    #[default]
    None,
    Only(Inst),
    Hashed,
}

struct Numbering<'a> {
    body: &'a mut Body,
    interface: &'a Interface,
    flow: &'a Flow,
    constants: Constants,
    takers: SecondaryMap<Value, Takers>,
    operations: FxHashMap<Operation, Inst>,
    others: FxHashMap<Other, Inst>,
    loaded: FxHashMap<Content, Value>,
    /// For each loop, the deepest block that every pass through it reaches.
    always_reached: SecondaryMap<Loop, Option<Block>>,
    post: Option<PostDominance>,
    /// A guess at whether a value differs between lanes, for those that lifting has asked about.
    varies: SecondaryMap<Value, Option<bool>>,
}

impl<'a> Numbering<'a> {
    fn new(body: &'a mut Body, interface: &'a Interface, flow: &'a Flow) -> Self {
        let mut always_reached = SecondaryMap::<Loop, Option<Block>>::new();
        for &block in flow.dominance.order.iter().rev() {
            let ends_pass = |&lp: &Loop| {
                let leaves = |to| to == flow.loops.header(lp) || !flow.loops.is_in_loop(to, lp);
                successors(&body.func, block).any(leaves)
            };
            for lp in flow.loops.around(block).take_while(ends_pass) {
                always_reached[lp] =
                    flow.dominance.common(always_reached[lp].unwrap_or(block), block);
            }
        }
        let (values, mut takers) = (body.func.dfg.num_values(), SecondaryMap::new());
        takers.resize(values);
        let operations = FxHashMap::with_capacity_and_hasher(values / 4, Default::default());
        Self {
            body,
            interface,
            flow,
            constants: Constants::default(),
            takers,
            operations,
            others: FxHashMap::default(),
            loaded: FxHashMap::default(),
            always_reached,
            post: None,
            varies: SecondaryMap::new(),
        }
    }

    fn run(mut self, mut memory: Option<MemoryState>) {
        for &block in &self.flow.dominance.order {
            if let Some(memory) = &mut memory {
                memory.enter(block, self.flow);
            }
            let mut next = self.body.func.layout.first_inst(block);
            while let Some(inst) = next {
                next = self.body.func.layout.next_inst(inst);
                resolve_arguments(&mut self.body.func.dfg, inst);
                match (effect(self.body, inst), &mut memory) {
                    (Effect::Pure, _) => self.pure(inst, block),
                    (Effect::Reads(space), Some(memory)) => self.load(inst, block, space, memory),
                    (_, Some(memory)) => {
                        for dead in memory.record(self.body, inst, block) {
                            if self.body.func.layout.inst_block(dead).is_some() {
                                self.body.func.layout.remove_inst(dead);
                            }
                        }
                    }
                    (_, None) => {}
                }
            }
            if let Some(memory) = &mut memory {
                memory.leave(block);
            }
        }
        let func = &mut self.body.func;
        resolve_edges(func);
        let mut lost_edge = false;
        for &block in self.flow.dominance.order.iter().rev() {
            lost_edge |= func.layout.last_inst(block).is_some_and(|last| fold_branch(func, last));
        }
        if lost_edge {
            prune(func);
        }
    }

    /// Whether `root` is computed from a per-lane input, or from a parameter of a later block.
    fn may_vary(&mut self, root: Value) -> bool {
        let (func, inputs) = (&self.body.func, &self.interface.inputs);
        let mut path = SmallVec::<[(Value, std::slice::Iter<'_, Value>); 16]>::new();
        let mut next = Some(root);
        loop {
            if let Some(value) = next {
                let varies =
                    self.varies[value].unwrap_or_else(|| match func.dfg.value_def(value) {
                        ValueDef::Param(block, index) => {
                            func.layout.entry_block() != Some(block)
                                || inputs.get(index).is_none_or(is_per_lane)
                        }
                        ValueDef::Result(inst, _) => {
                            path.push((value, func.dfg.inst_args(inst).iter()));
                            false
                        }
                        ValueDef::Union(..) => true,
                    });
                if varies {
                    path.iter().for_each(|&(user, _)| self.varies[user] = Some(true));
                    return true;
                }
            }
            let Some((value, args)) = path.last_mut() else { return false };
            next = args.next().copied();
            if next.is_none() {
                self.varies[*value] = Some(false);
                path.pop();
            }
        }
    }

    fn block_of(&self, value: Value) -> Option<Block> {
        crate::cfg::block_of(&self.body.func, value)
    }

    /// Whether it pays to compute in `common` what `copies` of it compute under it.
    fn is_worth_lifting(&mut self, common: Block, copies: [Block; 2]) -> bool {
        // Lanes that part at a branch take the thread through both its arms.
        let branch = self.body.func.layout.last_inst(common);
        let condition = branch.and_then(|it| self.body.func.dfg.inst_args(it).first().copied());
        let is_divergent = condition.is_some_and(|it| self.may_vary(it));
        let func = &self.body.func;
        let post = self.post.get_or_insert_with(|| PostDominance::new(func, &Sources::new(func)));
        let leads_to_copy = |block| copies.iter().any(|&copy| post.follows(copy, block));
        leads_to_copy(common)
            || if is_divergent {
                successors(func, common).any(leads_to_copy)
            } else {
                successors(func, common).all(leads_to_copy)
            }
    }

    fn move_to_end(&mut self, inst: Inst, block: Block) {
        let layout = &mut self.body.func.layout;
        if let Some(terminator) = layout.last_inst(block) {
            layout.remove_inst(inst);
            layout.insert_inst(inst, terminator);
        }
    }

    /// Lifts `inst` out of each loop that its arguments come from outside of and that `allowed`
    /// accepts. Answers where it ends up.
    #[inline]
    fn hoist(
        &mut self,
        inst: Inst,
        mut block: Block,
        allowed: impl Fn(&Self, Loop, Block) -> bool,
    ) -> Block {
        let start = block;
        while let Some(lp) = self.flow.loops.innermost(block) {
            let outside = |&arg: &Value| {
                self.block_of(arg).is_some_and(|at| !self.flow.loops.is_in_loop(at, lp))
            };
            let invariant = self.body.func.dfg.inst_args(inst).iter().all(outside);
            match self.flow.preheader(lp) {
                Some(preheader) if invariant && allowed(self, lp, block) => block = preheader,
                _ => break,
            }
        }
        if block != start {
            self.move_to_end(inst, block);
        }
        block
    }

    /// Keeps the first of each constant, in the entry block.
    fn constant(&mut self, inst: Inst, block: Block, bits: u64) {
        let own = self.body.func.dfg.first_result(inst);
        let kept = self.constants.get_or(self.body.func.dfg.value_type(own), bits, || own);
        match self.body.func.layout.entry_block() {
            _ if kept != own => replace_inst(&mut self.body.func, inst, &[kept]),
            Some(entry) if entry != block => self.move_to_end(inst, entry),
            _ => {}
        }
    }

    /// The instruction that first computed the same as `inst`, which it is if none did.
    #[inline]
    fn first_like(&mut self, inst: Inst, ty: Type) -> Inst {
        let dfg = &self.body.func.dfg;
        let Some(operation) = Operation::of(&dfg.insts[inst], ty, &dfg.value_lists) else {
            return *self.entry(inst, ty);
        };
        let takers = &mut self.takers[operation.first_arg()];
        match std::mem::replace(takers, Takers::Hashed) {
            Takers::None => {
                *takers = Takers::Only(inst);
                return inst;
            }
            Takers::Only(only) => {
                let ty = dfg.value_type(dfg.first_result(only));
                self.operations
                    .extend(Operation::of(&dfg.insts[only], ty, &dfg.value_lists).zip(Some(only)));
            }
            Takers::Hashed => {}
        }
        *self.operations.entry(operation).or_insert(inst)
    }

    /// Where the instruction is noted that computes the same as `inst`, which it is if none did.
    fn entry(&mut self, inst: Inst, ty: Type) -> &mut Inst {
        let (dfg, data) = (&self.body.func.dfg, self.body.func.dfg.insts[inst]);
        let other = match (Operation::of(&data, ty, &dfg.value_lists), data) {
            (Some(operation), _) => return self.operations.entry(operation).or_insert(inst),
            (_, InstructionData::Call { func_ref, .. }) => {
                Other::Call(func_ref, dfg.inst_args(inst).into())
            }
            _ => Other::Opcode(data, ty),
        };
        self.others.entry(other).or_insert(inst)
    }

    fn pure(&mut self, inst: Inst, block: Block) {
        let func = &mut self.body.func;
        let (data, results) = (func.dfg.insts[inst], func.dfg.inst_results(inst));
        let Some(ty) = results.first().map(|&result| func.dfg.value_type(result)) else { return };
        if let Some(bits) = bits_of(data) {
            return self.constant(inst, block, bits);
        } else if results.len() == 1 {
            match simplify(func, &mut self.constants, data, ty) {
                Folded::Value(value) => return replace_inst(func, inst, &[value]),
                Folded::Instruction(data) => func.dfg.insts[inst] = data,
                Folded::Same => {}
            }
        }
        let (flow, first) = (self.flow, self.first_like(inst, ty));
        let theirs = self.body.func.layout.inst_block(first).filter(|_| first != inst);
        // The first has gone as far out of its loops as this one would.
        let block = match theirs {
            Some(theirs) if flow.dominance.dominates(theirs, block) => theirs,
            _ => self.hoist(inst, block, |_, _, _| true),
        };
        let Some(theirs) = theirs else { return };
        // A common dominator in a loop that the copies are outside of would run more often than they do.
        let outside_loops = |&common: &Block| {
            flow.loops.innermost(common).is_none_or(|lp| {
                common == theirs
                    || (flow.loops.is_in_loop(theirs, lp) && flow.loops.is_in_loop(block, lp))
            })
        };
        let common = flow.dominance.common(theirs, block).filter(outside_loops);
        let Some(common) = common
            .filter(|&common| common == theirs || self.is_worth_lifting(common, [theirs, block]))
        else {
            *self.entry(inst, ty) = inst;
            return;
        };
        if common != theirs {
            // Only a hoisted copy can dominate an earlier one, and both then go to the block's end.
            self.move_to_end(first, common);
        }
        let results = Values::from_slice(self.body.func.dfg.inst_results(first));
        replace_inst(&mut self.body.func, inst, &results);
    }

    fn load(&mut self, inst: Inst, block: Block, space: Space, memory: &mut MemoryState) {
        let dfg = &self.body.func.dfg;
        let is_plain = matches!(self.body.intrinsic(inst), Some(Intrinsic::Load(_)));
        let Some(start) = Place::of(dfg, space, dfg.inst_args(inst)[0]).filter(|_| is_plain) else {
            return memory.read(inst);
        };
        let results = Values::from_slice(dfg.inst_results(inst));
        let ty = dfg.value_type(results[0]);
        let places =
            (0..results.len() as i64).map(|index| start.plus(index * i64::from(ty.bytes())));
        let sources: SmallVec<[_; 4]> =
            places.map(|place| (memory.source(dfg, inst, place, ty), place)).collect();

        let known = |(source, place): &(Source, Place)| match *source {
            Source::Stored(value) => Some(value),
            Source::Memory(version) => self
                .loaded
                .get(&Content { version, place: *place, bytes: ty.bytes() })
                .copied()
                .filter(|&value| {
                    self.block_of(value).is_some_and(|at| self.flow.dominance.dominates(at, block))
                }),
        };
        if let Some(values) = sources.iter().map(known).collect::<Option<Values>>() {
            let e = Editor::new(self.body);
            e.goto(inst);
            return e.replace(
                inst,
                &values.iter().map(|&value| e.bitcast(ty, value)).collect::<Values>(),
            );
        }

        self.hoist(inst, block, |this, lp, block| {
            let unchanged = sources.iter().all(|(source, _)| {
                matches!(*source, Source::Memory(version) if !this.flow.loops.is_in_loop(memory.block_of(version), lp))
            });
            // Reading early is harmless in a bound buffer. A pointer may be guarded.
            let certain = this.always_reached[lp].is_some_and(|last| this.flow.dominance.dominates(block, last));
            unchanged && (certain || this.interface.is_bounded(space))
        });
        memory.read(inst);
        for ((source, place), result) in sources.into_iter().zip(results) {
            if let Source::Memory(version) = source {
                self.loaded.insert(Content { version, place, bytes: ty.bytes() }, result);
            }
        }
    }
}
