//! What a run has cost.

/// Work done, summed over all threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Instructions executed.
    pub instructions: u64,
    /// Messages sent.
    pub sends: u64,
    /// Messages that spill or fill registers.
    pub spill_sends: u64,
    /// Messages to the private arrays that are in scratch memory.
    pub private_sends: u64,
    /// Registers' worth of operands processed, whatever the mask; for a message, the registers
    /// sent and received. It compares code across SIMD widths.
    pub slots: u64,
    /// Slots, plus the stalls of a fixed latency model, as if each thread ran alone.
    pub cycles: u64,
}

impl std::ops::AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.sends += other.sends;
        self.spill_sends += other.spill_sends;
        self.private_sends += other.private_sends;
        self.slots += other.slots;
        self.cycles += other.cycles;
    }
}
