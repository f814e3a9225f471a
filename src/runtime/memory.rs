//! Buffers and images.

use std::fmt;
use std::marker::PhantomData;

use super::argument::Bound;
use super::backend::Memory;
use super::{Arg, Device, Error, ImageDesc, Pod};

pub(super) struct Allocation {
    pub device: Device,
    pub memory: Box<dyn Memory>,
    pub bytes: usize,
}

impl Allocation {
    fn read<T: Pod>(&self, len: usize) -> Result<Vec<T>, Error> {
        let mut elements = vec![T::zeroed(); len];
        self.check_size(&elements)?;
        self.memory.read(bytemuck::cast_slice_mut(&mut elements))?;
        Ok(elements)
    }

    fn write<T: Pod>(&self, elements: &[T]) -> Result<(), Error> {
        self.check_size(elements)?;
        self.memory.write(bytemuck::cast_slice(elements))
    }

    fn check_size<T>(&self, elements: &[T]) -> Result<(), Error> {
        match size_of_val(elements) {
            given if given == self.bytes => Ok(()),
            given => Err(Error::Memory(format!(
                "the memory has {} bytes, but the elements take {given}",
                self.bytes
            ))),
        }
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes on {}", self.bytes, self.device)
    }
}

/// An array in a device's memory, which is freed when this is dropped.
#[derive(Debug)]
pub struct Buffer<T> {
    allocation: Allocation,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(super) fn new(device: &Device, len: usize) -> Result<Self, Error> {
        let too_many = || Error::Memory(format!("there is no room for {len} elements"));
        let bytes = len.checked_mul(size_of::<T>()).ok_or_else(too_many)?;
        let memory = device.backend().buffer(bytes)?;
        let allocation = Allocation { device: device.clone(), memory, bytes };
        Ok(Self { allocation, len, element: PhantomData })
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Copies its elements to the host.
    pub fn read(&self) -> Result<Vec<T>, Error> {
        self.allocation.read(self.len)
    }

    /// Replaces all its elements.
    pub fn write(&self, elements: &[T]) -> Result<(), Error> {
        self.allocation.write(elements)
    }

    /// The buffer as an argument.
    pub fn arg(&self) -> Arg<'_> {
        Arg(Bound::Buffer(&self.allocation))
    }
}

/// An image in a device's memory, which is freed when this is dropped.
#[derive(Debug)]
pub struct Image {
    allocation: Allocation,
    desc: ImageDesc,
}

impl Image {
    pub(super) fn new(device: &Device, desc: ImageDesc) -> Result<Self, Error> {
        let too_large = |_| Error::Memory("there is no room for the image".into());
        let bytes = desc.byte_size().map_err(super::emulator::convert)?;
        let bytes = usize::try_from(bytes).map_err(too_large)?;
        let memory = device.backend().image(desc)?;
        Ok(Self { allocation: Allocation { device: device.clone(), memory, bytes }, desc })
    }

    /// Its shape, format and size.
    pub fn desc(&self) -> ImageDesc {
        self.desc
    }

    pub(super) fn byte_size(&self) -> usize {
        self.allocation.bytes
    }

    /// Copies its texels to the host, packed as [`ImageDesc`] says. `T` may be a byte, a channel
    /// or a whole texel.
    pub fn read<T: Pod>(&self) -> Result<Vec<T>, Error> {
        self.allocation.read(self.byte_size() / size_of::<T>().max(1))
    }

    /// Replaces all its texels.
    pub fn write<T: Pod>(&self, texels: &[T]) -> Result<(), Error> {
        self.allocation.write(texels)
    }

    /// The image as an argument.
    pub fn arg(&self) -> Arg<'_> {
        Arg(Bound::Image(&self.allocation, self.desc))
    }
}
