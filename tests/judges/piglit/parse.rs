//! Piglit's OpenCL program tests: a `[config]` section, then a `[test]` section for each case.

use std::fs;
use std::path::{Path, PathBuf};

use genlift_emu::{
    AddressMode, ChannelOrder, ChannelType, FilterMode, Format, ImageDesc, Sampler, Shape,
};

use super::value::{Tolerance, Type};
use crate::outside::Result;
use crate::outside::corpus::{self, Source};

/// The `key: value` lines of a section, after those of `[config]`, which they override.
#[derive(Clone, Default)]
pub struct Section(Vec<(String, String)>);

impl Section {
    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |entry| entry.0 == key).map(|entry| &*entry.1)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).last()
    }

    /// Three sizes, of which those past `dimensions` are `unused`.
    pub fn sizes(&self, key: &str, unused: u32) -> Result<Option<[u32; 3]>> {
        let Some(text) = self.get(key) else { return Ok(None) };
        let mut sizes = [unused; 3];
        for (size, word) in
            sizes.iter_mut().zip(text.split_whitespace()).take(self.dimensions()? as usize)
        {
            *size = word.parse()?;
        }
        Ok(Some(sizes))
    }

    pub fn dimensions(&self) -> Result<u32> {
        Ok(self.get("dimensions").unwrap_or("1").parse()?)
    }
}

pub struct File {
    pub path: PathBuf,
    pub source: Source,
    pub is_generated: bool,
    pub config: Section,
    pub cases: Vec<Section>,
}

impl File {
    /// Every file that is not meant for one vendor's devices.
    pub fn all() -> Result<Vec<Self>> {
        let (root, mut files) = (corpus::piglit()?, Vec::new());
        for (folder, is_generated) in
            [("tests/cl/program/execute", false), ("generated_tests/cl", true)]
        {
            for path in corpus::files(&root.join(folder), &["cl", "program_test"])? {
                files.push(Self::read(&path, is_generated)?);
            }
        }
        files.retain(|file| file.config.get("device_regex").is_none());
        Ok(files)
    }

    fn read(path: &Path, is_generated: bool) -> Result<Self> {
        let text = fs::read_to_string(path)?;
        let comment = text.split_once("/*!").and_then(|(_, rest)| rest.split_once("!*/"));
        let (mut config, mut cases, mut line) = (Section::default(), Vec::new(), String::new());
        for part in comment.map_or(&*text, |(inside, _)| inside).lines() {
            line += part.split('#').next().unwrap_or_default().trim();
            if line.ends_with('\\') {
                line.replace_range(line.len() - 1.., " ");
                continue;
            }
            if line == "[test]" {
                cases.push(config.clone());
            } else if let Some((key, value)) = line.split_once(':') {
                let section = cases.last_mut().unwrap_or(&mut config);
                section.0.push((key.trim().into(), value.trim().into()));
            }
            line.clear();
        }

        let options = config.get("build_options").unwrap_or_default().split_whitespace();
        let mut options: Vec<String> = options.map(String::from).collect();
        if config.get("clc_version_min") == Some("20") {
            options.push("-cl-std=CL2.0".into());
        }
        let program = config.get("program_source_file").map(|name| path.with_file_name(name));
        let name = corpus::stem(path).replace(".generated", "");
        let source = Source { name, path: program.unwrap_or_else(|| PathBuf::from(path)), options };
        Ok(Self { path: path.into(), source, is_generated, config, cases })
    }

