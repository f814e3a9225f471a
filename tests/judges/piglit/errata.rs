//! Mistakes in piglit's cases. Correcting them keeps the rest of
//! their cases in use.

use super::parse::Argument;
use crate::outside::Result;

/// An expected value that contradicts C99 and OpenCL.
struct Erratum {
    /// Part of the kernel's name.
    kernel: &'static str,
    /// Which of how many inputs it is. Vector cases repeat each across a vector.
    input: (usize, usize),
    value: &'static str,
}

const ERRATA: [Erratum; 7] = [
    // copysign(-4, NaN)
    Erratum { kernel: "_copysign_float", input: (5, 9), value: "4" },
    // fmod(3, inf)
    Erratum { kernel: "_fmod_float", input: (5, 6), value: "3" },
    // pow(2147483647, -inf)
    Erratum { kernel: "_pow_float", input: (5, 6), value: "0" },
    // The pole at +0.
    Erratum { kernel: "_lgamma_float", input: (3, 6), value: "inf" },
    Erratum { kernel: "_lgamma_r_", input: (3, 6), value: "inf" },
    Erratum { kernel: "_tgamma_float", input: (3, 6), value: "inf" },
    // 4 / 0
    Erratum { kernel: "fdiv_4_y_f", input: (10, 12), value: "inf" },
];

pub fn is_corrected(kernel: &str) -> bool {
    ERRATA.iter().any(|erratum| kernel.contains(erratum.kernel))
}

/// Corrects a kernel's first output.
pub(super) fn correct(kernel: &str, output: &mut Argument) -> Result {
    for Erratum { input: (index, count), value, .. } in
        ERRATA.iter().filter(|erratum| kernel.contains(erratum.kernel))
    {
        let width = output.scalars.len() / count;
        output.scalars[index * width..][..width].fill(Some(output.ty.scalar(value)?));
    }
    Ok(())
}

/// Kernels that run past the ends of their buffers, into the rest of the page.
const OVERRUNS: [&str; 5] = [
    "constant_load_global_store_1",
    "opencl_pmk_kernel",
    "v_bswap_v2u16",
    "v_clz_u16",
    "v_firstbit_u16",
];

/// How many bytes to add to each of a kernel's buffers.
pub fn padding(kernel: &str) -> usize {
    if OVERRUNS.contains(&kernel) { 4096 } else { 0 }
}
