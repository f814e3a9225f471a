//! The surfaces and samplers that messages name.

mod formats;
mod sampler;
mod surface;

use genlift_asm::Target;

use crate::Rule;
use crate::image::{SamplerState, View};
use crate::memory::{BoundBuffer, Memory};

/// Where the payload lies in the 32-bit stateless space: `r0.0`.
pub const PAYLOAD_BASE: u32 = 0x4000;
/// The sampler state pointer: `r0.3`.
pub const SAMPLER_BASE: u32 = 0x2000;
/// The scratch surface's state, or on Tiger Lake its address: the top of `r0.5`.
pub const SCRATCH_BASE: u32 = 0x12_2400;
pub const SURFACE_STATE_BYTES: u32 = 64;
pub const SAMPLER_STATE_BYTES: u32 = 16;

/// The addresses from which the offsets of states count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Heaps {
    /// The binding table, whose entries are offsets in `surfaces`.
    pub binding_table: u64,
    /// Surface states.
    pub surfaces: u64,
    /// Bindless surface states.
    pub bindless_surfaces: u64,
    /// Sampler states and border colours.
    pub dynamic: u64,
    /// Bindless sampler states.
    pub bindless_samplers: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SurfaceId {
    Table(u32),
    /// An offset among the surface states.
    State(u32),
    Bindless(u32),
}

impl std::fmt::Display for SurfaceId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Table(index) => write!(f, "surface {index}"),
            Self::State(offset) => write!(f, "the surface at offset {offset:#x}"),
            Self::Bindless(offset) => write!(f, "the bindless surface at offset {offset:#x}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SamplerId {
    pub offset: u32,
    pub is_bindless: bool,
}

/// What a surface state describes.
#[derive(Clone, Copy)]
pub enum Surface {
    Buffer(BoundBuffer),
    Image(View),
    /// One of a thread's two spaces, and its size.
    Scratch(usize, u32),
    /// It reads as zeros and drops writes.
    Null,
}

/// The states that the zebin loader gives. They say more than the hardware's can: a buffer's exact
/// size, and images whose levels are packed.
#[derive(Default)]
pub struct Tables {
    /// The binding table, and after it the bindless surfaces.
    pub surfaces: Vec<Option<Surface>>,
    pub samplers: Vec<(u32, SamplerState)>,
    pub scratch_bytes: [u32; 2],
}

#[derive(Clone, Copy)]
pub enum States<'a> {
    Heaps(&'a Heaps),
    Tables(&'a Tables),
}

impl States<'_> {
    pub fn surface(self, target: Target, memory: &Memory, id: SurfaceId) -> Result<Surface, Rule> {
        let unbound = || Rule::Message(format!("nothing is bound as {id}"));
        match self {
            Self::Heaps(heaps) => {
                let (base, offset) = match id {
                    SurfaceId::Table(index) => {
                        let entry = heaps.binding_table.wrapping_add(4 * u64::from(index));
                        (heaps.surfaces, memory.dwords::<1>(entry).map_err(|_| unbound())?[0])
                    }
                    SurfaceId::State(offset) => (heaps.surfaces, offset),
                    SurfaceId::Bindless(offset) => (heaps.bindless_surfaces, offset),
                };
                let number = offset / SURFACE_STATE_BYTES;
                let address = base.wrapping_add((number * SURFACE_STATE_BYTES).into());
                let state = memory.dwords(address).map_err(|_| unbound())?;
                surface::decode(target, state, number, memory)
                    .map_err(|why| Rule::Message(format!("{id} {why}")))
            }
            Self::Tables(tables) => {
                let index = match id {
                    SurfaceId::Table(index) => index,
                    SurfaceId::Bindless(offset) => offset / SURFACE_STATE_BYTES,
                    // The second scratch space's state follows the first's.
                    SurfaceId::State(offset) => {
                        let slot = offset.wrapping_sub(SCRATCH_BASE >> 4) / SURFACE_STATE_BYTES;
                        let size = tables.scratch_bytes.get(slot as usize).ok_or_else(|| {
                            Rule::Message("the surface state is not that of scratch".into())
                        })?;
                        return Ok(Surface::Scratch(slot as usize, *size));
                    }
                };
                tables.surfaces.get(index as usize).copied().flatten().ok_or_else(unbound)
            }
        }
    }

    pub fn sampler(self, memory: &Memory, id: SamplerId) -> Result<SamplerState, Rule> {
        match self {
            Self::Heaps(heaps) => {
                let base = if id.is_bindless { heaps.bindless_samplers } else { heaps.dynamic };
                let state = memory.dwords(base.wrapping_add(id.offset.into()))?;
                sampler::decode(state, |offset| memory.dwords(base.wrapping_add(offset.into())))
            }
            Self::Tables(tables) => {
                let index = id.offset.wrapping_sub(SAMPLER_BASE) / SAMPLER_STATE_BYTES;
                let found = tables.samplers.iter().find(|entry| entry.0 == index);
                Ok(found.ok_or_else(|| Rule::Message("the sampler is not in the table".into()))?.1)
            }
        }
    }
}

/// Bits of a state: a dword, and the lowest and highest bit in it.
#[derive(Clone, Copy)]
struct Field(usize, u32, u32);

impl Field {
    fn of(self, state: &[u32]) -> u32 {
        state[self.0] >> self.1 & u32::MAX >> (31 - (self.2 - self.1))
    }
}
