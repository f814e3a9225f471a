//! The 8-byte form, in which groups of fields are replaced by indices into fixed tables.

use super::layout::{self, Field, Generation, bit, bits, gather, scatter};
use super::tables;
use crate::{Alu, Compaction, Inst, Op, Target, Type, Violation};

const MAX_ENTRIES: usize = 32;

/// A table, with each entry already spread to its place in the 128-bit form.
#[derive(Clone, Copy)]
struct Table {
    index: &'static [Field],
    covers: u128,
    /// A shorter table repeats.
    entries: [u128; MAX_ENTRIES],
    /// The index field for each entry.
    codes: [u64; MAX_ENTRIES],
    /// With this factor, different entries hash apart.
    factor: u64,
    /// The row of the entry that has each hash, if one does.
    rows: [u8; 1 << u8::BITS],
}

const fn hash(bits: u128, factor: u64) -> usize {
    let mixed = (bits as u64).wrapping_add(((bits >> 64) as u64).wrapping_mul(factor) >> 7);
    (mixed.wrapping_mul(factor) >> (u64::BITS - u8::BITS)) as usize
}

/// `None` if two different entries have one hash. Of equal ones, the first is found.
const fn rows_by_hash(entries: &[u128; MAX_ENTRIES], factor: u64) -> Option<[u8; 1 << u8::BITS]> {
    let (mut rows, mut row) = ([0; 1 << u8::BITS], MAX_ENTRIES);
    while row > 0 {
        row -= 1;
        let slot = &mut rows[hash(entries[row], factor)];
        if *slot != 0 && entries[*slot as usize] != entries[row] {
            return None;
        }
        *slot = row as u8;
    }
    Some(rows)
}

impl Table {
    const fn new(index: &'static [Field], fields: &[Field], packed: &[u64]) -> Self {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let (mut entries, mut codes) = ([0; MAX_ENTRIES], [0; MAX_ENTRIES]);
        let mut row = 0;
        while row < MAX_ENTRIES {
            entries[row] = scatter(fields, packed[row % packed.len()]);
            codes[row] = scatter(index, row as u64) as u64;
            row += 1;
        }
        let (covers, mut factor) = (scatter(fields, u64::MAX), GOLDEN_RATIO);
        loop {
            if let Some(rows) = rows_by_hash(&entries, factor) {
                return Self { index, covers, entries, codes, factor, rows };
            }
            factor = factor.wrapping_mul(GOLDEN_RATIO);
        }
    }

    const fn with_entries(self, fields: &[Field], packed: &[u64]) -> Self {
        Self::new(self.index, fields, packed)
    }

    /// The index field for the entry that equals these bits.
    #[inline(always)]
    fn find(&self, bits: u128) -> Option<u128> {
        let bits = bits & self.covers;
        let row = usize::from(self.rows[hash(bits, self.factor)]) % MAX_ENTRIES;
        (self.entries[row] == bits).then_some(self.codes[row].into())
    }

    fn entry(&self, compact: u128) -> u128 {
        self.entries[gather(self.index, compact) as usize]
    }
}

#[derive(Clone, Copy)]
struct Tables {
    control: Table,
    types: Table,
    subregisters: Table,
    src0: Table,
    src1: Table,
    ternary_control: Table,
    ternary_sources: Table,
    ternary_subregisters: Table,
}

const IMMEDIATE: Field = bits(63, 52);
const SRC1_NUMBER: (Field, Field) = (bits(63, 56), layout::SOURCES[1].place.number);
const SRC2_NUMBER: (Field, Field) = (bits(55, 48), layout::TERNARY_SOURCES[2].place.number);

/// Pairs of a compact field and the native field that it is a copy of.
type Head = [(Field, Field); 4];
const XE_HEAD: Head = head(Target::Dg2, bits(23, 16));
const XE2_HEAD: Head = head(Target::Bmg, bits(39, 32));

const fn head(target: Target, dst: Field) -> Head {
    let swsb = Generation::of(target).swsb;
    let src0 = (bits(47, 40), layout::SOURCES[0].place.number);
    [(layout::OPCODE, layout::OPCODE), (swsb, swsb), (dst, layout::DST.number), src0]
}

const CONTROL_INDEX: &[Field] = &[bits(28, 24)];
const TYPE_INDEX: &[Field] = &[bits(34, 30)];
const SUBREGISTER_INDEX: &[Field] = &[bits(39, 35)];
const SRC0_INDEX: &[Field] = &[bits(51, 48)];
const SRC1_INDEX: &[Field] = &[bits(55, 52)];
/// Of Xe2's types, and of its three-source subregisters.
const SPLIT_INDEX: &[Field] = &[bits(28, 26), bits(31, 30)];

