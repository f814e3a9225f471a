//! The operations that must give the host's result to the bit: soft doubles, conversions and division.

use genlift::Module;

use crate::assembler::elementwise;
use crate::support::Float::{self, *};
use crate::support::{Kernel, from_bytes, is_full, to_bytes};

#[derive(Clone, Copy)]
enum Ty {
    Int(usize),
    Real(Float),
}
use Ty::*;

impl Ty {
    fn size(self) -> usize {
        match self {
            Int(size) => size,
            Real(float) => float.size(),
        }
    }

    fn name(self) -> String {
        format!("{}{}", if let Int(_) = self { 'u' } else { 'f' }, self.size() * 8)
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size())
    }

    fn edges(self) -> Vec<u64> {
        match self {
            Int(_) => [0, 1, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63]
                .iter()
                .flat_map(|bit| [-1, 0, 1].map(|step| (1u64 << bit).wrapping_add_signed(step)))
                .flat_map(|value| [value & self.mask(), !value & self.mask()])
                .collect(),
            Real(float) => [
                float.edges(),
                [
                    127.5,
                    255.5,
                    65519.0,
                    65520.0,
                    2f64.powi(31),
                    -2f64.powi(31),
                    2f64.powi(32),
                    2f64.powi(63),
                    -2f64.powi(63),
                    2f64.powi(64),
                ]
                .map(|value| float.bits(value))
                .into(),
            ]
            .concat(),
        }
    }

    fn random(self, rng: &mut fastrand::Rng) -> u64 {
        match self {
            Int(_) => {
                (rng.i64(..) >> rng.u32(..64) << (rng.u32(..128) / 65 * rng.u32(..40))) as u64
                    & self.mask()
            }
            Real(float) => float.random(rng),
        }
    }
}

/// Every combination of edge values, or a sample of those for three operands, then random ones.
fn operands<const N: usize>(types: [Ty; N]) -> Vec<[u64; N]> {
    let (mut rng, edges) = (fastrand::Rng::with_seed(7), types.map(Ty::edges));
    let combinations: usize = edges.iter().map(Vec::len).product();
    let combination = |mut index: usize| {
        edges.each_ref().map(|edges| (edges[index % edges.len()], index /= edges.len()).0)
    };
    let mut all: Vec<_> = (0..combinations)
        .step_by(if N == 3 && !is_full() { 37 } else { 1 })
        .map(combination)
        .collect();
    let count = (all.len() + if is_full() { 1_000_000 } else { 2000 }).next_multiple_of(64);
    all.resize_with(count, || {
        let mut values = types.map(|ty| ty.random(&mut rng));
        // Sums that nearly cancel.
        if let (Real(float), 2.., 0) = (types[0], N, rng.u8(..4)) {
            let near = values[..N - 1].iter().map(|&bits| float.value(bits)).product::<f64>();
            values[N - 1] =
                float.bits(-near) ^ rng.u64(..) >> rng.u32(64 - float.fraction_bits()..64) >> 1;
        }
        values
    });
    all
}

/// `expected` gives `None` where the result is undefined.
fn compare<const N: usize>(
    what: &str,
    module: &Module,
    types: [Ty; N],
    result: Ty,
    expected: impl Fn([u64; N]) -> Option<u64>,
) {
    let (mut kernel, operands) = (Kernel::new(module), operands(types));
    kernel.emulator = kernel.emulator.perturb_math(1);
    let mut buffers: Vec<_> = (0..N)
        .map(|n| to_bytes(types[n].size(), operands.iter().map(|values| values[n])))
        .collect();
    buffers.push(vec![0; operands.len() * result.size()]);
    kernel.run(operands.len(), &mut buffers);
    let is_nan = |bits| matches!(result, Real(float) if float.value(bits).is_nan());
    for (values, got) in operands.into_iter().zip(from_bytes(result.size(), &buffers[N])) {
        let want = expected(values).map_or(got, |want| want & result.mask());
        assert!(
            got == want || is_nan(got) && is_nan(want),
            "{what} of {values:#x?} gives {got:#x}, not {want:#x}"
        );
    }
}

