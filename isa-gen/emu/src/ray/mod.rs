//! Ray tracing: the threads of a pipeline, the bindless dispatcher and the traversal unit.

mod dispatcher;
mod layout;
mod traversal;

use genlift_zebin::Kernel;

use dispatcher::Batch;
pub use dispatcher::Dispatcher;
use layout::{LINE, record};

use crate::group::{Group, Launch, PAYLOAD_BASE, SAMPLER_BASE, SCRATCH_BASE};
use crate::loader::dispatch::Region;
use crate::loader::heap::Heap;
use crate::loader::launch::Prepared;
use crate::thread::{Status, Thread};
use crate::{Arg, Buffer, Code, Error, Grid, Options, Program, Report, Rule, Stats, registers};

/// Where `sr0.0` has the dual subslice.
const SUBSLICE_SHIFT: u32 = 9;

/// A launch of a ray-tracing pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rays {
    /// How many times ray generation runs.
    pub size: [u32; 3],
    /// The dispatch's globals. The arguments are written from [`Self::ARGUMENTS_OFFSET`] on.
    pub globals: Buffer,
    /// The address of the ray-generation shader's record.
    pub generation: u64,
}

impl Rays {
    /// Where the cross-thread data lies in the globals.
    pub const ARGUMENTS_OFFSET: usize = 128;
    /// Memory must hold stacks for this many dual subslices, though not all of them exist.
    pub const SUBSLICE_IDS: u32 = 32;

    /// A launch.
    pub fn new(size: [u32; 3], globals: Buffer, generation: u64) -> Self {
        Self { size, globals, generation }
    }
}

/// Kernels lie one after another in the instruction heap, after a line that stands for none.
pub fn records<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> Vec<u64> {
    let mut end = LINE;
    let place = |kernel: &Kernel| {
        let start = end;
        end += (kernel.code.len() as u64 + 1).next_multiple_of(LINE);
        let width = if kernel.env.simd_size == 8 { record::SIMD8 } else { 0 };
        start | width | (record::HANDLE_BYTES / record::ARGUMENTS_UNIT)
    };
    kernels.map(place).collect()
}

/// A kernel of the pipeline, and the hardware thread that runs it.
struct Shader<'a> {
    group: Group<'a>,
    thread: Thread,
}

type Stage<'a> = (Prepared<'a>, &'a Code);

pub fn run_all(
    program: &Program,
    rays: Rays,
    args: &[Arg],
    heap: &mut Heap,
    options: Options,
    progress: &mut dyn FnMut(u64),
) -> Result<Report, Error> {
    if !program.target().facts().ray_tracing {
        return Err(Error::Dispatch("this GPU has no ray-tracing unit".into()));
    }
    let mut stages = Vec::new();
    let stats = bind(program, args, heap, &mut stages).and_then(|()| {
        write_arguments(&stages, rays.globals, heap)?;
        let memory = heap.memory();
        let refusal = |rule: Rule| Error::Dispatch(rule.to_string());
        let mut dispatcher =
            Dispatcher::new(&memory, rays, program.shader_records()).map_err(refusal)?;
        let walkers: Vec<_> = stages.iter().map(|stage| stage.0.walker()).collect();
        let launches = stages
            .iter()
            .zip(&walkers)
            .map(|(it, walker)| it.0.with(walker, it.1, &memory, options));
        let launches: Vec<Launch> = launches.collect::<Result<_, _>>()?;
        let shader = |launch| Shader { group: Group::new(launch, 0), thread: Thread::new(launch) };
        let mut shaders: Vec<_> = launches.iter().map(shader).collect();
        while let Some(batch) = dispatcher.next_batch() {
            dispatcher = shaders[batch.shader.kernel].run(&batch, dispatcher)?;
            progress(dispatcher.generated);
        }
        let mut stats = Stats::default();
        shaders.iter().for_each(|shader| stats += shader.group.stats);
        Ok(stats)
    });
    let cross_thread = stages.first().map_or(Vec::new(), |first| first.0.cross_thread.clone());
    let printed: Vec<_> = stages.into_iter().map(|stage| stage.0.finish(heap)).collect();
    Ok(Report {
        stats: stats?,
        printed: printed.into_iter().collect::<Result<_, _>>()?,
        cross_thread,
    })
}

