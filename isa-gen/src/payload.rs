//! Where a thread finds its ids and arguments, and what the driver is told about that.
//!
//! `r0` is the header. The local ids follow if the kernel reads any, as a vector for each axis,
//! and then the cross-thread data. A bindless thread has its stack ids and two pointers instead of
//! local ids.

use crate::Error;
use crate::mir::Place;
use genlift_dialect::{
    Axis, Binding, Builtin, Capabilities, Image, ImageAccess, ImageQuery, ImageShape, Input,
    Intrinsic, Kernel, LiteralSampler, MatrixOp, ParamIndex, ParamKind, RayInput, Sampler, Space,
    Stage, Target, VmeQuery,
};
use genlift_zebin::{
    AccessType, AddressMode, AddressSpace, Addressing, ArgProperty, BindingTableEntry, FilterMode,
    ImageType, Implicit, InlineSampler, Payload, PayloadArgument, SamplerType,
};

/// The dwords of `r0` that hold the group's id.
const GROUP_ID_DWORDS: [u16; 3] = [1, 6, 7];
/// What Intel's OpenCL driver reports as `CL_DEVICE_MAX_PARAMETER_SIZE`.
const MAX_ARGUMENT_BYTES: u32 = 2048;
/// Higher binding table indices have fixed meanings.
const MAX_SURFACES: u32 = 240;
const MAX_SAMPLERS: u32 = 128;
const MAX_PARAMS: u32 = 1024;
/// The byte of `r0` that holds the thread's number within its group.
pub(crate) const THREAD_NUMBER_BYTE: u16 = 8;
const MAX_LOCAL_ALIGN: u32 = 128;
pub(crate) const STACK_IDS_REGISTER: u8 = 1;
/// The global pointer, and then the local one.
pub(crate) const POINTERS_REGISTER: u8 = 2;
/// The first cross-thread data, which the hardware pushes into a register of its own.
pub(crate) const INLINE_BYTES: u16 = 32;
/// Where a bindless thread finds the cross-thread data.
pub(crate) const ARGUMENTS_IN_GLOBALS: u16 = 128;

pub(crate) struct ThreadPayload {
    /// 16 until the width is chosen.
    pub lanes: u8,
    /// The kernel's own local memory, up to where its local arguments start. The driver counts
    /// those from 0.
    pub local_bytes: u32,
    pub is_bindless: bool,
    pub has_queries: bool,
    /// The work-items in a group, if the kernel fixes that.
    pub group_items: Option<u64>,
    /// For a bindless thread, the registers of the cross-thread data that it needs.
    pub registers_read: Vec<u8>,
    pub capabilities: Capabilities,
    pub hardware: genlift_asm::Target,
    /// The default until the width is chosen.
    pub mode: genlift_asm::Mode,
    pub inline_samplers: Vec<InlineSampler>,
    /// One more than the last axis whose local id is read.
    pub local_id_axes: u8,
    pub entries: Vec<PayloadArgument>,
    pub binding_table: Vec<BindingTableEntry>,
    /// The most values that a call passes either way, and the most calls that are in progress.
    pub passed_values: u8,
    pub call_depth: u8,
    /// Some access goes through a 64-bit address.
    has_far_access: bool,
    bytes: u32,
    /// Those of them that the thread may read.
    read_bytes: u32,
    /// For each parameter, its offset in the cross-thread data or its sampler's index.
    params: Vec<u32>,
}

