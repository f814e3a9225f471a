//! Enqueueing commands. Events are dear, so only the last has one, and the first if they are timed.

use std::ptr::{null, null_mut};
use std::time::Duration;

use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::ClError;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::types::{CL_NON_BLOCKING, cl_event};

use super::buffer::Buffer;
use super::launch::Loaded;
use super::unified::sending;
use super::{Session, failed_to, raw};
use crate::runtime::backend::{Running, own};
use crate::runtime::command::Command;
use crate::runtime::grid::Extent;
use crate::runtime::memory::Span;
use crate::runtime::{Completion, Error, Report, lock};

pub(super) struct Submitted {
    is_timed: bool,
    /// Unless that is the last too.
    first: Option<Event>,
    last: Event,
}

pub(super) fn plain(session: &Session, commands: &[Command]) -> Result<Submitted, Error> {
    submit(session, commands, false)
}

pub(super) fn timed(session: &Session, commands: &[Command]) -> Result<Submitted, Error> {
    let before = mark(session, &session.queue, &[])?;
    mark(session, &session.timed_queue, &[before.get()])?;
    let submitted = submit(session, commands, true)?;
    mark(session, &session.queue, &[submitted.last.get()]).map(|_| submitted)
}

/// A command that does nothing but follow `events`. OpenCL's own marker can crash the 22.43 driver.
fn mark(session: &Session, queue: &CommandQueue, events: &[cl_event]) -> Result<Event, Error> {
    // SAFETY: the buffer has one element, and the events are alive.
    let fill = || unsafe {
        queue.enqueue_fill_buffer(&mut lock(&session.unread), &[0], 0, size_of::<u32>(), events)
    };
    sending(queue, fill).map_err(failed_to("submit the commands"))
}

fn submit(session: &Session, commands: &[Command], is_timed: bool) -> Result<Submitted, Error> {
    let queue = if is_timed { &session.timed_queue } else { &session.queue };
    let (mut first, mut last, mut left) = (None, None, commands.len());
    for run in commands.chunk_by(|_, next| !next.is_indirect()) {
        if is_timed && run[0].is_indirect() {
            // The counts are read on the other queue.
            queue.finish().map_err(failed_to("run the kernel"))?;
        }
        let mut counted = Some(run[0].grid()?);
        sending(queue, || {
            run.iter().try_for_each(|command| {
                let (grid, mut event) =
                    (counted.take().map_or_else(|| command.grid(), Ok)?, null_mut());
                left -= 1;
                let has_event = left == 0 || is_timed && first.is_none();
                enqueue(queue, command, grid, if has_event { &raw mut event } else { null_mut() })?;
                if !event.is_null() {
                    *(if left == 0 { &mut last } else { &mut first }) = Some(Event::new(event));
                }
                Ok::<_, Error>(())
            })
        })?;
    }
    Ok(Submitted { is_timed, first, last: last.map_or_else(|| mark(session, queue, &[]), Ok)? })
}

/// A command with nothing to do makes no event.
fn enqueue(
    to_queue: &CommandQueue,
    command: &Command,
    grid: Option<Extent>,
    event: *mut cl_event,
) -> Result<(), Error> {
    let (queue, handle) = (to_queue.get(), |span: &Span| own(span.memory()).map(Buffer::handle));
    match command {
        Command::Dispatch(dispatch) => match grid {
            Some(grid) => own::<Loaded>(&*dispatch.kernel.binary.loaded)?
                .enqueue(dispatch, grid, to_queue, event),
            None => Ok(()),
        },
        Command::Copy { to, .. } | Command::Fill { to, .. } | Command::Write { to, .. }
            if to.bytes == 0 =>
        {
            Ok(())
        }
        Command::Copy { from, to } => {
            let (source, target) = (handle(from)?, handle(to)?);
            raw(|cl| {
                cl.clEnqueueCopyBuffer(
                    queue,
                    source,
                    target,
                    from.offset,
                    to.offset,
                    to.bytes,
                    0,
                    null(),
                    event,
                )
            })
            .map_err(failed_to("copy a buffer"))
        }
        Command::Fill { to, pattern } => {
            let (target, size, pattern) = (handle(to)?, pattern.len(), pattern.as_ptr().cast());
            raw(|cl| {
                cl.clEnqueueFillBuffer(
                    queue,
                    target,
                    pattern,
                    size,
                    to.offset,
                    to.bytes,
                    0,
                    null(),
                    event,
                )
            })
            .map_err(failed_to("fill a buffer"))
        }
        Command::Write { to, bytes } => {
            let (target, from) = (handle(to)?, bytes.as_ptr().cast());
            raw(|cl| {
                cl.clEnqueueWriteBuffer(
                    queue,
                    target,
                    CL_NON_BLOCKING,
                    to.offset,
                    to.bytes,
                    from,
                    0,
                    null(),
                    event,
                )
            })
            .map_err(failed_to("write a buffer"))
        }
    }
}

impl Running for Submitted {
    /// A failure is a status below that of completion.
    fn is_done(&self) -> bool {
        !self.last.command_execution_status().is_ok_and(|status| status.0 > CL_COMPLETE)
    }

    fn wait(&self) -> Result<Completion, Error> {
        let timestamps = || -> Result<_, ClError> {
            let start = self.first.as_ref().unwrap_or(&self.last).profiling_command_start()?;
            Ok(Duration::from_nanos(start)
                ..Duration::from_nanos(self.last.profiling_command_end()?))
        };
        let timestamps = self.last.wait().and_then(|()| self.is_timed.then(timestamps).transpose());
        Ok(Completion {
            report: Report::default(),
            timestamps: timestamps.map_err(failed_to("run the kernel"))?,
        })
    }
}
