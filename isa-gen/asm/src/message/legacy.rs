//! Messages to the legacy data port: all of Tiger Lake's memory traffic, and DG2's payload loads.

use super::{AtomicOp, BINDING, Bits, HEADER, Lengths, RESPONSE_LEN, SRC0_LEN, registers};
use crate::Sfid;

const CONTROL: Bits = Bits(13, 8);
const TYPE: Bits = Bits(18, 14);
const SCRATCH: Bits = Bits(18, 18);
const SCRATCH_WRITE: Bits = Bits(17, 17);
const SCRATCH_DWORD_LANES: Bits = Bits(16, 16);
const SCRATCH_SIZE: Bits = Bits(13, 12);
const SCRATCH_OFFSET: Bits = Bits(11, 0);
/// In a fence's control field.
const FLUSH_L1: u32 = 1;

/// Message types of data cache 0.
mod dc0 {
    pub const BLOCK_READ: u32 = 0;
    pub const UNALIGNED_BLOCK_READ: u32 = 1;
    pub const DWORD_READ: u32 = 3;
    pub const BYTE_READ: u32 = 4;
    pub const FENCE: u32 = 7;
    pub const BLOCK_WRITE: u32 = 8;
    pub const DWORD_WRITE: u32 = 11;
    pub const BYTE_WRITE: u32 = 12;
}

/// Message types of data cache 1.
mod dc1 {
    pub const READ: u32 = 0x01;
    pub const ATOMIC: u32 = 0x02;
    pub const MEDIA_BLOCK_READ: u32 = 0x04;
    pub const TYPED_READ: u32 = 0x05;
    pub const TYPED_ATOMIC: u32 = 0x06;
    pub const WRITE: u32 = 0x09;
    pub const MEDIA_BLOCK_WRITE: u32 = 0x0A;
    pub const TYPED_WRITE: u32 = 0x0D;
    pub const A64_SCATTERED_READ: u32 = 0x10;
    pub const A64_READ: u32 = 0x11;
    pub const A64_ATOMIC: u32 = 0x12;
    pub const A64_BLOCK_READ: u32 = 0x14;
    pub const A64_BLOCK_WRITE: u32 = 0x15;
    pub const A64_WRITE: u32 = 0x19;
    pub const A64_SCATTERED_WRITE: u32 = 0x1A;
    pub const FLOAT_ATOMIC: u32 = 0x1B;
    pub const A64_FLOAT_ATOMIC: u32 = 0x1D;
}

const INT_ATOMICS: [(u32, AtomicOp); 13] = [
    (1, AtomicOp::And),
    (2, AtomicOp::Or),
    (3, AtomicOp::Xor),
    (4, AtomicOp::Exchange),
    (5, AtomicOp::Inc),
    (6, AtomicOp::Dec),
    (7, AtomicOp::Add),
    (8, AtomicOp::Sub),
    (10, AtomicOp::SMax),
    (11, AtomicOp::SMin),
    (12, AtomicOp::UMax),
    (13, AtomicOp::UMin),
    (14, AtomicOp::CompareExchange),
];
const FLOAT_ATOMICS: [(u32, AtomicOp); 3] =
    [(1, AtomicOp::FMax), (2, AtomicOp::FMin), (3, AtomicOp::FCompareExchange)];

