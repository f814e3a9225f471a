//! Copies the trips of a loop one after another, and folds each instruction as it is copied.

use crate::cfg::{edge_args, edges, jump_instead, map_edges, new_edge, target};
use crate::editor::Values;
use crate::optimize::fold::{Folded, Folder};
use crate::optimize::shape::{Exit, Shape};
use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, Opcode, Value};
use genlift_dialect::constant_bits;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A copied branch, and one of its edges that still leads to a block of the original.
type Pending = (Inst, usize);

pub(super) struct Copier<'a> {
    shape: &'a Shape,
    folder: &'a mut Folder,
    /// The exit that no copy takes.
    passed: Exit,
    pending: FxHashMap<Block, SmallVec<[Pending; 2]>>,
    /// What stands for each value in the latest trip.
    values: FxHashMap<Value, Value>,
    /// The block of the latest trip that ends as each original does.
    copies: FxHashMap<Block, Block>,
}

impl<'a> Copier<'a> {
    /// The copies go on the edge `from`, which leads to the loop's header.
    pub fn new(shape: &'a Shape, folder: &'a mut Folder, from: Pending, passed: Exit) -> Self {
        let mut pending: FxHashMap<_, _> =
            shape.blocks.iter().map(|&block| (block, SmallVec::new())).collect();
        pending.entry(shape.header()).or_default().push(from);
        let (values, copies) = Default::default();
        Self { shape, folder, passed, pending, values, copies }
    }

    /// The edge from the latest trip to the header, unless every lane has left by then.
    pub fn onward(&self) -> Option<Pending> {
        self.pending.get(&self.shape.header())?.first().copied()
    }

    /// The copy of a value that `block` defines, and the block at whose end that copy holds.
    pub fn latest(&self, block: Block, value: Value) -> Option<(Block, Value)> {
        Some((*self.copies.get(&block)?, *self.values.get(&value)?))
    }

    pub fn copy_trip(&mut self, func: &mut Function) {
        self.values.clear();
        self.copies.clear();
        for &block in &self.shape.blocks {
            let Some(copy) = self.open(func, block) else { continue };
            self.copies.insert(block, copy);
            let mut next = func.layout.first_inst(block);
            while let Some(inst) = next {
                next = func.layout.next_inst(inst);
                self.copy_inst(func, inst, copy);
            }
        }
    }

    /// Where the copy of `block` goes, if anything leads to it.
    fn open(&mut self, func: &mut Function, block: Block) -> Option<Block> {
        let incoming = std::mem::take(self.pending.get_mut(&block)?);
        let args_of =
            |func: &Function, (branch, side): Pending| edge_args(func, edges(func, branch)[side]);
        let (first, params) = (*incoming.first()?, Values::from(func.dfg.block_params(block)));
        let mut same: SmallVec<[_; 8]> = args_of(func, first).into_iter().map(Some).collect();
        let is_reentered = self.shape.inner_headers.contains(&block);
        for &other in &incoming[1..] {
            let pairs = same.iter_mut().zip(args_of(func, other));
            pairs.for_each(|(known, arg)| *known = known.filter(|&known| known == arg));
        }
        if incoming.len() == 1 && !is_reentered && edges(func, first.0).len() == 1 {
            self.values.extend(params.into_iter().zip(same.into_iter().flatten()));
            let before = func.layout.inst_block(first.0);
            func.layout.remove_inst(first.0);
            return before;
        }
        let copy = func.dfg.make_block();
        func.layout.insert_block(copy, self.shape.header());
        for (param, same) in params.into_iter().zip(same) {
            let ty = func.dfg.value_type(param);
            let own = func.dfg.append_block_param(copy, ty);
            self.values.insert(param, same.filter(|_| !is_reentered).unwrap_or(own));
        }
        incoming.into_iter().for_each(|edge| redirect(func, edge, copy));
        Some(copy)
    }

    fn copy_inst(&mut self, func: &mut Function, inst: Inst, copy: Block) {
        let dfg = &mut func.stencil.dfg;
        let mut data = dfg.insts[inst].deep_clone(&mut dfg.value_lists);
        let rename = |arg| self.values.get(&arg).copied().unwrap_or(arg);
        data.map_values(
            &mut dfg.value_lists,
            &mut dfg.jump_tables,
            &mut dfg.exception_tables,
            rename,
        );
        if let &[result] = func.dfg.inst_results(inst) {
            match self.folder.fold(func, data, func.dfg.value_type(result)) {
                Folded::Value(value) => return self.values.extend([(result, value)]),
                Folded::Instruction(folded) => data = folded,
            }
        }
        let (clone, ty) = (func.dfg.make_inst(data), func.dfg.ctrl_typevar(inst));
        func.dfg.make_inst_results(clone, ty);
        func.layout.append_inst(clone, copy);
        let results = |inst| func.dfg.inst_results(inst).iter().copied();
        self.values.extend(results(inst).zip(results(clone)));

        let decided = match data {
            _ if inst == self.passed.0 => Some(1 - self.passed.1),
            InstructionData::Brif { opcode: Opcode::Brif, arg, .. } => {
                constant_bits(&func.dfg, arg).map(|bits| usize::from(bits == 0))
            }
            _ => None,
        };
        if let Some(side) = decided {
            jump_instead(func, clone, edges(func, clone)[side]);
        }
        for side in 0..edges(func, clone).len() {
            let to = target(func, edges(func, clone)[side]);
            match self.copies.get(&to).filter(|_| to != self.shape.header()) {
                Some(&inner_header) => redirect(func, (clone, side), inner_header),
                None => self.pending.get_mut(&to).into_iter().for_each(|it| it.push((clone, side))),
            }
        }
    }
}

pub(super) fn redirect(func: &mut Function, (branch, side): Pending, to: Block) {
    let mut sides = 0..;
    map_edges(func, branch, |func, edge| {
        if sides.next() == Some(side) { new_edge(func, to, &edge_args(func, edge)) } else { edge }
    });
}
