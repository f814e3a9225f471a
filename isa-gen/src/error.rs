/// Why a kernel could not be compiled.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something that the back end cannot do, or that legalisation should have removed.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A kernel that needs more than the hardware has.
    #[error("{0}")]
    Limit(String),
    /// A fault in the back end itself.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn over_limit(what: &str, needed: u64, limit: u32) -> Self {
        Self::Limit(format!("the kernel needs {needed} {what}, over the limit of {limit}"))
    }
}
