//! Matrices that the lanes of a subgroup hold together.
//!
//! Every lane of a whole subgroup must run each operation, and all but the elements must be the
//! same in every lane.

use crate::{Access, Capabilities, Effect, Target, named_enum};
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{F16, F32, I8, I16, I32};
use genlift_asm::{Dpas, Precision};

named_enum! {
    /// The elements of a matrix that is multiplied.
    #[non_exhaustive]
    Factor {
        /// No engine takes these.
        F32 = "f32",
        /// An `f32` whose lowest 13 bits are ignored.
        Tf32 = "tf32",
        /// Half floats.
        F16 = "f16",
        /// The upper halves of `f32`s.
        Bf16 = "bf16",
        /// Unsigned bytes.
        U8 = "u8",
        /// Signed bytes.
        S8 = "s8",
        /// Unsigned nibbles.
        U4 = "u4",
        /// Signed nibbles.
        S4 = "s4",
        /// Unsigned pairs of bits.
        U2 = "u2",
        /// Signed pairs of bits.
        S2 = "s2",
    }
}

impl Factor {
    /// The size of an element.
    pub fn bits(self) -> u32 {
        self.precision().map_or(32, |precision| precision.bits().into())
    }

    /// Whether products of it are summed in `f32`. Otherwise they wrap in `i32`.
    pub fn is_float(self) -> bool {
        self.precision().is_none_or(Precision::is_float)
    }

    /// Whether it is an integer with a sign.
    pub fn is_signed(self) -> bool {
        self.precision().is_some_and(Precision::is_signed)
    }

    /// The type of the value that holds one element of a cooperative matrix.
    pub fn element_type(self) -> Option<Type> {
        match self {
            Self::F32 | Self::Tf32 => Some(F32),
            Self::F16 => Some(F16),
            Self::Bf16 => Some(I16),
            Self::U8 | Self::S8 => Some(I8),
            Self::U4 | Self::S4 | Self::U2 | Self::S2 => None,
        }
    }

    fn precision(self) -> Option<Precision> {
        Some(match self {
            Self::F32 => return None,
            Self::Tf32 => Precision::Tf32,
            Self::F16 => Precision::F16,
            Self::Bf16 => Precision::Bf16,
            Self::U8 => Precision::U8,
            Self::S8 => Precision::S8,
            Self::U4 => Precision::U4,
            Self::S4 => Precision::S4,
            Self::U2 => Precision::U2,
            Self::S2 => Precision::S2,
        })
    }
}

/// A product of A, which is `rows` by `depth`, and B, which is `depth` by `columns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixShape {
    /// Often called M.
    pub rows: u16,
    /// Often called N.
    pub columns: u16,
    /// Often called K.
    pub depth: u16,
    /// The elements of A.
    pub a: Factor,
    /// The elements of B.
    pub b: Factor,
}

impl MatrixShape {
    /// From M, N and K, and the elements of A and B.
    pub fn new([rows, columns, depth]: [u16; 3], a: Factor, b: Factor) -> Self {
        Self { rows, columns, depth, a, b }
    }

    /// The type of the sums.
    pub fn sum_type(self) -> Type {
        if self.a.is_float() { F32 } else { I32 }
    }

    /// A, B and the sums, as cooperative matrices.
    pub fn matrices(self) -> [Matrix; 3] {
        let bytes = |factor: Factor| (factor.bits() / 8) as u8;
        [
            Matrix::new(MatrixRole::A, [self.rows, self.depth], bytes(self.a)),
            Matrix::new(MatrixRole::B, [self.depth, self.columns], bytes(self.b)),
            Matrix::new(MatrixRole::Accumulator, [self.rows, self.columns], 4),
        ]
    }

    /// The instruction that gives up to eight of its rows, on a target that has one.
    pub fn instruction(self, capabilities: Capabilities) -> Option<Dpas> {
        let rows = self.rows.min(Dpas::MAX_ROWS.into()) as u8;
        let dpas = Dpas::new(rows, self.a.precision()?, self.b.precision()?);
        let has_types = match self.a {
            Factor::Tf32 => capabilities.tf32 && self.a == self.b,
            _ => self.a == self.b || !self.a.is_float() && !self.b.is_float(),
        };
        let fits = u32::from(self.columns) == capabilities.register_lanes
            && self.depth == u16::from(dpas.depth());
        (capabilities.matrix_engine && has_types && fits).then_some(dpas)
    }
}

