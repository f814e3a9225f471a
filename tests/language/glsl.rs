//! Every `GLSL.std.450` instruction that a compute stage can use, against the host.

use std::collections::BTreeSet;

use spirv::GlslStd450Op::{self, *};

use crate::assembler::elementwise;
use crate::support::{Kernel, dwords, to_bytes, to_dwords};

const CASES: usize = 64;
const TYPES: &str = r#"ExtInstImport %glsl "GLSL.std.450"; TypeStruct %floats %f32 %f32; TypeStruct %mixed %f32 %u32
    TypeMatrix %mat2 %f32x2 2; TypeMatrix %mat3 %f32x3 3; TypeMatrix %mat4 %f32x4 4"#;

#[derive(Default)]
struct Suite {
    covered: BTreeSet<u32>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn components(ty: &str) -> usize {
    ty.split_once('x').map_or(1, |(_, count)| count.parse().unwrap())
}

impl Suite {
    /// Runs `body`, in which `CALL` stands for the instruction. Returns the dwords of each case's
    /// operands and result.
    fn run(
        &mut self,
        op: GlslStd450Op,
        types: &[&str],
        body: &str,
        mut random: impl FnMut(usize) -> u32,
    ) -> Vec<Vec<Vec<u32>>> {
        self.covered.insert(op as u32);
        let used = |ty: &str| components(ty) * if ty == "f64" { 2 } else { 1 };
        let stride = |ty: &str| used(ty).next_power_of_two();
        let mut fill = |(n, ty): (usize, &&str)| dwords((0..CASES * stride(ty)).map(|_| random(n)));
        let mut buffers: Vec<_> = types.iter().enumerate().map(&mut fill).collect();
        let mut kernel = Kernel::new(&elementwise(
            TYPES,
            types,
            &body.replace("CALL", &format!("%glsl {op:?}")),
        ));
        kernel.emulator = kernel.emulator.perturb_math(5);
        kernel.run(CASES, &mut buffers);
        let part =
            |case, ty, bytes: &Vec<u8>| to_dwords(bytes)[case * stride(ty)..][..used(ty)].to_vec();
        (0..CASES)
            .map(|case| {
                types.iter().zip(&buffers).map(|(ty, bytes)| part(case, ty, bytes)).collect()
            })
            .collect()
    }

    fn call(types: &[&str]) -> String {
        format!(
            "ExtInst %{} %r CALL {}",
            types[types.len() - 1],
            ["%x0", "%x1", "%x2"][..types.len() - 1].join(" ")
        )
    }

    /// Operands are floats from `low` to `high`. The tolerance allows for the hardware's sine.
    fn floats_by(
        &mut self,
        op: GlslStd450Op,
        types: &[&str],
        body: &str,
        [low, high]: [f32; 2],
        expected: impl Fn(&[Vec<f64>]) -> Vec<f64>,
    ) {
        let mut rng = fastrand::Rng::with_seed(3);
        let tolerance =
            if matches!(op, Sin | Cos | Tan | MatrixInverse | Determinant) { 5e-4 } else { 4e-6 };
        for case in self.run(op, types, body, |_| (low + (high - low) * rng.f32()).to_bits()) {
            let case: Vec<Vec<f64>> = case
                .iter()
                .map(|part| part.iter().map(|&bits| f32::from_bits(bits).into()).collect())
                .collect();
            let (got, want) = (&case[types.len() - 1], expected(&case));
            let scale = want.iter().fold(1.0, |scale: f64, want| scale.max(want.abs()));
            let is_close =
                got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= tolerance * scale);
            assert!(is_close && got.len() == want.len(), "{op:?}: {case:?} should end in {want:?}");
        }
    }

    fn vectors(
        &mut self,
        op: GlslStd450Op,
        types: &[&str],
        expected: impl Fn(&[Vec<f64>]) -> Vec<f64>,
    ) {
        self.floats_by(op, types, &Self::call(types), [-1.0, 1.0], expected);
    }

    fn floats<const N: usize>(
        &mut self,
        op: GlslStd450Op,
        range: [f32; 2],
        expected: impl Fn([f64; N]) -> f64,
    ) {
        let types = &["f32x2"; 4][..=N];
        self.floats_by(op, types, &Self::call(types), range, |case| {
            [0, 1].map(|lane| expected(std::array::from_fn(|n| case[n][lane]))).into()
        });
    }

