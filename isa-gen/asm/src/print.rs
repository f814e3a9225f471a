//! Assembly text, in the syntax of Intel's `iga64`.

use std::fmt::{self, Display, Formatter, Write, from_fn};

use crate::binary::{architecture_place, has_ex_bso, ternary_region};
use crate::message::{LscOp, Message, Surface};
use crate::{
    Arf, Base, Branch, Descriptor, Dpas, Flag, Inst, Op, Operand, PredMode, Region, SendOp, Sfid,
    Swsb, Target, Token, Type, WaitPipe,
};

/// A program as text, one instruction a line. The label `Ln` marks the instruction at index `n`.
pub fn listing(target: Target, insts: &[Inst]) -> impl Display {
    from_fn(move |f| {
        let mut labelled = vec![false; insts.len() + 1];
        for inst in insts {
            let Op::Branch(branch) = inst.op else { continue };
            let uip = branch.kind.has_uip().then_some(branch.uip);
            for to in inst.has_jip().then_some(branch.jip).into_iter().chain(uip) {
                if let Some(label) = labelled.get_mut(to as usize) {
                    *label = true;
                }
            }
        }
        for (index, labelled) in labelled.into_iter().enumerate() {
            if labelled {
                writeln!(f, "L{index}:")?;
            }
            if let Some(inst) = insts.get(index) {
                writeln!(f, "{:<8}{}", prefix(inst), body(target, inst))?;
            }
        }
        Ok(())
    })
}

impl Inst {
    /// The instruction as text.
    pub fn display(&self, target: Target) -> impl Display {
        from_fn(move |f| write!(f, "{}{}", prefix(self), body(target, self)))
    }
}

/// The mask and predicate, with a space after them.
fn prefix(inst: &Inst) -> String {
    let predicate = inst.predicate.map(|predicate| {
        let invert = if predicate.invert { "~" } else { "" };
        match predicate.mode {
            PredMode::Lane => format!("{invert}{}", flag(inst)),
            mode => format!("{invert}{}.{}", flag(inst), mode.name()),
        }
    });
    match (inst.no_mask, predicate) {
        (false, None) => String::new(),
        (true, None) => "(W) ".into(),
        (false, Some(predicate)) => format!("({predicate}) "),
        (true, Some(predicate)) => format!("(W&{predicate}) "),
    }
}

fn flag(inst: &Inst) -> String {
    format!("f{}.{}", inst.flag_index() / 2, inst.flag_index() % 2)
}

