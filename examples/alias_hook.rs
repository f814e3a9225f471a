//! Tells the compiler what only its caller knows about memory, and so saves a load.

use genlift::dialect::{Interface, Intrinsic, Program};
use genlift::{AliasHook, Compiler, Error, Location, Module, Options, Specialization};

/// `second[0] = first[0]; third[0] = first[0];`, where the first store might change `first`.
const COPY_TWICE: &str = "
;! kernel copy_twice
;! param global name=first
;! param global name=second
;! param global name=third
;! inputs arg0 arg1 arg2
function %copy_twice(i64, i64, i64) {
block0(v0: i64, v1: i64, v2: i64):
    v3 = load.f32 aligned v0
    store aligned v3, v1
    v4 = load.f32 aligned v0
    store aligned v4, v2
    return
}";

/// This runtime never passes one buffer for two arguments.
struct DistinctArguments;

impl AliasHook for DistinctArguments {
    fn may_alias(&self, _: &Interface, a: Location, b: Location) -> bool {
        a.argument.zip(b.argument).is_none_or(|(a, b)| a == b)
    }
}

fn optimized(options: Options) -> Result<Program, Error> {
    let program = Module::from_clif(COPY_TWICE)?.lower(None, &Specialization::new())?;
    Compiler::new(options).legalize(program)
}

fn loads(program: &Program) -> usize {
    let body = &program.kernels[0].body;
    let insts = body.func.layout.blocks().flat_map(|block| body.func.layout.block_insts(block));
    insts.filter(|&inst| matches!(body.intrinsic(inst), Some(Intrinsic::Load(_)))).count()
}

fn main() -> Result<(), Error> {
    let plain = optimized(Options::new())?;
    let hooked = optimized(Options::new().alias_hook(DistinctArguments))?;
    println!("{hooked}\n; loads: {} without the hook, {} with it", loads(&plain), loads(&hooked));
    Ok(())
}

#[test]
fn the_hook_saves_the_second_load() {
    assert_eq!(loads(&optimized(Options::new()).unwrap()), 2);
    assert_eq!(loads(&optimized(Options::new().alias_hook(DistinctArguments)).unwrap()), 1);
}
