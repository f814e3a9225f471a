//! Shaders that call shaders: what must survive a call, wherever in the control flow it stands.

use genlift::runtime::rays::{Geometry, Instance, Launch, Mesh, Record};

use super::{Build, Pipeline};
use crate::outside::Result;

/// It is no multiple of a thread's width.
const RAYS: u32 = 45;
const SEED: u32 = 1000;

const COMMON: &str = "
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer Results { uint results[]; };
layout(push_constant) uniform Constants { uint seed; };
#define ID (gl_LaunchIDEXT.x + 15 * gl_LaunchIDEXT.z)
// A ray from `x` hits if that is positive.
#define TRACE(x, payload) traceRayEXT(scene, 0, 0xff, 0, 0, 0, vec3(x, 0, 1), 0, vec3(0, 0, -1), 9, payload)
";

const STEP: (&str, &str) =
    ("step.rcall", "layout(location = 0) callableDataInEXT uint x; void main() { x = 3 * x + 1; }");

fn step(x: u32) -> u32 {
    x.wrapping_mul(3).wrapping_add(1)
}

pub struct Case {
    pub name: &'static str,
    stages: &'static [(&'static str, &'static str)],
    launch: fn(Launch) -> Launch,
    expected: fn(u32) -> u32,
}

const fn case(
    name: &'static str,
    stages: &'static [(&'static str, &'static str)],
    expected: fn(u32) -> u32,
) -> Case {
    Case { name, stages, launch: std::convert::identity, expected }
}

const FIBONACCI: &[(&str, &str)] = &[
    (
        "main.rgen",
        "layout(location = 0) callableDataEXT uint n;
        void main() { n = ID % 9; executeCallableEXT(0, 0); results[ID] = n; }",
    ),
    (
        "fibonacci.rcall",
        "layout(location = 0) callableDataInEXT uint n;
        layout(location = 1) callableDataEXT uint first;
        void main() {
            if (n < 2) return;
            first = n - 1; executeCallableEXT(0, 1);
            n -= 2; executeCallableEXT(0, 0);
            n += first;
        }",
    ),
];

