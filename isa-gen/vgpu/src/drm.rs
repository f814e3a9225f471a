//! The requests that every kernel driver of a GPU answers alike.

use std::time::Duration;

use zerocopy::{FromBytes, IntoBytes};

use crate::gpu::{Fence, Gpu};
use crate::user::{Errno, Pointer};
use crate::{i915, xe};

const DRM_TYPE: u8 = b'd';
const SIZE_MASK: u32 = 0x3FFF;
const ANSWERS: u32 = 1 << 31;
/// No structure is longer.
const MAX_ARGUMENT_BYTES: usize = 256;

const VERSION: u8 = 0x00;
const GEM_CLOSE: u8 = 0x09;
const GET_CAP: u8 = 0x0C;
const FIRST_OF_DRIVER: u8 = 0x40;
const LAST_OF_DRIVER: u8 = 0x9F;
const SYNCOBJ_CREATE: u8 = 0xBF;
const SYNCOBJ_DESTROY: u8 = 0xC0;
const SYNCOBJ_WAIT: u8 = 0xC3;
const SYNCOBJ_RESET: u8 = 0xC4;
const SYNCOBJ_SIGNAL: u8 = 0xC5;

const CAP_SYNCOBJ: u64 = 0x13;
const CREATE_SIGNALLED: u32 = 1;
const WAIT_FOR_ALL: u32 = 1;
const WAIT_FOR_SUBMIT: u32 = 2;

/// Defines structures of the kernel's interface.
macro_rules! structures {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident { $($field:ident: $ty:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)]
        #[repr(C)]
        $visibility struct $name { $($field: $ty),* }
    )*};
}
pub(crate) use structures;

structures! {
    struct Text { length: u64, bytes: Pointer }
    struct Version { numbers: [u32; 4], texts: [Text; 3] }
    struct Capability { which: u64, value: u64 }
    struct SyncObject { handle: u32, flags: u32 }
    struct SyncObjects { handles: Pointer, count: u32, padding: u32 }
    struct SyncWait {
        handles: Pointer,
        deadline_nanoseconds: i64,
        count: u32,
        flags: u32,
        first_signalled: u32,
        padding: u32,
    }
}

#[derive(Clone, Copy)]
pub struct Request(u32);

impl Request {
    pub fn of_drm(request: u32) -> Option<Self> {
        (request.to_le_bytes()[1] == DRM_TYPE).then_some(Self(request))
    }
}

pub enum Refusal {
    Error(Errno),
    /// It is to be tried again, until so long has passed since the first try.
    NotYet(Duration),
}

impl From<Errno> for Refusal {
    fn from(errno: Errno) -> Self {
        Self::Error(errno)
    }
}

/// A request's structure. As in the kernel, the fields that an older caller lacks are 0.
pub struct Argument([u8; MAX_ARGUMENT_BYTES]);

impl Argument {
    pub fn serve<T: FromBytes + IntoBytes + zerocopy::Immutable, E: Into<Refusal>>(
        &mut self,
        serve: impl FnOnce(&mut T) -> Result<(), E>,
    ) -> Result<(), Refusal> {
        let (mut value, _) = T::read_from_prefix(&self.0).map_err(|_| Errno::INVALID)?;
        serve(&mut value).map_err(Into::into)?;
        Ok(value.write_to_prefix(&mut self.0).map_err(|_| Errno::INVALID)?)
    }

    /// As `serve`, for what cannot fail.
    pub fn answer<T: FromBytes + IntoBytes + zerocopy::Immutable>(
        &mut self,
        answer: impl FnOnce(&mut T),
    ) -> Result<(), Refusal> {
        self.serve(|value| {
            answer(value);
            Ok::<(), Errno>(())
        })
    }
}

pub fn ioctl(gpu: &mut Gpu, Request(request): Request, pointer: Pointer) -> Result<(), Refusal> {
    let size = ((request >> 16 & SIZE_MASK) as usize).min(MAX_ARGUMENT_BYTES);
    let mut argument = Argument([0; MAX_ARGUMENT_BYTES]);
    pointer.read_into(&mut argument.0[..size])?;
    let (name, numbers, own): (_, _, fn(&mut _, _, &mut _) -> _) =
        match gpu.settings.model.has_xe_driver() {
            true => (xe::NAME, xe::VERSION, xe::ioctl),
            false => (i915::NAME, i915::VERSION, i915::ioctl),
        };
    match request as u8 {
        VERSION => argument.serve(|it| version(it, name, numbers)),
        GEM_CLOSE => argument.serve(|&mut handle| gpu.objects.remove(handle)),
        GET_CAP => {
            argument.answer(|it: &mut Capability| it.value = (it.which == CAP_SYNCOBJ).into())
        }
        SYNCOBJ_CREATE => argument.serve(|it: &mut SyncObject| {
            let fence = (it.flags & CREATE_SIGNALLED != 0).then(Fence::signalled);
            gpu.sync_objects.insert(fence).map(|handle| it.handle = handle)
        }),
        SYNCOBJ_DESTROY => argument.serve(|&mut handle| gpu.sync_objects.remove(handle)),
        SYNCOBJ_WAIT => argument.serve(|it| wait(gpu, it)),
        SYNCOBJ_RESET => argument.serve(|it| replace_fences(gpu, it, None)),
        SYNCOBJ_SIGNAL => argument.serve(|it| replace_fences(gpu, it, Some(Fence::signalled()))),
        number @ FIRST_OF_DRIVER..=LAST_OF_DRIVER => {
            own(gpu, number - FIRST_OF_DRIVER, &mut argument)
        }
        _ => Err(Errno::INVALID.into()),
    }?;
    if request & ANSWERS != 0 {
        pointer.write(&argument.0[..size])?;
    }
    Ok(())
}

fn version(version: &mut Version, name: &str, numbers: [u32; 4]) -> Result<(), Errno> {
    version.numbers = numbers;
    for (text, own) in version.texts.iter_mut().zip([name, "0", "genlift's virtual GPU"]) {
        if !text.bytes.is_null() {
            text.bytes.write(&own.as_bytes()[..own.len().min(text.length as usize)])?;
        }
        text.length = own.len() as u64;
    }
    Ok(())
}

fn replace_fences(
    gpu: &mut Gpu,
    list: &mut SyncObjects,
    fence: Option<Fence>,
) -> Result<(), Errno> {
    for handle in list.handles.read_array(list.count)? {
        gpu.sync_objects.get(handle)?.clone_from(&fence);
    }
    Ok(())
}

fn wait(gpu: &mut Gpu, wait: &mut SyncWait) -> Result<(), Refusal> {
    let mut signalled = Vec::new();
    for handle in wait.handles.read_array(wait.count)? {
        signalled.push(match gpu.sync_objects.get(handle)? {
            None if wait.flags & WAIT_FOR_SUBMIT == 0 => return Err(Errno::INVALID.into()),
            fence => fence.as_ref().is_some_and(Fence::is_signalled),
        });
    }
    let first = signalled.iter().position(|&it| it);
    match first.filter(|_| wait.flags & WAIT_FOR_ALL == 0 || !signalled.contains(&false)) {
        Some(first) => wait.first_signalled = first as u32,
        None if crate::clock::has_passed(wait.deadline_nanoseconds) => {
            return Err(Errno::TIMED_OUT.into());
        }
        None => return Err(Refusal::NotYet(Duration::MAX)),
    }
    Ok(())
}
