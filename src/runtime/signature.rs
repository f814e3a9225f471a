//! A kernel's parameters, as its zebin describes them.

use std::fmt;

use genlift_zebin::{ImageType, Kernel, Payload, SamplerType};

pub struct Signature {
    name: String,
    pub params: Vec<Param>,
    /// IGC may leave out both the declarations and the unused parameters at the end.
    pub is_complete: bool,
}

pub struct Param {
    pub kind: ParamKind,
    name: String,
    pub type_name: String,
}

#[derive(Clone, Copy)]
pub enum ParamKind {
    /// If the size is not `exact`, it is only as much as the kernel reads.
    Value {
        size: usize,
        exact: bool,
    },
    Buffer,
    Local,
    Image(ImageType),
    Sampler,
    Accelerator,
    /// Neither used nor declared.
    Unknown,
}

impl Signature {
    pub fn of(kernel: &Kernel) -> Self {
        let unknown =
            || Param { kind: ParamKind::Unknown, name: String::new(), type_name: String::new() };
        let mut params: Vec<_> = std::iter::repeat_with(unknown).take(kernel.arg_count()).collect();
        for entry in &kernel.payload {
            let Some(Param { kind, .. }) = entry.value.arg().map(|arg| &mut params[arg as usize])
            else {
                continue;
            };
            *kind = match entry.value {
                Payload::ByValue { source_offset, .. } => {
                    let before = if let ParamKind::Value { size, .. } = *kind { size } else { 0 };
                    ParamKind::Value {
                        size: before.max(source_offset as usize + entry.size as usize),
                        exact: false,
                    }
                }
                Payload::Pointer { .. } => ParamKind::Buffer,
                Payload::LocalPointer { .. } => ParamKind::Local,
                Payload::Image { ty, .. } => ParamKind::Image(ty),
                Payload::Sampler { ty: SamplerType::Texture, .. } => ParamKind::Sampler,
                Payload::Sampler { .. } => ParamKind::Accelerator,
                _ => continue,
            };
        }
        for declared in &kernel.args {
            let param = &mut params[declared.index as usize];
            (param.name, param.type_name) = (declared.name.clone(), declared.type_name.clone());
            if matches!(param.kind, ParamKind::Value { .. }) && declared.size != 0 {
                param.kind = ParamKind::Value { size: declared.size as usize, exact: true };
            }
        }
        Self { name: kernel.name.clone(), params, is_complete: !kernel.args.is_empty() }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}` takes{}",
            self.name,
            if self.params.is_empty() { " no arguments" } else { ":" }
        )?;
        for (index, param) in self.params.iter().enumerate() {
            let declaration = format!("{} {}", param.type_name, param.name);
            write!(f, "\n  {index}  {:24}  {}", declaration.trim(), param.kind)?;
        }
        Ok(())
    }
}

impl fmt::Display for ParamKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value { size, .. } => write!(f, "a value of {size} bytes"),
            Self::Buffer => f.write_str("a buffer"),
            Self::Local => f.write_str("local memory"),
            Self::Image(ty) => write!(f, "an image ({})", ty.keyword()),
            Self::Sampler => f.write_str("a sampler"),
            Self::Accelerator => f.write_str("an accelerator"),
            Self::Unknown => f.write_str("anything: it is not used"),
        }
    }
}
