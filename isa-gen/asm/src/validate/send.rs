//! Rules for messages.

use super::{Verdict, regions};
use crate::message::{
    AddrSize, AtomicOp, DataSize, Legacy, LegacyOp, Lengths, Lsc, LscOp, Message, RectangleOp,
    Sample, SampleOp, Surface,
};
use crate::{Base, Descriptor, Inst, Mode, Operand, SendOp, Sfid, Target, Workaround};

/// The message that ends a thread comes from the last so many registers.
const EOT_REGISTERS: u16 = 16;
pub const MAX_SAMPLER_REGISTERS: u8 = 11;
const MAX_DATA_REGISTERS: u8 = 16;

pub fn check(mode: Mode, inst: &Inst, send: SendOp) -> Verdict {
    let (target, size) = (mode.target, mode.target.facts().register_bytes);
    regions::check_bounds(mode, inst)?;
    require!(!inst.src[0].is_null(), "a message needs a first payload");
    let Descriptor::Imm(desc) = send.desc else { return Ok(()) };
    let lengths = Lengths::of(desc, send.src1_len.unwrap_or(0));
    let range = |operand: Operand, length: u8| match operand.base {
        Base::Grf(at) => at / size..at / size + u16::from(length),
        _ => 0..0,
    };
    let (src0, src1) = (range(inst.src[0], lengths.src0), range(inst.src[1], lengths.src1));
    let response = range(inst.dst, lengths.response);
    let overlap = |a: &std::ops::Range<u16>, b: &std::ops::Range<u16>| {
        a.start.max(b.start) < a.end.min(b.end)
    };
    require!(src1.len() == lengths.src1.into(), "a second payload needs a register");
    require!(response.len() == lengths.response.into(), "a response needs a register");
    require!(!overlap(&src0, &src1), "the two payloads must not overlap");
    require!(
        response.end < mode.registers || !overlap(&response, &src0) && !overlap(&response, &src1),
        "a response that overlaps its payload must not reach the last register"
    );
    require!(
        !target.facts().needs(Workaround::ResponseApart)
            || !overlap(&response, &src0) && !overlap(&response, &src1),
        "on this target a response must not overlap its payload"
    );
    require!(
        !send.eot || target.facts().ends_anywhere || src0.start >= mode.registers - EOT_REGISTERS,
        "the message that ends a thread must come from the last 16 registers"
    );

    if inst.gathers_payload() {
        return Ok(());
    }
    let Some(message) = Message::decode(target, send, inst.exec_size) else {
        return Err(crate::Violation("unknown message"));
    };
    match message {
        Message::Lsc(lsc) => check_lsc(target, lsc, inst.exec_size)?,
        Message::Legacy(legacy) => check_legacy(legacy, inst.exec_size)?,
        Message::Sample(sample) => check_sample(target, sample, inst.exec_size)?,
        Message::Rectangle(rectangle) => {
            require!(inst.exec_size == 1, "one lane moves a rectangle");
            require!(
                match rectangle.op {
                    RectangleOp::LoadInterleaved => rectangle.element_bytes < 4,
                    RectangleOp::LoadTransposed => rectangle.element_bytes >= 4,
                    _ => true,
                },
                "bytes and words are interleaved, and dwords and qwords transposed"
            );
        }
        _ => {}
    }
    let wanted = message.lengths_on(target, inst.exec_size);
    // Fewer lanes than a register holds may be padded to that.
    let padded = message.lengths_on(target, inst.exec_size.max(target.facts().register_lanes()));
    let fits = match message {
        Message::Legacy(_) => lengths.src0 + lengths.src1 == wanted.src0 + wanted.src1,
        _ => {
            [wanted.src0, padded.src0].contains(&lengths.src0)
                && [wanted.src1, padded.src1].contains(&lengths.src1)
        }
    };
    require!(fits || send.src1_len.is_none(), "the payload lengths do not fit the message");
    require!(
        [0, wanted.response, padded.response].contains(&lengths.response),
        "the response length does not fit the message"
    );
    Ok(())
}

