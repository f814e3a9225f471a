//! Random kernels: unoptimised on Cranelift's interpreter against compiled on the strict emulator.

use crate::driver::without_panic;
use crate::kernels::Case;
use crate::{Failure, Verdict};
use genlift::{Compiler, Options};
use genlift_filetests::{emulate, interpret};

const MIN_REGISTERS: u16 = 64;

/// Compiles one kernel at each width, optimised and not, and with few registers. Every compilation
/// runs the IR verifier, regalloc2's checker and the instruction validator.
pub fn check(input: &[u8]) -> Result<Verdict, Failure> {
    let case = Case::generate(input);
    let few = 4 + input.len() as u32 % 6;
    for (turn, lanes) in (input.len()..).zip([8, 16, 32]) {
        let (swap, large_buffers) = (turn % 2 == 0, turn % 5 == 0);
        if case.target(turn, lanes).is_none() {
            continue;
        }
        let expected = match interpret(&case.program, &case.launch, lanes) {
            Ok(buffers) => buffers,
            Err(_) => return Ok(Verdict::Discarded),
        };
        for (optimize, crowded) in [(true, swap), (false, !swap)] {
            let Some(target) = case.target(turn / 2 + usize::from(optimize), lanes) else {
                continue;
            };
            let limit = if crowded { few } else { u32::MAX };
            let counts = target.instruction_set().facts().register_counts;
            // The smallest files have no room for the arguments.
            let registers = counts[turn / 3 % counts.len()].max(MIN_REGISTERS).into();
            let options = Options::new()
                .target(target)
                .verify(true)
                .simd(lanes)
                .optimize(optimize)
                .large_buffers(large_buffers)
                .register_limit(limit)
                .registers(registers);
            let run = || {
                let zebin = Compiler::new(options).compile_program(case.program.clone())?;
                for fused in [false, true] {
                    let actual = emulate(
                        &zebin,
                        &case.launch,
                        genlift_emu::Options::new()
                            .strict(true)
                            .fused_eus(fused)
                            .interior_pointers(fused),
                    );
                    case.compare(&expected, &actual?)
                        .map_err(|error| format!("fused={fused}: {error}"))?;
                }
                Ok(())
            };
            without_panic(run).map_err(|error| {
                let note =
                    format!("target={target} simd={lanes} optimize={optimize} registers={registers} register_limit={limit} large_buffers={large_buffers}: {error}");
                case.as_filetest("test run", &note, lanes, &expected)
            })?;
        }
    }
    Ok(if case.target(0, 16).is_some() { Verdict::Passed } else { Verdict::Discarded })
}
