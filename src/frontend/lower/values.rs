//! What each id stands for, and operands taken apart into scalars.

use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use smallvec::SmallVec;

use super::emit::Values;
use super::handles::Handle;
use super::pointers::Pointer;
use super::{Lowerer, Operation};
use crate::frontend::constants::{ConstRef, ConstValue};
use crate::frontend::images::literal_sampler;
use crate::frontend::module::Def;
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::{Id, take};
use crate::frontend::types::{Kind, MatrixLayout, TypeRef};

#[derive(Clone, Copy)]
pub(super) enum Val {
    /// A range of `Lowerer::leaves`.
    Leaves { start: u32, count: u32 },
    /// An index into `Lowerer::pointers`.
    Pointer(u32),
    /// An index into `Lowerer::handles`.
    Handle(u32),
    /// A [large value](super::bulk) that is still in memory, at an index into `Lowerer::pointers`.
    Stored(u32),
    /// A large value that is all zeros.
    Zero(TypeRef),
    /// A large value that was built from parts, at an index into `Bulk::assemblies`.
    Assembled(u32),
}

impl Default for Val {
    fn default() -> Self {
        Self::Leaves { start: 0, count: 0 }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    value: Val,
    ty: TypeRef,
    /// The call, or for a module-scope id the walk, that defined it.
    serial: u32,
    block: u32,
}

/// An operand's place in `Lowerer::leaves`.
#[derive(Clone, Copy, Default)]
struct Run {
    start: u32,
    count: u32,
}

impl Lowerer<'_, '_> {
    /// Gives `id` a value, which must be of type `ty`.
    #[inline]
    pub(super) fn define(&mut self, id: Id, ty: TypeRef, value: Val) -> Result<()> {
        let value = if self.is_plain_scalar(ty, value) { value } else { self.conform(ty, value)? };
        match (self.module.def(id), self.slots.get_mut(id as usize)) {
            (Def::Undefined, Some(slot)) => {
                *slot = Slot { value, ty, serial: self.frame.serial, block: self.frame.block }
            }
            _ => fail!("%{id} is defined twice, or is beyond the id bound"),
        }
        Ok(())
    }

    /// Gives an id that has been read another value of its type, and returns the old one.
    pub(super) fn replace_value(&mut self, id: Id, value: Val) -> Val {
        self.slots
            .get_mut(id as usize)
            .map_or(value, |slot| std::mem::replace(&mut slot.value, value))
    }

    /// Whether `value` is one number of type `ty`, as most are.
    #[inline]
    fn is_plain_scalar(&self, ty: TypeRef, value: Val) -> bool {
        let (Val::Leaves { start, count: 1 }, expected) = (value, self.ty(ty)) else {
            return false;
        };
        expected.leaves == 1
            && !matches!(expected.kind, Kind::Pointer { .. })
            && expected.scalar == Some(self.e.ty(self.leaves[start as usize]))
    }

    pub(super) fn conform(&mut self, ty: TypeRef, value: Val) -> Result<Val> {
        let expected = self.ty(ty);
        match (value, &expected.kind) {
            (Val::Pointer(_), Kind::Pointer { .. }) | (Val::Handle(_), Kind::Opaque(_)) => {
                return Ok(value);
            }
            (Val::Leaves { start, count }, _) if count == expected.leaves => {
                let mut types = self.leaves[start as usize..][..count as usize]
                    .iter()
                    .map(|&leaf| self.e.ty(leaf));
                well_typed(match expected.scalar {
                    Some(scalar) => types.all(|ty| ty == scalar),
                    None => count == 0 || types.eq(self.leaf_types(ty)?),
                })?;
                if let Kind::Pointer { .. } = expected.kind {
                    let pointer = self.pointer_from_leaf(ty, self.leaves[start as usize])?;
                    return Ok(self.add_pointer(pointer));
                }
            }
            (Val::Stored(index), Kind::Sequence { .. } | Kind::Struct(_)) => {
                self.check_alike(ty, self.pointers[index as usize].pointee)?
            }
            (Val::Zero(own), Kind::Sequence { .. } | Kind::Struct(_)) => {
                self.check_alike(ty, own)?
            }
            (Val::Assembled(index), Kind::Sequence { .. } | Kind::Struct(_)) => {
                self.check_alike(ty, self.bulk.assemblies[index as usize].ty)?
            }
            _ => return Err(Problem::mistyped()),
        }
        Ok(value)
    }

