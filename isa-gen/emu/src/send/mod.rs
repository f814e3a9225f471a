//! Messages to the shared functions.

mod atomic;
mod data;
mod gather;
mod image_blocks;
mod listed;
mod rays;
mod rectangles;
mod sampler;
mod space;
mod typed;

use std::rc::Rc;

use genlift_asm::message::{Cache, Flush, Lengths, LscOp, Message};
use genlift_asm::{Descriptor, Inst, Op, SendOp, Sfid, Target};
use rustc_hash::FxHashMap;

use self::data::{Access, Scattered};
use self::gather::Plain;
pub use self::listed::Listed;
use crate::Rule;
use crate::error::Outcome;
use crate::group::Group;
use crate::lanes::{MAX_LANES, lanes};
use crate::memory::Datum;
use crate::registers::{ADDRESS, GATHERED, Registers};
use crate::step::{Place, Step};
use crate::thread::{Status, Thread};

/// The second payload's length in an extended descriptor.
const SRC1_LEN_SHIFT: u32 = 6;
const SRC1_LEN_MASK: u32 = 0x1F;

/// Instructions by their place and by what `a0` has said of their descriptors.
pub type Resolved = FxHashMap<(usize, [u32; 2]), Rc<Step>>;
/// With this many remembered, all are forgotten.
const MAX_RESOLVED: usize = 1 << 12;

/// A message being served. Its two payloads read as one.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    src0: u16,
    src1: u16,
    dst: u16,
    lengths: Lengths,
    register_bytes: u16,
    ex_desc: Descriptor,
    /// An extended descriptor in `a0` holds a length too, and so a surface's offset higher up.
    shares_ex_desc: bool,
    exec_size: u8,
    enabled: u32,
}

/// What can be worked out of a message before it is sent.
#[derive(Debug)]
pub struct Route {
    request: Request,
    /// For a load or store of the usual kind.
    plain: Option<Plain>,
}

impl Route {
    /// `written` is the instruction before `a0` has had its say.
    pub fn new(target: Target, step: &Step, written: &Inst) -> Option<Self> {
        let (Op::Send(send), Op::Send(written)) = (step.inst.op, written.op) else { return None };
        let Descriptor::Imm(desc) = send.desc else { return None };
        let mut request = Request {
            src0: step.src[0].start,
            src1: step.src[1].start,
            dst: step.dst.start,
            lengths: Lengths::of(desc, send.src1_len.unwrap_or(0)),
            register_bytes: target.facts().register_bytes,
            ex_desc: written.ex_desc,
            shares_ex_desc: written.src1_len.is_none(),
            exec_size: step.inst.exec_size,
            enabled: 0,
        };
        if step.inst.gathers_payload() {
            // The message's own parts say where the list is cut in two.
            let Lengths { src0: all, response, .. } = request.lengths;
            let src0 = step.message?.lengths_on(target, request.exec_size).src0.min(all);
            request.lengths = Lengths { src0, src1: all - src0, response };
            (request.src0, request.src1) = (GATHERED, GATHERED + request.src0_bytes());
        }
        let layout = Scattered::of(step.message?, &request).filter(|_| !send.eot);
        Some(Self { request, plain: layout.and_then(|layout| Plain::new(&request, &layout)) })
    }
}

/// A dword for each lane.
#[derive(Clone, Copy, Default)]
struct Row {
    values: [u32; MAX_LANES],
    /// The lanes in which it is undefined.
    undefined: u32,
}

impl Request {
    /// Where `bytes` at `offset` in the payloads are, if they are all in one of them.
    #[inline]
    fn locate(&self, offset: u16, bytes: u16) -> Option<u16> {
        match offset.checked_sub(self.src0_bytes()) {
            None => (offset + bytes <= self.src0_bytes()).then_some(self.src0 + offset),
            Some(offset) => (offset + bytes <= u16::from(self.lengths.src1) * self.register_bytes)
                .then_some(self.src1 + offset),
        }
    }

    /// The enabled lanes' dwords from `offset` in the payloads on.
    #[inline]
    fn row(&self, registers: &Registers, offset: u16) -> Row {
        let count = usize::from(self.exec_size);
        if let Some(at) = self.locate(offset, 4 * count as u16)
            && registers.is_defined(&Place::row(at, 4, count), self.enabled)
        {
            return Row { values: registers.dwords(at), undefined: 0 };
        }
        let mut row = Row::default();
        for lane in lanes(self.enabled) {
            let datum = self.read(registers, offset + 4 * lane as u16, 4);
            row.values[lane as usize] = datum.bits as u32;
            row.undefined |= u32::from(datum.undefined != 0) << lane;
        }
        row
    }

