//! Objects, contexts and their queues of batches: what any kernel interface needs.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use genlift_emu::Memory;

use crate::object::{Arena, Object};
use crate::settings::Settings;
use crate::streamer::{Hang, Kernels, Progress, Streamer};
use crate::user::Errno;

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
    /// All that it can reach, by address.
    pub objects: Vec<(u64, Arc<Object>)>,
    pub after: Vec<Fence>,
    pub done: Fence,
}

impl Batch {
    fn memory(&self) -> Memory<'_> {
        let mapped =
            self.objects.iter().filter_map(|(at, object)| Some((*at, object.words().ok()?)));
        Memory::new(mapped)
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
    has_hung: bool,
}

pub struct Gpu {
    pub settings: Settings,
    pub arena: Arena,
    pub objects: Handles<Arc<Object>>,
    pub contexts: Handles<Context>,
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
            sync_objects: Handles::default(),
            kernels: Kernels::default(),
        })
    }

    pub fn submit(&mut self, context: u32, engine: u32, batch: Batch) -> Result<(), Errno> {
        let context = self.contexts.get(context)?;
        if context.has_hung {
            batch.done.signal();
        }
        context.queues.entry(engine).or_default().batches.push_back(batch);
        self.advance();
        Ok(())
    }

    fn pending(&self) -> impl Iterator<Item = &Batch> {
        let queues = self.contexts.live.values().flat_map(|context| context.queues.values());
        queues.flat_map(|queue| &queue.batches).filter(|batch| !batch.done.is_signalled())
    }

    pub fn is_idle(&self) -> bool {
        self.pending().next().is_none()
    }

    pub fn is_busy(&mut self, handle: u32) -> Result<bool, Errno> {
        let object = self.objects.get(handle)?.clone();
        Ok(self.pending().flat_map(|batch| &batch.objects).any(|it| Arc::ptr_eq(&it.1, &object)))
    }

    /// Runs every batch until it ends or has to wait.
    pub fn advance(&mut self) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for context in self.contexts.live.values_mut().filter(|context| !context.has_hung) {
                let mut queues = context.queues.values_mut();
                let outcome = queues.try_for_each(|queue| {
                    has_moved |= queue.advance(&self.settings, &mut self.kernels)?;
                    Ok(())
                });
                if let Err::<(), Hang>(hang) = outcome {
                    complain(hang);
                    (context.has_hung, has_moved) = (true, true);
                    let batches = context.queues.values().flat_map(|queue| &queue.batches);
                    batches.for_each(|batch| batch.done.signal());
                }
            }
        }
    }

    /// Whether a context has hung.
    ///
    /// Drivers ask when a batch is overdue, and then fail the program's call. Only now may the lost
    /// batches write that they have ended, which frees the waits that never ask.
    pub fn report_hang(&mut self, context: u32) -> Result<bool, Errno> {
        let context = self.contexts.get(context)?;
        for queue in context.queues.values_mut().filter(|_| context.has_hung) {
            for batch in queue.batches.drain(..) {
                queue.streamer.abandon(batch.start, &batch.memory(), &self.settings);
            }
        }
        Ok(context.has_hung)
    }
}

impl Queue {
    /// Whether anything was executed.
    fn advance(&mut self, settings: &Settings, kernels: &mut Kernels) -> Result<bool, Hang> {
        let mut has_moved = false;
        while let Some(batch) = self.batches.front()
            && batch.after.iter().all(Fence::is_signalled)
        {
            match self.streamer.run(batch.start, &batch.memory(), settings, Some(kernels))? {
                Progress::Ended => {
                    batch.done.signal();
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
