//! Chooses the SIMD width and divides the register file.
//!
//! From `r0` up: the thread payload, the windows, the lane offsets, the uniform pool and the
//! allocator's slots. At the top is staging space for sequences of instructions.

use super::{Lifetimes, UniformPool};
use crate::mir::{Layout, Op, Program, Reg, Ring, Window};
use crate::payload::ThreadPayload;
use crate::{Error, Isa};
use genlift_asm::{GRF_BYTES, GRF_COUNT};
use genlift_dialect::Interface;

/// The most that one instruction needs: three sources and a separate destination.
const MIN_SLOTS: u32 = 4;
/// A few spills cost less than half the lanes.
const TOLERATED_SPILLS: u32 = 4;
/// More windows let more messages be in flight; past this, other threads hide the latency.
const MAX_WINDOWS: u32 = 4;
/// The most lanes that one instruction or message serves.
pub(crate) const MAX_ISSUED_LANES: u8 = 16;
/// Enough for a header, or for a dword in each lane of an instruction.
const MIN_STAGING: u32 = 2;
/// The operands of half an atomic, or a size query's response, which must stop short of `r127`.
const MESSAGE_STAGING: u32 = 5;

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
    /// A vector of words: four times each lane's index. Without a scratch surface, a register for
    /// the address of scratch memory follows.
    pub lane_offsets: u8,
    pool_start: u8,
    pool: UniformPool,
    slots: std::ops::Range<u32>,
    /// Where staging space starts. Nothing in it outlives one MIR instruction.
    pub staging: u8,
}

/// What a program's instructions ask of the file and of the width.
#[derive(Clone, Copy, Default)]
struct Needs {
    scan: bool,
    message: bool,
    /// Lanes exchange values, which is slower in SIMD32, or know how many they are.
    lanes_meet: bool,
}

impl Needs {
    fn of(program: &Program, payload: &ThreadPayload) -> Self {
        let mut needs = Self::default();
        for inst in program.insts() {
            needs.scan |= matches!(inst.op, Op::Scan(..));
            needs.lanes_meet |=
                matches!(inst.op, Op::Scan(..) | Op::Shuffle | Op::Ballot | Op::LaneCount);
            needs.message |= match inst.op {
                Op::Send(message) => crate::emit::is_narrow_atomic(payload.hardware, message),
                op => matches!(op, Op::BufferSize(_)),
            };
        }
        needs
    }
}

impl RegisterFile {
    pub fn plan(
        isa: &Isa,
        interface: &Interface,
        payload: &mut ThreadPayload,
        program: &Program,
        lifetimes: &Lifetimes,
    ) -> Result<Self, Error> {
        let capabilities = isa.target.capabilities();
        let pressure = lifetimes.pressure(program, false);
        let pool = UniformPool::registers_for(lifetimes.pressure(program, true));
        let needs = Needs::of(program, payload);
        let may_widen = !payload.is_bindless && program.private_bytes == 0 && !needs.lanes_meet;
        let is_bindless = payload.is_bindless;
        let mut divide = |lanes, windows| {
            payload.lanes = lanes;
            Self::divide(windows, payload, program, needs)
        };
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
                let fills_simd32 = interface.local_size.is_none() || group.is_multiple_of(32);
                if fits_in_simd8 && (crowded || too_deep) {
                    8
                } else if may_widen
                    && fills_simd32
                    && isa.register_limit.is_none()
                    && room(&divide(32, 2)) >= pressure
                {
                    32
                } else {
                    16
                }
            }
        };
        match lanes {
            8 if !fits_in_simd8 => Err(Error::over_limit(
                "SIMD8 threads in a group",
                group.div_ceil(8),
                capabilities.max_group_threads,
            )),
            32 if is_bindless => Err(Error::Unsupported("SIMD32 in a ray-tracing stage".into())),
            8 | 16 | 32 => {
                let mut roomy = (2..=MAX_WINDOWS).rev().map(|windows| divide(lanes as u8, windows));
                Ok(roomy
                    .find(|file| room(file) > pressure)
                    .unwrap_or_else(|| divide(lanes as u8, 1)))
            }
            _ => Err(Error::Limit(format!(
                "the SIMD width or subgroup size must be 8, 16 or 32, not {lanes}"
            ))),
        }
    }

    fn divide(windows: u32, payload: &ThreadPayload, program: &Program, needs: Needs) -> Self {
        let slot_size = u32::from(payload.lanes) / 8;
        let mut next = u32::from(payload.data_start() + payload.data_registers());
        let rings = Ring::ALL.map(|ring| {
            let usage = program.rings[ring as usize];
            let (windows, size) = match ring {
                Ring::Address => (windows.min(2), 2 * slot_size),
                Ring::Data => (windows, u32::from(usage.components) * slot_size),
                Ring::Block => (MAX_WINDOWS, 1),
            };
            let place = RingPlace { start: next, windows: windows.min(usage.turns), size };
            next += place.windows * size;
            place
        });
        // A scan has a register of identities, the lanes, and the lanes shifted.
        let staged = if needs.scan { 1 + 2 * slot_size } else { 0 };
        let staging = u32::from(GRF_COUNT)
            - staged.max(if needs.message { MESSAGE_STAGING } else { MIN_STAGING });
        let pool_start =
            next + u32::from(payload.word_registers()) + u32::from(!payload.hardware.facts().lsc);
        Self {
            lanes: payload.lanes,
            rings,
            lane_offsets: next as u8,
            pool_start: pool_start as u8,
            pool: UniformPool::default(),
            slots: pool_start..staging,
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
            return Err(Error::Limit(format!(
                "the arguments and messages leave too few registers for SIMD{}",
                self.lanes
            )));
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
        u16::from(self.pool_start) * GRF_BYTES + self.pool.offset(reg)
    }

    /// The first register of the window that a turn falls on.
    pub fn window_start(&self, window: Window) -> u8 {
        let ring = self.rings[window.ring as usize];
        (ring.start + window.turn % ring.windows * ring.size) as u8
    }

    /// The byte at which a component has `lane`. In SIMD32 a window holds two messages.
    pub fn window(&self, window: Window, lane: u8) -> u16 {
        let (start, component) =
            (u16::from(self.window_start(window)) * GRF_BYTES, u16::from(window.component));
        let width = u16::from(self.lanes.min(MAX_ISSUED_LANES));
        let (half, lane) = (u16::from(lane) / width, u16::from(lane) % width);
        let half_bytes = self.rings[window.ring as usize].size as u16 * GRF_BYTES / 2;
        start
            + match window.layout {
                _ if window.ring == Ring::Block => 4 * component,
                Layout::Dwords => half * half_bytes + 4 * (component * width + lane),
                Layout::Qwords => {
                    half * half_bytes + 8 * (component / 2 * width + lane) + 4 * (component % 2)
                }
                Layout::Eights(pitch) => {
                    half * half_bytes + (component + lane / 8 * u16::from(pitch)) * GRF_BYTES
                }
            }
    }
}
