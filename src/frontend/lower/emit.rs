//! Where the front end builds its expressions, and the control flow that its own code needs.
//!
//! An operand of the wrong type raises a flag that is checked after each SPIR-V instruction, so
//! lowering rules need no checks of their own.

use std::cell::{Cell, RefCell, RefMut};

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::*;
use cranelift_codegen::ir::{Block, BlockArg, DataFlowGraph, Function, Inst, InstBuilder, Value};
use genlift_dialect::build::{Build, Constants, reserve};
use genlift_dialect::{Body, Effect, Intrinsic, Intrinsics, MathOp, RoutineName, Space};
use smallvec::SmallVec;

use super::ssa::{Ssa, Variable};
use crate::frontend::problem::Result;

pub(super) use genlift_dialect::build::Values;

const RESERVED_INSTS: usize = 128;

/// The instructions so far that may write memory, or show others' writes.
#[derive(Default)]
pub(super) struct Writes {
    pub count: u32,
    /// The number of the latest for each space, counted from 1. `None` stands for all of them.
    pub latest: SmallVec<[(Option<Space>, u32); 8]>,
}

pub(super) struct Emitter<'f> {
    /// At the bottom of the block at hand.
    cursor: RefCell<FuncCursor<'f>>,
    constants: RefCell<Constants>,
    intrinsics: RefCell<&'f mut Intrinsics>,
    /// Holds constants from the start, and is finished last.
    pub entry: Block,
    /// With so many instructions, the layout needs more room.
    reserved: Cell<usize>,
    pub mistyped: Cell<bool>,
    pub writes: RefCell<Writes>,
    pub ssa: RefCell<Ssa>,
}

impl Build for Emitter<'_> {
    #[inline]
    fn at_cursor<T>(&self, edit: impl FnOnce(&mut FuncCursor<'_>, &mut Intrinsics) -> T) -> T {
        edit(&mut self.cursor(), &mut self.intrinsics.borrow_mut())
    }

    #[inline]
    fn inspect<T>(&self, look: impl FnOnce(&DataFlowGraph) -> T) -> T {
        look(&self.cursor.borrow().func.dfg)
    }

    #[inline]
    fn check(&self, holds: bool) -> bool {
        if !holds {
            self.mistyped.set(true);
        }
        holds
    }

    fn constant(&self, ty: Type, bits: u64) -> Value {
        self.constants.borrow_mut().get(self.cursor().func, ty, bits)
    }

    fn note_call(&self, intrinsic: Intrinsic) {
        let space = match intrinsic.effect() {
            Effect::Pure | Effect::Convergent | Effect::Reads(_) | Effect::Marker => return,
            Effect::Writes(space) => Some(space),
            _ => None,
        };
        let Writes { count, latest } = &mut *self.writes.borrow_mut();
        *count += 1;
        match latest.iter_mut().find(|(known, _)| *known == space) {
            Some((_, number)) => *number = *count,
            None => latest.push((space, *count)),
        }
    }
}

impl<'f> Emitter<'f> {
    pub fn new(Body { func, intrinsics, .. }: &'f mut Body) -> Self {
        let entry = func.dfg.make_block();
        func.layout.append_block(entry);
        Self {
            cursor: RefCell::new(FuncCursor::new(func).at_bottom(entry)),
            constants: RefCell::default(),
            intrinsics: RefCell::new(intrinsics),
            entry,
            reserved: Cell::new(0),
            mistyped: Cell::new(false),
            writes: RefCell::default(),
            ssa: RefCell::default(),
        }
    }

    #[inline]
    pub fn cursor(&self) -> RefMut<'_, FuncCursor<'f>> {
        self.cursor.borrow_mut()
    }

    /// It joins the layout when it is entered.
    pub fn new_block(&self) -> Block {
        self.cursor().func.dfg.make_block()
    }

    pub fn add_param(&self, block: Block, ty: Type) -> Value {
        self.cursor().func.dfg.append_block_param(block, ty)
    }

    pub fn params(&self, block: Block) -> Values {
        self.inspect(|dfg| Values::from_slice(dfg.block_params(block)))
    }

    /// Calls the library's `NAME_f32` or `NAME_f64`, by the type of the first argument.
    pub fn routine(&self, name: &str, args: &[Value], results: &[Type]) -> Values {
        let ty = args.first().map_or(INVALID, |&first| self.ty(first));
        match RoutineName::new(&[name, if ty == F64 { "_f64" } else { "_f32" }].concat()) {
            Some(name) if self.check(matches!(ty, F32 | F64)) => {
                self.call(Intrinsic::Routine(name), args, results)
            }
            _ => results.iter().map(|&ty| self.constant(ty, 0)).collect(),
        }
    }

    pub fn math(&self, op: MathOp, args: &[Value]) -> Value {
        let ty = self.ty(args[0]);
        let exists = ty.is_float() && (ty != F64 || op.operands() == 2);
        let fits = self.check(exists && args.iter().all(|&arg| self.ty(arg) == ty));
        if fits { self.call_for(ty, Intrinsic::Math(op), args) } else { args[0] }
    }

