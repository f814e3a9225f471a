//! Machine instructions on real registers, with no waits yet.

mod alu;
mod blocks;
mod branches;
mod calls;
mod exchange;
mod images;
mod legacy;
mod matrices;
mod messages;
mod rays;
mod thread;

use crate::Error;
use crate::functions::{Function, Functions};
use crate::hardware::is_narrow_atomic;
use crate::mir::{self, Arg, Half, Op, Place, Scan, Tables};
use crate::payload::ThreadPayload;
use crate::registers::{RegisterFile, SPARE_FLAG, View};
use branches::BranchPlan;
use cranelift_codegen::ir;
use genlift_asm::{Base, Flag, Inst, Operand, Type, Workaround};
use genlift_dialect::{Fence, Scope, Section};

/// A kernel's instructions. Branch targets and the other positions here are indices into them.
pub(crate) struct Code {
    pub target: genlift_asm::Target,
    pub insts: Vec<Inst>,
    /// Where a thread starts if the hardware made its local ids.
    pub second_entry: Option<usize>,
    pub relocations: Vec<Patch>,
    /// Where the code for each CLIF instruction starts, if that is wanted.
    pub sources: Option<Vec<(usize, ir::Inst)>>,
    pub lanes: u8,
    /// The registers of the uniform pool.
    pub pool: std::ops::Range<u16>,
    pub spill_bytes: u32,
    pub scratch_bytes: u32,
}

/// A move whose immediate the loader fills in.
#[derive(Clone, Copy)]
pub(crate) struct Patch {
    pub index: usize,
    pub section: Section,
    pub half: Half,
}

impl Code {
    /// Wa_16012061344: an instruction that may not run can leave stale operands for the next to
    /// reuse. One that reads on every port and changes nothing replaces them.
    fn forget_read_operands(&mut self) {
        if self.target.facts().reuses_operands {
            let any = self.target.grf(1, Type::W);
            self.insts.push(
                Inst::ternary(genlift_asm::Alu::Csel, 4, any, [any; 3])
                    .with_cond(genlift_asm::Cond::Eq, Flag::F00)
                    .unmasked(),
            );
        }
    }
}

#[derive(Clone, Copy)]
struct Part {
    first: u8,
    lanes: u8,
}

struct Emitter<'a> {
    code: Code,
    functions: &'a Functions,
    /// Those of the function at hand.
    file: &'a RegisterFile,
    tables: &'a Tables,
    payload: &'a ThreadPayload,
    /// The lanes that the instructions being emitted serve.
    part: Part,
    private_bytes: u32,
    needs_fresh_factors: bool,
    /// The current block may run with no lane in it.
    may_be_empty: bool,
    has_active_flag: bool,
    /// The B of the block's latest product.
    last_factor: Option<Base>,
}

pub(crate) fn emit(
    functions: &Functions,
    payload: &ThreadPayload,
    annotate: bool,
) -> Result<Code, Error> {
    let Function { program, file, .. } = &functions.kernel;
    let lanes = u64::from(file.lanes);
    let spill_bytes = 4 * lanes * u64::from(program.spill_slots);
    let scratch_bytes = spill_bytes + lanes * u64::from(program.private_bytes);
    let limit = payload.capabilities.max_scratch_bytes;
    if scratch_bytes > limit.into() {
        return Err(Error::over_limit(
            "bytes of private memory and spills for a thread",
            scratch_bytes,
            limit,
        ));
    }
    let uses_private = functions.has(|op| op == Op::PrivateBase);
    let code = Code {
        target: payload.hardware,
        // With room for the scoreboard's `sync`s.
        insts: Vec::with_capacity(functions.count() * usize::from(file.issues()) * 3 / 2 + 32),
        second_entry: None,
        relocations: Vec::new(),
        sources: annotate.then(Vec::new),
        lanes: file.lanes,
        pool: file.pool_start..file.pool_end(),
        spill_bytes: spill_bytes as u32,
        scratch_bytes: scratch_bytes.max(uses_private.into()) as u32,
    };
    let mut emitter = Emitter {
        code,
        functions,
        file,
        tables: &program.tables,
        payload,
        part: Part { first: 0, lanes: file.lanes },
        private_bytes: program.private_bytes,
        needs_fresh_factors: payload.hardware.facts().needs(Workaround::FreshFactor),
        may_be_empty: false,
        has_active_flag: false,
        last_factor: None,
    };
    emitter.start_thread(functions);
    emitter.function(&functions.kernel);
    emitter.end_thread(functions);
    emitter.subroutines();
    Ok(emitter.code)
}

