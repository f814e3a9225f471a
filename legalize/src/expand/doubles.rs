//! Gives the hardware the operations on `f64` that it has.

use crate::editor::{Build, Editor, Values};
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, F64, I32};
use cranelift_codegen::ir::{Inst, Opcode, Value};
use genlift_dialect::{Capabilities, Intrinsic, WideOp};

/// Who adds, multiplies, compares and converts them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Doubles {
    Hardware,
    Library,
}

impl Doubles {
    pub fn of(capabilities: Capabilities) -> Self {
        if capabilities.doubles { Self::Hardware } else { Self::Library }
    }
}

/// `None` for any other instruction, and for one that is expanded in terms of these.
#[inline]
pub(super) fn in_hardware(e: &Editor<'_>, inst: Inst, doubles: Doubles) -> Option<Value> {
    if doubles == Doubles::Library {
        return None;
    }
    let (data, mut args) = (e.data(inst), e.args(inst));
    let types = (e.ty(*args.first()?), e.ty(*e.results(inst).first()?));
    let op = match (data.opcode(), types) {
        (Opcode::Fadd, (F64, _)) => WideOp::Add,
        (Opcode::Fmul, (F64, _)) => WideOp::Mul,
        (Opcode::Fma, (F64, _)) => WideOp::Fma,
        (Opcode::Fpromote, (F32, F64)) => WideOp::Promote,
        (Opcode::Fdemote, (F64, F32)) => WideOp::Demote,
        (Opcode::FcvtFromSint, (I32, F64)) => WideOp::FromSigned,
        (Opcode::FcvtFromUint, (I32, F64)) => WideOp::FromUnsigned,
        (Opcode::FcvtToSintSat, (F64, I32)) => WideOp::ToSigned,
        (Opcode::FcvtToUintSat, (F64, I32)) => WideOp::ToUnsigned,
        (Opcode::Fcmp, (F64, _)) => {
            let cond = data.fp_cond_code()?;
            if matches!(cond, FloatCC::GreaterThan | FloatCC::GreaterThanOrEqual) {
                args.reverse();
            }
            match cond {
                FloatCC::Equal => WideOp::Equal,
                FloatCC::LessThan | FloatCC::GreaterThan => WideOp::Less,
                FloatCC::LessThanOrEqual | FloatCC::GreaterThanOrEqual => WideOp::LessOrEqual,
                _ => return None,
            }
        }
        _ => return None,
    };
    let mut parts = Values::new();
    for arg in args {
        match e.ty(arg) {
            F64 => parts.extend(e.halves(e.as_int(arg))),
            _ => parts.push(arg),
        }
    }
    Some(match e.call(Intrinsic::Wide(op), &parts, op.signature().1)[..] {
        [low, high] => e.bitcast(F64, e.concat(low, high)),
        ref one => *one.first()?,
    })
}
