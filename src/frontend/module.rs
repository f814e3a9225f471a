//! One pass over a module, which declares everything at module scope and finds the functions.

use std::sync::{Arc, OnceLock};

use cranelift_entity::{PrimaryMap, entity_impl};
use genlift_dialect::{Data, Param, Stage};
use spirv::{AddressingModel, Capability, ExecutionMode, ExecutionModel, Op, SourceLanguage};

use super::annotations::{Annotated, Annotations};
use super::cfg::Cfg;
use super::constants::{ConstRef, Constant};
use super::globals::{Global, GlobalRef};
use super::problem::{Problem, Result, fail};
use super::reader::{HEADER_WORDS, Header, Id, Inst, enumerant, split, string, take};
use super::resources::bind_resources;
use super::support;
use super::types::{Type, TypeRef};
use crate::Specialization;

/// naga's number in the Khronos registry of generators, which it writes in the wrong half.
const NAGA: [u32; 2] = [28, 28 << 16];

/// As `OpSource` numbers it.
const OPENCL_2: u32 = 200_000;

/// An indexed and specialised module. Function bodies stay undecoded until a kernel needs them.
pub(crate) struct Spirv {
    pub words: Arc<[u32]>,
    /// OpenCL's flavour, not Vulkan's.
    pub is_kernel: bool,
    /// The module was WGSL, whose buffer indices must stay within their arrays.
    pub is_robust: bool,
    defs: Vec<Def>,
    annotations: Annotations,
    pub types: PrimaryMap<TypeRef, Type>,
    pub constants: PrimaryMap<ConstRef, Constant>,
    pub(super) constant_parts: usize,
    pub variables: PrimaryMap<GlobalRef, Global>,
    pub functions: PrimaryMap<FunctionRef, Function>,
    pub entries: Vec<EntryPoint>,
    pub data: Data,
    /// The variables that are only ever a constant table, and its offset in the constant section.
    pub(super) tables: rustc_hash::FxHashMap<Id, u32>,
    /// The parameters of every shader entry point.
    pub resources: Vec<Param>,
    /// What each image type, and each sampled image type, says of its image.
    pub(super) image_types: rustc_hash::FxHashMap<Id, super::images::ImageType>,
    /// The constant decorated `WorkgroupSize`, which overrides execution modes.
    pub workgroup_size: Option<ConstRef>,
    /// The ids and names by which constants can be specialised.
    pub specialization_keys: Vec<String>,
    /// The positions of the `OpExecutionMode`s, sorted by their function's id.
    modes: Vec<(Id, usize)>,
    /// The source's language lets the last work-group be smaller than the others.
    pub has_partial_groups: bool,
    /// It has an integer type that is not 8, 16, 32 or 64 bits wide.
    pub has_odd_integers: bool,
    /// The size of the largest block in workgroup memory that starts as zero. All blocks overlap it.
    pub zeroed_block_bytes: u32,
    /// What follows `kernel_arg_` in the strings that LLVM's translator leaves, sorted.
    argument_notes: Vec<String>,
}

/// What a module-scope id names.
#[derive(Clone, Copy)]
pub(crate) enum Def {
    Undefined,
    Type(TypeRef),
    Constant(ConstRef),
    Variable(GlobalRef),
    Function(FunctionRef),
    Set(InstructionSet),
    /// The position of an `OpString`.
    String(u32),
    AliasScope {
        domain: Id,
    },
    /// The position of a list of alias scopes.
    ScopeList(u32),
}

#[derive(Clone, Copy)]
pub(crate) enum InstructionSet {
    OpenCl,
    Glsl,
    /// AMD's `min3`, `max3` and `mid3`.
    Trinary,
    DebugPrintf,
    /// Debug information and the like.
    Ignored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FunctionRef(u32);
entity_impl!(FunctionRef);

pub(crate) struct Function {
    pub id: Id,
    pub result: TypeRef,
    /// The position of its `OpFunction`.
    pub position: usize,
    pub cfg: OnceLock<Result<Box<Cfg>>>,
}

pub(crate) struct EntryPoint {
    pub name: String,
    pub model: ExecutionModel,
    pub function: Id,
    /// The position of its `OpEntryPoint`.
    pub position: usize,
}

impl EntryPoint {
    pub fn stage(&self) -> Result<Stage> {
        Ok(match self.model {
            ExecutionModel::Kernel | ExecutionModel::GLCompute => Stage::Compute,
            ExecutionModel::RayGenerationKHR => Stage::RayGeneration,
            ExecutionModel::MissKHR => Stage::Miss,
            ExecutionModel::ClosestHitKHR => Stage::ClosestHit,
            ExecutionModel::CallableKHR => Stage::Callable,
            ExecutionModel::AnyHitKHR => Stage::AnyHit,
            ExecutionModel::IntersectionKHR => Stage::Intersection,
            model => {
                return Err(Problem::unsupported(format_args!(
                    "the {model:?} stage of entry point `{}`",
                    self.name
                )));
            }
        })
    }
}

impl Spirv {
    pub fn parse(words: Arc<[u32]>, specialization: &Specialization) -> Result<Self> {
        let mut module = Self::parse_unbound(words, specialization)?;
        bind_resources(std::slice::from_mut(&mut module))?;
        module.place_tables()?;
        Ok(module)
    }

