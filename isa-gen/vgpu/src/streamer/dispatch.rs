//! The walkers: `GPGPU_WALKER` on Xe-LP, and `COMPUTE_WALKER` after it.

use std::ops::Range;

use genlift_asm::Facts;
use genlift_emu::{Code, Error, Heaps, Memory, ThreadStart, Walker};

use super::command::{Dwords, Field, Opcode};
use super::kernels::{self, Kernels, read};
use super::registers::{GROUP_COUNTS, PREDICATE_RESULT};
use super::transfer::{halves, store};
use super::{Hang, Streamer};
use crate::settings::Settings;
use crate::{clock, names};

/// Those of `GPGPU_WALKER`.
const REGISTER_BYTES: usize = 32;
/// A payload's length only says what to prefetch. Intel's driver leaves implicit arguments out of it.
const UNCOUNTED_BYTES: usize = 512;

const IS_PREDICATED: Field = Field::bit(0, 8);
const HAS_COUNTS_IN_REGISTERS: Field = Field::bit(0, 10);
const PAYLOAD_BYTES: Field = Field(2, 0, 16);
const PAYLOAD_START: Field = Field(3, 6, 31);
const WIDTH: Field = Field(4, 30, 31);

// Of an interface descriptor.
const CODE: Field = Field(0, 6, 31);
const SAMPLERS: Field = Field(3, 5, 31);
const HAS_STACK_IDS: Field = Field::bit(5, 31);

/// Where the two walkers, and their descriptors, differ.
struct Layout {
    first_groups: [usize; 3],
    group_ends: [usize; 3],
    last_mask: Field,
    binding_table: Field,
    threads: Field,
    local_memory: Field,
    barriers: Field,
}

const GPGPU: Layout = Layout {
    first_groups: [5, 8, 11],
    group_ends: [7, 10, 12],
    last_mask: Field::dword(13),
    binding_table: Field(4, 5, 15),
    threads: Field(6, 0, 9),
    local_memory: Field(6, 16, 20),
    barriers: Field::bit(6, 21),
};
const DESCRIPTOR_NUMBER: Field = Field(1, 0, 5);
const DESCRIPTOR_BYTES: u32 = 32;
const OWN_REGISTERS: Field = Field(5, 16, 31);
const SHARED_REGISTERS: Field = Field(7, 0, 7);

const COMPUTE: Layout = Layout {
    first_groups: [10, 11, 12],
    group_ends: [7, 8, 9],
    last_mask: Field::dword(5),
    binding_table: Field(4, 5, 20),
    threads: Field(5, 0, 9),
    local_memory: Field(5, 16, 20),
    barriers: Field(5, 28, 30),
};
const TILING: Field = Field(4, 19, 21);
const WALK_ORDER: Field = Field(4, 22, 24);
const HAS_INLINE_DATA: Field = Field::bit(4, 25);
const EMITTED_IDS: Field = Field(4, 26, 28);
const MAKES_IDS: Field = Field::bit(4, 29);
const LAST_IDS: [Field; 3] = [Field(6, 0, 9), Field(6, 10, 19), Field(6, 20, 29)];
/// From Xe2 on, each of these three is a dword later.
const DESCRIPTOR_DWORD: usize = 18;
const POST_SYNC_DWORD: usize = 26;
const INLINE_DWORD: usize = 31;
/// In a descriptor from Xe3 on: how many blocks of registers a thread has, less one.
const REGISTER_BLOCKS: Field = Field(2, 26, 29);
const BLOCK_REGISTERS: u32 = 32;
const POST_SYNC: Field = Field(0, 0, 1);
const WRITES_VALUE: u32 = 1;
const WRITES_TIMES: u32 = 3;

/// The axes, fastest first.
const WALK_ORDERS: [[usize; 3]; 6] =
    [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
/// A tiled walk goes down columns of this many work-items, by `TILING`.
const TILE_WIDTHS: [u32; 4] = [u32::MAX, 4, 2, 1];
const LOCAL_KILOBYTES: [u32; 12] = [0, 1, 2, 4, 8, 16, 32, 64, 24, 48, 96, 128];

/// A walker with its descriptor.
#[derive(Clone, Copy)]
struct Dispatch<'a> {
    command: Dwords<'a>,
    descriptor: Dwords<'a>,
    layout: &'a Layout,
    facts: &'a Facts,
}

fn tail<'a>(walker: Dwords<'a>, facts: &Facts, dword: usize) -> Dwords<'a> {
    walker.from(dword + usize::from(facts.xe2_encoding))
}

