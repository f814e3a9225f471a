//! The rules that an instruction must keep although its bytes would decode.

/// Returns a [`Violation`] of `rule` unless `condition` holds.
macro_rules! require {
    ($condition:expr, $rule:literal) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Violation($rule));
        }
    };
}

mod dpas;
mod regions;
mod send;
mod strict;

pub use strict::validate_strictly;

use crate::{
    Alu, Arf, BranchKind, Cond, Doubles, Inst, MathFn, Mode, Op, Operand, Pipe, SyncFn, Target,
    Token, Type, Workaround,
};

/// A broken rule of the instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Violation(pub(crate) &'static str);

type Verdict = Result<(), Violation>;

impl Inst {
    /// Checks that it has an encoding and keeps the target's rules for regions, types and
    /// messages. The waits are a property of the whole program, and are not checked.
    pub fn validate(&self, target: Target) -> Result<(), Violation> {
        self.validate_in(target.mode())
    }

    /// As [`Self::validate`], for a register file of any size.
    pub fn validate_in(&self, mode: Mode) -> Result<(), Violation> {
        let target = mode.target;
        self.uncompacted().encoded_size(target)?;
        require!(
            self.first_lane.is_multiple_of(self.exec_size)
                && self.first_lane + self.exec_size <= 32,
            "the first lane must be a multiple of the execution size"
        );
        require!(
            self.predicate.is_none() && self.cond.is_none()
                || self.flag_index() % 2 * 16 + self.first_lane + self.exec_size <= 32,
            "lanes 16 to 31 need the first half of a flag register to be named"
        );
        require!(
            self.swsb.token.is_none_or(|token| token.number() < mode.tokens()),
            "a thread has no such token"
        );
        require!(
            self.pipe(target) != Pipe::OutOfOrder
                || self.atomic && matches!(self.op, Op::Dpas(_))
                || self.is_eot() && !target.facts().xe2_encoding
                || matches!(self.swsb.token, Some(Token::Set(_))),
            "an out-of-order instruction must take a token"
        );
        match self.op {
            _ if self.is_macro() => {
                // Eight extension registers, or none, counted in words.
                let is_plain = |it: &Operand| {
                    matches!(it.base, crate::Base::Grf(at) if matches!(at % 64, 0..=16) && at % 2 == 0)
                        && matches!(it.ty, Type::F | Type::DF)
                };
                require!(target.facts().xe2_encoding, "this target has no steps of a division");
                require!(
                    self.sources().iter().chain([&self.dst]).all(is_plain)
                        && !self.saturate
                        && self.cond.is_none(),
                    "a step of a division takes floats in general registers"
                );
                return regions::check_bounds(mode, self);
            }
            Op::Alu(op) => alu(target, self, op)?,
            Op::Bfn(_) => {
                require!(target.facts().ternary_logic, "this target has no bfn");
                require!(all_types(self, is_word_or_dword), "bfn takes words or dwords");
                require!(!self.saturate, "this operation cannot be saturated");
            }
            Op::Math(function) => math(target, self, function)?,
            Op::Dpas(product) => return dpas::check(mode, self, product),
            Op::Send(send) => return send::check(mode, self, send),
            Op::Branch(branch) => {
                require!(
                    branch.kind != BranchKind::Jmpi
                        || (self.exec_size, self.first_lane, self.no_mask) == (1, 0, true),
                    "jmpi must be (1|M0) and unmasked"
                );
                require!(
                    !branch.control
                        || matches!(
                            branch.kind,
                            BranchKind::Goto | BranchKind::If | BranchKind::Else
                        ),
                    "this branch has no .b form"
                );
                return regions::check_bounds(mode, self);
            }
            Op::Sync(function) => {
                require!(
                    self.src[0].is_null()
                        || matches!(function, SyncFn::AllRead | SyncFn::AllWrite)
                        || function == SyncFn::Barrier && target.facts().xe2_encoding,
                    "only sync.allrd and sync.allwr take a mask"
                );
                return Ok(());
            }
            Op::Nop => return Ok(()),
            Op::Illegal => return Err(Violation("illegal instruction")),
        }
        if !all_types(self, |ty| ty.bytes() < 8) {
            long_types(target, self)?;
        }
        require!(
            all_types(self, |ty| ty != Type::BF)
                || target.facts().matrix_engine
                    && self.op == Op::Alu(Alu::Mov)
                    && all_types(self, |ty| matches!(ty, Type::BF | Type::F)),
            "bfloat16 is only moved to and from floats, where there is a matrix engine"
        );
        // IGC keeps two products apart with a sum that goes nowhere (Wa_18035690555).
        let is_filler = target.facts().needs(Workaround::FreshFactor)
            && self.op == Op::Alu(Alu::Add)
            && self.dst.is_null()
            && self.cond.is_none();
        require!(
            is_filler || !self.sources().iter().any(|source| source.is_null()),
            "a source cannot be null"
        );
        require!(
            self.sources().iter().skip(1).all(|source| source.ty.bytes() > 1),
            "only the first source can be bytes"
        );
        regions::check(mode, self)
    }
}

