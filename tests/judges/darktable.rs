//! Runs darktable's kernels on made-up inputs, and compares their results with PoCL's.

use genlift_asm::Target;
use genlift_emu::Options;
use genlift_zebin::{Kernel, Zebin};

use crate::compiler::Compiler;
use crate::opencl;
use crate::outside::corpus::Source;
use crate::outside::inputs::{self, Element, Input};
use crate::outside::{Result, tools};
use crate::verdicts::{self, Failures};

/// Of a value. The kernels use `native_` functions, which have no bound.
const TOLERANCE: f32 = 1e-3;
/// Of the median of what PoCL wrote to the argument. A difference that cancels keeps the error of
/// its terms, however small it is itself.
const CANCELLATION: f32 = 1e-5;
const CHANNELS: usize = 4;

/// Whether a kernel sets a dword of its output. Some store a `float4` that they have only partly
/// initialised.
fn is_set(kernel: &Kernel, inputs: &[Input], dword: usize) -> bool {
    let (pixel, channel) = (dword / CHANNELS, dword % CHANNELS);
    match &*kernel.name {
        "gauss_expand" | "gauss_reduce" | "laplacian_assemble" => channel == 0,
        "filmic_inpaint_noise"
        | "inpaint_mask"
        | "lowlight"
        | "passthrough_monochrome"
        | "retouch_image_lab2rgb"
        | "retouch_image_rgb2lab" => channel < 3,
        // Green, and the photosite's own colour.
        "ppg_demosaic_green" => channel == 1 || Some(channel) == colour(kernel, inputs, pixel),
        _ => true,
    }
}

/// A pixel's colour in the kernel's Bayer pattern, which has two bits for each of 8 rows of 2.
fn colour(kernel: &Kernel, inputs: &[Input], pixel: usize) -> Option<usize> {
    let index = kernel.args.iter().find(|arg| arg.name == "filters")?.index;
    let Input::Value(filters) = &inputs[index as usize] else { return None };
    let width = inputs::grid(kernel).global[0] as usize;
    let site = pixel / width % 8 * 2 + pixel % 2;
    Some(usize::from(filters[site / 4] >> (site % 4 * 2) & 3))
}

fn is_close(got: f32, expected: f32, typical: f32) -> bool {
    if got == expected || (got.is_nan() && expected.is_nan()) {
        return true;
    }
    // A small integer that strays into a float looks like a denormal.
    let are_ordinary = [got, expected].iter().all(|value| value.is_normal() || *value == 0.0);
    are_ordinary && (got - expected).abs() <= TOLERANCE * expected.abs() + CANCELLATION * typical
}

/// Compares one argument's memory. Integers must be equal.
fn compare(input: &Input, got: &[u8], expected: &[u8], is_set: impl Fn(usize) -> bool) -> Result {
    if got == expected {
        return Ok(());
    }
    let [before, got, expected] = [input.memory(), got, expected].map(|bytes| bytes.as_chunks().0);
    let float = |dwords: &[[u8; 4]], at: usize| f32::from_le_bytes(dwords[at]);
    let places = || (0..expected.len()).filter(|&at| is_set(at));
    let written = places().filter(|&at| expected[at] != before[at]);
    let mut sizes: Vec<f32> =
        written.map(|at| float(expected, at).abs()).filter(|size| size.is_normal()).collect();
    sizes.sort_by(f32::total_cmp);
    let typical = sizes.get(sizes.len() / 2).copied().unwrap_or_default();

    let is_integer = matches!(input, Input::Buffer(Element::Integer, _));
    let wrong = places().filter(|&at| {
        got[at] != expected[at]
            && (is_integer || !is_close(float(got, at), float(expected, at), typical))
    });
    let wrong: Vec<usize> = wrong.collect();
    let Some(&at) = wrong.first() else { return Ok(()) };
    // An exception names this, and so excuses nothing larger.
    let errors = wrong.iter().map(|&at| (float(got, at) - float(expected, at)).abs());
    let size = match errors.max_by(f32::total_cmp).unwrap_or_default() {
        most if is_integer || !most.is_normal() => "grossly".into(),
        most => format!("by under 1e{}", most.log10().floor() + 1.0),
    };
    let [got, expected] = [got, expected].map(|dwords| match is_integer {
        true => format!("{:#x}", u32::from_le_bytes(dwords[at])),
        false => format!("{:e}", float(dwords, at)),
    });
    Err(format!("{} dwords differ {size}; at {at} is {got}, not {expected}", wrong.len()).into())
}

