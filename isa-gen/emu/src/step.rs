//! Instructions, decoded once into what executing them needs.

use genlift_asm::message::{Lengths, Message};
use genlift_asm::{Arf, Base, Descriptor, Inst, Mode, Op, Operand, Program, Target, disassemble};
use genlift_zebin::Kernel;

use crate::scoreboard::Dependencies;
use crate::{Error, Rule, registers};

/// The register file that `kernel` asks for.
pub fn mode_of(target: Target, kernel: &Kernel) -> Result<Mode, Error> {
    let (registers, name) = (kernel.env.grf_count, target.facts().name);
    let refusal =
        || Error::Program(format!("a thread of {name} cannot have {registers} registers"));
    target.with_registers(registers).ok_or_else(refusal)
}

/// A kernel's code.
#[derive(Debug)]
pub struct Code {
    pub program: Program,
    /// Each instruction, or the rule that executing it would break.
    pub steps: Vec<Result<Step, Rule>>,
}

impl Code {
    pub fn new(target: Target, kernel: &Kernel) -> Result<Self, Error> {
        let (mode, bytes) = (mode_of(target, kernel)?, &kernel.code);
        let program =
            disassemble(target, bytes).map_err(|error| Error::Program(error.to_string()))?;
        let steps = program.insts.iter().map(|inst| Step::new(mode, inst)).collect();
        Ok(Self { program, steps })
    }
}

/// Where the lanes of a directly named operand lie.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub start: u16,
    /// The size of an element.
    pub size: u8,
    /// Bytes from lane to lane, if they are evenly spaced.
    pub pitch: Option<u8>,
    /// A bit for each byte that a lane touches, from `start` on.
    pub bytes: u64,
}

impl Place {
    fn new(operand: &Operand, exec_size: u8) -> Result<Self, Rule> {
        let start = registers::offset_of(operand.base);
        let start = start.ok_or(Rule::Unsupported("this architecture register"))?;
        let size = operand.ty.bytes();
        let element = |lane| {
            let offset = u32::from(operand.region.element(lane)) * u32::from(size);
            ((1u64 << size) - 1).unbounded_shl(offset)
        };
        let is_register = matches!(operand.base, Base::Grf(_) | Base::Arf { .. });
        Ok(Self {
            start,
            size,
            pitch: operand
                .region
                .linear_stride(exec_size)
                .map(|stride| stride.saturating_mul(size)),
            bytes: (0..exec_size)
                .filter(|_| is_register)
                .map(element)
                .fold(0, |all, one| all | one),
        })
    }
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
    pub dependencies: Dependencies,
    pub slots: u32,
}

impl Step {
    pub fn new(mode: Mode, inst: &Inst) -> Result<Self, Rule> {
        let target = mode.target;
        inst.validate_in(mode).map_err(Rule::Illegal)?;
        let operands = || std::iter::once(&inst.dst).chain(inst.sources());
        let place = |operand| Place::new(operand, inst.exec_size);
        let (message, slots) = match inst.op {
            Op::Send(send) => match send.desc {
                Descriptor::Imm(desc) => {
                    let Lengths { src0, src1, response } =
                        Lengths::of(desc, send.src1_len.unwrap_or(0));
                    (
                        Message::decode(target, send, inst.exec_size),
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
            _ => (None, 1),
        };
        let mut executed = *inst;
        // The elements of a vector immediate line up with the destination's bytes, not its lanes.
        for source in executed.src.iter_mut().filter(|source| source.ty.is_vector()) {
            *source =
                source.stride(inst.dst.region.vstride * inst.dst.ty.bytes() / source.ty.bytes());
        }
        Ok(Self {
            inst: executed,
            dst: place(&inst.dst)?,
            src: [place(&inst.src[0])?, place(&inst.src[1])?, place(&inst.src[2])?],
            source_count: inst.sources().len(),
            lanes: u32::MAX >> (32 - inst.exec_size),
            is_indirect: operands().any(|operand| matches!(operand.base, Base::Indirect { .. })),
            reads_state: operands()
                .any(|o| o.is_arf(Arf::ChannelEnable) || o.is_arf(Arf::Timestamp)),
            message,
            dependencies: Dependencies::new(target, inst),
            slots,
        })
    }
}
