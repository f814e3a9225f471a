//! Blocks, branches and inlined calls.

use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{CallOp, Intrinsic};
use genlift_legalize::MAX_LOOP_NESTING;
use smallvec::SmallVec;
use spirv::Op;

use super::emit::Values;
use super::pointers::Pointer;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::cfg::{BackEdge, Cfg};
use crate::frontend::module::FunctionRef;
use crate::frontend::problem::{Result, fail, well_typed};
use crate::frontend::reader::{Id, Inst, split, take};
use crate::frontend::types::TypeRef;
use crate::limits::BLOCK_PARAMETERS;

/// One call that is being inlined.
pub(super) struct Frame<'a> {
    pub cfg: &'a Cfg,
    pub serial: u32,
    /// The block at hand, and the next instruction in it.
    pub block: u32,
    position: usize,
    /// The CLIF block of each block that something branches to.
    targets: Vec<Option<Block>>,
    /// The loop headers that still wait for a predecessor.
    unclosed: &'a [BackEdge],
    result: TypeRef,
    /// The caller's id for the result.
    result_id: Id,
    /// Where the caller goes on, if that needs a block.
    continuation: Option<Block>,
    /// The result, unless the continuation's parameters are.
    returned: Option<Val>,
    is_called_in_loop: bool,
}

impl<'a> Frame<'a> {
    /// The frame that entry points and routines are called from.
    pub fn outermost(cfg: &'a Cfg, serial: u32) -> Self {
        Self {
            cfg,
            serial,
            block: 0,
            position: 0,
            targets: Vec::new(),
            unclosed: &[],
            result: TypeRef::default(),
            result_id: 0,
            continuation: None,
            returned: None,
            is_called_in_loop: false,
        }
    }

    pub fn is_in_loop(&self) -> bool {
        self.is_called_in_loop
            || self.cfg.blocks.get(self.block as usize).is_some_and(|block| block.is_in_loop)
    }

    /// The headers of the function's loops whose text holds the block at hand, innermost first.
    pub fn enclosing_loops(&self) -> impl Iterator<Item = Block> {
        let headers = self.cfg.enclosing_loops(self.block).take(MAX_LOOP_NESTING);
        headers.filter_map(|header| *self.targets.get(header as usize)?)
    }
}