    pub(super) fn leaf_types(&self, ty: TypeRef) -> Result<SmallVec<[Type; 16]>> {
        Ok(match self.ty(ty).scalar {
            Some(scalar) => SmallVec::from_elem(scalar, self.ty(ty).value_leaves()?),
            None => {
                self.module.leaves(ty, MatrixLayout::default())?.iter().map(|leaf| leaf.1).collect()
            }
        })
    }

    /// The type and value of `id`.
    #[inline]
    pub(super) fn get(&mut self, id: Id) -> Result<(TypeRef, Val)> {
        match self.slots.get(id as usize) {
            Some(slot) if slot.serial == self.serial => Ok((slot.ty, slot.value)),
            Some(slot)
                if slot.serial == self.frame.serial
                    && self.frame.cfg.dominates(slot.block, self.frame.block) =>
            {
                Ok((slot.ty, slot.value))
            }
            _ => self.first_use(id),
        }
    }

    fn first_use(&mut self, id: Id) -> Result<(TypeRef, Val)> {
        let (ty, value) = match self.module.def(id) {
            Def::Constant(constant) => {
                let ty = self.module.constants[constant].ty;
                (ty, self.constant(constant)?)
            }
            Def::Variable(global) => {
                let pointer = self.global_variable(global)?;
                (self.module.variables[global].ty, self.add_pointer(pointer))
            }
            _ => fail!("%{id} is not a value that is defined before this use"),
        };
        // Something computed for an address belongs to the block at hand.
        let is_shared = match self.module.def(id) {
            Def::Constant(_) if let Val::Pointer(index) = value => {
                self.pointers[index as usize].dynamic.is_none()
            }
            Def::Constant(constant) => !self.holds_address(constant)?,
            _ => true,
        };
        if is_shared {
            self.slots[id as usize] = Slot { value, ty, serial: self.serial, block: 0 };
        }
        Ok((ty, value))
    }

    fn holds_address(&self, constant: ConstRef) -> Result<bool> {
        let mut found = false;
        self.module.visit_constant(constant, 0, &mut |_, part| {
            found |= matches!(part.value, ConstValue::Address(..));
            Ok(())
        })?;
        Ok(found)
    }

    pub(super) fn constant(&mut self, constant: ConstRef) -> Result<Val> {
        let (module, ty) = (self.module, self.module.constants[constant].ty);
        match (&module.constants[constant].value, &self.ty(ty).kind) {
            (&ConstValue::Address(variable, offset), Kind::Pointer { .. }) => {
                let pointer = self.pointer(variable)?.offset(offset).retyped(module.pointee(ty)?);
                return Ok(self.add_pointer(pointer));
            }
            (&ConstValue::Bits(bits), Kind::Opaque(spirv::Op::TypeSampler)) => {
                return Ok(self.add_handle(Handle {
                    literal: Some(literal_sampler(bits)),
                    ..Handle::default()
                }));
            }
            (&ConstValue::Bits(bits), Kind::Pointer { .. }) => {
                let pointer = self.constant_pointer(ty, bits)?;
                return Ok(self.add_pointer(pointer));
            }
            (ConstValue::Zero, _) if self.is_bulk(ty) => return self.zero(ty),
            _ => {}
        }
        let mut leaves = Values::with_capacity(self.ty(ty).value_leaves()?);
        module.visit_constant(constant, 0, &mut |_, part| {
            match part.value {
                ConstValue::Bits(bits) => {
                    leaves.push(self.e.constant(self.ty(part.ty).element()?, bits))
                }
                ConstValue::Address(variable, offset) => {
                    let pointer = self.pointer(variable)?.offset(offset);
                    leaves.push(self.pointer_leaf(pointer)?);
                }
                _ => leaves
                    .extend(self.leaf_types(part.ty)?.into_iter().map(|ty| self.e.constant(ty, 0))),
            }
            Ok(())
        })?;
        let value = self.add(&leaves);
        self.conform(ty, value)
    }

    pub(super) fn zero(&mut self, ty: TypeRef) -> Result<Val> {
        if self.is_bulk(ty) {
            return self.ty(ty).value_leaves().map(|_| Val::Zero(ty));
        }
        let leaves = self.zeros(ty)?;
        Ok(self.add(&leaves))
    }

    fn zeros(&mut self, ty: TypeRef) -> Result<Values> {
        self.variables.accesses += self.ty(ty).leaves as usize;
        Ok(self.leaf_types(ty)?.into_iter().map(|ty| self.e.constant(ty, 0)).collect())
    }

    #[inline]
    pub(super) fn add(&mut self, leaves: &[Value]) -> Val {
        let start = self.leaves.len() as u32;
        self.leaves.extend_from_slice(leaves);
        Val::Leaves { start, count: leaves.len() as u32 }
    }

