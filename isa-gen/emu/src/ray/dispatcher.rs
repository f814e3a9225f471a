//! The bindless dispatcher: it owns the stack ids, and gathers waiting rays into threads.

use std::collections::{BTreeMap, VecDeque};

use super::Rays;
use super::layout::{Fields, LINE, globals, hit, hot_zone, ray, record, stack};
use super::stack::{Globals, Hit, Stack};
use super::traversal::{Command, Control, commit, traverse};
use crate::Rule;
use crate::error::Outcome;
use crate::memory::Memory;

/// The dual subslices that exist. Real parts have holes too, and these set every bit of an id.
const SUBSLICES: [u32; 4] = [Rays::SUBSLICE_IDS - 1, 0, 5, 18];
/// Only every second id is handed out, so that a stack that nobody holds follows each one in use.
const ID_STEP: usize = 2;
/// A thread needs an id for each lane, and a trace message has 11 bits for one.
const STACKS_A_SUBSLICE: std::ops::RangeInclusive<u16> = 16 * ID_STEP as u16..=2048;

/// What a shader record asks for. The lanes of a thread agree on all of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shader {
    /// The offset of its code in the instruction heap.
    pub start: u32,
    pub lanes: usize,
    pub local_pointer: u64,
}

/// A kernel that a binary declares. The hardware is told nothing of them.
pub struct Declaration {
    pub record: u64,
    /// For an any-hit shader `true`, and for an intersection shader `false`.
    pub takes_triangles: Option<bool>,
}

/// A thread's place, and its lanes' stacks.
pub struct Batch {
    pub subslice: u32,
    pub ids: Vec<u16>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Owner {
    #[default]
    Nobody,
    Thread,
    Queue,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    owner: Owner,
    launch_id: [u64; 3],
    /// The instructions of all the threads that this ray has been in.
    spent: u64,
}

pub struct Dispatcher {
    is_wide: bool,
    /// Those that the first message has named.
    globals: Option<Globals>,
    /// If there are any, a record must name one of them.
    pub declared: Vec<Declaration>,
    ids_a_subslice: u16,
    slots: Vec<Slot>,
    free: BTreeMap<u32, VecDeque<u16>>,
    waiting: BTreeMap<(u32, Shader), VecDeque<u16>>,
    /// Where the running thread is.
    subslice: u32,
}

/// Where Mesa's layout has the stacks of a launch.
impl Globals {
    pub fn stacks_a_subslice(&self) -> u16 {
        self.fields.u32(globals::STACKS_A_SUBSLICE) as u16
    }

    fn stack_count(&self) -> u64 {
        u64::from(Rays::SUBSLICE_IDS) * u64::from(self.stacks_a_subslice())
    }

    fn hardware_stack_bytes(&self) -> u64 {
        u64::from(self.fields.u32(globals::HARDWARE_STACK_LINES)) * LINE
    }

    fn software_stack_bytes(&self) -> u64 {
        u64::from(self.fields.u32(globals::SOFTWARE_STACK_LINES)) * LINE
    }
}

impl Dispatcher {
    pub fn new(ids_a_subslice: u16, is_wide: bool) -> Self {
        Self {
            is_wide,
            globals: None,
            declared: Vec::new(),
            ids_a_subslice,
            slots: vec![Slot::default(); Rays::SUBSLICE_IDS as usize * usize::from(ids_a_subslice)],
            // The very last stack goes first, so that even one ray tests the bounds of memory.
            free: SUBSLICES
                .map(|subslice| (subslice, (0..ids_a_subslice).rev().step_by(ID_STEP).collect()))
                .into(),
            waiting: BTreeMap::new(),
            subslice: 0,
        }
    }

    /// The globals at `address`. A launch has only one.
    pub fn use_globals(&mut self, memory: &Memory, address: u64) -> Result<Globals, Rule> {
        match self.globals {
            Some(known) if known.address == address => return Ok(known),
            Some(_) => {
                return Err(Rule::Message(format!(
                    "{address:#x} is not the address of the globals"
                )));
            }
            None => {}
        }
        let globals = Globals::read(memory, address, self.is_wide)?;
        if !STACKS_A_SUBSLICE.contains(&globals.stacks_a_subslice())
            || globals.stacks_a_subslice() < self.ids_a_subslice
            || globals.hardware_stack_bytes() < stack::LINES * LINE
        {
            return Err(Rule::Message(
                "the globals' stacks are too few, too many or too small".into(),
            ));
        }
        Ok(*self.globals.insert(globals))
    }

    pub fn globals_address(&self) -> u64 {
        self.globals.map_or(0, |globals| globals.address)
    }

    fn slot(&self, id: u16) -> usize {
        self.subslice as usize * usize::from(self.ids_a_subslice) + usize::from(id)
    }

