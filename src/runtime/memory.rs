//! Buffers, their views, and images.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound as Limit, Range, RangeBounds};
use std::sync::{Arc, Once, Weak};

use super::argument::Bound;
use super::backend::Memory;
use super::{Arg, Device, Error, ImageDesc, Pod, lock};

pub(super) struct Allocation {
    pub device: u64,
    pub memory: Box<dyn Memory>,
    pub bytes: usize,
}

/// What the views of a buffer share, and commands do not hold.
#[derive(Debug)]
struct Views {
    whole: Span,
    is_addressed: Once,
}

/// Some of an allocation's bytes.
#[derive(Clone)]
pub(super) struct Span {
    pub allocation: Arc<Allocation>,
    pub offset: usize,
    pub bytes: usize,
}

impl Span {
    pub fn whole(device: &Device, memory: Box<dyn Memory>, bytes: usize) -> Self {
        let allocation = Allocation { device: device.id(), memory, bytes };
        Self { allocation: Arc::new(allocation), offset: 0, bytes }
    }

    pub fn memory(&self) -> &dyn Memory {
        &*self.allocation.memory
    }

    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && self.offset.max(other.offset) < self.range().end.min(other.range().end)
    }

    pub fn check_size(&self, given: usize) -> Result<(), Error> {
        let why = || format!("the memory has {} bytes, but the elements take {given}", self.bytes);
        if given == self.bytes { Ok(()) } else { Err(Error::Memory(why())) }
    }

    pub fn read(&self, bytes: &mut [u8]) -> Result<(), Error> {
        self.check_size(bytes.len())?;
        self.memory().read(self.offset, bytes)
    }

    fn read_in_turn<T: Pod>(&self, device: &Device, len: usize) -> Result<Vec<T>, Error> {
        let mut elements = vec![T::zeroed(); len];
        device.queue().in_turn(|| self.read(bytemuck::cast_slice_mut(&mut elements)))?;
        device.queue().claim_failure().map(|()| elements)
    }

    fn write_in_turn<T: Pod>(&self, device: &Device, elements: &[T]) -> Result<(), Error> {
        self.check_size(size_of_val(elements))?;
        device.queue().in_turn(|| self.memory().write(self.offset, bytemuck::cast_slice(elements)))
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {:?} of {}", self.range(), self.allocation.bytes)
    }
}

/// A device's buffers whose addresses have been given out, each with its number.
#[derive(Default)]
pub(super) struct Addressed {
    allocations: Vec<(u64, Weak<Views>)>,
    count: u64,
}

/// Those of them that some commands keep alive, up to a number.
#[derive(Clone, Default)]
pub(super) struct Resident {
    allocations: Option<Arc<Vec<Arc<Allocation>>>>,
    count: u64,
}

impl Addressed {
    fn add(&mut self, views: &Arc<Views>) {
        if self.allocations.len() == self.allocations.capacity() {
            self.allocations.retain(|(_, it)| it.strong_count() > 0);
        }
        self.allocations.push((self.count, Arc::downgrade(views)));
        self.count += 1;
    }

    pub fn keep(&self, resident: &mut Resident) {
        let first = std::mem::replace(&mut resident.count, self.count);
        if first < self.count {
            let new = &self.allocations[self.allocations.partition_point(|it| it.0 < first)..];
            Arc::make_mut(resident.allocations.get_or_insert_default())
                .extend(new.iter().filter_map(|it| Some(it.1.upgrade()?.whole.allocation.clone())));
        }
    }
}

