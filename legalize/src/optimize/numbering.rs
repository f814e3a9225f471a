//! Value numbering that knows the effects of intrinsics.
//!
//! It merges equal pure operations, lifts them out of loops, and lifts the copies that the e-graph
//! leaves in sibling branches to their common dominator, where a thread would run one or all anyway.
//! With alias classes it does the same for loads, forwards stores and removes dead ones.

use super::effect;
use super::loops::Flow;
use super::memory_state::{MemoryState, Place, Source, Version};
use crate::alias::{AliasHook, Classes};
use crate::editor::{
    Build, Editor, Values, instructions, replace_inst, resolve_arguments, resolve_edges,
};
use cranelift_codegen::ir::{Block, FuncRef, Inst, InstructionData, Opcode, Type, Value};
use cranelift_codegen::loop_analysis::Loop;
use cranelift_codegen::post_dominator_tree::PostDominatorTree;
use cranelift_entity::{EntitySet, SecondaryMap};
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

#[derive(Clone, PartialEq, Eq, Hash)]
enum Operation {
    Opcode(InstructionData, Type),
    Call(FuncRef, SmallVec<[Value; 2]>),
}

struct Numbering<'a> {
    body: &'a mut Body,
    interface: &'a Interface,
    flow: &'a Flow,
    operations: FxHashMap<Operation, Inst>,
    loaded: FxHashMap<(Version, Place, u32), Value>,
    /// For each loop, the deepest block that every pass through it reaches.
    always_reached: SecondaryMap<Loop, Option<Block>>,
    post: Option<PostDominatorTree>,
    /// A guess at the values that differ between lanes.
    varying: EntitySet<Value>,
}

impl<'a> Numbering<'a> {
    fn new(body: &'a mut Body, interface: &'a Interface, flow: &'a Flow) -> Self {
        let mut varying = EntitySet::with_capacity(body.func.dfg.num_values());
        for (position, block) in body.func.layout.blocks().enumerate() {
            let params = body.func.dfg.block_params(block).iter().enumerate();
            varying.extend(
                params
                    .filter(|&(index, _)| {
                        position > 0 || interface.inputs.get(index).is_none_or(is_per_lane)
                    })
                    .map(|(_, &param)| param),
            );
        }
        let mut always_reached = SecondaryMap::<Loop, Option<Block>>::new();
        for &block in flow.domtree.cfg_postorder() {
            let ends_pass = |&lp: &Loop| {
                let leaves =
                    |to| to == flow.loops.loop_header(lp) || !flow.loops.is_in_loop(to, lp);
                flow.cfg.succ_iter(block).any(leaves)
            };
            for lp in flow.around(block).filter(ends_pass) {
                always_reached[lp] =
                    flow.common_dominator(always_reached[lp].unwrap_or(block), block);
            }
        }
        let operations = FxHashMap::with_capacity_and_hasher(
            instructions(&body.func).count(),
            Default::default(),
        );
        Self {
            body,
            interface,
            flow,
            operations,
            loaded: FxHashMap::default(),
            always_reached,
            post: None,
            varying,
        }
    }

