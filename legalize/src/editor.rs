//! Replacing instructions by expressions.

use crate::Error;
use crate::cfg::edges;
use crate::operation::Operation;
use crate::optimize::plus_constant;
use cranelift_codegen::cursor::{Cursor, CursorPosition, FuncCursor};
use cranelift_codegen::ir::function::FunctionStencil;
use cranelift_codegen::ir::{
    Block, BlockArg, DataFlowGraph, Function, Inst, InstBuilder, InstructionData, Type, Value,
};
use cranelift_entity::EntityRef;
use genlift_dialect::build::Constants;
use genlift_dialect::build::fold::bits_of;
use genlift_dialect::build::{build, constant};
use genlift_dialect::operands::each_arg;
use genlift_dialect::{Body, Intrinsic, Intrinsics};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;

pub(crate) use genlift_dialect::build::{Build, Types, Values};

/// Builds instructions at a point in a body.
pub(crate) struct Editor<'f> {
    cursor: RefCell<FuncCursor<'f>>,
    intrinsics: RefCell<&'f mut Intrinsics>,
    shared: Option<RefCell<Shared>>,
}

/// How many instructions had been made at some moment.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

#[derive(Default)]
struct Shared {
    constants: Constants,
    /// The latest of each.
    operations: FxHashMap<Operation, Inst>,
}

/// Offers every instruction to `expand`. Where it answers with values, they replace the
/// instruction's results, and the instructions that it built are offered in turn.
pub(crate) fn rewrite<E>(
    body: &mut Body,
    mut expand: impl FnMut(&Editor<'_>, Inst) -> Result<Option<Values>, E>,
) -> Result<(), E> {
    let editor = Editor::new(body);
    let mut has_aliases = false;
    let mut next_block = editor.with(|cursor| cursor.func.layout.entry_block());
    while let Some(block) = next_block {
        // The last that has stayed.
        let mut done = None;
        let advance = |cursor: &mut FuncCursor<'_>, done: Option<Inst>| {
            let layout = &cursor.func.layout;
            let inst =
                done.map_or_else(|| layout.first_inst(block), |done| layout.next_inst(done))?;
            cursor.set_position(CursorPosition::At(inst));
            Some(inst)
        };
        while let Some(inst) = editor.with(|cursor| advance(cursor, done)) {
            let mark = editor.mark();
            match expand(&editor, inst)? {
                Some(values) => has_aliases |= editor.replace_since(mark, inst, &values),
                None => done = Some(inst),
            }
        }
        next_block = editor.with(|cursor| cursor.func.layout.next_block(block));
    }
    if has_aliases {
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
    let mut calls = Vec::new();
    instructions(&body.func).for_each(|inst| {
        if let Some(intrinsic) = body.intrinsic(inst).filter(|&it| wanted(it)) {
            calls.push((inst, intrinsic));
        }
    });
    calls.reverse();
    calls
}

pub(crate) fn instructions(func: &Function) -> impl Iterator<Item = Inst> + '_ {
    func.layout.blocks().flat_map(|block| func.layout.block_insts(block))
}

/// Even those that are no longer used: the table is quicker to search than the instructions.
pub(crate) fn all_values(dfg: &DataFlowGraph) -> impl Iterator<Item = Value> {
    (0..dfg.num_values() as u32).map(Value::from_u32)
}

/// Likewise, even those that have been removed.
pub(crate) fn all_insts(dfg: &DataFlowGraph) -> impl Iterator<Item = Inst> + use<> {
    (0..dfg.num_insts() as u32).map(Inst::from_u32)
}

pub(crate) fn has_value_of(func: &Function, ty: Type) -> bool {
    all_values(&func.dfg).any(|value| func.dfg.value_type(value) == ty)
}

/// Visits the arguments of `inst` and of its edges.
#[inline(always)]
pub(crate) fn each_value(func: &Function, inst: Inst, mut visit: impl FnMut(Value)) {
    each_arg(&func.dfg, inst, &mut visit);
    for edge in edges(func, inst) {
        edge.args(&func.dfg.value_lists).filter_map(|arg| arg.as_value()).for_each(&mut visit);
    }
}

/// Takes `inst` out of the function, and makes its results aliases of `values`.
pub(crate) fn replace_inst(func: &mut Function, inst: Inst, values: &[Value]) {
    let results = Values::from_slice(func.dfg.inst_results(inst));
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
        for inst in layout.block_insts(block) {
            resolve_arguments(dfg, inst);
        }
    }
    resolve_edges(func);
}

