//! Virtual registers, the tuples that they form, and the operands that name them.

use cranelift_codegen::ir::Value;
use cranelift_entity::entity_impl;
use genlift_asm::Type;
use smallvec::SmallVec;

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Reg(u32);
entity_impl!(Reg, "%");

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bank {
    /// A dword for each lane. A narrower value is in its low bits.
    Dwords,
    /// A word for each lane, packed.
    Words,
    /// One dword for the thread.
    Uniform,
}

#[derive(Clone, Copy)]
pub(crate) struct RegData {
    pub bank: Bank,
    /// The CLIF value that it helps to compute.
    pub origin: Option<Value>,
    /// The tuple that fixes its place, and its index there.
    pub home: Option<(Tuple, u8)>,
    /// The strangest layout in which all its instructions can use it.
    pub tolerates: Layout,
}

/// Registers that a message needs side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tuple(u32);
entity_impl!(Tuple);

#[derive(Clone, PartialEq)]
pub(crate) struct TupleData {
    /// Any scalar places, until `tuples::form` has made them registers.
    pub members: SmallVec<[Place; 4]>,
    pub layout: Layout,
}

impl TupleData {
    pub fn regs(&self) -> impl Iterator<Item = Reg> + '_ {
        self.members.iter().filter_map(|member| member.reg())
    }
}

/// Where the lanes of a tuple's members are, from the plainest to the strangest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Layout {
    /// Two uniform members, which are one 64-bit scalar.
    Pair,
    /// One member after another.
    Plain,
    /// A register of every member, and then the next: eight lanes of each, or sixteen from Xe2 on.
    Eights,
    /// Each two members are the halves of 64-bit elements.
    Qwords,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Null,
    Imm(u32),
    Lanes(Reg),
    /// One lane of a per-lane register, as a scalar.
    Lane(Reg, u8),
    Uniform(Reg),
    Tuple(Tuple),
    /// A byte offset in the register file, of a scalar that the hardware supplies.
    Header(u16),
    /// A byte offset in the cross-thread data.
    CrossThread(u16),
    /// One of the payload's vectors of a word for each lane, counted from 1.
    Ids(u8),
}

impl Place {
    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Lanes(reg) | Self::Lane(reg, _) | Self::Uniform(reg) => Some(reg),
            _ => None,
        }
    }

    pub fn reg_mut(&mut self) -> Option<&mut Reg> {
        match self {
            Self::Lanes(reg) | Self::Lane(reg, _) | Self::Uniform(reg) => Some(reg),
            _ => None,
        }
    }
}

/// A source or a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arg {
    pub place: Place,
    pub ty: Type,
    /// Where a narrow type starts within the dword.
    pub byte: u8,
    pub negate: bool,
    pub abs: bool,
}

impl Arg {
    pub const NULL: Self = Self::new(Place::Null);

    pub const fn new(place: Place) -> Self {
        Self { place, ty: Type::UD, byte: 0, negate: false, abs: false }
    }

    pub const fn imm(bits: u32) -> Self {
        Self::new(Place::Imm(bits))
    }

    pub const fn typed(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// The low or the high word of each dword.
    pub fn word(self, index: u8) -> Self {
        match self.place {
            Place::Imm(bits) => Self::imm(bits >> (16 * index) & 0xffff).typed(Type::UW),
            _ => Self { ty: Type::UW, byte: 2 * index, ..self },
        }
    }

    /// The arithmetic negation.
    pub fn negated(self) -> Self {
        match (self.place, self.ty) {
            (Place::Imm(bits), Type::F) => Self::imm(bits ^ 1 << 31).typed(self.ty),
            (Place::Imm(bits), Type::HF) => Self::imm(bits ^ 1 << 15).typed(self.ty),
            (Place::Imm(bits), _) => Self::imm(bits.wrapping_neg()).typed(self.ty),
            _ => Self { negate: !self.negate, ..self },
        }
    }

    pub fn bits(self) -> Option<u32> {
        if let Place::Imm(bits) = self.place { Some(bits) } else { None }
    }

    pub fn reg(self) -> Option<Reg> {
        self.place.reg()
    }

    pub fn lanes(self) -> Option<Reg> {
        if let Place::Lanes(reg) = self.place { Some(reg) } else { None }
    }

    pub fn tuple(self) -> Option<Tuple> {
        if let Place::Tuple(tuple) = self.place { Some(tuple) } else { None }
    }
}
