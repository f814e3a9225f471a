//! Encodes the code, and describes kernels and data to the driver.

use crate::emit::{Code, Patch};
use crate::functions::Functions;
use crate::mir::{Half, Op};
use crate::payload::{INLINE_BYTES, ThreadPayload};
use crate::{Compiled, Error, Isa};
use genlift_asm::message::{AddrSize, LscOp, RectangleOp};
use genlift_asm::{Inst, Sfid};
use genlift_dialect::{
    Data, DataSymbol, Fence, ImageAccess, Kernel, Param, ParamKind, Section, Target,
};
use genlift_zebin::{
    AllocationType, ArgInfo, LocalIds, MemoryBuffer, MemoryUsage, Product, Relocation,
    RelocationKind, RelocationTarget, Segment, Symbol, Zebin,
};

/// Instructions are prefetched, so zeros follow the code, up to a whole cache line.
const MIN_PADDING: usize = 128;
const CODE_ALIGNMENT: usize = 64;
/// The driver hands out scratch in powers of two from this size.
const MIN_SCRATCH_BYTES: u32 = 1024;

fn segment(section: Section) -> Result<Segment, Error> {
    match section {
        Section::Constant => Ok(Segment::Constants),
        Section::Global => Ok(Segment::Globals),
        Section::Strings => Ok(Segment::Strings),
        _ => Err(Error::Unsupported(format!("the section {section}"))),
    }
}

pub(crate) fn kernel(
    isa: &Isa,
    source: Kernel,
    payload: ThreadPayload,
    functions: &Functions,
    code: &Code,
) -> Result<Compiled, Error> {
    for (index, inst) in code.insts.iter().enumerate().filter(|_| isa.check) {
        let name =
            |violation| Error::Internal(format!("`{}`: {violation}", inst.display(code.target)));
        payload.mode.validate_strictly(&code.insts[index..]).map_err(name)?;
    }
    let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
    genlift_asm::assemble(code.target, &code.insts, &mut bytes, &mut offsets)
        .map_err(|error| Error::Internal(error.to_string()))?;
    let mut kernel = genlift_zebin::Kernel::new(source.name, code.lanes.into(), bytes);
    kernel.code.resize((kernel.code_size + MIN_PADDING).next_multiple_of(CODE_ALIGNMENT), 0);
    for &Patch { index, section, half } in &code.relocations {
        kernel.relocations.push(Relocation {
            offset: (offsets[index] + Inst::IMMEDIATE_OFFSET).into(),
            kind: if half == Half::Low { RelocationKind::Low32 } else { RelocationKind::High32 },
            target: RelocationTarget::Data(segment(section)?, 0),
        });
    }

    let annotate = |&(index, inst): &(usize, _)| {
        let text = source.body.func.dfg.display_inst(inst).to_string();
        let callee = source.body.intrinsic(inst).map(|callee| format!("  ; %{callee}"));
        (offsets[index], text + &callee.unwrap_or_default())
    };
    let annotations = code.sources.iter().flatten().map(annotate).collect();

    let interface = source.interface;
    kernel.source_hash = interface.source_hash;
    kernel.partial_groups = interface.partial_groups;
    (kernel.size_hint, kernel.type_hint) = (interface.size_hint, interface.type_hint);
    // Any 64-bit address may have come from memory.
    for inst in &functions.specials {
        if let Op::Send(message) | Op::Block(message) = inst.op
            && message.addr == AddrSize::A64
        {
            let indirect = &mut kernel.indirect_access;
            *match message.op {
                LscOp::Store(_) | LscOp::StoreBlock(_) => &mut indirect.stores,
                LscOp::Atomic(_) => &mut indirect.atomics,
                _ => &mut indirect.loads,
            } = true;
        }
        if let Op::Rectangle(rectangle) = inst.op {
            let indirect = &mut kernel.indirect_access;
            *if rectangle.op == RectangleOp::Store {
                &mut indirect.stores
            } else {
                &mut indirect.loads
            } = true;
        }
    }
    kernel.required_walk_order = (!payload.is_bindless).then_some([0, 1, 2]);
    let env = &mut kernel.env;
    env.grf_count = payload.mode.registers.into();
    env.barrier_count = (!payload.is_whole_group() && functions.has(|op| op == Op::Barrier)).into();
    env.has_global_atomics = functions.has(|op| {
        matches!(op, Op::Send(message) if message.unit == Sfid::Ugm && matches!(message.op, LscOp::Atomic(_)))
    });
    env.has_fence_for_image_access = functions.has(|op| matches!(op, Op::Fence(Fence::Image(_))));
    env.has_rtcalls = payload.has_queries;
    env.has_dpas = functions.has(|op| matches!(op, Op::Product(_)));
    // As IGC asks: two fused threads must reach each `dpas` together.
    env.require_disable_eufusion =
        functions.kernel.program.has_divergent_products && code.target.facts().fused_eus;
    env.slm_size = payload.local_bytes;
    let has_inline_data = !payload.is_bindless && !code.target.facts().pushed_payload;
    env.inline_data_payload_size =
        if payload.has_data() && has_inline_data { INLINE_BYTES.into() } else { 0 };
    env.offset_to_skip_per_thread_data_load = code.second_entry.map_or(0, |index| offsets[index]);
    env.required_sub_group_size = interface.subgroup_size.unwrap_or(0);
    env.required_work_group_size = interface.local_size;
    if code.scratch_bytes > 0 {
        env.spill_size = code.spill_bytes;
        env.private_size = code.scratch_bytes - code.spill_bytes;
        kernel.memory_buffers.push(MemoryBuffer {
            allocation: AllocationType::Scratch,
            usage: MemoryUsage::Single,
            size: code.scratch_bytes.next_power_of_two().max(MIN_SCRATCH_BYTES),
            slot: 0,
            is_simt_thread: false,
        });
    }
    let local_id_bytes =
        u32::from(payload.local_id_registers()) * u32::from(payload.register_bytes());
    kernel.local_ids =
        (local_id_bytes > 0).then_some(LocalIds { size: local_id_bytes, packed: false });
    kernel.payload = payload.entries;
    kernel.binding_table = payload.binding_table;
    kernel.inline_samplers = payload.inline_samplers;
    kernel.args = (0..).zip(interface.params).map(describe).collect();
    Ok(Compiled { kernel, annotations })
}

