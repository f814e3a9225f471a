/// Why a kernel could not be legalised.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something that the target or genlift cannot do.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A kernel past a stated limit.
    #[error("{0}")]
    Limit(String),
    /// A kernel or routine that is not in the dialect.
    #[error(transparent)]
    Dialect(#[from] genlift_dialect::Error),
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Dialect(genlift_dialect::Error::Invalid(message.into()))
    }
}
