//! The scalars of piglit's test files.

use half::f16;

use crate::outside::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Signed,
    Unsigned,
    Float,
}

/// A scalar or vector type.
#[derive(Clone, Copy)]
pub struct Type {
    class: Class,
    pub bytes: usize,
    pub lanes: usize,
}

/// How far a result may be from the expected value.
#[derive(Clone, Copy)]
pub enum Tolerance {
    Absolute(f64),
    Ulps(f64),
}

impl Type {
    pub fn parse(name: &str) -> Result<Self> {
        let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let integer = if scalar.starts_with('u') { Class::Unsigned } else { Class::Signed };
        let (class, bytes) = match scalar.trim_start_matches('u') {
            "char" => (integer, 1),
            "short" => (integer, 2),
            "int" => (integer, 4),
            "long" => (integer, 8),
            "half" => (Class::Float, 2),
            "float" => (Class::Float, 4),
            "double" => (Class::Float, 8),
            _ => return Err(format!("unknown type `{name}`").into()),
        };
        Ok(Self { class, bytes, lanes: name[scalar.len()..].parse().unwrap_or(1) })
    }

    /// The lanes that a value takes in memory: three are padded to four.
    pub fn stored_lanes(self) -> usize {
        self.lanes.next_power_of_two()
    }

    /// The bits of a scalar written as in C.
    pub fn scalar(self, text: &str) -> Result<u64> {
        let text = text.to_lowercase();
        let (is_negative, digits) = (text.starts_with('-'), text.trim_start_matches(['-', '+']));
        let hex = digits.strip_prefix("0x");
        if self.class != Class::Float {
            let magnitude = match hex {
                Some(hex) => u64::from_str_radix(hex, 16)?,
                None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 })?,
            };
            return Ok(if is_negative { magnitude.wrapping_neg() } else { magnitude });
        }
        let magnitude = hex.map_or_else(|| Ok(digits.parse()?), hex_float)?;
        let value: f64 = if is_negative { -magnitude } else { magnitude };
        Ok(match self.bytes {
            2 => f16::from_f64(value).to_bits().into(),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        })
    }

    fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.bytes;
        match self.class {
            Class::Signed => ((bits << unused) as i64 >> unused).into(),
            _ => (bits << unused >> unused).into(),
        }
    }

    /// A float's value, and the distance from it to the next.
    fn float(self, bits: u64) -> (f64, f64) {
        let value = |bits: u64| match self.bytes {
            2 => f16::from_bits(bits as u16).to_f64(),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        };
        (value(bits), (value(bits ^ 1) - value(bits)).abs())
    }

    /// Piglit's own runner takes a number of ULPs as an absolute bound. This takes it as stated.
    pub fn check(self, got: u64, expected: u64, tolerance: Tolerance) -> Result {
        let (Tolerance::Absolute(bound) | Tolerance::Ulps(bound)) = tolerance;
        if self.class != Class::Float {
            let (got, expected) = (self.integer(got), self.integer(expected));
            let is_close = got.abs_diff(expected) <= bound as u128;
            return if is_close { Ok(()) } else { Err(format!("{got}, not {expected}").into()) };
        }
        let ((got, _), (expected, ulp)) = (self.float(got), self.float(expected));
        let bound = if let Tolerance::Ulps(_) = tolerance { bound * ulp } else { bound };
        if got == expected || (got.is_nan() && expected.is_nan()) || (got - expected).abs() <= bound
        {
            return Ok(());
        }
        Err(format!("{got:e}, not {expected:e} ({:.1} ULP off)", (got - expected).abs() / ulp)
            .into())
    }
}

fn hex_float(text: &str) -> Result<f64> {
    let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16)? as f64;
    let exponent = exponent.parse::<i32>()? - 4 * fraction.len() as i32;
    // In two steps, since the power alone may be too small for a double.
    Ok(mantissa * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}
