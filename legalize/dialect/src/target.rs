//! The GPUs that genlift compiles for, and what each can do.

use crate::named_enum;
use genlift_asm::Facts;
use target_lexicon::{
    Architecture, BinaryFormat, CustomVendor, Environment, OperatingSystem, Triple, Vendor,
};

named_enum! {
    /// A GPU family.
    #[derive(Default)]
    #[non_exhaustive]
    Target {
        /// Arc A-series (Alchemist, Xe-HPG).
        #[default]
        Dg2 = "dg2",
        /// Xe-LP: Tiger, Rocket, Alder and Raptor Lake, Alder Lake-N and DG1.
        Tgl = "tgl",
        /// Xe-LPG: Meteor Lake, and Arrow Lake S and U.
        Mtl = "mtl",
        /// Xe-LPG+: Arrow Lake H.
        ArlH = "arl-h",
        /// Arc B-series (Battlemage, Xe2-HPG).
        Bmg = "bmg",
        /// Xe2-LPG: Lunar Lake.
        Lnl = "lnl",
        /// Xe3: Panther Lake.
        Ptl = "ptl",
    }
}

/// What the passes need to know about a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// 64-bit integer atomics on storage buffers. Global memory always has them.
    pub buffer_atomics_64: bool,
    /// 64-bit integer atomics on local memory.
    pub local_atomics_64: bool,
    /// An atomic `f32` sum on global memory and storage buffers.
    pub global_atomic_fadd: bool,
    /// A block store at any dword.
    pub block_stores: bool,
    /// The sampler takes gradients on only two axes, in shorter messages.
    pub short_gradients: bool,
    /// One message compares, takes gradients and clamps the level.
    pub clamped_compare_gradients: bool,
    /// A sample with gradients can have other offsets in each lane.
    pub lane_offsets: bool,
    /// It adds, multiplies, compares and converts `f64`.
    pub doubles: bool,
    /// It shifts 64-bit integers.
    pub long_integers: bool,
    /// A thread is told its number in its group.
    pub thread_numbers: bool,
    /// Bindless threads and a traversal unit.
    pub ray_tracing: bool,
    /// Rays, hits and instances have Xe3's layout.
    pub wide_rays: bool,
    /// A message adds a constant to its addresses.
    pub immediate_offsets: bool,
    /// The most local memory that a work-group can have, in bytes.
    pub max_local_bytes: u32,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// The most hardware threads in a group.
    pub max_group_threads: u32,
    /// The most scratch memory for one thread, in bytes: its lanes' stack slots and its spills.
    pub max_scratch_bytes: u32,
    /// The dwords in a register: the fewest lanes of a thread, and the columns of a matrix engine.
    pub register_lanes: u32,
    /// It has a matrix engine.
    pub matrix_engine: bool,
    /// That multiplies tf32.
    pub tf32: bool,
    /// A message moves a rectangle of global memory.
    pub rectangles: bool,
}

impl Target {
    /// Its row in the assembler's table of GPUs.
    pub const fn instruction_set(self) -> genlift_asm::Target {
        match self {
            Self::Dg2 => genlift_asm::Target::Dg2,
            Self::Tgl => genlift_asm::Target::Tgl,
            Self::Mtl => genlift_asm::Target::Mtl,
            Self::ArlH => genlift_asm::Target::ArlH,
            Self::Bmg => genlift_asm::Target::Bmg,
            Self::Lnl => genlift_asm::Target::Lnl,
            Self::Ptl => genlift_asm::Target::Ptl,
        }
    }

    /// The first target whose row passes `test`.
    pub fn find(test: impl Fn(&Facts) -> bool) -> Option<Self> {
        Self::ALL.iter().copied().find(|target| test(target.instruction_set().facts()))
    }

    /// The names of other GPUs that run this target's code.
    pub fn aliases(self) -> &'static [&'static str] {
        self.instruction_set().facts().aliases
    }

    /// The target of this name or alias, in any letter case.
    pub fn lookup(name: &str) -> Option<Self> {
        let is_name = |own: &str| own.eq_ignore_ascii_case(name);
        Self::find(|facts| is_name(facts.name) || facts.aliases.iter().copied().any(is_name))
    }

    /// The fewest lanes that a thread can have.
    pub fn narrowest_simd(self) -> u32 {
        self.instruction_set().facts().register_lanes().into()
    }

    /// What the target can do.
    pub fn capabilities(self) -> Capabilities {
        let facts = self.instruction_set().facts();
        Capabilities {
            buffer_atomics_64: facts.lsc,
            local_atomics_64: false,
            global_atomic_fadd: facts.lsc,
            block_stores: facts.lsc,
            short_gradients: facts.short_sample_d,
            clamped_compare_gradients: facts.more_gradient_messages,
            long_integers: facts.long_integers,
            lane_offsets: facts.more_gradient_messages,
            doubles: !matches!(facts.doubles, genlift_asm::Doubles::Absent),
            thread_numbers: facts.thread_numbers,
            ray_tracing: facts.ray_tracing,
            wide_rays: facts.wide_rays,
            immediate_offsets: facts.immediate_offsets,
            max_local_bytes: facts.max_local_bytes,
            max_group_size: facts.max_group_size,
            max_group_threads: facts.max_group_threads,
            max_scratch_bytes: facts.max_scratch_bytes,
            register_lanes: self.narrowest_simd(),
            matrix_engine: facts.matrix_engine,
            tf32: facts.more_matrix_types,
            rectangles: facts.rectangles,
        }
    }

    /// The target as a triple. target-lexicon has no Intel GPU architecture, so the vendor names it.
    ///
    /// ```
    /// assert_eq!(genlift_dialect::Target::Tgl.triple().vendor.as_str(), "intel_tgl");
    /// ```
    pub fn triple(self) -> Triple {
        let vendor = match self {
            Self::Dg2 => "intel_dg2",
            Self::Tgl => "intel_tgl",
            Self::Mtl => "intel_mtl",
            Self::ArlH => "intel_arl_h",
            Self::Bmg => "intel_bmg",
            Self::Lnl => "intel_lnl",
            Self::Ptl => "intel_ptl",
        };
        Triple {
            architecture: Architecture::Unknown,
            vendor: Vendor::Custom(CustomVendor::Static(vendor)),
            operating_system: OperatingSystem::Unknown,
            environment: Environment::Unknown,
            binary_format: BinaryFormat::Elf,
        }
    }
}
