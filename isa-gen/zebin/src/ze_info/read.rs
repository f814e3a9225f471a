//! From YAML to kernels. Unknown keys are skipped.

use std::collections::HashMap;

use serde::Deserialize;

use crate::{
    AccessType, AddressSpace, Addressing, ArgInfo, ArgProperty, BindingTableEntry, Error,
    ExecutionEnv, ImageType, Implicit, IndirectAccess, InlineSampler, Kernel, LocalIds,
    MemoryBuffer, Payload, PayloadArgument, SamplerType, Usage, Zebin,
};

/// The drivers hold offsets into the cross-thread data in 16 bits.
const MAX_PAYLOAD_BYTES: u32 = 1 << 16;
const MAX_ARGS: u32 = 1 << 16;
/// The YAML parser takes time quadratic in the depth of brackets. Real documents have depth 1.
const MAX_BRACKET_DEPTH: usize = 256;

#[derive(Deserialize)]
struct Document {
    version: Option<String>,
    kernels: Option<Vec<KernelEntry>>,
    kernels_misc_info: Option<Vec<MiscEntry>>,
    global_host_access_table: Option<Vec<HostAccess>>,
}

#[derive(Deserialize)]
struct HostAccess {
    device_name: String,
    host_name: String,
}

#[derive(Deserialize)]
struct KernelEntry {
    name: String,
    execution_env: ExecutionEnv,
    #[serde(default)]
    payload_arguments: Vec<PayloadEntry>,
    #[serde(default)]
    per_thread_payload_arguments: Vec<PayloadEntry>,
    #[serde(default)]
    binding_table_indices: Vec<BindingTableEntry>,
    #[serde(default)]
    per_thread_memory_buffers: Vec<MemoryBuffer>,
    #[serde(default)]
    inline_samplers: Vec<InlineSampler>,
    #[serde(default)]
    user_attributes: Attributes,
    #[serde(default)]
    experimental_properties: Properties,
}

/// The drivers read a list. Intel's compiler writes its one item bare.
#[derive(Deserialize)]
#[serde(untagged)]
enum Properties {
    List(Vec<IndirectEntry>),
    One(IndirectEntry),
}

