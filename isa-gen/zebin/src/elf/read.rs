//! From ELF to a [`Zebin`].

use std::collections::HashMap;

use object::elf::{FileHeader64, SHT_NOBITS, SHT_SYMTAB, STT_FUNC, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian, SectionIndex, SymbolIndex};

use super::*;
use crate::{Error, Product, Relocation, RelocationTarget, Symbol, Zebin, ze_info};

type Elf = FileHeader64<LittleEndian>;
const LE: LittleEndian = LittleEndian;

/// IGC's container for exported functions and variables, which cannot be launched.
const PLACEHOLDER_KERNEL: &str = "Intel_Symbol_Table_Void_Program";
/// A `.bss` section takes no room in the file, so its size needs a limit of its own.
const MAX_SEGMENT_BYTES: u64 = 256 << 20;

/// Where a section's bytes went.
#[derive(Clone, Copy)]
enum Home {
    Kernel(usize),
    Data { segment: Segment, start: u64 },
}

struct Reader<'a> {
    file: &'a [u8],
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
    homes: HashMap<SectionIndex, Home>,
    program: Zebin,
}

pub(crate) fn read(file: &[u8]) -> Result<Zebin, Error> {
    let header = Elf::parse(file).map_err(damaged)?;
    header.endian().map_err(damaged)?;
    if header.e_machine(LE) != EM_INTELGT {
        return Err(damaged(
            "this ELF file is not for an Intel GPU (ocloc needs `--format zebin`)",
        ));
    }
    let sections = header.sections(LE, file).map_err(damaged)?;
    let symbols = sections.symbols(LE, file, SHT_SYMTAB).map_err(damaged)?;
    let ze_info = sections.iter().find(|section| section.sh_type(LE) == SHT_ZE_INFO);
    let ze_info = ze_info.ok_or_else(|| damaged("there is no .ze_info section"))?;

    let mut program = Zebin::new(product(&sections, file)?);
    ze_info::read(ze_info.data(LE, file).map_err(damaged)?, &mut program)?;
    if let Some((_, options)) = sections.section_by_name(LE, OPTIONS_SECTION.as_bytes()) {
        let options = String::from_utf8_lossy(options.data(LE, file).map_err(damaged)?);
        let partial_groups = ["-cl-std=CL2", "-cl-std=CL3"].iter().any(|it| options.contains(it))
            && !options.contains("-cl-uniform-work-group-size");
        program.kernels.iter_mut().for_each(|kernel| kernel.partial_groups = partial_groups);
    }
    program.kernels.retain(|kernel| kernel.name != PLACEHOLDER_KERNEL);
    let mut reader = Reader { file, sections, symbols, homes: HashMap::new(), program };
    reader.read_code()?;
    reader.read_data()?;
    reader.read_symbols()?;
    reader.read_relocations()?;
    Ok(reader.program)
}

fn damaged(problem: impl ToString) -> Error {
    Error::Container(problem.to_string())
}

fn product(sections: &SectionTable<Elf>, file: &[u8]) -> Result<Product, Error> {
    let mut of_core = None;
    if let Some((_, section)) = sections.section_by_name(LE, NOTE_SECTION.as_bytes()) {
        for note in section.notes(LE, file).map_err(damaged)?.into_iter().flatten() {
            let note = note.map_err(damaged)?;
            match (note.n_type(LE), note.desc().try_into().map(u32::from_le_bytes)) {
                (NOTE_PRODUCT, Ok(product)) => return Ok(Product(product)),
                (NOTE_CORE, Ok(core)) => {
                    of_core = CORES.iter().find(|it| it.1 == core).map(|it| it.0)
                }
                _ => {}
            }
        }
    }
    of_core.ok_or_else(|| damaged("no note names the target"))
}

impl<'a> Reader<'a> {
    fn read_code(&mut self) -> Result<(), Error> {
        let mut texts: HashMap<&[u8], _> = HashMap::new();
        for (index, section) in self.sections.enumerate() {
            let name = self.sections.section_name(LE, section).map_err(damaged)?;
            texts.extend(
                name.strip_prefix(TEXT_PREFIX.as_bytes()).map(|name| (name, (index, section))),
            );
        }
        let mut total = 0;
        for (position, kernel) in self.program.kernels.iter_mut().enumerate() {
            let text = texts.remove(kernel.name.as_bytes());
            let (index, section) =
                text.ok_or_else(|| damaged(format!("kernel `{}` has no code", kernel.name)))?;
            let code = section.data(LE, self.file).map_err(damaged)?;
            total += code.len();
            if total > self.file.len() {
                return Err(damaged("code sections overlap"));
            }
            (kernel.code, kernel.code_size) = (code.to_vec(), code.len());
            self.homes.insert(index, Home::Kernel(position));
        }
        Ok(())
    }

