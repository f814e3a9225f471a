//! A sampler, as fully as the hardware describes one.

use super::{Compare, Sampler};
use crate::{AddressMode, FilterMode};

/// What lies outside an image along one axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wrap {
    Repeat,
    Mirror,
    MirrorOnce,
    Edge,
    Border,
}

#[derive(Clone, Copy)]
pub struct SamplerState {
    pub magnify: FilterMode,
    pub minify: FilterMode,
    /// With none, only the first level is read.
    pub between_levels: Option<FilterMode>,
    pub wraps: [Wrap; 3],
    pub normalized: bool,
    pub compare: Option<Compare>,
    pub bias: f32,
    pub levels: [f32; 2],
    /// A linear filter crosses the edges of a cube.
    pub is_seamless: bool,
    pub border: [u32; 4],
}

impl From<Sampler> for SamplerState {
    fn from(sampler: Sampler) -> Self {
        let wrap = match sampler.address {
            AddressMode::ClampEdge => Wrap::Edge,
            AddressMode::Repeat => Wrap::Repeat,
            AddressMode::Mirror => Wrap::Mirror,
            _ => Wrap::Border,
        };
        Self {
            magnify: sampler.filter,
            minify: sampler.filter,
            between_levels: Some(sampler.mip_filter),
            wraps: [wrap; 3],
            normalized: sampler.normalized,
            compare: sampler.compare,
            bias: 0.0,
            levels: [0.0, f32::MAX],
            is_seamless: true,
            border: [0; 4],
        }
    }
}