/// What a legacy message does. Channel masks have a bit set for each channel that is present.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LegacyOp {
    /// Reads 1, 2, 4, 8 or 16 owords. Header dword 2 is the offset in owords; with 64-bit
    /// addressing, dwords 0 and 1 are the address.
    BlockRead(u8),
    /// The same from a dword-aligned offset in bytes. DG2 loads its payload with this; iga calls
    /// it "oword aligned".
    UnalignedBlockRead(u8),
    /// Writes owords.
    BlockWrite(u8),
    /// Each lane reads the dwords in a mask from a dword-aligned address.
    Read(u8),
    /// Each lane writes the dwords in a mask.
    Write(u8),
    /// Each lane reads 1, 2 or 4 bytes from any address into a dword.
    ByteRead(u8),
    /// Each lane writes 1, 2 or 4 bytes.
    ByteWrite(u8),
    /// Each lane reads 1, 2, 4 or 8 dwords; with 32-bit addressing, one, at an offset in dwords.
    DwordRead(u8),
    /// Each lane writes likewise.
    DwordWrite(u8),
    /// Each lane reads 1, 2, 4 or 8 qwords from a 64-bit address.
    QwordRead(u8),
    /// Each lane writes likewise.
    QwordWrite(u8),
    /// Each lane updates a dword.
    Atomic(AtomicOp),
    /// Each lane updates a qword at a 64-bit address.
    QwordAtomic(AtomicOp),
    /// Each of 8 lanes reads the channels in a mask from an image.
    TypedRead(u8),
    /// Each of 8 lanes writes the channels in a mask.
    TypedWrite(u8),
    /// Each of 8 lanes updates a texel.
    TypedAtomic(AtomicOp),
    /// Reads 1, 2, 4 or 8 registers of scratch. The header is a copy of `r0`.
    ScratchRead {
        /// Where, in registers.
        offset: u16,
        /// How many.
        registers: u8,
    },
    /// Writes registers to scratch.
    ScratchWrite {
        /// Where, in registers.
        offset: u16,
        /// How many.
        registers: u8,
    },
    /// Orders earlier accesses. The response holds nothing.
    Fence,
    /// The same, and empties L1, so that later reads see other subslices' writes.
    FlushingFence,
    /// Reads a rectangle of an image's bytes into so many registers. The header's dwords are the
    /// byte in the row, the row, and `height - 1` above 16 bits of `width - 1`.
    MediaBlockRead(u8),
    /// Writes one.
    MediaBlockWrite(u8),
}

/// A legacy message. The header and addresses are the first payload, and data the second,
/// but the hardware reads the two as one and accepts any split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Legacy {
    /// What it does.
    pub op: LegacyOp,
    /// The entry of the binding table, or one of the constants of this type.
    pub binding: u8,
    /// Addresses are 64-bit.
    pub a64: bool,
    /// The first register is a header.
    pub header: bool,
    /// How many of u, v, r and level a typed message sends; 1 for the others.
    pub coordinates: u8,
    /// A typed message serves the upper 8 of 16 lanes.
    pub upper_lanes: bool,
}

impl Legacy {
    /// The binding of the surface whose handle is the extended descriptor.
    pub const BINDLESS: u8 = 252;
    /// The binding of virtual memory, not coherent with the host.
    pub const STATELESS: u8 = 253;
    /// The binding of shared local memory.
    pub const LOCAL: u8 = 254;
    /// The binding of virtual memory, coherent with the host.
    pub const STATELESS_COHERENT: u8 = 255;

    /// A message with 32-bit offsets, and a header only where it must have one.
    pub const fn new(op: LegacyOp, binding: u8) -> Self {
        use LegacyOp::*;
        let header = matches!(
            op,
            BlockRead(_)
                | UnalignedBlockRead(_)
                | BlockWrite(_)
                | ScratchRead { .. }
                | ScratchWrite { .. }
                | Fence
                | FlushingFence
                | MediaBlockRead(_)
                | MediaBlockWrite(_)
        );
        Self { op, binding, a64: false, header, coordinates: 1, upper_lanes: false }
    }

    /// A message to virtual memory, with 64-bit addresses.
    pub const fn global(op: LegacyOp) -> Self {
        Self { a64: true, ..Self::new(op, Self::STATELESS) }
    }

    /// A typed message for the 8 lanes from `first_lane` on.
    pub const fn typed(op: LegacyOp, binding: u8, coordinates: u8, first_lane: u8) -> Self {
        Self { coordinates, upper_lanes: first_lane & 8 != 0, ..Self::new(op, binding) }
    }

    /// Whether it addresses shared local memory.
    pub const fn is_local(self) -> bool {
        self.binding == Self::LOCAL && !self.a64
    }