    /// Writes the enabled lanes, as far as the response reaches.
    #[inline]
    fn respond_with_row(&self, registers: &mut Registers, offset: u16, row: &Row) {
        let room = self.response_bytes().saturating_sub(offset) / 4;
        let enabled = self.enabled & !u32::MAX.unbounded_shl(room.into());
        if enabled != 0 {
            registers.write_dwords(self.dst + offset, enabled, &row.values);
        }
        for lane in lanes(enabled & row.undefined) {
            registers.mark(self.dst + offset + 4 * lane as u16, 0xF, 0xF);
        }
    }

    /// The room that a dword for each lane takes.
    fn row_bytes(&self) -> u16 {
        (4 * u16::from(self.exec_size)).max(self.register_bytes)
    }

    /// The size of the first payload.
    fn src0_bytes(&self) -> u16 {
        u16::from(self.lengths.src0) * self.register_bytes
    }

    /// Bytes past the end of the payloads read as zero.
    #[inline]
    fn read(&self, registers: &Registers, offset: u16, size: u8) -> Datum {
        match offset.checked_sub(self.src0_bytes()) {
            None => registers.read(self.src0 + offset, size),
            Some(offset) if offset < u16::from(self.lengths.src1) * self.register_bytes => {
                registers.read(self.src1 + offset, size)
            }
            Some(_) => Datum::default(),
        }
    }

    #[inline]
    fn defined(
        &self,
        registers: &Registers,
        offset: u16,
        size: u8,
        usage: &'static str,
    ) -> Result<u64, Rule> {
        let datum = self.read(registers, offset, size);
        if datum.undefined == 0 { Ok(datum.bits) } else { Err(Rule::Undefined(usage)) }
    }

    fn response_bytes(&self) -> u16 {
        u16::from(self.lengths.response) * self.register_bytes
    }

    /// Bytes past the end of the response are dropped.
    #[inline]
    fn respond(&self, registers: &mut Registers, offset: u16, size: u8, datum: Datum) {
        if offset < self.response_bytes() {
            registers.write(self.dst + offset, size, datum);
        }
    }

    /// Answers with zeros in each lane.
    fn clear(&self, registers: &mut Registers) {
        for row in (0..self.response_bytes()).step_by(4 * usize::from(self.exec_size.max(8))) {
            for lane in lanes(self.enabled) {
                self.respond(registers, row + 4 * lane as u16, 4, Datum::default());
            }
        }
    }

    /// Leaves the response undefined.
    fn spoil(&self, registers: &mut Registers) {
        for at in (0..self.response_bytes()).step_by(4) {
            registers.mark(self.dst + at, 0xF, 0xF);
        }
    }
}

fn address_dword(registers: &Registers, dword: u8) -> Result<u32, Rule> {
    let datum = registers.read(ADDRESS + 4 * u16::from(dword), 4);
    if datum.undefined == 0 { Ok(datum.bits as u32) } else { Err(Rule::Undefined("a descriptor")) }
}

impl Thread {
    /// The same instruction with what `a0` says of its lengths written in, and what that was.
    pub fn resolve_descriptors(
        &self,
        group: &mut Group,
        step: &Step,
    ) -> Outcome<([u32; 2], Rc<Step>)> {
        let (mode, mut said) = (group.launch.mode, [0; 2]);
        let mut inst: Inst = step.inst;
        if let Op::Send(send) = &mut inst.op {
            if let Descriptor::Address(dword) = send.desc {
                said[0] = address_dword(&self.registers, dword)?;
                send.desc = Descriptor::Imm(said[0]);
            }
            if let (Descriptor::Address(dword), None) = (send.ex_desc, send.src1_len) {
                said[1] = address_dword(&self.registers, dword)? >> SRC1_LEN_SHIFT & SRC1_LEN_MASK;
                send.src1_len = Some(if inst.src[1].is_null() { 0 } else { said[1] as u8 });
                if !mode.target.facts().separate_src1_length {
                    send.ex_desc = Descriptor::Imm(0);
                }
            }
        }
        if let Some(known) = group.resolved.get(&(self.flow.pc, said)) {
            return Ok((said, known.clone()));
        }
        if group.resolved.len() == MAX_RESOLVED {
            group.resolved.clear();
        }
        let mut resolved = Step::new(mode, &inst)?;
        resolved.route = Route::new(mode.target, &resolved, &step.inst);
        let resolved = Rc::new(resolved);
        group.resolved.insert((self.flow.pc, said), resolved.clone());
        Ok((said, resolved))
    }

