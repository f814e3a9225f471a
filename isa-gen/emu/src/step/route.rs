//! Where a message has its addresses and its data.

use genlift_asm::message::{AtomicOp, Legacy, LegacyOp, Lengths, Lsc, LscOp, Message};
use genlift_asm::{Descriptor, Inst, Op, Sfid, Target};

use super::{Request, Step};
use crate::registers::GATHERED;

const MAX_COMPONENTS: usize = 4;

/// What can be worked out of a message before it is sent.
#[derive(Debug)]
pub struct Route {
    pub request: Request,
    /// For a load or store of the usual kind.
    pub plain: Option<Plain>,
}

impl Route {
    /// `written` is the instruction before `a0` has had its say.
    pub fn new(target: Target, step: &Step, written: &Inst) -> Option<Self> {
        let (Op::Send(send), Op::Send(written)) = (step.inst.op, written.op) else { return None };
        let Descriptor::Imm(desc) = send.desc else { return None };
        let mut request = Request {
            src0: step.src[0].start,
            src1: step.src[1].start,
            dst: step.dst.start,
            lengths: Lengths::of(desc, send.src1_len.unwrap_or(0)),
            register_bytes: target.facts().register_bytes,
            ex_desc: written.ex_desc,
            shares_ex_desc: written.src1_len.is_none(),
            exec_size: step.inst.exec_size,
            enabled: 0,
        };
        if step.inst.gathers_payload() {
            // The message's own parts say where the list is cut in two.
            let Lengths { src0: all, response, .. } = request.lengths;
            let src0 = step.message?.lengths_on(target, request.exec_size).src0.min(all);
            request.lengths = Lengths { src0, src1: all - src0, response };
            (request.src0, request.src1) = (GATHERED, GATHERED + request.src0_bytes());
        }
        let layout = Scattered::of(step.message?, &request).filter(|_| !send.eot);
        Some(Self { request, plain: layout.and_then(|layout| Plain::new(&request, &layout)) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    Atomic(AtomicOp),
}

/// Where a per-lane message keeps its parts. Each component of the data fills whole registers.
pub struct Scattered {
    pub access: Access,
    /// A bit for each element, from the address on, that is transferred.
    pub components: u8,
    pub memory_bytes: u8,
    pub address_bytes: u8,
    /// The size of the unit that addresses count.
    pub address_scale: u64,
    pub alignment: u8,
    /// What is added to each address.
    pub offset: i32,
    /// Offsets in the payload.
    pub addresses: u16,
    pub data: u16,
}

impl Scattered {
    /// `None` for a block, a typed message, and anything but an access to memory.
    pub fn of(message: Message, request: &Request) -> Option<Self> {
        match message {
            Message::Lsc(lsc) if lsc.unit != Sfid::Tgm => Self::of_lsc(lsc, request),
            Message::Legacy(legacy) => Self::of_legacy(legacy, request),
            _ => None,
        }
    }

    pub fn of_lsc(lsc: Lsc, request: &Request) -> Option<Self> {
        let (access, components) = per_lane(lsc.op)?;
        let memory_bytes = lsc.data.memory_bytes();
        let is_scalar = matches!(lsc.op, LscOp::Load(1) | LscOp::Store(1)) && memory_bytes <= 4;
        Some(Self {
            access,
            components,
            memory_bytes,
            address_bytes: lsc.addr.bytes(),
            address_scale: 1,
            alignment: if is_scalar { 1 } else { memory_bytes },
            offset: lsc.offset,
            addresses: 0,
            data: request.src0_bytes(),
        })
    }

    pub fn of_legacy(legacy: Legacy, request: &Request) -> Option<Self> {
        use LegacyOp::*;
        let (components, memory_bytes, alignment) = match legacy.op {
            Read(mask) | Write(mask) => (mask, 4, 4),
            ByteRead(bytes) | ByteWrite(bytes) => (1, bytes, 1),
            DwordRead(count) | DwordWrite(count) => (first(count), 4, 4),
            QwordRead(count) | QwordWrite(count) => (first(count), 8, 8),
            Atomic(_) => (1, 4, 4),
            QwordAtomic(_) => (1, 8, 8),
            _ => return None,
        };
        let header = u16::from(legacy.header) * request.register_bytes;
        let address_bytes = if legacy.a64 { 8 } else { 4 };
        let counts_dwords = matches!(legacy.op, DwordRead(_) | DwordWrite(_)) && !legacy.a64;
        Some(Self {
            access: legacy_access(legacy.op),
            components,
            memory_bytes,
            address_bytes,
            address_scale: if counts_dwords { 4 } else { 1 },
            alignment,
            offset: 0,
            addresses: header,
            data: header + u16::from(request.exec_size.max(8)) * u16::from(address_bytes),
        })
    }
}

/// What each lane does, and a bit for each of its components.
pub fn per_lane(op: LscOp) -> Option<(Access, u8)> {
    Some(match op {
        LscOp::Load(count) => (Access::Load, first(count.min(8))),
        LscOp::Store(count) => (Access::Store, first(count.min(8))),
        LscOp::LoadChannels(mask) => (Access::Load, mask),
        LscOp::StoreChannels(mask) => (Access::Store, mask),
        LscOp::Atomic(op) => (Access::Atomic(op), 1),
        _ => return None,
    })
}

pub fn legacy_access(op: LegacyOp) -> Access {
    use LegacyOp::*;
    match op {
        Atomic(op) | QwordAtomic(op) | TypedAtomic(op) => Access::Atomic(op),
        BlockWrite(_) | Write(_) | ByteWrite(_) | DwordWrite(_) | QwordWrite(_) => Access::Store,
        TypedWrite(_) | ScratchWrite { .. } | MediaBlockWrite(_) => Access::Store,
        _ => Access::Load,
    }
}

pub fn first(count: u8) -> u8 {
    u8::MAX >> (8 - count)
}

/// The parts of a load or store of whole elements.
#[derive(Debug)]
pub struct Plain {
    pub stores: bool,
    pub count: u8,
    pub size: u8,
    pub address_bytes: u8,
    pub addresses: u16,
    pub offset: i32,
    /// Each component's row, in the payload or the response.
    pub rows: [u16; MAX_COMPONENTS],
}

impl Plain {
    pub fn new(request: &Request, layout: &Scattered) -> Option<Self> {
        let &Scattered { access, memory_bytes: size, address_bytes, components, offset, .. } =
            layout;
        let (count, stores) = (components.count_ones() as u8, access == Access::Store);
        let pitch = request.row_bytes();
        let is_answered =
            access == Access::Load && request.response_bytes() >= u16::from(count) * pitch;
        let is_usual = (size == 4 || size < 4 && count == 1)
            && components & components.wrapping_add(1) == 0
            && layout.address_scale == 1
            && (stores || is_answered);
        let mut rows = [0; MAX_COMPONENTS];
        for (index, row) in (0..).zip(rows.get_mut(..count.into())?) {
            *row = match stores {
                true => request.locate(layout.data + index * pitch, pitch)?,
                false => request.dst + index * pitch,
            };
        }
        let addresses = request
            .locate(layout.addresses, u16::from(request.exec_size) * u16::from(address_bytes))?;
        is_usual.then_some(Self { stores, count, size, address_bytes, addresses, offset, rows })
    }
}
