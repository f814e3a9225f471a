//! Constants that a message adds to its addresses.
//!
//! The hardware checks a 32-bit address before it adds, so what is left must not be negative.

use super::Selector;
use crate::mir::Arg;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstructionData, Opcode, Value};
use genlift_asm::message::Lsc;
use genlift_dialect::{Space, constant_bits};

/// How many definitions deep a bound is looked for.
const MAX_DEPTH: u8 = 6;

impl Selector<'_> {
    /// An address for each lane, less what `message` can add itself.
    pub(super) fn displaced(
        &mut self,
        message: &mut Lsc,
        space: Space,
        address: &[Value],
    ) -> Option<Arg> {
        let has_offsets = self.payload.hardware.facts().immediate_offsets;
        let fits = |offset: &u32| message.takes_offset(*offset as i32);
        if let (&[low, high], true) = (address, has_offsets)
            && let Some((base, offset)) = self.far_sum(low, high).filter(|it| fits(&it.1))
        {
            message.offset = offset as i32;
            return self.addresses(space, &base);
        }
        let (&[sum], true) = (address, has_offsets) else { return self.addresses(space, address) };
        if let (Space::Private, Some(offset)) = (space, self.held(sum).arg.bits().filter(fits)) {
            message.offset = offset as i32;
            return Some(self.private_base);
        }
        if let Some(InstructionData::Binary { opcode: Opcode::Iadd, args: [base, by] }) =
            self.foldable(sum)
            && let Some(offset) = self.held(by).arg.bits().filter(fits)
            && self.bound(base, MAX_DEPTH).is_some_and(|most| i32::try_from(most).is_ok())
        {
            message.offset = offset as i32;
            return self.addresses(space, &[base]);
        }
        self.addresses(space, address)
    }

    /// The halves of a 64-bit value and a signed constant, if these are the halves of their sum.
    fn far_sum(&self, low: Value, high: Value) -> Option<([Value; 2], u32)> {
        let terms = |sum| match self.foldable(sum)? {
            InstructionData::Binary { opcode: Opcode::Iadd, args } => Some(args),
            _ => None,
        };
        let ([base, by], [upper, carry]) = (terms(low)?, terms(high)?);
        let InstructionData::Unary { opcode: Opcode::Uextend, arg: carry } =
            self.foldable(carry)?
        else {
            return None;
        };
        let wraps = InstructionData::IntCompare {
            opcode: Opcode::Icmp,
            cond: IntCC::UnsignedLessThan,
            args: [low, base],
        };
        let offset =
            constant_bits(self.dfg, by).filter(|_| self.foldable(carry) == Some(wraps))? as u32;
        if offset as i32 >= 0 {
            return Some(([base, upper], offset));
        }
        let [upper, sign] = terms(upper)?;
        (constant_bits(self.dfg, sign)? as u32 == u32::MAX).then_some(([base, upper], offset))
    }

    /// What an unsigned `value` cannot exceed.
    fn bound(&self, value: Value, depth: u8) -> Option<u32> {
        if let Some(bits) = constant_bits(self.dfg, value) {
            return bits.try_into().ok();
        } else if self.as_local_id(value).is_some() {
            return Some(self.payload.capabilities.max_group_size - 1);
        }
        let (opcode, [x, y]) = match self.dfg.insts[self.dfg.value_def(value).inst()?] {
            InstructionData::Binary { opcode, args } if depth > 0 => (opcode, args),
            _ => return None,
        };
        let bound = |operand| self.bound(operand, depth - 1);
        let shift = || constant_bits(self.dfg, y).map(|by| by as u32 % 32);
        match opcode {
            Opcode::Iadd | Opcode::Bor | Opcode::Bxor => bound(x)?.checked_add(bound(y)?),
            Opcode::Imul => bound(x)?.checked_mul(bound(y)?),
            Opcode::Ishl => bound(x)?.checked_mul(1 << shift()?),
            Opcode::Ushr => Some(bound(x).unwrap_or(u32::MAX) >> shift()?),
            Opcode::Band | Opcode::Umin => bound(y).or_else(|| bound(x)),
            _ => None,
        }
    }
}
