//! Rays and hits on a hardware stack, in DG2's layout and in the wide one of Xe3.

use super::Region;
use super::layout::{LINE_SHIFT, control, hit, instance, leaf, ray, stack};
use crate::editor::{Build, Editor, Values};
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{Opcode, Value};
use genlift_dialect::RayValue;
use smallvec::smallvec;

const IDENTITY: [f32; 12] = [1., 0., 0., 0., 1., 0., 0., 0., 1., 0., 0., 0.];

/// The ray of one level.
#[derive(Clone, Copy)]
pub(super) struct Ray {
    pub region: Region,
    is_wide: bool,
}

/// The committed hit or the candidate.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub region: Region,
    pub is_wide: bool,
    /// If this is known, whether the hit is on a box.
    pub is_box: Option<bool>,
    /// What to read in place of a leaf that is missing. Without it, none is.
    pub stand_in: Option<Region>,
    /// Its flags, if they are at hand. There is then a hit, though it may be in no instance.
    pub known_flags: Option<Value>,
}

pub(super) fn float(e: &Editor<'_>, value: f32) -> Value {
    e.number(F32, value.to_bits().into())
}

/// SPIR-V uses only the low bits of a call's operands, which are mostly constants.
pub(super) fn field(e: &Editor<'_>, value: Value, mask: i64, shift: i64) -> Value {
    match e.bits_of(value) {
        Some(bits) => e.number(I32, (bits as i64 & mask) << shift),
        None if shift == 0 => e.and(value, mask),
        None => e.shl(e.and(value, mask), shift),
    }
}

/// An address under 16 more bits.
pub(super) fn pack(e: &Editor<'_>, [low, high]: [Value; 2], above: Value) -> [Value; 2] {
    [low, e.or(e.and(high, 0xffff), field(e, above, 0xffff, 16))]
}

pub(super) fn has(e: &Editor<'_>, flags: Value, bit: i64) -> Value {
    e.ne(e.and(flags, bit), 0)
}

pub(super) fn level(e: &Editor<'_>, flags: Value) -> Value {
    e.and(e.ushr(flags, hit::LEVEL_SHIFT), control::LEVEL_MASK)
}

impl Ray {
    pub fn new(e: &Editor<'_>, stack: Region, level: Value, is_wide: bool) -> Self {
        let region = stack.at(stack::RAYS).element(e, level, control::LEVEL_MASK, LINE_SHIFT);
        Self { region, is_wide }
    }

    pub fn world(stack: Region, is_wide: bool) -> Self {
        Self { region: stack.at(stack::RAYS), is_wide }
    }

    /// `line` is the origin, the least distance, the direction and the greatest. `records` name the
    /// hit and the miss records. A wide ray has both in the first pair.
    pub fn write(
        self,
        e: &Editor<'_>,
        [root, flags, mask]: [Value; 3],
        line: &[Value],
        [hits, miss]: [[Value; 2]; 2],
    ) {
        let (root, mask, zero) = (e.halves(root), field(e, mask, 0xff, 16), e.number(I32, 0));
        let pointers = match self.is_wide {
            true => [
                root,
                [zero; 2],
                [e.or(field(e, flags, 0xffff, 0), mask), hits[0]],
                [hits[1], zero],
            ],
            false => [pack(e, root, flags), hits, miss, [zero, mask]],
        };
        let floats = [0, 1, 2, 4, 5, 6, 3, 7].map(|index| e.as_int(line[index]));
        self.region.store(e, 0, &[&floats, pointers.as_flattened()].concat());
    }

    pub fn flags(self, e: &Editor<'_>) -> Value {
        match self.is_wide {
            true => e.and(self.region.dword(e, ray::WIDE_FLAGS), 0xffff),
            false => e.ushr(self.region.dword(e, ray::FLAGS), 16),
        }
    }

    pub fn read(self, e: &Editor<'_>, value: RayValue) -> Option<Values> {
        use RayValue::*;
        let floats = |offset| self.region.load(e, offset, value.types());
        let mask = if self.is_wide { ray::WIDE_FLAGS } else { ray::MASK };
        Some(match value {
            WorldOrigin | ObjectOrigin => floats(0),
            WorldDirection | ObjectDirection => floats(ray::DIRECTION),
            TMin => floats(ray::T_MIN),
            TMax => floats(ray::T_MAX),
            Flags => smallvec![self.flags(e)],
            CullMask => smallvec![e.and(e.ushr(self.region.dword(e, mask), 16), 0xff)],
            _ => return None,
        })
    }
}

