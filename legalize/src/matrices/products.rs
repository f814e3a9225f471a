//! Cuts a product into those that the engine does, or else into plain arithmetic.

use super::lanes::Subgroup;
use super::layout::Layout;
use crate::editor::{Build, Editor, Types, Values};
use cranelift_codegen::ir::types::{F16, F32, I16, I32};
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};
use genlift_dialect::{ByteSigns, Factor, Intrinsic, MatrixOp, MatrixShape};

/// The rows of one instruction.
const ENGINE_ROWS: u32 = 8;
const TF32_BITS: i64 = !0 << 13;

/// Element `index` of a packed dword, in the type of the sums.
fn element(e: &Editor<'_>, dword: Value, factor: Factor, index: u32) -> Value {
    let (bits, low) = (i64::from(factor.bits()), i64::from(index * factor.bits()));
    match factor {
        Factor::F32 => e.bitcast(F32, dword),
        Factor::Tf32 => e.bitcast(F32, e.and(dword, TF32_BITS)),
        Factor::Bf16 if index == 0 => e.bitcast(F32, e.shl(dword, bits)),
        Factor::Bf16 => e.bitcast(F32, e.and(dword, !0i64 << bits)),
        Factor::F16 => {
            let half = e.bitcast(F16, e.resize(I16, e.ushr(dword, low)));
            e.convert(Opcode::Fpromote, F32, half)
        }
        _ if factor.is_signed() => e.sshr(e.shl(dword, 32 - bits - low), 32 - bits),
        _ => e.and(e.ushr(dword, low), (1i64 << bits) - 1),
    }
}

impl Subgroup<'_, '_> {
    /// An instruction's operands span at most two registers of lanes.
    fn engine_lanes(&self) -> u32 {
        self.lanes.min(2 * self.capabilities.register_lanes)
    }

    pub fn is_for_engine(&self, shape: MatrixShape, lanes: u32) -> bool {
        shape.instruction(self.capabilities).is_some() && lanes == self.engine_lanes()
    }

    /// `None` if a strip of A meets part of a value of B.
    pub fn multiply(
        &mut self,
        shape: MatrixShape,
        [of_a, of_b, of_c]: [Layout; 3],
        [a, b, c]: [&[Value]; 3],
    ) -> Option<Values> {
        let (depth, columns) = (of_a.strip[1] * of_a.unit[1], of_c.strip[1]);
        let b_values = depth / of_b.unit[0] * columns / self.lanes;
        if b_values * of_a.strips != of_b.strip_units() {
            return None;
        }
        let mut part =
            MatrixShape::new([shape.rows, columns as u16, depth as u16], shape.a, shape.b);
        // Where a thread is issued in halves, each takes its own rows and needs all of B.
        let (lanes, rows) = match self.is_for_engine(part, self.engine_lanes()) {
            true => (self.engine_lanes(), ENGINE_ROWS * self.lanes / self.engine_lanes()),
            false => (self.lanes, shape.rows.into()),
        };
        let (a, b) = (self.pack(of_a, a), self.pack(of_b, b));
        let mut sums = Values::from(&c[..of_c.length() as usize]);
        let [a_values, c_values] =
            [of_a.strip[1], columns].map(|it| (rows * it / self.lanes) as usize);
        for (step, a) in a.chunks(of_a.strip_units() as usize).enumerate() {
            let strips = sums.chunks_mut(of_c.strip_units() as usize);
            for (sums, b) in strips.zip(b.chunks(of_b.strip_units() as usize)) {
                let b = self.slice(&b[step * b_values as usize..][..b_values as usize], I32, lanes);
                for (sums, a) in sums.chunks_mut(c_values).zip(a.chunks(a_values)) {
                    part.rows = (sums.len() as u32 * lanes / columns) as u16;
                    let a = self.join(a);
                    let result = self.product(part, lanes, [&a, &b, sums]);
                    sums.copy_from_slice(&result);
                }
            }
        }
        Some(sums)
    }

    pub fn product(&mut self, shape: MatrixShape, lanes: u32, operands: [&[Value]; 3]) -> Values {
        if !self.is_for_engine(shape, lanes) {
            return self.plain_product(shape, lanes, operands);
        }
        let types = Types::from_elem(shape.sum_type(), operands[2].len());
        let op = MatrixOp::Product(shape, lanes as u8);
        self.e.call(Intrinsic::Matrix(op), &operands.concat(), &types)
    }

    fn plain_product(&mut self, shape: MatrixShape, run: u32, [a, b, c]: [&[Value]; 3]) -> Values {
        let (e, lanes, columns) = (self.e, self.lanes, u32::from(shape.columns));
        // Four bytes of each are multiplied at once.
        let are_bytes = [shape.a, shape.b].map(Factor::bits) == [8; 2];
        let steps = u32::from(shape.depth) / if are_bytes { 4 } else { 1 };
        // A stream for each place within the dwords.
        let [a, b] = [(a, shape.a), (b, shape.b)].map(|(dwords, factor)| {
            let stream = |index| dwords.iter().map(|&it| element(e, it, factor, index)).collect();
            match are_bytes {
                true => vec![Values::from(dwords)],
                false => (0..32 / factor.bits()).map(stream).collect(),
            }
        });
        let (in_a, in_b) = (a.len() as u32, b.len() as u32);
        let in_own_run =
            |lane: u32, index: u32| index / run * lanes + lane / run * run + index % run;
        let mut sums = Values::from(c);
        for step in 0..steps {
            let of_column = |lane| in_own_run(lane, step / in_b * columns + lane % columns);
            let y = self.exchange(&b[(step % in_b) as usize], of_column);
            for (value, sum) in (0..).zip(&mut sums) {
                let row = |lane| (value * run + lane % run) / columns;
                let of_row = |lane| in_own_run(lane, (row(lane) * steps + step) / in_a);
                let x = self.exchange(&a[(step % in_a) as usize], of_row);
                let dot =
                    |signs, args: [Value; 2]| e.call_for(I32, Intrinsic::DotBytes(signs), &args);
                *sum = match (shape.a, shape.b) {
                    (Factor::S8, Factor::S8) => e.iadd(*sum, dot(ByteSigns::Signed, [x, y])),
                    (Factor::S8, Factor::U8) => e.iadd(*sum, dot(ByteSigns::Mixed, [x, y])),
                    (Factor::U8, Factor::S8) => e.iadd(*sum, dot(ByteSigns::Mixed, [y, x])),
                    (Factor::U8, Factor::U8) => e.iadd(*sum, dot(ByteSigns::Unsigned, [x, y])),
                    _ if shape.a.is_float() => e.with(|cursor| cursor.ins().fma(x, y, *sum)),
                    _ => e.iadd(*sum, e.imul(x, y)),
                };
            }
        }
        sums
    }
}
