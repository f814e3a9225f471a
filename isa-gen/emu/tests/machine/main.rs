//! Small hand-built kernels: each check of the emulator stops a kernel that breaks its rule.

#![expect(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]
mod arithmetic;
mod flow;
mod memory;
mod rays;
mod waits;

use genlift_asm::message::{DataSize, Lsc, LscOp, Message, Surface};
use genlift_asm::{Alu, Inst, Op, Operand, Swsb, SyncFn, Target, Token, Type, WaitPipe, assemble};
use genlift_emu::{Arg, Device, Error, Fault, Grid, Options, Stats};
use genlift_zebin::{
    AccessType, AddressSpace, Addressing, AllocationType, BindingTableEntry, Kernel, MemoryBuffer,
    MemoryUsage, Payload, Product, Zebin,
};

/// Holds each lane's number, as dwords.
const LANE: u8 = 100;
/// Holds four times that.
const OFFSET: u8 = 101;
/// What it holds at the end is the result.
const OUT: u8 = 10;

fn d(number: u8) -> Operand {
    Target::Dg2.grf(number, Type::D)
}

fn f(number: u8) -> Operand {
    Target::Dg2.grf(number, Type::F)
}

fn send(exec_size: u8, lsc: Lsc, dst: Option<u8>, address: u8, data: Option<u8>) -> Inst {
    message(exec_size, Message::Lsc(lsc), dst, address, data)
}

fn message(exec_size: u8, message: Message, dst: Option<u8>, src0: u8, src1: Option<u8>) -> Inst {
    Inst::send(Target::Dg2, exec_size, message, dst, src0, src1)
        .with_swsb(Swsb::token(Token::Set(0)))
}

fn buffer(op: LscOp) -> Lsc {
    Lsc::buffer(op, DataSize::D32, Surface::Binding(0))
}

/// Makes each instruction wait for all before it.
fn serialized(insts: &[Inst]) -> Vec<Inst> {
    let wait = Inst::sync(SyncFn::AllWrite).with_swsb(Swsb::distance(WaitPipe::All, 1));
    let mut all: Vec<Inst> = insts.iter().flat_map(|&inst| [wait, inst]).chain([wait]).collect();
    retarget(&mut all, |to| 2 * to + 1);
    all
}

fn retarget(insts: &mut [Inst], moved: impl Fn(u32) -> u32) {
    for inst in insts {
        if let Op::Branch(branch) = &mut inst.op {
            (branch.jip, branch.uip) = (moved(branch.jip), moved(branch.uip));
        }
    }
}

/// Runs `body` in SIMD8 threads, then stores [`OUT`] over the 8 dwords 0, 10, 20... of binding 0.
/// The buffer's address is in `r1`.
fn launch(body: &[Inst], threads: u32, options: Options) -> Result<([u32; 8], Stats), Box<Fault>> {
    let words = Target::Dg2.grf(LANE, Type::UW).at(16 * 2);
    let mut insts = serialized(&[
        Inst::mov(8, words, Operand::imm(0x7654_3210, Type::UV)).unmasked(),
        Inst::mov(8, d(LANE), words).unmasked(),
        Inst::binary(Alu::Shl, 8, d(OFFSET), d(LANE), Operand::w(2)).unmasked(),
    ]);
    let start = insts.len();
    insts.extend(body);
    retarget(&mut insts[start..], |to| to + start as u32);
    insts.extend(serialized(&[
        send(8, buffer(LscOp::Store(1)), None, OFFSET, Some(OUT)),
        Inst::mov(8, d(127), d(0)).unmasked(),
        message(8, Message::EndOfThread, None, 127, None).unmasked(),
    ]));
    let mut kernel = Kernel::new("test", 8, Vec::new());
    assemble(Target::Dg2, &insts, &mut kernel.code, &mut Vec::new()).unwrap();
    let (addressing, space, access) =
        (Addressing::Stateless, AddressSpace::Global, AccessType::ReadWrite);
    kernel.push_payload(0, 8, Payload::Pointer { arg: 0, addressing, space, access });
    kernel.binding_table.push(BindingTableEntry { bti: 0, arg: 0 });
    let (allocation, usage) = (AllocationType::Scratch, MemoryUsage::Single);
    kernel.memory_buffers.push(MemoryBuffer {
        allocation,
        usage,
        size: 128,
        slot: 0,
        is_simt_thread: false,
    });
    let env = &mut kernel.env;
    (env.inline_data_payload_size, env.barrier_count, env.slm_size, env.spill_size) =
        (32, 1, 32, 64);
    let mut zebin = Zebin::new(Product::DG2);
    zebin.kernels.push(kernel);

    let mut device = Device::new(options.check_stored_values(true));
    let program = device.load(&zebin).unwrap();
    let data = device
        .upload([0, 10, 20, 30, 40, 50, 60, 70].map(u32::to_le_bytes).as_flattened())
        .unwrap();
    let size = [8 * threads, 1, 1];
    match device.dispatch(&program, "test", Grid::new(size, size), &[Arg::Buffer(data)]) {
        Ok(report) => {
            let dwords = device.bytes(data).unwrap().as_chunks().0;
            Ok((std::array::from_fn(|lane| u32::from_le_bytes(dwords[lane])), report.stats))
        }
        Err(Error::Fault(fault)) => Err(fault),
        Err(error) => panic!("{error}"),
    }
}

fn result(body: &[Inst]) -> [u32; 8] {
    launch(&serialized(body), 1, Options::new()).unwrap_or_else(|fault| panic!("{fault}")).0
}

fn fault(body: &[Inst]) -> Box<Fault> {
    launch(&serialized(body), 1, Options::new()).unwrap_err()
}
