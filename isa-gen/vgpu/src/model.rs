//! The part that stands for each family.

use genlift_asm::Target;

pub const VENDOR_ID: u16 = 0x8086;
pub const EUS_PER_SUBSLICE: u16 = 16;
/// Of the host's memory and of a card's own. Pages cost nothing until they are touched.
pub const MEMORY_BYTES: u64 = 4 << 30;
/// An EU has at least this many.
const THREADS_PER_EU: u32 = 7;

#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub target: Target,
    pub device_id: u16,
    pub revision: u8,
    pub subslices: u16,
    /// It has memory of its own.
    pub is_discrete: bool,
    pub has_compute_engine: bool,
}

const MODELS: [Model; 2] = [
    // Arc A770.
    Model {
        target: Target::Dg2,
        device_id: 0x56A0,
        revision: 8,
        subslices: 32,
        is_discrete: true,
        has_compute_engine: true,
    },
    // Iris Xe.
    Model {
        target: Target::Tgl,
        device_id: 0x9A49,
        revision: 1,
        subslices: 6,
        is_discrete: false,
        has_compute_engine: false,
    },
];

impl Model {
    pub fn named(name: &str) -> Option<Self> {
        MODELS.into_iter().find(|model| model.target.facts().name.eq_ignore_ascii_case(name))
    }

    pub fn threads(self) -> u32 {
        u32::from(self.subslices * EUS_PER_SUBSLICE) * THREADS_PER_EU
    }
}
