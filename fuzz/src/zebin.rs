//! Damaged zebins and arbitrary machine code are refused or run, and never crash the emulator.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use genlift::{Compiler, Module};
use genlift_asm::message::Message;
use genlift_asm::{Inst, Op, Operand, Swsb, SyncFn, Target, Type, WaitPipe, assemble, disassemble};
use genlift_emu::{
    AddressMode, Arg, ChannelOrder, ChannelType, Compare, Device, FilterMode, Format, Grid,
    ImageDesc, Options, Sampler, Shape, decode_printf, target_of,
};
use genlift_zebin::{
    AccessType, Addressing, BindingTableEntry, ImageType, InlineSampler, Kernel, Payload, Product,
    Zebin,
};

use crate::{Failure, Verdict, instructions};

const BUDGET: u64 = 4000;
const MAX_ARGUMENTS: usize = 64;
const MAX_MUTATIONS: usize = 4;
const IMAGE_TYPES: [ImageType; 5] =
    [ImageType::D2, ImageType::D1Array, ImageType::D3, ImageType::CubeArray, ImageType::Buffer];

/// It has buffers, constant data, local and private memory, a barrier and a loop.
const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@group(0) @binding(1) var<uniform> step: u32;
var<workgroup> shared_words: array<u32, 32>;
@compute @workgroup_size(24) fn main(@builtin(local_invocation_index) id: u32) {
    var own: array<u32, 64>;
    for (var i = id; i < 30u; i += step + 9u) { own[data[i] & 63u] = i; }
    shared_words[id] = own[id];
    workgroupBarrier();
    data[id] = shared_words[23u - id];
}";

static SEED: LazyLock<Result<Vec<u8>, String>> = LazyLock::new(|| {
    let compiled =
        Module::from_wgsl(SHADER, "seed").and_then(|module| Compiler::default().compile(&module));
    compiled.map_err(|error| error.to_string())
});

/// Tries the input as a file, as changes to a good file, and as a kernel's code. Only a panic fails.
pub fn check(input: &[u8]) -> Result<Verdict, Failure> {
    let seed = SEED.as_ref().map_err(String::as_str)?;
    decode_printf(input, |address| input.get(address as usize % 4096..));
    let mut u = Unstructured::new(input);
    let options = Options::new()
        .budget(BUDGET)
        .strict(u.arbitrary()?)
        .fused_eus(u.arbitrary()?)
        .check_stored_values(u.arbitrary()?);
    for file in [input.to_vec(), mutated(seed, &mut u)?] {
        if let Ok(zebin) = Zebin::parse(&file) {
            zebin.to_bytes().ok();
            run(&zebin, options);
        }
    }
    let ran = run(&with_random_code(Zebin::parse(seed)?, &mut u)?, options.perturb_math(1));
    Ok(if ran { Verdict::Passed } else { Verdict::Discarded })
}

fn mutated(seed: &[u8], u: &mut Unstructured) -> Result<Vec<u8>, Failure> {
    let mut file = seed.to_vec();
    for _ in 0..u.int_in_range(1..=MAX_MUTATIONS)? {
        let at = u.choose_index(file.len())?;
        // Changing a number of `.ze_info` gets further than breaking its syntax.
        let number =
            file[at..].windows(2).position(|pair| pair[0] == b' ' && pair[1].is_ascii_digit());
        match (u.int_in_range(0..=2)?, number) {
            (0, Some(skip)) => {
                file[at + skip + usize::from(u.arbitrary::<bool>()?)] =
                    u.int_in_range(b'0'..=b'9')?
            }
            (1, _) => file[at] ^= 1 << u.int_in_range(0..=7)?,
            _ => file[at] = u.arbitrary()?,
        }
    }
    Ok(file)
}

