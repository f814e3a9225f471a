//! The arguments of a dispatch, and whether they fit the kernel.

use super::memory::Allocation;
use super::{Accelerator, ChannelType, Device, Error, ImageDesc, Pod, Sampler, Shape};
use crate::{KernelInfo, Parameter, ParameterKind};

/// The value of one parameter. Buffers and images make theirs with `arg`.
#[derive(Clone, Debug)]
pub struct Arg<'a>(pub(super) Bound<'a>);

#[derive(Clone, Debug)]
pub(super) enum Bound<'a> {
    Value(Vec<u8>),
    Buffer(&'a Allocation),
    Null,
    Local(u32),
    Image(&'a Allocation, ImageDesc),
    Sampler(Sampler),
    Accelerator(Accelerator),
    #[cfg(feature = "rays")]
    Structure(&'a Allocation),
}

impl Arg<'_> {
    /// A scalar, a vector, a structure or push constants, laid out and padded as in the kernel.
    pub fn value(value: impl Pod) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    /// The same, from its bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self(Bound::Value(bytes.into()))
    }

    /// A null pointer.
    pub fn null() -> Self {
        Self(Bound::Null)
    }

    /// So many bytes of shared local memory.
    pub fn local(bytes: u32) -> Self {
        Self(Bound::Local(bytes))
    }

    /// A sampler.
    pub fn sampler(sampler: Sampler) -> Self {
        Self(Bound::Sampler(sampler))
    }

    /// A motion-estimation accelerator. Only the emulator takes one.
    pub fn accelerator(accelerator: Accelerator) -> Self {
        Self(Bound::Accelerator(accelerator))
    }

    fn check(&self, parameter: &Parameter, device: &Device) -> Result<(), String> {
        use ParameterKind::*;
        let Parameter { kind, type_name, .. } = parameter;
        match (&self.0, *kind) {
            (Bound::Buffer(memory) | Bound::Image(memory, _), _) if !memory.device.is(device) => {
                Err("it belongs to another device".into())
            }
            #[cfg(feature = "rays")]
            (Bound::Structure(memory), AccelerationStructure) => match memory.device.is(device) {
                true => Ok(()),
                false => Err("it belongs to another device".into()),
            },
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

pub(super) fn check(args: &[Arg<'_>], kernel: &KernelInfo, device: &Device) -> Result<(), Error> {
    let (given, expected) = (args.len(), kernel.parameters.len());
    if given < expected || given > expected && !kernel.takes_more {
        return Err(Error::ArgumentCount { expected, given });
    }
    let mut pairs = args.iter().zip(&kernel.parameters).enumerate();
    pairs.try_for_each(|(index, (arg, parameter))| {
        arg.check(parameter, device).map_err(|reason| Error::Argument { index, reason })
    })
}
