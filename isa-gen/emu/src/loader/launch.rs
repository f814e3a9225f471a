//! The driver's part of a dispatch: checking it, and laying out what the kernel is given.

use genlift_asm::{Mode, Target};
use genlift_zebin::{
    Addressing, AllocationType, ArgProperty, Implicit, Kernel, Payload, PayloadArgument,
    SamplerType, Segment,
};

use super::dispatch::Region;
use super::printf::decode_records;
use super::walk::Walk;
use crate::heap::Heap;
use crate::image::SamplerState;
use crate::launch::{Declared, Launch};
use crate::memory::{BoundBuffer, Memory, Role, read_le};
use crate::ray::query;
use crate::reach::Reach;
use crate::run::workers;
use crate::state::SAMPLER_BASE;
use crate::state::{SAMPLER_STATE_BYTES, SURFACE_STATE_BYTES, States, Surface, Tables};
use crate::{
    AddressMode, Arg, Buffer, Code, Error, FilterMode, Grid, Options, Program, Sampler,
    ThreadStart, Walker, decode_printf,
};

const MAX_GROUP_ITEMS: u64 = 1024;
const MAX_SCRATCH_BYTES: u32 = 2 << 20;
const MAX_PRIVATE_BYTES: u64 = 1 << 30;
const MAX_PAYLOAD_BYTES: u64 = 64 << 10;
const PRINTF_BYTES: u64 = 4 << 20;
/// The buffer for failed assertions starts with its size, a flag, and the offset of its free space.
const ASSERT_BYTES: u32 = 256 << 10;
const ASSERT_HEADER_BYTES: usize = 12;
/// How far into its allocation a pointer is made to be. Every type stays aligned.
const INTERIOR_OFFSET: u32 = 384;
/// Entries of the binding table. Bindless surfaces follow them.
const BINDINGS: usize = 256;
/// Bindless samplers follow those of the sampler table.
const FIRST_BINDLESS_SAMPLER: u32 = 256;

/// The register file that `kernel` asks for.
pub fn mode_of(target: Target, kernel: &Kernel) -> Result<Mode, Error> {
    let (registers, name) = (kernel.env.grf_count, target.facts().name);
    let refusal =
        || Error::Program(format!("a thread of {name} cannot have {registers} registers"));
    target.with_registers(registers).ok_or_else(refusal)
}

/// A dispatch of groups of one size.
pub struct Prepared<'a> {
    pub target: Target,
    pub kernel: &'a Kernel,
    pub grid: Grid,
    pub region: Region,
    pub simd: u32,
    pub group_items: u32,
    pub threads: u32,
    pub cross_thread: Vec<u8>,
    /// How many groups may run at once.
    workers: u32,
    tables: Tables,
    pub local_bytes: u64,
    pub printf: Option<Buffer>,
    pub assertions: Option<Buffer>,
    pub private: Option<Buffer>,
    pub walk: Walk,
    /// What 64-bit addresses may reach, if that is checked.
    pub reach: Option<Reach>,
}