fn describe((index, param): (u32, Param)) -> ArgInfo {
    const HANDLE_BYTES: u32 = 8;
    let (size, qualifier) = match param.kind {
        ParamKind::Value { size } => (size, "__private"),
        ParamKind::Global | ParamKind::Storage(_) | ParamKind::Image(_) => {
            (HANDLE_BYTES, "__global")
        }
        ParamKind::Constant | ParamKind::Uniform(_) => (HANDLE_BYTES, "__constant"),
        ParamKind::Local { .. } => (HANDLE_BYTES, "__local"),
        _ => (HANDLE_BYTES, "__private"),
    };
    let mut info = ArgInfo::new(index, param.name, param.type_name, size);
    qualifier.clone_into(&mut info.address_qualifier);
    if param.qualifiers.names().next().is_some() {
        info.type_qualifiers = param.qualifiers.names().collect::<Vec<_>>().join(" ");
    }
    if let ParamKind::Image(image) = param.kind {
        info.access_qualifier = match image.access {
            ImageAccess::Read => "__read_only",
            ImageAccess::Write => "__write_only",
            ImageAccess::ReadWrite => "__read_write",
        }
        .into();
    }
    info
}

pub(crate) fn program(
    target: Target,
    kernels: Vec<genlift_zebin::Kernel>,
    mut data: Data,
) -> Result<Zebin, Error> {
    let mut zebin = Zebin::new(Product(target.instruction_set().facts().product));
    zebin.kernels = kernels;
    for &section in Section::ALL {
        zebin.data_mut(segment(section)?).bytes = std::mem::take(data.section_mut(section));
    }
    for pointer in data.pointers {
        let target = RelocationTarget::Data(segment(pointer.target)?, pointer.target_offset.into());
        let relocation =
            Relocation { offset: pointer.offset.into(), kind: RelocationKind::Address64, target };
        zebin.data_mut(segment(pointer.section)?).relocations.push(relocation);
    }
    for DataSymbol { name, section, offset, size, host_name, .. } in data.symbols {
        zebin.host_names.extend(host_name.map(|host_name| (name.clone(), host_name)));
        let (segment, offset, size) = (segment(section)?, offset.into(), size.into());
        zebin.symbols.push(Symbol { name, segment, offset, size });
    }
    Ok(zebin)
}
