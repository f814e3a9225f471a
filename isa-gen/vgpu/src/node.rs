//! The process's one render node.
//!
//! A batch runs inside the call that submits it. One that has to wait goes on in a thread.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{process, thread};

use crate::drm::{self, Refusal, Request};
use crate::gpu::{Gpu, complain};
use crate::model::Model;
use crate::settings::Settings;
use crate::user::{Errno, Pointer};

const POLL: Duration = Duration::from_micros(200);

static NODE: OnceLock<Result<Node, Errno>> = OnceLock::new();

pub struct Node {
    pub model: Model,
    /// The device and inode of its file. A table of descriptors would not survive a `vfork`.
    identity: (u64, u64),
    /// A child of `fork` has the same memory behind a copy of the state, so it must not use it.
    owner: u32,
    state: Mutex<State>,
}

struct State {
    gpu: Gpu,
    is_polled: bool,
}

impl Node {
    pub fn get() -> Result<&'static Self, Errno> {
        NODE.get_or_init(Self::new).as_ref().map_err(|&error| error)
    }

    /// The node, if it is the file with this device and inode.
    pub fn known_as(identity: (u64, u64)) -> Option<&'static Self> {
        NODE.get()?.as_ref().ok().filter(|node| node.identity == identity)
    }

    fn new() -> Result<Self, Errno> {
        let settings = Settings::from_environment().map_err(complain);
        let gpu = Gpu::new(settings.map_err(|()| Errno::NO_DEVICE)?)?;
        let file = gpu.arena.file().metadata().map_err(|_| Errno::last())?;
        let (model, identity) = (gpu.settings.model, (file.dev(), file.ino()));
        let state = Mutex::new(State { gpu, is_polled: false });
        Ok(Self { model, identity, owner: process::id(), state })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open(&self) -> Result<File, Errno> {
        self.lock().gpu.arena.file().try_clone().map_err(|_| Errno::last())
    }

    pub fn ioctl(&'static self, request: Request, argument: Pointer) -> Result<(), Errno> {
        if process::id() != self.owner {
            return Err(Errno::NO_DEVICE);
        }
        let start = Instant::now();
        loop {
            let mut state = self.lock();
            let outcome = drm::ioctl(&mut state.gpu, request, argument);
            if !state.is_polled && !state.gpu.is_idle() {
                let poller = thread::Builder::new().name("genlift-vgpu".into());
                poller.spawn(|| self.poll()).map_err(|_| Errno::NO_MEMORY)?;
                state.is_polled = true;
            }
            drop(state);
            match outcome {
                Ok(()) => return Ok(()),
                Err(Refusal::Error(errno)) => return Err(errno),
                Err(Refusal::NotYet(limit)) if start.elapsed() >= limit => {
                    return Err(Errno::TIMED_OUT);
                }
                Err(Refusal::NotYet(_)) => thread::sleep(POLL),
            }
        }
    }

    fn poll(&self) {
        loop {
            thread::sleep(POLL);
            let mut state = self.lock();
            state.gpu.advance();
            if state.gpu.has_unheard_hang() {
                complain(
                    "the driver has not asked why its batch is lost, so the program is stopped",
                );
                process::abort();
            }
            if state.gpu.is_idle() {
                state.is_polled = false;
                return;
            }
        }
    }
}