fn check_lsc(target: Target, lsc: Lsc, exec_size: u8) -> Verdict {
    let lengths = Message::Lsc(lsc).lengths_on(target, exec_size);
    let facts = target.facts();
    require!(
        exec_size <= 2 * facts.register_lanes(),
        "a message serves at most two registers of lanes"
    );
    require!(lsc.takes_offset(lsc.offset), "an offset must be a multiple of 4");
    require!(
        lsc.addr != AddrSize::A64 || lsc.unit == Sfid::Ugm && lsc.surface == Surface::Flat,
        "64-bit addresses are for flat global memory"
    );
    require!(
        lsc.unit != Sfid::Slm || lsc.surface == Surface::Flat,
        "shared local memory has no surface"
    );
    if lsc.unit == Sfid::Tgm {
        require!(
            (exec_size <= 8 || !facts.legacy_port)
                && lsc.surface != Surface::Flat
                && (1..=4).contains(&lsc.coordinates),
            "a typed message goes to a surface, with one to four coordinates, and before Xe2 is SIMD8"
        );
        require!(
            matches!(lsc.op, LscOp::LoadChannels(_) | LscOp::StoreChannels(_) | LscOp::Atomic(_)),
            "a typed message works on channels"
        );
    }
    let is_narrow = matches!(lsc.data, DataSize::D8 | DataSize::D16);
    match lsc.op {
        LscOp::Load(count) | LscOp::Store(count) => {
            require!(count == 1 || !is_narrow, "bytes and words cannot be vectors");
            require!(
                count <= 8 && lengths.src1.max(lengths.response) <= MAX_DATA_REGISTERS,
                "the vector is too long for a per-lane message"
            );
        }
        LscOp::LoadBlock(count) | LscOp::StoreBlock(count) => {
            require!(exec_size == 1 && !is_narrow, "a block message is SIMD1, of dwords or qwords");
            require!(
                u16::from(count) * u16::from(lsc.data.memory_bytes())
                    <= 8 * target.facts().register_bytes,
                "a block is at most 8 registers"
            );
        }
        LscOp::LoadChannels(mask) | LscOp::StoreChannels(mask) => {
            require!(mask != 0 && lsc.data == DataSize::D32, "channels are one or more dwords");
        }
        LscOp::Atomic(op) => {
            use AtomicOp::{CompareExchange, FAdd, FCompareExchange, FMax, FMin, FSub};
            require!(lsc.data != DataSize::D8, "there are no atomics on bytes");
            require!(
                !matches!(op, FAdd | FSub)
                    || facts.xe2_encoding
                    || lsc.unit == Sfid::Ugm && lsc.data == DataSize::D32,
                "atomic float addition is only for 32-bit global memory"
            );
            require!(
                lsc.data != DataSize::D64
                    || !matches!(op, FMin | FMax | FCompareExchange)
                        && (lsc.unit == Sfid::Ugm
                            || lsc.unit == Sfid::Slm && op == CompareExchange),
                "64-bit atomics are integer; on local memory only compare-exchange"
            );
        }
    }
    Ok(())
}

fn check_legacy(legacy: Legacy, exec_size: u8) -> Verdict {
    use LegacyOp::*;
    let widest = match legacy.op {
        TypedRead(_) | TypedWrite(_) | TypedAtomic(_) | QwordAtomic(_) => 8,
        Atomic(_) if legacy.a64 => 8,
        _ => 16,
    };
    require!(exec_size <= widest, "the message serves fewer lanes");
    require!(
        !matches!(legacy.op, Read(0) | Write(0) | TypedRead(0) | TypedWrite(0)),
        "a message needs a channel"
    );
    Ok(())
}

fn check_sample(target: Target, sample: Sample, exec_size: u8) -> Verdict {
    let lengths = Message::Sample(sample).lengths_on(target, exec_size);
    let narrow = target.facts().register_lanes();
    require!(exec_size <= 2 * narrow, "a message serves at most two registers of lanes");
    require!(
        sample.parameters > 0
            && lengths.src0 + lengths.src1 <= MAX_SAMPLER_REGISTERS + u8::from(sample.header)
            && (exec_size <= narrow || sample.parameters <= 5),
        "a sampler message has 1 to 11 parameters, and at most 5 of two registers each"
    );
    require!(
        exec_size <= narrow || !sample.op.has_gradients(),
        "a gradient message serves one register of lanes"
    );
    require!(sample.channels <= 4, "a texel has at most four channels");
    require!(
        sample.header || !matches!(sample.op, SampleOp::Gather4 | SampleOp::Gather4C),
        "a gather needs a header"
    );
    Ok(())
}
