//! The whole program: its target, kernels, data and relocations.

use crate::{Error, Kernel, elf};

/// A program for one GPU product.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Zebin {
    /// The product that the code is for.
    pub product: Product,
    /// The kernels. IGC's placeholder `Intel_Symbol_Table_Void_Program` is not among them.
    pub kernels: Vec<Kernel>,
    /// Read-only data.
    pub constants: Data,
    /// Writable data, which lives as long as the loaded program.
    pub globals: Data,
    /// The NUL-terminated strings whose addresses `printf` records hold. Only the host reads them.
    pub strings: Data,
    /// Names of objects in the data.
    pub symbols: Vec<Symbol>,
    /// Pairs of a symbol's name and a second one, by which SYCL finds a `device_global`.
    pub host_names: Vec<(String, String)>,
}

impl Zebin {
    /// An empty program.
    pub fn new(product: Product) -> Self {
        let [constants, globals, strings] = Default::default();
        Self {
            product,
            kernels: Vec::new(),
            constants,
            globals,
            strings,
            symbols: Vec::new(),
            host_names: Vec::new(),
        }
    }

    /// Whether `bytes` begin as an ELF file does.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(&object::elf::ELFMAG)
    }

    /// Reads a zebin made by genlift or by IGC.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        elf::read(bytes)
    }

    /// Writes the file that Intel's drivers load.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        elf::write(self)
    }

    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The contents of `segment`.
    pub fn data(&self, segment: Segment) -> &Data {
        match segment {
            Segment::Constants => &self.constants,
            Segment::Globals => &self.globals,
            Segment::Strings => &self.strings,
        }
    }

    /// The contents of `segment`, to change.
    pub fn data_mut(&mut self, segment: Segment) -> &mut Data {
        match segment {
            Segment::Constants => &mut self.constants,
            Segment::Globals => &mut self.globals,
            Segment::Strings => &mut self.strings,
        }
    }
}

/// Intel's `PRODUCT_FAMILY` number, as the target note holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product(pub u32);

impl Product {
    /// Tiger Lake. A program for it is written for its whole core, Xe-LP.
    pub const TGL: Self = Self(29);
    /// Arc A-series.
    pub const DG2: Self = Self(1270);
    /// Meteor Lake. Arrow Lake S and U are another product with its instructions, so a program for it
    /// is written for the whole core.
    pub const MTL: Self = Self(1272);
    pub(crate) const PTL: Self = Self(1300);

    /// The product whose instruction set this one has: [`Self::TGL`] for every Xe-LP part.
    pub fn family(self) -> Self {
        const ROCKET_LAKE: u32 = 30;
        const ALDER_LAKE_N: u32 = 33;
        const DG1: u32 = 1210;
        if matches!(self.0, ROCKET_LAKE..=ALDER_LAKE_N | DG1) { Self::TGL } else { self }
    }
}

/// One of the three blocks of data that the driver allocates for a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// [`Zebin::constants`]
    Constants,
    /// [`Zebin::globals`]
    Globals,
    /// [`Zebin::strings`]
    Strings,
}

impl Segment {
    /// Every segment.
    pub const ALL: [Self; 3] = [Self::Constants, Self::Globals, Self::Strings];
}

/// The initial contents of a [`Segment`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data {
    /// The bytes, with any `.bss` part appended as zeros.
    pub bytes: Vec<u8>,
    /// The pointers among them.
    pub relocations: Vec<Relocation>,
}

/// A named object in a segment.
#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// The segment that holds it.
    pub segment: Segment,
    /// Where it starts in the segment.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
}

/// A place in code or data that the loader overwrites with an address.
#[derive(Clone, Debug, PartialEq)]
pub struct Relocation {
    /// The place, in bytes from the start of the kernel's code or of the segment.
    pub offset: u64,
    /// Which part of the address goes there.
    pub kind: RelocationKind,
    /// Whose address it is.
    pub target: RelocationTarget,
}

impl Relocation {
    /// Patches `bytes`, given the address of the target. `None` if the place is outside them.
    pub fn apply(&self, bytes: &mut [u8], address: u64) -> Option<()> {
        let value = if self.kind == RelocationKind::High32 { address >> 32 } else { address };
        let place = self.place(bytes)?;
        place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
        Some(())
    }

    pub(crate) fn place<'a>(&self, bytes: &'a mut [u8]) -> Option<&'a mut [u8]> {
        bytes.get_mut(usize::try_from(self.offset).ok()?..)?.get_mut(..self.kind.size())
    }
}

/// Which part of an address a [`Relocation`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationKind {
    /// All 64 bits.
    Address64,
    /// Bits 31:0.
    Low32,
    /// Bits 63:32.
    High32,
}

impl RelocationKind {
    /// How many bytes it writes.
    pub fn size(self) -> usize {
        if self == Self::Address64 { 8 } else { 4 }
    }
}

/// What a [`Relocation`] points at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RelocationTarget {
    /// A byte offset into a segment.
    Data(Segment, u64),
    /// A byte offset into the code of the kernel with this name.
    Code(String, u64),
    /// A symbol that the loader supplies, such as [`Self::CROSS_THREAD_OFFSET`].
    External(String),
}

impl RelocationTarget {
    /// The size of the driver's implicit-argument block, which current IGC adds to the address of
    /// the payload. It is 0 unless the kernel asks for that block.
    pub const CROSS_THREAD_OFFSET: &str = "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0";
}
