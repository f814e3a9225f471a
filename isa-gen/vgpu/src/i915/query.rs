//! What the driver is told of the GPU.

use zerocopy::IntoBytes;

use crate::clock;
use crate::drm::structures;
use crate::model::{MEMORY_BYTES, Model};
use crate::user::{Errno, Pointer};

const CHIPSET_ID: u32 = 4;
const HAS_ALIASING_PPGTT: u32 = 18;
const REVISION: u32 = 32;
const SUBSLICE_TOTAL: u32 = 33;
const EU_TOTAL: u32 = 34;
const MMAP_GTT_VERSION: u32 = 40;
const HAS_SCHEDULER: u32 = 41;
const HAS_CONTEXT_ISOLATION: u32 = 50;
const CS_TIMESTAMP_FREQUENCY: u32 = 51;
const OA_TIMESTAMP_FREQUENCY: u32 = 57;
/// `HAS_` and each of: `EXECBUF2`, `WAIT_TIMEOUT`, `EXEC_NO_RELOC`, `EXEC_HANDLE_LUT`, `EXEC_SOFTPIN`,
/// `EXEC_ASYNC`, `EXEC_BATCH_FIRST` and `EXEC_FENCE_ARRAY`. And `MMAP_VERSION`.
const PRESENT: [u32; 9] = [9, 19, 25, 26, 37, 43, 48, 49, 30];
const FULL_PPGTT: u32 = 2;
/// The version that has `MMAP_OFFSET`.
const MMAP_OFFSETS: u32 = 4;

const TOPOLOGY: u64 = 1;
const ENGINES: u64 = 2;
const MEMORY_REGIONS: u64 = 4;
const GEOMETRY_SUBSLICES: u64 = 6;

structures! {
    pub(super) struct Parameter { which: u32, padding: u32, value: Pointer }
    pub(super) struct Query { count: u32, flags: u32, items: Pointer }
    struct Item { which: u64, length: i32, flags: u32, data: Pointer }
    struct Topology {
        flags: u16,
        slices: u16,
        subslices: u16,
        eus: u16,
        subslice_offset: u16,
        subslice_stride: u16,
        eu_offset: u16,
        eu_stride: u16,
    }
    struct Engine { class: u16, instance: u16, reserved: [u32; 13] }
    struct Region {
        class: u16,
        instance: u16,
        padding: u32,
        // All and free, and then the same of what the host can see.
        sizes: [u64; 4],
        reserved: [u64; 6],
    }
}

pub(super) fn parameter(model: Model, parameter: &mut Parameter) -> Result<(), Errno> {
    let value: u32 = match parameter.which {
        CHIPSET_ID => model.device_id.into(),
        REVISION => model.revision.into(),
        SUBSLICE_TOTAL => model.subslices.into(),
        EU_TOTAL => (model.subslices * model.eus_per_subslice()).into(),
        CS_TIMESTAMP_FREQUENCY | OA_TIMESTAMP_FREQUENCY => clock::HERTZ,
        HAS_ALIASING_PPGTT => FULL_PPGTT,
        MMAP_GTT_VERSION => MMAP_OFFSETS,
        HAS_SCHEDULER => 0,
        HAS_CONTEXT_ISOLATION => model.engine_classes().map(|class| 1 << class).sum(),
        which if PRESENT.contains(&which) => 1,
        _ => return Err(Errno::INVALID),
    };
    parameter.value.write(value.as_bytes())
}

pub(super) fn answer(model: Model, query: &mut Query) -> Result<(), Errno> {
    let mut items: Vec<Item> = query.items.read_array(query.count)?;
    for item in &mut items {
        item.length = match describe(model, item.which) {
            Some(data) if item.length == 0 => data.len() as i32,
            Some(data) if item.length >= data.len() as i32 => {
                item.data.write(&data).map(|()| data.len() as i32)?
            }
            _ => -Errno::INVALID.0,
        };
    }
    query.items.write(items.as_bytes())
}

fn describe(model: Model, which: u64) -> Option<Vec<u8>> {
    let list = |count: usize, bytes: &[u8]| [[count as u32, 0, 0, 0].as_bytes(), bytes].concat();
    Some(match which {
        TOPOLOGY | GEOMETRY_SUBSLICES => topology(model),
        ENGINES => {
            let engine = |class| Engine { class, ..Engine::default() };
            let engines: Vec<_> = model.engine_classes().map(engine).collect();
            list(engines.len(), engines.as_bytes())
        }
        MEMORY_REGIONS => {
            let region = |class| Region { class, sizes: [MEMORY_BYTES; 4], ..Region::default() };
            let regions: Vec<_> = (0..=model.is_discrete.into()).map(region).collect();
            list(regions.len(), regions.as_bytes())
        }
        _ => return None,
    })
}

/// One slice, and a bit for each of its subslices and their EUs.
fn topology(model: Model) -> Vec<u8> {
    let stride = model.subslices.div_ceil(8);
    let head = Topology {
        flags: 0,
        slices: 1,
        subslices: model.subslices,
        eus: model.eus_per_subslice(),
        subslice_offset: 1,
        subslice_stride: stride,
        eu_offset: 1 + stride,
        eu_stride: model.eus_per_subslice() / 8,
    };
    let subslices = ((1u64 << model.subslices) - 1).to_le_bytes();
    let eus = vec![u8::MAX; (model.subslices * head.eu_stride).into()];
    [head.as_bytes(), &[1], &subslices[..stride.into()], &eus].concat()
}