    /// Leaves the resources without parameters, and the tables without a place.
    pub fn parse_unbound(words: Arc<[u32]>, specialization: &Specialization) -> Result<Self> {
        let header = Header::read(&words)?;
        let mut module = Self {
            words: words.clone(),
            is_kernel: false,
            is_robust: NAGA.contains(&header.generator),
            defs: vec![Def::Undefined; header.bound as usize],
            annotations: Annotations::new(header.bound),
            types: PrimaryMap::new(),
            constants: PrimaryMap::new(),
            constant_parts: 0,
            variables: PrimaryMap::new(),
            functions: PrimaryMap::new(),
            entries: Vec::new(),
            data: Data::default(),
            tables: Default::default(),
            resources: Vec::new(),
            workgroup_size: None,
            specialization_keys: Vec::new(),
            modes: Vec::new(),
            has_partial_groups: false,
            has_odd_integers: false,
            zeroed_block_bytes: 0,
            argument_notes: Vec::new(),
            image_types: Default::default(),
        };
        let mut position = HEADER_WORDS;
        while position < words.len() {
            let inst = Inst::read(&words, position)?;
            position = match inst.op {
                Op::Function => module.declare_function(inst),
                _ => module.declare(inst, specialization).map(|()| inst.end()),
            }
            .map_err(|problem| problem.at(inst))?;
        }
        module.modes.sort_unstable();
        module.argument_notes.sort_unstable();
        module.data.pointers.sort_unstable_by_key(|pointer| (pointer.section, pointer.offset));
        Ok(module)
    }

    fn declare(&mut self, inst: Inst, specialization: &Specialization) -> Result<()> {
        match inst.op {
            Op::Capability => {
                let [capability] = take(inst.operands)?;
                support::check_capability(capability, &self.words)?;
                self.is_kernel |= capability == Capability::Kernel as u32;
            }
            Op::Extension => {
                support::check_extension(&string(inst.operands))?;
            }
            Op::ExtInstImport => {
                let ([id], name) = split(inst.operands)?;
                self.define(id, Def::Set(InstructionSet::named(&string(name))?))?;
            }
            Op::MemoryModel
                if inst.operands.first() == Some(&(AddressingModel::Physical32 as u32)) =>
            {
                fail!("32-bit addressing is not supported: compile for spir64");
            }
            Op::EntryPoint => {
                let ([model, function], name) = split(inst.operands)?;
                let model = enumerant(model, ExecutionModel::from_u32)?;
                self.entries.push(EntryPoint {
                    name: string(name),
                    model,
                    function,
                    position: inst.position,
                });
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.modes.push((take::<2>(inst.operands)?[0], inst.position))
            }
            Op::String => {
                let ([id], text) = split(inst.operands)?;
                self.define(id, Def::String(inst.position as u32))?;
                self.argument_notes
                    .extend(string(text).strip_prefix("kernel_arg_").map(String::from));
            }
            Op::Source => {
                let [language, version] = take(inst.operands)?;
                self.has_partial_groups |=
                    language == SourceLanguage::OpenCL_C as u32 && version >= OPENCL_2;
            }
            Op::AliasDomainDeclINTEL => {}
            Op::AliasScopeDeclINTEL => {
                let [id, domain] = take(inst.operands)?;
                self.define(id, Def::AliasScope { domain })?;
            }
            Op::AliasScopeListDeclINTEL => {
                self.define(take::<1>(inst.operands)?[0], Def::ScopeList(inst.position as u32))?
            }
            Op::Variable => self.declare_global(inst, specialization)?,
            Op::Undef => self.declare_constant(inst, specialization)?,
            Op::MemoryModel
            | Op::Nop
            | Op::ConstantCompositeContinuedINTEL
            | Op::SpecConstantCompositeContinuedINTEL
            | Op::DecorationGroup
            | Op::Line
            | Op::NoLine
            | Op::ModuleProcessed => {}
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
                let [_, _, set] = take(inst.operands)?;
                if !matches!(self.def(set), Def::Set(InstructionSet::Ignored)) {
                    fail!("this instruction belongs in a function");
                }
            }
            Op::Name | Op::DecorateId | Op::DecorateString | Op::MemberDecorateString => {
                self.annotations.record(inst)?
            }
            Op::TypeStructContinuedINTEL => {
                return Err(Problem::limit("the number of a structure's members", u16::MAX - 2));
            }
            Op::TypeForwardPointer => self.declare_type(inst)?,
            op if op.is_annotation() => self.annotations.record(inst)?,
            op if op.is_type() => self.declare_type(inst)?,
            op if op.is_constant() => self.declare_constant(inst, specialization)?,
            op if op.is_debug() => {}
            _ => return Err(Problem::unsupported("this instruction, outside a function,")),
        }
        Ok(())
    }

