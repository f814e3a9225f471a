//! The one table of GPUs. Every other crate reads its facts from here.

use crate::{Base, Operand, Type};
use Workaround::*;
use std::ops::RangeInclusive;

/// Bytes in a general register of DG2 or Tiger Lake.
#[deprecated(note = "use `Facts::register_bytes`")]
pub const GRF_BYTES: u16 = 32;
/// General registers in a thread of DG2 or Tiger Lake, by default.
#[deprecated(note = "use `Mode::registers`")]
pub const GRF_COUNT: u16 = 128;

/// The register size of the released forms that take no target and of every GPU that has the legacy
/// data port. An operand counts the accumulators in this size on every target.
pub(crate) const NARROW_REGISTER_BYTES: u16 = 32;

/// An EU shares so many registers among its threads, of which it has so many by default.
const EU_REGISTERS: u32 = 1024;
const EU_THREADS: u32 = 8;
pub(crate) const MAX_TOKENS: u8 = 32;

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Xe-HPG: Arc A-series, production steppings.
    Dg2,
    /// Xe-LP: Tiger, Rocket, Alder and Raptor Lake, and DG1.
    Tgl,
    /// Xe-LPG: Meteor Lake, and Arrow Lake S and U.
    Mtl,
    /// Xe-LPG+: Arrow Lake H.
    ArlH,
    /// Xe2-HPG: Battlemage, the Arc B-series.
    Bmg,
    /// Xe2-LPG: Lunar Lake.
    Lnl,
    /// Xe3: Panther Lake.
    Ptl,
}

/// How a target computes with `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubles {
    /// It does not.
    Absent,
    /// In the maths unit, so that each instruction takes a token.
    OutOfOrder,
    /// In a pipe of their own.
    InOrder,
}

/// A fault of the hardware, which code must avoid. The numbers are Intel's, as IGC's `skuwa` tables
/// and Mesa's list of workarounds have them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Workaround {
    /// 14012437816: a fence that flushes nothing has only local scope, unless it uses flush type 6.
    FenceKeepsScope,
    /// 22013689345: a write that bypasses L1 and has no response must be fenced before the end.
    FenceBeforeEnd,
    /// 16013338947: the instruction after the end of the thread is fetched, and must be valid.
    NopAfterEnd,
    /// 14016880151: with 256 registers, each pipe must read on every port before the end.
    ReadBeforeEnd,
    /// 16012061344: the instruction after an indirect source must wait for it.
    WaitAfterIndirect,
    /// IGC's `WaDisableSendSrcDstOverlap`: a response must not overlap a payload.
    ResponseApart,
    /// 18035690555: an integer product must not have the packed second source that the instruction
    /// before it had, unless one completes the other. From IGC's `hasMulMacRSIssue`.
    FreshFactor,
    /// 14021891663: a fence on images that flushes must be sent twice.
    ImageFenceTwice,
    /// 18027439769, 14017715663 and 16012383669: narrow integers are packed only from some regions,
    /// so genlift writes them with a dword for each lane, unless every operand is packed words.
    SpreadNarrowResults,
    /// 18023229625: a `dpas` of eight rows must not find its B left over from the one before.
    FreshMatrix,
}