    pub(super) fn lengths(self, exec_size: u8) -> Lengths {
        use LegacyOp::*;
        let lanes = exec_size.max(8);
        let registers =
            |lanes, bytes| registers(lanes, bytes, crate::target::NARROW_REGISTER_BYTES);
        let dwords = |count: u8| registers(lanes, 4).saturating_mul(count);
        let channels = |mask: u8| dwords(mask.count_ones() as u8);
        let addresses = dwords(if self.a64 { 2 } else { self.coordinates });
        let (addresses, src1, response) = match self.op {
            BlockRead(owords) | UnalignedBlockRead(owords) => (0, 0, registers(owords, 16)),
            BlockWrite(owords) => (0, registers(owords, 16), 0),
            ScratchRead { registers, .. } | MediaBlockRead(registers) => (0, 0, registers),
            ScratchWrite { registers, .. } | MediaBlockWrite(registers) => (0, registers, 0),
            Fence | FlushingFence => (0, 0, 1),
            Read(mask) | TypedRead(mask) => (addresses, 0, channels(mask)),
            Write(mask) | TypedWrite(mask) => (addresses, channels(mask), 0),
            ByteRead(_) => (addresses, 0, dwords(1)),
            ByteWrite(_) => (addresses, dwords(1), 0),
            DwordRead(count) => (addresses, 0, dwords(count)),
            DwordWrite(count) => (addresses, dwords(count), 0),
            QwordRead(count) => (addresses, 0, dwords(count.saturating_mul(2))),
            QwordWrite(count) => (addresses, dwords(count.saturating_mul(2)), 0),
            Atomic(op) | TypedAtomic(op) => (addresses, dwords(op.operands()), dwords(1)),
            QwordAtomic(op) => (addresses, dwords(op.operands() * 2), dwords(2)),
        };
        Lengths { src0: addresses.saturating_add(self.header.into()), src1, response }
    }

