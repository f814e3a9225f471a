//! What a batch can reach: objects, or parts of them, at addresses of the GPU's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use crate::object::Object;

pub const ADDRESS_BITS: u32 = 48;

/// Bytes of an object.
#[derive(Clone)]
pub struct Part {
    pub object: Arc<Object>,
    pub offset: u64,
    pub size: u64,
}

impl Part {
    pub fn whole(object: Arc<Object>) -> Self {
        Self { offset: 0, size: object.size, object }
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        self.object.words().ok()?.get(self.offset as usize / 4..)?.get(..self.size as usize / 4)
    }
}

#[derive(Default)]
pub struct AddressSpace(BTreeMap<u64, Part>);

impl AddressSpace {
    /// Replaces what was there.
    pub fn bind(&mut self, address: u64, part: Part) {
        self.unbind(address, part.size);
        self.0.insert(address % (1 << ADDRESS_BITS), part);
    }

    pub fn unbind(&mut self, address: u64, size: u64) {
        let start = address % (1 << ADDRESS_BITS);
        let end = start.saturating_add(size);
        while let Some((&at, part)) = self.0.range(..end).next_back()
            && at + part.size > start.max(at)
            && size > 0
        {
            let part = part.clone();
            self.0.remove(&at);
            if at < start {
                self.0.insert(at, Part { size: start - at, ..part.clone() });
            }
            if let Some(size @ 1..) = (at + part.size).checked_sub(end) {
                self.0.insert(end, Part { offset: part.offset + (end - at), size, ..part });
            }
        }
    }

    pub fn holds(&self, object: &Arc<Object>) -> bool {
        self.0.values().any(|part| Arc::ptr_eq(&part.object, object))
    }

    /// Without what the program has unmapped.
    pub fn mapped(&self) -> impl Iterator<Item = (u64, &[AtomicU32])> {
        self.0.iter().filter_map(|(&at, part)| Some((at, part.words()?)))
    }
}

#[test]
fn a_hole_leaves_both_ends() -> Result<(), crate::user::Errno> {
    let object = Arc::new(crate::object::Arena::new()?.allocate(0x4000)?);
    object.words()?[0xC00].store(7, std::sync::atomic::Ordering::Relaxed);
    let mut space = AddressSpace::default();
    space.bind(0xFFFF_8000_0001_0000, Part::whole(object));
    space.unbind(0x8000_0001_1000, 0x2000);
    let first = |words: &[AtomicU32]| words[0].load(std::sync::atomic::Ordering::Relaxed);
    let left: Vec<_> =
        space.mapped().map(|(at, words)| (at as u32, words.len(), first(words))).collect();
    assert_eq!(left, [(0x1_0000, 0x400, 0), (0x1_3000, 0x400, 7)]);
    Ok(())
}
