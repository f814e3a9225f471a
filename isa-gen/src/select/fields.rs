//! Bytes and words that are read and written where they lie within a dword.

use super::integer::read_as;
use super::{Form, Held, Selector};
use crate::mir::{Arg, Inst, Op};
use cranelift_codegen::ir::{self, InstructionData, Opcode, Value, types};
use genlift_asm::{Alu, Type};
use genlift_dialect::constant_bits;
use smallvec::{SmallVec, smallvec};

/// How many definitions are looked through.
const MAX_DEPTH: usize = 6;

/// The low bits of a value, as a `ty`.
#[derive(Clone, Copy)]
struct Field {
    value: Value,
    ty: ir::Type,
    signed: bool,
}

/// An operation on a dword, and its second operand, which is constant.
struct WithConstant(Opcode, Value, u32);

impl Selector<'_> {
    fn with_constant(&self, data: InstructionData) -> Option<WithConstant> {
        let InstructionData::Binary { opcode, args: [x, y] } = data else { return None };
        let bits = constant_bits(self.dfg, y).filter(|_| self.dfg.value_type(x) == types::I32)?;
        Some(WithConstant(opcode, x, bits as u32))
    }

    /// The low `ty` of `value`, in the register that it was taken from.
    pub(super) fn part(&self, value: Value, ty: ir::Type, signed: bool) -> Option<Arg> {
        let (mut value, mut byte, mut found) = (value, 0u32, None);
        for _ in 0..MAX_DEPTH {
            let (held, end) = (self.held(value), byte + ty.bytes());
            if end > self.dfg.value_type(value).bytes() {
                break;
            }
            let is_in_register = held.arg.bits().is_none() && held.arg != Arg::NULL;
            if held.form != Form::Mask && is_in_register && byte.is_multiple_of(ty.bytes()) {
                found = Some(Arg { byte: byte as u8, ..held.arg.typed(read_as(ty, signed)) });
            }
            let Some(data) = self.foldable(value) else { break };
            let kept = u32::MAX >> (32 - 8 * ty.bytes()) << (8 * byte);
            (value, byte) = match (data, self.with_constant(data)) {
                (_, Some(WithConstant(Opcode::Ushr | Opcode::Sshr, x, by @ (8 | 16 | 24)))) => {
                    (x, byte + by / 8)
                }
                (_, Some(WithConstant(Opcode::Ishl, x, by @ (8 | 16 | 24)))) if by / 8 <= byte => {
                    (x, byte - by / 8)
                }
                (_, Some(WithConstant(Opcode::Band, x, mask))) if mask & kept == kept => (x, byte),
                (InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. }, _)
                | (
                    InstructionData::Unary {
                        opcode: Opcode::Ireduce | Opcode::Uextend | Opcode::Sextend,
                        arg,
                    },
                    _,
                ) => (arg, byte),
                _ => break,
            };
        }
        found
    }

    /// What `value` is the extension of.
    fn as_field(&self, value: Value) -> Option<Field> {
        let data = self.foldable(value)?;
        let field = |value, ty, signed| Some(Field { value, ty, signed });
        match (data, self.with_constant(data)) {
            (
                InstructionData::Unary {
                    opcode: opcode @ (Opcode::Uextend | Opcode::Sextend),
                    arg,
                },
                _,
            ) => field(arg, self.dfg.value_type(arg), opcode == Opcode::Sextend),
            (_, Some(WithConstant(Opcode::Band, _, 0xff))) => field(value, types::I8, false),
            (_, Some(WithConstant(Opcode::Band, _, 0xffff))) => field(value, types::I16, false),
            (_, Some(WithConstant(opcode @ (Opcode::Ushr | Opcode::Sshr), _, by @ (16 | 24)))) => {
                field(value, if by == 16 { types::I16 } else { types::I8 }, opcode == Opcode::Sshr)
            }
            _ => None,
        }
    }

    /// A byte or a word whose extension is `value`, where reading that saves an instruction.
    pub(super) fn narrow_source(&self, value: Value) -> Option<Arg> {
        let Field { value: low, ty, signed } = self.as_field(value)?;
        self.part(low, ty, signed).filter(|part| part.place != self.held(value).arg.place)
    }

    /// `result` as one move, if it is a byte or a word of a register.
    pub(super) fn extract(&mut self, result: Value) -> Option<Held> {
        let Field { value, ty, signed } = self.as_field(result).filter(|it| it.value == result)?;
        let part = self.part(value, ty, signed)?;
        Some(self.widened(part))
    }

    pub(super) fn widened(&mut self, part: Arg) -> Held {
        let signed = part.ty.is_signed();
        let wide = self.alu(Alu::Mov, if signed { Type::D } else { Type::UD }, &[part]);
        Held::with_form(wide, if signed { Form::Plain } else { Form::ZeroExtended })
    }

    /// The bytes and words that `x | y` is made of, in order, if they fill it.
    fn pieces(&self, x: Value, y: Value) -> Option<SmallVec<[Arg; 4]>> {
        let mut pieces = SmallVec::<[(u8, Arg); 4]>::new();
        let mut terms: SmallVec<[Value; 4]> = smallvec![x, y];
        while let Some(term) = terms.pop() {
            if pieces.len() + terms.len() >= 4 {
                return None;
            }
            if let Some(InstructionData::Binary { opcode: Opcode::Bor, args }) =
                self.foldable_once(term)
            {
                terms.extend(args);
                continue;
            }
            let (value, by) = match self.foldable(term).and_then(|data| self.with_constant(data)) {
                Some(WithConstant(Opcode::Ishl, value, by @ (8 | 16 | 24))) => (value, by),
                _ => (term, 0),
            };
            let ty = match (self.as_field(value).filter(|field| !field.signed), by) {
                (_, 24) => types::I8,
                (Some(field), _) => field.ty,
                (None, 16) => types::I16,
                (None, _) => return None,
            };
            pieces.push(((by / 8) as u8, self.part(value, ty, false)?));
        }
        pieces.sort_by_key(|&(byte, _)| byte);
        let end = pieces.iter().try_fold(0, |end, &(byte, piece)| {
            (byte == end && byte.is_multiple_of(piece.ty.bytes())).then(|| end + piece.ty.bytes())
        });
        (end == Some(4)).then(|| pieces.into_iter().map(|(_, it)| it).collect())
    }

    /// `x | y` as a move for each byte or word.
    pub(super) fn assemble(&mut self, x: Value, y: Value) -> Option<Arg> {
        let pieces = self.pieces(x, y)?;
        let mut whole = Arg::new(self.alu(Alu::Mov, Type::UD, &pieces[..1]).place);
        let mut byte = pieces[0].ty.bytes();
        for &piece in &pieces[1..] {
            whole = self.update(
                Alu::Mov,
                whole,
                Arg { byte, ..Arg::NULL.typed(piece.ty) },
                [piece, Arg::NULL],
            );
            byte += piece.ty.bytes();
        }
        Some(whole)
    }

    /// `whole`, with the result of `op` in the part that has the type and the offset of `shape`.
    pub(super) fn update(&mut self, op: Alu, whole: Arg, shape: Arg, [x, y]: [Arg; 2]) -> Arg {
        let result = self.new_reg(self.scalar);
        let dst = Arg { place: result.place, ..shape };
        self.insts.push(Inst::new(Op::Update(op), dst, &[x, y, Arg::new(whole.place)]));
        result
    }
}