    pub(super) fn function(self, exec_size: u8, wants_response: bool) -> (Sfid, u32) {
        use LegacyOp::*;
        use Sfid::{DataCache0 as Dc0, DataCache1 as Dc1};
        let simd16 = u32::from(exec_size > 8);
        let log2 = |count: u8| count.trailing_zeros() & 3;
        let block = |owords: u8| if owords > 1 { (owords.trailing_zeros() + 1) & 7 } else { 0 };
        let omitted = |mask: u8| u32::from(!mask & 0xF);
        let untyped = |mask: u8| omitted(mask) | (2 - simd16) << 4;
        let typed = |mask: u8| omitted(mask) | (1 + u32::from(self.upper_lanes)) << 4;
        let scattered = |size: u32, count: u8| size | log2(count) << 2 | simd16 << 4;
        let code = |table: &[(u32, AtomicOp)], op| table.iter().find(|e| e.1 == op).map(|e| e.0);
        let atomic = |op: AtomicOp, bit4: bool| {
            // An operation that the port lacks gets code 0, which the validator refuses.
            let code = code(&INT_ATOMICS, op).or(code(&FLOAT_ATOMICS, op)).unwrap_or(0);
            code | u32::from(bit4) << 4 | u32::from(wants_response) << 5
        };
        let is_float = |op| code(&FLOAT_ATOMICS, op).is_some();
        let (sfid, kind, control) = match (self.op, self.a64) {
            (ScratchRead { offset, registers } | ScratchWrite { offset, registers }, _) => {
                let function = SCRATCH.put(true)
                    | SCRATCH_WRITE.put(matches!(self.op, ScratchWrite { .. }))
                    | SCRATCH_DWORD_LANES.put(true)
                    | SCRATCH_SIZE.put(log2(registers))
                    | SCRATCH_OFFSET.put(offset);
                return (Dc0, function | HEADER.put(true));
            }
            (Fence, _) => (Dc0, dc0::FENCE, u32::from(wants_response) << 5),
            (FlushingFence, _) => (Dc0, dc0::FENCE, u32::from(wants_response) << 5 | FLUSH_L1),
            (BlockRead(n), false) => (Dc0, dc0::BLOCK_READ, block(n)),
            (UnalignedBlockRead(n), false) => (Dc0, dc0::UNALIGNED_BLOCK_READ, block(n)),
            (BlockWrite(n), false) => (Dc0, dc0::BLOCK_WRITE, block(n)),
            (BlockRead(n), true) => (Dc1, dc1::A64_BLOCK_READ, block(n)),
            (UnalignedBlockRead(n), true) => (Dc1, dc1::A64_BLOCK_READ, block(n) | 1 << 3),
            (BlockWrite(n), true) => (Dc1, dc1::A64_BLOCK_WRITE, block(n)),
            (Read(mask), false) => (Dc1, dc1::READ, untyped(mask)),
            (Write(mask), false) => (Dc1, dc1::WRITE, untyped(mask)),
            (Read(mask), true) => (Dc1, dc1::A64_READ, untyped(mask)),
            (Write(mask), true) => (Dc1, dc1::A64_WRITE, untyped(mask)),
            (ByteRead(n), false) => (Dc0, dc0::BYTE_READ, simd16 | log2(n) << 2),
            (ByteWrite(n), false) => (Dc0, dc0::BYTE_WRITE, simd16 | log2(n) << 2),
            (ByteRead(n), true) => (Dc1, dc1::A64_SCATTERED_READ, scattered(0, n)),
            (ByteWrite(n), true) => (Dc1, dc1::A64_SCATTERED_WRITE, scattered(0, n)),
            (DwordRead(_), false) => (Dc0, dc0::DWORD_READ, simd16 | 2),
            (DwordWrite(_), false) => (Dc0, dc0::DWORD_WRITE, simd16 | 2),
            (DwordRead(n), true) => (Dc1, dc1::A64_SCATTERED_READ, scattered(1, n)),
            (DwordWrite(n), true) => (Dc1, dc1::A64_SCATTERED_WRITE, scattered(1, n)),
            (QwordRead(n), _) => (Dc1, dc1::A64_SCATTERED_READ, scattered(2, n)),
            (QwordWrite(n), _) => (Dc1, dc1::A64_SCATTERED_WRITE, scattered(2, n)),
            (Atomic(op), false) if is_float(op) => {
                (Dc1, dc1::FLOAT_ATOMIC, atomic(op, simd16 == 0))
            }
            (Atomic(op), false) => (Dc1, dc1::ATOMIC, atomic(op, simd16 == 0)),
            (Atomic(op), true) if is_float(op) => (Dc1, dc1::A64_FLOAT_ATOMIC, atomic(op, false)),
            (Atomic(op), true) => (Dc1, dc1::A64_ATOMIC, atomic(op, false)),
            (QwordAtomic(op), _) => (Dc1, dc1::A64_ATOMIC, atomic(op, true)),
            (MediaBlockRead(_), _) => (Dc1, dc1::MEDIA_BLOCK_READ, 0),
            (MediaBlockWrite(_), _) => (Dc1, dc1::MEDIA_BLOCK_WRITE, 0),
            (TypedRead(mask), _) => (Dc1, dc1::TYPED_READ, typed(mask)),
            (TypedWrite(mask), _) => (Dc1, dc1::TYPED_WRITE, typed(mask)),
            (TypedAtomic(op), _) => (Dc1, dc1::TYPED_ATOMIC, atomic(op, self.upper_lanes)),
        };
        let function = BINDING.put(self.binding) | CONTROL.put(control) | TYPE.put(kind);
        (sfid, function | HEADER.put(self.header))
    }

