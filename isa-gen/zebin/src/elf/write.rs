//! From a [`Zebin`] to ELF.
//!
//! The drivers look symbol names up in the table of section names, so the file has one string
//! table. `object`'s writers always make two; its raw structures are used instead.

use std::collections::HashMap;

use object::elf::{
    self, FileHeader64, NoteHeader64, Rel64, SectionFlags, SectionHeader64, Sym64, SymbolInfo,
};
use object::{LittleEndian, U16, U32, U64, bytes_of, bytes_of_slice};

use super::*;
use crate::{Error, Kernel, Relocation, RelocationTarget, Zebin, ze_info};

const LE: LittleEndian = LittleEndian;
const HEADER_BYTES: usize = size_of::<FileHeader64<LittleEndian>>();
const SECTION_ALIGNMENT: usize = 8;
/// A kernel takes two sections, and section indices have less than 16 bits.
const MAX_KERNELS: usize = 32_000;

struct Writer<'a> {
    program: &'a Zebin,
    file: Vec<u8>,
    strings: Vec<u8>,
    sections: Vec<SectionHeader64<LittleEndian>>,
    symbols: Vec<Sym64<LittleEndian>>,
    /// The section of each segment that is not empty.
    segments: [Option<u32>; 3],
    anonymous_symbols: HashMap<RelocationTarget, u32>,
}

pub(crate) fn write(program: &Zebin) -> Result<Vec<u8>, Error> {
    if program.kernels.len() > MAX_KERNELS {
        return Err(Error::Unwritable(format!("there are more than {MAX_KERNELS} kernels")));
    }
    let ze_info = ze_info::write(program)?;
    // With room for its name, symbol and section header, so that the file seldom has to grow.
    let kernel_bytes = |kernel: &Kernel| kernel.code.len() + 2 * kernel.name.len() + 256;
    let all_kernels_bytes: usize = program.kernels.iter().map(kernel_bytes).sum();
    let mut writer = Writer {
        program,
        file: Vec::with_capacity(all_kernels_bytes + ze_info.len() + 1024),
        strings: Vec::with_capacity(256),
        sections: Vec::with_capacity(8),
        symbols: Vec::new(),
        segments: [None; 3],
        anonymous_symbols: HashMap::new(),
    };
    writer.file.resize(HEADER_BYTES, 0);
    writer.section(&[], elf::SHT_NULL, SectionFlags(0), &[]);
    writer.symbol("", SymbolInfo(0), 0, 0, 0);
    writer.code();
    let local_symbols = writer.symbols.len() as u32;
    writer.data()?;
    let relocation_sections = writer.sections.len();
    writer.relocations()?;
    writer.symbol_table(relocation_sections, local_symbols);
    writer.section(&[".ze_info"], SHT_ZE_INFO, SectionFlags(0), ze_info.as_bytes());
    if !program.kernels.is_empty() && program.kernels.iter().all(|kernel| kernel.partial_groups) {
        writer.section(&[OPTIONS_SECTION], SHT_MISC, SectionFlags(0), b"-cl-std=CL3.0");
    }
    writer.target_note();
    Ok(writer.finish())
}

