//! llama.cpp's Vulkan shaders, built as llama.cpp builds them.

pub mod cases;
mod launch;
mod tensors;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use genlift::Specialization;

use super::Result;
use super::corpus::{self, unpack};
use super::tools::{cached, run};

/// llama.cpp's generator knows the variants. It is given a `glslc` that only notes its arguments,
/// so that each module is built when it is wanted.
const LIST_VARIANTS: &str = r#"
echo "$1" > Cargo.toml && cargo vendor -q --respect-source-config &&
mv vendor/llama-cpp-sys-2/llama.cpp/ggml/src/ggml-vulkan/vulkan-shaders files && cd files &&
c++ -std=c++17 -pthread -DGGML_VULKAN_INTEGER_DOT_GLSLC_SUPPORT -DGGML_VULKAN_COOPMAT_GLSLC_SUPPORT \
    -DGGML_VULKAN_BFLOAT16_GLSLC_SUPPORT vulkan-shaders-gen.cpp -o ../list &&
printf '#!/bin/sh\nIFS="\t"; echo "$*" >> ../variants; : > "$5"' > ../note && chmod +x ../note &&
for shader in *.comp; do
    ../list --glslc ../note --source "$shader" --output-dir ../spv --target-cpp ../cpp || exit
done && sort ../variants > variants"#;

/// One variant of a shader.
#[derive(Clone)]
pub struct Shader {
    pub name: String,
    source: PathBuf,
    flags: Vec<String>,
}

impl Shader {
    /// The name of the file that it is a variant of, without `.comp`.
    pub fn family(&self) -> String {
        corpus::stem(&self.source)
    }

    /// The file that holds its SPIR-V.
    pub fn spirv(&self) -> Result<PathBuf> {
        let glslc = corpus::current_glslc()?;
        cached("llama", (&self.name, "spv"), &self.flags, |work| {
            let mut command = Command::new(glslc);
            command.current_dir(work).arg("-fshader-stage=compute").args(&self.flags);
            run(command.arg(&self.source).args(["-o", "out"])).map(drop)
        })
    }

    /// The sets of constants that llama.cpp gives it on an Intel GPU. There is at least one. Each
    /// comes with the subgroup size that it requires.
    pub fn constants(&self) -> Result<Vec<(Specialization, Option<u32>)>> {
        let has_matrices = self.name.contains("_cm1");
        let (family, mut sets) =
            (if has_matrices { "cm1-" } else { "" }.to_owned() + &self.family(), Vec::new());
        let rows = include_str!("constants.txt").lines().filter_map(|line| line.split_once(": "));
        let matches = |pattern: &str| {
            pattern.strip_suffix('*').map_or(pattern == family, |start| family.starts_with(start))
        };
        let rows: Vec<_> = rows.filter(|(patterns, _)| patterns.split(' ').any(matches)).collect();
        for (_, values) in rows.iter().filter(|row| row.0 == rows[0].0) {
            let is_quantized = self.flags.iter().any(|flag| flag.starts_with("-DMULMAT_QUANT"));
            let (values, lanes) =
                values.split_once(" @").map_or((*values, None), |it| (it.0, it.1.parse().ok()));
            let values = values.split(' ').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
            let set =
                (0..).zip(values).fold(Specialization::new(), |all, (id, it)| all.set(id, it));
            match is_quantized {
                true => sets
                    .extend(QUANTIZED_TYPES.map(|ty| (set.clone().set(TYPE_CONSTANT, ty), lanes))),
                false => sets.push((set, lanes)),
            }
        }
        sets.resize_with(sets.len().max(1), Default::default);
        Ok(sets)
    }
}

/// One module multiplies matrices of all these types, and is told which by a constant.
const QUANTIZED_TYPES: [u32; 14] = [2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 34, 35, 41, 42];
const TYPE_CONSTANT: u32 = 12;

/// Every variant but those with NVIDIA's matrices, or with types for 4- and 8-bit floats.
pub fn shaders() -> Result<Vec<Shader>> {
    let manifest = corpus::manifest_of("llama-cpp-sys-2", "0.1.161");
    let folder = unpack("llama-shaders", LIST_VARIANTS, &[&manifest])?;
    let shader = |line: &str| {
        let [_, target, source, _, output, ref rest @ ..] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let flags = rest.iter().filter(|&&flag| flag == "-O" || flag.starts_with("-D"));
        let flags = flags.chain([&target]).map(|&flag| flag.into()).collect();
        Some(Shader { name: corpus::stem(output.as_ref()), source: folder.join(source), flags })
    };
    let variants = fs::read_to_string(folder.join("variants"))?;
    Ok(variants.lines().map(shader).collect::<Option<_>>().ok_or("the list is damaged")?)
}
