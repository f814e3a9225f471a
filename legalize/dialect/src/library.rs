//! Routines that are written as shader source and inlined where they are used.

use crate::named_enum;
use crate::{Body, Error};
use std::fmt;
use std::sync::Arc;

/// A source of routines.
///
/// A routine is a pure function from scalars to scalars. It may use any opcode, pure intrinsics
/// and other routines, but no memory. Its float operations are never fused.
pub trait Library: Sync {
    /// The routine called `name`, or [`Error::UnknownFunction`].
    fn routine(&self, name: RoutineName) -> Result<Arc<Body>, Error>;
}

/// A routine's name: up to 31 ASCII letters, digits and underscores, held inline.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RoutineName {
    len: u8,
    bytes: [u8; Self::CAPACITY],
}

impl RoutineName {
    const CAPACITY: usize = 31;
    const RELAXED: &str = "relaxed_";

    /// `None` if `name` is too long or has other characters.
    pub fn new(name: &str) -> Option<Self> {
        let fits = (1..=Self::CAPACITY).contains(&name.len());
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (fits && plain).then(|| Self::truncating(name))
    }

    fn truncating(name: &str) -> Self {
        let len = name.len().min(Self::CAPACITY);
        let mut bytes = [0; Self::CAPACITY];
        bytes[..len].copy_from_slice(&name.as_bytes()[..len]);
        Self { len: len as u8, bytes }
    }

    /// The faster routine that OpenCL's relaxed rules allow in this one's place, if there is one.
    pub fn relaxed(self) -> Option<Self> {
        const FUNCTIONS: [&str; 16] = [
            "cos", "cospi", "divide", "exp", "exp10", "exp2", "log", "log10", "log2", "pow",
            "pown", "powr", "sin", "sincos", "sinpi", "tan",
        ];
        let function = self.as_str().strip_suffix("_f32")?;
        FUNCTIONS.contains(&function).then(|| Self::truncating(&format!("{}{self}", Self::RELAXED)))
    }

    /// Whether it is such a faster routine.
    pub fn is_relaxed(self) -> bool {
        self.as_str().starts_with(Self::RELAXED)
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..usize::from(self.len)]).unwrap_or_default()
    }
}

impl fmt::Display for RoutineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for RoutineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

named_enum! {
    /// The routines that legalisation calls for the opcodes that the hardware lacks. Each gives
    /// exactly what the opcode does, rounding to nearest even; a division by zero gives any value.
    ///
    /// An `f64` is passed and returned as the `i64` of its bits, and an `f16` as an `i32`.
    #[non_exhaustive]
    Helper {
        /// `(i32, i32) -> (i32, i32)`: the unsigned quotient and remainder.
        DivRemU32 = "divrem_u32",
        /// `(i64, i64) -> (i64, i64)`: the unsigned quotient and remainder.
        DivRemU64 = "divrem_u64",
        /// `fdiv.f32`.
        DivF32 = "exact_div_f32",
        /// `sqrt.f32`.
        SqrtF32 = "exact_sqrt_f32",
        /// `fcvt_from_uint.f32` of an `i64`.
        U64ToF32 = "u64_to_f32",
        /// `fcvt_to_uint_sat.i64` of an `f32`.
        F32ToU64 = "f32_to_u64",
        /// `fadd.f64`.
        AddF64 = "soft_add",
        /// `fmul.f64`.
        MulF64 = "soft_mul",
        /// `fdiv.f64`.
        DivF64 = "soft_div",
        /// `fma.f64`.
        FmaF64 = "soft_fma",
        /// `sqrt.f64`.
        SqrtF64 = "soft_sqrt",
        /// `floor.f64`.
        FloorF64 = "soft_floor",
        /// `ceil.f64`.
        CeilF64 = "soft_ceil",
        /// `trunc.f64`.
        TruncF64 = "soft_trunc",
        /// `nearest.f64`.
        NearestF64 = "soft_nearest",
        /// `fpromote.f64` of an `f32`.
        F32ToF64 = "soft_from_f32",
        /// `fdemote.f32` of an `f64`.
        F64ToF32 = "soft_to_f32",
        /// `fdemote.f16` of an `f64`.
        F64ToF16 = "soft_to_f16",
        /// `fcvt_from_uint.f64` of an `i64`.
        U64ToF64 = "soft_from_u64",
        /// `fcvt_to_uint_sat.i64` of an `f64`.
        F64ToU64 = "soft_to_u64",
    }
}

impl From<Helper> for RoutineName {
    fn from(helper: Helper) -> Self {
        Self::truncating(helper.name())
    }
}
