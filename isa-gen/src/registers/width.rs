//! Which SIMD widths and register files a kernel may have.

use crate::mir::{Op, Program};
use crate::payload::ThreadPayload;
use crate::{Error, Isa};
use genlift_asm::Mode;
use genlift_dialect::{Interface, Kernel};
use smallvec::{SmallVec, smallvec};

pub(super) type Widths = SmallVec<[u8; 3]>;

/// The register file that is asked for, or the default.
pub(super) fn first_mode(isa: &Isa, payload: &ThreadPayload) -> Result<Mode, Error> {
    let target = payload.hardware;
    let Some(registers) = isa.registers else { return Ok(target.mode()) };
    let mode = target.with_registers(registers).ok_or_else(|| {
        let facts = target.facts();
        let counts: Vec<_> = facts.register_counts.iter().map(u16::to_string).collect();
        let (name, counts) = (facts.name, counts.join(" or "));
        Error::Limit(format!("a thread of {name} has {counts} registers, not {registers}"))
    })?;
    if mode.is_large() && payload.is_bindless {
        return Err(Error::Unsupported(format!("{registers} registers in a ray-tracing stage")));
    }
    Ok(mode)
}

/// The files that the compiler may choose from, the smallest first.
fn free_modes(isa: &Isa, payload: &ThreadPayload) -> impl Iterator<Item = Mode> + use<> {
    let target = payload.hardware;
    let is_free = isa.registers.or(isa.register_limit).is_none() && !payload.is_bindless;
    // The default leads the others, which are in order.
    let counts = target.facts().register_counts.iter().skip(1).filter(move |_| is_free);
    counts.filter_map(move |&count| target.with_registers(count.into()))
}

/// The files to fall back on.
pub(super) fn larger_modes(
    isa: &Isa,
    payload: &ThreadPayload,
) -> impl Iterator<Item = Mode> + use<> {
    free_modes(isa, payload).filter(|mode| mode.is_large())
}

/// The files that may do in place of the default.
pub(super) fn smaller_modes(
    isa: &Isa,
    payload: &ThreadPayload,
) -> impl Iterator<Item = Mode> + use<> {
    let is_default = !payload.mode.is_large();
    free_modes(isa, payload).filter(move |mode| is_default && !mode.is_large())
}

/// The widths to try with `payload.mode`, the best first.
pub(super) fn candidates(
    isa: &Isa,
    interface: &Interface,
    payload: &ThreadPayload,
    program: &Program,
) -> Result<Widths, Error> {
    let (facts, group) = (payload.hardware.facts(), payload.group_items);
    let (items, most_threads) = (group.unwrap_or(1), payload.mode.max_group_threads());
    if items == 0 || items > facts.max_group_size.into() {
        return Err(Error::over_limit("work-items in a group", items, facts.max_group_size));
    }
    let threads = |lanes: u8| items.div_ceil(lanes.into());
    let asked = match (interface.subgroup_size, isa.simd) {
        (Some(required), Some(asked)) if required != asked => {
            return Err(Error::Limit(format!(
                "SIMD{asked} was asked for, but the kernel requires subgroups of {required}"
            )));
        }
        (Some(lanes), _) | (_, Some(lanes)) => lanes,
        (None, None) => {
            let mut widths = Widths::from(facts.widths);
            widths.retain(|&mut lanes| threads(lanes) <= most_threads.into());
            let narrowest = widths.last().copied();
            widths.retain(|&mut lanes| {
                let has_scratch = u64::from(lanes) * u64::from(program.private_bytes)
                    <= facts.max_scratch_bytes.into();
                let suits = match lanes {
                    32 => {
                        !payload.traces_rays()
                            && isa.register_limit.is_none()
                            // A block needs whole subgroups, and kernels count on IGC's.
                            && !program.insts().any(|inst| matches!(inst.op, Op::Block(_)))
                            && group.is_none_or(|items| items.is_multiple_of(32))
                    }
                    _ => group.is_none_or(|items| 2 * items > lanes.into()),
                };
                has_scratch && suits || Some(lanes) == narrowest
            });
            return Ok(widths);
        }
    };
    let Some(&lanes) = facts.widths.iter().find(|&&lanes| u32::from(lanes) == asked) else {
        let widths = if facts.widths.contains(&8) { "8, 16 or 32" } else { "16 or 32 from Xe2 on" };
        return Err(Error::Limit(format!(
            "the SIMD width or subgroup size must be {widths}, not {asked}"
        )));
    };
    if threads(lanes) > most_threads.into() {
        let what = format!("SIMD{lanes} threads in a group");
        return Err(Error::over_limit(&what, threads(lanes), most_threads));
    }
    if lanes == 32 && payload.traces_rays() {
        return Err(Error::Unsupported(
            "SIMD32 in a ray-tracing stage, or with ray queries".into(),
        ));
    }
    Ok(smallvec![lanes])
}

/// `isa` with one width and one file, since subroutines are placed before their callers are seen.
pub(crate) fn fixed_for_calls(
    isa: &Isa,
    kernel: &Kernel,
    payload: &mut ThreadPayload,
) -> Result<Isa, Error> {
    const USUAL_LANES: u8 = 16;
    payload.mode = first_mode(isa, payload)?;
    let slots = kernel.functions().flat_map(|it| it.body.func.sized_stack_slots.values());
    let private_bytes = slots.fold(0, |bytes: u32, slot| bytes.saturating_add(slot.size));
    let widths = candidates(
        isa,
        &kernel.interface,
        payload,
        &Program { private_bytes, ..Program::default() },
    )?;
    let lanes = widths.iter().find(|&&lanes| lanes <= USUAL_LANES).or(widths.last());
    Ok(isa.simd(lanes.map(|&lanes| lanes.into())).registers(Some(payload.mode.registers.into())))
}