impl Streamer {
    pub(super) fn dispatch(
        &self,
        opcode: Opcode,
        command: Dwords,
        memory: &Memory,
        settings: &Settings,
        kernels: Option<&mut Kernels>,
    ) -> Result<(), Hang> {
        if command.has(IS_PREDICATED) && !self.is_set(PREDICATE_RESULT) {
            return Ok(());
        }
        let (state, start, facts) = (&self.state, clock::ticks(), settings.model.target.facts());
        let run = |dispatch, walker| {
            kernels.map_or(Ok(()), |it| self.run_kernel(dispatch, walker, memory, settings, it))
        };
        if opcode == Opcode::GpgpuWalker {
            let offset = DESCRIPTOR_BYTES * command.get(DESCRIPTOR_NUMBER);
            let place = state.dynamic + u64::from(state.descriptors) + u64::from(offset);
            let descriptor: [u32; 8] = memory.dwords(place)?;
            let dispatch =
                Dispatch { command, descriptor: Dwords(&descriptor), layout: &GPGPU, facts };
            return run(dispatch, self.pushing_walker(dispatch, memory)?);
        }
        let descriptor = tail(command, facts, DESCRIPTOR_DWORD);
        let dispatch = Dispatch { command, descriptor, layout: &COMPUTE, facts };
        run(dispatch, self.loading_walker(dispatch, memory)?)?;

        let after = tail(command, facts, POST_SYNC_DWORD);
        let (address, end) = (after.address(1, 4), clock::ticks().max(start + 1));
        match after.get(POST_SYNC) {
            WRITES_VALUE => store(memory, address, &halves(after.qword(3))),
            // By the context's clock and the global one. The host watches for the end.
            WRITES_TIMES if facts.xe2_encoding => {
                store(memory, address, [halves(start); 2].as_flattened())
                    .and_then(|()| store(memory, address + 16, [halves(end); 2].as_flattened()))
            }
            WRITES_TIMES => store(memory, address, &[start as u32; 2])
                .and_then(|()| store(memory, address + 8, &[end as u32; 2])),
            _ => Ok(()),
        }
    }

    fn groups(&self, Dispatch { command, layout, .. }: Dispatch) -> [Range<u32>; 3] {
        [0, 1, 2].map(|axis| {
            let end = match command.has(HAS_COUNTS_IN_REGISTERS) {
                true => self.registers.get(GROUP_COUNTS[axis]),
                false => command.get(Field::dword(layout.group_ends[axis])),
            };
            command.get(Field::dword(layout.first_groups[axis]))..end
        })
    }

    /// Each thread gets the whole payload in its registers.
    fn pushing_walker(&self, dispatch: Dispatch, memory: &Memory) -> Result<Walker, Hang> {
        let (state, Dispatch { command, descriptor, .. }) = (&self.state, dispatch);
        let [shared, own] = [SHARED_REGISTERS, OWN_REGISTERS]
            .map(|count| REGISTER_BYTES * descriptor.get(count) as usize);
        let is_indirect = command.has(PAYLOAD_BYTES);
        let start = match is_indirect {
            true => state.indirect + u64::from(command.offset(PAYLOAD_START)),
            false => state.dynamic + u64::from(state.constants),
        };
        let (shared_bytes, mut threads) = (read(memory, start, shared)?, Vec::new());
        for (index, lanes) in dispatch.masks().enumerate() {
            let own = read(memory, start + (shared + index * own) as u64, own)?;
            let parts = if is_indirect { [&own, &shared_bytes] } else { [&shared_bytes, &own] };
            let ids = dispatch.ids_in(&own).unwrap_or_else(|| dispatch.counted_ids(index, lanes));
            threads.push(ThreadStart::new(lanes, parts.map(Vec::as_slice).concat(), ids));
        }
        let mut walker = Walker::new(self.groups(dispatch), threads);
        // Scratch memory that the submission leaves out is as unreachable as any other.
        let is_mapped = |&(offset, _): &(u64, u32)| memory.words(state.general + offset).is_ok();
        walker.scratch_bytes = state.scratch.filter(is_mapped).map_or(0, |(_, share)| share);
        Ok(walker)
    }

    /// A thread gets its ids and one register, and loads the rest.
    fn loading_walker(&self, dispatch: Dispatch, memory: &Memory) -> Result<Walker, Hang> {
        let (command, mut threads) = (dispatch.command, Vec::new());
        for (index, lanes) in dispatch.masks().enumerate() {
            let (mut pushed, mut ids) = (Vec::new(), dispatch.counted_ids(index, lanes));
            if command.has(MAKES_IDS) {
                for id in &mut ids {
                    *id = dispatch.walked_id(id[0])?;
                }
                for axis in (0..3).filter(|axis| command.get(EMITTED_IDS) >> axis & 1 == 1) {
                    let end = pushed.len() + dispatch.id_bytes();
                    pushed.extend(ids.iter().flat_map(|id| (id[axis] as u16).to_le_bytes()));
                    pushed.resize(end, 0);
                }
            }
            if command.has(HAS_INLINE_DATA) {
                pushed.extend(
                    tail(command, dispatch.facts, INLINE_DWORD)
                        .0
                        .iter()
                        .flat_map(|it| it.to_le_bytes()),
                );
            }
            threads.push(ThreadStart::new(lanes, pushed, ids));
        }
        let mut walker = Walker::new(self.groups(dispatch), threads);
        let start = self.state.general + u64::from(command.offset(PAYLOAD_START));
        if let length @ 1.. = command.get(PAYLOAD_BYTES) as usize {
            walker.indirect_data = read(memory, start, length + UNCOUNTED_BYTES)?;
        }
        walker.scratch = self.state.scratch_surface;
        Ok(walker)
    }