impl ThreadPayload {
    pub fn new(kernel: &Kernel, target: Target) -> Result<Self, Error> {
        let interface = &kernel.interface;
        let limit = target.capabilities().max_local_bytes;
        if interface.local_bytes > limit {
            return Err(Error::over_limit(
                "bytes of local memory",
                interface.local_bytes.into(),
                limit,
            ));
        }
        if interface.params.len() > MAX_PARAMS as usize {
            return Err(Error::over_limit("parameters", interface.params.len() as u64, MAX_PARAMS));
        }
        let mut payload = Self {
            lanes: 16,
            local_bytes: interface.local_bytes,
            is_bindless: interface.stage == Stage::Bindless,
            has_queries: interface.inputs.contains(&Input::Ray(RayInput::QueryGlobals)),
            group_items: interface
                .local_size
                .map(|size| size.iter().fold(1, |items: u64, &n| items.saturating_mul(n.into()))),
            registers_read: Vec::new(),
            capabilities: target.capabilities(),
            hardware: target.instruction_set(),
            mode: target.instruction_set().mode(),
            inline_samplers: Vec::new(),
            local_id_axes: 0,
            entries: Vec::new(),
            binding_table: Vec::new(),
            passed_values: 0,
            call_depth: 0,
            has_far_access: has_far_access(kernel),
            bytes: 0,
            read_bytes: 0,
            params: Vec::new(),
        };
        let calls = || kernel.functions().flat_map(|function| function.body.intrinsics.iter());
        let has_vme = interface.inputs.iter().any(|input| matches!(input, Input::Vme(_)));
        let surfaces: Vec<_> = calls().filter_map(Intrinsic::binding).collect();
        let has_surface = |arg: u32| surfaces.contains(&Binding::Direct(ParamIndex(arg as u16)));
        let (mut samplers, mut unread_addresses) = (0.., Vec::new());
        for (arg, param) in (0..).zip(&interface.params) {
            let place = match param.kind {
                ParamKind::Sampler => {
                    let index = samplers.next().unwrap_or_default();
                    payload.add_sampler(arg, index, has_vme && index == 0)
                }
                ParamKind::Global | ParamKind::Constant if has_surface(arg) => {
                    payload.add_surface(arg, param.kind, kernel, &mut unread_addresses)
                }
                kind => payload.add_param(arg, kind)?,
            };
            payload.params.push(place);
        }
        for call in calls() {
            if let Intrinsic::Message(message) = call
                && let Some(sampler @ Sampler::Literal(literal)) = message.texture.sampler
                && payload.sampler_index(sampler).is_none()
            {
                payload
                    .inline_samplers
                    .push(inline_sampler(samplers.next().unwrap_or_default(), literal));
            }
        }
        if samplers.start > MAX_SAMPLERS {
            return Err(Error::over_limit("samplers", samplers.start.into(), MAX_SAMPLERS));
        }
        if payload.binding_table.len() > MAX_SURFACES as usize {
            return Err(Error::over_limit(
                "buffers and images",
                payload.binding_table.len() as u64,
                MAX_SURFACES,
            ));
        }
        if interface.stage != Stage::Compute {
            payload.share_with_pipeline(kernel)?;
            return Ok(payload);
        }
        for &input in inputs(kernel) {
            if let Input::Builtin(Builtin::LocalId(axis)) = input {
                payload.local_id_axes = payload.local_id_axes.max(axis as u8 + 1);
            }
            if let Some(property) = argument_property(input)
                && payload.find(&property).is_none()
            {
                payload.push(4, property);
            }
            if let Some(ImplicitPlace { entry, entry_bytes, .. }) = implicit(input)
                && payload.find(&Payload::Implicit(entry)).is_none()
            {
                payload.push(entry_bytes, Payload::Implicit(entry));
            }
        }
        payload.add_unread(unread_addresses);
        Ok(payload)
    }

    /// All threads of a pipeline read one copy of the data, so its layout follows from the
    /// parameters alone, but for its end.
    fn share_with_pipeline(&mut self, kernel: &Kernel) -> Result<(), Error> {
        let interface = &kernel.interface;
        if !self.capabilities.ray_tracing {
            return Err(Error::Unsupported("ray tracing on this target".into()));
        }
        let needs_group =
            |call: Intrinsic| call == Intrinsic::Barrier || call.space() == Some(Space::Local);
        if !self.is_bindless || kernel.body.intrinsics.iter().any(needs_group) {
            return Err(Error::Unsupported(
                "in a ray-tracing stage, local memory, a barrier or a call".into(),
            ));
        }
        for param in (0..interface.params.len() as u16)
            .map(ParamIndex)
            .filter(|&param| interface.image(param).is_some())
        {
            let queries =
                ImageQuery::EXTENTS.into_iter().chain([ImageQuery::Layers, ImageQuery::Levels]);
            for property in
                queries.filter_map(|query| argument_property(Input::Image(param, query)))
            {
                self.push(4, property);
            }
        }
        if self.has_queries {
            self.push(8, Payload::Implicit(Implicit::RtGlobalBuffer));
        }
        for &input in &interface.inputs {
            if let Input::Builtin(Builtin::LocalId(_)) = input {
                return Err(Error::Unsupported("in a ray-tracing stage, a local id".into()));
            }
            if let Some(Place::CrossThread(byte)) = self.locate(input) {
                self.registers_read.push((byte / self.register_bytes()) as u8);
            }
        }
        self.registers_read.sort_unstable();
        self.registers_read.dedup();
        Ok(())
    }

