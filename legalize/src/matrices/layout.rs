//! Which lane holds which element of a cooperative matrix.
//!
//! Neighbouring elements form units, as the engine wants them packed. The grid of units is cut into
//! upright strips. The lanes take a strip's units row by row, and then the next strip's.

use genlift_dialect::{Capabilities, Matrix, MatrixRole};

/// The bytes of a row of A that one product takes.
const DEPTH_BYTES: u32 = 32;

/// A row and a column.
pub(super) type Point = [u32; 2];

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Layout {
    pub lanes: u32,
    pub element_bytes: u32,
    /// The rows and the columns of elements in a unit. At least one is 1.
    pub unit: Point,
    /// The rows and the columns of units in a strip.
    pub strip: Point,
    pub strips: u32,
}

/// The largest power of two that divides `count` and is at most `limit`.
fn common(count: u32, limit: u32) -> u32 {
    limit.min(1 << count.trailing_zeros())
}

impl Layout {
    /// `None` unless each strip gives every lane the same number of units.
    pub fn new(matrix: Matrix, lanes: u32, capabilities: Capabilities) -> Option<Self> {
        let element_bytes = u32::from(matrix.element_bytes);
        let columns = if capabilities.matrix_engine { capabilities.register_lanes } else { lanes };
        let (unit, widest) = match matrix.role {
            MatrixRole::A => {
                // One row is then a value of the narrowest thread.
                let bytes = element_bytes.max(DEPTH_BYTES / capabilities.register_lanes);
                ([1, bytes / element_bytes], DEPTH_BYTES / bytes)
            }
            MatrixRole::B => ([(4 / element_bytes).max(1), 1], columns),
            _ => ([1, 1], columns),
        };
        let size = [matrix.rows, matrix.columns].map(u32::from);
        let [rows, across] = [0, 1].map(|axis| size[axis] / unit[axis]);
        if [rows * unit[0], across * unit[1]] != size {
            return None;
        }
        let width = common(across, widest.min(lanes));
        let layout =
            Self { lanes, element_bytes, unit, strip: [rows, width], strips: across / width };
        (rows * width).is_multiple_of(lanes).then_some(layout)
    }

    pub fn unit_elements(self) -> u32 {
        self.unit[0] * self.unit[1]
    }

    pub fn unit_bytes(self) -> u32 {
        self.unit_elements() * self.element_bytes
    }

    /// The units of one strip that a lane has.
    pub fn strip_units(self) -> u32 {
        self.strip[0] * self.strip[1] / self.lanes
    }

    /// The elements that a lane has.
    pub fn length(self) -> u32 {
        self.strips * self.strip_units() * self.unit_elements()
    }

    /// How far each element of a lane is from the same element of lane 0.
    pub fn of_lane(self, lane: u32) -> Point {
        [lane / self.strip[1] * self.unit[0], lane % self.strip[1] * self.unit[1]]
    }

    /// Where an element of lane 0 is.
    pub fn of_element(self, index: u32) -> Point {
        let (unit, within) = (index / self.unit_elements(), index % self.unit_elements());
        let row = unit % self.strip_units() * (self.lanes / self.strip[1]);
        let column = unit / self.strip_units() * self.strip[1];
        [row * self.unit[0] + within % self.unit[0], column * self.unit[1] + within % self.unit[1]]
    }

    /// The place of an element in the stream of all lanes' elements.
    pub fn locate(self, [row, column]: Point) -> u32 {
        let within = row % self.unit[0] + column % self.unit[1];
        let ([rows, width], row, column) = (self.strip, row / self.unit[0], column / self.unit[1]);
        let unit = (column / width * rows + row) * width + column % width;
        (unit / self.lanes * self.unit_elements() + within) * self.lanes + unit % self.lanes
    }
}

#[test]
fn every_element_has_one_place() {
    for &target in genlift_dialect::Target::ALL {
        let sizes = [[8, 16], [16, 8], [32, 48], [8, 32]];
        let kinds = MatrixRole::ALL.iter().flat_map(|&role| [1, 2, 4].map(|bytes| (role, bytes)));
        for (role, bytes, size) in kinds.flat_map(|(role, bytes)| sizes.map(|it| (role, bytes, it)))
        {
            let matrix = Matrix::new(role, size, bytes);
            let layout = Layout::new(matrix, 16, target.capabilities()).unwrap();
            assert_eq!(layout.length() * 16, matrix.elements());
            for place in 0..matrix.elements() {
                let (lane, element) = (layout.of_lane(place % 16), layout.of_element(place / 16));
                let point = [lane[0] + element[0], lane[1] + element[1]];
                assert!(point[0] < size[0].into() && point[1] < size[1].into());
                assert_eq!(layout.locate(point), place);
            }
        }
    }
}
