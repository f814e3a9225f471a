//! SPIR-V, in both its flavours, to the dialect's CLIF.
//!
//! [`Spirv::parse`] indexes a module and declares what is at module scope. [`Session`] then lowers
//! one entry point at a time, and decodes only the functions that it reaches. No input makes
//! either panic, and what comes out always passes the dialect's verifier.

mod annotations;
mod calls;
mod cfg;
mod constants;
mod globals;
mod images;
mod link;
mod locals;
mod lower;
mod memory_operands;
mod module;
mod opcodes;
mod problem;
mod reader;
mod resources;
mod stages;
mod support;
mod tables;
mod types;
#[cfg(feature = "wgsl")]
pub(crate) mod wgsl;

use genlift_dialect::Program;
#[cfg(feature = "cli")]
pub(crate) use link::declares_kernel;
pub(crate) use link::link;
pub(crate) use lower::Session;
pub(crate) use module::{EntryPoint, Spirv};
use problem::Problem;
pub(crate) use reader::{has_magic, words};
pub(crate) use stages::Stages;

use genlift_legalize::AddressSpaces;

impl Spirv {
    /// Lowers the entry points called `only`, or all of them.
    pub(crate) fn lower(
        &self,
        only: Option<&str>,
        resources: AddressSpaces,
    ) -> Result<Program, Problem> {
        let mut session = Session::new(self, resources);
        let entries =
            self.entries.iter().filter(|entry| only.is_none_or(|name| name == entry.name));
        let kernels = entries.map(|entry| session.kernel(entry)).collect::<Result<Vec<_>, _>>()?;
        let mut data = self.data.clone();
        data.strings = session.strings.bytes;
        Ok(Program::new(kernels, data))
    }
}
