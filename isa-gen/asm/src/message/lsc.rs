//! Messages to the load/store cache.

use super::{Bits, Lengths, Message, Rectangle, SRC0_LEN, registers};
use crate::{Descriptor, Facts, SendOp, Sfid};

pub(super) const OPCODE: Bits = Bits(5, 0);
const ADDR_SIZE: Bits = Bits(8, 7);
pub(super) const DATA_SIZE: Bits = Bits(11, 9);
const VECTOR: Bits = Bits(14, 12);
pub(super) const TRANSPOSE: Bits = Bits(15, 15);
const CHANNELS: Bits = Bits(15, 12);
pub(super) const CACHE: Bits = Bits(19, 17);
pub(super) const SURFACE: Bits = Bits(30, 29);
const FENCE_SCOPE: Bits = Bits(11, 9);
const FENCE_FLUSH: Bits = Bits(14, 12);
const FENCE_ROUTE_TO_LSC: Bits = Bits(18, 18);
const CONSTANT_CACHE: Bits = Bits(16, 16);
const EX_BINDING: Bits = Bits(31, 24);
const FLAT_OFFSET: Bits = Bits(31, 12);
const BINDING_OFFSET: Bits = Bits(23, 12);
/// The low bits of an offset in a surface that `a0` names, and the others.
const STATE_OFFSET: [Bits; 2] = [Bits(15, 12), Bits(31, 19)];
const STATE_OFFSET_LOW_BITS: u32 = 4;

const LOAD: u32 = 0;
const LOAD_CHANNELS: u32 = 2;
const STORE: u32 = 4;
const STORE_CHANNELS: u32 = 6;
pub(super) const LOAD_RECTANGLE: u32 = 3;
pub(super) const STORE_RECTANGLE: u32 = 7;
const FENCE: u32 = 31;

const VECTOR_LENGTHS: [u8; 8] = [1, 2, 3, 4, 8, 16, 32, 64];

coded_enum! {
    /// The size of an address.
    AddrSize {
        A16 = 1, "a16";
        A32 = 2, "a32";
        A64 = 3, "a64";
    }
}

impl AddrSize {
    /// Its bytes in the payload.
    pub const fn bytes(self) -> u8 {
        1 << self.code()
    }
}

coded_enum! {
    /// The size of an element.
    DataSize {
        D32 = 2, "d32";
        D64 = 3, "d64";
        /// A byte in memory, zero-extended to a dword in a register.
        D8 = 4, "d8u32";
        /// A word in memory, zero-extended to a dword in a register.
        D16 = 5, "d16u32";
    }
}

impl DataSize {
    /// Its bytes in memory.
    pub const fn memory_bytes(self) -> u8 {
        match self {
            Self::D8 => 1,
            Self::D16 => 2,
            Self::D32 => 4,
            Self::D64 => 8,
        }
    }

    /// Its bytes in a register.
    pub const fn register_bytes(self) -> u8 {
        if matches!(self, Self::D64) { 8 } else { 4 }
    }
}

coded_enum! {
    /// An atomic operation. Each returns the old value.
    AtomicOp {
        Inc = 8, "iinc";
        Dec = 9, "idec";
        Load = 10, "load";
        Exchange = 11, "store";
        Add = 12, "iadd";
        Sub = 13, "isub";
        SMin = 14, "smin";
        SMax = 15, "smax";
        UMin = 16, "umin";
        UMax = 17, "umax";
        /// The payload is the expected values, then the new ones.
        CompareExchange = 18, "icas";
        FAdd = 19, "fadd";
        FSub = 20, "fsub";
        FMin = 21, "fmin";
        FMax = 22, "fmax";
        FCompareExchange = 23, "fcas";
        And = 24, "and";
        Or = 25, "or";
        Xor = 26, "xor";
    }
}

impl AtomicOp {
    /// The values that each lane sends.
    pub const fn operands(self) -> u8 {
        match self {
            Self::Inc | Self::Dec | Self::Load => 0,
            Self::CompareExchange | Self::FCompareExchange => 2,
            _ => 1,
        }
    }
}

