//! CLBlast's tuned kernels. The inputs are small integers, so the results equal the host's exactly,
//! in half precision too.

use std::path::PathBuf;

use genlift_emu::Grid;

use crate::costs::{Contest, Suite, is_wanted};
use crate::launch::Argument::{Float, Input, Int, Output};
use crate::launch::{Argument, Launch};
use crate::outside::corpus::{self, Source};
use crate::outside::numbers::{Real, compare};
use crate::outside::{Result, tools::Route};
use crate::summary::Goal::{self, AtMost};

pub const SUITE: Suite = Suite {
    name: "CLBlast",
    means: [AtMost(1.05), AtMost(1.15), Goal::None, Goal::None],
    worst: [AtMost(1.4), Goal::None],
    run,
};

const ALPHA: f32 = 2.0;
const BETA: f32 = -1.0;
/// The side of a matrix that is copied or multiplied by a vector.
const SIDE: usize = 256;
/// The length of a lone vector.
const LENGTH: usize = 1 << 14;

const GEMM_PARAMETERS: &str =
    "GEMMK KREG KWG KWI MDIMA MDIMC MWG NDIMB NDIMC NWG SA SB STRM STRN VWM VWN";
/// The first three are from CLBlast's database. The last uses neither local memory nor subgroups.
const GEMMS: [(&str, Real, [usize; 16]); 4] = [
    ("sgemm-a770", Real::Single, [1, 16, 1, 1, 16, 16, 64, 4, 4, 32, 0, 0, 0, 0, 1, 8]),
    ("sgemm-iris-xe", Real::Single, [0, 1, 16, 2, 8, 8, 64, 16, 8, 64, 1, 1, 0, 1, 1, 2]),
    ("hgemm-a770", Real::Half, [0, 1, 32, 2, 16, 16, 64, 16, 16, 64, 1, 1, 0, 0, 2, 4]),
    ("sgemm-plain", Real::Single, [0, 1, 32, 2, 8, 8, 32, 8, 8, 32, 0, 0, 0, 0, 4, 4]),
];

struct Case {
    name: &'static str,
    kernel: &'static str,
    /// The macros that tune it.
    tuning: String,
    launch: Launch,
    expected: Vec<f32>,
}

impl Case {
    fn new(
        (name, kernel, tuning): (&'static str, &'static str, &str),
        [global, local]: [[usize; 2]; 2],
        arguments: Vec<Argument>,
        expected: Vec<f32>,
    ) -> Self {
        let [global, local] = [global, local].map(|[x, y]| [x as u32, y as u32, 1]);
        let launch = Launch { grid: Grid::new(global, local), real: Real::Single, arguments };
        Self { name, kernel, tuning: tuning.into(), launch, expected }
    }

    fn of(mut self, real: Real) -> Self {
        self.launch.real = real;
        self
    }

    fn source(&self) -> Result<Source> {
        let bits = if self.launch.real == Real::Half { 16 } else { 32 };
        let defines = format!("PRECISION={bits} {}", self.tuning);
        corpus::clblast(self.name, self.kernel, &defines)
    }
}

fn numbers(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.i8(-2..=2).into()).collect()
}

/// `ALPHA` times a sum of `depth` terms, plus `BETA` times what was there.
fn update(old: &[f32], depth: usize, term: impl Fn(usize, usize) -> f32) -> Vec<f32> {
    let new = |(at, old)| ALPHA * (0..depth).map(|k| term(at, k)).sum::<f32>() + BETA * old;
    old.iter().enumerate().map(new).collect()
}

const GEMM_SIDE: usize = 64;
const GEMM_DEPTH: usize = 256;

/// A, B, and C before and after. A has rows to spare, for lanes that load what no lane uses.
fn product(a_is_by_rows: bool) -> [Vec<f32>; 4] {
    let (side, depth) = (GEMM_SIDE, GEMM_DEPTH);
    let (a, b, c) =
        (numbers(1, 2 * side * depth), numbers(2, side * depth), numbers(3, side * side));
    let expected = update(&c, depth, |at, k| {
        let (m, n) = (at % side, at / side);
        if a_is_by_rows {
            a[n * depth + k] * b[k * side + m]
        } else {
            a[k * side + m] * b[k * side + n]
        }
    });
    [a, b, c, expected]
}

