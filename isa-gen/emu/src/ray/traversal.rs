//! The traversal unit. All that it knows between two messages is in the ray's stack.

use super::layout::{Fields, LINE, boxes, globals, hit, instance, leaf, node, quad, ray, stack};
use super::shapes::{Child, SLACK};
use super::stack::{Found, Hit, Ray, Stack, Trail};
use crate::Rule;

/// Only a tree with a cycle is deeper.
const MAX_DEPTH: usize = 1 << 16;

/// What a message asks of one ray.
#[derive(Clone, Copy)]
pub struct Command {
    pub level: u32,
    pub control: Control,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Start,
    /// Starts on a level whose ray software has written.
    Enter,
    Commit,
    Skip,
}

impl Command {
    pub fn of(word: u32) -> Self {
        let controls = [Control::Start, Control::Enter, Control::Commit, Control::Skip];
        Self { level: word & 7, control: controls[(word >> 8 & 3) as usize] }
    }
}

/// A node or a leaf that the ray enters.
struct Visit {
    address: u64,
    child: Child,
    depth: usize,
    /// How many of a leaf's primitives are done.
    done: u16,
}

/// The walk of one hierarchy.
struct Level {
    ray: Ray,
    instance_flags: u16,
    hit_group_offset: u32,
    pending: Vec<Visit>,
    trail: Trail,
}

struct Search<'a> {
    stack: Stack<'a>,
    levels: Vec<Level>,
    /// It shrinks to each hit.
    t_max: f64,
}

enum Halt {
    Candidate(Hit),
    FirstHit,
}

/// Walks on to the next candidate, and leaves it as the potential hit. With `None` the walk is
/// over. An opaque triangle is no candidate: it becomes the committed hit at once.
pub fn traverse(stack: Stack, Command { level, control }: Command) -> Result<Option<Hit>, Rule> {
    if level >= stack.globals.levels() || control == Control::Start && level > 0 {
        return Err(Rule::Message(format!("a ray cannot be traced from level {level}")));
    }
    if control == Control::Commit {
        commit(stack)?;
    }
    let mut search = Search { stack, levels: Vec::new(), t_max: stack.ray(0)?.t_max };
    let committed = stack.hit(stack::COMMITTED_HIT)?;
    if control != Control::Start && committed.is_valid() {
        search.t_max = search.t_max.min(committed.t());
    }
    let is_new = matches!(control, Control::Start | Control::Enter);
    for each in 0..=level {
        let trail = if is_new && each == level { Trail::default() } else { stack.trail(each)? };
        search.push_level(trail)?;
    }
    let Some(Halt::Candidate(candidate)) = search.run()? else {
        if control != Control::Start {
            stack.set_trail(0, None)?;
        }
        return Ok(None);
    };
    for (number, level) in (0..).zip(&search.levels) {
        stack.set_trail(number, Some(&level.trail))?;
    }
    stack.set_hit(stack::POTENTIAL_HIT, &candidate).map(|()| Some(candidate))
}

pub fn commit(stack: Stack) -> Result<(), Rule> {
    let mut potential = stack.hit(stack::POTENTIAL_HIT)?;
    if !potential.is_valid() {
        return Err(Rule::Message("the hit to commit is not marked valid".into()));
    }
    potential.0.set_u32(hit::FLAGS, potential.flags() & !hit::DONE);
    stack.set_hit(stack::COMMITTED_HIT, &potential)
}

