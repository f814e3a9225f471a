//! From an instruction to its 128 bits.

use super::layout::{self, *};
use crate::{
    Base, Branch, BranchKind, Cond, Descriptor, Distance, Inst, Op, Operand, Region, SendOp,
    Target, Token, Type, Violation,
};

type Result<T = ()> = std::result::Result<T, Violation>;

/// An uncompacted instruction.
#[derive(Clone, Copy)]
struct Native {
    register_bytes: u16,
    bits: u128,
    /// The bits of values that did not fit their fields.
    overflow: u64,
}

impl Native {
    #[inline(always)]
    fn set(&mut self, field: Field, value: impl Into<u64>) {
        let value = value.into();
        self.bits |= field.put(value);
        self.overflow |= value >> field.width;
    }

    #[inline(always)]
    fn spread(&mut self, fields: &[Field], value: u32) {
        self.bits |= scatter(fields, value.into());
    }

    #[inline(always)]
    fn register(&mut self, place: Place, base: Base) -> Result {
        let (is_grf, number, byte) = match base {
            Base::Null => (false, 0, 0),
            Base::Grf(at) => (true, at / self.register_bytes, at % self.register_bytes),
            Base::Arf { kind, number, byte } if number < 16 => {
                (false, (kind.code() as u16) << 4 | u16::from(number), byte.into())
            }
            _ => return Err(Violation("this operand must be a directly named register")),
        };
        self.set(place.is_grf, is_grf);
        self.set(place.number, number);
        self.set(place.byte, byte);
        Ok(())
    }

    #[inline(always)]
    fn place(&mut self, place: Place, indirect: Field, base: Base) -> Result {
        self.set(indirect, matches!(base, Base::Indirect { .. }));
        let Base::Indirect { sub, offset } = base else { return self.register(place, base) };
        if !(-512..512).contains(&offset) {
            return Err(Violation("an indirect offset must be from -512 to 511"));
        }
        self.set(place.indirect_sub, sub);
        self.set(place.indirect_offset, offset as u16 & 0x3FF);
        Ok(())
    }

    fn controls(&mut self, inst: &Inst) -> Result {
        if !inst.exec_size.is_power_of_two()
            || inst.exec_size > 32
            || !inst.first_lane.is_multiple_of(4)
        {
            return Err(Violation("the execution size or first lane does not exist"));
        }
        self.set(EXEC_SIZE, inst.exec_size.trailing_zeros());
        self.set(FIRST_QUAD, inst.first_lane / 4);
        let uses_flag = inst.predicate.is_some() || inst.cond.is_some();
        self.set(FLAG, if uses_flag { inst.flag.index() } else { 0 });
        self.set(PRED_MODE, inst.predicate.map_or(0, |predicate| predicate.mode.code()));
        self.set(PRED_INVERT, inst.predicate.is_some_and(|predicate| predicate.invert));
        self.set(NO_MASK, inst.no_mask);
        self.set(ATOMIC, inst.atomic);
        Ok(())
    }

    fn arithmetic(&mut self, target: Target, inst: &Inst) -> Result {
        self.set(ACC_WRITE, inst.acc_write);
        self.set(SATURATE, inst.saturate);
        let sources = inst.sources();
        if sources.len() == 3 {
            return self.ternary(target, inst);
        }
        self.place(DST, DST_INDIRECT, inst.dst.base)?;
        self.set(DST_TYPE, register_type(inst.dst.ty)?);
        self.set(DST.hstride, stride_code(inst.dst.region.vstride)?);
        match sources {
            [a] => self.source(&SOURCES[0], a),
            [a, b] if !a.is_imm() => self.source(&SOURCES[0], a).and(self.source(&SOURCES[1], b)),
            _ => Err(Violation("only the last of two sources can be an immediate")),
        }
    }

    #[inline(always)]
    fn source(&mut self, fields: &Source, source: &Operand) -> Result {
        self.set(fields.is_imm, source.is_imm());
        if let Base::Imm(bits) = source.base {
            self.set(fields.ty, immediate_type(source)?);
            let is_word = source.ty.bytes() == 2 && !source.ty.is_vector();
            self.set(IMM32, if is_word { (bits & 0xFFFF) * 0x1_0001 } else { bits });
            return Ok(());
        }
        let Region { vstride, width, hstride } = source.region;
        if !width.is_power_of_two() || width > 16 || (vstride > 32 && vstride != Region::PER_ROW) {
            return Err(BAD_REGION);
        }
        self.place(fields.place, fields.indirect, source.base)?;
        self.set(fields.ty, register_type(source.ty)?);
        self.set(fields.abs, source.abs);
        self.set(fields.negate, source.negate);
        self.set(fields.place.hstride, stride_code(hstride)?);
        self.set(fields.width, width.trailing_zeros());
        let per_row = vstride == Region::PER_ROW;
        self.set(fields.vstride, if per_row { PER_ROW_VSTRIDE } else { stride_code(vstride)? });
        Ok(())
    }

