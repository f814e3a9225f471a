//! Running a work-group: starting its threads, and taking turns between them.

use genlift_asm::{Mode, Target};
use rustc_hash::FxHashMap;

use crate::error::Trap;
use crate::memory::{Block, Memory};
use crate::ray::Dispatcher;
use crate::reach::Reach;
use crate::scoreboard::Transitions;
use crate::send::Resolved;
use crate::state::{SamplerId, SamplerState, States, Surface, SurfaceId};
use crate::thread::{Status, Thread};
use crate::{Code, Error, Fault, Options, Rule, Stats, Walker, registers};

/// A thread yields after this many instructions, so that one that spins lets the others on.
const TIME_SLICE: u64 = 4096;
/// Where the payload lies in the 32-bit stateless space: `r0.0`.
pub const PAYLOAD_BASE: u32 = 0x4000;
/// The sampler state pointer: `r0.3`.
pub const SAMPLER_BASE: u32 = 0x2000;
/// The scratch surface's state, or on Tiger Lake its address: the top of `r0.5`.
pub const SCRATCH_BASE: u32 = 0x12_2400;
/// The barrier's id on Tiger Lake.
const BARRIER_ID: u32 = 3;
/// The EUs of a core, from Xe2 on.
const CORE_EUS: u32 = 8;

/// Loads come in powers of two, and may run this many registers past the payload that they need.
const PAYLOAD_SLACK: usize = 8;

/// What a binary says of its kernel, and the hardware is never told.
#[derive(Clone, Copy, Default)]
pub struct Declared<'a> {
    pub name: &'a str,
    /// How much of scratch memory holds spills, and not private arrays.
    pub spill_bytes: Option<u32>,
    /// What 64-bit addresses may reach, if that is checked.
    pub reach: Option<&'a Reach>,
}

/// Everything about a dispatch that its groups share.
pub struct Launch<'a> {
    pub target: Target,
    pub mode: Mode,
    pub walker: &'a Walker,
    pub code: &'a Code,
    pub states: States<'a>,
    pub memory: &'a Memory<'a>,
    pub options: Options,
    pub declared: Declared<'a>,
    entry: usize,
}

impl<'a> Launch<'a> {
    pub fn new(
        walker: &'a Walker,
        code: &'a Code,
        states: States<'a>,
        memory: &'a Memory<'a>,
        options: Options,
    ) -> Result<Self, Error> {
        let entry = code.program.index_at(walker.entry);
        let entry =
            entry.ok_or_else(|| Error::Program("an entry point is not an instruction".into()))?;
        let (mode, declared) = (code.mode, Declared::default());
        Ok(Self {
            target: mode.target,
            mode,
            walker,
            code,
            states,
            memory,
            options,
            declared,
            entry,
        })
    }

    /// The hardware threads for one group at a time.
    pub fn threads(&self) -> Vec<Thread> {
        self.walker.threads.iter().map(|_| Thread::new(self)).collect()
    }
}

/// What the threads of a group share. One serves all the groups that a core runs.
pub struct Group<'a> {
    pub launch: &'a Launch<'a>,
    pub code: &'a Code,
    pub options: Options,
    pub memory: &'a Memory<'a>,
    pub local: Block,
    /// The part of the payload that a thread loads itself.
    pub payload: Block,
    pub stats: Stats,
    /// How many threads have signalled the barrier since it last opened.
    pub arrivals: u32,
    /// How often it has opened.
    pub openings: u64,
    /// Where a thread of a ray-tracing pipeline hands its rays on.
    pub dispatcher: Option<Dispatcher>,
    /// For each instruction, whether the strict checks have yet to see it run.
    pub unaudited: Vec<bool>,
    pub transitions: Transitions,
    pub resolved: Resolved,
    pub surfaces: FxHashMap<SurfaceId, Surface>,
    pub samplers: FxHashMap<SamplerId, SamplerState>,
    /// The number of its first hardware thread.
    first_thread: u32,
}

impl<'a> Group<'a> {
    pub fn new(launch: &'a Launch<'a>, worker: u32) -> Self {
        let &Launch { walker, code, memory, options, .. } = launch;
        let slack = PAYLOAD_SLACK * usize::from(launch.target.facts().register_bytes);
        let loaded = &walker.indirect_data;
        Self {
            launch,
            code,
            options,
            memory,
            local: Block::new("local memory", walker.local_bytes.next_multiple_of(4) as usize, 0),
            payload: Block::holding("the payload", loaded, loaded.len() + slack),
            stats: Stats::default(),
            arrivals: 0,
            openings: 0,
            dispatcher: None,
            unaudited: if options.strict { vec![true; code.steps.len()] } else { Vec::new() },
            transitions: Transitions::new(options.fused_eus),
            resolved: Resolved::default(),
            surfaces: FxHashMap::default(),
            samplers: FxHashMap::default(),
            first_thread: worker * walker.threads.len() as u32,
        }
    }

    /// Byte 11 of `r0`, which a barrier message must repeat.
    pub fn barrier_key(&self) -> u32 {
        if self.launch.target.facts().barrier_counts_threads {
            self.launch.walker.threads.len() as u32 & 0xFF
        } else {
            BARRIER_ID
        }
    }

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
