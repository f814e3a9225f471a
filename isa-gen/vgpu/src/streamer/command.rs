//! Commands, as they lie in a batch.

use genlift_emu::Memory;

use super::Hang;

const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// Bits of a command or a state: a dword, and the lowest and highest bit in it.
#[derive(Clone, Copy)]
pub struct Field(pub usize, pub u32, pub u32);

impl Field {
    pub const fn bit(dword: usize, bit: u32) -> Self {
        Self(dword, bit, bit)
    }

    pub const fn dword(dword: usize) -> Self {
        Self(dword, 0, 31)
    }
}

/// What lies past the end reads as 0.
#[derive(Clone, Copy)]
pub struct Dwords<'a>(pub &'a [u32]);

impl Dwords<'_> {
    pub fn get(self, Field(dword, low, high): Field) -> u32 {
        self.0.get(dword).map_or(0, |bits| bits >> low & u32::MAX >> (31 - (high - low)))
    }

    pub fn has(self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// A field that holds the high bits of an offset.
    pub fn offset(self, field: Field) -> u32 {
        self.get(field) << field.1
    }

    pub fn qword(self, dword: usize) -> u64 {
        let [low, high] = [dword, dword + 1].map(|at| u64::from(self.get(Field::dword(at))));
        low | high << 32
    }

    /// An address that is a multiple of `alignment`, with other fields below it.
    pub fn address(self, dword: usize, alignment: u64) -> u64 {
        self.qword(dword) & ADDRESS_MASK & !(alignment - 1)
    }

    pub fn from(self, dword: usize) -> Self {
        Self(self.0.get(dword..).unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    /// It is about caches, preemption, debugging or drawing, none of which is modelled.
    NoEffect,
    SetPredicate,
    Predicate,
    BatchEnd,
    BatchStart,
    Math,
    SemaphoreWait,
    StoreData,
    LoadRegisterImmediate,
    LoadRegisterMemory,
    LoadRegisterRegister,
    StoreRegister,
    CopyMemory,
    Atomic,
    PipeControl,
    BaseAddresses,
    BindingTablePool,
    ComputeMode,
    MediaFrontEnd,
    MediaConstants,
    MediaDescriptors,
    GpgpuWalker,
    ComputeFrontEnd,
    BindlessDispatch,
    ComputeWalker,
}

const CLIENT: Field = Field(0, 29, 31);
const MI_CLIENT: u32 = 0;
const BLITTER_CLIENT: u32 = 2;
const MI_OPCODE: Field = Field(0, 23, 28);
const OPCODE: Field = Field(0, 16, 31);
const LENGTH: Field = Field(0, 0, 7);
const LONG_LENGTH: Field = Field(0, 0, 9);
/// A length counts from here.
const LENGTH_BIAS: u32 = 2;

/// The command that starts with `header` and its length in dwords, or else its name.
fn identify(header: u32) -> Result<(Opcode, u32), String> {
    use Opcode::*;
    let header = Dwords(std::slice::from_ref(&header));
    let length = header.get(LENGTH) + LENGTH_BIAS;
    Ok(match (header.get(CLIENT), header.get(MI_OPCODE), header.get(OPCODE)) {
        (MI_CLIENT, opcode, _) => match opcode {
            // NOOP, USER_INTERRUPT, ARB_CHECK, ARB_ON_OFF and MEM_FENCE.
            0x00 | 0x02 | 0x05 | 0x08 | 0x09 => (NoEffect, 1),
            0x01 => (SetPredicate, 1),
            0x0A => (BatchEnd, 1),
            0x0C => (Predicate, 1),
            0x1A => (Math, length),
            0x1C => (SemaphoreWait, length),
            0x20 => (StoreData, header.get(LONG_LENGTH) + LENGTH_BIAS),
            0x22 => (LoadRegisterImmediate, length),
            0x24 => (StoreRegister, length),
            0x29 => (LoadRegisterMemory, length),
            0x2A => (LoadRegisterRegister, length),
            0x2E => (CopyMemory, length),
            0x2F => (Atomic, length),
            0x31 => (BatchStart, length),
            0x26 => return Err("MI_FLUSH_DW".into()),
            0x28 => return Err("MI_REPORT_PERF_COUNT".into()),
            0x36 => return Err("MI_CONDITIONAL_BATCH_BUFFER_END".into()),
            other => return Err(format!("MI command {other:#x}")),
        },
        (BLITTER_CLIENT, ..) => return Err("a command of the blitter".into()),
        (.., opcode) => match opcode {
            0x6101 => (BaseAddresses, length),
            0x6105 => (ComputeMode, length),
            0x6106 => (BindlessDispatch, length),
            0x7000 => (MediaFrontEnd, length),
            0x7001 => (MediaConstants, length),
            0x7002 => (MediaDescriptors, length),
            0x7105 => (GpgpuWalker, length),
            0x7200 => (ComputeFrontEnd, length),
            0x7208 => (ComputeWalker, length),
            0x7919 => (BindingTablePool, length),
            0x7A00 => (PipeControl, length),
            // 3DSTATE_VF_STATISTICS and PIPELINE_SELECT.
            0x680B | 0x6904 => (NoEffect, 1),
            // STATE_PREFETCH, STATE_SIP, GPGPU_CSR_BASE_ADDRESS, the addresses of a
            // fence and of context data, MEDIA_STATE_FLUSH, and the state that only draws use.
            0x6003 | 0x6102 | 0x6104 | 0x6109 | 0x610B | 0x7004 | 0x7800..=0x79FF => {
                (NoEffect, length)
            }
            // RESOURCE_BARRIER. Each command has ended before the next starts.
            0xAC00 => (NoEffect, length),
            0x7B00 => return Err("3DPRIMITIVE, a draw".into()),
            other => return Err(format!("command {other:#x}")),
        },
    })
}

/// The command at `address`, whose dwords replace those in `dwords`.
pub fn fetch(memory: &Memory, address: u64, dwords: &mut Vec<u32>) -> Result<Opcode, Hang> {
    let [header] = memory.dwords(address)?;
    let (opcode, length) = identify(header).map_err(|name| Hang::Unknown { name, header })?;
    dwords.clear();
    for index in 0..u64::from(length) {
        dwords.extend(memory.dwords::<1>(address.wrapping_add(4 * index))?);
    }
    Ok(opcode)
}
