//! One launch of a pipeline, and the memory that the hardware needs for it.

use genlift_emu::Rays;

use super::hierarchy::LINE;
use super::table::{self, Kind};
use super::{Error, HANDLER, Record};
use crate::runtime::emulator::{Emulator, Region};

const DEFAULT_STACK_BYTES: u32 = 8 << 10;
const MAX_STACK_BYTES: u32 = 256 << 10;
/// Vulkan's `maxRayDispatchInvocationCount`.
const MAX_RAYS: u128 = 1 << 30;
const STACKS_A_SUBSLICE: usize = 64;
const STACKS: usize = STACKS_A_SUBSLICE * Rays::SUBSLICE_IDS as usize;
const HOT_ZONE_BYTES: usize = 16;
/// Two hits, and a ray and its traversal for each level; then a line for the hits' attributes.
const HARDWARE_STACK_LINES: usize = 5;
const BVH_LEVELS: u64 = 2;
/// A table's stride lies above its address.
const STRIDE_SHIFT: u32 = 48;
/// On Xe3 the strides of the hit and the miss table lie above the number of levels instead.
const WIDE_STRIDE_SHIFTS: [u32; 2] = [3, 16];
/// There a record counts its thread's registers in its top bits, and the handler's one bit lower.
const REGISTERS: u64 = 0xf << 60;
/// The globals and the arguments after them. Within one page they cross no multiple of 4 GiB.
const GLOBALS_BYTES: usize = 4096;

/// How many rays to generate, and the shader binding table.
///
/// A table that is not given has one record for each shader of its kind, in order, with no data.
/// A hit group then has the shaders of that number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    size: [u32; 3],
    /// By [`Kind`].
    tables: [Option<Vec<Record>>; 4],
    stack_bytes: u32,
}

impl Launch {
    /// `size` is `gl_LaunchSizeEXT`.
    pub fn new(size: [u32; 3]) -> Self {
        Self { size, tables: Default::default(), stack_bytes: DEFAULT_STACK_BYTES }
    }

    fn table(mut self, kind: Kind, records: impl IntoIterator<Item = Record>) -> Self {
        self.tables[kind as usize] = Some(records.into_iter().collect());
        self
    }

    /// The ray-generation shader's record.
    #[must_use]
    pub fn generation(self, record: Record) -> Self {
        self.table(Kind::Generation, [record])
    }

    /// The table of miss shaders.
    #[must_use]
    pub fn miss(self, records: impl IntoIterator<Item = Record>) -> Self {
        self.table(Kind::Miss, records)
    }

    /// The table of hit groups.
    #[must_use]
    pub fn hit(self, records: impl IntoIterator<Item = Record>) -> Self {
        self.table(Kind::Hit, records)
    }

    /// The table of callable shaders.
    #[must_use]
    pub fn callable(self, records: impl IntoIterator<Item = Record>) -> Self {
        self.table(Kind::Callable, records)
    }

    /// Each ray's room for payloads and for what is live across calls: 8 KiB by default, and
    /// 256 KiB at most. A ray that needs more faults.
    #[must_use]
    pub fn stack_bytes(self, stack_bytes: u32) -> Self {
        Self { stack_bytes, ..self }
    }

    /// Lays the launch out for kernels that have these names and records. It lasts as long as
    /// the regions do.
    pub(super) fn place(
        &self,
        (emulator, is_wide): (&Emulator, bool),
        kernels: &[(&str, u64)],
    ) -> Result<(Rays, Vec<Region>), Error> {
        let Self { size, stack_bytes, .. } = *self;
        if size.map(u128::from).into_iter().product::<u128>() > MAX_RAYS {
            return Err(Error::Dispatch(format!(
                "a launch has at most {MAX_RAYS} rays, not {size:?}"
            )));
        }
        if stack_bytes > MAX_STACK_BYTES {
            return Err(Error::Dispatch(format!(
                "a ray asks for {stack_bytes} bytes of stack, but the limit is {MAX_STACK_BYTES}"
            )));
        }
        let mut regions = Vec::new();
        let mut place_table = |kind: Kind| {
            let table = table::encode(kind, self.tables[kind as usize].as_deref(), kernels)?;
            let address = regions.push_mut(emulator.upload(&table.bytes)?).buffer.address();
            Ok::<_, Error>((address, table.stride as u64))
        };
        let generation = place_table(Kind::Generation)?.0;
        let (miss, hit, callable) =
            (place_table(Kind::Miss)?, place_table(Kind::Hit)?, place_table(Kind::Callable)?);
        let packed = |(address, stride): (u64, u64)| address | stride << STRIDE_SHIFT;
        let (strides, hit, miss) = match is_wide {
            true => {
                (hit.1 << WIDE_STRIDE_SHIFTS[0] | miss.1 << WIDE_STRIDE_SHIFTS[1], hit.0, miss.0)
            }
            false => (0, packed(hit), packed(miss)),
        };
        let records: Vec<u8> =
            kernels.iter().flat_map(|(_, record)| record.to_le_bytes()).collect();
        let resume = regions.push_mut(emulator.upload(&records)?).buffer.address();
        let handler =
            kernels.iter().find(|(name, _)| *name == HANDLER).map_or(0, |&(_, record)| record);

        // The hot zones lie below the base, and the hardware's and then the software's stacks above it.
        let lines = (stack_bytes as usize).div_ceil(LINE).max(1);
        let stacks = emulator
            .internal(STACKS * (HOT_ZONE_BYTES + (HARDWARE_STACK_LINES + lines) * LINE), &[])?;
        let base = regions.push_mut(stacks).buffer.address() + (STACKS * HOT_ZONE_BYTES) as u64;
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let globals = [
            base,
            handler & !REGISTERS | (handler & REGISTERS) >> 1,
            pair(HARDWARE_STACK_LINES as u32, STACKS_A_SUBSLICE as u32),
            BVH_LEVELS | strides,
            hit,
            miss,
            pair(lines as u32, size[0]),
            pair(size[1], size[2]),
            packed(callable),
            resume,
        ];
        let globals = regions.push_mut(
            emulator.internal(GLOBALS_BYTES, globals.map(u64::to_le_bytes).as_flattened())?,
        );
        Ok((Rays::new(size, globals.buffer, generation), regions))
    }
}
