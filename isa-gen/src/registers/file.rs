//! Divides the register file.
//!
//! From `r0` up: the thread payload, the lane offsets, the uniform pool and the per-lane values.
//! At the top is staging space for sequences of instructions, and below that what calls pass and
//! where they return to. A subroutine has the start of the per-lane area, and the part of the pool
//! after its callees'. An instruction serves at most two
//! registers of lanes, so before Xe2 the per-lane area of SIMD32 has two halves that are laid out alike.

use crate::lifetimes::Scale;
use crate::mir::{Bank, Demand, Layout, Op, Program, Reg, Scan, TupleData};
use crate::payload::ThreadPayload;
use cranelift_entity::SecondaryMap;
use genlift_asm::{Base, Operand, Type};
use std::hint::select_unpredictable;
use std::ops::Range;

/// Enough for a header, or for a dword in each lane of an instruction.
const MIN_STAGING: u16 = 2;
/// The operands of half an atomic, or a size query's response and then its payload.
const MESSAGE_STAGING: u16 = 5;

/// A return address, and the lanes that called.
const LINK_BYTES: u16 = 8;

pub(crate) struct RegisterFile {
    pub lanes: u8,
    pub scale: Scale,
    /// A vector of words: four times each lane's index. Without a scratch surface, a register for
    /// the address of scratch memory follows.
    pub lane_offsets: u8,
    pub pool_start: u16,
    pub(super) pool_registers: u16,
    /// The dwords of those that are the function's own. Its callees' come first.
    pub(super) own_pool: Range<u16>,
    /// How many per-lane registers the function has been given.
    pub(super) window: u16,
    link_registers: u8,
    passing_registers: u8,
    /// Where staging space starts. Nothing in it outlives one MIR instruction.
    pub staging: u8,
    pub(super) seats: SecondaryMap<Reg, Seat>,
}

/// Where a register has its lanes.
#[derive(Clone, Copy, Default)]
pub(super) struct Seat {
    /// From the start of its area.
    byte: u16,
    /// The bytes from one lane to the next, which are 0 in the pool.
    step: u8,
    /// The bytes that other members of its tuple have after each general register of its own.
    gap: u16,
    is_plain: bool,
}

impl Seat {
    /// For a register that is in no tuple.
    pub fn alone(bank: Bank) -> Self {
        let step = match bank {
            Bank::Uniform => 0,
            Bank::Words => 2,
            Bank::Dwords => 4,
        };
        Self { byte: 0, step, gap: 0, is_plain: true }
    }

    pub fn in_tuple(bank: Bank, tuple: &TupleData, byte: u16, scale: Scale) -> Self {
        let seat = Self { byte, is_plain: tuple.layout == Layout::Plain, ..Self::alone(bank) };
        let others = tuple.members.len() as u16 - 1;
        match (bank, tuple.layout) {
            (Bank::Dwords, Layout::Qwords) => Self { step: 8, ..seat },
            (Bank::Dwords, Layout::Eights) => Self { gap: others * scale.register_bytes, ..seat },
            _ => seat,
        }
    }

    pub fn moved(self, bytes: u16) -> Self {
        Self { byte: self.byte + bytes, ..self }
    }
}

impl RegisterFile {
    pub(super) fn new(payload: &ThreadPayload, program: &Program) -> Self {
        let whole = u16::from(payload.lanes) * 4 / payload.register_bytes();
        let staged = |inst: &crate::mir::Inst| match inst.op {
            Op::Scan(_, Scan::Total) => whole,
            // A register of identities, the lanes, and the lanes shifted.
            Op::Scan(..) => 1 + 2 * whole,
            Op::Shuffle if payload.lanes > payload.issued_lanes() => MIN_STAGING + whole,
            Op::Send(message) if crate::hardware::is_narrow_atomic(payload.hardware, message) => {
                MESSAGE_STAGING
            }
            Op::BufferSize(_) => MESSAGE_STAGING,
            _ => 0,
        };
        let lane_offsets = payload.data_start() + payload.data_registers();
        let kept = payload.word_registers() + u8::from(!payload.hardware.facts().scratch_surface);
        Self {
            lanes: payload.lanes,
            scale: Scale {
                register_bytes: payload.register_bytes(),
                lanes: payload.lanes.min(payload.issued_lanes()),
            },
            lane_offsets,
            pool_start: u16::from(lane_offsets + kept),
            pool_registers: 0,
            own_pool: 0..0,
            window: 0,
            link_registers: (LINK_BYTES * u16::from(payload.call_depth))
                .div_ceil(payload.register_bytes()) as u8,
            passing_registers: payload.passed_values * whole as u8,
            staging: (payload.mode.registers
                - program
                    .insts()
                    .map(staged)
                    .fold(MIN_STAGING.max(program.callees.staging_registers), u16::max))
                as u8,
            seats: SecondaryMap::new(),
        }
    }

