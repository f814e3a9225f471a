//! Reads the program's constant tables where the index is known, as it is after unrolling.

use crate::editor::{Build, Editor, Values, calls_in_reverse};
use cranelift_codegen::ir::{InstructionData, Opcode, Value};
use genlift_dialect::{Data, Input, Intrinsic, Kernel, Section, Space};

/// Answers whether it read any.
pub(super) fn read_constant_tables(kernel: &mut Kernel, data: &Data) -> bool {
    let func = &kernel.body.func;
    let index =
        kernel.interface.inputs.iter().position(|&input| input == Input::Data(Section::Constant));
    let start = index
        .zip(func.layout.entry_block())
        .map(|(index, entry)| func.dfg.block_params(entry)[index]);
    // The loader has yet to fill in any pointers.
    let Some(start) =
        start.filter(|_| data.pointers.iter().all(|pointer| pointer.section != Section::Constant))
    else {
        return false;
    };
    let loads = calls_in_reverse(
        &kernel.body,
        |call| matches!(call, Intrinsic::Load(access) if access.space == Space::Constant),
    );
    let (e, mut changed) = (&Editor::new(&mut kernel.body), false);
    for (inst, _) in loads {
        let types = e.result_types(inst);
        let size = types[0].bytes() as usize;
        let bytes = distance(e, start, e.args(inst)[0])
            .and_then(|offset| data.constant.get(offset..)?.get(..size * types.len()));
        if let Some(bytes) = bytes {
            e.goto(inst);
            let bits = |scalar: &[u8]| {
                scalar.iter().rev().fold(0, |high, &low| high << 8 | i64::from(low))
            };
            e.replace(
                inst,
                &bytes
                    .chunks(size)
                    .map(|scalar| e.number(types[0], bits(scalar)))
                    .collect::<Values>(),
            );
            changed = true;
        }
    }
    changed
}

fn distance(e: &Editor<'_>, start: Value, address: Value) -> Option<usize> {
    match e.definition(address) {
        _ if address == start => Some(0),
        Some(InstructionData::Binary { opcode: Opcode::Iadd, args: [x, y] }) if x == start => {
            e.bits_of(y)?.try_into().ok()
        }
        _ => None,
    }
}
