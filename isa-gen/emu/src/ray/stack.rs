//! A ray's hardware stack, in both layouts: DG2's, and the wide one of Xe3.

use super::layout::{ADDRESS_BITS, Fields, LINE, globals, hit, instance, leaf, node, ray, stack};
use super::shapes::Line;
use crate::Rule;
use crate::memory::Memory;

/// What the hardware reads of a dispatch's globals.
#[derive(Clone, Copy)]
pub struct Globals {
    pub address: u64,
    pub is_wide: bool,
    pub fields: Fields<{ globals::BYTES }>,
}

impl Globals {
    pub fn read(memory: &Memory, address: u64, is_wide: bool) -> Result<Self, Rule> {
        Ok(Self { address, is_wide, fields: Fields::read(memory, address, "the globals")? })
    }

    pub fn base(&self) -> u64 {
        self.fields.u64(globals::MEMORY_BASE)
    }

    pub fn levels(&self) -> u32 {
        self.fields.u32(globals::LEVELS).wrapping_sub(1) % globals::MAX_LEVELS + 1
    }

    pub fn synchronous_stack_bytes(&self) -> u64 {
        let level = LINE + stack::TRAIL_BYTES as u64;
        (stack::RAYS + u64::from(self.levels()) * level).next_multiple_of(LINE)
    }

    fn record(&self, table: usize, stride_shift: u32, index: u64) -> u64 {
        let stride = self.fields.u32(globals::LEVELS) >> stride_shift & globals::STRIDE_MASK;
        self.fields.u64(table).wrapping_add(index * u64::from(stride))
    }
}

/// The ray of one level.
#[derive(Clone, Copy)]
pub struct Ray {
    fields: Fields<64>,
    pub line: Line,
    pub t_min: f64,
    pub t_max: f64,
    pub root: u64,
    pub instance: u64,
    pub flags: u16,
    pub mask: u8,
}

pub struct Instance {
    pub fields: Fields<128>,
    pub root: u64,
    pub flags: u16,
    pub hit_group_offset: u32,
}

#[derive(Clone, Copy)]
pub struct Hit(pub Fields<32>);

impl Hit {
    pub fn t(&self) -> f64 {
        self.0.float(hit::T)
    }

    pub fn flags(&self) -> u32 {
        self.0.u32(hit::FLAGS)
    }

    pub fn is_valid(&self) -> bool {
        self.flags() & hit::VALID != 0
    }

    pub fn is_triangle(&self) -> bool {
        (self.flags() >> hit::LEAF_TYPE_SHIFT & 7) as u8 == node::QUAD
    }

    pub fn level(&self) -> u32 {
        self.flags() >> hit::LEVEL_SHIFT & 7
    }
}

/// A hit before it is packed.
pub struct Found {
    pub t: f32,
    pub weights: [f32; 2],
    pub flags: u32,
    pub leaf: u64,
    pub shader_index: u32,
    pub hit_group_offset: u32,
}

/// Where a level's walk has stopped. Intel does not document its own form of this, and software
/// only copies it.
#[derive(Default)]
pub struct Trail {
    /// The child that was taken at each node.
    pub turns: Vec<u8>,
    /// How many primitives of that leaf are done.
    pub done: u16,
}

const TRAIL_MARK: u8 = 0x5a;
/// The mark, the number of turns, and the count of primitives. Each turn then takes half a byte.
const TRAIL_HEAD: usize = 4;
const MAX_TURNS: usize = 2 * (stack::TRAIL_BYTES - TRAIL_HEAD);

#[derive(Clone, Copy)]
pub struct Stack<'a> {
    pub memory: &'a Memory<'a>,
    pub globals: &'a Globals,
    pub address: u64,
}

