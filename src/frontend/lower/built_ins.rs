//! A work-item's place in the dispatch.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::I32;
use genlift_dialect::build::Build;
use genlift_dialect::{Axis, Builtin, Input};
use spirv::BuiltIn;

use super::Lowerer;
use super::emit::Values;
use super::pointers::Pointer;
use crate::frontend::globals::Home;
use crate::frontend::module::Def;
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::Id;
use crate::frontend::types::TypeRef;

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

impl Lowerer<'_, '_> {
    /// One of the dialect's built-ins, or the constant that a fixed size makes of it.
    pub(super) fn built_in(&mut self, built_in: Builtin) -> Value {
        match (built_in, self.interface.local_size, self.interface.subgroup_size) {
            // An OpenCL kernel's last group may be smaller, depending on how it is built.
            (Builtin::LocalSize(axis), Some(size), _) if !self.module.is_kernel => {
                self.e.i32(size[axis as usize])
            }
            (Builtin::EnqueuedLocalSize(axis), Some(size), _) => self.e.i32(size[axis as usize]),
            (Builtin::LocalId(axis), Some(size), _) if size[axis as usize] == 1 => self.e.i32(0),
            (Builtin::SubgroupSize, _, Some(size)) => self.e.i32(size),
            _ => self.input(Input::Builtin(built_in), I32),
        }
    }

    fn per_axis(&mut self, built_in: fn(Axis) -> Builtin) -> [Value; 3] {
        AXES.map(|axis| self.built_in(built_in(axis)))
    }

    /// The index of the work-item at `position` in its group.
    pub(super) fn linear_index(&mut self, [x, y, z]: [Value; 3]) -> Value {
        let (e, [width, height, _]) = (self.e, self.per_axis(Builtin::LocalSize));
        e.iadd(e.imul(e.iadd(e.imul(z, height), y), width), x)
    }

    pub(super) fn local_index(&mut self) -> Value {
        let position = self.per_axis(Builtin::LocalId);
        self.linear_index(position)
    }

    pub(super) fn group_size(&mut self) -> Value {
        let [x, y, z] = self.per_axis(Builtin::LocalSize);
        self.e.imul(self.e.imul(x, y), z)
    }

    fn subgroups_for(&mut self, work_items: Value) -> Value {
        let (e, size) = (self.e, self.built_in(Builtin::SubgroupSize));
        e.iadd(e.ushr(e.isub(work_items, e.i32(1)), e.ctz(size)), e.i32(1))
    }

    pub(super) fn subgroup_id(&mut self) -> Value {
        self.built_in(Builtin::SubgroupId)
    }

    pub(super) fn subgroup_count(&mut self) -> Value {
        let work_items = self.group_size();
        self.subgroups_for(work_items)
    }

    /// A bit for each lane of a full subgroup.
    pub(super) fn all_lanes(&mut self) -> Value {
        let (e, size) = (self.e, self.built_in(Builtin::SubgroupSize));
        e.ushr(e.i32(u32::MAX), e.isub(e.i32(32), size))
    }

    pub(super) fn lane_mask(&mut self, which: BuiltIn) -> Value {
        let (e, lane) = (self.e, self.built_in(Builtin::SubgroupLane));
        let own = e.shl(e.i32(1), lane);
        let below = e.isub(own, e.i32(1));
        match which {
            BuiltIn::SubgroupLtMask => below,
            BuiltIn::SubgroupLeMask => e.or(below, own),
            BuiltIn::SubgroupGeMask => e.xor(self.all_lanes(), below),
            BuiltIn::SubgroupGtMask => e.xor(self.all_lanes(), e.or(below, own)),
            _ => own,
        }
    }

    pub(super) fn is_built_in_size(&self, pointer: Id) -> bool {
        use BuiltIn::{EnqueuedWorkgroupSize, GlobalSize, NumWorkgroups, WorkgroupSize};
        let Def::Variable(global) = self.module.def(pointer) else { return false };
        let home = self.module.variables[global].home;
        matches!(
            home,
            Home::BuiltIn(GlobalSize | WorkgroupSize | EnqueuedWorkgroupSize | NumWorkgroups)
        )
    }