    fn push(&mut self, size: u32, value: Payload) -> u32 {
        let offset = self.bytes.next_multiple_of(if size == 8 { 8 } else { 4 });
        (self.bytes, self.read_bytes) = (offset + size, offset + size);
        self.entries.push(PayloadArgument { offset, size, value });
        offset
    }

    fn add_param(&mut self, arg: u32, kind: ParamKind) -> Result<u32, Error> {
        let pointer = |addressing, space, writable| {
            let access = if writable { AccessType::ReadWrite } else { AccessType::ReadOnly };
            Payload::Pointer { arg, addressing, space, access }
        };
        let (size, value) = match kind {
            ParamKind::Value { size } => (size, Payload::ByValue { arg, source_offset: 0 }),
            ParamKind::Global => (8, pointer(Addressing::Stateless, AddressSpace::Global, true)),
            ParamKind::Constant => {
                (8, pointer(Addressing::Stateless, AddressSpace::Constant, false))
            }
            ParamKind::Local { align } => {
                let alignment = align.clamp(1, MAX_LOCAL_ALIGN).next_power_of_two();
                self.local_bytes = self.local_bytes.next_multiple_of(alignment);
                (4, Payload::LocalPointer { arg, alignment })
            }
            ParamKind::Storage(resource) => {
                return Ok(self.bind(
                    arg,
                    pointer(Addressing::Stateful, AddressSpace::Global, !resource.read_only),
                ));
            }
            ParamKind::Uniform(_) => {
                return Ok(
                    self.bind(arg, pointer(Addressing::Stateful, AddressSpace::Constant, false))
                );
            }
            ParamKind::Image(image) => return Ok(self.bind(arg, describe_image(arg, image))),
            other => return Err(Error::Unsupported(format!("a parameter of kind {other:?}"))),
        };
        let total = u64::from(self.bytes) + u64::from(size);
        if total > MAX_ARGUMENT_BYTES.into() {
            return Err(Error::over_limit("bytes of arguments", total, MAX_ARGUMENT_BYTES));
        }
        Ok(self.push(size, value))
    }

    /// The 22.43 driver writes a shared pointer's address even where the kernel has no place for it,
    /// and so corrupts its heap. These share one place, which the thread does not load.
    fn add_unread(&mut self, addresses: Vec<Payload>) {
        let offset = self.bytes.next_multiple_of(8);
        for value in addresses {
            self.bytes = offset + 8;
            self.entries.push(PayloadArgument { offset, size: 8, value });
        }
    }

    /// A pointer that is reached as a surface needs its address only if the kernel reads that too.
    fn add_surface(
        &mut self,
        arg: u32,
        kind: ParamKind,
        kernel: &Kernel,
        unread: &mut Vec<Payload>,
    ) -> u32 {
        let (space, access) = match kind {
            ParamKind::Global => (AddressSpace::Global, AccessType::ReadWrite),
            _ => (AddressSpace::Constant, AccessType::ReadOnly),
        };
        self.bind(arg, Payload::Pointer { arg, addressing: Addressing::Stateful, space, access });
        let is_read = inputs(kernel).any(
            |input| matches!(input, Input::Argument { param, .. } if u32::from(param.0) == arg),
        );
        // The driver goes by the last of an argument's entries.
        let entry = match self.has_far_access {
            true => Payload::Pointer { arg, addressing: Addressing::Stateless, space, access },
            false => Payload::Property { arg, property: ArgProperty::BufferAddress },
        };
        if !is_read {
            unread.push(entry);
            return 0;
        }
        self.push(8, entry)
    }

    fn bind(&mut self, arg: u32, value: Payload) -> u32 {
        let bti = self.binding_table.len() as u32;
        self.binding_table.push(BindingTableEntry { bti, arg });
        self.entries.push(PayloadArgument { offset: 0, size: 0, value });
        bti
    }

