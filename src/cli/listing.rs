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

/// `annotations` may have, for each kernel, comments for offsets in its code, in their order.
pub fn disassemble(zebin: &Zebin, annotations: &[Vec<(u32, String)>]) -> Result<String> {
    let mut text = String::new();
    for (index, kernel) in zebin.kernels.iter().enumerate() {
        let (name, code) = (kernel.name.escape_debug(), decode(zebin, kernel)?);
        let (gpu, simd) = (code.target.facts().name, kernel.env.simd_size);
        write!(text, "// kernel {name}: {gpu}, SIMD{simd}, {} bytes", kernel.code_size)?;
        if let Some(hash) = kernel.source_hash {
            write!(text, ", source hash {hash:#018x}")?;
        }
        text.push('\n');
        let mut comments = annotations.get(index).into_iter().flatten().peekable();
        let mut offsets = code.offsets.iter();
        for line in code.to_string().lines() {
            let is_label = line.ends_with(':');
            if !is_label && let Some(offset) = offsets.next() {
                while let Some((_, comment)) = comments.next_if(|(at, _)| at <= offset) {
                    writeln!(text, "// {comment}")?;
                }
            }
            writeln!(text, "{line}")?;
        }
        text.push('\n');
    }
    Ok(text)
}
