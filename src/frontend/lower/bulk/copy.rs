//! Copies and zeroes large values, in loops.

use cranelift_codegen::ir::Value;
use genlift_dialect::build::Build;
use genlift_dialect::{Intrinsic, UnrollHint};

use crate::frontend::lower::Lowerer;
use crate::frontend::lower::emit::Values;
use crate::frontend::lower::memory::NATURAL;
use crate::frontend::lower::pointers::Pointer;
use crate::frontend::problem::{Problem, Result};
use crate::frontend::types::{Kind, Leaves};

/// The leaves that a trip of a loop copies, and the most that are copied without a loop.
const TRIP_LEAVES: u32 = 16;
const MAX_UNROLLED: u32 = 64;
/// Unrolling could bring no more than this into a lane's registers.
const REGISTER_BYTES: u32 = 1024;

impl Lowerer<'_, '_> {
    /// Copies between two layouts of one value, or writes zeros. Types nest 255 deep at most.
    pub(super) fn copy_parts(&mut self, target: Pointer, source: Option<Pointer>) -> Result<()> {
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
            None => places.iter().map(|leaf| self.e.constant(leaf.1, 0)).collect(),
        };
        self.store_leaves(target, &places, &values, NATURAL)
    }
}
