//! Loads, stores and atomics on untyped memory.

use genlift_asm::Sfid;
use genlift_asm::message::{AtomicOp, Legacy, LegacyOp, Lsc, LscOp};

use super::space::Space;
use super::{Request, atomic};
use crate::Rule;
use crate::error::Outcome;
use crate::group::Group;
use crate::lanes::{MAX_LANES, lanes};
use crate::memory::Datum;
use crate::state::SCRATCH_BASE;
use crate::step::{Access, Scattered, first, legacy_access, per_lane};
use crate::thread::Thread;

const OWORD_BYTES: u16 = 16;
const CACHE_LINE_BYTES: u64 = 64;
const AN_ADDRESS: &str = "an address";

/// Adds a message's own offset. The hardware checks a 32-bit address before it does.
#[inline(always)]
pub fn displace(address: u64, address_bytes: u8, offset: i32) -> Result<u64, Rule> {
    if offset != 0 && address_bytes < 8 && (address as i32) < 0 {
        return Err(Rule::Memory(format!("address {address:#x} is negative before its offset")));
    }
    Ok(address.wrapping_add_signed(offset.into()))
}

fn check_alignment(address: u64, alignment: u8) -> Result<(), Rule> {
    match address & (u64::from(alignment) - 1) {
        0 => Ok(()),
        _ => Err(Rule::Memory(format!("address {address:#x} is not a multiple of {alignment}"))),
    }
}

impl Thread {
    pub(super) fn serve_lsc(&mut self, group: &mut Group, request: &Request, lsc: Lsc) -> Outcome {
        let unsupported = || Rule::Unsupported("this message");
        if lsc.unit == Sfid::Tgm {
            let (access, channels) = per_lane(lsc.op).ok_or_else(unsupported)?;
            let binding = self.surface_id(request, lsc.surface)?;
            return self.serve_typed(group, request, access, binding, channels, 0, lsc.coordinates);
        }
        let space = self.lsc_space(group, request, lsc)?;
        let (access, count) = match lsc.op {
            LscOp::LoadBlock(count) => (Access::Load, count),
            LscOp::StoreBlock(count) => (Access::Store, count),
            _ => {
                let layout = Scattered::of_lsc(lsc, request).ok_or_else(unsupported)?;
                return self.scattered(group, request, space, &layout);
            }
        };
        let address = request.defined(&self.registers, 0, lsc.addr.bytes(), AN_ADDRESS)?;
        let address = displace(address, lsc.addr.bytes(), lsc.offset)?;
        check_alignment(address, lsc.data.memory_bytes())?;
        let (bytes, data) =
            (u16::from(count) * u16::from(lsc.data.memory_bytes()), request.src0_bytes());
        self.block(group, request, access, (space, address), bytes, data, u32::MAX)
    }

    pub(super) fn serve_legacy(
        &mut self,
        group: &mut Group,
        request: &Request,
        legacy: Legacy,
    ) -> Outcome {
        use LegacyOp::*;
        let access = legacy_access(legacy.op);
        let header = u16::from(legacy.header) * request.register_bytes;
        let binding = self.legacy_id(request, legacy.binding)?;
        match legacy.op {
            TypedRead(_) | TypedWrite(_) | TypedAtomic(_) => {
                let mask =
                    if let TypedRead(mask) | TypedWrite(mask) = legacy.op { mask } else { 1 };
                self.serve_typed(group, request, access, binding, mask, header, legacy.coordinates)
            }
            MediaBlockRead(registers) | MediaBlockWrite(registers) => {
                self.serve_image_block(group, request, access, binding, registers)
            }
            BlockRead(owords) | UnalignedBlockRead(owords) | BlockWrite(owords) => {
                let space = self.legacy_space(group, request, legacy)?;
                let (at, size) = if legacy.a64 { (0, 8) } else { (8, 4) };
                let mut address = request.defined(&self.registers, at, size, AN_ADDRESS)?;
                let is_unaligned = matches!(legacy.op, UnalignedBlockRead(_));
                if !is_unaligned && !legacy.a64 {
                    address *= u64::from(OWORD_BYTES);
                }
                if matches!(space, Space::Stateless) {
                    // IGC's stack is at an offset from the scratch memory that a copy of `r0` names.
                    address += request.defined(&self.registers, 20, 4, AN_ADDRESS)? >> 10 << 10;
                }
                check_alignment(address, if is_unaligned { 4 } else { OWORD_BYTES as u8 })?;
                let bytes = u16::from(owords) * OWORD_BYTES;
                self.block(group, request, access, (space, address), bytes, header, u32::MAX)
            }
            ScratchRead { offset, registers } | ScratchWrite { offset, registers } => {
                let base = request.defined(&self.registers, 20, 4, "a scratch header")?;
                if base >> 10 != u64::from(SCRATCH_BASE >> 10) {
                    return Err(Rule::Message("a scratch header must hold r0.5".into()).into());
                }
                let address = u64::from(offset) * u64::from(request.register_bytes);
                // Dword `n` belongs to lane `n`, counted round and round.
                let repeats = (0..32).step_by(request.exec_size.into());
                let mask = repeats.fold(0, |mask, shift| mask | request.enabled << shift);
                let bytes = u16::from(registers) * request.register_bytes;
                self.block(
                    group,
                    request,
                    access,
                    (Space::Scratch(0), address),
                    bytes,
                    header,
                    mask,
                )
            }
            Fence | FlushingFence => {
                request.spoil(&mut self.registers);
                Ok(())
            }
            _ => {
                let layout = Scattered::of_legacy(legacy, request);
                let layout = layout.ok_or(Rule::Unsupported("this message"))?;
                let space = self.legacy_space(group, request, legacy)?;
                self.scattered(group, request, space, &layout)
            }
        }
    }