fn dwords(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

impl<'a> Prepared<'a> {
    pub fn new(
        target: Target,
        kernel: &'a Kernel,
        (grid, region): (Grid, Region),
        options: &Options,
    ) -> Result<Self, Error> {
        let env = &kernel.env;
        let refuse = |why: String| Err(Error::Dispatch(why));
        let Grid { global, local, .. } = grid;
        let items = local.iter().fold(1u64, |items, &size| items.saturating_mul(size.into()));
        let (mode, facts) = (mode_of(target, kernel)?, target.facts());
        let most = match (mode.is_large(), options.strict) {
            (true, _) => u64::from(mode.max_group_threads()) * u64::from(env.simd_size.min(32)),
            (_, true) => facts.max_group_size.into(),
            _ => MAX_GROUP_ITEMS,
        };
        if !(1..=most).contains(&items) {
            return refuse(format!("a work-group has 1 to {most} work-items, not {items}"));
        }
        if !kernel.partial_groups
            && global.iter().zip(local).any(|(&all, each)| !all.is_multiple_of(each))
        {
            return refuse(format!("{global:?} is not a whole number of groups of {local:?}"));
        }
        if let Some(size) =
            env.required_work_group_size.filter(|&size| size != local && size != [0; 3])
        {
            return refuse(format!("the kernel needs groups of {size:?}, not {local:?}"));
        }
        let ids_fit =
            kernel.local_ids.is_none_or(|ids| ids.size <= 6 * u32::from(facts.register_bytes));
        if !matches!(env.simd_size, 1 | 8 | 16 | 32) || !ids_fit {
            return Err(Error::Program("the kernel's SIMD size or local ids make no sense".into()));
        }
        if kernel.cross_thread_size() > MAX_PAYLOAD_BYTES
            || env.inline_data_payload_size > facts.register_bytes.into()
        {
            return Err(Error::Program("the kernel's payload is too large".into()));
        }
        let mut scratch_bytes = [0; 2];
        for buffer in
            kernel.memory_buffers.iter().filter(|b| b.allocation == AllocationType::Scratch)
        {
            match scratch_bytes.get_mut(buffer.slot as usize) {
                Some(size) if buffer.size <= MAX_SCRATCH_BYTES => *size = buffer.size,
                _ => {
                    return refuse(format!(
                        "a thread has at most {MAX_SCRATCH_BYTES} bytes of scratch"
                    ));
                }
            }
        }
        let inline_samplers = kernel.inline_samplers.iter().map(|inline| {
            (inline.index, Sampler::new(inline.filter, inline.address, inline.normalized).into())
        });
        let items: u32 = region.size.iter().product();
        Ok(Self {
            target,
            kernel,
            grid,
            simd: env.simd_size,
            group_items: items,
            threads: items.div_ceil(env.simd_size),
            cross_thread: vec![0; kernel.cross_thread_size() as usize],
            workers: workers::count(*options),
            tables: Tables {
                surfaces: vec![None; BINDINGS],
                samplers: inline_samplers.collect(),
                scratch_bytes,
            },
            local_bytes: env.slm_size.into(),
            printf: None,
            assertions: None,
            private: None,
            walk: Walk::new(kernel, region.size, options.strict),
            region,
            reach: None,
        })
    }

    /// Fills in the cross-thread data and the tables.
    pub fn bind(
        &mut self,
        heap: &mut Heap,
        program: &Program,
        args: &[Arg],
        options: &Options,
    ) -> Result<(), Error> {
        let kernel = self.kernel;
        // A binary need not mention parameters that its code never uses.
        let expected = kernel.arg_count();
        if args.len() < expected || (args.len() > expected && !kernel.args.is_empty()) {
            return Err(Error::ArgumentCount { expected, given: args.len() });
        }
        for (index, arg) in args.iter().enumerate() {
            let failure = |reason| Error::Argument { index, reason };
            let has_offset = kernel.payload_of(index as u32).any(|entry| {
                matches!(entry.value, Payload::Property { property: ArgProperty::BufferOffset, .. })
            });
            let offset = if options.interior_pointers && !matches!(arg, Arg::Null) {
                INTERIOR_OFFSET
            } else {
                0
            };
            let binding = binding(heap, arg, has_offset.then_some(offset))
                .map_err(|error| failure(error.to_string()))?;
            for entry in kernel.binding_table.iter().filter(|entry| entry.arg as usize == index) {
                let outside = || Error::Program("a binding table index is too large".into());
                *self.tables.surfaces.get_mut(entry.bti as usize).ok_or_else(outside)? = binding;
            }
            for entry in kernel.payload_of(index as u32) {
                let bytes = self.explicit(entry, arg, binding).map_err(failure)?;
                self.write(entry, &bytes);
            }
        }
        self.reach = options.strict.then(|| {
            Reach::new(kernel, |index| match args.get(index as usize)? {
                Arg::Buffer(buffer) | Arg::Part(buffer, _) => Some(buffer.address()),
                _ => None,
            })
        });
        for entry in &kernel.payload {
            match &entry.value {
                Payload::Implicit(implicit) => {
                    let bytes = self.implicit(heap, program, *implicit, entry.size)?;
                    self.write(entry, &bytes);
                }
                Payload::InlineSampler { index } => {
                    let found = self.tables.samplers.iter().find(|entry| entry.0 == *index);
                    let missing = || Error::Program(format!("there is no inline sampler {index}"));
                    let bytes = self.sampler_handle(found.ok_or_else(missing)?.1);
                    self.write(entry, &bytes);
                }
                value if value.arg().is_some() => {}
                other => return Err(Error::Program(format!("cannot supply {other:?}"))),
            }
        }
        let most = self.target.facts().max_local_bytes;
        if self.local_bytes > most.into() {
            return Err(Error::Dispatch(format!(
                "a work-group has at most {most} bytes of local memory, not {}",
                self.local_bytes
            )));
        }
        Ok(())
    }

    /// A stateful argument has no room in the payload for its handle, and so drops it.
    fn surface_handle(&mut self, binding: Option<Surface>) -> Vec<u8> {
        self.tables.surfaces.push(binding);
        dwords(&[(self.tables.surfaces.len() as u32 - 1) * SURFACE_STATE_BYTES])
    }

    fn sampler_handle(&mut self, sampler: SamplerState) -> Vec<u8> {
        // A header points at every second state.
        let index = FIRST_BINDLESS_SAMPLER + 2 * self.tables.samplers.len() as u32;
        self.tables.samplers.push((index, sampler));
        dwords(&[SAMPLER_BASE + index * SAMPLER_STATE_BYTES])
    }

    fn write(&mut self, entry: &PayloadArgument, bytes: &[u8]) {
        let place = &mut self.cross_thread[entry.offset as usize..][..entry.size as usize];
        place.iter_mut().zip(bytes).for_each(|(to, &byte)| *to = byte);
    }

    fn explicit(
        &mut self,
        entry: &PayloadArgument,
        arg: &Arg,
        binding: Option<Surface>,
    ) -> Result<Vec<u8>, String> {
        let expected = |what: &str| Err(format!("expected {what}"));
        match (&entry.value, arg) {
            (Payload::ByValue { source_offset, .. }, Arg::Bytes(bytes)) => {
                let end = u64::from(*source_offset) + u64::from(entry.size);
                // IGC gives a `char` or `short` a whole dword.
                let fits = end <= bytes.len().next_multiple_of(4) as u64;
                match bytes.get(*source_offset as usize..).filter(|_| fits) {
                    Some(part) => Ok(part.to_vec()),
                    None => expected(&format!("at least {end} bytes, not {}", bytes.len())),
                }
            }
            (Payload::ByValue { .. }, _) => expected("a value"),
            (Payload::Pointer { addressing, .. }, _) => match binding {
                Some(Surface::Buffer(_)) if *addressing == Addressing::Bindless => {
                    Ok(self.surface_handle(binding))
                }
                Some(Surface::Buffer(buffer)) => Ok(buffer.address.to_le_bytes().into()),
                _ => expected("a buffer or null"),
            },
            (Payload::LocalPointer { alignment, .. }, Arg::Local(size)) => {
                // The driver counts from 0, and the kernel adds the size of its own local memory.
                let own = u64::from(self.kernel.env.slm_size);
                let offset =
                    (self.local_bytes - own).next_multiple_of(u64::from(*alignment).max(1));
                self.local_bytes = own + offset + u64::from(*size);
                Ok(offset.to_le_bytes().into())
            }
            (Payload::LocalPointer { .. }, _) => expected("a size of local memory"),
            (Payload::Image { ty, .. }, Arg::Image(image)) if image.desc().shape.fits(*ty) => {
                Ok(self.surface_handle(binding))
            }
            (Payload::Image { ty, .. }, _) => expected(&format!("an {}", ty.keyword())),
            (Payload::Sampler { ty: SamplerType::Texture, index, .. }, Arg::Sampler(sampler)) => {
                self.tables.samplers.push((*index, (*sampler).into()));
                Ok(self.sampler_handle((*sampler).into()))
            }
            (Payload::Sampler { ty: SamplerType::Texture, .. }, _) => expected("a sampler"),
            (Payload::Sampler { .. }, Arg::Accelerator(_)) => Ok(Vec::new()),
            (Payload::Sampler { .. }, _) => expected("an accelerator"),
            (Payload::Property { property, .. }, _) => match property_of(*property, arg, binding) {
                Some(value) => Ok(value.to_le_bytes().into()),
                None => expected(&format!("something that has a {}", property.keyword())),
            },
            (other, _) => Err(format!("cannot supply {other:?}")),
        }
    }

    fn implicit(
        &mut self,
        heap: &mut Heap,
        program: &Program,
        what: Implicit,
        size: u32,
    ) -> Result<Vec<u8>, Error> {
        let pointer = |buffer: Buffer| buffer.address().to_le_bytes().into();
        Ok(match what {
            Implicit::GlobalIdOffset => dwords(&self.grid.offset),
            Implicit::LocalSize => dwords(&self.region.size),
            Implicit::EnqueuedLocalSize => dwords(&self.grid.local),
            Implicit::GlobalSize => dwords(&self.grid.global),
            Implicit::GroupCount => dwords(&self.grid.groups()),
            Implicit::WorkDimensions => dwords(&[self.grid.dimensions]),
            Implicit::ConstBase | Implicit::GlobalBase => {
                let buffer = program.segment(if what == Implicit::ConstBase {
                    Segment::Constants
                } else {
                    Segment::Globals
                });
                // Four bytes are a bindless handle.
                if size == 4 {
                    self.surface_handle(binding(heap, &Arg::Buffer(buffer), None)?)
                } else {
                    pointer(buffer)
                }
            }
            Implicit::PrivateBase => pointer(match self.private {
                Some(buffer) => buffer,
                None => {
                    let each = self.private_bytes()?;
                    self.workers = self.workers.min((MAX_PRIVATE_BYTES / each.max(1)) as u32);
                    *self
                        .private
                        .insert(heap.alloc(each * u64::from(self.workers), Role::Internal)?)
                }
            }),
            Implicit::PrintfBuffer => pointer(match self.printf {
                Some(buffer) => buffer,
                None => {
                    let buffer = *self.printf.insert(heap.alloc(PRINTF_BYTES, Role::Internal)?);
                    // The first dword is where the next record goes.
                    heap.bytes_mut(buffer)?[0] = 4;
                    buffer
                }
            }),
            Implicit::RtGlobalBuffer if !self.kernel.env.has_rtcalls => {
                return Err(Error::Program("the kernel traces rays without `has_rtcalls`".into()));
            }
            Implicit::RtGlobalBuffer => {
                let buffer = heap.ray_globals.map_or_else(|| query::allocate_globals(heap), Ok)?;
                pointer(*heap.ray_globals.insert(buffer))
            }
            Implicit::AssertBuffer => pointer(match self.assertions {
                Some(buffer) => buffer,
                None => {
                    let buffer = heap.alloc(ASSERT_BYTES.into(), Role::Internal)?;
                    let header = dwords(&[ASSERT_BYTES, 0, ASSERT_HEADER_BYTES as u32]);
                    heap.bytes_mut(buffer)?[..ASSERT_HEADER_BYTES].copy_from_slice(&header);
                    *self.assertions.insert(buffer)
                }
            }),
            other => return Err(Error::Program(format!("cannot supply {}", other.keyword()))),
        })
    }

    /// For one group. Each core runs its groups on the same hardware threads.
    fn private_bytes(&self) -> Result<u64, Error> {
        let buffers = self.kernel.memory_buffers.iter();
        let each =
            buffers.filter(|buffer| buffer.allocation == AllocationType::Global).map(|buffer| {
                u64::from(buffer.size)
                    * u64::from(if buffer.is_simt_thread { self.simd } else { 1 })
            });
        let bytes = each.max().unwrap_or(0) * u64::from(self.threads);
        if bytes > MAX_PRIVATE_BYTES {
            return Err(Error::Dispatch(format!(
                "a work-group has at most {MAX_PRIVATE_BYTES} bytes of private memory, not {bytes}"
            )));
        }
        Ok(bytes)
    }

    /// The walker that the driver would send.
    pub fn walker(&self) -> Walker {
        let (env, facts) = (&self.kernel.env, self.target.facts());
        let inline_size = self.cross_thread.len().min(env.inline_data_payload_size as usize);
        let (inline, rest) = self.cross_thread.split_at(inline_size);
        let mut indirect_data = if facts.pushed_payload { Vec::new() } else { rest.to_vec() };
        let start = |thread: u32| {
            let mut ids = self.per_thread(thread);
            let pushed = if facts.pushed_payload {
                // The driver always pushes at least one register of per-thread data.
                ids.resize(ids.len().max(facts.register_bytes.into()), 0);
                [&ids[..], &self.cross_thread].concat()
            } else if self.walk.by_hardware {
                [&ids, inline].concat()
            } else {
                indirect_data.extend(ids);
                inline.to_vec()
            };
            let positions = thread * self.simd..self.group_items.min((thread + 1) * self.simd);
            let lanes = u32::MAX >> (32 - positions.len());
            ThreadStart::new(lanes, pushed, positions.map(|it| self.walk.local_id(it)).collect())
        };
        let mut walker =
            Walker::new(self.region.groups.clone(), (0..self.threads).map(start).collect());
        if self.walk.by_hardware && !facts.pushed_payload {
            walker.entry = env.offset_to_skip_per_thread_data_load;
        }
        (walker.indirect_data, walker.local_bytes) = (indirect_data, self.local_bytes as u32);
        walker.has_barrier = env.barrier_count > 0;
        walker.scratch_bytes = self.tables.scratch_bytes[0];
        walker.max_threads = self.workers * self.threads;
        (walker.group_size, walker.offset) = (self.grid.local, self.grid.offset);
        walker
    }

    /// What the core runs.
    pub fn with<'b>(
        &'b self,
        walker: &'b Walker,
        code: &'b Code,
        memory: &'b Memory<'b>,
        options: Options,
    ) -> Result<Launch<'b>, Error> {
        let mut launch = Launch::new(walker, code, States::Tables(&self.tables), memory, options)?;
        let env = &self.kernel.env;
        let spill_bytes = (env.spill_size != 0 || env.private_size != 0).then_some(env.spill_size);
        launch.declared =
            Declared { name: &self.kernel.name, spill_bytes, reach: self.reach.as_ref() };
        Ok(launch)
    }

    /// Collects what was printed, and frees what [`Self::bind`] allocated.
    pub fn finish(self, heap: &mut Heap) -> Result<String, Error> {
        let decode =
            |records| Ok(decode_printf(heap.bytes(records)?, |address| heap.tail(address)));
        let printed = self.printf.map_or(Ok(String::new()), decode);
        let asserted = self.assertions.map_or(Ok(()), |buffer| check_assertions(heap, buffer));
        [self.printf, self.assertions, self.private]
            .into_iter()
            .flatten()
            .for_each(|it| heap.free(it));
        asserted.and(printed)
    }

    /// A thread's local ids, in whole registers.
    fn per_thread(&self, thread: u32) -> Vec<u8> {
        let Some(ids) = self.kernel.local_ids else { return Vec::new() };
        let in_register = u32::from(self.target.facts().register_bytes / 2);
        let lanes = if ids.packed { 1 } else { self.simd.max(in_register) };
        let mut bytes: Vec<u8> = (0..3)
            .flat_map(|axis| (0..lanes).map(move |lane| (axis, thread * self.simd + lane)))
            .flat_map(|(axis, position)| (self.walk.local_id(position)[axis] as u16).to_le_bytes())
            .collect();
        bytes.resize(
            ids.size.next_multiple_of(self.target.facts().register_bytes.into()) as usize,
            0,
        );
        bytes
    }
}

