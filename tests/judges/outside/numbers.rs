//! Arrays of floats, as kernels take and give them.

use half::f16;

use super::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Real {
    Half,
    Single,
}

impl Real {
    pub fn encode(self, values: &[f32]) -> Vec<u8> {
        match self {
            Self::Half => values.iter().flat_map(|&x| f16::from_f32(x).to_le_bytes()).collect(),
            Self::Single => values.iter().flat_map(|x| x.to_le_bytes()).collect(),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::Half => {
                bytes.as_chunks().0.iter().map(|&x| f16::from_le_bytes(x).into()).collect()
            }
            Self::Single => bytes.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect(),
        }
    }
}

/// Each value must be within `tolerance` of the one expected, relative to that.
pub fn compare(found: &[f32], expected: &[f32], tolerance: f32) -> Result {
    if found.len() != expected.len() {
        return Err(format!("there are {} values, not {}", found.len(), expected.len()).into());
    }
    let is_close = |x: f32, y: f32| x == y || (x - y).abs() <= tolerance * y.abs();
    match found.iter().zip(expected).position(|(&x, &y)| !is_close(x, y)) {
        Some(at) => Err(format!("element {at} is {}, not {}", found[at], expected[at]).into()),
        None => Ok(()),
    }
}