impl Stack<'_> {
    fn ray_address(&self, level: u32) -> u64 {
        self.address.wrapping_add(stack::RAYS + u64::from(level) * LINE)
    }

    fn trail_address(&self, level: u32) -> u64 {
        let offset = u64::from(level) * stack::TRAIL_BYTES as u64;
        self.ray_address(self.globals.levels()).wrapping_add(offset)
    }

    pub fn ray(&self, level: u32) -> Result<Ray, Rule> {
        let fields = Fields::read(self.memory, self.ray_address(level), "a ray")?;
        let ((root, flags), (instance, mask)) = if self.globals.is_wide {
            let both = fields.u32(ray::WIDE_FLAGS_AND_MASK);
            let [root, instance] = [ray::WIDE_ROOT, ray::WIDE_INSTANCE].map(|at| fields.u64(at));
            ((root, both as u16), (instance, (both >> 16) as u16))
        } else {
            (fields.packed(ray::ROOT_AND_FLAGS), fields.packed(ray::INSTANCE_AND_MASK))
        };
        let [origin, direction] = [ray::ORIGIN, ray::DIRECTION].map(|at| fields.vector(at));
        let [t_min, t_max] = [ray::T_MIN, ray::T_MAX].map(|at| fields.float(at));
        let (line, mask) = (Line { origin, direction }, mask as u8);
        Ok(Ray { fields, line, t_min, t_max, root, instance, flags, mask })
    }

    pub fn instance(&self, address: u64) -> Result<Instance, Rule> {
        let fields = Fields::read(self.memory, address, "an instance leaf")?;
        let ((root, flags), offset) = if self.globals.is_wide {
            let flags = fields.u32(instance::WIDE_FLAGS) as u16;
            ((fields.u64(instance::ROOT_AND_FLAGS), flags), instance::WIDE_HIT_GROUP_OFFSET)
        } else {
            (fields.packed(instance::ROOT_AND_FLAGS), instance::HIT_GROUP_OFFSET)
        };
        Ok(Instance {
            fields,
            root,
            flags,
            hit_group_offset: fields.u32(offset) & leaf::INDEX_MASK,
        })
    }

    /// Writes the ray of `level`, which is `outer` within the instance at `address`.
    pub fn enter(&self, level: u32, outer: &Ray, address: u64) -> Result<(), Rule> {
        let (instance, mut fields) = (self.instance(address)?, outer.fields);
        let Line { origin, direction } = outer.line.within(&instance.fields);
        for (at, value) in (ray::ORIGIN..).step_by(4).zip(origin.into_iter().chain(direction)) {
            fields.set_u32(at, (value as f32).to_bits());
        }
        let (places, kept) = match self.globals.is_wide {
            true => ([ray::WIDE_ROOT, ray::WIDE_INSTANCE], 0),
            false => ([ray::ROOT_AND_FLAGS, ray::INSTANCE_AND_MASK], u64::MAX << ADDRESS_BITS),
        };
        for (at, pointer) in places.into_iter().zip([instance.root, address]) {
            fields.set_u64(at, fields.u64(at) & kept | pointer & !kept);
        }
        fields.write(self.memory, self.ray_address(level))
    }

    /// `place` is the committed hit's or the potential one's.
    pub fn hit(&self, place: u64) -> Result<Hit, Rule> {
        Fields::read(self.memory, self.address.wrapping_add(place), "a hit").map(Hit)
    }

    pub fn set_hit(&self, place: u64, hit: &Hit) -> Result<(), Rule> {
        hit.0.write(self.memory, self.address.wrapping_add(place))
    }

    pub fn pack(&self, found: &Found, ray: &Ray) -> Hit {
        let index = |multiplier: u32| {
            u64::from(found.hit_group_offset)
                + u64::from(found.shader_index) * u64::from(multiplier)
        };
        let (weights, leaves) = if self.globals.is_wide {
            let group = u64::from(ray.fields.u32(ray::WIDE_HIT_GROUP))
                + index(ray.fields.u32(ray::WIDE_MISS_AND_MULTIPLIER) >> 16 & 0xf);
            let weight = |which: usize| {
                let one = f64::from((1 << hit::WEIGHT_BITS) - 1);
                let fixed = (f64::from(found.weights[which]).min(1.0) * one).round() as u32;
                fixed | ((group >> (8 * which)) as u32) << hit::WEIGHT_BITS
            };
            let pointer =
                |address: u64, shift: u32| address & !(LINE - 1) | ((group >> shift) % LINE);
            ([weight(0), weight(1)], [pointer(found.leaf, 16), pointer(ray.instance, 22)])
        } else {
            let (table, stride) = ray.fields.packed(ray::HIT_RECORDS_AND_STRIDE);
            let multiplier = ray.fields.packed(ray::MISS_RECORD_AND_MULTIPLIER).1 >> 8;
            let record = (table + index(multiplier.into()) * u64::from(stride)) / hit::RECORD_UNIT;
            let pointer = |address: u64, half: u64| {
                ((address / LINE) % (1 << hit::LEAF_BITS)) | (half << hit::LEAF_BITS)
            };
            let high = record >> (64 - hit::LEAF_BITS);
            (
                found.weights.map(f32::to_bits),
                [pointer(found.leaf, record), pointer(ray.instance, high)],
            )
        };
        let mut fields = Fields([0; 32]);
        fields.set_u32(hit::T, found.t.to_bits());
        fields.set_u32(hit::BARYCENTRICS, weights[0]);
        fields.set_u32(hit::BARYCENTRICS + 4, weights[1]);
        fields.set_u32(hit::FLAGS, found.flags);
        fields.set_u64(hit::LEAF, leaves[0]);
        fields.set_u64(hit::INSTANCE, leaves[1]);
        Hit(fields)
    }

    pub fn instance_of(&self, Hit(fields): &Hit) -> u64 {
        let bits = fields.u64(hit::INSTANCE);
        if self.globals.is_wide { bits & !(LINE - 1) } else { bits % (1 << hit::LEAF_BITS) * LINE }
    }

    /// The address of a hit's group of records.
    pub fn hit_group(&self, Hit(fields): &Hit) -> u64 {
        let [low, high] = [hit::LEAF, hit::INSTANCE].map(|at| fields.u64(at));
        if !self.globals.is_wide {
            let record = low >> hit::LEAF_BITS | high >> hit::LEAF_BITS << (64 - hit::LEAF_BITS);
            return record * hit::RECORD_UNIT;
        }
        let [u, v] =
            [0, 4].map(|at| u64::from(fields.u32(hit::BARYCENTRICS + at) >> hit::WEIGHT_BITS));
        let group = u | v << 8 | (low % LINE) << 16 | (high % LINE) << 22;
        self.globals.record(globals::HIT_TABLE, globals::HIT_STRIDE_SHIFT, group)
    }

    pub fn miss_record(&self, ray: &Ray) -> u64 {
        if !self.globals.is_wide {
            return ray.fields.packed(ray::MISS_RECORD_AND_MULTIPLIER).0;
        }
        let index = ray.fields.u32(ray::WIDE_MISS_AND_MULTIPLIER) & 0xffff;
        self.globals.record(globals::MISS_TABLE, globals::MISS_STRIDE_SHIFT, index.into())
    }

    pub fn trail(&self, level: u32) -> Result<Trail, Rule> {
        let Fields::<{ stack::TRAIL_BYTES }>(bytes) =
            Fields::read(self.memory, self.trail_address(level), "a traversal's state")?;
        let [mark, count, low, high, turns @ ..] = bytes;
        if mark != TRAIL_MARK {
            return Err(Rule::Message(format!("level {level} has no traversal to go on with")));
        }
        let turns = turns.into_iter().flat_map(|byte| [byte & 0xf, byte >> 4]).take(count.into());
        Ok(Trail { turns: turns.collect(), done: u16::from_le_bytes([low, high]) })
    }

    /// With `None`, the level can no longer be resumed.
    pub fn set_trail(&self, level: u32, trail: Option<&Trail>) -> Result<(), Rule> {
        let mut bytes = [0; stack::TRAIL_BYTES];
        if let Some(Trail { turns, done }) = trail {
            if turns.len() > MAX_TURNS {
                return Err(Rule::Unsupported("candidates more than 56 nodes deep"));
            }
            let [low, high] = done.to_le_bytes();
            bytes[..TRAIL_HEAD].copy_from_slice(&[TRAIL_MARK, turns.len() as u8, low, high]);
            for (index, turn) in turns.iter().enumerate() {
                bytes[TRAIL_HEAD + index / 2] |= turn << (index % 2 * 4);
            }
        }
        Fields(bytes).write(self.memory, self.trail_address(level))
    }
}
