//! From SPIR-V functions to scalar CLIF, in one walk that inlines every call but those of
//! [subroutines](subroutines).
//!
//! Pointers stay symbolic for as long as they can, so a variable that is only reached at known
//! offsets becomes SSA values, even through calls and through other variables. That is assumed of
//! every variable. When one turns out to need an address, the walk goes on to find the others, and
//! then starts again with those in memory.

mod arithmetic;
mod atomics;
mod built_ins;
mod bulk;
mod composite;
mod control;
mod convergence;
mod convert;
mod emit;
mod entry;
mod fast_maths;
mod geometry;
mod glsl;
mod groups;
mod handles;
mod image_blocks;
mod images;
mod imports;
mod masks;
mod maths;
mod matrices;
mod matrix_built_ins;
mod memory;
mod odd_integers;
mod opencl;
mod opencl_memory;
mod partitions;
mod pointers;
mod printf;
mod queries;
mod query_built_ins;
mod rays;
mod scopes;
mod ssa;
mod subgroups;
mod subroutines;
mod switch;
mod values;
mod variables;
mod workgroup;

use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self, StackSlot, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{Body, Interface, Intrinsic, Kernel, Stage};
use genlift_legalize::AddressSpaces;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use spirv::Op;
use std::hash::BuildHasher;

use super::module::{Def, EntryPoint, FunctionRef, InstructionSet, Spirv};
use super::problem::{Problem, Result, fail};
use super::reader::{Id, Inst, enumerant, split};
use super::types::{Type, TypeRef};
use control::Frame;
use emit::Emitter;
use entry::Setup;
use pointers::Pointer;
pub(super) use subgroups::combining;
use values::{Slot, Val};
use variables::Variables;
use workgroup::Workgroup;

/// After this many walks every variable goes to memory, which ends the search.
const MAX_WALKS: u32 = 6;

/// What the entry points of one module share while they are lowered.
pub(crate) struct Session<'m> {
    module: &'m Spirv,
    /// The value of each id. A serial number tells which are current, so it is never cleared.
    slots: Vec<Slot>,
    last_serial: u32,
    /// The subroutines of the entry point at hand.
    callees: subroutines::Callees,
    workgroup: Workgroup,
    resources: AddressSpaces,
    pub strings: printf::Strings,
}

/// What earlier walks have found: the variables that need an address, the loads that cannot wait, and
/// the joins that are better off as scalars.
#[derive(Default)]
struct InMemory {
    ids: FxHashSet<Id>,
    loads: bulk::Loads,
    scalar_joins: bulk::ScalarJoins,
    all: bool,
}

/// The state of one walk.
struct Lowerer<'a, 'f> {
    module: &'a Spirv,
    e: &'a Emitter<'f>,
    slots: &'a mut [Slot],
    last_serial: &'a mut u32,
    /// The serial number of module-scope values in this walk.
    serial: u32,
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    /// The leaves of every value.
    leaves: Vec<Value>,
    pointers: Vec<Pointer>,
    handles: Vec<handles::Handle>,
    variables: Variables,
    bulk: bulk::Bulk,
    in_memory: &'a InMemory,
    /// The variables that this walk promoted and should not have.
    escaped: Vec<Id>,
    stack_slots: FxHashMap<Id, StackSlot>,
    private_bytes: u64,
    interface: Interface,
    /// What the entry block has to do, which is known only at the end.
    setup: Vec<Setup>,
    workgroup: &'a mut Workgroup,
    resources: AddressSpaces,
    memberships: Vec<convergence::Membership>,
    /// The results of loading a built-in size.
    size_vectors: FxHashSet<Id>,
    /// The code is the built-in library's, and may call hardware operations by name.
    is_library: bool,
    strings: &'a mut printf::Strings,
    /// The alias scope that each bit stands for.
    scopes: Vec<scopes::Scope>,
    liberties: fast_maths::Liberties,
    /// The module-scope variables that the entry point lists.
    listed: &'a [Id],
    callees: &'a subroutines::Callees,
    /// The types that the function gives, if it is a subroutine.
    subroutine_results: Option<Vec<ir::Type>>,
    /// The `Private` variables that it is then given.
    passed_globals: Vec<Id>,
}

/// An instruction with a result.
#[derive(Clone, Copy)]
struct Operation<'a> {
    op: Op,
    ty: TypeRef,
    id: Id,
    args: &'a [u32],
}

