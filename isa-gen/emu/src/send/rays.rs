//! The messages that hand a ray on: trace, spawn and release.

use genlift_asm::message::Message;

use super::Request;
use crate::Rule;
use crate::error::Outcome;
use crate::group::Group;
use crate::thread::Thread;

/// In a spawn's header, where the globals' address would be.
const RELEASE: u64 = 1;
/// The byte of a trace's header that asks for a ray query.
const SYNCHRONOUS: u16 = 16;
/// A traced ray's word has its level and control below this bit, and its stack id above.
const STACK_ID_SHIFT: u32 = 16;

impl Thread {
    pub(super) fn hand_on_rays(
        &self,
        group: &mut Group,
        request: &Request,
        message: Message,
    ) -> Outcome {
        let Some(dispatcher) = &mut group.dispatcher else {
            return Err(Rule::Message(
                "the kernel is a stage of a ray-tracing pipeline, but runs alone".into(),
            )
            .into());
        };
        if !self.is_fenced {
            return Err(Rule::MissingFence.into());
        }
        let read = |offset, size| request.defined(&self.registers, offset, size, "a ray's message");
        let (header, is_trace) = (read(0, 8)?, message == Message::TraceRay);
        let is_release = !is_trace && header & RELEASE != 0;
        if !is_release && header != dispatcher.globals() {
            return Err(
                Rule::Message(format!("{header:#x} is not the address of the globals")).into()
            );
        }
        if is_trace && read(SYNCHRONOUS, 1)? != 0 {
            return Err(Rule::Unsupported("ray queries").into());
        }
        let mut hand_on = |lane: u16| {
            if is_trace {
                let word = read(request.src0_bytes() + 4 * lane, 4)?;
                if word as u16 != 0 {
                    return Err(Rule::Unsupported("resuming a traversal"));
                }
                return dispatcher.trace(group.memory, (word >> STACK_ID_SHIFT) as u16);
            }
            let id = read(request.register_bytes + 2 * lane, 2)? as u16;
            if is_release {
                dispatcher.release(id)
            } else {
                dispatcher.spawn(group.memory, id, read(request.src0_bytes() + 8 * lane, 8)?)
            }
        };
        crate::lanes::lanes(request.enabled)
            .try_for_each(|lane| hand_on(lane as u16).map_err(|rule| rule.in_lane(lane)))
    }
}
