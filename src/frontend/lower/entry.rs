//! An entry point's parameters and launch requirements, and the code that runs before its body.

use genlift_dialect::build::Build;
use std::ops::Range;

use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{AbiParam, Block, InstBuilder, Type, Value};
use genlift_dialect::{Access, Input, Intrinsic, Param, ParamIndex, ParamKind, Space, Stage};
use spirv::{
    BuiltIn, Decoration, ExecutionMode, FPFastMathMode, FunctionParameterAttribute, Op,
    StorageClass,
};

use super::Lowerer;
use super::emit::Values;
use super::memory::vector;
use super::pointers::{Base, Pointer};
use super::values::Val;
use crate::frontend::constants::ConstRef;
use crate::frontend::module::{EntryPoint, FunctionRef};
use crate::frontend::problem::{Problem, Result, fail};
use crate::frontend::reader::Inst;
use crate::frontend::reader::{Id, take};
use crate::frontend::types::{Kind, MatrixLayout, TypeRef, int_type};
use crate::limits;

/// Something that a module-scope variable needs before its first use.
pub(super) enum Setup {
    BuiltIn(Pointer, BuiltIn),
    HitAttributes(Pointer),
    PushConstants(Pointer),
    Initialize(Pointer, ConstRef),
}

impl Lowerer<'_, '_> {
    pub(super) fn lower_kernel(
        &mut self,
        entry: &EntryPoint,
        stage: Stage,
        function: FunctionRef,
    ) -> Result<()> {
        self.interface.stage = stage;
        self.adopt(entry)?;
        let body = self.start_body();
        let (module, mut args) = (self.module, Vec::new());
        let mut type_names = module.argument_notes("type", &entry.name);
        let mut qualifiers = module.argument_notes("type_qual", &entry.name);
        for &(ty, id) in &module.cfg(function)?.params {
            if self.interface.params.len() >= limits::PARAMETERS {
                return Err(Problem::limit("the number of parameters", limits::PARAMETERS));
            }
            let (kind, value) = self.parameter(ty, id)?;
            let by_value =
                module.as_pointer(ty).filter(|_| matches!(kind, ParamKind::Value { .. }));
            let own_name = || module.type_name(by_value.map_or(ty, |target| target.1));
            let type_name = type_names.next().map_or_else(own_name, String::from);
            let (annotated, written) =
                (module.annotated(id), qualifiers.next().unwrap_or_default());
            let mut param = Param::new(kind).named(annotated.name().unwrap_or_default(), type_name);
            if matches!(kind, ParamKind::Global | ParamKind::Constant | ParamKind::Local { .. }) {
                let own = &mut param.qualifiers;
                own.constant = written.contains("const") || kind == ParamKind::Constant;
                own.restrict = annotated.has_attribute(FunctionParameterAttribute::NoAlias);
                own.volatile = written.contains("volatile") || annotated.has(Decoration::Volatile);
            }
            self.interface.params.push(param);
            args.push(value);
        }
        self.inline(function, &args)?;
        self.leave();
        self.grant_liberties();
        self.finish_entry_block(body)
    }

    /// Takes on what the entry point declares.
    pub(super) fn adopt(&mut self, entry: &EntryPoint) -> Result<()> {
        self.execution_modes(entry)?;
        // They follow the name, whose last word ends in a zero byte.
        let named =
            Inst::read(&self.module.words, entry.position)?.operands.get(2..).unwrap_or_default();
        self.listed = named.splitn(2, |word| word >> 24 == 0).nth(1).unwrap_or_default();
        self.interface.params.clone_from(&self.module.resources);
        Ok(())
    }

    pub(super) fn lower_routine(&mut self, function: FunctionRef) -> Result<()> {
        let (e, module) = (self.e, self.module);
        self.is_library = true;
        let returns = self.leaf_types(module.functions[function].result)?;
        e.cursor().func.signature.returns.extend(returns.into_iter().map(AbiParam::new));
        let mut args = Vec::new();
        for &(ty, _) in &module.cfg(function)?.params {
            let param = |ty| {
                e.cursor().func.signature.params.push(AbiParam::new(ty));
                e.add_param(e.entry, ty)
            };
            let leaves: Values = self.leaf_types(ty)?.into_iter().map(param).collect();
            args.push(self.add(&leaves));
        }
        let body = self.start_body();
        let result = self.inline(function, &args)?;
        let result = self.leaves_of(result)?;
        e.cursor().ins().return_(&result);
        self.finish_entry_block(body)
    }

    /// The body's first block stays open until the entry block is finished.
    pub(super) fn start_body(&mut self) -> Block {
        let body = self.e.new_block();
        self.e.open(body);
        body
    }

