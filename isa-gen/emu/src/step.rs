//! Instructions, decoded once into what executing them needs.

use genlift_asm::message::{Lengths, Message};
use genlift_asm::{Arf, Base, Descriptor, Inst, Mode, Op, Operand};

use crate::alu::Plan;
use crate::scoreboard::Dependencies;
use crate::{Rule, registers};

/// Where the lanes of a directly named operand lie.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub start: u16,
    /// The size of an element.
    pub size: u8,
    /// Bytes from lane to lane, if they are evenly spaced.
    pub pitch: Option<u8>,
    /// A bit for each byte that a lane touches, from `start` on.
    pub bytes: u64,
}

impl Place {
    fn new(operand: &Operand, exec_size: u8) -> Result<Self, Rule> {
        let start = registers::offset_of(operand.base);
        let start = start.ok_or(Rule::Unsupported("this architecture register"))?;
        let size = operand.ty.bytes();
        let element = |lane| {
            let offset = u32::from(operand.region.element(lane)) * u32::from(size);
            ((1u64 << size) - 1).unbounded_shl(offset)
        };
        let is_register = matches!(operand.base, Base::Grf(_) | Base::Arf { .. });
        Ok(Self {
            start,
            size,
            pitch: operand
                .region
                .linear_stride(exec_size)
                .map(|stride| stride.saturating_mul(size)),
            bytes: (0..exec_size)
                .filter(|_| is_register)
                .map(element)
                .fold(0, |all, one| all | one),
        })
    }

    /// Packed elements in two registers.
    #[inline]
    pub fn row(start: u16, size: u8) -> Self {
        Self { start, size, pitch: Some(size), bytes: u64::MAX }
    }

    /// Those of `bytes` that belong to `lanes`, or all of them if the lanes are irregular.
    #[inline]
    pub fn bytes_of(&self, lanes: u32) -> u64 {
        let spread = |pitch: u8| {
            let bytes =
                lanes.to_le_bytes().into_iter().zip((0..64).step_by(8 * usize::from(pitch)));
            let table = &SPREAD[pitch.ilog2() as usize];
            bytes.fold(0, |all, (byte, shift)| all | table[usize::from(byte)] << shift)
        };
        self.bytes
            & match self.pitch {
                Some(1) => spread(1),
                Some(2) => spread(2),
                Some(4) => spread(4),
                Some(8) => spread(8),
                _ => u64::MAX,
            }
    }
}

/// For pitches of 1, 2, 4 and 8, each bit of a byte repeated so often.
static SPREAD: [[u64; 256]; 4] = {
    let (mut table, mut index) = ([[0; 256]; 4], 0);
    while index < 4 * 256 * 8 {
        let (log, byte, bit) = (index >> 11, index >> 3 & 255, index & 7);
        table[log][byte] |= ((byte as u64 >> bit & 1) * ((1 << (1 << log)) - 1)) << (bit << log);
        index += 1;
    }
    table
};

#[derive(Debug)]
pub struct Step {
    pub inst: Inst,
    pub dst: Place,
    pub src: [Place; 3],
    pub source_count: usize,
    /// A bit for each lane, counted from the first.
    pub lanes: u32,
    pub is_indirect: bool,
    /// It reads a register that mirrors the thread's state.
    pub reads_state: bool,
    pub message: Option<Message>,
    pub dependencies: Dependencies,
    pub slots: u32,
    pub writes_flag: bool,
    /// The accumulator that it writes besides its destination, if that is packed dwords.
    pub accumulator: Option<Place>,
    /// How to compute it quickly, if it is of a common kind.
    pub plan: Option<Plan>,
}

impl Step {
    pub fn new(mode: Mode, inst: &Inst) -> Result<Self, Rule> {
        let target = mode.target;
        inst.validate_in(mode).map_err(Rule::Illegal)?;
        let operands = || std::iter::once(&inst.dst).chain(inst.sources());
        let place = |operand| Place::new(operand, inst.exec_size);
        let (message, slots) = match inst.op {
            Op::Send(send) => match send.desc {
                Descriptor::Imm(desc) => {
                    let Lengths { src0, src1, response } =
                        Lengths::of(desc, send.src1_len.unwrap_or(0));
                    (
                        Message::decode(target, send, inst.exec_size),
                        u32::from(src0 + src1 + response),
                    )
                }
                Descriptor::Address(_) => (None, 1),
            },
            Op::Alu(_) | Op::Bfn(_) | Op::Math(_) => {
                let widest = operands().map(|operand| operand.ty.bytes()).fold(1, u8::max);
                (
                    None,
                    (u32::from(inst.exec_size) * u32::from(widest))
                        .div_ceil(target.facts().register_bytes.into()),
                )
            }
            _ => (None, 1),
        };
        let mut executed = *inst;
        // The elements of a vector immediate line up with the destination's bytes, not its lanes.
        for source in executed.src.iter_mut().filter(|source| source.ty.is_vector()) {
            *source =
                source.stride(inst.dst.region.vstride * inst.dst.ty.bytes() / source.ty.bytes());
        }
        let mut step = Self {
            inst: executed,
            dst: place(&inst.dst)?,
            src: [place(&inst.src[0])?, place(&inst.src[1])?, place(&inst.src[2])?],
            source_count: inst.sources().len(),
            lanes: u32::MAX >> (32 - inst.exec_size),
            is_indirect: operands().any(|operand| matches!(operand.base, Base::Indirect { .. })),
            reads_state: operands()
                .any(|o| o.is_arf(Arf::ChannelEnable) || o.is_arf(Arf::Timestamp)),
            message,
            dependencies: Dependencies::new(target, inst),
            slots,
            writes_flag: inst.writes_flag(),
            accumulator: inst
                .acc_write
                .then(|| Place::new(&inst.implicit_accumulator(), inst.exec_size).ok())
                .flatten()
                .filter(|it| it.size == 4 && (it.pitch == Some(4) || inst.exec_size == 1)),
            plan: None,
        };
        step.plan = Plan::new(&step);
        Ok(step)
    }

    /// Part of its descriptors is in `a0`, and says what it reads and writes.
    pub fn is_unresolved(&self) -> bool {
        matches!(self.inst.op, Op::Send(send) if !matches!(send.desc, Descriptor::Imm(_)) || send.src1_len.is_none())
    }
}
