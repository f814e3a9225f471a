//! Chooses the SIMD width and divides the register file.
//!
//! From `r0` up: the thread payload, the windows, the lane offsets, the uniform pool and the
//! allocator's slots. At the top is staging space for sequences of instructions.

use super::{Lifetimes, UniformPool};
use crate::mir::{Op, Program, Reg, Ring, Window};
use crate::payload::{LOCAL_ID_REGISTERS, ThreadPayload};
use crate::{Error, Isa};
use genlift_asm::{GRF_BYTES, GRF_COUNT};
use genlift_dialect::Interface;

/// The most that one instruction needs: three sources and a separate destination.
const MIN_SLOTS: u32 = 4;
/// A few spills cost less than half the lanes.
const TOLERATED_SPILLS: u32 = 4;
/// More windows let more messages be in flight; past this, other threads hide the latency.
const MAX_WINDOWS: u32 = 4;
/// A scan's registers: identities, the lanes, and the lanes shifted. The size query's response too.
const SCAN_STAGING: u32 = 5;

#[derive(Clone, Copy, Default)]
struct RingPlace {
    start: u32,
    windows: u32,
    /// Registers in one window.
    size: u32,
}

pub(crate) struct RegisterFile {
    pub lanes: u8,
    rings: [RingPlace; Ring::ALL.len()],
    /// A register of words: four times each lane's index.
    pub lane_offsets: u8,
    pool: UniformPool,
    slots: std::ops::Range<u32>,
    /// Where staging space starts. Nothing in it outlives one MIR instruction.
    pub staging: u8,
}

impl RegisterFile {
    pub fn plan(
        isa: &Isa,
        interface: &Interface,
        payload: &ThreadPayload,
        program: &Program,
        lifetimes: &Lifetimes,
    ) -> Result<Self, Error> {
        let capabilities = isa.target.capabilities();
        let pressure = lifetimes.pressure(program, false);
        let pool = UniformPool::registers_for(lifetimes.pressure(program, true));
        let divide = |lanes, windows| Self::divide(lanes, windows, payload, program);
        let room = |file: &Self| (file.slots.len() as u32).saturating_sub(pool) / file.slot_size();

        let group = interface
            .local_size
            .map_or(1, |size| size.iter().fold(1, |items: u64, &n| items.saturating_mul(n.into())));
        if group == 0 || group > capabilities.max_group_size.into() {
            return Err(Error::over_limit(
                "work-items in a group",
                group,
                capabilities.max_group_size,
            ));
        }
        let fits_in_simd8 = group <= 8 * u64::from(capabilities.max_group_threads);
        let lanes = match (interface.subgroup_size, isa.simd) {
            (Some(required), Some(asked)) if required != asked => {
                return Err(Error::Limit(format!(
                    "SIMD{asked} was asked for, but the kernel requires subgroups of {required}"
                )));
            }
            (Some(lanes), _) | (_, Some(lanes)) => lanes,
            (None, None) => {
                let crowded = pressure > room(&divide(16, 1)) + TOLERATED_SPILLS;
                let too_deep =
                    16 * u64::from(program.private_bytes) > capabilities.max_scratch_bytes.into();
                if fits_in_simd8 && (crowded || too_deep) { 8 } else { 16 }
            }
        };
        match lanes {
            8 if !fits_in_simd8 => Err(Error::over_limit(
                "SIMD8 threads in a group",
                group.div_ceil(8),
                capabilities.max_group_threads,
            )),
            8 | 16 => {
                let mut roomy = (2..=MAX_WINDOWS).rev().map(|windows| divide(lanes as u8, windows));
                Ok(roomy
                    .find(|file| room(file) > pressure)
                    .unwrap_or_else(|| divide(lanes as u8, 1)))
            }
            _ => Err(Error::Unsupported(format!(
                "SIMD width or subgroup size {lanes} (8 and 16 are)"
            ))),
        }
    }

    fn divide(lanes: u8, windows: u32, payload: &ThreadPayload, program: &Program) -> Self {
        let slot_size = u32::from(lanes) / 8;
        let mut next = u32::from(payload.data_start() + payload.data_registers());
        let rings = Ring::ALL.map(|ring| {
            let usage = program.rings[ring as usize];
            // The local ids have been copied out before any message is sent.
            if ring == Ring::Block && payload.has_local_ids {
                return RingPlace { start: 1, windows: LOCAL_ID_REGISTERS.into(), size: 1 };
            }
            let (windows, size) = match ring {
                Ring::Address => (windows.min(2), 2 * slot_size),
                Ring::Data => (windows, u32::from(usage.components) * slot_size),
                Ring::Block => (windows, 1),
            };
            let place = RingPlace { start: next, windows: windows.min(usage.turns), size };
            next += place.windows * size;
            place
        });
        let scans = program.insts().any(|inst| matches!(inst.op, Op::Scan(..) | Op::BufferSize(_)));
        let staging = u32::from(GRF_COUNT) - if scans { SCAN_STAGING } else { 2 };
        Self {
            lanes,
            rings,
            lane_offsets: next as u8,
            pool: UniformPool::default(),
            slots: next + 1..staging,
            staging: staging as u8,
        }
    }

    pub(super) fn place_uniforms(
        &mut self,
        pool: UniformPool,
        slot_limit: Option<u32>,
    ) -> Result<(), Error> {
        self.slots.start += pool.registers();
        self.pool = pool;
        if let Some(limit) = slot_limit {
            let registers = limit.clamp(MIN_SLOTS, GRF_COUNT.into()) * self.slot_size();
            self.slots.end = self.slots.end.min(self.slots.start + registers);
        }
        if self.lane_slots() < MIN_SLOTS {
            return Err(Error::Limit(
                "the arguments leave too few registers for the kernel".into(),
            ));
        }
        Ok(())
    }

    /// The registers that hold a dword for each lane.
    pub fn slot_size(&self) -> u32 {
        u32::from(self.lanes) / 8
    }

    pub(super) fn lane_slots(&self) -> u32 {
        self.slots.len() as u32 / self.slot_size()
    }

    /// The first register of one of the allocator's slots.
    pub fn slot(&self, slot: u8) -> u8 {
        (self.slots.start + u32::from(slot) * self.slot_size()) as u8
    }

    /// The byte at which a uniform value is.
    pub fn uniform(&self, reg: Reg) -> u16 {
        (u16::from(self.lane_offsets) + 1) * GRF_BYTES + self.pool.offset(reg)
    }

    /// The first register of the window that a turn falls on.
    pub fn window_start(&self, window: Window) -> u8 {
        let ring = self.rings[window.ring as usize];
        (ring.start + window.turn % ring.windows * ring.size) as u8
    }

    /// The byte at which a component starts.
    pub fn window(&self, window: Window) -> u16 {
        let size = if window.ring == Ring::Block { 4 } else { 4 * u16::from(self.lanes) };
        u16::from(self.window_start(window)) * GRF_BYTES + u16::from(window.component) * size
    }
}
