//! What a zebin says of its kernels.

use std::fmt;

use genlift_dialect::{Interface, Target};
use genlift_zebin::{
    AllocationType, ImageType, Kernel, MemoryUsage, Payload, Product, SamplerType, Zebin,
};

use crate::Error;

/// A compiled kernel's signature and needs. It prints as the signature.
///
/// ```
/// # #[cfg(feature = "wgsl")] {
/// use genlift::{Compiler, KernelInfo, Module, ParameterKind};
///
/// let source = "var<immediate> n: u32; @compute @workgroup_size(8) fn main() { _ = n; }";
/// let zebin = Compiler::default().compile(&Module::from_wgsl(source, "a.wgsl")?)?;
/// let main = &KernelInfo::read(&zebin)?[0];
/// assert_eq!(main.local_size, Some([8, 1, 1]));
/// assert!(matches!(main.parameters[0].kind, ParameterKind::Value { size: 4, .. }));
/// # }
/// # Ok::<(), genlift::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The entry point's name.
    pub name: String,
    /// The GPU that it is compiled for.
    pub target: Target,
    /// One for each argument. A shader's are its resources by set and binding, then its push
    /// constants.
    pub parameters: Vec<Parameter>,
    /// Whether there may be further parameters that the kernel does not use. Intel's compiler can
    /// leave those out.
    pub takes_more: bool,
    /// The work-group size, if the kernel fixes it.
    pub local_size: Option<[u32; 3]>,
    /// Whether the last work-group on each axis may be smaller than the others.
    pub partial_groups: bool,
    /// Work-items in a hardware thread.
    pub simd: u32,
    /// Registers in a hardware thread.
    pub registers: u32,
    /// Bytes of machine code.
    pub code_bytes: usize,
    /// Bytes of shared local memory, without that of arguments.
    pub local_bytes: u32,
    /// Bytes of memory for each thread's spills and private arrays.
    pub scratch_bytes: u64,
    /// How many of those hold spilled registers.
    pub spill_bytes: u32,
    /// Identifies the source of a ray-tracing shader.
    pub source_hash: Option<u64>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// What it takes.
    pub kind: ParameterKind,
    /// Its name in the source, or empty.
    pub name: String,
    /// Its type as OpenCL C would spell it, or empty.
    pub type_name: String,
    /// The set and binding of a shader's resource. A zebin from genlift 0.1.0 does not hold them.
    pub binding: Option<(u32, u32)>,
    /// The shader's entry point does not mention it, so it needs no argument.
    pub is_unused: bool,
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A scalar, a vector, a structure or push constants.
    #[non_exhaustive]
    Value {
        /// Its size in bytes, padding included.
        size: usize,
        /// If not, `size` is only as much as the kernel reads.
        exact: bool,
    },
    /// A buffer, or a null pointer.
    Buffer,
    /// A size of shared local memory.
    Local,
    /// An image of this shape.
    Image(ImageType),
    /// A sampler.
    Sampler,
    /// A motion-estimation accelerator.
    Accelerator,
    /// The scene of a ray-tracing pipeline.
    AccelerationStructure,
    /// The binary neither uses nor declares it.
    #[default]
    Unused,
}

impl KernelInfo {
    /// Describes each kernel of a zebin, made by genlift or by Intel's compiler.
    pub fn read(zebin: &[u8]) -> Result<Vec<Self>, Error> {
        Self::all(&Zebin::parse(zebin)?)
    }

    pub(crate) fn all(zebin: &Zebin) -> Result<Vec<Self>, Error> {
        let Product(product) = zebin.product.family();
        let target =
            Target::find(|facts| facts.product == product).ok_or(Error::UnknownProduct(product))?;
        Ok(zebin.kernels.iter().map(|kernel| Self::of(kernel, target)).collect())
    }

    /// The most work-items that a group of this kernel can have.
    pub fn max_group_size(&self) -> u32 {
        self.target.capabilities().max_group_size.min(self.max_group_threads() * self.simd)
    }

    pub(crate) fn max_group_threads(&self) -> u32 {
        let target = self.target.instruction_set();
        target.with_registers(self.registers).unwrap_or(target.mode()).max_group_threads()
    }