/// Does so for the arguments of edges, which is all that is left after a walk that takes each block
/// after its dominators and calls `resolve_arguments`.
pub(crate) fn resolve_edges(func: &mut Function) {
    let mut next = func.layout.entry_block();
    while let Some(block) = next {
        next = func.layout.next_block(block);
        let Some(last) = func.layout.last_inst(block) else { continue };
        let mut has_alias = false;
        each_value(func, last, |value| has_alias |= func.dfg.value_is_alias(value));
        if has_alias {
            let mut values = Values::new();
            each_value(func, last, |value| values.push(func.dfg.resolve_aliases(value)));
            func.dfg.overwrite_inst_values(last, values.into_iter());
        }
    }
}

/// Does so for one instruction, but not for the arguments of its edges.
#[inline(always)]
pub(crate) fn resolve_arguments(dfg: &mut DataFlowGraph, inst: Inst) {
    let mut has_alias = false;
    each_arg(dfg, inst, |arg| has_alias |= dfg.value_is_alias(arg));
    if has_alias {
        replace_aliases(dfg, inst);
    }
}

fn replace_aliases(dfg: &mut DataFlowGraph, inst: Inst) {
    // The commonest format is spared the copy of its arguments.
    if let InstructionData::Binary { opcode, args } = dfg.insts[inst] {
        let args = args.map(|arg| dfg.resolve_aliases(arg));
        return dfg.insts[inst] = InstructionData::Binary { opcode, args };
    }
    let resolved = resolved_args(dfg, inst);
    dfg.inst_args_mut(inst).iter_mut().zip(&resolved).for_each(|(arg, &value)| *arg = value);
}

fn resolved_args(dfg: &DataFlowGraph, inst: Inst) -> Values {
    let mut args = Values::from_slice(dfg.inst_args(inst));
    args.iter_mut().for_each(|arg| *arg = dfg.resolve_aliases(*arg));
    args
}

/// The instruction that defines `value`.
pub(crate) fn definition(dfg: &DataFlowGraph, value: Value) -> Option<InstructionData> {
    dfg.value_def(value).inst().map(|inst| dfg.insts[inst])
}

pub(crate) fn block_args(values: &[Value]) -> SmallVec<[BlockArg; 4]> {
    let mut args = SmallVec::new();
    values.iter().for_each(|&value| args.push(value.into()));
    args
}

impl Build for Editor<'_> {
    #[inline]
    fn at_cursor<T>(&self, edit: impl FnOnce(&mut FuncCursor<'_>, &mut Intrinsics) -> T) -> T {
        edit(&mut self.cursor.borrow_mut(), &mut self.intrinsics.borrow_mut())
    }

    #[inline]
    fn inspect<T>(&self, look: impl FnOnce(&DataFlowGraph) -> T) -> T {
        look(&self.cursor.borrow().func.dfg)
    }

    fn constant(&self, ty: Type, bits: u64) -> Value {
        self.with(|cursor| match &self.shared {
            Some(shared) => shared.borrow_mut().constants.get(cursor.func, ty, bits),
            None => constant(cursor.ins(), ty, bits),
        })
    }

    fn pure(&self, data: InstructionData, ty: Type) -> Value {
        let cursor = &mut *self.cursor.borrow_mut();
        let Some(shared) = &self.shared else { return build(cursor, data, ty) };
        let Some(operation) = Operation::of(&data, ty, &cursor.func.dfg.value_lists) else {
            return build(cursor, data, ty);
        };
        let (operations, layout) = (&mut shared.borrow_mut().operations, &cursor.func.layout);
        if let (Some(&earlier), Some(here)) = (operations.get(&operation), cursor.current_inst())
            && layout.inst_block(earlier) == layout.inst_block(here)
            && layout.pp_cmp(earlier, here).is_lt()
        {
            return cursor.func.dfg.first_result(earlier);
        }
        let value = build(cursor, data, ty);
        operations.extend(cursor.func.dfg.value_def(value).inst().map(|inst| (operation, inst)));
        value
    }

    /// The passes work on code that has been verified.
    #[inline]
    fn check(&self, _: bool) -> bool {
        true
    }
}

impl<'f> Editor<'f> {
    pub fn new(body: &'f mut Body) -> Self {
        let cursor = RefCell::new(FuncCursor::new(&mut body.func));
        Self { cursor, intrinsics: RefCell::new(&mut body.intrinsics), shared: None }
    }

