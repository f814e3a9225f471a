//! From 128 bits to an instruction.

use super::encode::{always_writes_accumulator, has_ex_bso};
use super::layout::*;
use crate::target::NARROW_REGISTER_BYTES;
use crate::{
    Alu, Arf, Base, Branch, BranchKind, Cond, Descriptor, Dpas, Flag, Inst, MathFn, Op, Operand,
    Pipe, Precision, Predicate, Region, SendOp, Sfid, Swsb, SyncFn, Target, Token, Type, Violation,
};

type Result<T> = std::result::Result<T, Violation>;

#[derive(Clone, Copy)]
struct Word {
    bits: u128,
    generation: &'static Generation,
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
                let number = number as u8 & 0xF;
                match kind {
                    Arf::Accumulator => {
                        let first = number * (self.register_bytes / NARROW_REGISTER_BYTES) as u8;
                        Operand::arf(kind, first, Type::UB).offset(byte as u16).base
                    }
                    _ => Base::Arf { kind, number, byte: byte as u8 },
                }
            }
        })
    }

    fn bytes(self, field: Field, odd: Option<Field>) -> u32 {
        match self.generation.counts_words {
            true => 2 * self.get(field) + odd.map_or(0, |odd| self.get(odd)),
            false => self.get(field),
        }
    }

    fn direct(self, place: Place) -> Result<Base> {
        self.register(place, self.bytes(place.byte, None))
    }

    fn place(self, place: Place, indirect: Field, odd: Option<Field>) -> Result<Base> {
        if !self.has(indirect) {
            return self.register(place, self.bytes(place.byte, odd));
        }
        let unused = 6 - u8::from(self.generation.counts_words);
        let offset = (self.bytes(place.indirect_offset, odd) << unused) as i16 >> unused;
        Ok(Base::Indirect { sub: self.get(place.indirect_sub) as u8, offset })
    }

    fn source(self, fields: &Source) -> Result<Operand> {
        let ty = ty(self.get(fields.ty), self.has(fields.is_imm))?;
        if self.has(fields.is_imm) {
            return Ok(Operand::imm(self.get(IMM32), ty));
        }
        let vstride = match self.get(self.generation.vstride(fields)) {
            code if code == self.generation.per_row() => Region::PER_ROW,
            code @ 0..=6 => stride(code),
            _ => return Err(Violation("unknown vertical stride")),
        };
        let hstride = stride(self.get(fields.place.hstride));
        Ok(Operand {
            base: self.place(fields.place, fields.indirect, fields.odd_byte)?,
            ty,
            region: Region::new(vstride, 1 << self.get(fields.width), hstride),
            negate: self.has(fields.negate),
            abs: self.has(fields.abs),
        })
    }

    fn ternary_type(self, fields: &TernarySource) -> Result<Type> {
        ty(self.get(fields.ty) | (self.get(TERNARY_IS_FLOAT) * FLOAT_TYPE), false)
    }

    fn ternary_source(self, fields: &TernarySource, has_modifiers: bool) -> Result<Operand> {
        let ty = self.ternary_type(fields)?;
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
        inst.acc_write = match self.generation.counts_words {
            true => always_writes_accumulator(inst.op),
            false => self.has(ACC_WRITE),
        };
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
            inst.dst = Operand::new(self.place(DST, DST_INDIRECT, Some(DST_ODD_BYTE))?, dst_type)
                .stride(stride);
            for (source, fields) in inst.src.iter_mut().zip(&SOURCES).take(count) {
                *source = self.source(fields)?;
            }
            if inst.src[0].is_imm() && inst.src[0].ty.bytes() == 8 {
                inst.immediate_high = self.get(IMM_HIGH);
            }
        }
        Ok(())
    }

    fn send(self, target: Target) -> Result<SendOp> {
        let desc = match self.has(DESC_IN_ADDRESS) {
            true => Descriptor::Address(0),
            false => Descriptor::Imm(gather(&DESC, self.bits)),
        };
        let sfid =
            Sfid::from_code(self.get(FUNCTION)).ok_or(Violation("unknown shared function"))?;
        let (facts, held) = (target.facts(), gather(&EX_DESC, self.bits) << EX_DESC_SHIFT);
        let mut send = SendOp::new(sfid, desc, Descriptor::Imm(held));
        (send.eot, send.serialize) = (self.has(EOT), self.has(SERIALIZE) && facts.fused_eus);
        send.src1_len = Some(if self.gathers(target) { 0 } else { self.get(SRC1_LEN) as u8 });
        if self.has(EX_DESC_IN_ADDRESS) {
            let has_bit = has_ex_bso(target, sfid);
            send.ex_desc = Descriptor::Address(self.get(EX_DESC_DWORD) as u8);
            send.src1_len = send
                .src1_len
                .filter(|_| facts.separate_src1_length && (self.has(EX_BSO) || !has_bit));
            if facts.immediate_offsets {
                send.ex_desc_bits =
                    held & !(EX_DESC_UNDER_DWORD | if has_bit { EX_DESC_UNDER_BSO } else { 0 });
            }
        }
        Ok(send)
    }

    fn dpas(self) -> Option<Dpas> {
        let [b, a] = DPAS_PRECISIONS.map(|fields| Precision::from_code(gather(&fields, self.bits)));
        let dpas = Dpas::new(self.get(DPAS_ROWS) as u8 + 1, a?, b?);
        (1 << self.get(DPAS_STAGES) == Dpas::STAGES).then_some(dpas)
    }

    fn gathers(self, target: Target) -> bool {
        let first = self.register(SOURCES[0].place, 0);
        target.facts().gathered_payloads
            && matches!(first, Ok(Base::Arf { kind: Arf::StackPointer, .. }))
    }

    fn op(self, target: Target) -> Result<Op> {
        let function = self.get(FUNCTION);
        let op = match self.get(OPCODE) {
            opcode::ILLEGAL => Some(Op::Illegal),
            opcode::NOP => Some(Op::Nop),
            opcode::SYNC => SyncFn::from_code(function).map(Op::Sync),
            opcode::MATH => MathFn::from_code(function).map(Op::Math),
            opcode::BFN => Some(Op::Bfn(gather(&BFN_TABLE, self.bits) as u8)),
            opcode::DPAS => self.dpas().map(Op::Dpas),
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
        let Generation { token_bits, tokens, pipes, swsb, .. } = *self.generation;
        let code = self.get(swsb);
        let (id, base) = ((code % (1 << token_bits)) as u8, code >> token_bits << token_bits);
        let count = |bits: u32| (bits % (1 << DISTANCE_BITS)) as u8;
        let swsb = match (code >> token_bits >> DISTANCE_BITS).checked_sub(1) {
            _ if code == 0 => Some(Swsb::NONE),
            Some(pairing) => {
                let (pipe, token) = match inst.pipe(target) {
                    _ if target.facts().xe2_encoding => inst.pairings()[pairing as usize],
                    Pipe::OutOfOrder => (inst.paired_wait_pipe(target), Token::Set(0)),
                    _ => (inst.paired_wait_pipe(target), Token::Dst(0)),
                };
                Some(Swsb::distance(pipe, count(code >> token_bits)).and(token.of(id)))
            }
            None if let Some(kind) = tokens.iter().position(|&it| it == base) => {
                Some(Swsb::token([Token::Set, Token::Dst, Token::Src][kind](id)))
            }
            None => {
                let pipe = pipes.iter().find(|pipe| pipe.1 == code - u32::from(count(code)));
                pipe.map(|pipe| Swsb::distance(pipe.0, count(code)))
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
    let generation = Generation::of(target);
    let word = Word { bits, generation, register_bytes: target.facts().register_bytes };
    let mut inst = Inst { op: word.op(target)?, ..Inst::nop().uncompacted() };
    inst.swsb = word.swsb(target, &inst)?;
    let dwords = |base| Operand::new(base, Type::UD);
    match inst.op {
        Op::Nop | Op::Illegal => return Ok(inst),
        Op::Alu(_) => {
            let has_long_immediate = word.has(SOURCES[0].is_imm)
                && inst.sources().len() == 1
                && word.source(&SOURCES[0])?.ty.bytes() == 8;
            if word.has(FUNCTION) && !has_long_immediate {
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
        Op::Dpas(_) => {
            inst.dst = Operand::new(word.direct(DST)?, ty(word.get(DST_TYPE), false)?);
            for (source, fields) in inst.src.iter_mut().zip(&TERNARY_SOURCES) {
                *source = dwords(word.direct(fields.place)?);
            }
            inst.src[0].ty = word.ternary_type(&TERNARY_SOURCES[0])?;
        }
        Op::Send(_) => {
            inst.dst = dwords(word.register(DST, 0)?);
            for (source, fields) in inst.src.iter_mut().zip(&SOURCES) {
                *source = dwords(word.register(fields.place, 0)?);
            }
            if word.gathers(target) {
                inst.src[0].base = Base::Arf {
                    kind: Arf::StackPointer,
                    number: 0,
                    byte: word.bytes(SRC1_LEN, None) as u8,
                };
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

    inst.exec_size = 1 << word.get(generation.exec_size);
    inst.first_lane = word.get(generation.first_lane) as u8 * generation.lane_step;
    inst.no_mask = word.has(NO_MASK);
    inst.atomic = word.has(ATOMIC);
    if let Some(index) = word.get(generation.predicate).checked_sub(1) {
        let mode =
            *generation.predicates.get(index as usize).ok_or(Violation("unknown predicate"))?;
        inst.predicate = Some(Predicate { mode, invert: word.has(PRED_INVERT) });
    }
    if inst.predicate.is_some() || inst.cond.is_some() || inst.writes_flag() {
        let index = word.get(generation.flag) as usize;
        (inst.flag, inst.upper_flag) =
            (Flag::ALL[index % Flag::ALL.len()], index >= Flag::ALL.len());
    }
    Ok(inst)
}
