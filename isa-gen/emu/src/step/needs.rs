//! What the scoreboard needs to know of an instruction.

use genlift_asm::message::Message;
use genlift_asm::{
    Base, Effects, Flag, Inst, Op, Pipe, Sfid, Span, Storage, SyncFn, Target, Token, WaitPipe,
};

use crate::registers::CHUNK;

/// Cycles from the end of an instruction's issue to its result.
pub mod latency {
    pub const IN_ORDER: u32 = 10;
    pub const LONG: u32 = 14;
    pub const MATH: u32 = 20;
    pub const MATRIX: u32 = 24;
    pub const LOCAL: u32 = 30;
    pub const MEMORY: u32 = 200;
    pub const SAMPLER: u32 = 300;
    /// Until a message's payload has been read.
    pub const PAYLOAD: u32 = 10;
}

/// Sets of registers, for a quick first test. Registers 64 apart share a bit, and the accumulators
/// share those of the last registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Touched {
    pub reads: u64,
    pub writes: u64,
}

impl Touched {
    pub fn set(spans: &[Span]) -> u64 {
        let bits = |span: &Span| match span.storage {
            Storage::Grf => (span.start / CHUNK..span.end.div_ceil(CHUNK))
                .fold(0, |set, register| set | 1 << (register % 64)),
            Storage::Accumulator => 1 << 63,
            _ => 0,
        };
        spans.iter().map(bits).fold(0, |all, bits| all | bits)
    }

    pub fn may_conflict(self, other: Self) -> bool {
        self.writes & (other.reads | other.writes) | self.reads & other.writes != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Unit {
    Shared(Sfid),
    Maths,
    Matrices,
}

/// Requests to one unit, for the same lanes, have their sources read in order. IGC relies on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Queue {
    unit: Unit,
    exec_size: u8,
    first_lane: u8,
    no_mask: bool,
    predicate: Option<Flag>,
}

impl Queue {
    fn of(inst: &Inst) -> Option<Self> {
        let unit = match inst.op {
            Op::Send(send) => Unit::Shared(send.sfid),
            Op::Math(_) => Unit::Maths,
            Op::Dpas(_) => Unit::Matrices,
            _ => return None,
        };
        let &Inst { exec_size, first_lane, no_mask, .. } = inst;
        Some(Self {
            unit,
            exec_size,
            first_lane,
            no_mask,
            predicate: inst.predicate.map(|_| inst.flag),
        })
    }
}

#[derive(Debug)]
pub struct Dependencies {
    pub effects: Effects,
    pub touched: Touched,
    /// For each in-order pipe, the distance waited for, or 0.
    pub distances: [u8; Pipe::IN_ORDER.len()],
    /// The tokens whose sources are waited for, and those whose results are.
    pub source_waits: u32,
    pub result_waits: u32,
    pub latency: u32,
    pub queue: Option<Queue>,
}

impl Dependencies {
    pub fn new(target: Target, inst: &Inst) -> Self {
        let effects = inst.effects(target);
        let distances = Pipe::IN_ORDER.map(|(_, own)| {
            let counts = |pipe| match pipe {
                WaitPipe::Implied => [own, WaitPipe::All].contains(&inst.implied_wait_pipe(target)),
                named => named == own || named == WaitPipe::All,
            };
            inst.swsb.distance.filter(|it| counts(it.pipe)).map_or(0, |it| it.count)
        });
        let listed = if let Base::Imm(mask) = inst.src[0].base { mask } else { u32::MAX };
        let (mut source_waits, mut result_waits) = match inst.op {
            Op::Sync(SyncFn::AllRead) => (listed, 0),
            Op::Sync(SyncFn::AllWrite) => (0, listed),
            _ => (0, 0),
        };
        match inst.swsb.token {
            Some(Token::Src(id)) => source_waits |= 1 << id,
            Some(Token::Dst(id) | Token::Set(id)) => result_waits |= 1 << id,
            None => {}
        }
        let latency = match inst.op {
            Op::Math(_) => latency::MATH,
            Op::Dpas(_) => latency::MATRIX,
            Op::Send(send) => match (send.sfid, Message::decode(target, send, inst.exec_size)) {
                (Sfid::Sampler, _) => latency::SAMPLER,
                (Sfid::Slm | Sfid::Gateway, _) => latency::LOCAL,
                (_, Some(Message::Legacy(legacy))) if legacy.is_local() => latency::LOCAL,
                _ => latency::MEMORY,
            },
            _ if effects.pipe == Pipe::OutOfOrder => latency::MATH,
            _ if effects.pipe == Pipe::Long => latency::LONG,
            _ => latency::IN_ORDER,
        };
        let touched = match effects.serializes {
            true => Touched { reads: u64::MAX, writes: u64::MAX },
            false => Touched {
                reads: Touched::set(&effects.reads),
                writes: Touched::set(&effects.writes),
            },
        };
        Self {
            effects,
            touched,
            distances,
            source_waits,
            result_waits,
            latency,
            queue: Queue::of(inst).filter(|_| effects.pipe == Pipe::OutOfOrder),
        }
    }
}