    /// An accelerator brings all four of its settings, whichever the kernel asks for.
    fn add_sampler(&mut self, arg: u32, index: u32, is_accelerator: bool) -> u32 {
        let ty = if is_accelerator { SamplerType::Vme } else { SamplerType::Texture };
        let value = Payload::Sampler { arg, addressing: Addressing::Stateful, ty, index };
        self.entries.push(PayloadArgument { offset: 0, size: 0, value });
        for property in
            VmeQuery::ALL.iter().filter_map(|&query| vme_property(query)).filter(|_| is_accelerator)
        {
            self.push(4, Payload::Property { arg, property });
        }
        index
    }

    fn find(&self, value: &Payload) -> Option<u32> {
        self.entries.iter().find(|entry| entry.value == *value).map(|entry| entry.offset)
    }

    /// No message for rays serves 32 lanes, and the hardware has stacks for only 16.
    pub fn traces_rays(&self) -> bool {
        self.is_bindless || self.has_queries
    }

    /// A thread sees its own accesses in order, so such a group needs no barrier and no fence.
    pub fn is_whole_group(&self) -> bool {
        self.group_items.is_some_and(|items| items <= self.lanes.into())
    }

    pub fn register_bytes(&self) -> u16 {
        self.hardware.facts().register_bytes
    }

    /// The dwords in a register: the lanes of a wide product, or of 64-bit elements.
    pub fn narrow_lanes(&self) -> u8 {
        self.hardware.facts().register_lanes()
    }

    /// The most lanes that one instruction or message serves.
    pub fn issued_lanes(&self) -> u8 {
        2 * self.narrow_lanes()
    }

    /// The registers of a vector of words.
    pub fn word_registers(&self) -> u8 {
        (2 * u16::from(self.lanes)).div_ceil(self.register_bytes()) as u8
    }

    pub fn local_id_registers(&self) -> u8 {
        if self.local_id_axes > 0 { Axis::ALL.len() as u8 * self.word_registers() } else { 0 }
    }

    /// The register at which the cross-thread data starts.
    pub fn data_start(&self) -> u8 {
        // A pushed payload has a register for the thread, even if there are no ids to fill it.
        let least = self.hardware.facts().pushed_payload.into();
        1 + if self.is_bindless { POINTERS_REGISTER } else { self.local_id_registers().max(least) }
    }

    pub fn has_data(&self) -> bool {
        self.bytes > 0
    }

    pub fn data_registers(&self) -> u8 {
        let last = (self.read_bytes as u16).checked_sub(1);
        last.map_or(0, |last| (self.data_place(last) / self.register_bytes()) as u8 + 1)
    }

    /// Where a byte of the cross-thread data is, from the start of its first register.
    pub fn data_place(&self, byte: u16) -> u16 {
        if byte < INLINE_BYTES || self.is_bindless {
            byte
        } else {
            byte - INLINE_BYTES + self.register_bytes()
        }
    }

    /// The cross-thread data that the driver leaves in memory, before the local ids.
    pub fn indirect_bytes(&self) -> u16 {
        (self.bytes as u16).next_multiple_of(INLINE_BYTES).saturating_sub(INLINE_BYTES)
    }

    pub fn binding_index(&self, param: ParamIndex) -> u8 {
        let entry = self.binding_table.binary_search_by_key(&u32::from(param.0), |entry| entry.arg);
        entry.unwrap_or_default() as u8
    }

    pub fn sampler_index(&self, sampler: Sampler) -> Option<u8> {
        Some(match sampler {
            Sampler::Param(param) => *self.params.get(param.index())?,
            Sampler::Literal(literal) => {
                self.inline_samplers
                    .iter()
                    .find(|&&known| known == inline_sampler(known.index, literal))?
                    .index
            }
        } as u8)
    }

    /// Where a scalar input starts.
    pub fn locate(&self, input: Input) -> Option<Place> {
        let pointers = u16::from(POINTERS_REGISTER) * self.register_bytes();
        let offset = match input {
            Input::Builtin(Builtin::GroupId(axis)) => {
                return Some(Place::Header(4 * GROUP_ID_DWORDS[axis as usize]));
            }
            Input::Ray(RayInput::GlobalPointer) => return Some(Place::Header(pointers)),
            Input::Ray(RayInput::LocalPointer) => return Some(Place::Header(pointers + 8)),
            Input::Argument { param, offset } => self.params.get(param.index())? + offset,
            Input::Image(..) | Input::BufferOffset(_) => self.find(&argument_property(input)?)?,
            Input::Vme(query) => {
                let wanted = vme_property(query)?;
                let is_it = |value: &Payload| matches!(*value, Payload::Property { property, .. } if property == wanted);
                self.entries.iter().find(|entry| is_it(&entry.value))?.offset
            }
            _ => {
                let ImplicitPlace { entry, dword, .. } = implicit(input)?;
                self.find(&Payload::Implicit(entry))? + 4 * dword as u32
            }
        };
        Some(Place::CrossThread(offset as u16))
    }
}

