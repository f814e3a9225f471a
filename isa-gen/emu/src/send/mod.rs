//! Messages to the shared functions.

mod atomic;
mod data;
mod gather;
mod image_blocks;
mod rays;
mod rectangles;
mod sampler;
mod space;
mod typed;

use std::rc::Rc;

use genlift_asm::message::{Cache, Flush, LscOp, Message};
use genlift_asm::{Descriptor, Inst, Op, SendOp, Sfid};

use crate::Rule;
use crate::error::Outcome;
use crate::group::Group;
use crate::registers::{ADDRESS, Registers};
use crate::step::Step;
use crate::step::{Access, Listed, Request, Route, Row};
use crate::thread::{Status, Thread};

/// The second payload's length in an extended descriptor.
const SRC1_LEN_SHIFT: u32 = 6;
const SRC1_LEN_MASK: u32 = 0x1F;

/// With this many remembered, all are forgotten.
const MAX_RESOLVED: usize = 1 << 12;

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