impl Search<'_> {
    /// Takes the next level's ray from the stack, and follows `trail` from its root.
    fn push_level(&mut self, trail: Trail) -> Result<(), Rule> {
        let ray = self.stack.ray(self.levels.len() as u32)?;
        let is_within = !self.levels.is_empty() && ray.instance != 0;
        let instance = is_within.then(|| self.stack.instance(ray.instance)).transpose()?;
        let (instance_flags, hit_group_offset) =
            instance.map_or((0, 0), |it| (it.flags, it.hit_group_offset));
        let (entry, exit) = (ray.t_min, f64::INFINITY);
        let child = Child { number: 0, offset: 0, ty: node::INTERNAL, first_box: 0, entry, exit };
        let root = (ray.root != 0).then_some(Visit { address: ray.root, child, depth: 0, done: 0 });
        let pending = root.into_iter().collect();
        let mut level = Level { ray, instance_flags, hit_group_offset, pending, trail };
        let lost = || Rule::Message("a ray or its hierarchy has changed during traversal".into());
        for turn in level.trail.turns.clone() {
            let visit = level.pending.pop().ok_or_else(lost)?;
            level.open(self.stack, &visit)?;
            let is_next = |it: &Visit| (it.depth, it.child.number) == (visit.depth + 1, turn);
            let place = level.pending.iter().rposition(is_next).ok_or_else(lost)?;
            level.pending.truncate(place + 1);
        }
        level.pending.last_mut().into_iter().for_each(|leaf| leaf.done = level.trail.done);
        self.levels.push(level);
        Ok(())
    }

    fn run(&mut self) -> Result<Option<Halt>, Rule> {
        while let Some(level) = self.levels.last_mut() {
            let Some(visit) = level.pending.pop() else {
                self.levels.pop();
                continue;
            };
            if visit.child.entry > self.t_max.min(level.ray.t_max) * SLACK {
                continue;
            } else if visit.depth > MAX_DEPTH {
                return Err(Rule::Memory("the acceleration structure has a cycle".into()));
            }
            level.trail.turns.truncate(visit.depth.saturating_sub(1));
            level.trail.turns.extend((visit.depth > 0).then_some(visit.child.number));
            let flags = level.ray.flags;
            let halt = match visit.child.ty {
                node::INTERNAL => level.open(self.stack, &visit).map(|()| None)?,
                node::INSTANCE if visit.done == 0 => self.enter(visit.address).map(|()| None)?,
                node::QUAD if flags & ray::SKIP_TRIANGLES == 0 => self.test_quads(&visit)?,
                node::BOXES if flags & ray::SKIP_BOXES == 0 => self.test_boxes(&visit)?,
                node::INSTANCE | node::QUAD | node::BOXES => None,
                _ => return Err(Rule::Unsupported("leaves other than quads, boxes and instances")),
            };
            if halt.is_some() {
                return Ok(halt);
            }
        }
        Ok(None)
    }

    fn enter(&mut self, address: u64) -> Result<(), Rule> {
        let next = self.levels.len() as u32;
        let Some(outer) = self.levels.last_mut() else { return Ok(()) };
        if self.stack.instance(address)?.fields.0[leaf::MASK] & outer.ray.mask == 0 {
            return Ok(());
        } else if next == self.stack.globals.levels() {
            return Err(Rule::Memory(format!("instances nest more than {next} levels deep")));
        }
        outer.trail.done = 1;
        self.stack.enter(next, &outer.ray, address)?;
        self.push_level(Trail::default())
    }

    fn test_quads(&mut self, visit: &Visit) -> Result<Option<Halt>, Rule> {
        let Self { stack, levels, t_max } = self;
        let number = levels.len() as u32 - 1;
        let Some(level) = levels.last_mut() else { return Ok(None) };
        let accepts_equal = stack.globals.fields.u32(globals::FLAGS) & globals::ACCEPTS_EQUAL != 0;
        for index in visit.done..u16::MAX {
            let address = visit.address.wrapping_add(u64::from(index / 2) * LINE);
            let fields = Fields::<64>::read(stack.memory, address, "a quad leaf")?;
            let (second, is_second) = (fields.u32(quad::SECOND), index % 2 == 1);
            let ends_list = is_second && second & quad::LAST != 0;
            let (corners, which) = match is_second {
                false => ([0, 1, 2], 0),
                true => (
                    [0, 2, 4].map(|at| (second >> (quad::CORNERS_SHIFT + at) & 3) as usize),
                    second & 0xffff | 1 << hit::LEAF_INDEX_SHIFT,
                ),
            };
            if let Some(is_opaque) = level.admits(&fields)
                && let Some(crossing) = level.ray.line.cross(&fields, corners)
                && let (t, limit) = (f64::from(crossing.t), t_max.min(level.ray.t_max))
                && level.ray.t_min < t
                && (t < limit || accepts_equal && t == limit)
                && let Some(is_front) = level.sees(crossing.is_counter_clockwise)
            {
                let flags = which | hit::VALID | hit_flags(node::QUAD, number, is_front);
                let found = level.found(address, &fields, (crossing.t, crossing.weights), flags);
                let hit = stack.pack(&found, &level.ray);
                if !is_opaque {
                    level.trail.done = if ends_list { u16::MAX } else { index + 1 };
                    return Ok(Some(Halt::Candidate(hit)));
                }
                stack.set_hit(stack::COMMITTED_HIT, &hit)?;
                *t_max = t;
                if level.ray.flags & ray::TERMINATE_ON_FIRST_HIT != 0 {
                    return Ok(Some(Halt::FirstHit));
                }
            }
            if ends_list {
                break;
            }
        }
        Ok(None)
    }

    /// A list of boxes can start within a leaf, and go on in the next. It has no bounds of its own.
    fn test_boxes(&mut self, visit: &Visit) -> Result<Option<Halt>, Rule> {
        let Self { stack, levels, t_max } = self;
        let number = levels.len() as u32 - 1;
        let Some(level) = levels.last_mut() else { return Ok(None) };
        let (mut address, mut place) = (visit.address, u32::from(visit.child.first_box));
        for index in 0..u16::MAX {
            let fields = Fields::<64>::read(stack.memory, address, "a leaf of boxes")?;
            let count = (fields.u32(boxes::COUNT) & boxes::COUNT_MASK).min(boxes::MOST);
            if place >= count {
                return Err(Rule::Memory(format!("the leaf at {address:#x} has no box {place}")));
            }
            if let Some(is_opaque) = level.admits(&fields).filter(|_| index >= visit.done) {
                let flags =
                    place << hit::LEAF_INDEX_SHIFT | hit_flags(node::BOXES, number, is_opaque);
                let t = t_max.min(level.ray.t_max) as f32;
                let found = level.found(address, &fields, (t, [0.0; 2]), flags);
                level.trail.done = index + 1;
                return Ok(Some(Halt::Candidate(stack.pack(&found, &level.ray))));
            } else if fields.u32(boxes::COUNT) >> (boxes::LAST_SHIFT + place) & 1 == 1 {
                break;
            }
            place += 1;
            if place == count {
                (address, place) = (address.wrapping_add(LINE), 0);
            }
        }
        Ok(None)
    }
}

