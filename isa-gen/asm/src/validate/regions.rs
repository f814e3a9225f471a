//! Rules for where operands lie.

use super::Verdict;
use crate::binary::architecture_place;
use crate::{Alu, Arf, Base, Facts, Inst, Mode, Op, Operand, Region, Storage, Type};

/// The operand's offset within its register, where that is known before running.
fn sub_byte(operand: &Operand, register_bytes: u16) -> Option<u16> {
    match operand.base {
        Base::Grf(at) => Some(at % register_bytes),
        Base::Arf { kind, number, byte } => {
            Some(architecture_place(kind, number, byte, register_bytes).1)
        }
        _ => None,
    }
}

fn is_half(ty: Type) -> bool {
    matches!(ty, Type::HF | Type::BF)
}

pub fn check_bounds(mode: Mode, inst: &Inst) -> Verdict {
    const ADDRESS_BYTES: u16 = 32;
    let (effects, facts) = (inst.effects(mode.target), mode.target.facts());
    for span in effects.reads.iter().chain(&*effects.writes) {
        let size = match span.storage {
            Storage::Grf => mode.file_bytes(),
            Storage::Accumulator => mode.accumulators() * facts.register_bytes,
            Storage::Flag => facts.flag_bytes,
            Storage::Address => ADDRESS_BYTES,
        };
        require!(span.end <= size, "an operand runs past the end of its register file");
    }
    Ok(())
}

pub fn check(mode: Mode, inst: &Inst) -> Verdict {
    let (target, register_bytes) = (mode.target, mode.target.facts().register_bytes);
    check_bounds(mode, inst)?;
    require!(inst.dst.region.vstride != 0, "a destination's stride cannot be 0");
    for operand in std::iter::once(&inst.dst).chain(inst.sources()).filter(|o| !o.is_imm()) {
        let start = sub_byte(operand, register_bytes).unwrap_or(0);
        require!(
            start.is_multiple_of(u16::from(operand.ty.bytes())),
            "an operand must be aligned to its type"
        );
        require!(
            start + operand.extent(inst.exec_size) <= 2 * register_bytes,
            "an operand cannot span more than two registers"
        );
    }
    for source in inst.sources().iter().filter(|source| !source.is_imm()) {
        source_region(inst, source, register_bytes)?;
    }
    destination(inst, target.facts())?;
    halves(inst, register_bytes)?;
    if target.facts().aligned_float_regions && inst.dst.ty.is_float() {
        float_destination(inst, register_bytes)?;
    }
    Ok(())
}

fn source_region(inst: &Inst, source: &Operand, register_bytes: u16) -> Verdict {
    let Region { vstride, width, hstride } = source.region;
    if vstride == Region::PER_ROW {
        require!(
            matches!(source.base, Base::Indirect { .. }) && std::ptr::eq(source, &inst.src[0]),
            "only an indirect first source can have an address for each row"
        );
    }
    // The hardware picks the width of a three-source region.
    if inst.sources().len() == 3 {
        return Ok(());
    }
    require!(width <= inst.exec_size, "a row cannot be wider than the execution size");
    require!(width > 1 || hstride == 0, "a row of one element needs a horizontal stride of 0");
    if vstride == Region::PER_ROW {
        return Ok(());
    }
    require!(inst.exec_size > 1 || vstride == 0, "a single lane needs a scalar region");
    require!(
        width < inst.exec_size || hstride == 0 || vstride == width * hstride,
        "a single row needs a vertical stride of its whole length"
    );
    require!(vstride + hstride > 0 || width == 1, "a scalar region needs a width of 1");
    if let Some(start) = sub_byte(source, register_bytes) {
        let register = |lane| {
            (start + source.region.element(lane) * u16::from(source.ty.bytes())) / register_bytes
        };
        let mut rows = (0..inst.exec_size).step_by(width.into());
        require!(
            rows.all(|first| register(first) == register(first + width - 1)),
            "a row cannot cross from one register to the next"
        );
    }
    Ok(())
}

