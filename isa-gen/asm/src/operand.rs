//! Registers, regions and immediates.

use crate::target::NARROW_REGISTER_BYTES;

/// The type of an operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// `u8`.
    UB,
    /// `i8`.
    B,
    /// `u16`.
    UW,
    /// `i16`.
    W,
    /// `u32`.
    UD,
    /// `i32`.
    D,
    /// `u64`.
    UQ,
    /// `i64`.
    Q,
    /// `f16`.
    HF,
    /// `f32`.
    F,
    /// `f64`.
    DF,
    /// An immediate of eight unsigned nibbles, read as `UW`.
    UV,
    /// An immediate of eight signed nibbles, read as `W`.
    V,
    /// An immediate of four 8-bit floats, read as `F`.
    VF,
    /// The upper half of an `f32`.
    BF,
}

impl Type {
    /// The size of one element.
    pub const fn bytes(self) -> u8 {
        match self {
            Self::UB | Self::B => 1,
            Self::UW | Self::W | Self::HF | Self::BF | Self::UV | Self::V => 2,
            Self::UD | Self::D | Self::F | Self::VF => 4,
            Self::UQ | Self::Q | Self::DF => 8,
        }
    }

    /// Whether it is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::HF | Self::BF | Self::F | Self::DF | Self::VF)
    }

    /// Whether it is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::B | Self::W | Self::D | Self::Q | Self::V)
    }

    /// Whether it is a packed vector immediate.
    pub const fn is_vector(self) -> bool {
        matches!(self, Self::UV | Self::V | Self::VF)
    }
}

coded_enum! {
    /// A kind of architecture register.
    Arf {
        Address = 1, "a";
        Accumulator = 2, "acc";
        Flag = 3, "f";
        ChannelEnable = 4, "ce";
        Message = 5, "msg";
        /// On Xe3 it is `s0`, which lists the registers of a payload.
        StackPointer = 6, "sp";
        State = 7, "sr";
        Control = 8, "cr";
        Notification = 9, "n";
        Ip = 10, "ip";
        Dependency = 11, "tdr";
        Timestamp = 12, "tm";
        Debug = 15, "dbg";
    }
}

/// One of the four 16-bit flag subregisters. A SIMD32 instruction uses a pair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Flag {
    /// `f0.0`.
    #[default]
    F00,
    /// `f0.1`.
    F01,
    /// `f1.0`.
    F10,
    /// `f1.1`.
    F11,
}

impl Flag {
    /// All four, in order.
    pub const ALL: [Self; 4] = [Self::F00, Self::F01, Self::F10, Self::F11];

    /// The position in [`Self::ALL`].
    pub const fn index(self) -> u8 {
        self as u8
    }
}

/// Where an operand's first element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// Nowhere: writes are dropped.
    Null,
    /// A byte offset in the general register file.
    Grf(u16),
    /// An architecture register.
    Arf {
        /// Its kind.
        kind: Arf,
        /// Its number, as in `acc1`. Accumulators of 64 bytes count as two.
        number: u8,
        /// The byte offset within it.
        byte: u8,
    },
    /// The general register file, at the byte offset in an address subregister.
    Indirect {
        /// The word of `a0` that holds the offset.
        sub: u8,
        /// Added to it; from -512 to 511.
        offset: i16,
    },
    /// An immediate's bits. A 16-bit value is in the low half.
    Imm(u32),
}

/// How lanes map to elements: lane `i` reads element `i / width * vstride + i % width * hstride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// Elements between rows, or [`Self::PER_ROW`].
    pub vstride: u8,
    /// Lanes in a row.
    pub width: u8,
    /// Elements between the lanes of a row.
    pub hstride: u8,
}

impl Region {
    /// The vertical stride of an indirect operand that has an address subregister for each row.
    pub const PER_ROW: u8 = u8::MAX;
    /// Every lane reads the same element.
    pub const SCALAR: Self = Self::strided(0);

    /// `<vstride;width,hstride>`.
    pub const fn new(vstride: u8, width: u8, hstride: u8) -> Self {
        Self { vstride, width, hstride }
    }

    /// `<stride;1,0>`, which is legal at any execution size and as a destination.
    pub const fn strided(stride: u8) -> Self {
        Self::new(stride, 1, 0)
    }

    /// The element that a lane reads, counted from the start of its row where rows are indirect.
    pub const fn element(self, lane: u8) -> u16 {
        let vstride = if self.vstride == Self::PER_ROW { 0 } else { self.vstride };
        let (row, column) =
            if self.width <= 1 { (lane, 0) } else { (lane / self.width, lane % self.width) };
        row as u16 * vstride as u16 + column as u16 * self.hstride as u16
    }

    /// The distance between neighbouring lanes, if it is the same for all `exec_size` of them.
    pub const fn linear_stride(self, exec_size: u8) -> Option<u8> {
        if self.vstride == Self::PER_ROW {
            None
        } else if self.width == 1 {
            Some(self.vstride)
        } else if self.width >= exec_size
            || self.vstride as u16 == self.width as u16 * self.hstride as u16
        {
            Some(self.hstride)
        } else {
            None
        }
    }
}

/// A source or a destination. A destination's region is `<stride;1,0>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// Where it starts.
    pub base: Base,
    /// The type of its elements.
    pub ty: Type,
    /// How lanes map to elements.
    pub region: Region,
    /// Negates a source; in a logic instruction, complements it.
    pub negate: bool,
    /// Takes a source's absolute value, before negating.
    pub abs: bool,
}

impl Operand {
    /// An absent operand.
    pub const NONE: Self = Self::null(Type::UD);

