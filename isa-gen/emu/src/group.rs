//! Running work-groups: starting their threads, and taking turns between them.

use crate::error::Trap;
use crate::launch::Launch;
use crate::memory::{Block, GARBAGE, Heap};
use crate::ray::Dispatcher;
use crate::step::Code;
use crate::thread::{Status, Thread};
use crate::{Error, Fault, Options, Rule, Stats, registers};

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

/// What the threads of a group share.
pub struct Group<'a> {
    pub launch: &'a Launch<'a>,
    pub code: &'a Code,
    pub options: Options,
    pub heap: &'a mut Heap,
    pub local: Block,
    /// The part of the payload that a thread loads itself.
    pub payload: Block,
    pub stats: Stats,
    /// How many threads have signalled the barrier since it last opened.
    pub arrivals: u32,
    /// How often it has opened.
    pub openings: u64,
    /// Where a thread of a ray-tracing pipeline hands its rays on.
    pub dispatcher: Option<&'a mut Dispatcher>,
    /// For each instruction, whether the strict checks have yet to see it run.
    pub unaudited: Vec<bool>,
}

/// How each thread of any group begins.
struct Start {
    pc: usize,
    /// What is pushed into the registers from `r1` on.
    pushed: Vec<Vec<u8>>,
    /// What the thread loads.
    loaded: Vec<u8>,
}

impl Start {
    fn new(launch: &Launch, code: &Code) -> Result<Self, Error> {
        let env = &launch.kernel.env;
        let ids = (0..launch.threads).map(|thread| launch.per_thread(thread));
        let after = |ids: Vec<u8>, rest: &[u8]| [&ids, rest].concat();
        if launch.target.facts().pushed_payload {
            // The driver always pushes at least one register of per-thread data.
            let padded = ids.map(|ids| {
                if ids.is_empty() {
                    vec![0; launch.target.facts().register_bytes.into()]
                } else {
                    ids
                }
            });
            let pushed = padded.map(|ids| after(ids, &launch.cross_thread)).collect();
            return Ok(Self { pc: 0, pushed, loaded: Vec::new() });
        }
        let inline_size = launch.cross_thread.len().min(env.inline_data_payload_size as usize);
        let (inline, rest) = launch.cross_thread.split_at(inline_size);
        if launch.walk.by_hardware {
            let pc = code.program.index_at(env.offset_to_skip_per_thread_data_load);
            let pc =
                pc.ok_or_else(|| Error::Program("an entry point is not an instruction".into()))?;
            let pushed = ids.map(|ids| after(ids, inline)).collect();
            return Ok(Self { pc, pushed, loaded: rest.to_vec() });
        }
        let loaded = rest.iter().copied().chain(ids.flatten()).collect();
        Ok(Self { pc: 0, pushed: vec![inline.to_vec(); launch.threads as usize], loaded })
    }
}

pub fn run_all(
    launch: &Launch,
    code: &Code,
    heap: &mut Heap,
    options: Options,
    progress: &mut dyn FnMut(u64),
) -> Result<Stats, Error> {
    let mut start = Start::new(launch, code)?;
    // Loads come in powers of two, and may run past what they need.
    start.loaded.resize(
        start.loaded.len() + 8 * usize::from(launch.target.facts().register_bytes),
        GARBAGE,
    );
    let mut group = Group::new(launch, code, heap, options);
    group.payload = Block::new("the payload", std::mem::take(&mut start.loaded));
    let mut threads: Vec<Thread> = (0..launch.threads).map(|_| Thread::new(launch)).collect();
    let [columns, rows, layers] = launch.region.groups.clone();
    if launch.region.groups.iter().any(|range| range.is_empty()) {
        return Ok(group.stats);
    }
    let mut done = 0;
    for z in layers {
        for y in rows.clone() {
            for x in columns.clone() {
                for (index, thread) in (0..).zip(&mut threads) {
                    group.start(thread, index, [x, y, z], &start);
                }
                if let Err((index, trap)) = group.run(&mut threads) {
                    let work_item =
                        |lane| launch.global_id([x, y, z], index as u32 * launch.simd + lane);
                    return Err(group.fault(&threads[index], *trap, work_item));
                }
                done += u64::from(launch.group_items);
                progress(done);
            }
        }
    }
    Ok(group.stats)
}

impl<'a> Group<'a> {
    pub fn new(
        launch: &'a Launch<'a>,
        code: &'a Code,
        heap: &'a mut Heap,
        options: Options,
    ) -> Self {
        let local_bytes = launch.local_bytes.next_multiple_of(4) as usize;
        Self {
            launch,
            code,
            options,
            heap,
            local: Block::new("local memory", vec![0; local_bytes]),
            payload: Block::new("the payload", Vec::new()),
            stats: Stats::default(),
            arrivals: 0,
            openings: 0,
            dispatcher: None,
            unaudited: if options.strict { vec![true; code.steps.len()] } else { Vec::new() },
        }
    }

    /// Byte 11 of `r0`, which a barrier message must repeat.
    pub fn barrier_key(&self) -> u32 {
        if self.launch.target.facts().barrier_counts_threads {
            self.launch.threads & 0xFF
        } else {
            BARRIER_ID
        }
    }

    fn start(&self, thread: &mut Thread, index: u32, [x, y, z]: [u32; 3], start: &Start) {
        let launch = self.launch;
        let lanes = (launch.group_items - index * launch.simd).min(launch.simd);
        thread.restart(launch, start.pc, u32::MAX >> (32 - lanes));
        let dword2 = self.barrier_key() << 24 | index;
        let r0 = [PAYLOAD_BASE, x, dword2, SAMPLER_BASE, 0, SCRATCH_BASE | index, y, z];
        thread.registers.fill(0, r0.map(u32::to_le_bytes).as_flattened());
        let pushed = &start.pushed[index as usize];
        let r1 = launch.target.facts().register_bytes;
        let room = usize::from(launch.mode.file_bytes() - r1);
        thread.registers.fill(r1, &pushed[..pushed.len().min(room)]);
        // sr0.0 numbers the hardware thread, with gaps at bits 3 and 6; sr0.2 is the dispatch mask.
        let slot = index & 7 | (index >> 3 & 3) << 4 | index >> 5 << 7;
        let state = [slot, 0, thread.flow.active, thread.flow.active];
        thread.registers.fill(registers::STATE, state.map(u32::to_le_bytes).as_flattened());
    }

    fn run(&mut self, threads: &mut [Thread]) -> Result<(), (usize, Box<Trap>)> {
        self.local.reset(0);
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
            kernel: launch.kernel.name.clone(),
            offset: program.offsets.get(pc).copied().unwrap_or(0),
            instruction: inst
                .map_or("the end".into(), |inst| inst.display(launch.target).to_string()),
            work_item: work_item(lane),
            rule: trap.rule,
        }))
    }
}
