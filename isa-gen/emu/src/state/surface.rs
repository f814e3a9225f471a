//! `RENDER_SURFACE_STATE`.

use genlift_asm::Target;

use super::{Field, Surface, formats};
use crate::image::{Arrangement, Source, Tiling, View};
use crate::memory::{BoundBuffer, Memory, without_extension};
use crate::{ImageDesc, Shape};

const TILING: Field = Field(0, 12, 13);
const COLUMN_ALIGNMENT: Field = Field(0, 14, 15);
const ROW_ALIGNMENT: Field = Field(0, 16, 17);
const FORMAT: Field = Field(0, 18, 26);
const IS_ARRAY: Field = Field(0, 28, 28);
const TYPE: Field = Field(0, 29, 31);
const SLICE_PITCH: Field = Field(1, 0, 14);
const WIDTH: Field = Field(2, 0, 13);
const HEIGHT: Field = Field(2, 16, 29);
const PITCH: Field = Field(3, 0, 17);
const DEPTH: Field = Field(3, 21, 31);
const SAMPLES: Field = Field(4, 3, 5);
const FIRST_SLICE: Field = Field(4, 18, 28);
const MORE_LEVELS: Field = Field(5, 0, 3);
const FIRST_LEVEL: Field = Field(5, 4, 7);
const TOP: Field = Field(5, 21, 23);
const LEFT: Field = Field(5, 25, 31);
const SELECTS: [Field; 4] =
    [Field(7, 25, 27), Field(7, 22, 24), Field(7, 19, 21), Field(7, 16, 18)];
const ADDRESS_DWORD: usize = 8;

const D1: u32 = 0;
const D2: u32 = 1;
const D3: u32 = 2;
const CUBE: u32 = 3;
const BUFFER: u32 = 4;
const SCRATCH: u32 = 6;
const NULL: u32 = 7;
/// The unit of `SLICE_PITCH`, `TOP` and `LEFT`.
const UNIT: u32 = 4;
/// Before Tile4, the levels of a 1D surface lie side by side, at multiples of this many texels.
const ROW_LEVEL_ALIGNMENT: u32 = 64;

/// `number` is the state's place in its heap. An error completes "the surface".
pub fn decode(
    target: Target,
    state: [u32; 16],
    number: u32,
    memory: &Memory,
) -> Result<Surface, String> {
    let get = |field: Field| field.of(&state);
    let address = u64::from(state[ADDRESS_DWORD]) | u64::from(state[ADDRESS_DWORD + 1]) << 32;
    let (address, pitch) = (without_extension(address), get(PITCH) + 1);
    let entries = u64::from(get(WIDTH) & 0x7F | get(HEIGHT) << 7 | get(DEPTH) << 21) + 1;
    let shape = match (get(TYPE), get(IS_ARRAY) == 1) {
        (NULL, _) => return Ok(Surface::Null),
        (SCRATCH, _) if memory.words(address).is_err() => {
            return Err(format!("is scratch memory at unmapped address {address:#x}"));
        }
        // The two spaces have neighbouring states.
        (SCRATCH, _) => return Ok(Surface::Scratch(number as usize % 2, pitch)),
        (BUFFER, _) if get(FORMAT) == formats::RAW => {
            return Ok(Surface::Buffer(BoundBuffer { address, size: entries, offset: None }));
        }
        (BUFFER, _) => Shape::Buffer,
        (D1, false) => Shape::D1,
        (D1, true) => Shape::D1Array,
        (D2, false) => Shape::D2,
        (D2, true) => Shape::D2Array,
        (D3, _) => Shape::D3,
        (CUBE, false) => Shape::Cube,
        (CUBE, true) => Shape::CubeArray,
        (other, _) => return Err(format!("has type {other}, which the emulator lacks")),
    };
    let (format, stored) = formats::decode(get(FORMAT))
        .ok_or_else(|| format!("has format {:#x}, which the emulator lacks", get(FORMAT)))?;
    let sources = SELECTS.map(|select| match get(select) {
        1 => Source::One,
        channel @ 4.. => stored[channel as usize - 4],
        _ => Source::Zero,
    });
    if shape == Shape::Buffer {
        let texels =
            (entries * u64::from(pitch) / format.texel_bytes() as u64).min(u32::MAX.into());
        let desc = ImageDesc::new(shape, format, [texels as u32, 1, 1]);
        return Ok(Surface::Image(View { desc, address, sources, arrangement: None }));
    }
    if get(SAMPLES) != 0 {
        return Err("is multisampled, which the emulator lacks".into());
    }

    let mut size = [WIDTH, HEIGHT, DEPTH].map(|field| get(field) + 1);
    let layers = if shape.is_array() { size[2] } else { 1 };
    size[shape.dimensions()..].fill(1);
    let columns = match get(COLUMN_ALIGNMENT) {
        bytes if target.facts().tile4 => ((16 << bytes) / format.texel_bytes() as u32).max(1),
        _ if shape.dimensions() == 1 => ROW_LEVEL_ALIGNMENT,
        texels => 2 << texels,
    };
    let arrangement = Arrangement {
        tiling: match get(TILING) {
            2 => Tiling::X,
            3 if target.facts().tile4 => Tiling::Four,
            3 => Tiling::Y,
            // Only the GPU sees into 64 KB tiles, so any order of their bytes will do.
            _ => Tiling::Linear,
        },
        pitch,
        slice_pitch: UNIT * get(SLICE_PITCH),
        size: [size[0], size[1]],
        alignment: [columns, 2 << get(ROW_ALIGNMENT)],
        origin: [UNIT * get(LEFT), UNIT * get(TOP)],
        first_level: get(FIRST_LEVEL),
        first_slice: get(FIRST_SLICE),
    };
    let size = ImageDesc::new(shape, format, size).level_size(arrangement.first_level);
    let desc =
        ImageDesc::new(shape, format, size).with_layers(layers).with_levels(get(MORE_LEVELS) + 1);
    Ok(Surface::Image(View { desc, address, sources, arrangement: Some(arrangement) }))
}
