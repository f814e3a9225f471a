//! Runs a kernel on cranelift-interpreter, which knows the opcodes. This is its host: address
//! spaces, intrinsics, barriers and subgroups. It shares no expansion with the compiler.
//!
//! Work-items run one after another until they must meet. Where the lanes of a subgroup wait at
//! different exchanges, the one that comes first in the function's text goes first. They also meet
//! at a call that leads to an exchange, and a callee's exchanges go before its caller's.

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
use genlift_dialect::{CallOp, Intrinsic, Kernel, Program};
use item::{Item, Position};
use memory::Memory;

/// How many instructions a dispatch may take.
const BUDGET: u64 = 20_000_000;

/// Runs the first kernel of `program` with subgroups of `lanes`, and gives the buffers as it leaves
/// them. The kernel must call no library routine.
pub fn interpret(program: &Program, launch: &Launch, lanes: u32) -> Result<Vec<Vec<u8>>, Failure> {
    let kernel = program.kernels.first().ok_or("the program has no kernel")?;
    let mut memory = Memory::new(program, kernel, launch);
    let (mut budget, meetings) = (BUDGET, Meetings::new(kernel));
    for group in 0..launch.items / launch.group_size {
        memory.start_group();
        let start = |local| Item::new(kernel, &memory, launch, Position { group, local, lanes });
        let mut items = (0..launch.group_size).map(start).collect::<Result<Vec<_>, _>>()?;
        loop {
            for subgroup in items.chunks_mut(lanes as usize) {
                run_to_barrier(&meetings, subgroup, &mut memory, &mut budget)?;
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

/// Where the lanes of a subgroup wait for each other.
struct Meetings {
    in_subroutine: Vec<bool>,
}

impl Meetings {
    fn new(kernel: &Kernel) -> Self {
        let mut this = Self { in_subroutine: vec![false; kernel.subroutines.len()] };
        for _ in 0..Kernel::MAX_CALL_DEPTH {
            let has_one = |it: &Kernel| it.calls().any(|(_, call)| this.include(call));
            this.in_subroutine = kernel.subroutines.iter().map(has_one).collect();
        }
        this
    }

    fn include(&self, call: Intrinsic) -> bool {
        match call {
            Intrinsic::Subroutine(CallOp::Call(index)) => self.in_subroutine[usize::from(index)],
            _ => matches!(call, Intrinsic::Subgroup(_) | Intrinsic::Matrix(_)),
        }
    }
}

fn run_to_barrier(
    meetings: &Meetings,
    subgroup: &mut [Item<'_>],
    memory: &mut Memory<'_>,
    budget: &mut u64,
) -> Result<(), Failure> {
    let stops = |call| call == Intrinsic::Barrier || meetings.include(call);
    loop {
        subgroup.iter_mut().try_for_each(|item| item.run(stops, memory, budget))?;
        let waits = |item: &&Item<'_>| item.next_intrinsic().is_some_and(|it| meetings.include(it));
        let Some(deepest) = subgroup.iter().filter(waits).max_by_key(|it| it.place().len()) else {
            return Ok(());
        };
        let (function, mut place) = (deepest.kernel, deepest.place());
        let places: Vec<_> = subgroup.iter().map(Item::place).collect();
        let first = function.calls().filter(|&(_, call)| meetings.include(call)).find(|it| {
            place.pop();
            place.push(it.0);
            places.contains(&place)
        });
        match first {
            Some((inst, Intrinsic::Subgroup(op))) => {
                intrinsics::exchange(op, inst, &place, subgroup)?
            }
            Some((inst, Intrinsic::Matrix(op))) => matrices::execute(op, inst, subgroup, memory)?,
            Some((inst, _)) => {
                let mut callers = subgroup.iter_mut().filter(|item| item.place() == place);
                callers.try_for_each(|item| item.execute(inst, memory))?;
            }
            None => {}
        }
    }
}
