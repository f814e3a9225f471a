//! Instructions, decoded once into what executing them needs.

mod listed;
pub mod needs;
mod request;
mod route;

use genlift_asm::message::{Lengths, Message};
use genlift_asm::{Alu, Arf, Base, Descriptor, Inst, Mode, Op, Operand, Sfid, Target};

pub use listed::{Indirect, Listed};
use needs::Dependencies;
pub use request::{Request, Row};
pub use route::{Access, Plain, Route, Scattered, first, legacy_access, per_lane};

use crate::Rule;
use crate::registers::{LaneBits, Place, Registers};

/// A typed message's coordinates are counted by its first payload, which a list has the data in too.
fn without_data(mut message: Message, inst: &Inst, target: Target) -> Message {
    let data = message.lengths_on(target, inst.exec_size).src1;
    if let Message::Lsc(lsc) = &mut message
        && lsc.unit == Sfid::Tgm
        && inst.gathers_payload()
    {
        let each = inst.exec_size.div_ceil(target.facts().register_lanes());
        lsc.coordinates = lsc.coordinates.saturating_sub(data / each).min(4);
    }
    message
}

#[derive(Debug)]
pub struct Step {
    pub inst: Inst,
    pub dst: Place,
    pub src: [Place; 3],
    pub source_count: usize,
    /// A bit for each lane, counted from the first.
    pub lanes: u32,
    pub is_indirect: bool,
    /// It reads a register that mirrors the thread's state.
    pub reads_state: bool,
    pub message: Option<Message>,
    pub dependencies: Box<Dependencies>,
    pub slots: u32,
    pub writes_flag: bool,
    /// An operand has 64 bits, or it is a step of a division.
    pub is_long: bool,
    /// The part of the accumulator that it would name implicitly.
    pub implicit: Operand,
    /// That, if it writes packed dwords there.
    pub accumulator: Option<Place>,
    /// What a message needs, once its descriptors are known.
    pub route: Option<Route>,
}

impl Step {
    pub fn new(mode: Mode, inst: &Inst) -> Result<Self, Rule> {
        let target = mode.target;
        inst.validate_in(mode).map_err(Rule::Illegal)?;
        let operands = || std::iter::once(&inst.dst).chain(inst.sources());
        let place = |operand: &Operand| Place::new(operand, inst.exec_size);
        let (message, slots) = match inst.op {
            Op::Send(send) => match send.desc {
                Descriptor::Imm(desc) => {
                    let Lengths { src0, src1, response } =
                        Lengths::of(desc, send.src1_len.unwrap_or(0));
                    (
                        Message::decode(target, send, inst.exec_size)
                            .map(|it| without_data(it, inst, target)),
                        u32::from(src0 + src1 + response),
                    )
                }
                Descriptor::Address(_) => (None, 1),
            },
            Op::Alu(_) | Op::Bfn(_) | Op::Math(_) => {
                let widest = operands().map(|operand| operand.ty.bytes()).fold(1, u8::max);
                (
                    None,
                    (u32::from(inst.exec_size) * u32::from(widest))
                        .div_ceil(target.facts().register_bytes.into()),
                )
            }
            Op::Dpas(dpas) => (None, dpas.rows.into()),
            _ => (None, 1),
        };
        let mut executed = *inst;
        if inst.is_dummy_product(target) {
            executed.op = Op::Nop;
        }
        // The elements of a vector immediate line up with the destination's bytes, not its lanes.
        for source in executed.src.iter_mut().filter(|source| source.ty.is_vector()) {
            *source =
                source.stride(inst.dst.region.vstride * inst.dst.ty.bytes() / source.ty.bytes());
        }
        let executed = executed.without_extensions(target);
        let implicit = inst.implicit_accumulator_on(target);
        let [a, b, c] = &executed.src;
        let mut step = Self {
            inst: executed,
            dst: place(&executed.dst)?,
            src: [place(a)?, place(b)?, place(c)?],
            is_long: inst.is_macro() || operands().any(|operand| operand.ty.bytes() == 8),
            implicit,
            source_count: inst.sources().len(),
            lanes: u32::MAX >> (32 - inst.exec_size),
            is_indirect: inst.gathers_payload()
                || operands().any(|operand| matches!(operand.base, Base::Indirect { .. })),
            reads_state: operands()
                .any(|o| o.is_arf(Arf::ChannelEnable) || o.is_arf(Arf::Timestamp)),
            message,
            dependencies: Box::new(Dependencies::new(target, inst)),
            slots,
            writes_flag: inst.writes_flag(),
            accumulator: inst
                .acc_write
                .then(|| Place::new(&implicit, inst.exec_size).ok())
                .flatten()
                .filter(|it| it.is_dwords(inst.exec_size)),
            route: None,
        };
        step.route = Route::new(target, &step, inst);
        Ok(step)
    }

    /// The lanes that it acts in, or may, and its predicate. Both count from its first.
    #[inline(always)]
    pub fn enabled_lanes(&self, registers: &Registers, active: u32) -> (u32, LaneBits) {
        let inst = &self.inst;
        let unmasked = self.lanes & if inst.no_mask { u32::MAX } else { active >> inst.first_lane };
        let predicate = registers.predicate(inst);
        // The predicate of `sel` picks a source, and masks nothing.
        match inst.predicate.is_none() || matches!(inst.op, Op::Alu(Alu::Sel)) {
            true => (unmasked, predicate),
            false => (unmasked & (predicate.set | predicate.undefined), predicate),
        }
    }

    /// Part of its descriptors is in `a0`, and says what it reads and writes.
    pub fn is_unresolved(&self) -> bool {
        matches!(self.inst.op, Op::Send(send) if !matches!(send.desc, Descriptor::Imm(_)) || send.src1_len.is_none())
    }
}