fn body(target: Target, inst: &Inst) -> impl Display {
    from_fn(move |f| {
        let lanes = from_fn(|f| write!(f, "({}|M{})", inst.exec_size, inst.first_lane));
        match inst.op {
            Op::Alu(op) => write!(f, "{} {lanes}", op.name())?,
            Op::Bfn(table) => write!(f, "bfn.0x{table:02X} {lanes}")?,
            Op::Math(function) => write!(f, "math.{} {lanes}", function.name())?,
            Op::Send(send) if send.sfid == Sfid::Spawner && target.facts().gateway_eot => {
                write!(f, "send.btd {lanes}")?;
            }
            Op::Send(send) => write!(f, "send.{} {lanes}", send.sfid.name())?,
            Op::Branch(Branch { kind, control, .. }) => {
                write!(f, "{}{} {lanes}", kind.name(), if control { ".b" } else { "" })?;
            }
            Op::Sync(function) if inst.exec_size == 1 => write!(f, "sync.{}", function.name())?,
            Op::Sync(function) => write!(f, "sync.{} {lanes}", function.name())?,
            Op::Dpas(dpas) => write!(f, "dpas.{}x{} {lanes}", Dpas::STAGES, dpas.rows)?,
            Op::Nop => f.write_str("nop")?,
            Op::Illegal => f.write_str("illegal")?,
        }
        match inst.op {
            _ if inst.is_macro() => macro_operands(f, target, inst)?,
            Op::Alu(_) | Op::Bfn(_) | Op::Math(_) => arithmetic(f, target, inst)?,
            Op::Dpas(dpas) => matrices(f, target, inst, dpas)?,
            Op::Send(send) => payloads(f, target, inst, send)?,
            Op::Branch(branch) => targets(f, target, inst, branch)?,
            Op::Sync(_) if inst.src[0].is_null() => f.write_str(" null")?,
            Op::Sync(_) => write!(f, " {}", place(target, inst.src[0]))?,
            Op::Nop | Op::Illegal => {}
        }
        options(f, target, inst)?;
        match inst.op {
            Op::Send(send) => match Message::decode(target, send, inst.exec_size) {
                Some(message) => write!(f, " // {message}"),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    })
}

fn macro_operands(f: &mut Formatter, target: Target, inst: &Inst) -> fmt::Result {
    const NO_EXTENSION: u16 = 8;
    let facts = target.facts();
    if inst.writes_flag() {
        write!(f, " (eo){}", flag(inst))?;
    }
    for operand in [&inst.dst].into_iter().chain(inst.sources()) {
        let at = if let Base::Grf(at) = operand.base { at } else { 0 };
        let (negate, abs) =
            (if operand.negate { "-" } else { "" }, if operand.abs { "(abs)" } else { "" });
        write!(f, " {negate}{abs}r{}.", at / facts.register_bytes)?;
        match (at % facts.register_bytes) >> u8::from(facts.xe2_encoding) {
            NO_EXTENSION => write!(f, "nomme:{}", operand.ty)?,
            code => write!(f, "mme{code}:{}", operand.ty)?,
        }
    }
    Ok(())
}

fn arithmetic(f: &mut Formatter, target: Target, inst: &Inst) -> fmt::Result {
    if let Some(cond) = inst.cond {
        write!(f, " ({}){}", cond.name(), flag(inst))?;
    }
    let saturate = if inst.saturate { "(sat)" } else { "" };
    write!(
        f,
        " {saturate}{}<{}>:{}",
        place(target, inst.dst),
        inst.dst.region.vstride,
        inst.dst.ty
    )?;
    let sources = inst.sources();
    for (index, &source) in sources.iter().enumerate() {
        if let (Base::Imm(low), 8) = (source.base, source.ty.bytes()) {
            return write!(f, " 0x{:X}{low:08X}:{}", inst.immediate_high, source.ty);
        }
        let negate = match inst.op {
            _ if !source.negate => "",
            Op::Alu(op) if op.is_logic() => "~",
            _ => "-",
        };
        write!(f, " {negate}{}{}", if source.abs { "(abs)" } else { "" }, place(target, source))?;
        let Region { vstride, width, hstride } = source.region;
        match ternary_region(source.region, inst.exec_size, index).filter(|_| sources.len() == 3) {
            _ if source.is_imm() => {}
            Some((_, hstride)) if index == 2 => write!(f, "<{hstride}>")?,
            Some((vstride, hstride)) => write!(f, "<{vstride};{hstride}>")?,
            None if vstride == Region::PER_ROW => write!(f, "<{width},{hstride}>")?,
            None => write!(f, "<{vstride};{width},{hstride}>")?,
        }
        write!(f, ":{}", source.ty)?;
    }
    Ok(())
}

fn matrices(f: &mut Formatter, target: Target, inst: &Inst, dpas: Dpas) -> fmt::Result {
    let ([c, b, a], size) = (inst.src, target.facts().register_bytes);
    let register = |operand: Operand| match operand.base {
        Base::Grf(at) => (format!("r{}", at / size), at % size),
        _ => (place(target, operand).to_string(), 0),
    };
    for sums in [inst.dst, c] {
        write!(f, " {}:{}", register(sums).0, sums.ty)?;
    }
    let (a, byte) = register(a);
    let element = byte * 8 / u16::from(dpas.a.bits());
    write!(f, " {}:{} {a}.{element}:{}", register(b).0, dpas.b.name(), dpas.a.name())
}

fn payloads(f: &mut Formatter, target: Target, inst: &Inst, send: SendOp) -> fmt::Result {
    let register = target.facts().register_bytes;
    let payloads = [inst.dst, inst.src[0], inst.src[1]];
    for &payload in &payloads[..payloads.len() - usize::from(inst.gathers_payload())] {
        match payload.base {
            Base::Arf { kind: Arf::StackPointer, byte, .. } => write!(f, " r[s0.{byte}]")?,
            Base::Grf(at) if at % register == 0 => write!(f, " r{}", at / register)?,
            _ => write!(f, " {}", place(target, payload))?,
        }
    }
    // Before DG2 the length is written as part of the extended descriptor.
    let mut length_bits = 0;
    match send.src1_len {
        _ if inst.gathers_payload() => {}
        Some(length) if target.facts().separate_src1_length => write!(f, ":{length}")?,
        length => length_bits = u32::from(length.unwrap_or(0)) << 6,
    }
    match send.ex_desc {
        Descriptor::Imm(bits) => write!(f, " 0x{:X}", bits | length_bits)?,
        Descriptor::Address(dword) if send.ex_desc_bits != 0 => {
            write!(f, " 0x{:X}:a0.{dword}", send.ex_desc_bits)?
        }
        Descriptor::Address(dword) => write!(f, " a0.{dword}")?,
    }
    match send.desc {
        Descriptor::Imm(bits) => write!(f, " 0x{bits:08X}"),
        Descriptor::Address(dword) => write!(f, " a0.{dword}"),
    }
}

fn targets(f: &mut Formatter, target: Target, inst: &Inst, branch: Branch) -> fmt::Result {
    for operand in [inst.dst, inst.src[0]].into_iter().filter(|operand| !operand.is_null()) {
        write!(f, " {}", place(target, operand.retype(Type::UD)))?;
    }
    if inst.has_jip() {
        write!(f, " L{}", branch.jip)?;
    }
    if branch.kind.has_uip() {
        write!(f, " L{}", branch.uip)?;
    }
    Ok(())
}

fn options(f: &mut Formatter, target: Target, inst: &Inst) -> fmt::Result {
    let send = if let Op::Send(send) = inst.op { Some(send) } else { None };
    let has_ex_bso = |send: SendOp| {
        matches!(send.ex_desc, Descriptor::Address(_))
            && send.src1_len.is_some()
            && has_ex_bso(target, send.sfid)
    };
    let waits = inst.swsb.to_string();
    let options = [
        (inst.acc_write && !target.facts().xe2_encoding, "AccWrEn"),
        (inst.atomic, "Atomic"),
        (inst.encoded_size(target) == Ok(8), "Compacted"),
        (inst.is_eot(), "EOT"),
        (send.is_some_and(has_ex_bso), "ExBSO"),
        (send.is_some_and(|send| send.serialize), "Serialize"),
        (!waits.is_empty(), &waits),
    ];
    let present: Vec<&str> = options.iter().filter(|(on, _)| *on).map(|(_, name)| *name).collect();
    if present.is_empty() { Ok(()) } else { write!(f, " {{{}}}", present.join(",")) }
}

/// A register or an immediate, without region or type.
fn place(target: Target, operand: Operand) -> impl Display {
    let register = target.facts().register_bytes;
    let size = u16::from(operand.ty.bytes());
    from_fn(move |f| match operand.base {
        Base::Null => f.write_str("null"),
        Base::Grf(at) => write!(f, "r{}.{}", at / register, at % register / size),
        Base::Arf { kind: Arf::Ip, .. } => f.write_str("ip"),
        Base::Arf { kind, number, byte } => {
            let (number, byte) = architecture_place(kind, number, byte, register);
            let is_scalar = kind == Arf::StackPointer && target.facts().gathered_payloads;
            write!(f, "{}{number}.{}", if is_scalar { "s" } else { kind.name() }, byte / size)
        }
        Base::Indirect { sub, offset: 0 } => write!(f, "r[a0.{sub}]"),
        Base::Indirect { sub, offset } => write!(f, "r[a0.{sub},{offset}]"),
        Base::Imm(bits) => match operand.ty {
            Type::W => write!(f, "{}", bits as i16),
            Type::D => write!(f, "{}", bits as i32),
            Type::F => {
                let decimal = format!("{:?}", f32::from_bits(bits));
                let is_plain = decimal.len() <= 8 && !decimal.contains(char::is_alphabetic);
                if is_plain { f.write_str(&decimal) } else { write!(f, "0x{bits:08X}") }
            }
            _ => write!(f, "0x{bits:X}"),
        },
    })
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Flag {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "f{}.{}", self.index() / 2, self.index() % 2)
    }
}

impl Display for Swsb {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(distance) = self.distance {
            let pipe = match distance.pipe {
                WaitPipe::Implied => "",
                WaitPipe::All => "A",
                WaitPipe::Float => "F",
                WaitPipe::Int => "I",
                WaitPipe::Long => "L",
                WaitPipe::Math => "M",
                WaitPipe::Scalar => "S",
            };
            write!(f, "{pipe}@{}", distance.count)?;
            if self.token.is_some() {
                f.write_char(',')?;
            }
        }
        match self.token {
            None => Ok(()),
            Some(Token::Set(id)) => write!(f, "${id}"),
            Some(Token::Dst(id)) => write!(f, "${id}.dst"),
            Some(Token::Src(id)) => write!(f, "${id}.src"),
        }
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Lsc(lsc) => {
                let data = lsc.data.name();
                match lsc.op {
                    LscOp::Load(count) => write!(f, "load.{data}x{count}")?,
                    LscOp::Store(count) => write!(f, "store.{data}x{count}")?,
                    LscOp::LoadBlock(count) => write!(f, "load.{data}x{count}t")?,
                    LscOp::StoreBlock(count) => write!(f, "store.{data}x{count}t")?,
                    LscOp::LoadChannels(mask) => write!(f, "load.{}", channels(mask))?,
                    LscOp::StoreChannels(mask) => write!(f, "store.{}", channels(mask))?,
                    LscOp::Atomic(op) => write!(f, "atomic_{}.{data}", op.name())?,
                }
                write!(f, ".{}", lsc.addr.name())?;
                if lsc.offset != 0 {
                    write!(f, "{:+}", lsc.offset)?;
                }
                match lsc.surface {
                    Surface::Flat => Ok(()),
                    Surface::Binding(index) => write!(f, ".bti[{index}]"),
                    Surface::IndirectBinding(dword) => write!(f, ".bti[a0.{dword}]"),
                    Surface::State(dword) => write!(f, ".ss[a0.{dword}]"),
                    Surface::Bindless(dword) => write!(f, ".bss[a0.{dword}]"),
                }
            }
            Self::Fence { scope, flush, .. } => {
                write!(f, "fence.{}.{}", flush.name(), scope.name())
            }
            Self::Legacy(legacy) if legacy.a64 => write!(f, "{:?}.a64", legacy.op),
            Self::Legacy(legacy) => write!(f, "{:?}.bti[{}]", legacy.op, legacy.binding),
            Self::Sample(sample) => {
                write!(
                    f,
                    "{}.bti[{}].sampler[{}]",
                    sample.op.name(),
                    sample.binding,
                    sample.sampler
                )
            }
            Self::Barrier => f.write_str("barrier"),
            Self::EndOfThread => f.write_str("end of thread"),
            Self::BindlessSpawn => f.write_str("bindless spawn"),
            Self::TraceRay => f.write_str("trace ray"),
            Self::FlushSampler => f.write_str("flush the sampler's cache"),
            Self::Rectangle(rectangle) => {
                write!(f, "{:?} of a rectangle, d{}", rectangle.op, 8 * rectangle.element_bytes)
            }
            Self::ImageBlock { writes, .. } => {
                write!(f, "{} a block of an image", if writes { "write" } else { "read" })
            }
        }
    }
}

fn channels(mask: u8) -> String {
    "xyzw".chars().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1).map(|(_, c)| c).collect()
}
