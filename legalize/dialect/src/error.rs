/// Why a kernel is not in the dialect.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// CLIF text that does not parse.
    #[error("line {line}: {message}")]
    Syntax {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        message: String,
    },
    /// A function that breaks a rule of CLIF or of the dialect.
    #[error("{0}")]
    Invalid(String),
    /// A call to a name that is neither an intrinsic nor a library routine.
    #[error("unknown function `{0}`")]
    UnknownFunction(String),
}
