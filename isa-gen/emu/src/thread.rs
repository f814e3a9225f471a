//! The state of a hardware thread.

use crate::branch::Flow;
use crate::launch::Launch;
use crate::memory::Block;
use crate::registers::{LaneBits, Registers};
use crate::scoreboard::State;
use crate::step::Step;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Thread {
    pub registers: Registers,
    pub flow: Flow,
    pub scoreboard: State,
    /// The last run ended in a branch that was taken.
    pub has_jumped: bool,
    /// For the first instruction of each run, the lanes in which it last ran.
    pub run_lanes: Vec<u32>,
    pub clock: u64,
    pub scratch: [Block; 2],
    pub status: Status,
    /// A fence has followed its last write to global memory.
    pub is_fenced: bool,
    /// The addresses of the images that it has written since it last flushed the sampler's cache.
    pub written_images: Vec<u64>,
    /// How often it has signalled the barrier.
    pub signals: u64,
    /// How often it has waited for it.
    pub waits: u64,
}

impl Thread {
    pub fn new(launch: &Launch) -> Self {
        let size = launch.walker.scratch_bytes as usize;
        let checked = launch.declared.spill_bytes.unwrap_or(0) as usize;
        Self {
            registers: Registers::new(launch.mode),
            flow: Flow::default(),
            scoreboard: State::default(),
            has_jumped: false,
            run_lanes: vec![0; launch.code.steps.len()],
            clock: 0,
            scratch: [Block::new("scratch", size, checked), Block::new("scratch", 0, 0)],
            status: Status::Ended,
            is_fenced: false,
            written_images: Vec::new(),
            signals: 0,
            waits: 0,
        }
    }

    /// The hardware threads for one group at a time.
    pub fn for_group(launch: &Launch) -> Vec<Self> {
        launch.walker.threads.iter().map(|_| Self::new(launch)).collect()
    }

    pub fn restart(&mut self, pc: usize, lanes: u32) {
        self.registers.reset();
        self.flow.restart(pc, lanes);
        (self.scoreboard, self.has_jumped, self.clock) = (State::default(), false, 0);
        self.scratch.iter_mut().for_each(Block::reset);
        self.is_fenced = false;
        self.written_images.clear();
        (self.status, self.signals, self.waits) = (Status::Running, 0, 0);
    }

    #[inline(always)]
    pub fn enabled_lanes(&self, step: &Step) -> (u32, LaneBits) {
        step.enabled_lanes(&self.registers, self.flow.active)
    }
}
