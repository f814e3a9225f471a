//! The bindless dispatcher: it owns the stack ids, and gathers waiting rays into threads.

use std::collections::{BTreeMap, VecDeque};

use super::layout::{Fields, LINE, globals, hot_zone, record, stack};
use super::{Rays, traversal};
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
    pub kernel: usize,
    pub local_pointer: u64,
    lanes: usize,
}

/// The rays of one thread.
pub struct Batch {
    pub shader: Shader,
    pub subslice: u32,
    pub ids: Vec<u16>,
    /// The work-group, in ray generation.
    pub group: [u32; 3],
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Owner {
    #[default]
    Nobody,
    Thread,
    Queue,
}

#[derive(Clone, Copy, Default)]
struct Stack {
    owner: Owner,
    launch_id: [u32; 3],
    /// The instructions of all the threads that this ray has been in.
    spent: u64,
}

pub struct Dispatcher {
    rays: Rays,
    /// Each kernel's record.
    kernels: Vec<u64>,
    generation: Shader,
    /// The next work-group of ray generation.
    next_group: Option<[u32; 3]>,
    /// How many rays have started.
    pub generated: u64,
    memory_base: u64,
    hardware_stack_bytes: u64,
    software_stack_bytes: u64,
    stacks_a_subslice: u16,
    stacks: Vec<Stack>,
    free: BTreeMap<u32, VecDeque<u16>>,
    waiting: BTreeMap<(u32, Shader), VecDeque<u16>>,
    /// Where the running thread is.
    subslice: u32,
}

/// `None` for a null record.
fn read_record(memory: &Memory, kernels: &[u64], address: u64) -> Result<Option<Shader>, Rule> {
    let outside =
        |_| Rule::Memory(format!("the shader record at {address:#x} is outside its table"));
    let bits = Fields::<8>::read(memory, address, "").map_err(outside)?.u64(0);
    if bits & record::START_MASK == 0 {
        return Ok(None);
    }
    let identity = record::START_MASK | record::SIMD8;
    let kernel = kernels.iter().position(|kernel| kernel & identity == bits & identity);
    let unknown =
        || Rule::Message(format!("the shader record {bits:#x} names no kernel of its width"));
    Ok(Some(Shader {
        kernel: kernel.ok_or_else(unknown)?,
        local_pointer: address + (bits & record::ARGUMENTS_MASK) * record::ARGUMENTS_UNIT,
        lanes: if bits & record::SIMD8 == 0 { 16 } else { 8 },
    }))
}

impl Dispatcher {
    pub fn new(memory: &Memory, rays: Rays, kernels: Vec<u64>) -> Result<Self, Rule> {
        let fields =
            Fields::<{ globals::BYTES }>::read(memory, rays.globals.address(), "the globals")?;
        let stacks_a_subslice = fields.u32(globals::STACKS_A_SUBSLICE) as u16;
        let hardware_lines = u64::from(fields.u32(globals::HARDWARE_STACK_LINES));
        if !STACKS_A_SUBSLICE.contains(&stacks_a_subslice) || hardware_lines < stack::LINES {
            return Err(Rule::Message(
                "the globals' stacks are too few, too many or too small".into(),
            ));
        }
        let generation = read_record(memory, &kernels, rays.generation)?;
        Ok(Self {
            rays,
            kernels,
            generation: generation
                .ok_or_else(|| Rule::Message("the ray-generation record is null".into()))?,
            next_group: (!rays.size.contains(&0)).then_some([0; 3]),
            generated: 0,
            memory_base: fields.u64(globals::MEMORY_BASE),
            hardware_stack_bytes: hardware_lines * LINE,
            software_stack_bytes: u64::from(fields.u32(globals::SOFTWARE_STACK_LINES)) * LINE,
            stacks_a_subslice,
            stacks: vec![
                Stack::default();
                Rays::SUBSLICE_IDS as usize * usize::from(stacks_a_subslice)
            ],
            // The very last stack goes first, so that even one ray tests the bounds of memory.
            free: SUBSLICES
                .map(|subslice| (subslice, (0..stacks_a_subslice).rev().step_by(ID_STEP).collect()))
                .into(),
            waiting: BTreeMap::new(),
            subslice: 0,
        })
    }

    pub fn globals(&self) -> u64 {
        self.rays.globals.address()
    }

    /// A stack's number among those of all subslices.
    fn number(&self, id: u16) -> usize {
        self.subslice as usize * usize::from(self.stacks_a_subslice) + usize::from(id)
    }

    /// New rays start while there are stacks for them. Otherwise the longest queue goes.
    pub fn next_batch(&mut self) -> Option<Batch> {
        let batch = self.generate().or_else(|| {
            let (&(subslice, shader), queue) =
                self.waiting.iter_mut().max_by_key(|(_, queue)| queue.len())?;
            let ids = queue.drain(..queue.len().min(shader.lanes)).collect();
            if queue.is_empty() {
                self.waiting.remove(&(subslice, shader));
            }
            Some(Batch { shader, subslice, ids, group: [0; 3] })
        })?;
        self.subslice = batch.subslice;
        for &id in &batch.ids {
            let number = self.number(id);
            self.stacks[number].owner = Owner::Thread;
        }
        Some(batch)
    }

