//! Block parameters and terminators.

use super::{Selector, is_legal};
use crate::Error;
use crate::mir::{Arg, Exit, Inst, Op, Place};
use cranelift_codegen::ir::{Block, BlockCall, InstructionData, Opcode};
use genlift_asm::{Alu, Type};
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
                let reg = self.new_reg(self.uniformity.is_uniform(param));
                self.program.blocks[position].params.extend(reg.lanes());
                self.held[param] = reg.into();
            }
        }
        Ok(())
    }

    pub(super) fn enter(&mut self, position: usize, block: Block) {
        self.position = position;
        self.constants.clear();
        (self.zeros, self.flag) = (None, None);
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
                Exit::Branch(self.condition(arg)?, targets)
            }
            _ if data.opcode() == Opcode::Return => Exit::Return,
            _ => return None,
        };
        Some(())
    }

    /// Sets the uniform parameters, and answers the arguments for the per-lane ones.
    fn pass_arguments(&mut self, edge: BlockCall) -> SmallVec<[crate::mir::Reg; 4]> {
        let dfg = self.dfg;
        let params = dfg.block_params(edge.block(&dfg.value_lists));
        let mut lanes = SmallVec::new();
        let mut moves = SmallVec::<[(Arg, Arg); 4]>::new();
        for (&param, value) in
            params.iter().zip(edge.args(&dfg.value_lists).filter_map(|arg| arg.as_value()))
        {
            self.origin = Some(param);
            self.scalar = self.uniformity.is_uniform(param);
            let mut arg = self.raw(value);
            if !self.scalar {
                lanes.extend(self.in_lanes(arg).lanes());
                continue;
            }
            // The moves are simultaneous, so one must not read what an earlier one has written.
            if moves.iter().any(|(written, _)| written.place == arg.place) {
                arg = self.emit(Op::Alu(Alu::Mov), Type::UD, &[arg]);
            }
            moves.push((self.held[param].arg, arg));
        }
        let needed = moves.into_iter().filter(|(dst, src)| dst != src && dst.place != Place::Null);
        self.insts.extend(needed.map(|(dst, src)| Inst::mov(dst, src)));
        lanes
    }
}
