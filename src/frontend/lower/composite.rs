//! Instructions that only rearrange leaves.

use genlift_dialect::build::Build;
use spirv::Op;

use super::bulk::Assembly;
use super::emit::{Emitter, Values};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::{Id, split, take};
use crate::frontend::types::{Kind, TypeRef};
use cranelift_codegen::ir::Value;

impl Emitter<'_> {
    /// The component that `index` names, or the last if there is none. There must be one.
    pub fn pick(&self, components: &[Value], index: Value) -> Value {
        let last = components.len() - 1;
        components[..last].iter().zip(0..).fold(
            components[last],
            |other, (&component, position)| {
                self.select(self.eq(index, self.int(index, position)), component, other)
            },
        )
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn composite(&mut self, operation: Operation) -> Result<Val> {
        let (e, args) = (self.e, operation.args);
        let leaves = match operation.op {
            Op::Undef => return self.zero(operation.ty),
            Op::Select => {
                // LLVM writes `&&` and `||` so, and the back end chains their comparisons.
                let is_logic = matches!(self.ty(operation.ty).kind, Kind::Bool);
                return self.map(operation, |[condition, yes, no]| {
                    match (e.bits_of(yes), e.bits_of(no)) {
                        (_, Some(0)) if is_logic => e.and(condition, yes),
                        (Some(1), _) if is_logic => e.or(condition, no),
                        _ => e.select(condition, yes, no),
                    }
                });
            }
            Op::CompositeExtract => {
                let ([whole], mut indices) = split(args)?;
                let (mut ty, mut value) = self.get(whole)?;
                while let (Val::Assembled(assembly), [index, rest @ ..]) = (value, indices) {
                    let Assembly { ty: own, parts, .. } = &self.bulk.assemblies[assembly as usize];
                    ty = self.module.part(*own, *index)?.0;
                    (value, indices) = (parts[*index as usize], rest);
                }
                let (ty, start) = match (ty, value) {
                    (ty, Val::Leaves { start, .. }) => (ty, start),
                    (_, Val::Stored(index)) => {
                        return self.extract_stored(self.pointers[index as usize], indices);
                    }
                    (ty, Val::Zero(_)) => return self.zero(self.locate(ty, indices)?.0),
                    _ if indices.is_empty() => return Ok(value),
                    _ => return Err(Problem::mistyped()),
                };
                if self.module.is_kernel
                    && self.ty(ty).is_vector()
                    && indices.first() >= Some(&self.ty(ty).leaves)
                {
                    let beyond = self.beyond_vector(whole, operation.ty)?;
                    return Ok(self.add(&[beyond]));
                }
                let (part, first) = self.locate(ty, indices)?;
                return Ok(Val::Leaves { start: start + first, count: self.ty(part).leaves });
            }
            Op::CompositeInsert => {
                let ([new, whole], indices) = split(args)?;
                let (ty, new, mut leaves) =
                    (self.get(whole)?.0, self.operand(new)?, self.operand(whole)?);
                let (part, first) = self.locate(ty, indices)?;
                well_typed(new.len() == self.ty(part).leaves as usize)?;
                leaves[first as usize..][..new.len()].copy_from_slice(&new);
                leaves
            }
            Op::CompositeConstruct if self.ty(operation.ty).cooperative().is_none() => {
                if let Some(value) = self.assemble(operation.ty, args)? {
                    return Ok(value);
                }
                let (mut leaves, count) = (Values::new(), self.ty(operation.ty).value_leaves()?);
                for &part in args {
                    leaves.extend(self.operand(part)?);
                    well_typed(leaves.len() <= count)?;
                }
                leaves
            }
            Op::CompositeConstruct | Op::CompositeConstructReplicateEXT => {
                let (part, count) =
                    (self.operand(take::<1>(args)?[0])?, self.ty(operation.ty).value_leaves()?);
                part.iter().copied().cycle().take(count).collect()
            }
            Op::VectorShuffle => {
                let ([first, second], picks) = split(args)?;
                let mut both = self.operand(first)?;
                both.extend(self.operand(second)?);
                let undefined = self.e.constant(self.ty(operation.ty).element()?, 0);
                picks
                    .iter()
                    .map(|&pick| both.get(pick as usize).copied().unwrap_or(undefined))
                    .collect()
            }
            Op::VectorExtractDynamic => {
                let (mut vector, index) =
                    (self.operand(take::<1>(args)?[0])?, self.scalar(take::<2>(args)?[1])?);
                vector.push(self.beyond_vector(args[0], operation.ty)?);
                Values::from_slice(&[e.pick(&vector, index)])
            }
            Op::VectorInsertDynamic => {
                let [vector, new, index] = self.operands(args)?;
                let replace = |(&old, position)| {
                    e.select(e.eq(index[0], e.int(index[0], position)), new[0], old)
                };
                vector.iter().zip(0..).map(replace).collect()
            }
            _ => return Ok(self.get(take::<1>(args)?[0])?.1),
        };
        Ok(self.add(&leaves))
    }

    /// What lies past the end of a vector. `get_global_size(3)` and its kind reach there, and
    /// OpenCL gives 1 for a size and 0 for the rest.
    fn beyond_vector(&self, vector: Id, component: TypeRef) -> Result<Value> {
        Ok(self
            .e
            .constant(self.ty(component).element()?, self.size_vectors.contains(&vector).into()))
    }

    /// The type of a nested part, and the index of its first leaf.
    fn locate(&self, ty: TypeRef, indices: &[u32]) -> Result<(TypeRef, u32)> {
        indices.iter().try_fold((ty, 0), |(ty, first), &index| {
            self.module.part(ty, index).map(|(part, within)| (part, first + within))
        })
    }
}
