//! Machine instructions on real registers, with no waits yet.

mod branches;
mod exchange;
mod images;
mod messages;
mod rays;
mod thread;

use crate::Error;
use crate::flow::Flow;
use crate::mir::{self, Arg, Half, Op, Place, Program, Ring};
use crate::payload::ThreadPayload;
use crate::registers::{Allocation, Home, RegisterFile, Step};
use branches::BranchPlan;
use genlift_asm::{Alu, Base, Flag, Inst, Operand, Type};
use genlift_dialect::{Section, Target};

/// What selects and branches test.
const CONDITION: Flag = Flag::F00;
/// Takes the flag result of a comparison that is wanted in a register.
const UNUSED_FLAG: Flag = Flag::F01;
/// The lanes that are in the current block, once something has asked.
const ACTIVE: Flag = Flag::F10;
const BALLOT: Flag = Flag::F11;

/// The accumulator holds this many wide products, and two registers this many 64-bit elements.
const NARROW_LANES: u8 = 8;

/// A kernel's instructions. Branch targets and the other positions here are indices into them.
pub(crate) struct Code {
    pub target: genlift_asm::Target,
    pub insts: Vec<Inst>,
    /// Where a thread starts if the hardware made its local ids.
    pub second_entry: Option<usize>,
    /// The moves whose immediates the loader fills in.
    pub relocations: Vec<(usize, Section, Half)>,
    pub lanes: u8,
    pub spill_bytes: u32,
    pub scratch_bytes: u32,
}

struct Emitter<'a> {
    code: Code,
    file: &'a RegisterFile,
    private_bytes: u32,
    /// The current block may run with no lane in it.
    may_be_empty: bool,
    has_active_flag: bool,
}

pub(crate) fn emit(
    target: Target,
    program: &Program,
    flow: &Flow,
    payload: &ThreadPayload,
    file: &RegisterFile,
    allocation: &Allocation,
) -> Result<Code, Error> {
    let lanes = u64::from(file.lanes);
    let spill_bytes = 4 * lanes * u64::from(allocation.spill_slots);
    let scratch_bytes = spill_bytes + lanes * u64::from(program.private_bytes);
    let limit = target.capabilities().max_scratch_bytes;
    if scratch_bytes > limit.into() {
        return Err(Error::over_limit(
            "bytes of private memory and spills for a thread",
            scratch_bytes,
            limit,
        ));
    }
    let uses_private = program.insts().any(|inst| inst.op == Op::PrivateBase);
    let code = Code {
        target: crate::container::instruction_set(target)?,
        insts: Vec::with_capacity(program.insts().count() * 5 / 4 + 32),
        second_entry: None,
        relocations: Vec::new(),
        lanes: file.lanes,
        spill_bytes: spill_bytes as u32,
        scratch_bytes: scratch_bytes.max(uses_private.into()) as u32,
    };
    let mut emitter = Emitter {
        code,
        file,
        private_bytes: program.private_bytes,
        may_be_empty: false,
        has_active_flag: false,
    };
    emitter.start_thread(program, payload);
    let mut branches = BranchPlan::new(program, flow, allocation);
    for (position, (block, steps)) in program.blocks.iter().zip(&allocation.blocks).enumerate() {
        emitter.may_be_empty = branches.begin_block(position, &mut emitter.code);
        emitter.has_active_flag = false;
        let mut insts = block.insts.iter();
        for step in steps {
            match *step {
                Step::Inst(slots) => {
                    insts.next().into_iter().for_each(|inst| emitter.inst(inst, slots))
                }
                Step::Move { from, to } => emitter.move_value(from, to),
            }
        }
        branches.end_block(position, &mut emitter.code);
    }
    branches.finish(&mut emitter.code);
    emitter.end_thread(program);
    Ok(emitter.code)
}

