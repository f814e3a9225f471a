//! An Intel GPU as a device, through the OpenCL driver, which is loaded at run time.
#![expect(unsafe_code, reason = "OpenCL's calls take raw pointers")]

mod buffer;
mod gpu;
mod image;
mod launch;
mod submit;
mod unified;

pub use gpu::Gpu;

use std::any::Any;
use std::sync::{Arc, Mutex};

use genlift_zebin::Zebin;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::error_codes::{CL_SUCCESS, ClError, DLOPEN_FUNCTION_NOT_AVAILABLE};

use super::backend::{Backend, Memory, Running};
use super::command::Command;
use super::{Error, ImageDesc};

/// An in-order queue, and its context.
struct Session {
    queue: CommandQueue,
    /// Its events have timestamps, and cost several times as much. It keeps in step with `queue`.
    timed_queue: CommandQueue,
    /// For commands that only mark a place in a queue.
    unread: Mutex<opencl3::memory::Buffer<u32>>,
    context: Context,
    unified: unified::Functions,
    /// A larger buffer takes a flag.
    max_buffer_bytes: u64,
}

impl Backend for Arc<Session> {
    fn buffer(&self, bytes: usize) -> Result<Box<dyn Memory>, Error> {
        Ok(Box::new(buffer::Buffer::new(self, bytes)?))
    }

    fn image(&self, desc: ImageDesc) -> Result<Box<dyn Memory>, Error> {
        Ok(Box::new(image::Image::new(self, desc)?))
    }

    fn load(&self, zebin: &Zebin, bytes: &[u8]) -> Result<Box<dyn Any + Send + Sync>, Error> {
        if zebin.kernels.iter().any(|kernel| kernel.env.has_rtcalls) {
            return Err(Error::Unsupported(
                "ray queries need Level Zero or the emulator: OpenCL has no stacks for them".into(),
            ));
        }
        Ok(Box::new(launch::Loaded::new(self, bytes, zebin.kernels.len())?))
    }

    /// OpenCL has no indirect dispatch, so the host reads the counts.
    fn blocks_on(&self, commands: &[Command]) -> bool {
        commands.iter().any(Command::is_indirect)
    }

    fn start(
        &self,
        commands: &[Command],
        is_timed: bool,
        _: &mut dyn FnMut(u64),
    ) -> Result<Box<dyn Running>, Error> {
        let submitted =
            if is_timed { submit::timed(self, commands) } else { submit::plain(self, commands) };
        // What is enqueued already must not outlive the memory that the commands hold.
        let submitted =
            submitted.inspect_err(|_| _ = (self.queue.finish(), self.timed_queue.finish()))?;
        Ok(Box::new(submitted))
    }
}

/// For calls that opencl3 lacks, or cannot make without an event. `call` gives `None` if the
/// loader lacks it too.
fn raw(call: impl FnOnce(&cl3::OpenClRuntime) -> Option<i32>) -> Result<(), ClError> {
    match cl3::load_library().as_ref().ok().and_then(call) {
        Some(CL_SUCCESS) => Ok(()),
        status => Err(ClError(status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE))),
    }
}

fn failed_to(action: &'static str) -> impl Fn(ClError) -> Error {
    move |error| Error::Driver { action, code: error.0, message: error.to_string() }
}

fn lacking(what: &str) -> Error {
    Error::Unsupported(format!("Intel's OpenCL driver has no {what}; the emulator has"))
}
