//! Loads and stores of a cooperative matrix, as messages that each move a rectangle.

use super::lanes::{Subgroup, integer};
use super::layout::{Layout, Point};
use super::transfers::Place;
use crate::editor::{Build, Types, Values};
use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::I32;
use genlift_dialect::{Intrinsic, MatrixOp, MatrixOrder, Rectangle, RectangleKind, Space};

const SURFACE_ALIGNMENT: i64 = 64;
const PITCH_ALIGNMENT: u64 = 8;
const MAX_PITCH: u64 = 1 << 24;
const MAX_ROW_BYTES: u32 = 64;
const MAX_ROWS: u32 = 32;
const MAX_STORED_ROWS: u32 = 8;
const MAX_TRANSPOSED_COLUMNS: u32 = 8;

/// The memory around a matrix.
struct Surface {
    /// The address, and the width, the height and the pitch, each less one.
    description: [Value; 4],
    /// The matrix's first line, and its first byte in that.
    start: [Value; 2],
}

struct Piece {
    rectangle: Rectangle,
    /// Its first line, and its first byte in that.
    corner: Point,
    /// Of units.
    rows: u32,
}

/// The rectangles that are a matrix's stream of units, in order.
fn pieces(place: &Place, layout: Layout, stores: bool) -> Option<Vec<Piece>> {
    use RectangleKind::*;
    let ([rows, width], unit_bytes) = (layout.strip, layout.unit_bytes());
    let is_upright = place.transfer.order != MatrixOrder::Columns;
    let (kind, most_rows) = match (place.has_whole_units(layout), is_upright) {
        (true, true) if stores => (Store, MAX_STORED_ROWS),
        (true, true) => (Load, MAX_ROWS),
        _ if stores || unit_bytes != 4 => return None,
        (false, true) => (LoadInterleaved, MAX_ROWS / layout.unit[0]),
        (true, false) => (LoadTransposed, MAX_TRANSPOSED_COLUMNS),
        (false, false) => return None,
    };
    if unit_bytes > 4 || !(most_rows * width * unit_bytes).is_multiple_of(4 * layout.lanes) {
        return None;
    }
    let firsts = (0..layout.strips).flat_map(|strip| {
        (0..rows).step_by(most_rows as usize).map(move |row| [row, strip * width])
    });
    let piece = |[row, column]: Point| {
        let count = most_rows.min(rows - row);
        let (bytes, across, down) = match kind {
            LoadInterleaved => (layout.element_bytes, width, count * layout.unit[0]),
            LoadTransposed => (4, count, width),
            _ => (4, width * unit_bytes / 4, count),
        };
        let rectangle = Rectangle::new(kind, bytes as u8, [across as u8, down as u8, 1]);
        let [line, element] =
            place.in_memory(layout, [row * layout.unit[0], column * layout.unit[1]]);
        rectangle.exists().then_some(Piece {
            rectangle,
            corner: [line, element * layout.element_bytes],
            rows: count,
        })
    };
    firsts.map(piece).collect()
}

impl Subgroup<'_, '_> {
    fn has_rectangles_for(&self, place: &Place) -> bool {
        let access = place.transfer.access;
        self.capabilities.rectangles
            && place.transfer.is_pitched
            && access.space == Space::Global
            && !access.volatile
            && self
                .e
                .bits_of(place.stride)
                .is_none_or(|it| (1..=MAX_PITCH).contains(&it) && it % PITCH_ALIGNMENT == 0)
    }

    /// The matrix has so many lines of so many bytes.
    fn surface(&self, place: &Place, [lines, bytes]: Point) -> Surface {
        let (e, each) = (self.e, i64::from(place.transfer.matrix.element_bytes));
        let describe = |address, width, height| {
            [address, e.offset(width, -1), e.offset(height, -1), e.offset(place.stride, -1)]
        };
        if let Some([[line, element], [height, width]]) = place.bounds {
            let description = describe(place.address, e.imul(width, each), height);
            return Surface { description, start: [line, e.imul(element, each)] };
        }
        let address = e.and(place.address, -SURFACE_ALIGNMENT);
        let skipped = e.and(e.resize(I32, place.address), SURFACE_ALIGNMENT - 1);
        let width = e.number(I32, SURFACE_ALIGNMENT + i64::from(bytes.next_multiple_of(4)));
        let description = describe(address, width, e.number(I32, lines.into()));
        Surface { description, start: [e.number(I32, 0), skipped] }
    }

