//! The memories that a message can address.

use genlift_asm::message::{AddrSize, Legacy, Lsc, Surface};
use genlift_asm::{Descriptor, Sfid};

use super::{Request, address_dword};
use crate::Rule;
use crate::group::{Group, PAYLOAD_BASE, SCRATCH_BASE};
use crate::launch::{Binding, SURFACE_STATE_BYTES};
use crate::memory::Datum;
use crate::surface::{BoundBuffer, Direction};
use crate::thread::Thread;

/// Higher bits are ignored: IGC sets bit 28 to tell the first local variable from null.
const LOCAL_ADDRESS_MASK: u64 = (1 << 28) - 1;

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
    pub(super) fn binding(&self, index: u32) -> Result<Binding, Rule> {
        let unbound = || Rule::Message(format!("nothing is bound as surface {index}"));
        self.launch.bindings.get(index as usize).copied().flatten().ok_or_else(unbound)
    }

    #[inline]
    pub(super) fn check_reach(&self, space: Space, address: u64) -> Result<(), Rule> {
        match (space, &self.launch.reach) {
            (Space::Virtual, Some(reach)) => reach.check(self.heap, address),
            _ => Ok(()),
        }
    }

    pub(super) fn bound_space(&self, index: u32) -> Result<Space, Rule> {
        match u8::try_from(index) {
            Ok(Legacy::LOCAL) => Ok(Space::Local),
            Ok(Legacy::STATELESS | Legacy::STATELESS_COHERENT) => Ok(Space::Stateless),
            _ => match self.binding(index)? {
                Binding::Buffer(buffer) => Ok(Space::Surface(buffer)),
                Binding::Image(_) => Err(Rule::Message(format!("surface {index} is not a buffer"))),
            },
        }
    }
}

impl Thread {
    pub(super) fn binding_index(&self, surface: Surface) -> Result<u32, Rule> {
        match surface {
            Surface::Binding(index) => Ok(index.into()),
            Surface::IndirectBinding(dword) => Ok(address_dword(&self.registers, dword)? >> 24),
            Surface::Bindless(dword) => {
                Ok(address_dword(&self.registers, dword)? / SURFACE_STATE_BYTES)
            }
            _ => Err(Rule::Message("a typed message needs an image".into())),
        }
    }

    /// The surface of a sampler or legacy message.
    pub(super) fn legacy_index(&self, request: &Request, binding: u8) -> Result<u32, Rule> {
        self.binding_index(match request.ex_desc {
            Descriptor::Address(dword) if binding == Legacy::BINDLESS => Surface::Bindless(dword),
            _ => Surface::Binding(binding),
        })
    }

    pub(super) fn lsc_space(&self, group: &Group, lsc: Lsc) -> Result<Space, Rule> {
        match lsc.surface {
            Surface::Flat if lsc.unit == Sfid::Slm => Ok(Space::Local),
            Surface::Flat if lsc.addr == AddrSize::A64 => Ok(Space::Virtual),
            Surface::Flat => Ok(Space::Stateless),
            // The second scratch space's state follows the first's.
            Surface::State(dword) => {
                match address_dword(&self.registers, dword)?.wrapping_sub(SCRATCH_BASE >> 4) {
                    0 => Ok(Space::Scratch(0)),
                    SURFACE_STATE_BYTES => Ok(Space::Scratch(1)),
                    _ => Err(Rule::Message("the surface state is not that of scratch".into())),
                }
            }
            surface => group.bound_space(self.binding_index(surface)?),
        }
    }

    #[inline]
    pub(super) fn load(
        &self,
        group: &Group,
        space: Space,
        at: u64,
        bytes: u8,
    ) -> Result<Datum, Rule> {
        match space {
            Space::Virtual => group.heap.load(at, bytes),
            Space::Stateless => match at.checked_sub(SCRATCH_BASE.into()) {
                Some(at) => self.scratch[0].load(at, bytes),
                None => group.payload.load(at.wrapping_sub(PAYLOAD_BASE.into()), bytes),
            },
            Space::Local => group.local.load(at & LOCAL_ADDRESS_MASK, bytes),
            Space::Scratch(slot) => self.scratch[slot].load(at, bytes),
            Space::Surface(buffer) => match buffer.locate(at, bytes, Direction::Read)? {
                None => Ok(Datum::default()),
                Some((address, bytes)) => group.heap.load(address, bytes),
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
                group.heap.store(at, bytes, visible(bytes))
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
                Some((address, bytes)) => group.heap.store(address, bytes, visible(bytes)),
            },
        }
    }
}