    /// `None` for a null record.
    pub fn read_record(&self, memory: &Memory, address: u64) -> Result<Option<Shader>, Rule> {
        let outside =
            |_| Rule::Memory(format!("the shader record at {address:#x} is outside its table"));
        let bits = Fields::<8>::read(memory, address, "").map_err(outside)?.u64(0);
        let identity = record::START_MASK | record::SIMD8;
        let is_named = |kernel: &Declaration| kernel.record & identity == bits & identity;
        if bits & record::START_MASK == 0 {
            return Ok(None);
        } else if !self.declared.is_empty() && !self.declared.iter().any(is_named) {
            return Err(Rule::Message(format!(
                "the shader record {bits:#x} names no kernel of its width"
            )));
        }
        Ok(Some(Shader {
            start: (bits & record::START_MASK) as u32,
            lanes: if bits & record::SIMD8 == 0 { 16 } else { 8 },
            local_pointer: address + (bits & record::ARGUMENTS_MASK) * record::ARGUMENTS_UNIT,
        }))
    }

    /// Gives a new thread a stack for each of its work-items, if a subslice has enough.
    pub fn admit(&mut self, items: &[[u64; 3]]) -> Option<Batch> {
        let (&subslice, free) = self.free.iter_mut().max_by_key(|(_, free)| free.len())?;
        let ids: Vec<u16> =
            (free.len() >= items.len()).then(|| free.drain(..items.len()).collect())?;
        self.subslice = subslice;
        for (&id, &launch_id) in ids.iter().zip(items) {
            let slot = self.slot(id);
            self.slots[slot] = Slot { owner: Owner::Thread, launch_id, spent: 0 };
        }
        Some(Batch { subslice, ids })
    }

    /// The shader for which most rays wait.
    pub fn most_wanted(&self) -> Option<(u32, Shader)> {
        self.waiting.iter().max_by_key(|(_, queue)| queue.len()).map(|(&key, _)| key)
    }

    /// Fills a thread from the rays that wait for a shader on a subslice.
    pub fn gather(&mut self, (subslice, shader): (u32, Shader)) -> Batch {
        let mut queue = self.waiting.remove(&(subslice, shader)).unwrap_or_default();
        let ids: Vec<u16> = queue.drain(..queue.len().min(shader.lanes)).collect();
        self.waiting.extend((!queue.is_empty()).then_some(((subslice, shader), queue)));
        self.subslice = subslice;
        for &id in &ids {
            let slot = self.slot(id);
            self.slots[slot].owner = Owner::Thread;
        }
        Batch { subslice, ids }
    }

    /// The most instructions that any of the rays has taken.
    pub fn spent(&self, batch: &Batch) -> u64 {
        batch.ids.iter().map(|&id| self.slots[self.slot(id)].spent).max().unwrap_or(0)
    }

    pub fn launch_id(&self, batch: &Batch, lane: u32) -> [u64; 3] {
        let id = batch.ids.get(lane as usize).or(batch.ids.first());
        id.map_or([0; 3], |&id| self.slots[self.slot(id)].launch_id)
    }

    /// Ends a thread, which must have handed on all its rays.
    pub fn retire(&mut self, batch: &Batch, instructions: u64) -> Outcome {
        for (lane, &id) in (0..).zip(&batch.ids) {
            let slot = self.slot(id);
            self.slots[slot].spent += instructions;
            if self.slots[slot].owner == Owner::Thread {
                return Err(Rule::StackId(id, "is leaked: the thread ends and still holds it")
                    .in_lane(lane));
            }
        }
        Ok(())
    }

    /// Refuses a store to a software stack that the running thread does not hold.
    pub fn check_store(&self, address: u64) -> Result<(), Rule> {
        let Some(globals) = &self.globals else { return Ok(()) };
        let (count, bytes) = (globals.stack_count(), globals.software_stack_bytes());
        let first = globals.base().wrapping_add(count * globals.hardware_stack_bytes());
        let is_held = |number: u64| {
            let each = u64::from(globals.stacks_a_subslice());
            let id = (number % each) as u16;
            number / each == u64::from(self.subslice)
                && id < self.ids_a_subslice
                && self.slots[self.slot(id)].owner == Owner::Thread
        };
        match address.wrapping_sub(first).checked_div(bytes) {
            Some(number) if number <= count && !is_held(number) => Err(Rule::StackOverflow(bytes)),
            _ => Ok(()),
        }
    }

