//! Large values that arrive by one of several ways, or that outlive the call that made them.
//!
//! Each way copies its value into a stack slot, which is the join's own while the value
//! [lives](super::sharing). By then the value of an earlier trip has had its last use. That is not so
//! at a loop's header, whose phis therefore stay scalars.
//!
//! Every join starts with a slot. If the walk shows that scalars do better, it starts again.

use std::mem;

use cranelift_codegen::ir::Function;
use genlift_dialect::Stage;
use genlift_dialect::operands::used_stack_slots;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::StorageClass;

use super::MAX_IN_REGISTERS;
use super::moments::{Loads, Origin};
use super::sharing::Lives;
use crate::frontend::lower::Lowerer;
use crate::frontend::lower::memory::NATURAL;
use crate::frontend::lower::pointers::{Base, Pointer};
use crate::frontend::lower::values::Val;
use crate::frontend::problem::Result;
use crate::frontend::reader::Id;
use crate::frontend::types::TypeRef;

/// Nearly all of a lane in SIMD8. Past it scalars may still fit, if some of them fold.
const MAX_PRIVATE_BYTES: u64 = 28 << 10;

/// The joins that get no slot.
#[derive(Default)]
pub(in crate::frontend::lower) enum ScalarJoins {
    #[default]
    None,
    Some(FxHashSet<Id>),
    All,
}

/// The joins that have a slot in this walk. Each is known by the id of its phi or call.
#[derive(Default)]
pub(in crate::frontend::lower) struct Joins {
    /// Also by the serial number of the inlined call.
    slots: FxHashMap<(u32, Id), Pointer>,
    arrivals: Vec<Arrival>,
    pub(super) lives: Lives,
    /// Read as many scalars after all.
    pub(super) taken_apart: FxHashSet<Id>,
}

/// A copy into a join's slot.
struct Arrival {
    join: Id,
    value: Val,
    /// The loads and joins that it reads.
    sources: FxHashSet<Id>,
}

impl Joins {
    /// Adds what the copies read to the loads that need memory.
    pub fn note_sources(&self, loads: &mut Loads) {
        for Arrival { join, sources, .. } in self.arrivals.iter().rev() {
            if loads.needing_memory.contains(join) {
                loads.needing_memory.extend(sources);
            }
        }
    }

    /// Shares the slots in `func`. Answers what to try next, if what was `tried` is not good enough.
    pub fn settle(
        self,
        tried: &ScalarJoins,
        loads: &Loads,
        func: &mut Function,
    ) -> Option<ScalarJoins> {
        if self.slots.is_empty() {
            return None;
        }
        let wasted = self.wasted(loads);
        self.lives.share(func);
        match tried {
            _ if wasted.is_empty() && private_bytes(func) <= MAX_PRIVATE_BYTES => None,
            ScalarJoins::None if !wasted.is_empty() => Some(ScalarJoins::Some(wasted)),
            _ => Some(ScalarJoins::All),
        }
    }

    /// The joins whose slots save nothing. A slot must take a value from memory and give it as
    /// memory. Scalars are stored one by one, which is no loss only if one way brings them.
    fn wasted(&self, loads: &Loads) -> FxHashSet<Id> {
        let (mut from_memory, mut from_scalars) = (FxHashSet::default(), FxHashSet::default());
        let mut wasted = self.taken_apart.clone();
        for &Arrival { join, value, .. } in &self.arrivals {
            match value {
                Val::Stored(_) | Val::Assembled(_) => _ = from_memory.insert(join),
                Val::Leaves { .. } if !from_scalars.insert(join) => _ = wasted.insert(join),
                _ => {}
            }
        }
        let is_idle = |id: &Id| !(from_memory.contains(id) && loads.needing_memory.contains(id));
        wasted.extend(self.slots.keys().map(|key| key.1).filter(is_idle));
        wasted
    }
}

/// A variable that only names a value has a slot too, which does not count.
fn private_bytes(func: &Function) -> u64 {
    let used = used_stack_slots(func, func.layout.blocks());
    used.iter().map(|slot| u64::from(func.sized_stack_slots[slot].size)).sum()
}

impl Lowerer<'_, '_> {
    /// Whether `join`, which is a `ty`, has a slot or is scalars. A ray-tracing stage has few bytes
    /// for its slots, and keeps them across its calls.
    pub(in crate::frontend::lower) fn has_slot(&self, join: Id, ty: TypeRef) -> bool {
        self.ty(ty).leaves > MAX_IN_REGISTERS
            && self.is_bulk(ty)
            && self.interface.stage == Stage::Compute
            && !self.in_memory.all
            && match &self.in_memory.scalar_joins {
                ScalarJoins::None => true,
                ScalarJoins::Some(joins) => !joins.contains(&join),
                ScalarJoins::All => false,
            }
    }

    /// The slot of a phi of the call at hand, or of its result.
    fn slot_of(&mut self, join: Id, ty: TypeRef) -> Pointer {
        let key = (self.frame.serial, join);
        if let Some(&slot) = self.bulk.joins.slots.get(&key) {
            return slot;
        }
        let align = self.module.alignment(join, ty);
        let base = Base::Stack(self.uncounted_slot(self.ty(ty).size, align));
        let slot = Pointer::new(base, (StorageClass::Function, ty), align);
        let slot = self.with_origin(join, Origin::Join(ty), slot);
        self.bulk.joins.slots.insert(key, slot);
        slot
    }

    /// The value of a join that has a slot.
    pub(in crate::frontend::lower) fn value_of_join(&mut self, join: Id, ty: TypeRef) -> Val {
        let slot = self.slot_of(join, ty);
        self.add_stored(slot)
    }

    /// Copies `value` into the slot of `join`.
    pub(in crate::frontend::lower) fn arrive(
        &mut self,
        join: Id,
        ty: TypeRef,
        value: Val,
    ) -> Result<()> {
        let (slot, value) = (self.slot_of(join, ty), self.conform(ty, value)?);
        if let Base::Stack(slot) = slot.base {
            self.bulk.joins.lives.write(slot, self.frame.is_in_loop());
        }
        let needed = mem::take(&mut self.bulk.loads.needing_memory);
        let stored = self.store(Pointer { moment: None, ..slot }, value, NATURAL);
        let sources = mem::replace(&mut self.bulk.loads.needing_memory, needed);
        self.bulk.joins.arrivals.push(Arrival { join, value, sources });
        stored
    }
}
