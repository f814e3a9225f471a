//! The rules that Intel's and Mesa's compilers keep, and that genlift 0.1.0's binaries can break.

use super::Verdict;
use super::send::MAX_SAMPLER_REGISTERS;
use crate::message::{FenceScope, Flush, Message};
use crate::{
    Alu, Base, Inst, Mode, Op, Operand, Sfid, SyncFn, Target, Violation, WaitPipe, Workaround,
};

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
        require!(
            inst.op != Op::Alu(Alu::Lzd)
                || !(inst.saturate || inst.src[0].negate || inst.src[0].abs),
            "lzd takes no modifier and cannot be saturated"
        );
        let is_indirect = |source: &crate::Operand| matches!(source.base, Base::Indirect { .. });
        require!(
            !target.facts().needs(Workaround::WaitAfterIndirect)
                || !inst.sources().iter().any(is_indirect)
                || waits_for_previous(target, following),
            "the instruction after an indirect source must wait for it (Wa_16012061344)"
        );
        require!(
            following.first().is_none_or(|next| !next.has_stale_factor(target, inst)),
            "an integer product must not follow another use of its packed second source (Wa_18035690555)"
        );
        require!(
            !target.facts().needs(Workaround::SpreadNarrowResults) || packs_simply(inst),
            "words are packed only from dwords that start where the result does"
        );
        match inst.op {
            Op::Send(send) => Message::decode(target, send, inst.exec_size)
                .map_or(Ok(()), |message| check_message(target, message, inst.exec_size)),
            _ => Ok(()),
        }
    }
}

impl Inst {
    /// Whether [`Workaround::FreshFactor`] wants an instruction between `previous` and this one.
    #[inline]
    pub fn has_stale_factor(&self, target: Target, previous: &Self) -> bool {
        let (facts, factor) = (target.facts(), self.src[1]);
        let register = |inst: &Self| match (inst.op, inst.src[1].base) {
            (Op::Alu(_) | Op::Bfn(_), Base::Grf(at)) => Some(at / facts.register_bytes),
            _ => None,
        };
        let completes = |inst: &Self| match inst.op {
            Op::Alu(Alu::Mul | Alu::Mac) => Some(false),
            Op::Alu(Alu::Macl | Alu::Mach) => Some(true),
            _ => None,
        };
        let is_packed = |inst: &Self| inst.src[1].region.linear_stride(inst.exec_size) == Some(1);
        completes(self).is_some()
            && facts.needs(Workaround::FreshFactor)
            && completes(previous)
                .is_none_or(|kind| Some(kind) == completes(self) && !is_packed(previous))
            && !factor.ty.is_float()
            && self.exec_size > 1
            && is_packed(self)
            && register(self).is_some_and(|own| register(previous) == Some(own))
    }
}

/// Whether narrow integers that are a dword apart reach a packed result in the one way that works.
fn packs_simply(inst: &Inst) -> bool {
    const HALF_REGISTER: u16 = 32;
    let step = |it: &Operand| it.region.linear_stride(inst.exec_size).map(|n| n * it.ty.bytes());
    let (Op::Alu(_), Base::Grf(to), Some(2)) = (inst.op, inst.dst.base, step(&inst.dst)) else {
        return true;
    };
    inst.sources().iter().all(|source| match (source.base, step(source)) {
        (Base::Grf(from), Some(4)) if source.ty.bytes() < 4 && !source.ty.is_float() => {
            inst.exec_size == 1 || from % (2 * HALF_REGISTER) / 4 == to % HALF_REGISTER / 2
        }
        _ => true,
    })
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
                sample.channels == 4 || !sample.op.is_gather(),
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
