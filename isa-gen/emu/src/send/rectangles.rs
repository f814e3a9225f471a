//! Messages that move rectangles of global memory.

use genlift_asm::message::{Rectangle, RectangleHeader, RectangleOp};

use super::Request;
use super::space::Space;
use crate::Rule;
use crate::error::Outcome;
use crate::group::Group;
use crate::memory::Datum;
use crate::registers::Registers;
use crate::thread::Thread;

const ADDRESS_ALIGNMENT: u64 = 64;
const PITCH_ALIGNMENT: i64 = 8;
const MAX_SURFACE_SIZE: i64 = 1 << 24;
const MAX_ROW_BYTES: i64 = 64;

/// What a header says. Columns and widths count elements.
struct Header {
    address: u64,
    /// In bytes.
    surface_width: i64,
    surface_height: i64,
    pitch: i64,
    column: i64,
    row: i64,
    width: i64,
    height: i64,
    count: i64,
}

impl Header {
    fn read(request: &Request, registers: &Registers, message: Rectangle) -> Result<Self, Rule> {
        use RectangleHeader::*;
        let field = |field: RectangleHeader| {
            let bits = request.defined(registers, 4 * field as u16, 4, "a rectangle's header")?;
            Ok::<_, Rule>(bits as u32)
        };
        let size = |name| field(name).map(|bits| i64::from(bits) + 1);
        let place =
            |name, offset: i16| field(name).map(|it| i64::from(it as i32) + i64::from(offset));
        let [width, height, count, _] = field(Shape)?.to_le_bytes().map(|it| i64::from(it) + 1);
        Ok(Self {
            address: u64::from(field(AddressHigh)?) << 32 | u64::from(field(AddressLow)?),
            surface_width: size(Width)?,
            surface_height: size(Height)?,
            pitch: size(Pitch)?,
            column: place(Column, message.offset[0])?,
            row: place(Row, message.offset[1])?,
            width,
            height,
            count,
        })
    }

    /// The limits that `SPV_INTEL_2d_block_io` states, less those on the least width and pitch,
    /// which IGC breaks to load a small matrix.
    fn broken_rule(&self, message: Rectangle) -> Option<&'static str> {
        let bytes = i64::from(message.element_bytes);
        let (widest, tallest, most) = match message.op {
            RectangleOp::Store => (MAX_ROW_BYTES, 8, 1),
            RectangleOp::LoadTransposed => (MAX_ROW_BYTES / 2, 32, 1),
            _ => (MAX_ROW_BYTES, 32, 4),
        };
        let rules = [
            (self.address.is_multiple_of(ADDRESS_ALIGNMENT), "an address that is a multiple of 64"),
            (
                self.surface_width.max(self.pitch) <= MAX_SURFACE_SIZE
                    && self.surface_width % bytes.max(4) == 0
                    && self.surface_height <= MAX_SURFACE_SIZE,
                "a surface of whole dwords, at most 16 MB wide, with at most 16M rows",
            ),
            (self.pitch % PITCH_ALIGNMENT == 0, "a pitch that is a multiple of 8"),
            (self.column * bytes % 4 == 0 && self.width * bytes % 4 == 0, "rows of whole dwords"),
            (
                self.width * self.count * bytes <= widest
                    && self.height <= tallest
                    && self.count <= most,
                "fewer rows or columns",
            ),
        ];
        rules.into_iter().find(|rule| !rule.0).map(|rule| rule.1)
    }
}

/// The elements that one rectangle takes in the registers, and the place of one among them.
fn layout(message: Rectangle, header: &Header, row: i64, column: i64) -> (i64, i64) {
    let padded = |size: i64| (size as u64).next_power_of_two() as i64;
    let (width, height) = (padded(header.width), header.height);
    match message.op {
        RectangleOp::LoadTransposed => {
            (header.width * padded(height), column * padded(height) + row)
        }
        RectangleOp::LoadInterleaved => {
            let rows = 4 / i64::from(message.element_bytes);
            let all = (height + rows - 1) / rows * rows * width;
            (all, (row / rows * width + column) * rows + row % rows)
        }
        _ => (width * height, row * width + column),
    }
}

impl Thread {
    pub(super) fn serve_rectangle(
        &mut self,
        group: &mut Group,
        request: &Request,
        message: Rectangle,
    ) -> Outcome {
        let header = Header::read(request, &self.registers, message)?;
        let refuse = |what: &str| Err(Rule::Message(format!("a rectangle needs {what}")).into());
        if let Some(rule) = header.broken_rule(message) {
            return refuse(rule);
        }
        if message.registers == 0 {
            return Ok(());
        }
        let (size, register) = (message.element_bytes, u64::from(request.register_bytes));
        let bytes = i64::from(size);
        let each = (layout(message, &header, 0, 0).0 * bytes).unsigned_abs().div_ceil(register);
        if each * header.count as u64 != message.registers.into() {
            return refuse(&format!("{} registers", each * header.count as u64));
        }
        for offset in (0..request.response_bytes()).step_by(4) {
            request.respond(&mut self.registers, offset, 4, Datum::default());
        }
        let columns = header.width * header.count;
        for (row, column) in (0..header.height).flat_map(|y| (0..columns).map(move |x| (y, x))) {
            let (x, y) = ((header.column + column) * bytes, header.row + row);
            if !(0..header.surface_width).contains(&x) || !(0..header.surface_height).contains(&y) {
                continue;
            }
            let address = header.address.wrapping_add_signed(y * header.pitch + x);
            let within = layout(message, &header, row, column % header.width).1 * bytes;
            let offset = (column / header.width * (each * register) as i64 + within) as u16;
            group.check_reach(Space::Virtual, address)?;
            if message.op == RectangleOp::Store {
                let datum = request.read(&self.registers, request.src0_bytes() + offset, size);
                self.store(group, Space::Virtual, address, size, datum)?;
            } else {
                let datum = self.load(group, Space::Virtual, address, size)?;
                request.respond(&mut self.registers, offset, size, datum);
            }
        }
        Ok(())
    }
}