impl<'a> Emitter<'a> {
    fn function(&mut self, Function { program, flow, file }: &'a Function) {
        (self.file, self.tables) = (file, &program.tables);
        let mut branches = BranchPlan::new(program, flow);
        for (position, block) in program.blocks.iter().enumerate() {
            // A fused thread follows its partner into a subroutine.
            self.may_be_empty =
                branches.begin_block(position, &mut self.code) || program.is_subroutine;
            (self.has_active_flag, self.last_factor) = (false, None);
            block.insts.iter().for_each(|inst| self.inst(inst));
            branches.end_block(position, &mut self.code);
        }
        branches.finish(&mut self.code);
    }

    /// A masked instruction goes to the current part's lanes.
    fn push(&mut self, inst: Inst) {
        self.code.insts.push(if inst.no_mask { inst } else { inst.at_lane(self.part.first) });
        self.refresh_factor();
    }

    /// Wa_18035690555: a filler goes before the last instruction, if that could find a stale factor.
    #[inline(always)]
    fn refresh_factor(&mut self) {
        let Code { target, insts, .. } = &mut self.code;
        if self.needs_fresh_factors
            && let [.., previous, last] = &insts[..]
            && last.has_stale_factor(*target, previous)
        {
            let filler = Inst::mov(1, Operand::null(Type::UD), Operand::ud(0)).unmasked();
            insts.insert(insts.len() - 1, filler);
        }
    }

    /// The lanes of the current part.
    fn lanes(&self) -> u8 {
        self.part.lanes
    }

    fn narrow_lanes(&self) -> u8 {
        self.payload.narrow_lanes()
    }

    fn issued_lanes(&self) -> u8 {
        self.payload.issued_lanes()
    }

    /// Fills a whole register with `source`.
    fn fill_register(&mut self, register: Operand, source: Operand) {
        self.push(Inst::mov(self.narrow_lanes(), register, source).unmasked());
    }

    /// Runs `emit` for each run of at most `width` lanes of the thread.
    fn in_parts(&mut self, width: u8, mut emit: impl FnMut(&mut Self)) {
        let (outer, lanes) = (self.part, width.min(self.file.lanes));
        self.part = Part { first: 0, lanes };
        while self.part.first < self.file.lanes {
            emit(self);
            self.part.first += lanes;
        }
        self.part = outer;
    }

    fn grf(&self, number: u8, ty: Type) -> Operand {
        self.code.target.grf(number, ty)
    }

    /// The general register in which `operand` starts.
    fn register(&self, operand: Operand) -> Option<u8> {
        let Base::Grf(byte) = operand.base else { return None };
        Some((byte / self.payload.register_bytes()) as u8)
    }

    fn staging(&self, ty: Type) -> Operand {
        self.grf(self.file.staging, ty)
    }

    /// One unmasked lane.
    fn scalar(&mut self, op: genlift_asm::Alu, dst: Operand, x: Operand, y: Operand) {
        self.push(Inst::binary(op, 1, dst, x, y).unmasked());
    }

    /// Where the current part has `arg`.
    fn operand(&self, arg: Arg) -> Operand {
        self.operand_in(&self.file.view(self.part.first), arg)
    }

