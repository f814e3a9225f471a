//! Typed messages, and their descriptors.

mod legacy;
mod lsc;
mod rectangle;
mod sampler;

pub use legacy::{Legacy, LegacyOp};
pub use lsc::{AddrSize, AtomicOp, Cache, DataSize, FenceScope, Flush, Lsc, LscOp, Surface};
pub use rectangle::{Rectangle, RectangleHeader, RectangleOp};
pub use sampler::{Sample, SampleOp, SamplerHeader};

use crate::{Descriptor, SendOp, Sfid, Target};

/// A bit field of a descriptor.
#[derive(Clone, Copy)]
struct Bits(u32, u32);

impl Bits {
    const fn mask(self) -> u32 {
        u32::MAX >> (31 - (self.0 - self.1))
    }

    const fn get(self, desc: u32) -> u32 {
        desc >> self.1 & self.mask()
    }

    const fn get_signed(self, desc: u32) -> i32 {
        (desc << (31 - self.0)) as i32 >> (31 - self.0 + self.1)
    }

    fn put(self, value: impl Into<u32>) -> u32 {
        (value.into() & self.mask()) << self.1
    }
}

const SRC0_LEN: Bits = Bits(28, 25);
const RESPONSE_LEN: Bits = Bits(24, 20);
const HEADER: Bits = Bits(19, 19);
const BINDING: Bits = Bits(7, 0);
const GATEWAY_FUNCTION: Bits = Bits(2, 0);
const GATEWAY_BARRIER: u32 = 4;
const END_OF_THREAD: u32 = 0x10;
/// The sampler's message type 31, in SIMD mode 3, with a header.
const FLUSH_SAMPLER: u32 = 0xFF000;
const FUNCTION: Bits = Bits(19, 0);
const RAY_SIMD16: Bits = Bits(8, 8);
const RAY_TYPE: Bits = Bits(17, 14);

/// The sizes of a message, in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lengths {
    /// The first payload.
    pub src0: u8,
    /// The second payload.
    pub src1: u8,
    /// The response.
    pub response: u8,
}

impl Lengths {
    /// The lengths that a descriptor states, with that of the second payload.
    pub const fn of(desc: u32, src1: u8) -> Self {
        // No response has 31 registers, so that number stands for the largest rectangle.
        let response = match RESPONSE_LEN.get(desc) {
            length if length == RESPONSE_LEN.mask() => Rectangle::MAX_REGISTERS,
            length => length as u8,
        };
        Self { src0: SRC0_LEN.get(desc) as u8, src1, response }
    }
}

/// The registers that `lanes` values of `bytes` each fill.
fn registers(lanes: u8, bytes: u8, register_bytes: u16) -> u8 {
    u8::try_from((u16::from(lanes) * u16::from(bytes)).div_ceil(register_bytes)).unwrap_or(u8::MAX)
}

/// What a `send` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Message {
    /// A load, store or atomic through the load/store cache.
    Lsc(Lsc),
    /// Orders earlier accesses through one unit of the load/store cache. The payload is any one
    /// register, and the response, which holds nothing, arrives when they are done.
    Fence {
        /// [`Sfid::Ugm`], [`Sfid::Slm`] or [`Sfid::Tgm`].
        unit: Sfid,
        /// Who must see them.
        scope: FenceScope,
        /// What happens to the cache.
        flush: Flush,
    },
    /// A message to the legacy data port.
    Legacy(Legacy),
    /// A message to the sampler.
    Sample(Sample),
    /// Signals the work-group's barrier; `sync.bar` then waits for it.
    Barrier,
    /// Ends the thread. The payload is a copy of `r0`, in `r112` or above.
    EndOfThread,
    /// Spawns a bindless shader for each lane, or releases stack ids.
    BindlessSpawn,
    /// Hands rays to the traversal unit.
    TraceRay,
    /// Empties the sampler's cache, which does not see writes. The payload is `r0`, and the
    /// response holds nothing.
    FlushSampler,
    /// From Xe2 on, moves a rectangle of an image's bytes. Dwords 5 and 6 of the payload are its
    /// place, and bytes 28 and 29 its width and its height, less one.
    ImageBlock {
        /// The image.
        surface: Surface,
        /// Otherwise it reads.
        writes: bool,
        /// Those that the rectangle fills.
        registers: u8,
    },
    /// From Xe2 on, moves rectangles of global memory.
    Rectangle(Rectangle),
}

impl Message {
    /// Its sizes in registers of 32 bytes.
    #[deprecated(note = "use `Message::lengths_on`")]
    pub fn lengths(self, exec_size: u8) -> Lengths {
        self.lengths_on(Target::Dg2, exec_size)
    }