fn hit_flags(ty: u8, level: u32, is_front: bool) -> u32 {
    u32::from(ty) << hit::LEAF_TYPE_SHIFT
        | level << hit::LEVEL_SHIFT
        | u32::from(is_front) << hit::FRONT_FACE_SHIFT
}

impl Level {
    /// Adds the children that the ray enters. Their order does not depend on its hits so far.
    fn open(&mut self, stack: Stack, visit: &Visit) -> Result<(), Rule> {
        let fields = Fields::<64>::read(stack.memory, visit.address, "a node")?;
        if fields.0[node::MASK] & self.ray.mask != 0 {
            let children = self.ray.line.children(&fields, self.ray.t_min).into_iter();
            self.pending.extend(children.filter(|it| it.entry <= it.exit * SLACK).map(|child| {
                let address = visit.address.wrapping_add(child.offset);
                Visit { address, child, depth: visit.depth + 1, done: 0 }
            }));
        }
        Ok(())
    }

    /// Whether a leaf is opaque, unless it is culled. The ray's flags override the instance's, and
    /// those the geometry's.
    fn admits(&self, fields: &Fields<64>) -> Option<bool> {
        let forced =
            |flags: u16, yes: u16, no: u16| (flags & (yes | no) != 0).then_some(flags & yes != 0);
        let (geometry, flags) = (fields.u32(leaf::GEOMETRY), self.ray.flags);
        let is_opaque = forced(flags, ray::OPAQUE, ray::NON_OPAQUE)
            .or(forced(self.instance_flags, instance::OPAQUE, instance::NON_OPAQUE))
            .unwrap_or(geometry & leaf::OPAQUE != 0);
        let is_culled = geometry & leaf::IGNORES_CULLED_OPACITY == 0
            && flags & if is_opaque { ray::CULL_OPAQUE } else { ray::CULL_NON_OPAQUE } != 0;
        (!is_culled && fields.0[leaf::MASK] & self.ray.mask != 0).then_some(is_opaque)
    }

    /// Whether the ray meets a triangle's front, unless that side is culled.
    fn sees(&self, is_counter_clockwise: bool) -> Option<bool> {
        let is_front = is_counter_clockwise == (self.instance_flags & instance::FLIP_FACING == 0);
        let is_culled = self.instance_flags & instance::CULL_DISABLE == 0
            && self.ray.flags & if is_front { ray::CULL_FRONT } else { ray::CULL_BACK } != 0;
        (!is_culled).then_some(is_front)
    }

    fn found(
        &self,
        leaf: u64,
        fields: &Fields<64>,
        (t, weights): (f32, [f32; 2]),
        flags: u32,
    ) -> Found {
        let shader_index = fields.u32(0) & leaf::INDEX_MASK;
        Found { t, weights, flags, leaf, shader_index, hit_group_offset: self.hit_group_offset }
    }
}
