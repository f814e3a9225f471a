//! How the compiler's work and memory grow with ten times the instructions, blocks or live values.

use std::process::Command;
use std::{env, fs};

use genlift::{Compiler, Module};

use crate::child::wgsl_to_spirv;
use crate::outside::{Result, tools};
use crate::summary::{Goal, Summary};

/// The first argument of a child process.
pub const FLAG: &str = "--once";
const GOAL: Goal = Goal::AtMost(15.0);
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

fn loops(count: usize) -> String {
    lines(count, |_| {
        "{ var s = vec4u(); for (var j = 0u; j < x; j++) { s += vec4(data[j]); } x += s.x; }".into()
    })
}

/// The stores keep every load where it is.
fn live_across_branches(count: usize) -> String {
    lines(count, |i| format!("let v{i} = data[x + {}u];", 7 * i))
        + &lines(count, |i| format!("if x > {i}u {{ data[id.x + {i}u] = x; }} x = x * 3u + v{i};"))
}

pub fn child_main(file: &str) -> Result {
    Ok(Compiler::default().compile(&Module::from_spirv(&fs::read(file)?)?).map(drop)?)
}

/// The host instructions and the peak heap of a process that compiles `body`, as massif counts them.
fn cost(body: &str) -> Result<[f64; 2]> {
    let shader = format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
        var x = data[id.x];\n{body}data[id.x] = x; }}"
    );
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("in"), wgsl_to_spirv(&shader, "scaling")?)?;
    let options = ["--tool=massif", "--depth=1", "--max-snapshots=1000", "--massif-out-file=out"];
    tools::run(
        Command::new("valgrind")
            .current_dir(&work)
            .args(options)
            .arg(env::current_exe()?)
            .args([FLAG, "in"]),
    )?;
    let snapshots = fs::read_to_string(work.path().join("out"))?;
    let largest = |key| {
        snapshots
            .lines()
            .filter_map(|line| line.strip_prefix(key)?.parse().ok())
            .fold(0.0, f64::max)
    };
    Ok(["time=", "mem_heap_B="].map(largest))
}

pub fn report(summary: &mut Summary) -> Result {
    println!("\n| From {SMALL} to {} | Host instructions | Peak heap |\n|---|---|---|", 10 * SMALL);
    let empty = cost("")?;
    let shapes = [
        ("statements", instructions as fn(_) -> _),
        ("branches", blocks),
        ("live values", live_values),
        ("loops", loops),
        ("values live across branches", live_across_branches),
    ];
    for (name, body) in shapes {
        let costs = [cost(&body(SMALL))?, cost(&body(10 * SMALL))?];
        let [small, large] = costs.map(|cost| [0, 1].map(|kind| (cost[kind] - empty[kind]) / 1e6));
        println!(
            "| {name} | {:.1} to {:.1} million | {:.1} to {:.1} MB |",
            small[0], large[0], small[1], large[1]
        );
        for (kind, what) in ["Host instructions", "Peak heap"].into_iter().enumerate() {
            summary.add(
                &format!("{what} for ten times the {name}"),
                Some(large[kind] / small[kind]),
                GOAL,
            );
        }
    }
    Ok(())
}
