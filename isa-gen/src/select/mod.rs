//! Instruction selection: legal CLIF to machine instructions on virtual registers.
//!
//! Every CLIF instruction is selected where it stands. A user that can take in its operand's
//! definition does so, and definitions that nothing then reads are dropped at the end.

mod atomics;
mod blocks;
mod calls;
mod conditions;
mod constants;
mod control;
mod dot;
mod fields;
mod float;
mod images;
mod inputs;
mod integer;
mod matrices;
mod memory;
mod offsets;
mod rays;
mod subgroup;
mod wide;

use crate::Error;
use crate::flow::Flow;
use crate::mir::{Arg, Bank, Block, Demand, Inst, Op, Place, Program, Reg, padded};
use crate::payload::ThreadPayload;
use crate::uniformity::{Uniformity, has_left_its_loop};
use cranelift_codegen::ir::{self, DataFlowGraph, Function, InstructionData, Opcode, Value, types};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_asm::{Alu, Type};
use genlift_dialect::build::fold::bits_of;
use genlift_dialect::edges::exits;
use genlift_dialect::operands::each_arg;
use genlift_dialect::{CallOp, Intrinsic, Kernel};
use rustc_hash::FxHashMap;

/// How a register holds a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// In its low bits, under anything.
    Plain,
    /// At most 16 bits, under zeros.
    ZeroExtended,
    /// The value is 0 or 1, and the register 0 or all ones, as `cmp` writes it.
    Mask,
}

#[derive(Clone, Copy)]
struct Held {
    arg: Arg,
    form: Form,
}

impl From<Arg> for Held {
    fn from(arg: Arg) -> Self {
        Self { arg: Arg::new(arg.place), form: Form::Plain }
    }
}

impl Held {
    fn with_form(arg: Arg, form: Form) -> Self {
        Self { form, ..arg.into() }
    }
}

struct Selector<'a> {
    kernel: &'a Kernel,
    dfg: &'a DataFlowGraph,
    flow: &'a Flow,
    uniformity: &'a Uniformity,
    payload: &'a ThreadPayload,
    /// Of each subroutine that it can call.
    demands: &'a [Demand],
    uses: Uses,
    program: Program,
    held: SecondaryMap<Value, Held>,
    /// The per-lane copies through which uniform values leave their loops.
    escaped: FxHashMap<Value, Place>,
    slot_offsets: SecondaryMap<ir::StackSlot, u32>,
    private_base: Arg,
    /// An image is written earlier in the layout.
    has_written_texels: bool,
    /// The register that each slice is of, and which part.
    slices: FxHashMap<Reg, (Arg, u8)>,
    /// The latest block that multiplies matrices.
    last_product: Option<usize>,

    /// The block being selected.
    position: usize,
    insts: Vec<Inst>,
    /// The instruction that defines each value of the block so far, and a list of those values.
    makers: SecondaryMap<Value, PackedOption<ir::Inst>>,
    made: Vec<Value>,
    constants: constants::Constants,
    /// Half floats in the bank that they were not made in.
    rebanked: FxHashMap<Value, Arg>,
    /// Uniform copies of lane 0.
    first_lanes: FxHashMap<Reg, Arg>,
    /// A per-lane register of zeros, which samples share as their level.
    zeros: Option<Arg>,
    /// The flag that each condition has, for one lane or for all.
    tests: FxHashMap<(Value, bool), conditions::Test>,
    /// The value being computed, and whether it is uniform.
    origin: Option<Value>,
    scalar: bool,
}

/// How the instructions use each value.
struct Uses {
    /// A run of selects and a branch on one condition are one use, since they share a flag.
    counts: SecondaryMap<Value, u32>,
    /// The half floats that arithmetic reads.
    wanted_packed: EntitySet<Value>,
}

impl Uses {
    fn of(func: &Function) -> Self {
        let (dfg, mut counts, mut wanted_packed) =
            (&func.dfg, SecondaryMap::new(), EntitySet::new());
        counts.resize(dfg.num_values());
        for block in func.layout.blocks() {
            let mut tested = None;
            for inst in func.layout.block_insts(block) {
                each_arg(dfg, inst, |value| counts[value] += 1);
                if let InstructionData::Ternary { opcode: Opcode::Select, args: [condition, ..] }
                | InstructionData::Brif { arg: condition, .. } = dfg.insts[inst]
                {
                    counts[condition] -= u32::from(tested.replace(condition) == Some(condition));
                }
                if dfg
                    .inst_results(inst)
                    .first()
                    .is_some_and(|&it| dfg.value_type(it) == types::F16)
                {
                    wanted_packed.extend(dfg.inst_args(inst).iter().copied());
                }
            }
            let passed = exits(func, block).iter().flat_map(|edge| edge.args(&dfg.value_lists));
            passed.filter_map(|arg| arg.as_value()).for_each(|value| counts[value] += 1);
        }
        Self { counts, wanted_packed }
    }
}

