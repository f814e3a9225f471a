//! Intel GEN instructions and messages as data: encode, decode, compact, print, validate.
//!
//! ```
//! use genlift_asm::{Alu, Inst, Operand, Target, Type, assemble, disassemble};
//!
//! let [sum, a] = [10, 12].map(|grf| Target::Dg2.grf(grf, Type::F));
//! let add = Inst::binary(Alu::Add, 16, sum, a, Operand::f(1.0));
//! add.validate(Target::Dg2)?;
//!
//! let (mut code, mut offsets) = (Vec::new(), Vec::new());
//! assemble(Target::Dg2, &[add], &mut code, &mut offsets)?;
//! assert_eq!(offsets, [0, 8]);
//! assert_eq!(disassemble(Target::Dg2, &code)?.insts, [add]);
//! assert_eq!(
//!     add.display(Target::Dg2).to_string(),
//!     "add (16|M0) r10.0<1>:f r12.0<1;1,0>:f 1.0:f {Compacted}"
//! );
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[macro_use]
mod coded;

mod binary;
mod dpas;
mod effects;
mod inst;
pub mod message;
mod opcode;
mod operand;
mod print;
mod swsb;
mod target;
mod validate;

pub use binary::{Error, Program, assemble, disassemble, kernel_size};
pub use dpas::{Dpas, Precision};
pub use effects::{Effects, Span, Spans, Storage};
#[doc(hidden)]
pub use effects::{Gathered, SpanSink};
pub use inst::{Branch, Compaction, Descriptor, Inst, Op, Predicate, SendOp};
pub use opcode::{Alu, BranchKind, Cond, MathFn, PredMode, Sfid, SyncFn};
pub use operand::{Arf, Base, Flag, Operand, Region, Type};
pub use print::listing;
pub use swsb::{Distance, Pipe, Swsb, Token, WaitPipe};
pub use target::{Doubles, Facts, Mode, Target, Workaround};
#[expect(deprecated, reason = "they were released")]
pub use target::{GRF_BYTES, GRF_COUNT};
pub use validate::{Violation, validate_strictly};