pub const CASES: &[Case] = &[
    case("no-call", &[("main.rgen", "void main() { results[ID] = seed + ID * gl_LaunchSizeEXT.z; }")], |id| SEED + 3 * id),
    case("recursion", FIBONACCI, |id| [0, 1, 1, 2, 3, 5, 8, 13, 21][id as usize % 9]),
    case(
        "nested-loops",
        &[("main.rgen", "layout(location = 0) callableDataEXT uint x;
            void main() {
                uint sum = seed;
                for (uint i = 0; i < ID % 5; i++) {
                    for (uint j = 0; j < 3; j++) {
                        if (i == j) continue;
                        x = sum + j; executeCallableEXT(0, 0); sum ^= x;
                        if (sum % 7 == 0) break;
                    }
                    sum += i + ID;
                }
                results[ID] = sum;
            }"), STEP],
        |id| {
            (0..id % 5).fold(SEED, |mut sum, i| {
                for j in (0..3).filter(|&j| j != i) {
                    sum ^= step(sum + j);
                    if sum.is_multiple_of(7) {
                        break;
                    }
                }
                sum + i + id
            })
        },
    ),
    case(
        "branches-and-functions",
        &[("main.rgen", "layout(location = 0) callableDataEXT uint x;
            uint twice(uint y) { x = y; executeCallableEXT(0, 0); executeCallableEXT(0, 0); return x + y; }
            void main() {
                results[ID] = 5;
                switch (ID % 4) {
                    case 0: return;
                    case 1: results[ID] += twice(ID); break;
                    case 2: results[ID] = twice(1) - twice(0);
                    default: results[ID] *= 2;
                }
            }"), STEP],
        |id| [5, 5 + step(step(id)) + id, 20, 10][id as usize % 4],
    ),
    case(
        "live-values",
        &[("main.rgen", "layout(location = 0) callableDataEXT uint x;
            void main() {
                uint table[20];
                for (uint i = 0; i < 20; i++) table[i] = i * ID;
                results[ID] = ID;
                uint before = results[ID];
                bool is_odd = (before & 1) == 1;
                uint64_t wide = uint64_t(before) << 40 | 9;
                double third = double(before) / 3;
                x = ID; executeCallableEXT(0, 0);
                table[x % 20] += 1; executeCallableEXT(0, 0);
                results[ID] += table[ID % 20] + (is_odd ? x : before) + uint(wide >> 39) + uint(wide) + uint(third * 3 + 0.5);
            }"),
          // What was loaded before a call cannot be loaded again after it.
          ("spoil.rcall", "layout(location = 0) callableDataInEXT uint x; void main() { x = 3 * x + 1; results[ID] = seed; }")],
        |id| {
            let entry = id % 20 * id + u32::from(step(id) % 20 == id % 20);
            SEED + entry + if id % 2 == 1 { step(step(id)) } else { id } + 2 * id + 9 + id
        },
    ),
    case(
        "payload-of-many-types",
        &[("main.rgen", "struct Data { bool flag; uint64_t wide; uint list[5]; vec3 point; };
            layout(location = 0) callableDataEXT Data data;
            void main() {
                data = Data(ID % 2 == 0, uint64_t(ID) << 32, uint[](1, 2, 3, 4, 5), vec3(ID, 2, 3));
                executeCallableEXT(0, 0);
                results[ID] = uint(data.flag) + uint(data.wide) + data.list[2] + uint(data.point.x);
            }"),
          ("change.rcall", "struct Data { bool flag; uint64_t wide; uint list[5]; vec3 point; };
            layout(location = 0) callableDataInEXT Data data;
            void main() { data.flag = !data.flag; data.wide >>= 31; data.list[ID % 5] += 100; data.point *= data.point.z; }")],
        |id| id % 2 + 2 * id + if id % 5 == 2 { 103 } else { 3 } + 3 * id,
    ),
    Case {
        launch: |launch| {
            let record = |shader, value: u32| Record::new(shader).data([value; 12].map(u32::to_le_bytes).concat());
            launch.generation(record(1, 7)).callable([record(1, 10), Record::null(), record(0, 0), record(1, 20)])
        },
        ..case(
            "records",
            &[("unused.rgen", "void main() { results[ID] = 0; }"),
              ("main.rgen", "layout(location = 0) callableDataEXT uint x;
                layout(shaderRecordEXT, std430) buffer Record { uint own[12]; };
                void main() { x = ID; executeCallableEXT(ID % 4, 0); results[ID] = x + own[ID % 12]; }"),
              STEP,
              ("add.rcall", "layout(location = 0) callableDataInEXT uint x;
                layout(shaderRecordEXT, std430) buffer Record { uint own[12]; };
                void main() { executeCallableEXT(2, 0); x += own[11]; }")],
            |id| 7 + [step(id) + 10, id, step(id), step(id) + 20][id as usize % 4],
        )
    },
    case(
        "tables-and-null-structure",
        &[("main.rgen", "layout(location = 0) rayPayloadEXT uint x;
            const uint PRIMES[40] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71,
                73, 79, 83, 89, 97, 101, 103, 107, 109, 113, 127, 131, 137, 139, 149, 151, 157, 163, 167, 173};
            void main() {
                x = PRIMES[ID % 5];
                traceRayEXT(accelerationStructureEXT(uint64_t(0)), 0, 0xff, 0, 0, 0, vec3(1, 0, 1), 0, vec3(0, 0, -1), 9, 0);
                results[ID] = x + PRIMES[39 - ID % 2];
            }"),
          ("table.rmiss", "layout(location = 0) rayPayloadInEXT uint x;
            const uint SQUARES[36] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196, 225, 256, 289,
                324, 361, 400, 441, 484, 529, 576, 625, 676, 729, 784, 841, 900, 961, 1024, 1089, 1156, 1225};
            void main() { x = SQUARES[x]; }")],
        |id| [4, 9, 25, 49, 121][id as usize % 5] + [173, 167][id as usize % 2],
    ),
    // A ray overwrites the hardware's stack, which is where the built-ins of its caller came from.
    case(
        "built-ins-after-a-ray",
        &[("main.rgen", "layout(location = 0) rayPayloadEXT uint sum;
            void main() { sum = 0; TRACE(ID % 4 + 0.5, 0); results[ID] = sum; }"),
          ("again.rchit", "layout(location = 0) rayPayloadInEXT uint sum; hitAttributeEXT vec2 weights;
            void main() {
                TRACE(gl_WorldRayOriginEXT.x - 1, 0);
                sum = 100 * sum + uint(2 * gl_WorldRayOriginEXT.x + 16 * weights.x + gl_HitTEXT + 0.5) + gl_InstanceCustomIndexEXT;
            }"),
          ("last.rmiss", "layout(location = 0) rayPayloadInEXT uint sum; layout(location = 0) callableDataEXT uint x;
            void main() { x = 1; executeCallableEXT(0, 0); sum = x + uint(gl_RayTmaxEXT); }"),
          STEP],
        |id| (0..=id % 4).fold(13, |sum, x| 100 * sum + 2 * (2 * x + 1) + 1 + 6),
    ),
];

/// One triangle in the plane z = 0, with its second corner at x = 8.
fn instances() -> Result<[Instance; 1]> {
    let mesh =
        Mesh::new(&[Geometry::new(&[[[0.0, -1.0, 0.0], [8.0, 0.0, 0.0], [0.0, 1.0, 0.0]]])])?;
    Ok([Instance::new(&mesh).custom_index(6)])
}

fn run(stages: &[(&str, &str)], build: Build, launch: fn(Launch) -> Launch) -> Result<Vec<u32>> {
    let stages: Vec<_> =
        stages.iter().map(|&(name, source)| (name, format!("{COMMON}{source}"))).collect();
    let launch = launch(Launch::new([15, 1, RAYS / 15]));
    Pipeline::new(&stages, build)?.run(
        &launch,
        &instances()?,
        &[&[u32::MAX; RAYS as usize]],
        &[SEED],
    )
}

impl Case {
    pub fn check(&self, build: Build) -> Result {
        let (found, expected) =
            (run(self.stages, build, self.launch)?, Vec::from_iter((0..RAYS).map(self.expected)));
        if found == expected {
            Ok(())
        } else {
            Err(format!("the results are\n{found:?}, not\n{expected:?}").into())
        }
    }
}

/// What goes wrong is named: at compile time, at the launch, or as a fault.
pub fn refusals() -> Result {
    const EMPTY: (&str, &str) = ("main.rgen", "void main() { results[ID] = 0; }");
    const LARGE: &str = "struct Many { float all[9]; }; hitAttributeEXT Many many; void main() { results[0] = uint(many.all[8]); }";
    type Refusal = (&'static [(&'static str, &'static str)], fn(Launch) -> Launch, &'static str);
    let refusals: [Refusal; 9] = [
        (FIBONACCI, |launch| launch.stack_bytes(64), "stack overflow"),
        (FIBONACCI, |launch| launch.stack_bytes(u32::MAX), "the limit is"),
        (FIBONACCI, |launch| launch.callable([]), "outside its table"),
        (FIBONACCI, |launch| launch.callable([Record::new(1)]), "callable record 0 names shader 1"),
        (
            FIBONACCI,
            |launch| launch.callable([Record::new(0).data([0; 5000])]),
            "5000 bytes of data",
        ),
        (&[STEP], |launch| launch, "generation"),
        (
            &[EMPTY],
            |launch| launch.hit([Record::null().any_hit(0)]),
            "any-hit record 0 names shader 0",
        ),
        (&[EMPTY], |launch| launch.miss([Record::null().intersection(0)]), "only a hit record"),
        (&[EMPTY, ("large.rchit", LARGE)], |launch| launch, "hit attributes"),
    ];
    let letters = |text: &str| text.to_lowercase().replace([' ', '-'], "");
    refusals.into_iter().try_for_each(|(stages, launch, cause)| {
        match run(stages, Build::ALL[0], launch) {
            Err(error)
                if (error.is::<genlift::Error>() || error.is::<genlift::runtime::Error>())
                    && letters(&error.to_string()).contains(&letters(cause)) =>
            {
                Ok(())
            }
            other => Err(format!("expected an error with `{cause}`, but got {other:?}").into()),
        }
    })
}
