//! How compiling darktable's modules scales from one thread to two.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use genlift::{Compiler, Module};

use crate::outside::Result;
use crate::summary::{Goal, Summary};
use crate::time;

const RUNS: usize = 3;

/// The wall-clock time for threads that share one compiler and one queue of modules.
fn compile_all(modules: &[Vec<u8>], threads: usize) -> Result<Duration> {
    let (compiler, next, start) = (Compiler::default(), AtomicUsize::new(0), Instant::now());
    let work = || -> Result {
        while let Some(spirv) = modules.get(next.fetch_add(1, Ordering::Relaxed)) {
            compiler.compile(&Module::from_spirv(spirv)?)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| "a thread panicked")?)
    })?;
    Ok(start.elapsed())
}

pub fn report(summary: &mut Summary) -> Result {
    let mut modules =
        time::darktable()?.iter().map(|path| Ok(fs::read(path)?)).collect::<Result<Vec<_>>>()?;
    modules.sort_by_key(|spirv| Reverse(spirv.len()));
    let mut best = [Duration::MAX; 2];
    for _ in 0..RUNS {
        for (threads, best) in (1..).zip(&mut best) {
            *best = compile_all(&modules, threads)?.min(*best);
        }
    }
    let [one, two] = best;
    println!("\ndarktable takes {one:.0?} on one thread, and {two:.0?} on two.");
    summary.add(
        "Compile speed on darktable, two threads against one",
        Some(one.div_duration_f64(two)),
        Goal::None,
    );
    Ok(())
}
