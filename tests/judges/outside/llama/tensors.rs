//! Random tensors in ggml's formats. Their values are small and coarse, so that sums are exact.

use half::f16;

use crate::outside::numbers::Real;

#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(non_camel_case_types, reason = "they are ggml's names")]
pub enum Format {
    F32 = 0,
    F16 = 1,
    Q4_0 = 2,
    Q8_0 = 8,
    /// Four blocks at a time, with their scales first.
    Q8_1 = 9,
    Q4_K = 12,
    BF16 = 30,
}

pub struct Tensor {
    pub values: Vec<f32>,
    pub bytes: Vec<u8>,
}

impl Tensor {
    pub fn random(format: Format, count: usize, seed: u64) -> Self {
        let (random, values, bytes) = (&mut fastrand::Rng::with_seed(seed), Vec::new(), Vec::new());
        let mut tensor = Self { values, bytes };
        while tensor.values.len() < count {
            tensor.push_block(format, random);
        }
        tensor
    }

    pub fn of(real: Real, values: Vec<f32>) -> Self {
        Self { bytes: real.encode(&values), values }
    }

    fn push_halves(&mut self, values: impl IntoIterator<Item = f32>) {
        self.bytes.extend(values.into_iter().flat_map(|it| f16::from_f32(it).to_le_bytes()));
    }

    fn push_block(&mut self, format: Format, random: &mut fastrand::Rng) {
        let scale = f32::from(random.u8(1..=2)) / 16.0;
        match format {
            Format::F32 | Format::F16 => {
                let real = if format == Format::F16 { Real::Half } else { Real::Single };
                let value = *self.values.push_mut(random.i8(-2..=2).into());
                self.bytes.extend(real.encode(&[value]));
            }
            Format::BF16 => {
                let value = *self.values.push_mut(random.i8(-2..=2).into());
                self.bytes.extend(&value.to_le_bytes()[2..]);
            }
            Format::Q4_0 => {
                self.push_halves([scale]);
                let pairs = [(); 16].map(|()| random.u8(..));
                self.bytes.extend(pairs);
                self.values.extend(nibbles(&pairs).map(|it| scale * (it - 8.0)));
            }
            Format::Q8_0 => {
                self.push_halves([scale]);
                let numbers = [(); 32].map(|()| random.i8(..));
                self.bytes.extend(numbers.map(i8::cast_unsigned));
                self.values.extend(numbers.map(|it| scale * f32::from(it)));
            }
            Format::Q8_1 => {
                let numbers = [(); 128].map(|()| random.i8(-3..=3));
                let values = numbers.map(|it| 8.0 * scale * f32::from(it));
                self.push_halves(values.chunks(32).flat_map(|it| [8.0 * scale, it.iter().sum()]));
                self.bytes.extend(numbers.map(i8::cast_unsigned));
                self.values.extend(values);
            }
            Format::Q4_K => {
                let [factors, floors] = [(); 2].map(|()| [(); 8].map(|()| random.u8(..64)));
                self.push_halves([scale, 0.125]);
                for sixes in [factors, floors] {
                    self.bytes.extend((0..4).map(|at| sixes[at] | sixes[at + 4] >> 4 << 6));
                }
                self.bytes.extend((4..8).map(|at| factors[at] & 15 | floors[at] << 4));
                for quarter in 0..4 {
                    let pairs = [(); 32].map(|()| random.u8(..));
                    self.bytes.extend(pairs);
                    self.values.extend(nibbles(&pairs).enumerate().map(|(at, nibble)| {
                        let part = 2 * quarter + at / 32;
                        scale * f32::from(factors[part]) * nibble - f32::from(floors[part]) / 8.0
                    }));
                }
            }
        }
    }
}

/// The low halves of the bytes, and then the high.
fn nibbles(pairs: &[u8]) -> impl Iterator<Item = f32> + '_ {
    [0, 4].into_iter().flat_map(|by| pairs.iter().map(move |pair| (pair >> by & 15).into()))
}