    fn read_data(&mut self) -> Result<(), Error> {
        let initialised = Segment::ALL.map(|segment| (segment, section_name(segment)));
        let zeroed = [(Segment::Constants, ".bss.const"), (Segment::Globals, ".bss.global")];
        for (segment, name) in initialised.into_iter().chain(zeroed) {
            let Some((index, section)) = self.sections.section_by_name(LE, name.as_bytes()) else {
                continue;
            };
            let bytes = &mut self.program.data_mut(segment).bytes;
            self.homes.insert(index, Home::Data { segment, start: bytes.len() as u64 });
            if section.sh_type(LE) != SHT_NOBITS {
                bytes.extend(section.data(LE, self.file).map_err(damaged)?);
            } else if section.sh_size(LE) <= MAX_SEGMENT_BYTES {
                bytes.resize(bytes.len() + section.sh_size(LE) as usize, 0);
            } else {
                return Err(damaged(format!("{name} is larger than {MAX_SEGMENT_BYTES} bytes")));
            }
        }
        Ok(())
    }

    fn read_symbols(&mut self) -> Result<(), Error> {
        for (index, symbol) in self.symbols.enumerate() {
            let (name, size) = (self.symbol_name(symbol)?, symbol.st_size(LE));
            match self.home_of(index, symbol)? {
                Some(Home::Data { segment, start }) if !name.starts_with(ANONYMOUS_PREFIX) => {
                    let offset = start.wrapping_add(symbol.st_value(LE));
                    self.program.symbols.push(Symbol { name, segment, offset, size });
                }
                Some(Home::Kernel(position)) if symbol.st_type() == STT_FUNC => {
                    let kernel = &mut self.program.kernels[position];
                    if name == kernel.name && size <= kernel.code.len() as u64 {
                        kernel.code_size = size as usize;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_relocations(&mut self) -> Result<(), Error> {
        let mut total = 0;
        for section in self.sections.iter() {
            let Some(&home) = self.homes.get(&section.info_link(LE)) else { continue };
            let entries = self.relocation_entries(section)?;
            total += entries.len();
            if total > self.file.len() {
                return Err(damaged("relocation sections overlap"));
            }
            entries.iter().try_for_each(|entry| self.read_relocation(home, entry))?;
        }
        Ok(())
    }

    fn relocation_entries(
        &self,
        section: &SectionHeader64<LittleEndian>,
    ) -> Result<Vec<<Elf as FileHeader>::Rela>, Error> {
        if let Some((entries, _)) = section.rel(LE, self.file).map_err(damaged)? {
            return Ok(entries.iter().map(|&entry| entry.into()).collect());
        }
        Ok(section
            .rela(LE, self.file)
            .map_err(damaged)?
            .map_or(Vec::new(), |(entries, _)| entries.to_vec()))
    }

    fn read_relocation(
        &mut self,
        home: Home,
        entry: &<Elf as FileHeader>::Rela,
    ) -> Result<(), Error> {
        let r_type = entry.r_type(LE, false);
        let kind = RELOCATION_TYPES.iter().find(|known| known.1 == r_type).map(|known| known.0);
        let kind =
            kind.ok_or_else(|| damaged(format!("relocation type {} is not supported", r_type.0)))?;
        let target =
            self.target(SymbolIndex(entry.r_sym(LE, false) as usize), entry.r_addend(LE))?;
        let mut relocation = Relocation { offset: entry.r_offset(LE), kind, target };
        let outside = || damaged("a relocation lies outside its section");
        match home {
            Home::Kernel(position) => {
                let kernel = &mut self.program.kernels[position];
                relocation.place(&mut kernel.code).ok_or_else(outside)?;
                kernel.relocations.push(relocation);
            }
            Home::Data { segment, start } => {
                let data = self.program.data_mut(segment);
                relocation.offset = relocation.offset.saturating_add(start);
                // In data the drivers add the address to what is there. Move that into the target.
                let place = relocation.place(&mut data.bytes).ok_or_else(outside)?;
                let mut addend = [0; 8];
                addend[..place.len()].swap_with_slice(place);
                if let RelocationTarget::Data(_, offset) | RelocationTarget::Code(_, offset) =
                    &mut relocation.target
                {
                    *offset = offset.wrapping_add(u64::from_le_bytes(addend));
                }
                data.relocations.push(relocation);
            }
        }
        Ok(())
    }

    fn target(&self, index: SymbolIndex, addend: i64) -> Result<RelocationTarget, Error> {
        let symbol = self.symbols.symbol(index).map_err(damaged)?;
        let offset = symbol.st_value(LE).wrapping_add_signed(addend);
        Ok(match self.home_of(index, symbol)? {
            Some(Home::Data { segment, start }) => {
                RelocationTarget::Data(segment, start.wrapping_add(offset))
            }
            Some(Home::Kernel(position)) => {
                RelocationTarget::Code(self.program.kernels[position].name.clone(), offset)
            }
            None => RelocationTarget::External(self.symbol_name(symbol)?),
        })
    }

    fn home_of(
        &self,
        index: SymbolIndex,
        symbol: &'a Sym64<LittleEndian>,
    ) -> Result<Option<Home>, Error> {
        let section = self.symbols.symbol_section(LE, symbol, index).map_err(damaged)?;
        Ok(section.and_then(|section| self.homes.get(&section).copied()))
    }

    fn symbol_name(&self, symbol: &'a Sym64<LittleEndian>) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(self.symbols.symbol_name(LE, symbol).map_err(damaged)?)
            .into_owned())
    }
}
