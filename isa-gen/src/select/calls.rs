//! Both sides of a call. Every value goes as a dword for each lane.

use super::Selector;
use crate::mir::{Arg, Inst, Op, Order};
use cranelift_codegen::ir::Value;
use genlift_dialect::CallOp;

impl Selector<'_> {
    pub(super) fn call(&mut self, op: CallOp, args: &[Value], results: &[Value]) -> Option<()> {
        self.scalar = false;
        for (place, &arg) in (0..).zip(args) {
            let pass = Inst::new(Op::Pass(place), Arg::NULL, &[self.raw(arg)]);
            self.insts.push(pass.ordered(Order::Fence));
        }
        if let CallOp::Call(subroutine) = op {
            let registers = self.demands.get(usize::from(subroutine))?.lane_registers;
            let call = Inst::new(Op::Call { subroutine, registers }, Arg::NULL, &[]);
            self.insts.push(call.ordered(Order::Fence));
            // What is kept at hand for later would have to be kept out of the callee's way.
            self.forget_copies();
        }
        for (place, &result) in (0..).zip(results) {
            if self.uses.counts[result] > 0 {
                self.origin = Some(result);
                let taken = self.new_reg(false);
                self.insts.push(Inst::new(Op::Take(place), taken, &[]).ordered(Order::Fence));
                self.define(result, taken.into());
            }
        }
        Some(())
    }
}
