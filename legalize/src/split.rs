//! Turns every `i64` and `f64` into two `i32` halves, which is how registers are allocated. Where the
//! hardware has a 64-bit operation that is quicker than those on the halves, an intrinsic takes them.

use crate::Error;
use crate::cfg::reverse_postorder;
use crate::editor::{Build, Editor, Types, Values, each_value, resolve_aliases};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F16, F32, I8, I16, I32, I64};
use cranelift_codegen::ir::{
    Block, BlockArg, Function, Inst, InstBuilder, InstructionData, Opcode, Type, Value,
};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{
    Capabilities, Input, Intrinsic, Kernel, MatrixOp, RayOp, SubgroupOp, WideOp,
};
use smallvec::SmallVec;

/// Low, then high.
type Halves = [Value; 2];
type HalvesOf = SecondaryMap<Value, Option<Halves>>;

fn is_wide(ty: Type) -> bool {
    !matches!(ty, I8 | I16 | I32 | F16 | F32)
}

pub(crate) fn split_wide_values(
    kernel: &mut Kernel,
    capabilities: Capabilities,
) -> Result<(), Error> {
    let order = reverse_postorder(&kernel.body.func);
    let mut halves = HalvesOf::new();
    split_arguments(kernel, &mut halves);
    for &block in order.iter().skip(1) {
        split_block_params(&mut kernel.body.func, block, &mut halves);
    }
    let entry_params = order.first().map(|&entry| kernel.body.func.dfg.block_params(entry).into());
    let e = &Editor::new(&mut kernel.body);
    let mut splitter = Splitter {
        e,
        halves,
        has_aliases: false,
        capabilities,
        entry_params: entry_params.unwrap_or_default(),
    };
    for block in order {
        let mut next = e.with(|cursor| cursor.func.layout.first_inst(block));
        while let Some(inst) = next {
            next = e.with(|cursor| cursor.func.layout.next_inst(inst));
            splitter.split(inst)?;
        }
    }
    if splitter.has_aliases {
        resolve_aliases(&mut kernel.body.func);
    }
    Ok(())
}

/// Reads each wide argument as two inputs.
fn split_arguments(kernel: &mut Kernel, halves: &mut HalvesOf) {
    let func = &mut kernel.body.func;
    let Some(entry) = func.layout.entry_block() else { return };
    let inputs = kernel.interface.inputs.clone();
    for (input, value) in inputs.into_iter().zip(func.dfg.block_params(entry).to_vec()) {
        if let (Input::Argument { param, offset }, true) =
            (input, is_wide(func.dfg.value_type(value)))
        {
            let mut half =
                |offset| kernel.interface.input(func, Input::Argument { param, offset }, I32);
            halves[value] = half(offset).zip(half(offset + 4)).map(Into::into);
        }
    }
}

fn split_block_params(func: &mut Function, block: Block, halves: &mut HalvesOf) {
    if !func.dfg.block_param_types(block).any(is_wide) {
        return;
    }
    let params = func.dfg.block_params(block).to_vec();
    func.dfg.detach_block_params(block);
    for param in params {
        if is_wide(func.dfg.value_type(param)) {
            halves[param] = Some([(); 2].map(|()| func.dfg.append_block_param(block, I32)));
        } else {
            func.dfg.attach_block_param(block, param);
        }
    }
}

struct Splitter<'e, 'f> {
    e: &'e Editor<'f>,
    halves: HalvesOf,
    has_aliases: bool,
    capabilities: Capabilities,
    entry_params: Values,
}

impl Splitter<'_, '_> {
    fn split(&mut self, inst: Inst) -> Result<(), Error> {
        let e = self.e;
        let touched = e.with(|cursor| {
            let dfg = &cursor.func.dfg;
            let mut touched = dfg.inst_results(inst).iter().any(|&it| is_wide(dfg.value_type(it)));
            each_value(cursor.func, inst, |value| touched |= is_wide(dfg.value_type(value)));
            touched
        });
        if !touched {
            return Ok(());
        }
        e.goto(inst);
        let data = e.data(inst);
        if data.opcode() == Opcode::Isplit && self.halves[e.args(inst)[0]].is_none() {
            return Ok(());
        }
        self.split_addresses_from_outside(inst);
        if data.opcode().is_branch() {
            self.split_branch(inst);
            return Ok(());
        }
        let parts = match e.intrinsic(inst) {
            Some(intrinsic) => self.split_call(inst, intrinsic),
            None => self.split_operation(inst, data),
        };
        let mut parts = parts.ok_or_else(|| e.unsupported(inst))?.into_iter();
        let results = e.results(inst);
        e.with(|cursor| {
            cursor.func.dfg.clear_results(inst);
            for result in results {
                if is_wide(cursor.func.dfg.value_type(result)) {
                    self.halves[result] = parts.next().zip(parts.next()).map(Into::into);
                } else if let Some(part) = parts.next() {
                    cursor.func.dfg.change_to_alias(result, part);
                    self.has_aliases = true;
                }
            }
            cursor.func.layout.remove_inst(inst);
        });
        Ok(())
    }

