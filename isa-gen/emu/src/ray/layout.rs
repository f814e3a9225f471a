//! The structures that the hardware reads and writes. Offsets are in bytes.

use crate::Rule;
use crate::memory::{Datum, Memory, read_le, without_extension, write_le};

/// The unit of nodes, of stack sizes and of the pointers in a hit.
pub const LINE: u64 = 64;
pub const ADDRESS_BITS: u32 = 48;

/// A copy of a structure.
#[derive(Clone, Copy)]
pub struct Fields<const BYTES: usize>(pub [u8; BYTES]);

impl<const BYTES: usize> Fields<BYTES> {
    pub fn read(memory: &Memory, address: u64, what: &str) -> Result<Self, Rule> {
        let mut bytes = [0; BYTES];
        let address = without_extension(address);
        let mapping = memory.find(address);
        for (dword, at) in bytes.as_chunks_mut().0.iter_mut().zip((0..).step_by(4)) {
            let bits = mapping.and_then(|it| it.read(address.wrapping_add(at), 4));
            let missing = || Rule::Memory(format!("{what} at {address:#x} is not in memory"));
            *dword = (bits.ok_or_else(missing)? as u32).to_le_bytes();
        }
        Ok(Self(bytes))
    }

    pub fn write(&self, memory: &Memory, address: u64) -> Result<(), Rule> {
        let store =
            |at| memory.store(address.wrapping_add(at as u64), 8, Datum::defined(self.u64(at)));
        (0..BYTES).step_by(8).try_for_each(store)
    }

    pub fn set_u32(&mut self, at: usize, value: u32) {
        write_le(&mut self.0[at..at + 4], value.into());
    }

    pub fn set_u64(&mut self, at: usize, value: u64) {
        write_le(&mut self.0[at..at + 8], value);
    }

    pub fn u32(&self, at: usize) -> u32 {
        read_le(&self.0[at..at + 4]) as u32
    }

    pub fn u64(&self, at: usize) -> u64 {
        read_le(&self.0[at..at + 8])
    }

    pub fn float(&self, at: usize) -> f64 {
        f32::from_bits(self.u32(at)).into()
    }

    pub fn vector(&self, at: usize) -> [f64; 3] {
        [0, 4, 8].map(|axis| self.float(at + axis))
    }

    /// An address, and the 16 bits above it.
    pub fn packed(&self, at: usize) -> (u64, u16) {
        let bits = self.u64(at);
        (bits & ((1 << ADDRESS_BITS) - 1), (bits >> ADDRESS_BITS) as u16)
    }
}

pub mod globals {
    pub const BYTES: usize = 52;
    pub const MEMORY_BASE: usize = 0;
    pub const CALL_STACK_HANDLER: u64 = 8;
    pub const HARDWARE_STACK_LINES: usize = 16;
    pub const STACKS_A_SUBSLICE: usize = 20;
    /// The number of levels, where 0 is the most. On Xe3 the tables' strides lie above it.
    pub const LEVELS: usize = 24;
    pub const MAX_LEVELS: u32 = 8;
    pub const HIT_STRIDE_SHIFT: u32 = 3;
    pub const MISS_STRIDE_SHIFT: u32 = 16;
    pub const STRIDE_MASK: u32 = 0x1fff;
    pub const FLAGS: usize = 28;
    pub const ACCEPTS_EQUAL: u32 = 1;
    /// Before Xe3 these two are software's.
    pub const HIT_TABLE: usize = 32;
    pub const MISS_TABLE: usize = 40;
    /// Software's, like the hot zone. The emulator reads both only to find overflows.
    pub const SOFTWARE_STACK_LINES: usize = 48;
}

pub mod hot_zone {
    pub const BYTES: u64 = 16;
    /// What a caller writes at the start of its callee's frame.
    pub const FRAME_HEADER: u64 = 16;
}

pub mod record {
    pub const ARGUMENTS_MASK: u64 = 7;
    pub const ARGUMENTS_UNIT: u64 = 8;
    pub const SIMD8: u64 = 1 << 4;
    pub const START_MASK: u64 = 0xffff_ffc0;
    pub const HANDLE_BYTES: u64 = 32;
    /// In a hit group's handle, the any-hit or intersection shader follows the closest-hit one.
    pub const CANDIDATE: u64 = 8;
    /// On Xe3: the thread's blocks of 32 registers, less one.
    pub const REGISTERS_SHIFT: u32 = 60;
}

/// Two hits, a ray for each level, and then each level's place in its walk.
pub mod stack {
    pub const COMMITTED_HIT: u64 = 0;
    pub const POTENTIAL_HIT: u64 = 32;
    pub const RAYS: u64 = 64;
    pub const TRAIL_BYTES: usize = 32;
    /// With two levels.
    pub const LINES: u64 = 4;
    /// The synchronous stacks of a dual subslice.
    pub const SYNCHRONOUS: u32 = 2048;
}

