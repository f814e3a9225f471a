//! The messages that trace a ray or hand it on: trace, spawn and release.

use genlift_asm::message::Message;

use super::Request;
use crate::Rule;
use crate::error::Outcome;
use crate::group::Group;
use crate::lanes::lanes;
use crate::memory::Datum;
use crate::ray::{Globals, query};
use crate::thread::Thread;

/// In a spawn's header, where the globals' address would be.
const RELEASE: u64 = 1;
/// The byte of a trace's header that asks for a ray query.
const SYNCHRONOUS: u16 = 16;
/// A traced ray's word has its level and control below this bit, and its stack id above.
const STACK_ID_SHIFT: u32 = 16;
const OPERAND: &str = "a ray's message";

impl Thread {
    pub(super) fn serve_rays(
        &mut self,
        group: &mut Group,
        request: &Request,
        message: Message,
    ) -> Outcome {
        if !self.is_fenced {
            return Err(Rule::MissingFence.into());
        }
        let read = |offset, size| request.defined(&self.registers, offset, size, OPERAND);
        let (header, is_trace) = (read(0, 8)?, message == Message::TraceRay);
        if is_trace && read(SYNCHRONOUS, 1)? != 0 {
            return self.serve_query(group, request, header);
        }
        let Some(dispatcher) = &mut group.dispatcher else {
            return Err(Rule::Message(
                "the kernel is a stage of a ray-tracing pipeline, but runs alone".into(),
            )
            .into());
        };
        let mut hand_on = |lane: u16| {
            if is_trace {
                let word = read(request.src0_bytes() + 4 * lane, 4)? as u32;
                return dispatcher.trace(
                    group.memory,
                    header,
                    (word >> STACK_ID_SHIFT) as u16,
                    word,
                );
            }
            let id = read(request.register_bytes + 2 * lane, 2)? as u16;
            if header & RELEASE != 0 {
                return dispatcher.release(id);
            }
            dispatcher.spawn(group.memory, header, id, read(request.src0_bytes() + 8 * lane, 8)?)
        };
        lanes(request.enabled)
            .try_for_each(|lane| hand_on(lane as u16).map_err(|rule| rule.in_lane(lane)))
    }

    fn serve_query(&mut self, group: &Group, request: &Request, globals: u64) -> Outcome {
        let facts = group.launch.target.facts();
        let globals = Globals::read(group.memory, globals, facts.wide_rays)?;
        let first = query::first_stack(facts, &self.registers);
        let trace = |lane: u32| {
            let at = request.src0_bytes() + 4 * lane as u16;
            let word = request.defined(&self.registers, at, 4, OPERAND)? as u32;
            Ok((lane, query::trace(group.memory, &globals, first + lane, word)?))
        };
        let responses =
            lanes(request.enabled).map(|lane| trace(lane).map_err(|it: Rule| it.in_lane(lane)));
        let responses: Vec<_> = responses.collect::<Outcome<_>>()?;
        request.spoil(&mut self.registers);
        for (lane, response) in responses.into_iter().filter(|_| facts.xe2_encoding) {
            request.respond(
                &mut self.registers,
                4 * lane as u16,
                4,
                Datum::defined(response.into()),
            );
        }
        Ok(())
    }
}
