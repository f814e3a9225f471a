//! A message's payloads and response, as places in the registers.

use genlift_asm::Descriptor;
use genlift_asm::message::Lengths;

use crate::Rule;
use crate::lanes::{MAX_LANES, lanes};
use crate::memory::Datum;
use crate::registers::{Place, Registers};

/// A message being served. Its two payloads read as one.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub src0: u16,
    pub src1: u16,
    pub dst: u16,
    pub lengths: Lengths,
    pub register_bytes: u16,
    pub ex_desc: Descriptor,
    /// An extended descriptor in `a0` holds a length too, and so a surface's offset higher up.
    pub shares_ex_desc: bool,
    pub exec_size: u8,
    pub enabled: u32,
}

/// A dword for each lane.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub values: [u32; MAX_LANES],
    /// The lanes in which it is undefined.
    pub undefined: u32,
}

impl Request {
    /// Where `bytes` at `offset` in the payloads are, if they are all in one of them.
    #[inline]
    pub fn locate(&self, offset: u16, bytes: u16) -> Option<u16> {
        match offset.checked_sub(self.src0_bytes()) {
            None => (offset + bytes <= self.src0_bytes()).then_some(self.src0 + offset),
            Some(offset) => (offset + bytes <= u16::from(self.lengths.src1) * self.register_bytes)
                .then_some(self.src1 + offset),
        }
    }

    /// The enabled lanes' dwords from `offset` in the payloads on.
    #[inline]
    pub fn row(&self, registers: &Registers, offset: u16) -> Row {
        let count = usize::from(self.exec_size);
        if let Some(at) = self.locate(offset, 4 * count as u16)
            && registers.is_defined(&Place::row(at, 4, count), self.enabled)
        {
            return Row { values: registers.dwords(at), undefined: 0 };
        }
        let mut row = Row::default();
        for lane in lanes(self.enabled) {
            let datum = self.read(registers, offset + 4 * lane as u16, 4);
            row.values[lane as usize] = datum.bits as u32;
            row.undefined |= u32::from(datum.undefined != 0) << lane;
        }
        row
    }

    /// Writes the enabled lanes, as far as the response reaches.
    #[inline]
    pub fn respond_with_row(&self, registers: &mut Registers, offset: u16, row: &Row) {
        let room = self.response_bytes().saturating_sub(offset) / 4;
        let enabled = self.enabled & !u32::MAX.unbounded_shl(room.into());
        if enabled != 0 {
            registers.write_dwords(self.dst + offset, enabled, &row.values);
        }
        for lane in lanes(enabled & row.undefined) {
            registers.mark(self.dst + offset + 4 * lane as u16, 0xF, 0xF);
        }
    }

    /// The room that a dword for each lane takes.
    pub fn row_bytes(&self) -> u16 {
        (4 * u16::from(self.exec_size)).max(self.register_bytes)
    }

    /// The size of the first payload.
    pub fn src0_bytes(&self) -> u16 {
        u16::from(self.lengths.src0) * self.register_bytes
    }

    /// Bytes past the end of the payloads read as zero.
    #[inline]
    pub fn read(&self, registers: &Registers, offset: u16, size: u8) -> Datum {
        match offset.checked_sub(self.src0_bytes()) {
            None => registers.read(self.src0 + offset, size),
            Some(offset) if offset < u16::from(self.lengths.src1) * self.register_bytes => {
                registers.read(self.src1 + offset, size)
            }
            Some(_) => Datum::default(),
        }
    }

    #[inline]
    pub fn defined(
        &self,
        registers: &Registers,
        offset: u16,
        size: u8,
        usage: &'static str,
    ) -> Result<u64, Rule> {
        let datum = self.read(registers, offset, size);
        if datum.undefined == 0 { Ok(datum.bits) } else { Err(Rule::Undefined(usage)) }
    }

    pub fn response_bytes(&self) -> u16 {
        u16::from(self.lengths.response) * self.register_bytes
    }

    /// Bytes past the end of the response are dropped.
    #[inline]
    pub fn respond(&self, registers: &mut Registers, offset: u16, size: u8, datum: Datum) {
        if offset < self.response_bytes() {
            registers.write(self.dst + offset, size, datum);
        }
    }

    /// Answers with zeros in each lane.
    pub fn clear(&self, registers: &mut Registers) {
        for row in (0..self.response_bytes()).step_by(4 * usize::from(self.exec_size.max(8))) {
            for lane in lanes(self.enabled) {
                self.respond(registers, row + 4 * lane as u16, 4, Datum::default());
            }
        }
    }

    /// Leaves the response undefined.
    pub fn spoil(&self, registers: &mut Registers) {
        for at in (0..self.response_bytes()).step_by(4) {
            registers.mark(self.dst + at, 0xF, 0xF);
        }
    }
}
