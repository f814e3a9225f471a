//! From kernels to YAML.
//!
//! The text is built directly. The drivers' parser reads only a subset of YAML (indented
//! sequences, no escapes), which general emitters do not keep to, and this runs on every compile.

use std::fmt::Write;

use crate::{
    ArgInfo, Error, ExecutionEnv, ImageType, Kernel, Payload, PayloadArgument, Usage, Zebin,
};

/// The indentation of a kernel's keys, and of the keys one level below them.
const KERNEL: &str = "    ";
const FIELD: &str = "      ";
/// The indentation of the first key of a list item in a kernel, and of its other keys.
const ITEM: &str = "      - ";
const MEMBER: &str = "        ";

pub(crate) fn write(Zebin { kernels, host_names, product, .. }: &Zebin) -> Result<String, Error> {
    let entries: usize =
        kernels.iter().map(|kernel| 4 + kernel.payload.len() + kernel.args.len()).sum();
    let mut yaml = Yaml(String::with_capacity(192 * entries));
    yaml.0.extend(["---\nversion: '", super::version(*product), "'\n"]);
    if !kernels.is_empty() {
        yaml.heading("", "kernels");
    }
    for kernel in kernels {
        yaml.kernel(kernel)?;
    }
    if !host_names.is_empty() {
        yaml.heading("", "global_host_access_table");
    }
    for (symbol, host_name) in host_names {
        yaml.name("  - ", "device_name", symbol)?;
        yaml.name(KERNEL, "host_name", host_name)?;
    }
    if kernels.iter().any(|kernel| !kernel.args.is_empty()) {
        yaml.heading("", "kernels_misc_info");
    }
    for kernel in kernels.iter().filter(|kernel| !kernel.args.is_empty()) {
        yaml.kernel_name(&kernel.name)?;
        yaml.heading(KERNEL, "args_info");
        kernel.args.iter().for_each(|arg| yaml.arg_info(arg));
    }
    yaml.0.push_str("...\n");
    Ok(yaml.0)
}

struct Yaml(String);

impl Yaml {
    fn kernel(&mut self, kernel: &Kernel) -> Result<(), Error> {
        self.kernel_name(&kernel.name)?;
        self.execution_env(&kernel.env);
        self.attributes(kernel)?;
        for entry in self.list("payload_arguments", &kernel.payload) {
            self.payload_argument(entry)?;
        }
        for ids in self.list("per_thread_payload_arguments", kernel.local_ids.as_slice()) {
            self.word(ITEM, "arg_type", if ids.packed { "packed_local_ids" } else { "local_id" });
            self.number(MEMBER, "offset", 0);
            self.number(MEMBER, "size", ids.size);
        }
        for entry in self.list("binding_table_indices", &kernel.binding_table) {
            self.number(ITEM, "bti_value", entry.bti);
            self.number(MEMBER, "arg_index", entry.arg);
        }
        for buffer in self.list("per_thread_memory_buffers", &kernel.memory_buffers) {
            self.word(ITEM, "type", buffer.allocation.keyword());
            self.word(MEMBER, "usage", buffer.usage.keyword());
            self.number(MEMBER, "size", buffer.size);
            self.nonzero(MEMBER, "slot", buffer.slot);
            self.flag(MEMBER, "is_simt_thread", buffer.is_simt_thread);
        }
        for sampler in self.list("inline_samplers", &kernel.inline_samplers) {
            self.number(ITEM, "sampler_index", sampler.index);
            self.word(MEMBER, "addrmode", sampler.address.keyword());
            self.word(MEMBER, "filtermode", sampler.filter.keyword());
            self.flag(MEMBER, "normalized", sampler.normalized);
        }
        let indirect = kernel.indirect_access;
        if indirect.any() {
            self.heading(KERNEL, "experimental_properties");
            self.number(ITEM, "has_non_kernel_arg_load", indirect.loads.into());
            self.number(MEMBER, "has_non_kernel_arg_store", indirect.stores.into());
            self.number(MEMBER, "has_non_kernel_arg_atomic", indirect.atomics.into());
        }
        Ok(())
    }

