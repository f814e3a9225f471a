//! The driver's part of launching a zebin that is a ray-tracing pipeline.

use genlift_asm::Target;
use genlift_zebin::Kernel;

use super::dispatch::Region;
use super::launch::Prepared;
use crate::heap::Heap;
use crate::launch::Launch;
use crate::memory::Memory;
use crate::ray::{Declaration, Dispatcher, Globals, LINE, record};
use crate::run::stages::{self, Generation, Stages};
use crate::{Arg, Buffer, Code, Error, Grid, Options, Program, Rays, Report, Rule, Stats};

const BLOCK_REGISTERS: u32 = 32;

/// Kernels lie one after another in the instruction heap, after a line that stands for none.
pub fn records<'a>(target: Target, kernels: impl Iterator<Item = &'a Kernel>) -> Vec<u64> {
    let mut end = LINE;
    let place = |kernel: &Kernel| {
        let start = end;
        end += (kernel.code.len() as u64 + 1).next_multiple_of(LINE);
        let width = if kernel.env.simd_size == 8 { record::SIMD8 } else { 0 };
        let blocks = (kernel.env.grf_count / BLOCK_REGISTERS).saturating_sub(1);
        let registers = if target.facts().wide_rays { u64::from(blocks) } else { 0 };
        start
            | width
            | (record::HANDLE_BYTES / record::ARGUMENTS_UNIT)
            | registers << record::REGISTERS_SHIFT
    };
    kernels.map(place).collect()
}

type Stage<'a> = (Prepared<'a>, &'a Code);

pub fn run(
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
    let (mut stages, mut cross_thread) = (Vec::new(), Vec::new());
    let stats = bind(program, args, heap, &mut stages).and_then(|()| {
        cross_thread = write_arguments(&stages, rays.globals, heap)?;
        launch(program, rays, &stages, &heap.memory(), options, progress)
    });
    let printed: Vec<_> = stages.into_iter().map(|stage| stage.0.finish(heap)).collect();
    Ok(Report {
        stats: stats?,
        printed: printed.into_iter().collect::<Result<_, _>>()?,
        cross_thread,
    })
}

fn launch(
    program: &Program,
    rays: Rays,
    stages: &[Stage],
    memory: &Memory,
    options: Options,
    progress: &mut dyn FnMut(u64),
) -> Result<Stats, Error> {
    let refusal = |rule: Rule| Error::Dispatch(rule.to_string());
    let (records, is_wide) = (program.shader_records(), program.target().facts().wide_rays);
    let globals = Globals::read(memory, rays.globals.address(), is_wide).map_err(refusal)?;
    let mut dispatcher = Dispatcher::new(globals.stacks_a_subslice(), is_wide);
    dispatcher.use_globals(memory, globals.address).map_err(refusal)?;
    dispatcher.declared.extend(records.iter().zip(stages).map(|(&record, stage)| {
        let kinds = [("rahit", true), ("rint", false)];
        let kind = kinds.into_iter().find(|kind| stage.0.kernel.name.starts_with(kind.0));
        Declaration { record, takes_triangles: kind.map(|kind| kind.1) }
    }));
    let first = dispatcher.read_record(memory, rays.generation).map_err(refusal)?;
    let first = first.ok_or_else(|| Error::Dispatch("the ray-generation record is null".into()))?;
    let ([width, height, depth], lanes) = (rays.size, first.lanes as u32);
    let (groups, pushed) = ([width.div_ceil(lanes), height, depth], dispatcher.pointers(first));
    let mut generation = Generation { groups, lanes, width, pushed, started: 0 };

    let walkers: Vec<_> = stages.iter().map(|stage| stage.0.walker()).collect();
    let launches =
        stages.iter().zip(&walkers).map(|(it, walker)| it.0.with(walker, it.1, memory, options));
    let launches: &Vec<Launch> = &launches.collect::<Result<_, _>>()?;
    let starts: &Vec<_> = &records.iter().map(|it| (it & record::START_MASK) as u32).collect();
    let root = starts.iter().position(|&start| start == first.start).unwrap_or_default();
    let (stages, mut stats) = (Stages { launches, starts, generation: root }, Stats::default());
    stages::run(stages, &mut Some(dispatcher), &mut generation, &mut stats, progress)?;
    Ok(stats)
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

/// All kernels read one copy. Those that have ray queries read a little more of it.
fn write_arguments(stages: &[Stage], globals: Buffer, heap: &mut Heap) -> Result<Vec<u8>, Error> {
    let fullest = stages.iter().max_by_key(|stage| stage.0.kernel.payload.len());
    let data = fullest.map_or(Vec::new(), |stage| stage.0.cross_thread.clone());
    let differs = |(launch, _): &Stage| {
        let mut places = launch
            .kernel
            .payload
            .iter()
            .map(|it| it.offset as usize..(it.offset + it.size) as usize);
        places.any(|place| launch.cross_thread.get(place.clone()) != data.get(place))
    };
    if stages.iter().any(differs) {
        return Err(Error::Program(
            "the pipeline's kernels lay out their arguments differently".into(),
        ));
    }
    let place = heap
        .bytes_mut(globals)?
        .get_mut(Rays::ARGUMENTS_OFFSET..Rays::ARGUMENTS_OFFSET + data.len());
    place
        .ok_or_else(|| Error::Dispatch("the globals have no room for the arguments".into()))?
        .copy_from_slice(&data);
    Ok(data)
}
