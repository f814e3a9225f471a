//! Running the threads of a pipeline, one after another.

use crate::group::Group;
use crate::launch::Launch;
use crate::ray::{Batch, Dispatcher, SUBSLICE_SHIFT, Shader};
use crate::state::PAYLOAD_BASE;
use crate::thread::{Status, Thread};
use crate::{Error, Rule, Stats, registers};

/// The threads with which rays begin.
pub struct Generation {
    /// How many there are along each axis. Each is a work-group.
    pub groups: [u32; 3],
    /// The lanes of each, and the work-items in a row of them.
    pub lanes: u32,
    pub width: u32,
    /// What follows the stack ids in their registers.
    pub pushed: Vec<u8>,
    /// How many have started.
    pub started: u64,
}

impl Generation {
    fn next_group(&self) -> Option<[u32; 3]> {
        let [columns, rows, layers] = self.groups.map(u64::from);
        let row = self.started.checked_div(columns)?;
        let layer = row.checked_div(rows).filter(|&layer| layer < layers)?;
        Some([self.started % columns, row % rows, layer].map(|id| id as u32))
    }

    fn items(&self, [x, y, z]: [u32; 3]) -> Vec<[u64; 3]> {
        let row = x.saturating_mul(self.lanes)..self.width;
        row.take(self.lanes as usize).map(|x| [x, y, z].map(u64::from)).collect()
    }

    /// How many rays have begun.
    pub fn rays(&self) -> u64 {
        let columns = u64::from(self.groups[0].max(1));
        self.started / columns * u64::from(self.width)
            + self.started % columns * u64::from(self.lanes)
    }
}

/// The kernels of a pipeline.
pub struct Stages<'a> {
    pub launches: &'a [Launch<'a>],
    /// The place of each in the instruction heap.
    pub starts: &'a [u32],
    pub generation: usize,
}

/// A kernel, and the hardware thread that runs it.
struct Runner<'a> {
    group: Group<'a>,
    thread: Thread,
}

/// Runs until no ray is left, or until one needs the kernel at the place that this gives.
///
/// New rays start while there are stacks for them. Otherwise the longest queue goes.
pub fn run(
    stages: Stages,
    dispatcher: &mut Option<Dispatcher>,
    generation: &mut Generation,
    stats: &mut Stats,
    progress: &mut dyn FnMut(u64),
) -> Result<Option<u32>, Error> {
    let runner = |launch| Runner { group: Group::new(launch, 0), thread: Thread::new(launch) };
    let mut runners: Vec<_> = stages.launches.iter().map(runner).collect();
    let mut missing = None;
    while let Some(rays) = dispatcher {
        if let Some(group) = generation.next_group()
            && let Some(batch) = rays.admit(&generation.items(group))
        {
            runners[stages.generation].run(&batch, group, &generation.pushed, dispatcher)?;
            generation.started += 1;
            progress(generation.rays());
            continue;
        }
        let Some(wanted @ (_, shader)) = rays.most_wanted() else { break };
        let Some(kernel) = stages.starts.iter().position(|&start| start == shader.start) else {
            missing = Some(shader.start);
            break;
        };
        let (batch, pushed) = (rays.gather(wanted), rays.pointers(shader));
        runners[kernel].run(&batch, [0; 3], &pushed, dispatcher)?;
    }
    runners.iter().for_each(|runner| *stats += runner.group.stats);
    Ok(missing)
}

impl Dispatcher {
    /// What a bindless thread finds after its stack ids.
    pub fn pointers(&self, shader: Shader) -> Vec<u8> {
        [self.globals_address(), shader.local_pointer].map(u64::to_le_bytes).concat()
    }
}

impl Runner<'_> {
    fn start(&mut self, batch: &Batch, [x, y, z]: [u32; 3], pushed: &[u8]) {
        let (launch, lanes) = (self.group.launch, (1 << batch.ids.len()) - 1);
        let (walker, facts) = (launch.walker, launch.target.facts());
        self.thread.restart(0, lanes);
        let r0 = [PAYLOAD_BASE, x, 0, walker.samplers, 0, walker.scratch, y, z];
        let ids: Vec<u8> = batch.ids.iter().flat_map(|id| id.to_le_bytes()).collect();
        let file = &mut self.thread.registers;
        file.fill(0, r0.map(u32::to_le_bytes).as_flattened());
        file.fill(facts.register_bytes, &ids);
        file.fill(2 * facts.register_bytes, pushed);
        let mut state = [batch.subslice << SUBSLICE_SHIFT, 0, lanes, lanes];
        if facts.xe2_encoding {
            file.fill(registers::MESSAGE, &batch.subslice.to_le_bytes());
            state[0] = 0;
        }
        file.fill(registers::STATE, state.map(u32::to_le_bytes).as_flattened());
    }

    /// The thread has the dispatcher while it runs.
    fn run(
        &mut self,
        batch: &Batch,
        id: [u32; 3],
        pushed: &[u8],
        dispatcher: &mut Option<Dispatcher>,
    ) -> Result<(), Error> {
        self.start(batch, id, pushed);
        let Self { group, thread } = self;
        let (budget, before) = (group.options.budget, group.stats.instructions);
        let spent = dispatcher.as_ref().map_or(0, |it| it.spent(batch));
        group.dispatcher = dispatcher.take();
        let ran = thread.run(group, budget.saturating_sub(spent));
        *dispatcher = group.dispatcher.take();
        let Some(dispatcher) = dispatcher else { return Ok(()) };
        let outcome = ran.and_then(|()| match thread.status {
            Status::Ended => dispatcher.retire(batch, group.stats.instructions - before),
            Status::AtBarrier => Err(Rule::Unsupported("barriers in bindless shaders").into()),
            Status::Running => Err(Rule::Budget(budget).into()),
        });
        let Err(trap) = outcome else { return Ok(()) };
        if thread.status == Status::Ended {
            thread.flow.pc -= 1;
        }
        Err(group.fault(thread, *trap, |lane| dispatcher.launch_id(batch, lane)))
    }
}
