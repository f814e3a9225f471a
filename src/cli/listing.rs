//! A zebin's code as text.

use std::fmt::Write;

use anyhow::{Context, Result};
use genlift_asm::Program;
use genlift_zebin::{Kernel, Zebin};

pub fn decode(zebin: &Zebin, kernel: &Kernel) -> Result<Program> {
    let target = genlift_emu::target_of(zebin.product)
        .ok_or(genlift::Error::UnknownProduct(zebin.product.0))?;
    genlift_asm::disassemble(target, &kernel.code)
        .with_context(|| format!("kernel `{}`", kernel.name.escape_debug()))
}

pub fn disassemble(zebin: &Zebin) -> Result<String> {
    let mut text = String::new();
    for kernel in &zebin.kernels {
        let (name, code) = (kernel.name.escape_debug(), decode(zebin, kernel)?);
        let (gpu, simd) = (code.target.facts().name, kernel.env.simd_size);
        write!(text, "// kernel {name}: {gpu}, SIMD{simd}, {} bytes", kernel.code_size)?;
        if let Some(hash) = kernel.source_hash {
            write!(text, ", source hash {hash:#018x}")?;
        }
        writeln!(text, "\n{code}")?;
    }
    Ok(text)
}