coded_enum! {
    /// A caching policy, for L1 and then L3. Where two are named, loads have the first.
    Cache {
        /// As the surface says.
        Default = 0, "df.df";
        Uncached = 1, "uc.uc";
        /// For stores and atomics, `uc.wb`.
        L3Only = 2, "uc.ca";
        /// For stores, `wt.uc`.
        L1Only = 3, "ca.uc";
        /// For stores, `wt.wb`.
        Cached = 4, "ca.ca";
        StreamingL1Only = 5, "st.uc";
        /// For stores, `st.wb`.
        Streaming = 6, "st.ca";
        /// For stores, `wb.wb`; loads invalidate after reading.
        WriteBack = 7, "ri.ca";
    }
}

coded_enum! {
    /// Who must see the accesses before a fence.
    FenceScope {
        Group = 0, "group";
        Local = 1, "local";
        Tile = 2, "tile";
        Gpu = 3, "gpu";
        AllGpus = 4, "gpus";
        SystemRelease = 5, "sysrel";
        SystemAcquire = 6, "sysacq";
    }
}

coded_enum! {
    /// What a fence does to the cache.
    Flush {
        /// On DG2 this also shrinks the scope to local.
        None = 0, "none";
        Evict = 1, "evict";
        Invalidate = 2, "invalidate";
        Discard = 3, "discard";
        Clean = 4, "clean";
        L3 = 5, "flushl3";
        /// No flush, at the stated scope.
        NoneKeepingScope = 6, "type6";
    }
}

/// What an address is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Surface {
    /// Virtual memory, or shared local memory.
    Flat,
    /// An entry of the binding table.
    Binding(u8),
    /// The entry of the binding table in bits 31:24 of this dword of `a0`.
    IndirectBinding(u8),
    /// The surface state whose offset is in this dword of `a0`. For scratch, put
    /// `(r0.5 & 0xFFFFFC00) >> 4` there.
    State(u8),
    /// The bindless surface state whose offset is in this dword of `a0`.
    Bindless(u8),
}

/// What a message does. The data of each component fills whole registers, lane after lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LscOp {
    /// Each lane loads 1, 2, 3, 4 or 8 neighbouring elements.
    Load(u8),
    /// Each lane stores as many.
    Store(u8),
    /// One lane loads up to 64 elements, packed in the registers.
    LoadBlock(u8),
    /// One lane stores as many.
    StoreBlock(u8),
    /// Each lane loads the channels in a mask, of which bit 0 is red.
    LoadChannels(u8),
    /// Each lane stores the channels in a mask.
    StoreChannels(u8),
    /// Each lane updates one element.
    Atomic(AtomicOp),
}

/// A load, store or atomic. Addresses are the first payload, and data the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Lsc {
    /// [`Sfid::Ugm`], [`Sfid::Slm`] or [`Sfid::Tgm`].
    pub unit: Sfid,
    /// What it does.
    pub op: LscOp,
    /// What addresses are relative to.
    pub surface: Surface,
    /// The size of an address.
    pub addr: AddrSize,
    /// The size of an element.
    pub data: DataSize,
    /// The caching policy.
    pub cache: Cache,
    /// How many of u, v, r and level a typed message sends; 1 for the others.
    pub coordinates: u8,
    /// From Xe2 on, what is added to each address: see [`Self::takes_offset`].
    pub offset: i32,
    /// From Xe2 on, a load may go through the cache for constants.
    pub is_constant: bool,
}

impl Lsc {
    /// An access to virtual memory, by 64-bit addresses.
    pub const fn global(op: LscOp, data: DataSize) -> Self {
        Self { addr: AddrSize::A64, ..Self::buffer(op, data, Surface::Flat) }
    }

    /// An access to a buffer surface or to scratch, by 32-bit offsets.
    pub const fn buffer(op: LscOp, data: DataSize, surface: Surface) -> Self {
        // Atomics are done in L3, and must say so.
        let cache = if matches!(op, LscOp::Atomic(_)) { Cache::L3Only } else { Cache::Default };
        Self {
            unit: Sfid::Ugm,
            op,
            surface,
            addr: AddrSize::A32,
            data,
            cache,
            coordinates: 1,
            offset: 0,
            is_constant: false,
        }
    }

    /// An access to shared local memory, by 32-bit offsets.
    pub const fn local(op: LscOp, data: DataSize) -> Self {
        Self { unit: Sfid::Slm, cache: Cache::Default, ..Self::buffer(op, data, Surface::Flat) }
    }

    /// An access to an image, by integer coordinates. Before Xe2, at most SIMD8.
    pub const fn typed(op: LscOp, surface: Surface, coordinates: u8) -> Self {
        Self { unit: Sfid::Tgm, coordinates, ..Self::buffer(op, DataSize::D32, surface) }
    }