impl Default for Properties {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Properties {
    fn indirect_access(&self) -> IndirectAccess {
        let entries = match self {
            Self::List(entries) => entries,
            Self::One(entry) => std::slice::from_ref(entry),
        };
        IndirectAccess {
            loads: entries.iter().any(|entry| entry.has_non_kernel_arg_load != 0),
            stores: entries.iter().any(|entry| entry.has_non_kernel_arg_store != 0),
            atomics: entries.iter().any(|entry| entry.has_non_kernel_arg_atomic != 0),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IndirectEntry {
    has_non_kernel_arg_load: i32,
    has_non_kernel_arg_store: i32,
    has_non_kernel_arg_atomic: i32,
}

#[derive(Default, Deserialize)]
struct Attributes {
    genlift_source_hash_hint: Option<u64>,
    genlift_usage_hint: Option<String>,
    intel_reqd_workgroup_walk_order: Option<[u32; 3]>,
    work_group_size_hint: Option<[u32; 3]>,
    vec_type_hint: Option<String>,
}

#[derive(Deserialize)]
struct PayloadEntry {
    arg_type: String,
    offset: u32,
    size: u32,
    arg_index: Option<u32>,
    addrmode: Option<String>,
    addrspace: Option<String>,
    access_type: Option<AccessType>,
    source_offset: Option<u32>,
    slm_alignment: Option<u32>,
    image_type: Option<ImageType>,
    sampler_index: Option<u32>,
    sampler_type: Option<SamplerType>,
}

#[derive(Deserialize)]
struct MiscEntry {
    name: String,
    #[serde(default)]
    args_info: Vec<ArgEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ArgEntry {
    index: u32,
    name: String,
    address_qualifier: String,
    access_qualifier: String,
    type_name: String,
    type_qualifiers: String,
}

/// Gives `program` its host names and its kernels, without their code.
pub(crate) fn read(text: &[u8], program: &mut Zebin) -> Result<(), Error> {
    check_depth(text)?;
    let document: Document =
        serde_norway::from_slice(text).map_err(|error| Error::ZeInfo(error.to_string()))?;
    if let Some(version) = document.version.filter(|version| !version.starts_with("1.")) {
        return Err(Error::ZeInfo(format!("version {version} is not supported")));
    }
    let misc = document.kernels_misc_info.into_iter().flatten();
    let mut args: HashMap<_, _> = misc.map(|entry| (entry.name, entry.args_info)).collect();
    let kernels = document.kernels.into_iter().flatten().map(|entry| {
        let name = entry.name.clone();
        let args = args.remove(&name).unwrap_or_default();
        entry
            .into_kernel(args)
            .map_err(|problem| Error::ZeInfo(format!("kernel `{name}`: {problem}")))
    });
    program.kernels = kernels.collect::<Result<_, _>>()?;
    let table = document.global_host_access_table.into_iter().flatten();
    program.host_names = table.map(|entry| (entry.device_name, entry.host_name)).collect();
    Ok(())
}

fn check_depth(text: &[u8]) -> Result<(), Error> {
    let mut depth = 0usize;
    for byte in text {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => continue,
        }
        if depth > MAX_BRACKET_DEPTH {
            return Err(Error::ZeInfo(format!(
                "brackets are nested more than {MAX_BRACKET_DEPTH} deep"
            )));
        }
    }
    Ok(())
}

impl KernelEntry {
    fn into_kernel(self, args: Vec<ArgEntry>) -> Result<Kernel, String> {
        let env = self.execution_env;
        if ![1, 8, 16, 32].contains(&env.simd_size) {
            return Err(format!("simd_size is {}, not 1, 8, 16 or 32", env.simd_size));
        }
        let mut local_ids = None;
        for entry in self.per_thread_payload_arguments {
            let packed = match entry.arg_type.as_str() {
                "local_id" => false,
                "packed_local_ids" => true,
                other => return Err(format!("unknown per-thread argument `{other}`")),
            };
            local_ids = Some(LocalIds { size: entry.size, packed });
        }
        let mut args: Vec<_> = args.into_iter().map(ArgEntry::into_info).collect();
        let words = self.user_attributes.genlift_usage_hint.iter().flat_map(|it| it.split(' '));
        for (arg, word) in args.iter_mut().zip(words) {
            arg.usage = Usage::parse(word).ok_or_else(|| format!("`{word}` is no usage"))?;
        }
        let kernel = Kernel {
            source_hash: self.user_attributes.genlift_source_hash_hint,
            required_walk_order: self.user_attributes.intel_reqd_workgroup_walk_order,
            size_hint: self.user_attributes.work_group_size_hint,
            type_hint: self.user_attributes.vec_type_hint,
            indirect_access: self.experimental_properties.indirect_access(),
            env,
            payload: self
                .payload_arguments
                .into_iter()
                .map(PayloadEntry::into_argument)
                .collect::<Result<_, _>>()?,
            local_ids,
            binding_table: self.binding_table_indices,
            memory_buffers: self.per_thread_memory_buffers,
            inline_samplers: self.inline_samplers,
            args,
            ..Kernel::new(self.name, 0, Vec::new())
        };
        if kernel.cross_thread_size() > u64::from(MAX_PAYLOAD_BYTES) {
            return Err(format!("the payload is larger than {MAX_PAYLOAD_BYTES} bytes"));
        }
        if kernel.arg_count() > MAX_ARGS as usize {
            return Err(format!("there are more than {MAX_ARGS} arguments"));
        }
        Ok(kernel)
    }
}

impl PayloadEntry {
    fn into_argument(self) -> Result<PayloadArgument, String> {
        let value = match self.arg_type.as_str() {
            "arg_byvalue" => Payload::ByValue {
                arg: self.arg()?,
                source_offset: self.source_offset.unwrap_or(0),
            },
            "arg_bypointer" => self.pointer()?,
            "inline_sampler" => {
                Payload::InlineSampler { index: self.need(self.sampler_index, "sampler_index")? }
            }
            word => match (Implicit::from_keyword(word), ArgProperty::from_keyword(word)) {
                (Some(implicit), _) => Payload::Implicit(implicit),
                (_, Some(property)) => Payload::Property { arg: self.arg()?, property },
                _ => Payload::Unknown(self.arg_type),
            },
        };
        Ok(PayloadArgument { offset: self.offset, size: self.size, value })
    }

    fn pointer(&self) -> Result<Payload, String> {
        const DEFAULT_SLM_ALIGNMENT: u32 = 16;
        let arg = self.arg()?;
        let mode = self.need(self.addrmode.as_deref(), "addrmode")?;
        if mode == "slm" {
            return Ok(Payload::LocalPointer {
                arg,
                alignment: self.slm_alignment.unwrap_or(DEFAULT_SLM_ALIGNMENT),
            });
        }
        let addressing =
            Addressing::from_keyword(mode).ok_or_else(|| format!("unknown addrmode `{mode}`"))?;
        let access = self.access_type.unwrap_or(AccessType::ReadWrite);
        Ok(match self.addrspace.as_deref().unwrap_or("global") {
            "image" => Payload::Image {
                arg,
                addressing,
                ty: self.image_type.unwrap_or(ImageType::Cube),
                access,
            },
            "sampler" => {
                let ty = self.sampler_type.unwrap_or(SamplerType::Texture);
                Payload::Sampler { arg, addressing, ty, index: self.sampler_index.unwrap_or(0) }
            }
            word => {
                let space = AddressSpace::from_keyword(word)
                    .ok_or_else(|| format!("unknown addrspace `{word}`"))?;
                Payload::Pointer { arg, addressing, space, access }
            }
        })
    }

    fn arg(&self) -> Result<u32, String> {
        self.need(self.arg_index, "arg_index")
    }

    fn need<T>(&self, field: Option<T>, key: &str) -> Result<T, String> {
        field.ok_or_else(|| {
            format!("the `{}` at offset {} has no `{key}`", self.arg_type, self.offset)
        })
    }
}

impl ArgEntry {
    fn into_info(self) -> ArgInfo {
        let Self { index, name, address_qualifier, access_qualifier, type_name, type_qualifiers } =
            self;
        // The size rides on the type's name: `int3;16`.
        let sized =
            type_name.rsplit_once(';').and_then(|(name, size)| Some((name, size.parse().ok()?)));
        let (type_name, size) = sized.unwrap_or((&type_name, 0));
        ArgInfo {
            index,
            name,
            type_name: type_name.into(),
            size,
            address_qualifier,
            access_qualifier,
            type_qualifiers,
            usage: Usage::default(),
        }
    }
}