fn check_assertions(heap: &Heap, buffer: Buffer) -> Result<(), Error> {
    let bytes = heap.bytes(buffer)?;
    let [flag, end] = [4, 8].map(|at| read_le(&bytes[at..][..4]) as usize);
    if flag == 0 {
        return Ok(());
    }
    let records = bytes.get(ASSERT_HEADER_BYTES..end.min(bytes.len())).unwrap_or_default();
    Err(Error::Assertion(decode_records(records, |address| heap.tail(address)).trim_end().into()))
}

fn binding(heap: &Heap, arg: &Arg, offset: Option<u32>) -> Result<Option<Surface>, Error> {
    let bound = |address, size| Some(Surface::Buffer(BoundBuffer { address, size, offset }));
    Ok(match *arg {
        Arg::Buffer(buffer) => bound(buffer.address(), heap.bytes(buffer)?.len() as u64),
        Arg::Part(buffer, ref bytes) => {
            let outside = || Error::Memory(format!("the buffer has no bytes {bytes:?}"));
            let size = heap.bytes(buffer)?.get(bytes.clone()).ok_or_else(outside)?.len();
            bound(buffer.address() + bytes.start as u64, size as u64)
        }
        Arg::Null => bound(0, 0),
        Arg::Image(image) => {
            heap.bytes(image.buffer()).map(|_| Some(Surface::Image(image.into())))?
        }
        _ => None,
    })
}

