//! A shader's large arrays and structures, which stay in memory and are copied in loops.
//!
//! Loading one only notes where it is. That holds until the memory may be written. A walk that
//! finds a later use starts again, and then reads the value at its load after all.

use cranelift_codegen::ir::Value;
use genlift_dialect::build::Build;
use genlift_dialect::{Intrinsic, Space, UnrollHint};
use genlift_legalize::{AddressSpaces, AliasHook, Location};
use rustc_hash::FxHashSet;
use spirv::StorageClass;
use std::rc::Rc;

use super::Lowerer;
use super::emit::Values;
use super::memory::NATURAL;
use super::pointers::{Base, Pointer};
use super::values::Val;
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::Id;
use crate::frontend::types::{Kind, Leaves, Matrices, TypeRef};

/// A value with more leaves than this is not worth reading whole for the sake of a part.
const MAX_SCALARISED: u32 = 64;
/// One with no more than this is never given a stack slot, which it would hold for the whole kernel.
const MAX_IN_REGISTERS: u32 = 256;
/// A call's result gets a slot only if that and the callee's fit well within a lane's private memory.
const MAX_KEPT_BYTES: u32 = 12 << 10;
/// The leaves that a trip of a loop copies, and the most that are copied without a loop.
const TRIP_LEAVES: u32 = 16;
const MAX_UNROLLED: u32 = 64;
/// Unrolling could bring no more than this into a lane's registers.
const REGISTER_BYTES: u32 = 1024;
/// No scalar needs more.
const WIDEST_ALIGN: u32 = 8;

/// When a large value was loaded.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    load: Id,
    space: Space,
    writes: u32,
    loops: u32,
}

/// An index into `Bulk::moments`.
#[derive(Clone, Copy)]
pub(super) struct MomentRef(u32);

/// A value that was built from parts, of which some are large.
#[derive(Clone)]
pub(super) struct Assembly {
    pub ty: TypeRef,
    pub parts: Rc<[Val]>,
    has_snapshot: bool,
    depth: u8,
}

/// The loads from one space whose uses the next trip of a loop repeats.
struct Repeated {
    space: Space,
    loads: Vec<Id>,
    /// How many writes came before the first of those uses.
    writes: u32,
}

#[derive(Default)]
pub(super) struct Bulk {
    moments: Vec<Moment>,
    /// How many loops the walk has entered.
    pub loops: u32,
    repeated: Vec<Repeated>,
    pub assemblies: Vec<Assembly>,
    has_kept_result: bool,
    pub loads: Loads,
}

/// What walks have found out about the loads of large values.
#[derive(Default)]
pub(super) struct Loads {
    /// Used after the memory may have changed.
    outlasting: FxHashSet<Id>,
    /// Indexed or stored. If such a value is read at its load, that is into private memory. Any
    /// other is read into scalars, of which the unused cost nothing in the end.
    needing_memory: FxHashSet<Id>,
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
pub(super) enum Use {
    AsScalars,
    AsMemory,
}

/// Whether an access that claims `align` may be taken apart by its scalars' own alignments.
fn is_natural(pointer: Pointer, align: u32) -> bool {
    align == NATURAL || align >= WIDEST_ALIGN || pointer.space() != Space::Global
}

impl Lowerer<'_, '_> {
    pub(super) fn is_bulk(&self, ty: TypeRef) -> bool {
        let ty = self.ty(ty);
        ty.leaves > MAX_SCALARISED
            && matches!(ty.matrices, Matrices::None)
            && !(self.module.is_kernel || self.module.has_odd_integers)
    }

    /// Whether what is at `pointer` is large, and can be read in parts and later.
    pub(super) fn can_stay(&self, pointer: Pointer, align: u32) -> bool {
        self.is_bulk(pointer.pointee)
            && matches!(pointer.base, Base::Stack(_) | Base::Memory(_) | Base::Element(..))
            && is_natural(pointer, align)
            && !pointer.volatile
    }

