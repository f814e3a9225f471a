//! From an instruction to its 128 bits.

use super::layout::*;
use crate::target::{MAX_TOKENS, NARROW_REGISTER_BYTES};
use crate::{
    Alu, Arf, Base, Branch, BranchKind, Cond, Descriptor, Distance, Dpas, Inst, Op, Operand,
    Region, SendOp, Sfid, Swsb, Target, Token, Type, Violation, WaitPipe,
};

type Result<T = ()> = std::result::Result<T, Violation>;

/// An uncompacted instruction. With its generation known, every field is a constant.
#[derive(Clone, Copy)]
struct Native<const IS_XE2: bool> {
    register_bytes: u16,
    bits: u128,
    /// The bits of values that did not fit their fields.
    overflow: u64,
}

impl<const IS_XE2: bool> Native<IS_XE2> {
    const GENERATION: &Generation = Generation::pick(IS_XE2);

    #[inline(always)]
    fn set(&mut self, field: Field, value: impl Into<u64>) {
        let value = value.into();
        // A value that does not fit spoils other fields, but then the instruction is refused.
        self.bits |= u128::from(value) << field.low;
        self.overflow |= value >> field.width;
    }

    #[inline(always)]
    fn spread(&mut self, fields: &[Field], value: u32) {
        self.bits |= scatter(fields, value.into());
    }

