//! One tiled product of half floats, `C += A × B`, in three languages.
//!
//! Each kernel takes A, B, C, N and K. A subgroup computes 32 rows of two of the engine's widths.

use std::fs;
use std::path::{Path, PathBuf};

use genlift_asm::Target;
use genlift_emu::{Arg, Device, Grid, Options, Stats};
use genlift_zebin::Zebin;

use super::numbers::{Real, compare};
use super::{Result, sycl, tools};

const ROWS: usize = 64;
const COLUMNS: usize = 64;
const DEPTH: usize = 512;
const TILE_ROWS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Glsl,
    OpenCl,
    Sycl,
}

pub struct Gemm {
    pub spirv: PathBuf,
    pub kernel: String,
    grid: Grid,
    /// Each dword of B has two rows, as the engine takes it.
    is_packed: bool,
}

impl Gemm {
    pub fn new(language: Language, target: Target) -> Result<Self> {
        let file = |name| {
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/outside/gemm").join(name)
        };
        let width = u32::from(target.facts().register_lanes());
        let (spirv, kernel) = match language {
            Language::Glsl => (tools::glslc(&file("gemm.comp"))?, "main".into()),
            Language::OpenCl => {
                let text = format!("#define N {width}\n{}", fs::read_to_string(file("gemm.cl"))?);
                (tools::current_spirv("gemm", &text, target)?, "gemm".into())
            }
            Language::Sycl => {
                let image = sycl::dpcpp(&file("gemm.cpp"), &format!("Gemm<{width}>"))?;
                (image.path, image.kernel)
            }
        };
        let (lanes, columns) =
            if language == Language::Glsl { (32, 32) } else { (width, 2 * width) };
        let grid = Grid::new(
            [COLUMNS as u32 / columns * lanes, (ROWS / TILE_ROWS) as u32, 1],
            [lanes, 1, 1],
        );
        Ok(Self { spirv, kernel, grid, is_packed: language != Language::Glsl && width == 8 })
    }

    /// What it costs `zebin` to get the host's values, which are exact.
    pub fn check(&self, zebin: &Zebin, options: Options) -> Result<Stats> {
        let mut random = fastrand::Rng::with_seed(1);
        let [a, b, c] = [ROWS * DEPTH, DEPTH * COLUMNS, ROWS * COLUMNS].map(|count| {
            (0..count).map(|_| f32::from(random.i8(-8..=8)) / 4.0).collect::<Vec<_>>()
        });
        let element = |at: usize| {
            let terms =
                (0..DEPTH).map(|k| a[at / COLUMNS * DEPTH + k] * b[k * COLUMNS + at % COLUMNS]);
            c[at] + terms.sum::<f32>()
        };
        let expected: Vec<f32> = (0..c.len()).map(element).collect();
        let packed = |at: usize| b[(at / (2 * COLUMNS) * 2 + at % 2) * COLUMNS + at / 2 % COLUMNS];
        let b = if self.is_packed { (0..b.len()).map(packed).collect() } else { b };

        let mut device = Device::new(options);
        let program = device.load(zebin)?;
        let [a, b] = [a, b].map(|values| device.upload(&Real::Half.encode(&values)));
        let c = device.upload(&Real::Single.encode(&c))?;
        let mut args = Vec::from([a?, b?, c].map(Arg::Buffer));
        let sizes = [COLUMNS, DEPTH].map(|size| (size as u32).to_le_bytes());
        match self.kernel == "main" {
            true => args.push(Arg::Bytes(sizes.concat())),
            false => args.extend(sizes.map(|size| Arg::Bytes(size.into()))),
        }
        let stats = device.dispatch(&program, &self.kernel, self.grid, &args)?.stats;
        compare(&Real::Single.decode(device.bytes(c)?), &expected, 0.0).map(|()| stats)
    }
}
