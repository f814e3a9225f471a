//! Makes a kernel of a function that takes and returns scalars, with one call for each work-item.

use crate::{Argument, Failure, Launch};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{
    BlockArg, Function, InstBuilder, MemFlagsData, Opcode, Type, Value, immediates,
};
use genlift_dialect::{
    Access, Axis, Binding, Body, Builtin, Data, Input, Interface, Intrinsic, Kernel, Param,
    ParamIndex, ParamKind, Program, Resource, Space,
};

/// Each argument and each result takes this many bytes of its buffer.
const CELL: usize = 8;
const GROUP_SIZE: usize = 32;

/// How arguments reach the function, which decides how the back end holds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// Each lane makes its own call.
    PerLane,
    /// Each group makes one call, so the arguments are uniform.
    Uniform,
    /// As `PerLane`, but the argument at this position is this constant.
    Constant(usize, u64),
}

/// A function's kernel.
pub struct Harness {
    /// Reads arguments from its first buffer, and writes results to its second.
    pub program: Program,
    /// The function's result types.
    pub results: Vec<Type>,
    operands: Operands,
}

impl Harness {
    /// Wraps `func`.
    pub fn new(func: &Function, operands: Operands) -> Result<Self, Failure> {
        let mut body = Body::from_function(func.clone())?;
        let Body { func, intrinsics, .. } = &mut body;
        let [params, results] =
            [&mut func.stencil.signature.params, &mut func.stencil.signature.returns].map(|abi| {
                std::mem::take(abi).iter().map(|param| param.value_type).collect::<Vec<_>>()
            });
        let called = func.layout.entry_block().ok_or("the function has no blocks")?;
        let entry = func.dfg.make_block();
        func.layout.insert_block(entry, called);
        let mut interface = Interface::default();
        interface.params = (0..2)
            .map(|binding| Param::new(ParamKind::Storage(Resource::new(0, binding))))
            .collect();
        let id = if operands == Operands::Uniform { Builtin::GroupId } else { Builtin::GlobalId };
        let call =
            interface.input(func, Input::Builtin(id(Axis::X)), I32).ok_or("no entry block")?;

        let buffer =
            |index| Access::new(Space::Storage(Binding::Direct(ParamIndex(index))), CELL as u32);
        let address = |cursor: &mut FuncCursor<'_>, cells: usize, index: usize| {
            let start = cursor.ins().imul_imm_u(call, (cells * CELL) as i64);
            cursor.ins().iadd_imm_u(start, (index * CELL) as i64)
        };
        let mut cursor = FuncCursor::new(func).at_bottom(entry);
        let mut args = Vec::<BlockArg>::new();
        for (index, &ty) in params.iter().enumerate() {
            args.push(match operands {
                Operands::Constant(position, bits) if position == index => {
                    constant(&mut cursor, ty, bits).into()
                }
                _ => {
                    // A narrow load is never uniform.
                    let loaded = if ty.bits() < 32 { I32 } else { ty };
                    let load = intrinsics.declare(
                        cursor.func,
                        Intrinsic::Load(buffer(0)),
                        &[I32],
                        &[loaded],
                    );
                    let at = address(&mut cursor, params.len(), index);
                    let inst = cursor.ins().call(load, &[at]);
                    let value = cursor.func.dfg.first_result(inst);
                    narrowed(&mut cursor, value, ty).into()
                }
            });
        }
        cursor.ins().jump(called, &args);

        while let Some(block) = cursor.next_block() {
            let last = cursor.func.layout.last_inst(block);
            let Some(exit) =
                last.filter(|&inst| cursor.func.dfg.insts[inst].opcode() == Opcode::Return)
            else {
                continue;
            };
            cursor.goto_inst(exit);
            for (index, value) in cursor.func.dfg.inst_args(exit).to_vec().into_iter().enumerate() {
                let store = intrinsics.declare(
                    cursor.func,
                    Intrinsic::Store(buffer(1)),
                    &[I32, results[index]],
                    &[],
                );
                let at = address(&mut cursor, results.len(), index);
                cursor.ins().call(store, &[at, value]);
            }
            cursor.func.replace(exit).return_(&[]);
        }
        let name = body.func.name.to_string().replace('%', "");
        let program = Program::new(vec![Kernel::new(name, interface, body)], Data::default());
        Ok(Self { program, results, operands })
    }

    /// The dispatch that makes these calls, each given as its arguments' bits.
    pub fn launch(&self, calls: &[Vec<u64>]) -> Launch {
        let (group_size, count) = match self.operands {
            Operands::Uniform => (1, calls.len()),
            _ if calls.len() <= GROUP_SIZE => (calls.len(), calls.len()),
            _ => (GROUP_SIZE, calls.len().next_multiple_of(GROUP_SIZE)),
        };
        let mut inputs: Vec<u8> = calls
            .iter()
            .cycle()
            .take(count)
            .flatten()
            .flat_map(|bits| bits.to_le_bytes())
            .collect();
        inputs.resize(inputs.len().max(CELL), 0);
        Launch {
            items: count as u32,
            group_size: group_size as u32,
            arguments: vec![Argument::Buffer(0), Argument::Buffer(1)],
            buffers: vec![inputs, vec![0; CELL * (count * self.results.len()).max(1)]],
        }
    }

    /// The results of each call, from the buffers that a dispatch left.
    pub fn results(&self, buffers: &[Vec<u8>]) -> Vec<Vec<u64>> {
        let cells: Vec<u64> =
            buffers[1].as_chunks::<CELL>().0.iter().map(|&cell| u64::from_le_bytes(cell)).collect();
        cells.chunks(self.results.len().max(1)).map(<[u64]>::to_vec).collect()
    }

    /// Whether two calls' results are the same, taking every NaN for the same.
    pub fn same_results(&self, a: &[u64], b: &[u64]) -> bool {
        let is_nan = |ty: Type, bits: u64| match ty.bits() {
            _ if !ty.is_float() => false,
            16 => half::f16::from_bits(bits as u16).is_nan(),
            32 => f32::from_bits(bits as u32).is_nan(),
            _ => f64::from_bits(bits).is_nan(),
        };
        let mut pairs = self.results.iter().zip(a.iter().zip(b));
        a.len() == b.len() && pairs.all(|(&ty, (&a, &b))| a == b || is_nan(ty, a) && is_nan(ty, b))
    }
}

fn constant(cursor: &mut FuncCursor<'_>, ty: Type, bits: u64) -> Value {
    match ty.bits() {
        _ if ty.is_int() => cursor.ins().iconst(ty, bits as i64),
        16 => cursor.ins().f16const(immediates::Ieee16::with_bits(bits as u16)),
        32 => cursor.ins().f32const(immediates::Ieee32::with_bits(bits as u32)),
        _ => cursor.ins().f64const(immediates::Ieee64::with_bits(bits)),
    }
}

fn narrowed(cursor: &mut FuncCursor<'_>, value: Value, ty: Type) -> Value {
    if ty.bits() >= 32 {
        return value;
    }
    let bits = cursor.ins().ireduce(ty.as_int(), value);
    if ty.is_float() { cursor.ins().bitcast(ty, MemFlagsData::new(), bits) } else { bits }
}