/// An array in a device's memory, or a view of part of one.
///
/// The memory is freed once every view is dropped, and no command names it any more.
#[derive(Debug)]
pub struct Buffer<T> {
    pub(super) device: Device,
    pub(super) span: Span,
    views: Arc<Views>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(super) fn new(device: &Device, len: usize) -> Result<Self, Error> {
        let too_many = || Error::Memory(format!("there is no room for {len} elements"));
        let bytes = len.checked_mul(size_of::<T>()).ok_or_else(too_many)?;
        let span = Span::whole(device, device.backend().buffer(bytes)?, bytes);
        let views = Arc::new(Views { whole: span.clone(), is_addressed: Once::new() });
        Ok(Self { device: device.clone(), span, views, len, element: PhantomData })
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Some of its elements, in the same memory. To be an argument, they must start at a multiple
    /// of [`Device::BINDING_ALIGNMENT`].
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<Self, Error> {
        let start = match range.start_bound() {
            Limit::Included(&start) => start,
            Limit::Excluded(&before) => before.saturating_add(1),
            Limit::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Limit::Included(&last) => last.saturating_add(1),
            Limit::Excluded(&end) => end,
            Limit::Unbounded => self.len,
        };
        if start > end || end > self.len {
            return Err(Error::OutOfRange { start, end, len: self.len });
        }
        let (offset, len) = (self.span.offset + start * size_of::<T>(), end - start);
        let span = Span { offset, bytes: len * size_of::<T>(), ..self.span.clone() };
        Ok(Self {
            device: self.device.clone(),
            span,
            views: self.views.clone(),
            len,
            element: PhantomData,
        })
    }

    /// The same memory, as elements of another type.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>, Error> {
        let Span { offset, bytes, .. } = self.span;
        for (what, bytes, multiple) in
            [("offset", offset, align_of::<U>()), ("size", bytes, size_of::<U>())]
        {
            if !bytes.is_multiple_of(multiple) {
                return Err(Error::Misaligned { what, bytes, multiple });
            }
        }
        let (device, span) = (self.device.clone(), self.span.clone());
        Ok(Buffer {
            device,
            span,
            views: self.views.clone(),
            len: bytes / size_of::<U>().max(1),
            element: PhantomData,
        })
    }

    /// Where kernels find its first element, for a pointer in a value or in another buffer.
    ///
    /// Commands with a kernel that follows addresses keep the memory alive, if they are recorded
    /// or submitted between now and the drop of its last view.
    pub fn address(&self) -> u64 {
        self.views.is_addressed.call_once(|| lock(self.device.addressed()).add(&self.views));
        self.span.memory().address() + self.span.offset as u64
    }

    /// Copies its elements to the host, after all that has been submitted.
    pub fn read(&self) -> Result<Vec<T>, Error> {
        self.span.read_in_turn(&self.device, self.len)
    }

    /// Replaces all its elements, after all that has been submitted.
    pub fn write(&self, elements: &[T]) -> Result<(), Error> {
        self.span.write_in_turn(&self.device, elements)
    }

    /// The buffer as an argument.
    pub fn arg(&self) -> Arg<'_> {
        Arg::new(Bound::Buffer(self.span.clone()))
    }
}

/// An image in a device's memory, which is freed once this is dropped and no command names it.
#[derive(Debug)]
pub struct Image {
    device: Device,
    span: Span,
    desc: ImageDesc,
}

impl Image {
    pub(super) fn new(device: &Device, desc: ImageDesc) -> Result<Self, Error> {
        let too_large = |_| Error::Memory("there is no room for the image".into());
        let bytes = desc.byte_size().map_err(super::emulator::convert)?;
        let bytes = usize::try_from(bytes).map_err(too_large)?;
        let span = Span::whole(device, device.backend().image(desc)?, bytes);
        Ok(Self { device: device.clone(), span, desc })
    }

    /// Its shape, format and size.
    pub fn desc(&self) -> ImageDesc {
        self.desc
    }

    pub(super) fn byte_size(&self) -> usize {
        self.span.bytes
    }

    /// Copies its texels to the host, packed as [`ImageDesc`] says. `T` may be a byte, a channel
    /// or a whole texel.
    pub fn read<T: Pod>(&self) -> Result<Vec<T>, Error> {
        self.span.read_in_turn(&self.device, self.byte_size() / size_of::<T>().max(1))
    }

    /// Replaces all its texels.
    pub fn write<T: Pod>(&self, texels: &[T]) -> Result<(), Error> {
        self.span.write_in_turn(&self.device, texels)
    }

    /// The image as an argument.
    pub fn arg(&self) -> Arg<'_> {
        Arg::new(Bound::Image(self.span.clone(), self.desc))
    }
}
