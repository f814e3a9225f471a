//! Threads that compile ahead. They last while there is work.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread;

use super::lock;

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Background(Mutex<State>);

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
}

impl Background {
    /// One processor is left to the caller. A job may never run, if there is no thread to be had.
    pub fn add(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) {
        let most = thread::available_parallelism().map_or(1, |all| (all.get() - 1).max(1));
        let (mut state, shared) = (lock(&self.0), self.clone());
        state.jobs.push_back(Box::new(job));
        let builder =
            thread::Builder::new().name("genlift compiler".into()).stack_size(STACK_BYTES);
        let work = move || std::iter::from_fn(|| shared.next()).for_each(|job| job());
        if state.threads < most && builder.spawn(work).is_ok() {
            state.threads += 1;
        }
    }

    fn next(&self) -> Option<Job> {
        let mut state = lock(&self.0);
        let job = state.jobs.pop_front();
        state.threads -= usize::from(job.is_none());
        job
    }
}
