//! The GPUs that this crate knows, and the facts in which they differ.

/// Bytes in a general register.
pub const GRF_BYTES: u16 = 32;
/// General registers in a thread.
pub const GRF_COUNT: u16 = 128;

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Xe-HPG: Arc A-series, production steppings.
    Dg2,
    /// Xe-LP: Tiger, Rocket, Alder and Raptor Lake, and DG1.
    Tgl,
}

/// What one target has and another lacks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Facts {
    /// The short name, as on the command line.
    pub name: &'static str,
    /// The value of `iga64 -p`.
    pub iga_platform: &'static str,
    /// Float and integer instructions run in separate in-order pipes, which a wait can name.
    pub split_pipes: bool,
    /// How many later instructions of its pipe it takes for an instruction to be surely complete.
    pub pipe_depth: u8,
    /// Accumulator registers.
    pub accumulators: u16,
    /// Scoreboard tokens.
    pub tokens: u8,
    /// Memory is reached through load/store cache messages.
    pub lsc: bool,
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
}

const DG2: Facts = Facts {
    name: "dg2",
    iga_platform: "12p71",
    split_pipes: true,
    pipe_depth: 10,
    accumulators: 4,
    tokens: 16,
    lsc: true,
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
};

const TGL: Facts = Facts {
    name: "tgl",
    iga_platform: "12p1",
    split_pipes: false,
    pipe_depth: 10,
    accumulators: 2,
    tokens: 16,
    lsc: false,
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
};

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[Self::Dg2, Self::Tgl];

    /// This target's row of the table.
    pub const fn facts(self) -> &'static Facts {
        match self {
            Self::Dg2 => &DG2,
            Self::Tgl => &TGL,
        }
    }
}