/// `instruction` is a core instruction, or one of `OpenCL.std`.
fn check<const N: usize>(
    instruction: &str,
    decorations: &str,
    types: [Ty; N],
    result: Ty,
    expected: impl Fn([u64; N]) -> Option<u64>,
) {
    let names: Vec<_> = types.iter().chain([&result]).map(|ty| ty.name()).collect();
    let (ty, args) = (result.name(), ["%x0", "%x1", "%x2"][..N].join(" "));
    let body = match instruction.starts_with(char::is_lowercase) {
        true => format!("ExtInst %{ty} %r %cl {instruction} {args}"),
        false if instruction.contains("Ord") || instruction.contains("Unord") => {
            format!("{instruction} %bool %holds {args}; Select %{ty} %r %holds %1 %0")
        }
        false => format!("{instruction} %{ty} %r {args}"),
    };
    let module =
        elementwise(decorations, &names.iter().map(String::as_str).collect::<Vec<_>>(), &body);
    compare(&format!("{instruction} {decorations} {names:?}"), &module, types, result, expected);
}

fn check_double<const N: usize>(instruction: &str, expected: fn([f64; N]) -> f64) {
    check(instruction, "", [Real(F64); N], Real(F64), |bits| {
        Some(expected(bits.map(f64::from_bits)).to_bits())
    });
}

#[test]
fn double_arithmetic() {
    check_double("FAdd", |[a, b]| a + b);
    check_double("FSub", |[a, b]| a - b);
    check_double("FMul", |[a, b]| a * b);
    check_double("FDiv", |[a, b]| a / b);
    check_double("fma", |[a, b, c]| a.mul_add(b, c));
    check_double("sqrt", |[a]| a.sqrt());
}

#[test]
fn double_comparisons() {
    type Relation = fn(&f64, &f64) -> bool;
    let relations: [(_, Relation); 6] = [
        ("Equal", f64::eq),
        ("NotEqual", |a, b| a.partial_cmp(b).is_some_and(std::cmp::Ordering::is_ne)),
        ("LessThan", f64::lt),
        ("LessThanEqual", f64::le),
        ("GreaterThan", f64::gt),
        ("GreaterThanEqual", f64::ge),
    ];
    for ((name, holds), prefix) in
        relations.into_iter().flat_map(|relation| [(relation, "FOrd"), (relation, "FUnord")])
    {
        check(&format!("{prefix}{name}"), "", [Real(F64); 2], Int(4), |bits| {
            let [a, b] = bits.map(f64::from_bits);
            Some((holds(&a, &b) || prefix == "FUnord" && (a.is_nan() || b.is_nan())).into())
        });
    }
}

#[test]
fn rounding_to_whole_numbers() {
    type Rounding = fn(f64) -> f64;
    let roundings: [(_, Rounding); 5] = [
        ("floor", f64::floor),
        ("ceil", f64::ceil),
        ("trunc", f64::trunc),
        ("rint", f64::round_ties_even),
        ("round", f64::round),
    ];
    for float in [F16, F32, F64] {
        for (name, round) in roundings {
            check(name, "", [Real(float)], Real(float), |[a]| {
                Some(float.bits(round(float.value(a))))
            });
        }
    }
}

#[test]
fn half_arithmetic() {
    let half = |bits| F16.value(bits);
    check("FAdd", "", [Real(F16); 2], Real(F16), |[a, b]| Some(F16.bits(half(a) + half(b))));
    check("FMul", "", [Real(F16); 2], Real(F16), |[a, b]| Some(F16.bits(half(a) * half(b))));
    check("fma", "", [Real(F16); 3], Real(F16), |[a, b, c]| {
        Some(F16.bits(half(a).mul_add(half(b), half(c))))
    });
}

#[test]
fn next_after() {
    check("nextafter", "", [Real(F32); 2], Real(F32), |bits| {
        let [a, b] = bits.map(|bits| f32::from_bits(bits as u32));
        Some(libm::nextafterf(a, b).to_bits().into())
    });
    check_double("nextafter", |[a, b]| libm::nextafter(a, b));
}

const MODES: [&str; 4] = ["RTE", "RTZ", "RTP", "RTN"];

/// Rounds in `mode`, given the nearest float and how that compares with the truth.
fn directed(float: Float, mode: &str, nearest: u64, error: Option<std::cmp::Ordering>) -> u64 {
    let is_negative = nearest & float.sign_bit() != 0;
    let upwards = mode == "RTP" || mode == "RTZ" && is_negative;
    let is_wrong = mode != "RTE"
        && error.is_some_and(|error| if upwards { error.is_lt() } else { error.is_gt() });
    nearest.wrapping_add_signed(i64::from(is_wrong) * if upwards == is_negative { -1 } else { 1 })
}

fn extend(size: usize, signed: bool, bits: u64) -> i128 {
    let spare = 64 - 8 * size;
    if signed { ((bits << spare) as i64 >> spare).into() } else { bits.into() }
}