const TYPE_FIELDS: &[Field] = &[bits(43, 35), bits(50, 46), bit(66), bits(91, 88), bit(98)];
const SRC0_FIELDS: &[Field] = &[bits(45, 44), bits(65, 64), bits(87, 80)];
const SRC1_FIELDS: &[Field] = &[bits(97, 96), bits(121, 112)];
const TERNARY_SOURCE_FIELDS: &[Field] =
    &[bit(35), bits(47, 43), bits(66, 64), bits(87, 83), bit(91), bits(98, 96), bits(114, 112)];
const TERNARY_SUBREGISTER_FIELDS: &[Field] =
    &[bits(55, 51), bits(71, 67), bits(103, 99), bits(119, 115)];

const fn ternary_control_fields(dst_stride: Field) -> [Field; 8] {
    let [head, middle] = [bits(28, 16), bits(34, 31)];
    [head, middle, bits(42, 36), dst_stride, bit(50), bits(82, 80), bits(90, 88), bits(95, 92)]
}

static DG2: Tables = Tables {
    control: Table::new(
        CONTROL_INDEX,
        &[bits(28, 16), bits(34, 31), bits(95, 92)],
        &tables::CONTROL,
    ),
    types: Table::new(TYPE_INDEX, TYPE_FIELDS, &tables::TYPES),
    subregisters: Table::new(
        SUBREGISTER_INDEX,
        &[bits(55, 51), bits(71, 67), bits(103, 99)],
        &tables::SUBREGISTERS,
    ),
    src0: Table::new(SRC0_INDEX, SRC0_FIELDS, &tables::DG2_SRC0),
    src1: Table::new(SRC1_INDEX, SRC1_FIELDS, &tables::DG2_SRC1),
    ternary_control: Table::new(
        CONTROL_INDEX,
        &ternary_control_fields(bits(49, 48)),
        &tables::DG2_TERNARY_CONTROL,
    ),
    ternary_sources: Table::new(TYPE_INDEX, TERNARY_SOURCE_FIELDS, &tables::DG2_TERNARY_SOURCES),
    ternary_subregisters: Table::new(
        SUBREGISTER_INDEX,
        TERNARY_SUBREGISTER_FIELDS,
        &tables::TERNARY_SUBREGISTERS,
    ),
};

static TGL: Tables = Tables {
    src0: Table::new(SRC0_INDEX, SRC0_FIELDS, &tables::TGL_SRC0),
    src1: Table::new(SRC1_INDEX, SRC1_FIELDS, &tables::TGL_SRC1),
    ternary_control: Table::new(
        CONTROL_INDEX,
        &ternary_control_fields(bit(48)),
        &tables::TGL_TERNARY_CONTROL,
    ),
    ternary_sources: Table::new(TYPE_INDEX, TERNARY_SOURCE_FIELDS, &tables::TGL_TERNARY_SOURCES),
    ..DG2
};

const XE2_TERNARY_CONTROL_FIELDS: &[Field] = &[
    bits(28, 18),
    bits(32, 31),
    bit(34),
    bits(42, 36),
    bits(50, 48),
    bits(82, 80),
    bits(90, 88),
    bits(95, 92),
];

static XE2: Tables = Tables {
    control: Table::new(
        &[bits(22, 18)],
        &[bits(28, 18), bits(32, 31), bit(34), bits(95, 92)],
        &tables::XE2_CONTROL,
    ),
    types: Table::new(SPLIT_INDEX, TYPE_FIELDS, &tables::XE2_TYPES),
    subregisters: Table::new(
        &[bits(51, 48)],
        &[bit(33), bits(55, 51), bits(71, 67), bit(87)],
        &tables::XE2_SUBREGISTERS,
    ),
    src0: Table::new(
        &[bits(25, 23)],
        &[bits(45, 44), bits(65, 64), bits(86, 80)],
        &tables::XE2_SRC0,
    ),
    src1: Table::new(
        SRC1_INDEX,
        &[bits(97, 96), bits(103, 99), bits(118, 112), bits(121, 120)],
        &tables::XE2_SRC1,
    ),
    ternary_control: Table::new(
        &[bits(21, 18)],
        XE2_TERNARY_CONTROL_FIELDS,
        &tables::XE2_TERNARY_CONTROL,
    ),
    ternary_sources: Table::new(
        &[bits(25, 22)],
        TERNARY_SOURCE_FIELDS,
        &tables::XE2_TERNARY_SOURCES,
    ),
    ternary_subregisters: Table::new(
        SPLIT_INDEX,
        TERNARY_SUBREGISTER_FIELDS,
        &tables::XE2_TERNARY_SUBREGISTERS,
    ),
};