/// What one target has and another lacks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Facts {
    /// The short name, as on the command line.
    pub name: &'static str,
    /// The names of other GPUs that run its code.
    pub aliases: &'static [&'static str],
    /// The value of `iga64 -p`.
    pub iga_platform: &'static str,
    /// Intel's `PRODUCT_FAMILY` number.
    pub product: u32,
    /// Those of the other families that run its code.
    pub other_products: &'static [u32],
    /// The major number of its parts' IP versions, and their minor numbers.
    pub ip_versions: (u32, &'static [RangeInclusive<u32>]),
    /// The major and minor number that drivers from before 2023 give instead.
    pub old_ip_version: Option<(u32, u32)>,
    /// Bytes in a general register.
    pub register_bytes: u16,
    /// How many general registers a thread can have. The first is the default.
    pub register_counts: &'static [u16],
    /// The lanes that a thread can have, the most first.
    pub widths: &'static [u8],
    /// Bytes of flag registers.
    pub flag_bytes: u16,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// The most threads in a group, with the default number of registers.
    pub max_group_threads: u32,
    /// The most local memory that a group can have, in bytes.
    pub max_local_bytes: u32,
    /// The most scratch memory for one thread, in bytes.
    pub max_scratch_bytes: u32,
    /// Float and integer instructions run in separate in-order pipes, which a wait can name.
    pub split_pipes: bool,
    /// How many later instructions of its pipe it takes for an instruction to be surely complete.
    pub pipe_depth: u8,
    /// Accumulator registers.
    pub accumulators: u16,
    /// Scoreboard tokens, with the default number of registers.
    pub tokens: u8,
    /// Memory is reached through load/store cache messages.
    pub lsc: bool,
    /// Scratch memory is a surface, and not a range of addresses.
    pub scratch_surface: bool,
    /// A `send` holds its second payload's length apart from its extended descriptor.
    pub separate_src1_length: bool,
    /// Bindless threads and a traversal unit.
    pub ray_tracing: bool,
    /// Rays, hits and instances hold whole 64-bit addresses, and name shader records by number.
    pub wide_rays: bool,
    /// A thread is told its number in its group.
    pub thread_numbers: bool,
    /// `add3` and `bfn` exist.
    pub ternary_logic: bool,
    /// The alignment in bytes of a three-source destination.
    pub ternary_dst_alignment: u8,
    /// The maths unit divides integers.
    pub math_divide: bool,
    /// Sources must line up with a float destination.
    pub aligned_float_regions: bool,
    /// `sample_d` has no third gradient, and so no 3D or cube form.
    pub short_sample_d: bool,
    /// The thread ends through the gateway, not the thread spawner.
    pub gateway_eot: bool,
    /// The whole payload arrives in registers, and the kernel loads none of it.
    pub pushed_payload: bool,
    /// A barrier message holds the number of threads, not the barrier's id.
    pub barrier_counts_threads: bool,
    /// Operands can go stale across a divergent branch or a predicated message (Wa_16012061344).
    pub reuses_operands: bool,
    /// Writes must be fenced, and the accumulator cleared, before the thread ends (Wa_1807084924
    /// and Wa_14010017096).
    pub tidy_end: bool,
    /// `mad` multiplies integers on every part. Intel's compiler avoids that on DG1.
    pub integer_mad: bool,
    /// A typed read takes every format that a typed write does, BGRA among them.
    pub reads_every_format: bool,
    /// Images have Tile4 in place of Y tiles, and their levels' alignment is stated in bytes.
    pub tile4: bool,
    /// A gather can take offsets for each lane.
    pub gather_offsets: bool,
    /// Three-source arithmetic on floats takes a half immediate at any width, as in Mesa's code.
    pub widens_half_immediates: bool,
    /// The most threads that an EU can hold.
    pub eu_threads: u8,
    /// Instructions have Xe2's layout, compaction and scoreboard, in which the maths unit is in order.
    pub xe2_encoding: bool,
    /// How it computes with `f64`.
    pub doubles: Doubles,
    /// It moves, adds and shifts 64-bit integers.
    pub long_integers: bool,
    /// Two threads share their control flow.
    pub fused_eus: bool,
    /// It has the legacy data port. Without that, typed messages go to the load/store cache.
    pub legacy_port: bool,
    /// A load/store cache message can add a constant to each address.
    pub immediate_offsets: bool,
    /// The sampler has `sample_po_d` and `sample_d_c_mlod`.
    pub more_gradient_messages: bool,
    /// A message can gather its payload from the registers that `s0` lists.
    pub gathered_payloads: bool,
    /// The message that ends a thread can come from any register, and not only the last 16.
    pub ends_anywhere: bool,
    /// Intel's compiler leaves it to the driver how ordinary loads and stores are cached.
    pub default_caching: bool,
    /// It has `dpas`, with a column for each dword of a register, and moves that round to bfloat16.
    pub matrix_engine: bool,
    /// `dpas` also multiplies tf32, and its sums can have the 16-bit type of its factors.
    pub more_matrix_types: bool,
    /// A message can move a rectangle of global memory.
    pub rectangles: bool,
    /// Set in dword 2 of a barrier's payload.
    pub barrier_bits: u32,
    /// Those that have no field above.
    pub workarounds: &'static [Workaround],
}

