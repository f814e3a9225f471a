//! Random valid machine instructions.

use arbitrary::{Result, Unstructured};
use genlift_asm::message::{
    AtomicOp, Cache, DataSize, FenceScope, Flush, Legacy, LegacyOp, Lsc, LscOp, Message, Rectangle,
    RectangleOp, Sample, SampleOp, Surface,
};
use genlift_asm::{
    Alu, Arf, BranchKind, Cond, Dpas, Flag, Inst, MathFn, Op, Operand, Pipe, Precision, PredMode,
    Region, Sfid, Swsb, SyncFn, Target, Token, Type, WaitPipe,
};

const INTEGERS: [Type; 8] =
    [Type::D, Type::D, Type::UD, Type::UD, Type::W, Type::UW, Type::B, Type::UB];
const FLOATS: [Type; 7] = [Type::F, Type::F, Type::F, Type::F, Type::HF, Type::HF, Type::BF];
const MAX_LENGTH: usize = 256;

fn pick<T: Copy>(u: &mut Unstructured, choices: &[T]) -> Result<T> {
    u.choose(choices).copied()
}

/// True one time in `count`, and never once the input has run out.
fn rarely(u: &mut Unstructured, count: u8) -> Result<bool> {
    Ok(u.int_in_range(1..=count)? == count)
}

/// As many valid instructions as the input makes. Branches go anywhere among them.
pub fn program(target: Target, u: &mut Unstructured) -> Vec<Inst> {
    let mut insts = Vec::new();
    // The steps of a division have only the forms that IGC gives them.
    let is_wanted = |inst: &Inst| inst.validate(target).is_ok() && !inst.is_macro();
    while !u.is_empty() && insts.len() < MAX_LENGTH {
        insts.extend(candidate(target, u).ok().filter(is_wanted));
    }
    let count = insts.len() as u32;
    for inst in &mut insts {
        if let Op::Branch(branch) = &mut inst.op {
            (branch.jip, branch.uip) = (branch.jip % count, branch.uip % count);
        }
    }
    insts
}

fn candidate(target: Target, u: &mut Unstructured) -> Result<Inst> {
    let exec_size = pick(u, &[8, 16, 1, 8, 16, 2, 4, 32])?;
    let mut inst = match u.int_in_range(0..=15)? {
        0..=9 => arithmetic(target, u, exec_size)?,
        10 => product(target, u)?,
        11..=13 => {
            let message = message(u)?;
            let lengths = message.lengths_on(target, exec_size);
            let [dst, src0, src1] = [(); 3].map(|()| u.int_in_range(0..=127).unwrap_or(0));
            let (dst, src1) =
                ((lengths.response > 0).then_some(dst), (lengths.src1 > 0).then_some(src1));
            Inst::send(target, exec_size, message, dst, src0, src1)
        }
        14 => branch(target, u, exec_size)?,
        _ => {
            let mut inst = Inst::sync(pick(u, SyncFn::ALL)?);
            if u.arbitrary()? {
                inst.src[0] = Operand::ud(u.int_in_range(1..=0xFFFF)?);
            }
            return waits(target, u, inst);
        }
    };
    inst.no_mask |= rarely(u, 3)?;
    if rarely(u, 4)? {
        inst.first_lane = 4 * u.int_in_range(0..=7)? / exec_size * exec_size;
    }
    if rarely(u, 4)?
        && !matches!(inst.op, Op::Branch(b) if matches!(b.kind, BranchKind::Else | BranchKind::Endif))
    {
        let mode = if rarely(u, 3)? { pick(u, PredMode::ALL)? } else { PredMode::Lane };
        inst = inst.predicated_by(pick(u, &Flag::ALL)?, mode, u.arbitrary()?);
    }
    inst.upper_flag = inst.predicate.is_some() && rarely(u, 3)?;
    waits(target, u, inst)
}

fn waits(target: Target, u: &mut Unstructured, inst: Inst) -> Result<Inst> {
    use WaitPipe::*;
    let pipe = pick(u, &[Implied, All, Float, Int, Implied, All, Long, Math])?;
    let id = u.int_in_range(0..=15)?;
    let token = match inst.pipe(target) {
        Pipe::OutOfOrder => Some(Token::Set(id)),
        _ => pick(u, &[None, None, Some(Token::Dst(id)), Some(Token::Src(id))])?,
    };
    let both = Swsb { token, ..Swsb::distance(pipe, u.int_in_range(1..=7)?) };
    Ok(inst.with_swsb(if inst.can_carry(target, both) {
        both
    } else {
        Swsb { distance: None, token }
    }))
}

fn product(target: Target, u: &mut Unstructured) -> Result<Inst> {
    let a = pick(u, Precision::ALL)?;
    let b = if a.is_float() { a } else { pick(u, Precision::ALL)? };
    let dpas = Dpas::new(u.int_in_range(1..=Dpas::MAX_ROWS)?, a, b);
    let types: &[Type] =
        if a.is_float() { &[Type::F, Type::F, Type::HF, Type::BF] } else { &[Type::D, Type::UD] };
    let mut operand = || Ok(target.grf(u.int_in_range(0..=127)?, pick(u, types)?));
    let (dst, c, b, a) = (operand()?, operand()?, operand()?, operand()?);
    let c = if rarely(u, 4)? { Operand::null(c.ty) } else { c };
    let a = a.offset(dpas.row_bytes() * u.int_in_range(0..=3)?);
    Ok(Inst::dpas(target, dpas, dst, [c, b, a]))
}