static XE2_DPAS: Tables = Tables {
    ternary_control: XE2
        .ternary_control
        .with_entries(XE2_TERNARY_CONTROL_FIELDS, &tables::XE2_DPAS_CONTROL),
    ternary_sources: XE2
        .ternary_sources
        .with_entries(TERNARY_SOURCE_FIELDS, &tables::XE2_DPAS_SOURCES),
    ..XE2
};

fn tables(target: Target, bits: u128) -> &'static Tables {
    match target {
        Target::Tgl => &TGL,
        _ if !target.facts().xe2_encoding => &DG2,
        _ if layout::OPCODE.get(bits) == layout::opcode::DPAS => &XE2_DPAS,
        _ => &XE2,
    }
}

/// The 32 bits that 12 stand for: the top of a float, the bottom of an integer.
fn expand_immediate(short: u32, ty: Type) -> u32 {
    let signed = ((short << 20) as i32 >> 20) as u32;
    match ty {
        Type::F => short << 20,
        Type::HF => (short << 4) * 0x1_0001,
        Type::D => signed,
        Type::W => (signed & 0xFFFF) * 0x1_0001,
        Type::UW => short * 0x1_0001,
        _ => short,
    }
}

fn compact_immediate(bits: u32, ty: Type) -> Option<u32> {
    let short = if matches!(ty, Type::F | Type::HF) { bits >> 20 } else { bits & 0xFFF };
    (ty.bytes() < 8 && expand_immediate(short, ty) == bits).then_some(short)
}

/// The 8-byte form, if the instruction allows and has one.
pub fn compact(target: Target, inst: &Inst, mut bits: u128) -> Option<u64> {
    let has_form = matches!(inst.op, Op::Alu(_) | Op::Sync(_) | Op::Dpas(_)) && !inst.is_macro();
    if inst.compaction == Compaction::Never || !has_form {
        return None;
    }
    let tables = tables(target, bits);
    let copy = |(to, from): (Field, Field)| to.put(from.get(bits).into());
    let start =
        |head: Head| head.into_iter().fold(layout::COMPACTED.mask(), |all, it| all | copy(it));
    let mut compact = if target.facts().xe2_encoding { start(XE2_HEAD) } else { start(XE_HEAD) };
    let sources = inst.sources();
    if sources.len() == 3 {
        compact |= tables.ternary_control.find(bits)?
            | tables.ternary_sources.find(bits)?
            | tables.ternary_subregisters.find(bits)?
            | copy(SRC1_NUMBER)
            | copy(SRC2_NUMBER);
        return Some(compact as u64);
    }
    compact |= tables.control.find(bits)?;
    match sources.last().filter(|source| source.is_imm()) {
        Some(source) => {
            compact |= IMMEDIATE.put(compact_immediate(layout::IMM32.get(bits), source.ty)?.into());
            bits &= !layout::IMM32.mask();
        }
        None => compact |= tables.src1.find(bits)? | copy(SRC1_NUMBER),
    }
    compact |= tables.types.find(bits)? | tables.subregisters.find(bits)?;
    Some((compact | tables.src0.find(bits)?) as u64)
}

/// The 128-bit form of a compacted instruction.
pub fn expand(target: Target, compact: u64) -> Result<u128, Violation> {
    let (tables, compact) = (tables(target, compact.into()), u128::from(compact));
    let copy = |(from, to): (Field, Field)| to.put(from.get(compact).into());
    let head = if target.facts().xe2_encoding { XE2_HEAD } else { XE_HEAD };
    let head = head.into_iter().fold(0, |all, pair| all | copy(pair));
    let opcode = layout::OPCODE.get(compact);
    let alu = Alu::from_code(opcode);
    if opcode == layout::opcode::DPAS || alu.is_some_and(|op| op.sources() == 3) {
        return Ok(head
            | tables.ternary_control.entry(compact)
            | tables.ternary_sources.entry(compact)
            | tables.ternary_subregisters.entry(compact)
            | copy(SRC1_NUMBER)
            | copy(SRC2_NUMBER));
    }
    if alu.is_none() && opcode != layout::opcode::SYNC {
        return Err(Violation("this opcode has no compact form"));
    }
    let bits = head
        | tables.control.entry(compact)
        | tables.types.entry(compact)
        | tables.subregisters.entry(compact)
        | tables.src0.entry(compact);
    let Some(source) = layout::SOURCES.iter().find(|source| source.is_imm.get(bits) == 1) else {
        return Ok(bits | tables.src1.entry(compact) | copy(SRC1_NUMBER));
    };
    let ty = layout::type_from_code(source.ty.get(bits), true);
    let ty = ty.ok_or(Violation("unknown operand type"))?;
    let immediate = expand_immediate(IMMEDIATE.get(compact), ty);
    Ok(bits & !layout::IMM32.mask() | layout::IMM32.put(immediate.into()))
}
