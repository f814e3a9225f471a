//! Subgroups that are split into sets of lanes at run time.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::I8;
use genlift_dialect::GroupOp;
use genlift_dialect::build::Build;
use spirv::GroupOperation;

use super::emit::{Emitter, Values};
use crate::frontend::problem::Result;

impl Emitter<'_> {
    /// Folds `step` over the active lanes' numbers. Every lane goes round equally often.
    fn each_lane(
        &self,
        start: &[Value],
        step: impl Fn(&[Value], Value) -> Values,
    ) -> Result<Values> {
        let state = [&[self.ballot(self.constant(I8, 1))], start].concat();
        let turn = |state: &[Value]| {
            let later = self.and(state[0], self.isub(state[0], self.i32(1)));
            Ok([later].into_iter().chain(step(&state[1..], self.ctz(state[0]))).collect())
        };
        Ok(self.repeat(&state, |state| self.ne(state[0], self.i32(0)), turn)?[1..].into())
    }

    /// The lanes whose `vector` equals that of `lane`, and that lane even if it has a NaN.
    pub fn partition(&self, vector: &[Value], lane: Value) -> Result<Value> {
        let bit = |lane| self.shl(self.i32(1), lane);
        let add_if_equal = |mask: &[Value], other| {
            let equal =
                |same, &own: &Value| self.and(same, self.equal(own, self.shuffle(own, other)));
            let same = vector.iter().fold(self.constant(I8, 1), equal);
            Values::from_slice(&[self.select(same, self.or(mask[0], bit(other)), mask[0])])
        };
        Ok(self.each_lane(&[bit(lane)], add_if_equal)?[0])
    }

    /// Reduces or scans `vector` over the lanes in `mask`.
    pub fn within_partition(
        &self,
        (op, kind): (GroupOp, GroupOperation),
        vector: &[Value],
        mask: Value,
        lane: Value,
    ) -> Result<Values> {
        let is_exclusive = kind == GroupOperation::PartitionedExclusiveScanEXT;
        let below = self.isub(self.shl(self.i32(1), lane), self.i32(1));
        let mask = match kind {
            GroupOperation::PartitionedReduceEXT => mask,
            _ if is_exclusive => self.and(mask, below),
            _ => self.and(mask, self.iadd(self.iadd(below, below), self.i32(1))),
        };
        let start = |&value: &Value| match op {
            GroupOp::FMin if is_exclusive => self.float(value, f64::INFINITY),
            GroupOp::FMax if is_exclusive => self.float(value, f64::NEG_INFINITY),
            GroupOp::FAdd if is_exclusive => self.float(value, 0.0),
            _ => self.identity(op, self.ty(value)),
        };
        self.each_lane(&vector.iter().map(start).collect::<Values>(), |totals, other| {
            let counts = self.ne(self.and(self.ushr(mask, other), self.i32(1)), self.i32(0));
            let add = |(&total, &own)| {
                self.select(counts, self.combine(op, total, self.shuffle(own, other)), total)
            };
            totals.iter().zip(vector).map(add).collect()
        })
    }
}