    fn passing_start(&self) -> u8 {
        self.staging - self.link_registers - self.passing_registers
    }

    /// Where calls pass their value of this number.
    pub fn passed(&self, number: u8) -> Operand {
        let start = u16::from(self.passing_start()) * self.scale.register_bytes;
        Operand::new(Base::Grf(start + 4 * u16::from(self.lanes) * u16::from(number)), Type::UD)
    }

    /// Where a subroutine that is `depth` calls deep finds the way back.
    pub fn link(&self, depth: u8) -> Operand {
        let start = u16::from(self.staging - self.link_registers) * self.scale.register_bytes;
        Operand::new(Base::Grf(start + LINK_BYTES * u16::from(depth - 1)), Type::UD)
    }

    /// What the subroutine that has this file uses.
    pub fn demand(&self, payload: &ThreadPayload, program: &Program) -> Demand {
        Demand {
            lane_registers: self.window,
            pool_dwords: self.own_pool.end,
            staging_registers: payload.mode.registers - u16::from(self.staging),
            spill_slots: program.spill_slots,
            private_bytes: program.private_bytes,
        }
    }

    /// Moves a subroutine's areas to where its kernel has them.
    pub fn align_with(&mut self, kernel: &Self) {
        (self.pool_registers, self.staging) = (kernel.pool_registers, kernel.staging);
    }

    pub fn pool_end(&self) -> u16 {
        self.pool_start + self.pool_registers
    }

    /// How many times a per-lane instruction is issued.
    pub fn issues(&self) -> u8 {
        self.lanes >> self.scale.lanes.trailing_zeros()
    }

    /// The registers for the per-lane values of one issue.
    pub(super) fn lane_registers(&self) -> u16 {
        u16::from(self.passing_start()).saturating_sub(self.pool_end())
            >> self.issues().trailing_zeros()
    }

    /// The most per-lane registers that `program` should have. A subroutine must still fit once its
    /// callers have their parts of the pool, so its share does not depend on the pool at all.
    pub(super) fn capacity(&self, program: &Program) -> u16 {
        let whole = u16::from(self.passing_start()).saturating_sub(self.pool_start);
        let share = (whole * 2 / 3 / u16::from(self.issues())).max(program.callees.lane_registers);
        self.lane_registers().min(if program.is_subroutine { share } else { u16::MAX })
    }

    /// Whether `reg` has its lanes one after another.
    pub fn is_plain(&self, reg: Reg) -> bool {
        self.seats[reg].is_plain
    }

    /// The registers as `lane` sees them, and those that are issued with it.
    #[inline(always)]
    pub fn view(&self, lane: u8) -> View<'_> {
        let half = self.pool_end() + u16::from(lane >= self.scale.lanes) * self.lane_registers();
        let lane = u16::from(lane & (self.scale.lanes - 1));
        View {
            seats: &self.seats,
            pool: self.pool_start * self.scale.register_bytes + 4 * self.own_pool.start,
            half: half * self.scale.register_bytes,
            lane,
            gaps: (lane >= self.scale.dwords()).into(),
        }
    }
}

pub(crate) struct View<'a> {
    seats: &'a SecondaryMap<Reg, Seat>,
    /// The bytes at which the two areas start.
    pool: u16,
    half: u16,
    /// Within the half.
    lane: u16,
    /// The whole registers of dwords before that lane.
    gaps: u16,
}

impl View<'_> {
    #[inline(always)]
    pub fn operand(&self, reg: Reg, ty: Type) -> Operand {
        let Seat { byte, step, gap, .. } = self.seats[reg];
        let area = select_unpredictable(step == 0, self.pool, self.half);
        let start = area + byte + self.lane * u16::from(step) + self.gaps * gap;
        Operand::new(Base::Grf(start), ty).stride(step >> ty.bytes().trailing_zeros())
    }
}