    /// Packed elements from `base` on.
    pub const fn new(base: Base, ty: Type) -> Self {
        Self { base, ty, region: Region::strided(1), negate: false, abs: false }
    }

    /// The null register.
    pub const fn null(ty: Type) -> Self {
        Self::new(Base::Null, ty)
    }

    /// Packed elements from the start of a general register of 32 bytes.
    #[deprecated(note = "use `Target::grf`")]
    pub const fn grf(number: u8, ty: Type) -> Self {
        Self::new(Base::Grf(number as u16 * NARROW_REGISTER_BYTES), ty)
    }

    /// Packed elements from the start of an architecture register.
    pub const fn arf(kind: Arf, number: u8, ty: Type) -> Self {
        Self::new(Base::Arf { kind, number, byte: 0 }, ty)
    }

    /// `acc0`.
    pub const fn acc(ty: Type) -> Self {
        Self::arf(Arf::Accumulator, 0, ty)
    }

    /// `a0`.
    pub const fn address(ty: Type) -> Self {
        Self::arf(Arf::Address, 0, ty)
    }

    /// `cr0.0`.
    pub const fn control() -> Self {
        Self::arf(Arf::Control, 0, Type::UD).scalar()
    }

    /// A flag subregister as a scalar `UW`.
    pub const fn flag(flag: Flag) -> Self {
        Self::arf(Arf::Flag, flag.index() / 2, Type::UW).at(flag.index() as u16 % 2).scalar()
    }

    /// Packed elements from the byte offset `a0.sub + offset` on.
    pub const fn indirect(sub: u8, offset: i16, ty: Type) -> Self {
        Self::new(Base::Indirect { sub, offset }, ty)
    }

    /// A source of which lane `i` is at the byte offset `a0.(sub + i) + offset`.
    pub const fn per_lane_indirect(sub: u8, offset: i16, ty: Type) -> Self {
        Self::indirect(sub, offset, ty).stride(Region::PER_ROW)
    }

    /// An immediate from its bits.
    pub const fn imm(bits: u32, ty: Type) -> Self {
        let narrow = matches!(ty, Type::UW | Type::W | Type::HF);
        Self::new(Base::Imm(if narrow { bits & 0xFFFF } else { bits }), ty).scalar()
    }

    /// A `UD` immediate.
    pub const fn ud(value: u32) -> Self {
        Self::imm(value, Type::UD)
    }

    /// A `D` immediate.
    pub const fn d(value: i32) -> Self {
        Self::imm(value as u32, Type::D)
    }

    /// A `UW` immediate.
    pub const fn uw(value: u16) -> Self {
        Self::imm(value as u32, Type::UW)
    }

    /// A `W` immediate.
    pub const fn w(value: i16) -> Self {
        Self::imm(value as u32, Type::W)
    }

    /// An `F` immediate.
    pub const fn f(value: f32) -> Self {
        Self::imm(value.to_bits(), Type::F)
    }

    /// The same place and region, as another type.
    pub const fn retype(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// With another region.
    pub const fn with_region(self, region: Region) -> Self {
        Self { region, ..self }
    }

    /// With this many elements between lanes.
    pub const fn stride(self, stride: u8) -> Self {
        self.with_region(Region::strided(stride))
    }

    /// The first element, for every lane.
    pub const fn scalar(self) -> Self {
        self.stride(0)
    }

    /// Starting `bytes` further on. Null and immediates stay as they are.
    pub const fn offset(self, bytes: u16) -> Self {
        let base = match self.base {
            Base::Grf(at) => Base::Grf(at.saturating_add(bytes)),
            Base::Arf { kind, number, byte } => {
                let at = bytes.saturating_add(byte as u16);
                let number = number.saturating_add((at / NARROW_REGISTER_BYTES) as u8);
                Base::Arf { kind, number, byte: (at % NARROW_REGISTER_BYTES) as u8 }
            }
            Base::Indirect { sub, offset } => {
                Base::Indirect { sub, offset: offset.saturating_add_unsigned(bytes) }
            }
            Base::Null | Base::Imm(_) => self.base,
        };
        Self { base, ..self }
    }

    /// Starting `element` elements further on: `grf(2, D).at(3)` is `r2.3:d`.
    pub const fn at(self, element: u16) -> Self {
        self.offset(element.saturating_mul(self.ty.bytes() as u16))
    }

    /// Starting at the element that `lane` reads, for the later part of a split instruction.
    pub const fn from_lane(self, lane: u8) -> Self {
        self.at(self.region.element(lane))
    }

    /// With the negate bit flipped.
    pub const fn negated(self) -> Self {
        Self { negate: !self.negate, ..self }
    }

    /// The absolute value.
    pub const fn absolute(self) -> Self {
        Self { abs: true, negate: false, ..self }
    }

    /// Whether it is the null register.
    pub const fn is_null(self) -> bool {
        matches!(self.base, Base::Null)
    }

    /// Whether it is an immediate.
    pub const fn is_imm(self) -> bool {
        matches!(self.base, Base::Imm(_))
    }

    /// Whether it is an architecture register of this kind.
    pub fn is_arf(self, wanted: Arf) -> bool {
        matches!(self.base, Base::Arf { kind, .. } if kind == wanted)
    }

    /// Bytes from the first element to the end of the last that `exec_size` lanes touch.
    pub const fn extent(self, exec_size: u8) -> u16 {
        let last = self.region.element(exec_size.saturating_sub(1));
        last.saturating_add(1).saturating_mul(self.ty.bytes() as u16)
    }
}
