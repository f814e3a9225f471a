//! Exchanges between lanes.

use super::{Held, Selector};
use crate::mir::{Arg, Op, Scan};
use cranelift_codegen::ir::Value;
use genlift_asm::{Alu, Type};
use genlift_dialect::{GroupOp, SubgroupOp};

impl Selector<'_> {
    pub(super) fn subgroup(&mut self, op: SubgroupOp, args: &[Value]) -> Option<Held> {
        let value = args[0];
        let (combine, scan) = match op {
            SubgroupOp::Ballot => {
                let tested = self.tested(value);
                return Some(self.emit_as(true, Op::Ballot, Type::UD, &[tested]).into());
            }
            SubgroupOp::Shuffle | SubgroupOp::BroadcastFirst => {
                let held = self.held(value);
                if held.arg.lanes().is_none() {
                    return Some(held);
                }
                let lane = match args.get(1) {
                    Some(&lane) => self.raw(lane),
                    None => self.first_lane(),
                };
                let lane = self.in_register(lane);
                return Some(Held::with_form(
                    self.emit(Op::Shuffle, Type::UD, &[held.arg, lane]),
                    held.form,
                ));
            }
            SubgroupOp::Reduce(combine) => (combine, Scan::Total),
            SubgroupOp::InclusiveScan(combine) => (combine, Scan::Inclusive),
            SubgroupOp::ExclusiveScan(combine) => (combine, Scan::Exclusive),
            _ => return None,
        };
        if combine == GroupOp::Mul || self.dfg.value_type(value).bytes() != 4 {
            return None;
        }
        // The result may be uniform, but what goes into it is each lane's own.
        let scalar = std::mem::replace(&mut self.scalar, false);
        let source = self.raw(value);
        Some(self.emit_as(scalar, Op::Scan(combine, scan), Type::UD, &[source]).into())
    }

    fn first_lane(&mut self) -> Arg {
        let all = self.in_register(Arg::imm(1));
        let active = self.emit_as(true, Op::Ballot, Type::UD, &[all]);
        self.emit_as(true, Op::Alu(Alu::Fbl), Type::UD, &[active])
    }
}
