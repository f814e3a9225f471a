//! Block parameters and terminators.

use super::{Selector, is_legal};
use crate::Error;
use crate::mir::{Exit, Place};
use cranelift_codegen::ir::{Block, BlockCall, InstructionData, Opcode, types};
use smallvec::SmallVec;

impl Selector<'_> {
    pub(super) fn create_params(&mut self) -> Result<(), Error> {
        for (position, &block) in self.flow.order.iter().enumerate().skip(1) {
            for &param in self.dfg.block_params(block) {
                let ty = self.dfg.value_type(param);
                if !is_legal(ty) {
                    return Err(Error::Unsupported(format!(
                        "in the back end, a parameter of type {ty}"
                    )));
                }
                self.origin = Some(param);
                self.scalar = self.uniformity.is_uniform(param);
                let reg = self.new_reg_in(self.bank_for(ty));
                self.program.blocks[position].params.extend(reg.reg());
                self.held[param] = reg.into();
            }
        }
        Ok(())
    }

    pub(super) fn forget_copies(&mut self) {
        self.forget_constants();
        self.rebanked.clear();
        self.first_lanes.clear();
        self.tests.clear();
        self.zeros = None;
    }

    pub(super) fn enter(&mut self, position: usize, block: Block) {
        self.position = position;
        self.forget_copies();
        self.made.drain(..).for_each(|value| self.makers[value] = None.into());
        for &param in self.dfg.block_params(block).iter().filter(|_| position > 0) {
            self.define(param, self.held[param]);
        }
    }

    pub(super) fn exit(&mut self, data: InstructionData) -> Option<()> {
        let target = |edge: BlockCall| self.flow.position(edge.block(&self.dfg.value_lists));
        self.program.blocks[self.position].exit = match data {
            InstructionData::Jump { destination, .. } => {
                let to = target(destination);
                Exit::Jump(to, self.pass_arguments(destination))
            }
            InstructionData::Brif { arg, blocks, .. } => {
                let targets = blocks.map(target);
                let test = self.condition(arg)?;
                Exit::Branch(test.flag, test.predicate, targets)
            }
            _ if data.opcode() == Opcode::Return => Exit::Return,
            _ => return None,
        };
        Some(())
    }

    fn pass_arguments(&mut self, edge: BlockCall) -> SmallVec<[Place; 4]> {
        let dfg = self.dfg;
        let params = dfg.block_params(edge.block(&dfg.value_lists));
        let values = edge.args(&dfg.value_lists).filter_map(|arg| arg.as_value());
        let pass = |(&param, value)| {
            self.origin = Some(param);
            self.scalar = self.uniformity.is_uniform(param);
            if dfg.value_type(param) == types::F16 { self.held(value).arg } else { self.raw(value) }
                .place
        };
        params.iter().zip(values).map(pass).collect()
    }
}