impl<'m> Session<'m> {
    pub fn new(module: &'m Spirv, resources: AddressSpaces) -> Self {
        Self {
            module,
            slots: vec![Slot::default(); module.bound()],
            last_serial: 0,
            callees: Default::default(),
            workgroup: Workgroup::default(),
            resources,
            strings: Default::default(),
        }
    }

    pub fn kernel(&mut self, entry: &EntryPoint) -> Result<Kernel> {
        let declaration = Inst::read(&self.module.words, entry.position)?;
        let lowered = entry.stage().and_then(|stage| {
            let function = self.module.function_of(entry.function)?;
            self.workgroup = Workgroup::default();
            let subroutines = self.subroutines(entry, function)?;
            let kernel = self.entry_point(entry, stage, function, subroutines)?;
            if !kernel.has_ids_out_of_reach() {
                return Ok(kernel);
            }
            self.callees.clear();
            self.entry_point(entry, stage, function, Vec::new())
        });
        lowered.map_err(|problem| problem.at(declaration))
    }

    fn entry_point(
        &mut self,
        entry: &EntryPoint,
        stage: Stage,
        function: FunctionRef,
        mut subroutines: Vec<Kernel>,
    ) -> Result<Kernel> {
        let (body, mut interface) =
            self.lower(function, |it| it.lower_kernel(entry, stage, function))?;
        if interface.stage != Stage::Compute {
            interface.source_hash = Some(FxBuildHasher.hash_one(&self.module.words));
        }
        interface.counts_on_distinct |=
            subroutines.iter().any(|it| it.interface.counts_on_distinct);
        subroutines.iter_mut().for_each(|it| it.interface.params.clone_from(&interface.params));
        let mut kernel = Kernel::new(&entry.name, interface, body);
        kernel.subroutines = subroutines;
        Ok(kernel)
    }

    /// Lowers a function of the built-in library, from its flattened parameters to its flattened result.
    pub fn routine(&mut self, function: FunctionRef) -> Result<Body> {
        Ok(self.lower(function, |lowerer| lowerer.lower_routine(function))?.0)
    }

    fn lower(
        &mut self,
        root: FunctionRef,
        walk: impl Fn(&mut Lowerer) -> Result<()>,
    ) -> Result<(Body, Interface)> {
        let mut in_memory = InMemory::default();
        let mut walks = 0;
        loop {
            let mut body = Body::default();
            let emitter = Emitter::new(&mut body);
            self.last_serial += 1;
            let mut lowerer = Lowerer {
                module: self.module,
                e: &emitter,
                slots: &mut self.slots,
                serial: self.last_serial,
                frame: Frame::outermost(self.module.cfg(root)?, self.last_serial),
                last_serial: &mut self.last_serial,
                callers: Vec::new(),
                leaves: Vec::with_capacity(256),
                pointers: Vec::with_capacity(32),
                handles: Vec::new(),
                variables: Variables::default(),
                bulk: bulk::Bulk::default(),
                in_memory: &in_memory,
                escaped: Vec::new(),
                stack_slots: FxHashMap::default(),
                private_bytes: 0,
                interface: Interface::default(),
                setup: Vec::new(),
                workgroup: &mut self.workgroup,
                resources: self.resources,
                memberships: Vec::new(),
                size_vectors: FxHashSet::default(),
                is_library: false,
                strings: &mut self.strings,
                scopes: Vec::new(),
                liberties: fast_maths::Liberties::NONE,
                listed: &[],
                callees: &self.callees,
                subroutine_results: None,
                passed_globals: Vec::new(),
            };
            let outcome = walk(&mut lowerer).and_then(|()| lowerer.check());
            let Lowerer { escaped, bulk, interface, memberships, .. } = lowerer;
            let bulk::Bulk { joins, mut loads, .. } = bulk;
            joins.note_sources(&mut loads);
            if escaped.is_empty() && loads.could_all_wait() || in_memory.all {
                let scalar_joins =
                    joins.settle(&in_memory.scalar_joins, &loads, emitter.cursor().func);
                if let Some(scalar_joins) = scalar_joins {
                    // What the walks have found may be the slots' doing.
                    (in_memory, walks) = (InMemory { scalar_joins, ..InMemory::default() }, 0);
                    continue;
                }
                outcome?;
                if let Some(&id) = escaped.first() {
                    fail!("{} cannot be kept in memory", self.module.annotated(id).label());
                }
                convergence::keep_in_loops(&mut body, &memberships);
                if self.module.is_kernel {
                    convergence::keep_short_breaks(&mut body);
                }
                return Ok((body, interface));
            }
            walks += 1;
            in_memory.ids.extend(escaped);
            in_memory.loads.learn(loads);
            in_memory.all = walks == MAX_WALKS;
        }
    }
}

