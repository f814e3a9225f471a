//! Sharing a dispatch's groups among the host's cores.
//!
//! Groups are handed out in order, so one that waits for an earlier one is never stuck, and the
//! fault that is reported is that of the first group to have one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread::{Builder, available_parallelism, scope};

use crate::group::Group;
use crate::launch::Launch;
use crate::thread::Thread;
use crate::{Error, Options, Stats};

/// Starting a thread costs about as much as this many instructions.
const WORTH_A_THREAD: u64 = 20_000;
/// A worker takes enough groups at once for about this many.
const BATCH_INSTRUCTIONS: u64 = 4_000;
/// `r0.5` has ten bits for a thread's number, and Tiger Lake's driver has memory for this many.
const MAX_THREADS: u32 = 672;

/// The most groups that run at once.
pub fn count(options: Options) -> u32 {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| available_parallelism().map_or(1, usize::from));
    if options.in_order { 1 } else { *CORES as u32 }
}

struct Queue {
    next: AtomicU64,
    /// The number of groups, or the index of the first that is known to fault.
    end: AtomicU64,
    done: AtomicU64,
    fault: Mutex<Option<Error>>,
}

impl Queue {
    /// Runs up to `count` groups, and answers whether there may be more.
    fn serve(&self, group: &mut Group, threads: &mut [Thread], count: u64) -> bool {
        let first = self.next.fetch_add(count, Relaxed);
        for index in first..first + count {
            if index >= self.end.load(Relaxed) {
                self.done.fetch_add(index - first, Relaxed);
                return false;
            }
            if let Err(error) = group.run(threads, index) {
                let mut fault = self.fault.lock().unwrap_or_else(PoisonError::into_inner);
                if self.end.fetch_min(index, Relaxed) > index {
                    *fault = Some(error);
                }
                return false;
            }
        }
        self.done.fetch_add(count, Relaxed);
        true
    }
}

/// `progress` hears how many groups are done.
pub fn run(launch: &Launch, progress: &mut dyn FnMut(u64)) -> Result<Stats, Error> {
    let (walker, groups) = (launch.walker, launch.walker.group_count());
    let queue = Queue { next: 0.into(), end: groups.into(), done: 0.into(), fault: None.into() };
    let (mut group, mut threads) = (Group::new(launch, 0), Thread::for_group(launch));
    // What groups learn from each other through atomics would vary from run to run.
    let fitting = if launch.code.has_atomics {
        1
    } else {
        walker.max_threads.min(MAX_THREADS) / threads.len() as u32
    };
    let workers = count(launch.options).min(fitting);
    let mut started = 0;
    while (workers <= 1 || group.stats.instructions < WORTH_A_THREAD)
        && queue.serve(&mut group, &mut threads, 1)
    {
        started += 1;
        progress(started);
    }
    let left = queue.end.load(Relaxed).saturating_sub(started);
    let mut stats = Stats::default();
    if left > 0 {
        let batch = (BATCH_INSTRUCTIONS * started / group.stats.instructions.max(1)).max(1);
        let help = |worker| {
            let (mut group, mut threads) = (Group::new(launch, worker), Thread::for_group(launch));
            while queue.serve(&mut group, &mut threads, batch) {}
            group.stats
        };
        scope(|scope| {
            // With fewer threads than were asked for, the work only takes longer.
            let spawn = |worker| Builder::new().spawn_scoped(scope, move || help(worker)).ok();
            let helpers: Vec<_> = (1..left.min(workers.into()) as u32).map_while(spawn).collect();
            while queue.serve(&mut group, &mut threads, batch) {
                progress(queue.done.load(Relaxed));
            }
            for helper in helpers {
                stats += helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
        });
        progress(queue.done.load(Relaxed));
    }
    stats += group.stats;
    queue.fault.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(stats), Err)
}
