//! An Intel GPU as a device, through the OpenCL driver, which is loaded at run time.
#![expect(unsafe_code, reason = "OpenCL's calls take raw pointers")]

mod gpu;
mod launch;
mod memory;

pub use gpu::Gpu;

use std::sync::Arc;

use genlift_zebin::Zebin;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::error_codes::ClError;

use super::backend::{Backend, Executable, Memory};
use super::{Error, ImageDesc};

/// A context and its one in-order queue.
struct Session {
    queue: CommandQueue,
    context: Context,
    /// A larger buffer takes a flag.
    max_buffer_bytes: u64,
}

impl Backend for Arc<Session> {
    fn buffer(&self, bytes: usize) -> Result<Box<dyn Memory>, Error> {
        Ok(Box::new(memory::Buffer::new(self, bytes)?))
    }

    fn image(&self, desc: ImageDesc) -> Result<Box<dyn Memory>, Error> {
        Ok(Box::new(memory::Image::new(self, desc)?))
    }

    fn load(&self, _: &Zebin, bytes: &[u8]) -> Result<Box<dyn Executable>, Error> {
        Ok(Box::new(launch::Loaded::new(self, bytes)?))
    }
}

fn failed_to(action: &'static str) -> impl Fn(ClError) -> Error {
    move |error| Error::Driver { action, code: error.0, message: error.to_string() }
}

fn lacking(what: &str) -> Error {
    Error::Unsupported(format!("Intel's OpenCL driver has no {what}; the emulator has"))
}
