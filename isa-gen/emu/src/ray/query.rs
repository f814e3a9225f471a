//! Ray queries: a thread has a stack for each lane, and waits while they are traced.

use genlift_asm::Facts;

use super::layout::{globals, stack};
use super::stack::{Globals, Hit, Stack};
use super::traversal::{Command, traverse};
use super::{Rays, SUBSLICE_SHIFT};
use crate::heap::Heap;
use crate::memory::{GARBAGE, Memory, Role};
use crate::registers::{self, Registers};
use crate::{Buffer, Error, Rule};

/// As Intel's driver lays them out, for eight levels.
const STACK_BYTES: u64 = 832;
const GLOBALS_BYTES: u64 = 4096;

/// The globals that Level Zero gives a kernel, with the stacks that lie below their base.
pub fn allocate_globals(heap: &mut Heap) -> Result<Buffer, Error> {
    let bytes = u64::from(Rays::SUBSLICE_IDS * stack::SYNCHRONOUS) * STACK_BYTES;
    let stacks = heap.alloc(bytes, Role::Internal)?;
    heap.bytes_mut(stacks)?.fill(GARBAGE);
    let buffer = heap.alloc(GLOBALS_BYTES, Role::Constant)?;
    let fields = heap.bytes_mut(buffer)?;
    let mut set = |at: usize, value: &[u8]| fields[at..at + value.len()].copy_from_slice(value);
    set(globals::MEMORY_BASE, &(stacks.address() + bytes).to_le_bytes());
    set(globals::STACKS_A_SUBSLICE, &stack::SYNCHRONOUS.to_le_bytes());
    set(globals::FLAGS, &globals::ACCEPTS_EQUAL.to_le_bytes());
    Ok(buffer)
}

/// The number of the stack of a thread's first lane, which follows from where the thread runs.
pub fn first_stack(facts: &Facts, file: &Registers) -> u32 {
    let state = file.read(registers::STATE, 4).bits as u32;
    let (subslice, thread) = if facts.xe2_encoding {
        (file.read(registers::MESSAGE, 1).bits as u32, state & 0x7f)
    } else {
        let eu = (state >> 7 & 1) << 3 | (state >> 8 & 1) << 2 | state >> 4 & 3;
        (state >> SUBSLICE_SHIFT & 0x1f, eu << 3 | state & 7)
    };
    subslice * stack::SYNCHRONOUS + (thread << 4)
}

/// Traces the ray on a stack. Gives the lane's response, which exists from Xe2 on.
pub fn trace(memory: &Memory, globals: &Globals, number: u32, word: u32) -> Result<u32, Rule> {
    let below = (u64::from(number) + 1) * globals.synchronous_stack_bytes();
    let stack = Stack { memory, globals, address: globals.base().wrapping_sub(below) };
    let candidate = traverse(stack, Command::of(word))?;
    let committed = stack.hit(stack::COMMITTED_HIT)?;
    let is_box = |hit: &Hit| u32::from(!hit.is_triangle());
    let status = if committed.is_valid() { 1 + is_box(&committed) } else { 0 };
    Ok(candidate.map_or(0, |it| 1 | is_box(&it) << 3) | status << 1)
}
