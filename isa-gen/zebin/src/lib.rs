//! Reads and writes zebin, the ELF container that Intel's GPU drivers load.
//!
//! A zebin holds one `.text.NAME` section for each kernel, the program's data, and `.ze_info`: a
//! YAML document that tells the driver how to launch each kernel and where its arguments go.
//! [`Zebin`] models all three.
//!
//! ```
//! use genlift_zebin::{Kernel, Product, Zebin};
//!
//! let mut program = Zebin::new(Product::DG2);
//! program.kernels.push(Kernel::new("main", 16, vec![0; 64]));
//! assert_eq!(Zebin::parse(&program.to_bytes()?)?, program);
//! # Ok::<(), genlift_zebin::Error>(())
//! ```

mod elf;
mod kernel;
mod payload;
mod program;
mod usage;
mod ze_info;

pub use kernel::{
    AddressMode, AllocationType, ArgInfo, BindingTableEntry, ExecutionEnv, FilterMode,
    IndirectAccess, InlineSampler, Kernel, LocalIds, MemoryBuffer, MemoryUsage,
};
pub use payload::{
    AccessType, AddressSpace, Addressing, ArgProperty, ImageType, Implicit, Payload,
    PayloadArgument, SamplerType,
};
pub use program::{
    Data, Product, Relocation, RelocationKind, RelocationTarget, Segment, Symbol, Zebin,
};
pub use usage::Usage;

/// Why a zebin could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The ELF structure is damaged, or is not a zebin's.
    #[error("not a valid zebin: {0}")]
    Container(String),
    /// The `.ze_info` section is damaged.
    #[error("bad .ze_info: {0}")]
    ZeInfo(String),
    /// The program holds something that the format, or Intel's reader of it, cannot express.
    #[error("cannot write a zebin: {0}")]
    Unwritable(String),
}

/// Declares an enum whose variants are words of `.ze_info`.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// The spelling in `.ze_info`.
            pub fn keyword(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            /// The variant that `.ze_info` spells as `word`.
            pub fn from_keyword(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}
use keywords;
