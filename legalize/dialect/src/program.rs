//! Kernels together with the data that they share.

use crate::Kernel;
use crate::named_enum;

/// What one CLIF file holds and one zebin is made from.
///
/// It prints as CLIF text, and with the `reader` feature parses from it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Program {
    /// The entry points.
    pub kernels: Vec<Kernel>,
    /// The program-scope variables.
    pub data: Data,
}

impl Program {
    /// A program from its parts.
    pub fn new(kernels: Vec<Kernel>, data: Data) -> Self {
        Self { kernels, data }
    }
}

/// The initial contents of program-scope variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Data {
    /// The variables in the constant space.
    pub constant: Vec<u8>,
    /// The variables in the global space.
    pub global: Vec<u8>,
    /// The pointers among them, which the loader fills in.
    pub pointers: Vec<DataPointer>,
    /// The text that `printf` records point to, each string ending in a zero byte.
    pub strings: Vec<u8>,
    /// The variables that the host can find by name.
    pub symbols: Vec<DataSymbol>,
}

/// A program-scope variable that the host can find.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DataSymbol {
    /// Its name in the program.
    pub name: String,
    /// The section that holds it.
    pub section: Section,
    /// Where in it.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// A second name, by which SYCL's runtime finds a `device_global`.
    pub host_name: Option<String>,
}

impl DataSymbol {
    /// A symbol with no second name.
    pub fn new(name: impl Into<String>, section: Section, offset: u32, size: u32) -> Self {
        Self { name: name.into(), section, offset, size, host_name: None }
    }
}

impl Data {
    /// The bytes of one section.
    pub fn section(&self, section: Section) -> &[u8] {
        match section {
            Section::Constant => &self.constant,
            Section::Global => &self.global,
            Section::Strings => &self.strings,
        }
    }

    /// The bytes of one section, to add to.
    pub fn section_mut(&mut self, section: Section) -> &mut Vec<u8> {
        match section {
            Section::Constant => &mut self.constant,
            Section::Global => &mut self.global,
            Section::Strings => &mut self.strings,
        }
    }
}

named_enum! {
    /// A part of a program's [`Data`].
    #[non_exhaustive]
    Section {
        /// Read-only variables.
        Constant = "constant_data",
        /// Writable variables.
        Global = "global_data",
        /// `printf` strings.
        Strings = "string_data",
    }
}

/// Eight bytes of data that hold the address of other data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataPointer {
    /// The section that holds the pointer.
    pub section: Section,
    /// Where in it.
    pub offset: u32,
    /// The section that it points into.
    pub target: Section,
    /// Where in it.
    pub target_offset: u32,
}