impl Emitter<'_> {
    fn push(&mut self, inst: Inst) {
        self.code.insts.push(inst);
    }

    fn lanes(&self) -> u8 {
        self.file.lanes
    }

    fn staging(&self, ty: Type) -> Operand {
        Operand::grf(self.file.staging, ty)
    }

    /// One unmasked lane.
    fn scalar(&mut self, op: Alu, dst: Operand, x: Operand, y: Operand) {
        self.push(Inst::binary(op, 1, dst, x, y).unmasked());
    }

    fn operand(&self, arg: Arg, slot: u8) -> Operand {
        let at = |byte| Operand::new(Base::Grf(byte), arg.ty);
        let dword_apart = 4 / arg.ty.bytes();
        let operand = match arg.place {
            Place::Null => Operand::null(arg.ty),
            Place::Imm(bits) => Operand::imm(bits, arg.ty),
            Place::Lanes(_) => Operand::grf(self.file.slot(slot), arg.ty).stride(dword_apart),
            Place::Uniform(reg) => at(self.file.uniform(reg)).scalar(),
            Place::Window(window) if window.ring == Ring::Block => {
                at(self.file.window(window)).scalar()
            }
            Place::Window(window) => at(self.file.window(window)).stride(dword_apart),
            Place::Payload(byte) => at(byte).scalar(),
            Place::Words(register) => Operand::grf(register, arg.ty),
        };
        Operand {
            negate: arg.negate,
            abs: arg.abs,
            ..operand.offset(2 * u16::from(arg.upper_word))
        }
    }

    fn inst(&mut self, inst: &mir::Inst, slots: [u8; 4]) {
        let src = [0, 1, 2].map(|index| self.operand(inst.src[index], slots[index]));
        let dst = self.operand(inst.dst, slots[3]);
        let [x, y, _] = src;
        let lanes = if inst.scalar { 1 } else { self.lanes() };
        let plain = |op, src| {
            let mut machine = Inst::new(op, lanes, dst, src);
            machine.no_mask = inst.scalar;
            machine
        };
        let mov = |x| plain(genlift_asm::Op::Alu(Alu::Mov), [x, Operand::NONE, Operand::NONE]);
        match inst.op {
            Op::Alu(Alu::Mov) if inst.is_copy() && dst.base == x.base => {}
            // Mixing the two float types is SIMD8.
            Op::Alu(Alu::Mov)
                if lanes > 1 && dst.ty != x.ty && dst.ty.is_float() && x.ty.is_float() =>
            {
                self.by_eights(|first| {
                    Inst::mov(NARROW_LANES, dst.from_lane(first), x.from_lane(first))
                });
            }
            Op::Alu(op) => {
                let mut machine = plain(genlift_asm::Op::Alu(op), src);
                if let Some(cond) = inst.cond {
                    machine = machine
                        .with_cond(cond, if dst.is_null() { CONDITION } else { UNUSED_FLAG });
                }
                if let Some(predicate) = inst.predicate {
                    machine = machine.predicated(CONDITION, predicate.invert);
                }
                self.push(machine);
            }
            Op::Bfn(table) => self.push(plain(genlift_asm::Op::Bfn(table), src)),
            Op::Math(function) => self.push(plain(genlift_asm::Op::Math(function), src)),
            Op::MulHigh => self.multiply_high(inst.scalar, dst, x, y),
            Op::Interleave => {
                for (dword, half) in [(0, x), (1, y)] {
                    self.by_eights(|first| {
                        Inst::mov(
                            NARROW_LANES,
                            dst.at(dword).stride(2).from_lane(first),
                            half.from_lane(first),
                        )
                    });
                }
            }
            Op::Deinterleave(half) => {
                self.by_eights(|first| {
                    Inst::mov(
                        NARROW_LANES,
                        dst.from_lane(first),
                        x.at(half as u16).stride(2).from_lane(first),
                    )
                });
            }
            Op::Send(message) => self.send(message, inst.scalar, dst, x, y),
            Op::Sample(sampling, message) => self.sample(sampling, message, [dst, x, y]),
            Op::Typed(op, message) => self.typed(op, message, [dst, x, y]),
            Op::Split { register, pitch } => self.by_eights(|first| {
                Inst::mov(
                    NARROW_LANES,
                    images::in_eights(dst, register, pitch, first),
                    x.from_lane(first),
                )
            }),
            Op::Join { register, pitch } => self.by_eights(|first| {
                Inst::mov(
                    NARROW_LANES,
                    dst.from_lane(first),
                    images::in_eights(x, register, pitch, first),
                )
            }),
            Op::BufferSize(binding) => self.buffer_size(binding, dst),
            Op::Fence(fence) => self.fence(fence),
            Op::Barrier => self.barrier(),
            Op::Ballot => self.ballot(dst, x),
            Op::Shuffle => self.shuffle(inst.scalar, dst, x, y),
            Op::Scan(op, scan) => self.scan(op, scan, inst.scalar, dst, x),
            Op::DataAddress(section, half) => {
                self.code.relocations.push((self.code.insts.len(), section, half));
                self.push(mov(Operand::ud(0)).uncompacted());
            }
            Op::TraceRay => self.trace_ray(x),
            Op::Spawn => self.spawn(x),
            Op::Subslice => self.subslice(dst),
            Op::LaneCount => self.push(mov(Operand::ud(self.lanes().into()))),
            Op::LaneIndex => {
                self.push(Inst::binary(Alu::Shr, lanes, dst, self.lane_offsets(), Operand::uw(2)))
            }
            Op::PrivateBase => {
                let dwords = Operand::uw((self.private_bytes / 4) as u16);
                self.push(Inst::binary(Alu::Mul, lanes, dst, self.lane_offsets(), dwords));
                if self.code.spill_bytes > 0 {
                    self.push(Inst::binary(
                        Alu::Add,
                        lanes,
                        dst,
                        dst,
                        Operand::ud(self.code.spill_bytes),
                    ));
                }
            }
        }
    }

    fn lane_offsets(&self) -> Operand {
        Operand::grf(self.file.lane_offsets, Type::UW)
    }

    fn by_eights(&mut self, inst: impl Fn(u8) -> Inst) {
        for first in (0..self.lanes()).step_by(NARROW_LANES.into()) {
            self.push(inst(first).at_lane(first));
        }
    }

    /// `mach` finishes the product that `mul` starts in the accumulator from the low word of `y`.
    fn multiply_high(&mut self, scalar: bool, dst: Operand, x: Operand, y: Operand) {
        let low_word = match y.base {
            Base::Imm(bits) => Operand::uw(bits as u16),
            _ => y.retype(Type::UW).stride(2 * y.region.vstride),
        };
        let pair = |lanes, dst, first| {
            let (x, y) = (x.from_lane(first), y.from_lane(first));
            let start =
                Inst::binary(Alu::Mul, lanes, Operand::acc(x.ty), x, low_word.from_lane(first));
            [start, Inst::binary(Alu::Mach, lanes, dst, x, y).writing_acc()]
                .map(|inst| inst.at_lane(first))
        };
        if scalar {
            // The accumulator is used at the destination's offset, so that must be 0.
            let staged = self.staging(dst.ty);
            let insts = pair(1, staged, 0).into_iter().chain([Inst::mov(1, dst, staged)]);
            self.code.insts.extend(insts.map(Inst::unmasked));
        } else {
            let firsts = (0..self.lanes()).step_by(NARROW_LANES.into());
            self.code
                .insts
                .extend(firsts.flat_map(|first| pair(NARROW_LANES, dst.from_lane(first), first)));
        }
    }

    /// A move of the allocator's. It is masked like everything else, spills included.
    fn move_value(&mut self, from: Home, to: Home) {
        let slot = |slot| Operand::grf(self.file.slot(slot), Type::UD);
        match (from, to) {
            (Home::Slot(from), Home::Slot(to)) => {
                self.push(Inst::mov(self.lanes(), slot(to), slot(from)))
            }
            (Home::Slot(from), Home::Spilled(to)) => self.spill(self.file.slot(from), to),
            (Home::Spilled(from), Home::Slot(to)) => self.fill(self.file.slot(to), from),
            // regalloc2 routes these through a register itself.
            (Home::Spilled(_), Home::Spilled(_)) => {
                self.push(Inst::new(genlift_asm::Op::Illegal, 1, Operand::NONE, [Operand::NONE; 3]))
            }
        }
    }
}
