//! The loops that can be copied, and how often they run.

use crate::cfg::{edge_args, edges, exits, target};
use crate::optimize::evaluate::evaluate_address;
use crate::optimize::flow::{Flow, Loop};
use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, Opcode, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::{Body, Intrinsic, UnrollHint};
use smallvec::SmallVec;

/// A branch, and which of its edges leaves the loop.
pub(super) type Exit = (Inst, usize);

/// A reducible loop with one way round.
pub(super) struct Shape {
    /// In reverse postorder, so the header is first.
    pub blocks: Vec<Block>,
    /// Whether each trip that goes round runs each of those once.
    pub is_always_run: Vec<bool>,
    /// The headers of the loops within it.
    pub inner_headers: SmallVec<[Block; 2]>,
    /// The jump into the loop.
    pub entry: Inst,
    /// The branch that goes round, and its edge.
    pub latch: Inst,
    pub back: BlockCall,
    /// The exits that each trip comes to.
    pub tests: SmallVec<[Exit; 2]>,
    pub exit_count: usize,
    pub hint: Option<(Inst, UnrollHint)>,
}

/// The most trips that a loop makes.
pub(super) struct Count {
    /// The exit that is taken then.
    pub exit: Exit,
    /// How often it goes back to its head.
    pub repeats: usize,
    /// The header's parameters that are known on every trip.
    pub counters: SmallVec<[Value; 2]>,
}

/// Each loop that has fewer than `depth` levels of loops within it, inner ones first.
pub(super) fn shapes(body: &Body, flow: &Flow, depth: usize) -> Vec<(Loop, Shape)> {
    let (mut members, mut too_deep) = (SecondaryMap::<Loop, Vec<Block>>::new(), EntitySet::new());
    for &block in &flow.dominance.order {
        flow.loops.around(block).take(depth).for_each(|lp| members[lp].push(block));
        if flow.loops.headed_by(block).is_some() {
            too_deep.extend(flow.loops.around(block).skip(depth));
        }
    }
    let mut loops: Vec<_> = flow.loops.all().filter(|&lp| !too_deep.contains(lp)).collect();
    loops.sort_by_key(|&lp| std::cmp::Reverse(flow.loops.depth(flow.loops.header(lp))));
    let shape = |lp| Some((lp, Shape::of(body, flow, lp, std::mem::take(&mut members[lp]))?));
    loops.into_iter().filter_map(shape).collect()
}

impl Shape {
    fn of(body: &Body, flow: &Flow, lp: Loop, blocks: Vec<Block>) -> Option<Self> {
        let (func, header) = (&body.func, *blocks.first()?);
        let (mut back, mut out) = (SmallVec::<[_; 2]>::new(), SmallVec::<[_; 2]>::new());
        let (mut seen, mut inner_headers) = (EntitySet::new(), SmallVec::new());
        for &block in &blocks {
            seen.insert(block);
            let branch = func.layout.last_inst(block)?;
            // A copy would share the table.
            if func.dfg.insts[branch].opcode() == Opcode::BrTable {
                return None;
            }
            for (side, &edge) in exits(func, block).iter().enumerate() {
                match target(func, edge) {
                    to if to == header => back.push((block, edge)),
                    to if !flow.loops.is_in_loop(to, lp) => out.push((block, (branch, side))),
                    to if !seen.contains(to) => {}
                    to if flow.dominance.dominates(to, block) => inner_headers.push(to),
                    _ => return None,
                }
            }
        }
        let [(latch, back)] = back[..] else { return None };
        let is_always_reached = |block| {
            flow.loops.innermost(block) == Some(lp) && flow.dominance.dominates(block, latch)
        };
        let tests = out.iter().filter(|exit| is_always_reached(exit.0)).map(|exit| exit.1);
        let hint = func.layout.block_insts(header).find_map(|inst| match body.intrinsic(inst)? {
            Intrinsic::Unroll(hint) => Some((inst, hint)),
            _ => None,
        });
        let entry = func.layout.last_inst(flow.preheader(lp)?)?;
        let (tests, exit_count) = (tests.collect(), out.len());
        let is_always_run = blocks.iter().map(|&block| is_always_reached(block)).collect();
        let latch = func.layout.last_inst(latch)?;
        Some(Self {
            blocks,
            is_always_run,
            inner_headers,
            entry,
            latch,
            back,
            tests,
            exit_count,
            hint,
        })
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn insts<'a>(&'a self, func: &'a Function) -> impl Iterator<Item = Inst> + 'a {
        self.blocks.iter().flat_map(|&block| func.layout.block_insts(block))
    }

    /// Runs the loop's counters, for at most `limit` repeats.
    pub fn count(&self, func: &Function, limit: usize) -> Option<Count> {
        let (dfg, params) = (&func.dfg, func.dfg.block_params(self.header()));
        let (first, next) =
            (edge_args(func, *edges(func, self.entry).first()?), edge_args(func, self.back));
        let mut known: SmallVec<[_; 4]> = params
            .iter()
            .zip(first)
            .map(|(&param, arg)| (param, evaluate_address(dfg, arg, &[])))
            .collect();
        let mut steps: SmallVec<[_; 4]> = params.iter().copied().zip(next).collect();
        let mut tests = self.tests.clone();
        for repeats in 0..=limit {
            let mut is_known = known.iter().map(|(_, bits)| bits.is_some());
            steps.retain(|_| is_known.next() == Some(true));
            known.retain(|(_, bits)| bits.is_some());
            let taken = |&(branch, _): &Exit| {
                Some(usize::from(
                    evaluate_address(dfg, *dfg.inst_args(branch).first()?, &known)?.number()? == 0,
                ))
            };
            if let Some(&exit) = tests.iter().find(|exit| taken(exit) == Some(exit.1)) {
                let counters = known.iter().map(|&(param, _)| param).collect();
                return Some(Count { exit, repeats, counters });
            }
            tests.retain(|exit| taken(exit).is_some());
            if tests.is_empty() {
                break;
            }
            known = steps
                .iter()
                .map(|&(param, arg)| (param, evaluate_address(dfg, arg, &known)))
                .collect();
        }
        None
    }
}
