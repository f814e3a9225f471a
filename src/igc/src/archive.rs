//! The input of a link: an ELF file with a section for each module or library.

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};

use crate::constants;

const LLVM_BITCODE: u32 = 0xFF00_0003;
const SPIRV: u32 = 0xFF00_0009;
/// These two come before the module that they are for.
const CONSTANT_IDS: u32 = 0xFF00_000B;
const CONSTANT_VALUES: u32 = 0xFF00_000C;

/// LLVM's header for bitcode that has other data around it.
const WRAPPER_MAGIC: u32 = 0x0B17_C0DE;
const WRAPPER_BYTES: usize = 20;
/// What it calls the processor's type, and ignores.
const HAS_SOURCES: u32 = u32::from_le_bytes(*b"genl");
/// Libraries within libraries.
const MAX_DEPTH: usize = 64;

/// A library is IGC's bitcode, and then the archive that it was made from. IGC sees only the first.
pub fn library(bitcode: &[u8], archive: &[u8]) -> Option<Vec<u8>> {
    let header =
        [WRAPPER_MAGIC, 0, WRAPPER_BYTES as u32, bitcode.len().try_into().ok()?, HAS_SOURCES];
    let mut library = [header.map(u32::to_le_bytes).as_flattened(), bitcode, archive].concat();
    library.resize(library.len().next_multiple_of(4), 0);
    Some(library)
}

fn sources_of(library: &[u8]) -> Option<&[u8]> {
    let header: &[[u8; 4]; 5] = library.as_chunks().0.first_chunk()?;
    let [WRAPPER_MAGIC, _, _, size, HAS_SOURCES] = header.map(u32::from_le_bytes) else {
        return None;
    };
    library.get(WRAPPER_BYTES + size as usize..)
}

/// All the SPIR-V, with its constants set.
pub fn modules(archive: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let mut modules = Vec::new();
    collect(archive, MAX_DEPTH, &mut modules)?;
    Ok(modules)
}

fn collect(archive: &[u8], depth: usize, modules: &mut Vec<Vec<u8>>) -> Result<(), String> {
    let depth =
        depth.checked_sub(1).ok_or(format!("libraries are nested more than {MAX_DEPTH} deep"))?;
    let damaged = |error| format!("the modules to link cannot be read: {error}");
    let header = FileHeader64::<LittleEndian>::parse(archive).map_err(damaged)?;
    let [mut ids, mut values] = [&[][..]; 2];
    for section in header.section_headers(LittleEndian, archive).map_err(damaged)? {
        let data = section.data(LittleEndian, archive).map_err(damaged)?;
        match section.sh_type(LittleEndian).0 {
            CONSTANT_IDS => ids = data,
            CONSTANT_VALUES => values = data,
            SPIRV => {
                let constants =
                    constants::pairs(std::mem::take(&mut ids), std::mem::take(&mut values));
                modules.push(constants::specialize(data, &constants));
            }
            LLVM_BITCODE => {
                let sources = sources_of(data).ok_or("a library to link is LLVM bitcode")?;
                collect(sources, depth, modules)?;
            }
            _ => {}
        }
    }
    Ok(())
}
