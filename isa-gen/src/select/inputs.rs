//! What a kernel starts with: its inputs and its stack slots.

use super::{Selector, is_legal};
use crate::Error;
use crate::mir::{Arg, Half, Op, Place};
use cranelift_codegen::ir::{Value, ValueDef};
use genlift_asm::{Alu, Type};
use genlift_dialect::{Builtin, Input, RayInput};

impl Selector<'_> {
    pub(super) fn read_inputs(&mut self) -> Result<(), Error> {
        let params = self.flow.order.first().map_or(&[][..], |&entry| self.dfg.block_params(entry));
        for (&param, &input) in params.iter().zip(&self.kernel.interface.inputs) {
            let ty = self.dfg.value_type(param);
            // Only `isplit` can read these.
            if !is_legal(ty) {
                continue;
            }
            let mov = Op::Alu(Alu::Mov);
            let arg =
                match (input, self.payload.locate(input).map(|at| Arg::new(Place::Payload(at)))) {
                    (Input::Builtin(Builtin::LocalId(axis)), _) => self.emit_as(
                        false,
                        mov,
                        Type::UD,
                        &[Arg::new(Place::Words(1 + axis as u8)).typed(Type::UW)],
                    ),
                    (Input::Builtin(Builtin::SubgroupLane), _) => {
                        self.emit_as(false, Op::LaneIndex, Type::UD, &[])
                    }
                    (Input::Builtin(Builtin::SubgroupSize), _) => {
                        self.emit_as(true, Op::LaneCount, Type::UD, &[])
                    }
                    (Input::Ray(RayInput::StackId), _) => {
                        self.emit_as(false, mov, Type::UD, &[super::rays::STACK_IDS])
                    }
                    (Input::Ray(RayInput::Subslice), _) => {
                        self.emit_as(true, Op::Subslice, Type::UD, &[])
                    }
                    (_, Some(arg)) if ty.bytes() == 4 => arg,
                    (_, Some(arg)) => self.emit_as(
                        true,
                        mov,
                        Type::UD,
                        &[arg.typed(super::integer::read_as(ty, false))],
                    ),
                    (_, None) => {
                        return Err(Error::Unsupported(format!(
                            "in the back end, the input `{input}`"
                        )));
                    }
                };
            self.held[param] = arg.into();
        }
        Ok(())
    }

    /// The halves of a 64-bit input.
    pub(super) fn split_input(&mut self, whole: Value, halves: &[Value]) -> Option<()> {
        let ValueDef::Param(block, index) = self.dfg.value_def(whole) else { return None };
        let &input =
            self.kernel.interface.inputs.get(index).filter(|_| self.flow.position(block) == 0)?;
        for (&value, (half, offset)) in halves.iter().zip([(Half::Low, 0), (Half::High, 4)]) {
            let arg = match input {
                Input::Data(section) => self.emit(Op::DataAddress(section, half), Type::UD, &[]),
                _ => Arg::new(Place::Payload(self.payload.locate(input)? + offset)),
            };
            self.define(value, arg.into());
        }
        Some(())
    }

    /// Gives an offset to each slot whose address is still taken.
    pub(super) fn lay_out_stack_slots(&mut self) -> Result<(), Error> {
        let func = &self.kernel.body.func;
        let mut used = cranelift_entity::EntitySet::new();
        if !func.sized_stack_slots.is_empty() {
            let insts = self.flow.order.iter().flat_map(|&block| func.layout.block_insts(block));
            used.extend(insts.filter_map(|inst| self.dfg.insts[inst].stack_slot()));
        }
        let mut end = 0u64;
        for (slot, data) in func.sized_stack_slots.iter().filter(|&(slot, _)| used.contains(slot)) {
            let start = end.next_multiple_of(1 << data.align_shift.clamp(2, 31));
            self.slot_offsets[slot] = start as u32;
            end = start + u64::from(data.size);
        }
        self.program.private_bytes = u32::try_from(end.next_multiple_of(4))
            .map_err(|_| Error::Limit(format!("the kernel needs {end} bytes of private memory")))?;
        self.private_base = self.emit_as(false, Op::PrivateBase, Type::UD, &[]);
        Ok(())
    }
}