    /// The drivers report these as `CL_KERNEL_ATTRIBUTES`.
    fn attributes(&mut self, kernel: &Kernel) -> Result<(), Error> {
        let before = self.0.len();
        self.heading(KERNEL, "user_attributes");
        let after = self.0.len();
        self.nonzero(FIELD, "intel_reqd_sub_group_size", kernel.env.required_sub_group_size);
        self.triple(FIELD, "intel_reqd_workgroup_walk_order", kernel.required_walk_order);
        self.triple(FIELD, "reqd_work_group_size", kernel.env.required_work_group_size);
        self.triple(FIELD, "work_group_size_hint", kernel.size_hint);
        kernel.type_hint.iter().try_for_each(|name| self.name(FIELD, "vec_type_hint", name))?;
        // The only unknown keys that the drivers accept are attributes that end in `_hint`.
        if let Some(hash) = kernel.source_hash {
            self.word(FIELD, "genlift_source_hash_hint", &hash.to_string());
        }
        if kernel.args.iter().any(|arg| arg.usage != Usage::default()) {
            let words: Vec<_> = kernel.args.iter().map(|arg| arg.usage.to_string()).collect();
            self.name(FIELD, "genlift_usage_hint", &words.join(" "))?;
        }
        if self.0.len() == after {
            self.0.truncate(before);
        }
        Ok(())
    }

    fn execution_env(&mut self, env: &ExecutionEnv) {
        self.heading(KERNEL, "execution_env");
        self.number(FIELD, "simd_size", env.simd_size);
        self.number(FIELD, "grf_count", env.grf_count);
        macro_rules! fields {
            ($emit:ident: $($field:ident),+) => { $(self.$emit(FIELD, stringify!($field), env.$field);)+ };
        }
        fields!(nonzero: barrier_count, slm_size, inline_data_payload_size, offset_to_skip_per_thread_data_load);
        fields!(nonzero: required_sub_group_size, spill_size, private_size, indirect_stateless_count);
        fields!(triple: required_work_group_size, work_group_walk_order_dimensions);
        fields!(flag: has_4gb_buffers, has_global_atomics, has_fence_for_image_access, has_no_stateless_write);
        fields!(flag: has_stack_calls, has_dpas, has_rtcalls, disable_mid_thread_preemption, require_disable_eufusion);
        fields!(flag: subgroup_independent_forward_progress);
    }

    fn payload_argument(&mut self, entry: &PayloadArgument) -> Result<(), Error> {
        let arg_type = match &entry.value {
            Payload::Implicit(implicit) => implicit.keyword(),
            Payload::Property { property, .. } => property.keyword(),
            Payload::ByValue { .. } => "arg_byvalue",
            Payload::InlineSampler { .. } => "inline_sampler",
            Payload::Pointer { .. }
            | Payload::LocalPointer { .. }
            | Payload::Image { .. }
            | Payload::Sampler { .. } => "arg_bypointer",
            Payload::Unknown(name) => {
                return Err(Error::Unwritable(format!("unknown payload argument `{name}`")));
            }
        };
        self.word(ITEM, "arg_type", arg_type);
        self.number(MEMBER, "offset", entry.offset);
        self.number(MEMBER, "size", entry.size);
        if let Some(arg) = entry.value.arg() {
            self.number(MEMBER, "arg_index", arg);
        }
        match entry.value {
            Payload::ByValue { source_offset, .. } => {
                self.number(MEMBER, "source_offset", source_offset)
            }
            Payload::Pointer { addressing, space, access, .. } => {
                self.resource(addressing.keyword(), space.keyword(), access.keyword());
            }
            Payload::LocalPointer { alignment, .. } => {
                self.resource("slm", "local", "readwrite");
                self.number(MEMBER, "slm_alignment", alignment);
            }
            Payload::Image { addressing, ty, access, .. } => {
                self.resource(addressing.keyword(), "image", access.keyword());
                // The drivers lack this word, and refuse a binary that has it. They need no type.
                if ty != ImageType::Cube {
                    self.word(MEMBER, "image_type", ty.keyword());
                }
            }
            Payload::Sampler { addressing, ty, index, .. } => {
                self.resource(addressing.keyword(), "sampler", "readwrite");
                self.number(MEMBER, "sampler_index", index);
                self.word(MEMBER, "sampler_type", ty.keyword());
            }
            Payload::InlineSampler { index } => {
                self.resource("bindless", "sampler", "readwrite");
                self.number(MEMBER, "sampler_index", index);
            }
            Payload::Implicit(_) | Payload::Property { .. } | Payload::Unknown(_) => {}
        }
        Ok(())
    }

