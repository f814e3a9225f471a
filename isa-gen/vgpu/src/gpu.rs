//! Objects, contexts and their queues of batches: what any kernel interface needs.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use genlift_emu::Memory;

use crate::object::{Arena, Object};
use crate::settings::Settings;
use crate::space::AddressSpace;
use crate::streamer::{Hang, Kernels, Progress, Streamer, halves, store};
use crate::user::Errno;

/// A driver that waits asks about hangs twice a second.
const SILENCE: Duration = Duration::from_secs(2);

/// Things that the driver knows by number. No number is 0, or is used twice.
pub struct Handles<T> {
    live: BTreeMap<u32, T>,
    last: u32,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self { live: BTreeMap::new(), last: 0 }
    }
}

impl<T> Handles<T> {
    pub fn insert(&mut self, value: T) -> Result<u32, Errno> {
        self.last = self.last.checked_add(1).ok_or(Errno::NO_MEMORY)?;
        self.live.insert(self.last, value);
        Ok(self.last)
    }

    pub fn get(&mut self, handle: u32) -> Result<&mut T, Errno> {
        self.live.get_mut(&handle).ok_or(Errno::NOT_FOUND)
    }

    pub fn remove(&mut self, handle: u32) -> Result<(), Errno> {
        self.live.remove(&handle).map(drop).ok_or(Errno::NOT_FOUND)
    }
}

/// Signalled when a batch has ended, well or not.
#[derive(Clone, Default)]
pub struct Fence(Arc<AtomicBool>);

impl Fence {
    pub fn signalled() -> Self {
        Self(Arc::new(true.into()))
    }

    pub fn is_signalled(&self) -> bool {
        self.0.load(Relaxed)
    }

    fn signal(&self) {
        self.0.store(true, Relaxed);
    }
}

pub struct Batch {
    pub start: u64,
    /// What it can reach beside its context's address space.
    pub listed: AddressSpace,
    pub after: Vec<Fence>,
    pub done: Fence,
    /// Addresses, and the qwords that go there when it has ended.
    pub writes: Vec<(u64, u64)>,
}

impl Batch {
    pub fn at(start: u64) -> Self {
        let (listed, after, done, writes) = Default::default();
        Self { start, listed, after, done, writes }
    }

    fn memory<'a>(&'a self, bound: Option<&'a AddressSpace>) -> Memory<'a> {
        Memory::new([&self.listed].into_iter().chain(bound).flat_map(AddressSpace::mapped))
    }

    fn end(&self, memory: &Memory) -> Result<(), Hang> {
        self.done.signal();
        self.writes.iter().try_for_each(|&(address, value)| store(memory, address, &halves(value)))
    }
}

/// One engine of one context. Its state outlives a batch.
#[derive(Default)]
struct Queue {
    streamer: Streamer,
    batches: VecDeque<Batch>,
    waiting_since: Option<Instant>,
}

#[derive(Default)]
pub struct Context {
    queues: BTreeMap<u32, Queue>,
    health: Health,
    /// With none, each batch lists what it can reach.
    space: Option<u32>,
}

/// Drivers ask about a hang when a batch is overdue, and then fail the program's call. So a lost
/// batch must stay overdue. But some of their waits never ask, and those must end too.
#[derive(Clone, Copy, Default, PartialEq)]
enum Health {
    #[default]
    Sound,
    /// A batch was lost then, and the driver has not asked since.
    Unheard(Instant),
    /// It last asked then.
    Reported(Instant),
}

impl Context {
    pub fn in_space(space: u32) -> Self {
        Self { space: Some(space), ..Self::default() }
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.queues.values().flat_map(|queue| &queue.batches)
    }

    fn lose_batches(&mut self) {
        if !matches!(self.health, Health::Unheard(_)) {
            self.health = Health::Unheard(Instant::now());
        }
        self.batches().for_each(|batch| batch.done.signal());
    }

    /// Whether anything was executed.
    fn advance(
        &mut self,
        settings: &Settings,
        spaces: &Handles<AddressSpace>,
        kernels: &mut Kernels,
    ) -> bool {
        let (bound, mut has_moved) = (self.space.and_then(|id| spaces.live.get(&id)), false);
        for queue in self.queues.values_mut() {
            match self.health {
                Health::Sound => match queue.advance(settings, bound, kernels) {
                    Ok(moved) => has_moved |= moved,
                    Err(hang) => {
                        complain(hang);
                        self.lose_batches();
                        return true;
                    }
                },
                Health::Reported(time) if time.elapsed() > SILENCE => {
                    for batch in queue.batches.drain(..) {
                        let memory = batch.memory(bound);
                        queue.streamer.abandon(batch.start, &memory, settings);
                        batch.end(&memory).ok();
                    }
                }
                _ => {}
            }
        }
        has_moved
    }
}

pub struct Gpu {
    pub settings: Settings,
    pub arena: Arena,
    pub objects: Handles<Arc<Object>>,
    pub contexts: Handles<Context>,
    pub spaces: Handles<AddressSpace>,
    /// Each holds the fence that was last put in it.
    pub sync_objects: Handles<Option<Fence>>,
    kernels: Kernels,
}

pub fn complain(message: impl std::fmt::Display) {
    // With no standard error, the failed call is all that can be said.
    writeln!(std::io::stderr(), "genlift: virtual GPU: {message}").ok();
}