    /// With a caching policy.
    pub const fn cached(self, cache: Cache) -> Self {
        Self { cache, ..self }
    }

    /// Whether an extended descriptor has room for this [`Self::offset`].
    pub const fn takes_offset(self, offset: i32) -> bool {
        let bits = match (self.unit, self.surface) {
            (Sfid::Tgm, _) | (_, Surface::IndirectBinding(_)) => return offset == 0,
            (_, Surface::Flat) => 20,
            (_, Surface::Binding(_)) => 12,
            _ => 17,
        };
        offset % 4 == 0 && matches!(offset >> (bits - 1), -1 | 0)
    }

    pub(super) fn bits_beside_address(self) -> u32 {
        let ([low, high], offset) = (STATE_OFFSET, self.offset as u32);
        match self.ex_desc() {
            Descriptor::Address(_) => low.put(offset) | high.put(offset >> STATE_OFFSET_LOW_BITS),
            Descriptor::Imm(_) => 0,
        }
    }

    /// The registers that one component of all lanes fills.
    #[deprecated(note = "use `Message::lengths_on`")]
    pub fn component_registers(self, exec_size: u8) -> u8 {
        registers(exec_size, self.data.register_bytes(), crate::target::NARROW_REGISTER_BYTES)
    }

    pub(super) fn lengths(self, exec_size: u8, register_bytes: u16) -> Lengths {
        let registers = |lanes, bytes| registers(lanes, bytes, register_bytes);
        let lanes =
            |count: u8| count.saturating_mul(registers(exec_size, self.data.register_bytes()));
        let block = |count: u8| registers(count, self.data.register_bytes());
        let (src1, response) = match self.op {
            LscOp::Load(count) => (0, lanes(count)),
            LscOp::Store(count) => (lanes(count), 0),
            LscOp::LoadBlock(count) => (0, block(count)),
            LscOp::StoreBlock(count) => (block(count), 0),
            LscOp::LoadChannels(mask) => (0, lanes(mask.count_ones() as u8)),
            LscOp::StoreChannels(mask) => (lanes(mask.count_ones() as u8), 0),
            LscOp::Atomic(op) => (lanes(op.operands()), lanes(1)),
        };
        let src0 = registers(exec_size, self.addr.bytes()).saturating_mul(self.coordinates);
        Lengths { src0, src1, response }
    }

    pub(super) fn function(self) -> u32 {
        // A length that has no code gets the largest, so that the validator sees the mismatch.
        let vector = |count: u8| {
            VECTOR.put(VECTOR_LENGTHS.iter().position(|&n| n == count).unwrap_or(7) as u32)
        };
        let operation = match self.op {
            LscOp::Load(count) => LOAD | vector(count),
            LscOp::Store(count) => STORE | vector(count),
            LscOp::LoadBlock(count) => LOAD | vector(count) | TRANSPOSE.put(true),
            LscOp::StoreBlock(count) => STORE | vector(count) | TRANSPOSE.put(true),
            LscOp::LoadChannels(mask) => LOAD_CHANNELS | CHANNELS.put(mask),
            LscOp::StoreChannels(mask) => STORE_CHANNELS | CHANNELS.put(mask),
            LscOp::Atomic(op) => op.code(),
        };
        let surface: u32 = match self.surface {
            Surface::Flat => 0,
            Surface::Bindless(_) => 1,
            Surface::State(_) => 2,
            Surface::Binding(_) | Surface::IndirectBinding(_) => 3,
        };
        operation
            | ADDR_SIZE.put(self.addr.code())
            | DATA_SIZE.put(self.data.code())
            | CACHE.put(self.cache.code())
            | CONSTANT_CACHE.put(self.is_constant)
            | SURFACE.put(surface)
    }

    /// That of [`Message::ImageBlock`], on this message's surface.
    pub(super) fn block_function(self, writes: bool) -> u32 {
        SURFACE.put(SURFACE.get(self.function()))
            | if writes { STORE_RECTANGLE } else { LOAD_RECTANGLE }
    }

    pub(super) fn ex_desc(self) -> Descriptor {
        match self.surface {
            Surface::Flat => Descriptor::Imm(FLAT_OFFSET.put(self.offset as u32)),
            Surface::Binding(index) => {
                Descriptor::Imm(EX_BINDING.put(index) | BINDING_OFFSET.put(self.offset as u32))
            }
            Surface::IndirectBinding(dword) | Surface::State(dword) | Surface::Bindless(dword) => {
                Descriptor::Address(dword)
            }
        }
    }
}

