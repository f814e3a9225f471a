//! Replacing instructions by expressions.

use crate::Error;
use crate::optimize::plus_constant;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::function::FunctionStencil;
use cranelift_codegen::ir::types::{F16, F32, F64};
use cranelift_codegen::ir::{
    Block, BlockArg, DataFlowGraph, Function, Inst, InstBuilder, InstructionData, MemFlagsData,
    Opcode, Type, Value, immediates,
};
use genlift_dialect::{Body, Intrinsic, Intrinsics, constant_bits};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::cmp::Ordering;

pub(crate) type Values = SmallVec<[Value; 4]>;
pub(crate) type Types = SmallVec<[Type; 8]>;

/// Builds instructions at a point in a body. Its methods take `&self` so that they nest.
pub(crate) struct Editor<'f> {
    cursor: RefCell<FuncCursor<'f>>,
    intrinsics: RefCell<&'f mut Intrinsics>,
}

/// A value, or a number that takes the type of the other operand.
pub(crate) trait Operand: Copy {
    fn value(self, editor: &Editor<'_>, ty: Type) -> Value;
}

impl Operand for Value {
    fn value(self, _: &Editor<'_>, _: Type) -> Value {
        self
    }
}

impl Operand for i64 {
    fn value(self, editor: &Editor<'_>, ty: Type) -> Value {
        editor.constant(ty, self)
    }
}

/// Offers every instruction to `expand`. Where it answers with values, they replace the
/// instruction's results, and the instructions that it built are offered in turn.
pub(crate) fn rewrite<E>(
    body: &mut Body,
    mut expand: impl FnMut(&Editor<'_>, Inst) -> Result<Option<Values>, E>,
) -> Result<(), E> {
    let editor = Editor::new(body);
    let mut changed = false;
    while editor.with(|cursor| cursor.next_block()).is_some() {
        loop {
            let before = editor.with(|cursor| cursor.position());
            let Some(inst) = editor.with(|cursor| cursor.next_inst()) else { break };
            if let Some(values) = expand(&editor, inst)? {
                editor.replace(inst, &values);
                editor.with(|cursor| cursor.set_position(before));
                changed = true;
            }
        }
    }
    if changed {
        resolve_aliases(&mut body.func);
    }
    Ok(())
}

/// The intrinsic calls that `wanted` accepts, last first. Splitting a block costs as much as what
/// follows the split, so this is the order in which to do it.
pub(crate) fn calls_in_reverse(
    body: &Body,
    wanted: impl Fn(Intrinsic) -> bool,
) -> Vec<(Inst, Intrinsic)> {
    if !body.intrinsics.iter().any(&wanted) {
        return Vec::new();
    }
    let calls = instructions(&body.func).filter_map(|inst| Some((inst, body.intrinsic(inst)?)));
    let mut calls: Vec<_> = calls.filter(|&(_, intrinsic)| wanted(intrinsic)).collect();
    calls.reverse();
    calls
}

pub(crate) fn instructions(func: &Function) -> impl Iterator<Item = Inst> + '_ {
    func.layout.blocks().flat_map(|block| func.layout.block_insts(block))
}

/// Takes `inst` out of the function, and makes its results aliases of `values`.
pub(crate) fn replace_inst(func: &mut Function, inst: Inst, values: &[Value]) {
    let results = Values::from(func.dfg.inst_results(inst));
    func.dfg.clear_results(inst);
    for (&result, &value) in results.iter().zip(values) {
        func.dfg.change_to_alias(result, value);
    }
    func.layout.remove_inst(inst);
}

/// Leaves no use of an alias, as every pass must. Cranelift's own walk would also visit each
/// instruction that was removed, and those soon outnumber the others.
pub(crate) fn resolve_aliases(func: &mut Function) {
    let FunctionStencil { layout, dfg, .. } = &mut func.stencil;
    for block in layout.blocks() {
        layout.block_insts(block).for_each(|inst| resolve_arguments(dfg, inst));
        if let Some(last) = layout
            .last_inst(block)
            .filter(|&last| dfg.inst_values(last).any(|value| dfg.value_is_alias(value)))
        {
            let values: Values =
                dfg.inst_values(last).map(|value| dfg.resolve_aliases(value)).collect();
            dfg.overwrite_inst_values(last, values.into_iter());
        }
    }
}

/// Does so for one instruction, but not for the arguments of its edges.
pub(crate) fn resolve_arguments(dfg: &mut DataFlowGraph, inst: Inst) {
    while let Some(position) = dfg.inst_args(inst).iter().position(|&arg| dfg.value_is_alias(arg)) {
        dfg.inst_args_mut(inst)[position] = dfg.resolve_aliases(dfg.inst_args(inst)[position]);
    }
}

/// The instruction that defines `value`.
pub(crate) fn definition(dfg: &DataFlowGraph, value: Value) -> Option<InstructionData> {
    dfg.value_def(value).inst().map(|inst| dfg.insts[inst])
}

pub(crate) fn block_args(values: &[Value]) -> SmallVec<[BlockArg; 4]> {
    values.iter().map(|&value| value.into()).collect()
}

macro_rules! binary_operators {
    ($($name:ident $opcode:ident)*) => {$(
        pub fn $name(&self, x: Value, y: impl Operand) -> Value {
            self.binary(Opcode::$opcode, x, y)
        }
    )*};
}

impl<'f> Editor<'f> {
    pub fn new(body: &'f mut Body) -> Self {
        let cursor = RefCell::new(FuncCursor::new(&mut body.func));
        Self { cursor, intrinsics: RefCell::new(&mut body.intrinsics) }
    }

