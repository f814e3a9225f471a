//! Execution: of instructions, threads, groups, and whole dispatches.

mod audit;
mod instructions;
pub mod stages;
mod turns;
pub mod workers;

use crate::launch::Launch;
use crate::ray::Dispatcher;
use crate::state::States;
use crate::{Code, Error, Heaps, Memory, Options, Stats, Walker};
use stages::{Generation, Stages};

/// A driver can limit a subslice to so many stack ids, and to no fewer.
const FEWEST_STACK_IDS: u16 = 256;

impl Walker {
    /// Runs `code`, whose surfaces and samplers are described in `memory` as the hardware has them.
    /// A fault has no kernel's name.
    pub fn run(
        &self,
        code: &Code,
        heaps: &Heaps,
        memory: &Memory,
        options: Options,
    ) -> Result<Stats, Error> {
        let (threads, facts) = (self.threads.len(), code.mode.target.facts());
        if !(1..=code.mode.max_group_threads() as usize).contains(&threads)
            || self.local_bytes > facts.max_local_bytes
        {
            return Err(Error::Dispatch(format!(
                "a work-group cannot have {threads} threads and {} bytes of local memory",
                self.local_bytes
            )));
        }
        let launch = Launch::new(self, code, States::Heaps(heaps), memory, options)?;
        workers::run(&launch, &mut |_| {})
    }

    /// Runs `code` with a stack id for each lane, and then every bindless shader that its rays lead
    /// to. `find` gives the code at an offset in the instruction heap, and `bindless_scratch` is
    /// those shaders' [`scratch`](Self::scratch).
    pub fn run_with_rays(
        &self,
        code: &Code,
        (heaps, memory): (&Heaps, &Memory),
        options: Options,
        bindless_scratch: u32,
        find: &mut dyn FnMut(u32) -> Result<Code, Error>,
    ) -> Result<Stats, Error> {
        let ([thread], [0, 0, 0]) = (&self.threads[..], self.groups.each_ref().map(|it| it.start))
        else {
            return Err(Error::Dispatch("rays start in groups of one thread, from group 0".into()));
        };
        let (groups, lanes) = (self.groups.each_ref().map(|it| it.end), thread.lanes.count_ones());
        let (width, pushed) = (groups[0].saturating_mul(lanes), thread.pushed.clone());
        let mut generation = Generation { groups, lanes, width, pushed, started: 0 };
        let is_wide = code.mode.target.facts().wide_rays;
        let mut dispatcher = Some(Dispatcher::new(FEWEST_STACK_IDS, is_wide));
        let bindless = Self { scratch: bindless_scratch, ..self.clone() };
        // No record can name offset 0, so that stands for the walker's own code.
        let (mut starts, mut found, mut stats) = (vec![0], Vec::new(), Stats::default());
        loop {
            let kernels = [(self, code)].into_iter().chain(found.iter().map(|it| (&bindless, it)));
            let launch =
                |(walker, code)| Launch::new(walker, code, States::Heaps(heaps), memory, options);
            let launches: &Vec<_> = &kernels.map(launch).collect::<Result<_, _>>()?;
            let stages = Stages { launches, starts: &starts, generation: 0 };
            match stages::run(stages, &mut dispatcher, &mut generation, &mut stats, &mut |_| {})? {
                Some(start) => found.push(find(*starts.push_mut(start))?),
                None => return Ok(stats),
            }
        }
    }
}