pub(super) fn fence_function(scope: FenceScope, flush: Flush) -> u32 {
    FENCE
        | ADDR_SIZE.put(AddrSize::A32.code())
        | FENCE_SCOPE.put(scope.code())
        | FENCE_FLUSH.put(flush.code())
        // Rays are handed on after a local fence, which is Mesa's. The other scopes are IGC's.
        | FENCE_ROUTE_TO_LSC.put(scope == FenceScope::Local)
}

fn surface(facts: &Facts, send: SendOp, desc: u32) -> Option<(Surface, i32)> {
    let [low, high] = STATE_OFFSET;
    let beside = high.get_signed(send.ex_desc_bits) << STATE_OFFSET_LOW_BITS
        | low.get(send.ex_desc_bits) as i32;
    let (surface, offset) = match (SURFACE.get(desc), send.ex_desc) {
        (0, Descriptor::Imm(ex)) => (Surface::Flat, FLAT_OFFSET.get_signed(ex)),
        (1, Descriptor::Address(dword)) => (Surface::Bindless(dword), beside),
        (2, Descriptor::Address(dword)) => (Surface::State(dword), beside),
        (3, Descriptor::Address(dword)) => (Surface::IndirectBinding(dword), beside),
        (3, Descriptor::Imm(ex)) => {
            (Surface::Binding(EX_BINDING.get(ex) as u8), BINDING_OFFSET.get_signed(ex))
        }
        _ => return None,
    };
    (offset == 0 || facts.immediate_offsets).then_some((surface, offset))
}

pub(super) fn decode(facts: &Facts, send: SendOp, desc: u32, exec_size: u8) -> Option<Message> {
    let (unit, register_bytes) = (send.sfid, facts.register_bytes);
    let count = VECTOR_LENGTHS[VECTOR.get(desc) as usize];
    let op = match (OPCODE.get(desc), TRANSPOSE.get(desc) == 1) {
        (FENCE, _) => {
            let scope = FenceScope::from_code(FENCE_SCOPE.get(desc))?;
            let flush = Flush::from_code(FENCE_FLUSH.get(desc))?;
            return Some(Message::Fence { unit, scope, flush });
        }
        (code @ (LOAD_RECTANGLE | STORE_RECTANGLE), _)
            if unit == Sfid::Tgm && !facts.legacy_port =>
        {
            let (surface, writes) = (surface(facts, send, desc)?.0, code == STORE_RECTANGLE);
            let registers = if writes { send.src1_len? } else { Lengths::of(desc, 0).response };
            return Some(Message::ImageBlock { surface, writes, registers });
        }
        (LOAD_RECTANGLE | STORE_RECTANGLE, _) if unit == Sfid::Ugm && facts.rectangles => {
            return Rectangle::decode(send, desc).map(Message::Rectangle);
        }
        (LOAD, false) => LscOp::Load(count),
        (LOAD, true) => LscOp::LoadBlock(count),
        (STORE, false) => LscOp::Store(count),
        (STORE, true) => LscOp::StoreBlock(count),
        (LOAD_CHANNELS, _) => LscOp::LoadChannels(CHANNELS.get(desc) as u8),
        (STORE_CHANNELS, _) => LscOp::StoreChannels(CHANNELS.get(desc) as u8),
        (code, false) if count == 1 => LscOp::Atomic(AtomicOp::from_code(code)?),
        _ => return None,
    };
    let (surface, offset) = surface(facts, send, desc)?;
    let addr = AddrSize::from_code(ADDR_SIZE.get(desc))?;
    let coordinates = match unit {
        Sfid::Tgm => (SRC0_LEN.get(desc) as u8).checked_div(registers(
            exec_size,
            addr.bytes(),
            register_bytes,
        ))?,
        _ => 1,
    };
    let data = DataSize::from_code(DATA_SIZE.get(desc))?;
    let cache = Cache::from_code(CACHE.get(desc))?;
    let is_constant = facts.xe2_encoding && CONSTANT_CACHE.get(desc) == 1;
    Some(Message::Lsc(Lsc {
        unit,
        op,
        surface,
        addr,
        data,
        cache,
        coordinates,
        offset,
        is_constant,
    }))
}