    /// For a pass that would build the same things many times, and removes none of them.
    pub fn sharing(body: &'f mut Body) -> Self {
        Self { shared: Some(RefCell::default()), ..Self::new(body) }
    }

    /// Lends out the cursor. `edit` must not call back into the editor.
    #[inline]
    pub fn with<T>(&self, edit: impl FnOnce(&mut FuncCursor<'f>) -> T) -> T {
        edit(&mut self.cursor.borrow_mut())
    }

    pub fn goto(&self, inst: Inst) {
        self.with(|cursor| cursor.goto_inst(inst));
    }

    pub fn replace(&self, inst: Inst, values: &[Value]) {
        self.with(|cursor| replace_inst(cursor.func, inst, values));
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.inspect(DataFlowGraph::num_insts))
    }

    /// As `replace`, for `values` that were built since `mark`. If the last instruction built gives
    /// them, it takes over the results instead. Answers whether there are aliases to resolve.
    pub fn replace_since(&self, mark: Mark, inst: Inst, values: &[Value]) -> bool {
        self.with(|cursor| {
            let FunctionStencil { layout, dfg, .. } = &mut cursor.func.stencil;
            let is_heir = |last: &Inst| {
                (mark.0..dfg.num_insts()).last() == Some(last.index())
                    // Others may come to share a constant.
                    && bits_of(dfg.insts[*last]).is_none()
                    && dfg.inst_results(*last) == values
                    && dfg.inst_results(inst).len() == values.len()
            };
            let Some(heir) = layout.prev_inst(inst).filter(is_heir) else {
                replace_inst(cursor.func, inst, values);
                return !values.is_empty();
            };
            let (results, ty) =
                (Values::from_slice(dfg.inst_results(inst)), dfg.ctrl_typevar(heir));
            dfg.clear_results(inst);
            dfg.make_inst_results_reusing(heir, ty, results.into_iter().map(Some));
            layout.remove_inst(inst);
            false
        })
    }

    #[inline]
    pub fn data(&self, inst: Inst) -> InstructionData {
        self.with(|cursor| cursor.func.dfg.insts[inst])
    }

    #[inline]
    pub fn intrinsic(&self, inst: Inst) -> Option<Intrinsic> {
        self.with(|cursor| self.intrinsics.borrow().called_by(cursor.func, inst))
    }

    pub fn args(&self, inst: Inst) -> Values {
        self.with(|cursor| resolved_args(&cursor.func.dfg, inst))
    }

    pub fn results(&self, inst: Inst) -> Values {
        self.with(|cursor| Values::from_slice(cursor.func.dfg.inst_results(inst)))
    }

    pub fn result_types(&self, inst: Inst) -> Types {
        self.types(&self.results(inst))
    }

    pub fn unsupported(&self, inst: Inst) -> Error {
        Error::Unsupported(self.with(|cursor| format!("`{}`", cursor.func.dfg.display_inst(inst))))
    }

    pub fn concat(&self, low: Value, high: Value) -> Value {
        self.with(|cursor| cursor.ins().iconcat(low, high))
    }

    /// The low and high halves of an integer, without the two-result `isplit`.
    pub fn halves(&self, x: Value) -> [Value; 2] {
        let half = self.ty(x).half_width().unwrap_or_default();
        [self.resize(half, x), self.resize(half, self.ushr(x, i64::from(half.bits())))]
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
        let (base, first) = self.with(|cursor| plus_constant(&cursor.func.dfg, address));
        match (self.bits_of(address), bytes.wrapping_add(first as i64)) {
            _ if bytes == 0 => address,
            (Some(known), _) => self.number(ty, bytes.wrapping_add(known as i64)),
            (_, sum) if sum << (64 - ty.bits()) == 0 => base,
            (_, sum) => self.iadd(base, sum),
        }
    }

    /// Removes `inst` and leaves the editor at the open end of what came before it. Returns the
    /// block of what came after, whose parameters are its results.
    pub fn open_block_at(&self, inst: Inst) -> Block {
        let (results, (after, _)) = (self.results(inst), self.open_block_before(inst, &[]));
        self.with(|cursor| {
            cursor.func.dfg.clear_results(inst);
            results
                .into_iter()
                .for_each(|result| cursor.func.dfg.attach_block_param(after, result));
            cursor.func.layout.remove_inst(inst);
        });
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