fn all_types(inst: &Inst, wanted: impl Fn(Type) -> bool) -> bool {
    wanted(inst.dst.ty) && inst.sources().iter().all(|source| wanted(source.ty))
}

fn long_types(target: Target, inst: &Inst) -> Verdict {
    use Alu::*;
    let facts = target.facts();
    let has_doubles = !all_types(inst, |ty| ty != Type::DF);
    let has_integers = !all_types(inst, |ty| !matches!(ty, Type::Q | Type::UQ));
    require!(
        (!has_doubles || facts.doubles != Doubles::Absent)
            && (!has_integers || facts.long_integers),
        "this target has no 64-bit types of this kind"
    );
    require!(
        match inst.op {
            Op::Alu(Mov) => true,
            Op::Alu(Add | Shl | Shr | Asr | Rol | Ror) if has_integers => !has_doubles,
            Op::Alu(Add | Mul | Mad | Mac | Sel | Cmp | Cmpn) => !has_integers,
            _ => false,
        },
        "this operation takes no 64-bit type of this kind"
    );
    require!(
        !has_doubles || all_types(inst, |ty| ty != Type::HF && ty.bytes() > 1),
        "doubles do not convert to or from bytes or half floats"
    );
    Ok(())
}

fn is_word_or_dword(ty: Type) -> bool {
    matches!(ty, Type::UW | Type::W | Type::UD | Type::D)
}

fn is_dword(ty: Type) -> bool {
    matches!(ty, Type::UD | Type::D)
}

fn is_modified(source: &Operand) -> bool {
    source.abs || source.negate
}