pub(crate) fn select(
    kernel: &Kernel,
    flow: &Flow,
    uniformity: &Uniformity,
    payload: &ThreadPayload,
    demands: &[Demand],
) -> Result<Program, Error> {
    let func = &kernel.body.func;
    let mut callees = Demand::default();
    for call in kernel.body.intrinsics.iter() {
        if let Intrinsic::Subroutine(CallOp::Call(index)) = call {
            callees = callees.max(demands.get(usize::from(index)).copied().unwrap_or_default());
        }
    }
    let mut selector = Selector {
        kernel,
        dfg: &func.dfg,
        flow,
        uniformity,
        payload,
        demands,
        uses: Uses::of(func),
        program: Program {
            blocks: vec![Block::default(); flow.order.len()],
            callees,
            spill_slots: callees.spill_slots,
            ..Program::default()
        },
        held: SecondaryMap::with_default(Arg::NULL.into()),
        escaped: FxHashMap::default(),
        slot_offsets: SecondaryMap::new(),
        private_base: Arg::NULL,
        has_written_texels: false,
        slices: FxHashMap::default(),
        last_product: None,
        position: 0,
        insts: Vec::new(),
        makers: SecondaryMap::new(),
        made: Vec::new(),
        constants: constants::Constants::default(),
        rebanked: FxHashMap::default(),
        first_lanes: FxHashMap::default(),
        zeros: None,
        tests: FxHashMap::default(),
        origin: None,
        scalar: false,
    };
    selector.held.resize(func.dfg.num_values());
    selector.makers.resize(func.dfg.num_values());
    selector.program.tables.regs.reserve(func.dfg.num_insts() / 2);
    selector.read_inputs()?;
    selector.lay_out_stack_slots()?;
    selector.create_params()?;
    for (position, &block) in flow.order.iter().enumerate() {
        selector.enter(position, block);
        for inst in func.layout.block_insts(block) {
            let first = selector.insts.len();
            selector.select(inst).ok_or_else(|| {
                Error::Unsupported(format!("in the back end, `{}`", func.dfg.display_inst(inst)))
            })?;
            selector.insts[first..].iter_mut().for_each(|selected| selected.source = inst.into());
        }
        selector.program.blocks[position].insts = selector.insts.to_vec();
        selector.insts.clear();
    }
    selector.program.has_divergent_products = selector.has_divergent_products();
    subgroup::read_lanes_in_place(&mut selector.program);
    selector.program.remove_unread();
    Ok(selector.program)
}

fn is_legal(ty: ir::Type) -> bool {
    matches!(ty, types::I8 | types::I16 | types::I32 | types::F16 | types::F32)
}