    /// Adds the sets and bindings from the interface that [`Module::lower`](crate::Module::lower)
    /// gave the kernel, to a zebin that lacks them.
    pub fn add_bindings(&mut self, interface: &Interface) {
        for (parameter, param) in self.parameters.iter_mut().zip(&interface.params) {
            parameter.binding = param.binding().or(parameter.binding);
        }
    }

    fn of(kernel: &Kernel, target: Target) -> Self {
        let env = &kernel.env;
        let scratch = kernel.memory_buffers.iter().filter(|b| b.allocation != AllocationType::Slm);
        let lanes = |is_per_lane| u64::from(if is_per_lane { env.simd_size } else { 1 });
        let spills = kernel.memory_buffers.iter().filter(|b| b.usage == MemoryUsage::SpillFill);
        Self {
            name: kernel.name.clone(),
            target,
            parameters: parameters(kernel),
            takes_more: kernel.args.is_empty(),
            local_size: env.required_work_group_size.filter(|size| !size.contains(&0)),
            partial_groups: kernel.partial_groups,
            simd: env.simd_size,
            code_bytes: kernel.code_size,
            local_bytes: env.slm_size,
            scratch_bytes: scratch.map(|b| u64::from(b.size) * lanes(b.is_simt_thread)).sum(),
            registers: env.grf_count,
            spill_bytes: spills.map(|b| b.size).fold(env.spill_size, u32::max),
            source_hash: kernel.source_hash,
        }
    }
}

fn parameters(kernel: &Kernel) -> Vec<Parameter> {
    use ParameterKind::*;
    let mut parameters = vec![Parameter::default(); kernel.arg_count()];
    for entry in &kernel.payload {
        let Some(arg) = entry.value.arg() else { continue };
        let kind = &mut parameters[arg as usize].kind;
        *kind = match entry.value {
            Payload::ByValue { source_offset, .. } => {
                let before = if let Value { size, .. } = *kind { size } else { 0 };
                let end = source_offset as usize + entry.size as usize;
                Value { size: before.max(end), exact: false }
            }
            Payload::Pointer { .. } => Buffer,
            Payload::LocalPointer { .. } => Local,
            Payload::Image { ty, .. } => Image(ty),
            Payload::Sampler { ty: SamplerType::Texture, .. } => Sampler,
            Payload::Sampler { .. } => Accelerator,
            _ => continue,
        };
    }
    for declared in &kernel.args {
        let parameter = &mut parameters[declared.index as usize];
        (parameter.binding, parameter.is_unused) =
            (declared.usage.binding, declared.usage.is_unused);
        parameter.name.clone_from(&declared.name);
        parameter.type_name.clone_from(&declared.type_name);
        if declared.type_name == "accelerationStructure" {
            parameter.kind = AccelerationStructure;
        } else if matches!(parameter.kind, Value { .. }) && declared.size != 0 {
            parameter.kind = Value { size: declared.size as usize, exact: true };
        }
    }
    parameters
}

impl fmt::Display for KernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = if self.parameters.is_empty() { " no arguments" } else { ":" };
        write!(f, "`{}` takes{ending}", self.name)?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            let declaration = format!("{} {}", parameter.type_name, parameter.name);
            write!(f, "\n  {index}  {:24}  {}", declaration.trim(), parameter.kind)?;
            if let Some((set, binding)) = parameter.binding {
                write!(f, " at set {set}, binding {binding}")?;
            }
            f.write_str(if parameter.is_unused { ", unused" } else { "" })?;
        }
        Ok(())
    }
}

impl fmt::Display for ParameterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value { size, .. } => write!(f, "a value of {size} bytes"),
            Self::Buffer => f.write_str("a buffer"),
            Self::Local => f.write_str("local memory"),
            Self::Image(ty) => write!(f, "an image ({})", ty.keyword()),
            Self::Sampler => f.write_str("a sampler"),
            Self::AccelerationStructure => f.write_str("an acceleration structure"),
            Self::Accelerator => f.write_str("an accelerator"),
            Self::Unused => f.write_str("anything: it is not used"),
        }
    }
}
