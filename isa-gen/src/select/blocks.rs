//! Loads and stores of whole registers, for all lanes at once.

use super::{Form, Selector};
use crate::mir::{Arg, Inst, Layout, Memory, Op, Order};
use cranelift_codegen::ir::Value;
use genlift_asm::message::{DataSize, LscOp};
use genlift_dialect::Access;

impl Selector<'_> {
    /// Either `stored` or `results` is empty.
    pub(super) fn block_access(
        &mut self,
        access: Access,
        (address, stored): (&[Value], &[Value]),
        results: &[Value],
    ) -> Option<()> {
        let (count, moved) = ((stored.len() + results.len()) as u8, stored.iter().chain(results));
        if moved.map(|&value| self.dfg.value_type(value).bytes()).any(|bytes| bytes != 4) {
            return None;
        }
        let mut sources = [Arg::NULL; 3];
        for (index, &half) in [0, 2].into_iter().zip(address) {
            sources[index] = self.for_thread(half);
        }
        let (op, order) = if stored.is_empty() {
            (LscOp::LoadBlock(count), Order::Reads(Memory::Device))
        } else {
            sources[1] = self.data(stored, Arg::NULL);
            (LscOp::StoreBlock(count), Order::Writes(Memory::Device))
        };
        let message = self.cached(self.message(access.space, op, DataSize::D32)?);
        let send = Inst::new(Op::Block(message), Arg::NULL, &sources).ordered(order);
        self.receive(send, results, Layout::Plain, Form::Plain);
        Some(())
    }

    /// A value that all lanes share, as a scalar.
    fn for_thread(&mut self, value: Value) -> Arg {
        let arg = self.raw(value);
        if arg.lanes().is_none() {
            return arg;
        }
        let lane = self.first_lane();
        self.emit_as(true, Op::Shuffle, arg.ty, &[arg, lane])
    }
}
