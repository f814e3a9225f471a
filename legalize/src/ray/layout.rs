//! Byte offsets in the structures of a launch. `docs/ray-tracing.md` says which the hardware fixes.

/// The unit of stack sizes, and of the pointers in a hit.
pub(super) const LINE_SHIFT: i64 = 6;
/// A table's address has this many bits, under its stride.
pub(super) const ADDRESS_BITS: i64 = 48;

pub(super) mod globals {
    pub const MEMORY_BASE: u32 = 0;
    /// The lines of a hardware stack, then the number of stacks in a subslice.
    pub const STACK_SIZES: u32 = 16;
    pub const HIT_AND_MISS_TABLES: u32 = 32;
    pub const SOFTWARE_STACK_LINES: u32 = 48;
    pub const LAUNCH_SIZE: u32 = 52;
    pub const CALLABLE_TABLE: u32 = 64;
    /// It has a record for each kernel of the pipeline.
    pub const RESUME_TABLE: u32 = 72;
    pub const RECORD_BYTES: i64 = 8;
    /// One more than the highest number of a dual subslice.
    pub const SUBSLICE_IDS: i64 = 32;
}

pub(super) mod hot_zone {
    pub const FRAME_OFFSET: u32 = 0;
    pub const LAUNCH_ID: u32 = 4;
    pub const BYTES: i64 = 16;
}

/// A caller writes the header of its callee's frame.
pub(super) mod frame {
    pub const RESUME_RECORD: u32 = 0;
    pub const PAYLOAD: u32 = 8;
    pub const HEADER_BYTES: u32 = 16;
    pub const ALIGN: u32 = 16;
}

pub(super) mod ray {
    pub const WORLD: u32 = 64;
    pub const OBJECT: u32 = 128;
    pub const DIRECTION: u32 = 12;
    pub const T_MIN: u32 = 24;
    pub const T_MAX: u32 = 28;
    /// The world ray is in no instance, so its pointer to one can keep the flags.
    pub const KEPT_FLAGS: u32 = 56;
    pub const MASK_DWORD: u32 = 60;
    pub const MULTIPLIER_SHIFT: i64 = 8;
}

/// The committed hit, which starts the hardware stack.
pub(super) mod hit {
    pub const T: u32 = 0;
    pub const BARYCENTRICS: u32 = 4;
    /// The primitive's distance from its leaf's first, under the flags.
    pub const FLAGS: u32 = 12;
    pub const FRONT_FACE_SHIFT: i64 = 27;
    pub const TRIANGLE_LEAF: u32 = 16;
    pub const INSTANCE_LEAF: u32 = 24;
    pub const LEAF_BITS: i64 = 42;
    pub const BACK_FACE_KIND: i64 = 0xff;
}

pub(super) mod triangle {
    pub const GEOMETRY: u32 = 4;
    pub const GEOMETRY_MASK: i64 = (1 << 29) - 1;
    pub const FIRST_PRIMITIVE: u32 = 8;
}

pub(super) mod instance {
    pub const CUSTOM_INDEX: u32 = 72;
    pub const INDEX: u32 = 76;
    /// Each matrix's first three columns, and its last, which lies after the other's three.
    pub const WORLD_TO_OBJECT: [u32; 2] = [16, 116];
    pub const OBJECT_TO_WORLD: [u32; 2] = [80, 52];
}
