//! One ray through a stack of sheets and a box: any-hit and intersection stages, and queries.

use genlift::Module;
use genlift::runtime::Grid;
use genlift::runtime::rays::{AccelerationStructure, Geometry, Instance, Launch, Mesh, Record};

use super::{Build, Pipeline, messages};
use crate::outside::Result;

const NOTES: usize = 64;
const HEAD: &str = "#extension GL_EXT_ray_query : require\n#include \"notes.glsl\"\n";

/// Mask 1 sees three sheets at distances 1, 2 and 3 that are not opaque, and an opaque one at 6, all
/// stretched along x. Mask 2 sees a box from 3.5 to 4.5 that is not opaque.
fn instances() -> Result<[Instance; 2]> {
    let sheet = |z: f32| [[0.0, 0.0, z], [1.0, 0.0, z], [0.0, 1.0, z]];
    let (near, far) = ([0.0, -1.0, -2.0].map(sheet), [sheet(-5.0)]);
    let sheets = Mesh::new(&[Geometry::new(&near).opaque(false), Geometry::new(&far)])?;
    let boxes = [[[8.0; 3], [9.0; 3]], [[0.0, 0.0, -4.5], [1.0, 1.0, -3.5]]];
    let boxes = Mesh::new(&[Geometry::boxes(&boxes).opaque(false)])?;
    let stretched = [[4.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, -1.0]];
    Ok([
        Instance::new(&sheets).transform(stretched).custom_index(7).mask(1),
        Instance::new(&boxes).custom_index(9).hit_offset(2).mask(2),
    ])
}

fn compare(dwords: &[u32], expected: &[f32]) -> Result {
    let found: Vec<f32> =
        dwords[1..].iter().take(dwords[0] as usize).map(|&it| f32::from_bits(it)).collect();
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() < 1e-6;
    if found.len() == expected.len() && found.iter().zip(expected).all(is_close) {
        return Ok(());
    }
    Err(format!("the notes are {found:?}, not {expected:?}").into())
}

fn run_compute(module: &Module, build: Build) -> Result<Vec<u32>> {
    let (zebin, device) = (build.compiler().compile(module)?, build.device());
    messages::check(&zebin)?;
    let (scene, notes) =
        (AccelerationStructure::new(&device, &instances()?)?, device.zeroed_buffer(NOTES)?);
    let args = [notes.arg().at(0, 1), scene.arg().at(0, 0)];
    device.load(&zebin)?.kernel("main")?.dispatch(&Grid::new([1]), &args)?;
    Ok(notes.read()?)
}

const QUERY_MACROS: &str = "
    #define START(q, flags, mask) rayQueryInitializeEXT(q, scene, flags, mask, ORIGIN, 0.5, DOWN, 50)
    #define NEXT rayQueryProceedEXT
    #define CONFIRM rayQueryConfirmIntersectionEXT
    #define GET(what, q, committed) rayQueryGetIntersection##what##EXT(q, committed)
    #define DESCRIBE(q, c) note(GET(Type, q, c)); note(GET(T, q, c)); note(GET(InstanceCustomIndex, q, c)); \\
        note(GET(InstanceId, q, c)); note(GET(InstanceShaderBindingTableRecordOffset, q, c)); \\
        note(GET(GeometryIndex, q, c)); note(GET(PrimitiveIndex, q, c)); note(GET(ObjectRayOrigin, q, c)); \\
        note(GET(ObjectRayDirection, q, c)); note(GET(ObjectToWorld, q, c)[0].x); note(GET(WorldToObject, q, c)[3].z)
    float drain(rayQueryEXT q) { float sum = 0; while (NEXT(q)) sum += GET(Type, q, false) == 0 ? GET(T, q, false) : 100; return sum; }
";

