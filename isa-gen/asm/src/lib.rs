//! Intel GEN instructions and messages as data: encode, decode, compact, print, validate.

#[macro_use]
mod coded;

mod effects;
mod inst;
pub mod message;
mod opcode;
mod operand;
mod swsb;
mod target;

pub use effects::{Effects, Span, Spans, Storage};
pub use inst::{Branch, Compaction, Descriptor, Inst, Op, Predicate, SendOp};
pub use opcode::{Alu, BranchKind, Cond, MathFn, PredMode, Sfid, SyncFn};
pub use operand::{Arf, Base, Flag, Operand, Region, Type};
pub use swsb::{Distance, Pipe, Swsb, Token, WaitPipe};
pub use target::{Facts, GRF_BYTES, GRF_COUNT, Target};