    fn generate(&mut self) -> Option<Batch> {
        let (group @ [x, y, z], [width, height, depth]) = (self.next_group?, self.rays.size);
        let first = x * self.generation.lanes as u32;
        let lanes = self.generation.lanes.min((width - first) as usize);
        let (&subslice, free) = self.free.iter_mut().max_by_key(|(_, free)| free.len())?;
        let ids: Vec<u16> = (free.len() >= lanes).then(|| free.drain(..lanes).collect())?;
        self.subslice = subslice;
        for (&id, x) in ids.iter().zip(first..width) {
            let number = self.number(id);
            self.stacks[number] = Stack { launch_id: [x, y, z], ..Stack::default() };
        }
        self.generated += lanes as u64;
        self.next_group = if first + (lanes as u32) < width {
            Some([x + 1, y, z])
        } else if y + 1 < height {
            Some([0, y + 1, z])
        } else {
            (z + 1 < depth).then_some([0, 0, z + 1])
        };
        Some(Batch { shader: self.generation, subslice, ids, group })
    }

    /// The most instructions that any of the rays has taken.
    pub fn spent(&self, batch: &Batch) -> u64 {
        batch.ids.iter().map(|&id| self.stacks[self.number(id)].spent).max().unwrap_or(0)
    }

    pub fn launch_id(&self, batch: &Batch, lane: u32) -> [u64; 3] {
        let id = batch.ids.get(lane as usize).unwrap_or(&batch.ids[0]);
        self.stacks[self.number(*id)].launch_id.map(u64::from)
    }

    /// Ends a thread, which must have handed on all its rays.
    pub fn retire(&mut self, batch: &Batch, instructions: u64) -> Outcome {
        for (lane, &id) in (0..).zip(&batch.ids) {
            let number = self.number(id);
            self.stacks[number].spent += instructions;
            if self.stacks[number].owner == Owner::Thread {
                return Err(Rule::StackId(id, "is leaked: the thread ends and still holds it")
                    .in_lane(lane));
            }
        }
        Ok(())
    }

    /// Refuses a store to a software stack that the running thread does not hold.
    pub fn check_store(&self, address: u64) -> Result<(), Rule> {
        let first =
            self.memory_base.wrapping_add(self.stacks.len() as u64 * self.hardware_stack_bytes);
        let number = address.wrapping_sub(first).checked_div(self.software_stack_bytes);
        let is_held = |number| {
            self.stacks.get(number as usize).is_some_and(|stack| stack.owner == Owner::Thread)
        };
        match number {
            Some(number) if number <= self.stacks.len() as u64 && !is_held(number) => {
                Err(Rule::StackOverflow(self.software_stack_bytes))
            }
            _ => Ok(()),
        }
    }

    fn check_stack(&self, memory: &Memory, id: u16) -> Result<(), Rule> {
        let below = (self.stacks.len() - self.number(id)) as u64 * hot_zone::BYTES;
        let frame =
            Fields::<4>::read(memory, self.memory_base.wrapping_sub(below), "a hot zone")?.u32(0);
        if u64::from(frame) + hot_zone::FRAME_HEADER > self.software_stack_bytes {
            return Err(Rule::StackOverflow(self.software_stack_bytes));
        }
        Ok(())
    }

    /// Takes an id from the running thread.
    fn take(&mut self, id: u16, new_owner: Owner) -> Result<(), Rule> {
        if id >= self.stacks_a_subslice {
            return Err(Rule::StackId(id, "does not exist"));
        }
        let number = self.number(id);
        match (std::mem::replace(&mut self.stacks[number].owner, new_owner), new_owner) {
            (Owner::Thread, _) => Ok(()),
            (Owner::Nobody, Owner::Nobody) => Err(Rule::StackId(id, "is released twice")),
            (Owner::Nobody, _) => Err(Rule::StackId(id, "is used after its release")),
            (Owner::Queue, _) => Err(Rule::StackId(id, "has been handed on already")),
        }
    }

    pub fn release(&mut self, id: u16) -> Result<(), Rule> {
        self.take(id, Owner::Nobody)?;
        self.free.entry(self.subslice).or_default().push_back(id);
        Ok(())
    }

    pub fn spawn(&mut self, memory: &Memory, id: u16, record: u64) -> Result<(), Rule> {
        self.take(id, Owner::Queue)?;
        self.check_stack(memory, id)?;
        self.enqueue(memory, id, Some(record))
    }

    pub fn trace(&mut self, memory: &Memory, id: u16) -> Result<(), Rule> {
        self.take(id, Owner::Queue)?;
        self.check_stack(memory, id)?;
        let stack =
            self.memory_base.wrapping_add(self.number(id) as u64 * self.hardware_stack_bytes);
        let record = traversal::trace(memory, stack)?;
        self.enqueue(memory, id, record)
    }

    /// A ray with no record, or with a null one, goes to the call stack handler.
    fn enqueue(&mut self, memory: &Memory, id: u16, record: Option<u64>) -> Result<(), Rule> {
        let read = |address| read_record(memory, &self.kernels, address);
        let shader = match record.map(read).transpose()?.flatten() {
            Some(shader) => shader,
            None => read(self.globals() + globals::CALL_STACK_HANDLER)?
                .ok_or_else(|| Rule::Message("the call stack handler is null".into()))?,
        };
        self.waiting.entry((self.subslice, shader)).or_default().push_back(id);
        Ok(())
    }
}
