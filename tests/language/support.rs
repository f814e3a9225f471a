//! Compiling and running one kernel.

use genlift::{Compiler, Module, Options, Specialization};
use genlift_emu::{Arg, Device, Grid};
use genlift_zebin::Zebin;

pub fn is_full() -> bool {
    std::env::var_os("GENLIFT_FULL").is_some()
}

/// A module's first kernel.
pub struct Kernel {
    pub zebin: Zebin,
    pub emulator: genlift_emu::Options,
}

impl Kernel {
    pub fn new(module: &Module) -> Self {
        Self::with(module, Options::new(), &Specialization::new())
    }

    pub fn with(module: &Module, options: Options, constants: &Specialization) -> Self {
        let compiler = Compiler::new(options);
        let bytes = match *constants == Specialization::new() {
            true => compiler.compile(module),
            false => module.lower(None, constants).and_then(|it| compiler.compile_program(it)),
        };
        let bytes = bytes.unwrap_or_else(|error| panic!("{error}"));
        Self {
            zebin: Zebin::parse(&bytes).unwrap(),
            emulator: genlift_emu::Options::new().strict(true),
        }
    }

    /// Runs `count` work-items on `buffers`, which `values` follow. Returns what is printed.
    pub fn run_with(&self, count: usize, buffers: &mut [Vec<u8>], values: &[Arg]) -> String {
        let (mut device, kernel, count) =
            (Device::new(self.emulator), &self.zebin.kernels[0], count as u32);
        let program = device.load(&self.zebin).unwrap();
        let uploaded: Vec<_> = buffers.iter().map(|bytes| device.upload(bytes).unwrap()).collect();
        let args: Vec<_> = uploaded
            .iter()
            .map(|&buffer| Arg::Buffer(buffer))
            .chain(values.iter().cloned())
            .collect();
        let local = kernel.env.required_work_group_size.unwrap_or([
            1 << count.trailing_zeros().min(6),
            1,
            1,
        ]);
        let report =
            device.dispatch(&program, &kernel.name, Grid::new([count, 1, 1], local), &args);
        let report = report.unwrap_or_else(|error| panic!("{error}"));
        buffers
            .iter_mut()
            .zip(uploaded)
            .for_each(|(bytes, buffer)| *bytes = device.bytes(buffer).unwrap().to_vec());
        report.printed
    }

    pub fn run(&self, count: usize, buffers: &mut [Vec<u8>]) {
        self.run_with(count, buffers, &[]);
    }
}

/// The low `size` bytes of each value.
pub fn to_bytes(size: usize, values: impl IntoIterator<Item = u64>) -> Vec<u8> {
    values.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect()
}

pub fn from_bytes(size: usize, bytes: &[u8]) -> Vec<u64> {
    bytes
        .chunks(size)
        .map(|value| value.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low)))
        .collect()
}

/// A float format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Float {
    F16,
    F32,
    F64,
}

impl Float {
    pub fn size(self) -> usize {
        2 << self as usize
    }

    pub fn name(self) -> &'static str {
        ["f16", "f32", "f64"][self as usize]
    }

    pub fn fraction_bits(self) -> u32 {
        [10, 23, 52][self as usize]
    }

    pub fn max_exponent(self) -> i32 {
        [15, 127, 1023][self as usize]
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.size() * 8 - 1)
    }

    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// Rounds to nearest even.
    pub fn bits(self, value: f64) -> u64 {
        match self {
            // `half` drops the low bits of a double before it rounds.
            Self::F16 if value.is_finite() => {
                half::f16::from_f64((value / self.ulp(value)).round_ties_even() * self.ulp(value))
                    .to_bits()
                    .into()
            }
            Self::F16 => half::f16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }

    pub fn ulp(self, value: f64) -> f64 {
        let exponent = libm::ilogb(value).clamp(1 - self.max_exponent(), self.max_exponent());
        libm::ldexp(1.0, exponent - self.fraction_bits() as i32)
    }

    /// Zeros, the ends of each range, ties, infinities and a NaN, with both signs.
    pub fn edges(self) -> Vec<u64> {
        let (hidden, infinity, one) =
            (1 << self.fraction_bits(), self.bits(f64::INFINITY), self.bits(1.0));
        let whole = self.bits(hidden as f64);
        let patterns = [
            0,
            1,
            3,
            hidden - 1,
            hidden,
            one - 1,
            one,
            one + 1,
            whole - 1,
            whole + 1,
            infinity - 1,
            infinity,
        ];
        let numbers = [0.25, 0.5, 1.5, 2.0, 2.5, 3.0, 10.0, std::f64::consts::PI, f64::NAN]
            .map(|value| self.bits(value));
        patterns
            .into_iter()
            .chain(numbers)
            .flat_map(|bits| [bits, bits | self.sign_bit()])
            .collect()
    }

    /// Any bits, an everyday magnitude, a neighbour of a simple number, or long runs of one bit.
    pub fn random(self, rng: &mut fastrand::Rng) -> u64 {
        let magnitude = match rng.u8(..8) {
            0 | 1 => rng.u64(..),
            2..=5 => self.bits((rng.f64() * 16.0 - 6.0).exp2()),
            6 => self
                .bits(f64::from(rng.u8(1..9)) / 2.0)
                .wrapping_add_signed(rng.i64(..) >> (64 - rng.u32(1..self.fraction_bits()))),
            _ => {
                let exponent = rng.u64(..) << self.fraction_bits();
                let ones = [rng.u32(..self.fraction_bits()), rng.u32(..=self.fraction_bits())]
                    .map(|count| (1 << count) - 1);
                exponent ^ ones[0] ^ ones[1]
            }
        };
        magnitude & (self.sign_bit() - 1) | if rng.u8(..3) == 0 { self.sign_bit() } else { 0 }
    }
}

pub fn dwords(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub fn to_dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect()
}

pub fn wgsl(source: &str) -> Module {
    Module::from_wgsl(source, "test.wgsl").unwrap_or_else(|error| panic!("{error}"))
}

/// The message with which the front end refuses a module written as text.
pub fn refusal(text: &str) -> String {
    let module = Module::from_spirv(&crate::assembler::assemble(text));
    module
        .and_then(|module| module.lower(None, &Specialization::new()))
        .map(drop)
        .unwrap_err()
        .to_string()
}

#[track_caller]
pub fn assert_contains(message: &str, expected: &str) {
    assert!(message.contains(expected), "`{expected}` is not in:\n{message}");
}