    fn run_kernel(
        &self,
        Dispatch { descriptor, layout, .. }: Dispatch,
        mut walker: Walker,
        memory: &Memory,
        &Settings { model, options, .. }: &Settings,
        kernels: &mut Kernels,
    ) -> Result<(), Hang> {
        let (state, size) = (&self.state, descriptor.get(layout.local_memory));
        let lacks = |what: &str| Hang::Lacks(what.into());
        let kilobytes = LOCAL_KILOBYTES.get(size as usize);
        walker.local_bytes = kilobytes.ok_or_else(|| lacks("this size of local memory"))? << 10;
        walker.has_barrier = descriptor.has(layout.barriers);
        walker.samplers = descriptor.offset(SAMPLERS);
        walker.max_threads = model.threads();

        let mut heaps = Heaps::default();
        heaps.binding_table = state.binding_tables.unwrap_or(state.surfaces)
            + u64::from(descriptor.offset(layout.binding_table));
        (heaps.surfaces, heaps.bindless_surfaces) = (state.surfaces, state.bindless_surfaces);
        (heaps.dynamic, heaps.bindless_samplers) = (state.dynamic, state.bindless_samplers);

        let registers = match model.target.facts().register_counts {
            counts @ ([_] | [_, _]) => {
                counts.get(usize::from(state.has_large_registers)).map(|&it| it.into())
            }
            _ => Some(BLOCK_REGISTERS * (descriptor.get(REGISTER_BLOCKS) + 1)),
        };
        let mode = registers.and_then(|count| model.target.with_registers(count));
        let address = state.instructions + u64::from(descriptor.offset(CODE));
        let mode = mode.ok_or_else(|| lacks("more registers"))?;
        let kernel = kernels.at(memory, address, mode)?;
        if model.target.facts().ray_tracing && descriptor.has(HAS_STACK_IDS) {
            let find = &mut |start| {
                let bytes = kernels::find(memory, state.instructions + u64::from(start), mode);
                Code::new(mode, &bytes.map_err(|hang| Error::Program(hang.to_string()))?)
            };
            let scratch = state.bindless_scratch_surface;
            walker.run_with_rays(&kernel.code, (&heaps, memory), options, scratch, find)?;
            return Ok(());
        }
        let mut outcome = walker.run(&kernel.code, &heaps, memory, options);
        if let Err(Error::Fault(fault)) = &mut outcome {
            let (name, start) =
                names::find(&kernel.bytes).unwrap_or_else(|| (format!("at {address:#x}"), 0));
            (fault.kernel, fault.offset) = (name, fault.offset + start);
        }
        Ok(outcome.map(drop)?)
    }
}

impl Dispatch<'_> {
    fn width(self) -> u32 {
        8 << self.command.get(WIDTH).min(2)
    }

    /// The live lanes of each thread.
    fn masks(self) -> impl Iterator<Item = u32> {
        let (all, threads) =
            (u32::MAX >> (32 - self.width()), self.descriptor.get(self.layout.threads));
        let last = all & self.command.get(self.layout.last_mask);
        (1..=threads).map(move |number| if number == threads { last } else { all })
    }

    /// The room that one axis of a thread's local ids takes.
    fn id_bytes(self) -> usize {
        usize::from(self.facts.register_bytes).max(2 * self.width() as usize)
    }

    /// Local ids that count along x, for a group whose shape is not told.
    fn counted_ids(self, thread: usize, lanes: u32) -> Vec<[u32; 3]> {
        let (first, count) = (thread as u32 * self.width(), u32::BITS - lanes.leading_zeros());
        (first..first + count).map(|x| [x, 0, 0]).collect()
    }

    /// The local ids that Intel's driver puts in a thread's own payload.
    fn ids_in(self, own: &[u8]) -> Option<Vec<[u32; 3]>> {
        let (words, _) = own.as_chunks();
        let each = self.id_bytes() / 2;
        let id = |lane| [0, 1, 2].map(|axis| u16::from_le_bytes(words[axis * each + lane]).into());
        (words.len() == 3 * each).then(|| (0..self.width() as usize).map(id).collect())
    }

    /// The local id that the hardware makes for a position in the walk.
    fn walked_id(self, mut position: u32) -> Result<[u32; 3], Hang> {
        let (order, tiling) = (self.command.get(WALK_ORDER), self.command.get(TILING));
        let (Some(&order), Some(&tile_width)) =
            (WALK_ORDERS.get(order as usize), TILE_WIDTHS.get(tiling as usize))
        else {
            return Err(Hang::Lacks(format!("walk order {order} with tiling {tiling}")));
        };
        let mut size = LAST_IDS.map(|last| self.command.get(last) + 1);
        let (mut id, mut run) = ([0; 3], 1);
        if tiling != 0 && size[0].is_multiple_of(tile_width) {
            run = tile_width;
        }
        let within = position % run;
        (position, size[0]) = (position / run, size[0] / run);
        for axis in order {
            id[axis] = position % size[axis];
            position /= size[axis];
        }
        Ok([id[0] * run + within, id[1], id[2]])
    }
}