fn branch(target: Target, u: &mut Unstructured, exec_size: u8) -> Result<Inst> {
    let (kind, jip, uip) =
        (pick(u, BranchKind::ALL)?, u.arbitrary::<u8>()?.into(), u.arbitrary::<u8>()?.into());
    let link = target.grf(u.int_in_range(0..=127)?, Type::UD).at(2 * u.int_in_range(0..=3)?);
    let none = Operand::NONE;
    let (mut inst, dst, source) = match kind {
        BranchKind::Goto if u.arbitrary()? => (Inst::goto_back(exec_size, jip, uip), none, none),
        BranchKind::Jmpi => (Inst::jmpi(jip), none, none),
        BranchKind::Call => (Inst::branch(kind, exec_size, jip, 0), link, none),
        BranchKind::Calla => (Inst::branch(kind, exec_size, 0, 0), link, link.scalar()),
        BranchKind::Ret => (Inst::branch(kind, exec_size, 0, 0), none, link.scalar()),
        _ => (Inst::branch(kind, exec_size, jip, if kind.has_uip() { uip } else { 0 }), none, none),
    };
    (inst.dst, inst.src[0]) = (dst, source);
    Ok(inst)
}

fn arithmetic(target: Target, u: &mut Unstructured, exec_size: u8) -> Result<Inst> {
    let op = match u.int_in_range(0..=15)? {
        0..=12 => Op::Alu(pick(u, Alu::ALL)?),
        13 => Op::Alu(Alu::Mov),
        14 => Op::Bfn(u.arbitrary()?),
        _ => Op::Math(pick(u, MathFn::ALL)?),
    };
    let class: &[Type] = match u.int_in_range(0..=15)? {
        0..=8 => &INTEGERS,
        9..=13 => &FLOATS,
        14 => &[Type::DF],
        _ => &[Type::Q, Type::UQ],
    };
    let usual = pick(u, class)?;
    let result = if rarely(u, 6)? { pick(u, &[&INTEGERS[..], &FLOATS].concat())? } else { usual };
    let dst = if rarely(u, 12)? { Operand::null(result) } else { register(target, u, result)? };
    let mut sources = [Operand::NONE; 3];
    let count = Inst::new(op, exec_size, dst, sources).sources().len();
    for source in &mut sources[..count] {
        let ty = if rarely(u, 4)? { pick(u, class)? } else { usual };
        *source = source_operand(target, u, ty)?;
    }
    let mut inst = Inst::new(op, exec_size, dst, sources);
    if rarely(u, 4)? || matches!(op, Op::Alu(Alu::Cmp | Alu::Cmpn | Alu::Csel | Alu::Sel)) {
        inst = inst.with_cond(pick(u, Cond::ALL)?, pick(u, &Flag::ALL)?);
    }
    inst.saturate = rarely(u, 8)?;
    if op == Op::Alu(Alu::Lzd) {
        // Only old versions of `iga64` take these.
        (inst.saturate, inst.src[0].negate, inst.src[0].abs) = (false, false, false);
    }
    inst.acc_write = rarely(u, 12)? || matches!(op, Op::Alu(Alu::Addc | Alu::Subb));
    Ok(if rarely(u, 8)? { inst.uncompacted() } else { inst })
}

fn register(target: Target, u: &mut Unstructured, ty: Type) -> Result<Operand> {
    let operand = match u.int_in_range(0..=15)? {
        0..=12 => target.grf(u.int_in_range(0..=127)?, ty),
        13 => Operand::arf(Arf::Accumulator, u.int_in_range(0..=3)?, ty),
        14 => Operand::arf(pick(u, &[Arf::Address, Arf::Flag, Arf::Control, Arf::State])?, 0, ty),
        _ => Operand::indirect(u.int_in_range(0..=15)?, u.int_in_range(-512..=511)?, ty),
    };
    let operand = if rarely(u, 4)? {
        operand.at(u.int_in_range(0..=7)? % (32 / u16::from(ty.bytes())))
    } else {
        operand
    };
    Ok(operand.stride(pick(u, &[1, 1, 1, 1, 2, 4])?))
}

fn source_operand(target: Target, u: &mut Unstructured, ty: Type) -> Result<Operand> {
    if rarely(u, 5)? {
        let vector = if ty.is_float() { Type::VF } else { pick(u, &[Type::V, Type::UV])? };
        let ty = if rarely(u, 8)? { vector } else { ty };
        // Compaction keeps the top of a float and the bottom of an integer.
        let bits: u32 = u.arbitrary()?;
        return Ok(Operand::imm(
            pick(u, &[bits, bits << 20, bits & 0xFFF, bits | !0x7FF, bits & 0xFFF0])?,
            ty,
        ));
    }
    let mut operand = register(target, u, ty)?;
    match u.int_in_range(0..=7)? {
        0..=3 => {}
        4 | 5 => operand = operand.scalar(),
        _ => {
            let vstride = pick(u, &[0, 1, 2, 4, 8, 16, 32, Region::PER_ROW])?;
            operand.region =
                Region::new(vstride, pick(u, &[1, 2, 4, 8, 16])?, pick(u, &[0, 1, 2, 4])?);
        }
    }
    (operand.negate, operand.abs) = (rarely(u, 8)?, rarely(u, 12)?);
    Ok(operand)
}

