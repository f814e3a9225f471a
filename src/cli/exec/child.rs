//! Running a program as if nothing stood between it and the caller.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use nix::sys::signal::{SigSet, Signal, kill, raise};
use nix::sys::signalfd::SignalFd;
use nix::unistd::Pid;

const FORWARDED: [Signal; 6] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];
/// What a shell adds to the number of the signal that ended a program.
const SIGNAL_STATUS: i32 = 128;

pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    let (signals, pid) = (SigSet::from_iter(FORWARDED), Pid::from_raw(child.id().cast_signed()));
    signals.thread_block()?;
    let received = SignalFd::new(&signals)?;
    std::thread::Builder::new().spawn(move || {
        while let Ok(Some(it)) = received.read_signal() {
            // One from the terminal has no sender, and has reached the program too.
            if it.ssi_pid != 0 {
                kill(pid, Signal::try_from(it.ssi_signo.cast_signed()).ok()).ok();
            }
        }
    })?;
    child.wait()
}

/// Ends this process as the program has ended.
pub fn exit_like(status: ExitStatus) -> ! {
    // A shell stops its script only if the command itself dies of the interrupt.
    if let Some(signal) = FORWARDED.into_iter().find(|&it| status.signal() == Some(it as i32)) {
        SigSet::from(signal).thread_unblock().and_then(|()| raise(signal)).ok();
    }
    std::process::exit(status.code().unwrap_or(SIGNAL_STATUS + status.signal().unwrap_or(0)))
}
