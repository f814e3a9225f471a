//! One kernel: its code, and what the driver must know to launch it.

use serde::Deserialize;

use crate::{Payload, PayloadArgument, Relocation, Usage, keywords};

/// A kernel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name that the host asks for.
    pub name: String,
    /// The machine code, with its padding.
    pub code: Vec<u8>,
    /// How many bytes of `code` are instructions and not padding.
    pub code_size: usize,
    /// The addresses in `code`.
    pub relocations: Vec<Relocation>,
    /// How threads are dispatched.
    pub env: ExecutionEnv,
    /// The layout of the cross-thread data.
    pub payload: Vec<PayloadArgument>,
    /// The per-thread data, if the kernel asks for any.
    pub local_ids: Option<LocalIds>,
    /// The surfaces of stateful arguments.
    pub binding_table: Vec<BindingTableEntry>,
    /// Scratch and private memory.
    pub memory_buffers: Vec<MemoryBuffer>,
    /// Samplers written in the source.
    pub inline_samplers: Vec<InlineSampler>,
    /// The parameters as the source declares them. IGC may leave this empty.
    pub args: Vec<ArgInfo>,
    /// Identifies the source of a ray-tracing shader. The drivers take it for a hint, and ignore it.
    pub source_hash: Option<u64>,
    /// The order in which local ids must advance. Without one, DG2's driver takes any order that
    /// its hardware can walk.
    pub required_walk_order: Option<[u32; 3]>,
    /// What the code may do to memory that is no argument's.
    pub indirect_access: IndirectAccess,
    /// The last work-group on each axis may be smaller than the others. A file says this of all
    /// its kernels or of none.
    pub partial_groups: bool,
    /// The source's `work_group_size_hint`.
    pub size_hint: Option<[u32; 3]>,
    /// The source's `vec_type_hint`.
    pub type_hint: Option<String>,
}

/// Unless a kernel declares one of these, the driver may leave memory that is no argument out of
/// the submission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndirectAccess {
    /// `has_non_kernel_arg_load`.
    pub loads: bool,
    /// `has_non_kernel_arg_store`.
    pub stores: bool,
    /// `has_non_kernel_arg_atomic`.
    pub atomics: bool,
}

impl IndirectAccess {
    /// Whether there is any.
    pub fn any(self) -> bool {
        self.loads || self.stores || self.atomics
    }
}

impl Kernel {
    /// A kernel with no arguments that runs `simd_size` work-items a thread.
    pub fn new(name: impl Into<String>, simd_size: u32, code: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            code_size: code.len(),
            code,
            relocations: Vec::new(),
            env: ExecutionEnv { simd_size, grf_count: 128, ..ExecutionEnv::default() },
            payload: Vec::new(),
            local_ids: None,
            binding_table: Vec::new(),
            memory_buffers: Vec::new(),
            inline_samplers: Vec::new(),
            args: Vec::new(),
            source_hash: None,
            required_walk_order: None,
            indirect_access: IndirectAccess::default(),
            partial_groups: false,
            size_hint: None,
            type_hint: None,
        }
    }

    /// How many arguments the host passes.
    pub fn arg_count(&self) -> usize {
        let in_payload = self.payload.iter().filter_map(|entry| entry.value.arg());
        in_payload
            .chain(self.args.iter().map(|arg| arg.index))
            .max()
            .map_or(0, |last| last as usize + 1)
    }

    /// The payload entries that belong to argument `index`.
    pub fn payload_of(&self, index: u32) -> impl Iterator<Item = &PayloadArgument> {
        self.payload.iter().filter(move |entry| entry.value.arg() == Some(index))
    }

    /// Appends an entry to the layout of the cross-thread data.
    pub fn push_payload(&mut self, offset: u32, size: u32, value: Payload) {
        self.payload.push(PayloadArgument { offset, size, value });
    }

    /// The size of the cross-thread data, which the driver rounds up to 32 bytes.
    pub fn cross_thread_size(&self) -> u64 {
        let ends = self.payload.iter().map(|entry| u64::from(entry.offset) + u64::from(entry.size));
        ends.max().unwrap_or(0).next_multiple_of(32)
    }
}

