use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// Values for SPIR-V specialisation constants and WGSL overrides.
///
/// ```
/// let constants = genlift::Specialization::new().set("gain", 1.5).set(0, 64).set("wrap", true);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Specialization(BTreeMap<String, Constant>);

impl Specialization {
    /// Leaves every constant at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the constant that has `key` for its numeric id or its name.
    #[must_use]
    pub fn set(mut self, key: impl fmt::Display, value: impl Into<Constant>) -> Self {
        self.0.insert(key.to_string(), value.into());
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, key: &str) -> Option<Constant> {
        self.0.get(key).copied()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Constant)> {
        self.0.iter().map(|(key, &value)| (key.as_str(), value))
    }
}

/// The value of a specialisation constant. It is converted to the constant's own type, and it is
/// an error if it does not fit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Constant {
    /// An integer, or a Boolean as 0 or 1.
    Integer(i128),
    /// A float.
    Float(f64),
}

impl Constant {
    pub(crate) fn as_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub(crate) fn as_integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }
}

macro_rules! conversions {
    ($variant:ident: $($ty:ty),+) => {
        $(impl From<$ty> for Constant {
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        })+
    };
}
conversions!(Integer: bool, i8, i16, i32, i64, u8, u16, u32, u64);
conversions!(Float: f32, f64);

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
        }
    }
}

impl FromStr for Constant {
    type Err = std::num::ParseFloatError;

    /// Reads `true`, `false`, a decimal or `0x` integer, or a float.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let integer = text
            .strip_prefix("0x")
            .map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
        let boolean = text.parse::<bool>().ok().map(i128::from);
        integer
            .ok()
            .or(boolean)
            .map_or_else(|| text.parse().map(Self::Float), |value| Ok(Self::Integer(value)))
    }
}