    pub(super) fn decode(sfid: Sfid, desc: u32, src1_len: u8) -> Option<Self> {
        use LegacyOp::*;
        let (kind, control) = (TYPE.get(desc), CONTROL.get(desc));
        let owords = || [1, 0, 2, 4, 8, 16].get(control as usize & 7).copied().filter(|&n| n > 0);
        let mask = !control as u8 & 0xF;
        let count = 1 << (control >> 2 & 3);
        let bit4 = control & 1 << 4 != 0;
        let atomic = |table: &[(u32, AtomicOp)]| {
            table.iter().find(|entry| entry.0 == control & 0xF).map(|entry| entry.1)
        };
        if sfid == Sfid::DataCache0 && SCRATCH.get(desc) == 1 {
            let (offset, registers) =
                (SCRATCH_OFFSET.get(desc) as u16, 1 << SCRATCH_SIZE.get(desc));
            let op = match SCRATCH_WRITE.get(desc) {
                0 => ScratchRead { offset, registers },
                _ => ScratchWrite { offset, registers },
            };
            return Some(Self::new(op, 0));
        }
        let header = HEADER.get(desc) == 1;
        let sent =
            (SRC0_LEN.get(desc) as u8).saturating_add(src1_len).saturating_sub(header.into());
        let op = if sfid == Sfid::DataCache1 {
            match (kind, control & 3) {
                (dc1::READ | dc1::A64_READ, _) => Read(mask),
                (dc1::WRITE | dc1::A64_WRITE, _) => Write(mask),
                (dc1::A64_ATOMIC, _) if bit4 => QwordAtomic(atomic(&INT_ATOMICS)?),
                (dc1::ATOMIC | dc1::A64_ATOMIC, _) => Atomic(atomic(&INT_ATOMICS)?),
                (dc1::FLOAT_ATOMIC | dc1::A64_FLOAT_ATOMIC, _) => Atomic(atomic(&FLOAT_ATOMICS)?),
                (dc1::MEDIA_BLOCK_READ, _) if control == 0 && header => {
                    MediaBlockRead(RESPONSE_LEN.get(desc) as u8)
                }
                (dc1::MEDIA_BLOCK_WRITE, _) if control == 0 && header => MediaBlockWrite(sent),
                (dc1::TYPED_READ, _) => TypedRead(mask),
                (dc1::TYPED_WRITE, _) => TypedWrite(mask),
                (dc1::TYPED_ATOMIC, _) => TypedAtomic(atomic(&INT_ATOMICS)?),
                (dc1::A64_SCATTERED_READ, 0) if count <= 4 => ByteRead(count),
                (dc1::A64_SCATTERED_READ, 1) => DwordRead(count),
                (dc1::A64_SCATTERED_READ, 2) => QwordRead(count),
                (dc1::A64_SCATTERED_WRITE, 0) if count <= 4 => ByteWrite(count),
                (dc1::A64_SCATTERED_WRITE, 1) => DwordWrite(count),
                (dc1::A64_SCATTERED_WRITE, 2) => QwordWrite(count),
                (dc1::A64_BLOCK_READ, _) if control >> 3 & 3 == 0 => BlockRead(owords()?),
                (dc1::A64_BLOCK_READ, _) if control >> 3 & 3 == 1 => UnalignedBlockRead(owords()?),
                (dc1::A64_BLOCK_WRITE, _) if control >> 3 & 3 == 0 => BlockWrite(owords()?),
                _ => return None,
            }
        } else {
            match kind {
                dc0::BLOCK_READ => BlockRead(owords()?),
                dc0::UNALIGNED_BLOCK_READ => UnalignedBlockRead(owords()?),
                dc0::DWORD_READ => DwordRead(1),
                _ if sfid == Sfid::ConstantCache => return None,
                dc0::BLOCK_WRITE => BlockWrite(owords()?),
                dc0::DWORD_WRITE => DwordWrite(1),
                dc0::BYTE_READ if count <= 4 => ByteRead(count),
                dc0::BYTE_WRITE if count <= 4 => ByteWrite(count),
                dc0::FENCE if control & FLUSH_L1 != 0 => FlushingFence,
                dc0::FENCE => Fence,
                _ => return None,
            }
        };
        let (coordinates, upper_lanes) = match op {
            TypedRead(_) => (sent, control >> 4 == 2),
            TypedWrite(mask) => (sent.saturating_sub(mask.count_ones() as u8), control >> 4 == 2),
            TypedAtomic(op) => (sent.saturating_sub(op.operands()), bit4),
            _ => (1, false),
        };
        let a64 = sfid == Sfid::DataCache1
            && kind >= dc1::A64_SCATTERED_READ
            && kind != dc1::FLOAT_ATOMIC;
        Some(Self { op, binding: BINDING.get(desc) as u8, a64, header, coordinates, upper_lanes })
    }
}
