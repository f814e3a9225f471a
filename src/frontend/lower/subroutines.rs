//! Functions that are called and not inlined, from both sides.
//!
//! A kernel's pointers are passed as addresses. A shader's pointer to a variable is passed as the
//! variable's value, which comes back after the result: unless it is `Aliased`, no other name can
//! reach it meanwhile. So is each `Private` variable that the function or its callees name.

use cranelift_codegen::ir::{InstBuilder, Type};
use genlift_dialect::build::Build;
use genlift_dialect::{CallOp, Intrinsic, Kernel, Stage};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, StorageClass};
use std::collections::BTreeSet;

use super::emit::Values;
use super::memory::NATURAL;
use super::pointers::Pointer;
use super::values::Val;
use super::{Lowerer, Session};
use crate::frontend::calls::CallGraph;
use crate::frontend::globals::Home;
use crate::frontend::module::{Def, EntryPoint, FunctionRef, Spirv};
use crate::frontend::problem::{Result, fail, well_typed};
use crate::frontend::reader::Id;
use crate::frontend::types::{Kind, MatrixLayout, TypeRef};

/// The library's routines may need the last level.
const MAX_HEIGHT: u8 = Kernel::MAX_CALL_DEPTH - 1;

/// How a function that has become a subroutine is called.
pub(super) struct Callee {
    index: u16,
    params: Vec<Type>,
    results: Vec<Type>,
    globals: Vec<Id>,
}

pub(super) type Callees = FxHashMap<FunctionRef, Callee>;
type Globals = FxHashMap<FunctionRef, Vec<Id>>;

impl Spirv {
    /// The type of the variable that a parameter of type `ty` stands for, if its value is passed.
    fn passed_variable(&self, ty: TypeRef) -> Option<TypeRef> {
        let (class, pointee) = self.as_pointer(ty)?;
        (!self.is_kernel && class == StorageClass::Function).then_some(pointee)
    }

    /// The scalars that stand for a value of type `ty`, if it is plain data or an address.
    fn passed_types(&self, ty: TypeRef) -> Option<Vec<Type>> {
        let is_plain = match self.types[ty].kind {
            Kind::Void => return Some(Vec::new()),
            Kind::Opaque(_) => false,
            Kind::Pointer { class, .. } => {
                self.is_kernel || class == StorageClass::PhysicalStorageBuffer
            }
            _ => self.types[ty].leaves <= Kernel::MAX_PASSED_DWORDS,
        };
        let leaves = is_plain.then(|| self.leaves(ty, MatrixLayout::default()))?.ok()?;
        Some(leaves.iter().map(|&(_, ty)| ty).collect())
    }

    /// The `Private` variables that `function` names, and those that `known` has for its callees,
    /// up to more than could be passed. A literal that happens to equal one's id costs only speed.
    fn private_globals(&self, function: FunctionRef, known: &Globals) -> Result<Vec<Id>> {
        let cfg = self.cfg(function)?;
        let is_private = |&id: &Id| matches!(self.def(id), Def::Variable(it) if self.variables[it].home == Home::Private);
        let insts = (0..cfg.blocks.len() as u32).flat_map(|block| cfg.instructions(self, block));
        let own = insts.flat_map(|inst| inst.operands).copied().filter(is_private);
        let below = cfg.calls.iter().filter_map(|call| known.get(&call.callee)).flatten().copied();
        let all: BTreeSet<_> = own.chain(below).collect();
        Ok(all.into_iter().take(Kernel::MAX_PASSED_DWORDS as usize + 1).collect())
    }

    fn callee(&self, function: FunctionRef, globals: &[Id], index: usize) -> Option<Callee> {
        let mut params = Vec::new();
        let mut results = self.passed_types(self.functions[function].result)?;
        for &(ty, id) in &self.cfg(function).ok()?.params {
            let variable = self.passed_variable(ty);
            if variable.is_some() && self.annotated(id).has(Decoration::Aliased) {
                return None;
            }
            let types = self.passed_types(variable.unwrap_or(ty))?;
            results.extend(types.iter().filter(|_| variable.is_some()));
            params.extend(types);
        }
        for &id in globals {
            let Def::Variable(global) = self.def(id) else { return None };
            let types = self.passed_types(self.variables[global].pointee)?;
            results.extend(&types);
            params.extend(types);
        }
        let fits = [&params, &results].iter().all(|types| CallOp::can_pass(types.iter().copied()));
        fits.then_some(Callee {
            index: index.try_into().ok()?,
            params,
            results,
            globals: globals.to_vec(),
        })
    }
}

