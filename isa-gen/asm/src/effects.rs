//! What an instruction reads and writes, and where it executes: the one description that a
//! scoreboard pass and its checker share.

use crate::message::Lengths;
use crate::target::NARROW_REGISTER_BYTES;
use crate::{
    Alu, Arf, Base, BranchKind, Descriptor, Doubles, Inst, Op, Operand, Pipe, PredMode, Region,
    SendOp, Swsb, Target, Token, Type, WaitPipe,
};

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Storage {
    /// The general registers.
    Grf,
    /// The accumulators.
    Accumulator,
    /// The flag registers, of 4 bytes each. The hardware interlocks them.
    Flag,
    /// The 32 bytes of `a0`.
    Address,
}

/// A range of bytes in a register file, from an operand's first element to its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The file.
    pub storage: Storage,
    /// The first byte.
    pub start: u16,
    /// One past the last byte.
    pub end: u16,
}

impl Span {
    /// The 32-byte registers that it touches.
    #[deprecated(note = "use `Span::registers_on`")]
    pub fn registers(self) -> std::ops::Range<usize> {
        self.registers_on(Target::Dg2)
    }

    /// The registers that it touches.
    pub fn registers_on(self, target: Target) -> std::ops::Range<usize> {
        let size = target.facts().register_bytes;
        usize::from(self.start / size)..usize::from(self.end.div_ceil(size))
    }

    /// Whether two spans share a byte.
    pub fn overlaps(self, other: Self) -> bool {
        self.storage == other.storage && self.start < other.end && other.start < self.end
    }
}

/// A short list of spans, which dereferences to a slice.
#[derive(Clone, Copy, Debug)]
pub struct Spans {
    spans: [Span; 9],
    len: u8,
}

impl Spans {
    const EMPTY: Self =
        Self { spans: [Span { storage: Storage::Grf, start: 0, end: 0 }; 9], len: 0 };
}

impl std::ops::Deref for Spans {
    type Target = [Span];

    fn deref(&self) -> &[Span] {
        &self.spans[..usize::from(self.len)]
    }
}

/// The registers that an instruction may touch, whatever its mask.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Effects {
    /// What it reads.
    pub reads: Spans,
    /// What it writes.
    pub writes: Spans,
    /// Where it executes.
    pub pipe: Pipe,
    /// It also reads general registers that only `a0` names, which `reads` leaves out.
    pub reads_indirect: bool,
    /// It also writes general registers that only `a0` names, which `writes` leaves out.
    pub writes_indirect: bool,
    /// It names a control or state register, so it and the next instruction must wait for all
    /// in-order instructions.
    pub serializes: bool,
}

/// Takes the spans that an instruction reads or writes, one by one.
#[doc(hidden)]
pub trait SpanSink {
    fn add(&mut self, span: Span);
}

impl SpanSink for Spans {
    fn add(&mut self, span: Span) {
        if let Some(slot) = self.spans.get_mut(usize::from(self.len)) {
            *slot = span;
            self.len += 1;
        }
    }
}

/// [`Effects`], with the spans gathered in the form that the caller wants.
#[doc(hidden)]
pub struct Gathered<S> {
    pub reads: S,
    pub writes: S,
    pub reads_indirect: bool,
    pub writes_indirect: bool,
    pub serializes: bool,
}

#[inline(always)]
fn note(sink: &mut impl SpanSink, storage: Storage, start: u16, bytes: u16) {
    if bytes > 0 {
        sink.add(Span { storage, start, end: start.saturating_add(bytes) });
    }
}

fn note_registers(sink: &mut impl SpanSink, operand: Operand, bytes: u16) {
    if let Base::Grf(start) = operand.base {
        note(sink, Storage::Grf, start, bytes);
    }
}

impl<S: SpanSink> Gathered<S> {
    #[inline(always)]
    fn operand(&mut self, operand: &Operand, exec_size: u8, is_write: bool) {
        let sink = if is_write { &mut self.writes } else { &mut self.reads };
        match operand.base {
            Base::Grf(start) => note(sink, Storage::Grf, start, operand.extent(exec_size)),
            Base::Null | Base::Imm(_) => {}
            _ => self.any_operand(*operand, exec_size, is_write),
        }
    }

    #[inline(never)]
    fn any_operand(&mut self, operand: Operand, exec_size: u8, is_write: bool) {
        let sink = if is_write { &mut self.writes } else { &mut self.reads };
        let extent = operand.extent(exec_size);
        match operand.base {
            Base::Null | Base::Imm(_) | Base::Grf(_) => note_registers(sink, operand, extent),
            Base::Arf { kind, number, byte } => {
                let (number, byte) = (u16::from(number), u16::from(byte));
                match kind {
                    Arf::Accumulator => {
                        let start = number * NARROW_REGISTER_BYTES + byte;
                        note(sink, Storage::Accumulator, start, extent);
                    }
                    Arf::Flag => note(sink, Storage::Flag, number * 4 + byte, extent),
                    Arf::Address => note(sink, Storage::Address, byte, extent),
                    Arf::Notification | Arf::Dependency | Arf::Message | Arf::StackPointer => {}
                    // Mesa reads the live lanes with no wait.
                    Arf::ChannelEnable if !is_write => {}
                    _ => self.serializes = true,
                }
            }
            Base::Indirect { sub, .. } => {
                let Region { vstride, width, .. } = operand.region;
                let rows = if vstride == Region::PER_ROW { exec_size / width.max(1) } else { 1 };
                note(&mut self.reads, Storage::Address, u16::from(sub) * 2, u16::from(rows) * 2);
                self.reads_indirect |= !is_write;
                self.writes_indirect |= is_write;
            }
        }
    }

