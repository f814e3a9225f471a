//! The rules that Intel's and Mesa's compilers keep, and that genlift 0.1.0's binaries can break.

use super::Verdict;
use super::send::MAX_SAMPLER_REGISTERS;
use crate::message::{FenceScope, Flush, Message, SampleOp};
use crate::{Base, Inst, Mode, Op, Sfid, SyncFn, Target, Violation, WaitPipe};

/// Checks the first of `insts` as [`Inst::validate`] does, and against further rules that Intel's
/// and Mesa's compilers keep. Some concern the instructions that follow it.
pub fn validate_strictly(target: Target, insts: &[Inst]) -> Result<(), Violation> {
    target.mode().validate_strictly(insts)
}

impl Mode {
    /// As [`validate_strictly`], for a register file of any size.
    pub fn validate_strictly(self, insts: &[Inst]) -> Result<(), Violation> {
        let Some((inst, following)) = insts.split_first() else { return Ok(()) };
        let target = self.target;
        inst.validate_in(self)?;
        require!(
            inst.sources().len() < 3 || !inst.dst.is_null(),
            "a three-source instruction needs a register for its result"
        );
        let is_indirect = |source: &crate::Operand| matches!(source.base, Base::Indirect { .. });
        require!(
            !inst.sources().iter().any(is_indirect) || waits_for_previous(target, following),
            "the instruction after an indirect source must wait for it (Wa_16012061344)"
        );
        match inst.op {
            Op::Send(send) => Message::decode(target, send, inst.exec_size)
                .map_or(Ok(()), |message| check_message(target, message, inst.exec_size)),
            _ => Ok(()),
        }
    }
}

/// Whether the first instruction that does something waits for all before it, itself or through
/// a `sync.nop`. A branch need not: IGC puts a bare `while` after an indirect source.
fn waits_for_previous(target: Target, insts: &[Inst]) -> bool {
    let nops = insts.iter().take_while(|inst| inst.op == Op::Sync(SyncFn::Nop)).count();
    if insts.first().is_some_and(|inst| matches!(inst.op, Op::Branch(_))) {
        return true;
    }
    insts.iter().take(nops + 1).filter_map(|inst| inst.swsb.distance).any(|distance| {
        distance.count == 1 && (distance.pipe == WaitPipe::All || !target.facts().split_pipes)
    })
}

fn check_message(target: Target, message: Message, exec_size: u8) -> Verdict {
    match message {
        Message::Sample(sample) => {
            let lengths = message.lengths_on(target, exec_size);
            require!(
                lengths.src0 + lengths.src1 <= MAX_SAMPLER_REGISTERS,
                "a sampler message has at most 11 registers, with its header"
            );
            require!(
                sample.channels == 4
                    || !matches!(sample.op, SampleOp::Gather4 | SampleOp::Gather4C),
                "a gather returns all four texels"
            );
        }
        // The copy kernels in Intel's driver end with this one, which only waits for their writes.
        Message::Fence { unit: Sfid::Tgm, scope: FenceScope::Local, flush: Flush::None } => {}
        Message::Fence { unit: Sfid::Tgm, scope, flush } => {
            require!(
                flush == Flush::Evict && !matches!(scope, FenceScope::Group | FenceScope::Local),
                "a fence on images must evict, for the tile at least"
            );
        }
        _ => {}
    }
    Ok(())
}
