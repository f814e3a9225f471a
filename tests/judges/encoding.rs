//! Judges of machine code: do our bytes and our text mean to `iga64` what they mean to us?

use std::collections::BTreeMap;
use std::ops::Range;

use genlift_asm::{Mode, Program, Target, assemble, disassemble};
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
    // Branches are relative, so the kernels that have one register file can be judged as one.
    let mut codes = BTreeMap::<u32, Vec<u8>>::new();
    for kernel in &zebin.kernels {
        let end = disassemble(target, &kernel.code)?.offsets.pop().unwrap_or(0);
        codes.entry(kernel.env.grf_count).or_default().extend(&kernel.code[..end as usize]);
    }
    let check = |(&registers, code): (&u32, &Vec<u8>)| {
        check_code(target.with_registers(registers).ok_or("no such register file")?, code)
    };
    if codes.is_empty() {
        Err("the binary has no kernel".into())
    } else {
        codes.iter().map(check).sum()
    }
}

fn check_code(mode: Mode, code: &[u8]) -> Result<usize> {
    let target = mode.target;
    let program = disassemble(target, code)?;
    if program.insts.is_empty() {
        return Err("the binary has no code".into());
    }
    for inst in &program.insts {
        inst.validate_in(mode).map_err(|rule| format!("`{}`: {rule}", inst.display(target)))?;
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
    check_code(target.mode(), &code)
}