impl Writer<'_> {
    /// Kernel `n` gets section `n + 1`.
    fn code(&mut self) {
        for kernel in &self.program.kernels {
            let flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
            let section =
                self.section(&[TEXT_PREFIX, &kernel.name], elf::SHT_PROGBITS, flags, &kernel.code);
            let info = SymbolInfo::new(elf::STB_LOCAL, elf::STT_FUNC);
            self.symbol(&kernel.name, info, section, 0, kernel.code_size as u64);
        }
    }

    fn data(&mut self) -> Result<(), Error> {
        for segment in Segment::ALL {
            let data = self.program.data(segment);
            if data.bytes.is_empty() {
                continue;
            }
            let flags = if segment == Segment::Globals {
                elf::SHF_ALLOC | elf::SHF_WRITE
            } else {
                elf::SHF_ALLOC
            };
            let section =
                self.section(&[section_name(segment)], elf::SHT_PROGBITS, flags, &data.bytes);
            self.segments[segment as usize] = Some(section);
            // In data the drivers add a symbol's address to what is there.
            let start = self.file.len() - data.bytes.len();
            for relocation in &data.relocations {
                relocation
                    .apply(&mut self.file[start..], split_addend(&relocation.target).1)
                    .ok_or_else(outside)?;
            }
        }
        for symbol in &self.program.symbols {
            if symbol.name.contains('\0') || symbol.name.starts_with(ANONYMOUS_PREFIX) {
                return Err(Error::Unwritable(format!(
                    "{:?} cannot be a symbol's name",
                    symbol.name
                )));
            }
            let info = SymbolInfo::new(elf::STB_GLOBAL, elf::STT_OBJECT);
            let section = self.segment_section(symbol.segment)?;
            self.symbol(&symbol.name, info, section, symbol.offset, symbol.size);
        }
        Ok(())
    }

    fn relocations(&mut self) -> Result<(), Error> {
        for (kernel, section) in self.program.kernels.iter().zip(1..) {
            let fits = |relocation: &Relocation| {
                relocation.offset.saturating_add(relocation.kind.size() as u64)
                    <= kernel.code.len() as u64
            };
            if !kernel.relocations.iter().all(fits) {
                return Err(outside());
            }
            let name = [".rel", TEXT_PREFIX, &kernel.name];
            self.relocation_section(&name, section, &kernel.relocations, RelocationTarget::clone)?;
        }
        for segment in Segment::ALL {
            let Some(section) = self.segments[segment as usize] else { continue };
            let relocations = &self.program.data(segment).relocations;
            self.relocation_section(
                &[".rel", section_name(segment)],
                section,
                relocations,
                |to| split_addend(to).0,
            )?;
        }
        Ok(())
    }

    fn relocation_section(
        &mut self,
        name: &[&str],
        patched: u32,
        relocations: &[Relocation],
        symbol_of: fn(&RelocationTarget) -> RelocationTarget,
    ) -> Result<(), Error> {
        if relocations.is_empty() {
            return Ok(());
        }
        let mut entries = Vec::with_capacity(relocations.len());
        for relocation in relocations {
            let symbol = self.anonymous_symbol(symbol_of(&relocation.target))?;
            let r_info = Rel64::r_info(LE, symbol, RELOCATION_TYPES[relocation.kind as usize].1);
            entries.push(Rel64 { r_offset: U64::new(LE, relocation.offset), r_info });
        }
        let section = self.section(name, elf::SHT_REL, SectionFlags(0), bytes_of_slice(&entries));
        let header = &mut self.sections[section as usize];
        header.sh_info.set(LE, patched);
        header.sh_entsize.set(LE, size_of::<Rel64<LittleEndian>>() as u64);
        Ok(())
    }

    fn anonymous_symbol(&mut self, target: RelocationTarget) -> Result<u32, Error> {
        if let Some(&symbol) = self.anonymous_symbols.get(&target) {
            return Ok(symbol);
        }
        let name = format!("{ANONYMOUS_PREFIX}{}", self.anonymous_symbols.len());
        let (name, ty, section, offset) = match &target {
            RelocationTarget::Data(segment, offset) => {
                (&name, elf::STT_OBJECT, self.segment_section(*segment)?, *offset)
            }
            RelocationTarget::Code(kernel, offset) => {
                let position =
                    self.program.kernels.iter().position(|candidate| candidate.name == *kernel);
                let position = position
                    .ok_or_else(|| Error::Unwritable(format!("there is no kernel `{kernel}`")))?;
                (&name, elf::STT_FUNC, position as u32 + 1, *offset)
            }
            RelocationTarget::External(name) => (name, elf::STT_NOTYPE, 0, 0),
        };
        let symbol = self.symbol(name, SymbolInfo::new(elf::STB_GLOBAL, ty), section, offset, 0);
        self.anonymous_symbols.insert(target, symbol);
        Ok(symbol)
    }

    fn segment_section(&self, segment: Segment) -> Result<u32, Error> {
        let empty =
            || Error::Unwritable(format!("{} is referred to, but empty", section_name(segment)));
        self.segments[segment as usize].ok_or_else(empty)
    }

    /// Writes `.symtab`, and links the sections from `relocation_sections` on to it.
    fn symbol_table(&mut self, relocation_sections: usize, local_symbols: u32) {
        let table = self.sections.len() as u32;
        self.sections[relocation_sections..]
            .iter_mut()
            .for_each(|header| header.sh_link.set(LE, table));
        let symbols = std::mem::take(&mut self.symbols);
        self.section(&[".symtab"], elf::SHT_SYMTAB, SectionFlags(0), bytes_of_slice(&symbols));
        let header = &mut self.sections[table as usize];
        header.sh_info.set(LE, local_symbols);
        header.sh_entsize.set(LE, size_of::<Sym64<LittleEndian>>() as u64);
    }

    fn target_note(&mut self) {
        let mut notes = Vec::with_capacity(64);
        let mut note = |ty: NoteType, description: &[u8]| {
            let n_namesz = U32::new(LE, NOTE_OWNER.len() as u32 + 1);
            let header = NoteHeader64 {
                n_namesz,
                n_descsz: U32::new(LE, description.len() as u32),
                n_type: U32::new(LE, ty),
            };
            for part in [bytes_of(&header), NOTE_OWNER.as_bytes(), &[0], description] {
                notes.extend_from_slice(part);
            }
            notes.resize(notes.len().next_multiple_of(4), 0);
        };
        // The drivers refuse another product's binary, but take one that names only their core.
        let product = self.program.product;
        match CORES.iter().find(|it| it.0 == product) {
            Some((_, core)) => note(NOTE_CORE, &core.to_le_bytes()),
            None => note(NOTE_PRODUCT, &product.0.to_le_bytes()),
        }
        note(NOTE_VERSION, &[ze_info::version(product).as_bytes(), &[0]].concat());
        self.section(&[NOTE_SECTION], elf::SHT_NOTE, SectionFlags(0), &notes);
    }

    fn finish(mut self) -> Vec<u8> {
        let name = self.string(&[".strtab"]);
        let strings = std::mem::take(&mut self.strings);
        let string_table = self.section(&[], elf::SHT_STRTAB, SectionFlags(0), &strings);
        self.sections[string_table as usize].sh_name = name;
        for header in
            self.sections.iter_mut().filter(|header| header.sh_type.get(LE) == elf::SHT_SYMTAB)
        {
            header.sh_link.set(LE, string_table);
        }
        self.align();
        let header = FileHeader64 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: elf::ELFOSABI_NONE,
                abi_version: 1,
                padding: [0; 7],
            },
            e_type: U16::new(LE, elf::ET_REL),
            e_machine: U16::new(LE, EM_INTELGT),
            e_version: U32::new(LE, 1),
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, 0),
            e_shoff: U64::new(LE, self.file.len() as u64),
            e_flags: U32::new(LE, elf::FileFlags(0)),
            e_ehsize: U16::new(LE, HEADER_BYTES as u16),
            e_phentsize: U16::new(LE, 0),
            e_phnum: U16::new(LE, 0),
            e_shentsize: U16::new(LE, size_of::<SectionHeader64<LittleEndian>>() as u16),
            e_shnum: U16::new(LE, self.sections.len() as u16),
            e_shstrndx: U16::new(LE, elf::SymbolSection(string_table as u16)),
        };
        self.file[..HEADER_BYTES].copy_from_slice(bytes_of(&header));
        self.file.extend_from_slice(bytes_of_slice(&self.sections));
        self.file
    }

    fn section(
        &mut self,
        name: &[&str],
        ty: SectionType,
        flags: SectionFlags,
        contents: &[u8],
    ) -> u32 {
        self.align();
        let header = SectionHeader64 {
            sh_name: self.string(name),
            sh_type: U32::new(LE, ty),
            sh_flags: U64::new(LE, flags),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, if ty == elf::SHT_NULL { 0 } else { self.file.len() as u64 }),
            sh_size: U64::new(LE, contents.len() as u64),
            sh_link: U32::new(LE, 0),
            sh_info: U32::new(LE, 0),
            sh_addralign: U64::new(LE, 0),
            sh_entsize: U64::new(LE, 0),
        };
        self.file.extend_from_slice(contents);
        self.sections.push(header);
        self.sections.len() as u32 - 1
    }

    fn symbol(
        &mut self,
        name: &str,
        st_info: SymbolInfo,
        section: u32,
        offset: u64,
        size: u64,
    ) -> u32 {
        let symbol = Sym64 {
            st_name: self.string(&[name]),
            st_info,
            st_other: elf::SymbolOther(0),
            st_shndx: U16::new(LE, elf::SymbolSection(section as u16)),
            st_value: U64::new(LE, offset),
            st_size: U64::new(LE, size),
        };
        self.symbols.push(symbol);
        self.symbols.len() as u32 - 1
    }

    fn string(&mut self, parts: &[&str]) -> U32<LittleEndian> {
        let offset = self.strings.len() as u32;
        parts.iter().for_each(|part| self.strings.extend_from_slice(part.as_bytes()));
        self.strings.push(0);
        U32::new(LE, offset)
    }

    fn align(&mut self) {
        self.file.resize(self.file.len().next_multiple_of(SECTION_ALIGNMENT), 0);
    }
}

/// The start of the section that `target` is in, and the distance from there.
fn split_addend(target: &RelocationTarget) -> (RelocationTarget, u64) {
    match target {
        RelocationTarget::Data(segment, offset) => (RelocationTarget::Data(*segment, 0), *offset),
        RelocationTarget::Code(kernel, offset) => {
            (RelocationTarget::Code(kernel.clone(), 0), *offset)
        }
        RelocationTarget::External(_) => (target.clone(), 0),
    }
}

fn outside() -> Error {
    Error::Unwritable("a relocation lies outside its section".into())
}
