//! Byte offsets in the structures of a launch. `docs/ray-tracing.md` says which the hardware fixes.

/// The unit of stack sizes, and of the pointers in a hit.
pub(super) const LINE_SHIFT: i64 = 6;
/// A table's address has this many bits, under its stride.
pub(super) const ADDRESS_BITS: i64 = 48;

pub(super) mod globals {
    pub const MEMORY_BASE: u32 = 0;
    /// The lines of a hardware stack, then the number of stacks in a subslice.
    pub const STACK_SIZES: u32 = 16;
    /// Three bits, in which 0 is the most.
    pub const LEVELS: u32 = 24;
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

/// A hit group's handle has three records, and its data follows.
pub(super) mod handle {
    pub const BYTES: i64 = 32;
    /// The any-hit shader that an intersection stage calls.
    pub const ANY_HIT_OF_BOXES: i64 = 16;
}

/// The hardware's stack: two hits, a ray for each level, and then each level's place in its walk.
pub(super) mod stack {
    pub const COMMITTED: u32 = 0;
    pub const CANDIDATE: u32 = 32;
    pub const HIT_SHIFT: i64 = 5;
    pub const RAYS: u32 = 64;
    pub const RAY_BYTES: u32 = 64;
    pub const WALK_BYTES: u32 = 32;
    /// After a pipeline's two levels, what intersection stages have reported for each hit.
    pub const ATTRIBUTES: u32 = 256;
    /// Where the structures of Intel's builder, and genlift's, have their root.
    pub const ROOT: i64 = 128;
}

/// What a trace message says for each lane, above the level.
pub(super) mod control {
    pub const START: i64 = 0;
    pub const ENTER: i64 = 1 << 8;
    pub const COMMIT: i64 = 2 << 8;
    pub const SKIP: i64 = 3 << 8;
    pub const LEVEL_MASK: i64 = 7;
}

pub(super) mod ray {
    pub const DIRECTION: u32 = 12;
    pub const T_MIN: u32 = 24;
    pub const T_MAX: u32 = 28;
    /// The dwords whose upper halves have the flags and the mask.
    pub const FLAGS: u32 = 36;
    pub const MASK: u32 = 60;
    /// On Xe3 the flags, under the mask.
    pub const WIDE_FLAGS: u32 = 48;
    pub const MULTIPLIER_SHIFT: i64 = 8;

    pub const ENDS_AT_FIRST_HIT: i64 = 0x4;
    pub const SKIPS_CLOSEST_HIT: i64 = 0x8;
}

pub(super) mod hit {
    pub const T: u32 = 0;
    pub const WEIGHTS: u32 = 4;
    /// On Xe3 a weight is a fraction of this, under a byte that belongs to the hardware.
    pub const WIDE_ONE: i64 = 0xff_ffff;
    /// The primitive's distance from its leaf's first, under the flags.
    pub const FLAGS: u32 = 12;
    pub const DISTANCE_MASK: i64 = 0xffff;
    pub const WIDE_DISTANCE_MASK: i64 = 0x1f;
    pub const VALID: i64 = 1 << 16;
    /// The type of a leaf of boxes has this bit, and that of a quad lacks it.
    pub const BOX: i64 = 1 << 17;
    pub const INDEX_SHIFT: i64 = 20;
    pub const INDEX_MASK: i64 = 0xf;
    pub const LEVEL_SHIFT: i64 = 24;
    /// For a box, it says that the geometry is opaque.
    pub const FRONT: i64 = 1 << 27;
    pub const DONE: i64 = 1 << 28;
    pub const LEAF: u32 = 16;
    pub const INSTANCE_LEAF: u32 = 24;
    pub const LEAF_BITS: i64 = 42;
    pub const FRONT_FACE_KIND: i64 = 0xfe;
    pub const BACK_FACE_KIND: i64 = 0xff;
}

pub(super) mod leaf {
    pub const INDEX_MASK: i64 = 0xff_ffff;
    pub const GEOMETRY: u32 = 4;
    pub const FIRST_TRIANGLE: i64 = 8;
    /// Two bits for each corner of the second triangle.
    pub const CORNERS: u32 = 12;
    pub const CORNERS_SHIFT: i64 = 16;
    pub const VERTICES: i64 = 16;
    pub const BOXES: i64 = 12;
}

pub(super) mod instance {
    pub const HIT_OFFSET: u32 = 4;
    pub const WIDE_HIT_OFFSET: u32 = 0;
    pub const CUSTOM_INDEX: u32 = 72;
    pub const INDEX: u32 = 76;
    /// Each matrix's first three columns, and its last, which lies after the other's three.
    pub const WORLD_TO_OBJECT: [u32; 2] = [16, 116];
    pub const OBJECT_TO_WORLD: [u32; 2] = [80, 52];
}
