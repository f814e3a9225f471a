//! One request of a driver, and genlift's attempt at it.

use std::any::Any;
use std::thread::{self, Builder};

use genlift::dialect::Program;
use genlift::{Compiler, Error, Module, Options, Target};

use crate::constants::{self, Constants};
use crate::{archive, options};

/// The program's own thread may have little.
const STACK_BYTES: usize = 16 << 20;

/// A kind of code, by IGC's number for its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Code(pub u64);

impl Code {
    pub const SPIRV: Self = Self(0x1FFF_FFFF_FF58_A1F2);
    /// The modules of a link.
    pub const ARCHIVE: Self = Self(0x0FFF_FFFF_FFFF_9564);
    pub const BINARY: Self = Self(0xFFB5_01DB_486D_AC4E);
}

/// What all requests to one of IGC's translators have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Purpose {
    /// Intel's number for the GPU's family.
    pub product: u32,
    pub from: Code,
    pub to: Code,
}

impl Purpose {
    pub fn makes_library(self) -> bool {
        self.from == Code::ARCHIVE && self.to != Code::BINARY
    }

    pub fn target(self) -> Option<Target> {
        Target::find(|facts| facts.serves_product(self.product))
    }
}

pub struct Job {
    pub purpose: Purpose,
    pub input: Vec<u8>,
    pub constants: Constants,
    /// The program's, and the driver's own.
    pub options: [Vec<u8>; 2],
}

impl Job {
    /// A zebin, or why there is none.
    pub fn run(&self) -> Result<Vec<u8>, String> {
        isolated(|| self.compile())
    }

    fn compile(&self) -> Result<Vec<u8>, String> {
        let Purpose { product, from, to } = self.purpose;
        let unknown = || format!("genlift does not know GPUs of Intel's product family {product}");
        let target = self.purpose.target().ok_or_else(unknown)?;
        let build = options::parse(&self.options).map_err(|error| error.to_string())?;
        let modules = match (from, to) {
            (Code::SPIRV, Code::BINARY) => {
                vec![constants::specialize(&self.input, &self.constants)]
            }
            (Code::ARCHIVE, Code::BINARY) => archive::modules(&self.input)?,
            _ => return Err("genlift compiles only SPIR-V, and only to machine code".into()),
        };
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let compiler = Compiler::new(Options::new().target(target).build(&build).threads(threads));
        let module = match &modules[..] {
            [only] => Module::from_spirv(only),
            _ => Module::link(&modules.iter().map(Vec::as_slice).collect::<Vec<_>>()),
        };
        match module {
            Ok(module) => compiler.compile(&module),
            // OpenCL allows a program with no kernel.
            Err(Error::NoEntryPoint) => compiler.compile_program(Program::default()),
            Err(error) => Err(error),
        }
        .map_err(|error| error.to_string())
    }
}

/// Runs `work` where the program's stack and floating-point modes do not matter, and makes a
/// panic an error.
fn isolated<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
            use_default_float_modes();
            work()
        });
        let worker = worker.map_err(|error| format!("genlift cannot start a thread: {error}"))?;
        worker.join().unwrap_or_else(|panic| Err(describe(&*panic)))
    })
}

fn describe(panic: &dyn Any) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
    format!("internal error, please report it: {message}")
}

#[expect(unsafe_code, reason = "only C's library sets them")]
fn use_default_float_modes() {
    unsafe extern "C" {
        fn fesetenv(environment: isize) -> i32;
    }
    const FE_DFL_ENV: isize = -1;
    // SAFETY: these are the modes that Rust assumes.
    unsafe { fesetenv(FE_DFL_ENV) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_reason_to_fall_back() {
        let outcome = isolated::<()>(|| panic!("slot {}", 7));
        assert_eq!(outcome, Err("internal error, please report it: slot 7".into()));
    }

    #[test]
    fn an_unknown_gpu_and_other_code_are_named() {
        let reason = |product, from| {
            let purpose = Purpose { product, from, to: Code::BINARY };
            Job { purpose, input: vec![], constants: vec![], options: Default::default() }
                .run()
                .unwrap_err()
        };
        assert!(reason(18, Code::SPIRV).contains("product family 18"));
        assert!(reason(1210, Code(1)).contains("only SPIR-V"));
    }
}