    /// Takes an id from the running thread.
    fn take(&mut self, id: u16, new_owner: Owner) -> Result<(), Rule> {
        if id >= self.ids_a_subslice {
            return Err(Rule::StackId(id, "does not exist"));
        }
        let slot = self.slot(id);
        match (std::mem::replace(&mut self.slots[slot].owner, new_owner), new_owner) {
            (Owner::Thread, _) => Ok(()),
            (Owner::Nobody, Owner::Nobody) => Err(Rule::StackId(id, "is released twice")),
            (Owner::Nobody, _) => Err(Rule::StackId(id, "is used after its release")),
            (Owner::Queue, _) => Err(Rule::StackId(id, "has been handed on already")),
        }
    }

    /// Takes an id whose ray goes on, and gives the address of its hardware stack.
    fn take_over(&mut self, memory: &Memory, globals: &Globals, id: u16) -> Result<u64, Rule> {
        self.take(id, Owner::Queue)?;
        let number =
            u64::from(self.subslice) * u64::from(globals.stacks_a_subslice()) + u64::from(id);
        let zone = globals.base().wrapping_sub((globals.stack_count() - number) * hot_zone::BYTES);
        let frame = Fields::<4>::read(memory, zone, "a hot zone")?.u32(0);
        if u64::from(frame) + hot_zone::FRAME_HEADER > globals.software_stack_bytes() {
            return Err(Rule::StackOverflow(globals.software_stack_bytes()));
        }
        Ok(globals.base().wrapping_add(number * globals.hardware_stack_bytes()))
    }

    pub fn release(&mut self, id: u16) -> Result<(), Rule> {
        self.take(id, Owner::Nobody)?;
        self.free.entry(self.subslice).or_default().push_back(id);
        Ok(())
    }

    pub fn spawn(
        &mut self,
        memory: &Memory,
        globals: u64,
        id: u16,
        record: u64,
    ) -> Result<(), Rule> {
        let globals = self.use_globals(memory, globals)?;
        self.take_over(memory, &globals, id)?;
        self.enqueue(memory, id, self.read_record(memory, record)?)
    }

    pub fn trace(&mut self, memory: &Memory, globals: u64, id: u16, word: u32) -> Result<(), Rule> {
        let globals = &self.use_globals(memory, globals)?;
        let stack = Stack { memory, globals, address: self.take_over(memory, globals, id)? };
        let (world, mut command) = (stack.ray(0)?, Command::of(word));
        if command.control == Control::Start {
            let mut none = Hit(Fields([0; 32]));
            none.0.set_u32(hit::T, (world.t_max as f32).to_bits());
            stack.set_hit(stack::COMMITTED_HIT, &none)?;
        }
        while let Some(candidate) = traverse(stack, command)? {
            if let Some(shader) = self.shader_for(stack, &candidate)? {
                return self.enqueue(memory, id, Some(shader));
            }
            // With no shader to ask, a triangle is hit and a box is not.
            if candidate.is_triangle() && world.flags & ray::TERMINATE_ON_FIRST_HIT != 0 {
                commit(stack)?;
                break;
            }
            let control = if candidate.is_triangle() { Control::Commit } else { Control::Skip };
            command = Command { level: candidate.level(), control };
        }
        let closest = stack.hit(stack::COMMITTED_HIT)?;
        let record = match closest.is_valid() {
            false => Some(stack.miss_record(&world)),
            true => (world.flags & ray::SKIP_CLOSEST_HIT == 0).then(|| stack.hit_group(&closest)),
        };
        // The closest-hit shaders of genlift 0.1.0 read the ray of their instance.
        if closest.is_valid() && closest.level() == 1 && stack.instance_of(&closest) != 0 {
            stack.enter(1, &world, stack.instance_of(&closest))?;
        }
        let shader = record.map(|record| self.read_record(memory, record)).transpose()?;
        self.enqueue(memory, id, shader.flatten())
    }

    fn shader_for(&self, stack: Stack, candidate: &Hit) -> Result<Option<Shader>, Rule> {
        let shader =
            self.read_record(stack.memory, stack.hit_group(candidate) + record::CANDIDATE)?;
        let is_unfit = |kernel: &Declaration| {
            shader.is_some_and(|it| u64::from(it.start) == kernel.record & record::START_MASK)
                && kernel.takes_triangles == Some(!candidate.is_triangle())
        };
        if self.declared.iter().any(is_unfit) {
            return Err(Rule::Message(
                "a hit record must have an intersection shader for boxes, and none for triangles"
                    .into(),
            ));
        }
        Ok(shader)
    }

    /// A ray with no shader goes to the call stack handler.
    fn enqueue(&mut self, memory: &Memory, id: u16, shader: Option<Shader>) -> Result<(), Rule> {
        let shader = match shader {
            Some(shader) => shader,
            None => self
                .read_record(memory, self.globals_address() + globals::CALL_STACK_HANDLER)?
                .ok_or_else(|| Rule::Message("the call stack handler is null".into()))?,
        };
        self.waiting.entry((self.subslice, shader)).or_default().push_back(id);
        Ok(())
    }
}