const DG2: Facts = Facts {
    name: "dg2",
    aliases: &[],
    iga_platform: "12p71",
    product: 1270,
    other_products: &[],
    ip_versions: (12, &[55..=57]),
    old_ip_version: Some((12, 7)),
    register_bytes: 32,
    register_counts: &[128, 256],
    widths: &[32, 16, 8],
    flag_bytes: 8,
    max_group_size: 1024,
    max_group_threads: 64,
    max_local_bytes: 64 << 10,
    max_scratch_bytes: 256 << 10,
    split_pipes: true,
    pipe_depth: 10,
    accumulators: 4,
    tokens: 16,
    lsc: true,
    scratch_surface: true,
    separate_src1_length: true,
    ray_tracing: true,
    wide_rays: false,
    thread_numbers: true,
    ternary_logic: true,
    ternary_dst_alignment: 1,
    math_divide: false,
    aligned_float_regions: true,
    short_sample_d: true,
    gateway_eot: true,
    pushed_payload: false,
    barrier_counts_threads: true,
    reuses_operands: false,
    tidy_end: false,
    integer_mad: true,
    reads_every_format: true,
    tile4: true,
    gather_offsets: false,
    widens_half_immediates: false,
    eu_threads: 8,
    xe2_encoding: false,
    doubles: Doubles::Absent,
    long_integers: false,
    fused_eus: true,
    legacy_port: true,
    immediate_offsets: false,
    more_gradient_messages: false,
    gathered_payloads: false,
    ends_anywhere: false,
    default_caching: false,
    matrix_engine: true,
    more_matrix_types: false,
    rectangles: false,
    barrier_bits: 0,
    workarounds: &[
        FenceKeepsScope,
        FenceBeforeEnd,
        NopAfterEnd,
        ReadBeforeEnd,
        WaitAfterIndirect,
        FreshMatrix,
    ],
};

const TGL: Facts = Facts {
    name: "tgl",
    aliases: &["rkl", "adl", "adl-n", "rpl", "dg1"],
    iga_platform: "12p1",
    product: 29,
    other_products: &[30, 31, 32, 33, 1210],
    ip_versions: (12, &[0..=4, 10..=10]),
    old_ip_version: Some((12, 0)),
    register_bytes: 32,
    register_counts: &[128],
    widths: &[32, 16, 8],
    flag_bytes: 8,
    max_group_size: 512,
    max_group_threads: 64,
    max_local_bytes: 64 << 10,
    max_scratch_bytes: 256 << 10,
    split_pipes: false,
    pipe_depth: 10,
    accumulators: 2,
    tokens: 16,
    lsc: false,
    scratch_surface: false,
    separate_src1_length: false,
    ray_tracing: false,
    thread_numbers: false,
    ternary_logic: false,
    ternary_dst_alignment: 8,
    math_divide: true,
    aligned_float_regions: false,
    short_sample_d: false,
    gateway_eot: false,
    pushed_payload: true,
    barrier_counts_threads: false,
    reuses_operands: true,
    tidy_end: true,
    integer_mad: false,
    reads_every_format: false,
    tile4: false,
    gather_offsets: true,
    widens_half_immediates: true,
    eu_threads: 7,
    matrix_engine: false,
    workarounds: &[NopAfterEnd, WaitAfterIndirect],
    ..DG2
};

const MTL: Facts = Facts {
    name: "mtl",
    aliases: &["arl-s", "arl-u"],
    product: 1272,
    ip_versions: (12, &[70..=71]),
    old_ip_version: None,
    doubles: Doubles::OutOfOrder,
    default_caching: true,
    matrix_engine: false,
    workarounds: &[ReadBeforeEnd, ResponseApart],
    ..DG2
};

const ARL_H: Facts = Facts {
    name: "arl-h",
    aliases: &[],
    product: 1273,
    ip_versions: (12, &[74..=74]),
    matrix_engine: true,
    ..MTL
};