    pub(super) fn add_pointer(&mut self, pointer: Pointer) -> Val {
        self.pointers.push(pointer);
        Val::Pointer(self.pointers.len() as u32 - 1)
    }

    /// The leaves of a value. This gives a pointer an address.
    #[inline]
    pub(super) fn leaves_of(&mut self, value: Val) -> Result<Values> {
        match value {
            Val::Leaves { start, count } => {
                Ok(Values::from_slice(&self.leaves[start as usize..][..count as usize]))
            }
            Val::Pointer(index) => {
                Ok(Values::from_slice(&[self.pointer_leaf(self.pointers[index as usize])?]))
            }
            Val::Stored(index) => self.stored_leaves(self.pointers[index as usize]),
            Val::Zero(ty) => self.zeros(ty),
            Val::Assembled(index) => self.assembled_leaves(index),
            Val::Handle(_) => {
                Err(Problem::unsupported("an image or a sampler that is chosen at run time"))
            }
        }
    }

    #[inline]
    pub(super) fn operand(&mut self, id: Id) -> Result<Values> {
        let value = self.get(id)?.1;
        self.leaves_of(value)
    }

    pub(super) fn scalar(&mut self, id: Id) -> Result<Value> {
        match self.operand(id)?[..] {
            [value] => Ok(value),
            _ => fail!("%{id} is not a scalar"),
        }
    }

    /// An operand that must be a constant, such as a scope.
    pub(super) fn literal(&mut self, id: Id) -> Result<u32> {
        let value = self.scalar(id)?;
        match self.e.bits_of(value) {
            Some(bits) => Ok(bits as u32),
            None => {
                Err(Problem::unsupported(format_args!("an operand %{id} that is not constant")))
            }
        }
    }

    pub(super) fn pointer(&mut self, id: Id) -> Result<Pointer> {
        match self.get(id)?.1 {
            Val::Pointer(index) => Ok(self.pointers[index as usize]),
            _ => fail!("%{id} is not a pointer"),
        }
    }

    /// The first `N` operands, all of one length. A scalar is repeated to that length.
    pub(super) fn operands<const N: usize>(&mut self, args: &[Id]) -> Result<[Values; N]> {
        let (runs, count) = self.operands_in_place::<N>(args)?;
        Ok(runs.map(|run| (0..count).map(|index| self.components([run], index)[0]).collect()))
    }

    /// As `operands`, but they stay among the leaves. Also answers their length.
    fn operands_in_place<const N: usize>(&mut self, args: &[Id]) -> Result<([Run; N], u32)> {
        let mut runs = [Run::default(); N];
        for (run, id) in runs.iter_mut().zip(take::<N>(args)?) {
            *run = match self.get(id)?.1 {
                Val::Leaves { start, count } => Run { start, count },
                other => {
                    let leaves = self.leaves_of(other)?;
                    let start = self.leaves.len() as u32;
                    self.leaves.extend_from_slice(&leaves);
                    Run { start, count: leaves.len() as u32 }
                }
            };
        }
        let count = runs.iter().map(|run| run.count).max().unwrap_or(0);
        well_typed(count != 0 && runs.iter().all(|run| run.count == count || run.count == 1))?;
        Ok((runs, count))
    }

    #[inline]
    fn components<const N: usize>(&self, runs: [Run; N], index: u32) -> [Value; N] {
        runs.map(|run| self.leaves[(run.start + index.min(run.count - 1)) as usize])
    }

    /// Applies `rule` to each component of the first `N` operands.
    #[inline]
    pub(super) fn map<const N: usize>(
        &mut self,
        operation: Operation,
        rule: impl Fn([Value; N]) -> Value,
    ) -> Result<Val> {
        let (runs, count) = self.operands_in_place::<N>(operation.args)?;
        let start = self.leaves.len() as u32;
        for index in 0..count {
            self.leaves.push(rule(self.components(runs, index)));
        }
        Ok(Val::Leaves { start, count })
    }

    /// Like [`Self::map`], for a result that is a structure of two vectors.
    pub(super) fn map_to_pair<const N: usize>(
        &mut self,
        operation: Operation,
        rule: impl Fn([Value; N]) -> (Value, Value),
    ) -> Result<(Values, Values)> {
        let (runs, count) = self.operands_in_place::<N>(operation.args)?;
        Ok((0..count).map(|index| rule(self.components(runs, index))).unzip())
    }

    pub(super) fn add_pair(&mut self, (first, second): (Values, Values)) -> Val {
        self.add(&[first, second].concat())
    }
}
