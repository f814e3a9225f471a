//! The shader binding table.

use genlift_dialect::Stage;

use super::Error;

/// A record's data follows a handle of this size, and its stride is a multiple of it.
const HANDLE_BYTES: usize = 32;
/// Vulkan's `maxShaderGroupStride` on this hardware.
const MAX_STRIDE: usize = 4096;

/// A handle has room for so many shaders, each of which says how far on the data is.
const HANDLE_SHADERS: usize = 3;

/// A shader or a hit group, and the data that it sees as its `shaderRecordEXT` block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    shader: Option<usize>,
    any_hit: Option<usize>,
    intersection: Option<usize>,
    data: Vec<u8>,
}

impl Record {
    /// `shader` counts from 0 among the pipeline's stages of the table's kind. In the table of hit
    /// groups, those are the closest-hit shaders.
    pub fn new(shader: usize) -> Self {
        Self { shader: Some(shader), ..Self::default() }
    }

    /// With an any-hit shader, for geometry that is not opaque.
    #[must_use]
    pub fn any_hit(self, shader: usize) -> Self {
        Self { any_hit: Some(shader), ..self }
    }

    /// With an intersection shader. It then serves boxes, and no triangles.
    #[must_use]
    pub fn intersection(self, shader: usize) -> Self {
        Self { intersection: Some(shader), ..self }
    }

    /// A record that runs nothing.
    pub fn null() -> Self {
        Self::default()
    }

    /// With data.
    #[must_use]
    pub fn data(self, data: impl Into<Vec<u8>>) -> Self {
        Self { data: data.into(), ..self }
    }
}

/// The kinds of shader, each of which has a table.
#[derive(Clone, Copy)]
pub enum Kind {
    Generation,
    Miss,
    Hit,
    Callable,
}

impl Kind {
    /// The stages that a record of this kind can name: its own, and those of a hit group.
    fn stages(self) -> &'static [(Stage, &'static str)] {
        match self {
            Self::Generation => &[(Stage::RayGeneration, "ray-generation")],
            Self::Miss => &[(Stage::Miss, "miss")],
            Self::Hit => &[
                (Stage::ClosestHit, "closest-hit"),
                (Stage::Intersection, "intersection"),
                (Stage::AnyHit, "any-hit"),
            ],
            Self::Callable => &[(Stage::Callable, "callable")],
        }
    }
}

/// The records of a stage's shaders, in order.
fn shaders(stage: Stage, kernels: &[(&str, u64)]) -> Vec<u64> {
    let find = |shader: usize| {
        let wanted = format!("{stage}{shader}");
        kernels.iter().find(|(name, _)| *name == wanted).map(|&(_, record)| record)
    };
    (0..).map_while(find).collect()
}

/// A table's bytes.
pub struct Table {
    pub bytes: Vec<u8>,
    pub stride: usize,
}

/// Lays out `records`, or without them a first record with the first shader of each stage, and so on.
pub fn encode(
    kind: Kind,
    records: Option<&[Record]>,
    kernels: &[(&str, u64)],
) -> Result<Table, Error> {
    let (stages, name) = (kind.stages(), kind.stages()[0].1);
    let known: Vec<_> = stages.iter().map(|&(stage, _)| shaders(stage, kernels)).collect();
    let default = |index: usize| {
        let [shader, intersection, any_hit] =
            [0, 1, 2].map(|stage| known.get(stage).filter(|all| index < all.len()).map(|_| index));
        Record { shader, any_hit, intersection, data: Vec::new() }
    };
    let one_each: Vec<_> =
        (0..known.iter().map(Vec::len).max().unwrap_or(0)).map(default).collect();
    let records = records.unwrap_or(&one_each);
    let data_bytes = records.iter().map(|record| record.data.len()).max().unwrap_or(0);
    let stride = HANDLE_BYTES + data_bytes.next_multiple_of(HANDLE_BYTES);
    if stride > MAX_STRIDE {
        return Err(Error::Scene(format!(
            "a {name} record has {data_bytes} bytes of data, but the limit is {}",
            MAX_STRIDE - HANDLE_BYTES
        )));
    }
    let mut bytes = vec![0; records.len() * stride];
    for (index, (record, place)) in records.iter().zip(bytes.chunks_mut(stride)).enumerate() {
        let mut handle = [0; HANDLE_SHADERS];
        for (stage, shader) in
            [record.shader, record.intersection, record.any_hit].into_iter().enumerate()
        {
            let Some(shader) = shader else { continue };
            let (Some(all), Some((_, role))) = (known.get(stage), stages.get(stage)) else {
                return Err(Error::Scene(format!(
                    "{name} record {index} has an any-hit or intersection shader, which only a hit record can"
                )));
            };
            let Some(bits) = all.get(shader) else {
                return Err(Error::Scene(format!(
                    "{role} record {index} names shader {shader}, but the pipeline has {} of that kind, counted from 0",
                    all.len()
                )));
            };
            // The hardware runs the second for a candidate, and an intersection shader the third.
            let position = if record.intersection.is_some() { stage } else { stage.min(1) };
            handle[position] = bits - position as u64;
        }
        place[..8 * HANDLE_SHADERS].copy_from_slice(handle.map(u64::to_le_bytes).as_flattened());
        place[HANDLE_BYTES..][..record.data.len()].copy_from_slice(&record.data);
    }
    Ok(Table { bytes, stride })
}