impl Gpu {
    pub fn new(settings: Settings) -> Result<Self, Errno> {
        let mut contexts = Handles::default();
        contexts.live.insert(0, Context::default());
        Ok(Self {
            settings,
            arena: Arena::new()?,
            objects: Handles::default(),
            contexts,
            spaces: Handles::default(),
            sync_objects: Handles::default(),
            kernels: Kernels::default(),
        })
    }

    pub fn submit(&mut self, context: u32, engine: u32, batch: Batch) -> Result<(), Errno> {
        let context = self.contexts.get(context)?;
        context.queues.entry(engine).or_default().batches.push_back(batch);
        if context.health != Health::Sound {
            context.lose_batches();
        }
        self.advance();
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.contexts.live.values().flat_map(Context::batches).next().is_none()
    }

    pub fn is_busy(&mut self, handle: u32) -> Result<bool, Errno> {
        let object = self.objects.get(handle)?.clone();
        let batches = self.contexts.live.values().flat_map(Context::batches);
        let mut pending = batches.filter(|batch| !batch.done.is_signalled());
        Ok(pending.any(|batch| batch.listed.holds(&object)))
    }

    /// Runs every batch until it ends or has to wait.
    pub fn advance(&mut self) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for context in self.contexts.live.values_mut() {
                has_moved |= context.advance(&self.settings, &self.spaces, &mut self.kernels);
            }
        }
    }

    /// Whether a context has hung.
    pub fn report_hang(&mut self, context: u32) -> Result<bool, Errno> {
        let health = &mut self.contexts.get(context)?.health;
        if *health != Health::Sound {
            *health = Health::Reported(Instant::now());
        }
        Ok(*health != Health::Sound)
    }

    /// Whether the program seems to wait for a lost batch in a way that cannot fail.
    pub fn has_unheard_hang(&self) -> bool {
        let is_unheard = |context: &Context| matches!(context.health, Health::Unheard(time) if time.elapsed() > self.settings.patience);
        self.contexts.live.values().any(is_unheard)
    }
}

impl Queue {
    /// Whether anything was executed.
    fn advance(
        &mut self,
        settings: &Settings,
        bound: Option<&AddressSpace>,
        kernels: &mut Kernels,
    ) -> Result<bool, Hang> {
        let mut has_moved = false;
        while let Some(batch) = self.batches.front()
            && batch.after.iter().all(Fence::is_signalled)
        {
            let memory = batch.memory(bound);
            match self.streamer.run(batch.start, &memory, settings, Some(kernels))? {
                Progress::Ended => {
                    batch.end(&memory)?;
                    self.batches.pop_front();
                    (self.waiting_since, has_moved) = (None, true);
                }
                Progress::Waiting { has_moved: true, .. } => {
                    self.waiting_since = None;
                    return Ok(true);
                }
                Progress::Waiting { address, .. } => {
                    let waited = self.waiting_since.get_or_insert_with(Instant::now).elapsed();
                    if waited > settings.patience {
                        return Err(Hang::Semaphore { address, seconds: waited.as_secs() });
                    }
                    break;
                }
            }
        }
        Ok(has_moved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Model;

    const BASE: u32 = 0x1_0000;
    const CELL: usize = 16;

    /// Submits a batch that waits for its cell to be 3, and then writes 7 there.
    fn waiting(patience: Duration) -> Result<(Gpu, Arc<Object>, Fence), Errno> {
        let model = Model::named("tgl").ok_or(Errno::NO_DEVICE)?;
        let mut gpu = Gpu::new(Settings { patience, ..Settings::new(model) })?;
        let (object, cell) = (Arc::new(gpu.arena.allocate(1)?), BASE + 4 * CELL as u32);
        let commands = [0x0E00_C002, 3, cell, 0, 0x1000_0002, cell, 0, 7, 0x0500_0000];
        object.words()?.iter().zip(commands).for_each(|(word, it)| word.store(it, Relaxed));
        let mut batch = Batch::at(BASE.into());
        batch.listed.bind(BASE.into(), crate::space::Part::whole(object.clone()));
        let done = batch.done.clone();
        gpu.submit(0, 0, batch)?;
        Ok((gpu, object, done))
    }

    #[test]
    fn a_batch_outlives_its_submission() -> Result<(), Errno> {
        let (mut gpu, object, done) = waiting(Duration::MAX)?;
        assert!(!gpu.is_idle() && !done.is_signalled());
        object.words()?[CELL].store(3, Relaxed);
        gpu.advance();
        assert!(done.is_signalled() && !gpu.report_hang(0)?);
        assert_eq!(object.words()?[CELL].load(Relaxed), 7);
        Ok(())
    }

    #[test]
    fn a_lost_batch_ends_only_once_the_driver_has_stopped_asking() -> Result<(), Errno> {
        let (mut gpu, object, done) = waiting(Duration::ZERO)?;
        while !gpu.has_unheard_hang() {
            gpu.advance();
        }
        assert!(done.is_signalled() && gpu.report_hang(0)? && !gpu.has_unheard_hang());
        assert_eq!(object.words()?[CELL].load(Relaxed), 0);
        gpu.contexts.get(0)?.health = Health::Reported(Instant::now() - 2 * SILENCE);
        gpu.advance();
        assert!(gpu.is_idle());
        assert_eq!(object.words()?[CELL].load(Relaxed), 7);
        Ok(())
    }
}