/// A message that may or may not suit the target and the execution size.
pub fn message(u: &mut Unstructured) -> Result<Message> {
    let (binding, mask) = (pick(u, &[0, 1, 2, 3, 200])?, u.int_in_range(1..=15)?);
    let (atomic, coordinates) = (pick(u, AtomicOp::ALL)?, u.int_in_range(1..=4)?);
    Ok(match u.int_in_range(0..=9)? {
        0..=3 => {
            use LscOp::*;
            let (short, long) =
                (pick(u, &[1, 1, 2, 3, 4, 8])?, pick(u, &[1, 2, 3, 4, 8, 16, 32, 64])?);
            let ops = [
                Load(short),
                Store(short),
                LoadBlock(long),
                StoreBlock(long),
                LoadChannels(mask),
                StoreChannels(mask),
                Atomic(atomic),
            ];
            let (op, data, dword) =
                (pick(u, &ops)?, pick(u, DataSize::ALL)?, u.int_in_range(0..=7)?);
            let surfaces = [
                Surface::Binding(binding),
                Surface::Binding(binding),
                Surface::State(dword),
                Surface::IndirectBinding(dword),
                Surface::Bindless(dword),
            ];
            let surface = pick(u, &surfaces)?;
            let forms = [
                Lsc::global(op, data),
                Lsc::local(op, data),
                Lsc::buffer(op, data, surface),
                Lsc::typed(op, surface, coordinates),
            ];
            Message::Lsc(pick(u, &forms)?.cached(pick(u, Cache::ALL)?))
        }
        4..=6 => {
            use LegacyOp::*;
            let (owords, bytes, count) =
                (pick(u, &[1, 2, 4, 8])?, pick(u, &[1, 2, 4])?, pick(u, &[1, 2, 4])?);
            let atomic = pick(
                u,
                &[AtomicOp::Add, AtomicOp::Inc, AtomicOp::UMin, AtomicOp::CompareExchange],
            )?;
            let either = [
                BlockRead(owords),
                UnalignedBlockRead(owords),
                BlockWrite(owords),
                Read(mask),
                Write(mask),
                ByteRead(bytes),
                ByteWrite(bytes),
                DwordRead(1),
                DwordWrite(1),
                Atomic(atomic),
                Atomic(AtomicOp::FMin),
            ];
            let (offset, registers) = (u.int_in_range(0..=40)?, owords);
            let forms = [
                Legacy::new(
                    pick(u, &either)?,
                    pick(u, &[binding, Legacy::LOCAL, Legacy::STATELESS])?,
                ),
                Legacy::global(pick(u, &either)?),
                Legacy::global(pick(
                    u,
                    &[DwordRead(count), QwordWrite(count), QwordAtomic(atomic)],
                )?),
                Legacy::typed(
                    pick(u, &[TypedRead(mask), TypedWrite(mask), TypedAtomic(atomic)])?,
                    binding,
                    coordinates,
                    pick(u, &[0, 8])?,
                ),
                Legacy::new(
                    pick(
                        u,
                        &[
                            Fence,
                            ScratchRead { offset, registers },
                            ScratchWrite { offset, registers },
                        ],
                    )?,
                    0,
                ),
            ];
            Message::Legacy(pick(u, &forms)?)
        }
        7 | 8 => {
            let sample = Sample::new(
                pick(u, SampleOp::ALL)?,
                binding,
                u.int_in_range(0..=1)?,
                u.int_in_range(1..=11)?,
            );
            let sample = if u.arbitrary()? { sample.with_header(coordinates) } else { sample };
            Message::Sample(sample)
        }
        _ => {
            let unit = pick(u, &[Sfid::Ugm, Sfid::Slm, Sfid::Tgm])?;
            let fence = Message::Fence {
                unit,
                scope: pick(u, FenceScope::ALL)?,
                flush: pick(u, Flush::ALL)?,
            };
            use RectangleOp::*;
            let op = pick(u, &[Load, LoadInterleaved, LoadTransposed, Store])?;
            let mut rectangle =
                Rectangle::new(op, pick(u, &[1, 2, 4, 8])?, pick(u, &[1, 2, 4, 8])?);
            rectangle.offset = [u.int_in_range(-512..=511)?, u.int_in_range(-512..=511)?];
            pick(
                u,
                &[
                    fence,
                    Message::Rectangle(rectangle),
                    Message::Barrier,
                    Message::EndOfThread,
                    Message::BindlessSpawn,
                    Message::TraceRay,
                ],
            )?
        }
    })
}