    /// Its destination, and its sources.
    #[inline(always)]
    fn operands(&self, dst: Arg, &[x, y, z]: &[Arg; 3]) -> (Operand, [Operand; 3]) {
        let view = &self.file.view(self.part.first);
        let sources =
            [self.operand_in(view, x), self.operand_in(view, y), self.operand_in(view, z)];
        (self.operand_in(view, dst), sources)
    }

    #[inline(always)]
    fn operand_in(&self, view: &View<'_>, arg: Arg) -> Operand {
        let operand = match arg.place {
            Place::Null => Operand::null(arg.ty),
            Place::Lanes(reg) | Place::Uniform(reg) => {
                view.operand(reg, arg.ty).offset(arg.byte.into())
            }
            Place::Imm(bits) => Operand::imm(bits, arg.ty),
            _ => self.rarer_operand(arg).offset(arg.byte.into()),
        };
        Operand { negate: arg.negate, abs: arg.abs, ..operand }
    }

    fn rarer_operand(&self, arg: Arg) -> Operand {
        let at = |byte| Operand::new(Base::Grf(byte), arg.ty);
        let of = |reg, lane| self.file.view(lane).operand(reg, arg.ty);
        match arg.tuple().map_or(arg.place, |tuple| self.tables.tuples[tuple].members[0]) {
            Place::Null | Place::Tuple(_) => Operand::null(arg.ty),
            Place::Imm(bits) => Operand::imm(bits, arg.ty),
            Place::Lanes(reg) | Place::Uniform(reg) => of(reg, self.part.first),
            Place::Lane(reg, lane) => of(reg, lane % self.file.lanes).scalar(),
            Place::Header(byte) => at(byte).scalar(),
            Place::CrossThread(byte) => {
                let start = u16::from(self.payload.data_start()) * self.payload.register_bytes();
                at(start + self.payload.data_place(byte)).scalar()
            }
            Place::Ids(vector) => self
                .grf(1 + (vector - 1) * self.payload.word_registers(), arg.ty)
                .from_lane(self.part.first),
        }
    }

    /// How many lanes of `inst` go in one issue.
    fn width(&self, inst: &mir::Inst) -> u8 {
        let regs = || inst.src.iter().chain([&inst.dst]).filter_map(|arg| arg.lanes());
        let is_narrow = match inst.op {
            Op::Fence(_)
            | Op::Barrier
            | Op::Call { .. }
            | Op::Ballot
            | Op::Scan(..)
            | Op::Shuffle
            | Op::Slice { .. }
            | Op::Join { .. } => {
                return self.file.lanes;
            }
            _ if inst.scalar => return self.file.lanes,
            Op::MulHigh | Op::Wide(_) | Op::ImageBlock(..) => true,
            Op::Typed(..) => self.code.target.facts().legacy_port,
            Op::Send(message) => is_narrow_atomic(self.code.target, message),
            // Mixing the two float types serves one register of lanes.
            Op::Alu(_)
                if inst.dst.ty != inst.src[0].ty
                    && inst.dst.ty.is_float()
                    && inst.src[0].ty.is_float() =>
            {
                true
            }
            Op::Sample(sampling, _) => sampling.is_narrow,
            _ => regs().any(|reg| !self.file.is_plain(reg)),
        };
        if is_narrow { self.narrow_lanes() } else { self.issued_lanes() }
    }

    fn inst(&mut self, inst: &mir::Inst) {
        if let (Some(sources), Some(source)) = (&mut self.code.sources, inst.source.expand())
            && sources.last().is_none_or(|&(_, last)| last != source)
        {
            sources.push((self.code.insts.len(), source));
        }
        self.in_parts(self.width(inst), |this| match inst.op {
            Op::Alu(op) => this.alu(inst, genlift_asm::Op::Alu(op), &inst.src),
            Op::Bfn(table) => this.alu(inst, genlift_asm::Op::Bfn(table), &inst.src),
            Op::Math(function) => this.alu(inst, genlift_asm::Op::Math(function), &inst.src),
            _ => this.sequence(inst),
        });
    }

