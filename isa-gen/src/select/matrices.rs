//! Products of matrices, and the messages and moves that feed them.

use super::integer::read_as;
use super::{Form, Held, Selector};
use crate::mir::{Arg, Inst, Layout, Memory, Op, Order, Place, TupleData};
use cranelift_codegen::ir::{InstructionData, Opcode, Value, types};
use genlift_asm::message::{self, RectangleOp};
use genlift_asm::{Alu, Type};
use genlift_dialect::edges::exits;
use genlift_dialect::{MatrixOp, MatrixShape, Rectangle, RectangleKind, constant_bits};

/// What a message can add to its header's column and row.
const OFFSETS: std::ops::Range<i32> = -512..512;

impl Selector<'_> {
    pub(super) fn matrix(&mut self, op: MatrixOp, args: &[Value], results: &[Value]) -> Option<()> {
        let lanes = self.kernel.interface.subgroup_size?;
        match op {
            MatrixOp::Product(shape, run) => self.multiply_matrices(shape, run, args, results),
            MatrixOp::Rectangle(rectangle) => self.rectangle(rectangle, args, results),
            MatrixOp::Slice { lanes: run, part } => {
                let (whole, ty) = (self.raw(args[0]), self.dfg.value_type(results[0]));
                let source = self.in_lanes(whole).typed(read_as(ty, false));
                let slice = self.emit(Op::Slice { lanes: run, part }, Type::UD, &[source]);
                if u32::from(run) == lanes {
                    self.slices.insert(slice.lanes()?, (source, part));
                }
                let form = if ty == types::I32 { Form::Plain } else { Form::ZeroExtended };
                self.define(results[0], Held::with_form(slice, form));
                Some(())
            }
            MatrixOp::Join => {
                let whole = self.join(args);
                self.define(results[0], whole.into());
                Some(())
            }
            _ => None,
        }
    }

    fn join(&mut self, args: &[Value]) -> Arg {
        let ty = self.dfg.value_type(args[0]);
        let narrow = read_as(ty, false);
        let parts = args.iter().map(|&value| {
            let part =
                self.part(value, ty, false).filter(|it| it.byte == 0 && it.lanes().is_some());
            let part = part.unwrap_or_else(|| self.raw(value));
            self.in_lanes(part).typed(narrow)
        });
        let parts: Vec<Arg> = parts.collect();
        let origin = |part: &Arg| self.slices.get(&part.lanes()?).copied();
        if let Some((whole, _)) = origin(&parts[0]).filter(|(whole, _)| whole.ty == narrow)
            && (0..).zip(&parts).all(|(index, it)| origin(it) == Some((whole, index)))
        {
            return whole;
        }
        (0..).zip(parts).fold(Arg::NULL, |rest, (part, source)| {
            self.emit(Op::Join { part }, Type::UD, &[source, Arg::NULL, rest])
        })
    }

    fn multiply_matrices(
        &mut self,
        shape: MatrixShape,
        run: u8,
        args: &[Value],
        results: &[Value],
    ) -> Option<()> {
        let mut dpas = shape.instruction(self.payload.capabilities)?;
        dpas.rows = shape.rows.try_into().ok()?;
        let a_values = (u16::from(dpas.rows) * dpas.row_bytes()).div_ceil(4 * u16::from(run));
        let (a, rest) = args.split_at(a_values.into());
        let (b, c) = rest.split_at(rest.len() - results.len());
        let ty = if shape.a.is_float() { Type::F } else { Type::D };
        let is_zero = c.iter().all(|&value| constant_bits(self.dfg, value) == Some(0));
        let c = if is_zero { Arg::NULL } else { self.tuple(c, Layout::Plain) };
        let sources = [c.typed(ty), self.tuple(b, Layout::Plain), self.tuple(a, Layout::Plain)];
        let product = Inst::new(Op::Product(dpas), Arg::NULL.typed(ty), &sources);
        self.receive(product, results, Layout::Plain, Form::Plain);
        self.last_product = Some(self.position);
        Some(())
    }

    /// Whether a branch that lanes may disagree on comes before a product, or in a loop around it.
    pub(super) fn has_divergent_products(&self) -> bool {
        let Some(last) = self.last_product else { return false };
        let end = self.flow.outermost_without(last, 0).map_or(last, |around| around.blocks.end);
        let func = &self.kernel.body.func;
        let forks = self.flow.order[..end].iter().filter(|&&block| exits(func, block).len() > 1);
        let branches = forks.filter_map(|&block| func.layout.last_inst(block));
        branches
            .flat_map(|inst| self.dfg.inst_args(inst))
            .any(|&it| !self.uniformity.is_uniform(it))
    }

    /// A value that all lanes of a whole subgroup share, as a scalar.
    fn of_first_lane(&mut self, value: Value) -> Arg {
        let arg = self.raw(value);
        let Some(reg) = arg.lanes() else { return arg };
        let copy = self.first_lanes.get(&reg).copied().unwrap_or_else(|| {
            self.emit_as(true, Op::Alu(Alu::Mov), Type::UD, &[Arg::new(Place::Lane(reg, 0))])
        });
        self.first_lanes.insert(reg, copy);
        copy
    }

    /// A coordinate, less a constant that the message can add.
    fn coordinate(&mut self, value: Value) -> (Arg, i16) {
        let small =
            |it| constant_bits(self.dfg, it).map(|it| it as i32).filter(|it| OFFSETS.contains(it));
        match self.foldable(value) {
            _ if let Some(offset) = small(value) => (Arg::imm(0), offset as i16),
            Some(InstructionData::Binary { opcode: Opcode::Iadd, args: [base, offset] })
                if let Some(offset) = small(offset) =>
            {
                (self.of_first_lane(base), offset as i16)
            }
            _ => (self.of_first_lane(value), 0),
        }
    }

    fn rectangle(&mut self, rectangle: Rectangle, args: &[Value], results: &[Value]) -> Option<()> {
        let (&[ref surface @ .., column, row], stored) = args.split_first_chunk::<7>()?;
        let [(column, across), (row, down)] = [column, row].map(|value| self.coordinate(value));
        let shape = [rectangle.width - 1, rectangle.height - 1, rectangle.count - 1, 0];
        let surface = surface.map(|value| self.of_first_lane(value));
        let header = surface.into_iter().chain([column, row, Arg::imm(u32::from_le_bytes(shape))]);
        let members = header.map(|arg| arg.place).collect();
        let header = self.tuple_of(TupleData { members, layout: Layout::Plain });
        let op = match rectangle.kind {
            RectangleKind::Store => RectangleOp::Store,
            RectangleKind::LoadInterleaved => RectangleOp::LoadInterleaved,
            RectangleKind::LoadTransposed => RectangleOp::LoadTransposed,
            _ => RectangleOp::Load,
        };
        let mut message =
            message::Rectangle::new(op, rectangle.element_bytes, rectangle.registers() as u8);
        message.offset = [across, down];
        let (data, order) = match stored {
            [] => (Arg::NULL, Order::Reads(Memory::Device)),
            _ => (self.tuple(stored, Layout::Plain), Order::Writes(Memory::Device)),
        };
        let send = Inst::new(Op::Rectangle(message), Arg::NULL, &[header, data]).ordered(order);
        self.receive(send, results, Layout::Plain, Form::Plain);
        self.payload.hardware.facts().rectangles.then_some(())
    }
}
