//! What a kernel starts with: its inputs and its stack slots.

use super::{Form, Held, Selector, is_legal};
use crate::Error;
use crate::mir::{Arg, Half, Op, Place};
use crate::payload::THREAD_NUMBER_BYTE;
use cranelift_codegen::ir::{self, Value, ValueDef};
use genlift_asm::{Alu, Type};
use genlift_dialect::operands::used_stack_slots;
use genlift_dialect::{Axis, Builtin, Input, ParamKind, RayInput};

fn local_id(axis: Axis) -> Arg {
    Arg::new(Place::Ids(1 + axis as u8)).typed(Type::UW)
}

impl Selector<'_> {
    pub(super) fn read_inputs(&mut self) -> Result<(), Error> {
        let params = self.flow.order.first().map_or(&[][..], |&entry| self.dfg.block_params(entry));
        for (&param, &input) in params.iter().zip(&self.kernel.interface.inputs) {
            let ty = self.dfg.value_type(param);
            // Only `isplit` can read these.
            if !is_legal(ty) {
                continue;
            }
            self.origin = Some(param);
            self.held[param] = self.read_input(input, ty).ok_or_else(|| {
                Error::Unsupported(format!("in the back end, the input `{input}`"))
            })?;
        }
        Ok(())
    }

    fn read_input(&mut self, input: Input, ty: ir::Type) -> Option<Held> {
        use Builtin::*;
        let mov = Op::Alu(Alu::Mov);
        let mut narrow = |uniform, op, sources: &[Arg]| {
            Held::with_form(self.emit_as(uniform, op, Type::UD, sources), Form::ZeroExtended)
        };
        match input {
            Input::Builtin(LocalId(axis)) => return Some(narrow(false, mov, &[local_id(axis)])),
            Input::Builtin(SubgroupLane) => return Some(narrow(false, Op::LaneIndex, &[])),
            Input::Builtin(SubgroupSize) => return Some(narrow(true, Op::LaneCount, &[])),
            Input::Builtin(SubgroupId) => {
                return Some(narrow(
                    true,
                    mov,
                    &[Arg::new(Place::Header(THREAD_NUMBER_BYTE)).typed(Type::UB)],
                ));
            }
            Input::Ray(RayInput::StackId) => {
                return Some(narrow(false, mov, &[super::rays::STACK_IDS]));
            }
            Input::Ray(RayInput::Subslice) => return Some(narrow(true, Op::Subslice, &[])),
            Input::Ray(RayInput::FirstSyncStack) => {
                return Some(narrow(true, Op::FirstSyncStack, &[]));
            }
            _ => {}
        }
        let arg = Arg::new(self.payload.locate(input)?);
        let is_local = |param| {
            matches!(
                self.kernel.interface.param(param).map(|param| param.kind),
                Some(ParamKind::Local { .. })
            )
        };
        Some(match input {
            Input::Builtin(LocalSize(_) | EnqueuedLocalSize(_)) => {
                Held::with_form(arg, Form::ZeroExtended)
            }
            Input::Argument { param, .. } if is_local(param) && self.payload.local_bytes > 0 => {
                self.emit_as(
                    true,
                    Op::Alu(Alu::Add),
                    Type::UD,
                    &[arg, Arg::imm(self.payload.local_bytes)],
                )
                .into()
            }
            _ if ty.bytes() == 4 => arg.into(),
            _ => self
                .emit_as(true, mov, Type::UD, &[arg.typed(super::integer::read_as(ty, false))])
                .into(),
        })
    }

    fn input_of(&self, value: Value) -> Option<Input> {
        let ValueDef::Param(block, index) = self.dfg.value_def(value) else { return None };
        self.kernel.interface.inputs.get(index).copied().filter(|_| self.flow.position(block) == 0)
    }

    /// `value` where the thread got it, if it is a local id.
    pub(super) fn as_local_id(&self, value: Value) -> Option<Arg> {
        if let Input::Builtin(Builtin::LocalId(axis)) = self.input_of(value)? {
            Some(local_id(axis))
        } else {
            None
        }
    }

    /// The halves of a 64-bit input.
    pub(super) fn split_input(&mut self, whole: Value, halves: &[Value]) -> Option<()> {
        let input = self.input_of(whole)?;
        for (&value, (half, offset)) in halves.iter().zip([(Half::Low, 0), (Half::High, 4)]) {
            let arg = match input {
                Input::Data(section) => self.emit(Op::DataAddress(section, half), Type::UD, &[]),
                _ => Arg::new(match self.payload.locate(input)? {
                    Place::Header(byte) => Place::Header(byte + offset),
                    Place::CrossThread(byte) => Place::CrossThread(byte + offset),
                    _ => return None,
                }),
            };
            self.define(value, arg.into());
        }
        Some(())
    }

    /// Gives an offset to each slot whose address is still taken.
    pub(super) fn lay_out_stack_slots(&mut self) -> Result<(), Error> {
        let func = &self.kernel.body.func;
        let used = used_stack_slots(func, self.flow.order.iter().copied());
        let mut end = u64::from(self.program.callees.private_bytes);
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
