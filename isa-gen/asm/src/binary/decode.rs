//! From 128 bits to an instruction.

use super::layout::{self, *};
use crate::{
    Alu, Arf, Base, Branch, BranchKind, Cond, Descriptor, Flag, Inst, MathFn, Op, Operand, Pipe,
    PredMode, Predicate, Region, SendOp, Sfid, Swsb, SyncFn, Target, Token, Type, Violation,
};

type Result<T> = std::result::Result<T, Violation>;

#[derive(Clone, Copy)]
struct Word {
    bits: u128,
    register_bytes: u16,
}

impl Word {
    fn get(self, field: Field) -> u32 {
        field.get(self.bits)
    }

    fn has(self, field: Field) -> bool {
        self.get(field) != 0
    }

    fn register(self, place: Place, byte: u32) -> Result<Base> {
        let number = self.get(place.number);
        Ok(match number >> 4 {
            _ if self.has(place.is_grf) => {
                Base::Grf(number as u16 * self.register_bytes + byte as u16)
            }
            0 => Base::Null,
            kind => {
                let kind =
                    Arf::from_code(kind).ok_or(Violation("unknown architecture register"))?;
                Base::Arf { kind, number: number as u8 & 0xF, byte: byte as u8 }
            }
        })
    }

    fn direct(self, place: Place) -> Result<Base> {
        self.register(place, self.get(place.byte))
    }

    fn place(self, place: Place, indirect: Field) -> Result<Base> {
        if !self.has(indirect) {
            return self.direct(place);
        }
        let offset = (self.get(place.indirect_offset) << 6) as i16 >> 6;
        Ok(Base::Indirect { sub: self.get(place.indirect_sub) as u8, offset })
    }

    fn source(self, fields: &Source) -> Result<Operand> {
        let ty = ty(self.get(fields.ty), self.has(fields.is_imm))?;
        if self.has(fields.is_imm) {
            return Ok(Operand::imm(self.get(IMM32), ty));
        }
        let vstride = match self.get(fields.vstride) {
            PER_ROW_VSTRIDE => Region::PER_ROW,
            code @ 0..=6 => stride(code),
            _ => return Err(Violation("unknown vertical stride")),
        };
        let hstride = stride(self.get(fields.place.hstride));
        Ok(Operand {
            base: self.place(fields.place, fields.indirect)?,
            ty,
            region: Region::new(vstride, 1 << self.get(fields.width), hstride),
            negate: self.has(fields.negate),
            abs: self.has(fields.abs),
        })
    }

    fn ternary_source(self, fields: &TernarySource, has_modifiers: bool) -> Result<Operand> {
        let ty = ty(self.get(fields.ty) | (self.get(TERNARY_IS_FLOAT) * FLOAT_TYPE), false)?;
        if fields.is_imm.is_some_and(|is_imm| self.has(is_imm)) {
            return Ok(Operand::imm(self.get(fields.place.imm16), ty));
        }
        let hstride = stride(self.get(fields.place.hstride));
        let region = match fields.vstride {
            None => Region::strided(hstride),
            Some(field) => {
                let vstride = TERNARY_VSTRIDES[gather(&field, self.bits) as usize];
                Region::new(vstride, vstride.checked_div(hstride).unwrap_or(1).max(1), hstride)
            }
        };
        Ok(Operand {
            base: self.direct(fields.place)?,
            ty,
            region,
            negate: has_modifiers && self.has(fields.negate),
            abs: has_modifiers && self.has(fields.abs),
        })
    }

    fn arithmetic(self, inst: &mut Inst) -> Result<()> {
        inst.acc_write = self.has(ACC_WRITE);
        inst.saturate = self.has(SATURATE);
        let dst_type = ty(self.get(DST_TYPE), false)?;
        let count = inst.sources().len();
        if count == 3 {
            let stride = 1 + self.get(TERNARY_DST_STRIDE) as u8;
            inst.dst = Operand::new(self.direct(DST)?, dst_type).stride(stride);
            for (source, fields) in inst.src.iter_mut().zip(&TERNARY_SOURCES) {
                *source = self.ternary_source(fields, !matches!(inst.op, Op::Bfn(_)))?;
            }
        } else {
            let stride = stride(self.get(DST.hstride));
            inst.dst = Operand::new(self.place(DST, DST_INDIRECT)?, dst_type).stride(stride);
            for (source, fields) in inst.src.iter_mut().zip(&SOURCES).take(count) {
                *source = self.source(fields)?;
            }
        }
        Ok(())
    }

    fn send(self, target: Target) -> Result<SendOp> {
        let desc = match self.has(DESC_IN_ADDRESS) {
            true => Descriptor::Address(0),
            false => Descriptor::Imm(gather(&DESC, self.bits)),
        };
        let (ex_desc, has_len) = match self.has(EX_DESC_IN_ADDRESS) {
            true => {
                let dword = self.get(EX_DESC_DWORD) as u8;
                (
                    Descriptor::Address(dword),
                    target.facts().separate_src1_length && self.has(EX_BSO),
                )
            }
            false => (Descriptor::Imm(gather(&EX_DESC, self.bits) << EX_DESC_SHIFT), true),
        };
        Ok(SendOp {
            sfid: Sfid::from_code(self.get(FUNCTION))
                .ok_or(Violation("unknown shared function"))?,
            desc,
            ex_desc,
            src1_len: has_len.then_some(self.get(SRC1_LEN) as u8),
            eot: self.has(EOT),
            serialize: self.has(SERIALIZE),
        })
    }