fn destination(inst: &Inst, facts: &Facts) -> Verdict {
    let (dst, sources, register_bytes) = (&inst.dst, inst.sources(), facts.register_bytes);
    let start = sub_byte(dst, register_bytes).unwrap_or(0);
    let step = dst.region.vstride * dst.ty.bytes();
    if let Some(vector) = sources.iter().find(|source| source.ty.is_vector()) {
        require!(
            start.is_multiple_of(16)
                && (step == vector.ty.bytes() || step == 4 && inst.exec_size <= 4),
            "a vector immediate needs a 16-byte aligned destination of its stride, or of four dwords"
        );
    }
    let is_widened = |source: &&Operand| {
        facts.widens_half_immediates && sources.len() == 3 && matches!(source.base, Base::Imm(_))
    };
    let mixed = || sources.iter().filter(|source| !is_widened(source));
    let has = |ty: Type| dst.ty == ty || mixed().any(|source| source.ty == ty);
    if has(Type::HF) && has(Type::F) && inst.op != Op::Alu(Alu::Mov) {
        require!(
            inst.exec_size <= facts.register_lanes() || dst.ty == Type::HF && step == 4,
            "mixing half and single floats serves one register of lanes, unless the result is strided halves"
        );
    }
    if dst.is_null() || inst.exec_size == 1 {
        return Ok(());
    }
    let converts_half = (dst.ty == Type::HF && !sources[0].ty.is_float())
        || (!dst.ty.is_float() && sources[0].ty == Type::HF && inst.op == Op::Alu(Alu::Mov));
    if converts_half {
        require!(
            step == 4 && start.is_multiple_of(4),
            "converting between integers and half floats needs a dword-strided destination"
        );
        return Ok(());
    }
    // Bytes are computed as words.
    let exec_bytes = sources.iter().map(|source| source.ty.bytes()).fold(2, u8::max);
    let is_raw_byte_move = inst.op == Op::Alu(Alu::Mov)
        && sources[0].ty.bytes() == 1
        && !(inst.saturate || sources[0].negate || sources[0].abs);
    let is_packed_half = is_half(dst.ty)
        && step == 2
        && start.is_multiple_of(16)
        && inst.exec_size <= facts.register_lanes();
    if dst.ty.bytes() < exec_bytes && !is_raw_byte_move && !is_packed_half {
        require!(
            step == exec_bytes || exec_bytes == 2 && step == 4,
            "a destination narrower than the execution type must be strided to it"
        );
        // On Xe2, IGC writes each byte of a dword in turn.
        let is_byte = dst.ty.bytes() == 1;
        require!(
            is_half(dst.ty)
                || is_byte && facts.xe2_encoding
                || start % u16::from(exec_bytes) <= u16::from(is_byte),
            "a destination narrower than the execution type must be aligned to it"
        );
    }
    Ok(())
}

/// An instruction that writes two registers runs as two halves, one after the other.
fn halves(inst: &Inst, register_bytes: u16) -> Verdict {
    let Base::Grf(start) = inst.dst.base else { return Ok(()) };
    if start % register_bytes + inst.dst.extent(inst.exec_size) <= register_bytes {
        return Ok(());
    }
    let half = inst.exec_size / 2;
    let bytes = |operand: &Operand, lane: u8| match operand.from_lane(lane).base {
        Base::Grf(at) => at..at + u16::from(operand.ty.bytes()),
        _ => 0..0,
    };
    let first_half = start..start + inst.dst.extent(half);
    for source in inst.sources() {
        let mut late = (half..inst.exec_size)
            .map(|lane| bytes(source, lane))
            .filter(|read| read.start < first_half.end && first_half.start < read.end);
        require!(
            !late.any(|read| (0..half)
                .map(|lane| bytes(&inst.dst, lane))
                .any(|written| written.start < read.end && read.start < written.end)),
            "the first half of the instruction overwrites a source of the second"
        );
    }
    Ok(())
}

/// The float pipe moves no data between lanes.
fn float_destination(inst: &Inst, register_bytes: u16) -> Verdict {
    let step = |operand: &Operand| {
        operand.region.linear_stride(inst.exec_size).map(|stride| stride * operand.ty.bytes())
    };
    for operand in std::iter::once(&inst.dst).chain(inst.sources()) {
        require!(
            !matches!(operand.base, Base::Arf { kind, .. } if kind != Arf::Accumulator),
            "a float instruction can name no architecture register but the accumulator"
        );
    }
    for source in inst.sources() {
        require!(
            source.region.vstride != Region::PER_ROW,
            "a float instruction cannot have an address for each lane"
        );
        if source.is_imm() || step(source) == Some(0) || matches!(inst.op, Op::Math(_)) {
            continue;
        }
        // A move can pack or unpack half floats.
        let is_packed_half = |operand: &Operand| {
            is_half(operand.ty)
                && step(operand) == Some(2)
                && sub_byte(operand, register_bytes).is_some_and(|at| at % 16 == 0)
        };
        let converts = |half: &Operand, single: &Operand| {
            is_packed_half(half) && single.ty == Type::F && step(single) == Some(4)
        };
        if inst.op == Op::Alu(Alu::Mov)
            && (converts(source, &inst.dst) || converts(&inst.dst, source))
        {
            continue;
        }
        let aligned = match (sub_byte(source, register_bytes), sub_byte(&inst.dst, register_bytes))
        {
            (Some(from), Some(to)) => from == to,
            _ => true,
        };
        require!(
            aligned && step(source) == step(&inst.dst),
            "a float destination needs each source to be scalar or to have its stride and offset"
        );
    }
    Ok(())
}
