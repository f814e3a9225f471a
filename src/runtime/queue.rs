//! A device's one queue, and the events of what is submitted to it.
//!
//! Commands that a back end can start without waiting are started at once. Others, and all that
//! follow them, go to a thread that lives until there are none left.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{fmt, thread};

use smallvec::SmallVec;

use super::backend::{Backend, Running};
use super::command::Command;
use super::memory::Resident;
use super::{Error, Report, lock};

/// What one submission keeps alive.
#[derive(Clone, Default)]
pub(super) struct Batch {
    pub commands: Arc<Vec<Command>>,
    pub resident: Resident,
    pub is_timed: bool,
}

/// The end of a submission. Dropping it does not stop the work.
pub struct Event {
    outcome: Arc<Outcome>,
    queue: Arc<Queue>,
}

/// What a submission produced.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// Of all its dispatches.
    pub report: Report,
    /// From the start of its first command to the end of its last, on the device's clock, if it
    /// was [timed](super::Commands::timed).
    pub timestamps: Option<Range<Duration>>,
}

impl Completion {
    /// The time between its timestamps.
    pub fn elapsed(&self) -> Option<Duration> {
        self.timestamps.as_ref().map(|it| it.end.saturating_sub(it.start))
    }
}

struct Outcome {
    /// `None` if it has failed.
    running: OnceLock<Option<Box<dyn Running>>>,
    failure: Mutex<Option<Error>>,
    is_waited_for: AtomicBool,
    unclaimed: Arc<Mutex<Option<Error>>>,
}

impl Outcome {
    fn running(&self) -> Option<&dyn Running> {
        self.running.get()?.as_deref()
    }

    fn is_done(&self) -> bool {
        self.is_waited_for.load(Ordering::Acquire)
            || self.running.get().is_some() && self.running().is_none_or(Running::is_done)
    }
}

/// The queue holds it until it is done.
impl Drop for Outcome {
    fn drop(&mut self) {
        let unheard = self.running().filter(|_| !self.is_waited_for.load(Ordering::Relaxed));
        if let Some(error) = lock(&self.failure).take().or_else(|| unheard?.wait().err()) {
            lock(&self.unclaimed).get_or_insert(error);
        }
    }
}

impl Event {
    /// Whether [`Self::wait`] would return at once.
    pub fn is_done(&self) -> bool {
        self.outcome.is_done()
    }

    /// Waits for the last command. If one fails, those after it in the submission do not run. An
    /// event that is dropped leaves that error to the device's next read or [`Device::wait`].
    ///
    /// [`Device::wait`]: super::Device::wait
    pub fn wait(self) -> Result<Completion, Error> {
        let lost = || Error::Dispatch("the submission has failed".into());
        let completion = match self.outcome.running.wait() {
            Some(running) => running.wait(),
            None => Err(lock(&self.outcome.failure).take().unwrap_or_else(lost)),
        };
        self.outcome.is_waited_for.store(true, Ordering::Release);
        Queue::retire(lock(&self.queue.state), None);
        completion
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("is_done", &self.is_done()).finish()
    }
}

pub(super) struct Queue {
    pub backend: Box<dyn Backend>,
    state: Mutex<State>,
    has_started: Condvar,
    /// The first failure whose event is gone.
    unclaimed: Arc<Mutex<Option<Error>>>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Batch, Arc<Outcome>)>,
    /// How many submissions have ever gone to the thread, and how many it has started.
    deferred: u64,
    started: u64,
    threads: Vec<thread::JoinHandle<()>>,
    running: VecDeque<(Arc<Outcome>, Batch)>,
}

impl Queue {
    pub fn new(backend: Box<dyn Backend>) -> Arc<Self> {
        let (state, has_started, unclaimed) = Default::default();
        Arc::new(Self { backend, state, has_started, unclaimed })
    }

    pub fn submit(self: &Arc<Self>, batch: Batch) -> Event {
        let (running, failure, is_waited_for) = Default::default();
        let outcome = Arc::new(Outcome {
            running,
            failure,
            is_waited_for,
            unclaimed: self.unclaimed.clone(),
        });
        let mut state = lock(&self.state);
        let is_idle = state.started == state.deferred;
        if is_idle && !self.backend.blocks_on(&batch.commands) {
            let started = self.start(batch, outcome.clone());
            Self::retire(state, started);
        } else {
            state.waiting.push_back((batch, outcome.clone()));
            state.deferred += 1;
            if is_idle {
                let (queue, builder) =
                    (self.clone(), thread::Builder::new().name("genlift queue".into()));
                state.threads.retain(|thread| !thread.is_finished());
                match builder.spawn(move || queue.start_waiting()) {
                    Ok(thread) => state.threads.push(thread),
                    Err(_) => {
                        drop(state);
                        self.start_waiting();
                    }
                }
            }
        }
        Event { outcome, queue: self.clone() }
    }

    /// Gives what must be held while it runs, unless it has failed.
    fn start(&self, batch: Batch, outcome: Arc<Outcome>) -> Option<(Arc<Outcome>, Batch)> {
        let started = self.backend.start(&batch.commands, batch.is_timed, &mut |_| {});
        let running = started.map_err(|error| *lock(&outcome.failure) = Some(error)).ok();
        outcome.running.get_or_init(|| running).is_some().then_some((outcome, batch))
    }

    fn start_waiting(&self) {
        let mut next = lock(&self.state).waiting.pop_front();
        while let Some((batch, outcome)) = next {
            let running = self.start(batch, outcome);
            let mut state = lock(&self.state);
            state.started += 1;
            next = state.waiting.pop_front();
            self.has_started.notify_all();
            Self::retire(state, running);
        }
    }

    /// Lets go of what has finished, and holds what has just started. Freeing memory can wait, so
    /// that is done without the lock.
    fn retire(mut state: MutexGuard<'_, State>, started: Option<(Arc<Outcome>, Batch)>) {
        let count = state.running.iter().take_while(|(outcome, _)| outcome.is_done()).count();
        let finished: SmallVec<[_; 2]> = state.running.drain(..count).collect();
        state.running.extend(started);
        drop((state, finished));
    }

    /// Runs `work` once the back end has all that was submitted before.
    pub fn in_turn<T>(&self, work: impl FnOnce() -> T) -> T {
        let state = lock(&self.state);
        let turn = state.deferred;
        drop(
            self.has_started
                .wait_while(state, |it| it.started < turn)
                .unwrap_or_else(PoisonError::into_inner),
        );
        let result = work();
        Self::retire(lock(&self.state), None);
        result
    }

    pub fn claim_failure(&self) -> Result<(), Error> {
        lock(&self.unclaimed).take().map_or(Ok(()), Err)
    }

    /// Leaves no thread behind, which could still be in the driver as the process unloads that.
    pub fn close(&self) {
        // Nobody is left to hear of a failure.
        let _ = self.finish();
        let threads = std::mem::take(&mut lock(&self.state).threads);
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }

    /// Waits for all that has been submitted.
    pub fn finish(&self) -> Result<(), Error> {
        self.in_turn(|| {
            let last = lock(&self.state).running.back().map(|(outcome, _)| outcome.clone());
            // Its failure is its event's, or is claimed below.
            drop(last.as_deref().and_then(Outcome::running).map(Running::wait));
        });
        self.claim_failure()
    }
}