    /// Emits what is not one plain instruction of the ALU.
    fn sequence(&mut self, inst: &mir::Inst) {
        let (dst, src @ [x, y, _]) = self.operands(inst.dst, &inst.src);
        match inst.op {
            Op::Alu(_) | Op::Bfn(_) | Op::Math(_) => {
                debug_assert!(false, "{inst:?} is no sequence")
            }
            Op::Wide(op) => self.wide(inst, op, dst, src),
            Op::MulHigh => self.multiply_high(inst.scalar, dst, x, y),
            Op::Update(op) => self.update(inst, op, src[2]),
            Op::SetFlag => self.set_flag(inst.flag, x),
            Op::Spill(slot) => self.spill(x, slot),
            Op::Fill(slot) => self.fill(dst, slot),
            Op::Send(message) if inst.unaligned && !self.code.target.facts().lsc => {
                self.send_bytes(message, dst, x, y);
            }
            Op::Send(message) => self.send(message, inst.scalar, dst, x, y),
            Op::Block(message) => self.block(message, dst, src),
            Op::Rectangle(rectangle) => self.rectangle(rectangle, [dst, x, y]),
            Op::Product(dpas) => self.product(dpas, dst, src),
            Op::Slice { lanes, part } => self.slice(inst, lanes, part),
            Op::Join { part } => self.join(inst, part),
            Op::FixedLoad(message) => {
                let may_be_empty = std::mem::take(&mut self.may_be_empty);
                self.send(message, true, dst, x, y);
                self.may_be_empty = may_be_empty;
            }
            Op::Sample(sampling, message) => self.sample(sampling, message, [dst, x, y]),
            Op::Typed(op, message) => self.typed(op, message, [dst, x, y]),
            Op::ImageBlock(block, binding) => self.image_block(block, binding, dst, src),
            Op::Clock(half) => {
                let clock = Operand::arf(genlift_asm::Arf::Timestamp, 0, Type::UD);
                self.set(true, dst, clock.at(half as u16).scalar());
            }
            Op::BufferSize(binding) => self.buffer_size(binding, dst),
            Op::Barrier | Op::Fence(Fence::Local | Fence::Global(Scope::Workgroup))
                if self.payload.is_whole_group() => {}
            Op::Fence(Fence::Subgroup) => {}
            Op::Fence(fence) => self.fence(fence),
            Op::Barrier => self.barrier(),
            Op::Ballot => self.ballot(dst, inst.src[0]),
            Op::Shuffle => self.shuffle(inst),
            Op::Scan(op, Scan::Total) => self.reduce(op, inst),
            Op::Scan(op, scan) => self.scan(op, scan, inst),
            Op::DataAddress(section, half) => {
                self.code.relocations.push(Patch { index: self.code.insts.len(), section, half });
                self.set(inst.scalar, dst, Operand::ud(0));
                self.code.insts.last_mut().into_iter().for_each(|mov| *mov = mov.uncompacted());
            }
            Op::TraceRay => self.trace_ray(x),
            Op::TraceQuery => {
                let [low, high] = [1, 2].map(|index| self.operand(inst.src[index]));
                self.trace_query(x, [low, high]);
            }
            Op::FirstSyncStack => self.first_sync_stack(dst),
            Op::Spawn => self.spawn(x),
            Op::Subslice => self.subslice(dst),
            Op::LaneCount => self.set(inst.scalar, dst, Operand::ud(self.file.lanes.into())),
            Op::LaneIndex => self.lane_index(dst),
            Op::PrivateBase => self.private_base(dst),
            Op::Call { subroutine, .. } => self.call(subroutine),
            Op::Pass(number) => self.set(false, self.passed(number), x),
            Op::Take(number) => self.set(false, dst, self.passed(number)),
        }
    }
}
