//! A pipeline's code: `iga64` decodes it, and its ray-tracing messages are Mesa's.

use genlift_asm::{Descriptor, Op, SendOp, Sfid, Target, disassemble};
use genlift_zebin::Zebin;

use crate::encoding;
use crate::outside::{Result, tools};

// What Mesa 25.0 prints for the example under `INTEL_DEBUG=rt`, in SIMD8: each descriptor, and the
// registers of the second payload.
const TRACE: (u32, u8) = (0x0200_0000, 1);
const SPAWN_OR_RELEASE: (u32, u8) = (0x0400_4000, 2);
const FENCE: Descriptor = Descriptor::Imm(0x0214_031f);
/// In SIMD16, which Mesa's source has but does not pick, this is set and the payload doubles.
const SIMD16: u32 = 0x100;

pub fn check(bytes: &[u8]) -> Result {
    let zebin = Zebin::parse(bytes)?;
    encoding::check(&zebin)?;
    tools::ocloc_validate(bytes)?;
    for kernel in &zebin.kernels {
        let (mut fence, mut messages) = (None, 0);
        for inst in disassemble(Target::Dg2, &kernel.code)?.insts {
            let Op::Send(SendOp { sfid, desc, src1_len, .. }) = inst.op else { continue };
            let (mesa, registers) = match sfid {
                Sfid::RayTracing => TRACE,
                Sfid::Spawner => SPAWN_OR_RELEASE,
                Sfid::Ugm if desc == FENCE => {
                    fence = Some(desc);
                    continue;
                }
                _ => continue,
            };
            let (mesa, registers) = if inst.exec_size == 16 {
                (mesa | SIMD16, 2 * registers)
            } else {
                (mesa, registers)
            };
            if (desc, src1_len, fence.take())
                != (Descriptor::Imm(mesa), Some(registers), Some(FENCE))
            {
                let text = inst.display(Target::Dg2);
                return Err(
                    format!("in {}, `{text}` or its fence is not Mesa's", kernel.name).into()
                );
            }
            messages += 1;
        }
        if messages == 0 {
            return Err(format!("{} hands no ray on", kernel.name).into());
        }
    }
    Ok(())
}