    fn execution_modes(&mut self, entry: &EntryPoint) -> Result<()> {
        let module = self.module;
        let integer = |id| module.integer(id).map(|value| value.min(u32::MAX.into()) as u32);
        self.interface.contract = !module.forbids_contraction();
        self.interface.partial_groups = module.has_partial_groups;
        for (inst, mode, operands) in module.modes(entry) {
            let mut apply = || {
                match mode {
                    ExecutionMode::LocalSize => self.interface.local_size = Some(take(operands)?),
                    ExecutionMode::LocalSizeId => {
                        let [x, y, z] = take(operands)?;
                        self.interface.local_size = Some([integer(x)?, integer(y)?, integer(z)?]);
                    }
                    ExecutionMode::SubgroupSize => {
                        self.interface.subgroup_size = Some(take::<1>(operands)?[0])
                    }
                    ExecutionMode::ContractionOff => self.interface.contract = false,
                    ExecutionMode::LocalSizeHint => {
                        self.interface.size_hint = Some(take(operands)?)
                    }
                    ExecutionMode::VecTypeHint => {
                        self.interface.type_hint = type_hint(take::<1>(operands)?[0])
                    }
                    ExecutionMode::FPFastMathDefault => {
                        let mode =
                            FPFastMathMode::from_bits_truncate(integer(take::<2>(operands)?[1])?);
                        *self.liberties.default.get_or_insert(mode) &= mode;
                    }
                    // Lanes always meet again as soon as their paths do.
                    ExecutionMode::SubgroupUniformControlFlowKHR
                    | ExecutionMode::MaximallyReconvergesKHR => {}
                    ExecutionMode::LocalSizeHintId
                    | ExecutionMode::MaxWorkgroupSizeINTEL
                    | ExecutionMode::MaxWorkDimINTEL
                    | ExecutionMode::NoGlobalOffsetINTEL
                    | ExecutionMode::NumSIMDWorkitemsINTEL
                    | ExecutionMode::SchedulerTargetFmaxMhzINTEL
                    | ExecutionMode::StreamingInterfaceINTEL
                    | ExecutionMode::RegisterMapInterfaceINTEL
                    | ExecutionMode::MaximumRegistersINTEL
                    | ExecutionMode::MaximumRegistersIdINTEL
                    | ExecutionMode::NamedMaximumRegistersINTEL
                    | ExecutionMode::DenormPreserve
                    | ExecutionMode::SignedZeroInfNanPreserve
                    | ExecutionMode::RoundingModeRTE => {}
                    _ => return Err(Problem::unsupported(format_args!("execution mode {mode:?}"))),
                }
                Ok(())
            };
            apply().map_err(|problem| problem.at(inst))?;
        }
        if let Some(constant) = module.workgroup_size {
            let size = self.constant(constant)?;
            let size: Vec<_> = self
                .leaves_of(size)?
                .iter()
                .filter_map(|&axis| self.e.bits_of(axis))
                .map(|axis| axis as u32)
                .collect();
            self.interface.local_size = Some(take(&size)?);
        }
        if self.interface.local_size.is_some_and(|size| size.contains(&0)) {
            fail!("the work-group size of `{}` is zero", entry.name);
        }
        Ok(())
    }

    /// How the next parameter is passed, and its value.
    fn parameter(&mut self, ty: TypeRef, id: Id) -> Result<(ParamKind, Val)> {
        let param = ParamIndex(self.interface.params.len() as u16);
        let kind = match self.ty(ty).kind {
            Kind::Opaque(Op::TypeSampler | Op::TypeImage) => {
                let kind = self.module.handle_params(id, ty)?[0];
                return Ok((kind, self.parameter_handle(kind, param)));
            }
            Kind::Pointer { class: StorageClass::CrossWorkgroup, .. } => ParamKind::Global,
            Kind::Pointer { class: StorageClass::UniformConstant, .. } => ParamKind::Constant,
            Kind::Pointer { class: StorageClass::Workgroup, .. } => {
                ParamKind::Local { align: self.module.alignment(id, self.module.pointee(ty)?.1) }
            }
            Kind::Pointer { class: StorageClass::Function, .. } => {
                let pointer = self.frame_variable(id, self.module.pointee(ty)?)?;
                self.copy_argument(pointer, param)?;
                return Ok((
                    ParamKind::Value { size: self.ty(pointer.pointee).size },
                    self.add_pointer(pointer),
                ));
            }
            Kind::Pointer { .. } | Kind::Opaque(_) | Kind::Void => {
                return Err(Problem::unsupported(format_args!(
                    "a parameter of type {}",
                    self.module.type_name(ty)
                )));
            }
            _ => {
                let size = self.argument_size(ty)?;
                let leaves = self.module.leaves(ty, MatrixLayout::default())?;
                let values: Values =
                    leaves.iter().map(|&(offset, ty)| self.argument(param, offset, ty)).collect();
                return Ok((ParamKind::Value { size }, self.add(&values)));
            }
        };
        let address = self.argument(
            param,
            0,
            if matches!(kind, ParamKind::Local { .. }) { I32 } else { I64 },
        );
        Ok((kind, self.add_pointer(self.pointer_to(ty, address)?)))
    }

