//! Registers that are named at run time: through `a0`, or in a list in `s0`.

use genlift_asm::message::Lengths;
use genlift_asm::{Descriptor, Op, Span, Storage, Target};

use super::Step;
use crate::Rule;
use crate::registers::{GATHERED, Registers};

/// The registers that an instruction reaches through `a0` or `s0`, this time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Indirect {
    pub read: Span,
    pub write: Span,
    pub listed: Listed,
}

impl Indirect {
    pub const EMPTY: Span = Span { storage: Storage::Grf, start: 0, end: 0 };
    pub const NONE: Self = Self { read: Self::EMPTY, write: Self::EMPTY, listed: Listed::NONE };
}

/// A descriptor has four bits for the length.
const MAX_REGISTERS: usize = 15;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Listed {
    numbers: [u8; MAX_REGISTERS],
    count: u8,
}

impl Listed {
    pub const NONE: Self = Self { numbers: [0; _], count: 0 };

    pub fn of(registers: &Registers, step: &Step) -> Result<Self, Rule> {
        let mut listed = Self::NONE;
        if let Op::Send(send) = step.inst.op
            && let Descriptor::Imm(desc) = send.desc
        {
            listed.count = Lengths::of(desc, 0).src0;
        }
        for (at, number) in (step.src[0].start..).zip(&mut listed.numbers[..listed.count.into()]) {
            let datum = registers.read(at, 1);
            if datum.undefined != 0 {
                return Err(Rule::Undefined("the list of a payload's registers"));
            }
            *number = datum.bits as u8;
        }
        Ok(listed)
    }

    pub fn spans(&self, target: Target) -> impl Iterator<Item = Span> {
        let size = target.facts().register_bytes;
        let starts = self.numbers[..self.count.into()].iter().map(move |&it| u16::from(it) * size);
        starts.map(move |start| Span { storage: Storage::Grf, start, end: start + size })
    }

    /// Copies the registers side by side, to [`GATHERED`].
    pub fn gather(&self, registers: &mut Registers, target: Target) -> Result<(), Rule> {
        let bytes = self.spans(target).flat_map(|span| (span.start..span.end).step_by(8));
        for (from, to) in bytes.zip((GATHERED..).step_by(8)) {
            if from >= registers.file_bytes {
                return Err(Rule::Message("a listed register is past the last one".into()));
            }
            registers.write(to, 8, registers.read(from, 8));
        }
        Ok(())
    }
}
