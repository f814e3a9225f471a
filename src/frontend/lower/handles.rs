//! Images and samplers as values. They never reach CLIF: each use names its parameter.

use cranelift_codegen::ir::Value;
use genlift_dialect::build::Build;
use genlift_dialect::{LiteralSampler, ParamIndex, ParamKind, Sampler};
use spirv::Op;

use super::Lowerer;
use super::emit::Values;
use super::pointers::Pointer;
use super::values::Val;
use crate::frontend::problem::{Problem, Result, fail};
use crate::frontend::reader::Id;
use crate::frontend::types::Kind;

/// The size that types give a handle, and so the stride of an array of them.
const HANDLE_BYTES: u32 = 8;
/// A use of an array at a variable index is repeated for each element.
const MAX_CHOICES: usize = 256;

/// One parameter, or one of an array of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pick {
    first: ParamIndex,
    /// The byte offset into the array, the number of its elements, and the parameters in each.
    among: Option<Among>,
}

/// An array of descriptors, of which one is picked at run time.
#[derive(Clone, Copy, PartialEq)]
struct Among {
    /// In bytes.
    offset: Value,
    count: u16,
    /// The parameters of one element.
    stride: u16,
}

impl Pick {
    pub fn one(first: ParamIndex) -> Self {
        Self { first, among: None }
    }

    pub fn first(self) -> ParamIndex {
        self.first
    }

    /// The parameter, unless it is chosen at run time.
    pub fn fixed(self) -> Option<ParamIndex> {
        self.among.is_none().then_some(self.first)
    }

    fn element(self, element: u16) -> ParamIndex {
        ParamIndex(self.first.0 + element * self.among.map_or(0, |among| among.stride))
    }
}

/// An image, a sampler, or the two combined.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Handle {
    pub image: Option<Pick>,
    pub sampler: Option<Pick>,
    pub literal: Option<LiteralSampler>,
}

/// One image and sampler that a handle may be, and the condition on which it is.
pub(super) struct Choice {
    pub image: ParamIndex,
    pub sampler: Option<Sampler>,
    pub condition: Option<Value>,
}

impl Lowerer<'_, '_> {
    /// Equal handles are the same value.
    pub(super) fn add_handle(&mut self, handle: Handle) -> Val {
        let known = self.handles.iter().position(|&known| known == handle);
        Val::Handle(known.unwrap_or_else(|| {
            self.handles.push(handle);
            self.handles.len() - 1
        }) as u32)
    }

    pub(super) fn parameter_handle(&mut self, kind: ParamKind, param: ParamIndex) -> Val {
        let (pick, is_sampler) = (Some(Pick::one(param)), kind == ParamKind::Sampler);
        self.add_handle(Handle {
            image: pick.filter(|_| !is_sampler),
            sampler: pick.filter(|_| is_sampler),
            literal: None,
        })
    }

    pub(super) fn handle(&mut self, id: Id) -> Result<Handle> {
        match self.get(id)?.1 {
            Val::Handle(index) => Ok(self.handles[index as usize]),
            _ => Err(Problem::unsupported("an image or a sampler that is chosen at run time")),
        }
    }

    /// The element of the `count` descriptors from `first` on that `pointer` points to.
    pub(super) fn descriptor(
        &mut self,
        pointer: Pointer,
        first: ParamIndex,
        count: u16,
    ) -> Result<Val> {
        let Kind::Opaque(op) = self.ty(pointer.pointee).kind else {
            fail!("an array of images is used as a whole")
        };
        if op == Op::TypeAccelerationStructureKHR {
            return Ok(self.acceleration_structure(pointer, first, count));
        }
        let (e, stride) = (self.e, 1 + u16::from(op == Op::TypeSampledImage));
        let mut pick = Pick {
            first,
            among: Some(Among { offset: e.i32(pointer.offset as u32), count, stride }),
        };
        match (pointer.dynamic, &mut pick.among) {
            (Some(dynamic), Some(Among { offset, .. })) => *offset = e.iadd(dynamic, *offset),
            _ => {
                pick = Pick::one(pick.element(
                    (pointer.offset / i64::from(HANDLE_BYTES)).clamp(0, i64::from(count) - 1)
                        as u16,
                ))
            }
        }
        let sampler = Pick { first: ParamIndex(pick.first.0 + stride - 1), ..pick };
        Ok(self.add_handle(Handle {
            image: (op != Op::TypeSampler).then_some(pick),
            sampler: (op != Op::TypeImage).then_some(sampler),
            literal: None,
        }))
    }

    pub(super) fn candidates(&self, handle: Handle) -> Result<Vec<Choice>> {
        let (e, image) = (self.e, handle.image.ok_or_else(Problem::mistyped)?);
        let count =
            |pick: Option<Pick>| pick.and_then(|pick| pick.among).map_or(1, |among| among.count);
        let is_at = |pick: Option<Pick>, element: u16| {
            Some(e.eq(pick?.among?.offset, e.i32(u32::from(element) * HANDLE_BYTES)))
        };
        // The two halves of a combined descriptor are picked together.
        let is_combined = handle.sampler.is_some_and(|sampler| sampler.among == image.among);
        let samplers = if is_combined { 1 } else { count(handle.sampler) };
        if usize::from(count(handle.image)) * usize::from(samplers) > MAX_CHOICES {
            return Err(Problem::limit(
                "the number of images and samplers that one index can pick",
                MAX_CHOICES,
            ));
        }
        let pairs = (0..count(handle.image))
            .flat_map(|i| (0..samplers).map(move |s| (i, if is_combined { i } else { s })));
        Ok(pairs
            .map(|(i, s)| Choice {
                image: image.element(i),
                sampler: handle
                    .sampler
                    .map(|pick| Sampler::Param(pick.element(s)))
                    .or(handle.literal.map(Sampler::Literal)),
                condition: is_at(handle.image, i)
                    .into_iter()
                    .chain(is_at(handle.sampler, s))
                    .reduce(|a, b| e.and(a, b)),
            })
            .collect())
    }

    /// What `read` gives for the image and sampler that the handle is. Reading any is harmless.
    pub(super) fn read_chosen(
        &mut self,
        handle: Handle,
        mut read: impl FnMut(&mut Self, &Choice) -> Result<Values>,
    ) -> Result<Values> {
        let (e, mut chosen) = (self.e, Values::new());
        for choice in self.candidates(handle)? {
            let values = read(self, &choice)?;
            chosen = match choice.condition.filter(|_| !chosen.is_empty()) {
                Some(condition) => values
                    .iter()
                    .zip(chosen)
                    .map(|(&new, old)| e.select(condition, new, old))
                    .collect(),
                None => values,
            };
        }
        Ok(chosen)
    }
}
