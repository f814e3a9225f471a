//! The bindless dispatcher's rules.

use genlift_asm::message::{FenceScope, Flush};
use genlift_asm::{Arf, Sfid};
use genlift_emu::{Rays, Rule};

use super::*;

const STACKS: u32 = 32;
const HOT_ZONES: usize = 16 * (STACKS * Rays::SUBSLICE_IDS) as usize;
const HEADER: u8 = 20;
const DATA: u8 = 24;

fn ud(number: u8) -> Operand {
    Target::Dg2.grf(number, Type::UD)
}

fn fence() -> Vec<Inst> {
    let fence = Message::Fence { unit: Sfid::Ugm, scope: FenceScope::Local, flush: Flush::None };
    vec![message(1, fence, Some(30), 0, None).unmasked()]
}

/// A message whose header starts with `first`, and whose lanes all name the null record.
fn hand_on(kind: Message, first: Operand) -> Vec<Inst> {
    let mut insts = vec![
        Inst::mov(8, ud(HEADER), Operand::ud(0)).unmasked(),
        Inst::mov(2, ud(HEADER), first).unmasked(),
        Inst::mov(8, ud(HEADER + 1), ud(1)).unmasked(),
    ];
    if kind == Message::TraceRay {
        insts.push(Inst::mov(8, ud(DATA), Target::Dg2.grf(1, Type::UW)));
        insts.push(Inst::binary(Alu::Shl, 8, ud(DATA), ud(DATA), Operand::ud(16)));
    } else {
        for (register, half) in [(DATA, 0), (DATA, 1), (DATA + 1, 0), (DATA + 1, 1)] {
            let local_pointer = ud(2).at(2 + half).stride(0);
            insts.push(Inst::mov(4, ud(register).at(half).stride(2), local_pointer).unmasked());
        }
    }
    insts.push(message(8, kind, None, HEADER, Some(DATA)));
    insts
}

fn release() -> Vec<Inst> {
    hand_on(Message::BindlessSpawn, Operand::ud(1))
}

fn spawn() -> Vec<Inst> {
    hand_on(Message::BindlessSpawn, ud(2))
}

fn trace() -> Vec<Inst> {
    hand_on(Message::TraceRay, ud(2))
}

/// Stores 1 in the dword of binding 0 that has the number of the thread's subslice.
fn mark_subslice() -> Vec<Inst> {
    vec![
        Inst::mov(1, ud(OFFSET), Operand::arf(Arf::State, 0, Type::UD)).unmasked(),
        Inst::binary(Alu::Shr, 8, ud(LANE), ud(OFFSET).stride(0), Operand::ud(7)),
        Inst::mov(8, ud(OUT), Operand::ud(1)),
        send(8, buffer(LscOp::Store(1)), None, LANE, Some(OUT)),
    ]
}

/// Runs `generation` for `size` rays, whose frames are at `frame` of 64 bytes of stack. Every ray
/// that is handed on misses, finds a null record, and comes to `handler`.
fn pipeline(
    generation: &[Vec<Inst>],
    handler: &[Vec<Inst>],
    size: [u32; 3],
    frame: u8,
) -> Result<(Vec<u8>, Stats), Box<Fault>> {
    let mut zebin = Zebin::new(Product::DG2);
    for (name, parts) in [("generation", generation), ("handler", handler)] {
        let end = vec![
            Inst::mov(8, d(127), d(0)).unmasked(),
            message(8, Message::EndOfThread, None, 127, None).unmasked(),
        ];
        let mut kernel = Kernel::new(name, 8, Vec::new());
        let insts = serialized(&[parts.concat(), end].concat());
        assemble(Target::Dg2, &insts, &mut kernel.code, &mut Vec::new()).unwrap();
        kernel.binding_table.push(BindingTableEntry { bti: 0, arg: 0 });
        zebin.kernels.push(kernel);
    }
    let mut device = Device::new(Options::new().budget(10_000));
    let program = device.load(&zebin).unwrap();
    let records = program.shader_records();
    let table =
        device.upload([records[0], 0, 0, 0, 0].map(u64::to_le_bytes).as_flattened()).unwrap();
    let memory = device.alloc(21 * HOT_ZONES).unwrap();
    let (zones, stacks) = device.bytes_mut(memory).unwrap().split_at_mut(HOT_ZONES);
    zones.chunks_mut(16).for_each(|zone| zone[0] = frame);
    for stack in stacks.chunks_mut(256) {
        stack[112..120].copy_from_slice(&(table.address() + 32).to_le_bytes());
    }
    let mut globals = [0; 16];
    globals[..7].copy_from_slice(&[
        memory.address() + HOT_ZONES as u64,
        records[1],
        u64::from(STACKS) << 32 | 4,
        2,
        0,
        0,
        1,
    ]);
    let globals = device.upload(globals.map(u64::to_le_bytes).as_flattened()).unwrap();
    let out = device.alloc(4 * Rays::SUBSLICE_IDS as usize).unwrap();
    match device.trace_rays(
        &program,
        Rays::new(size, globals, table.address()),
        &[Arg::Buffer(out)],
        &mut |_| {},
    ) {
        Ok(report) => Ok((device.bytes(out).unwrap().to_vec(), report.stats)),
        Err(Error::Fault(fault)) => Err(fault),
        Err(error) => panic!("{error}"),
    }
}