    fn argument_size(&self, ty: TypeRef) -> Result<u32> {
        if self.ty(ty).size > limits::ARGUMENT_BYTES {
            return Err(Problem::limit("the size in bytes of an argument", limits::ARGUMENT_BYTES));
        }
        Ok(self.ty(ty).size)
    }

    /// A scalar within an argument. In a packed structure it may have to be read by the byte.
    pub(super) fn argument(&mut self, param: ParamIndex, offset: u32, ty: Type) -> Value {
        if offset.is_multiple_of(ty.bytes().min(4)) {
            return self.input(Input::Argument { param, offset }, ty);
        }
        let e = self.e;
        let bits = (0..ty.bytes()).fold(e.constant(ty.as_int(), 0), |low, index| {
            let byte = self.input(Input::Argument { param, offset: offset + index }, I8);
            e.or(low, e.shift_bytes(ty.as_int(), byte, index.into()))
        });
        e.bitcast(ty, bits)
    }

    fn copy_argument(&mut self, pointer: Pointer, param: ParamIndex) -> Result<()> {
        let size = self.argument_size(pointer.pointee)?;
        let unit = int_type(1 << (size | 4).trailing_zeros());
        let mut leaves = match pointer.base {
            Base::Variable(variable) => self.variables.shape(variable).iter().copied().collect(),
            _ => vector(unit, size / unit.bytes()),
        };
        leaves.retain(|&mut (offset, ty)| offset + ty.bytes() <= size);
        let values: Values =
            leaves.iter().map(|&(offset, ty)| self.argument(param, offset, ty)).collect();
        self.store_leaves(pointer, &leaves, &values, 1)
    }

    pub(super) fn input(&mut self, input: Input, ty: Type) -> Value {
        let value = self.interface.input(self.e.cursor().func, input, ty);
        value.unwrap_or_else(|| self.e.constant(ty, 0))
    }

    pub(super) fn finish_entry_block(&mut self, body: Block) -> Result<()> {
        self.e.enter(self.e.entry);
        while let Some(setup) = self.setup.pop() {
            match setup {
                Setup::BuiltIn(pointer, built_in) => self.set_built_in(pointer, built_in)?,
                Setup::HitAttributes(pointer) => self.set_hit_attributes(pointer)?,
                Setup::PushConstants(pointer) => {
                    self.copy_argument(
                        pointer,
                        ParamIndex(self.module.resources.len() as u16 - 1),
                    )?;
                }
                Setup::Initialize(pointer, constant) => {
                    let value = self.constant(constant)?;
                    self.store(pointer, value, 1)?;
                }
            }
            self.check()?;
        }
        if self.subroutine_results.is_none() {
            self.start_local_memory()?;
        }
        self.e.jump(body, &[]);
        self.e.close_last(body);
        Ok(())
    }

    fn start_local_memory(&mut self) -> Result<()> {
        self.interface.local_bytes = self.workgroup.bytes;
        let zeroed = self.workgroup.zeroed.clone();
        for run in zeroed.chunk_by(|a, b| a.end == b.start).rev() {
            self.zero_local(run[0].start..run[run.len() - 1].end)?;
        }
        if !zeroed.is_empty() {
            self.e.synchronize();
        }
        Ok(())
    }

    /// The work-items of the group take a dword each, in turn.
    fn zero_local(&mut self, bytes: Range<u32>) -> Result<()> {
        let e = self.e;
        let [first, step] =
            [self.local_index(), self.group_size()].map(|dwords| e.imul(dwords, e.i32(4)));
        let clear = |state: &[Value]| {
            e.call(Intrinsic::Store(Access::new(Space::Local, 4)), &[state[0], e.i32(0)], &[]);
            Ok(Values::from_slice(&[e.iadd(state[0], step)]))
        };
        e.repeat(
            &[e.iadd(first, e.i32(bytes.start))],
            |state| e.ult(state[0], e.i32(bytes.end)),
            clear,
        )
        .map(drop)
    }
}

/// The type that `VecTypeHint` encodes: the number of components above the component's code.
fn type_hint(code: u32) -> Option<String> {
    let scalars = ["char", "short", "int", "long", "half", "float", "double"];
    let scalar = scalars.get(code as usize & 0xffff)?;
    Some(if code >> 16 > 1 { format!("{scalar}{}", code >> 16) } else { scalar.to_string() })
}
