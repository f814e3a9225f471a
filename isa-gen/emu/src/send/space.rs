//! The memories that a message can address.

use genlift_asm::message::{AddrSize, Legacy, Lsc, Surface};
use genlift_asm::{Descriptor, Sfid};

use super::{Request, address_dword};
use crate::Rule;
use crate::group::Group;
use crate::memory::{BoundBuffer, Datum, Direction};
use crate::state::{self, SURFACE_STATE_BYTES, SurfaceId};
use crate::state::{PAYLOAD_BASE, SCRATCH_BASE};
use crate::thread::Thread;

/// Higher bits are ignored: IGC sets bit 28 to tell the first local variable from null.
pub const LOCAL_ADDRESS_MASK: u64 = (1 << 28) - 1;
/// Where an extended descriptor that is shared with a length has the number of a surface state.
const SHARED_STATE_SHIFT: u32 = 12;

#[derive(Clone, Copy)]
pub enum Space {
    Virtual,
    /// The 32-bit stateless space, which holds the payload and, above it, scratch.
    Stateless,
    Local,
    Scratch(usize),
    Surface(BoundBuffer),
}

impl Group<'_> {
    #[inline]
    pub(super) fn check_reach(&self, space: Space, address: u64) -> Result<(), Rule> {
        match (space, self.launch.declared.reach) {
            (Space::Virtual, Some(reach)) => reach.check(self.memory, address),
            _ => Ok(()),
        }
    }
}

impl Thread {
    pub(super) fn surface_id(
        &self,
        request: &Request,
        surface: Surface,
    ) -> Result<SurfaceId, Rule> {
        let offset = |dword| {
            let bits = address_dword(&self.registers, dword)?;
            Ok(match request.shares_ex_desc {
                true => (bits >> SHARED_STATE_SHIFT) * SURFACE_STATE_BYTES,
                false => bits,
            })
        };
        match surface {
            Surface::Binding(index) => Ok(SurfaceId::Table(index.into())),
            Surface::IndirectBinding(dword) => {
                Ok(SurfaceId::Table(address_dword(&self.registers, dword)? >> 24))
            }
            Surface::State(dword) => offset(dword).map(SurfaceId::State),
            Surface::Bindless(dword) => offset(dword).map(SurfaceId::Bindless),
            _ => Err(Rule::Message("a typed message needs an image".into())),
        }
    }

    /// The surface of a sampler or legacy message.
    pub(super) fn legacy_id(&self, request: &Request, binding: u8) -> Result<SurfaceId, Rule> {
        let surface = match request.ex_desc {
            Descriptor::Address(dword) if binding == Legacy::BINDLESS => Surface::Bindless(dword),
            _ => Surface::Binding(binding),
        };
        self.surface_id(request, surface)
    }

    #[inline]
    pub(super) fn space_of(&mut self, group: &mut Group, id: SurfaceId) -> Result<Space, Rule> {
        let whole = |address, size| Space::Surface(BoundBuffer { address, size, offset: None });
        if let SurfaceId::Table(index) = id {
            match u8::try_from(index) {
                Ok(Legacy::LOCAL) => return Ok(Space::Local),
                Ok(Legacy::STATELESS | Legacy::STATELESS_COHERENT) => return Ok(Space::Stateless),
                _ => {}
            }
        }
        Ok(match group.surface(id)? {
            &state::Surface::Buffer(buffer) => Space::Surface(buffer),
            &state::Surface::Scratch(slot, size) => {
                self.scratch[slot].size = size as usize;
                Space::Scratch(slot)
            }
            state::Surface::Null => whole(0, 0),
            state::Surface::Image(view) if view.desc.shape == crate::Shape::Buffer => {
                let texel = view.desc.format.texel_bytes() as u64;
                whole(view.address, u64::from(view.desc.size[0]) * texel)
            }
            _ => return Err(Rule::Message(format!("{id} is not a buffer"))),
        })
    }

    #[inline]
    pub(super) fn legacy_space(
        &mut self,
        group: &mut Group,
        request: &Request,
        legacy: Legacy,
    ) -> Result<Space, Rule> {
        match legacy.a64 {
            true => Ok(Space::Virtual),
            false => self.space_of(group, self.legacy_id(request, legacy.binding)?),
        }
    }

    #[inline(always)]
    pub(super) fn lsc_space(
        &mut self,
        group: &mut Group,
        request: &Request,
        lsc: Lsc,
    ) -> Result<Space, Rule> {
        match lsc.surface {
            Surface::Flat if lsc.unit == Sfid::Slm => Ok(Space::Local),
            Surface::Flat if lsc.addr == AddrSize::A64 => Ok(Space::Virtual),
            Surface::Flat => Ok(Space::Stateless),
            surface => self.space_of(group, self.surface_id(request, surface)?),
        }
    }

    #[inline]
    pub(super) fn load(
        &mut self,
        group: &mut Group,
        space: Space,
        at: u64,
        bytes: u8,
    ) -> Result<Datum, Rule> {
        match space {
            Space::Virtual => group.memory.load(at, bytes),
            Space::Stateless => match at.checked_sub(SCRATCH_BASE.into()) {
                Some(at) => self.scratch[0].load(at, bytes),
                None => group.payload.load(at.wrapping_sub(PAYLOAD_BASE.into()), bytes),
            },
            Space::Local => group.local.load(at & LOCAL_ADDRESS_MASK, bytes),
            Space::Scratch(slot) => self.scratch[slot].load(at, bytes),
            Space::Surface(buffer) => match buffer.locate(at, bytes, Direction::Read)? {
                None => Ok(Datum::default()),
                Some((address, bytes)) => group.memory.load(address, bytes),
            },
        }
    }

    #[inline]
    pub(super) fn store(
        &mut self,
        group: &mut Group,
        space: Space,
        at: u64,
        bytes: u8,
        datum: Datum,
    ) -> Result<(), Rule> {
        self.is_fenced &= !matches!(space, Space::Virtual | Space::Surface(_));
        let visible = |bytes: u8| match group.options.check_stored_values {
            true => Datum { undefined: datum.undefined & u8::MAX >> (8 - bytes), ..datum },
            false => Datum::defined(datum.bits),
        };
        match space {
            Space::Virtual => {
                group
                    .dispatcher
                    .as_ref()
                    .map_or(Ok(()), |dispatcher| dispatcher.check_store(at))?;
                group.memory.store(at, bytes, visible(bytes))
            }
            Space::Stateless => match at.checked_sub(SCRATCH_BASE.into()) {
                Some(at) => self.scratch[0].store(at, bytes, datum),
                None => {
                    Err(Rule::Memory(format!("write to 32-bit address {at:#x}, below scratch")))
                }
            },
            Space::Local => group.local.store(at & LOCAL_ADDRESS_MASK, bytes, datum),
            Space::Scratch(slot) => self.scratch[slot].store(at, bytes, datum),
            Space::Surface(buffer) => match buffer.locate(at, bytes, Direction::Write)? {
                None => Ok(()),
                Some((address, bytes)) => group.memory.store(address, bytes, visible(bytes)),
            },
        }
    }
}
