//! The shader binding table.

use super::Error;

/// A record's data follows a handle of this size, and its stride is a multiple of it.
const HANDLE_BYTES: usize = 32;
/// Vulkan's `maxShaderGroupStride` on this hardware.
const MAX_STRIDE: usize = 4096;

/// A shader, and the data that it sees as its `shaderRecordEXT` block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    shader: Option<usize>,
    data: Vec<u8>,
}

impl Record {
    /// `shader` counts from 0 among the pipeline's stages of the table's kind.
    pub fn new(shader: usize) -> Self {
        Self { shader: Some(shader), data: Vec::new() }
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
    fn name(self) -> &'static str {
        ["ray-generation", "miss", "closest-hit", "callable"][self as usize]
    }

    /// The handles of this kind's shaders, in order.
    fn handles(self, kernels: &[(&str, u64)]) -> Vec<u64> {
        let prefix = ["rgen", "rmiss", "rchit", "rcall"][self as usize];
        let find = |shader: usize| {
            let wanted = format!("{prefix}{shader}");
            kernels.iter().find(|(name, _)| *name == wanted).map(|&(_, handle)| handle)
        };
        (0..).map_while(find).collect()
    }
}

/// A table's bytes.
pub struct Table {
    pub bytes: Vec<u8>,
    pub stride: usize,
}

/// Lays out `records`, or without them one record for each shader.
pub fn encode(
    kind: Kind,
    records: Option<&[Record]>,
    kernels: &[(&str, u64)],
) -> Result<Table, Error> {
    let (handles, name) = (kind.handles(kernels), kind.name());
    let one_each: Vec<_> = (0..handles.len()).map(Record::new).collect();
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
        let Some(shader) = record.shader else { continue };
        let Some(handle) = handles.get(shader) else {
            return Err(Error::Scene(format!(
                "{name} record {index} names shader {shader}, but the pipeline has {} of that kind, counted from 0",
                handles.len()
            )));
        };
        place[..8].copy_from_slice(&handle.to_le_bytes());
        place[HANDLE_BYTES..][..record.data.len()].copy_from_slice(&record.data);
    }
    Ok(Table { bytes, stride })
}
