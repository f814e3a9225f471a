//! What the threads of a work-group share.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::image::{SamplerState, Texture};
use crate::launch::Launch;
use crate::memory::{Block, Memory};
use crate::ray::Dispatcher;
use crate::scoreboard::Transitions;
use crate::state::{SamplerId, Surface, SurfaceId};
use crate::step::Step;
use crate::{Code, Options, Rule, Stats};

/// The barrier's id on Tiger Lake.
const BARRIER_ID: u32 = 3;

/// Loads come in powers of two, and may run this many registers past the payload that they need.
const PAYLOAD_SLACK: usize = 8;

/// Instructions by their place and by what `a0` has said of their descriptors.
pub type Resolved = FxHashMap<(usize, [u32; 2]), Rc<Step>>;

/// One serves all the groups that a core runs.
pub struct Group<'a> {
    pub launch: &'a Launch<'a>,
    pub code: &'a Code,
    pub options: Options,
    pub memory: &'a Memory<'a>,
    pub local: Block,
    /// The part of the payload that a thread loads itself.
    pub payload: Block,
    pub stats: Stats,
    /// How many threads have signalled the barrier since it last opened.
    pub arrivals: u32,
    /// How often it has opened.
    pub openings: u64,
    /// Where a thread of a ray-tracing pipeline hands its rays on.
    pub dispatcher: Option<Dispatcher>,
    /// For each instruction, whether the strict checks have yet to see it run.
    pub unaudited: Vec<bool>,
    pub transitions: Transitions,
    pub resolved: Resolved,
    pub surfaces: FxHashMap<SurfaceId, Surface>,
    pub samplers: FxHashMap<SamplerId, SamplerState>,
    /// The number of its first hardware thread.
    pub first_thread: u32,
}

impl<'a> Group<'a> {
    pub fn new(launch: &'a Launch<'a>, worker: u32) -> Self {
        let &Launch { walker, code, memory, options, .. } = launch;
        let slack = PAYLOAD_SLACK * usize::from(launch.target.facts().register_bytes);
        let loaded = &walker.indirect_data;
        Self {
            launch,
            code,
            options,
            memory,
            local: Block::new("local memory", walker.local_bytes.next_multiple_of(4) as usize, 0),
            payload: Block::holding("the payload", loaded, loaded.len() + slack),
            stats: Stats::default(),
            arrivals: 0,
            openings: 0,
            dispatcher: None,
            unaudited: if options.strict { vec![true; code.steps.len()] } else { Vec::new() },
            transitions: Transitions::new(options.fused_eus),
            resolved: Resolved::default(),
            surfaces: FxHashMap::default(),
            samplers: FxHashMap::default(),
            first_thread: worker * walker.threads.len() as u32,
        }
    }

    /// Byte 11 of `r0`, which a barrier message must repeat.
    pub fn barrier_key(&self) -> u32 {
        if self.launch.target.facts().barrier_counts_threads {
            self.launch.walker.threads.len() as u32 & 0xFF
        } else {
            BARRIER_ID
        }
    }
}

/// As on the hardware, a state is cached, and a dispatch does not see it change.
impl<'a> Group<'a> {
    #[inline]
    pub fn surface(&mut self, id: SurfaceId) -> Result<&Surface, Rule> {
        use std::collections::hash_map::Entry;
        Ok(match self.surfaces.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(self.launch.states.surface(self.launch.target, self.memory, id)?)
            }
        })
    }

    /// `None` for a null surface.
    pub fn texture(&mut self, id: SurfaceId) -> Result<Option<Texture<'a>>, Rule> {
        match *self.surface(id)? {
            Surface::Image(view) => Texture::new(view, self.memory).map(Some),
            Surface::Null => Ok(None),
            _ => Err(Rule::Message(format!("{id} is not an image"))),
        }
    }

    pub fn sampler(&mut self, id: SamplerId) -> Result<SamplerState, Rule> {
        if let Some(&known) = self.samplers.get(&id) {
            return Ok(known);
        }
        let sampler = self.launch.states.sampler(self.memory, id)?;
        self.samplers.insert(id, sampler);
        Ok(sampler)
    }
}
