//! Runs a kernel on cranelift-interpreter, which knows the opcodes. This is its host: address
//! spaces, intrinsics, barriers and subgroups. It shares no expansion with the compiler.
//!
//! Work-items run one after another until they must meet. Where the lanes of a subgroup wait at
//! different exchanges, the one that comes first in the function's text goes first.

mod intrinsics;
mod item;
mod matrices;
mod memory;
mod opcodes;
mod texture;
mod values;

pub(crate) use texture::texel;
pub use texture::{TEXTURE_LAYERS, TEXTURE_LEVELS, TEXTURE_SIZE};
pub use values::bits_of;

use crate::{Failure, Launch};
use cranelift_codegen::ir::Inst;
use genlift_dialect::{Intrinsic, Kernel, Program};
use item::{Item, Position};
use memory::Memory;

/// How many instructions a dispatch may take.
const BUDGET: u64 = 20_000_000;

/// Runs the first kernel of `program` with subgroups of `lanes`, and gives the buffers as it leaves
/// them. The kernel must call no library routine.
pub fn interpret(program: &Program, launch: &Launch, lanes: u32) -> Result<Vec<Vec<u8>>, Failure> {
    let kernel = program.kernels.first().ok_or("the program has no kernel")?;
    let mut memory = Memory::new(program, kernel, launch);
    let mut budget = BUDGET;
    for group in 0..launch.items / launch.group_size {
        memory.start_group();
        let start = |local| Item::new(kernel, &memory, launch, Position { group, local, lanes });
        let mut items = (0..launch.group_size).map(start).collect::<Result<Vec<_>, _>>()?;
        loop {
            for subgroup in items.chunks_mut(lanes as usize) {
                run_to_barrier(kernel, subgroup, &mut memory, &mut budget)?;
            }
            if items.iter().any(|item| item.place() != items[0].place()) {
                return Err("only some of a group's work-items reach a barrier".into());
            }
            if items[0].next.is_none() {
                break;
            }
            items.iter_mut().for_each(|item| item.finish_instruction(&[]));
        }
    }
    Ok(memory.into_buffers())
}

fn run_to_barrier(
    kernel: &Kernel,
    subgroup: &mut [Item<'_>],
    memory: &mut Memory<'_>,
    budget: &mut u64,
) -> Result<(), Failure> {
    let exchange_at = |inst: Inst| match kernel.body.intrinsic(inst) {
        Some(call @ (Intrinsic::Subgroup(_) | Intrinsic::Matrix(_))) => Some((inst, call)),
        _ => None,
    };
    loop {
        subgroup.iter_mut().try_for_each(|item| item.run(memory, budget))?;
        if subgroup
            .iter()
            .all(|item| matches!(item.next_intrinsic(), None | Some(Intrinsic::Barrier)))
        {
            return Ok(());
        }
        let layout = &kernel.body.func.layout;
        let mut waited_at =
            layout.blocks().flat_map(|block| layout.block_insts(block)).filter_map(exchange_at);
        match waited_at.find(|&(inst, _)| subgroup.iter().any(|item| item.next == Some(inst))) {
            Some((inst, Intrinsic::Subgroup(op))) => intrinsics::exchange(op, inst, subgroup)?,
            Some((inst, Intrinsic::Matrix(op))) => matrices::execute(op, inst, subgroup, memory)?,
            _ => {}
        }
    }
}
