//! A function's blocks, analysed once however often the function is inlined.

use std::ops::Range;

use cranelift_codegen::ir::types::I64;
use genlift_dialect::UnrollHint;
use genlift_dialect::dominators::{Dominators, Edge, sorted};
use smallvec::SmallVec;
use spirv::{LoopControl, Op};

use super::locals::Locals;
use super::memory_operands::MemoryOperands;
use super::module::{Def, FunctionRef, Spirv};
use super::problem::{Problem, Result, fail};
use super::reader::{Id, Inst, split, take};
use super::types::TypeRef;

const NONE: u32 = u32::MAX;
const MAX_SCOPES: usize = 32;

/// A table with an entry for each block or edge. Most functions have few.
type Scratch<T> = SmallVec<[T; 32]>;

#[derive(Default)]
pub(crate) struct Cfg {
    pub params: Vec<(TypeRef, Id)>,
    /// The reachable blocks in reverse post-order. An imported function has none.
    pub blocks: Vec<Block>,
    /// The targets of each terminator, in the order of its operands.
    successors: Vec<u32>,
    phis: Vec<(TypeRef, Id)>,
    /// Sorted by edge.
    incoming: Vec<PhiOperand>,
    /// The last for each block that a later one branches to, sorted.
    pub back_edges: Vec<BackEdge>,
    pub dominators: Dominators,
    pub returns: u32,
    /// Empty for a kernel, whose pointers go anywhere.
    pub locals: Locals,
    /// The first few alias scopes that an access is in.
    pub entered_scopes: Vec<Id>,
    pub calls: Vec<Call>,
    pub instructions: u64,
}

struct PhiOperand {
    from: u32,
    to: u32,
    value: Id,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BackEdge {
    pub latch: u32,
    pub header: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub callee: FunctionRef,
    pub position: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    label: Id,
    /// The position of its first instruction.
    pub start: usize,
    terminator: usize,
    successors: Range<usize>,
    phis: Range<usize>,
    pub is_loop_header: bool,
    /// It lies between a loop's header and the last block that branches back to that.
    pub is_in_loop: bool,
    pub unroll: Option<UnrollHint>,
    /// Only the block before it branches to it, and it has no phis.
    pub follows_on: bool,
    /// For the header of a shader's loop, the label that its `OpLoopMerge` names.
    merge_label: Option<Id>,
    /// The header of the innermost such loop whose text holds this block, other than its own.
    enclosing_loop: Option<u32>,
}

/// Reads a mask of loop controls and their parameters.
fn unroll_hint(words: &[u32]) -> Option<UnrollHint> {
    let (&mask, parameters) = words.split_first()?;
    let has = |control: LoopControl| mask & control.bits() != 0;
    if has(LoopControl::DONT_UNROLL) {
        Some(UnrollHint::By(1))
    } else if has(LoopControl::PARTIAL_COUNT) {
        // Each control from `DependencyLength` up has one parameter.
        let earlier = LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits();
        let count = *parameters.get((mask & earlier).count_ones() as usize)?;
        Some(UnrollHint::By(count.try_into().unwrap_or(u16::MAX)))
    } else {
        has(LoopControl::UNROLL).then_some(UnrollHint::Whole)
    }
}

impl Cfg {
    pub fn successors(&self, block: u32) -> &[u32] {
        &self.successors[self.blocks[block as usize].successors.clone()]
    }

    pub fn phis(&self, block: u32) -> &[(TypeRef, Id)] {
        &self.phis[self.blocks[block as usize].phis.clone()]
    }

