//! Messages to the sampler, and typed accesses to texels.

use super::Selector;
use super::memory::atomic_op;
use crate::mir::{Arg, ImageMessage, Inst, Op, Ring, Sampling};
use cranelift_codegen::ir::Value;
use genlift_asm::Type;
use genlift_asm::message::{LegacyOp, SampleOp, SamplerHeader};
use genlift_dialect::{Layout, ParamIndex, SamplerMessage, Slot, TexelOp, constant_bits};

/// A SIMD16 message has room for no more.
const MAX_WIDE_PARAMETERS: usize = 5;
/// A descriptor names this many samplers, and a header the rest.
pub(crate) const SAMPLERS_IN_DESCRIPTOR: u8 = 16;
/// What a window of the address ring holds.
const ADDRESS_COMPONENTS: usize = 2;

impl Selector<'_> {
    /// The results up to the last one that is used.
    fn used<'r>(&self, results: &'r [Value]) -> &'r [Value] {
        &results[..=results.iter().rposition(|&result| self.uses[result] > 0).unwrap_or(0)]
    }

    pub(super) fn sample(
        &mut self,
        message: SamplerMessage,
        args: &[Value],
        results: &[Value],
    ) -> Option<()> {
        let SamplerMessage { layout, texture, .. } = message;
        let shape = self.kernel.interface.image(texture.image)?.shape;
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
            _ => return None,
        };
        // Zeros at the end need not be sent, but all of a cube's direction must (Wa_14012688258).
        let is_needed = |(slot, &arg): (&Slot, &Value)| {
            constant_bits(self.dfg, arg) != Some(0)
                || shape.is_cube() && *slot == Slot::Coordinate(2)
        };
        let args = &args[..=layout.slots().iter().zip(args).rposition(is_needed).unwrap_or(0)];
        let results = self.used(results);

        let sampler =
            texture.sampler.map_or(Some(0), |sampler| self.payload.sampler_index(sampler))?;
        let header =
            SamplerHeader { offsets: texture.offsets, omitted: 0, gather_channel: texture.channel };
        let has_header = matches!(op, SampleOp::Gather4 | SampleOp::Gather4C)
            || header != SamplerHeader::default()
            || sampler >= SAMPLERS_IN_DESCRIPTOR;
        let sampling = Sampling { op, sampler, header: has_header.then(|| header.bits()) };
        let components = args.len().max(results.len());
        let is_narrow = matches!(op, SampleOp::SampleD | SampleOp::SampleDC)
            || args.len() > MAX_WIDE_PARAMETERS;
        let message = ImageMessage {
            binding: self.payload.binding_index(texture.image),
            parameters: args.len() as u8,
            channels: results.len() as u8,
            pitches: is_narrow.then_some([components as u8; 2]),
        };
        let op = Op::Sample(sampling, message);
        let window = self.window(Ring::Data, components);
        match *args {
            _ if is_narrow => {
                self.split_into(&window, components, args);
                self.insts.push(Inst::new(op, window(0), &[window(0)]));
                self.join_from(&window, components, results);
                return Some(());
            }
            // The two payloads can be registers as they are.
            [first, ref rest @ ..] if rest.len() <= 1 && !has_header => {
                let first = self.raw(first);
                let first = self.in_lanes(first);
                let second = if rest.is_empty() { Arg::NULL } else { self.data(rest, first) };
                self.insts.push(Inst::new(op, window(0), &[first, second]));
            }
            _ => {
                for (component, &arg) in args.iter().enumerate() {
                    let source = self.raw(arg);
                    self.insts.push(Inst::mov(window(component), source));
                }
                self.insts.push(Inst::new(op, window(0), &[window(0)]));
            }
        }
        self.copy_out(window, results);
        Some(())
    }

    pub(super) fn texel(
        &mut self,
        op: TexelOp,
        image: ParamIndex,
        args: &[Value],
        results: &[Value],
    ) -> Option<()> {
        let (coordinates, values) = args.split_at(args.len().checked_sub(op.operands())?);
        let is_unused = results.iter().all(|&result| self.uses[result] == 0);
        let results = if is_unused { &[] } else { self.used(results) };
        let op = match op {
            TexelOp::Read if is_unused => return Some(()),
            TexelOp::Read => LegacyOp::TypedRead((1 << results.len()) - 1),
            TexelOp::Write => LegacyOp::TypedWrite(0xF),
            TexelOp::Atomic(op) => LegacyOp::TypedAtomic(atomic_op(op)),
            _ => return None,
        };
        // Few coordinates go apart, which keeps the windows for data small.
        let (apart, together) = if coordinates.len() <= ADDRESS_COMPONENTS {
            (coordinates, values)
        } else {
            (&[][..], args)
        };
        let components = together.len().max(results.len());
        let data = self.window(Ring::Data, components);
        self.split_into(&data, components, together);
        let (sources, first_pitch) = if apart.is_empty() {
            ([data(0), Arg::NULL], components)
        } else {
            let addresses = self.window(Ring::Address, ADDRESS_COMPONENTS);
            self.split_into(&addresses, ADDRESS_COMPONENTS, apart);
            (
                [addresses(0), if values.is_empty() { Arg::NULL } else { data(0) }],
                ADDRESS_COMPONENTS,
            )
        };
        let message = ImageMessage {
            binding: self.payload.binding_index(image),
            parameters: coordinates.len() as u8,
            channels: results.len() as u8,
            pitches: Some([first_pitch as u8, components as u8]),
        };
        let dst = if is_unused { Arg::NULL } else { data(0) };
        self.insts.push(Inst::new(Op::Typed(op, message), dst, &sources));
        self.join_from(&data, components, results);
        Some(())
    }

    /// Lays values out for a message of eight lanes, and then for that of the next eight.
    fn split_into(&mut self, window: impl Fn(usize) -> Arg, pitch: usize, values: &[Value]) {
        for (component, &value) in values.iter().enumerate() {
            let source = self.raw(value);
            let op = Op::Split { register: component as u8, pitch: pitch as u8 };
            self.insts.push(Inst::new(op, window(0), &[source]));
        }
    }

    fn join_from(&mut self, window: impl Fn(usize) -> Arg, pitch: usize, results: &[Value]) {
        for (component, &result) in results.iter().enumerate() {
            let op = Op::Join { register: component as u8, pitch: pitch as u8 };
            let joined = self.emit(op, Type::UD, &[window(0)]);
            self.define(result, joined.into());
        }
    }
}