    /// `odd` is the bit for an odd byte, where subregisters count words.
    #[inline(always)]
    fn bytes(&mut self, field: Field, odd: Option<Field>, bytes: u16) -> Result {
        match (Self::GENERATION.counts_words, odd) {
            (false, _) => self.set(field, bytes),
            (true, None) if bytes % 2 == 1 => {
                return Err(Violation("this operand must start at a word"));
            }
            (true, odd) => {
                self.set(field, bytes / 2);
                odd.into_iter().for_each(|odd| self.set(odd, bytes % 2));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn register(&mut self, place: Place, odd: Option<Field>, base: Base) -> Result {
        let (is_grf, number, byte) = match base {
            Base::Null => (false, 0, 0),
            Base::Grf(at) => {
                (true, at >> self.register_bytes.trailing_zeros(), at & (self.register_bytes - 1))
            }
            Base::Arf { kind, number, byte } if number < 16 => {
                let (number, byte) = architecture_place(kind, number, byte, self.register_bytes);
                (false, (kind.code() as u16) << 4 | number, byte)
            }
            _ => return Err(Violation("this operand must be a directly named register")),
        };
        self.set(place.is_grf, is_grf);
        self.set(place.number, number);
        self.bytes(place.byte, odd, byte)
    }

    #[inline(always)]
    fn place(
        &mut self,
        place: Place,
        (indirect, odd): (Field, Option<Field>),
        base: Base,
    ) -> Result {
        self.set(indirect, matches!(base, Base::Indirect { .. }));
        let Base::Indirect { sub, offset } = base else { return self.register(place, odd, base) };
        let reach = 512 << u8::from(Self::GENERATION.counts_words);
        if !(-reach..reach).contains(&offset) {
            return Err(Violation(
                "an indirect offset must be from -512 to 511, or twice that from Xe2 on",
            ));
        }
        self.set(place.indirect_sub, sub);
        self.bytes(place.indirect_offset, odd, (offset & (2 * reach - 1)) as u16)
    }

    #[inline(always)]
    fn controls(&mut self, inst: &Inst) -> Result {
        let generation = Self::GENERATION;
        let step = generation.lane_step.trailing_zeros();
        if !inst.exec_size.is_power_of_two()
            || inst.exec_size > 32
            || inst.first_lane.trailing_zeros() < step
        {
            return Err(Violation("the execution size or first lane does not exist"));
        }
        self.set(generation.exec_size, inst.exec_size.trailing_zeros());
        self.set(generation.first_lane, inst.first_lane >> step);
        let has_flag = inst.predicate.is_some() | inst.cond.is_some() | inst.writes_flag();
        self.set(generation.flag, u8::from(has_flag) * inst.flag_index());
        if let Some(predicate) = inst.predicate {
            let index = generation.predicates.iter().position(|&mode| mode == predicate.mode);
            let index = index.ok_or(Violation("this target has no such predicate"))?;
            self.set(generation.predicate, index as u32 + 1);
        }
        self.set(PRED_INVERT, inst.predicate.is_some_and(|predicate| predicate.invert));
        self.set(NO_MASK, inst.no_mask);
        self.set(ATOMIC, inst.atomic);
        Ok(())
    }

    #[inline(always)]
    fn arithmetic(&mut self, target: Target, inst: &Inst) -> Result {
        if !Self::GENERATION.counts_words {
            self.set(ACC_WRITE, inst.acc_write);
        } else if inst.acc_write != always_writes_accumulator(inst.op) {
            return Err(Violation(
                "from Xe2 on, just mach, addc and subb write the accumulator too",
            ));
        }
        self.set(SATURATE, inst.saturate);
        let sources = inst.sources();
        if sources.len() == 3 {
            return self.ternary(target, inst);
        }
        self.place(DST, (DST_INDIRECT, Some(DST_ODD_BYTE)), inst.dst.base)?;
        self.set(DST_TYPE, register_type(inst.dst.ty)?);
        self.set(DST.hstride, stride_code(inst.dst.region.vstride)?);
        match sources {
            [a @ Operand { base: Base::Imm(low), ty, .. }]
                if ty.bytes() == 8 && !a.abs && !a.negate =>
            {
                self.set(SOURCES[0].is_imm, true);
                self.set(SOURCES[0].ty, type_code(*ty));
                self.set(IMM32, *low);
                self.set(IMM_HIGH, inst.immediate_high);
                match inst.cond {
                    Some(_) => Err(Violation("a 64-bit immediate leaves no room for a condition")),
                    None => Ok(()),
                }
            }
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
        self.place(fields.place, (fields.indirect, fields.odd_byte), source.base)?;
        self.set(fields.ty, register_type(source.ty)?);
        self.set(fields.abs, source.abs);
        self.set(fields.negate, source.negate);
        self.set(fields.place.hstride, stride_code(hstride)?);
        self.set(fields.width, width.trailing_zeros());
        let per_row = vstride == Region::PER_ROW;
        let code = if per_row { Self::GENERATION.per_row() } else { stride_code(vstride)? };
        self.set(Self::GENERATION.vstride(fields), code);
        Ok(())
    }

    #[inline(always)]
    fn ternary(&mut self, target: Target, inst: &Inst) -> Result {
        let stride = inst.dst.region.vstride;
        if !matches!(stride, 1 | 2) {
            return Err(Violation("a three-source destination has stride 1 or 2"));
        }
        self.register(DST, None, inst.dst.base)?;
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
        self.register(fields.place, None, source.base)?;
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

    #[inline(always)]
    fn dpas(&mut self, inst: &Inst, dpas: Dpas) -> Result {
        let [c, b, _] = inst.src;
        let kinds = [c.ty.is_float(), dpas.a.is_float(), dpas.b.is_float()];
        if kinds != [inst.dst.ty.is_float(); 3] {
            return Err(Violation("dpas cannot mix floats and integers"));
        }
        let is_whole = |it: Operand| match it.base {
            Base::Grf(at) => at % self.register_bytes == 0,
            _ => it.is_null(),
        };
        if !(is_whole(inst.dst) && is_whole(c) && is_whole(b)) {
            return Err(Violation("the result of dpas, its C and its B are whole registers"));
        }
        self.set(DPAS_ROWS, dpas.rows.wrapping_sub(1));
        self.set(DPAS_STAGES, Dpas::STAGES.trailing_zeros());
        self.set(DST_TYPE, register_type(inst.dst.ty)?);
        self.set(TERNARY_SOURCES[0].ty, register_type(c.ty)? & !FLOAT_TYPE);
        self.spread(&DPAS_PRECISIONS[0], dpas.b.code());
        self.spread(&DPAS_PRECISIONS[1], dpas.a.code());
        self.register(DST, None, inst.dst.base)?;
        let mut sources = TERNARY_SOURCES.iter().zip(inst.src);
        sources.try_for_each(|(fields, source)| self.register(fields.place, None, source.base))
    }

    #[inline(always)]
    fn send(&mut self, target: Target, inst: &Inst, send: SendOp) -> Result {
        self.set(FUNCTION, send.sfid.code());
        self.set(EOT, send.eot);
        self.set(SERIALIZE, send.serialize && target.facts().fused_eus);
        let places = [DST, SOURCES[0].place, SOURCES[1].place];
        for (place, payload) in places.into_iter().zip([inst.dst, inst.src[0], inst.src[1]]) {
            match payload.base {
                Base::Null => {}
                Base::Grf(at) if at % self.register_bytes == 0 => {
                    self.register(place, None, payload.base)?
                }
                Base::Arf { kind: Arf::StackPointer, number: 0, byte }
                    if inst.gathers_payload() =>
                {
                    if !target.facts().gathered_payloads
                        || !inst.src[1].is_null()
                        || send.src1_len != Some(0)
                    {
                        return Err(Violation("a gathered payload is the only one, and needs Xe3"));
                    }
                    self.set(place.number, Arf::StackPointer.code() << 4);
                    self.bytes(SRC1_LEN, None, byte.into())?;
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
                let has_bit = has_ex_bso(target, send.sfid);
                let taken = EX_DESC_UNDER_DWORD | if has_bit { EX_DESC_UNDER_BSO } else { 0 };
                let free = if target.facts().immediate_offsets {
                    !taken >> EX_DESC_SHIFT << EX_DESC_SHIFT
                } else {
                    0
                };
                if send.ex_desc_bits & !free != 0 || len.is_none() && !has_bit {
                    return Err(Violation("the extended descriptor has no encoding"));
                }
                self.set(EX_BSO, len.is_some() && has_bit);
                self.spread(&EX_DESC, send.ex_desc_bits >> EX_DESC_SHIFT);
            }
            _ => return Err(Violation("the second payload's length is in the wrong place")),
        }
        self.set(SRC1_LEN, send.src1_len.unwrap_or(0));
        Ok(())
    }

    /// Leaves the distances zero.
    #[inline(always)]
    fn branch(&mut self, inst: &Inst, branch: Branch) -> Result {
        use BranchKind::{Call, Calla, Jmpi, Ret};
        self.set(BRANCH_CONTROL, branch.control);
        self.set(SOURCES[1].is_imm, branch.kind.has_uip());
        if matches!(branch.kind, Call | Calla) {
            self.register(DST, None, inst.dst.base)?;
        }
        match (inst.src[0].base, branch.kind) {
            (Base::Imm(address), Calla) => {
                self.set(SOURCES[0].is_imm, true);
                self.set(JIP, address);
            }
            (base @ Base::Grf(_), Jmpi | Call | Calla | Ret) => {
                self.register(SOURCES[0].place, None, base)?;
            }
            (Base::Null, kind) if !matches!(kind, Calla | Ret) => self.set(SOURCES[0].is_imm, true),
            _ => return Err(Violation("this branch cannot take its target from there")),
        }
        Ok(())
    }

    #[inline(always)]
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

/// The number and the byte by which the hardware knows an architecture register.
pub(crate) fn architecture_place(
    kind: Arf,
    number: u8,
    byte: u8,
    register_bytes: u16,
) -> (u16, u16) {
    let (number, byte) = (u16::from(number), u16::from(byte));
    let parts = if kind == Arf::Accumulator { register_bytes / NARROW_REGISTER_BYTES } else { 1 };
    (number / parts, number % parts * NARROW_REGISTER_BYTES + byte)
}

/// From Xe2 on there is no `AccWrEn`.
pub(crate) fn always_writes_accumulator(op: Op) -> bool {
    matches!(op, Op::Alu(Alu::Mach | Alu::Addc | Alu::Subb))
}

/// From Xe2 on, a message to global memory has the second payload's length apart without saying so.
pub(crate) fn has_ex_bso(target: Target, sfid: Sfid) -> bool {
    !target.facts().xe2_encoding || sfid != Sfid::Ugm
}

#[inline(always)]
fn stride_code(stride: u8) -> Result<u32> {
    let is_coded = stride & stride.wrapping_sub(1) == 0;
    if is_coded { Ok((2 * u32::from(stride) + 1).ilog2()) } else { Err(BAD_REGION) }
}

#[inline(always)]
fn register_type(ty: Type) -> Result<u32> {
    if ty.is_vector() {
        Err(Violation("a vector type needs an immediate"))
    } else {
        Ok(type_code(ty))
    }
}

fn immediate_type(source: &Operand) -> Result<u32> {
    if !matches!(source.ty.bytes(), 2 | 4) || source.ty == Type::BF || source.abs || source.negate {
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

#[inline(always)]
fn swsb(target: Target, inst: &Inst) -> Result<u32> {
    const BAD: Violation = Violation("the scoreboard annotation has no encoding");
    let (generation, facts) = (Generation::of(target), target.facts());
    let Swsb { distance, token } = inst.swsb;
    // Half of all instructions have a distance, so no branch asks which.
    let Distance { pipe, count } =
        distance.unwrap_or(Distance { pipe: WaitPipe::Implied, count: 0 });
    if (count > Distance::MAX) | (distance.is_some() != (count > 0)) {
        return Err(BAD);
    }
    let Some(token) = token else {
        let (_, base) =
            generation.pipes.get(pipe as usize).filter(|_| pipe.exists_on(target)).ok_or(BAD)?;
        return Ok(base | u32::from(count));
    };
    let tokens = if facts.xe2_encoding { MAX_TOKENS } else { facts.tokens };
    if token.number() >= tokens || !inst.can_carry(target, inst.swsb) {
        return Err(BAD);
    }
    let [set, dst, src] = generation.tokens;
    match (distance, token) {
        (None, Token::Set(id)) => Ok(set | u32::from(id)),
        (None, Token::Dst(id)) => Ok(dst | u32::from(id)),
        (None, Token::Src(id)) => Ok(src | u32::from(id)),
        (Some(distance), token) => {
            let pairing = match facts.xe2_encoding {
                true => inst.pairings().iter().position(|&it| it == (distance.pipe, token.kind())),
                false => Some(0),
            };
            let high =
                (pairing.ok_or(BAD)? as u32 + 1) << DISTANCE_BITS | u32::from(distance.count);
            Ok(high << generation.token_bits | u32::from(token.number()))
        }
    }
}

pub fn encode(target: Target, inst: &Inst) -> Result<u128> {
    match target.facts().xe2_encoding {
        true => encode_as::<true>(target, inst),
        false => encode_as::<false>(target, inst),
    }
}

fn encode_as<const IS_XE2: bool>(target: Target, inst: &Inst) -> Result<u128> {
    let register_bytes = target.facts().register_bytes;
    let mut native = Native::<IS_XE2> { register_bytes, bits: 0, overflow: 0 };
    native.set(Native::<IS_XE2>::GENERATION.swsb, swsb(target, inst)?);
    if !matches!(inst.op, Op::Nop | Op::Illegal) {
        native.controls(inst)?;
    }
    if inst.cond.is_some() && !matches!(inst.op, Op::Alu(_) | Op::Bfn(_)) {
        return Err(Violation("this instruction takes no condition modifier"));
    }
    let opcode = match inst.op {
        Op::Alu(op) => {
            native.set(FUNCTION, inst.cond.map_or(0, Cond::code));
            op.code()
        }
        Op::Bfn(table) => {
            let cond = BFN_CONDS.iter().position(|&cond| cond == inst.cond);
            native.set(BFN_COND, cond.ok_or(Violation("bfn can only test eq, gt or lt"))? as u32);
            native.spread(&BFN_TABLE, table.into());
            opcode::BFN
        }
        Op::Math(function) => {
            native.set(FUNCTION, function.code());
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
        Op::Dpas(dpas) => {
            native.dpas(inst, dpas)?;
            opcode::DPAS
        }
        Op::Nop => opcode::NOP,
        Op::Illegal => opcode::ILLEGAL,
    };
    if matches!(inst.op, Op::Alu(_) | Op::Bfn(_) | Op::Math(_)) {
        native.arithmetic(target, inst)?;
    }
    native.set(OPCODE, opcode);
    if native.overflow != 0 {
        return Err(Violation("a register number, stride or length is too large for its field"));
    }
    Ok(native.bits)
}
