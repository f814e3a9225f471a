//! Recording work for a device's queue.

use std::fmt;
use std::sync::Arc;

use super::command::{Command, Size};
use super::memory::Span;
use super::queue::Batch;
use super::{Arg, Buffer, Device, Error, Event, Grid, Kernel, Pod};

/// The largest pattern that OpenCL fills with.
const MAX_PATTERN_BYTES: usize = 128;

/// Dispatches, copies and fills, which run in order once they are submitted.
///
/// Each is checked as it is recorded, and keeps its kernel and its memory alive.
///
/// ```
/// # use genlift::runtime::Device;
/// let device = Device::builder().emulator();
/// let numbers = device.buffer(&[1, 2, 3, 4, 5, 6])?;
/// let mut commands = device.commands();
/// commands.copy(&numbers.view(..2)?, &numbers.view(4..)?)?.fill(&numbers.view(..2)?, 9)?;
/// let event = commands.timed().submit();
/// assert_eq!(numbers.read()?, [9, 9, 3, 4, 1, 2]);
/// println!("it took {:?}", event.wait()?.elapsed());
/// # Ok::<(), genlift::runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Commands {
    device: Device,
    batch: Batch,
    /// A kernel may reach memory through an address.
    follows_addresses: bool,
}

impl Commands {
    pub(super) fn new(device: &Device) -> Self {
        Self { device: device.clone(), batch: Batch::default(), follows_addresses: false }
    }

    fn push(&mut self, command: Command) -> Result<&mut Self, Error> {
        if let Command::Dispatch(dispatch) = &command
            && dispatch.kernel.follows_addresses
        {
            self.follows_addresses = true;
            self.device.keep_addressed(&mut self.batch.resident);
        }
        Arc::make_mut(&mut self.batch.commands).push(command);
        Ok(self)
    }

    fn check(&self, owner: &Device) -> Result<(), Error> {
        if self.device.is(owner) { Ok(()) } else { Err(Error::WrongDevice) }
    }

    fn span<T>(&self, buffer: &Buffer<T>) -> Result<Span, Error> {
        self.check(&buffer.device).map(|()| buffer.span.clone())
    }

    /// Records what [`Kernel::dispatch`] does.
    pub fn dispatch(
        &mut self,
        kernel: &Kernel,
        grid: &Grid,
        args: &[Arg<'_>],
    ) -> Result<&mut Self, Error> {
        self.check(kernel.program.device())?;
        self.push(Command::Dispatch(kernel.prepare(grid, args)?))
    }

    /// The same, with as many groups as the first three elements of `groups` say when its turn
    /// comes. The kernel must declare their size.
    pub fn dispatch_indirect(
        &mut self,
        kernel: &Kernel,
        groups: &Buffer<u32>,
        args: &[Arg<'_>],
    ) -> Result<&mut Self, Error> {
        self.check(kernel.program.device())?;
        let mut dispatch = kernel.prepare(&Grid::groups([1]), args)?;
        dispatch.size =
            Size::Indirect(self.span(&groups.view(..3)?)?, self.device.max_group_items());
        self.push(Command::Dispatch(dispatch))
    }

    /// Copies between buffers of one length, which must not overlap.
    pub fn copy<T: Pod>(&mut self, from: &Buffer<T>, to: &Buffer<T>) -> Result<&mut Self, Error> {
        let (from, to) = (self.span(from)?, self.span(to)?);
        to.check_size(from.bytes)?;
        if from.overlaps(&to) {
            return Err(Error::Overlap {
                first: 0,
                second: 1,
                reason: "and a copy's must be apart",
            });
        }
        self.push(Command::Copy { from, to })
    }

    /// Sets every element to `value`.
    pub fn fill<T: Pod>(&mut self, buffer: &Buffer<T>, value: T) -> Result<&mut Self, Error> {
        let (to, pattern) = (self.span(buffer)?, bytemuck::bytes_of(&value));
        let size = pattern.len();
        self.push(
            match size.is_power_of_two()
                && size <= MAX_PATTERN_BYTES
                && to.offset.is_multiple_of(size)
            {
                true => Command::Fill { to, pattern: pattern.into() },
                false => Command::Write { to, bytes: pattern.repeat(buffer.len()) },
            },
        )
    }

    /// Replaces all its elements with a copy of these, which is taken now.
    pub fn write<T: Pod>(
        &mut self,
        buffer: &Buffer<T>,
        elements: &[T],
    ) -> Result<&mut Self, Error> {
        let to = self.span(buffer)?;
        to.check_size(size_of_val(elements))?;
        self.push(Command::Write { to, bytes: bytemuck::cast_slice(elements).into() })
    }

    /// Has their events tell when they ran. On a GPU that costs the host several dispatches' time.
    pub fn timed(&mut self) -> &mut Self {
        self.batch.is_timed = true;
        self
    }

    /// Puts them in the device's queue, after all that is there, and does not wait. They can be
    /// submitted again.
    pub fn submit(&self) -> Event {
        let mut batch = self.batch.clone();
        if self.follows_addresses {
            self.device.keep_addressed(&mut batch.resident);
        }
        self.device.queue().submit(batch)
    }
}

impl fmt::Debug for Commands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} commands for {}", self.batch.commands.len(), self.device)
    }
}
