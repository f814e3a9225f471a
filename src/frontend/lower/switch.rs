//! `OpSwitch` as comparisons.

use cranelift_codegen::ir::{InstBuilder, Value};
use genlift_dialect::build::switch::{Run, branch_among};
use genlift_dialect::build::{Build, fold};
use smallvec::SmallVec;
use std::collections::BTreeMap;

use super::Lowerer;
use crate::frontend::problem::{Result, fail, well_typed};
use crate::frontend::reader::{number, split};

/// A switch with more cases than this becomes a search, not a chain of comparisons.
const MAX_CHAINED_CASES: usize = 4;

#[derive(Clone, Copy)]
struct Case {
    literal: u64,
    target: u32,
}

impl Lowerer<'_, '_> {
    pub(super) fn switch(&mut self, operands: &[u32]) -> Result<()> {
        let ([selector, _], pairs) = split(operands)?;
        let (e, selector) = (self.e, self.scalar(selector)?);
        let (ty, targets) = (e.ty(selector), self.frame.cfg.successors(self.frame.block));
        let (width, default) = (ty.bytes().div_ceil(4) as usize, targets[0]);
        well_typed(ty.is_int() && pairs.len() == (targets.len() - 1) * (width + 1))?;
        let case = |(pair, &target): (&[u32], _)| Case {
            literal: fold::truncate(ty, number(&pair[..width])),
            target,
        };
        let mut cases: SmallVec<[_; MAX_CHAINED_CASES]> =
            pairs.chunks(width + 1).zip(&targets[1..]).map(case).collect();
        cases.sort_unstable_by_key(|case| case.literal);
        if cases.windows(2).any(|pair| pair[0].literal == pair[1].literal) {
            fail!("two cases have the same value");
        }
        if let Some(bits) = self.known(selector) {
            let taken = cases.iter().find(|case| case.literal == bits);
            return self.jump(taken.map_or(default, |case| case.target));
        }
        cases.retain(|case| case.target != default);
        if cases.len() > MAX_CHAINED_CASES {
            return self.search_cases(selector, &cases, default);
        }
        let Some((last, others)) = cases.split_last() else { return self.jump(default) };
        let matches = |case: &Case| e.eq(selector, case.literal as i64);
        for case in others {
            let ((block, args), next) = (self.edge(case.target)?, e.new_block());
            let condition = matches(case);
            e.cursor().ins().brif(condition, block, &args, next, &[]);
            e.enter(next);
        }
        self.branch_to(matches(last), last.target, default)
    }

    /// Many branches may lead to one target, so each gets a block that passes its arguments.
    fn search_cases(&mut self, selector: Value, cases: &[Case], default: u32) -> Result<()> {
        // Even if the cases leave it no selector: the walk skips a block that nothing has branched
        // to, and in an irreducible function a later one may.
        let (e, mut blocks) = (self.e, BTreeMap::from([(default, self.e.new_block())]));
        let mut run = |first, target| Run {
            first,
            to: (*blocks.entry(target).or_insert_with(|| e.new_block())).into(),
        };
        let (mut runs, mut next) = (Vec::new(), 0);
        for &Case { literal, target } in cases {
            runs.extend((next < literal).then(|| run(next, default)));
            runs.push(run(literal, target));
            next = fold::truncate(e.ty(selector), literal.wrapping_add(1));
        }
        runs.extend((next != 0).then(|| run(next, default)));
        branch_among(e, selector, runs);
        for (target, block) in blocks {
            e.enter(block);
            self.jump(target)?;
        }
        Ok(())
    }
}