    /// Moves neighbouring dwords, of which `mask` repeats to say which.
    #[expect(clippy::too_many_arguments, reason = "they are the fields of three kinds of message")]
    fn block(
        &mut self,
        group: &mut Group,
        request: &Request,
        access: Access,
        (space, address): (Space, u64),
        bytes: u16,
        data: u16,
        mask: u32,
    ) -> Outcome {
        count_scratch(group, space, address);
        group.check_reach(space, address)?;
        for offset in (0..bytes).step_by(4).filter(|offset| mask >> (offset / 4 % 32) & 1 == 1) {
            let at = address.wrapping_add(offset.into());
            if access == Access::Store {
                let datum = request.read(&self.registers, data + offset, 4);
                self.store(group, space, at, 4, datum)?;
            } else {
                let datum = self.load_element(group, (space, at), 4, offset > 0)?;
                request.respond(&mut self.registers, offset, 4, datum);
            }
        }

        Ok(())
    }

    fn scattered(
        &mut self,
        group: &mut Group,
        request: &Request,
        space: Space,
        layout: &Scattered,
    ) -> Outcome {
        let &Scattered { memory_bytes, address_bytes, .. } = layout;
        let size = memory_bytes.max(4);
        let pitch = (u16::from(request.exec_size) * u16::from(size))
            .next_multiple_of(request.register_bytes);
        // The response may overwrite the payload, so read all of that first.
        let mut inputs = [(0, [Datum::default(); 2]); MAX_LANES];
        for lane in lanes(request.enabled) {
            let at = layout.addresses + lane as u16 * u16::from(address_bytes);
            let address = request.defined(&self.registers, at, address_bytes, AN_ADDRESS);
            let address = address.and_then(|it| displace(it, address_bytes, layout.offset));
            let address = address.map_err(|rule| rule.in_lane(lane))? * layout.address_scale;
            check_alignment(address, layout.alignment).map_err(|rule| rule.in_lane(lane))?;
            group.check_reach(space, address).map_err(|rule| rule.in_lane(lane))?;
            let (input, operands) = &mut inputs[lane as usize];
            *input = address;
            if let Access::Atomic(op) = layout.access {
                for (index, operand) in (0..op.operands().into()).zip(operands) {
                    let at = layout.data + index * pitch + lane as u16 * u16::from(size);
                    *operand = request.read(&self.registers, at, size);
                }
            }
        }
        if let Some(lane) = lanes(request.enabled).next() {
            count_scratch(group, space, inputs[lane as usize].0);
        }
        for lane in lanes(request.enabled) {
            let (address, operands) = inputs[lane as usize];
            for (index, component) in (0..).zip(lanes(layout.components.into())) {
                let at = address.wrapping_add(u64::from(component * u32::from(memory_bytes)));
                let offset = index * pitch + lane as u16 * u16::from(size);
                let result = match layout.access {
                    Access::Load => self.load_element(group, (space, at), memory_bytes, index > 0),
                    Access::Atomic(op) => {
                        self.atomic(group, op, (space, at), memory_bytes, operands)
                    }
                    Access::Store => {
                        let datum = request.read(&self.registers, layout.data + offset, size);
                        self.store(group, space, at, memory_bytes, datum).map(|()| datum)
                    }
                };
                let mut result = result.map_err(|rule| rule.in_lane(lane))?;
                result.undefined &= first(memory_bytes);
                request.respond(&mut self.registers, offset, size, result);
            }
        }
        Ok(())
    }

    /// IGC loads three elements as four. The rest of a cache line is always there, though undefined.
    #[inline]
    fn load_element(
        &mut self,
        group: &mut Group,
        (space, at): (Space, u64),
        bytes: u8,
        follows_another: bool,
    ) -> Result<Datum, Rule> {
        match self.load(group, space, at, bytes) {
            Err(_) if follows_another && !at.is_multiple_of(CACHE_LINE_BYTES) => {
                Ok(Datum { bits: 0, undefined: u8::MAX })
            }
            loaded => loaded,
        }
    }

    pub(super) fn atomic(
        &mut self,
        group: &mut Group,
        op: AtomicOp,
        (space, at): (Space, u64),
        bytes: u8,
        operands: [Datum; 2],
    ) -> Result<Datum, Rule> {
        let old = self.load(group, space, at, bytes)?;
        let bits = atomic::apply(op, bytes, old.bits, operands.map(|operand| operand.bits));
        let kept = if op == AtomicOp::Exchange { 0 } else { old.undefined };
        let inputs = (kept | operands[0].undefined | operands[1].undefined) & first(bytes);
        if op != AtomicOp::Load {
            let undefined = if inputs == 0 { 0 } else { u8::MAX };
            self.store(group, space, at, bytes, Datum { bits, undefined })?;
        }
        Ok(old)
    }
}

/// Spills lie below `spill_size` where a kernel states one; above is private memory.
#[inline(always)]
pub fn count_scratch(group: &mut Group, space: Space, address: u64) {
    let offset = match space {
        Space::Scratch(0) => address,
        Space::Scratch(_) => return group.stats.private_sends += 1,
        Space::Stateless if let Some(offset) = address.checked_sub(SCRATCH_BASE.into()) => offset,
        _ => return,
    };
    let is_spill = group.launch.declared.spill_bytes.is_none_or(|bytes| offset < bytes.into());
    *(if is_spill { &mut group.stats.spill_sends } else { &mut group.stats.private_sends }) += 1;
}