impl Target {
    /// The products that its matrix engine does in one instruction. That also takes fewer rows,
    /// and a cooperative matrix of any multiple of such a shape is multiplied by several. Every
    /// other product is plain arithmetic.
    ///
    /// ```
    /// use genlift_dialect::{Factor, MatrixShape, Target};
    ///
    /// let halves = MatrixShape::new([8, 16, 16], Factor::F16, Factor::F16);
    /// assert!(Target::Bmg.matrix_shapes().contains(&halves));
    /// assert!(Target::Mtl.matrix_shapes().is_empty());
    /// ```
    pub fn matrix_shapes(self) -> Vec<MatrixShape> {
        self.capabilities().matrix_shapes()
    }
}

impl Capabilities {
    /// As [`Target::matrix_shapes`].
    pub fn matrix_shapes(self) -> Vec<MatrixShape> {
        let pairs = Factor::ALL.iter().flat_map(|&a| Factor::ALL.iter().map(move |&b| (a, b)));
        let natural = |(a, b): (Factor, Factor)| {
            let dpas = Dpas::new(Dpas::MAX_ROWS, a.precision()?, b.precision()?);
            let size = [dpas.rows.into(), self.register_lanes as u16, dpas.depth().into()];
            Some(MatrixShape::new(size, a, b)).filter(|shape| shape.instruction(self).is_some())
        };
        pairs.filter_map(natural).collect()
    }
}

named_enum! {
    /// A matrix's place in a product.
    #[non_exhaustive]
    MatrixRole {
        /// The left factor.
        A = "a",
        /// The right factor.
        B = "b",
        /// What the product is added to, and the result.
        Accumulator = "c",
    }
}

/// A cooperative matrix, which is [`Self::values`] scalars in each lane. The first
/// [`MatrixOp::Length`] of them are its elements, in an order that the compiler chooses from all
/// of these fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Matrix {
    /// Its place in a product.
    pub role: MatrixRole,
    /// Its height.
    pub rows: u16,
    /// Its width.
    pub columns: u16,
    /// The size of an element.
    pub element_bytes: u8,
}

impl Matrix {
    /// The most elements in a matrix.
    pub const MAX_ELEMENTS: u32 = 4096;
    const FEWEST_LANES: u32 = 8;

    /// From its rows and its columns.
    pub fn new(role: MatrixRole, [rows, columns]: [u16; 2], element_bytes: u8) -> Self {
        Self { role, rows, columns, element_bytes }
    }

    /// In the whole subgroup.
    pub fn elements(self) -> u32 {
        u32::from(self.rows) * u32::from(self.columns)
    }

    /// As many as the narrowest subgroup needs.
    pub fn values(self) -> usize {
        self.elements().div_ceil(Self::FEWEST_LANES) as usize
    }
}

named_enum! {
    /// What lies a stride apart in memory.
    #[non_exhaustive]
    MatrixOrder {
        /// Its rows.
        Rows = "rows",
        /// Its columns.
        Columns = "columns",
        /// As many rows as have elements in a dword, which are interleaved: Intel's packed B.
        Packed = "packed",
    }
}

/// A load or a store of a cooperative matrix. Its first arguments are the address and the `i32`
/// stride in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixTransfer {
    /// What is moved.
    pub matrix: Matrix,
    /// How it lies in memory.
    pub order: MatrixOrder,
    /// Its alignment is that of the stride too.
    pub access: Access,
    /// Four signed `i32`s follow the stride: the matrix's first line and its first element in that,
    /// and how many lines and elements there are. Those outside read as zero, and are not written.
    pub is_checked: bool,
    /// As Intel's kernels promise: the stride is a multiple of 8 from 8 to 2^24, and the matrix starts
    /// at a dword. If checked, the address is a multiple of 64 and a line is whole dwords.
    pub is_pitched: bool,
}

impl MatrixTransfer {
    /// Neither checked nor pitched.
    pub fn new(matrix: Matrix, order: MatrixOrder, access: Access) -> Self {
        Self { matrix, order, access, is_checked: false, is_pitched: false }
    }

    /// How many arguments come before the elements.
    pub fn leading_arguments(self) -> usize {
        if self.is_checked { 6 } else { 2 }
    }
}

named_enum! {
    /// What a [`Rectangle`] does.
    #[non_exhaustive]
    RectangleKind {
        /// Reads row after row.
        Load = "load",
        /// Reads so that each dword holds the elements of neighbouring rows.
        LoadInterleaved = "interleaved",
        /// Reads column after column.
        LoadTransposed = "transposed",
        /// Only brings it into the cache.
        Prefetch = "prefetch",
        /// Writes row after row.
        Store = "store",
    }
}

/// Intel's 2D block access to global memory. Its arguments are a surface's `i64` address and, as
/// `i32`s, its width in bytes, its height and its pitch, each less one, and the first column and row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Rectangle {
    /// What it does.
    pub kind: RectangleKind,
    /// 1, 2, 4 or 8.
    pub element_bytes: u8,
    /// In elements.
    pub width: u8,
    /// In rows.
    pub height: u8,
    /// How many lie side by side.
    pub count: u8,
}

