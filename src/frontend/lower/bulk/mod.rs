//! A shader's large arrays and structures, which stay in memory and are copied in loops.
//!
//! Loading one only notes where it is. That holds until the memory may be written. A walk that
//! finds a later use starts again, and then reads the value at its load after all.

mod assembly;
mod copy;
mod joins;
mod moments;
mod sharing;

pub(super) use assembly::Assembly;
pub(super) use joins::ScalarJoins;
pub(super) use moments::{Loads, MomentRef, Use};

use genlift_dialect::Space;
use spirv::StorageClass;

use super::Lowerer;
use super::emit::Values;
use super::memory::NATURAL;
use super::pointers::{Base, Pointer};
use super::values::Val;
use crate::frontend::problem::{Result, well_typed};
use crate::frontend::reader::Id;
use crate::frontend::types::{Kind, Matrices, TypeRef};

use joins::Joins;
use moments::{Moment, Origin, Repeated};

/// A value with more leaves than this is not worth reading whole for the sake of a part.
const MAX_SCALARISED: u32 = 64;
/// One with no more than this is never given a stack slot, which it would hold for the whole kernel.
const MAX_IN_REGISTERS: u32 = 256;
/// No scalar needs more.
const WIDEST_ALIGN: u32 = 8;

#[derive(Default)]
pub(super) struct Bulk {
    moments: Vec<Moment>,
    /// How many loops the walk has entered.
    pub loops: u32,
    repeated: Vec<Repeated>,
    pub assemblies: Vec<Assembly>,
    pub joins: Joins,
    pub loads: Loads,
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
            self.with_origin(id, Origin::Load(pointer.space()), pointer)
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

    pub(super) fn stored_leaves(&mut self, source: Pointer) -> Result<Values> {
        self.read_late(source, Use::Scalars);
        self.load_whole(source, NATURAL)
    }

    pub(super) fn extract_stored(&mut self, whole: Pointer, indices: &[u32]) -> Result<Val> {
        let part = indices.iter().try_fold(whole, |whole, &index| self.part_of(whole, index))?;
        if self.is_bulk(part.pointee) && !self.is_minor_part_of_join(part) {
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
        self.read_late(source, Use::Memory);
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
}
