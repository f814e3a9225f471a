//! Instructions, decoded once into what executing them needs.

use genlift_asm::message::{Lengths, Message};
use genlift_asm::{Alu, Arf, Base, Descriptor, Inst, Mode, Op, Operand, Sfid, Target};

use crate::registers::{LaneBits, Registers};
use crate::scoreboard::Dependencies;
use crate::send::Route;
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
    pub bytes: u128,
}

impl Place {
    fn new(operand: &Operand, exec_size: u8) -> Result<Self, Rule> {
        let start = registers::offset_of(operand.base);
        let start = start.ok_or(Rule::Unsupported("this architecture register"))?;
        let size = operand.ty.bytes();
        let element = |lane| {
            let offset = u32::from(operand.region.element(lane)) * u32::from(size);
            ((1u128 << size) - 1).unbounded_shl(offset)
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

    pub fn is_dwords(&self, exec_size: u8) -> bool {
        self.size == 4 && (self.pitch == Some(4) || exec_size == 1)
    }

    /// A row of `count` packed elements, of 128 bytes at most.
    #[inline(always)]
    pub fn row(start: u16, size: u8, count: usize) -> Self {
        let bytes = !u128::MAX.unbounded_shl(u32::from(size) * count as u32);
        Self { start, size, pitch: Some(size), bytes }
    }

    /// Those of `bytes` that belong to `lanes`, or all of them if the lanes are irregular.
    #[inline(always)]
    pub fn bytes_of(&self, lanes: u32) -> u128 {
        self.bytes
            & match self.pitch {
                Some(4) => spread::<4>(lanes),
                Some(1) => lanes.into(),
                Some(2) => spread::<2>(lanes),
                Some(8) => spread::<8>(lanes),
                _ => u128::MAX,
            }
    }
}

/// Each bit, `PITCH` times.
#[inline(always)]
fn spread<const PITCH: usize>(lanes: u32) -> u128 {
    let (table, mut bits) = (&SPREAD[PITCH.ilog2() as usize], 0);
    for (index, byte) in lanes.to_le_bytes().into_iter().enumerate() {
        bits |= u128::from(table[usize::from(byte)]).unbounded_shl((8 * PITCH * index) as u32);
    }
    bits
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

/// A typed message's coordinates are counted by its first payload, which a list has the data in too.
fn without_data(mut message: Message, inst: &Inst, target: Target) -> Message {
    let data = message.lengths_on(target, inst.exec_size).src1;
    if let Message::Lsc(lsc) = &mut message
        && lsc.unit == Sfid::Tgm
        && inst.gathers_payload()
    {
        let each = inst.exec_size.div_ceil(target.facts().register_lanes());
        lsc.coordinates = lsc.coordinates.saturating_sub(data / each).min(4);
    }
    message
}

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
    pub dependencies: Box<Dependencies>,
    pub slots: u32,
    pub writes_flag: bool,
    /// An operand has 64 bits, or it is a step of a division.
    pub is_long: bool,
    /// The part of the accumulator that it would name implicitly.
    pub implicit: Operand,
    /// That, if it writes packed dwords there.
    pub accumulator: Option<Place>,
    /// What a message needs, once its descriptors are known.
    pub route: Option<Route>,
}

impl Step {
    pub fn new(mode: Mode, inst: &Inst) -> Result<Self, Rule> {
        let target = mode.target;
        inst.validate_in(mode).map_err(Rule::Illegal)?;
        let operands = || std::iter::once(&inst.dst).chain(inst.sources());
        let place = |operand: &Operand| Place::new(operand, inst.exec_size);
        let (message, slots) = match inst.op {
            Op::Send(send) => match send.desc {
                Descriptor::Imm(desc) => {
                    let Lengths { src0, src1, response } =
                        Lengths::of(desc, send.src1_len.unwrap_or(0));
                    (
                        Message::decode(target, send, inst.exec_size)
                            .map(|it| without_data(it, inst, target)),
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
            Op::Dpas(dpas) => (None, dpas.rows.into()),
            _ => (None, 1),
        };
        let mut executed = *inst;
        if inst.is_dummy_product(target) {
            executed.op = Op::Nop;
        }
        // The elements of a vector immediate line up with the destination's bytes, not its lanes.
        for source in executed.src.iter_mut().filter(|source| source.ty.is_vector()) {
            *source =
                source.stride(inst.dst.region.vstride * inst.dst.ty.bytes() / source.ty.bytes());
        }
        let executed = executed.without_extensions(target);
        let implicit = inst.implicit_accumulator_on(target);
        let [a, b, c] = &executed.src;
        let mut step = Self {
            inst: executed,
            dst: place(&executed.dst)?,
            src: [place(a)?, place(b)?, place(c)?],
            is_long: inst.is_macro() || operands().any(|operand| operand.ty.bytes() == 8),
            implicit,
            source_count: inst.sources().len(),
            lanes: u32::MAX >> (32 - inst.exec_size),
            is_indirect: inst.gathers_payload()
                || operands().any(|operand| matches!(operand.base, Base::Indirect { .. })),
            reads_state: operands()
                .any(|o| o.is_arf(Arf::ChannelEnable) || o.is_arf(Arf::Timestamp)),
            message,
            dependencies: Box::new(Dependencies::new(target, inst)),
            slots,
            writes_flag: inst.writes_flag(),
            accumulator: inst
                .acc_write
                .then(|| Place::new(&implicit, inst.exec_size).ok())
                .flatten()
                .filter(|it| it.is_dwords(inst.exec_size)),
            route: None,
        };
        step.route = Route::new(target, &step, inst);
        Ok(step)
    }

    /// The lanes that it acts in, or may, and its predicate. Both count from its first.
    #[inline(always)]
    pub fn enabled_lanes(&self, registers: &Registers, active: u32) -> (u32, LaneBits) {
        let inst = &self.inst;
        let unmasked = self.lanes & if inst.no_mask { u32::MAX } else { active >> inst.first_lane };
        let predicate = registers.predicate(inst);
        // The predicate of `sel` picks a source, and masks nothing.
        match inst.predicate.is_none() || matches!(inst.op, Op::Alu(Alu::Sel)) {
            true => (unmasked, predicate),
            false => (unmasked & (predicate.set | predicate.undefined), predicate),
        }
    }

    /// Part of its descriptors is in `a0`, and says what it reads and writes.
    pub fn is_unresolved(&self) -> bool {
        matches!(self.inst.op, Op::Send(send) if !matches!(send.desc, Descriptor::Imm(_)) || send.src1_len.is_none())
    }
}
