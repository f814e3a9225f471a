//! The ELF container.

mod read;
mod write;

use object::elf::{Machine, NoteType, RelocationType, SectionType};

use crate::{RelocationKind, Segment};
pub(crate) use read::read;
pub(crate) use write::write;

const EM_INTELGT: Machine = Machine(205);
const SHT_ZE_INFO: SectionType = SectionType(0xff00_0011);
const SHT_MISC: SectionType = SectionType(0xff00_0014);

/// The OpenCL driver learns from the build's options whether groups may be partial.
const OPTIONS_SECTION: &str = ".misc.buildOptions";
const TEXT_PREFIX: &str = ".text.";
const NOTE_SECTION: &str = ".note.intelgt.compat";
const NOTE_OWNER: &str = "IntelGT";
const NOTE_PRODUCT: NoteType = NoteType(1);
const NOTE_CORE: NoteType = NoteType(2);
/// The products for which a note has Intel's `GFXCORE_FAMILY` number instead.
const CORES: [(crate::Product, u32); 2] = [(crate::Product::TGL, 18), (crate::Product::MTL, 0xC07)];
const NOTE_VERSION: NoteType = NoteType(4);
/// Starts the names of symbols that exist only for a relocation to refer to.
const ANONYMOUS_PREFIX: &str = ".L";

const RELOCATION_TYPES: [(RelocationKind, RelocationType); 3] = [
    (RelocationKind::Address64, RelocationType(1)),
    (RelocationKind::Low32, RelocationType(2)),
    (RelocationKind::High32, RelocationType(3)),
];

fn section_name(segment: Segment) -> &'static str {
    match segment {
        Segment::Constants => ".data.const",
        Segment::Globals => ".data.global",
        Segment::Strings => ".data.const.string",
    }
}
