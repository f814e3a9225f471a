//! What the driver is told of the GPU.

use zerocopy::IntoBytes;

use crate::clock;
use crate::drm::structures;
use crate::model::{MEMORY_BYTES, Model};
use crate::object::PAGE_BYTES;
use crate::space::ADDRESS_BITS;
use crate::user::{Errno, Pointer};

const ENGINES: u32 = 0;
const MEMORY_REGIONS: u32 = 1;
const CONFIGURATION: u32 = 2;
const TILES: u32 = 3;
const HARDWARE_TABLE: u32 = 4;
const TOPOLOGY: u32 = 5;
const ENGINE_CYCLES: u32 = 6;

const GEOMETRY_CORES: u16 = 1;
const COMPUTE_CORES: u16 = 2;
const L3_BANKS: u16 = 3;
const EUS_OF_A_CORE: u16 = 5;
const BANK_COUNT: u16 = 8;
/// Of a card's own memory.
const LARGE_PAGE_BYTES: u64 = 64 << 10;
const NORMAL_PRIORITY: u64 = 1;

structures! {
    pub(super) struct Query { extensions: Pointer, which: u32, size: u32, data: Pointer }
    struct Engine { class: u16, reserved: [u16; 15] }
    struct Region {
        class: u16,
        instance: u16,
        page_bytes: u32,
        // All and used, and then the same of what the host can see.
        sizes: [u64; 4],
        reserved: [u64; 6],
    }
    struct Tile {
        ids: [u16; 6],
        hertz: u32,
        near_regions: u64,
        far_regions: u64,
        ip_version: [u16; 4],
        reserved: [u64; 7],
    }
    struct Mask { tile: u16, kind: u16, bytes: u32, bits: u64 }
    struct Cycles { engine: u64, clock: i32, width: u32, ticks: u64, nanoseconds: u64, delay: u64 }
}

pub(super) fn answer(model: Model, query: &mut Query) -> Result<(), Errno> {
    let data = describe(model, query)?;
    match query.size as usize {
        0 => query.size = data.len() as u32,
        size if size == data.len() => query.data.write(&data)?,
        _ => return Err(Errno::INVALID),
    }
    Ok(())
}

fn list<T: IntoBytes + zerocopy::Immutable>(items: impl IntoIterator<Item = T>) -> Vec<u8> {
    let items: Vec<T> = items.into_iter().collect();
    [(items.len() as u64).as_bytes(), items.as_bytes()].concat()
}

fn describe(model: Model, query: &Query) -> Result<Vec<u8>, Errno> {
    let page_bytes = |is_own: bool| if is_own { LARGE_PAGE_BYTES } else { PAGE_BYTES };
    let has_own = u64::from(model.is_discrete);
    Ok(match query.which {
        ENGINES => list(model.engine_classes().map(|class| Engine { class, ..Engine::default() })),
        MEMORY_REGIONS => list((0..=has_own as u16).map(|class| Region {
            class,
            instance: class,
            page_bytes: page_bytes(class == 1) as u32,
            sizes: [MEMORY_BYTES, 0, MEMORY_BYTES * u64::from(class), 0],
            ..Region::default()
        })),
        CONFIGURATION => {
            let id = u64::from(model.device_id) | u64::from(model.revision) << 16;
            list([id, has_own, page_bytes(model.is_discrete), ADDRESS_BITS.into(), NORMAL_PRIORITY])
        }
        TILES => {
            let (major, minors) = model.target.facts().ip_versions;
            let minor = minors.first().map_or(0, |it| *it.start());
            list([Tile {
                hertz: clock::HERTZ,
                near_regions: 1 << has_own,
                far_regions: has_own,
                ip_version: [major as u16, minor as u16, model.revision.into(), 0],
                ..Tile::default()
            }])
        }
        // The driver has the same in its own tables.
        HARDWARE_TABLE => Vec::new(),
        TOPOLOGY => {
            let counts = [
                (GEOMETRY_CORES, model.subslices),
                (COMPUTE_CORES, model.subslices),
                (L3_BANKS, BANK_COUNT),
                (EUS_OF_A_CORE, model.eus_per_subslice()),
            ];
            let mask = |(kind, count): (u16, u16)| Mask {
                tile: 0,
                kind,
                bytes: 8,
                bits: (1u64 << count) - 1,
            };
            counts.map(mask).as_bytes().into()
        }
        ENGINE_CYCLES => {
            let mut cycles = Cycles::default();
            if query.size != 0 {
                query.data.read_into(cycles.as_mut_bytes())?;
            }
            let nanoseconds = clock::nanoseconds(cycles.clock);
            Cycles { width: u64::BITS, ticks: clock::ticks(), nanoseconds, delay: 0, ..cycles }
                .as_bytes()
                .into()
        }
        _ => return Err(Errno::INVALID),
    })
}