    pub fn instructions<'m>(
        &self,
        module: &'m Spirv,
        block: u32,
    ) -> impl Iterator<Item = Inst<'m>> {
        let Block { start, terminator, .. } = self.blocks[block as usize];
        let read = move |at| Inst::read(&module.words, at).ok().filter(|_| at <= terminator);
        std::iter::successors(read(start), move |inst| read(inst.end()))
    }

    /// What the phis of `to` take from `from`.
    pub fn incoming(&self, from: u32, to: u32) -> impl Iterator<Item = Id> {
        let edges = &self.incoming
            [self.incoming.partition_point(|edge| (edge.from, edge.to) < (from, to))..];
        edges
            .iter()
            .take_while(move |edge| (edge.from, edge.to) == (from, to))
            .map(|edge| edge.value)
    }

    #[inline]
    pub fn dominates(&self, a: u32, b: u32) -> bool {
        a == b || self.dominators.dominates(a, b)
    }

    /// The headers of the shader's loops whose text holds `block`, innermost first.
    pub fn enclosing_loops(&self, block: u32) -> impl Iterator<Item = u32> {
        let outer = |&block: &u32| self.blocks[block as usize].enclosing_loop;
        std::iter::successors(outer(&block), outer)
    }

    fn new(module: &Spirv, position: usize) -> Result<Self> {
        let mut cfg = Self::default();
        let mut phi_insts = Vec::new();
        let mut inst = Inst::read(&module.words, position)?;
        while inst.op != Op::FunctionEnd {
            inst = Inst::read(&module.words, inst.end())?;
            cfg.scan(module, inst, &mut phi_insts).map_err(|problem| problem.at(inst))?;
        }
        if cfg.blocks.is_empty() {
            return Ok(cfg);
        }
        cfg.link(module, position..inst.position)?;
        cfg.order();
        cfg.link_phis(&phi_insts);
        cfg.find_dominators();
        if !cfg.blocks[0].phis.is_empty() || cfg.blocks[0].is_loop_header {
            fail!("a function's first block is the target of a branch");
        }
        if !module.is_kernel {
            cfg.locals = Locals::new(module, &cfg);
        }
        Ok(cfg)
    }

    fn scan<'m>(
        &mut self,
        module: &Spirv,
        inst: Inst<'m>,
        phi_insts: &mut Vec<Inst<'m>>,
    ) -> Result<()> {
        self.instructions += 1;
        let has_blocks = !self.blocks.is_empty();
        let open = self.blocks.last_mut().filter(|block| block.terminator == 0);
        match (inst.op, open) {
            (Op::FunctionParameter, None) if !has_blocks => {
                let [ty, id] = take(inst.operands)?;
                self.params.push((module.type_of(ty)?, id));
            }
            (Op::Label, None) => {
                let ([label], phis) = (take(inst.operands)?, self.phis.len()..self.phis.len());
                self.blocks.push(Block { label, start: inst.end(), phis, ..Block::default() });
            }
            (Op::FunctionEnd | Op::Line | Op::NoLine | Op::ExtInst | Op::Nop, None) => {}
            (_, None) => fail!("the instruction is outside a block"),
            (Op::Label | Op::FunctionEnd, Some(_)) => {
                fail!("the block before it has no terminator")
            }
            (Op::Phi, Some(block)) => {
                let [ty, id] = take(inst.operands)?;
                self.phis.push((module.type_of(ty)?, id));
                phi_insts.push(inst);
                block.phis.end += 1;
            }
            (Op::LoopMerge, Some(block)) => {
                block.merge_label = inst.operands.first().copied();
                block.unroll = inst.operands.get(2..).and_then(unroll_hint);
            }
            (Op::LoopControlINTEL, Some(block)) => block.unroll = unroll_hint(inst.operands),
            (op @ (Op::Load | Op::Store), _) if module.is_kernel => {
                let mut rest =
                    inst.operands.get(2 + usize::from(op == Op::Load)..).unwrap_or_default();
                let list = MemoryOperands::read(&mut rest).within.map(|id| module.scope_list(id));
                for scope in list.unwrap_or_default().iter().take(MAX_SCOPES) {
                    if self.entered_scopes.len() < MAX_SCOPES
                        && !self.entered_scopes.contains(scope)
                    {
                        self.entered_scopes.push(*scope);
                    }
                }
            }
            (Op::FunctionCall, _) => self.calls.push(Call {
                callee: module.function_of(take::<3>(inst.operands)?[2])?,
                position: inst.position,
            }),
            (Op::Return | Op::ReturnValue, Some(block)) => {
                block.terminator = inst.position;
                self.returns += 1;
            }
            (
                Op::Branch
                | Op::BranchConditional
                | Op::Switch
                | Op::Unreachable
                | Op::Kill
                | Op::IgnoreIntersectionKHR
                | Op::TerminateRayKHR,
                Some(block),
            ) => {
                block.terminator = inst.position;
            }
            _ => {}
        }
        Ok(())
    }

    /// Each block's index, sorted by label.
    fn labels(&self) -> impl Fn(Id) -> Option<u32> + use<> {
        let mut labels: Scratch<_> = self.blocks.iter().map(|block| block.label).zip(0..).collect();
        labels.sort_unstable();
        move |label| {
            labels.binary_search_by_key(&label, |entry| entry.0).ok().map(|found| labels[found].1)
        }
    }

    fn link(&mut self, module: &Spirv, body: Range<usize>) -> Result<()> {
        let find = self.labels();
        let mut wide_values = None;
        for index in 0..self.blocks.len() {
            let inst = Inst::read(&module.words, self.blocks[index].terminator)?;
            let (labels, step) = match (inst.op, inst.operands) {
                (Op::Branch, labels @ [_]) => (labels, 1),
                (Op::BranchConditional, [_, labels @ ..]) if labels.len() >= 2 => (&labels[..2], 1),
                (Op::Switch, [selector, labels @ ..]) if !labels.is_empty() => {
                    let is_wide = match module.def(*selector) {
                        // Cases take two words or three, so most lengths allow only one.
                        _ if labels.len() % 6 != 1 => labels.len() % 2 == 0,
                        Def::Constant(constant) => {
                            module.types[module.constants[constant].ty].scalar == Some(I64)
                        }
                        _ => wide_values
                            .get_or_insert_with(|| values_of_64_bits(module, body.clone()))
                            .binary_search(selector)
                            .is_ok(),
                    };
                    (labels, if is_wide { 3 } else { 2 })
                }
                (Op::Branch | Op::BranchConditional | Op::Switch, _) => {
                    return Err(Problem::new("an operand is missing").at(inst));
                }
                _ => (&[][..], 1),
            };
            let start = self.successors.len();
            for &label in labels.iter().step_by(step) {
                let unknown = || {
                    Problem::new(format_args!("%{label} is not a block of this function")).at(inst)
                };
                self.successors.push(find(label).ok_or_else(unknown)?);
            }
            self.blocks[index].successors = start..self.successors.len();
            // clang ends each scope with such a switch. Its last case needs no test.
            if let (Op::Switch, [default, .., last]) = (inst.op, &mut self.successors[start..])
                && Inst::read(&module.words, self.blocks[*default as usize].start)?.op
                    == Op::Unreachable
            {
                *default = *last;
            }
        }
        Ok(())
    }

    /// Sorts the blocks into reverse post-order, and drops the unreachable ones.
    fn order(&mut self) {
        let mut rank = Scratch::from_elem(NONE, self.blocks.len());
        let (mut post_order, mut stack) = (Scratch::new(), Scratch::new());
        stack.push((0, self.blocks[0].successors.clone()));
        rank[0] = 0;
        while let Some((block, edges)) = stack.last_mut() {
            match edges.next_back().map(|edge| self.successors[edge] as usize) {
                Some(next) if rank[next] == NONE => {
                    rank[next] = 0;
                    stack.push((next, self.blocks[next].successors.clone()));
                }
                Some(_) => {}
                None => {
                    post_order.push(*block);
                    stack.pop();
                }
            }
        }
        post_order.iter().rev().zip(0..).for_each(|(&block, index)| rank[block] = index);
        self.blocks = post_order.iter().rev().map(|&block| self.blocks[block].clone()).collect();
        self.successors.iter_mut().for_each(|successor| *successor = rank[*successor as usize]);
    }

    fn link_phis(&mut self, phi_insts: &[Inst]) {
        if phi_insts.is_empty() {
            return;
        }
        let find = self.labels();
        let mut last_phi = Scratch::from_elem(usize::MAX, self.blocks.len());
        for (block, to) in self.blocks.iter().zip(0..) {
            for phi in block.phis.clone() {
                let pairs = split::<2>(phi_insts[phi].operands)
                    .map_or(&[][..], |(_, rest)| rest.as_chunks().0);
                for &[value, parent] in pairs {
                    // LLVM repeats a parent that has several edges to the block.
                    if let Some(from) = find(parent).filter(|&from| last_phi[from as usize] != phi)
                    {
                        last_phi[from as usize] = phi;
                        self.incoming.push(PhiOperand { from, to, value });
                    }
                }
            }
        }
        self.incoming.sort_by_key(|edge| (edge.from, edge.to));
    }

    /// It also finds the loops.
    fn find_dominators(&mut self) {
        let count = self.blocks.len();
        let edges: Scratch<_> = (0..count as u32)
            .flat_map(|from| self.successors(from).iter().map(move |&to| Edge { to, from }))
            .collect();
        let edges = sorted(count, &edges);
        self.dominators = Dominators::new(count, &edges);
        for block in 1..count {
            let parent = self.dominators.parent(block as u32);
            let above = &self.blocks[parent as usize];
            let around = above.merge_label.map(|_| parent).or(above.enclosing_loop);
            self.blocks[block].enclosing_loop = match around.map(|it| &self.blocks[it as usize]) {
                Some(left) if left.merge_label == Some(self.blocks[block].label) => {
                    left.enclosing_loop
                }
                _ => around,
            };
        }
        for edges in edges.chunk_by(|a, b| a.to == b.to) {
            // What follows a loop must not share a block with the end of the loop's text.
            let [block, before] = [edges[0].to, edges[0].from].map(|it| &self.blocks[it as usize]);
            let leaves_loop = before.enclosing_loop.is_some_and(|header| {
                self.blocks[header as usize].merge_label == Some(block.label)
            });
            self.blocks[edges[0].to as usize].follows_on = !leaves_loop
                && block.phis.is_empty()
                && matches!(edges, &[Edge { to, from }] if to == from + 1);
        }
        let last_edges = edges.chunk_by(|a, b| a.to == b.to).filter_map(<[_]>::last);
        self.back_edges = last_edges
            .filter(|edge| edge.from >= edge.to)
            .map(|edge| BackEdge { latch: edge.from, header: edge.to })
            .collect();
        let (mut loops, mut end) = (self.back_edges.iter().peekable(), None);
        for (block, index) in self.blocks.iter_mut().zip(0..) {
            end = end.max(loops.next_if(|it| it.header == index).map(|it| it.latch));
            block.is_in_loop = end >= Some(index);
        }
        self.back_edges.sort_unstable();
        self.back_edges
            .iter()
            .for_each(|edge| self.blocks[edge.header as usize].is_loop_header = true);
    }
}

/// The sorted ids of a function's 64-bit integers: the width of a switch's literals depends on it.
fn values_of_64_bits(module: &Spirv, mut body: Range<usize>) -> Vec<Id> {
    let mut ids = Vec::new();
    while let Some(inst) = Inst::read(&module.words, body.start).ok().filter(|_| !body.is_empty()) {
        if let &[ty, id, ..] = inst.operands
            && matches!(module.def(ty), Def::Type(ty) if module.types[ty].scalar == Some(I64))
        {
            ids.push(id);
        }
        body.start = inst.end();
    }
    ids.sort_unstable();
    ids
}

impl Spirv {
    pub fn cfg(&self, function: FunctionRef) -> Result<&Cfg> {
        let function = &self.functions[function];
        function
            .cfg
            .get_or_init(|| Cfg::new(self, function.position).map(Box::new))
            .as_deref()
            .map_err(Problem::clone)
    }
}
