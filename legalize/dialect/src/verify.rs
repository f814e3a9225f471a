//! The checks on a kernel that comes from outside the compiler.

use crate::{
    Binding, Error, Extension, ImageQuery, Input, Interface, Intrinsic, Kernel, MAX_COMPONENTS,
    MathOp, MatrixOp, ParamKind, Program, Space, SubgroupOp,
};
use cranelift_codegen::ir::types::{F16, F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{AbiParam, Inst, Type};
use cranelift_codegen::{settings, verify_function};

impl Program {
    /// Checks every kernel, and that the data's pointers lie within it.
    pub fn verify(&self) -> Result<(), Error> {
        for pointer in &self.data.pointers {
            let size = self.data.section(pointer.section).len() as u64;
            if u64::from(pointer.offset) + 8 > size {
                let (section, offset) = (pointer.section, pointer.offset);
                return Err(Error::Invalid(format!(
                    "the pointer at {offset} is outside {section}"
                )));
            }
        }
        for symbol in &self.data.symbols {
            let end = u64::from(symbol.offset) + u64::from(symbol.size);
            if end > self.data.section(symbol.section).len() as u64 {
                return Err(Error::Invalid(format!(
                    "`{}` is outside {}",
                    symbol.name, symbol.section
                )));
            }
        }
        self.kernels.iter().try_for_each(Kernel::verify)
    }
}

impl Kernel {
    /// Runs Cranelift's verifier, then checks the inputs and each intrinsic's types.
    pub fn verify(&self) -> Result<(), Error> {
        let checked = self.functions().try_for_each(Self::check).and_then(|()| self.check_calls());
        checked.map_err(|message| Error::Invalid(format!("kernel `{}`: {message}", self.name)))
    }

    fn check(&self) -> Result<(), String> {
        let func = &self.body.func;
        let entry = func.layout.entry_block().ok_or("the function has no blocks")?;
        verify_function(func, &settings::Flags::new(settings::builder()))
            .map_err(|errors| errors.to_string().trim_end().to_owned())?;
        if !func.signature.returns.is_empty() {
            return Err("a kernel returns nothing".to_owned());
        }
        let inputs = &self.interface.inputs;
        let count = func.dfg.num_block_params(entry);
        if inputs.len() != count {
            return Err(format!("{} inputs are listed for {count} entry parameters", inputs.len()));
        }
        for (&input, ty) in inputs.iter().zip(func.dfg.block_param_types(entry)) {
            if !input_fits(&self.interface, input, ty) {
                return Err(format!("input `{input}` cannot be read as {ty}"));
            }
        }
        for block in func.layout.blocks() {
            if let Some(ty) = func.dfg.block_param_types(block).find(|&ty| !is_scalar(ty)) {
                return Err(format!("{block}: type {ty} is not supported"));
            }
            for inst in func.layout.block_insts(block) {
                self.check_inst(inst)
                    .map_err(|message| format!("`{}`: {message}", func.dfg.display_inst(inst)))?;
            }
        }
        Ok(())
    }

    fn check_inst(&self, inst: Inst) -> Result<(), String> {
        let dfg = &self.body.func.dfg;
        let mut results = dfg.inst_results(inst).iter().map(|&value| dfg.value_type(value));
        if let Some(ty) = results.find(|&ty| !is_scalar(ty)) {
            return Err(format!("type {ty} is not supported"));
        }
        let (Some(intrinsic), Some(signature)) =
            (self.body.intrinsic(inst), dfg.call_signature(inst))
        else {
            return Ok(());
        };
        let types = |abi: &[AbiParam]| abi.iter().map(|param| param.value_type).collect::<Vec<_>>();
        let mut params = types(&dfg.signatures[signature].params);
        if intrinsic.image().is_some() {
            let results = types(&dfg.signatures[signature].returns);
            let fits = crate::image_text::fits(&self.interface, intrinsic, &params, &results);
            return if fits {
                Ok(())
            } else {
                Err(format!("wrong image, sampler or signature for `{intrinsic}`"))
            };
        }
        if matches!(intrinsic, Intrinsic::Ray(op) if !op.exists_in(self.interface.stage)) {
            return Err(format!("the {} stage has no `{intrinsic}`", self.interface.stage));
        }
        let binding = intrinsic.binding();
        if intrinsic.space().is_some_and(|space| space.address_type() == I64)
            && !matches!(intrinsic, Intrinsic::Matrix(_))
            && params.starts_with(&[I32, I32])
        {
            params.splice(..2, [I64]);
        }
        if let Some(binding) = binding {
            check_binding(&self.interface, binding, intrinsic.space())?;
        }
        let has_element =
            !matches!(binding, Some(Binding::Indexed { .. })) || params.pop() == Some(I32);
        if !has_element
            || !signature_fits(intrinsic, &params, &types(&dfg.signatures[signature].returns))
        {
            return Err(format!("wrong signature for `{intrinsic}`"));
        }
        let read_only = matches!(intrinsic.space(), Some(Space::Constant | Space::Uniform(_)));
        if read_only
            && !matches!(
                intrinsic,
                Intrinsic::Load(_)
                    | Intrinsic::BlockLoad(_)
                    | Intrinsic::Matrix(MatrixOp::Load(_) | MatrixOp::Prefetch(_))
            )
        {
            return Err(format!("`{intrinsic}` writes read-only memory"));
        }
        Ok(())
    }
}

fn is_scalar(ty: Type) -> bool {
    matches!(ty, I8 | I16 | I32 | I64 | F16 | F32 | F64)
}

fn input_fits(interface: &Interface, input: Input, ty: Type) -> bool {
    if let Input::BufferOffset(param) = input {
        return ty == I32
            && interface.param(param).is_some_and(|param| {
                matches!(param.kind, ParamKind::Global | ParamKind::Constant)
            });
    }
    if let Input::Image(param, query) = input {
        let is_sampler =
            interface.param(param).is_some_and(|param| param.kind == ParamKind::Sampler);
        return ty == I32
            && if query == ImageQuery::SnapsToBorder {
                is_sampler
            } else {
                interface.image(param).is_some()
            };
    }
    let Input::Argument { param, offset } = input else {
        let is_supplied = !matches!(input, Input::Ray(it) if !it.exists_in(interface.stage));
        return is_supplied && input.fixed_type() == Some(ty);
    };
    match interface.param(param).map(|param| param.kind) {
        Some(ParamKind::Value { size }) => {
            let within = offset.checked_add(ty.bytes()).is_some_and(|end| end <= size);
            is_scalar(ty) && within && offset % ty.bytes().min(4) == 0
        }
        // Legalisation reads a pointer as two halves.
        Some(ParamKind::Global | ParamKind::Constant) => {
            matches!((ty, offset), (I64, 0) | (I32, 0 | 4))
        }
        Some(ParamKind::Local { .. }) => (ty, offset) == (I32, 0),
        _ => false,
    }
}

fn check_binding(
    interface: &Interface,
    binding: Binding,
    space: Option<Space>,
) -> Result<(), String> {
    if binding.params().next().is_none() {
        return Err("the array of buffers is empty".to_owned());
    }
    // Other parameters may lie between the first and the last.
    for param in binding.params().take(1).chain(binding.params().last()) {
        match (interface.param(param).map(|param| param.kind), space) {
            (Some(ParamKind::Storage(_)), Some(Space::Storage(_)) | None)
            | (Some(ParamKind::Uniform(_)), Some(Space::Uniform(_)) | None) => {}
            (Some(ParamKind::Global | ParamKind::Constant), Some(_))
                if binding == Binding::Direct(param) => {}
            _ => return Err(format!("parameter {} is not a buffer of that kind", param.0)),
        }
    }
    Ok(())
}

fn signature_fits(intrinsic: Intrinsic, params: &[Type], results: &[Type]) -> bool {
    let is_vector = |types: &[Type]| {
        (1..=MAX_COMPONENTS).contains(&types.len()) && types.iter().all(|&ty| ty == types[0])
    };
    let integers = |types: &[Type]| !types.is_empty() && types.iter().all(|ty| ty.is_int());
    let castable = |space| matches!(space, Space::Private | Space::Local | Space::Global);
    match (intrinsic, params, results) {
        (Intrinsic::Load(access), [address], values)
        | (Intrinsic::Store(access), [address, values @ ..], []) => {
            *address == access.space.address_type() && is_vector(values)
        }
        (Intrinsic::BlockLoad(access), [address], values)
        | (Intrinsic::BlockStore(access), [address, values @ ..], []) => {
            *address == access.space.address_type()
                && is_vector(values)
                && !access.space.is_indexed()
        }
        (Intrinsic::Atomic(op, space), &[address, ref halves @ ..], [I32, I32]) => {
            address == space.address_type()
                && halves == &[I32; 4][..2 * op.operands()]
                && !op.is_float()
        }
        (Intrinsic::Atomic(op, space), &[address, ref operands @ ..], &[ty]) => {
            address == space.address_type()
                && operands == &[ty; 2][..op.operands()]
                && ty.bits() >= 16
                && ty.is_float() == op.is_float()
        }
        (Intrinsic::BufferSize(_) | Intrinsic::Extension(Extension::Query(_)), [], [I32]) => true,
        (Intrinsic::Barrier | Intrinsic::Fence(_) | Intrinsic::Unroll(_), [], []) => true,
        (Intrinsic::Clock, [], [I32, I32]) => true,
        (Intrinsic::ToGeneric(space), &[pointer], [I64])
        | (Intrinsic::FromGeneric(space), [I64], &[pointer]) => {
            castable(space) && pointer == space.address_type()
        }
        (Intrinsic::GenericIs(space), [I64], [I8]) => castable(space),
        (Intrinsic::DotBytes(_), [I32, I32], [I32]) => true,
        (Intrinsic::Wide(op), params, results) => op.signature() == (params, results),
        (Intrinsic::Math(op), operands, &[ty]) => {
            let exact = matches!(op, MathOp::Min | MathOp::Max);
            ty.is_float() && (exact || ty != F64) && operands == &[ty; 2][..op.operands()]
        }
        (Intrinsic::Subgroup(op), params, &[ty]) => match op {
            SubgroupOp::Ballot => params == [I8] && ty == I32,
            SubgroupOp::Shuffle => params == [ty, I32],
            SubgroupOp::BroadcastFirst => params == [ty],
            SubgroupOp::ClusteredReduce(_, lanes) if !lanes.is_power_of_two() => false,
            SubgroupOp::Reduce(op)
            | SubgroupOp::ClusteredReduce(op, _)
            | SubgroupOp::InclusiveScan(op)
            | SubgroupOp::ExclusiveScan(op) => params == [ty] && op.is_float() == ty.is_float(),
        },
        (Intrinsic::Extension(Extension::Wrap), values, &[handle])
        | (Intrinsic::Extension(Extension::Unwrap), &[handle], values) => {
            handle.is_int() && integers(values)
        }
        (Intrinsic::Matrix(op), params, results) => crate::matrix_text::fits(op, params, results),
        (Intrinsic::Ray(op), params, results) => op.fits(params, results),
        // `check_calls` compares the two sides.
        (Intrinsic::Subroutine(_), _, _) => true,
        // Only the library knows, so inlining checks these.
        (Intrinsic::Routine(_), _, _) => true,
        _ => false,
    }
}
