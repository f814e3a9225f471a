//! The numbers that arguments are made of.

use std::fmt;

use anyhow::{Context, Result};
use half::f16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scalar {
    pub kind: Kind,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Signed, Self::Unsigned, Self::Float];

    /// The letter by which both Rust and NumPy know it.
    pub fn letter(self) -> char {
        match self {
            Self::Signed => 'i',
            Self::Unsigned => 'u',
            Self::Float => 'f',
        }
    }
}

impl Scalar {
    pub const BYTE: Self = Self { kind: Kind::Unsigned, size: 1 };
    pub const NAMES: &str = "i8, i16, i32, i64, u8, u16, u32, u64, f16, f32 or f64";

    pub fn all() -> impl Iterator<Item = Self> {
        let all =
            Kind::ALL.into_iter().flat_map(|kind| [1, 2, 4, 8].map(|size| Self { kind, size }));
        all.filter(|scalar| (scalar.kind, scalar.size) != (Kind::Float, 1))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|scalar| scalar.to_string().eq_ignore_ascii_case(name.trim()))
    }

    /// That of a scalar or a vector, as OpenCL C spells it.
    pub fn of_type(name: &str) -> Option<Self> {
        let name = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let integer = if name.starts_with('u') { Kind::Unsigned } else { Kind::Signed };
        let (kind, size) = match name.trim_start_matches('u') {
            "half" => (Kind::Float, 2),
            "float" => (Kind::Float, 4),
            "double" => (Kind::Float, 8),
            name => {
                (integer, 1 << ["char", "short", "int", "long"].iter().position(|&it| it == name)?)
            }
        };
        Some(Self { kind, size })
    }

    /// The little-endian bytes of a number. An integer in `0x` form gives the bits of either sign.
    pub fn parse(self, text: &str) -> Result<Vec<u8>> {
        let text = text.trim().to_ascii_lowercase();
        let bits = self.size as u32 * 8;
        let value = match (self.kind, text.strip_prefix("0x")) {
            (Kind::Float, _) => self.parse_float(&text),
            (_, Some(digits)) => u128::from_str_radix(digits, 16)
                .ok()
                .filter(|value| value >> bits == 0)
                .map(|value| value as u64),
            (kind, None) => {
                let range = if kind == Kind::Signed {
                    -(1 << (bits - 1))..1 << (bits - 1)
                } else {
                    0..1 << bits
                };
                text.parse::<i128>()
                    .ok()
                    .filter(|value| range.contains(value))
                    .map(|value| value as u64)
            }
        };
        Ok(value.with_context(|| format!("`{text}` is not a number of type {self}"))?.to_le_bytes()
            [..self.size]
            .to_vec())
    }

    fn parse_float(self, text: &str) -> Option<u64> {
        let value: f64 = text.parse().ok()?;
        let bits = match self.size {
            2 => f16::from_f64(value).to_bits().into(),
            4 => text.parse::<f32>().ok()?.to_bits().into(),
            _ => value.to_bits(),
        };
        let overflows = self.to_float(&u64::to_le_bytes(bits)[..self.size]).is_infinite()
            && !text.contains("inf");
        (!overflows).then_some(bits)
    }

    pub fn to_float(self, bytes: &[u8]) -> f64 {
        match (self.kind, self.size) {
            (Kind::Float, 2) => f16::from_bits(bits(bytes) as u16).into(),
            (Kind::Float, 4) => f32::from_bits(bits(bytes) as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits(bytes)),
            (Kind::Signed, _) => signed(bytes) as f64,
            (Kind::Unsigned, _) => bits(bytes) as f64,
        }
    }

    /// The shortest text that reads back as the same number.
    pub fn format(self, bytes: &[u8]) -> String {
        match (self.kind, self.size) {
            (Kind::Float, 8) => format!("{:?}", self.to_float(bytes)),
            (Kind::Float, _) => format!("{:?}", self.to_float(bytes) as f32),
            (Kind::Signed, _) => signed(bytes).to_string(),
            (Kind::Unsigned, _) => bits(bytes).to_string(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind.letter(), self.size * 8)
    }
}

fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low))
}

fn signed(bytes: &[u8]) -> i64 {
    let spare = 64 - 8 * bytes.len();
    (bits(bytes) << spare) as i64 >> spare
}