fn inputs(kernel: &Kernel) -> impl Iterator<Item = &Input> {
    kernel.functions().flat_map(|function| &function.interface.inputs)
}

/// A kernel's table of intrinsics also holds those that it no longer calls.
fn has_far_access(kernel: &Kernel) -> bool {
    let is_far = |call: Intrinsic| {
        matches!(call, Intrinsic::Matrix(MatrixOp::Rectangle(_)))
            || matches!(call.space(), Some(Space::Global | Space::Constant))
    };
    let suspects = kernel.functions().filter(|it| it.body.intrinsics.iter().any(is_far));
    suspects.flat_map(Kernel::calls).any(|(_, call)| is_far(call))
}

/// Where an input lies among the implicit arguments.
struct ImplicitPlace {
    entry: Implicit,
    entry_bytes: u32,
    dword: Axis,
}

fn implicit(input: Input) -> Option<ImplicitPlace> {
    let (entry, entry_bytes, dword) = match input {
        Input::Builtin(Builtin::LocalSize(axis)) => (Implicit::LocalSize, 12, axis),
        Input::Builtin(Builtin::EnqueuedLocalSize(axis)) => (Implicit::EnqueuedLocalSize, 12, axis),
        Input::Builtin(Builtin::GlobalSize(axis)) => (Implicit::GlobalSize, 12, axis),
        Input::Builtin(Builtin::GlobalOffset(axis)) => (Implicit::GlobalIdOffset, 12, axis),
        Input::Builtin(Builtin::GroupCount(axis)) => (Implicit::GroupCount, 12, axis),
        Input::Builtin(Builtin::Dimensions) => (Implicit::WorkDimensions, 4, Axis::X),
        Input::PrintfBuffer => (Implicit::PrintfBuffer, 8, Axis::X),
        Input::Ray(RayInput::QueryGlobals) => (Implicit::RtGlobalBuffer, 8, Axis::X),
        Input::AssertBuffer => (Implicit::AssertBuffer, 8, Axis::X),
        _ => return None,
    };
    Some(ImplicitPlace { entry, entry_bytes, dword })
}

fn vme_property(query: VmeQuery) -> Option<ArgProperty> {
    ArgProperty::from_keyword(query.name())
}

fn argument_property(input: Input) -> Option<Payload> {
    let (param, property) = match input {
        Input::Image(param, query) => (param, ArgProperty::from_keyword(query.name())?),
        Input::BufferOffset(param) => (param, ArgProperty::BufferOffset),
        _ => return None,
    };
    Some(Payload::Property { arg: param.0.into(), property })
}

fn describe_image(arg: u32, image: Image) -> Payload {
    let ty = match image.shape {
        ImageShape::Buffer => ImageType::Buffer,
        ImageShape::D1 => ImageType::D1,
        ImageShape::D1Array => ImageType::D1Array,
        ImageShape::D2Array => ImageType::D2Array,
        ImageShape::D3 => ImageType::D3,
        ImageShape::Cube => ImageType::Cube,
        ImageShape::CubeArray => ImageType::CubeArray,
        _ => ImageType::D2,
    };
    let access = match image.access {
        ImageAccess::Read => AccessType::ReadOnly,
        ImageAccess::Write => AccessType::WriteOnly,
        ImageAccess::ReadWrite => AccessType::ReadWrite,
    };
    Payload::Image { arg, addressing: Addressing::Stateful, ty, access }
}

fn inline_sampler(index: u32, literal: LiteralSampler) -> InlineSampler {
    use genlift_dialect::Addressing::*;
    let address = match literal.addressing {
        None => AddressMode::None,
        Edge => AddressMode::ClampEdge,
        Border => AddressMode::ClampBorder,
        Repeat => AddressMode::Repeat,
        Mirror => AddressMode::Mirror,
    };
    let filter = if literal.linear { FilterMode::Linear } else { FilterMode::Nearest };
    InlineSampler { index, address, filter, normalized: literal.normalized }
}
