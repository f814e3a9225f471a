//! Constants that an instruction cannot hold as immediates.

use super::Selector;
use crate::mir::{Arg, Exit, Inst, Place};
use smallvec::SmallVec;

/// How many are remembered for reuse within a block.
const IN_BLOCK: usize = 8;
/// How many are set before a nest of loops, and kept throughout it.
const IN_NEST: usize = 32;

#[derive(Default)]
pub(super) struct Constants {
    of_block: SmallVec<[(u32, Place); IN_BLOCK]>,
    of_nest: Vec<(u32, Place)>,
    /// The position of the one block that enters the present nest.
    before_nest: Option<usize>,
}

impl Selector<'_> {
    pub(super) fn forget_constants(&mut self) {
        let nest = self.flow.outermost_without(self.position, 0).filter(|lp| !lp.irreducible);
        let before = nest.map(|lp| lp.blocks.start - 1).filter(|&before| {
            matches!(self.program.blocks[before].exit, Exit::Jump(to, _) if to == before + 1)
        });
        self.constants.of_block.clear();
        if std::mem::replace(&mut self.constants.before_nest, before) != before {
            self.constants.of_nest.clear();
        }
    }

    pub(super) fn in_register(&mut self, arg: Arg) -> Arg {
        let Some(bits) = arg.bits() else { return arg };
        let Constants { of_block, of_nest, .. } = &self.constants;
        if let Some(&(_, place)) = of_block.iter().chain(of_nest).find(|(known, _)| *known == bits)
        {
            return Arg { place, ..arg };
        }
        let reg = self.new_reg(true);
        let set = Inst::mov(reg, Arg::imm(bits));
        let Constants { of_block, of_nest, before_nest } = &mut self.constants;
        if let Some(before) = before_nest.filter(|_| of_nest.len() < IN_NEST) {
            self.program.blocks[before].insts.push(set);
            of_nest.push((bits, reg.place));
        } else {
            self.insts.push(set);
            of_block.truncate(IN_BLOCK - 1);
            of_block.insert(0, (bits, reg.place));
        }
        Arg { place: reg.place, ..arg }
    }
}