pub mod ray {
    pub const ORIGIN: usize = 0;
    pub const DIRECTION: usize = 12;
    pub const T_MIN: usize = 24;
    pub const T_MAX: usize = 28;
    pub const ROOT_AND_FLAGS: usize = 32;
    pub const HIT_RECORDS_AND_STRIDE: usize = 40;
    pub const MISS_RECORD_AND_MULTIPLIER: usize = 48;
    pub const INSTANCE_AND_MASK: usize = 56;

    pub const WIDE_ROOT: usize = 32;
    pub const WIDE_INSTANCE: usize = 40;
    pub const WIDE_FLAGS_AND_MASK: usize = 48;
    pub const WIDE_HIT_GROUP: usize = 52;
    pub const WIDE_MISS_AND_MULTIPLIER: usize = 56;

    pub const OPAQUE: u16 = 0x1;
    pub const NON_OPAQUE: u16 = 0x2;
    pub const TERMINATE_ON_FIRST_HIT: u16 = 0x4;
    pub const SKIP_CLOSEST_HIT: u16 = 0x8;
    pub const CULL_BACK: u16 = 0x10;
    pub const CULL_FRONT: u16 = 0x20;
    pub const CULL_OPAQUE: u16 = 0x40;
    pub const CULL_NON_OPAQUE: u16 = 0x80;
    pub const SKIP_TRIANGLES: u16 = 0x100;
    pub const SKIP_BOXES: u16 = 0x200;
}

pub mod hit {
    pub const T: usize = 0;
    pub const BARYCENTRICS: usize = 4;
    pub const FLAGS: usize = 12;
    pub const LEAF: usize = 16;
    pub const INSTANCE: usize = 24;

    pub const VALID: u32 = 1 << 16;
    pub const LEAF_TYPE_SHIFT: u32 = 17;
    pub const LEAF_INDEX_SHIFT: u32 = 20;
    pub const LEVEL_SHIFT: u32 = 24;
    /// For a box, it says that the geometry is opaque.
    pub const FRONT_FACE_SHIFT: u32 = 27;
    pub const DONE: u32 = 1 << 28;
    /// Above each leaf's line is half of the hit record's address, counted in this unit.
    pub const RECORD_UNIT: u64 = 16;
    pub const LEAF_BITS: u32 = 42;
    /// On Xe3 the record's number fills the byte above each weight, and the bits below each leaf.
    pub const WEIGHT_BITS: u32 = 24;
}

pub mod node {
    pub const ORIGIN: usize = 0;
    pub const FIRST_CHILD: usize = 12;
    pub const TYPE: usize = 16;
    pub const EXPONENTS: usize = 18;
    pub const MASK: usize = 21;
    /// For each child, its type or else its first box, above two bits of size.
    pub const CHILDREN: usize = 22;
    /// For each axis, the children's lower bounds and then their upper ones, in 256ths.
    pub const BOUNDS: usize = 28;
    pub const WIDTH: usize = 6;

    /// As a node's own type, it says that each child has its own.
    pub const INTERNAL: u8 = 0;
    pub const INSTANCE: u8 = 1;
    pub const BOXES: u8 = 3;
    pub const QUAD: u8 = 4;
}

/// Each kind of leaf starts with an index under a mask.
pub mod leaf {
    pub const INDEX_MASK: u32 = 0xff_ffff;
    pub const MASK: usize = 3;
    pub const GEOMETRY: usize = 4;
    pub const IGNORES_CULLED_OPACITY: u32 = 1 << 29;
    pub const OPAQUE: u32 = 1 << 30;
}

pub mod boxes {
    /// How many the leaf holds, under a bit for each that ends a list.
    pub const COUNT: usize = 8;
    pub const COUNT_MASK: u32 = 0xf;
    pub const LAST_SHIFT: u32 = 19;
    pub const MOST: u32 = 13;
}

pub mod quad {
    /// The second triangle: its distance in primitives from the first, then its three corners.
    pub const SECOND: usize = 12;
    pub const CORNERS_SHIFT: u32 = 16;
    pub const LAST: u32 = 1 << 22;
    pub const VERTICES: usize = 16;
}

pub mod instance {
    pub const HIT_GROUP_OFFSET: usize = 4;
    pub const ROOT_AND_FLAGS: usize = 8;
    pub const WIDE_HIT_GROUP_OFFSET: usize = 0;
    pub const WIDE_FLAGS: usize = 4;
    pub const WORLD_TO_OBJECT: usize = 16;
    pub const WORLD_TO_OBJECT_TRANSLATION: usize = 116;

    pub const CULL_DISABLE: u16 = 1;
    pub const FLIP_FACING: u16 = 2;
    pub const OPAQUE: u16 = 4;
    pub const NON_OPAQUE: u16 = 8;
}
