//! Whether the memory still holds what a load would have read, when its value is used.

use genlift_dialect::Space;
use genlift_legalize::{AddressSpaces, AliasHook, Location};
use rustc_hash::FxHashSet;

use super::MAX_IN_REGISTERS;
use crate::frontend::lower::Lowerer;
use crate::frontend::lower::pointers::{Base, Pointer};
use crate::frontend::reader::Id;
use crate::frontend::types::TypeRef;

/// When a large value was loaded or joined.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    id: Id,
    origin: Origin,
    writes: u32,
    loops: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Origin {
    Load(Space),
    /// The value is in the slot of a [join](super::joins), which nothing writes while it lives.
    Join(TypeRef),
}

/// An index into `Bulk::moments`.
#[derive(Clone, Copy)]
pub(in crate::frontend::lower) struct MomentRef(u32);

/// The loads from one space whose uses the next trip of a loop repeats.
pub(super) struct Repeated {
    space: Space,
    loads: Vec<Id>,
    /// How many writes came before the first of those uses.
    writes: u32,
}

/// What walks have found out about the loads of large values.
#[derive(Default)]
pub(in crate::frontend::lower) struct Loads {
    /// Used after the memory may have changed.
    pub(super) outlasting: FxHashSet<Id>,
    /// Indexed or stored. If such a value is read at its load, that is into private memory. Any
    /// other is read into scalars, of which the unused cost nothing in the end.
    pub(super) needing_memory: FxHashSet<Id>,
    /// Passed in a variable that the callee writes.
    overwritten: FxHashSet<Id>,
}

impl Loads {
    pub fn could_all_wait(&self) -> bool {
        self.outlasting.is_empty() && self.overwritten.is_empty()
    }

    pub fn learn(&mut self, more: Self) {
        self.outlasting.extend(more.outlasting);
        self.needing_memory.extend(more.needing_memory);
        self.overwritten.extend(more.overwritten);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::frontend::lower) enum Use {
    Scalars,
    /// A load at a constant place, through a variable that names the value.
    Cell,
    Memory,
}

impl Lowerer<'_, '_> {
    /// `pointer`, for what it holds now, which is the value `id`.
    pub(super) fn with_origin(&mut self, id: Id, origin: Origin, pointer: Pointer) -> Pointer {
        let moment = Some(MomentRef(self.bulk.moments.len() as u32));
        self.bulk.moments.push(Moment {
            id,
            origin,
            writes: self.e.writes.borrow().count,
            loops: self.bulk.loops,
        });
        Pointer { moment, ..pointer }
    }

    /// Whether `variable`, which is a `ty`, can be a name for the `place` of the value that it is given.
    pub(in crate::frontend::lower) fn can_name(
        &self,
        variable: Id,
        ty: TypeRef,
        place: Pointer,
    ) -> bool {
        let (locals, overwritten) = (&self.frame.cfg.locals, &self.in_memory.loads.overwritten);
        match place.moment {
            None => locals.is_copy(variable) && place.pointee == ty,
            Some(MomentRef(index)) => {
                let is_only_read = !overwritten.contains(&self.bulk.moments[index as usize].id);
                locals.is_copy(variable) || locals.is_argument(variable) && is_only_read
            }
        }
    }

    /// Whether `part` is too little of a join to be worth the copy of it all.
    pub(super) fn is_minor_part_of_join(&self, part: Pointer) -> bool {
        let origin = part.moment.map(|it| self.bulk.moments[it.0 as usize].origin);
        matches!(origin, Some(Origin::Join(ty)) if self.ty(part.pointee).leaves < self.ty(ty).leaves / 4)
    }

    /// A write through such a name condemns the walk.
    #[inline]
    pub(in crate::frontend::lower) fn note_write(&mut self, target: Pointer) {
        if let Some(MomentRef(index)) = target.moment {
            self.bulk.loads.overwritten.insert(self.bulk.moments[index as usize].id);
        }
    }

    /// Notes that the memory is read now, for the sake of a load at `pointer.moment`.
    pub(in crate::frontend::lower) fn read_late(&mut self, pointer: Pointer, how: Use) {
        let Some(MomentRef(index)) = pointer.moment else { return };
        let Moment { id, origin, writes, loops } = self.bulk.moments[index as usize];
        let needs_memory = match (how, origin) {
            (Use::Cell, Origin::Join(ty)) => !self.is_promotable(ty),
            _ => how != Use::Scalars,
        };
        self.bulk.loads.needing_memory.extend(needs_memory.then_some(id));
        let is_repeated = loops != self.bulk.loops && self.frame.is_in_loop();
        let Origin::Load(space) = origin else {
            let is_large = self.ty(pointer.pointee).leaves > MAX_IN_REGISTERS;
            self.bulk.joins.taken_apart.extend((is_large && !needs_memory).then_some(id));
            if let Base::Stack(slot) = pointer.base {
                self.bulk.joins.lives.read(slot, is_repeated);
            }
            return;
        };
        if self.has_changed(space, writes) {
            self.bulk.loads.outlasting.insert(id);
        } else if is_repeated {
            let (repeated, writes) = (&mut self.bulk.repeated, self.e.writes.borrow().count);
            match repeated.iter_mut().find(|it| it.space == space) {
                Some(known) => known.loads.push(id),
                None => repeated.push(Repeated { space, loads: vec![id], writes }),
            }
        }
    }

    /// A write later in a loop comes before the next trip's uses.
    #[inline]
    pub(in crate::frontend::lower) fn check_repeated_reads(&mut self) {
        for index in (0..self.bulk.repeated.len()).rev() {
            let Repeated { space, writes, .. } = self.bulk.repeated[index];
            if self.has_changed(space, writes) {
                self.bulk.loads.outlasting.extend(self.bulk.repeated.swap_remove(index).loads);
            } else if !self.frame.is_in_loop() {
                self.bulk.repeated.swap_remove(index);
            }
        }
    }

    /// Whether `space` may have changed after the first `writes`.
    fn has_changed(&mut self, space: Space, writes: u32) -> bool {
        let latest = &self.e.writes.borrow().latest;
        let mut since = latest.iter().filter(|&&(_, number)| number > writes);
        since.any(|&(written, _)| match (written, space) {
            (Some(written), _) => self.may_overlap(written, space),
            // A barrier or a call reaches a uniform buffer only through another resource.
            (None, Space::Uniform(binding)) => self.may_overlap(Space::Storage(binding), space),
            (None, _) => true,
        })
    }

    /// An answer that rests on the promise of distinct resources is noted in the interface.
    pub(super) fn may_overlap(&mut self, a: Space, b: Space) -> bool {
        let ask = |resources: AddressSpaces| {
            resources.may_alias(&self.interface, Location::new(a), Location::new(b))
        };
        let (answer, unpromised) = (ask(self.resources), ask(AddressSpaces::new(false)));
        self.interface.counts_on_distinct |= answer != unpromised;
        answer
    }
}
