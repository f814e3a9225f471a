//! Builds a kernel with cranelift-frontend, and compiles it with an alias hook of its own.

use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use genlift::dialect::ir::{InstBuilder, types};
use genlift::dialect::{
    Access, Axis, Body, Builtin, Data, Input, Interface, Intrinsic, Kernel, Param, ParamIndex,
    ParamKind, Program, Space,
};
use genlift::{AliasHook, Compiler, Location, Options};

/// This runtime never passes one buffer for two arguments.
struct DistinctArguments;

impl AliasHook for DistinctArguments {
    fn may_alias(&self, _: &Interface, a: Location, b: Location) -> bool {
        a.argument.zip(b.argument).is_none_or(|(a, b)| a == b)
    }
}

/// `second[i] = first[i]; third[i] = first[i];`
fn copy_twice() -> Program {
    let mut interface = Interface::default();
    interface.params = ["first", "second", "third"]
        .map(|name| Param::new(ParamKind::Global).named(name, "float*"))
        .into();
    let pointers = (0..3).map(|index| Input::Argument { param: ParamIndex(index), offset: 0 });
    interface.inputs = pointers.chain([Input::Builtin(Builtin::GlobalId(Axis::X))]).collect();

    let mut body = Body::default();
    let input_types = [types::I64, types::I64, types::I64, types::I32];
    body.func.signature.params = input_types.map(genlift::dialect::ir::AbiParam::new).into();
    let access = Access::new(Space::Global, 4);
    let load = body.intrinsics.declare(
        &mut body.func,
        Intrinsic::Load(access),
        &[types::I64],
        &[types::F32],
    );
    let store = body.intrinsics.declare(
        &mut body.func,
        Intrinsic::Store(access),
        &[types::I64, types::F32],
        &[],
    );

    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut body.func, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let inputs = builder.block_params(entry).to_vec();
    let index = builder.ins().uextend(types::I64, inputs[3]);
    let offset = builder.ins().imul_imm_u(index, 4);
    for &destination in &inputs[1..3] {
        let (from, to) =
            (builder.ins().iadd(inputs[0], offset), builder.ins().iadd(destination, offset));
        let loaded = builder.ins().call(load, &[from]);
        let value = builder.inst_results(loaded)[0];
        builder.ins().call(store, &[to, value]);
    }
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    Program::new(vec![Kernel::new("copy_twice", interface, body)], Data::default())
}

fn main() -> Result<(), genlift::Error> {
    let compiler = Compiler::new(Options::new().alias_hook(DistinctArguments));
    println!("{}", compiler.legalize(copy_twice())?);
    println!("; {} bytes of zebin", compiler.compile_program(copy_twice())?.len());
    Ok(())
}

#[test]
fn the_hook_saves_the_second_load() {
    let loads = |options| {
        let program = Compiler::new(options).legalize(copy_twice()).unwrap();
        let body = &program.kernels[0].body;
        let insts = body.func.layout.blocks().flat_map(|block| body.func.layout.block_insts(block));
        insts.filter(|&inst| matches!(body.intrinsic(inst), Some(Intrinsic::Load(_)))).count()
    };
    assert_eq!(loads(Options::new()), 2);
    assert_eq!(loads(Options::new().alias_hook(DistinctArguments)), 1);
}
