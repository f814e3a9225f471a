//! The command streamer, which executes batches.

mod command;
mod dispatch;
mod kernels;
mod registers;
mod state;
#[cfg(test)]
mod tests;
mod transfer;

use genlift_emu::{Memory, Rule};

use crate::settings::Settings;
use command::{Dwords, Field, Opcode};
pub use kernels::Kernels;
use registers::{PREDICATE_RESULT, PREDICATE_SOURCES, Registers, SECOND_PREDICATE_RESULT};
use state::State;
pub use transfer::{halves, store};

/// A batch that executes more is taken to loop for ever.
const MAX_COMMANDS: u32 = 1 << 22;
/// How many batches may wait for the one that they called.
const MAX_NESTING: usize = 2;

const PREDICATE_MODE: Field = Field(0, 0, 3);
const COMPARISON: Field = Field(0, 0, 1);
const COMBINATION: Field = Field(0, 3, 4);
const LOADING: Field = Field(0, 6, 7);
const START_IS_PREDICATED: Field = Field::bit(0, 15);
const IS_CALL: Field = Field::bit(0, 22);
const WAIT_CONDITION: Field = Field(0, 12, 14);
const WAITS_ON_REGISTER: Field = Field::bit(0, 16);
const WAIT_VALUE: Field = Field::dword(1);

/// Why a context was stopped.
#[derive(Debug, thiserror::Error)]
pub enum Hang {
    #[error(transparent)]
    Kernel(#[from] genlift_emu::Error),
    #[error("a command makes a {0}; only what its submission lists is mapped")]
    Memory(#[from] Rule),
    #[error("the batch has {name} (header {header:#010x}), which the virtual GPU lacks")]
    Unknown { name: String, header: u32 },
    #[error("the batch has {0}, which the virtual GPU lacks")]
    Lacks(String),
    #[error("a batch has waited {seconds} s for the memory at {address:#x} to change")]
    Semaphore { address: u64, seconds: u64 },
    #[error("a batch has not ended after {MAX_COMMANDS} commands")]
    Endless,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    Ended,
    /// For the memory at `address` to change.
    Waiting {
        address: u64,
        has_moved: bool,
    },
}

#[derive(Default)]
pub struct Streamer {
    /// The next command, and under it those that calls return to. It is empty between batches.
    places: Vec<u64>,
    /// `MI_SET_PREDICATE` is in force, and has turned commands off.
    is_predicated: bool,
    is_skipping: bool,
    registers: Registers,
    state: State,
}

impl Streamer {
    /// Starts the batch at `start`, or goes on with it. With no `kernels`, nothing is dispatched or
    /// waited for.
    pub fn run(
        &mut self,
        start: u64,
        memory: &Memory,
        settings: &Settings,
        mut kernels: Option<&mut Kernels>,
    ) -> Result<Progress, Hang> {
        if self.places.is_empty() {
            (self.places, self.is_predicated, self.is_skipping) = (vec![start], false, false);
        }
        let mut dwords = Vec::new();
        for executed in 0..MAX_COMMANDS {
            let Some(place) = self.places.last_mut() else { return Ok(Progress::Ended) };
            let opcode = command::fetch(memory, *place, &mut dwords)?;
            let command = Dwords(&dwords);
            if opcode == Opcode::SemaphoreWait && !self.is_skipping && kernels.is_some() {
                let address = command.address(2, 4);
                if !may_pass(command, address, memory)? {
                    return Ok(Progress::Waiting { address, has_moved: executed > 0 });
                }
            }
            *place = place.wrapping_add(4 * dwords.len() as u64);
            match opcode {
                Opcode::SetPredicate => {
                    (self.is_predicated, self.is_skipping) =
                        (command.has(PREDICATE_MODE), self.skips(command));
                }
                _ if self.is_skipping => {}
                Opcode::GpgpuWalker | Opcode::ComputeWalker => {
                    self.dispatch(opcode, command, memory, settings, kernels.as_deref_mut())?;
                }
                Opcode::Predicate => self.predicate(command),
                Opcode::BatchStart => self.jump(command)?,
                Opcode::BatchEnd => drop(self.places.pop()),
                Opcode::Math => self.registers.compute(command.from(1).0)?,
                _ => {
                    self.state.update(opcode, command);
                    self.transfer(opcode, command, memory)?;
                }
            }
        }
        Err(Hang::Endless)
    }

    /// Has what is left of a lost batch write that it has ended, as far as it can.
    pub fn abandon(&mut self, start: u64, memory: &Memory, settings: &Settings) {
        self.run(start, memory, settings, None).ok();
        self.places.clear();
    }

    fn is_set(&self, result: u32) -> bool {
        self.registers.get(result) & 1 == 1
    }

    fn skips(&self, command: Dwords) -> bool {
        match command.get(PREDICATE_MODE) {
            1 => !self.is_set(SECOND_PREDICATE_RESULT),
            2 => self.is_set(SECOND_PREDICATE_RESULT),
            3 => !self.is_set(PREDICATE_RESULT),
            4 => self.is_set(PREDICATE_RESULT),
            mode => mode == 15,
        }
    }

    fn predicate(&mut self, command: Dwords) {
        let [a, b] = PREDICATE_SOURCES.map(|source| self.registers.get_qword(source));
        let compared = [true, false, a == b, a == b][command.get(COMPARISON) as usize];
        let old = self.is_set(PREDICATE_RESULT);
        let loaded = [old, old, compared, !compared][command.get(LOADING) as usize];
        let new = [loaded, old & loaded, old | loaded, old ^ loaded];
        self.registers.set(PREDICATE_RESULT, new[command.get(COMBINATION) as usize].into());
    }

    fn jump(&mut self, command: Dwords) -> Result<(), Hang> {
        // Under `MI_SET_PREDICATE`, that alone decides.
        let is_taken = self.is_predicated || self.is_set(SECOND_PREDICATE_RESULT);
        if command.has(START_IS_PREDICATED) && !is_taken {
            return Ok(());
        } else if !command.has(IS_CALL) {
            self.places.pop();
        } else if self.places.len() > MAX_NESTING {
            return Err(Hang::Lacks(format!("calls nested over {MAX_NESTING} deep")));
        }
        self.places.push(command.address(1, 4));
        Ok(())
    }
}

fn may_pass(wait: Dwords, address: u64, memory: &Memory) -> Result<bool, Hang> {
    // Registers are polled for the end of an invalidation, which takes no time here.
    if wait.has(WAITS_ON_REGISTER) {
        return Ok(true);
    }
    let ([found], wanted) = (memory.dwords(address)?, wait.get(WAIT_VALUE));
    std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
    Ok(match wait.get(WAIT_CONDITION) {
        0 => found > wanted,
        1 => found >= wanted,
        2 => found < wanted,
        3 => found <= wanted,
        4 => found == wanted,
        _ => found != wanted,
    })
}