const BMG: Facts = Facts {
    name: "bmg",
    aliases: &[],
    iga_platform: "2",
    product: 1274,
    ip_versions: (20, &[1..=2]),
    register_bytes: 64,
    widths: &[32, 16],
    flag_bytes: 16,
    max_local_bytes: 128 << 10,
    xe2_encoding: true,
    doubles: Doubles::InOrder,
    long_integers: true,
    fused_eus: false,
    legacy_port: false,
    immediate_offsets: true,
    more_gradient_messages: true,
    matrix_engine: true,
    more_matrix_types: true,
    rectangles: true,
    barrier_bits: 0x100,
    workarounds: &[FreshFactor, ImageFenceTwice, SpreadNarrowResults],
    ..MTL
};

const LNL: Facts = Facts { name: "lnl", product: 1275, ip_versions: (20, &[4..=4]), ..BMG };

const PTL: Facts = Facts {
    name: "ptl",
    iga_platform: "3",
    product: 1300,
    ip_versions: (30, &[0..=1]),
    register_counts: &[128, 32, 64, 96, 160, 192, 256],
    tokens: 32,
    eu_threads: 10,
    wide_rays: true,
    gathered_payloads: true,
    ends_anywhere: true,
    workarounds: &[FreshFactor, SpreadNarrowResults],
    ..BMG
};

impl Facts {
    /// Whether its code must keep to a workaround.
    pub fn needs(&self, workaround: Workaround) -> bool {
        self.workarounds.contains(&workaround)
    }

    /// The dwords in a register. An instruction or a message serves up to twice as many lanes.
    pub const fn register_lanes(&self) -> u8 {
        (self.register_bytes / 4) as u8
    }

    /// Whether GPUs with this `PRODUCT_FAMILY` run its code.
    pub fn serves_product(&self, product: u32) -> bool {
        self.product == product || self.other_products.contains(&product)
    }
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] =
        &[Self::Dg2, Self::Tgl, Self::Mtl, Self::ArlH, Self::Bmg, Self::Lnl, Self::Ptl];

    /// This target's row of the table.
    pub const fn facts(self) -> &'static Facts {
        match self {
            Self::Dg2 => &DG2,
            Self::Tgl => &TGL,
            Self::Mtl => &MTL,
            Self::ArlH => &ARL_H,
            Self::Bmg => &BMG,
            Self::Lnl => &LNL,
            Self::Ptl => &PTL,
        }
    }

    /// The target whose [`Facts::product`] this is.
    pub fn of_product(product: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|target| target.facts().product == product)
    }

    /// Packed elements from the start of a general register.
    pub const fn grf(self, number: u8, ty: Type) -> Operand {
        Operand::new(Base::Grf(number as u16 * self.facts().register_bytes), ty)
    }

    /// With the default number of registers.
    pub const fn mode(self) -> Mode {
        Mode { target: self, registers: self.facts().register_counts[0] }
    }

    /// With so many registers in a thread, if it can have them.
    pub fn with_registers(self, registers: u32) -> Option<Mode> {
        let mut counts = self.facts().register_counts.iter().copied();
        let registers = counts.find(|&count| u32::from(count) == registers)?;
        Some(Mode { target: self, registers })
    }
}

/// A target, and the size of the register file that a kernel asks of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mode {
    /// The instruction set.
    pub target: Target,
    /// General registers in a thread.
    pub registers: u16,
}

impl Mode {
    /// Whether a thread has more registers than by default, so that an EU holds fewer threads.
    pub const fn is_large(self) -> bool {
        self.registers > self.target.mode().registers
    }

    /// The most threads in a group.
    pub const fn max_group_threads(self) -> u32 {
        let most = self.target.facts().max_group_threads;
        if self.is_large() {
            most / EU_THREADS * (EU_REGISTERS / self.registers as u32)
        } else {
            most
        }
    }

    /// Scoreboard tokens.
    pub const fn tokens(self) -> u8 {
        let facts = self.target.facts();
        if facts.xe2_encoding && self.is_large() { MAX_TOKENS } else { facts.tokens }
    }

    /// A thread with more registers has the accumulators of two.
    pub(crate) const fn accumulators(self) -> u16 {
        self.target.facts().accumulators * if self.is_large() { 2 } else { 1 }
    }

    /// Bytes in the general register file.
    pub const fn file_bytes(self) -> u16 {
        self.registers * self.target.facts().register_bytes
    }
}
