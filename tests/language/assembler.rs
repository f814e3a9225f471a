//! Just enough of a SPIR-V assembler to write test modules as text, with no outside tool.
//!
//! An instruction is its name without `Op`, then all its operands in binary order: `%name`,
//! a number, `"text"`, or an enumerant's name. Semicolons or lines separate instructions.

use std::collections::HashMap;
use std::sync::LazyLock;

use genlift::Module;

macro_rules! names {
    ($limit:literal: $($ty:ident),+) => {{
        let mut names = HashMap::new();
        $(for value in (0..$limit).filter_map(spirv::$ty::from_u32) {
            names.entry(format!("{value:?}")).or_insert(value as u32);
        })+
        names
    }};
}

/// By the instruction that takes them. Some names are in several enumerations.
static ENUMERANTS: LazyLock<[(&str, HashMap<String, u32>); 6]> = LazyLock::new(|| {
    [
        ("Capability", names!(7000: Capability)),
        ("ExtInst", names!(256: OpenclStd100Op, GlslStd450Op)),
        (
            "Decorate",
            names!(5400: Decoration, BuiltIn, FPRoundingMode, LinkageType, FunctionParameterAttribute),
        ),
        ("EntryPoint", names!(8: ExecutionModel)),
        ("SpecConstantOp", names!(256: Op)),
        ("", names!(5400: StorageClass, ExecutionMode, GroupOperation, FPRoundingMode)),
    ]
});
static OPCODES: LazyLock<HashMap<String, u32>> = LazyLock::new(|| names!(7000: Op));

pub fn assemble(text: &str) -> Vec<u8> {
    let (mut words, mut ids) = (vec![spirv::MAGIC_NUMBER, 0x0001_0300, 0, 0, 0], HashMap::new());
    for line in text.split(['\n', ';']).filter(|line| !line.trim().is_empty()) {
        let (start, mut tokens) = (words.len(), line.split_whitespace());
        let name = tokens.next().unwrap();
        words.push(*OPCODES.get(name).unwrap_or_else(|| panic!("no instruction {name}")));
        for token in tokens {
            if token.starts_with('%') {
                let next = ids.len() as u32 + 1;
                words.push(*ids.entry(token).or_insert(next));
            } else if token.starts_with('"') {
                let mut bytes = token.trim_matches('"').as_bytes().to_vec();
                bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
                words.extend(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
            } else if let Ok(number) = token.parse::<i64>() {
                words.push(number as u32);
            } else if token.contains('.') {
                words.push(token.parse::<f32>().unwrap().to_bits());
            } else {
                let table = &ENUMERANTS.iter().find(|(user, _)| name.ends_with(user)).unwrap().1;
                words.push(*table.get(token).unwrap_or_else(|| panic!("no enumerant {token}")));
            }
        }
        words[start] |= ((words.len() - start) as u32) << 16;
    }
    words[3] = ids.len() as u32 + 1;
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// `%u8` to `%f64`, `%bool`, and vectors of them such as `%f32x4`, with `%g_TYPE` to point at each
/// in global memory and `%p_TYPE` in private memory; and `%0` to `%16` as `u32`s.
fn common_types() -> String {
    let mut text = String::from("TypeVoid %void; TypeBool %bool;");
    for name in ["u8", "u16", "u32", "u64", "f16", "f32", "f64"] {
        let bits = &name[1..];
        text += &if name.starts_with('u') {
            format!("TypeInt %{name} {bits} 0;")
        } else {
            format!("TypeFloat %{name} {bits};")
        };
        for suffix in ["", "x2", "x3", "x4", "x8", "x16"] {
            text.extend(
                suffix
                    .strip_prefix('x')
                    .map(|count| format!("TypeVector %{name}{suffix} %{name} {count};")),
            );
            text += &format!("TypePointer %g_{name}{suffix} CrossWorkgroup %{name}{suffix};");
            text += &format!("TypePointer %p_{name}{suffix} Function %{name}{suffix};");
        }
    }
    text.extend((0..=16).map(|value| format!("Constant %u32 %{value} {value};")));
    text
}

/// An OpenCL module. Its kernel has a buffer `%aN` of each type in `buffers`; `%id` is the global id,
/// and `%eN` points at that element of buffer N. `%cl` is `OpenCL.std`.
pub fn opencl_text(declarations: &str, buffers: &[&str], body: &str) -> String {
    let each = |part: fn(usize, &str) -> String| {
        buffers.iter().enumerate().map(|(n, ty)| part(n, ty)).collect::<String>()
    };
    let types = each(|_, ty| format!(" %g_{ty}"));
    let params = each(|n, ty| format!("FunctionParameter %g_{ty} %a{n};"));
    let elements = each(|n, ty| format!("InBoundsPtrAccessChain %g_{ty} %e{n} %a{n} %id;"));
    format!(
        r#"Capability Addresses; Capability Kernel; ExtInstImport %cl "OpenCL.std"; MemoryModel 2 2
        EntryPoint Kernel %main "main"; Decorate %ids BuiltIn GlobalInvocationId
        {} TypePointer %input Input %u64x3; Variable %input %ids Input; TypeFunction %signature %void {types}
        {declarations}
        Function %void %main 0 %signature; {params} Label %start
        Load %u64x3 %xyz %ids; CompositeExtract %u64 %id %xyz 0; {elements}
        {body}
        Return; FunctionEnd"#,
        common_types()
    )
}

pub fn opencl(declarations: &str, buffers: &[&str], body: &str) -> Module {
    Module::from_spirv(&assemble(&opencl_text(declarations, buffers, body)))
        .unwrap_or_else(|error| panic!("{error}"))
}

/// A kernel that loads `%x0`, `%x1` and so on from its first buffers, and stores `%r` in the last.
pub fn elementwise(declarations: &str, types: &[&str], body: &str) -> Module {
    let last = types.len() - 1;
    let loads: String = types[..last]
        .iter()
        .enumerate()
        .map(|(n, ty)| format!("Load %{ty} %x{n} %e{n};"))
        .collect();
    opencl(declarations, types, &format!("{loads} {body}; Store %e{last} %r"))
}
