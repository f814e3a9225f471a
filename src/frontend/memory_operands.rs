//! The optional operands of loads, stores and copies.

use spirv::MemoryAccess;

use super::reader::Id;

#[derive(Clone, Copy)]
pub(crate) struct MemoryOperands {
    pub is_volatile: bool,
    pub align: Option<u32>,
    /// The list of the alias scopes that the access is in.
    pub within: Option<Id>,
    /// The list of those that it is apart from.
    pub apart: Option<Id>,
}

impl MemoryOperands {
    /// Takes a mask and its operands from the front of `words`.
    pub fn read(words: &mut &[u32]) -> Self {
        let flags = MemoryAccess::from_bits_truncate(words.split_off_first().map_or(0, |&it| it));
        let [align, _, _, within, apart] = [
            MemoryAccess::ALIGNED,
            MemoryAccess::MAKE_POINTER_AVAILABLE,
            MemoryAccess::MAKE_POINTER_VISIBLE,
            MemoryAccess::ALIAS_SCOPE_INTEL_MASK,
            MemoryAccess::NO_ALIAS_INTEL_MASK,
        ]
        .map(|flag| flags.contains(flag).then(|| words.split_off_first().copied()).flatten());
        let coherent = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
        let is_volatile = flags.intersects(MemoryAccess::VOLATILE | coherent);
        Self { is_volatile, align: align.filter(|align| align.is_power_of_two()), within, apart }
    }
}