    /// The value of the load `id`, if it can stay in memory.
    pub(super) fn load_bulk(
        &mut self,
        id: Id,
        pointer: Pointer,
        align: u32,
    ) -> Result<Option<Val>> {
        if !self.can_stay(pointer, align) || self.in_memory.all {
            return Ok(None);
        }
        self.ty(pointer.pointee).value_leaves()?;
        let Loads { outlasting, needing_memory, .. } = &self.in_memory.loads;
        let source = if pointer.moment.is_some() {
            pointer
        } else if outlasting.contains(&id) {
            if !needing_memory.contains(&id) || self.ty(pointer.pointee).leaves <= MAX_IN_REGISTERS
            {
                return Ok(None);
            }
            self.snapshot(id, pointer)?
        } else {
            let moment = Some(MomentRef(self.bulk.moments.len() as u32));
            self.bulk.moments.push(Moment {
                load: id,
                space: pointer.space(),
                writes: self.e.writes.borrow().count,
                loops: self.bulk.loops,
            });
            Pointer { moment, ..pointer }
        };
        Ok(Some(self.add_stored(source)))
    }

    pub(super) fn add_stored(&mut self, source: Pointer) -> Val {
        self.pointers.push(source);
        Val::Stored(self.pointers.len() as u32 - 1)
    }

    /// A copy in the stack slot that `id` has.
    fn snapshot(&mut self, id: Id, source: Pointer) -> Result<Pointer> {
        let copy = self.stack_variable(id, (StorageClass::Function, source.pointee))?;
        let copy = Pointer { matrix: source.matrix, ..copy };
        self.copy_parts(copy, Some(source)).map(|()| copy)
    }

    /// A copy of a function's result in the stack slot that `call` has, or else its scalars. Only
    /// one call gets a slot, since spills share their room and slots do not.
    pub(super) fn keep_for_call(&mut self, call: Id, ty: TypeRef, value: Val) -> Result<Val> {
        let has_room = !std::mem::replace(&mut self.bulk.has_kept_result, true)
            && self.ty(ty).size <= MAX_KEPT_BYTES;
        if !has_room || self.callers.len() == 1 || self.frame.cfg.returns != 1 {
            let leaves = self.leaves_of(value)?;
            return Ok(self.add(&leaves));
        }
        let copy = self.stack_variable(call, (StorageClass::Function, ty))?;
        self.store(copy, value, NATURAL)?;
        Ok(self.add_stored(copy))
    }

    /// Whether `variable`, which is a `ty`, can be a name for the `place` of the value that it is given.
    pub(super) fn can_name(&self, variable: Id, ty: TypeRef, place: Pointer) -> bool {
        let (locals, overwritten) = (&self.frame.cfg.locals, &self.in_memory.loads.overwritten);
        match place.moment {
            None => locals.is_copy(variable) && place.pointee == ty,
            Some(MomentRef(index)) => {
                let is_only_read = !overwritten.contains(&self.bulk.moments[index as usize].load);
                locals.is_copy(variable) || locals.is_argument(variable) && is_only_read
            }
        }
    }

    /// A write through such a name condemns the walk.
    #[inline]
    pub(super) fn note_write(&mut self, target: Pointer) {
        if let Some(MomentRef(index)) = target.moment {
            self.bulk.loads.overwritten.insert(self.bulk.moments[index as usize].load);
        }
    }

    /// Notes that the memory is read now, for the sake of a load at `pointer.moment`.
    pub(super) fn read_late(&mut self, pointer: Pointer, how: Use) {
        let Some(MomentRef(index)) = pointer.moment else { return };
        let Moment { load, space, writes, loops } = self.bulk.moments[index as usize];
        self.bulk.loads.needing_memory.extend((how == Use::AsMemory).then_some(load));
        if self.has_changed(space, writes) {
            self.bulk.loads.outlasting.insert(load);
        } else if loops != self.bulk.loops && self.frame.is_in_loop() {
            let (repeated, writes) = (&mut self.bulk.repeated, self.e.writes.borrow().count);
            match repeated.iter_mut().find(|it| it.space == space) {
                Some(known) => known.loads.push(load),
                None => repeated.push(Repeated { space, loads: vec![load], writes }),
            }
        }
    }

