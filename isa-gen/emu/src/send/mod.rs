//! Messages to the shared functions.

mod atomic;
mod data;
mod gather;
mod image_blocks;
mod rays;
mod sampler;
mod space;
mod typed;

use std::rc::Rc;

use genlift_asm::message::{Cache, Flush, Lengths, LscOp, Message};
use genlift_asm::{Descriptor, Inst, Op, SendOp, Sfid};
use rustc_hash::FxHashMap;

use crate::Rule;
use crate::error::Outcome;
use crate::group::Group;
use crate::memory::Datum;
use crate::registers::{ADDRESS, Registers, lanes};
use crate::step::Step;
use crate::thread::{Status, Thread};

/// The second payload's length in an extended descriptor.
const SRC1_LEN_SHIFT: u32 = 6;
const SRC1_LEN_MASK: u32 = 0x1F;

/// Instructions by their place and by what `a0` has said of their descriptors.
pub type Resolved = FxHashMap<(usize, [u32; 2]), Rc<Step>>;
/// With this many remembered, all are forgotten.
const MAX_RESOLVED: usize = 1 << 12;

/// A message being served. Its two payloads read as one.
#[derive(Clone, Copy)]
struct Request {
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

impl Request {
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
        let resolved = Rc::new(Step::new(mode, &inst)?);
        group.resolved.insert((self.flow.pc, said), resolved.clone());
        Ok((said, resolved))
    }

    pub fn send(&mut self, group: &mut Group, step: &Step, send: SendOp, enabled: u32) -> Outcome {
        let (Descriptor::Imm(desc), Some(message)) = (send.desc, step.message) else {
            return Err(Rule::Unsupported("this message").into());
        };
        if enabled == 0 {
            return Ok(());
        }
        let written = match group.code.program.insts[self.flow.pc].op {
            Op::Send(unresolved) => unresolved,
            _ => send,
        };
        let request = Request {
            src0: step.src[0].start,
            src1: step.src[1].start,
            dst: step.dst.start,
            lengths: Lengths::of(desc, send.src1_len.unwrap_or(0)),
            register_bytes: group.launch.target.facts().register_bytes,
            ex_desc: written.ex_desc,
            shares_ex_desc: written.src1_len.is_none(),
            exec_size: step.inst.exec_size,
            enabled,
        };
        match message {
            Message::Lsc(lsc) => self.serve_lsc(group, &request, lsc)?,
            Message::Legacy(legacy) => self.serve_legacy(group, &request, legacy)?,
            Message::Sample(sample) => self.serve_sampler(group, &request, sample)?,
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
                self.hand_on_rays(group, &request, message)?
            }
            _ => return Err(Rule::Unsupported("this message").into()),
        }
        if send.eot {
            if self.flow.parked != 0 {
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
        let counts_threads = group.launch.target.facts().barrier_counts_threads;
        let expected = key << 24 | if counts_threads { key << 16 } else { 0 };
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
