//! The part that stands for each family.

use genlift_asm::Target;

pub const VENDOR_ID: u16 = 0x8086;
/// Of the host's memory and of a card's own. Pages cost nothing until they are touched.
pub const MEMORY_BYTES: u64 = 4 << 30;
/// The dwords of all the registers of one number in a subslice: each EU has one.
const SUBSLICE_LANES: u16 = 128;
const RENDER_CLASS: u16 = 0;
const COMPUTE_CLASS: u16 = 4;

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

const MODELS: [Model; 7] = [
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
    // Core Ultra 7 155H.
    Model {
        target: Target::Mtl,
        device_id: 0x7D55,
        revision: 8,
        subslices: 8,
        is_discrete: false,
        has_compute_engine: true,
    },
    // Core Ultra 7 255H.
    Model {
        target: Target::ArlH,
        device_id: 0x7D51,
        revision: 3,
        subslices: 8,
        is_discrete: false,
        has_compute_engine: true,
    },
    // Arc B580.
    Model {
        target: Target::Bmg,
        device_id: 0xE20B,
        revision: 0,
        subslices: 20,
        is_discrete: true,
        has_compute_engine: true,
    },
    // Core Ultra 7 258V.
    Model {
        target: Target::Lnl,
        device_id: 0x64A0,
        revision: 4,
        subslices: 8,
        is_discrete: false,
        has_compute_engine: true,
    },
    // Core Ultra X7 358H.
    Model {
        target: Target::Ptl,
        device_id: 0xB080,
        revision: 4,
        subslices: 12,
        is_discrete: false,
        has_compute_engine: true,
    },
];

impl Model {
    pub fn named(name: &str) -> Option<Self> {
        // Its driver takes it for another product than Meteor Lake, whose code it runs.
        if name.eq_ignore_ascii_case("arl-s") {
            return Some(Self { device_id: 0x7D67, revision: 6, ..Self::named("mtl")? });
        }
        MODELS.into_iter().find(|model| model.target.facts().name.eq_ignore_ascii_case(name))
    }

    /// Linux drives it with xe, and not i915.
    pub fn has_xe_driver(self) -> bool {
        self.target.facts().xe2_encoding
    }

    pub fn eus_per_subslice(self) -> u16 {
        SUBSLICE_LANES / u16::from(self.target.facts().register_lanes())
    }

    pub fn threads(self) -> u32 {
        u32::from(self.subslices * self.eus_per_subslice())
            * u32::from(self.target.facts().eu_threads)
    }

    /// No copy engine is listed, so drivers copy with kernels.
    pub fn engine_classes(self) -> impl Iterator<Item = u16> {
        [RENDER_CLASS].into_iter().chain(self.has_compute_engine.then_some(COMPUTE_CLASS))
    }
}
