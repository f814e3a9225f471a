//! Each maths function against the host's `f64` result, with an exact and a perturbed maths unit.
//!
//! Every test prints its row of the table in `docs/library.md`.

use std::f64::consts::PI;

use genlift::{Module, Options, Specialization};

use crate::assembler::opencl;
use crate::support::Float::{self, *};
use crate::support::{Kernel, from_bytes, is_full, to_bytes};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Unary,
    Binary,
    /// The second operand is an integer.
    WithInteger,
    /// A second result of this kind is stored through a pointer, and is the one that is checked.
    SecondFloat,
    SecondInteger,
}
use Form::*;

struct Function {
    instruction: &'static str,
    form: Form,
    /// OpenCL's bound in ULP for `f32` and `f64`.
    bound: f64,
    reference: fn(f64, f64) -> f64,
}

impl Function {
    fn module(&self, float: Float) -> Module {
        let (ty, name) = (float.name(), self.instruction);
        let second = if matches!(self.form, WithInteger | SecondInteger) { "u32" } else { ty };
        let call = match self.form {
            _ if name == "FDiv" => format!("FDiv %{ty} %r %x %y"),
            Unary => format!("ExtInst %{ty} %r %cl {name} %x"),
            Binary | WithInteger => format!("ExtInst %{ty} %r %cl {name} %x %y"),
            SecondFloat => format!("ExtInst %{ty} %first %cl {name} %x %e1; Load %{ty} %r %e1"),
            SecondInteger => format!(
                "ExtInst %{ty} %first %cl {name} %x %e1; Load %u32 %n %e1; ConvertSToF %{ty} %r %n"
            ),
        };
        opencl(
            "",
            &[ty, second, ty],
            &format!("Load %{ty} %x %e0; Load %{second} %y %e1; {call}; Store %e2 %r"),
        )
    }

    fn operands(&self, float: Float) -> Vec<(u64, u64)> {
        let mut rng = fastrand::Rng::with_seed(11);
        let seconds = match self.form {
            Binary => float.edges(),
            WithInteger => [0, 1, -1, 2, -2, 3, -3, 200, 16_777_217, i32::MAX, i32::MIN]
                .map(|n| u64::from(n as u32))
                .into(),
            _ => vec![0],
        };
        let firsts = if float == F16 && seconds.len() == 1 && is_full() {
            (0..1 << 16).collect()
        } else {
            float.edges()
        };
        let mut all: Vec<_> =
            firsts.iter().flat_map(|&x| seconds.iter().map(move |&y| (x, y))).collect();
        let random = [[500, 4000, 500], [100_000, 1_000_000, 50_000]][usize::from(is_full())]
            [float as usize];
        // The gamma functions go through `f64` at every width, and are as slow.
        let random = if self.instruction.ends_with("gamma") { random.min(50_000) } else { random };
        all.resize_with((all.len() + random).next_multiple_of(64), || {
            let x = float.random(&mut rng);
            // Half the powers are picked to land anywhere in range, where errors are magnified most.
            let exponent = (rng.f64() * 2.0 - 1.0) * f64::from(float.max_exponent())
                / float.value(x).abs().log2();
            let y = match (self.form, rng.bool()) {
                (WithInteger, true) => u64::from(exponent as i32 as u32),
                (WithInteger, false) => u64::from(rng.i32(-40..40) as u32),
                (_, true) if self.instruction.starts_with("pow") => float.bits(exponent),
                _ => float.random(&mut rng),
            };
            (x, y)
        });
        all
    }

    /// The worst error in ULP, and its operands.
    fn worst(&self, float: Float) -> (f64, String) {
        let (mut kernel, operands, size) =
            (Kernel::new(&self.module(float)), self.operands(float), float.size());
        let second_size = if matches!(self.form, WithInteger | SecondInteger) { 4 } else { size };
        let mut worst = (0.0, String::new());
        for emulator in [kernel.emulator, kernel.emulator.perturb_math(3)] {
            let (xs, ys): (Vec<_>, Vec<_>) = operands.iter().copied().unzip();
            let mut buffers =
                [to_bytes(size, xs), to_bytes(second_size, ys), vec![0; operands.len() * size]];
            kernel.emulator = emulator;
            kernel.run(operands.len(), &mut buffers);
            for (&(x, y), got) in operands.iter().zip(from_bytes(size, &buffers[2])) {
                let (x, y) = (
                    float.value(x),
                    if self.form == WithInteger { (y as i32).into() } else { float.value(y) },
                );
                let (got, want) = (float.value(got), (self.reference)(x, y));
                // Near its zeros `lgamma` has only an absolute error, and OpenCL gives it no bound.
                let error = if self.instruction == "lgamma" && want.abs() < 1.0 {
                    (got - want).abs() / float.ulp(1.0)
                } else {
                    ulps(float, got, want)
                };
                if error > worst.0 || error.is_nan() {
                    worst = (
                        if error.is_nan() { f64::INFINITY } else { error },
                        format!("({x:e}, {y:e}) gives {got:e}, not {want:e}"),
                    );
                }
            }
        }
        worst
    }