    /// Its sizes at an execution size, if a response is asked for.
    pub fn lengths_on(self, target: Target, exec_size: u8) -> Lengths {
        let size = target.facts().register_bytes;
        let (src0, src1, response) = match self {
            Self::Lsc(lsc) => return lsc.lengths(exec_size, size),
            Self::Legacy(legacy) => return legacy.lengths(exec_size),
            Self::Sample(sample) => return sample.lengths(exec_size, size),
            Self::Rectangle(rectangle) => return rectangle.lengths(),
            Self::Fence { .. } | Self::FlushSampler => (1, 0, 1),
            Self::ImageBlock { writes: true, registers, .. } => (1, registers, 0),
            Self::ImageBlock { registers, .. } => (1, 0, registers),
            Self::Barrier | Self::EndOfThread => (1, 0, 0),
            Self::BindlessSpawn => (2, registers(exec_size, 8, size), 0),
            Self::TraceRay => (1, registers(exec_size, 4, size), 1),
        };
        Lengths { src0, src1, response }
    }

    /// Its descriptors.
    pub fn encode(self, target: Target, exec_size: u8, wants_response: bool) -> SendOp {
        let none = Descriptor::Imm(0);
        let simd16 = RAY_SIMD16.put(exec_size > 8);
        let (sfid, function, ex_desc) = match self {
            Self::Lsc(lsc) => (lsc.unit, lsc.function(), lsc.ex_desc()),
            Self::Fence { unit, scope, flush } => (unit, lsc::fence_function(scope, flush), none),
            Self::Legacy(legacy) => {
                let (sfid, function) = legacy.function(exec_size, wants_response);
                (sfid, function, none)
            }
            Self::Sample(sample) => {
                (Sfid::Sampler, sample.function(exec_size, target.facts().register_bytes), none)
            }
            Self::ImageBlock { surface, writes, .. } => {
                let typed = Lsc::typed(LscOp::Load(1), surface, 1);
                (Sfid::Tgm, typed.block_function(writes), typed.ex_desc())
            }
            Self::Rectangle(it) => (Sfid::Ugm, it.function(), it.ex_desc()),
            Self::FlushSampler => (Sfid::Sampler, FLUSH_SAMPLER, none),
            Self::Barrier => (Sfid::Gateway, GATEWAY_BARRIER, none),
            Self::EndOfThread if target.facts().gateway_eot => (Sfid::Gateway, END_OF_THREAD, none),
            Self::EndOfThread => (Sfid::Spawner, END_OF_THREAD, none),
            Self::BindlessSpawn => (Sfid::Spawner, RAY_TYPE.put(1u32) | simd16, none),
            Self::TraceRay => (Sfid::RayTracing, simd16, none),
        };
        let lengths = self.lengths_on(target, exec_size);
        let response = if wants_response { lengths.response } else { 0 };
        // Too long a message stays too long, for the validator to see.
        let clamped = |field: Bits, length: u8| field.put(field.mask().min(length.into()));
        let desc = function | clamped(SRC0_LEN, lengths.src0) | clamped(RESPONSE_LEN, response);
        SendOp {
            src1_len: Some(lengths.src1),
            eot: self == Self::EndOfThread,
            ex_desc_bits: if let Self::Lsc(lsc) = self { lsc.bits_beside_address() } else { 0 },
            ..SendOp::new(sfid, Descriptor::Imm(desc), ex_desc)
        }
    }

    /// The message that a `send` holds, if it is a known one with an immediate descriptor.
    pub fn decode(target: Target, send: SendOp, exec_size: u8) -> Option<Self> {
        let Descriptor::Imm(desc) = send.desc else { return None };
        let facts = target.facts();
        match send.sfid {
            Sfid::Ugm | Sfid::Slm | Sfid::Tgm if facts.lsc => {
                lsc::decode(facts, send, desc, exec_size)
            }
            Sfid::DataCache0 | Sfid::DataCache1 | Sfid::ConstantCache if facts.legacy_port => {
                Legacy::decode(send.sfid, desc, send.src1_len.unwrap_or(0)).map(Self::Legacy)
            }
            Sfid::Sampler if FUNCTION.get(desc) == FLUSH_SAMPLER => Some(Self::FlushSampler),
            Sfid::Sampler => Sample::decode(facts, desc, send.src1_len?).map(Self::Sample),
            Sfid::Gateway => match GATEWAY_FUNCTION.get(desc) {
                GATEWAY_BARRIER => Some(Self::Barrier),
                0 if send.eot && facts.gateway_eot => Some(Self::EndOfThread),
                _ => None,
            },
            Sfid::Spawner if !facts.gateway_eot => send.eot.then_some(Self::EndOfThread),
            Sfid::Spawner if RAY_TYPE.get(desc) == 1 => Some(Self::BindlessSpawn),
            Sfid::RayTracing if facts.ray_tracing && RAY_TYPE.get(desc) == 0 => {
                Some(Self::TraceRay)
            }
            _ => None,
        }
    }
}
