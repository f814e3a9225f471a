//! Applications pack shader records and payloads more tightly than their types claim.

use crate::Error;
use crate::cfg::reverse_postorder;
use crate::editor::{Build, rewrite};
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{Access, Input, Intrinsic, Kernel, RayInput, constant_bits};

const SAFE_ALIGN: u32 = 4;
const GLOBALS_ALIGN: u32 = 64;
const RECORD_DATA_ALIGN: u32 = 8;

/// For each value, how many of its low bits are known to be zero.
type Zeros = SecondaryMap<Value, u32>;

pub(super) fn lower_unproved_alignment(kernel: &mut Kernel) -> Result<(), Error> {
    let zeros = known_zeros(kernel);
    rewrite(&mut kernel.body, |e, inst| {
        let (access, same): (_, fn(Access) -> Intrinsic) = match e.intrinsic(inst) {
            Some(Intrinsic::Load(access)) => (access, Intrinsic::Load),
            Some(Intrinsic::Store(access)) => (access, Intrinsic::Store),
            _ => return Ok(None),
        };
        let args = e.args(inst);
        let is_doubtful = access.align() > SAFE_ALIGN && zeros[args[0]] < access.align().ilog2();
        Ok(is_doubtful
            .then(|| e.call(same(access.at_offset(SAFE_ALIGN)), &args, &e.result_types(inst))))
    })
}

fn known_zeros(kernel: &Kernel) -> Zeros {
    let (func, mut zeros) = (&kernel.body.func, Zeros::new());
    let params = func.layout.entry_block().map_or(&[][..], |entry| func.dfg.block_params(entry));
    for (&param, input) in params.iter().zip(&kernel.interface.inputs) {
        zeros[param] = match input {
            Input::Ray(RayInput::GlobalPointer) => GLOBALS_ALIGN.ilog2(),
            Input::Ray(RayInput::LocalPointer) => RECORD_DATA_ALIGN.ilog2(),
            _ => 0,
        };
    }
    for inst in reverse_postorder(func).into_iter().flat_map(|block| func.layout.block_insts(block))
    {
        if let &[result] = func.dfg.inst_results(inst) {
            zeros[result] = zeros_of(func, inst, &zeros).min(func.dfg.value_type(result).bits());
        }
    }
    zeros
}

fn zeros_of(func: &Function, inst: Inst, zeros: &Zeros) -> u32 {
    use Opcode::*;
    let dfg = &func.dfg;
    match (dfg.insts[inst], dfg.insts[inst].opcode(), dfg.inst_args(inst)) {
        (InstructionData::UnaryImm { imm, .. }, ..) => imm.bits().trailing_zeros(),
        (InstructionData::StackAddr { stack_slot, offset, .. }, ..) => i32::from(offset)
            .trailing_zeros()
            .min(func.sized_stack_slots[stack_slot].align_shift.into()),
        (_, Uextend | Sextend | Ireduce, &[x]) => zeros[x],
        (_, Iadd | Isub | Bor | Bxor | Select, &[.., x, y]) => zeros[x].min(zeros[y]),
        (_, Band, &[x, y]) => zeros[x].max(zeros[y]),
        (_, Imul, &[x, y]) => zeros[x] + zeros[y],
        (_, Ishl, &[x, y]) => {
            zeros[x] + constant_bits(dfg, y).map_or(0, |by| by as u32 % dfg.value_type(x).bits())
        }
        _ => 0,
    }
}
