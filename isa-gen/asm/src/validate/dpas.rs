//! Rules for the matrix engines.

use super::{Verdict, regions};
use crate::{Base, Dpas, Inst, Mode, Operand, Precision, Type};

pub fn check(mode: Mode, inst: &Inst, dpas: Dpas) -> Verdict {
    let (facts, [c, b, a]) = (mode.target.facts(), inst.src);
    require!(facts.matrix_engine, "this target has no matrix engine");
    require!(inst.exec_size == facts.register_lanes(), "dpas serves one register of lanes");
    require!(inst.predicate.is_none() && !inst.saturate, "dpas has no predicate or saturation");
    require!(!dpas.a.is_float() || dpas.a == dpas.b, "float factors must have one type");
    require!(dpas.a != Precision::Tf32 || facts.more_matrix_types, "this target has no tf32");
    let is_sum = |sums: Operand| match (sums.ty, dpas.a) {
        (Type::F | Type::D | Type::UD, _) => true,
        (Type::HF, Precision::F16) | (Type::BF, Precision::Bf16) => facts.more_matrix_types,
        _ => false,
    };
    require!(
        is_sum(inst.dst) && is_sum(c),
        "sums have 32 bits, or from Xe2 on the 16-bit type of the factors"
    );
    let (Base::Grf(to), Base::Grf(b), Base::Grf(a)) = (inst.dst.base, b.base, a.base) else {
        return Err(crate::Violation("dpas needs registers for its result and its factors"));
    };
    require!(a % dpas.row_bytes() == 0, "A must start at a multiple of the length of its rows");
    let (written, [c_bytes, b_bytes, a_bytes]) = inst.matrix_bytes(dpas);
    let overwrites = |start: u16, bytes: u16| start < to + written && to < start + bytes;
    require!(
        !overwrites(b, b_bytes) && !overwrites(a, a_bytes) || inst.is_dummy_product(mode.target),
        "the result of dpas must not overlap a factor"
    );
    require!(
        !matches!(c.base, Base::Grf(at) if at != to && overwrites(at, c_bytes)),
        "the result of dpas starts where C does, or is apart from it"
    );
    regions::check_bounds(mode, inst)
}
