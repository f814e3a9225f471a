//! A shader's large arrays and structures, which stay in memory and are copied in loops.
//!
//! Loading one only notes where it is. That holds until the memory may be written. A walk that
//! finds a later use starts again, and then reads the value at its load after all.

use cranelift_codegen::ir::Value;
use genlift_dialect::build::Build;
use genlift_dialect::{Intrinsic, Space, UnrollHint};
use rustc_hash::FxHashSet;
use spirv::StorageClass;

use super::Lowerer;
use super::emit::{Values, Writes};
use super::memory::NATURAL;
use super::pointers::{Base, Pointer};
use super::values::Val;
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::Id;
use crate::frontend::types::{Kind, Leaves, Matrices, TypeRef};

/// A value with more leaves than this would not stay in registers.
const MAX_SCALARISED: u32 = 256;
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
    region: Region,
    writes: Writes,
    loops: u32,
}

/// An index into `Bulk::moments`.
#[derive(Clone, Copy)]
pub(super) struct MomentRef(u32);

#[derive(Clone, Copy, PartialEq)]
enum Region {
    Private,
    Shared,
}

impl Region {
    fn has_changed(self, then: Writes, now: Writes) -> bool {
        match self {
            Self::Private => then.private != now.private,
            Self::Shared => then.shared != now.shared,
        }
    }
}

#[derive(Default)]
pub(super) struct Bulk {
    moments: Vec<Moment>,
    /// How many loops the walk has entered.
    pub loops: u32,
    /// By region, the uses that the next trip of a loop repeats, and the writes before them.
    repeated: [(Vec<Id>, Writes); 2],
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
}

impl Loads {
    pub fn could_all_wait(&self) -> bool {
        self.outlasting.is_empty()
    }

    pub fn learn(&mut self, more: Self) {
        self.outlasting.extend(more.outlasting);
        self.needing_memory.extend(more.needing_memory);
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
        let Loads { outlasting, needing_memory } = &self.in_memory.loads;
        let source = if pointer.moment.is_some() {
            pointer
        } else if outlasting.contains(&id) {
            if !needing_memory.contains(&id) {
                return Ok(None);
            }
            self.snapshot(id, pointer)?
        } else {
            let region =
                if pointer.space() == Space::Private { Region::Private } else { Region::Shared };
            let moment = Some(MomentRef(self.bulk.moments.len() as u32));
            self.bulk.moments.push(Moment {
                load: id,
                region,
                writes: self.e.writes.get(),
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

    /// Notes that the memory is read now, for the sake of a load at `pointer.moment`.
    pub(super) fn read_late(&mut self, pointer: Pointer, how: Use) {
        let Some(MomentRef(index)) = pointer.moment else { return };
        let (Moment { load, region, writes, loops }, now) =
            (self.bulk.moments[index as usize], self.e.writes.get());
        self.bulk.loads.needing_memory.extend((how == Use::AsMemory).then_some(load));
        if region.has_changed(writes, now) {
            self.bulk.loads.outlasting.insert(load);
        } else if loops != self.bulk.loops && self.frame.is_in_loop() {
            let (uses, before) = &mut self.bulk.repeated[region as usize];
            *before = if uses.is_empty() { now } else { *before };
            uses.push(load);
        }
    }

    /// A write later in a loop comes before the next trip's uses.
    #[inline]
    pub(super) fn check_repeated_reads(&mut self) {
        for region in [Region::Private, Region::Shared] {
            let (uses, before) = &mut self.bulk.repeated[region as usize];
            if uses.is_empty() {
                continue;
            }
            if region.has_changed(*before, self.e.writes.get()) {
                self.bulk.loads.outlasting.extend(uses.drain(..));
            } else if !self.frame.is_in_loop() {
                uses.clear();
            }
        }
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
            _ => return Ok(false),
        };
        self.read_late(source, Use::AsMemory);
        // Two buffers may be views of one, at any distance. In other memory, two values of one
        // type are the same or apart.
        let is_in_buffer = |it: Pointer| !matches!(it.space(), Space::Private | Space::Local);
        let source = match is_in_buffer(source) && is_in_buffer(target) {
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
