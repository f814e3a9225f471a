//! The word stream: header, instructions and literal operands.

use std::sync::{Arc, LazyLock};

use spirv::Op;

use super::problem::{Problem, Result, fail};
use crate::limits;

/// A SPIR-V id.
pub(crate) type Id = u32;

pub(crate) const HEADER_WORDS: usize = 5;
const NEWEST_VERSION: u32 = 0x0001_0600;

/// `Op::from_u32` searches through ranges, and nearly every instruction is in this one.
static CORE_OPS: LazyLock<[Option<Op>; Op::PtrDiff as usize + 1]> =
    LazyLock::new(|| std::array::from_fn(|number| Op::from_u32(number as u32)));

/// The instructions that the `spirv` crate lacks. Each is read as a relative that it has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unlisted {
    LoadChecked,
    StoreChecked,
    ConstructChecked,
    ElementCoordinates,
    MatrixPrefetch,
    /// `OpFDot2MixAcc32VALVE` and `OpFDot2MixAcc16VALVE`: `OpDot` with an accumulator.
    MixedDot,
}

impl Unlisted {
    /// From an instruction's first word.
    fn of(first: u32) -> Option<Self> {
        Some(match first & 0xffff {
            6193 => Self::LoadChecked,
            6194 => Self::StoreChecked,
            6195 => Self::ConstructChecked,
            6440 => Self::ElementCoordinates,
            6449 => Self::MatrixPrefetch,
            6916 | 6917 => Self::MixedDot,
            _ => return None,
        })
    }

    fn relative(self) -> Op {
        match self {
            Self::MixedDot => Op::Dot,
            Self::StoreChecked | Self::MatrixPrefetch => Op::CooperativeMatrixStoreKHR,
            _ => Op::CooperativeMatrixLoadKHR,
        }
    }
}

/// Whether `bytes` begin with SPIR-V's magic number, in either byte order.
pub(crate) fn has_magic(bytes: &[u8]) -> bool {
    [spirv::MAGIC_NUMBER.to_le_bytes(), spirv::MAGIC_NUMBER.to_be_bytes()]
        .iter()
        .any(|magic| bytes.starts_with(magic))
}

/// The words of a module in either byte order.
pub(crate) fn words(bytes: &[u8]) -> Result<Arc<[u32]>> {
    if !has_magic(bytes) {
        fail!("not SPIR-V: the magic number is missing");
    }
    if bytes.len() > limits::MODULE_BYTES {
        return Err(Problem::limit("the module's size in bytes", limits::MODULE_BYTES));
    }
    let (words, []) = bytes.as_chunks::<4>() else {
        fail!("the module is cut short: its {} bytes are not a whole number of words", bytes.len());
    };
    Ok(match bytes.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()) {
        true => words.iter().map(|&word| u32::from_le_bytes(word)).collect(),
        false => words.iter().map(|&word| u32::from_be_bytes(word)).collect(),
    })
}

pub(crate) struct Header {
    /// Names the tool that wrote the module.
    pub generator: u32,
    pub bound: u32,
}

impl Header {
    pub fn read(words: &[u32]) -> Result<Self> {
        let &[_, version, generator, bound, _, ..] = words else {
            fail!("the header is cut short")
        };
        if version > NEWEST_VERSION {
            let [_, major, minor, _] = version.to_be_bytes();
            return Err(Problem::unsupported(format_args!("SPIR-V {major}.{minor}")));
        }
        if bound > limits::ID_BOUND {
            return Err(Problem::limit(&format!("the id bound {bound}"), limits::ID_BOUND));
        }
        Ok(Self { generator, bound })
    }
}

/// One instruction.
#[derive(Clone, Copy)]
pub(crate) struct Inst<'m> {
    pub op: Op,
    /// What it really is, if `op` only stands in.
    pub unlisted: Option<Unlisted>,
    pub operands: &'m [u32],
    /// The index of its first word.
    pub position: usize,
}

impl<'m> Inst<'m> {
    #[inline(always)]
    pub fn read(words: &'m [u32], position: usize) -> Result<Self> {
        let first = words.get(position).copied().unwrap_or(0);
        let operands = words.get(position + 1..position + (first >> 16) as usize);
        let (op, unlisted) = match CORE_OPS.get((first & 0xffff) as usize) {
            Some(&Some(op)) => (op, None),
            _ => rarer_op(first, position)?,
        };
        match operands {
            Some(operands) => Ok(Self { op, unlisted, operands, position }),
            None => {
                let inst = Self { op, unlisted, operands: &[], position };
                Err(Problem::new("the instruction is cut short").at(inst))
            }
        }
    }

    /// The position of the next instruction.
    pub fn end(self) -> usize {
        self.position + 1 + self.operands.len()
    }
}

/// From an instruction's first word, which is at `position`.
#[cold]
fn rarer_op(first: u32, position: usize) -> Result<(Op, Option<Unlisted>)> {
    match (Op::from_u32(first & 0xffff), Unlisted::of(first)) {
        (Some(op), _) => Ok((op, None)),
        (None, Some(unlisted)) => Ok((unlisted.relative(), Some(unlisted))),
        (None, None) => fail!("unknown opcode {} at byte {:#x}", first & 0xffff, position * 4),
    }
}

/// A module's instructions, up to the first that cannot be read.
pub(crate) fn instructions(words: &[u32]) -> impl Iterator<Item = Result<Inst<'_>>> {
    let at = |position| (position < words.len()).then(|| Inst::read(words, position));
    std::iter::successors(at(HEADER_WORDS), move |last| at(last.as_ref().ok()?.end()))
}

/// The first `N` operands.
#[inline]
pub(crate) fn take<const N: usize>(operands: &[u32]) -> Result<[u32; N]> {
    Ok(split(operands)?.0)
}

/// The first `N` operands, and the rest.
#[inline]
pub(crate) fn split<const N: usize>(operands: &[u32]) -> Result<([u32; N], &[u32])> {
    match operands.split_first_chunk() {
        Some((&first, rest)) => Ok((first, rest)),
        None => fail!("an operand is missing"),
    }
}

/// The literal string that starts `operands`.
pub(crate) fn string(operands: &[u32]) -> String {
    let length =
        operands.iter().position(|word| word >> 24 == 0).map_or(operands.len(), |it| it + 1);
    let mut bytes: Vec<_> = operands[..length].iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// A literal number of one or two words.
pub(crate) fn number(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |high, &low| high << 32 | u64::from(low))
}

/// Decodes an enumerant with its type's `from_u32`.
pub(crate) fn enumerant<T>(word: u32, decode: fn(u32) -> Option<T>) -> Result<T> {
    let kind = || std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
    decode(word).ok_or_else(|| Problem::new(format_args!("unknown {} {word}", kind())))
}