/// The `execution_env` of a kernel. Fields have the names that `.ze_info` gives them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ExecutionEnv {
    /// Work-items in a thread.
    pub simd_size: u32,
    /// Registers in a thread.
    pub grf_count: u32,
    /// Hardware barriers used.
    pub barrier_count: u32,
    /// Bytes of shared local memory, without that of `local` arguments. The drivers count their
    /// offsets from 0, so the kernel adds this to each.
    pub slm_size: u32,
    /// Bytes of cross-thread data that arrive in a register.
    pub inline_data_payload_size: u32,
    /// Where a thread starts when the hardware has generated its local ids.
    pub offset_to_skip_per_thread_data_load: u32,
    /// The subgroup size that the source demands, or 0.
    pub required_sub_group_size: u32,
    /// The work-group size that the source demands.
    pub required_work_group_size: Option<[u32; 3]>,
    /// The order in which local ids advance, fastest first, if it is not x, y, z.
    pub work_group_walk_order_dimensions: Option<[u32; 3]>,
    /// Bytes of scratch for spills. Only current IGC writes this.
    pub spill_size: u32,
    /// Bytes of scratch for private memory. Only current IGC writes this.
    pub private_size: u32,
    /// How many stateless accesses use a pointer that is not an argument.
    pub indirect_stateless_count: u32,
    /// Buffers may be larger than 4 GB.
    pub has_4gb_buffers: bool,
    /// The code has atomics on global memory.
    pub has_global_atomics: bool,
    /// The code fences image accesses.
    pub has_fence_for_image_access: bool,
    /// The code writes no memory through a 64-bit address.
    pub has_no_stateless_write: bool,
    /// The code calls functions that keep a stack in private memory.
    pub has_stack_calls: bool,
    /// A thread must not be preempted once started.
    pub disable_mid_thread_preemption: bool,
    /// The code is wrong on fused EUs.
    pub require_disable_eufusion: bool,
    /// It uses the matrix engine.
    pub has_dpas: bool,
    /// It has ray queries, for which Level Zero allocates stacks.
    pub has_rtcalls: bool,
    /// Subgroups must make progress independently.
    pub subgroup_independent_forward_progress: bool,
}

/// The local ids that each thread is given, as 16-bit values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalIds {
    /// Their size in bytes: whole registers for each of one to three dimensions, unless `packed`.
    pub size: u32,
    /// A thread is one work-item, and its ids are adjacent.
    pub packed: bool,
}

/// The surface that a stateful argument is bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct BindingTableEntry {
    /// The index in the binding table.
    #[serde(rename = "bti_value")]
    pub bti: u32,
    /// The argument.
    #[serde(rename = "arg_index")]
    pub arg: u32,
}

/// Memory that the driver allocates for each thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct MemoryBuffer {
    /// Where it lives.
    #[serde(rename = "type")]
    pub allocation: AllocationType,
    /// What it is for.
    pub usage: MemoryUsage,
    /// Its size in bytes.
    pub size: u32,
    /// Which of the two scratch spaces it is.
    #[serde(default)]
    pub slot: u32,
    /// `size` is for one work-item, not for a whole thread.
    #[serde(default)]
    pub is_simt_thread: bool,
}

keywords! {
    /// Where a [`MemoryBuffer`] lives.
    AllocationType { Global = "global", Scratch = "scratch", Slm = "slm", }
}

keywords! {
    /// What a [`MemoryBuffer`] is for.
    MemoryUsage { Private = "private_space", SpillFill = "spill_fill_space", Single = "single_space", }
}

/// A sampler whose state the kernel fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct InlineSampler {
    /// Its index in the sampler table.
    #[serde(rename = "sampler_index")]
    pub index: u32,
    /// What happens outside the image.
    #[serde(rename = "addrmode")]
    pub address: AddressMode,
    /// How texels are filtered.
    #[serde(rename = "filtermode")]
    pub filter: FilterMode,
    /// Coordinates run from 0 to 1.
    #[serde(default)]
    pub normalized: bool,
}

keywords! {
    /// What a sampler does outside the image.
    AddressMode {
        None = "none",
        Repeat = "repeat",
        ClampEdge = "clamp_edge",
        ClampBorder = "clamp_border",
        Mirror = "mirror",
    }
}

keywords! {
    /// How a sampler filters.
    FilterMode { Nearest = "nearest", Linear = "linear", }
}

/// A parameter as the source declares it: what `clGetKernelArgInfo` reports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArgInfo {
    /// Its position.
    pub index: u32,
    /// Its name, which may be empty.
    pub name: String,
    /// Its type, such as `float*` or `int3`.
    pub type_name: String,
    /// The size of the value that the host passes, in bytes; 0 if unknown.
    pub size: u32,
    /// `__global`, `__constant`, `__local` or `__private`.
    pub address_qualifier: String,
    /// `NONE`, or for an image `__read_only`, `__write_only` or `__read_write`.
    pub access_qualifier: String,
    /// `NONE`, or some of `const`, `restrict` and `volatile`.
    pub type_qualifiers: String,
    /// What genlift adds for a shader. The drivers take it for a hint, and ignore it.
    pub usage: Usage,
}

impl ArgInfo {
    /// A parameter passed by value, with no qualifiers.
    pub fn new(
        index: u32,
        name: impl Into<String>,
        type_name: impl Into<String>,
        size: u32,
    ) -> Self {
        Self {
            index,
            name: name.into(),
            type_name: type_name.into(),
            size,
            address_qualifier: "__private".into(),
            access_qualifier: "NONE".into(),
            type_qualifiers: "NONE".into(),
            usage: Usage::default(),
        }
    }
}