    fn bits(
        &mut self,
        op: GlslStd450Op,
        types: &[&str],
        expected: impl Fn(&[Vec<u32>]) -> Vec<u32>,
    ) {
        let mut rng = fastrand::Rng::with_seed(4);
        let random = |n: usize| {
            if types[n].starts_with("f32") {
                (rng.f32() * 3.0 - 1.5).to_bits()
            } else {
                (rng.i32(..) >> rng.u32(..40).min(31)) as u32
            }
        };
        for case in self.run(op, types, &Self::call(types), random) {
            let canonical = |bits: &u32| {
                if types[types.len() - 1].starts_with("f32") && f32::from_bits(*bits).is_nan() {
                    u32::MAX
                } else {
                    *bits
                }
            };
            assert!(
                case[types.len() - 1]
                    .iter()
                    .map(canonical)
                    .eq(expected(&case).iter().map(canonical)),
                "{op:?}: {case:x?}"
            );
        }
    }

    fn integers<const N: usize>(
        &mut self,
        op: GlslStd450Op,
        expected: impl Fn([u32; N], [i32; N]) -> i64,
    ) {
        self.bits(op, &["u32"; 4][..=N], |case| {
            let operands: [u32; N] = std::array::from_fn(|n| case[n][0]);
            vec![expected(operands, operands.map(u32::cast_signed)) as u32]
        });
    }

    fn scalar_floats(&mut self) {
        type Row = (GlslStd450Op, [f32; 2], fn(f64) -> f64);
        let (any, unit, positive) = ([-9.0, 9.0], [-0.99, 0.99], [0.01, 9.0]);
        let unary: [Row; 28] = [
            (Round, any, f64::round),
            (RoundEven, any, f64::round_ties_even),
            (Trunc, any, f64::trunc),
            (FAbs, any, f64::abs),
            (FSign, any, f64::signum),
            (Floor, any, f64::floor),
            (Ceil, any, f64::ceil),
            (Fract, any, |x| x - x.floor()),
            (Radians, any, f64::to_radians),
            (Degrees, any, f64::to_degrees),
            (Sin, any, f64::sin),
            (Cos, any, f64::cos),
            (Tan, unit, f64::tan),
            (Asin, unit, f64::asin),
            (Acos, unit, f64::acos),
            (Atan, any, f64::atan),
            (Sinh, any, f64::sinh),
            (Cosh, any, f64::cosh),
            (Tanh, any, f64::tanh),
            (Asinh, any, f64::asinh),
            (Acosh, [1.0, 9.0], f64::acosh),
            (Atanh, unit, f64::atanh),
            (Exp, any, f64::exp),
            (Log, positive, f64::ln),
            (Exp2, any, f64::exp2),
            (Log2, positive, f64::log2),
            (Sqrt, positive, f64::sqrt),
            (InverseSqrt, positive, |x| x.sqrt().recip()),
        ];
        unary
            .into_iter()
            .for_each(|(op, range, expected)| self.floats(op, range, |[x]| expected(x)));
        self.floats(Atan2, any, |[y, x]| y.atan2(x));
        self.floats(Pow, [0.1, 4.0], |[x, y]| x.powf(y));
        for (min, max, clamp) in [(FMin, FMax, FClamp), (NMin, NMax, NClamp)] {
            self.floats(min, any, |[x, y]| x.min(y));
            self.floats(max, any, |[x, y]| x.max(y));
            self.floats(clamp, any, |[x, low, high]| x.max(low).min(high));
        }
        self.floats(FMix, unit, |[x, y, t]| x * (1.0 - t) + y * t);
        self.floats(Step, any, |[edge, x]| f64::from(x >= edge));
        self.floats(SmoothStep, any, |[low, high, x]| {
            let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        });
        self.floats(Fma, any, |[x, y, z]| x * y + z);
        self.floats_by(Ldexp, &["f32"; 2], "ExtInst %f32 %r CALL %x0 %5", any, |case| {
            vec![case[0][0] * 32.0]
        });

        let (types, pair) = (["f32", "f32x2"], "CompositeConstruct %f32x2 %r %first %second");
        let modf = |case: &[Vec<f64>]| vec![case[0][0].fract(), case[0][0].trunc()];
        let frexp =
            |case: &[Vec<f64>]| vec![libm::frexp(case[0][0]).0, libm::frexp(case[0][0]).1.into()];
        let through = |ty| {
            format!(
                "Variable %p_{ty} %place Function; ExtInst %f32 %first CALL %x0 %place; Load %{ty} %other %place"
            )
        };
        let within = |whole, ty| {
            format!(
                "ExtInst %{whole} %both CALL %x0; CompositeExtract %f32 %first %both 0; CompositeExtract %{ty} %other %both 1"
            )
        };
        for (op, call) in [(Modf, through("f32")), (ModfStruct, within("floats", "f32"))] {
            self.floats_by(
                op,
                &types,
                &format!("{call}; CopyObject %f32 %second %other; {pair}"),
                any,
                modf,
            );
        }
        for (op, call) in [(Frexp, through("u32")), (FrexpStruct, within("mixed", "u32"))] {
            self.floats_by(
                op,
                &types,
                &format!("{call}; ConvertSToF %f32 %second %other; {pair}"),
                any,
                frexp,
            );
        }
    }

