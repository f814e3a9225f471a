//! Each pass keeps a kernel's meaning on Cranelift's interpreter, and passes the verifier.

use crate::driver::without_panic;
use crate::kernels::Case;
use crate::{Failure, Verdict};
use genlift::{Compiler, Options, Pass};
use genlift_filetests::interpret;

const LANES: u32 = 16;
/// What `split` needs before it.
const BEFORE_SPLIT: [Pass; 8] = [
    Pass::Accesses,
    Pass::GenericPointers,
    Pass::Matrices,
    Pass::Subgroups,
    Pass::WideAccesses,
    Pass::Expand,
    Pass::Inline,
    Pass::DeadCode,
];

/// Runs one pass alone, and then a few more on what it gives, checking after each.
pub fn check(input: &[u8]) -> Result<Verdict, Failure> {
    let (choices, input) = input.split_at(input.len().min(4));
    let case = Case::generate(input);
    let Ok(expected) = interpret(&case.program, &case.launch, LANES) else {
        return Ok(Verdict::Discarded);
    };
    let compiler = Compiler::new(Options::new().verify(true).simd(LANES));
    let mut program = case.program.clone();
    let mut names = String::from("test pass");
    let chosen = choices.iter().map(|&choice| Pass::ALL[usize::from(choice) % Pass::ALL.len()]);
    for pass in [Pass::Prune].into_iter().chain(chosen) {
        for &pass in BEFORE_SPLIT.iter().filter(|_| pass == Pass::Split).chain([&pass]) {
            names = format!("{names} {pass}");
            let run = || {
                compiler.run_pass(pass, &mut program.kernels[0])?;
                // The interpreter has no routines.
                let mut inlined = program.clone();
                compiler.run_pass(Pass::Inline, &mut inlined.kernels[0])?;
                case.compare(&expected, &interpret(&inlined, &case.launch, LANES)?)
            };
            without_panic(run)
                .map_err(|error| case.as_filetest(&names, &error.to_string(), LANES, &expected))?;
        }
        if pass == Pass::Split {
            break;
        }
    }
    Ok(Verdict::Passed)
}
