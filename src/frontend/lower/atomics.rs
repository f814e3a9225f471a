//! Atomics, fences and barriers.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{AtomicOp, Fence, ImageAccess, Intrinsic, Param, ParamKind, Scope};
use spirv::{MemorySemantics as Semantics, Op};

use super::emit::Values;
use super::memory::{NATURAL, check_writable};
use super::pointers::Pointer;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::{Id, split, take};

const SEQUENTIAL: Semantics = Semantics::ACQUIRE_RELEASE.union(Semantics::SEQUENTIALLY_CONSISTENT);
const RELEASES: Semantics = SEQUENTIAL.union(Semantics::RELEASE);
const ACQUIRES: Semantics = SEQUENTIAL.union(Semantics::ACQUIRE);
const GLOBAL: Semantics = Semantics::CROSS_WORKGROUP_MEMORY
    .union(Semantics::UNIFORM_MEMORY)
    .union(Semantics::IMAGE_MEMORY);
const ALL_MEMORY: Semantics = GLOBAL.union(Semantics::WORKGROUP_MEMORY);

/// What an instruction orders, and for whom.
#[derive(Clone, Copy)]
struct Ordering {
    scope: Scope,
    is_one_thread: bool,
    semantics: Semantics,
}

/// Whether a plain access of this type becomes two, and so is not atomic.
fn is_split(ty: Type) -> bool {
    ty.bits() > 32
}

impl Lowerer<'_, '_> {
    /// An operand that is not constant gets the strongest meaning.
    fn ordering(&mut self, scope: Id, semantics: Id) -> Result<Ordering> {
        let (scope, semantics) = (self.scalar(scope)?, self.scalar(semantics)?);
        let scope = self.e.bits_of(scope).and_then(|bits| spirv::Scope::from_u32(bits as u32));
        let is_one_thread =
            matches!(scope, Some(spirv::Scope::Subgroup | spirv::Scope::Invocation));
        let is_in_group = is_one_thread || scope == Some(spirv::Scope::Workgroup);
        let scope = if is_in_group { Scope::Workgroup } else { Scope::Device };
        let semantics = self
            .e
            .bits_of(semantics)
            .map_or(Semantics::all(), |bits| Semantics::from_bits_truncate(bits as u32));
        Ok(Ordering { scope, is_one_thread, semantics })
    }

    fn fence(&self, Ordering { scope, is_one_thread, semantics }: Ordering) {
        if is_one_thread && semantics.intersects(ALL_MEMORY) {
            self.e.call(Intrinsic::Fence(Fence::Subgroup), &[], &[]);
        } else if semantics.contains(Semantics::WORKGROUP_MEMORY) {
            self.e.call(Intrinsic::Fence(Fence::Local), &[], &[]);
        }
        let is_updated = |param: &Param| matches!(param.kind, ParamKind::Image(image) if image.access != ImageAccess::Read);
        if semantics.contains(Semantics::IMAGE_MEMORY)
            && self.interface.params.iter().any(is_updated)
        {
            self.e.call(Intrinsic::Fence(Fence::Image(scope)), &[], &[]);
        }
        if semantics.intersects(GLOBAL) && !is_one_thread {
            self.e.call(Intrinsic::Fence(Fence::Global(scope)), &[], &[]);
        }
    }

    pub(super) fn barrier_instruction(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        if op == Op::MemoryBarrier {
            let [scope, semantics] = take(operands)?;
            return self.ordering(scope, semantics).map(|ordering| self.fence(ordering));
        }
        let [execution, scope, semantics] = take(operands)?;
        let mut ordering = self.ordering(scope, semantics)?;
        // Older compilers leave the memory out of GLSL's `barrier()`.
        if !self.module.is_kernel {
            ordering.semantics |= Semantics::WORKGROUP_MEMORY;
        }
        let is_subgroup = !self.spans_work_group(execution)?;
        // The translator gives `sub_group_barrier` the group's memory scope, which IGC ignores.
        ordering.is_one_thread |=
            self.module.is_kernel && is_subgroup && ordering.scope == Scope::Workgroup;
        self.fence(ordering);
        // The lanes of a subgroup run together anyway. A split barrier does all its waiting last.
        if !is_subgroup && op != Op::ControlBarrierArriveINTEL {
            self.e.call(Intrinsic::Barrier, &[], &[]);
        }
        Ok(())
    }

    /// Emits `access` between the fences that its ordering needs.
    fn ordered<T>(
        &mut self,
        scope: Id,
        semantics: Id,
        access: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut ordering = self.ordering(scope, semantics)?;
        // LLVM's translator gives an order and no kind of memory.
        if !ordering.semantics.intersects(ALL_MEMORY) {
            ordering.semantics |= ALL_MEMORY;
        }
        if ordering.semantics.intersects(RELEASES) {
            self.fence(ordering);
        }
        let result = access(self)?;
        if ordering.semantics.intersects(ACQUIRES) {
            self.fence(ordering);
        }
        Ok(result)
    }