    fn op(self, target: Target) -> Result<Op> {
        let function = self.get(FUNCTION);
        let op = match self.get(OPCODE) {
            opcode::ILLEGAL => Some(Op::Illegal),
            opcode::NOP => Some(Op::Nop),
            opcode::SYNC => SyncFn::from_code(function).map(Op::Sync),
            opcode::MATH => MathFn::from_code(function).map(Op::Math),
            opcode::BFN => Some(Op::Bfn(gather(&BFN_TABLE, self.bits) as u8)),
            opcode::SEND => Some(Op::Send(self.send(target)?)),
            code => Alu::from_code(code).map(Op::Alu).or_else(|| {
                let kind = BranchKind::from_code(code)?;
                let has_jip = self.has(SOURCES[0].is_imm) && kind != BranchKind::Calla;
                Some(Op::Branch(Branch {
                    kind,
                    jip: if has_jip { self.get(JIP) } else { 0 },
                    uip: if kind.has_uip() { self.get(UIP) } else { 0 },
                    control: self.has(BRANCH_CONTROL),
                }))
            }),
        };
        op.ok_or(Violation("unknown opcode or function"))
    }

    fn swsb(self, target: Target, inst: &Inst) -> Result<Swsb> {
        use layout::swsb::{BOTH, DST, PIPES, SET, SRC};
        let code = self.get(SWSB);
        let id = code as u8 & 0xF;
        let swsb = match code & 0xF0 {
            _ if code == 0 => Some(Swsb::NONE),
            DST => Some(Swsb::token(Token::Dst(id))),
            SRC => Some(Swsb::token(Token::Src(id))),
            SET => Some(Swsb::token(Token::Set(id))),
            BOTH.. => {
                let out_of_order = inst.pipe(target) == Pipe::OutOfOrder;
                let token = if out_of_order { Token::Set(id) } else { Token::Dst(id) };
                Some(Swsb::distance(inst.paired_wait_pipe(target), code as u8 >> 4 & 7).and(token))
            }
            _ => {
                let pipe = PIPES.iter().find(|pipe| pipe.1 == code & !7);
                pipe.map(|pipe| Swsb::distance(pipe.0, id & 7))
            }
        };
        swsb.filter(|swsb| swsb.distance.is_none_or(|distance| distance.count > 0))
            .ok_or(Violation("unknown scoreboard annotation"))
    }
}

fn stride(code: u32) -> u8 {
    ((1u32 << code) >> 1) as u8
}

fn ty(code: u32, is_imm: bool) -> Result<Type> {
    type_from_code(code, is_imm).ok_or(Violation("unknown operand type"))
}

/// Branch targets come out as byte distances.
pub fn decode(target: Target, bits: u128) -> Result<Inst> {
    let word = Word { bits, register_bytes: target.facts().register_bytes };
    let mut inst = Inst { op: word.op(target)?, ..Inst::nop().uncompacted() };
    inst.swsb = word.swsb(target, &inst)?;
    let dwords = |base| Operand::new(base, Type::UD);
    match inst.op {
        Op::Nop | Op::Illegal => return Ok(inst),
        Op::Alu(_) => {
            if word.has(FUNCTION) {
                let cond = Cond::from_code(word.get(FUNCTION));
                inst.cond = Some(cond.ok_or(Violation("unknown condition modifier"))?);
            }
            word.arithmetic(&mut inst)?;
        }
        Op::Bfn(_) => {
            inst.cond = BFN_CONDS[word.get(BFN_COND) as usize];
            word.arithmetic(&mut inst)?;
        }
        Op::Math(_) => word.arithmetic(&mut inst)?,
        Op::Send(_) => {
            inst.dst = dwords(word.register(DST, 0)?);
            for (source, fields) in inst.src.iter_mut().zip(&SOURCES) {
                *source = dwords(word.register(fields.place, 0)?);
            }
        }
        Op::Branch(Branch { kind, .. }) => {
            if matches!(kind, BranchKind::Call | BranchKind::Calla) {
                inst.dst = dwords(word.direct(DST)?);
            }
            if !word.has(SOURCES[0].is_imm) {
                let Base::Grf(at) = word.direct(SOURCES[0].place)? else {
                    return Err(Violation("a branch target must be in a general register"));
                };
                inst.src[0] = dwords(Base::Grf(at)).scalar();
            } else if kind == BranchKind::Calla {
                inst.src[0] = Operand::ud(word.get(JIP));
            }
        }
        Op::Sync(_) if word.has(SOURCES[0].is_imm) => inst.src[0] = word.source(&SOURCES[0])?,
        Op::Sync(_) => {}
    }

    inst.exec_size = 1 << word.get(EXEC_SIZE);
    inst.first_lane = word.get(FIRST_QUAD) as u8 * 4;
    inst.no_mask = word.has(NO_MASK);
    inst.atomic = word.has(ATOMIC);
    if word.has(PRED_MODE) {
        let mode =
            PredMode::from_code(word.get(PRED_MODE)).ok_or(Violation("unknown predicate"))?;
        inst.predicate = Some(Predicate { mode, invert: word.has(PRED_INVERT) });
    }
    if inst.predicate.is_some() || inst.cond.is_some() {
        inst.flag = Flag::ALL[word.get(FLAG) as usize];
    }
    Ok(inst)
}