impl Session<'_> {
    /// Lowers the functions below `root` that should not be inlined, and can be called.
    pub(super) fn subroutines(
        &mut self,
        entry: &EntryPoint,
        root: FunctionRef,
    ) -> Result<Vec<Kernel>> {
        let (module, mut subroutines) = (self.module, Vec::new());
        let mut graph = CallGraph::below(module, root)?;
        // What keeps a function from being called keeps its callers too.
        let mut needs_kernel = FxHashSet::default();
        let mut heights = FxHashMap::<FunctionRef, u8>::default();
        self.callees.clear();
        let (order, mut globals) = (std::mem::take(&mut graph.order), Globals::default());
        for (position, &function) in order.iter().enumerate() {
            let is_wanted = graph.measure(function)? && entry.stage()? == Stage::Compute;
            // Most kernels have no subroutine, and are not searched.
            while is_wanted && globals.len() <= position {
                let next = order[globals.len()];
                globals.insert(next, module.private_globals(next, &globals)?);
            }
            let callees = || module.cfg(function).into_iter().flat_map(|cfg| &cfg.calls);
            let mut height = callees().filter_map(|call| heights.get(&call.callee)).max().copied();
            if callees().any(|call| needs_kernel.contains(&call.callee)) {
                needs_kernel.insert(function);
            } else if is_wanted
                && height < Some(MAX_HEIGHT)
                && let Some(callee) =
                    module.callee(function, &globals[&function], subroutines.len())
            {
                let lowered =
                    self.lower(function, |it| it.lower_subroutine(entry, function, &callee));
                let name = module.annotated(module.functions[function].id).name();
                let name = name.unwrap_or_else(|| format!("function{}", callee.index));
                // Inlining it either works, or fails with the right words.
                let lowered = lowered.map(|(body, interface)| Kernel::new(name, interface, body));
                match lowered.ok().filter(|it| it.check_as_subroutine().is_ok()) {
                    Some(subroutine) => {
                        subroutines.push(subroutine);
                        self.callees.insert(function, callee);
                        graph.leave_out(function);
                        height = Some(height.unwrap_or(0) + 1);
                    }
                    None => _ = needs_kernel.insert(function),
                }
            }
            heights.extend(height.map(|height| (function, height)));
        }
        Ok(subroutines)
    }
}

impl Lowerer<'_, '_> {
    fn lower_subroutine(
        &mut self,
        entry: &EntryPoint,
        function: FunctionRef,
        callee: &Callee,
    ) -> Result<()> {
        let module = self.module;
        self.adopt(entry)?;
        // In SIMD32 each value takes twice the registers, so half as many may be passed.
        let fits_twice = |types: &[Type]| CallOp::can_pass(types.repeat(2));
        if self.interface.subgroup_size == Some(32)
            && !(fits_twice(&callee.params) && fits_twice(&callee.results))
        {
            fail!("too many values are passed for SIMD32");
        }
        self.subroutine_results = Some(callee.results.clone());
        self.passed_globals.clone_from(&callee.globals);
        self.e.enter(self.e.entry);
        let passed = self.e.call(Intrinsic::Subroutine(CallOp::Arguments), &[], &callee.params);
        let body = self.start_body();
        let (mut passed, mut args, mut variables) = (passed.into_iter(), Vec::new(), Vec::new());
        let mut receive = |this: &mut Self, ty: TypeRef| {
            this.add(&passed.by_ref().take(this.ty(ty).leaves as usize).collect::<Values>())
        };
        for &(ty, id) in &module.cfg(function)?.params {
            let variable = module.passed_variable(ty);
            let mut value = receive(self, variable.unwrap_or(ty));
            if variable.is_some() {
                let pointer = *variables.push_mut(self.frame_variable(id, module.pointee(ty)?)?);
                self.store(pointer, value, NATURAL)?;
                value = self.add_pointer(pointer);
            }
            args.push(value);
        }
        for &id in &callee.globals {
            let pointer = *variables.push_mut(self.pointer(id)?);
            let value = receive(self, pointer.pointee);
            self.store(pointer, value, NATURAL)?;
        }
        let result = self.inline(function, &args)?;
        let mut results = self.leaves_of(result)?;
        for pointer in variables {
            results.extend(self.load_whole(pointer, NATURAL)?);
        }
        well_typed(results.iter().map(|&it| self.e.ty(it)).eq(callee.results.iter().copied()))?;
        self.e.call(Intrinsic::Subroutine(CallOp::Results), &results, &[]);
        self.e.cursor().ins().return_(&[]);
        self.grant_liberties();
        self.finish_entry_block(body)
    }

    pub(super) fn call_subroutine(
        &mut self,
        function: FunctionRef,
        callee: &Callee,
        args: &[Val],
    ) -> Result<Val> {
        let (module, params) = (self.module, &self.module.cfg(function)?.params);
        well_typed(args.len() == params.len())?;
        let (mut passed, mut variables) = (Values::new(), Vec::new());
        let mut lend = |this: &mut Self, pointer: Pointer| {
            this.load_whole(pointer, NATURAL)
                .inspect(|leaves| variables.push((pointer, leaves.len())))
        };
        for (&(ty, id), &arg) in params.iter().zip(args) {
            passed.extend(match (module.passed_variable(ty), self.copy_if_by_value(id, arg)?) {
                (Some(_), Val::Pointer(index)) => lend(self, self.pointers[index as usize])?,
                (_, arg) => self.leaves_of(arg)?,
            });
        }
        for &id in &callee.globals {
            let pointer = self.pointer(id)?;
            passed.extend(lend(self, pointer)?);
        }
        well_typed(passed.iter().map(|&it| self.e.ty(it)).eq(callee.params.iter().copied()))?;
        let call = Intrinsic::Subroutine(CallOp::Call(callee.index));
        let mut results = self.e.call(call, &passed, &callee.results);
        self.note_convergent();
        for (pointer, count) in variables.into_iter().rev() {
            let value: Values = results.drain(results.len().saturating_sub(count)..).collect();
            let value = self.add(&value);
            self.store(pointer, value, NATURAL)?;
        }
        Ok(self.add(&results))
    }
}
