//! Random WGSL through the real front end, against an evaluation that never sees the text.
//!
//! Each piece of a program is generated twice over: as source, and as a closure that does the
//! same on the host. Every variable is a `State`, so that whole and partial accesses, constant and
//! computed indices, and pointers all meet in each address space.

mod expressions;
mod statements;

use arbitrary::Unstructured;
use genlift::{Compiler, Module, Options};
use genlift_emu::{Arg, Device, Grid};
use genlift_zebin::Zebin;

use crate::{Failure, Verdict};

/// More than one thread, with the last partly filled.
const WORK_ITEMS: u32 = 20;
/// The dwords of a `State`: `v`, `m`, `a` and `row`. It has no padding.
const STATE: usize = 4 + 6 + 1 + 13;
const PREAMBLE: &str = "struct State { v: vec4u, m: array<vec2u, 3>, a: u32, row: array<u32, 13> }
@group(0) @binding(0) var<storage, read_write> states: array<State>;
var<workgroup> tiles: array<State, 20>;
var<private> own: State;
var<private> id: u32;
// Keeps a number from naga's constant evaluator, which refuses overflow.
fn k(x: u32) -> u32 { return x; }
";

/// One work-item's variables, as dwords.
struct Machine {
    /// Its storage, workgroup and private `State`, then the locals of each call.
    memory: Vec<u32>,
    /// Where the locals `s` and `t` of the current call start.
    frame: usize,
    /// What the current call's `p` points to.
    pointer: usize,
    /// The current call's `x`, then its loop counters.
    scalars: Vec<u32>,
    id: u32,
}

/// Source text, and what it does.
struct Piece<T> {
    text: String,
    run: std::rc::Rc<dyn Fn(&mut Machine) -> T>,
}

fn piece<T>(text: String, run: impl Fn(&mut Machine) -> T + 'static) -> Piece<T> {
    Piece { text, run: std::rc::Rc::new(run) }
}

struct Generator<'a> {
    input: Unstructured<'a>,
    /// The bodies of the functions so far, which later ones may call.
    functions: Vec<Piece<statements::Flow>>,
    loops: usize,
    /// Statements that the current function may still have.
    budget: usize,
}

impl Generator<'_> {
    /// 0 once the input has run out, which always picks the simplest form.
    fn below(&mut self, count: usize) -> usize {
        self.input.choose_index(count).unwrap_or(0)
    }
}

fn generate(input: &[u8]) -> (String, Piece<u32>) {
    let mut generator =
        Generator { input: Unstructured::new(input), functions: Vec::new(), loops: 0, budget: 0 };
    let mut source = String::from(PREAMBLE);
    for _ in 0..=generator.below(3) {
        source += &generator.function();
    }
    let call = generator.call(
        generator.functions.len() - 1,
        "s",
        |machine| machine.frame,
        piece("id".into(), |machine| machine.id),
    );
    source += &format!(
        "@compute @workgroup_size({WORK_ITEMS})
fn main(@builtin(local_invocation_index) index: u32) {{
    id = index;
    var s = states[id];
    var sum = {};
    let all = array(s, own, tiles[id]);
    for (var n = 0; n < 3; n++) {{
        let part = all[n];
        for (var i = 0; i < 4; i++) {{ sum = sum * 31 + part.v[i]; }}
        for (var i = 0; i < 6; i++) {{ sum = sum * 31 + part.m[i / 2][i % 2]; }}
        sum = sum * 31 + part.a;
        for (var i = 0; i < 13; i++) {{ sum = sum * 31 + part.row[i]; }}
    }}
    states[id].a ^= sum;
}}
",
        call.text
    );
    (source, call)
}

/// The shader that `input` describes.
pub fn source(input: &[u8]) -> String {
    generate(input).0
}

/// What work-item `id` leaves of its `State`.
fn evaluate(call: &Piece<u32>, id: u32, state: &[u32]) -> Vec<u32> {
    let memory = [state, &[0; 2 * STATE], state].concat();
    let mut machine = Machine { memory, frame: 3 * STATE, pointer: 0, scalars: Vec::new(), id };
    let result = (call.run)(&mut machine);
    let parts = [3, 2, 1].into_iter().flat_map(|part| &machine.memory[part * STATE..][..STATE]);
    let sum = parts.fold(result, |sum, &dword| sum.wrapping_mul(31).wrapping_add(dword));
    machine.memory[expressions::A] ^= sum;
    machine.memory[..STATE].to_vec()
}

/// Runs the shader with and without optimisation, and compares it with the host.
pub fn check(input: &[u8]) -> Result<Verdict, Failure> {
    let (source, call) = generate(input);
    let mut random = fastrand::Rng::with_seed(1);
    let before: Vec<_> = (0..WORK_ITEMS as usize * STATE)
        .map(|_| (random.i32(..) >> random.u32(..32)) as u32)
        .collect();
    let expected: Vec<_> =
        before.chunks(STATE).zip(0..).flat_map(|(state, id)| evaluate(&call, id, state)).collect();
    let compare = || {
        let module = Module::from_wgsl(&source, "shader.wgsl")?;
        for options in [Options::new(), Options::new().optimize(false).simd(8)] {
            let after = run(&module, options.clone().verify(true), &before)?;
            if let Some(at) = after.iter().zip(&expected).position(|(got, want)| got != want) {
                let (item, dword, got, want) = (at / STATE, at % STATE, after[at], expected[at]);
                return Err(format!("work-item {item} leaves {got:#x} in dword {dword}, not {want:#x}, with {options:?}").into());
            }
        }
        Ok(Verdict::Passed)
    };
    compare().map_err(|error: Failure| format!("// {error}\n{source}").into())
}

fn run(module: &Module, options: Options, states: &[u32]) -> Result<Vec<u32>, Failure> {
    let zebin = Zebin::parse(&Compiler::new(options).compile(module)?)?;
    let mut device =
        Device::new(genlift_emu::Options::new().strict(true).check_stored_values(true));
    let program = device.load(&zebin)?;
    let buffer =
        device.upload(&states.iter().flat_map(|dword| dword.to_le_bytes()).collect::<Vec<_>>())?;
    device.dispatch(
        &program,
        "main",
        Grid::new([WORK_ITEMS, 1, 1], [WORK_ITEMS, 1, 1]),
        &[Arg::Buffer(buffer)],
    )?;
    Ok(device.bytes(buffer)?.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect())
}