    #[inline(always)]
    pub fn send(&mut self, group: &mut Group, step: &Step, send: SendOp, enabled: u32) -> Outcome {
        let (Some(route), Some(message)) = (&step.route, &step.message) else {
            return Err(Rule::Unsupported("this message").into());
        };
        if enabled == 0 {
            return Ok(());
        }
        if step.is_indirect {
            Listed::of(&self.registers, step)?.gather(&mut self.registers, group.launch.target)?;
        }
        if let Some(plain) = &route.plain
            && gather::move_plainly(self, group, (&route.request, message), plain, enabled)
                .is_some()
        {
            return Ok(());
        }
        self.serve(group, Request { enabled, ..route.request }, *message, send.eot)
    }

    #[inline(never)]
    fn serve(
        &mut self,
        group: &mut Group,
        request: Request,
        message: Message,
        is_last: bool,
    ) -> Outcome {
        match message {
            Message::Lsc(lsc) => self.serve_lsc(group, &request, lsc)?,
            Message::Legacy(legacy) => self.serve_legacy(group, &request, legacy)?,
            Message::Sample(sample) => self.serve_sampler(group, &request, sample)?,
            Message::ImageBlock { surface, writes, registers } => {
                let access = if writes { Access::Store } else { Access::Load };
                let image = self.surface_id(&request, surface)?;
                self.serve_image_block(group, &request, access, image, registers)?;
            }
            Message::Rectangle(it) => self.serve_rectangle(group, &request, it)?,
            Message::FlushSampler => {
                self.written_images.clear();
                request.spoil(&mut self.registers);
            }
            Message::Fence { unit, flush, .. } => {
                let flushes = matches!(flush, Flush::Evict | Flush::Invalidate);
                if group.options.strict && flushes && self.awaits_uncached_load(group) {
                    let what = "L1 is flushed before a load that bypasses it has returned";
                    return Err(Rule::StaleCache(what).into());
                }
                self.is_fenced |= unit == Sfid::Ugm;
                request.spoil(&mut self.registers);
            }
            // A barrier is convergent: a fused partner cannot drag a dead thread through one.
            Message::Barrier if self.flow.active == 0 => {}
            Message::Barrier => self.signal_barrier(group, &request)?,
            Message::EndOfThread => {}
            Message::BindlessSpawn | Message::TraceRay => {
                self.serve_rays(group, &request, message)?
            }
            _ => return Err(Rule::Unsupported("this message").into()),
        }
        if is_last {
            if self.flow.has_parked_lanes() {
                return Err(
                    Rule::ControlFlow("the thread ends while lanes wait to rejoin it").into()
                );
            }
            self.status = Status::Ended;
        }
        Ok(())
    }

    /// Such a load may be what an acquiring fence synchronises on. Until it has returned, another
    /// thread can bring stale data into the cache.
    fn awaits_uncached_load(&self, group: &Group) -> bool {
        self.scoreboard.messages_in_flight(group.code).any(|message| {
            matches!(message, Message::Lsc(lsc) if lsc.cache == Cache::L3Only && matches!(lsc.op, LscOp::Load(_)))
        })
    }

    fn signal_barrier(&mut self, group: &mut Group, request: &Request) -> Outcome {
        let key = group.barrier_key();
        let facts = group.launch.target.facts();
        let producers = if facts.barrier_counts_threads { key << 16 } else { 0 };
        let expected = key << 24 | producers | facts.barrier_bits;
        let found = request.defined(&self.registers, 8, 4, "a barrier's payload")?;
        if found != u64::from(expected) {
            let what = format!("dword 2 of a barrier's payload is {found:#x}, not {expected:#x}");
            return Err(Rule::Message(what).into());
        }
        if !group.launch.walker.has_barrier {
            return Err(Rule::Message("the kernel does not declare a barrier".into()).into());
        }
        if self.signals > group.openings {
            return Err(
                Rule::Message("the barrier is signalled twice without a wait".into()).into()
            );
        }
        self.signals += 1;
        group.arrivals += 1;
        if group.arrivals as usize == group.launch.walker.threads.len() {
            group.arrivals = 0;
            group.openings += 1;
        }
        Ok(())
    }
}
