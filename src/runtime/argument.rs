//! One argument of a dispatch, and whether it fits its parameter.

use smallvec::SmallVec;

use super::memory::Span;
use super::{Accelerator, ChannelType, Device, ImageDesc, Key, Pod, Sampler, Shape};
use crate::{Parameter, ParameterKind};

/// The value of one parameter. Buffers and images make theirs with `arg`.
///
/// A list has one for each parameter, in order, unless some are [named](Self::named) or have a
/// [binding](Self::at). The others then go, in order, to the remaining parameters that the entry
/// point uses.
#[derive(Clone, Debug)]
pub struct Arg<'a> {
    pub(super) bound: Bound,
    pub(super) key: Option<Key<'a>>,
}

#[derive(Clone, Debug)]
pub(super) enum Bound {
    Value(SmallVec<[u8; 32]>),
    Buffer(Span),
    Null,
    Local(u32),
    Image(Span, ImageDesc),
    Sampler(Sampler),
    Accelerator(Accelerator),
    #[cfg(feature = "rays")]
    Structure(Span),
}

impl<'a> Arg<'a> {
    pub(super) fn new(bound: Bound) -> Self {
        Self { bound, key: None }
    }

    /// Makes it the argument of the parameter that has this name in the source.
    #[must_use]
    pub fn named(self, name: &'a str) -> Self {
        Self { key: Some(Key::Name(name)), ..self }
    }

    /// Makes it a shader's resource at this set and binding. The elements of an array, or a
    /// combined image and its sampler, repeat them in order.
    #[must_use]
    pub fn at(self, set: u32, binding: u32) -> Self {
        Self { key: Some(Key::Binding(set, binding)), ..self }
    }

    /// A scalar, a vector, a structure or push constants, laid out and padded as in the kernel.
    pub fn value(value: impl Pod) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    /// The same, from its bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self::new(Bound::Value(bytes.into()))
    }

    /// A null pointer, or nothing for a parameter that the entry point does not use.
    pub fn null() -> Self {
        Self::new(Bound::Null)
    }

    /// So many bytes of shared local memory.
    pub fn local(bytes: u32) -> Self {
        Self::new(Bound::Local(bytes))
    }

    /// A sampler.
    pub fn sampler(sampler: Sampler) -> Self {
        Self::new(Bound::Sampler(sampler))
    }

    /// A motion-estimation accelerator. Only the emulator takes one.
    pub fn accelerator(accelerator: Accelerator) -> Self {
        Self::new(Bound::Accelerator(accelerator))
    }
}

impl Bound {
    pub fn check(&self, parameter: &Parameter, device: &Device) -> Result<(), String> {
        use ParameterKind::*;
        let Parameter { kind, type_name, .. } = parameter;
        match (self, *kind) {
            (Bound::Buffer(span) | Bound::Image(span, _), _)
                if span.allocation.device != device.id() =>
            {
                Err("it belongs to another device".into())
            }
            #[cfg(feature = "rays")]
            (Bound::Structure(span), AccelerationStructure) => {
                match span.allocation.device == device.id() {
                    true => Ok(()),
                    false => Err("it belongs to another device".into()),
                }
            }
            (Bound::Value(bytes), Value { size, exact }) => match bytes.len() {
                given if given == size || given > size && !exact => Ok(()),
                given => Err(format!("it has {given} bytes, but must be {kind}")),
            },
            (Bound::Local(0), Local) => Err("local memory cannot be empty".into()),
            (Bound::Image(_, desc), Image(ty)) if Shape::of(ty) == Some(desc.shape) => {
                use ChannelType::*;
                let is_integer =
                    matches!(desc.format.ty, Sint8 | Sint16 | Sint32 | Uint8 | Uint16 | Uint32);
                match type_name.ends_with(if is_integer { "<float>" } else { "<int>" }) {
                    true => Err(format!("its format does not suit the channels of {type_name}")),
                    false => Ok(()),
                }
            }
            (Bound::Buffer(_) | Bound::Null, Buffer)
            | (Bound::Local(_), Local)
            | (Bound::Sampler(_), Sampler)
            | (Bound::Accelerator(_), Accelerator)
            | (_, Unused) => Ok(()),
            // The binary marks an accelerator as one only if the kernel asks about it.
            (Bound::Accelerator(_), Sampler) => {
                Err("the kernel makes no motion-estimation query, so it must be a sampler".into())
            }
            _ => Err(format!("it must be {kind}")),
        }
    }
}
