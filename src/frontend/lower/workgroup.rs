//! Where an entry point's variables lie in local memory. Its subroutines share the layout.

use rustc_hash::FxHashMap;
use spirv::Decoration;
use std::ops::Range;

use crate::frontend::globals::{Global, GlobalRef};
use crate::frontend::module::Spirv;
use crate::frontend::problem::{Problem, Result, fail};
use crate::frontend::reader::Id;
use crate::limits;

#[derive(Default)]
pub(super) struct Workgroup {
    pub bytes: u32,
    /// What starts as zeros.
    pub zeroed: Vec<Range<u32>>,
    /// Where work-group operations exchange values.
    pub exchange: Option<u32>,
    offsets: FxHashMap<Id, u32>,
    /// Whether the variables so far are blocks, which all lie at offset 0.
    has_blocks: Option<bool>,
}

impl Workgroup {
    /// The variable's offset, which it gets on first use.
    pub fn place(&mut self, module: &Spirv, global: GlobalRef) -> Result<u32> {
        let Global { id, pointee, initializer, .. } = module.variables[global];
        if let Some(&start) = self.offsets.get(&id) {
            return Ok(start);
        }
        let size = module.types[pointee].size.next_multiple_of(4);
        let is_block = module.annotated(module.types[pointee].id).has(Decoration::Block);
        if *self.has_blocks.get_or_insert(is_block) != is_block {
            fail!("some workgroup variables are blocks and some are not");
        }
        let start = if is_block { 0 } else { self.bytes };
        let start = self.reserve(start.next_multiple_of(module.alignment(id, pointee)), size)?;
        let zeroed = match initializer {
            Some(_) => size,
            None if is_block => size.min(module.zeroed_block_bytes),
            None => 0,
        };
        self.zeroed.extend((zeroed != 0).then_some(start..start + zeroed));
        self.offsets.insert(id, start);
        Ok(start)
    }

    pub fn allocate(&mut self, size: u32, align: u32) -> Result<u32> {
        self.reserve(self.bytes.next_multiple_of(align), size)
    }

    fn reserve(&mut self, start: u32, size: u32) -> Result<u32> {
        if u64::from(start) + u64::from(size) > limits::LOCAL_BYTES {
            return Err(Problem::limit("the size in bytes of local memory", limits::LOCAL_BYTES));
        }
        self.bytes = self.bytes.max(start + size);
        Ok(start)
    }
}
