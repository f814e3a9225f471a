//! Judges of machine code: do our bytes and our text mean to `iga64` what they mean to us?

use std::ops::Range;

use genlift_asm::{Program, Target, assemble, disassemble};
use genlift_zebin::Zebin;

use crate::outside::{Result, tools};

fn same_bytes(program: &Program, code: &[u8], other: &[u8], who: &str) -> Result {
    for (inst, range) in program.insts.iter().zip(program.offsets.windows(2)) {
        let range = range[0] as usize..range[1] as usize;
        let (ours, theirs) = (code.get(range.clone()), other.get(range));
        if ours != theirs {
            let text = inst.display(program.target);
            return Err(format!("`{text}` is {ours:02x?}, but {who} gives {theirs:02x?}").into());
        }
    }
    Ok(())
}

/// Checks that each instruction of a binary is valid and encodes to the bytes that it came from,
/// that `iga64` decodes those, and that it assembles our text to them. Returns how many there are.
pub fn check(zebin: &Zebin) -> Result<usize> {
    let target = genlift_emu::target_of(zebin.product).ok_or("unknown product")?;
    // Branches are relative, so the kernels can be judged as one.
    let mut code = Vec::new();
    for kernel in &zebin.kernels {
        let end = disassemble(target, &kernel.code)?.offsets.pop().unwrap_or(0);
        code.extend_from_slice(&kernel.code[..end as usize]);
    }
    check_code(target, &code)
}

fn check_code(target: Target, code: &[u8]) -> Result<usize> {
    let program = disassemble(target, code)?;
    if program.insts.is_empty() {
        return Err("the binary has no code".into());
    }
    for inst in &program.insts {
        inst.validate(target).map_err(|rule| format!("`{}`: {rule}", inst.display(target)))?;
    }
    let mut again = Vec::new();
    assemble(target, &program.insts, &mut again, &mut Vec::new())?;
    same_bytes(&program, code, &again, "encoding it again")?;
    same_bytes(
        &program,
        &code,
        &tools::iga("-a", target, program.to_string().as_bytes())?,
        "iga64",
    )?;
    tools::iga("-d", target, code)?;
    Ok(program.insts.len())
}

/// Holds random valid instructions, of forms that no compiler emits, to the same standard.
pub fn sweep(target: Target, seeds: Range<u64>) -> Result<usize> {
    let mut code = Vec::new();
    for seed in seeds {
        let (mut input, mut part) = (vec![0; 8192], Vec::new());
        fastrand::Rng::with_seed(seed).fill(&mut input);
        assemble(
            target,
            &genlift_fuzz::encoding::program(target, &input),
            &mut part,
            &mut Vec::new(),
        )?;
        code.extend(part);
    }
    check_code(target, &code)
}
