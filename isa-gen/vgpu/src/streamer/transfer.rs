//! The commands that move values among memory and registers.

use std::sync::atomic::Ordering::Release;

use genlift_emu::Memory;

use super::command::{Dwords, Field, Opcode};
use super::registers::{PREDICATE_RESULT, general};
use super::{Hang, Streamer};
use crate::clock;

const REGISTER: Field = Field::dword(1);
const DESTINATION_REGISTER: Field = Field::dword(2);
const STORE_IS_PREDICATED: Field = Field::bit(0, 21);

const POST_SYNC: Field = Field(1, 14, 15);
/// Its address is in a page of the kernel's, which no driver reads.
const IS_TO_STATUS_PAGE: Field = Field::bit(1, 21);
const WRITES_VALUE: u32 = 1;
const WRITES_DEPTH_COUNT: u32 = 2;
const WRITES_TIME: u32 = 3;

const ATOMIC_OPERATION: Field = Field(0, 8, 12);
const RETURNS_OLD: Field = Field::bit(0, 16);
const HAS_OPERAND: Field = Field::bit(0, 18);
const IS_WIDE: Field = Field::bit(0, 19);
const OPERAND_HALVES: [Field; 2] = [Field::dword(3), Field::dword(5)];
const RETURNED: u32 = general(4);

/// The first dword goes last, since that is the one that the host watches.
pub fn store(memory: &Memory, address: u64, dwords: &[u32]) -> Result<(), Hang> {
    for (index, &dword) in dwords.iter().enumerate().rev() {
        memory.words(address.wrapping_add(4 * index as u64))?[0].store(dword, Release);
    }
    Ok(())
}

pub fn halves(qword: u64) -> [u32; 2] {
    [qword as u32, (qword >> 32) as u32]
}

impl Streamer {
    pub(super) fn transfer(
        &mut self,
        opcode: Opcode,
        command: Dwords,
        memory: &Memory,
    ) -> Result<(), Hang> {
        let (register, address) = (command.get(REGISTER), |dword| command.address(dword, 4));
        match opcode {
            Opcode::StoreData => store(memory, address(1), command.from(3).0)?,
            Opcode::CopyMemory => store(memory, address(1), &memory.dwords::<1>(address(3))?)?,
            Opcode::LoadRegisterImmediate => {
                let (pairs, _) = command.from(1).0.as_chunks();
                pairs.iter().for_each(|&[register, value]| self.registers.set(register, value));
            }
            Opcode::LoadRegisterMemory => {
                self.registers.set(register, memory.dwords::<1>(address(2))?[0]);
            }
            Opcode::LoadRegisterRegister => {
                self.registers.set(command.get(DESTINATION_REGISTER), self.registers.get(register));
            }
            Opcode::StoreRegister
                if !command.has(STORE_IS_PREDICATED) || self.is_set(PREDICATE_RESULT) =>
            {
                store(memory, address(2), &[self.registers.get(register)])?;
            }
            Opcode::PipeControl if !command.has(IS_TO_STATUS_PAGE) => {
                let value = match command.get(POST_SYNC) {
                    WRITES_VALUE => command.qword(4),
                    WRITES_DEPTH_COUNT => 0,
                    WRITES_TIME => clock::ticks(),
                    _ => return Ok(()),
                };
                store(memory, address(2), &halves(value))?;
            }
            Opcode::Atomic => self.atomic(command, memory)?,
            _ => {}
        }
        Ok(())
    }

    /// Nothing else of the GPU's runs meanwhile.
    fn atomic(&mut self, command: Dwords, memory: &Memory) -> Result<(), Hang> {
        let (address, is_wide) = (command.address(1, 4), command.has(IS_WIDE));
        let old = match is_wide {
            true => Dwords(&memory.dwords::<2>(address)?).qword(0),
            false => memory.dwords::<1>(address)?[0].into(),
        };
        let operand = match command.has(HAS_OPERAND) {
            true => Dwords(&OPERAND_HALVES.map(|half| command.get(half))).qword(0),
            false => self.registers.get_qword(general(0)),
        };
        let new = match command.get(ATOMIC_OPERATION) {
            1 => old & operand,
            2 => old | operand,
            3 => old ^ operand,
            4 => operand,
            5 => old.wrapping_add(1),
            6 => old.wrapping_sub(1),
            7 => old.wrapping_add(operand),
            8 => old.wrapping_sub(operand),
            other => return Err(Hang::Lacks(format!("operation {other:#x} of MI_ATOMIC"))),
        };
        if command.has(RETURNS_OLD) {
            self.registers.set_qword(RETURNED, old);
        }
        store(memory, address, &halves(new)[..=usize::from(is_wide)])
    }
}
