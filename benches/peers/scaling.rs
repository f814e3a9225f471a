//! How the compiler's work and memory grow with ten times the instructions, blocks or live values.

use std::process::Command;
use std::{env, fs};

use genlift::{Compiler, Module};

use crate::child::wgsl_to_spirv;
use crate::outside::Result;
use crate::outside::corpus::Source;
use crate::outside::tools::{self, Route};
use crate::summary::{Goal, Summary};

/// The first argument of a child process.
pub const FLAG: &str = "--once";
const GOAL: Goal = Goal::AtMost(13.0);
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

fn short_loops(count: usize) -> String {
    lines(count, |i| {
        format!("for (var j = 0u; j < 3u; j++) {{ x = x * {}u + (x >> j); }}", 2 * i + 3)
    })
}

fn carried_variables(count: usize) -> String {
    lines(count, |i| format!("var v{i} = {i}u;"))
        + "for (var j = 0u; j < x; j++) {\n"
        + &lines(count, |i| format!("v{i} = v{i} * 3u + v{} + j;", (i + 1) % count))
        + "}\n"
        + &lines(count, |i| format!("x = x * 3u + v{i};"))
}

/// The stores keep every load where it is.
fn live_across_branches(count: usize) -> String {
    lines(count, |i| format!("let v{i} = data[x + {}u];", 7 * i))
        + &lines(count, |i| format!("if x > {i}u {{ data[id.x + {i}u] = x; }} x = x * 3u + v{i};"))
}

fn early_returns(count: usize) -> String {
    lines(count, |i| format!("if x == {i}u {{ data[id.x] = {i}u; return; }} x = x * 3u + id.x;"))
}

fn variables_set_in_branches(count: usize) -> String {
    lines(count, |i| format!("var v{i} = {i}u;"))
        + &lines(count, |i| format!("if x > {i}u {{ v{i} = data[x + {i}u]; }}"))
        + &lines(count, |i| format!("x = x * 3u + v{i};"))
}

pub fn child_main(file: &str) -> Result {
    Ok(Compiler::default().compile(&Module::from_spirv(&fs::read(file)?)?).map(drop)?)
}

fn shader(body: String) -> Result<Vec<u8>> {
    let text = format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
        var x = data[id.x];\n{body}data[id.x] = x; }}"
    );
    wgsl_to_spirv(&text, "scaling")
}

/// Each has a load in flight, and goes anywhere.
fn gotos(count: usize) -> Result<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let targets: Vec<_> = (0..count).map(|_| rng.usize(..count)).collect();
    let body = lines(count, |i| {
        format!("l{i}: x = x * 3 + y; y = data[x]; if (x < {i}) goto l{};", targets[i])
    });
    let work = tempfile::tempdir()?;
    let path = work.path().join("gotos.cl");
    let head = "kernel void main_(global uint *data) { uint x = get_global_id(0), y = 0;";
    fs::write(&path, format!("{head}\n{body}*data = x + y; }}"))?;
    Ok(fs::read(Route::Clang.spirv(&Source {
        name: "gotos".into(),
        path,
        options: Vec::new(),
    })?)?)
}

/// The host instructions and the peak heap of a process that compiles `spirv`, as massif counts them.
fn cost(spirv: Vec<u8>) -> Result<[f64; 2]> {
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("in"), spirv)?;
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
    let empty = cost(shader(String::new())?)?;
    let shapes = [
        ("statements", (|count| shader(instructions(count))) as fn(_) -> _),
        ("branches", |count| shader(blocks(count))),
        ("live values", |count| shader(live_values(count))),
        ("loops", |count| shader(loops(count))),
        ("loops of three trips", |count| shader(short_loops(count))),
        ("variables that a loop carries", |count| shader(carried_variables(count))),
        ("values live across branches", |count| shader(live_across_branches(count))),
        ("variables set in branches", |count| shader(variables_set_in_branches(count))),
        ("early returns", |count| shader(early_returns(count))),
        ("gotos", gotos),
    ];
    for (name, spirv) in shapes {
        let costs = [cost(spirv(SMALL)?)?, cost(spirv(10 * SMALL)?)?];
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
