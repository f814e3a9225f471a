//! Calls, and the subroutines after the end of the thread.
//!
//! As in IGC's code, nothing is in flight at a `call` or a `ret`, so neither side waits for the other.

use super::Emitter;
use genlift_asm::{Branch, BranchKind, Inst, Op, Operand, SyncFn};

impl Emitter<'_> {
    pub(super) fn passed(&self, number: u8) -> Operand {
        self.file.passed(number).from_lane(self.part.first)
    }

    fn transfer(&mut self, inst: Inst) {
        self.code.forget_read_operands();
        self.code.insts.extend([Inst::sync(SyncFn::AllWrite).unmasked(), inst]);
        (self.has_active_flag, self.last_factor) = (false, None);
    }

    /// The target is the subroutine's number, until `subroutines` has placed it.
    pub(super) fn call(&mut self, number: u16) {
        let Some(callee) = &self.functions.subroutines[usize::from(number)] else { return };
        let mut call = Inst::branch(BranchKind::Call, self.file.lanes, number.into(), 0);
        call.dst = self.file.link(callee.depth);
        self.transfer(call);
    }

    pub(super) fn subroutines(&mut self) {
        let (mut starts, sources) = (Vec::new(), self.code.sources.take());
        for subroutine in &self.functions.subroutines {
            starts.push(self.code.insts.len() as u32);
            let Some(subroutine) = subroutine else { continue };
            self.function(&subroutine.function);
            let mut back = Inst::branch(BranchKind::Ret, self.file.lanes, 0, 0);
            back.src[0] = self.file.link(subroutine.depth);
            self.transfer(back);
        }
        // Those are instructions of the kernel's own function.
        self.code.sources = sources;
        for inst in self.code.insts.iter_mut().filter(|_| !starts.is_empty()) {
            if let Op::Branch(Branch { kind: BranchKind::Call, jip, .. }) = &mut inst.op {
                *jip = starts[*jip as usize];
            }
        }
    }
}