    /// The addresses that are not arguments stay whole inputs, read by one `isplit`.
    fn split_addresses_from_outside(&mut self, inst: Inst) {
        let mut whole = Values::new();
        self.e.with(|cursor| {
            let dfg = &cursor.func.dfg;
            let is_whole =
                |&value: &Value| dfg.value_type(value) == I64 && self.halves[value].is_none();
            dfg.inst_values(inst).filter(is_whole).for_each(|value| whole.push(value));
        });
        for value in whole {
            if self.halves[value].is_none() && self.entry_params.contains(&value) {
                self.halves[value] = self.e.with(|cursor| {
                    cursor.goto_first_inst(cursor.func.layout.entry_block()?);
                    let halves = cursor.ins().isplit(value);
                    cursor.goto_inst(inst);
                    Some(halves.into())
                });
            }
        }
    }

    /// `values` with each wide one as its two halves.
    fn flatten(&self, values: &[Value]) -> Values {
        let mut flat = Values::new();
        for &value in values {
            match self.halves[value] {
                Some(halves) => flat.extend(halves),
                None => flat.push(value),
            }
        }
        flat
    }

    /// A value that is zero just when `cond` is.
    fn condition(&self, cond: Value) -> Value {
        self.halves[cond].map_or(cond, |[low, high]| self.e.or(low, high))
    }

    fn split_branch(&self, inst: Inst) {
        let cond = self.e.args(inst).first().map(|&cond| self.condition(cond));
        self.e.with(|cursor| {
            let dfg = &mut cursor.func.dfg;
            if let Some(cond) = cond {
                dfg.inst_args_mut(inst)[0] = cond;
            }
            let (tables, exceptions) = (&mut dfg.jump_tables, &mut dfg.exception_tables);
            for call in dfg.insts[inst].branch_destination_mut(tables, exceptions) {
                let args: Values =
                    call.args(&dfg.value_lists).filter_map(|arg| arg.as_value()).collect();
                call.clear(&mut dfg.value_lists);
                call.extend(
                    self.flatten(&args).into_iter().map(BlockArg::Value),
                    &mut dfg.value_lists,
                );
            }
        });
    }