    /// Returns the position after the function.
    fn declare_function(&mut self, inst: Inst) -> Result<usize> {
        let [result, id] = take(inst.operands)?;
        let function = Function {
            id,
            result: self.type_of(result)?,
            position: inst.position,
            cfg: OnceLock::new(),
        };
        let function = self.functions.push(function);
        self.define(id, Def::Function(function))?;
        let mut position = inst.end();
        while let Some(&word) = self.words.get(position) {
            if word >> 16 == 0 {
                return Inst::read(&self.words, position).map(Inst::end);
            }
            position += (word >> 16) as usize;
            if word & 0xffff == Op::FunctionEnd as u32 {
                return Ok(position);
            }
        }
        fail!("the module ends inside function {}", self.annotated(id).label())
    }

    pub(super) fn define(&mut self, id: Id, def: Def) -> Result<()> {
        match self.defs.get_mut(id as usize) {
            Some(slot @ Def::Undefined) if id != 0 => *slot = def,
            Some(_) if id != 0 => fail!("%{id} is defined twice"),
            _ => fail!("%{id} is outside the id bound"),
        }
        Ok(())
    }

    #[inline]
    pub fn def(&self, id: Id) -> Def {
        self.defs.get(id as usize).copied().unwrap_or(Def::Undefined)
    }

    pub fn bound(&self) -> usize {
        self.defs.len()
    }

    #[inline]
    pub fn type_of(&self, id: Id) -> Result<TypeRef> {
        match self.def(id) {
            Def::Type(ty) => Ok(ty),
            _ => fail!("%{id} is not a type"),
        }
    }

    pub fn function_of(&self, id: Id) -> Result<FunctionRef> {
        match self.def(id) {
            Def::Function(function) => Ok(function),
            _ => fail!("%{id} is not a function"),
        }
    }

    pub fn annotated(&self, id: Id) -> Annotated<'_> {
        self.annotations.of(id, &self.words)
    }

    pub fn forbids_contraction(&self) -> bool {
        self.annotations.no_contraction
    }

    /// An entry point's execution modes, with their instructions and operands.
    pub fn modes(
        &self,
        entry: &EntryPoint,
    ) -> impl Iterator<Item = (Inst<'_>, ExecutionMode, &[u32])> {
        let (function, first) =
            (entry.function, self.modes.partition_point(|&(id, _)| id < entry.function));
        self.modes[first..].iter().take_while(move |&&(id, _)| id == function).filter_map(
            |&(_, position)| {
                let inst = Inst::read(&self.words, position).ok()?;
                let ([_, mode], operands) = split(inst.operands).ok()?;
                Some((inst, ExecutionMode::from_u32(mode)?, operands))
            },
        )
    }

    /// The operands after the id, of the declaration at `position`.
    fn declared_at(&self, position: u32) -> &[u32] {
        let inst = Inst::read(&self.words, position as usize);
        inst.ok().and_then(|inst| inst.operands.get(1..)).unwrap_or_default()
    }

    pub fn string(&self, id: Id) -> Result<String> {
        match self.def(id) {
            Def::String(position) => Ok(string(self.declared_at(position))),
            _ => fail!("%{id} is not a string"),
        }
    }

    pub fn scope_list(&self, id: Id) -> &[Id] {
        match self.def(id) {
            Def::ScopeList(position) => self.declared_at(position),
            _ => &[],
        }
    }

    /// The source's `type` or `type_qual` for each of a kernel's parameters, if the module has them.
    pub fn argument_notes(&self, kind: &str, kernel: &str) -> impl Iterator<Item = &str> {
        let prefix = format!("{kind}.{kernel}.");
        let found =
            self.argument_notes.get(self.argument_notes.partition_point(|text| *text < prefix));
        found
            .and_then(|text| text.strip_prefix(&prefix))
            .into_iter()
            .flat_map(|list| list.split_terminator(','))
    }
}

impl InstructionSet {
    fn named(name: &str) -> Result<Self> {
        match name {
            "OpenCL.std" => Ok(Self::OpenCl),
            "SPV_AMD_shader_trinary_minmax" => Ok(Self::Trinary),
            "GLSL.std.450" => Ok(Self::Glsl),
            "NonSemantic.DebugPrintf" => Ok(Self::DebugPrintf),
            "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug" => Ok(Self::Ignored),
            _ if name.starts_with("NonSemantic.") => Ok(Self::Ignored),
            _ => Err(Problem::unsupported(format_args!("instruction set {name}"))),
        }
    }
}
