//! Intel's block reads and writes on images. The hardware moves dwords, so elements of other sizes
//! change lanes on the way.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{Builtin, ImageAccess, ImageShape, Intrinsic, SubgroupOp, TexelOp};

use super::emit::{Emitter, Values};
use super::handles::Handle;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::{Id, take};

const ROWS_IN_MESSAGE: usize = 8;
const MAX_ROWS: usize = 16;

#[derive(Clone, Copy)]
struct Lanes {
    own: Value,
    count: Value,
}

struct Operands {
    handle: Handle,
    place: [Value; 2],
    lanes: Lanes,
}

impl Lowerer<'_, '_> {
    fn block_operands(&mut self, image: Id, place: Id) -> Result<Operands> {
        let (e, handle, place) = (self.e, self.handle(image)?, self.operand(place)?);
        well_typed(self.image_of(handle)?.shape == ImageShape::D2)?;
        let place: [Value; 2] = place[..].try_into().map_err(|_| Problem::mistyped())?;
        let place =
            place.map(|it| e.subgroup(SubgroupOp::BroadcastFirst, e.resize_as(I32, it, true)));
        let [own, count] =
            [Builtin::SubgroupLane, Builtin::SubgroupSize].map(|it| self.built_in(it));
        Ok(Operands { handle, place, lanes: Lanes { own, count } })
    }

    pub(super) fn read_image_block(&mut self, operation: Operation) -> Result<Val> {
        let ([image, place], result) = (take(operation.args)?, self.ty(operation.ty));
        let (e, ty, rows) = (self.e, result.element()?, result.leaves as usize);
        let Operands { handle, place: [x, y], lanes } = self.block_operands(image, place)?;
        well_typed(rows <= MAX_ROWS)?;
        let mut read = |x| {
            self.read_chosen(handle, |_, choice| {
                let message = |first: usize| {
                    let types = &[I32; ROWS_IN_MESSAGE][..ROWS_IN_MESSAGE.min(rows - first)];
                    let place = [x, e.iadd(y, e.i32(first as u32))];
                    e.call(Intrinsic::Texel(TexelOp::BlockRead, choice.image), &place, types)
                };
                Ok((0..rows).step_by(ROWS_IN_MESSAGE).flat_map(message).collect())
            })
        };
        let dwords = read(x)?;
        let elements: Values = match ty.bytes() {
            4 => dwords,
            8 => {
                let later = read(e.iadd(x, e.imul(lanes.count, e.i32(4))))?;
                dwords.into_iter().zip(later).map(|(a, b)| e.own_qword([a, b], lanes)).collect()
            }
            _ => dwords.into_iter().map(|row| e.own_part(ty.as_int(), row, lanes)).collect(),
        };
        Ok(self.add(&elements.into_iter().map(|it| e.bitcast(ty, it)).collect::<Values>()))
    }

    pub(super) fn write_image_block(&mut self, operands: &[u32]) -> Result<()> {
        let [image, place, data] = take(operands)?;
        let (e, rows) = (self.e, self.operand(data)?);
        let Operands { handle, place: [x, y], lanes } = self.block_operands(image, place)?;
        well_typed(rows.len() <= MAX_ROWS && self.image_of(handle)?.access != ImageAccess::Read)?;
        let image = handle.image.and_then(|pick| pick.fixed()).ok_or_else(Problem::mistyped)?;
        for (row, element) in (0..).zip(rows) {
            let (y, element) = (e.iadd(y, e.i32(row)), e.bitcast(e.ty(element).as_int(), element));
            let write = |bytes: u32, x, dwords| {
                e.call(
                    Intrinsic::Texel(TexelOp::BlockWrite(bytes as u8), image),
                    &[x, y, dwords],
                    &[],
                );
            };
            match e.ty(element).bytes() {
                4 => write(4, x, element),
                8 => {
                    for start in [e.i32(0), lanes.count] {
                        let dword = e.dword_of_qwords(element, e.iadd(start, lanes.own));
                        write(4, e.iadd(x, e.imul(start, e.i32(4))), dword);
                    }
                }
                bytes => write(bytes, x, e.dword_of_parts(element, lanes)),
            }
        }
        Ok(())
    }
}

impl Emitter<'_> {
    /// This lane's byte or word of the lanes' dwords.
    fn own_part(&self, ty: Type, dwords: Value, lanes: Lanes) -> Value {
        let bit = self.imul(lanes.own, self.i32(ty.bits()));
        self.resize(ty, self.ushr(self.shuffle(dwords, self.ushr(bit, self.i32(5))), bit))
    }

    /// This lane's qword of two runs of the lanes' dwords.
    fn own_qword(&self, runs: [Value; 2], lanes: Lanes) -> Value {
        let low = self.iadd(lanes.own, lanes.own);
        let [low, high] = [low, self.iadd(low, self.i32(1))].map(|index| {
            let [first, second] = runs.map(|run| self.shuffle(run, index));
            self.select(self.ult(index, lanes.count), first, second)
        });
        self.or(self.resize(I64, low), self.shift_bytes(I64, high, 4))
    }

    fn dword_of_qwords(&self, qwords: Value, index: Value) -> Value {
        let qword = self.shuffle(qwords, self.ushr(index, self.i32(1)));
        let is_high = self.ne(self.and(index, self.i32(1)), self.i32(0));
        self.select(is_high, self.shift_bytes(I32, qword, -4), self.resize(I32, qword))
    }

    /// This lane's dword of the lanes' bytes or words.
    fn dword_of_parts(&self, parts: Value, lanes: Lanes) -> Value {
        let bytes = self.ty(parts).bytes();
        let first = self.imul(lanes.own, self.i32(4 / bytes));
        (0..4 / bytes).fold(self.i32(0), |dword, index| {
            let part = self.shuffle(parts, self.iadd(first, self.i32(index)));
            self.or(dword, self.shift_bytes(I32, part, (index * bytes).into()))
        })
    }
}
