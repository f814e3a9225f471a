//! Moving a matrix's elements between the lanes, and within their dwords.

use super::layout::Layout;
use crate::editor::{Build, Editor, Values};
use crate::memory::Bytes;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::{Capabilities, Intrinsic, MatrixOp, SubgroupOp};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

/// Builds in one block, from its start to its end.
pub(super) struct Subgroup<'e, 'f> {
    pub e: &'e Editor<'f>,
    pub capabilities: Capabilities,
    pub lanes: u32,
    pub lane: Value,
    /// What this block has made so far. Nothing else merges the exchanges between lanes.
    pub made: FxHashMap<(Intrinsic, Values), Value>,
    pub tables: FxHashMap<Vec<u32>, Value>,
}

pub(super) fn integer(bytes: u32) -> Type {
    Type::int_with_byte_size(bytes as u16).unwrap_or(I32)
}

impl Subgroup<'_, '_> {
    fn once(&mut self, ty: Type, intrinsic: Intrinsic, args: Values) -> Value {
        let e = self.e;
        *self.made.entry((intrinsic, args)).or_insert_with_key(|key| e.call_for(ty, key.0, &key.1))
    }

    /// `table(lane)`, to which each bit of the lane must add its own amount.
    pub fn per_lane(&mut self, table: impl Fn(u32) -> u32) -> Value {
        let (e, bits) = (self.e, self.lanes.ilog2());
        let weights: Vec<u32> =
            (0..bits).map(|bit| table(1 << bit).wrapping_sub(table(0))).collect();
        let key = weights.iter().copied().chain([table(0)]).collect();
        *self.tables.entry(key).or_insert_with(|| {
            let (mut low, mut terms) = (0, Values::new());
            for run in weights.chunk_by(|lower, upper| lower.wrapping_mul(2) == *upper) {
                if run[0] != 0 {
                    let field = e.and(e.ushr(self.lane, low), (1i64 << run.len()) - 1);
                    terms.push(e.imul(field, i64::from(run[0])));
                }
                low += run.len() as i64;
            }
            match terms.into_iter().reduce(|sum, term| e.iadd(sum, term)) {
                Some(sum) => e.offset(sum, table(0).into()),
                None => e.number(I32, table(0).into()),
            }
        })
    }

    /// Gives each lane the entry of the stream of `values` that `place` names for it.
    pub fn exchange(&mut self, values: &[Value], place: impl Fn(u32) -> u32) -> Value {
        let (e, lanes) = (self.e, self.lanes);
        let stays = (0..lanes).all(|lane| place(lane) % lanes == lane);
        let from = (!stays).then(|| self.per_lane(|lane| place(lane) % lanes));
        let (mut result, mut served) = (None, 0u32);
        for first in 0..lanes {
            if served >> first & 1 == 1 {
                continue;
            }
            let index = place(first) / lanes;
            let takers = (0..lanes).filter(|&lane| place(lane) / lanes == index);
            let takers = takers.fold(0, |mask, lane| mask | 1 << lane);
            let value = values[index as usize];
            let shuffle = Intrinsic::Subgroup(SubgroupOp::Shuffle);
            let taken =
                from.map_or(value, |from| self.once(e.ty(value), shuffle, smallvec![value, from]));
            result = Some(result.map_or(taken, |others| {
                let takes = e.and(e.ushr(e.number(I32, takers.into()), self.lane), 1);
                e.select(takes, taken, others)
            }));
            served |= takers;
        }
        result.unwrap_or(values[0])
    }

    /// A lane's units, from its elements.
    pub fn pack(&self, layout: Layout, elements: &[Value]) -> Values {
        let (e, ty) = (self.e, integer(layout.unit_bytes()));
        let units = elements[..layout.length() as usize].chunks(layout.unit_elements() as usize);
        units.map(|unit| Bytes::of(unit, e.ty(unit[0])).read(e, 0, ty)).collect()
    }

    pub fn unpack(&self, layout: Layout, units: &[Value], ty: Type) -> Values {
        let e = self.e;
        let element = |unit: Value, index: u32| {
            let low = if index == 0 { unit } else { e.ushr(unit, i64::from(index * ty.bits())) };
            e.bitcast(ty, e.resize(ty.as_int(), low))
        };
        let each = |&unit: &Value| (0..layout.unit_elements()).map(move |it| element(unit, it));
        units.iter().flat_map(each).collect()
    }

    /// The stream of `units` as dwords. The last may be padded.
    pub fn join(&mut self, units: &[Value]) -> Values {
        let count = (4 / self.e.ty(units[0]).bytes()) as usize;
        let dword = |parts: &[Value]| match count {
            1 => parts[0],
            _ => {
                let padded = parts.iter().copied().cycle().take(count).collect();
                self.once(I32, Intrinsic::Matrix(MatrixOp::Join), padded)
            }
        };
        units.chunks(count).map(dword).collect()
    }

    /// The streams of `dwords` in parts of type `ty`, each of which repeats after `lanes`.
    pub fn slice(&mut self, dwords: &[Value], ty: Type, lanes: u32) -> Values {
        let parts = 4 * self.lanes / (ty.bytes() * lanes);
        let all = dwords.iter().flat_map(|&dword| (0..parts as u8).map(move |part| (dword, part)));
        let slice = |(dword, part)| match parts {
            1 => dword,
            _ => {
                let op = MatrixOp::Slice { lanes: lanes as u8, part };
                self.once(ty, Intrinsic::Matrix(op), smallvec![dword])
            }
        };
        all.map(slice).collect()
    }
}
