//! How compile time and memory grow with ten times the instructions, blocks or live values.

use crate::outside::Result;
use crate::time::{measure, write};

const SMALL: usize = 300;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn instructions(count: usize) -> String {
    lines(count, |i| format!("x = (x ^ (x >> {}u)) * {}u + id.x;", i % 31 + 1, 2 * i + 3))
}

fn blocks(count: usize) -> String {
    lines(count, |i| {
        format!("if (x & {}u) != 0u {{ data[id.x + {i}u] = x; x = x * 3u + 1u; }}", 1 << (i % 8))
    })
}

/// The store may change what was loaded, so every value is live across it.
fn live_values(count: usize) -> String {
    lines(count, |i| format!("let v{i} = data[x + {}u];", 7 * i))
        + "data[id.y] = 0u;\n"
        + &lines(count, |i| format!("x = x * 3u + v{i};"))
}

pub fn report() -> Result {
    let work = tempfile::tempdir()?;
    println!("\n| From {SMALL} to {} | Time | Peak memory |\n|---|---|---|", 10 * SMALL);
    let shapes = [
        ("Statements", instructions as fn(_) -> _),
        ("Branches", blocks),
        ("Live values", live_values),
    ];
    for (name, body) in shapes {
        let at = |count| {
            let shader = format!(
                "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
                @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
                var x = data[id.x];\n{}data[id.x] = x; }}",
                body(count)
            );
            measure("genlift", &[write(work.path(), "shader.wgsl", &shader)?])
        };
        let (small, large) = (at(SMALL)?, at(10 * SMALL)?);
        println!(
            "| {name} | {:.1}x ({:.1} to {:.1} ms) | {:.0} to {:.0} MB |",
            large.seconds / small.seconds,
            small.seconds * 1e3,
            large.seconds * 1e3,
            small.peak_megabytes,
            large.peak_megabytes
        );
    }
    Ok(())
}