    fn check(&self, label: &str) {
        let results = [F16, F32, F64].map(|float| (float, self.worst(float)));
        let cells = results.each_ref().map(|(_, (error, _))| format!("{error:.2}"));
        println!("| `{label}` | {} | {} |", self.bound, cells.join(" | "));
        // Halves are computed as `f32` and rounded again, which is within any of their bounds.
        let failures = results.iter().filter(|(float, (error, _))| {
            *error > if *float == F16 { self.bound.min(1.0) } else { self.bound }
        });
        let failures: Vec<_> = failures.collect();
        assert!(failures.is_empty(), "{label}: {failures:#?}");
    }
}

/// Special values, and the signs of zeros, must be exact.
fn ulps(float: Float, got: f64, want: f64) -> f64 {
    let rounded = float.value(float.bits(want));
    if !want.is_finite() || got == 0.0 && rounded == 0.0 || got.is_infinite() && got == rounded {
        return if got.to_bits() == rounded.to_bits() || got.is_nan() && want.is_nan() {
            0.0
        } else {
            f64::INFINITY
        };
    }
    if float == F64 && got.is_infinite() {
        return f64::INFINITY;
    }
    // Infinity counts as the step after the largest number.
    let beyond = libm::ldexp(1.0, float.max_exponent() + 1).min(f64::MAX);
    (got.clamp(-beyond, beyond) - want.clamp(-beyond, beyond)).abs() / float.ulp(want)
}

/// `sin(pi * (x + quarters / 2))`, with the argument reduced exactly.
fn sine_of_half_turns(x: f64, quarters: i32) -> f64 {
    let turn = x.abs() % 2.0;
    let quadrant = (2.0 * turn).round();
    let (rest, quadrant) = (PI * (turn - quadrant / 2.0), quadrant as i32 + quarters);
    let value = if quadrant % 2 == 0 { rest.sin() } else { rest.cos() };
    if quadrant % 4 < 2 { value } else { 0.0 - value }
}

fn sin_pi(x: f64) -> f64 {
    sine_of_half_turns(x, 0) * 1f64.copysign(x)
}

fn root(x: f64, n: f64) -> f64 {
    if n == 0.0 || x < 0.0 && n % 2.0 == 0.0 {
        return f64::NAN;
    }
    // `1 / n` is rounded, and a large logarithm magnifies that.
    let rough = x.abs().powf(n.recip());
    let correction = rough * x.abs().ln() * n.recip().mul_add(-n, 1.0) / n;
    let size = if correction.is_finite() { rough + correction } else { rough };
    if n % 2.0 == 0.0 { size } else { size.copysign(x) }
}

fn positive_power(x: f64, y: f64) -> f64 {
    if (y * x.ln()).is_nan() { f64::NAN } else { x.abs().powf(y) }
}

macro_rules! functions {
    ($($label:ident $(= $instruction:ident)?: $form:ident, $bound:literal, $reference:expr;)+) => {$(
        #[test]
        fn $label() {
            let instruction = [$(stringify!($instruction),)? stringify!($label)][0];
            Function { instruction, form: $form, bound: $bound, reference: $reference }.check(stringify!($label));
        }
    )+};
}