    /// Gives a built-in variable its value.
    pub(super) fn set_built_in(&mut self, pointer: Pointer, built_in: BuiltIn) -> Result<()> {
        if let Some(value) = super::rays::ray_value(built_in) {
            return self.set_ray_value(pointer, value);
        }
        let values = self.built_in_value(pointer.pointee, built_in)?;
        let value = self.add(&values);
        self.store(pointer, value, 1)
    }

    /// The leaves of a built-in that is no ray's.
    pub(super) fn built_in_value(&mut self, ty: TypeRef, built_in: BuiltIn) -> Result<Values> {
        let (e, ty) = (self.e, self.ty(ty));
        let element = ty.element()?;
        let one = |value| Values::from_slice(&[value]);
        let mut values = match built_in {
            BuiltIn::GlobalInvocationId => self.per_axis(Builtin::GlobalId)[..].into(),
            BuiltIn::LocalInvocationId => self.per_axis(Builtin::LocalId)[..].into(),
            BuiltIn::WorkgroupId => self.per_axis(Builtin::GroupId)[..].into(),
            BuiltIn::WorkgroupSize => self.per_axis(Builtin::LocalSize)[..].into(),
            BuiltIn::EnqueuedWorkgroupSize => self.per_axis(Builtin::EnqueuedLocalSize)[..].into(),
            BuiltIn::GlobalSize => self.per_axis(Builtin::GlobalSize)[..].into(),
            BuiltIn::GlobalOffset => self.per_axis(Builtin::GlobalOffset)[..].into(),
            BuiltIn::NumWorkgroups => self.per_axis(Builtin::GroupCount)[..].into(),
            BuiltIn::WorkDim => one(self.built_in(Builtin::Dimensions)),
            BuiltIn::LocalInvocationIndex => one(self.local_index()),
            BuiltIn::GlobalLinearId => {
                let (id, offset) =
                    (self.per_axis(Builtin::GlobalId), self.per_axis(Builtin::GlobalOffset));
                let [x, y, z] =
                    [0, 1, 2].map(|axis| e.resize(element, e.isub(id[axis], offset[axis])));
                let [width, height, _] =
                    self.per_axis(Builtin::GlobalSize).map(|size| e.resize(element, size));
                one(e.iadd(e.imul(e.iadd(e.imul(z, height), y), width), x))
            }
            // OpenCL's counts the work-items that the subgroup really has.
            BuiltIn::SubgroupSize if self.module.is_kernel => {
                let first = e.imul(self.subgroup_id(), self.built_in(Builtin::SubgroupSize));
                one(e.umin(self.built_in(Builtin::SubgroupSize), e.isub(self.group_size(), first)))
            }
            BuiltIn::SubgroupSize | BuiltIn::SubgroupMaxSize => {
                one(self.built_in(Builtin::SubgroupSize))
            }
            BuiltIn::SubgroupLocalInvocationId => one(self.built_in(Builtin::SubgroupLane)),
            BuiltIn::SubgroupId => one(self.subgroup_id()),
            BuiltIn::NumSubgroups => one(self.subgroup_count()),
            BuiltIn::NumEnqueuedSubgroups => {
                let [x, y, z] = self.per_axis(Builtin::EnqueuedLocalSize);
                one(self.subgroups_for(e.imul(e.imul(x, y), z)))
            }
            BuiltIn::SubgroupEqMask
            | BuiltIn::SubgroupGeMask
            | BuiltIn::SubgroupGtMask
            | BuiltIn::SubgroupLeMask
            | BuiltIn::SubgroupLtMask => one(self.lane_mask(built_in)),
            _ => return Err(Problem::unsupported(format_args!("built-in variable {built_in:?}"))),
        };
        well_typed(ty.leaves <= 4)?;
        values.resize(ty.leaves as usize, e.i32(0));
        values.iter_mut().for_each(|value| *value = e.resize(element, *value));
        Ok(values)
    }
}