/// Compares the memory of all the arguments.
fn compare_all(kernel: &Kernel, inputs: &[Input], got: &[u8], expected: &[u8]) -> Result {
    let mut start = 0;
    for (index, input) in inputs.iter().enumerate() {
        let range = start..start + input.memory().len();
        start = range.end;
        compare(input, &got[range.clone()], &expected[range], |at| is_set(kernel, inputs, at))
            .map_err(|error| format!("in argument {index}, {error}"))?;
    }
    Ok(())
}

/// The integers of a variant, by which to find it again.
fn describe(kernel: &Kernel, inputs: &[Input]) -> String {
    let integers = kernel.args.iter().filter(|arg| !arg.type_name.starts_with("float"));
    let values = integers.filter_map(|arg| {
        let Input::Value(bytes) = inputs.get(arg.index as usize)? else { return None };
        Some(format!("{}={} ", arg.name, i32::from_le_bytes(*bytes.first_chunk()?)))
    });
    values.collect()
}

fn run(
    modes: &[(&str, Options)],
    zebin: &Zebin,
    kernel: &Kernel,
    pocl: impl Fn(&[Vec<Input>]) -> Result<Vec<u8>>,
) -> Result<Failures> {
    let variants = inputs::variants(kernel)?;
    let all_expected = pocl(&variants)?;
    let before = variants.iter().flatten().map(Input::memory).collect::<Vec<_>>().concat();
    if all_expected == before {
        return Err("PoCL writes nothing".into());
    }
    let mut failures = Failures::default();
    for (inputs, expected) in
        variants.iter().zip(all_expected.chunks(before.len() / variants.len()))
    {
        let run = |options: Options| inputs::emulate(zebin, &kernel.name, inputs, options);
        for &(mode, options) in modes {
            let circumstances = format!("with {}{mode}", describe(kernel, inputs));
            // Where a kernel stores what it never set, the rest of its values still count.
            let ran = run(options).or_else(|fault| {
                failures.note(&circumstances, Err(fault));
                run(options.check_stored_values(false))
            });
            let verdict = ran.and_then(|(got, _)| compare_all(kernel, inputs, &got, expected));
            failures.note(&circumstances, verdict);
        }
    }
    Ok(failures)
}

/// How the judged compiler is to round. PoCL is always precise.
#[derive(Clone, Copy)]
pub enum Maths {
    Precise,
    Fast,
}

pub fn check(judge: &str, compiler: Compiler, source: &Source, maths: Maths) -> Result {
    let (flags, modes) = match maths {
        Maths::Precise => (Vec::new(), compiler.modes()),
        Maths::Fast => (vec!["-cl-fast-relaxed-math".into()], compiler.fast_modes()),
    };
    // IGC's binary says what the parameters are, so that every compiler gets the same inputs.
    let signatures = tools::igc(source, Target::Dg2)?;
    let zebin = compiler.build_with(source, &flags).and_then(|bytes| Ok(Zebin::parse(&bytes)?));
    let case = |kernel: &Kernel| {
        let zebin = zebin.as_ref().map_err(|error| error.to_string().into());
        let pocl = |variants: &[_]| opencl::pocl(source, &signatures, kernel, variants);
        let failures = zebin.and_then(|zebin| run(&modes, zebin, kernel, pocl));
        (kernel.name.clone(), failures.unwrap_or_else(|error| Err(error).into()))
    };
    let kernels = Zebin::parse(&signatures)?.kernels;
    verdicts::record(judge, &source.name, kernels.iter().map(case).collect())
}

/// The negative control: what the comparison must refuse, beside what it may allow.
pub fn control() -> Result {
    let one = f32::from_bits(1);
    let cases = [
        (Element::Float, [0.5002, 1e-7, 0.5], [0.5, 0.0, 0.5], true),
        (Element::Float, [0.5, one, 0.5], [0.5, 0.0, 0.5], false),
        (Element::Float, [0.5, 0.0, 0.5], [0.5, one, 0.5], false),
        (Element::Float, [0.5, 0.0105, 0.5], [0.5, 0.01, 0.5], false),
        (Element::Float, [1e-6, 2e-6, 1e-6], [1e-6; 3], false),
        (Element::Float, [f32::MAX; 3], [f32::INFINITY; 3], false),
        (Element::Float, [f32::NAN; 3], [0.5; 3], false),
        (Element::Integer, [0.5002; 3], [0.5; 3], false),
        // Nothing has run.
        (Element::Float, [9.0; 3], [0.5; 3], false),
    ];
    let bytes = |values: [f32; 3]| values.map(f32::to_le_bytes).concat();
    for (element, got, expected, is_accepted) in cases {
        let input = Input::Buffer(element, bytes([9.0; 3]));
        if compare(&input, &bytes(got), &bytes(expected), |_| true).is_ok() != is_accepted {
            return Err(format!("{got:?} is misjudged against {expected:?}").into());
        }
    }
    Ok(())
}
