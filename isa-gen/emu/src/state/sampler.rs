//! `SAMPLER_STATE`.

use super::Field;
use crate::image::{SamplerState, Wrap};
use crate::{Compare, FilterMode, Rule};

const BIAS: Field = Field(0, 1, 13);
const MINIFY: Field = Field(0, 14, 16);
const MAGNIFY: Field = Field(0, 17, 19);
const BETWEEN_LEVELS: Field = Field(0, 20, 21);
const IS_DISABLED: Field = Field(0, 31, 31);
const IS_SEAMLESS: Field = Field(1, 0, 0);
const REJECTS: Field = Field(1, 1, 3);
const LAST_LEVEL: Field = Field(1, 8, 19);
const FIRST_LEVEL: Field = Field(1, 20, 31);
const BORDER: Field = Field(2, 6, 23);
const WRAPS: [Field; 3] = [Field(3, 6, 8), Field(3, 3, 5), Field(3, 0, 2)];
const REDUCES: Field = Field(3, 9, 9);
const IS_UNNORMALIZED: Field = Field(3, 10, 10);
const REDUCTION: Field = Field(3, 22, 23);
/// Levels have eight bits of fraction.
const LEVEL_UNIT: f32 = 256.0;
const CUBE_WRAP: u32 = 3;
const FIRST_EXTREME_REDUCTION: u32 = 2;

/// `colour` reads the border colour at an offset in the sampler's heap.
pub fn decode(
    state: [u32; 4],
    colour: impl Fn(u32) -> Result<[u32; 4], Rule>,
) -> Result<SamplerState, Rule> {
    use Compare::*;
    let get = |field: Field| field.of(&state);
    if get(IS_DISABLED) == 1 {
        return Err(Rule::Message("the sampler is disabled".into()));
    }
    if get(REDUCES) == 1 && get(REDUCTION) >= FIRST_EXTREME_REDUCTION {
        return Err(Rule::Unsupported("samplers that take a minimum or a maximum"));
    }
    let filter = |field| match get(field) {
        0 => Ok(FilterMode::Nearest),
        1 => Ok(FilterMode::Linear),
        _ => Err(Rule::Unsupported("anisotropic and monochrome filters")),
    };
    let [u, v, r] = WRAPS.map(|field| match get(field) {
        0 => Ok(Wrap::Repeat),
        1 => Ok(Wrap::Mirror),
        2 | CUBE_WRAP => Ok(Wrap::Edge),
        4 => Ok(Wrap::Border),
        5 => Ok(Wrap::MirrorOnce),
        _ => Err(Rule::Unsupported("this addressing mode")),
    });
    let wraps = [u?, v?, r?];
    // The state says when a texel, on the left, fails against the reference.
    let passes = [Never, Always, LessOrEqual, NotEqual, Less, GreaterOrEqual, Equal, Greater];
    Ok(SamplerState {
        magnify: filter(MAGNIFY)?,
        minify: filter(MINIFY)?,
        between_levels: match get(BETWEEN_LEVELS) {
            0 => None,
            1 => Some(FilterMode::Nearest),
            _ => Some(FilterMode::Linear),
        },
        wraps,
        normalized: get(IS_UNNORMALIZED) == 0,
        compare: Some(passes[get(REJECTS) as usize]),
        bias: ((get(BIAS) << 19) as i32 >> 19) as f32 / LEVEL_UNIT,
        levels: [FIRST_LEVEL, LAST_LEVEL].map(|field| get(field) as f32 / LEVEL_UNIT),
        is_seamless: get(IS_SEAMLESS) == 1 || get(WRAPS[0]) == CUBE_WRAP,
        border: if wraps.contains(&Wrap::Border) {
            colour(get(BORDER) << BORDER.1)?
        } else {
            [0; 4]
        },
    })
}