impl Selector<'_> {
    /// `None` for an instruction that is not legal.
    fn select(&mut self, inst: ir::Inst) -> Option<()> {
        let dfg = self.dfg;
        let (data, args, results) = (dfg.insts[inst], dfg.inst_args(inst), dfg.inst_results(inst));
        for &result in results {
            self.makers[result] = inst.into();
            self.made.push(result);
        }
        self.origin = results.first().copied();
        self.scalar = self.origin.is_some_and(|result| self.uniformity.is_uniform(result));
        if data.opcode() == Opcode::Isplit {
            return self.split_input(args[0], results);
        }
        if !args.iter().chain(results).all(|&value| is_legal(dfg.value_type(value))) {
            return None;
        }
        let held = match (self.kernel.body.intrinsic(inst), data) {
            (Some(Intrinsic::Math(op)), _) => self.math(op, args)?.into(),
            (Some(Intrinsic::DotBytes(signs)), _) => self.dot(signs, args, Arg::imm(0)).into(),
            (Some(Intrinsic::Wide(op)), _) => return self.wide(op, args, results),
            (Some(Intrinsic::Subgroup(op)), _) => self.subgroup(op, args)?,
            (Some(Intrinsic::Message(message)), _) => return self.sample(message, args, results),
            (Some(Intrinsic::Texel(op, image)), _) => return self.texel(op, image, args, results),
            (Some(Intrinsic::Matrix(op)), _) => return self.matrix(op, args, results),
            (Some(Intrinsic::Ray(op)), _) => return self.hand_on_ray(op, args),
            (Some(Intrinsic::Subroutine(op)), _) => return self.call(op, args, results),
            (Some(intrinsic), _) => return self.memory(intrinsic, args, results),
            _ if data.opcode().is_terminator() => return self.exit(data),
            _ => self.operation(data, args, *results.first()?)?,
        };
        self.define(results[0], held);
        Some(())
    }

    fn operation(&mut self, data: InstructionData, args: &[Value], result: Value) -> Option<Held> {
        let is_float = |value| self.dfg.value_type(value).is_float();
        Some(match data {
            _ if let Some(bits) = bits_of(data) => {
                Held::with_form(Arg::imm(bits as u32), Form::ZeroExtended)
            }
            InstructionData::StackAddr { stack_slot, offset, .. } => {
                Arg::imm(self.slot_offsets[stack_slot].wrapping_add_signed(offset.into())).into()
            }
            // A place in a stack slot, whose offset the mid-end does not know.
            InstructionData::Binary { opcode: Opcode::Iadd, args }
                if self.dfg.value_type(result) == types::I32
                    && let [Some(x), Some(y)] = args.map(|arg| self.held(arg).arg.bits()) =>
            {
                Arg::imm(x.wrapping_add(y)).into()
            }
            InstructionData::IntCompare { .. } | InstructionData::FloatCompare { .. } => {
                self.mask_of(data)?
            }
            InstructionData::Ternary { opcode: Opcode::Select, args: [cond, yes, no] } => {
                self.select_between(cond, yes, no)?.into()
            }
            // A half float is written as a word, under whatever the register held before.
            InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. } => {
                match self.dfg.value_type(arg) {
                    types::F16 => self.extended(arg, false),
                    _ => self.raw(arg).into(),
                }
            }
            _ if is_float(result) || is_float(*args.first()?) => {
                self.float(data.opcode(), args, result)?.into()
            }
            _ => self.integer(data.opcode(), args, result)?,
        })
    }

    #[inline(always)]
    fn define(&mut self, value: Value, mut held: Held) {
        // An immediate is taken at its word, so it has no bits beyond its type.
        if let Some(bits) = held.arg.bits().filter(|_| held.form == Form::Plain) {
            let unused = u32::BITS.saturating_sub(self.dfg.value_type(value).bits());
            held.arg = Arg::imm(bits << unused >> unused);
        }
        let in_pool = matches!(held.arg.place, Place::Uniform(_));
        if in_pool && !self.uniformity.is_uniform(value) {
            held.arg = self.in_lanes(held.arg);
        }
        if self.uniformity.escapes(value) {
            let copy = if in_pool { self.in_lanes(held.arg) } else { held.arg };
            self.escaped.insert(value, copy.place);
        }
        self.held[value] = held;
    }

    #[inline(always)]
    fn held(&self, value: Value) -> Held {
        let held = self.held[value];
        if self.uniformity.escapes(value) { self.after_loop(value, held) } else { held }
    }

    /// Past its loop, a value that escapes is its per-lane copy.
    #[cold]
    fn after_loop(&self, value: Value, held: Held) -> Held {
        let has_left = has_left_its_loop(&self.kernel.body.func, self.flow, value, self.position);
        let copy = self.escaped.get(&value).filter(|_| has_left);
        copy.map_or(held, |&place| Held { arg: Arg::new(place), ..held })
    }

    /// `value` in the low bits of a register or an immediate, with no modifier.
    fn raw(&mut self, value: Value) -> Arg {
        match self.held(value) {
            Held { arg, form: Form::Mask } => {
                Arg::new(self.alu(Alu::Mov, Type::D, &[arg.typed(Type::D).negated()]).place)
            }
            Held { arg, .. } if self.program.tables.is_packed(arg.place) => {
                self.rebank(value, Bank::Dwords, arg.word(0))
            }
            Held { arg, .. } => arg,
        }
    }

    /// A half float, which is `source`, in the other per-lane bank.
    fn rebank(&mut self, value: Value, bank: Bank, source: Arg) -> Arg {
        if let Some(&known) = self.rebanked.get(&value) {
            return known;
        }
        let moved = Arg::new(self.emit_in(bank, Op::Alu(Alu::Mov), Type::UW, &[source]).place);
        self.rebanked.insert(value, moved);
        moved
    }

    /// The instruction that defines `value`, if a user here may take it in. Across blocks that
    /// would lengthen lifetimes, and could read a uniform value after its loop.
    #[inline]
    fn foldable(&self, value: Value) -> Option<InstructionData> {
        self.makers[value].map(|inst| self.dfg.insts[inst])
    }

    /// As `foldable`, where taking it in repeats no work.
    fn foldable_once(&self, value: Value) -> Option<InstructionData> {
        self.foldable(value).filter(|_| {
            self.uses.counts[value] == 1 && self.uniformity.is_uniform(value) == self.scalar
        })
    }

    fn new_reg(&mut self, uniform: bool) -> Arg {
        self.new_reg_in(if uniform { Bank::Uniform } else { Bank::Dwords })
    }

    fn new_reg_in(&mut self, bank: Bank) -> Arg {
        let reg = self.program.tables.new_reg(bank, self.origin);
        Arg::new(self.program.tables.place(reg))
    }

    /// Emits `op` into a new register, which is uniform if the value being computed is.
    fn emit(&mut self, op: Op, ty: Type, sources: &[Arg]) -> Arg {
        self.emit_as(self.scalar, op, ty, sources)
    }

    fn emit_as(&mut self, uniform: bool, op: Op, ty: Type, sources: &[Arg]) -> Arg {
        self.emit_in(if uniform { Bank::Uniform } else { Bank::Dwords }, op, ty, sources)
    }

    #[inline(always)]
    fn emit_in(&mut self, bank: Bank, op: Op, ty: Type, sources: &[Arg]) -> Arg {
        let dst = self.new_reg_in(bank).typed(ty);
        self.insts.push(Inst::new(op, dst, sources));
        dst
    }

    /// Where a result of type `ty` goes. Half floats are packed, so that they take half the time.
    fn bank_for(&self, ty: ir::Type) -> Bank {
        match ty {
            _ if self.scalar => Bank::Uniform,
            types::F16 => Bank::Words,
            _ => Bank::Dwords,
        }
    }

    /// As `emit`, with an immediate moved to a register where the instruction cannot hold it.
    fn alu(&mut self, op: Alu, ty: Type, sources: &[Arg]) -> Arg {
        let bank = self.bank_for(if ty == Type::HF { types::F16 } else { types::I32 });
        self.alu_in(bank, op, ty, sources)
    }

    fn alu_in(&mut self, bank: Bank, op: Alu, ty: Type, sources: &[Arg]) -> Arg {
        let (count, mut sources) = (sources.len(), padded(sources));
        match &mut sources[..count] {
            [x, y] => {
                let commutes = matches!(op, Alu::Add | Alu::And | Alu::Or | Alu::Xor);
                if commutes && (x.bits().is_some() || y.ty.bytes() == 1) {
                    std::mem::swap(x, y);
                }
                *x = self.in_register(*x);
            }
            [x, y, z] => {
                *x = short_immediate(*x).unwrap_or_else(|| self.in_register(*x));
                *y = self.in_register(*y);
                *z = short_immediate(*z)
                    .filter(|_| x.bits().is_none())
                    .unwrap_or_else(|| self.in_register(*z));
            }
            _ => {}
        }
        self.emit_in(bank, Op::Alu(op), ty, &sources)
    }

    fn last(&mut self) -> Option<&mut Inst> {
        self.insts.last_mut()
    }

    /// A plain `arg` in a per-lane register.
    fn in_lanes(&mut self, arg: Arg) -> Arg {
        match arg.place {
            Place::Lanes(_) => arg,
            place => {
                self.emit_as(false, Op::Alu(Alu::Mov), Type::UD, &[Arg::new(place)]).typed(arg.ty)
            }
        }
    }
}

/// `arg` as the 16-bit immediate that a three-source instruction can hold.
fn short_immediate(arg: Arg) -> Option<Arg> {
    let bits = arg.bits().filter(|_| !arg.ty.is_float())?;
    match (i16::try_from(bits as i32), u16::try_from(bits)) {
        (Ok(_), _) => Some(arg.typed(Type::W)),
        (_, Ok(_)) => Some(arg.typed(Type::UW)),
        _ => None,
    }
}
