//! Chooses a token for each message, and each use of the maths unit or the matrix engine.
//!
//! Taking a token waits for its last holder, so each takes the one that should be free first.

use super::footprint::Footprint;
use crate::bits::{Bits, ones};
use crate::hardware::{MATRIX_LATENCY, TOKENS, latency_of_unit};
use genlift_asm::message::Message;
use genlift_asm::{Inst, Op, Pipe, Sfid, Target, Token};

/// What an instruction is taken to cost, in cycles.
const ISSUE: i32 = 2;

const _: () = assert!(TOKENS <= u16::BITS as usize, "`unread` has a bit for each");

#[derive(Clone, Copy, Default)]
struct Holder {
    done_at: i32,
    writes: Bits,
}

#[derive(Default)]
pub(super) struct Tokens {
    holders: [Holder; TOKENS],
    clock: i32,
    /// A bit for each holder whose result nothing has touched, and what those write.
    unread: u16,
    awaited: Bits,
}

impl Tokens {
    /// It must be shown each instruction once, in order.
    #[inline]
    pub fn hand_out(&mut self, target: Target, inst: &mut Inst, footprint: &mut Footprint) {
        let Self { holders, clock, unread, awaited } = self;
        *clock += ISSUE;
        let touched = footprint.touched.reads | footprint.touched.writes;
        // A product waits for its accumulator anyway, and needs no `sync` if it takes that token.
        let is_product = matches!(inst.op, Op::Dpas(_));
        let mut accumulators = holders.iter().map(|it| it.writes.meets(footprint.touched.writes));
        let inherited = if is_product { accumulators.position(|meets| meets) } else { None };
        if awaited.meets(touched) {
            for token in ones(*unread) {
                let holder = &mut holders[token];
                if holder.writes.meets(touched) {
                    *clock = holder.done_at.max(*clock);
                    *awaited = *awaited & !std::mem::take(&mut holder.writes);
                    *unread &= !(1 << token);
                }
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
        // A holder whose result is still to be read may be later than it seems. Of equals, the
        // first to be done wins. One integer compares quicker than a tuple.
        let free_at = |token: usize| {
            let done_at = holders[token].done_at;
            let delay = 2 * (done_at - *clock).max(0) + i32::from(*unread >> token & 1);
            i64::from(delay) << i32::BITS | i64::from(done_at)
        };
        let soonest = || (0..holders.len()).min_by_key(|&token| free_at(token));
        let token = inherited.or_else(soonest).unwrap_or(0);
        *clock = holders[token].done_at.max(*clock);
        let writes = footprint.touched.writes;
        let latency = if is_product { MATRIX_LATENCY } else { latency_of_unit(unit) };
        holders[token] = Holder { done_at: *clock + latency, writes };
        *awaited |= writes;
        *unread = *unread & !(1 << token) | u16::from(!writes.is_empty()) << token;
        (footprint.token, inst.swsb.token) = (Some(token as u8), Some(Token::Set(token as u8)));
    }
}
