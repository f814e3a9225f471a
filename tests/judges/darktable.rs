//! Runs darktable's kernels on made-up inputs, and compares their results with PoCL's.

use genlift_asm::Target;
use genlift_zebin::{Kernel, Zebin};

use crate::compiler::Compiler;
use crate::outside::corpus::Source;
use crate::outside::inputs::{self, Input};
use crate::outside::{Result, tools};
use crate::{opencl, verdicts};

/// Of a value, or of 1 if it is smaller. The kernels use `native_` functions, which have no bound.
const TOLERANCE: f32 = 1e-3;

/// How many of each pixel's four channels a kernel sets. Some store a `float4` that they have
/// only partly initialised.
fn channels(kernel: &str) -> usize {
    match kernel {
        "gauss_expand" | "gauss_reduce" | "laplacian_assemble" => 1,
        "filmic_inpaint_noise"
        | "inpaint_mask"
        | "lowlight"
        | "passthrough_monochrome"
        | "ppg_demosaic_green"
        | "retouch_image_lab2rgb"
        | "retouch_image_rgb2lab" => 3,
        _ => 4,
    }
}

fn compare(channels: usize, before: &[u8], got: &[u8], expected: &[u8]) -> Result {
    if expected == before {
        return Err("PoCL writes nothing".into());
    }
    let dwords = got.as_chunks().0.iter().zip(expected.as_chunks().0);
    let wrong = dwords.enumerate().filter(|(index, _)| index % 4 < channels).filter(
        |(_, (got, expected))| {
            let [a, b] = [**got, **expected].map(f32::from_le_bytes);
            // Small integers look like denormals, and must be equal.
            let is_close =
                !b.is_subnormal() && (a - b).abs() <= TOLERANCE * b.abs().max(1.0) && b.is_finite();
            !(got == expected || is_close || (a.is_nan() && b.is_nan()))
        },
    );
    match &wrong.collect::<Vec<_>>()[..] {
        [] => Ok(()),
        all @ [(index, (got, expected)), ..] => {
            let [got, expected] = [**got, **expected].map(f32::from_le_bytes);
            Err(format!("{} dwords differ; at {index} is {got:e}, not {expected:e}", all.len())
                .into())
        }
    }
}

pub fn check(judge: &str, compiler: Compiler, source: &Source) -> Result {
    // IGC's binary says what the parameters are, so that every compiler gets the same inputs.
    let signatures = tools::igc(source, Target::Dg2)?;
    let zebin = compiler.build(source).and_then(|bytes| Ok(Zebin::parse(&bytes)?));
    let run = |kernel: &Kernel| -> Result {
        let zebin = zebin.as_ref().map_err(|error| error.to_string())?;
        let inputs = inputs::made_up(kernel)?;
        let before = inputs.iter().map(Input::memory).collect::<Vec<_>>().concat();
        compiler.modes().into_iter().try_for_each(|(mode, options)| {
            let verdict =
                inputs::emulate(zebin, &kernel.name, &inputs, options).and_then(|(got, _)| {
                    compare(
                        channels(&kernel.name),
                        &before,
                        &got,
                        &opencl::pocl(source, &signatures, kernel, &inputs)?,
                    )
                });
            verdict.map_err(|error| format!("{mode}{error}").into())
        })
    };
    let kernels = Zebin::parse(&signatures)?.kernels;
    verdicts::record(
        judge,
        &source.name,
        kernels.iter().map(|kernel| (kernel.name.clone(), run(kernel))).collect(),
    )
}
