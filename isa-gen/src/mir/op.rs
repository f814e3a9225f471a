//! What an instruction does, and what that orders it with.

use genlift_asm::message::{LegacyOp, Lsc, Rectangle, SampleOp};
use genlift_asm::{Alu, Dpas, MathFn};
use genlift_dialect::{Fence, GroupOp, Section};

/// Which 32 bits of a 64-bit value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Alu(Alu),
    Bfn(u8),
    Math(MathFn),
    /// Arithmetic in which each 64-bit value is a tuple of its halves.
    Wide(Alu),
    /// The upper half of a product.
    MulHigh,
    /// Writes part of each dword. The rest is the third source's, whose register it tries to share.
    Update(Alu),
    /// Sets the flag of every lane from a uniform mask.
    SetFlag,
    /// The sources are the addresses and the data.
    Send(Lsc),
    /// A load for the thread from a constant place in a buffer, which is harmless if no lane wants it.
    FixedLoad(Lsc),
    /// Moves so many whole values. The sources are the address, the data, and the address's upper half.
    Block(Lsc),
    /// The sources are a uniform header and the data.
    Rectangle(Rectangle),
    /// The sources are the tuples of C, B and A. Its result tries to share the registers of C.
    Product(Dpas),
    /// As the dialect's, of parts that have the source's type.
    Slice {
        lanes: u8,
        part: u8,
    },
    /// Packs every lane's low word or byte into this part of a register. The rest is the third
    /// source's, whose register it tries to share.
    Join {
        part: u8,
    },
    /// Stores each lane's dword in this slot of scratch memory.
    Spill(u32),
    Fill(u32),
    /// The sources are the one or two payloads.
    Sample(Sampling, ImageMessage),
    /// The sources are the coordinates and then the values, cut in two as the target wants.
    Typed(LegacyOp, ImageMessage),
    /// The sources are the byte in the row, the row, and for a write the dwords.
    ImageBlock(ImageBlock, u8),
    Clock(Half),
    /// The size of the buffer at this binding table index.
    BufferSize(u8),
    Fence(Fence),
    Barrier,
    /// The active lanes in which the source is not zero.
    Ballot,
    /// The first source in the lane that the second names.
    Shuffle,
    Scan(GroupOp, Scan),
    DataAddress(Section, Half),
    /// The source is each lane's request.
    TraceRay,
    /// The sources are each lane's request, and the halves of the globals' address.
    TraceQuery,
    /// The number of the synchronous stack of the thread's first lane.
    FirstSyncStack,
    /// The source is the records' addresses. With none, it releases the stack ids.
    Spawn,
    /// The number of the dual subslice that runs the thread.
    Subslice,
    LaneIndex,
    LaneCount,
    /// Where each lane's stack slots start in scratch memory.
    PrivateBase,
    /// Runs a subroutine, which changes the first so many per-lane registers.
    Call {
        subroutine: u16,
        registers: u16,
    },
    /// Writes this value of the area through which arguments and results go.
    Pass(u8),
    Take(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageMessage {
    pub binding: u8,
    /// The parameters of a sample, or the coordinates of a typed access.
    pub parameters: u8,
    pub channels: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ImageBlock {
    Read { rows: u8 },
    Write { lane_bytes: u8 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sampling {
    pub op: SampleOp,
    pub sampler: u8,
    /// The header's options, if it needs one.
    pub header: Option<u32>,
    /// The message serves only one register of lanes.
    pub is_narrow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scan {
    Inclusive,
    Exclusive,
    Total,
}

/// Parts of memory that never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    Local,
    Private,
    Spills,
}

impl Memory {
    pub const ALL: [Self; 4] = [Self::Device, Self::Local, Self::Private, Self::Spills];
}

/// What keeps an instruction in its place, beside its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// It is pure, or reads what nothing writes.
    Free,
    Reads(Memory),
    Writes(Memory),
    /// No access to writable memory crosses it.
    Fence,
}

impl Op {
    /// Whether its result is its third source, but for a part.
    pub fn updates(self) -> bool {
        matches!(self, Self::Update(_) | Self::Join { .. })
    }

    /// Whether it reads or writes memory through a message.
    pub fn is_message(self) -> bool {
        use Op::*;
        matches!(
            self,
            Send(_)
                | FixedLoad(_)
                | Block(_)
                | Rectangle(_)
                | Spill(_)
                | Fill(_)
                | Sample(..)
                | Typed(..)
                | ImageBlock(..)
        )
    }
}
