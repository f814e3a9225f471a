//! The host's floating-point modes, which the program may have changed and a GPU does not share.
#![expect(unsafe_code, reason = "only C's library sets them")]

use std::ffi::c_int;

/// Room for any architecture's `fenv_t`.
type Environment = [u64; 8];

unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// Runs `work` with the rounding, denormals and traps that Rust assumes. Its threads inherit them.
pub fn with_default_modes<T>(work: impl FnOnce() -> T) -> T {
    let (mut saved, default) = (Environment::default(), std::ptr::without_provenance(usize::MAX));
    // SAFETY: `saved` is large enough, and an address of -1 is `FE_DFL_ENV`.
    unsafe { (fegetenv(&mut saved), fesetenv(default)) };
    let outcome = std::hint::black_box(std::hint::black_box(work)());
    // SAFETY: it holds what `fegetenv` wrote.
    unsafe { fesetenv(&saved) };
    outcome
}
