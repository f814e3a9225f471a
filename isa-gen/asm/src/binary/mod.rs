//! Between instructions and bytes.

mod compact;
mod decode;
mod encode;
mod layout;
mod tables;

use std::fmt;

use crate::{BranchKind, Compaction, Inst, Op, Target, Violation, listing};
pub(crate) use encode::{architecture_place, has_ex_bso, ternary_region};

const NATIVE_BYTES: usize = 16;
const COMPACT_BYTES: usize = 8;

/// Why code could not be assembled or disassembled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An instruction has no encoding.
    #[error("cannot encode instruction {index}, `{text}`: {reason}")]
    Encode {
        /// Its position in the program.
        index: usize,
        /// Its assembly.
        text: String,
        /// What is wrong with it.
        reason: Violation,
    },
    /// Bytes are not a known instruction.
    #[error("cannot decode the instruction at byte {offset:#x}: {reason}")]
    Decode {
        /// Where they start.
        offset: usize,
        /// What is wrong with them.
        reason: Violation,
    },
}

/// Disassembled code. It displays as text that `iga64` assembles to the same bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Program {
    /// The instruction set.
    pub target: Target,
    /// The instructions, without the zeros that pad the end.
    pub insts: Vec<Inst>,
    /// The byte offset of each, and then of the end.
    pub offsets: Vec<u32>,
}

impl Program {
    /// The instruction that starts at a byte offset.
    pub fn index_at(&self, offset: u32) -> Option<usize> {
        self.offsets.binary_search(&offset).ok()
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        listing(self.target, &self.insts).fmt(f)
    }
}

/// Replaces `code` with the encoding of `insts`, and `offsets` with the byte offset of each
/// instruction followed by that of the end. It checks only that each has an encoding:
/// [`Inst::validate`] checks the rest.
pub fn assemble(
    target: Target,
    insts: &[Inst],
    code: &mut Vec<u8>,
    offsets: &mut Vec<u32>,
) -> Result<(), Error> {
    let failure = |index: usize, reason| Error::Encode {
        index,
        text: insts[index].display(target).to_string(),
        reason,
    };
    code.clear();
    code.reserve(insts.len() * NATIVE_BYTES);
    offsets.clear();
    offsets.reserve(insts.len() + 1);
    for (index, inst) in insts.iter().enumerate() {
        offsets.push(code.len() as u32);
        let native = encode::encode(target, inst).map_err(|reason| failure(index, reason))?;
        match compact::compact(target, inst, native) {
            Some(compact) => code.extend_from_slice(&compact.to_le_bytes()),
            None => code.extend_from_slice(&native.to_le_bytes()),
        }
    }
    offsets.push(code.len() as u32);

    // Branches are never compacted, so filling in their distances moves nothing.
    for (index, inst) in insts.iter().enumerate() {
        let Op::Branch(branch) = inst.op else { continue };
        let start = offsets[index];
        let mut patch = |to: u32, field: layout::Field| {
            let to = offsets.get(to as usize).ok_or_else(|| failure(index, STRAY_BRANCH))?;
            let at = start as usize + usize::from(field.low / 8);
            code[at..at + 4].copy_from_slice(&to.wrapping_sub(start).to_le_bytes());
            Ok(())
        };
        if inst.has_jip() {
            patch(branch.jip, layout::JIP)?;
        }
        if branch.kind.has_uip() {
            patch(branch.uip, layout::UIP)?;
        }
    }
    Ok(())
}

const STRAY_BRANCH: Violation = Violation("a branch must land on an instruction");

/// Decodes a kernel's code.
pub fn disassemble(target: Target, code: &[u8]) -> Result<Program, Error> {
    let failure = |offset: usize, reason| Error::Decode { offset, reason };
    if i32::try_from(code.len()).is_err() {
        return Err(failure(0, Violation("code must be smaller than 2 GB")));
    }
    let used = code.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let mut program = Program { target, insts: Vec::new(), offsets: Vec::new() };
    let mut offset = 0;
    while offset < used {
        let (inst, size) =
            decode_one(target, &code[offset..]).map_err(|why| failure(offset, why))?;
        program.insts.push(inst);
        program.offsets.push(offset as u32);
        offset += size;
    }
    program.offsets.push(offset as u32);

    for (inst, &start) in program.insts.iter_mut().zip(&program.offsets) {
        let has_jip = inst.has_jip();
        let Op::Branch(branch) = &mut inst.op else { continue };
        let resolve = |distance: u32| {
            let index = program.offsets.binary_search(&start.wrapping_add(distance));
            index.map(|index| index as u32).map_err(|_| failure(start as usize, STRAY_BRANCH))
        };
        if has_jip {
            branch.jip = resolve(branch.jip)?;
        }
        if branch.kind.has_uip() {
            branch.uip = resolve(branch.uip)?;
        }
    }
    Ok(program)
}

/// The size of the kernel that `code` starts with: up to an end of the thread, a return or a jump
/// that nothing leads past. `None` if `code` ends before that.
pub fn kernel_size(target: Target, code: &[u8]) -> Result<Option<usize>, Error> {
    let (mut offset, mut furthest) = (0, 0);
    while code.len() - offset >= NATIVE_BYTES {
        let (inst, size) = decode_one(target, &code[offset..])
            .map_err(|reason| Error::Decode { offset, reason })?;
        let leaves = match inst.op {
            Op::Send(send) => send.eot,
            Op::Branch(branch) => {
                let jip = inst.has_jip().then_some(branch.jip);
                for distance in jip.into_iter().chain(branch.kind.has_uip().then_some(branch.uip)) {
                    furthest = offset.saturating_add_signed(distance as i32 as isize).max(furthest);
                }
                let is_jump = matches!(branch.kind, BranchKind::Ret | BranchKind::Jmpi);
                is_jump && inst.predicate.is_none()
            }
            _ => false,
        };
        offset += size;
        if leaves && offset > furthest {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

/// The first instruction of `code`, with branch targets as byte distances, and its size.
fn decode_one(target: Target, code: &[u8]) -> Result<(Inst, usize), Violation> {
    const TRUNCATED: Violation = Violation("the code ends inside an instruction");
    let first = u64::from_le_bytes(*code.first_chunk().ok_or(TRUNCATED)?);
    if layout::COMPACTED.get(first.into()) == 1 {
        let inst = decode::decode(target, compact::expand(target, first)?)?;
        return Ok((Inst { compaction: Compaction::Auto, ..inst }, COMPACT_BYTES));
    }
    let native = u128::from_le_bytes(*code.first_chunk().ok_or(TRUNCATED)?);
    Ok((decode::decode(target, native)?, NATIVE_BYTES))
}

impl Inst {
    /// Its size in bytes, or why it has no encoding.
    pub fn encoded_size(&self, target: Target) -> Result<usize, Violation> {
        let compact = compact::compact(target, self, encode::encode(target, self)?);
        Ok(if compact.is_some() { COMPACT_BYTES } else { NATIVE_BYTES })
    }

    /// Whether it is a branch to [`Branch::jip`](crate::Branch::jip), not to its source.
    pub fn has_jip(&self) -> bool {
        matches!(self.op, Op::Branch(_)) && self.src[0].is_null()
    }
}
