//! Buffers and images as files: NumPy arrays, pictures and raw bytes.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{ExtendedColorType, ImageFormat};
use npyz::{DType, Endianness, NpyHeader, Order, WriterBuilder};

use super::files::{self, MAX_BYTES};
use super::scalar::{Kind, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub enum FileType {
    Npy,
    Png,
    Raw,
}

impl FileType {
    pub fn of(path: &Path) -> Self {
        let known = [("npy", Self::Npy), ("png", Self::Png)];
        known
            .into_iter()
            .find(|known| files::has_extension(path, known.0))
            .map_or(Self::Raw, |known| known.1)
    }
}

/// What the bytes of a buffer or an image mean.
#[derive(Clone)]
pub struct Layout {
    pub scalar: Scalar,
    /// As NumPy has it: the slowest axis first, so a picture's is height, width, channels.
    pub shape: Vec<usize>,
}

impl Layout {
    pub fn byte_size(&self) -> Result<usize> {
        let size =
            self.shape.iter().try_fold(self.scalar.size, |size, &axis| size.checked_mul(axis));
        size.filter(|&size| size <= MAX_BYTES)
            .with_context(|| format!("its size exceeds the limit of {MAX_BYTES} bytes"))
    }

    /// The width and height of the picture. A flat buffer has those of the grid.
    pub fn picture_size(&self, grid: [u32; 3]) -> Result<(usize, usize)> {
        let (width, height) = match self.shape[..] {
            [height, width] | [height, width, _] => (width, height),
            _ => (grid[0] as usize, grid[1] as usize),
        };
        let (count, pixels) = (self.byte_size()? / self.scalar.size, width * height);
        ensure!(
            pixels != 0 && (1..=4).any(|channels| count == pixels * channels),
            "its {count} elements are not 1 to 4 for each pixel of {width}x{height}; give it a shape, as in buffer:u32[WxH]"
        );
        let is_packed = self.scalar.size == 4 && count == pixels;
        let is_unorm = self.scalar.kind == Kind::Unsigned && self.scalar.size <= 2;
        ensure!(
            self.scalar.kind == Kind::Float || is_unorm || is_packed,
            "a picture cannot be made of these {} elements",
            self.scalar
        );
        Ok((width, height))
    }
}

/// The contents of a file, and their layout unless they are raw.
pub fn load(path: &Path) -> Result<(Vec<u8>, Option<Layout>)> {
    let bytes = files::read(path)?;
    let decoded = match FileType::of(path) {
        FileType::Npy => decode_npy(&bytes),
        FileType::Png => decode_png(&bytes),
        FileType::Raw => return Ok((bytes, None)),
    };
    decoded
        .map(|(bytes, layout)| (bytes, Some(layout)))
        .with_context(|| format!("cannot read {}", path.display()))
}

pub fn encode(path: &Path, bytes: &[u8], layout: &Layout, grid: [u32; 3]) -> Result<Vec<u8>> {
    match FileType::of(path) {
        FileType::Npy => encode_npy(bytes, layout),
        FileType::Png => encode_png(bytes, layout, grid),
        FileType::Raw => Ok(bytes.to_vec()),
    }
}

fn decode_npy(mut file: &[u8]) -> Result<(Vec<u8>, Layout)> {
    let header = NpyHeader::from_reader(&mut file)?;
    let dtype = header.dtype();
    let unsupported = || format!("its type {} is not one of {}", dtype.descr(), Scalar::NAMES);
    let DType::Plain(ty) = &dtype else { bail!(unsupported()) };
    let matches = |scalar: &Scalar| {
        ty.type_char().to_str().starts_with(scalar.kind.letter())
            && ty.size_field() == scalar.size as u64
    };
    let scalar = Scalar::all().find(matches).with_context(unsupported)?;
    let layout =
        Layout { scalar, shape: header.shape().iter().map(|&axis| axis as usize).collect() };
    let size = layout.byte_size()?;
    ensure!(
        file.len() == size,
        "its header promises {size} bytes of data, but there are {}",
        file.len()
    );
    let mut bytes = file.to_vec();
    if header.order() == Order::Fortran {
        for (index, element) in bytes.chunks_mut(scalar.size).enumerate() {
            let axes = layout.shape.iter().zip(header.strides()).rev();
            let (_, source) = axes.fold((index, 0), |(rest, source), (&size, &stride)| {
                (rest / size, source + rest % size * stride as usize)
            });
            element.copy_from_slice(&file[source * scalar.size..][..scalar.size]);
        }
    }
    if ty.endianness() == Endianness::Big {
        bytes.chunks_mut(scalar.size).for_each(<[u8]>::reverse);
    }
    Ok((bytes, layout))
}

fn encode_npy(bytes: &[u8], Layout { scalar, shape }: &Layout) -> Result<Vec<u8>> {
    let order = if scalar.size == 1 { '|' } else { '<' };
    let dtype =
        DType::new_scalar(format!("{order}{}{}", scalar.kind.letter(), scalar.size).parse()?);
    let shape: Vec<_> = shape.iter().map(|&axis| axis as u64).collect();
    let mut file = npyz::WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&shape)
        .writer(Vec::new())
        .write_header_only()?;
    file.extend_from_slice(bytes);
    Ok(file)
}

/// RGBA of 8 bits, or of 16 if the file has them.
fn decode_png(file: &[u8]) -> Result<(Vec<u8>, Layout)> {
    let picture = image::load_from_memory_with_format(file, ImageFormat::Png)?;
    let size = usize::from(picture.color().bytes_per_pixel() / picture.color().channel_count());
    let layout = Layout {
        scalar: Scalar { size, ..Scalar::BYTE },
        shape: vec![picture.height() as usize, picture.width() as usize, 4],
    };
    layout.byte_size()?;
    let wide = || picture.to_rgba16().iter().flat_map(|channel| channel.to_le_bytes()).collect();
    Ok((if size == 1 { picture.to_rgba8().into_raw() } else { wide() }, layout))
}

/// Floats run from 0 to 1. A 32-bit integer is a whole pixel, as `pack4x8unorm` makes it.
fn encode_png(bytes: &[u8], layout: &Layout, grid: [u32; 3]) -> Result<Vec<u8>> {
    use ExtendedColorType::*;
    let ((width, height), scalar) = (layout.picture_size(grid)?, layout.scalar);
    let elements = bytes.chunks(scalar.size);
    let (samples, colors): (Vec<u8>, _) = match (scalar.kind, scalar.size) {
        (Kind::Float, _) => (
            elements.map(|element| (scalar.to_float(element) * 255.0).round() as u8).collect(),
            &[L8, La8, Rgb8, Rgba8],
        ),
        (_, 2) => (
            elements.flat_map(|element| (scalar.to_float(element) as u16).to_ne_bytes()).collect(),
            &[L16, La16, Rgb16, Rgba16],
        ),
        _ => (bytes.to_vec(), &[L8, La8, Rgb8, Rgba8]),
    };
    let fills = |color: &&ExtendedColorType| {
        usize::from(color.bits_per_pixel() / 8) * width * height == samples.len()
    };
    let color = *colors.iter().find(fills).context("it has no whole number of channels")?;
    let mut file = Cursor::new(Vec::new());
    image::write_buffer_with_format(
        &mut file,
        &samples,
        width as u32,
        height as u32,
        color,
        ImageFormat::Png,
    )?;
    Ok(file.into_inner())
}
