//! Which SIMD widths a kernel may have.

use crate::mir::Program;
use crate::payload::ThreadPayload;
use crate::{Error, Isa};
use genlift_dialect::Interface;
use smallvec::{SmallVec, smallvec};

/// The widths to try, the best first.
pub(super) fn candidates(
    isa: &Isa,
    interface: &Interface,
    payload: &ThreadPayload,
    program: &Program,
) -> Result<SmallVec<[u8; 3]>, Error> {
    let capabilities = payload.capabilities;
    let group = interface
        .local_size
        .map(|size| size.iter().fold(1, |items: u64, &n| items.saturating_mul(n.into())));
    let items = group.unwrap_or(1);
    if items == 0 || items > capabilities.max_group_size.into() {
        return Err(Error::over_limit("work-items in a group", items, capabilities.max_group_size));
    }
    let fits_in_simd8 = items <= 8 * u64::from(capabilities.max_group_threads);
    let lanes = match (interface.subgroup_size, isa.simd) {
        (Some(required), Some(asked)) if required != asked => {
            return Err(Error::Limit(format!(
                "SIMD{asked} was asked for, but the kernel requires subgroups of {required}"
            )));
        }
        (Some(lanes), _) | (_, Some(lanes)) => lanes,
        (None, None) => {
            let has_scratch_for = |lanes: u8| {
                u64::from(lanes) * u64::from(program.private_bytes)
                    <= capabilities.max_scratch_bytes.into()
            };
            let mut widths: SmallVec<[u8; 3]> = smallvec![32, 16, 8];
            widths.retain(|&mut lanes| match lanes {
                32 => {
                    !payload.is_bindless
                        && isa.register_limit.is_none()
                        && group.is_none_or(|items| items.is_multiple_of(32))
                        && has_scratch_for(lanes)
                }
                16 => has_scratch_for(lanes) || !fits_in_simd8,
                _ => fits_in_simd8,
            });
            return Ok(widths);
        }
    };
    match lanes {
        8 if !fits_in_simd8 => Err(Error::over_limit(
            "SIMD8 threads in a group",
            items.div_ceil(8),
            capabilities.max_group_threads,
        )),
        32 if payload.is_bindless => {
            Err(Error::Unsupported("SIMD32 in a ray-tracing stage".into()))
        }
        8 | 16 | 32 => Ok(smallvec![lanes as u8]),
        _ => Err(Error::Limit(format!(
            "the SIMD width or subgroup size must be 8, 16 or 32, not {lanes}"
        ))),
    }
}