impl<'a> Lowerer<'a, '_> {
    /// Lowers `function` and all that it calls at the current position, and returns its result.
    pub(super) fn inline(&mut self, function: FunctionRef, args: &[Val]) -> Result<Val> {
        self.push_frame(function, args, 0)?;
        loop {
            let inst = Inst::read(&self.module.words, self.frame.position)?;
            self.frame.position = inst.end();
            let stepped = self.step(inst);
            self.check_repeated_reads();
            match stepped.and_then(|result| self.check().map(|()| result)) {
                Ok(None) => {}
                Ok(Some(result)) => return Ok(result),
                Err(problem) => return Err(problem.at(inst)),
            }
        }
    }

    /// Lowers one instruction, and gives the result if that ends the outermost call.
    #[inline]
    fn step(&mut self, inst: Inst<'a>) -> Result<Option<Val>> {
        match inst.op {
            Op::FunctionCall => return self.call(inst).map(|()| None),
            Op::Variable
                if inst
                    .operands
                    .get(1)
                    .is_some_and(|&id| self.frame.cfg.locals.is_declared_later(id)) =>
            {
                return Ok(None);
            }
            Op::Branch => {
                let to = self.frame.cfg.successors(self.frame.block)[0];
                let target = &self.frame.cfg.blocks[to as usize];
                if target.follows_on {
                    (self.frame.block, self.frame.position) = (to, target.start);
                    return self.declare_variables().map(|()| None);
                }
                self.jump(to)?;
            }
            Op::BranchConditional => self.branch(inst.operands[0])?,
            Op::Switch => self.switch(inst.operands)?,
            Op::Return => self.return_from_call(Val::default())?,
            Op::ReturnValue => {
                let value = self.get(take::<1>(inst.operands)?[0])?.1;
                self.return_from_call(value)?;
            }
            Op::Unreachable => self.leave(),
            Op::IgnoreIntersectionKHR | Op::TerminateRayKHR => self.decide(inst.op)?,
            Op::Kill => fail!("the instruction belongs in a fragment shader"),
            _ => return self.instruction(inst).map(|()| None),
        }
        if self.next_block()? { Ok(None) } else { self.pop_frame() }
    }

    /// Ends the work-item. A trap would do, but Cranelift merges those into branches.
    pub(super) fn leave(&mut self) {
        // A subroutine can only return, which will do for code that is never reached.
        if let Some(types) = self.subroutine_results.clone() {
            let zeros: Values = types.into_iter().map(|ty| self.e.constant(ty, 0)).collect();
            self.e.call(Intrinsic::Subroutine(CallOp::Results), &zeros, &[]);
        }
        let types: SmallVec<[_; 4]> =
            self.e.cursor().func.signature.returns.iter().map(|abi| abi.value_type).collect();
        let zeros: Values = types.into_iter().map(|ty| self.e.constant(ty, 0)).collect();
        self.e.cursor().ins().return_(&zeros);
    }

    fn call(&mut self, inst: Inst<'a>) -> Result<()> {
        let ([ty, id, callee], args) = split(inst.operands)?;
        let callee = self.module.function_of(callee)?;
        let operation = Operation { op: inst.op, ty: self.module.type_of(ty)?, id, args };
        if let Some(value) = self.call_built_in(callee, operation)? {
            return self.define(id, operation.ty, value);
        }
        let args =
            args.iter().map(|&arg| Ok(self.get(arg)?.1)).collect::<Result<SmallVec<[_; 8]>>>()?;
        match self.callees.get(&callee) {
            Some(subroutine) => {
                let value = self.call_subroutine(callee, subroutine, &args)?;
                self.define(id, operation.ty, value)
            }
            None => self.push_frame(callee, &args, id),
        }
    }

    fn push_frame(&mut self, function: FunctionRef, args: &[Val], result_id: Id) -> Result<()> {
        let (cfg, function) = (self.module.cfg(function)?, &self.module.functions[function]);
        let Some(first) = cfg.blocks.first() else {
            fail!("function {} has no body", self.module.annotated(function.id).label());
        };
        well_typed(args.len() == cfg.params.len())?;
        *self.last_serial += 1;
        let frame = Frame {
            position: first.start,
            targets: if cfg.blocks.len() == 1 { Vec::new() } else { vec![None; cfg.blocks.len()] },
            unclosed: &cfg.back_edges,
            result: function.result,
            result_id,
            is_called_in_loop: self.frame.is_in_loop(),
            ..Frame::outermost(cfg, *self.last_serial)
        };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        for (&(ty, id), &arg) in cfg.params.iter().zip(args) {
            let arg = if self.callers.len() > 1 { self.copy_if_by_value(id, arg)? } else { arg };
            let arg = match arg {
                // Each of several linked modules has its own types.
                Val::Pointer(index) if self.module.is_kernel => {
                    let pointee = self.module.pointee(ty)?.1;
                    self.add_pointer(Pointer { pointee, ..self.pointers[index as usize] })
                }
                _ => arg,
            };
            self.define(id, ty, arg)?;
        }
        Ok(())
    }

    fn return_from_call(&mut self, value: Val) -> Result<()> {
        let Frame { result, result_id, cfg, .. } = self.frame;
        let is_only = cfg.returns == 1;
        self.frame.returned = if is_only && !self.has_snapshot(value) {
            // It dominates all that follows the call. A snapshot would not outlast the next call.
            Some(value)
        } else if self.callers.len() > 1 && self.has_slot(result_id, result) {
            self.arrive(result_id, result, value)?;
            Some(self.value_of_join(result_id, result))
        } else if is_only {
            Some(self.leaves_of(value).map(|leaves| self.add(&leaves))?)
        } else {
            None
        };
        let is_last = self.frame.block as usize + 1 == cfg.blocks.len();
        if is_only && is_last && self.frame.enclosing_loops().next().is_none() {
            return Ok(());
        }
        let passed = self.frame.returned.is_none().then_some(result);
        let leaves = if passed.is_some() { self.leaves_of(value)? } else { Values::new() };
        well_typed(passed.is_none_or(|ty| leaves.len() == self.ty(ty).leaves as usize))?;
        let continuation = match self.frame.continuation {
            Some(block) => block,
            None => self.block_with_params(passed)?,
        };
        self.frame.continuation = Some(continuation);
        self.e.jump(continuation, &leaves);
        Ok(())
    }

    fn pop_frame(&mut self) -> Result<Option<Val>> {
        let Some(caller) = self.callers.pop() else { fail!("a return has no call") };
        let callee = std::mem::replace(&mut self.frame, caller);
        let value = match (callee.continuation, callee.returned) {
            (None, Some(value)) => value,
            (Some(block), returned) => {
                let params = self.e.params(block);
                self.e.enter(block);
                returned.unwrap_or_else(|| self.add(&params))
            }
            (None, None) => {
                let unreachable = self.e.new_block();
                self.e.enter(unreachable);
                self.zero(callee.result)?
            }
        };
        if self.callers.is_empty() {
            return Ok(Some(value));
        }
        self.define(callee.result_id, callee.result, value).map(|()| None)
    }

    /// Moves to the function's next block that is reached, if there is one.
    fn next_block(&mut self) -> Result<bool> {
        let cfg = self.frame.cfg;
        loop {
            while let Some((&BackEdge { header, .. }, later)) = self
                .frame
                .unclosed
                .split_first()
                .filter(|(first, _)| first.latch == self.frame.block)
            {
                self.frame.unclosed = later;
                self.frame.targets[header as usize]
                    .into_iter()
                    .for_each(|block| self.e.close(block));
            }
            self.frame.block += 1;
            let Some(next) = cfg.blocks.get(self.frame.block as usize) else { return Ok(false) };
            let Some(block) = self.frame.targets[self.frame.block as usize] else { continue };
            self.frame.position = next.start;
            if next.is_loop_header {
                self.bulk.loops += 1;
                self.e.open(block);
                if let Some(hint) = next.unroll {
                    self.e.call(Intrinsic::Unroll(hint), &[], &[]);
                }
            } else {
                self.e.enter(block);
            }
            let mut start = self.leaves.len() as u32;
            self.e.inspect(|dfg| self.leaves.extend_from_slice(dfg.block_params(block)));
            for &(ty, id) in cfg.phis(self.frame.block) {
                if self.phi_has_slot(self.frame.block, id, ty) {
                    let value = self.value_of_join(id, ty);
                    self.define(id, ty, value)?;
                    continue;
                }
                let count = self.ty(ty).leaves;
                self.define(id, ty, Val::Leaves { start, count })?;
                start += count;
            }
            return self.declare_variables().map(|()| true);
        }
    }

    /// Declares the variables that start in the block at hand.
    fn declare_variables(&mut self) -> Result<()> {
        let (cfg, block) = (self.frame.cfg, self.frame.block);
        cfg.locals.declared_in(block).try_for_each(|position| {
            let inst = Inst::read(&self.module.words, position)?;
            self.instruction(inst).and_then(|()| self.check()).map_err(|problem| problem.at(inst))
        })
    }

    fn block_with_params(&self, types: impl IntoIterator<Item = TypeRef>) -> Result<Block> {
        let block = self.e.new_block();
        for ty in types {
            self.leaf_types(ty)?.into_iter().for_each(|leaf| _ = self.e.add_param(block, leaf));
            if self.e.inspect(|dfg| dfg.num_block_params(block)) >= BLOCK_PARAMETERS {
                fail!("a block's phis hold too many scalars");
            }
        }
        Ok(block)
    }

    fn phi_has_slot(&self, block: u32, phi: Id, ty: TypeRef) -> bool {
        self.has_slot(phi, ty) && !self.frame.cfg.blocks[block as usize].is_loop_header
    }

    /// The block and arguments of the edge from the block at hand to `to`.
    pub(super) fn edge(&mut self, to: u32) -> Result<(Block, SmallVec<[BlockArg; 8]>)> {
        let (cfg, phis) = (self.frame.cfg, self.frame.cfg.phis(to));
        let block = match self.frame.targets[to as usize] {
            Some(block) => block,
            None => {
                let passed = phis.iter().filter(|&&(ty, id)| !self.phi_has_slot(to, id, ty));
                self.block_with_params(passed.map(|phi| phi.0))?
            }
        };
        self.frame.targets[to as usize] = Some(block);
        let (mut incoming, mut args) = (cfg.incoming(self.frame.block, to), Values::new());
        for &(ty, phi) in phis {
            let Some(id) = incoming.next() else {
                fail!("phi %{phi} has no value for this branch")
            };
            if self.phi_has_slot(to, phi, ty) {
                let value = self.get(id)?.1;
                self.arrive(phi, ty, value)?;
                continue;
            }
            let leaves = self.operand(id)?;
            well_typed(leaves.len() == self.ty(ty).leaves as usize)?;
            args.extend_from_slice(&leaves);
        }
        Ok((block, self.e.block_args(block, &args)))
    }

    pub(super) fn jump(&mut self, to: u32) -> Result<()> {
        let (block, args) = self.edge(to)?;
        self.e.cursor().ins().jump(block, &args);
        Ok(())
    }

    /// The value of a branch's selector, if it is known and blocks can be skipped. In an
    /// irreducible function a later block may branch to one that no earlier block does.
    pub(super) fn known(&self, selector: Value) -> Option<u64> {
        self.e.bits_of(selector).filter(|_| self.frame.cfg.dominators.is_reducible)
    }

    fn branch(&mut self, condition: Id) -> Result<()> {
        let (condition, targets) =
            (self.scalar(condition)?, self.frame.cfg.successors(self.frame.block));
        well_typed(self.e.ty(condition) == I8)?;
        if let Some(bits) = self.known(condition).or((targets[0] == targets[1]).then_some(0)) {
            return self.jump(targets[usize::from(bits == 0)]);
        }
        self.branch_to(condition, targets[0], targets[1])
    }

    pub(super) fn branch_to(&mut self, condition: Value, yes: u32, no: u32) -> Result<()> {
        let (yes, no) = (self.edge(yes)?, self.edge(no)?);
        self.e.cursor().ins().brif(condition, yes.0, &yes.1, no.0, &no.1);
        Ok(())
    }
}
