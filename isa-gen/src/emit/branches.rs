//! `goto` and `join`.
//!
//! A `goto` parks the lanes that take it at its target, which begins with a `join`. When no lane is
//! left, the thread moves on to the next `join` at which lanes may be waiting, never past it.

use super::Code;
use super::alu::real;
use crate::flow::Flow;
use crate::mir::{Exit, Program};
use genlift_asm::{Flag, Inst, Op};
use smallvec::{SmallVec, smallvec};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy)]
struct Test {
    flag: Flag,
    /// The lanes that pass are those in which the flag is clear.
    invert: bool,
}

#[derive(Clone, Copy)]
struct Goto {
    predicate: Option<Test>,
    to: usize,
}

#[derive(Clone, Default)]
struct Planned {
    gotos: SmallVec<[Goto; 2]>,
    /// If lanes can wait here: the first block that can run meanwhile.
    awaited_from: Option<usize>,
    /// The nearest later block at which lanes can be waiting.
    next_join: Option<usize>,
    may_be_empty: bool,
    /// The index of its first instruction.
    start: u32,
}

/// Has an entry for each block, and one for the end of the thread.
pub(super) struct BranchPlan {
    blocks: Vec<Planned>,
    /// Branches whose targets are still block positions.
    unresolved: Vec<usize>,
}

impl BranchPlan {
    pub fn new(program: &Program, flow: &Flow) -> Self {
        let count = program.blocks.len();
        // Where lanes that enter each block first do something. An empty latch still gathers them.
        let mut landing: Vec<usize> = (0..=count).collect();
        let onward = |position: usize| match program.blocks[position].exit {
            Exit::Jump(to, _) if program.blocks[position].insts.is_empty() => Some(to),
            _ => None,
        };
        for position in (1..count).rev() {
            landing[position] =
                onward(position).filter(|&to| to > position).map_or(position, |to| landing[to]);
        }
        let mut edges_to = vec![0; count];
        let kept: Vec<usize> =
            (0..=count).filter(|&position| landing[position] == position).collect();
        for &position in &kept[..kept.len() - 1] {
            program.blocks[position]
                .exit
                .targets()
                .iter()
                .for_each(|&to| edges_to[landing[to]] += 1);
        }

        let mut blocks = vec![Planned::default(); count + 1];
        let mut kept = kept.into_iter().peekable();
        while let (Some(position), Some(&next)) = (kept.next(), kept.peek()) {
            let always = |to| Goto { predicate: None, to };
            let mut gotos: SmallVec<[Goto; 2]> = match program.blocks[position].exit {
                Exit::Return => smallvec![],
                Exit::Jump(to, _) => smallvec![always(landing[to])],
                Exit::Branch(flag, predicate, targets) => {
                    let [yes, no] = targets.map(|to| landing[to]);
                    let (invert, far, near) = match yes == next {
                        true => (!predicate.invert, no, yes),
                        false => (predicate.invert, yes, no),
                    };
                    let leave =
                        Goto { predicate: Some(Test { flag: real(flag), invert }), to: far };
                    match onward(near).filter(|_| near == next && edges_to[near] == 1) {
                        // An empty latch that only this branch reaches folds into it.
                        Some(header) => {
                            kept.next();
                            let stay = Some(Test { flag: real(flag), invert: !invert });
                            smallvec![Goto { predicate: stay, to: landing[header] }, always(far)]
                        }
                        None => smallvec![leave, always(near)],
                    }
                }
            };
            if gotos.last().is_some_and(|last| Some(&last.to) == kept.peek()) {
                gotos.pop();
            }
            let mut wait_at = |at: usize, from: usize| {
                let awaited = &mut blocks[at].awaited_from;
                *awaited = Some(awaited.map_or(from, |earlier| earlier.min(from)));
            };
            for goto in gotos.iter().filter(|goto| goto.to > position) {
                wait_at(
                    goto.to,
                    flow.outermost_without(position, goto.to)
                        .map_or(position, |lp| lp.blocks.start),
                );
            }
            // Lanes that do not go back wait right after the `goto`. If they go on elsewhere, they
            // do that from the folded latch's place.
            if let Some(header) = gotos.first().map(|goto| goto.to).filter(|&to| to <= position) {
                let after = if gotos.len() > 1 {
                    position + 1
                } else {
                    kept.peek().copied().unwrap_or(count)
                };
                wait_at(after, header);
                blocks[position + 1].gotos.extend(gotos.drain(1..));
            }
            blocks[position].gotos = gotos;
        }
        let mut plan = Self { blocks, unresolved: Vec::new() };
        plan.chain_joins(flow);
        plan
    }

    fn chain_joins(&mut self, flow: &Flow) {
        let awaited = self
            .blocks
            .iter()
            .enumerate()
            .filter_map(|(at, block)| Some((block.awaited_from?, at)));
        let mut awaited: Vec<_> = awaited.collect();
        awaited.sort_unstable();
        let mut awaited = awaited.into_iter().peekable();
        let mut pending = BinaryHeap::new();
        let count = self.blocks.len() - 1;
        for (position, block) in self.blocks.iter_mut().enumerate() {
            while pending.peek().is_some_and(|&Reverse(at)| at <= position) {
                pending.pop();
            }
            block.may_be_empty =
                !pending.is_empty() || position < count && flow.innermost(position).is_some();
            while let Some((_, at)) = awaited.next_if(|&(from, _)| from <= position) {
                pending.push(Reverse(at));
            }
            block.next_join = pending.peek().map(|&Reverse(at)| at);
        }
    }

    /// Answers whether the block can run with no lane in it.
    pub fn begin_block(&mut self, position: usize, code: &mut Code) -> bool {
        let block = &mut self.blocks[position];
        block.start = code.insts.len() as u32;
        match (block.awaited_from, block.next_join) {
            (None, _) => {}
            (_, None) => code.insts.push(Inst::join(code.lanes, block.start + 1)),
            (_, Some(next)) => {
                self.unresolved.push(code.insts.len());
                code.insts.push(Inst::join(code.lanes, next as u32));
            }
        }
        block.may_be_empty
    }

    pub fn end_block(&mut self, position: usize, code: &mut Code) {
        let block = &self.blocks[position];
        for goto in &block.gotos {
            let inst = match goto.to > position {
                true => Inst::goto(
                    code.lanes,
                    block.next_join.unwrap_or(goto.to) as u32,
                    goto.to as u32,
                ),
                false => Inst::goto_back(code.lanes, position as u32 + 1, goto.to as u32),
            };
            code.forget_read_operands();
            self.unresolved.push(code.insts.len());
            code.insts.push(
                goto.predicate.map_or(inst, |Test { flag, invert }| inst.predicated(flag, invert)),
            );
        }
    }

    /// Begins the end of the thread, and resolves every branch.
    pub fn finish(mut self, code: &mut Code) {
        self.begin_block(self.blocks.len() - 1, code);
        for &index in &self.unresolved {
            if let Op::Branch(branch) = &mut code.insts[index].op {
                branch.jip = self.blocks[branch.jip as usize].start;
                if branch.kind.has_uip() {
                    branch.uip = self.blocks[branch.uip as usize].start;
                }
            }
        }
    }
}
