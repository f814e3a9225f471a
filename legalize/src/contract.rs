//! Fuses a multiply into the add that uses it, where the language allows.

use crate::Error;
use crate::editor::{Build, definition, each_value, instructions, rewrite};
use cranelift_codegen::ir::types::F64;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Value};
use cranelift_entity::SecondaryMap;
use genlift_dialect::Kernel;
use smallvec::smallvec;

/// Runs before library routines are inlined, whose error terms need each rounding, and uses up the
/// kernel's permission so that a second compilation leaves them alone too.
pub(crate) fn contract(kernel: &mut Kernel) -> Result<(), Error> {
    if !std::mem::take(&mut kernel.interface.contract) {
        return Ok(());
    }
    // A product that something else needs would be computed twice.
    let func = &kernel.body.func;
    let mut needed = SecondaryMap::<Value, bool>::new();
    for inst in instructions(func) {
        if !matches!(func.dfg.insts[inst].opcode(), Opcode::Fadd | Opcode::Fsub) {
            each_value(func, inst, |value| needed[value] = true);
        }
    }
    rewrite(&mut kernel.body, |e, inst| {
        let InstructionData::Binary {
            opcode: opcode @ (Opcode::Fadd | Opcode::Fsub),
            args: [x, y],
        } = e.data(inst)
        else {
            return Ok(None);
        };
        let factors = |value| {
            e.with(|cursor| {
                let (func, dfg) = (&*cursor.func, &cursor.func.dfg);
                let block = func.layout.inst_block(dfg.value_def(value).inst()?);
                // In software a fused operation is no cheaper, and doubles are there for their results.
                let wanted = !needed[value] && dfg.value_type(value) != F64;
                match definition(dfg, value)? {
                    InstructionData::Binary { opcode: Opcode::Fmul, args }
                        if wanted && block == func.layout.inst_block(inst) =>
                    {
                        Some(args)
                    }
                    _ => None,
                }
            })
        };
        let signed =
            |value| if opcode == Opcode::Fsub { e.unary(Opcode::Fneg, value) } else { value };
        let (a, b, addend) = match (factors(x), factors(y)) {
            (_, Some([a, b])) => (signed(a), b, x),
            (Some([a, b]), None) => (a, b, signed(y)),
            (None, None) => return Ok(None),
        };
        Ok(Some(smallvec![e.with(|cursor| cursor.ins().fma(a, b, addend))]))
    })
}
