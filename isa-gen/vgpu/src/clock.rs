//! The GPU's timestamp counter, which follows the host's clock.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub const HERTZ: u32 = 19_200_000;
/// Intel's driver takes a timestamp of 1 to mean that none has been written.
const FIRST_TICK: u64 = 1 << 10;

pub fn ticks() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    FIRST_TICK + (START.elapsed().as_secs_f64() * f64::from(HERTZ)) as u64
}

/// The reading of one of the host's clocks.
#[expect(unsafe_code, reason = "`Instant` does not tell the clock's reading")]
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in `now`.
    unsafe { libc::clock_gettime(clock, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32).as_nanos() as u64
}

/// Whether the host's monotonic clock has reached a time.
pub fn has_passed(time: i64) -> bool {
    nanoseconds(libc::CLOCK_MONOTONIC) >= time.max(0) as u64
}
