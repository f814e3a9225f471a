//! The two generations of Intel's drivers and tools.

use std::ffi::OsString;

use genlift_asm::Target;

use super::tools::NO_WRAPPER;
use super::{Result, corpus};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stack {
    /// Those that `.ci/install` installs.
    Old,
    /// Debian sid's, which are unpacked beside the corpora.
    Current,
}

impl Stack {
    /// Those that know a target, the oldest first.
    pub fn of(target: Target) -> &'static [Self] {
        match target.facts().old_ip_version {
            Some(_) => &[Self::Old, Self::Current],
            None => &[Self::Current],
        }
    }

    /// The targets that the old drivers know. Only those take commands with no GPU of any kind.
    pub fn old_targets() -> impl Iterator<Item = Target> {
        Target::ALL.iter().copied().filter(|&target| Self::Old.knows(target))
    }

    pub fn knows(self, target: Target) -> bool {
        Self::of(target).contains(&self)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Old => "old",
            Self::Current => "current",
        }
    }

    /// The program that runs another with them.
    pub fn launcher(self) -> Result<OsString> {
        Ok(match self {
            Self::Old => NO_WRAPPER.into(),
            Self::Current => {
                corpus::unpack("current", include_str!("current.sh"), &[])?.join("launch").into()
            }
        })
    }
}