    fn send(&mut self, target: Target, inst: &Inst, send: SendOp) {
        let lengths = match send.desc {
            Descriptor::Imm(desc) => Lengths::of(desc, send.src1_len.unwrap_or(0)),
            Descriptor::Address(_) => Lengths::of(0, send.src1_len.unwrap_or(0)),
        };
        let unknown = matches!(send.desc, Descriptor::Address(_));
        self.reads_indirect = unknown
            || inst.gathers_payload()
            || (send.src1_len.is_none() && !inst.src[1].is_null());
        self.writes_indirect = unknown && !inst.dst.is_null();
        let bytes = |registers: u8| u16::from(registers) * target.facts().register_bytes;
        note_registers(&mut self.reads, inst.src[0], bytes(lengths.src0));
        note_registers(&mut self.reads, inst.src[1], bytes(lengths.src1));
        note_registers(&mut self.writes, inst.dst, bytes(lengths.response));
        for descriptor in [send.desc, send.ex_desc] {
            if let Descriptor::Address(dword) = descriptor {
                note(&mut self.reads, Storage::Address, u16::from(dword) * 4, 4);
            }
        }
    }
}

impl Inst {
    /// Where it executes.
    #[inline]
    pub fn pipe(&self, target: Target) -> Pipe {
        let facts = target.facts();
        match self.op {
            Op::Math(_) if facts.xe2_encoding => Pipe::Math,
            Op::Send(_) | Op::Math(_) | Op::Dpas(_) => Pipe::OutOfOrder,
            Op::Sync(_) | Op::Nop | Op::Illegal => Pipe::None,
            _ if !facts.split_pipes => Pipe::Float,
            _ if facts.doubles == Doubles::OutOfOrder && self.has_doubles() => Pipe::OutOfOrder,
            _ if self.dst.ty == Type::DF => Pipe::Long,
            _ if self.dst.is_arf(Arf::StackPointer) && self.src[0].is_imm() => Pipe::Scalar,
            _ if self.dst.ty.is_float() => Pipe::Float,
            _ => Pipe::Int,
        }
    }

    fn has_doubles(&self) -> bool {
        self.sources().iter().chain([&self.dst]).any(|operand| operand.ty == Type::DF)
    }

    /// The pipe that a bare `@n` on this instruction counts in. With split pipes it follows the
    /// source types, and so can differ from [`Self::pipe`]; on a `send` it is every pipe.
    pub fn implied_wait_pipe(&self, target: Target) -> WaitPipe {
        if !target.facts().split_pipes {
            return WaitPipe::Float;
        }
        match self.op {
            Op::Send(_) => WaitPipe::All,
            _ if self.sources().iter().any(|source| source.ty == Type::DF) => WaitPipe::Long,
            _ if self.sources().iter().any(|source| source.ty.is_float()) => WaitPipe::Float,
            _ => WaitPipe::Int,
        }
    }

    /// Whether these waits can be encoded on this instruction.
    pub fn can_carry(&self, target: Target, swsb: Swsb) -> bool {
        let out_of_order = self.pipe(target) == Pipe::OutOfOrder;
        match (swsb.distance, swsb.token) {
            (_, Some(Token::Set(_))) if !out_of_order => false,
            (None, _) => true,
            (Some(distance), None) => distance.pipe.exists_on(target),
            (Some(distance), Some(token)) if target.facts().xe2_encoding => {
                self.pairings().contains(&(distance.pipe, token.kind()))
            }
            // The field cannot say that arithmetic takes a token beside a distance.
            (Some(_), Some(_)) if out_of_order && matches!(self.op, Op::Alu(_)) => false,
            (Some(distance), Some(token)) => {
                let paired = match token {
                    Token::Set(_) => true,
                    Token::Dst(_) => !out_of_order,
                    Token::Src(_) => false,
                };
                paired && distance.pipe == self.paired_wait_pipe(target)
            }
        }
    }

    /// From Xe2 on, the three ways in which a distance can share the field with token 0.
    pub(crate) fn pairings(&self) -> [(WaitPipe, Token); 3] {
        match self.op {
            Op::Send(_) => {
                [WaitPipe::All, WaitPipe::Float, WaitPipe::Int].map(|it| (it, Token::Set(0)))
            }
            Op::Dpas(_) => {
                [Token::Set(0), Token::Src(0), Token::Dst(0)].map(|it| (WaitPipe::Implied, it))
            }
            _ => [
                (WaitPipe::Implied, Token::Dst(0)),
                (WaitPipe::Implied, Token::Src(0)),
                (WaitPipe::All, Token::Dst(0)),
            ],
        }
    }

