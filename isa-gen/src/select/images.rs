//! Messages to the sampler, and typed accesses to texels.

use super::memory::atomic_op;
use super::{Form, Selector};
use crate::hardware::SAMPLERS_IN_DESCRIPTOR;
use crate::mir::{
    Arg, ImageBlock, ImageMessage, Inst, Layout as Arrangement, Memory, Op, Order, Sampling,
};
use cranelift_codegen::ir::Value;
use genlift_asm::message::{LegacyOp, SampleOp, SamplerHeader};
use genlift_dialect::{
    Fence, ImageAccess, Intrinsic, Layout, ParamIndex, SamplerMessage, Scope, Slot, TexelOp,
    constant_bits,
};

/// A message for two registers of lanes has room for no more.
const MAX_WIDE_PARAMETERS: usize = 5;

const READS: Order = Order::Reads(Memory::Device);

impl Selector<'_> {
    /// The results up to the last one that is used.
    fn used<'r>(&self, results: &'r [Value]) -> &'r [Value] {
        &results[..=results.iter().rposition(|&result| self.uses.counts[result] > 0).unwrap_or(0)]
    }

    pub(super) fn sample(
        &mut self,
        message: SamplerMessage,
        args: &[Value],
        results: &[Value],
    ) -> Option<()> {
        let SamplerMessage { layout, texture, .. } = message;
        let image = self.kernel.interface.image(texture.image)?;
        let shape = image.shape;
        let is_short = self.payload.capabilities.short_gradients;
        let op = match layout {
            Layout::SampleL => SampleOp::SampleL,
            Layout::SampleLC => SampleOp::SampleLC,
            Layout::Ld => SampleOp::Ld,
            Layout::LdLz => SampleOp::LdLz,
            Layout::Gather4 => SampleOp::Gather4,
            Layout::Gather4C => SampleOp::Gather4C,
            Layout::SampleD if !is_short => SampleOp::SampleD,
            Layout::SampleDShort if is_short && shape.axes() < 3 => SampleOp::SampleD,
            Layout::SampleDC if !is_short || shape.axes() < 3 => SampleOp::SampleDC,
            _ if !self.payload.hardware.facts().more_gradient_messages || shape.axes() == 3 => {
                return None;
            }
            Layout::SampleDCMlodShort => SampleOp::SampleDCMlod,
            Layout::SamplePoDShort => SampleOp::SamplePoD,
            _ => return None,
        };
        // Zeros at the end need not be sent, but all of a cube's direction must (Wa_14012688258).
        let is_needed = |(slot, &arg): (&Slot, &Value)| {
            constant_bits(self.dfg, arg) != Some(0)
                || shape.is_cube() && *slot == Slot::Coordinate(2)
        };
        let args = &args[..=layout.slots().iter().zip(args).rposition(is_needed).unwrap_or(0)];
        let is_gather = op.is_gather();
        let results = if is_gather { results } else { self.used(results) };

        let sampler =
            texture.sampler.map_or(Some(0), |sampler| self.payload.sampler_index(sampler))?;
        let omitted = 0xF << results.len() & 0xF;
        let header =
            SamplerHeader { offsets: texture.offsets, omitted, gather_channel: texture.channel };
        let has_header =
            is_gather || texture.offsets != [0; 3] || sampler >= SAMPLERS_IN_DESCRIPTOR;
        let is_narrow = op.has_gradients() || args.len() > MAX_WIDE_PARAMETERS;
        let sampling =
            Sampling { op, sampler, header: has_header.then(|| header.bits()), is_narrow };
        let message = ImageMessage {
            binding: self.payload.binding_index(texture.image),
            parameters: args.len() as u8,
            channels: results.len() as u8,
        };
        let op = Op::Sample(sampling, message);
        let layout = if is_narrow { Arrangement::Eights } else { Arrangement::Plain };
        let payloads = match has_header {
            true => [self.tuple(args, layout), Arg::NULL],
            false => self.payloads(args, layout),
        };
        let order = if image.access == ImageAccess::Read { Order::Free } else { READS };
        self.receive(
            Inst::new(op, Arg::NULL, &payloads).ordered(order),
            results,
            layout,
            Form::Plain,
        );
        Some(())
    }

    pub(super) fn texel(
        &mut self,
        op: TexelOp,
        image: ParamIndex,
        args: &[Value],
        results: &[Value],
    ) -> Option<()> {
        let coordinates = args.len().checked_sub(op.operands()).filter(|&count| count > 0)?;
        let is_unused = results.iter().all(|&result| self.uses.counts[result] == 0);
        let results = if is_unused { &[] } else { self.used(results) };
        let op = match op {
            TexelOp::Read | TexelOp::BlockRead if is_unused => return Some(()),
            TexelOp::BlockRead | TexelOp::BlockWrite(_) => {
                self.image_block(op, image, args, results);
                return Some(());
            }
            // Only formats of floats can lack a typed read.
            TexelOp::Read
                if self.dfg.value_type(results[0]).is_float()
                    && !self.payload.hardware.facts().reads_every_format =>
            {
                self.read_through_sampler(image, args, results);
                return Some(());
            }
            TexelOp::Read => LegacyOp::TypedRead((1 << results.len()) - 1),
            TexelOp::Write => LegacyOp::TypedWrite(0xF),
            TexelOp::Atomic(op) => LegacyOp::TypedAtomic(atomic_op(op)),
            _ => return None,
        };
        let writes = !matches!(op, LegacyOp::TypedRead(_));
        self.has_written_texels |= writes;
        let (layout, payloads) = match args.split_at(coordinates) {
            _ if self.payload.hardware.facts().legacy_port => {
                (Arrangement::Eights, self.payloads(args, Arrangement::Eights))
            }
            (position, []) => {
                (Arrangement::Plain, [self.tuple(position, Arrangement::Plain), Arg::NULL])
            }
            (position, values) => (
                Arrangement::Plain,
                [position, values].map(|it| self.tuple(it, Arrangement::Plain)),
            ),
        };
        let message = ImageMessage {
            binding: self.payload.binding_index(image),
            parameters: coordinates as u8,
            channels: results.len() as u8,
        };
        let order = if writes { Order::Writes(Memory::Device) } else { READS };
        let send = Inst::new(Op::Typed(op, message), Arg::NULL, &payloads).ordered(order);
        self.receive(send, results, layout, Form::Plain);
        Some(())
    }

    fn image_block(&mut self, op: TexelOp, image: ParamIndex, args: &[Value], results: &[Value]) {
        let mut sources = [self.raw(args[0]), self.raw(args[1]), Arg::NULL];
        let (block, order) = if let TexelOp::BlockWrite(lane_bytes) = op {
            let data = self.raw(args[2]);
            (sources[2], self.has_written_texels) = (self.in_lanes(data), true);
            (ImageBlock::Write { lane_bytes }, Order::Writes(Memory::Device))
        } else {
            (ImageBlock::Read { rows: results.len() as u8 }, READS)
        };
        let op = Op::ImageBlock(block, self.payload.binding_index(image));
        let send = Inst::new(op, Arg::NULL, &sources).ordered(order);
        self.receive(send, results, Arrangement::Eights, Form::Plain);
    }

    /// A work-item must see its own writes, and the sampler's cache does not.
    fn read_through_sampler(&mut self, image: ParamIndex, position: &[Value], results: &[Value]) {
        let func = &self.kernel.body.func;
        let around =
            self.flow.outermost_without(self.position, 0).map_or(0..0, |lp| lp.blocks.clone());
        let mut insts =
            self.flow.order[around].iter().flat_map(|&block| func.layout.block_insts(block));
        let writes = |inst| matches!(self.kernel.body.intrinsic(inst), Some(Intrinsic::Texel(op, _)) if op != TexelOp::Read);
        if self.has_written_texels || insts.any(writes) {
            self.insts.push(
                Inst::new(Op::Fence(Fence::Image(Scope::Workgroup)), Arg::NULL, &[])
                    .ordered(Order::Fence),
            );
        }
        let (op, order) = match position.len() {
            ..=3 => (SampleOp::LdLz, [0, 1, 2, 3]),
            _ => (SampleOp::Ld, [0, 1, 3, 2]),
        };
        let args: Vec<Value> =
            order.iter().filter_map(|&index| position.get(index).copied()).collect();
        let message = ImageMessage {
            binding: self.payload.binding_index(image),
            parameters: args.len() as u8,
            channels: results.len() as u8,
        };
        let payloads = self.payloads(&args, Arrangement::Plain);
        let op = Op::Sample(Sampling { op, sampler: 0, header: None, is_narrow: false }, message);
        let send = Inst::new(op, Arg::NULL, &payloads).ordered(READS);
        self.receive(send, results, Arrangement::Plain, Form::Plain);
    }

    /// The first value is a payload where it is. So is the second, if there is no third.
    fn payloads(&mut self, values: &[Value], layout: Arrangement) -> [Arg; 2] {
        let first = match (self.raw(values[0]), self.zeros) {
            (zero, Some(zeros)) if zero.bits() == Some(0) => zeros,
            (zero, None) if zero.bits() == Some(0) => {
                let zeros = self.in_lanes(zero);
                *self.zeros.insert(zeros)
            }
            (other, _) => self.in_lanes(other),
        };
        match &values[1..] {
            [] => [first, Arg::NULL],
            second @ [_] => [first, self.data(second, first)],
            rest => [first, self.tuple(rest, layout)],
        }
    }
}