    fn surface_of_matrix(&self, place: &Place, layout: Layout) -> Surface {
        let matrix = place.transfer.matrix;
        let last =
            place.in_memory(layout, [matrix.rows, matrix.columns].map(|it| u32::from(it) - 1));
        self.surface(place, [last[0] + 1, (last[1] + 1) * layout.element_bytes])
    }

    fn send(
        &self,
        surface: &Surface,
        rectangle: Rectangle,
        [line, byte]: Point,
        stored: &[Value],
    ) -> Values {
        let (e, shift) = (self.e, rectangle.element_bytes.ilog2());
        let column = e.offset(e.sshr(surface.start[1], i64::from(shift)), (byte >> shift).into());
        let corner = [column, e.offset(surface.start[0], line.into())];
        let values = (rectangle.registers() * Rectangle::REGISTER_BYTES).div_ceil(4 * self.lanes);
        let results = Types::from_elem(I32, if stored.is_empty() { values as usize } else { 0 });
        let args = [&surface.description[..], &corner, stored].concat();
        e.call(Intrinsic::Matrix(MatrixOp::Rectangle(rectangle)), &args, &results)
    }

    /// The units, if rectangles can load them.
    pub fn load_rectangles(&mut self, place: &Place, layout: Layout) -> Option<Values> {
        let pieces = self.has_rectangles_for(place).then(|| pieces(place, layout, false))??;
        let (surface, mut units) = (self.surface_of_matrix(place, layout), Values::new());
        for Piece { rectangle, corner, rows } in pieces {
            let dwords = self.send(&surface, rectangle, corner, &[]);
            let parts = self.slice(&dwords, integer(layout.unit_bytes()), self.lanes);
            units.extend(parts.into_iter().take((rows * layout.strip[1] / self.lanes) as usize));
        }
        Some(units)
    }

    pub fn store_rectangles(&mut self, place: &Place, layout: Layout) -> Option<()> {
        let pieces = self.has_rectangles_for(place).then(|| pieces(place, layout, true))??;
        let (surface, units) =
            (self.surface_of_matrix(place, layout), self.pack(layout, &place.stored));
        let mut units = &units[..];
        for Piece { rectangle, corner, rows } in pieces {
            let (own, rest) = units.split_at((rows * layout.strip[1] / self.lanes) as usize);
            let dwords = self.join(own);
            self.send(&surface, rectangle, corner, &dwords);
            units = rest;
        }
        Some(())
    }

    /// A target without rectangles ignores the hint.
    pub fn prefetch(&self, place: &Place) {
        let matrix = place.transfer.matrix;
        let (lines, elements) = match place.transfer.order {
            MatrixOrder::Columns => (matrix.columns, matrix.rows),
            _ => (matrix.rows, matrix.columns),
        };
        let (lines, bytes) =
            (u32::from(lines), u32::from(elements) * u32::from(matrix.element_bytes));
        if !self.has_rectangles_for(place) {
            return;
        }
        let surface = self.surface(place, [lines, bytes]);
        for line in (0..lines).step_by(MAX_ROWS as usize) {
            for byte in (0..bytes).step_by(MAX_ROW_BYTES as usize) {
                let size =
                    [MAX_ROW_BYTES.min(bytes - byte).div_ceil(4), MAX_ROWS.min(lines - line), 1];
                let rectangle = Rectangle::new(RectangleKind::Prefetch, 4, size.map(|it| it as u8));
                self.send(&surface, rectangle, [line, byte], &[]);
            }
        }
    }
}
