//! The syntax of `--arg`.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use genlift::runtime::{
    Accelerator, AddressMode, ChannelOrder, ChannelType, Compare, FilterMode, Format, Sampler,
};

use super::scalar::{Kind, Scalar};

#[derive(Clone)]
pub enum Spec {
    Value(Numbers),
    ValueFile(PathBuf),
    Buffer(Numbers),
    /// The size is a length, or a width, a height and perhaps channels.
    ZeroBuffer(Scalar, Vec<u32>),
    BufferFile(PathBuf),
    Null,
    Local(u32),
    Picture {
        path: PathBuf,
        mipmapped: bool,
    },
    Image {
        format: Texel,
        size: Vec<u32>,
        levels: u32,
        texels: Option<PathBuf>,
    },
    Sampler(Sampler),
    Accelerator(Accelerator),
    /// The acceleration structure of `--scene`.
    Scene,
    /// A buffer with its triangles.
    Triangles,
    /// A buffer with its boxes.
    Boxes,
    /// The buffer of another argument.
    Same(String),
}

/// The type of a number that is where another argument's buffer is.
const ADDRESS: &str = "address";

/// A list of numbers, each at its natural alignment.
#[derive(Clone)]
pub struct Numbers {
    pub bytes: Vec<u8>,
    /// Their type, if they have only one.
    pub scalar: Option<Scalar>,
    /// Where in them each address is to go, and whose.
    pub addresses: Vec<(usize, String)>,
}