impl Hit {
    pub fn flags(self, e: &Editor<'_>) -> Value {
        self.known_flags.unwrap_or_else(|| self.region.dword(e, hit::FLAGS))
    }

    /// One of two values, by the kind of primitive.
    pub fn by_kind(
        self,
        e: &Editor<'_>,
        of_box: impl FnOnce() -> Values,
        of_triangle: impl FnOnce() -> Values,
    ) -> Values {
        match self.is_box {
            Some(true) => of_box(),
            Some(false) => of_triangle(),
            None => {
                let is_box = has(e, self.flags(e), hit::BOX);
                let pairs = of_box().into_iter().zip(of_triangle());
                pairs.map(|(yes, no)| e.select(is_box, yes, no)).collect()
            }
        }
    }

    /// `bits` for a weight's dword, which holds `old`.
    pub fn with_weight(self, e: &Editor<'_>, old: Value, bits: Value) -> Value {
        if self.is_wide { e.or(e.and(old, !hit::WIDE_ONE), bits) } else { bits }
    }

    pub fn encode_weight(self, e: &Editor<'_>, weight: Value) -> Value {
        if !self.is_wide {
            return e.as_int(weight);
        }
        let scaled = e.binary(Opcode::Fmul, weight, float(e, hit::WIDE_ONE as f32));
        let whole = e.convert(Opcode::FcvtToUintSat, I32, e.unary(Opcode::Nearest, scaled));
        e.binary(Opcode::Umin, whole, hit::WIDE_ONE)
    }

    /// A leaf, and if it can be missing, whether it is there.
    fn leaf(self, e: &Editor<'_>, offset: u32) -> (Region, Option<Value>) {
        let halves = self.region.load(e, offset, &[I32; 2]);
        let (low, high) = (halves[0], halves[1]);
        // Before Xe3 the pointer counts lines, and is signed as addresses are.
        let (low, high) = if self.is_wide {
            (e.and(low, -1 << LINE_SHIFT), high)
        } else {
            let unused = 64 - hit::LEAF_BITS;
            let top = e.sshr(e.shl(high, unused), unused - LINE_SHIFT);
            (e.shl(low, LINE_SHIFT), e.or(top, e.ushr(low, 32 - LINE_SHIFT)))
        };
        let conditions = self.stand_in.into_iter().flat_map(|_| {
            let is_hit = self.known_flags.is_none().then(|| has(e, self.flags(e), hit::VALID));
            is_hit
                .into_iter()
                .chain((offset == hit::INSTANCE_LEAF).then(|| e.ne(e.or(low, high), 0)))
        });
        let (address, exists) = (e.concat(low, high), conditions.reduce(|a, b| e.and(a, b)));
        let guarded =
            exists.zip(self.stand_in).map(|(it, other)| e.select(it, address, other.start));
        (Region::line(guarded.unwrap_or(address)), exists)
    }

    /// A hit in no instance has the index -1, and is not transformed.
    fn of_instance(self, e: &Editor<'_>, value: RayValue) -> Values {
        use RayValue::*;
        let (leaf, exists) = self.leaf(e, hit::INSTANCE_LEAF);
        let matrix = |[columns, last]: [u32; 2]| {
            let floats =
                leaf.load(e, columns, &[F32; 9]).into_iter().chain(leaf.load(e, last, &[F32; 3]));
            floats.zip(IDENTITY.map(|it| it.to_bits().into())).collect()
        };
        let hit_offset =
            if self.is_wide { instance::WIDE_HIT_OFFSET } else { instance::HIT_OFFSET };
        let found: Vec<(Value, i64)> = match value {
            ObjectToWorld => matrix(instance::OBJECT_TO_WORLD),
            WorldToObject => matrix(instance::WORLD_TO_OBJECT),
            InstanceIndex => vec![(leaf.dword(e, instance::INDEX), -1)],
            InstanceCustomIndex => vec![(leaf.dword(e, instance::CUSTOM_INDEX), -1)],
            _ => vec![(e.and(leaf.dword(e, hit_offset), leaf::INDEX_MASK), 0)],
        };
        let or_default = |(value, default)| exists.map_or(value, |it| e.select(it, value, default));
        found.into_iter().map(or_default).collect()
    }

