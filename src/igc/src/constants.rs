//! Specialisation constants, as drivers give them: bits, for one module of a link at a time.

use spirv::{Decoration, Op};

const HEADER_WORDS: usize = 5;

/// Ids and values.
pub type Constants = Vec<(u32, u64)>;

pub fn pairs(ids: &[u8], values: &[u8]) -> Constants {
    let ids = ids.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    ids.zip(values.as_chunks().0.iter().copied().map(u64::from_le_bytes)).collect()
}

/// The module with these values for its defaults. Damage is left for the compiler to find.
pub fn specialize(module: &[u8], constants: &Constants) -> Vec<u8> {
    let (words, tail) = module.as_chunks();
    let is_swapped = module.starts_with(&spirv::MAGIC_NUMBER.to_be_bytes());
    let read = if is_swapped { u32::from_be_bytes } else { u32::from_le_bytes };
    let mut words: Vec<u32> = words.iter().copied().map(read).collect();
    let mut chosen = std::collections::HashMap::new();
    let mut rest = words.get_mut(HEADER_WORDS..).unwrap_or_default();
    while let Some(count @ 1..) = rest.first().map(|first| (first >> 16) as usize)
        && let Some([first, operands @ ..]) = rest.split_off_mut(..count)
    {
        match (Op::from_u32(*first & 0xFFFF), operands) {
            (Some(Op::Function), _) => break,
            (Some(Op::Decorate), &mut [result, decoration, id])
                if decoration == Decoration::SpecId as u32 =>
            {
                chosen.extend(constants.iter().find(|it| it.0 == id).map(|it| (result, it.1)));
            }
            (Some(Op::SpecConstantTrue | Op::SpecConstantFalse), [_, result]) => {
                if let Some(&value) = chosen.get(result) {
                    let op =
                        if value as u8 != 0 { Op::SpecConstantTrue } else { Op::SpecConstantFalse };
                    *first = *first & !0xFFFF | op as u32;
                }
            }
            (Some(Op::SpecConstant), [_, result, default @ ..]) => {
                let halves =
                    chosen.get(result).into_iter().flat_map(|&it| [it as u32, (it >> 32) as u32]);
                default.iter_mut().zip(halves).for_each(|(word, half)| *word = half);
            }
            _ => {}
        }
    }
    words.into_iter().flat_map(u32::to_le_bytes).chain(tail.iter().copied()).collect()
}