    fn ternary(&mut self, target: Target, inst: &Inst) -> Result {
        let stride = inst.dst.region.vstride;
        if !matches!(stride, 1 | 2) {
            return Err(Violation("a three-source destination has stride 1 or 2"));
        }
        self.register(DST, inst.dst.base)?;
        if !DST.byte.get(self.bits).is_multiple_of(target.facts().ternary_dst_alignment.into()) {
            return Err(Violation("this target's three-source destination must be 8-byte aligned"));
        }
        self.set(DST_TYPE, register_type(inst.dst.ty)?);
        self.set(TERNARY_DST_STRIDE, stride - 1);
        self.ternary_source(inst, 0)?;
        self.ternary_source(inst, 1)?;
        self.ternary_source(inst, 2)
    }

    #[inline(always)]
    fn ternary_source(&mut self, inst: &Inst, index: usize) -> Result {
        let (fields, source) = (&TERNARY_SOURCES[index], &inst.src[index]);
        if source.ty.is_float() != inst.dst.ty.is_float() {
            return Err(Violation("a three-source instruction cannot mix floats and integers"));
        }
        self.set(fields.ty, register_type(source.ty)? & !FLOAT_TYPE);
        if let Some(is_imm) = fields.is_imm {
            self.set(is_imm, source.is_imm());
        }
        if let Base::Imm(bits) = source.base {
            immediate_type(source)?;
            if fields.is_imm.is_none() || source.ty.bytes() != 2 {
                return Err(Violation("a three-source immediate is 16-bit, and first or last"));
            }
            self.set(fields.place.imm16, bits & 0xFFFF);
            return Ok(());
        }
        let (vstride, hstride) =
            ternary_region(source.region, inst.exec_size, index).ok_or(BAD_REGION)?;
        self.register(fields.place, source.base)?;
        self.set(fields.place.hstride, stride_code(hstride)?);
        if let Some(field) = &fields.vstride {
            let code = TERNARY_VSTRIDES.iter().position(|&known| known == vstride);
            self.spread(field, code.ok_or(BAD_REGION)? as u32);
        }
        if !matches!(inst.op, Op::Bfn(_)) {
            self.set(fields.abs, source.abs);
            self.set(fields.negate, source.negate);
        } else if source.abs || source.negate {
            return Err(Violation("bfn takes no source modifier"));
        }
        Ok(())
    }

    fn send(&mut self, target: Target, inst: &Inst, send: SendOp) -> Result {
        self.set(FUNCTION, send.sfid.code());
        self.set(EOT, send.eot);
        self.set(SERIALIZE, send.serialize);
        let places = [DST, SOURCES[0].place, SOURCES[1].place];
        for (place, payload) in places.into_iter().zip([inst.dst, inst.src[0], inst.src[1]]) {
            match payload.base {
                Base::Null => {}
                Base::Grf(at) if at % self.register_bytes == 0 => {
                    self.register(place, payload.base)?
                }
                _ => return Err(Violation("a payload or response is null or whole registers")),
            }
        }
        match send.desc {
            Descriptor::Imm(desc) => self.spread(&DESC, desc),
            Descriptor::Address(0) => self.set(DESC_IN_ADDRESS, true),
            Descriptor::Address(_) => return Err(Violation("a descriptor can only be in a0.0")),
        }
        match (send.ex_desc, send.src1_len) {
            (Descriptor::Imm(ex_desc), Some(_)) if ex_desc.trailing_zeros() >= EX_DESC_SHIFT => {
                self.spread(&EX_DESC, ex_desc >> EX_DESC_SHIFT);
            }
            (Descriptor::Address(dword), len)
                if len.is_none() || target.facts().separate_src1_length =>
            {
                self.set(EX_DESC_IN_ADDRESS, true);
                self.set(EX_DESC_DWORD, dword);
                self.set(EX_BSO, len.is_some());
            }
            _ => return Err(Violation("the second payload's length is in the wrong place")),
        }
        self.set(SRC1_LEN, send.src1_len.unwrap_or(0));
        Ok(())
    }

    /// Leaves the distances zero.
    fn branch(&mut self, inst: &Inst, branch: Branch) -> Result {
        use BranchKind::{Call, Calla, Jmpi, Ret};
        self.set(BRANCH_CONTROL, branch.control);
        self.set(SOURCES[1].is_imm, branch.kind.has_uip());
        if matches!(branch.kind, Call | Calla) {
            self.register(DST, inst.dst.base)?;
        }
        match (inst.src[0].base, branch.kind) {
            (Base::Imm(address), Calla) => {
                self.set(SOURCES[0].is_imm, true);
                self.set(JIP, address);
            }
            (base @ Base::Grf(_), Jmpi | Call | Calla | Ret) => {
                self.register(SOURCES[0].place, base)?;
            }
            (Base::Null, kind) if !matches!(kind, Calla | Ret) => self.set(SOURCES[0].is_imm, true),
            _ => return Err(Violation("this branch cannot take its target from there")),
        }
        Ok(())
    }