impl Spec {
    /// The other arguments that it names.
    pub fn references(&self) -> Vec<&str> {
        match self {
            Self::Same(other) => vec![other],
            Self::Value(numbers) | Self::Buffer(numbers) => {
                numbers.addresses.iter().map(|it| it.1.as_str()).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn starts_numbers(name: &str) -> bool {
    Scalar::named(name).is_some() || name.trim().eq_ignore_ascii_case(ADDRESS)
}

#[derive(Clone, Copy)]
pub struct Texel {
    pub format: Format,
    pub scalar: Scalar,
    pub channels: usize,
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, rest) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        let kind = kind.trim().to_ascii_lowercase();
        match kind.as_str() {
            "null" if rest.is_empty() => Ok(Self::Null),
            "scene" if rest.is_empty() => Ok(Self::Scene),
            "scene" if rest.trim().eq_ignore_ascii_case("triangles") => Ok(Self::Triangles),
            "scene" if rest.trim().eq_ignore_ascii_case("boxes") => Ok(Self::Boxes),
            "scene" => {
                bail!("expected scene, scene:triangles or scene:boxes; --scene names the file")
            }
            "bytes" | "buffer" | "local" | "image" | "same" if rest.is_empty() => {
                bail!("`{kind}:` needs more after it")
            }
            "bytes" => Ok(Self::ValueFile(rest.into())),
            "buffer" => buffer(rest),
            "same" => Ok(Self::Same(rest.trim().into())),
            "local" => match sizes(rest)?[..] {
                [bytes] => Ok(Self::Local(bytes)),
                _ => bail!("expected local:BYTES"),
            },
            "image" => image(rest),
            "sampler" => sampler(rest).map(Self::Sampler),
            "accelerator" => accelerator(rest).map(Self::Accelerator),
            _ if starts_numbers(&kind) => numbers(text).map(Self::Value),
            _ => bail!(
                "expected buffer, bytes, null, local, image, sampler, accelerator, scene, same, address, or a type: {}",
                Scalar::NAMES
            ),
        }
    }
}

/// `f32:1,2`, in which any number may change the type: `u32:640,480,f32:0.5`.
fn numbers(list: &str) -> Result<Numbers> {
    let (mut bytes, mut types, mut addresses, mut is_address) =
        (Vec::new(), Vec::new(), Vec::new(), false);
    for item in list.trim_end().trim_end_matches(',').split(',') {
        let (name, number) =
            item.split_once(':').map_or((None, item), |(name, number)| (Some(name), number));
        is_address = name.map_or(is_address, |name| name.trim().eq_ignore_ascii_case(ADDRESS));
        types.extend(name.map(|name| scalar(if is_address { "u64" } else { name })).transpose()?);
        let ty = types.last().context("the first number needs a type")?;
        bytes.resize(bytes.len().next_multiple_of(ty.size), 0);
        addresses.extend(is_address.then(|| (bytes.len(), number.trim().into())));
        bytes.extend(ty.parse(if is_address { "0" } else { number })?);
    }
    types.dedup();
    Ok(Numbers { bytes, scalar: types.first().copied().filter(|_| types.len() == 1), addresses })
}

fn scalar(name: &str) -> Result<Scalar> {
    Scalar::named(name)
        .with_context(|| format!("`{name}` is not a type: expected {}", Scalar::NAMES))
}

/// `N`, `WxH` or `WxHxD`.
fn sizes(text: &str) -> Result<Vec<u32>> {
    let size = |part: &str| {
        part.trim()
            .parse()
            .ok()
            .filter(|&size| size != 0)
            .with_context(|| format!("`{part}` is not a size from 1 to {}", u32::MAX))
    };
    let sizes = text.split(['x', 'X']).map(size).collect::<Result<Vec<_>>>()?;
    ensure!(sizes.len() <= 3, "`{text}` has more than three dimensions");
    Ok(sizes)
}

fn buffer(text: &str) -> Result<Spec> {
    if let Some((name, size)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        return Ok(Spec::ZeroBuffer(scalar(name)?, sizes(size)?));
    }
    match text.split_once(':') {
        Some((name, _)) if starts_numbers(name) => numbers(text).map(Spec::Buffer),
        _ => Ok(Spec::BufferFile(text.into())),
    }
}

fn image(text: &str) -> Result<Spec> {
    if text.to_ascii_lowercase().ends_with(".png")
        && text.split(':').next().and_then(Texel::named).is_none()
    {
        let plain =
            text.split_once(':').filter(|(word, _)| word.trim().eq_ignore_ascii_case("mipmapped"));
        return Ok(Spec::Picture {
            path: plain.map_or(text, |(_, path)| path).into(),
            mipmapped: plain.is_some(),
        });
    }
    let mut parts = text.splitn(3, ':');
    let (Some(name), Some(size)) = (parts.next(), parts.next()) else {
        bail!("expected image:FILE.png or image:FORMAT:WxH[/LEVELS][:FILE]")
    };
    let format = Texel::named(name)
        .with_context(|| format!("`{name}` is not a format, such as rgba8, r32f or rg16ui"))?;
    let (size, levels) = size.split_once('/').unwrap_or((size, "1"));
    let levels = levels
        .trim()
        .parse()
        .ok()
        .with_context(|| format!("`{levels}` is not a number of levels"))?;
    Ok(Spec::Image { format, size: sizes(size)?, levels, texels: parts.next().map(PathBuf::from) })
}

impl Texel {
    /// GLSL's names for formats, and three more in their manner.
    pub fn named(name: &str) -> Option<Self> {
        use ChannelType::*;
        let name = name.trim().to_ascii_lowercase();
        let (channels, suffix) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let order = match channels {
            "r" => ChannelOrder::R,
            "rg" => ChannelOrder::Rg,
            "rgba" => ChannelOrder::Rgba,
            "bgra" if suffix == "8" => ChannelOrder::Bgra,
            "srgba" if suffix == "8" => ChannelOrder::Srgba,
            "sbgra" if suffix == "8" => ChannelOrder::Sbgra,
            _ => return None,
        };
        let (ty, kind) = match suffix {
            "8" => (Unorm8, Kind::Unsigned),
            "16" => (Unorm16, Kind::Unsigned),
            "8_snorm" => (Snorm8, Kind::Signed),
            "16_snorm" => (Snorm16, Kind::Signed),
            "8i" => (Sint8, Kind::Signed),
            "16i" => (Sint16, Kind::Signed),
            "32i" => (Sint32, Kind::Signed),
            "8ui" => (Uint8, Kind::Unsigned),
            "16ui" => (Uint16, Kind::Unsigned),
            "32ui" => (Uint32, Kind::Unsigned),
            "16f" => (Float16, Kind::Float),
            "32f" => (Float32, Kind::Float),
            _ => return None,
        };
        Some(Self {
            format: Format { order, ty },
            scalar: Scalar { kind, size: ty.bytes() },
            channels: channels.trim_start_matches('s').len(),
        })
    }
}

const COMPARISONS: [(&str, Compare); 8] = [
    ("never", Compare::Never),
    ("less", Compare::Less),
    ("equal", Compare::Equal),
    ("less-equal", Compare::LessOrEqual),
    ("greater", Compare::Greater),
    ("not-equal", Compare::NotEqual),
    ("greater-equal", Compare::GreaterOrEqual),
    ("always", Compare::Always),
];

fn sampler(text: &str) -> Result<Sampler> {
    let (mut filter, mut address, mut normalized) = (None, None, None);
    let (mut mip_filter, mut compare) = (None, None);
    for word in text.to_ascii_lowercase().split(',').map(str::trim).filter(|word| !word.is_empty())
    {
        let is_repeated = match word {
            "nearest" => filter.replace(FilterMode::Nearest).is_some(),
            "linear" => filter.replace(FilterMode::Linear).is_some(),
            "mip-nearest" => mip_filter.replace(FilterMode::Nearest).is_some(),
            "mip-linear" => mip_filter.replace(FilterMode::Linear).is_some(),
            _ if let Some(&(_, test)) = COMPARISONS.iter().find(|known| known.0 == word) => {
                compare.replace(test).is_some()
            }
            "none" => address.replace(AddressMode::None).is_some(),
            "clamp" => address.replace(AddressMode::ClampBorder).is_some(),
            "clamp-to-edge" => address.replace(AddressMode::ClampEdge).is_some(),
            "repeat" => address.replace(AddressMode::Repeat).is_some(),
            "mirrored-repeat" => address.replace(AddressMode::Mirror).is_some(),
            "normalized" | "unnormalized" => normalized.replace(word == "normalized").is_some(),
            _ => bail!(
                "`{word}` is not nearest, linear, none, clamp, clamp-to-edge, repeat, mirrored-repeat, normalized, unnormalized, mip-nearest, mip-linear, or a comparison such as less-equal"
            ),
        };
        ensure!(!is_repeated, "`{word}` sets what an earlier word has set");
    }
    let mut sampler = Sampler::new(
        filter.unwrap_or(FilterMode::Nearest),
        address.unwrap_or(AddressMode::ClampEdge),
        normalized.unwrap_or(true),
    );
    (sampler.mip_filter, sampler.compare) = (mip_filter.unwrap_or(FilterMode::Nearest), compare);
    Ok(sampler)
}

fn accelerator(text: &str) -> Result<Accelerator> {
    let settings: Option<Vec<u32>> =
        text.split(',').map(|setting| setting.trim().parse().ok()).collect();
    let Some(&[mb_block_type, subpixel_mode, sad_adjust_mode, search_path_type]) =
        settings.as_deref()
    else {
        bail!(
            "expected four numbers: accelerator:BLOCK_TYPE,SUBPIXEL_MODE,SAD_ADJUST_MODE,SEARCH_PATH_TYPE"
        );
    };
    Ok(Accelerator { mb_block_type, subpixel_mode, sad_adjust_mode, search_path_type })
}
