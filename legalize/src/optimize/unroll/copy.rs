//! Copies the trips of a loop one after another, and folds each instruction as it is copied.

use crate::cfg::{edge_args, edges, jump_instead, new_edge, set_edge, target};
use crate::editor::Values;
use crate::operation::Operation;
use crate::optimize::rules::{Folded, simplify};
use crate::optimize::shape::{Exit, Shape};
use cranelift_codegen::ir::types::INVALID;
use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, Opcode, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use genlift_dialect::build::Constants;
use genlift_dialect::constant_bits;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A copied branch, and one of its edges that still leads to a block of the original.
type Pending = (Inst, usize);

/// What the copiers of one function share.
#[derive(Default)]
pub(super) struct Tables {
    constants: Constants,
    /// What stands for each of the loop's values in the latest trip that has defined it.
    values: SecondaryMap<Value, PackedOption<Value>>,
    /// The copies in blocks that each trip runs.
    available: FxHashMap<Operation, Value>,
}

pub(super) struct Copier<'a> {
    shape: &'a Shape,
    tables: &'a mut Tables,
    /// The exit that no copy takes.
    passed: Exit,
    pending: FxHashMap<Block, SmallVec<[Pending; 2]>>,
    /// The block of the latest trip that ends as each original does.
    copies: FxHashMap<Block, Block>,
}

impl<'a> Copier<'a> {
    /// The copies go on the edge `from`, which leads to the loop's header.
    pub fn new(shape: &'a Shape, tables: &'a mut Tables, from: Pending, passed: Exit) -> Self {
        let mut pending: FxHashMap<_, _> =
            shape.blocks.iter().map(|&block| (block, SmallVec::new())).collect();
        pending.entry(shape.header()).or_default().push(from);
        Self { shape, tables, passed, pending, copies: FxHashMap::default() }
    }

    /// Leaves the tables ready for another loop.
    pub fn finish(self, func: &Function) {
        self.tables.available.clear();
        let params = self.shape.blocks.iter().flat_map(|&block| func.dfg.block_params(block));
        let results = self.shape.insts(func).flat_map(|inst| func.dfg.inst_results(inst));
        params.chain(results).for_each(|&value| self.tables.values[value] = None.into());
    }

    fn rename(&mut self, original: Value, copy: Value) {
        self.tables.values[original] = copy.into();
    }

    /// The edge from the latest trip to the header, unless every lane has left by then.
    pub fn onward(&self) -> Option<Pending> {
        self.pending.get(&self.shape.header())?.first().copied()
    }

    /// The copy of a value that `block` defines, and the block at whose end that copy holds.
    pub fn latest(&self, block: Block, value: Value) -> Option<(Block, Value)> {
        Some((*self.copies.get(&block)?, self.tables.values[value].expand()?))
    }

    pub fn copy_trip(&mut self, func: &mut Function) {
        self.copies.clear();
        for (&block, &is_always_run) in self.shape.blocks.iter().zip(&self.shape.is_always_run) {
            let Some(copy) = self.open(func, block) else { continue };
            self.copies.insert(block, copy);
            let mut next = func.layout.first_inst(block);
            while let Some(inst) = next {
                next = func.layout.next_inst(inst);
                self.copy_inst(func, inst, copy, is_always_run);
            }
        }
    }

    /// Where the copy of `block` goes, if anything leads to it.
    fn open(&mut self, func: &mut Function, block: Block) -> Option<Block> {
        let incoming = std::mem::take(self.pending.get_mut(&block)?);
        let args_of =
            |func: &Function, (branch, side): Pending| edge_args(func, edges(func, branch)[side]);
        let (first, params) =
            (*incoming.first()?, Values::from_slice(func.dfg.block_params(block)));
        let mut same: SmallVec<[_; 8]> = args_of(func, first).into_iter().map(Some).collect();
        let is_reentered = self.shape.inner_headers.contains(&block);
        for &other in &incoming[1..] {
            let pairs = same.iter_mut().zip(args_of(func, other));
            pairs.for_each(|(known, arg)| *known = known.filter(|&known| known == arg));
        }
        if incoming.len() == 1 && !is_reentered && edges(func, first.0).len() == 1 {
            params
                .into_iter()
                .zip(same.into_iter().flatten())
                .for_each(|(param, arg)| self.rename(param, arg));
            let before = func.layout.inst_block(first.0);
            func.layout.remove_inst(first.0);
            return before;
        }
        let copy = func.dfg.make_block();
        func.layout.insert_block(copy, self.shape.header());
        for (param, same) in params.into_iter().zip(same) {
            let ty = func.dfg.value_type(param);
            let own = func.dfg.append_block_param(copy, ty);
            self.rename(param, same.filter(|_| !is_reentered).unwrap_or(own));
        }
        incoming.into_iter().for_each(|edge| redirect(func, edge, copy));
        Some(copy)
    }

    fn copy_inst(&mut self, func: &mut Function, inst: Inst, copy: Block, is_always_run: bool) {
        let dfg = &mut func.stencil.dfg;
        let mut data = dfg.insts[inst].deep_clone(&mut dfg.value_lists);
        let rename = |arg| self.tables.values[arg].expand().unwrap_or(arg);
        data.map_values(
            &mut dfg.value_lists,
            &mut dfg.jump_tables,
            &mut dfg.exception_tables,
            rename,
        );
        let mut operation = None;
        if let (&[result], false) = (func.dfg.inst_results(inst), data.opcode().is_call()) {
            let ty = func.dfg.value_type(result);
            data = match simplify(func, &mut self.tables.constants, data, ty) {
                Folded::Value(value) => return self.rename(result, value),
                Folded::Instruction(data) => data,
                Folded::Same => data,
            };
            // An inner loop's body can be copied after what follows that loop.
            if is_always_run || self.shape.inner_headers.is_empty() {
                operation = Operation::of(&data, ty, &func.dfg.value_lists);
            }
            if let Some(&earlier) = operation.and_then(|it| self.tables.available.get(&it)) {
                return self.rename(result, earlier);
            }
        }
        // A rule can change which type controls the instruction.
        let clone = func.dfg.make_inst(data);
        let ty = match data.opcode().constraints().requires_typevar_operand() {
            true => func.dfg.ctrl_typevar(clone),
            false => {
                func.dfg.inst_results(inst).first().map_or(INVALID, |&it| func.dfg.value_type(it))
            }
        };
        func.dfg.make_inst_results(clone, ty);
        func.layout.append_inst(clone, copy);
        for (&result, &own) in func.dfg.inst_results(inst).iter().zip(func.dfg.inst_results(clone))
        {
            self.rename(result, own);
            if let Some(operation) = operation.filter(|_| is_always_run) {
                self.tables.available.insert(operation, own);
            }
        }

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
    let edge = new_edge(func, to, &edge_args(func, edges(func, branch)[side]));
    set_edge(func, branch, side, edge);
}