    fn resource(&mut self, addressing: &str, space: &str, access: &str) {
        self.word(MEMBER, "addrmode", addressing);
        self.word(MEMBER, "addrspace", space);
        self.word(MEMBER, "access_type", access);
    }

    fn arg_info(&mut self, arg: &ArgInfo) {
        self.number(ITEM, "index", arg.index);
        self.text("name", &arg.name);
        self.text("address_qualifier", &arg.address_qualifier);
        self.text("access_qualifier", &arg.access_qualifier);
        self.text("type_name", &[&arg.type_name, itoa::Buffer::new().format(arg.size)].join(";"));
        self.text("type_qualifiers", &arg.type_qualifiers);
    }

    fn kernel_name(&mut self, name: &str) -> Result<(), Error> {
        self.name("  - ", "name", name)
    }

    /// The drivers match names without undoing escapes, so they can have none.
    fn name(&mut self, indent: &str, key: &str, name: &str) -> Result<(), Error> {
        if name.is_empty() || name.contains(needs_escape) {
            let rule =
                "must not be empty, or hold a double quote, a backslash or a control character";
            let what = if key == "name" { "kernel name" } else { key };
            return Err(Error::Unwritable(format!("the {what} {name:?} {rule}")));
        }
        let quote = if is_plain(name) { "" } else { "\"" };
        self.0.extend([indent, key, ": ", quote, name, quote, "\n"]);
        Ok(())
    }

    fn text(&mut self, key: &str, text: &str) {
        if is_plain(text) {
            return self.word(MEMBER, key, text);
        }
        self.0.extend([MEMBER, key, ": \""]);
        for character in text.chars() {
            if needs_escape(character) {
                _ = write!(self.0, "\\u{:04x}", u32::from(character));
            } else {
                self.0.push(character);
            }
        }
        self.0.push_str("\"\n");
    }

    /// Starts a list in a kernel, unless it is empty, and hands its items back.
    fn list<'a, T>(&mut self, key: &str, items: &'a [T]) -> &'a [T] {
        if !items.is_empty() {
            self.heading(KERNEL, key);
        }
        items
    }

    fn heading(&mut self, indent: &str, key: &str) {
        self.0.extend([indent, key, ":\n"]);
    }

    fn word(&mut self, indent: &str, key: &str, word: &str) {
        self.0.extend([indent, key, ": ", word, "\n"]);
    }

    fn number(&mut self, indent: &str, key: &str, value: u32) {
        self.word(indent, key, itoa::Buffer::new().format(value));
    }

    fn nonzero(&mut self, indent: &str, key: &str, value: u32) {
        if value != 0 {
            self.number(indent, key, value);
        }
    }

    fn flag(&mut self, indent: &str, key: &str, value: bool) {
        if value {
            self.word(indent, key, "true");
        }
    }

    fn triple(&mut self, indent: &str, key: &str, value: Option<[u32; 3]>) {
        if let Some([x, y, z]) = value {
            _ = writeln!(self.0, "{indent}{key}: [ {x}, {y}, {z} ]");
        }
    }
}

/// Whether every YAML reader takes `text` for a string without quotes.
fn is_plain(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !["null", "true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '"' | '\\' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}