fn gemm((name, real, values): (&'static str, Real, [usize; 16])) -> Case {
    let [gemmk, _, _, _, _, mdimc, mwg, _, ndimc, nwg, ..] = values;
    let defines =
        GEMM_PARAMETERS.split(' ').zip(values).map(|(name, value)| format!("{name}={value} "));
    let tuning =
        defines.collect::<String>() + "USE_SUBGROUP_SHUFFLING=1 SUBGROUP_SHUFFLING_INTEL=1";
    let ([a, b, c, expected], side) = (product(gemmk == 1), GEMM_SIDE);
    let sizes = [Int(side), Int(side), Int(GEMM_DEPTH), Float(ALPHA), Float(BETA)];
    let arguments = [&sizes[..], &[Input(a), Input(b), Output(c), Int(0), Int(0)]].concat();
    let grid = [[side * mdimc / mwg, side * ndimc / nwg], [mdimc, ndimc]];
    Case::new((name, "Xgemm", &tuning), grid, arguments, expected).of(real)
}

fn direct_gemm() -> Case {
    let tuning = "WGD=32 MDIMCD=8 NDIMCD=8 MDIMAD=8 NDIMBD=8 KWID=2 VWMD=2 VWND=2";
    let ([a, b, c, expected], side) = (product(false), GEMM_SIDE);
    let mut arguments = vec![Int(side), Int(side), Int(GEMM_DEPTH), Float(ALPHA), Float(BETA)];
    for matrix in [Input(a), Input(b), Output(c)] {
        arguments.extend([matrix, Int(0), Int(side)]);
    }
    arguments.extend([Int(0), Int(0), Int(0)]);
    Case::new(
        ("sgemm-direct", "XgemmDirectNN", tuning),
        [[side / 4; 2], [8; 2]],
        arguments,
        expected,
    )
}

/// `items` work-items in groups of `group`.
fn gemv(what: (&'static str, &'static str, &str), [items, group]: [usize; 2]) -> Case {
    let is_rotated = what.1.ends_with("Rot");
    let (a, x, y) = (numbers(1, SIDE * SIDE), numbers(2, SIDE), numbers(3, SIDE));
    let expected = update(&y, SIDE, |row, k| {
        x[k] * a[if is_rotated { row * SIDE + k } else { k * SIDE + row }]
    });
    let arguments = [
        &[Int(SIDE), Int(SIDE), Float(ALPHA), Float(BETA), Int(is_rotated.into())][..],
        &[Input(a), Int(0), Int(SIDE), Input(x), Int(0), Int(1), Output(y), Int(0), Int(1)],
        &[Int(0), Int(0), Int(0), Int(0)],
    ];
    Case::new(what, [[items, 1], [group, 1]], arguments.concat(), expected)
}

/// The first stage of a dot product, which leaves a sum for each group.
fn dot() -> Case {
    let (groups, group) = (8, 128);
    let (x, y, mut sums) = (numbers(1, LENGTH), numbers(2, LENGTH), vec![0.0; groups]);
    (0..LENGTH).for_each(|at| sums[at / group % groups] += x[at] * y[at]);
    let arguments = [
        &[Int(LENGTH), Input(x), Int(0), Int(1), Input(y), Int(0), Int(1)][..],
        &[Output(vec![0.5; groups]), Int(0)],
    ];
    Case::new(
        ("sdot", "Xdot", "WGS1=128"),
        [[groups * group, 1], [group, 1]],
        arguments.concat(),
        sums,
    )
}

fn axpys() -> [Case; 3] {
    let (x, y) = (numbers(1, LENGTH), numbers(2, LENGTH));
    let expected: Vec<_> = x.iter().zip(&y).map(|(x, y)| ALPHA * x + y).collect();
    let (x, y, head) = (Input(x), Output(y), [Int(LENGTH), Float(ALPHA)]);
    let strided = [&head[..], &[x.clone(), Int(0), Int(1), y.clone(), Int(0), Int(1)]].concat();
    let dense = [&head[..], &[x, y]].concat();
    let case = |what, each: usize, arguments| {
        Case::new(what, [[LENGTH / each, 1], [64, 1]], arguments, expected.clone())
    };
    [
        case(("saxpy", "Xaxpy", "WGS=64 WPT=4"), 4, strided),
        case(("saxpy-fastest", "XaxpyFastest", "WGS=64 WPT=2 VW=4"), 8, dense.clone()),
        case(("haxpy-fastest", "XaxpyFastest", "WGS=64 WPT=1 VW=8"), 8, dense).of(Real::Half),
    ]
}

fn copies() -> [Case; 3] {
    let (from, to) = (numbers(1, SIDE * SIDE), Output(vec![0.5; SIDE * SIDE]));
    // The source has `rows` rows and as many columns, and the rest is zero.
    let expected = |rows: usize, is_transposed: bool| -> Vec<f32> {
        let element = |at: usize| {
            let (x, y) =
                if is_transposed { (at / SIDE, at % SIDE) } else { (at % SIDE, at / SIDE) };
            if x < rows && y < rows { ALPHA * from[y * SIDE + x] } else { 0.0 }
        };
        (0..SIDE * SIDE).map(element).collect()
    };
    let rows = SIDE - 3;
    let padded = [
        &[Int(rows), Int(rows), Int(SIDE), Int(0), Input(from.clone())][..],
        &[Int(SIDE), Int(SIDE), Int(SIDE), Int(0), to.clone(), Float(ALPHA), Int(0)],
    ];
    [
        Case::new(
            ("transpose-fast", "TransposeMatrixFast", "TRA_DIM=8 TRA_WPT=4 TRA_PAD=1"),
            [[SIDE / 4; 2], [8; 2]],
            vec![Int(SIDE), Input(from.clone()), to, Float(ALPHA)],
            expected(SIDE, true),
        ),
        Case::new(
            ("transpose-pad", "TransposePadMatrix", "PADTRA_TILE=16 PADTRA_WPT=2 PADTRA_PAD=1"),
            [[SIDE / 2; 2], [16; 2]],
            padded.concat(),
            expected(rows, true),
        ),
        Case::new(
            ("copy-pad", "CopyPadMatrix", "PAD_DIMX=32 PAD_DIMY=8 PAD_WPTX=2 PAD_WPTY=2"),
            [[SIDE / 2; 2], [32, 8]],
            padded.concat(),
            expected(rows, false),
        ),
    ]
}

fn cases() -> impl Iterator<Item = Case> {
    let others = [
        direct_gemm(),
        gemv(("sgemv", "Xgemv", "WGS1=64 WPT1=1"), [SIDE, 64]),
        gemv(("sgemv-fast", "XgemvFast", "WGS2=32 WPT2=4 VW2=4"), [SIDE / 4, 32]),
        gemv(("sgemv-rotated", "XgemvFastRot", "WGS3=32 WPT3=16 VW3=4"), [SIDE, 32]),
        dot(),
    ];
    GEMMS.into_iter().map(gemm).chain(others).chain(axpys()).chain(copies())
}

pub fn modules() -> Result<Vec<PathBuf>> {
    cases().map(|case| Route::Ocloc.spirv(&case.source()?)).collect()
}

fn run(contest: &mut Contest) -> Result {
    for case in cases().filter(|case| is_wanted(case.name)) {
        contest.attempt(case.name, |contest| {
            let binaries =
                contest.compile(case.name, &Route::Ocloc.spirv(&case.source()?)?, &[])?;
            contest.measure(case.name, &binaries, case.kernel, |zebin| {
                let (found, stats) = case.launch.run(zebin, case.kernel)?;
                compare(&found, &case.expected, 0.0).map(|()| stats)
            })
        });
    }
    Ok(())
}
