//! Code that traces rays: `iga64` decodes it, and its messages are the peers'.

use genlift_asm::message::{FenceScope, Message};
use genlift_asm::{Descriptor, Op, Sfid, disassemble};
use genlift_zebin::Zebin;

use crate::encoding;
use crate::outside::{Result, tools};

// What Mesa 25.0 prints under `INTEL_DEBUG=rt` in SIMD8, and IGC for a query: each descriptor, and
// the bytes of the second payload for each lane.
const TRACE: (u32, u16) = (0x0200_0000, 4);
const QUERY: (u32, u16) = (0x0210_0000, 4);
const SPAWN_OR_RELEASE: (u32, u16) = (0x0400_4000, 8);
const SIMD16: u32 = 0x100;

pub fn check(bytes: &[u8]) -> Result {
    let zebin = Zebin::parse(bytes)?;
    let target = genlift_emu::target_of(zebin.product).ok_or("the product is not known")?;
    encoding::check(&zebin)?;
    if target.facts().old_ip_version.is_some() && !zebin.kernels.iter().any(|it| it.env.has_rtcalls)
    {
        tools::ocloc_validate(bytes)?;
    }
    for kernel in &zebin.kernels {
        let (mut is_fenced, mut messages) = (false, 0);
        let insts = disassemble(target, &kernel.code)?.insts;
        for (index, inst) in insts.iter().enumerate() {
            let Op::Send(send) = inst.op else { continue };
            let (peers, lane_bytes) = match Message::decode(target, send, inst.exec_size) {
                Some(Message::TraceRay) if inst.dst.is_null() => TRACE,
                Some(Message::TraceRay) => QUERY,
                Some(Message::BindlessSpawn) => SPAWN_OR_RELEASE,
                other => {
                    is_fenced = matches!(
                        other,
                        Some(Message::Fence { unit: Sfid::Ugm, scope: FenceScope::Local, .. })
                    );
                    continue;
                }
            };
            // Nothing may read the stack before the response has come.
            let mut next = insts[index + 1..]
                .iter()
                .take_while(|it| matches!(it.op, Op::Alu(_) | Op::Sync(_)));
            let is_awaited = inst.dst.is_null() || next.any(|it| it.src[0].base == inst.dst.base);
            let peers = Descriptor::Imm(peers | if inst.exec_size == 16 { SIMD16 } else { 0 });
            let registers = lane_bytes * u16::from(inst.exec_size) / target.facts().register_bytes;
            if (send.desc, send.src1_len) != (peers, Some(registers as u8))
                || !(std::mem::take(&mut is_fenced) && is_awaited)
            {
                let (name, text) = (&kernel.name, inst.display(target));
                return Err(format!(
                    "in {name}, `{text}`, its fence or its wait is not the peers'"
                )
                .into());
            }
            messages += 1;
        }
        if messages == 0 {
            return Err(format!("{} has no message for rays", kernel.name).into());
        }
    }
    Ok(())
}