    /// Lends out the cursor. `edit` must not call back into the editor.
    pub fn with<T>(&self, edit: impl FnOnce(&mut FuncCursor<'f>) -> T) -> T {
        edit(&mut self.cursor.borrow_mut())
    }

    pub fn goto(&self, inst: Inst) {
        self.with(|cursor| cursor.goto_inst(inst));
    }

    pub fn replace(&self, inst: Inst, values: &[Value]) {
        self.with(|cursor| replace_inst(cursor.func, inst, values));
    }

    pub fn data(&self, inst: Inst) -> InstructionData {
        self.with(|cursor| cursor.func.dfg.insts[inst])
    }

    pub fn intrinsic(&self, inst: Inst) -> Option<Intrinsic> {
        self.with(|cursor| self.intrinsics.borrow().called_by(cursor.func, inst))
    }

    pub fn args(&self, inst: Inst) -> Values {
        self.with(|cursor| {
            let dfg = &cursor.func.dfg;
            dfg.inst_args(inst).iter().map(|&arg| dfg.resolve_aliases(arg)).collect()
        })
    }

    pub fn results(&self, inst: Inst) -> Values {
        self.with(|cursor| Values::from_slice(cursor.func.dfg.inst_results(inst)))
    }

    pub fn result_types(&self, inst: Inst) -> Types {
        self.types(&self.results(inst))
    }

    pub fn ty(&self, value: Value) -> Type {
        self.with(|cursor| cursor.func.dfg.value_type(value))
    }

    pub fn types(&self, values: &[Value]) -> Types {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub fn definition(&self, value: Value) -> Option<InstructionData> {
        self.with(|cursor| definition(&cursor.func.dfg, value))
    }

    /// The bits of `value`, if it is a constant.
    pub fn known(&self, value: Value) -> Option<u64> {
        self.with(|cursor| constant_bits(&cursor.func.dfg, value))
    }

    pub fn unsupported(&self, inst: Inst) -> Error {
        Error::Unsupported(self.with(|cursor| format!("`{}`", cursor.func.dfg.display_inst(inst))))
    }

    /// The constant of any scalar type that has these low bits.
    pub fn constant(&self, ty: Type, bits: i64) -> Value {
        self.with(|cursor| match ty {
            F16 => cursor.ins().f16const(immediates::Ieee16::with_bits(bits as u16)),
            F32 => cursor.ins().f32const(immediates::Ieee32::with_bits(bits as u32)),
            F64 => cursor.ins().f64const(immediates::Ieee64::with_bits(bits as u64)),
            _ => cursor.ins().iconst(ty, bits),
        })
    }

    /// An instruction of one operand and a result of type `ty`.
    pub fn convert(&self, opcode: Opcode, ty: Type, x: Value) -> Value {
        self.with(|cursor| {
            let (inst, dfg) = cursor.ins().Unary(opcode, ty, x);
            dfg.first_result(inst)
        })
    }

    pub fn unary(&self, opcode: Opcode, x: Value) -> Value {
        self.convert(opcode, self.ty(x), x)
    }

    pub fn binary(&self, opcode: Opcode, x: Value, y: impl Operand) -> Value {
        let ty = self.ty(x);
        let y = y.value(self, ty);
        self.with(|cursor| {
            let (inst, dfg) = cursor.ins().Binary(opcode, ty, x, y);
            dfg.first_result(inst)
        })
    }

    binary_operators! {
        add Iadd sub Isub mul Imul and Band or Bor xor Bxor shl Ishl ushr Ushr sshr Sshr
        umin Umin smin Smin smax Smax
    }

    pub fn neg(&self, x: Value) -> Value {
        self.unary(Opcode::Ineg, x)
    }

    pub fn icmp(&self, cond: IntCC, x: Value, y: impl Operand) -> Value {
        let y = y.value(self, self.ty(x));
        self.with(|cursor| cursor.ins().icmp(cond, x, y))
    }

    pub fn fcmp(&self, cond: FloatCC, x: Value, y: Value) -> Value {
        self.with(|cursor| cursor.ins().fcmp(cond, x, y))
    }

    pub fn eq(&self, x: Value, y: impl Operand) -> Value {
        self.icmp(IntCC::Equal, x, y)
    }

    pub fn ne(&self, x: Value, y: impl Operand) -> Value {
        self.icmp(IntCC::NotEqual, x, y)
    }

    pub fn below(&self, x: Value, y: impl Operand) -> Value {
        self.icmp(IntCC::UnsignedLessThan, x, y)
    }

    pub fn is_negative(&self, x: Value) -> Value {
        self.icmp(IntCC::SignedLessThan, x, 0)
    }

    pub fn select(&self, cond: Value, yes: Value, no: impl Operand) -> Value {
        let no = no.value(self, self.ty(yes));
        self.with(|cursor| cursor.ins().select(cond, yes, no))
    }

    pub fn bitcast(&self, ty: Type, x: Value) -> Value {
        match self.definition(x) {
            _ if self.ty(x) == ty => x,
            Some(InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. })
                if self.ty(arg) == ty =>
            {
                arg
            }
            _ => self.with(|cursor| cursor.ins().bitcast(ty, MemFlagsData::new(), x)),
        }
    }

    /// `x` as an integer of its own width.
    pub fn bits(&self, x: Value) -> Value {
        self.bitcast(self.ty(x).as_int(), x)
    }

    /// The integer `x` cut or extended to `ty`.
    pub fn resize(&self, ty: Type, x: Value, signed: bool) -> Value {
        match ty.bits().cmp(&self.ty(x).bits()) {
            Ordering::Less => self.convert(Opcode::Ireduce, ty, x),
            Ordering::Equal => x,
            Ordering::Greater if signed => self.convert(Opcode::Sextend, ty, x),
            Ordering::Greater => self.convert(Opcode::Uextend, ty, x),
        }
    }

    pub fn unsigned(&self, ty: Type, x: Value) -> Value {
        self.resize(ty, x, false)
    }

    pub fn concat(&self, low: Value, high: Value) -> Value {
        self.with(|cursor| cursor.ins().iconcat(low, high))
    }

    /// The low and high halves of an integer, without the two-result `isplit`.
    pub fn halves(&self, x: Value) -> [Value; 2] {
        let half = self.ty(x).half_width().unwrap_or_default();
        [self.unsigned(half, x), self.unsigned(half, self.ushr(x, i64::from(half.bits())))]
    }

    pub fn call(&self, intrinsic: Intrinsic, args: &[Value], results: &[Type]) -> Values {
        let params = self.types(args);
        self.with(|cursor| {
            let callee =
                self.intrinsics.borrow_mut().declare(cursor.func, intrinsic, &params, results);
            let inst = cursor.ins().call(callee, args);
            Values::from_slice(cursor.func.dfg.inst_results(inst))
        })
    }

    /// Makes `inst` another call, with the same values for its results.
    pub fn change_call(&self, inst: Inst, intrinsic: Intrinsic, args: &[Value]) {
        let (params, results) = (self.types(args), self.result_types(inst));
        self.with(|cursor| {
            let callee =
                self.intrinsics.borrow_mut().declare(cursor.func, intrinsic, &params, &results);
            cursor.func.replace(inst).call(callee, args);
        });
    }

    /// `address + bytes`, as one addition at most.
    pub fn offset(&self, address: Value, bytes: i64) -> Value {
        let ty = self.ty(address);
        let (base, first) = self.with(|cursor| plus_constant(cursor.func, address));
        match (self.known(address), bytes.wrapping_add(first as i64)) {
            _ if bytes == 0 => address,
            (Some(known), _) => self.constant(ty, bytes.wrapping_add(known as i64)),
            (_, sum) if sum << (64 - ty.bits()) == 0 => base,
            (_, sum) => self.add(base, sum),
        }
    }

    pub fn call_for(&self, ty: Type, intrinsic: Intrinsic, args: &[Value]) -> Value {
        self.call(intrinsic, args, &[ty])[0]
    }

    /// Removes `inst` and leaves the editor at the open end of what came before it. Returns the
    /// block of what came after, whose parameters stand for the results.
    pub fn open_block_at(&self, inst: Inst) -> Block {
        let (after, params) = self.open_block_before(inst, &self.result_types(inst));
        self.replace(inst, &params);
        after
    }

    /// As `open_block_at`, but `inst` stays, as the first of a block with parameters of `types`.
    pub fn open_block_before(&self, inst: Inst, types: &[Type]) -> (Block, Values) {
        self.with(|cursor| {
            let func = &mut *cursor.func;
            let before = func.layout.inst_block(inst);
            let after = func.dfg.make_block();
            func.layout.split_block(after, inst);
            let params = types.iter().map(|&ty| func.dfg.append_block_param(after, ty)).collect();
            cursor.goto_bottom(before.unwrap_or(after));
            (after, params)
        })
    }

    /// An empty block, placed before `next`.
    pub fn new_block(&self, next: Block, params: &[Type]) -> (Block, Values) {
        self.with(|cursor| {
            let block = cursor.func.dfg.make_block();
            cursor.func.layout.insert_block(block, next);
            (
                block,
                params.iter().map(|&ty| cursor.func.dfg.append_block_param(block, ty)).collect(),
            )
        })
    }

    pub fn switch_to(&self, block: Block) {
        self.with(|cursor| cursor.goto_bottom(block));
    }

    pub fn jump(&self, block: Block, args: &[Value]) {
        self.with(|cursor| cursor.ins().jump(block, &block_args(args)));
    }

    pub fn branch(&self, cond: Value, yes: (Block, &[Value]), no: (Block, &[Value])) {
        let (yes_args, no_args) = (block_args(yes.1), block_args(no.1));
        self.with(|cursor| cursor.ins().brif(cond, yes.0, &yes_args, no.0, &no_args));
    }

    /// Ends the open block with a branch on `cond` to code that `arm` builds and that jumps to
    /// `after` with `arm`'s values. The editor goes on in the other arm.
    pub fn leave_if(&self, cond: Value, after: Block, arm: impl FnOnce() -> Values) {
        let (yes, _) = self.new_block(after, &[]);
        let (no, _) = self.new_block(after, &[]);
        self.branch(cond, (yes, &[]), (no, &[]));
        self.switch_to(yes);
        self.jump(after, &arm());
        self.switch_to(no);
    }
}