/// The seed's kernel, with an image and a sampler, and random instructions that each wait for all
/// before them.
fn with_random_code(mut zebin: Zebin, u: &mut Unstructured) -> Result<Zebin, Failure> {
    zebin.product = *u.choose(&[Product::DG2, Product::TGL])?;
    let target = target_of(zebin.product).unwrap_or(Target::Dg2);
    let kernel = zebin.kernels.first_mut().ok_or("the seed has no kernel")?;
    let (addressing, access) = (Addressing::Stateful, AccessType::ReadWrite);
    kernel.push_payload(
        0,
        0,
        Payload::Image { arg: 2, addressing, ty: *u.choose(&IMAGE_TYPES)?, access },
    );
    kernel.binding_table.extend([2, 3].map(|bti| BindingTableEntry { bti, arg: 2 }));
    let address =
        *u.choose(&[AddressMode::Mirror, AddressMode::Repeat, AddressMode::ClampBorder])?;
    kernel.inline_samplers.push(InlineSampler {
        index: 0,
        address,
        filter: FilterMode::Linear,
        normalized: true,
    });
    kernel.env.offset_to_skip_per_thread_data_load = 0;
    kernel.relocations.clear();
    kernel.args.clear();

    let values: [u32; 4] = [0, 4 * u.int_in_range(0..=7)?, 0.4f32.to_bits(), u.arbitrary()?];
    let registers = (1..64).map(|pair| Target::Dg2.grf(2 * pair, Type::UD));
    let mut plain: Vec<Inst> = (registers.zip(values.iter().cycle()))
        .map(|(register, &value)| Inst::mov(16, register, Operand::ud(value)).unmasked())
        .collect();
    plain.push(Inst::mov(16, Operand::address(Type::UW), Operand::uw(1024)).unmasked());
    plain.extend([0, 1].map(|flag| {
        Inst::mov(1, Operand::arf(genlift_asm::Arf::Flag, flag, Type::UD), Operand::ud(values[3]))
            .unmasked()
    }));
    let (prologue, body) = (plain.len() as u32, instructions::program(target, u));
    plain.extend(body);
    plain.push(Inst::send(target, 8, Message::EndOfThread, None, 127, None).unmasked());

    let all = if target.facts().split_pipes { WaitPipe::All } else { WaitPipe::Implied };
    let mut insts = Vec::new();
    for mut inst in plain {
        if let Op::Branch(branch) = &mut inst.op {
            (branch.jip, branch.uip) =
                (2 * (branch.jip + prologue) + 1, 2 * (branch.uip + prologue) + 1);
        }
        insts.extend([Inst::sync(SyncFn::AllWrite).with_swsb(Swsb::distance(all, 1)), inst]);
    }
    assemble(target, &insts, &mut kernel.code, &mut Vec::new())?;
    Ok(zebin)
}

fn argument(device: &mut Device, kernel: &Kernel, index: u32) -> Option<Arg> {
    Some(match kernel.payload_of(index).map(|entry| &entry.value).next() {
        Some(Payload::Pointer { .. } | Payload::Property { .. }) => {
            Arg::Buffer(device.alloc(250).ok()?)
        }
        Some(Payload::LocalPointer { .. }) => Arg::Local(64),
        Some(Payload::Sampler { .. }) => Arg::Sampler(
            Sampler::new(FilterMode::Linear, AddressMode::Mirror, true).comparing(Compare::Less),
        ),
        Some(&Payload::Image { ty, .. }) => {
            let shape = Shape::of(ty)?;
            let format = Format { order: ChannelOrder::R, ty: ChannelType::Float32 };
            let levels = if ty == ImageType::Buffer { 1 } else { 2 };
            let mut sizes = [[4, 4, 4], [4, 4, 1], [4, 1, 1]].into_iter();
            Arg::Image(sizes.find_map(|size| {
                device.create_image(ImageDesc::new(shape, format, size).with_levels(levels)).ok()
            })?)
        }
        _ => Arg::Bytes(vec![1; 64]),
    })
}

/// Whether some kernel got as far as executing.
fn run(zebin: &Zebin, options: Options) -> bool {
    let mut device = Device::new(options);
    let Ok(program) = device.load(zebin) else { return false };
    zebin.kernels.iter().take(4).fold(false, |ran, kernel| {
        disassemble(program.target(), &kernel.code).map(|code| code.to_string()).ok();
        let indices = 0..kernel.arg_count().min(MAX_ARGUMENTS) as u32;
        let args: Vec<Arg> =
            indices.filter_map(|index| argument(&mut device, kernel, index)).collect();
        let local = kernel.env.required_work_group_size.unwrap_or([24, 1, 1]);
        let outcome = device.dispatch(&program, &kernel.name, Grid::new(local, local), &args);
        ran || matches!(outcome, Ok(_) | Err(genlift_emu::Error::Fault(_)))
    })
}