functions! {
    acos: Unary, 4.0, |x, _| x.acos();
    acosh: Unary, 4.0, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) };
    acospi: Unary, 5.0, |x, _| x.acos() / PI;
    asin: Unary, 4.0, |x, _| x.asin();
    asinh: Unary, 4.0, |x, _| libm::asinh(x);
    asinpi: Unary, 5.0, |x, _| x.asin() / PI;
    atan: Unary, 5.0, |x, _| x.atan();
    atan2: Binary, 6.0, f64::atan2;
    atan2pi: Binary, 6.0, |y, x| y.atan2(x) / PI;
    atanh: Unary, 5.0, |x, _| libm::atanh(x);
    atanpi: Unary, 5.0, |x, _| x.atan() / PI;
    cbrt: Unary, 2.0, |x, _| libm::cbrt(x);
    cos: Unary, 4.0, |x, _| x.cos();
    cosh: Unary, 4.0, |x, _| x.cosh();
    cospi: Unary, 4.0, |x, _| sine_of_half_turns(x, 1);
    divide = FDiv: Binary, 2.5, |x, y| x / y;
    erf: Unary, 16.0, |x, _| libm::erf(x);
    erfc: Unary, 16.0, |x, _| libm::erfc(x);
    exp: Unary, 3.0, |x, _| x.exp();
    exp10: Unary, 3.0, |x, _| 10f64.powf(x);
    exp2: Unary, 3.0, |x, _| x.exp2();
    expm1: Unary, 3.0, |x, _| x.exp_m1();
    fdim: Binary, 0.5, libm::fdim;
    fmod: Binary, 0.0, |x, y| x % y;
    fract_whole = fract: SecondFloat, 0.0, |x, _| x.floor();
    frexp_exponent = frexp: SecondInteger, 0.0, |x, _| libm::frexp(x).1.into();
    hypot: Binary, 4.0, f64::hypot;
    ldexp: WithInteger, 0.5, |x, n| libm::ldexp(x, n as i32);
    lgamma: Unary, 16.0, |x, _| libm::lgamma(x);
    log: Unary, 3.0, |x, _| x.ln();
    log10: Unary, 3.0, |x, _| x.log10();
    log1p: Unary, 2.0, |x, _| x.ln_1p();
    log2: Unary, 3.0, |x, _| x.log2();
    logb: Unary, 0.0, |x, _| if x == 0.0 || !x.is_finite() { x.abs().log2() } else { libm::ilogb(x).into() };
    modf_whole = modf: SecondFloat, 0.0, |x, _| x.trunc();
    pow: Binary, 16.0, |x, y| if x == 1.0 || y == 0.0 { 1.0 } else { x.powf(y) };
    pown: WithInteger, 16.0, |x, n| if n == 0.0 { 1.0 } else { x.powf(n) };
    powr: Binary, 16.0, positive_power;
    remainder: Binary, 0.0, libm::remainder;
    rootn: WithInteger, 16.0, root;
    rsqrt: Unary, 2.0, |x, _| x.sqrt().recip();
    sin: Unary, 4.0, |x, _| x.sin();
    sincos_cosine = sincos: SecondFloat, 4.0, |x, _| x.cos();
    sinh: Unary, 4.0, |x, _| x.sinh();
    sinpi: Unary, 4.0, |x, _| sin_pi(x);
    sqrt: Unary, 3.0, |x, _| x.sqrt();
    tan: Unary, 5.0, |x, _| x.tan();
    tanh: Unary, 5.0, |x, _| x.tanh();
    tanpi: Unary, 6.0, |x, _| sin_pi(x) / sine_of_half_turns(x, 1);
    tgamma: Unary, 16.0, |x, _| libm::tgamma(x);
}

/// OpenCL's bounds under `-cl-fast-relaxed-math`, each in the range for which it states them.
#[test]
fn relaxed_functions_keep_their_bounds() {
    type Reference = fn(f64, f64) -> f64;
    let absolute: Reference = |_, _| (-11f64).exp2();
    let growing: Reference = |x, want| (3.0 + (2.0 * x).abs().floor()) * F32.ulp(want);
    let logarithm: Reference =
        |x, want| if (0.5..=2.0).contains(&x) { (-21f64).exp2() } else { 3.0 * F32.ulp(want) };
    let derived: Reference = |_, want| 8192.0 * F32.ulp(want);
    let cases: [(&str, Form, [f64; 2], Reference, Reference); 12] = [
        ("sin", Unary, [-PI, PI], |x, _| x.sin(), absolute),
        ("cos", Unary, [-PI, PI], |x, _| x.cos(), absolute),
        ("sinpi", Unary, [-1.0, 1.0], |x, _| sin_pi(x), absolute),
        ("cospi", Unary, [-1.0, 1.0], |x, _| (PI * x).cos(), absolute),
        ("exp", Unary, [-80.0, 80.0], |x, _| x.exp(), growing),
        ("exp2", Unary, [-120.0, 120.0], |x, _| x.exp2(), growing),
        ("exp10", Unary, [-30.0, 30.0], |x, _| 10f64.powf(x), derived),
        ("log", Unary, [0.001, 9.0], |x, _| x.ln(), logarithm),
        ("log2", Unary, [0.001, 9.0], |x, _| x.log2(), logarithm),
        ("powr", Binary, [0.001, 9.0], f64::powf, derived),
        ("pow", Binary, [-9.0, 9.0], f64::powf, derived),
        ("FDiv", Binary, [-1e9, 1e9], |x, y| x / y, |_, want| 2.5 * F32.ulp(want)),
    ];
    let options = Options::new().build(&"-cl-fast-relaxed-math".parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(5);
    for (instruction, form, [low, high], reference, bound) in cases {
        let module = Function { instruction, form, bound: 0.0, reference }.module(F32);
        let mut kernel = Kernel::with(&module, options.clone(), &Specialization::new());
        kernel.emulator = kernel.emulator.perturb_math(3);
        let xs: Vec<_> = (0..2048).map(|_| F32.bits(low + rng.f64() * (high - low))).collect();
        let ys: Vec<_> = (0..2048)
            .map(|_| F32.bits(f64::from(rng.i8(1..20) * rng.choice([-1, 1]).unwrap())))
            .collect();
        let mut buffers = [to_bytes(4, xs.clone()), to_bytes(4, ys.clone()), vec![0; 4 * 2048]];
        kernel.run(2048, &mut buffers);
        for ((x, y), got) in xs.into_iter().zip(ys).zip(from_bytes(4, &buffers[2])) {
            let [x, y, got] = [x, y, got].map(|bits| F32.value(bits));
            let want = reference(x, y);
            let is_close = !(want as f32).is_normal() || (got - want).abs() <= bound(x, want);
            assert!(is_close, "{instruction}({x}, {y}) gives {got}, not {want}");
        }
    }
}