    pub fn fmin(&self, a: Value, b: Value) -> Value {
        self.math(MathOp::Min, &[a, b])
    }

    pub fn fmax(&self, a: Value, b: Value) -> Value {
        self.math(MathOp::Max, &[a, b])
    }

    /// Emits `while condition(state) { state = body(state) }`, and returns the final state.
    pub fn repeat(
        &self,
        state: &[Value],
        condition: impl FnOnce(&[Value]) -> Value,
        body: impl FnOnce(&[Value]) -> Result<Values>,
    ) -> Result<Values> {
        let (header, carried) = self.block_like(state);
        let [inside, after] = [(); 2].map(|()| self.new_block());
        self.jump(header, state);
        self.open(header);
        let go_on = condition(&carried);
        self.cursor().ins().brif(go_on, inside, &[], after, &[]);
        self.enter(inside);
        self.jump(header, &body(&carried)?);
        self.close(header);
        self.enter(after);
        Ok(carried)
    }

    /// Emits `if condition { body() }`.
    pub fn when(&self, condition: Value, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let [inside, after] = [(); 2].map(|()| self.new_block());
        self.cursor().ins().brif(condition, inside, &[], after, &[]);
        self.enter(inside);
        body()?;
        self.jump(after, &[]);
        self.enter(after);
        Ok(())
    }

    /// Emits `if condition { body() } else { otherwise }`.
    pub fn when_else(
        &self,
        condition: Value,
        body: impl FnOnce() -> Result<Value>,
        otherwise: Value,
    ) -> Result<Value> {
        let (after, result) = self.block_like(&[otherwise]);
        let inside = self.new_block();
        self.cursor().ins().brif(condition, inside, &[], after, &[otherwise.into()]);
        self.enter(inside);
        self.jump(after, &[body()?]);
        self.enter(after);
        Ok(result[0])
    }

    /// A new block with parameters of the types of `values`.
    fn block_like(&self, values: &[Value]) -> (Block, Values) {
        let block = self.new_block();
        (block, values.iter().map(|&value| self.add_param(block, self.ty(value))).collect())
    }

    /// Checks `values` against the parameters that were given to `block`.
    pub fn block_args(&self, block: Block, values: &[Value]) -> SmallVec<[BlockArg; 8]> {
        let dfg = &self.cursor.borrow().func.dfg;
        let mut params = dfg.block_param_types(block);
        self.check(values.iter().all(|&value| params.next() == Some(dfg.value_type(value))));
        let mut args = SmallVec::new();
        values.iter().for_each(|&value| args.push(BlockArg::Value(value)));
        args
    }

    pub fn jump(&self, block: Block, values: &[Value]) {
        let args = self.block_args(block, values);
        self.cursor().ins().jump(block, &args);
    }

    pub fn read(&self, variable: Variable) -> Value {
        self.in_block(|ssa, func, block| ssa.read(func, block, variable))
    }

    pub fn write(&self, variable: Variable, value: Value) {
        self.in_block(|ssa, func, block| ssa.write(func, block, variable, value));
    }

    /// Continues in `header`, which gets more predecessors until it is closed.
    pub fn open(&self, header: Block) {
        self.enter(header);
        self.in_block(|ssa, func, _| ssa.open(func, header));
    }

    pub fn close(&self, header: Block) {
        self.in_block(|ssa, func, block| ssa.close(func, header, block));
    }

    /// As `close`, when no variable will be read again.
    pub fn close_last(&self, header: Block) {
        if self.ssa.borrow().has_waiting_reads() {
            self.close(header);
        }
    }

    #[inline]
    fn in_block<T>(&self, work: impl FnOnce(&mut Ssa, &mut Function, Block) -> T) -> T {
        let mut cursor = self.cursor();
        let block = cursor.current_block().unwrap_or(self.entry);
        work(&mut self.ssa.borrow_mut(), cursor.func, block)
    }

    /// Puts what `build` makes in the entry block, for every block to use.
    pub fn in_entry<T>(&self, build: impl FnOnce() -> T) -> T {
        let mut cursor = self.cursor();
        let (here, func) = (cursor.position(), &*cursor.func);
        let is_end = |&last: &Inst| func.dfg.insts[last].opcode().is_terminator();
        match func.layout.last_inst(self.entry).filter(is_end) {
            Some(end) => cursor.goto_inst(end),
            None => cursor.goto_bottom(self.entry),
        }
        drop(cursor);
        let built = build();
        self.cursor().set_position(here);
        built
    }

    /// Continues in `block`. Unless it is opened, it gets no more predecessors.
    pub fn enter(&self, block: Block) {
        let mut cursor = self.cursor();
        if block != self.entry {
            cursor.func.layout.append_block(block);
        }
        cursor.goto_bottom(block);
        let count = cursor.func.dfg.num_insts();
        if count >= self.reserved.get() {
            reserve(cursor.func, RESERVED_INSTS);
            self.reserved.set(count + RESERVED_INSTS / 2);
        }
    }
}