fn bind<'a>(
    program: &'a Program,
    args: &[Arg],
    heap: &mut Heap,
    stages: &mut Vec<Stage<'a>>,
) -> Result<(), Error> {
    for index in 0..program.shader_records().len() {
        let (kernel, code) = program.decoded(index)?;
        if !matches!(kernel.env.simd_size, 8 | 16) {
            return Err(Error::Program("a bindless shader is SIMD8 or SIMD16".into()));
        }
        let (lanes, options) = ([kernel.env.simd_size, 1, 1], Options::new().in_order(true));
        let one_group =
            (Grid::new(lanes, lanes), Region { groups: [0..1, 0..1, 0..1], size: lanes });
        let mut launch = Prepared::new(program.target(), kernel, one_group, &options)?;
        let bound = launch.bind(heap, program, args, &options);
        stages.push((launch, code));
        bound?;
    }
    Ok(())
}

fn write_arguments(stages: &[Stage], globals: Buffer, heap: &mut Heap) -> Result<(), Error> {
    let data = stages.first().map_or(&[][..], |stage| &stage.0.cross_thread);
    if stages.iter().any(|stage| stage.0.cross_thread != data) {
        return Err(Error::Program(
            "the pipeline's kernels lay out their arguments differently".into(),
        ));
    }
    let place = heap
        .bytes_mut(globals)?
        .get_mut(Rays::ARGUMENTS_OFFSET..Rays::ARGUMENTS_OFFSET + data.len());
    place
        .ok_or_else(|| Error::Dispatch("the globals have no room for the arguments".into()))?
        .copy_from_slice(data);
    Ok(())
}

impl Shader<'_> {
    fn start(&mut self, batch: &Batch, globals: u64) {
        let lanes = (1 << batch.ids.len()) - 1;
        self.thread.restart(0, lanes);
        let [x, y, z] = batch.group;
        let r0 = [PAYLOAD_BASE, x, 0, SAMPLER_BASE, 0, SCRATCH_BASE, y, z];
        let ids: Vec<u8> = batch.ids.iter().flat_map(|id| id.to_le_bytes()).collect();
        let pointers = [globals, batch.shader.local_pointer];
        let state = [batch.subslice << SUBSLICE_SHIFT, 0, lanes, lanes];
        let file = &mut self.thread.registers;
        file.fill(0, r0.map(u32::to_le_bytes).as_flattened());
        let register_bytes = self.group.launch.target.facts().register_bytes;
        file.fill(register_bytes, &ids);
        file.fill(2 * register_bytes, pointers.map(u64::to_le_bytes).as_flattened());
        file.fill(registers::STATE, state.map(u32::to_le_bytes).as_flattened());
    }

    /// The thread has the dispatcher while it runs.
    fn run(&mut self, batch: &Batch, dispatcher: Dispatcher) -> Result<Dispatcher, Error> {
        self.start(batch, dispatcher.globals());
        let Self { group, thread } = self;
        let (budget, before) = (group.options.budget, group.stats.instructions);
        let left = budget.saturating_sub(dispatcher.spent(batch));
        group.dispatcher = Some(dispatcher);
        let ran = thread.run(group, left);
        let lost = || Error::Dispatch("the ray dispatcher is lost".into());
        let mut dispatcher = group.dispatcher.take().ok_or_else(lost)?;
        let outcome = ran.and_then(|()| match thread.status {
            Status::Ended => dispatcher.retire(batch, group.stats.instructions - before),
            Status::AtBarrier => Err(Rule::Unsupported("barriers in bindless shaders").into()),
            Status::Running => Err(Rule::Budget(budget).into()),
        });
        let Err(trap) = outcome else { return Ok(dispatcher) };
        if thread.status == Status::Ended {
            thread.flow.pc -= 1;
        }
        Err(group.fault(thread, *trap, |lane| dispatcher.launch_id(batch, lane)))
    }
}