fn alu(target: Target, inst: &Inst, op: Alu) -> Verdict {
    use Alu::*;
    let (sources, [a, b, c]) = (inst.sources(), &inst.src);
    require!(inst.cond.is_none() || op.takes_cond(), "this operation takes no condition modifier");
    require!(!inst.saturate || op.takes_saturation(), "this operation cannot be saturated");
    let is_float = a.ty.is_float();
    let is_acc = |source: &Operand| source.is_arf(Arf::Accumulator);
    require!(
        sources.iter().all(|source| source.ty.is_float() == is_float),
        "sources cannot mix floats and integers"
    );
    match op {
        Mov | Sel | Cmp | Cmpn | Csel => {}
        Add | Mul | Mac | Mad => {
            require!(!is_float || inst.dst.ty.is_float(), "float arithmetic needs a float result");
        }
        Frc | Rndu | Rndd | Rnde | Rndz => {
            require!(a.ty == Type::F, "rounding takes 32-bit floats");
        }
        _ => {
            require!(all_types(inst, |ty| !ty.is_float()), "this operation takes integers");
        }
    }
    match op {
        Cmp | Cmpn => {
            require!(inst.cond.is_some(), "cmp needs a condition");
        }
        Sel => {
            require!(
                matches!(
                    (inst.predicate, inst.cond),
                    (Some(_), None) | (None, Some(Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge))
                ),
                "sel needs either a predicate or an ordering condition"
            );
        }
        Csel => {
            require!(
                inst.cond.is_some() && inst.predicate.is_none(),
                "csel needs a condition and no predicate"
            );
            require!(
                all_types(inst, |ty| ty.bytes() == inst.dst.ty.bytes() && ty.bytes() > 1),
                "csel's operands must have one size"
            );
        }
        Mul | Mac | Mad if !is_float => {
            let (x, y) = if op == Mad { (b, c) } else { (a, b) };
            require!(!is_dword(y.ty), "the second factor of an integer product is at most a word");
            require!(
                !is_dword(x.ty) || !is_modified(y),
                "a word that multiplies a dword takes no modifier"
            );
            require!(!is_acc(x) && !is_acc(y), "an integer factor cannot be the accumulator");
            require!(
                op != Mul || !is_dword(x.ty) || !inst.saturate && inst.cond.is_none(),
                "a dword product cannot be saturated or tested"
            );
        }

        Mach | Macl | Addc | Subb => {
            let facts = target.facts();
            require!(op != Macl || facts.xe2_encoding, "this target has no macl");
            require!(op != Macl || all_types(inst, is_dword), "macl takes dwords");
            require!(
                inst.exec_size <= facts.register_lanes(),
                "the accumulator holds only a register of wide integers"
            );
            require!(is_dword(inst.dst.ty), "mach, addc and subb give dwords");
            require!(
                matches!(op, Mach | Macl) || inst.acc_write && inst.dst.ty == Type::UD,
                "addc and subb need a ud result and AccWrEn"
            );
            require!(!sources.iter().any(is_modified), "this operation takes no modifier");
        }
        Add3 => {
            require!(target.facts().ternary_logic, "this target has no add3");
            require!(all_types(inst, is_word_or_dword), "add3 takes words or dwords");
        }
        Not | And | Or | Xor => {
            require!(
                !sources.iter().any(|source| source.abs || source.negate && is_acc(source)),
                "logic takes no abs, and cannot complement the accumulator"
            );
        }
        Bfe | Bfi1 | Bfi2 | Bfrev | Fbh | Fbl | Dp4a => {
            require!(is_dword(inst.dst.ty), "this operation gives dwords");
            require!(!sources.iter().any(is_modified), "this operation takes no modifier");
        }
        Cbit => {
            require!(!is_modified(a), "this operation takes no modifier");
        }
        Rol | Ror => {
            require!(!sources.iter().any(is_modified), "this operation takes no modifier");
            require!(
                !a.ty.is_float()
                    && !a.ty.is_vector()
                    && a.ty.bytes() > 1
                    && a.ty.bytes() == inst.dst.ty.bytes(),
                "a rotation's source and result are integers of one size, and no bytes"
            );
        }
        _ => {}
    }
    Ok(())
}

fn math(target: Target, inst: &Inst, function: MathFn) -> Verdict {
    require!(
        function.sources() == 1 || target.facts().math_divide,
        "this target's maths unit has no division"
    );
    require!(
        std::iter::once(&inst.dst)
            .chain(inst.sources())
            .all(|operand| { matches!(operand.base, crate::Base::Grf(_) | crate::Base::Imm(_)) }),
        "the maths unit takes only direct general registers"
    );
    if matches!(function, MathFn::Quotient | MathFn::Remainder) {
        require!(all_types(inst, is_dword) && inst.exec_size <= 8, "division is SIMD8 on dwords");
        require!(!inst.sources().iter().any(is_modified), "division takes no modifier");
    } else {
        require!(all_types(inst, Type::is_float), "this function takes floats");
    }
    Ok(())
}