    fn split_call(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Values> {
        let (e, args) = (self.e, self.e.args(inst));
        let results = e.result_types(inst);
        match intrinsic {
            Intrinsic::Subgroup(SubgroupOp::Shuffle | SubgroupOp::BroadcastFirst) => {
                let exchange = |half| {
                    let args: Values = [half].iter().chain(&args[1..]).copied().collect();
                    e.call_for(I32, intrinsic, &args)
                };
                Some(self.halves[args[0]]?.into_iter().map(exchange).collect())
            }
            Intrinsic::Load(_)
            | Intrinsic::Store(_)
            | Intrinsic::BlockLoad(_)
            | Intrinsic::BlockStore(_)
            | Intrinsic::Atomic(..)
            | Intrinsic::Matrix(MatrixOp::Rectangle(_))
            | Intrinsic::Subroutine(_)
            | Intrinsic::Ray(RayOp::Spawn) => {
                let parts = |ty| {
                    if is_wide(ty) {
                        [I32; 2].into()
                    } else {
                        SmallVec::<[Type; 2]>::from_elem(ty, 1)
                    }
                };
                let results: Types = results.into_iter().flat_map(parts).collect();
                Some(e.call(intrinsic, &self.flatten(&args), &results))
            }
            _ => None,
        }
    }

    fn split_operation(&self, inst: Inst, data: InstructionData) -> Option<Values> {
        use Opcode::*;
        let (e, opcode, args) = (self.e, data.opcode(), self.e.args(inst));
        let result = *e.results(inst).first()?;
        let wide = |index: usize| self.halves[args[index]];
        let narrow = |value| Some(Values::from_elem(value, 1));
        let zero = || e.number(I32, 0);
        if e.ty(result).bits() > 64 {
            return None;
        }
        let halves = match opcode {
            Iconst | F64const => {
                let bits = e.bits_of(result)? as i64;
                [e.number(I32, bits), e.number(I32, bits >> 32)]
            }
            Bitcast | Isplit => wide(0)?,
            Iconcat => [args[0], args[1]],
            Uextend => [e.resize(I32, args[0]), zero()],
            Sextend => {
                let low = e.resize_as(I32, args[0], true);
                [low, e.sshr(low, 31)]
            }
            Ireduce => return narrow(e.resize(e.ty(result), wide(0)?[0])),
            Icmp => return narrow(compare(e, data.cond_code()?, wide(0)?, wide(1)?)),
            Select => {
                let cond = self.condition(args[0]);
                let Some((yes, no)) = wide(1).zip(wide(2)) else {
                    return narrow(e.select(cond, args[1], args[2]));
                };
                [0, 1].map(|half| e.select(cond, yes[half], no[half]))
            }
            Bnot => wide(0)?.map(|half| e.unary(opcode, half)),
            Band | Bor | Bxor => {
                let (x, y) = (wide(0)?, wide(1)?);
                [0, 1].map(|half| folded(e, opcode, x[half], y[half]))
            }
            Bitselect => {
                let (mask, x, y) = (wide(0)?, wide(1)?, wide(2)?);
                [0, 1].map(|half| {
                    e.with(|cursor| cursor.ins().bitselect(mask[half], x[half], y[half]))
                })
            }
            Iadd | Isub | Imul => arithmetic(e, opcode, wide(0)?, wide(1)?),
            Ishl | Ushr | Sshr | Rotl | Rotr => {
                let amount = wide(1).map_or(args[1], |[low, _]| low);
                match (wide(0), opcode) {
                    (None, _) => return narrow(e.binary(opcode, args[0], amount)),
                    (Some(_), Rotl | Rotr) => return None,
                    (Some([low, high]), _)
                        if self.capabilities.long_integers && e.bits_of(amount).is_none() =>
                    {
                        let op = match opcode {
                            Ishl => WideOp::ShiftLeft,
                            Ushr => WideOp::ShiftRight,
                            _ => WideOp::ShiftRightSigned,
                        };
                        return Some(e.call(
                            Intrinsic::Wide(op),
                            &[low, high, e.resize(I32, amount)],
                            &[I32; 2],
                        ));
                    }
                    (Some(x), _) => shift(e, opcode, x, amount),
                }
            }
            Bitrev => {
                let [low, high] = wide(0)?;
                [e.unary(opcode, high), e.unary(opcode, low)]
            }
            Popcnt => {
                let [low, high] = wide(0)?.map(|half| e.unary(opcode, half));
                [e.iadd(low, high), zero()]
            }
            Clz | Ctz => {
                let [low, high] = wide(0)?;
                let (first, second) = if opcode == Clz { (high, low) } else { (low, high) };
                let past_first = e.iadd(e.unary(opcode, second), 32);
                [e.select(first, e.unary(opcode, first), past_first), zero()]
            }
            _ => return None,
        };
        Some(halves.as_slice().into())
    }
}

/// Many halves are zeros or ones, and what is not built need not be optimised away.
fn folded(e: &Editor<'_>, opcode: Opcode, x: Value, y: Value) -> Value {
    use Opcode::*;
    const ONES: u64 = u32::MAX as u64;
    match (opcode, e.bits_of(x), e.bits_of(y)) {
        (Iadd | Isub | Bor | Bxor, _, Some(0))
        | (Band, _, Some(ONES))
        | (Band | Imul, Some(0), _) => x,
        (Iadd | Bor | Bxor, Some(0), _) | (Band | Imul, _, Some(0)) => y,
        _ => e.binary(opcode, x, y),
    }
}

fn arithmetic(e: &Editor<'_>, opcode: Opcode, [x0, x1]: Halves, [y0, y1]: Halves) -> Halves {
    use Opcode::*;
    let low = e.binary(opcode, x0, y0);
    let high = match opcode {
        Iadd => folded(e, Iadd, folded(e, Iadd, x1, y1), e.resize(I32, e.ult(low, x0))),
        Isub => e.isub(folded(e, Isub, x1, y1), e.resize(I32, e.ult(x0, y0))),
        _ if is_sign_of(e, x1, x0) && is_sign_of(e, y1, y0) => e.binary(Smulhi, x0, y0),
        _ => {
            let crossed = folded(e, Iadd, folded(e, Imul, x0, y1), folded(e, Imul, x1, y0));
            folded(e, Iadd, crossed, e.binary(Umulhi, x0, y0))
        }
    };
    [low, high]
}

/// Whether `high` was made by sign-extending `low`.
fn is_sign_of(e: &Editor<'_>, high: Value, low: Value) -> bool {
    match (e.definition(high), e.bits_of(low)) {
        (Some(InstructionData::Binary { opcode: Opcode::Sshr, args: [x, amount] }), _) => {
            x == low && e.bits_of(amount) == Some(31)
        }
        (_, Some(bits)) => e.bits_of(high) == Some(u64::from((bits as i32 >> 31) as u32)),
        _ => false,
    }
}

pub(crate) fn compare(e: &Editor<'_>, cond: IntCC, [x0, x1]: Halves, [y0, y1]: Halves) -> Value {
    use IntCC::*;
    let is_zero = e.bits_of(y0) == Some(0) && e.bits_of(y1) == Some(0);
    // Often one side is a dword, as an id is beside a size.
    let (has_dword, is_left) =
        ([x1, y1].iter().any(|&it| e.bits_of(it) == Some(0)), e.bits_of(x1) == Some(0));
    let strictly = match cond {
        Equal => return e.and(e.eq(x0, y0), e.eq(x1, y1)),
        NotEqual => return e.or(e.ne(x0, y0), e.ne(x1, y1)),
        SignedLessThan | SignedGreaterThanOrEqual if is_zero => return e.icmp(cond, x1, y1),
        _ if has_dword && cond.unsigned() == cond => {
            let (low, high) = (e.icmp(cond, x0, y0), if is_left { y1 } else { x1 });
            return if is_left == matches!(cond, UnsignedLessThan | UnsignedLessThanOrEqual) {
                e.or(low, e.ne(high, 0))
            } else {
                e.and(low, e.eq(high, 0))
            };
        }
        SignedLessThanOrEqual => SignedLessThan,
        SignedGreaterThanOrEqual => SignedGreaterThan,
        UnsignedLessThanOrEqual => UnsignedLessThan,
        UnsignedGreaterThanOrEqual => UnsignedGreaterThan,
        strict => strict,
    };
    e.or(e.and(e.icmp(cond.unsigned(), x0, y0), e.eq(x1, y1)), e.icmp(strictly, x1, y1))
}

fn shift(e: &Editor<'_>, opcode: Opcode, [low, high]: Halves, amount: Value) -> Halves {
    // Bits leave the `from` half and enter the `into` half.
    let left = opcode == Opcode::Ishl;
    let (from, into) = if left { (low, high) } else { (high, low) };
    let (along, against) =
        if left { (Opcode::Ishl, Opcode::Ushr) } else { (Opcode::Ushr, Opcode::Ishl) };
    let fill = || if opcode == Opcode::Sshr { e.sshr(high, 31) } else { e.number(I32, 0) };
    let (from, into) = match e.bits_of(amount).map(|amount| amount as i64 & 63) {
        Some(0) => (from, into),
        Some(32) => (fill(), from),
        Some(n @ 33..) => (fill(), e.binary(opcode, from, n - 32)),
        Some(n) => {
            let entering = e.binary(against, from, 32 - n);
            let kept = if e.bits_of(into) == Some(0) { into } else { e.binary(along, into, n) };
            (e.binary(opcode, from, n), folded(e, Opcode::Bor, kept, entering))
        }
        None => {
            let n = e.resize(I32, amount);
            let shifted = e.binary(opcode, from, n);
            // Two steps, because a shift by 32 would be a shift by 0.
            let entering = e.binary(against, e.binary(against, from, 1), e.unary(Opcode::Bnot, n));
            let merged = e.or(e.binary(along, into, n), entering);
            let far = e.and(n, 32);
            (e.select(far, fill(), shifted), e.select(far, shifted, merged))
        }
    };
    if left { [from, into] } else { [into, from] }
}
