//! Running a work-group: starting its threads, and taking turns between them.

use crate::error::Trap;
use crate::group::Group;
use crate::state::PAYLOAD_BASE;
use crate::thread::{Status, Thread};
use crate::{Error, Fault, Rule, registers};

/// A thread yields after this many instructions, so that one that spins lets the others on.
const TIME_SLICE: u64 = 4096;
/// The EUs of a core, from Xe2 on.
const CORE_EUS: u32 = 8;

impl Group<'_> {
    /// Runs the group at `index` in the walk.
    pub fn run(&mut self, threads: &mut [Thread], index: u64) -> Result<(), Error> {
        let (walker, id) = (self.launch.walker, self.launch.walker.group_id(index));
        for (index, thread) in (0..).zip(&mut *threads) {
            self.start(thread, index, id);
        }
        self.take_turns(threads).map_err(|(index, trap)| {
            self.fault(&threads[index], *trap, |lane| walker.global_id(id, index, lane))
        })
    }

    fn start(&self, thread: &mut Thread, index: u32, [x, y, z]: [u32; 3]) {
        let (launch, number) = (self.launch, self.first_thread + index);
        let start = &launch.walker.threads[index as usize];
        thread.restart(launch.entry, start.lanes);
        let (dword2, samplers) = (self.barrier_key() << 24 | index, launch.walker.samplers);
        let r0 = [PAYLOAD_BASE, x, dword2, samplers, 0, launch.walker.scratch | number, y, z];
        thread.registers.fill(0, r0.map(u32::to_le_bytes).as_flattened());
        let r1 = launch.target.facts().register_bytes;
        let room = usize::from(launch.mode.file_bytes() - r1);
        thread.registers.fill(r1, &start.pushed[..start.pushed.len().min(room)]);
        // sr0.0 numbers the hardware thread, with gaps; sr0.2 is the dispatch mask.
        let facts = launch.target.facts();
        let slot = if facts.xe2_encoding {
            let (eu, within) =
                (number / u32::from(facts.eu_threads), number % u32::from(facts.eu_threads));
            thread.registers.fill(registers::MESSAGE, &(eu / CORE_EUS).to_le_bytes());
            within | (eu % CORE_EUS) << 4
        } else {
            number & 7 | (number >> 3 & 3) << 4 | number >> 5 << 7
        };
        let state = [slot, 0, thread.flow.active, thread.flow.active];
        thread.registers.fill(registers::STATE, state.map(u32::to_le_bytes).as_flattened());
    }

    fn take_turns(&mut self, threads: &mut [Thread]) -> Result<(), (usize, Box<Trap>)> {
        self.local.reset();
        (self.arrivals, self.openings) = (0, 0);
        let limit = self.stats.instructions.saturating_add(self.options.budget);
        loop {
            let before = self.stats.instructions;
            for (index, thread) in threads.iter_mut().enumerate() {
                if thread.status == Status::Ended || thread.is_blocked(self) {
                    continue;
                }
                let Some(left @ 1..) = limit.checked_sub(self.stats.instructions) else {
                    return Err((index, Rule::Budget(self.options.budget).into()));
                };
                thread.run(self, left.min(TIME_SLICE)).map_err(|trap| (index, trap))?;
            }
            match threads.iter().position(|thread| thread.status != Status::Ended) {
                None => return Ok(()),
                Some(index) if self.stats.instructions == before => {
                    return Err((index, Rule::Deadlock.into()));
                }
                Some(_) => {}
            }
        }
    }

    /// `work_item` names the work-item in a lane of the thread.
    pub fn fault(&self, thread: &Thread, trap: Trap, work_item: impl Fn(u32) -> [u64; 3]) -> Error {
        let (launch, program) = (self.launch, &self.code.program);
        // A blocked thread has moved on from its `sync.bar`.
        let pc = thread.flow.pc - usize::from(trap.rule == Rule::Deadlock);
        let inst = program.insts.get(pc);
        let lane = match (trap.lane, inst) {
            (Some(lane), Some(inst)) if !inst.no_mask => lane + u32::from(inst.first_lane),
            _ => thread.flow.active.trailing_zeros() % 32,
        };
        Error::Fault(Box::new(Fault {
            kernel: launch.declared.name.into(),
            offset: program.offsets.get(pc).copied().unwrap_or(0),
            instruction: inst
                .map_or("the end".into(), |inst| inst.display(launch.target).to_string()),
            work_item: work_item(lane),
            rule: trap.rule,
        }))
    }
}
