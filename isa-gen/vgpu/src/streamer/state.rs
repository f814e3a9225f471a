//! What commands set for the dispatches after them.

use super::command::{Dwords, Field, Opcode};
use crate::object::PAGE_BYTES;

const LARGE_REGISTERS: Field = Field::bit(1, 15);
const SETS_LARGE_REGISTERS: Field = Field::bit(1, 31);
const POOL_PAGES: Field = Field(3, 12, 31);
const SCRATCH_SURFACE: Field = Field(1, 10, 31);
const BINDLESS_SCRATCH_SURFACE: Field = Field(4, 10, 31);
const SCRATCH_LOGARITHM: Field = Field(1, 0, 3);
const SCRATCH_UNIT: u32 = 1024;
const LOADED_START: Field = Field::dword(3);

#[derive(Default)]
pub struct State {
    pub general: u64,
    pub surfaces: u64,
    pub dynamic: u64,
    pub indirect: u64,
    pub instructions: u64,
    pub bindless_surfaces: u64,
    pub bindless_samplers: u64,
    pub binding_tables: Option<u64>,
    pub has_large_registers: bool,
    /// As the top of `r0.5` names it.
    pub scratch_surface: u32,
    pub bindless_scratch_surface: u32,
    /// Where it is no surface: its offset from `general`, and a thread's share.
    pub scratch: Option<(u64, u32)>,
    /// The offsets from `dynamic` of a media pipeline's payload and its descriptors.
    pub constants: u32,
    pub descriptors: u32,
}

impl State {
    pub fn update(&mut self, opcode: Opcode, command: Dwords) {
        match opcode {
            Opcode::BaseAddresses => {
                for (dword, base) in [
                    (1, &mut self.general),
                    (4, &mut self.surfaces),
                    (6, &mut self.dynamic),
                    (8, &mut self.indirect),
                    (10, &mut self.instructions),
                    (16, &mut self.bindless_surfaces),
                    (19, &mut self.bindless_samplers),
                ] {
                    if command.has(Field::bit(dword, 0)) {
                        *base = command.address(dword, PAGE_BYTES);
                    }
                }
            }
            Opcode::BindingTablePool => {
                self.binding_tables =
                    command.has(POOL_PAGES).then(|| command.address(1, PAGE_BYTES));
            }
            Opcode::ComputeMode if command.has(SETS_LARGE_REGISTERS) => {
                self.has_large_registers = command.has(LARGE_REGISTERS);
            }
            Opcode::ComputeFrontEnd => self.scratch_surface = command.offset(SCRATCH_SURFACE),
            Opcode::BindlessDispatch => {
                self.bindless_scratch_surface = command.offset(BINDLESS_SCRATCH_SURFACE);
            }
            Opcode::MediaFrontEnd => {
                let offset = command.address(1, SCRATCH_UNIT.into());
                let share = SCRATCH_UNIT << command.get(SCRATCH_LOGARITHM);
                self.scratch = (offset != 0).then_some((offset, share));
            }
            Opcode::MediaConstants => self.constants = command.get(LOADED_START),
            Opcode::MediaDescriptors => self.descriptors = command.get(LOADED_START),
            _ => {}
        }
    }
}