    pub(super) fn atomic_store(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        let ([pointer, scope, semantics], value) = split(operands)?;
        let pointer = Pointer { volatile: true, ..self.pointer(pointer)? };
        let value =
            if op == Op::AtomicStore { self.scalar(take::<1>(value)?[0])? } else { self.e.i32(0) };
        self.ordered(scope, semantics, |this| match this.e.ty(value) {
            ty if is_split(ty) => this.update(AtomicOp::Exchange, pointer, ty, &[value]).map(drop),
            _ if this.update_texel(AtomicOp::Exchange, pointer, &[value])?.is_some() => Ok(()),
            ty => this.store_leaves(pointer, &[(0, ty)], &[value], NATURAL),
        })
    }

    pub(super) fn atomic(&mut self, operation: Operation) -> Result<Val> {
        let ([pointer, scope, semantics], rest) = split(operation.args)?;
        let (e, ty) = (self.e, self.ty(operation.ty).element()?);
        let pointer = Pointer { volatile: true, ..self.pointer(pointer)? };
        let old = self.ordered(scope, semantics, |this| {
            let op = match operation.op {
                Op::AtomicLoad if is_split(ty) => {
                    let bits = this.update(AtomicOp::Or, pointer, I64, &[e.constant(I64, 0)])?;
                    return Ok(e.bitcast(ty, bits));
                }
                Op::AtomicLoad
                    if let Some(old) =
                        this.update_texel(AtomicOp::Or, pointer, &[e.constant(ty, 0)])? =>
                {
                    return Ok(old);
                }
                Op::AtomicLoad => return Ok(this.load_leaves(pointer, &[(0, ty)], NATURAL)?[0]),
                Op::AtomicIIncrement => {
                    return this.update(AtomicOp::Add, pointer, ty, &[e.constant(ty, 1)]);
                }
                Op::AtomicIDecrement => {
                    return this.update(AtomicOp::Sub, pointer, ty, &[e.constant(ty, 1)]);
                }
                Op::AtomicFlagTestAndSet => {
                    return Ok(e.ne(
                        this.update(AtomicOp::Exchange, pointer, I32, &[e.i32(1)])?,
                        e.i32(0),
                    ));
                }
                Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                    let [_, new, expected] = take(rest)?;
                    let operands = [this.scalar(expected)?, this.scalar(new)?];
                    return this.update(AtomicOp::CompareExchange, pointer, ty, &operands);
                }
                Op::AtomicIAdd => AtomicOp::Add,
                Op::AtomicISub => AtomicOp::Sub,
                Op::AtomicSMin => AtomicOp::SMin,
                Op::AtomicUMin => AtomicOp::UMin,
                Op::AtomicSMax => AtomicOp::SMax,
                Op::AtomicUMax => AtomicOp::UMax,
                Op::AtomicAnd => AtomicOp::And,
                Op::AtomicOr => AtomicOp::Or,
                Op::AtomicXor => AtomicOp::Xor,
                Op::AtomicFAddEXT => AtomicOp::FAdd,
                Op::AtomicFMinEXT => AtomicOp::FMin,
                Op::AtomicFMaxEXT => AtomicOp::FMax,
                _ => AtomicOp::Exchange,
            };
            let operand = this.scalar(take::<1>(rest)?[0])?;
            this.update(op, pointer, ty, &[operand])
        })?;
        Ok(self.add(&[old]))
    }

    fn update(
        &mut self,
        op: AtomicOp,
        pointer: Pointer,
        ty: Type,
        operands: &[Value],
    ) -> Result<Value> {
        if let Some(old) = self.update_texel(op, pointer, operands)? {
            return Ok(old);
        }
        let (e, address) = (self.e, self.address(pointer)?);
        check_writable(address.space)?;
        if ty.bits() < 16 {
            return Err(Problem::unsupported(format_args!("a {}-bit atomic", ty.bits())));
        }
        let moves_bits = matches!(op, AtomicOp::Exchange | AtomicOp::CompareExchange);
        well_typed(
            (moves_bits || op.is_float() == ty.is_float())
                && operands.iter().all(|&operand| e.ty(operand) == ty),
        )?;
        let carrier = if moves_bits { ty.as_int() } else { ty };
        let operands = operands.iter().map(|&operand| e.bitcast(carrier, operand));
        let args: Values =
            [address.value].into_iter().chain(operands).chain(address.element).collect();
        Ok(e.bitcast(ty, e.call_for(carrier, Intrinsic::Atomic(op, address.space), &args)))
    }
}
