//! Scene files and meshes as users write them, through the command line.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::outside::{Result, tools};

const STAGES: [(&str, &str); 2] = [
    (
        "a.rgen",
        "layout(binding = 0) uniform accelerationStructureEXT scene;
        layout(binding = 2) buffer Out { vec4 found; };
        layout(location = 0) rayPayloadEXT vec4 payload;
        void main() {
            payload = vec4(-1);
            traceRayEXT(scene, 0, 1, 0, 0, 0, vec3(0.25, 0.25, 1), 0, vec3(0, 0, -1), 9, 0);
            found = payload;
        }",
    ),
    (
        "b.rchit",
        "layout(binding = 1) buffer Triangles { vec4 corners[]; };
        layout(shaderRecordEXT) buffer Record { float value; };
        layout(location = 0) rayPayloadInEXT vec4 payload;
        void main() {
            int corner = 6 * (gl_InstanceCustomIndexEXT + gl_PrimitiveID);
            payload = vec4(gl_HitTEXT, value, corners[corner].w, corners[corner + 1].z);
        }",
    ),
];
const FLAT: &[u8] = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n";
/// With a byte order mark, CRLF, Latin-1, a missing material file, and its own attributes.
const EXPORTED: &[u8] = b"\xef\xbb\xbfv 0 0 0\r\n# caf\xe9\r\nmtllib none.mtl\r\nusemtl red\r\nv 1 0 0\r\nv 1 1 0\r\nv 0 1 0\r\n\
    vt 0.5 0\r\nvn 0 0 -1\r\nf 1/1/1 2/1/1 3/1/1 4/1/1\r\n";

fn scene(instance: &str) -> String {
    format!(
        r#"{{"instances": [{instance}], "miss": [null], "hit": [{{"shader": 0, "data": "f32:7"}}, null]}}"#
    )
}

fn run(folder: &Path, scene: &str, mesh: &[u8]) -> Result<String> {
    fs::write(folder.join("my scenes/scene.json"), scene)?;
    fs::write(folder.join("my scenes/mesh.obj"), mesh)?;
    let args = "run a.rgen b.rchit --global 1 --arg scene --arg scene:triangles --arg buffer:f32[4] --scene".split(' ');
    tools::run(
        Command::new(env!("CARGO_BIN_EXE_genlift"))
            .current_dir(folder)
            .args(args)
            .arg("my scenes/scene.json"),
    )
}

pub fn check() -> Result {
    let work = tempfile::tempdir()?;
    fs::create_dir(work.path().join("my scenes"))?;
    fs::write(work.path().join("my scenes/flat.obj"), FLAT)?;
    for (name, source) in STAGES {
        fs::write(work.path().join(name), format!("{}{source}", super::PROLOGUE))?;
    }
    let with = |fields: &str| scene(&format!(r#"{{"mesh": "mesh.obj"{fields}}}"#));
    let (plain, missed) = (with(""), "-1.0 -1.0 -1.0 -1.0");
    let same_triangle = [FLAT, &b"f 1 2 3\n".repeat(20_000)].concat();
    let cases: [(String, &[u8], &str); _] = [
        (plain.clone(), FLAT, "1.0 7.0 0.0 1.0"),
        (plain.clone(), &same_triangle, "1.0 7.0 0.0 1.0"),
        (format!("\u{feff}{plain}\r\n"), EXPORTED, "1.0 7.0 0.5 -1.0"),
        (
            scene(r#"{"mesh": "flat.obj", "mask": 2}, {"mesh": "mesh.obj"}"#),
            EXPORTED,
            "1.0 7.0 0.5 -1.0",
        ),
        (with(r#", "transform": [[1,0,0,0], [0,1,0,0], [0,0,1,-2]]"#), FLAT, "3.0 7.0"),
        (with(r#", "hit_offset": 1"#), FLAT, missed),
        (scene(""), FLAT, missed),
        (with(r#", "hit_offset": 2"#), FLAT, "outside its table"),
        (with(r#", "custom_index": 16777216"#), FLAT, "at most 16777215"),
        (
            with(r#", "transform": [[1,0,0,0], [2,0,0,0], [0,0,1,0]]"#),
            FLAT,
            "instance 0: the transform has no inverse",
        ),
        (with(r#", "colour": 1"#), FLAT, "unknown field `colour`"),
        (scene(r#"{"mesh": "none.obj"}"#), FLAT, "cannot read my scenes/none.obj"),
        (plain.replace("f32:7", "local:4"), FLAT, "hit record 0: its data must be a value"),
        (plain.clone(), b"v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3", "not a number"),
        (plain.clone(), b"v 0 0 0\nf 1 2 3", "mesh.obj is not an OBJ file"),
        (plain.clone(), b"solid cube", "has no faces"),
        (plain, b"\xff\xfev\0", "UTF-16"),
    ];
    cases.into_iter().try_for_each(|(scene, mesh, expected)| {
        let printed = run(work.path(), &scene, mesh).unwrap_or_else(|error| error.to_string());
        if printed.contains(expected) {
            Ok(())
        } else {
            Err(format!("{scene} gives {printed}, not {expected}").into())
        }
    })
}
