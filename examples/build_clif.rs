//! Builds a kernel with cranelift-frontend, and runs it.

use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use genlift::dialect::ir::{AbiParam, InstBuilder, types};
use genlift::dialect::{
    Access, Axis, Body, Builtin, Data, Input, Interface, Intrinsic, Kernel, Param, ParamIndex,
    ParamKind, Program, Space,
};
use genlift::runtime::{Arg, Device, Error, Grid};
use genlift::{Module, Options};

/// `data[i] *= factor`
fn scale() -> Program {
    // The interface lists the arguments, and says what each of the function's parameters holds.
    let mut interface = Interface::default();
    interface.params = vec![
        Param::new(ParamKind::Global).named("data", "float*"),
        Param::new(ParamKind::Value { size: 4 }).named("factor", "float"),
    ];
    let argument = |index| Input::Argument { param: ParamIndex(index), offset: 0 };
    interface.inputs = vec![argument(0), argument(1), Input::Builtin(Builtin::GlobalId(Axis::X))];

    let mut body = Body::default();
    let Body { func, intrinsics, .. } = &mut body;
    func.signature.params = [types::I64, types::F32, types::I32].map(AbiParam::new).into();
    let access = Access::new(Space::Global, 4);
    let load = intrinsics.declare(func, Intrinsic::Load(access), &[types::I64], &[types::F32]);
    let store = intrinsics.declare(func, Intrinsic::Store(access), &[types::I64, types::F32], &[]);

    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(func, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let [data, factor, id] = [0, 1, 2].map(|index| builder.block_params(entry)[index]);
    let index = builder.ins().uextend(types::I64, id);
    let offset = builder.ins().imul_imm_u(index, 4);
    let address = builder.ins().iadd(data, offset);
    let loaded = builder.ins().call(load, &[address]);
    let value = builder.inst_results(loaded)[0];
    let scaled = builder.ins().fmul(value, factor);
    builder.ins().call(store, &[address, scaled]);
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    Program::new(vec![Kernel::new("scale", interface, body)], Data::default())
}

fn run() -> Result<Vec<f32>, Error> {
    let device = Device::auto();
    let kernel = device.program(&Module::from_program(scale())?, Options::new()).kernel("scale")?;
    let data = device.buffer(&[1f32, 2.0, 3.0])?;
    kernel.dispatch(&Grid::new([3]), &[data.arg(), Arg::value(2.5f32)])?;
    data.read()
}

fn main() -> Result<(), Error> {
    println!("{}\n; {:?}", scale(), run()?);
    Ok(())
}

#[test]
fn the_kernel_scales() {
    assert_eq!(run().unwrap(), [2.5, 5.0, 7.5]);
}