fn broken_rule(generation: &[Vec<Inst>], frame: u8) -> Rule {
    pipeline(generation, &[fence(), release()], [8, 1, 1], frame).unwrap_err().rule
}

#[test]
fn rays_spread_over_subslices_and_reuse_their_stacks() {
    for first in [spawn(), trace()] {
        let handler = [mark_subslice(), fence(), release()];
        let (marks, _) = pipeline(&[fence(), first], &handler, [100, 3, 2], 48).unwrap();
        assert_eq!(marks.iter().filter(|&&mark| mark == 1).count(), 4);
    }
}

#[test]
fn lanes_are_regrouped_between_stages() {
    // Sixteen threads of one lane leave four rays in each subslice. A thread sends three messages.
    let (_, stats) = pipeline(&[fence(), spawn()], &[fence(), release()], [1, 16, 1], 0).unwrap();
    assert_eq!(stats.sends, 3 * (16 + 4));
}

#[test]
fn a_stack_id_is_handed_on_exactly_once() {
    for (generation, complaint) in [
        (vec![], "is leaked"),
        (vec![fence(), release(), release()], "is released twice"),
        (vec![fence(), release(), spawn()], "after its release"),
        (vec![fence(), trace(), release()], "handed on already"),
    ] {
        let rule = broken_rule(&generation, 0);
        assert!(matches!(rule, Rule::StackId(_, found) if found.contains(complaint)), "{rule}");
    }
}

#[test]
fn a_frame_past_the_stack_overflows() {
    for first in [spawn(), trace()] {
        assert_eq!(broken_rule(&[fence(), first], 49), Rule::StackOverflow(64));
    }
}

#[test]
fn a_store_past_the_stack_overflows() {
    // The first ray has the very last stack, and its neighbour below is nobody's.
    let store = |stacks_from_end: u32| {
        let offset = 20 * HOT_ZONES as u32 - 64 * stacks_from_end;
        let flat = |op| Message::Lsc(Lsc::global(op, DataSize::D32));
        vec![
            Inst::mov(2, ud(HEADER), ud(2)).unmasked(),
            message(1, flat(LscOp::Load(2)), Some(DATA), HEADER, None).unmasked(),
            Inst::binary(Alu::Add, 1, ud(HEADER), ud(DATA).stride(0), Operand::ud(offset))
                .unmasked(),
            Inst::mov(1, ud(HEADER).at(1), ud(DATA + 1).stride(0)).unmasked(),
            message(1, flat(LscOp::Store(1)), None, HEADER, Some(DATA)).unmasked(),
        ]
    };
    let end = [fence(), release()].concat();
    assert!(pipeline(&[store(1), end.clone()], &[], [8, 1, 1], 0).is_ok());
    for stacks_from_end in [0, 2] {
        assert_eq!(broken_rule(&[store(stacks_from_end), end.clone()], 0), Rule::StackOverflow(64));
    }
}

#[test]
fn a_fence_follows_the_last_write() {
    for first in [spawn(), trace(), release()] {
        assert_eq!(broken_rule(std::slice::from_ref(&first), 0), Rule::MissingFence);
        assert_eq!(broken_rule(&[fence(), mark_subslice(), first], 0), Rule::MissingFence);
    }
}

#[test]
fn a_ray_that_never_ends_spends_its_budget() {
    let again = [fence(), trace()];
    assert_eq!(pipeline(&again, &again, [8, 1, 1], 0).unwrap_err().rule, Rule::Budget(10_000));
}