impl<'a> Lowerer<'a, '_> {
    fn ty(&self, ty: TypeRef) -> &'a Type {
        &self.module.types[ty]
    }

    /// Lowers an instruction that is not a branch, a return or a call.
    fn instruction(&mut self, inst: Inst<'a>) -> Result<()> {
        let operands = inst.operands;
        match inst.op {
            Op::Store => self.store_instruction(operands),
            Op::Phi
            | Op::SelectionMerge
            | Op::LoopMerge
            | Op::LoopControlINTEL
            | Op::Line
            | Op::NoLine
            | Op::Nop => Ok(()),
            Op::LifetimeStart
            | Op::LifetimeStop
            | Op::AssumeTrueKHR
            | Op::SubgroupBlockPrefetchINTEL => Ok(()),
            Op::CopyMemory | Op::CopyMemorySized => self.copy_instruction(inst.op, operands),
            Op::ControlBarrier
            | Op::MemoryBarrier
            | Op::ControlBarrierArriveINTEL
            | Op::ControlBarrierWaitINTEL => self.barrier_instruction(inst.op, operands),
            Op::AtomicStore | Op::AtomicFlagClear => {
                self.atomic_store(inst.op, operands).map(|()| self.note_convergent())
            }
            Op::GroupWaitEvents => {
                self.wait_for_group();
                Ok(())
            }
            Op::TraceRayKHR | Op::ExecuteCallableKHR => self.shader_call(inst.op, operands),
            Op::RayQueryInitializeKHR
            | Op::RayQueryTerminateKHR
            | Op::RayQueryConfirmIntersectionKHR
            | Op::RayQueryGenerateIntersectionKHR => self.query_instruction(inst.op, operands),
            Op::ImageWrite => self.write_image(operands),
            Op::SubgroupImageBlockWriteINTEL => self.write_image_block(operands),
            Op::SubgroupBlockWriteINTEL => self.block_write(operands),
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => {
                self.matrix_instruction(inst)
            }
            op @ (Op::Subgroup2DBlockLoadINTEL
            | Op::Subgroup2DBlockLoadTransformINTEL
            | Op::Subgroup2DBlockLoadTransposeINTEL
            | Op::Subgroup2DBlockPrefetchINTEL
            | Op::Subgroup2DBlockStoreINTEL) => self.rectangle_instruction(op, operands),
            op => {
                let (Ok(([ty, id], args)), Some(Def::Type(_))) =
                    (split(operands), operands.first().map(|&ty| self.module.def(ty)))
                else {
                    fail!("the instruction is not supported, or its result type is not a type");
                };
                let operation = Operation { op, ty: self.module.type_of(ty)?, id, args };
                let value = match self.module.has_odd_integers {
                    true => self.operation_on_odd_integers(operation)?,
                    false => self.operation(operation)?,
                };
                self.define(id, operation.ty, value)
            }
        }
    }

    fn operation(&mut self, operation: Operation<'a>) -> Result<Val> {
        use Op::*;
        match operation.op {
            Load => self.load_instruction(operation),
            Variable => self.local_variable(operation),
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                self.access_chain(operation)
            }
            ArrayLength => self.array_length(operation),
            PtrCastToGeneric | GenericCastToPtr | GenericCastToPtrExplicit => {
                self.cast_pointer(operation)
            }
            ConvertPtrToU | ConvertUToPtr | Bitcast => self.bitcast(operation),
            PtrEqual | PtrNotEqual | PtrDiff | GenericPtrMemSemantics => {
                self.inspect_pointer(operation)
            }
            ArithmeticFenceEXT => self.arithmetic_fence(operation),
            Undef
            | CopyObject
            | CopyLogical
            | FPGARegALTERA
            | ExpectKHR
            | Select
            | CompositeConstruct
            | CompositeConstructReplicateEXT
            | CompositeExtract
            | CompositeInsert
            | VectorShuffle
            | VectorExtractDynamic
            | VectorInsertDynamic => self.composite(operation),
            UConvert | SConvert | FConvert | ConvertFToU | ConvertFToS | ConvertSToF
            | ConvertUToF | SatConvertSToU | SatConvertUToS | QuantizeToF16
            | ConvertFToBF16INTEL | ConvertBF16ToFINTEL | RoundFToTF32INTEL => {
                self.conversion(operation)
            }
            CooperativeMatrixLengthKHR => self.matrix_length(operation),
            CooperativeMatrixMulAddKHR => self.multiply_matrices(operation),
            SubgroupMatrixMultiplyAccumulateINTEL => self.packed_product_instruction(operation),
            Dot | VectorTimesScalar | MatrixTimesScalar | VectorTimesMatrix | MatrixTimesVector
            | MatrixTimesMatrix | OuterProduct | Transpose => self.linear_algebra(operation),
            AtomicLoad
            | AtomicExchange
            | AtomicCompareExchange
            | AtomicCompareExchangeWeak
            | AtomicIIncrement
            | AtomicIDecrement
            | AtomicIAdd
            | AtomicISub
            | AtomicSMin
            | AtomicUMin
            | AtomicSMax
            | AtomicUMax
            | AtomicAnd
            | AtomicOr
            | AtomicXor
            | AtomicFlagTestAndSet
            | AtomicFAddEXT
            | AtomicFMinEXT
            | AtomicFMaxEXT => self.atomic(operation).inspect(|_| self.note_convergent()),
            ConvertUToAccelerationStructureKHR => self.structure_from_address(operation),
            ReportIntersectionKHR => self.report_intersection(operation),
            op if queries::is_question(op) => self.ask_query(operation),
            SubgroupImageBlockReadINTEL => self.read_image_block(operation),
            ReadClockKHR => {
                let halves = self.e.call(Intrinsic::Clock, &[], &[I32; 2]);
                Ok(self.add(&self.reinterpret(&halves, self.ty(operation.ty).element()?)?))
            }
            GroupAsyncCopy => self.async_copy(operation),
            GroupAll | GroupAny | GroupBroadcast | GroupIAdd | GroupFAdd | GroupFMin
            | GroupUMin | GroupSMin | GroupFMax | GroupUMax | GroupSMax | GroupIMulKHR
            | GroupFMulKHR | GroupBitwiseAndKHR | GroupBitwiseOrKHR | GroupBitwiseXorKHR
            | GroupLogicalAndKHR | GroupLogicalOrKHR | GroupLogicalXorKHR => {
                self.group_operation(operation)
            }
            ExtInst | ExtInstWithForwardRefsKHR => self.extended(operation),
            op if images::is_image_operation(op) => self.image_operation(operation),
            op if subgroups::is_subgroup_operation(op) => {
                self.subgroup_operation(operation).inspect(|_| self.note_convergent())
            }
            _ => self.arithmetic(operation),
        }
    }

    fn extended(&mut self, operation: Operation<'a>) -> Result<Val> {
        let ([set, number], args) = split(operation.args)?;
        let operation = Operation { args, ..operation };
        match self.module.def(set) {
            Def::Set(InstructionSet::OpenCl) => {
                self.opencl(enumerant(number, spirv::OpenclStd100Op::from_u32)?, operation)
            }
            Def::Set(InstructionSet::Glsl) => {
                self.glsl(enumerant(number, spirv::GlslStd450Op::from_u32)?, operation)
            }
            Def::Set(InstructionSet::Trinary) => self.trinary(
                enumerant(number, spirv::SpvAmdShaderTrinaryMinmaxOp::from_u32)?,
                operation,
            ),
            Def::Set(InstructionSet::DebugPrintf) => self.debug_printf(operation),
            Def::Set(InstructionSet::Ignored) => self.zero(operation.ty),
            _ => fail!("%{set} is not an instruction set"),
        }
    }

    /// Reports a type error from the emitter, or a function that has grown too large.
    #[inline]
    fn check(&self) -> Result<()> {
        use crate::limits::{BLOCK_PARAMETERS, LOWERED_OPERATIONS};
        if self.e.mistyped.get() {
            return Err(Problem::mistyped());
        }
        let (dfg, ssa) = (&self.e.cursor().func.dfg, self.e.ssa.borrow());
        if ssa.is_overfull {
            return Err(Problem::limit(
                "the number of scalars that differ where ways meet",
                BLOCK_PARAMETERS,
            ));
        }
        let copies = self.leaves.len() + self.variables.accesses + 2 * ssa.entries();
        if dfg.num_insts().max(dfg.num_values()).max(copies / 8) > LOWERED_OPERATIONS {
            return Err(Problem::limit(
                "the number of scalar operations after inlining",
                LOWERED_OPERATIONS,
            ));
        }
        Ok(())
    }
}
