//! The messages that trace a ray or hand it on.

use super::Selector;
use crate::mir::{Arg, Inst, Op, Order, Place};
use crate::payload::STACK_IDS_REGISTER;
use cranelift_codegen::ir::Value;
use genlift_asm::{Alu, Type};
use genlift_dialect::{Input, RayInput, RayOp, Space};

/// A request has the stack id above the level and the control, which are 0 for a new ray.
const STACK_ID_SHIFT: u32 = 16;
const STACK_ID_MASK: u32 = 0x7ff;

pub(super) const STACK_IDS: Arg = Arg::new(Place::Ids(STACK_IDS_REGISTER)).typed(Type::UW);

impl Selector<'_> {
    pub(super) fn hand_on_ray(&mut self, op: RayOp, args: &[Value]) -> Option<()> {
        let (op, sources): (_, &[Arg]) = match op {
            RayOp::Trace | RayOp::Resume => {
                let id = self.alu(Alu::And, Type::UD, &[STACK_IDS, Arg::imm(STACK_ID_MASK)]);
                let mut request = self.alu(Alu::Shl, Type::UD, &[id, Arg::imm(STACK_ID_SHIFT)]);
                if let &[word] = args {
                    let word = self.raw(word);
                    request = self.alu(Alu::Or, Type::UD, &[request, word]);
                }
                (Op::TraceRay, &[request])
            }
            RayOp::TraceQuery => {
                let globals = self.payload.locate(Input::Ray(RayInput::QueryGlobals));
                let Some(Place::CrossThread(byte)) = globals else { return None };
                let [low, high] = [byte, byte + 4].map(|byte| Arg::new(Place::CrossThread(byte)));
                let word = self.raw(*args.first()?);
                (Op::TraceQuery, &[self.in_lanes(word), low, high])
            }
            RayOp::Spawn => (Op::Spawn, &[self.addresses(Space::Global, args)?]),
            RayOp::Release => (Op::Spawn, &[Arg::NULL]),
            _ => return None,
        };
        self.insts.push(Inst::new(op, Arg::NULL, sources).ordered(Order::Fence));
        Some(())
    }
}
