//! What is wrong with a module, and where.

use std::fmt;

use spirv::Op;

use super::reader::Inst;
use crate::Error;

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// A fault in a module. It is boxed so that results stay small.
#[derive(Clone, Debug)]
pub(crate) struct Problem(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    place: Option<(Op, usize)>,
}

impl Problem {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Details { message: message.to_string(), place: None }))
    }

    #[cold]
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(format_args!("{what} is not supported"))
    }

    #[cold]
    pub fn limit(what: &str, limit: impl fmt::Display) -> Self {
        Self::new(format_args!("{what} exceeds the limit of {limit}"))
    }

    #[cold]
    pub fn mistyped() -> Self {
        Self::new("the types of the operands and result do not fit the instruction")
    }

    /// Blames `inst`, unless the problem has a place already.
    #[cold]
    pub fn at(mut self, inst: Inst) -> Self {
        self.0.place.get_or_insert((inst.op, inst.position));
        self
    }

    /// The index of the first word of the instruction at fault.
    pub fn position(&self) -> Option<usize> {
        self.0.place.map(|(_, position)| position)
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Error::Spirv {
            instruction: problem.0.place.map(|(op, _)| format!("Op{op:?}")),
            offset: problem.position().map(|position| position * 4),
            message: problem.message().to_owned(),
        }
    }
}

/// Returns a [`Problem`] with a formatted message.
macro_rules! fail {
    ($($message:tt)+) => {
        return Err($crate::frontend::problem::Problem::new(format_args!($($message)+)))
    };
}
pub(crate) use fail;

/// Refuses operands that break a typing rule.
pub(crate) fn well_typed(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(Problem::mistyped()) }
}