    /// The stack has only the ray of the last instance that was entered, so this computes it.
    pub fn object_ray(self, e: &Editor<'_>, world: Ray, value: RayValue) -> Option<Values> {
        let (vector, matrix) =
            (world.read(e, value)?, self.of_instance(e, RayValue::WorldToObject));
        let row = |row: usize| {
            let product =
                |column: usize| e.binary(Opcode::Fmul, matrix[3 * column + row], vector[column]);
            let shift = (value == RayValue::ObjectOrigin).then_some(matrix[9 + row]);
            (0..3).map(product).chain(shift).reduce(|a, b| e.binary(Opcode::Fadd, a, b))
        };
        (0..3).map(row).collect()
    }

    pub fn read(self, e: &Editor<'_>, value: RayValue) -> Option<Values> {
        use RayValue::*;
        let index = || e.and(e.ushr(self.flags(e), hit::INDEX_SHIFT), hit::INDEX_MASK);
        let primitive = || self.leaf(e, hit::LEAF).0;
        Some(match value {
            TMax => self.region.load(e, hit::T, &[F32]),
            Barycentrics if self.is_wide => {
                let step = float(e, 1.0 / hit::WIDE_ONE as f32);
                let whole = |bits| e.convert(Opcode::FcvtFromUint, F32, e.and(bits, hit::WIDE_ONE));
                let weights = self.region.load(e, hit::WEIGHTS, &[I32; 2]).into_iter();
                weights.map(|bits| e.binary(Opcode::Fmul, whole(bits), step)).collect()
            }
            Barycentrics => self.region.load(e, hit::WEIGHTS, &[F32; 2]),
            HitKind => {
                let (front, back) = (e.number(I32, hit::FRONT_FACE_KIND), hit::BACK_FACE_KIND);
                let facing = || smallvec![e.select(has(e, self.flags(e), hit::FRONT), front, back)];
                self.by_kind(
                    e,
                    || smallvec![e.and(self.region.dword(e, hit::WEIGHTS), 0xff)],
                    facing,
                )
            }
            IsHit => smallvec![has(e, self.flags(e), hit::VALID)],
            IsBox => smallvec![has(e, self.flags(e), hit::BOX)],
            IsFront => smallvec![has(e, self.flags(e), hit::FRONT)],
            Level => smallvec![level(e, self.flags(e))],
            PrimitiveIndex => {
                let mask = if self.is_wide { hit::WIDE_DISTANCE_MASK } else { hit::DISTANCE_MASK };
                let parts = self.by_kind(
                    e,
                    || smallvec![e.iadd(e.shl(index(), 2), leaf::BOXES), e.number(I32, 0)],
                    || smallvec![e.number(I32, leaf::FIRST_TRIANGLE), e.and(self.flags(e), mask)],
                );
                smallvec![e.iadd(primitive().within(e, parts[0]).dword(e, 0), parts[1])]
            }
            GeometryIndex => {
                smallvec![e.and(primitive().dword(e, leaf::GEOMETRY), leaf::INDEX_MASK)]
            }
            Vertices => {
                let (quad, is_second) = (primitive(), e.ne(index(), 0));
                let corners = quad.dword(e, leaf::CORNERS);
                let vertex = |corner: i64| {
                    let named = e.and(e.ushr(corners, leaf::CORNERS_SHIFT + 2 * corner), 3);
                    let offset =
                        e.iadd(e.imul(e.select(is_second, named, corner), 12), leaf::VERTICES);
                    quad.within(e, offset).load(e, 0, &[F32; 3])
                };
                (0..3).flat_map(vertex).collect()
            }
            ObjectToWorld | WorldToObject | InstanceIndex | InstanceCustomIndex
            | InstanceHitOffset => self.of_instance(e, value),
            _ => return None,
        })
    }
}

/// Copies the candidate over the committed hit. `head` is its first four dwords.
pub(super) fn commit(e: &Editor<'_>, stack: Region, head: &[Value]) {
    let leaves = stack.load(e, stack::CANDIDATE + hit::LEAF, &[I32; 4]);
    stack.store(e, stack::COMMITTED, &[head, &leaves].concat());
}

/// The root of a structure for ray queries. A null one has none, and every ray misses.
pub(super) fn query_root(e: &Editor<'_>, structure: Value) -> Value {
    e.select(structure, e.iadd(structure, stack::ROOT), e.number(I64, 0))
}
