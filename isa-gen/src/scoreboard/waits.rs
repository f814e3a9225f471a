//! What one instruction waits for, and how that is written on it and before it.

use genlift_asm::{Distance, Inst, Op, Operand, Swsb, SyncFn, Target, Token, WaitPipe};

/// Tokens are bits.
#[derive(Clone, Copy, Default)]
pub(super) struct Waits {
    pub distance: Option<Distance>,
    pub results: u16,
    pub sources: u16,
    /// The token waits that must be on an unmasked instruction.
    pub unmasked: u16,
}

impl Waits {
    /// Gives `inst` as many of the waits as it can carry, and appends `sync`s for the rest.
    #[inline]
    pub fn attach(mut self, target: Target, inst: &mut Inst, out: &mut Vec<Inst>) {
        if !target.facts().split_pipes
            && let Some(distance) = &mut self.distance
        {
            distance.pipe = WaitPipe::Implied;
        }
        if self.results | self.sources == 0 && inst.swsb.token.is_none() && !inst.is_eot() {
            inst.swsb.distance = self.distance;
        } else {
            self.attach_with_tokens(target, inst, out);
        }
    }

    fn attach_with_tokens(self, target: Target, inst: &mut Inst, out: &mut Vec<Inst>) {
        let (has_one_pipe, mut distance) = (!target.facts().split_pipes, self.distance);
        let paired = inst.paired_wait_pipe(target);
        // The distance as it must be written beside a token, if it then still covers the same.
        let beside_token = |distance: Distance| {
            let can_share = |it: &Distance| {
                let token = inst.swsb.token.or(inst.is_eot().then_some(Token::Set(0)));
                inst.can_carry(
                    target,
                    Swsb { distance: Some(*it), token: token.or(Some(Token::Dst(0))) },
                )
            };
            let same = has_one_pipe
                || paired == WaitPipe::All
                || inst.implied_wait_pipe(target) == distance.pipe;
            // The pipe that a bare distance on `dpas` counts in is not documented.
            let same = same && !matches!(inst.op, Op::Dpas(_));
            [Some(distance), same.then_some(Distance { pipe: paired, ..distance })]
                .into_iter()
                .flatten()
                .find(can_share)
        };
        let shared = distance.map(beside_token);
        if inst.swsb.token.is_some() || inst.is_eot() {
            match shared {
                Some(None) => out.push(Inst::wait(Swsb { distance: distance.take(), token: None })),
                _ => distance = shared.flatten(),
            }
        }
        let (mut results, mut sources) = (self.results, self.sources);
        if let Some(Token::Set(own)) = inst.swsb.token {
            // Taking a token waits for its holder.
            let implied = 1 << own & !self.unmasked;
            (results, sources) = (results & !implied, sources & !implied);
        } else if !inst.is_eot() && shared != Some(None) {
            // The rarer kind goes on the instruction, since one `sync` serves all of the other.
            let mut kinds = [(&mut results, Token::Dst as fn(_) -> _), (&mut sources, Token::Src)];
            kinds.sort_by_key(|(tokens, _)| tokens.count_ones());
            for (tokens, kind) in kinds {
                let Some(number) = (*tokens & !self.unmasked).checked_ilog2() else { continue };
                let swsb = Swsb { distance: shared.flatten(), token: Some(kind(number as u8)) };
                if inst.can_carry(target, swsb) {
                    (inst.swsb.token, distance) = (swsb.token, swsb.distance);
                    *tokens &= !(1 << number);
                    break;
                }
            }
        }
        let mut push = |sync: Option<Inst>| {
            let Some(mut sync) = sync else { return };
            // After an indirect source, only a `sync.nop` may come before the wait for it.
            if !matches!(sync.op, Op::Sync(SyncFn::Nop)) {
                sync.swsb.distance =
                    distance.take_if(|it| has_one_pipe || it.pipe == WaitPipe::All);
            }
            out.push(sync);
        };
        push(wait_for(sources, Token::Src, SyncFn::AllRead));
        push(wait_for(results, Token::Dst, SyncFn::AllWrite));
        inst.swsb.distance = distance;
    }
}

fn wait_for(tokens: u16, one: fn(u8) -> Token, several: SyncFn) -> Option<Inst> {
    let last = tokens.checked_ilog2()?;
    if tokens.is_power_of_two() {
        return Some(Inst::wait(Swsb::token(one(last as u8))));
    }
    let mut sync = Inst::sync(several).unmasked();
    sync.src[0] = Operand::ud(tokens.into());
    Some(sync)
}
