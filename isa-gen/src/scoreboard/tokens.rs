//! Chooses a token for each message, and each use of the maths unit or the matrix engine.
//!
//! Taking a token waits for its last holder, so each takes the one that should be free first.

use super::footprint::Footprint;
use crate::bits::Bits;
use crate::hardware::{MATRIX_LATENCY, TOKENS, latency_of_unit};
use genlift_asm::message::Message;
use genlift_asm::{Inst, Op, Pipe, Sfid, Target, Token};

/// What an instruction is taken to cost, in cycles.
const ISSUE: i32 = 2;

#[derive(Clone, Copy, Default)]
struct Holder {
    done_at: i32,
    writes: Bits,
}

#[derive(Default)]
pub(super) struct Tokens {
    holders: [Holder; TOKENS],
    clock: i32,
    /// What all the holders write.
    awaited: Bits,
}

impl Tokens {
    /// It must be shown each instruction once, in order.
    #[inline]
    pub fn hand_out(&mut self, target: Target, inst: &mut Inst, footprint: &mut Footprint) {
        let Self { holders, clock, awaited } = self;
        *clock += ISSUE;
        let touched = footprint.touched.reads | footprint.touched.writes;
        // A product waits for its accumulator anyway, and needs no `sync` if it takes that token.
        let is_product = matches!(inst.op, Op::Dpas(_));
        let mut accumulators = holders.iter().map(|it| it.writes.meets(footprint.touched.writes));
        let inherited = if is_product { accumulators.position(|meets| meets) } else { None };
        if awaited.meets(touched) {
            for holder in holders.iter_mut().filter(|holder| holder.writes.meets(touched)) {
                *clock = holder.done_at.max(*clock);
                *awaited = *awaited & !std::mem::take(&mut holder.writes);
            }
        }
        // From Xe2 on, the message that ends the thread takes a token like any other.
        if footprint.pipe != Pipe::OutOfOrder || inst.is_eot() && !target.facts().xe2_encoding {
            return;
        }
        let unit = match inst.op {
            Op::Send(send) => Some(match Message::decode(target, send, inst.exec_size) {
                Some(Message::Legacy(legacy)) if legacy.is_local() => Sfid::Slm,
                _ => send.sfid,
            }),
            _ => None,
        };
        // A holder whose result is still to be read may be later than it seems.
        let free_at = |holder: &Holder| {
            (holder.done_at.max(*clock), !holder.writes.is_empty(), holder.done_at)
        };
        let soonest = || (0..holders.len()).min_by_key(|&token| free_at(&holders[token]));
        let token = inherited.or_else(soonest).unwrap_or(0);
        *clock = holders[token].done_at.max(*clock);
        let writes = footprint.touched.writes;
        let latency = if is_product { MATRIX_LATENCY } else { latency_of_unit(unit) };
        holders[token] = Holder { done_at: *clock + latency, writes };
        *awaited |= writes;
        (footprint.token, inst.swsb.token) = (Some(token as u8), Some(Token::Set(token as u8)));
    }
}
