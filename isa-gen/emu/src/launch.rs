//! What all the groups of a dispatch share.

use genlift_asm::{Mode, Target};

use crate::memory::Memory;
use crate::reach::Reach;
use crate::state::States;
use crate::{Code, Error, Options, Walker};

/// What a binary says of its kernel, and the hardware is never told.
#[derive(Clone, Copy, Default)]
pub struct Declared<'a> {
    pub name: &'a str,
    /// How much of scratch memory holds spills, and not private arrays.
    pub spill_bytes: Option<u32>,
    /// What 64-bit addresses may reach, if that is checked.
    pub reach: Option<&'a Reach>,
}

/// Everything about a dispatch that its groups share.
pub struct Launch<'a> {
    pub target: Target,
    pub mode: Mode,
    pub walker: &'a Walker,
    pub code: &'a Code,
    pub states: States<'a>,
    pub memory: &'a Memory<'a>,
    pub options: Options,
    pub declared: Declared<'a>,
    pub entry: usize,
}

impl<'a> Launch<'a> {
    pub fn new(
        walker: &'a Walker,
        code: &'a Code,
        states: States<'a>,
        memory: &'a Memory<'a>,
        options: Options,
    ) -> Result<Self, Error> {
        let entry = code.program.index_at(walker.entry);
        let entry =
            entry.ok_or_else(|| Error::Program("an entry point is not an instruction".into()))?;
        let (mode, declared) = (code.mode, Declared::default());
        Ok(Self {
            target: mode.target,
            mode,
            walker,
            code,
            states,
            memory,
            options,
            declared,
            entry,
        })
    }
}
