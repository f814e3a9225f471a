/// Why a module could not be read or compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// SPIR-V that is damaged, unsupported or past a limit.
    #[error("{}{message}", place(instruction, offset))]
    #[non_exhaustive]
    Spirv {
        /// The instruction at fault, such as `OpLoad`.
        instruction: Option<String>,
        /// Where it starts, in bytes, as `spirv-dis --offsets` shows it.
        offset: Option<usize>,
        /// What is wrong.
        message: String,
    },
    /// WGSL that is wrong or unsupported, rendered with its file, line and a caret.
    #[error("{0}")]
    Wgsl(String),
    /// CLIF that does not parse, or is not in the dialect.
    #[error(transparent)]
    Dialect(#[from] genlift_dialect::Error),
    /// A kernel that the target cannot run, or that is past a limit.
    #[error("kernel `{kernel}`: {message}")]
    #[non_exhaustive]
    Compile {
        /// The kernel's name.
        kernel: String,
        /// What is wrong.
        message: String,
    },
    /// A zebin that is damaged.
    #[error(transparent)]
    Zebin(#[from] genlift_zebin::Error),
    /// A zebin for a GPU that genlift does not know, with Intel's number for its family.
    #[error("the zebin is for Intel product family {0}, which is none of the targets")]
    UnknownProduct(u32),
    /// Modules that cannot be joined, or kernels and data that one zebin cannot hold.
    #[error("{0}")]
    Link(String),
    /// The module is a library, or has only graphics stages.
    #[error("the module has no compute entry point")]
    NoEntryPoint,
    /// An entry point was asked for that the module does not have.
    #[error("there is no entry point `{name}`; the module has {}", list(known))]
    #[non_exhaustive]
    UnknownEntryPoint {
        /// What was asked for.
        name: String,
        /// What there is.
        known: Vec<String>,
    },
    /// A specialisation constant was set that the module does not have.
    #[error("there is no specialization constant `{name}`; the module has {}", list(known))]
    #[non_exhaustive]
    UnknownConstant {
        /// What was set.
        name: String,
        /// The ids and names that there are.
        known: Vec<String>,
    },
    /// A build option that is unknown or incomplete.
    #[error("build option {0}")]
    BuildOption(String),
}

impl Error {
    pub(crate) fn in_kernel(kernel: &str, error: impl std::fmt::Display) -> Self {
        Self::Compile { kernel: kernel.into(), message: error.to_string() }
    }
}

fn place(instruction: &Option<String>, offset: &Option<usize>) -> String {
    match (instruction, offset) {
        (Some(instruction), Some(offset)) => format!("{instruction} at byte {offset:#x}: "),
        _ => String::new(),
    }
}

fn list(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { format!("`{}`", names.join("`, `")) }
}