impl Rectangle {
    /// How many arguments come before the values that are stored.
    pub const LEADING_ARGUMENTS: usize = 6;
    /// Each of the rectangles is padded to a multiple of this.
    pub const REGISTER_BYTES: u32 = 64;

    /// From its width, its height and its count.
    pub fn new(kind: RectangleKind, element_bytes: u8, [width, height, count]: [u8; 3]) -> Self {
        Self { kind, element_bytes, width, height, count }
    }

    /// The bytes of a line as it is in registers, padded to a power of two, and how many lines
    /// one of the rectangles has.
    pub fn lines(self) -> (u32, u32) {
        let [bytes, width, height] = [self.element_bytes, self.width, self.height].map(u32::from);
        match self.kind {
            RectangleKind::LoadTransposed => (bytes * height.next_power_of_two(), width),
            RectangleKind::LoadInterleaved => {
                (4 * width.next_power_of_two(), (bytes * height).div_ceil(4))
            }
            _ => (bytes * width.next_power_of_two(), height),
        }
    }

    /// The registers that it fills.
    pub fn registers(self) -> u32 {
        let (bytes, lines) = self.lines();
        let each = (bytes * lines).div_ceil(Self::REGISTER_BYTES);
        if self.kind == RectangleKind::Prefetch { 0 } else { each * u32::from(self.count) }
    }

    /// Whether a message can move it.
    pub fn exists(self) -> bool {
        let [bytes, width, count] = [self.element_bytes, self.width, self.count].map(u32::from);
        let (has_size, most_bytes, most_rows, most) = match self.kind {
            RectangleKind::LoadInterleaved => {
                (bytes < 4 && width <= 16 && bytes * u32::from(self.height) % 4 == 0, 64, 32, 4)
            }
            RectangleKind::LoadTransposed => (bytes >= 4, 32, 32, 1),
            RectangleKind::Store => (true, 64, 8, 1),
            _ => (true, 64, 32, 4),
        };
        has_size
            && matches!(bytes, 1 | 2 | 4 | 8)
            && matches!(count, 1 | 2 | 4)
            && count <= most
            && bytes * width % 4 == 0
            && (1..=most_bytes).contains(&(bytes * width * count))
            && (1..=most_rows).contains(&self.height)
    }
}

/// An operation on matrices.
///
/// Those from `Product` on are close to the hardware. They read a list of values as a stream: all
/// the lanes of the first value, then those of the second, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixOp {
    /// `() -> i32`: how many elements each lane has.
    Length(Matrix),
    /// `(i32) -> i32, i32`: the row and the column of one of a lane's elements.
    Coordinates(Matrix),
    /// `(address, stride) -> elements`.
    Load(MatrixTransfer),
    /// `(address, stride, elements)`.
    Store(MatrixTransfer),
    /// `(address, stride)`: a hint that it will be loaded.
    Prefetch(MatrixTransfer),
    /// `(elements) -> elements`: in the order that the matrix has with elements of so many bytes.
    Reorder(Matrix, u8),
    /// `(A, B, C) -> A × B + C`. The order of the sum and its rounding are not defined.
    MulAdd(MatrixShape),
    /// The same in each run of so many lanes, whose streams are its own. C is its rows, one after
    /// another. A is its rows, packed in dwords. B is a dword of each column, then the next.
    Product(MatrixShape, u8),
    /// `(i32) -> integer`: reads the value as a stream of smaller integers. Lane `l` gets number
    /// `part * lanes + l % lanes`.
    Slice {
        /// After so many the result repeats. At most the subgroup size.
        lanes: u8,
        /// Which of such runs.
        part: u8,
    },
    /// `(integers) -> i32`: the stream of two `i16`s or four `i8`s, as dwords.
    Join,
    /// `(surface, place, values)` or `(surface, place) -> values`, which are a stream of dwords.
    Rectangle(Rectangle),
}

impl MatrixOp {
    pub(crate) fn effect(self) -> Effect {
        match self {
            Self::Length(_) | Self::Coordinates(_) => Effect::Pure,
            Self::Load(it) if !it.access.volatile => Effect::Reads(it.access.space),
            Self::Store(it) if !it.access.volatile => Effect::Writes(it.access.space),
            Self::Load(_) | Self::Store(_) | Self::Prefetch(_) | Self::Rectangle(_) => {
                Effect::Ordered
            }
            _ => Effect::Convergent,
        }
    }

    pub(crate) fn transfer_mut(&mut self) -> Option<&mut MatrixTransfer> {
        match self {
            Self::Load(transfer) | Self::Store(transfer) | Self::Prefetch(transfer) => {
                Some(transfer)
            }
            _ => None,
        }
    }
}
