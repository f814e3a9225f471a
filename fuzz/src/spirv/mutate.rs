//! Changes to a module's words.

use arbitrary::{Result, Unstructured};
use spirv::Op;

const HEADER_WORDS: usize = 5;
const OPCODE_MASK: u32 = 0xffff;
const EDGES: [u32; 9] = [0, 1, 31, 32, 64, 1 << 16, (1 << 31) - 1, 1 << 31, u32::MAX];

/// Opcodes that take the same operands.
const SIBLINGS: [(Op, Op); 7] = [
    (Op::IAdd, Op::SMod),
    (Op::IEqual, Op::SLessThanEqual),
    (Op::FOrdEqual, Op::FUnordGreaterThanEqual),
    (Op::ShiftRightLogical, Op::BitwiseAnd),
    (Op::LogicalEqual, Op::LogicalAnd),
    (Op::AtomicIAdd, Op::AtomicXor),
    (Op::IsNan, Op::SignBitSet),
];

/// Changes a constant's value, or an opcode for a sibling. The module mostly stays valid, so the
/// compiler meets what no generator writes: wild indices, shifts and sizes.
pub fn gently(bytes: &mut [u8], input: &mut Unstructured) -> Result<()> {
    let words = bytes.as_chunks_mut::<4>().0;
    let (mut at, mut changes) = (HEADER_WORDS, Vec::new());
    let (edge, choice) = (*input.choose(&EDGES)?, u32::from(input.arbitrary::<u8>()?));
    while let Some(first) = words.get(at).copied().map(u32::from_le_bytes) {
        let (opcode, length) = (first & OPCODE_MASK, (first >> 16).max(1) as usize);
        if opcode == Op::Constant as u32 {
            changes.push((at + length - 1, edge));
        }
        for (low, high) in SIBLINGS.map(|(low, high)| (low as u32, high as u32)) {
            if (low..=high).contains(&opcode) {
                changes.push((at, first - opcode + low + choice % (high - low + 1)));
            }
        }
        at += length;
    }
    let &(at, word) = input.choose(&changes)?;
    words[at] = word.to_le_bytes();
    Ok(())
}

/// Damages any word, or cuts the module short.
pub fn blindly(bytes: &mut Vec<u8>, input: &mut Unstructured) -> Result<()> {
    let words = bytes.as_chunks_mut::<4>().0;
    // Most of what can go wrong lies towards the end, in the functions.
    let at = input.choose_index(words.len())?.max(input.choose_index(words.len())?);
    let (old, other) = (
        u32::from_le_bytes(words[at]),
        u32::from_le_bytes(words[input.choose_index(words.len())?]),
    );
    words[at] = match input.int_in_range(0..=9)? {
        0..=4 => old.wrapping_add_signed(input.int_in_range(-4..=4)?),
        5 | 6 => old & 0xffff_0000 | other & 0xffff,
        7 => *input.choose(&[0, 1 << 16, 1 << 31, u32::MAX])?,
        8 => old ^ 1 << input.int_in_range(0..=31)?,
        _ => {
            bytes.truncate(at * 4);
            return Ok(());
        }
    }
    .to_le_bytes();
    Ok(())
}