fn saturate(size: usize, signed: bool, value: i128) -> u64 {
    let end = 1 << (8 * size - usize::from(signed));
    value.clamp(if signed { -end } else { 0 }, end - 1) as u64
}

#[test]
fn floats_to_floats() {
    for (from, to) in [(F16, F32), (F16, F64), (F32, F16), (F32, F64), (F64, F16), (F64, F32)] {
        for mode in MODES {
            check(
                "FConvert",
                &format!("Decorate %r FPRoundingMode {mode}"),
                [Real(from)],
                Real(to),
                |[bits]| {
                    let nearest = to.bits(from.value(bits));
                    Some(directed(
                        to,
                        mode,
                        nearest,
                        to.value(nearest).partial_cmp(&from.value(bits)),
                    ))
                },
            );
        }
    }
}

fn each_conversion(mut test: impl FnMut(Float, usize, bool, &str, &str)) {
    for float in [F16, F32, F64] {
        for (size, signed) in
            [1, 2, 4, 8].into_iter().flat_map(|size| [(size, false), (size, true)])
        {
            for mode in MODES {
                test(
                    float,
                    size,
                    signed,
                    mode,
                    &format!("Decorate %r FPRoundingMode {mode}; Decorate %r SaturatedConversion"),
                );
            }
        }
    }
}

#[test]
fn integers_to_floats() {
    each_conversion(|float, size, signed, mode, decorations| {
        check(
            if signed { "ConvertSToF" } else { "ConvertUToF" },
            decorations,
            [Int(size)],
            Real(float),
            |[bits]| {
                let value = extend(size, signed, bits);
                let nearest = if float == F32 {
                    (value as f32).to_bits().into()
                } else {
                    float.bits(value as f64)
                };
                Some(directed(
                    float,
                    mode,
                    nearest,
                    Some((float.value(nearest) as i128).cmp(&value)),
                ))
            },
        );
    });
}

#[test]
fn floats_to_integers() {
    each_conversion(|float, size, signed, mode, decorations| {
        let round = [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor]
            [MODES.iter().position(|&known| known == mode).unwrap()];
        check(
            if signed { "ConvertFToS" } else { "ConvertFToU" },
            decorations,
            [Real(float)],
            Int(size),
            |[bits]| Some(saturate(size, signed, round(float.value(bits)) as i128)),
        );
    });
}

#[test]
fn saturating_integer_conversions() {
    let instructions = [
        ("UConvert", false, false),
        ("SConvert", true, true),
        ("SatConvertSToU", true, false),
        ("SatConvertUToS", false, true),
    ];
    for (from, to) in [(1, 4), (2, 1), (4, 2), (4, 4), (4, 8), (8, 1), (8, 4), (8, 8)] {
        for (instruction, from_signed, to_signed) in instructions {
            check(
                instruction,
                "Decorate %r SaturatedConversion",
                [Int(from)],
                Int(to),
                |[bits]| Some(saturate(to, to_signed, extend(from, from_signed, bits))),
            );
        }
    }
}

#[test]
fn integer_division() {
    for size in [4, 8] {
        let (types, signed) = ([Int(size); 2], |bits| extend(size, true, bits));
        check("UDiv", "", types, Int(size), |[a, b]| a.checked_div(b));
        check("UMod", "", types, Int(size), |[a, b]| a.checked_rem(b));
        check(
            "SDiv",
            "",
            types,
            Int(size),
            |[a, b]| Some(signed(a).checked_div(signed(b))? as u64),
        );
        check("SMod", "", types, Int(size), |[a, b]| {
            Some(((signed(a).checked_rem(signed(b))? + signed(b)) % signed(b)) as u64)
        });
    }
}

/// The shader languages never ask for these, so they are reached through CLIF.
#[test]
fn correctly_rounded_single_division_and_root() {
    let program = elementwise("", &["f32"; 3], "FSub %f32 %r %x0 %x1")
        .lower(None, &Default::default())
        .unwrap()
        .to_string();
    let module = Module::from_clif(&program.replace("fsub", "fdiv")).unwrap();
    let single = |bits: u64| f32::from_bits(bits as u32);
    compare("fdiv", &module, [Real(F32); 2], Real(F32), |[a, b]| {
        Some((single(a) / single(b)).to_bits().into())
    });
    let program = elementwise("", &["f32"; 2], "FNegate %f32 %r %x0")
        .lower(None, &Default::default())
        .unwrap()
        .to_string();
    let module = Module::from_clif(&program.replace("fneg", "sqrt")).unwrap();
    compare("sqrt", &module, [Real(F32)], Real(F32), |[a]| Some(single(a).sqrt().to_bits().into()));
}