/// A name, the body of `main`, and its notes.
type Query = (&'static str, &'static str, &'static [f32]);

pub const QUERIES: [Query; 10] = [
    (
        "triangle",
        "rayQueryEXT q; START(q, gl_RayFlagsCullBackFacingTrianglesEXT, 3);
        while (NEXT(q)) if (GET(Type, q, false) == 0 && GET(PrimitiveIndex, q, false) == 1) {
            DESCRIBE(q, false); note(GET(Type, q, true) == 1 && GET(T, q, true) < 6); CONFIRM(q); note(GET(T, q, true));
        }
        DESCRIBE(q, true); note(GET(Barycentrics, q, true)); note(GET(FrontFace, q, true));
        note(rayQueryGetRayTMinEXT(q)); note(rayQueryGetRayFlagsEXT(q)); note(NEXT(q));
        note(rayQueryGetWorldRayOriginEXT(q)); note(rayQueryGetWorldRayDirectionEXT(q));",
        &[
            0., 2., 7., 0., 0., 0., 1., 0.125, 0.25, 1., 0., 0., -1., 4., 1., 0., 2., //
            1., 2., 7., 0., 0., 0., 1., 0.125, 0.25, 1., 0., 0., -1., 4., 1., 0.125, 0.25, 1., //
            0.5, 16., 0., 0.5, 0.25, 0., 0., 0., -1.,
        ],
    ),
    (
        "box",
        "rayQueryEXT q; START(q, 0, 3);
        while (NEXT(q)) if (GET(Type, q, false) == 1) {
            note(rayQueryGetIntersectionCandidateAABBOpaqueEXT(q)); rayQueryGenerateIntersectionEXT(q, 4.25);
        }
        DESCRIBE(q, true);",
        &[0., 2., 4.25, 9., 1., 2., 0., 1., 0.5, 0.25, 0., 0., 0., -1., 1., 0.],
    ),
    (
        "committed-in-an-earlier-instance",
        "rayQueryEXT q; START(q, 0, 3); note(drain(q)); DESCRIBE(q, true);",
        &[106., 1., 6., 7., 0., 0., 1., 0., 0.125, 0.25, 1., 0., 0., -1., 4., 1.],
    ),
    (
        "miss",
        "rayQueryEXT q; START(q, 0, 4); note(NEXT(q)); note(GET(Type, q, true)); note(GET(T, q, true));
        note(GET(PrimitiveIndex, q, true) + GET(InstanceId, q, true) == 12345);",
        &[0., 0., 50., 0.],
    ),
    (
        "flags",
        "uint all[] = { 1, 2, 0x20, 0x40, 0x80, 0x100, 0x200 };
        for (int i = 0; i < 7; i++) { rayQueryEXT q; START(q, all[i], i == 0 ? 1 : 3); note(drain(q)); note(GET(T, q, true)); }",
        &[0., 1., 112., 50., 100., 50., 106., 50., 0., 6., 100., 50., 6., 6.],
    ),
    (
        "ends",
        "rayQueryEXT q; START(q, gl_RayFlagsTerminateOnFirstHitEXT, 1);
        float trips = 0; while (NEXT(q)) { trips++; CONFIRM(q); } note(trips); note(GET(Type, q, true));
        START(q, 0, 1); NEXT(q); float t = GET(T, q, false); CONFIRM(q); rayQueryTerminateEXT(q);
        note(NEXT(q)); note(GET(T, q, true) == t);",
        &[1., 1., 0., 1.],
    ),
    (
        "nested",
        "rayQueryEXT outer, inner; START(outer, 0, 1); float sum = 0;
        while (NEXT(outer)) { START(inner, 0, 2); sum += drain(inner) + GET(T, outer, false); }
        note(sum); note(GET(T, outer, true));",
        &[306., 6.],
    ),
    (
        "in-step",
        "rayQueryEXT a, b; START(a, 0, 1); START(b, 0, 3);
        for (int i = 0; i < 6; i++) {
            if (NEXT(a) && GET(PrimitiveIndex, a, false) == 2) CONFIRM(a);
            if (NEXT(b) && GET(Type, b, false) == 1) rayQueryGenerateIntersectionEXT(b, 4);
        }
        note(GET(T, a, true)); note(GET(T, b, true)); note(GET(InstanceCustomIndex, a, true));",
        &[3., 4., 7.],
    ),
    (
        "array",
        "rayQueryEXT all[3]; for (uint i = count; i < 3; i++) START(all[i], 0, i + 1);
        for (uint i = 0; i < 3; i++) note(drain(all[count]));",
        &[6., 100., 106.],
    ),
    (
        "one-after-another",
        "rayQueryEXT a, b; START(a, 0, 1); note(drain(a)); START(b, 0, 2); note(drain(b));",
        &[6., 100.],
    ),
];

/// Runs a case in a compute shader, and in a stage.
pub fn query((name, body, expected): Query, build: Build) -> Result {
    let source = format!("{HEAD}{QUERY_MACROS}void main() {{ {body} }}");
    let spirv = std::fs::read(build.spirv("query.comp", &source)?)?;
    let module = Module::from_spirv(&spirv)?;
    compare(&run_compute(&module, build)?, expected)?;
    if name == "one-after-another" && build.name == "default" {
        let zebin = genlift_zebin::Zebin::parse(&build.compiler().compile(&module)?)?;
        if zebin.kernels[0].env.private_size != 0 {
            return Err("queries that do not meet are copied to private memory".into());
        }
    }
    let pipeline = Pipeline::new(&[("query.rgen", source)], build)?;
    compare(&pipeline.run(&Launch::new([1; 3]), &instances()?, &[&[0; NOTES]], &[])?, expected)
}

pub fn query_across_a_call(build: Build) -> Result {
    let first = "layout(location = 0) callableDataEXT float sum;
        void main() { rayQueryEXT q; START(q, 0, 1); sum = 0;
            while (NEXT(q)) { executeCallableEXT(0, 0); sum += GET(T, q, false); } note(sum); }";
    let second = "layout(location = 0) callableDataInEXT float sum;
        void main() { rayQueryEXT q; START(q, 0, 2); sum += drain(q); }";
    let stages = [("a.rgen", first), ("b.rcall", second)]
        .map(|it| (it.0, format!("{HEAD}{QUERY_MACROS}{}", it.1)));
    let notes = Pipeline::new(&stages, build)?.run(
        &Launch::new([1; 3]),
        &instances()?,
        &[&[0; NOTES]],
        &[],
    )?;
    compare(&notes, &[306.])
}

/// Some lanes report and some do not, so those that go on afterwards are packed anew.
pub fn query_across_a_report(build: Build) -> Result {
    let stages = [
        ("a.rgen", "layout(location = 0) rayPayloadEXT float unused;
            void main() { count = 6; traceRayEXT(scene, 0, 2, 0, 1, 0, ORIGIN, 0.5, DOWN, 50, 0); }"),
        ("b.rmiss", "void main() {}"),
        ("c.rchit", "void main() {}"),
        ("d.rahit", "void main() {}"),
        ("e.rint", "void main() { uint id = gl_LaunchIDEXT.x; rayQueryEXT q;
            rayQueryInitializeEXT(q, scene, gl_RayFlagsOpaqueEXT, 1, ORIGIN, id / 2 + 0.5, DOWN, 50);
            NEXT(q); if (id >= 3) reportIntersectionEXT(4, 0); notes[id] = GET(T, q, true); }"),
    ];
    let stages = stages.map(|it| (it.0, format!("{HEAD}{QUERY_MACROS}{}", it.1)));
    let launch = Launch::new([6, 1, 1]).hit(vec![Record::new(0).any_hit(0).intersection(0); 3]);
    let notes = Pipeline::new(&stages, build)?.run(&launch, &instances()?, &[&[0; NOTES]], &[])?;
    compare(&notes, &[1., 1., 2., 2., 3., 3.])
}

pub fn wgsl(build: Build) -> Result {
    let source = "enable wgpu_ray_query;
        struct Notes { count: u32, notes: array<f32> }
        @group(0) @binding(0) var scene: acceleration_structure;
        @group(0) @binding(1) var<storage, read_write> out: Notes;
        fn note(value: f32) { out.notes[out.count] = value; out.count++; }
        @compute @workgroup_size(1) fn main() {
            var q: ray_query;
            for (var wanted = 0u; wanted < 2; wanted++) {
                rayQueryInitialize(&q, scene, RayDesc(0, 3, 0.5, 50, vec3(0.5, 0.25, 0), vec3(0, 0, -1)));
                while rayQueryProceed(&q) {
                    let candidate = rayQueryGetCandidateIntersection(&q);
                    if candidate.kind == RAY_QUERY_INTERSECTION_AABB { rayQueryGenerateIntersection(&q, 4f); }
                    else if wanted == 1 && candidate.primitive_index == 1 { rayQueryConfirmIntersection(&q); }
                }
                let hit = rayQueryGetCommittedIntersection(&q);
                note(f32(hit.kind)); note(hit.t); note(f32(hit.instance_custom_data));
                note(hit.barycentrics.x); note(hit.object_to_world[0].x);
            }
        }";
    let notes = run_compute(&Module::from_wgsl(source, "query.wgsl")?, build)?;
    compare(&notes, &[2., 4., 9., 0., 1., 1., 2., 7., 0.125, 4.])
}

/// The ray's flags and mask, the any-hit shader's body, the hit's distance, kind and attributes or
/// -1 for a miss, and the sum of what the any-hit shader and the intersection shader have added.
type Decision = (u32, u32, &'static str, &'static [f32]);

const IGNORES_ALL: &str = "ignoreIntersectionEXT;";
const DECISIONS: [Decision; 12] = [
    (0, 1, "if (gl_PrimitiveID != 1) ignoreIntersectionEXT;", &[2., 254., 0.125, 0.25, 0.]),
    (
        0,
        1,
        "sum += gl_HitTEXT * gl_ObjectRayOriginEXT.x * found.b; ignoreIntersectionEXT;",
        &[6., 254., 0.125, 0.25, 0.1875],
    ),
    (1, 1, IGNORES_ALL, &[1., 254., 0.125, 0.25, 0.]),
    (
        0,
        1,
        "if (gl_PrimitiveID != 2) ignoreIntersectionEXT; sum++; terminateRayEXT;",
        &[3., 254., 0.125, 0.25, 1.],
    ),
    (4 | 8 | 0x40, 1, "sum++;", &[1.]),
    // The box is offered at 4.25, at 4.5 and at 3.75.
    (1, 2, IGNORES_ALL, &[3.75, 3., 3.75, 30., 101. + 3750.]),
    (0, 2, "", &[3.75, 3., 3.75, 30., 101. + 3750.]),
    (0, 2, "if (gl_HitKindEXT == 3) ignoreIntersectionEXT;", &[4.25, 1., 4.25, 10., 1. + 4250.]),
    (
        0,
        2,
        "if (found.b != 20 || gl_HitTEXT != 4.5) ignoreIntersectionEXT;",
        &[4.5, 2., 4.5, 20., 10. + 4500.],
    ),
    (0, 2, IGNORES_ALL, &[-1., 50_000.]),
    (0, 2, "terminateRayEXT;", &[4.25, 1., 4.25, 10., 0.]),
    (4, 2, "", &[4.25, 1., 4.25, 10., 0.]),
];

pub fn decisions(build: Build) -> Result {
    let shared =
        "struct Found { float a; float b; }; layout(location = 0) rayPayloadInEXT float sum;";
    let cases: String =
        (0..).zip(DECISIONS).map(|(n, it)| format!("if (which == {n}) {{ {} }}\n", it.2)).collect();
    let constants = "layout(push_constant) uniform Case { uint which, flags, mask; };";
    let stages = [
        ("a.rgen", "layout(location = 0) rayPayloadEXT float sum; void main() { sum = 0; notes[60] = 0;
            traceRayEXT(scene, flags, mask, 0, 1, 0, ORIGIN, 0.5, DOWN, 50, 0); note(sum + notes[60]); }".into()),
        ("b.rmiss", "void main() { note(-1); }".into()),
        ("c.rchit", format!("{shared} hitAttributeEXT Found found;
            void main() {{ note(gl_HitTEXT); note(gl_HitKindEXT); note(found.a); note(found.b); }}")),
        ("d.rahit", format!("{shared} hitAttributeEXT Found found; void main() {{ {cases} }}")),
        ("e.rint", "struct Found { float a; float b; }; hitAttributeEXT Found found;
            void main() {
                float sum = 0, places[] = { 0.25, 4.25, 4.5, 3.75 }, weights[] = { 7777, 1, 10, 100 };
                for (uint kind = 0; kind < 4; kind++) {
                    found = Found(places[kind], 10 * kind);
                    if (reportIntersectionEXT(places[kind], kind)) sum += weights[kind];
                }
                notes[60] = sum + 1000 * gl_RayTmaxEXT;
            }".into()),
    ];
    let pipeline = Pipeline::new(
        &stages.map(|it: (_, String)| (it.0, format!("{HEAD}{constants}{}", it.1))),
        build,
    )?;
    let (sheets, boxes) = (Record::new(0).any_hit(0), Record::new(0).any_hit(0).intersection(0));
    let run = |records: [&Record; 3], constants: [u32; 3]| {
        let launch = Launch::new([1; 3]).hit(records.map(Record::clone));
        pipeline.run(&launch, &instances()?, &[&[0; NOTES]], &constants)
    };
    for (which, (flags, mask, body, expected)) in (0..).zip(DECISIONS) {
        let notes = run([&sheets, &sheets, &boxes], [which, flags, mask])?;
        compare(&notes, expected)
            .map_err(|error| format!("with flags {flags} and `{body}`, {error}"))?;
    }
    let plain = Record::new(0);
    compare(&run([&plain; 3], [2, 0, 3])?, &[1., 254., 0.125, 0.25, 0.])?;
    compare(&run([&plain; 3], [2, 0, 2])?, &[-1., 0.])?;
    compare(&run([&plain.clone().intersection(0); 3], [2, 0, 2])?, DECISIONS[6].3)?;
    for (records, mask) in [([&boxes; 3], 1), ([&sheets; 3], 2)] {
        let error = run(records, [2, 0, mask]).err().ok_or("a record of the wrong kind runs")?;
        crate::driver::expect(&error.to_string(), "an intersection shader for boxes")?;
    }
    Ok(())
}
