//! CLIF's names for SPIR-V's integer operations.

use cranelift_codegen::ir::Opcode;
use cranelift_codegen::ir::condcodes::IntCC;
use spirv::Op;

/// The opcode of a two-operand integer or Boolean instruction.
pub(crate) fn integer_opcode(op: Op) -> Option<Opcode> {
    Some(match op {
        Op::IAdd => Opcode::Iadd,
        Op::ISub => Opcode::Isub,
        Op::IMul => Opcode::Imul,
        Op::UDiv => Opcode::Udiv,
        Op::SDiv => Opcode::Sdiv,
        Op::UMod => Opcode::Urem,
        Op::SRem => Opcode::Srem,
        Op::BitwiseAnd | Op::LogicalAnd => Opcode::Band,
        Op::BitwiseOr | Op::LogicalOr => Opcode::Bor,
        Op::BitwiseXor => Opcode::Bxor,
        Op::ShiftLeftLogical => Opcode::Ishl,
        Op::ShiftRightLogical => Opcode::Ushr,
        Op::ShiftRightArithmetic => Opcode::Sshr,
        _ => return None,
    })
}

/// The condition of an integer or Boolean comparison.
pub(crate) fn integer_condition(op: Op) -> Option<IntCC> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => IntCC::Equal,
        Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual => IntCC::NotEqual,
        Op::ULessThan => IntCC::UnsignedLessThan,
        Op::ULessThanEqual => IntCC::UnsignedLessThanOrEqual,
        Op::UGreaterThan => IntCC::UnsignedGreaterThan,
        Op::UGreaterThanEqual => IntCC::UnsignedGreaterThanOrEqual,
        Op::SLessThan => IntCC::SignedLessThan,
        Op::SLessThanEqual => IntCC::SignedLessThanOrEqual,
        Op::SGreaterThan => IntCC::SignedGreaterThan,
        Op::SGreaterThanEqual => IntCC::SignedGreaterThanOrEqual,
        _ => return None,
    })
}
