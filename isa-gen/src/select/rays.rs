//! The messages that hand a ray on.

use super::Selector;
use crate::mir::{Arg, Inst, Op, Order, Place};
use crate::payload::STACK_IDS_REGISTER;
use cranelift_codegen::ir::Value;
use genlift_asm::{Alu, Type};
use genlift_dialect::{RayOp, Space};

/// A request has the stack id above the level and the control, which are 0 for a new ray.
const STACK_ID_SHIFT: u32 = 16;
const STACK_ID_MASK: u32 = 0x7ff;

pub(super) const STACK_IDS: Arg = Arg::new(Place::Ids(STACK_IDS_REGISTER)).typed(Type::UW);

impl Selector<'_> {
    pub(super) fn hand_on_ray(&mut self, op: RayOp, args: &[Value]) -> Option<()> {
        let (op, payload) = match op {
            RayOp::Trace => {
                let id = self.alu(Alu::And, Type::UD, &[STACK_IDS, Arg::imm(STACK_ID_MASK)]);
                (Op::TraceRay, self.alu(Alu::Shl, Type::UD, &[id, Arg::imm(STACK_ID_SHIFT)]))
            }
            RayOp::Spawn => (Op::Spawn, self.addresses(Space::Global, args)?),
            RayOp::Release => (Op::Spawn, Arg::NULL),
            _ => return None,
        };
        self.insts.push(Inst::new(op, Arg::NULL, &[payload]).ordered(Order::Fence));
        Some(())
    }
}