    pub fn needs_fp64(&self) -> bool {
        self.config
            .get("require_device_extensions")
            .is_some_and(|names| names.contains("cl_khr_fp64"))
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Value,
    Buffer,
    /// Local memory, or a null pointer.
    Null,
    Image(ImageDesc),
    Sampler(Sampler),
}

/// An `arg_in` or `arg_out` line.
pub struct Argument {
    pub index: usize,
    pub kind: Kind,
    pub ty: Type,
    /// Each scalar in memory; `None` is padding.
    pub scalars: Vec<Option<u64>>,
    pub tolerance: Tolerance,
}

impl Argument {
    pub fn parse(line: &str) -> Result<Self> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let malformed = || format!("malformed argument `{line}`");
        let after = |key: &str| {
            words.iter().skip_while(|&&word| word != key).nth(1).copied().ok_or_else(malformed)
        };
        let (mut kind, ty, count, values) = match words[..] {
            [_, "buffer", array, ref values @ ..] => {
                let (ty, count) =
                    array.trim_end_matches(']').split_once('[').ok_or_else(malformed)?;
                (Kind::Buffer, ty, count.parse()?, values)
            }
            [_, "image", ty, ref values @ ..] => {
                let size = [after("image_width")?.parse()?, after("image_height")?.parse()?, 1];
                let format =
                    format(after("image_channel_order")?, after("image_channel_data_type")?)?;
                (
                    Kind::Image(ImageDesc::new(Shape::D2, format, size)),
                    ty,
                    (size[0] * size[1]) as usize,
                    values,
                )
            }
            [_, "sampler", ..] => {
                let sampler = sampler(
                    after("filter_mode")?,
                    after("addressing_mode")?,
                    after("normalized_coords")?,
                )?;
                (Kind::Sampler(sampler), "int", 0, &[][..])
            }
            [_, ty, ref values @ ..] => (Kind::Value, ty, 1, values),
            _ => return Err(malformed().into()),
        };
        let ty = Type::parse(ty)?;
        let values =
            values.iter().take_while(|word| **word != "tolerance" && !word.starts_with("image_"));
        let values: Vec<&str> = values.copied().filter(|&word| word != "repeat").collect();
        let scalars = if values == ["NULL"] {
            kind = Kind::Null;
            vec![None; count * ty.stored_lanes()]
        } else {
            let values = values.iter().map(|word| ty.scalar(word)).collect::<Result<Vec<_>>>()?;
            let mut values = values.into_iter().cycle();
            let is_padding = |index: usize| index % ty.stored_lanes() >= ty.lanes;
            (0..count * ty.stored_lanes())
                .map(|index| if is_padding(index) { None } else { values.next() })
                .collect()
        };
        let bound = after("tolerance").unwrap_or("0").parse()?;
        let tolerance = if words.contains(&"ulp") {
            Tolerance::Ulps(bound)
        } else {
            Tolerance::Absolute(bound)
        };
        Ok(Self { index: words[0].parse()?, kind, ty, scalars, tolerance })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let bytes = |scalar: &Option<u64>| {
            scalar.unwrap_or(0).to_le_bytes().into_iter().take(self.ty.bytes)
        };
        self.scalars.iter().flat_map(bytes).collect()
    }
}

fn format(order: &str, ty: &str) -> Result<Format> {
    let ty = match (order, ty) {
        ("RGBA", "FLOAT") => ChannelType::Float32,
        ("RGBA", "SIGNED_INT8") => ChannelType::Sint8,
        ("RGBA", "UNSIGNED_INT8") => ChannelType::Uint8,
        _ => return Err(format!("unknown image format {order} {ty}").into()),
    };
    Ok(Format { order: ChannelOrder::Rgba, ty })
}

fn sampler(filter: &str, address: &str, normalized: &str) -> Result<Sampler> {
    let address = match address {
        "NONE" => AddressMode::None,
        "CLAMP" => AddressMode::ClampBorder,
        "CLAMP_TO_EDGE" => AddressMode::ClampEdge,
        "REPEAT" => AddressMode::Repeat,
        "MIRRORED_REPEAT" => AddressMode::Mirror,
        _ => return Err(format!("unknown addressing mode {address}").into()),
    };
    let filter = if filter == "LINEAR" { FilterMode::Linear } else { FilterMode::Nearest };
    Ok(Sampler::new(filter, address, normalized == "1"))
}