    fn sync(&mut self, inst: &Inst) -> Result {
        self.set(DST.hstride, 1u8);
        match inst.src[0].base {
            Base::Null => Ok(()),
            Base::Imm(_) => self.source(&SOURCES[0], &inst.src[0]),
            _ => Err(Violation("the source of sync is null or a mask of tokens")),
        }
    }
}

const BAD_REGION: Violation = Violation("the region has no encoding");

fn stride_code(stride: u8) -> Result<u32> {
    match stride {
        0 => Ok(0),
        _ if stride.is_power_of_two() => Ok(stride.trailing_zeros() + 1),
        _ => Err(BAD_REGION),
    }
}

fn register_type(ty: Type) -> Result<u32> {
    if ty.is_vector() {
        Err(Violation("a vector type needs an immediate"))
    } else {
        Ok(type_code(ty))
    }
}

fn immediate_type(source: &Operand) -> Result<u32> {
    if !matches!(source.ty.bytes(), 2 | 4) || source.abs || source.negate {
        return Err(Violation("an immediate has 16 or 32 bits, and no modifier"));
    }
    Ok(type_code(source.ty))
}

/// The vertical and horizontal strides that stand for a region as source `index` of three,
/// where the width is implied, and the last source has no vertical stride.
pub(crate) fn ternary_region(region: Region, exec_size: u8, index: usize) -> Option<(u8, u8)> {
    let Region { vstride, width, hstride } = region;
    if index == 2 {
        return region.linear_stride(exec_size).map(|stride| (0, stride));
    }
    let implied = vstride.checked_div(hstride).unwrap_or(1).max(1);
    if TERNARY_VSTRIDES.contains(&vstride) && width == implied {
        return Some((vstride, hstride));
    }
    match region.linear_stride(exec_size)? {
        2 => Some((4, 2)),
        stride => Some((stride, 0)),
    }
}

fn swsb(target: Target, inst: &Inst) -> Result<u32> {
    const BAD: Violation = Violation("the scoreboard annotation has no encoding");
    if !inst.can_carry(target, inst.swsb) {
        return Err(BAD);
    }
    let token = inst.swsb.token.map(|token| match token {
        Token::Set(id) => (layout::swsb::SET, u32::from(id)),
        Token::Dst(id) => (layout::swsb::DST, id.into()),
        Token::Src(id) => (layout::swsb::SRC, id.into()),
    });
    match (inst.swsb.distance, token) {
        (Some(distance), _) if !(1..=Distance::MAX).contains(&distance.count) => Err(BAD),
        (_, Some((_, id))) if id >= target.facts().tokens.into() => Err(BAD),
        (None, None) => Ok(0),
        (None, Some((base, id))) => Ok(base | id),
        (Some(distance), Some((_, id))) => {
            Ok(layout::swsb::BOTH | u32::from(distance.count) << 4 | id)
        }
        (Some(distance), None) => {
            let base =
                layout::swsb::PIPES.iter().find(|pipe| pipe.0 == distance.pipe).ok_or(BAD)?;
            Ok(base.1 | u32::from(distance.count))
        }
    }
}

pub fn encode(target: Target, inst: &Inst) -> Result<u128> {
    let mut native = Native { register_bytes: target.facts().register_bytes, bits: 0, overflow: 0 };
    native.set(SWSB, swsb(target, inst)?);
    if !matches!(inst.op, Op::Nop | Op::Illegal) {
        native.controls(inst)?;
    }
    if inst.cond.is_some() && !matches!(inst.op, Op::Alu(_) | Op::Bfn(_)) {
        return Err(Violation("this instruction takes no condition modifier"));
    }
    let opcode = match inst.op {
        Op::Alu(op) => {
            native.set(FUNCTION, inst.cond.map_or(0, Cond::code));
            native.arithmetic(target, inst)?;
            op.code()
        }
        Op::Bfn(table) => {
            let cond = BFN_CONDS.iter().position(|&cond| cond == inst.cond);
            native.set(BFN_COND, cond.ok_or(Violation("bfn can only test eq, gt or lt"))? as u32);
            native.spread(&BFN_TABLE, table.into());
            native.arithmetic(target, inst)?;
            opcode::BFN
        }
        Op::Math(function) => {
            native.set(FUNCTION, function.code());
            native.arithmetic(target, inst)?;
            opcode::MATH
        }
        Op::Send(send) => {
            native.send(target, inst, send)?;
            opcode::SEND
        }
        Op::Branch(branch) => {
            native.branch(inst, branch)?;
            branch.kind.code()
        }
        Op::Sync(function) => {
            native.set(FUNCTION, function.code());
            native.sync(inst)?;
            opcode::SYNC
        }
        Op::Nop => opcode::NOP,
        Op::Illegal => opcode::ILLEGAL,
    };
    native.set(OPCODE, opcode);
    if native.overflow != 0 {
        return Err(Violation("a register number, stride or length is too large for its field"));
    }
    Ok(native.bits)
}