    fn run(mut self, mut memory: Option<MemoryState>) {
        for &block in self.flow.domtree.cfg_rpo() {
            if let Some(memory) = &mut memory {
                memory.enter(block, self.flow);
            }
            let mut next = self.body.func.layout.first_inst(block);
            while let Some(inst) = next {
                next = self.body.func.layout.next_inst(inst);
                self.resolve_arguments(inst);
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
        resolve_edges(&mut self.body.func);
    }

    fn resolve_arguments(&mut self, inst: Inst) {
        let dfg = &mut self.body.func.dfg;
        resolve_arguments(dfg, inst);
        if dfg.inst_args(inst).iter().any(|&arg| self.varying.contains(arg)) {
            self.varying.extend(dfg.inst_results(inst).iter().copied());
        }
    }

    fn block_of(&self, value: Value) -> Option<Block> {
        crate::cfg::block_of(&self.body.func, value)
    }

    /// Whether it pays to compute in `common` what `copies` of it compute under it.
    fn is_worth_lifting(&mut self, common: Block, copies: [Block; 2]) -> bool {
        let (func, flow) = (&self.body.func, self.flow);
        let post = self.post.get_or_insert_with(|| PostDominatorTree::with_cfg(&flow.cfg));
        let leads_to_copy =
            |block| copies.iter().any(|&copy| post.block_post_dominates(copy, block));
        // Lanes that part at a branch take the thread through both its arms.
        let is_divergent = func.layout.last_inst(common).is_some_and(|branch| {
            func.dfg.inst_args(branch).iter().any(|&arg| self.varying.contains(arg))
        });
        leads_to_copy(common)
            || if is_divergent {
                flow.cfg.succ_iter(common).any(leads_to_copy)
            } else {
                flow.cfg.succ_iter(common).all(leads_to_copy)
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
    fn hoist(
        &mut self,
        inst: Inst,
        mut block: Block,
        allowed: impl Fn(&Self, Loop, Block) -> bool,
    ) -> Block {
        let start = block;
        while let Some(lp) = self.flow.loops.innermost_loop(block) {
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

    fn pure(&mut self, inst: Inst, block: Block) {
        if let Some(source) = self.cast_back(inst) {
            return replace_inst(&mut self.body.func, inst, &[source]);
        }
        let block = self.hoist(inst, block, |_, _, _| true);
        let dfg = &self.body.func.dfg;
        let operation = match dfg.insts[inst] {
            InstructionData::Call { func_ref, .. } => {
                Operation::Call(func_ref, dfg.inst_args(inst).into())
            }
            data => Operation::Opcode(data, dfg.ctrl_typevar(inst)),
        };
        let (flow, first) = (self.flow, *self.operations.entry(operation.clone()).or_insert(inst));
        let Some(theirs) = self.body.func.layout.inst_block(first).filter(|_| first != inst) else {
            return;
        };
        // A common dominator in a loop that the copies are outside of would run more often than they do.
        let outside_loops = |&common: &Block| {
            flow.loops.innermost_loop(common).is_none_or(|lp| {
                common == theirs
                    || (flow.loops.is_in_loop(theirs, lp) && flow.loops.is_in_loop(block, lp))
            })
        };
        let common = flow.common_dominator(theirs, block).filter(outside_loops);
        let Some(common) = common
            .filter(|&common| common == theirs || self.is_worth_lifting(common, [theirs, block]))
        else {
            self.operations.insert(operation, inst);
            return;
        };
        if common != theirs {
            // Only a hoisted copy can dominate an earlier one, and both then go to the block's end.
            self.move_to_end(first, common);
        }
        let results = Values::from(self.body.func.dfg.inst_results(first));
        replace_inst(&mut self.body.func, inst, &results);
    }

    /// The source of a pair of bit casts that undo each other, which the e-graph leaves.
    fn cast_back(&self, inst: Inst) -> Option<Value> {
        let dfg = &self.body.func.dfg;
        let cast_of = |inst| match dfg.insts[inst] {
            InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. } => Some(arg),
            _ => None,
        };
        let source = cast_of(dfg.value_def(cast_of(inst)?).inst()?)?;
        (dfg.value_type(source) == dfg.value_type(dfg.first_result(inst))).then_some(source)
    }

    fn load(&mut self, inst: Inst, block: Block, space: Space, memory: &mut MemoryState) {
        let dfg = &self.body.func.dfg;
        let is_plain = matches!(self.body.intrinsic(inst), Some(Intrinsic::Load(_)));
        let Some(start) = Place::of(dfg, space, dfg.inst_args(inst)[0]).filter(|_| is_plain) else {
            return memory.read(inst);
        };
        let results = Values::from(dfg.inst_results(inst));
        let ty = dfg.value_type(results[0]);
        let places =
            (0..results.len() as i64).map(|index| start.plus(index * i64::from(ty.bytes())));
        let sources: SmallVec<[_; 4]> =
            places.map(|place| (memory.source(dfg, inst, place, ty), place)).collect();

        let known = |(source, place): &(Source, Place)| match *source {
            Source::Stored(value) => Some(value),
            Source::Memory(version) => {
                self.loaded.get(&(version, *place, ty.bytes())).copied().filter(|&value| {
                    self.block_of(value)
                        .is_some_and(|at| self.flow.domtree.block_dominates(at, block))
                })
            }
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
            let certain = this.always_reached[lp].is_some_and(|last| this.flow.domtree.block_dominates(block, last));
            unchanged && (certain || this.interface.is_bounded(space))
        });
        memory.read(inst);
        for ((source, place), result) in sources.into_iter().zip(results) {
            if let Source::Memory(version) = source {
                self.loaded.insert((version, place, ty.bytes()), result);
            }
        }
    }
}
