//! `genlift info`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use genlift::{Compiler, KernelInfo};
use genlift_asm::message::{Legacy, LegacyOp, Message, Surface};
use genlift_asm::{Inst, Op, Storage, Target};
use genlift_zebin::{Kernel, Zebin};

use super::input::Input;
use super::settings::Settings;
use super::{files, listing};

pub const EXAMPLES: &str = "Examples:
  genlift info shader.wgsl
  genlift info kernels.cl --entry blur --simd 8
  genlift info kernels.zebin";

#[derive(Args)]
pub struct Info {
    /// What `compile` takes, or a zebin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl Info {
    pub fn execute(self) -> Result<()> {
        let (settings, path) = (&self.settings, &self.inputs[0]);
        let (bytes, only) = match Input::read_all(&self.inputs, &settings.preprocessor)? {
            Input::Binary(bytes) => {
                settings.check_binary(&bytes, path).map(|_| (bytes, settings.entry.as_ref()))?
            }
            Input::Source(module) => {
                let program = settings.lower(&module, path)?;
                (settings.with_compiler(program, path, Compiler::compile_lowered)?, None)
            }
        };
        let zebin = Zebin::parse(&bytes)?;
        let mut entries = Vec::new();
        for (info, kernel) in KernelInfo::read(&bytes)?.iter().zip(&zebin.kernels) {
            if only.is_none_or(|name| *name == info.name) {
                entries.push(describe(info, &zebin, kernel)?);
            }
        }
        let entry = settings.entry.as_deref().unwrap_or_default();
        ensure!(!entries.is_empty(), "{}: there is no entry point `{entry}`", path.display());
        files::print(entries.join("\n").as_bytes())
    }
}

fn describe(info: &KernelInfo, zebin: &Zebin, kernel: &Kernel) -> Result<String> {
    let code = listing::decode(zebin, kernel)?;
    let mut registers = BTreeSet::new();
    for effects in code.insts.iter().map(|inst| inst.effects(code.target)) {
        let spans = effects.reads.iter().chain(effects.writes.iter()).copied();
        registers.extend(
            spans
                .filter(|span| span.storage == Storage::Grf)
                .flat_map(|span| span.registers_on(code.target)),
        );
    }
    let mut text = format!("{info}\n");
    let mut row = |label: &str, value: String| writeln!(text, "  {label:14}{value}");
    row("target", format!("{}, SIMD{}", info.target, info.simd))?;
    if let Some([x, y, z]) = info.local_size {
        row("work-group", format!("{x},{y},{z}"))?;
    }
    row("registers", format!("{} of {}", registers.len(), kernel.env.grf_count))?;
    row("spills", format!("{} bytes, in {} of scratch", info.spill_bytes, info.scratch_bytes))?;
    // Scratch is rounded up, and an older IGC states nothing more exact.
    let arrays = match (kernel.env.private_size, kernel.env.spill_size) {
        (0, 0) => info.scratch_bytes.saturating_sub(info.spill_bytes.into()),
        (stated, _) => stated.into(),
    };
    let messages = code.insts.iter().filter(|inst| reaches_scratch(code.target, inst)).count();
    row("private", format!("{arrays} bytes of arrays; {messages} messages reach scratch"))?;
    row("local memory", format!("{} bytes", info.local_bytes))?;
    row("size", format!("{} instructions in {} bytes", code.insts.len(), info.code_bytes))?;
    if let Some(hash) = info.source_hash {
        row("source hash", format!("{hash:#018x}"))?;
    }
    Ok(text)
}

fn reaches_scratch(target: Target, inst: &Inst) -> bool {
    let Op::Send(send) = inst.op else { return false };
    match Message::decode(target, send, inst.exec_size) {
        Some(Message::Lsc(lsc)) => matches!(lsc.surface, Surface::State(_)),
        Some(Message::Legacy(legacy)) => match legacy.op {
            LegacyOp::ScratchRead { .. } | LegacyOp::ScratchWrite { .. } => true,
            // A block from the stateless space is the thread's payload.
            _ => legacy.binding == Legacy::STATELESS && !legacy.a64 && !legacy.header,
        },
        _ => false,
    }
}