    /// A pipe that a distance can name when it shares the field with a token: before Xe2, the only one.
    pub fn paired_wait_pipe(&self, target: Target) -> WaitPipe {
        match self.op {
            Op::Send(_) if target.facts().split_pipes => WaitPipe::All,
            _ => WaitPipe::Implied,
        }
    }

    /// Whether the condition modifier writes the flag.
    pub fn writes_flag(&self) -> bool {
        match self.op {
            Op::Alu(Alu::Sel | Alu::Csel) => false,
            Op::Math(_) => self.is_macro(),
            _ => self.cond.is_some(),
        }
    }

    /// As [`Self::implicit_accumulator_on`], for registers of 32 bytes.
    pub fn implicit_accumulator(&self) -> Operand {
        self.implicit_accumulator_on(Target::Dg2)
    }

    /// Whether it adds to what the accumulator holds.
    pub fn reads_accumulator(&self) -> bool {
        matches!(self.op, Op::Alu(Alu::Mac | Alu::Mach | Alu::Macl))
    }

    /// The part of the accumulator that `AccWrEn`, `mac` and `mach` use: it mirrors the
    /// destination's place within its register.
    pub fn implicit_accumulator_on(&self, target: Target) -> Operand {
        let byte = match self.dst.base {
            Base::Grf(at) => at % target.facts().register_bytes,
            Base::Arf { byte, .. } => byte.into(),
            _ => 0,
        };
        Operand::acc(self.dst.ty).with_region(self.dst.region).offset(byte)
    }

    /// With the registers that hold its values, if it [is a macro](Self::is_macro).
    #[inline]
    pub fn without_extensions(mut self, target: Target) -> Self {
        if self.is_macro() {
            for operand in self.src.iter_mut().chain([&mut self.dst]) {
                if let Base::Grf(at) = operand.base {
                    let start = at - at % target.facts().register_bytes;
                    *operand = Operand { base: Base::Grf(start), ..operand.stride(1) };
                }
            }
        }
        self
    }

    /// What it reads and writes.
    #[inline]
    pub fn effects(&self, target: Target) -> Effects {
        let Gathered { reads, writes, reads_indirect, writes_indirect, serializes } =
            self.gather_effects(target, Spans::EMPTY);
        let pipe = self.pipe(target);
        Effects { reads, writes, pipe, reads_indirect, writes_indirect, serializes }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn gather_effects<S: SpanSink + Copy>(&self, target: Target, empty: S) -> Gathered<S> {
        let mut effects = Gathered {
            reads: empty,
            writes: empty,
            reads_indirect: false,
            writes_indirect: false,
            serializes: false,
        };
        match self.op {
            Op::Send(send) => effects.send(target, self, send),
            Op::Dpas(_) if self.is_dummy_product(target) => {}
            Op::Dpas(dpas) => {
                let (result, sources) = self.matrix_bytes(dpas);
                note_registers(&mut effects.writes, self.dst, result);
                for (source, bytes) in self.src.into_iter().zip(sources) {
                    note_registers(&mut effects.reads, source, bytes);
                }
            }
            Op::Branch(branch) => {
                // A return address is followed by the mask of the lanes that called.
                let dwords = if branch.kind == BranchKind::Ret { 2 } else { 1 };
                effects.any_operand(self.src[0].retype(Type::UD).stride(1), dwords, false);
                effects.any_operand(self.dst.retype(Type::UD).stride(1), 2, true);
            }
            _ => {
                let stripped = self.is_macro().then(|| self.without_extensions(target));
                let plain = stripped.as_ref().unwrap_or(self);
                for source in plain.sources() {
                    effects.operand(source, self.exec_size, false);
                }
                effects.operand(&plain.dst, self.exec_size, true);
                let accumulator = || self.implicit_accumulator_on(target);
                if self.reads_accumulator() {
                    effects.any_operand(accumulator(), self.exec_size, false);
                }
                if self.acc_write {
                    effects.any_operand(accumulator(), self.exec_size, true);
                }
            }
        }
        if let Some(predicate) = self.predicate {
            let (start, bytes) = match predicate.mode {
                PredMode::AnyV | PredMode::AllV => (0, 8),
                PredMode::Any | PredMode::All => (u16::from(self.flag_index() / 2 * 4), 4),
                mode => self.flag_bytes(mode.group()),
            };
            note(&mut effects.reads, Storage::Flag, start, bytes);
        }
        if self.writes_flag() {
            let (start, bytes) = self.flag_bytes(1);
            note(&mut effects.writes, Storage::Flag, start, bytes);
        }
        effects
    }

    fn flag_bytes(&self, group: u8) -> (u16, u16) {
        let first = u16::from(self.flag_index()) * 16 + u16::from(self.first_lane / group * group);
        (first / 8, u16::from(self.exec_size.max(group)).div_ceil(8))
    }
}