/// The values are those of Intel's OpenCL driver.
fn property_of(property: ArgProperty, arg: &Arg, binding: Option<Surface>) -> Option<u64> {
    use ArgProperty::*;
    let dword = match (arg, binding) {
        (_, Some(Surface::Buffer(BoundBuffer { address, size, offset }))) => match property {
            BufferAddress => return Some(address),
            BufferSize => return Some(size),
            BufferOffset => offset?,
            _ => return None,
        },
        (Arg::Image(image), _) => match (property, image.desc()) {
            (ImageWidth, desc) => desc.size[0],
            (ImageHeight, desc) => desc.size[1],
            (ImageDepth, desc) => desc.size[2],
            (ImageArraySize, desc) => desc.layers,
            (ImageNumMipLevels, desc) => desc.levels,
            (ImageNumSamples, _) => 0,
            (ImageChannelOrder, desc) => desc.format.order as u32,
            (ImageChannelDataType, desc) => desc.format.ty as u32,
            _ => return None,
        },
        (Arg::Sampler(sampler), _) => match (property, sampler.address) {
            (SamplerSnapWa, AddressMode::ClampBorder) if sampler.filter == FilterMode::Nearest => {
                u32::MAX
            }
            (SamplerNormalized, _) if sampler.normalized => 8,
            (SamplerAddress, AddressMode::ClampBorder) => 1,
            (SamplerAddress, AddressMode::ClampEdge) => 2,
            (SamplerAddress, AddressMode::Repeat) => 3,
            (SamplerAddress, AddressMode::Mirror) => 4,
            (SamplerSnapWa | SamplerNormalized | SamplerAddress, _) => 0,
            _ => return None,
        },
        (Arg::Accelerator(accelerator), _) => match property {
            VmeMbBlockType => accelerator.mb_block_type,
            VmeSubpixelMode => accelerator.subpixel_mode,
            VmeSadAdjustMode => accelerator.sad_adjust_mode,
            VmeSearchPathType => accelerator.search_path_type,
            _ => return None,
        },
        _ => return None,
    };
    Some(dword.into())
}