    fn scalar_integers(&mut self) {
        let top = |bits: u32| bits.checked_ilog2().map_or(-1, i64::from);
        self.integers(SAbs, |_, [x]| x.unsigned_abs().into());
        self.integers(SSign, |_, [x]| x.signum().into());
        self.integers(UMin, |[x, y], _| x.min(y).into());
        self.integers(UMax, |[x, y], _| x.max(y).into());
        self.integers(SMin, |_, [x, y]| x.min(y).into());
        self.integers(SMax, |_, [x, y]| x.max(y).into());
        self.integers(UClamp, |[x, low, high], _| x.max(low).min(high).into());
        self.integers(SClamp, |_, [x, low, high]| x.max(low).min(high).into());
        self.integers(FindILsb, |[x], _| top(x & x.wrapping_neg()));
        self.integers(FindUMsb, |[x], _| top(x));
        self.integers(FindSMsb, |[x], [signed]| top(if signed < 0 { !x } else { x }));
    }

    fn packing(&mut self) {
        let forms = [
            (PackSnorm4x8, UnpackSnorm4x8, "f32x4", 127.0f32, -1.0),
            (PackUnorm4x8, UnpackUnorm4x8, "f32x4", 255.0, 0.0),
            (PackSnorm2x16, UnpackSnorm2x16, "f32x2", 32767.0, -1.0),
            (PackUnorm2x16, UnpackUnorm2x16, "f32x2", 65535.0, 0.0),
        ];
        for (pack, unpack, ty, full, least) in forms {
            let spare = 32 - 32 / components(ty);
            self.bits(pack, &[ty, "u32"], |case| {
                let field = |bits: u32| {
                    (f32::from_bits(bits).clamp(least, 1.0) * full).round_ties_even() as i32 as u32
                };
                vec![
                    case[0]
                        .iter()
                        .fold(0, |packed, &bits| packed >> (32 - spare) | field(bits) << spare),
                ]
            });
            self.bits(unpack, &["u32", ty], |case| {
                let field = |top: u32| {
                    if least < 0.0 { (top as i32 >> spare) as f32 } else { (top >> spare) as f32 }
                };
                (0..components(ty))
                    .map(|n| {
                        (field(case[0][0] << (spare - n * (32 - spare))) / full)
                            .max(least)
                            .to_bits()
                    })
                    .collect()
            });
        }
        let half = |bits| u32::from(half::f16::from_f32(f32::from_bits(bits)).to_bits());
        self.bits(PackHalf2x16, &["f32x2", "u32"], |case| {
            vec![half(case[0][0]) | half(case[0][1]) << 16]
        });
        self.bits(UnpackHalf2x16, &["u32", "f32x2"], |case| {
            [0, 16]
                .map(|shift| half::f16::from_bits((case[0][0] >> shift) as u16).to_f32().to_bits())
                .into()
        });
        self.bits(PackDouble2x32, &["u32x2", "f64"], |case| case[0].clone());
        self.bits(UnpackDouble2x32, &["f64", "u32x2"], |case| case[0].clone());
    }

    fn geometry(&mut self) {
        let (v, combine) = ("f32x3", |a: f64, x: &[f64], b: f64, y: &[f64]| {
            x.iter().zip(y).map(|(x, y)| a * x + b * y).collect::<Vec<_>>()
        });
        self.vectors(Length, &[v, "f32"], |case| vec![dot(&case[0], &case[0]).sqrt()]);
        self.vectors(Distance, &[v, v, "f32"], |case| {
            let apart = combine(1.0, &case[0], -1.0, &case[1]);
            vec![dot(&apart, &apart).sqrt()]
        });
        self.vectors(Cross, &[v; 3], |case| {
            [(1, 2), (2, 0), (0, 1)]
                .map(|(i, j)| case[0][i] * case[1][j] - case[0][j] * case[1][i])
                .into()
        });
        self.vectors(Normalize, &[v; 2], |case| {
            combine(dot(&case[0], &case[0]).sqrt().recip(), &case[0], 0.0, &case[0])
        });
        self.vectors(FaceForward, &[v; 4], |case| {
            combine(-dot(&case[2], &case[1]).signum(), &case[0], 0.0, &case[0])
        });
        self.vectors(Reflect, &[v; 3], |case| {
            combine(1.0, &case[0], -2.0 * dot(&case[0], &case[1]), &case[1])
        });
        self.floats_by(Refract, &[v, v, "f32", v], &Self::call(&[v; 4]), [-1.5, 1.5], |case| {
            let (eta, cosine) = (case[2][0], dot(&case[0], &case[1]));
            let k = 1.0 - eta * eta * (1.0 - cosine * cosine);
            if k < 0.0 {
                vec![0.0; 3]
            } else {
                combine(eta, &case[0], -eta * cosine - k.sqrt(), &case[1])
            }
        });
    }

