//! What can go wrong.

use genlift_asm::Violation;

/// Why a request failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The binary cannot be loaded.
    #[error("cannot load the program: {0}")]
    Program(String),
    /// The program has no kernel of this name.
    #[error("the program has no kernel `{0}`")]
    NoKernel(String),
    /// There are too many or too few arguments.
    #[error("the kernel takes {expected} arguments, but {given} were given")]
    ArgumentCount {
        /// How many it takes.
        expected: usize,
        /// How many it got.
        given: usize,
    },
    /// An argument does not fit its parameter.
    #[error("argument {index}: {reason}")]
    Argument {
        /// Its position, from 0.
        index: usize,
        /// What is wrong with it.
        reason: String,
    },
    /// The kernel cannot be launched on this grid.
    #[error("cannot dispatch: {0}")]
    Dispatch(String),
    /// A buffer or image cannot be created, or no longer exists.
    #[error("{0}")]
    Memory(String),
    /// The kernel broke a rule as it ran.
    #[error(transparent)]
    Fault(Box<Fault>),
    /// Assertions in the kernel failed, with these messages.
    #[error("{0}")]
    Assertion(String),
}

/// Where and why a kernel was stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "kernel `{kernel}` faulted in work-item ({}, {}, {}): {rule}\n  at {offset:#x}: {instruction}",
    work_item[0], work_item[1], work_item[2]
)]
#[non_exhaustive]
pub struct Fault {
    /// The kernel's name.
    pub kernel: String,
    /// The instruction's byte offset.
    pub offset: u32,
    /// The instruction's assembly.
    pub instruction: String,
    /// The global id of the work-item, or of the thread's first where no one lane is to blame.
    pub work_item: [u64; 3],
    /// The rule that was broken.
    pub rule: Rule,
}

/// A rule of the machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rule {
    /// The instruction is not legal.
    #[error("illegal instruction: {0}")]
    Illegal(Violation),
    /// The instruction may run before an earlier one that it depends on.
    #[error("missing scoreboard wait: {0}")]
    MissingWait(String),
    /// An access lies outside memory, is misaligned, or writes what is read-only.
    #[error("bad memory access: {0}")]
    Memory(String),
    /// Something that was never written decides what happens.
    #[error("an undefined value is used as {0}")]
    Undefined(&'static str),
    /// Lanes or the thread have lost their way.
    #[error("bad control flow: {0}")]
    ControlFlow(&'static str),
    /// A message's payload, surface or sampler is wrong.
    #[error("bad message: {0}")]
    Message(String),
    /// Threads wait at a barrier that others will never reach.
    #[error("barrier deadlock: not every thread of the work-group reaches this barrier")]
    Deadlock,
    /// The work-group has executed this many instructions.
    #[error("the work-group has spent its budget of {0} instructions")]
    Budget(u64),
    /// A ray's stack id is leaked, or used by a thread that does not hold it.
    #[error("stack id {0} {1}")]
    StackId(u16, &'static str),
    /// A ray's shaders need more than this many bytes of software stack.
    #[error("stack overflow: the ray's shaders need more than their {0} bytes of stack")]
    StackOverflow(u64),
    /// A ray is handed on while what was written for it may still be on its way.
    #[error("a ray is handed on with no fence after the thread's last write")]
    MissingFence,
    /// The instruction reads, or writes, a register that the scoreboards do not know it to.
    #[error("the instruction {0} a register that `Inst::effects` leaves out")]
    Effects(&'static str),
    /// A cache may still hold what a fence or a flush should have removed.
    #[error("stale cache: {0}")]
    StaleCache(&'static str),
    /// The instruction is legal, but the emulator lacks it.
    #[error("the emulator does not implement {0}")]
    Unsupported(&'static str),
}

/// A broken rule, on its way to becoming a [`Fault`].
pub(crate) struct Trap {
    pub rule: Rule,
    /// The lane to blame, counted from the instruction's first.
    pub lane: Option<u32>,
}

pub(crate) type Outcome<T = ()> = Result<T, Box<Trap>>;

impl Rule {
    #[cold]
    pub(crate) fn in_lane(self, lane: u32) -> Box<Trap> {
        Box::new(Trap { rule: self, lane: Some(lane) })
    }
}

impl From<Rule> for Box<Trap> {
    #[cold]
    fn from(rule: Rule) -> Self {
        Self::new(Trap { rule, lane: None })
    }
}