    /// A write later in a loop comes before the next trip's uses.
    #[inline]
    pub(super) fn check_repeated_reads(&mut self) {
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
    fn may_overlap(&mut self, a: Space, b: Space) -> bool {
        let ask = |resources: AddressSpaces| {
            resources.may_alias(&self.interface, Location::new(a), Location::new(b))
        };
        let (answer, unpromised) = (ask(self.resources), ask(AddressSpaces::new(false)));
        self.interface.counts_on_distinct |= answer != unpromised;
        answer
    }

    /// The value of a constructor, if some of its parts are large.
    pub(super) fn assemble(&mut self, ty: TypeRef, args: &[Id]) -> Result<Option<Val>> {
        if !self.is_bulk(ty) || args.len() != self.module.part_count(ty) {
            return Ok(None);
        }
        let typed = args.iter().map(|&arg| self.get(arg)).collect::<Result<Vec<_>>>()?;
        if !typed.iter().any(|it| matches!(it.1, Val::Stored(_) | Val::Zero(_) | Val::Assembled(_)))
        {
            return Ok(None);
        }
        self.ty(ty).value_leaves()?;
        for (index, &(own, _)) in (0..).zip(&typed) {
            // naga declares an array type again for an alias.
            self.check_alike(own, self.module.part(ty, index)?.0)?;
        }
        let parts: Rc<[Val]> = typed.into_iter().map(|(_, part)| part).collect();
        let has_snapshot = parts.iter().any(|&part| self.has_snapshot(part));
        let depth_of = |part: &Val| match *part {
            Val::Assembled(index) => self.bulk.assemblies[index as usize].depth,
            _ => 0,
        };
        // Copies that change the type could nest it deeper than any type is.
        let Some(depth) = parts.iter().map(depth_of).max().and_then(|it| it.checked_add(1)) else {
            return Ok(None);
        };
        self.bulk.assemblies.push(Assembly { ty, parts, has_snapshot, depth });
        Ok(Some(Val::Assembled(self.bulk.assemblies.len() as u32 - 1)))
    }

    /// Whether some of `value` is in a stack slot that its load fills each time that it runs.
    pub(super) fn has_snapshot(&self, value: Val) -> bool {
        match value {
            Val::Stored(index) => self.pointers[index as usize].moment.is_none(),
            Val::Assembled(index) => self.bulk.assemblies[index as usize].has_snapshot,
            _ => false,
        }
    }

    pub(super) fn assembled_leaves(&mut self, index: u32) -> Result<Values> {
        let mut leaves = Values::new();
        for &part in self.bulk.assemblies[index as usize].parts.clone().iter() {
            leaves.extend(self.leaves_of(part)?);
        }
        Ok(leaves)
    }

    pub(super) fn stored_leaves(&mut self, source: Pointer) -> Result<Values> {
        self.read_late(source, Use::AsScalars);
        self.load_leaves(source, &self.module.leaves(source.pointee, source.matrix)?, NATURAL)
    }

    pub(super) fn extract_stored(&mut self, whole: Pointer, indices: &[u32]) -> Result<Val> {
        let part = indices.iter().try_fold(whole, |whole, &index| self.part_of(whole, index))?;
        if self.is_bulk(part.pointee) {
            return Ok(self.add_stored(part));
        }
        let leaves = self.stored_leaves(part)?;
        Ok(self.add(&leaves))
    }

    fn part_of(&self, whole: Pointer, index: u32) -> Result<Pointer> {
        let pointee = self.module.part(whole.pointee, index)?.0;
        let (offset, matrix) = match &self.ty(whole.pointee).kind {
            Kind::Struct(members) => {
                (members[index as usize].offset, members[index as usize].matrix)
            }
            _ => {
                let (stride, matrix) = self.module.stride(whole.pointee, whole.matrix);
                (stride.wrapping_mul(index), matrix)
            }
        };
        Ok(Pointer { pointee, matrix, ..whole.offset(offset.into()) })
    }

    /// Stores a large value in a loop, if its target is memory.
    pub(super) fn store_bulk(&mut self, target: Pointer, value: Val, align: u32) -> Result<bool> {
        let source = match value {
            _ if matches!(target.base, Base::Variable(_)) || !is_natural(target, align) => {
                return Ok(false);
            }
            Val::Stored(index) => self.pointers[index as usize],
            Val::Zero(ty) => {
                self.check_alike(ty, target.pointee)?;
                return self.copy_parts(target, None).map(|()| true);
            }
            Val::Assembled(index) => {
                let Assembly { ty, parts, .. } = self.bulk.assemblies[index as usize].clone();
                self.check_alike(ty, target.pointee)?;
                well_typed(parts.len() == self.module.part_count(target.pointee))?;
                for (index, &part) in (0..).zip(&*parts) {
                    self.store(self.part_of(target, index)?, part, NATURAL)?;
                }
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.read_late(source, Use::AsMemory);
        // Buffers that may overlap may do so at any distance. In other memory, two values of one
        // type are the same or apart.
        let is_in_buffer = |it: Pointer| !matches!(it.space(), Space::Private | Space::Local);
        let are_in_buffers = is_in_buffer(source) && is_in_buffer(target);
        let source = match are_in_buffers && self.may_overlap(source.space(), target.space()) {
            true => self.snapshot(self.ty(source.pointee).id, source)?,
            false => source,
        };
        self.copy_parts(target, Some(source)).map(|()| true)
    }

    /// Refuses two types with different leaves.
    pub(super) fn check_alike(&mut self, a: TypeRef, b: TypeRef) -> Result<()> {
        if a == b {
            return Ok(());
        }
        self.variables.accesses += self.ty(a).leaves as usize;
        well_typed(self.leaf_types(a)? == self.leaf_types(b)?)
    }

    /// Copies between two layouts of one value, or writes zeros. Types nest 255 deep at most.
    fn copy_parts(&mut self, target: Pointer, source: Option<Pointer>) -> Result<()> {
        let (e, ty) = (self.e, self.ty(target.pointee));
        let parts = self.module.part_count(target.pointee) as u32;
        let is_alike = |it: Pointer| {
            let own = self.ty(it.pointee);
            self.module.part_count(it.pointee) as u32 == parts
                && matches!(own.kind, Kind::Struct(_)) == matches!(ty.kind, Kind::Struct(_))
        };
        if ty.value_leaves()? <= MAX_UNROLLED as usize || !source.is_none_or(is_alike) {
            return self.copy_elements(target, source, 1, [0; 2]);
        }
        let part = |this: &Self, index| -> Result<_> {
            Ok((
                this.part_of(target, index)?,
                source.map(|it| this.part_of(it, index)).transpose()?,
            ))
        };
        if parts == 1 || matches!(ty.kind, Kind::Struct(_)) {
            return (0..parts).try_for_each(|index| {
                let (target, source) = part(self, index)?;
                self.copy_parts(target, source)
            });
        }
        let strides = [target, source.unwrap_or(target)]
            .map(|it| self.module.stride(it.pointee, it.matrix).0);
        let (first, each) = (part(self, 0)?, (TRIP_LEAVES / (ty.leaves / parts)).max(1));
        let trip = |state: &[Value]| {
            let target = self.advance(first.0, state[0], strides[0].wrapping_mul(each));
            let source =
                first.1.map(|it| self.advance(it, state[0], strides[1].wrapping_mul(each)));
            match each {
                1 => self.copy_parts(target, source)?,
                _ => self.copy_elements(target, source, each, strides)?,
            }
            Ok(Values::from_slice(&[e.iadd(state[0], e.i32(1))]))
        };
        let goes_on = |state: &[Value]| {
            if ty.size > REGISTER_BYTES {
                e.call(Intrinsic::Unroll(UnrollHint::By(1)), &[], &[]);
            }
            e.ult(state[0], e.i32(parts / each))
        };
        e.repeat(&[e.i32(0)], goes_on, trip)?;
        let left = parts % each;
        if left != 0 {
            let (target, source) = part(self, parts - left)?;
            self.copy_elements(target, source, left, strides)?;
        }
        Ok(())
    }

    /// Copies `count` values, which lie at these strides in the target and the source.
    fn copy_elements(
        &mut self,
        target: Pointer,
        source: Option<Pointer>,
        count: u32,
        strides: [u32; 2],
    ) -> Result<()> {
        let module = self.module;
        let leaves = |pointer: Pointer, stride: u32| -> Result<Leaves, Problem> {
            let one = module.leaves(pointer.pointee, pointer.matrix)?;
            let at = |index: u32| {
                one.iter().map(move |it| (it.0.wrapping_add(index.wrapping_mul(stride)), it.1))
            };
            Ok((0..count).flat_map(at).collect())
        };
        let places = leaves(target, strides[0])?;
        let values = match source {
            Some(source) => self.load_leaves(source, &leaves(source, strides[1])?, NATURAL)?,
            None => places.iter().map(|leaf| self.zero_of(leaf.1)).collect(),
        };
        self.store_leaves(target, &places, &values, NATURAL)
    }
}