    fn matrices(&mut self) {
        for side in 2..=4 {
            let column = format!("f32x{side}");
            let columns = ["%x0", "%x1", "%x2", "%x3"][..side].join(" ");
            let (types, build) = (
                vec![column.as_str(); side + 2],
                format!("CompositeConstruct %mat{side} %m {columns}"),
            );
            let body = format!("{build}; ExtInst %f32 %r CALL %m");
            self.floats_by(
                Determinant,
                &[&types[..side], &["f32"]].concat(),
                &body,
                [-2.0, 2.0],
                |case| vec![determinant(&case[..side])],
            );
            // By Cramer's rule.
            let body = format!(
                "{build}; ExtInst %mat{side} %inverse CALL %m; MatrixTimesVector %{column} %r %inverse %x{side}"
            );
            self.floats_by(MatrixInverse, &types, &body, [-2.0, 2.0], |case| {
                let replaced =
                    |n: usize| [&case[..n], &case[side..=side], &case[n + 1..side]].concat();
                (0..side).map(|n| determinant(&replaced(n)) / determinant(&case[..side])).collect()
            });
        }
    }
}

/// By Gaussian elimination.
fn determinant(columns: &[Vec<f64>]) -> f64 {
    let Some((first, rest)) = columns.split_first() else { return 1.0 };
    let eliminate = |column: &Vec<f64>| {
        column
            .iter()
            .zip(first)
            .skip(1)
            .map(|(own, pivot)| own - pivot * column[0] / first[0])
            .collect()
    };
    first[0] * determinant(&rest.iter().map(eliminate).collect::<Vec<_>>())
}

#[test]
fn every_instruction_agrees_with_the_host() {
    let mut suite = Suite::default();
    suite.scalar_floats();
    suite.scalar_integers();
    suite.packing();
    suite.geometry();
    suite.matrices();
    let missing: Vec<_> = (0..256)
        .filter(|number| !suite.covered.contains(number))
        .filter_map(GlslStd450Op::from_u32)
        .collect();
    // `IMix` is reserved, and the others belong to fragment shaders.
    assert_eq!(missing, [IMix, InterpolateAtCentroid, InterpolateAtSample, InterpolateAtOffset]);
}

#[test]
fn the_least_greatest_and_middle_of_three() {
    let bits = [1f32, -2.0, -1.0].map(f32::to_bits);
    // Which operand each instruction picks: minimum, maximum, then median, as float, unsigned and signed.
    for (picked, number) in [1, 0, 2, 0, 1, 0, 2, 2, 1].into_iter().zip(1..) {
        let ty = if number % 3 == 1 { "f32" } else { "u32" };
        let body = format!("ExtInst %{ty} %r %amd {number} %x0 %x1 %x2");
        let module =
            elementwise("ExtInstImport %amd \"SPV_AMD_shader_trinary_minmax\"", &[ty; 4], &body);
        let mut buffers = [bits[0], bits[1], bits[2], 0].map(|value| dwords([value]));
        Kernel::new(&module).run(1, &mut buffers);
        assert_eq!(buffers[3], buffers[picked], "instruction {number}");
    }
}

#[test]
fn exponents_have_any_width() {
    for (ty, bytes) in [("u8", 1), ("u16", 2), ("u32", 4), ("u64", 8)] {
        let top = i64::MAX >> (64 - 8 * bytes);
        let exponents = [3, -3, top, -top];
        let types = format!("{TYPES}; TypeStruct %parts %f32 %{ty}");
        let scale = elementwise(&types, &["f32", ty, "f32"], "ExtInst %f32 %r %glsl Ldexp %x0 %x1");
        let ones = dwords([1f32.to_bits(); 4]);
        let mut buffers = [ones.clone(), to_bytes(bytes, exponents.map(|it| it as u64)), ones];
        Kernel::new(&scale).run(4, &mut buffers);
        let scaled = exponents.map(|it| ((it as f64).exp2() as f32).to_bits());
        assert_eq!(to_dwords(&buffers[2]), scaled, "{ty}");

        let body =
            format!("ExtInst %parts %p %glsl FrexpStruct %x0; CompositeExtract %{ty} %r %p 1");
        let mut buffers = [dwords([8f32, 0.125].map(f32::to_bits)), vec![0; 2 * bytes]];
        Kernel::new(&elementwise(&types, &["f32", ty], &body)).run(2, &mut buffers);
        assert_eq!(buffers[1], to_bytes(bytes, [4, -2i64 as u64]), "{ty}");
    }
}
