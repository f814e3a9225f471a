//! Choosing and opening a device.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::backend::Backend;
use super::background::Background;
use super::emulator::Emulator;
use super::memory::{Addressed, Resident};
use super::queue::Queue;
use super::signature::Placeholders;
use super::{Buffer, Commands, Error, Image, ImageDesc, Pod, Program, lock};
use crate::{Module, Options, Target};

/// For every target, since stored binaries can ask for more than a target's driver allows.
const MAX_EMULATED_GROUP_ITEMS: u32 = 1024;

/// An Intel GPU, or the emulator. Cloning it is cheap, and gives the same device.
///
/// It has one queue, in which everything happens in order: submitted [`Commands`], and the reads,
/// writes and dispatches that wait. It waits for that when the last of its users is dropped.
#[derive(Clone)]
pub struct Device(Arc<Opened>);

struct Opened {
    /// Tells its memory from that of others.
    id: u64,
    queue: Arc<Queue>,
    addressed: Mutex<Addressed>,
    background: Arc<Background>,
    placeholders: Placeholders,
    target: Target,
    /// `None` for the emulator.
    gpu_name: Option<String>,
    fallback: Option<Error>,
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.queue.close();
    }
}

/// Says which device to open.
#[derive(Clone, Debug, Default)]
pub struct DeviceBuilder {
    target: Option<Target>,
    emulation: genlift_emu::Options,
}

impl DeviceBuilder {
    /// Asks for a device of this family. By default any GPU will do, and the emulator is DG2.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Has the emulator stop a work-group after so many instructions; by default 200 million.
    #[must_use]
    pub fn budget(self, instructions: u64) -> Self {
        Self { emulation: self.emulation.budget(instructions), ..self }
    }

    /// Has the emulator run every block, even with no live lane, as a fused EU may.
    #[must_use]
    pub fn fused_eus(self, fused_eus: bool) -> Self {
        Self { emulation: self.emulation.fused_eus(fused_eus), ..self }
    }

    /// Has the emulator also check the rules whose breach only a GPU would show. Binaries from
    /// genlift 0.1.0 can break them.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { emulation: self.emulation.strict(strict), ..self }
    }

    /// Has the emulator run work-groups one after another, and not on all cores.
    #[must_use]
    pub fn in_order(self, in_order: bool) -> Self {
        Self { emulation: self.emulation.in_order(in_order), ..self }
    }

    /// Opens a GPU if there is one, and otherwise the emulator: see [`Device::fallback`].
    pub fn auto(&self) -> Device {
        self.gpu().unwrap_or_else(|error| self.emulate(Some(error)))
    }

    /// Opens the first GPU that suits, through Intel's OpenCL driver.
    pub fn gpu(&self) -> Result<Device, Error> {
        #[cfg(feature = "opencl")]
        return super::Gpu::find(self.target)?.open();
        #[cfg(not(feature = "opencl"))]
        Err(Error::NoGpu("genlift is built without its `opencl` feature".into()))
    }

    /// Opens an emulator.
    pub fn emulator(&self) -> Device {
        self.emulate(None)
    }

    fn emulate(&self, fallback: Option<Error>) -> Device {
        let backend = Box::new(Emulator::new(self.emulation));
        let target = self.target.unwrap_or_default();
        Device::new(backend, target, None, fallback)
    }
}

impl Device {
    /// A view that is an argument starts at a multiple of so many bytes.
    pub const BINDING_ALIGNMENT: usize = 128;

    /// Opens a GPU if there is one, and otherwise the emulator: see [`Self::fallback`].
    pub fn auto() -> Self {
        Self::builder().auto()
    }

    /// Starts a more particular request.
    pub fn builder() -> DeviceBuilder {
        DeviceBuilder::default()
    }

    pub(super) fn new(
        backend: Box<dyn Backend>,
        target: Target,
        gpu_name: Option<String>,
        fallback: Option<Error>,
    ) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let (id, queue) = (OPENED.fetch_add(1, Ordering::Relaxed), Queue::new(backend));
        let (addressed, background, placeholders) = Default::default();
        Self(Arc::new(Opened {
            id,
            queue,
            addressed,
            background,
            placeholders,
            target,
            gpu_name,
            fallback,
        }))
    }

    /// The family that its programs are compiled for.
    pub fn target(&self) -> Target {
        self.0.target
    }

    /// Whether it is the emulator.
    pub fn is_emulator(&self) -> bool {
        self.0.gpu_name.is_none()
    }

    /// Why `auto` opened the emulator, if it did.
    pub fn fallback(&self) -> Option<&Error> {
        self.0.fallback.as_ref()
    }

    /// A program whose kernels are compiled on demand. The device's target replaces that of
    /// `options`.
    pub fn program(&self, module: &Module, options: Options) -> Program {
        Program::from_module(self, module, options)
    }

    /// A program that is compiled already, by genlift or by Intel's compiler.
    pub fn load(&self, zebin: &[u8]) -> Result<Program, Error> {
        Program::from_zebin(self, zebin)
    }

    /// A buffer that holds a copy of `elements`.
    pub fn buffer<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>, Error> {
        let buffer = self.zeroed_buffer(elements.len())?;
        buffer.write(elements).map(|()| buffer)
    }

    /// A buffer of `len` zeros.
    pub fn zeroed_buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>, Error> {
        Buffer::new(self, len)
    }

    /// An image that holds a copy of `texels`, packed as [`ImageDesc`] says.
    pub fn image<T: Pod>(&self, desc: ImageDesc, texels: &[T]) -> Result<Image, Error> {
        let image = Image::new(self, desc)?;
        image.write(texels).map(|()| image)
    }

    /// An image of zeros.
    pub fn zeroed_image(&self, desc: ImageDesc) -> Result<Image, Error> {
        let image = Image::new(self, desc)?;
        image.write(&vec![0u8; image.byte_size()]).map(|()| image)
    }

    /// An empty list of commands for its queue.
    pub fn commands(&self) -> Commands {
        Commands::new(self)
    }

    /// Waits for all that has been submitted. The error is that of a submission whose event was dropped.
    pub fn wait(&self) -> Result<(), Error> {
        self.queue().finish()
    }

    pub(super) fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn queue(&self) -> &Arc<Queue> {
        &self.0.queue
    }

    pub(super) fn backend(&self) -> &dyn Backend {
        &*self.0.queue.backend
    }

    pub(super) fn background(&self) -> &Arc<Background> {
        &self.0.background
    }

    pub(super) fn placeholders(&self) -> &Placeholders {
        &self.0.placeholders
    }

    pub(super) fn addressed(&self) -> &Mutex<Addressed> {
        &self.0.addressed
    }

    /// Adds to `resident` every buffer whose address has been given out.
    pub(super) fn keep_addressed(&self, resident: &mut Resident) {
        lock(self.addressed()).keep(resident);
    }

    pub(super) fn max_group_items(&self) -> u32 {
        if self.is_emulator() {
            MAX_EMULATED_GROUP_ITEMS
        } else {
            self.target().capabilities().max_group_size
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.0.gpu_name.as_deref().unwrap_or("the emulator"), self.0.target)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&format_args!("{self}")).finish()
    }
}
