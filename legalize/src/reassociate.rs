//! Regroups `f32` sums and products where that saves an instruction.

use crate::Error;
use crate::editor::{Build, Editor, instructions, rewrite};
use cranelift_codegen::ir::types::F32;
use cranelift_codegen::ir::{InstructionData, Opcode, Value};
use cranelift_entity::SecondaryMap;
use genlift_dialect::Kernel;
use smallvec::smallvec;

/// Like `contract`, this uses up the kernel's permission before library routines are inlined.
pub(crate) fn reassociate(kernel: &mut Kernel) -> Result<(), Error> {
    if !std::mem::take(&mut kernel.interface.reassociate) {
        return Ok(());
    }
    rewrite(&mut kernel.body, |e, inst| {
        let folded = match e.data(inst) {
            InstructionData::Binary { opcode, args } if e.ty(args[0]) == F32 => {
                join_constants(e, opcode, args)
            }
            _ => None,
        };
        Ok::<_, Error>(folded.map(|value| smallvec![value]))
    })?;
    let (func, mut uses) = (&kernel.body.func, SecondaryMap::<Value, u32>::new());
    instructions(func).flat_map(|inst| func.dfg.inst_values(inst)).for_each(|used| uses[used] += 1);
    rewrite(&mut kernel.body, |e, inst| {
        let chained = match e.data(inst) {
            InstructionData::Binary { opcode: Opcode::Fadd, args: [x, y] } if e.ty(x) == F32 => {
                let is_local = |value| {
                    e.with(|cursor| {
                        let (dfg, layout) = (&cursor.func.dfg, &cursor.func.layout);
                        dfg.value_def(value).inst().map(|def| layout.inst_block(def))
                            == Some(layout.inst_block(inst))
                    })
                };
                let is_private = |value| uses[value] == 1 && is_local(value);
                chain_products(e, x, y, is_private).or_else(|| chain_products(e, y, x, is_private))
            }
            _ => None,
        };
        Ok(chained.map(|value| smallvec![value]))
    })
}

/// An operation as the sum or the product of a value and a constant.
struct WithConstant {
    opcode: Opcode,
    value: Value,
    constant: f32,
}

fn with_constant(e: &Editor<'_>, opcode: Opcode, [x, y]: [Value; 2]) -> Option<WithConstant> {
    let number = |value| e.bits_of(value).map(|bits| f32::from_bits(bits as u32));
    let found = |opcode, value, constant| Some(WithConstant { opcode, value, constant });
    match (opcode, number(x), number(y)) {
        (Opcode::Fadd | Opcode::Fmul, None, Some(constant)) => found(opcode, x, constant),
        (Opcode::Fadd | Opcode::Fmul, Some(constant), None) => found(opcode, y, constant),
        (Opcode::Fsub, None, Some(constant)) => found(Opcode::Fadd, x, -constant),
        _ => None,
    }
}

/// `(x * a) * b` becomes `x * (a * b)`, and `x * 1` becomes `x`. Sums likewise.
fn join_constants(e: &Editor<'_>, opcode: Opcode, args: [Value; 2]) -> Option<Value> {
    let WithConstant { opcode, value: inner, constant: outer_constant } =
        with_constant(e, opcode, args)?;
    let is_sum = opcode == Opcode::Fadd;
    if outer_constant == if is_sum { 0.0 } else { 1.0 } {
        return Some(inner);
    }
    let InstructionData::Binary { opcode: inner_opcode, args } = e.definition(inner)? else {
        return None;
    };
    let WithConstant { value: x, constant, .. } =
        with_constant(e, inner_opcode, args).filter(|it| it.opcode == opcode)?;
    let joined = if is_sum { constant + outer_constant } else { constant * outer_constant };
    // Two factors that scale in steps do so because their product is out of range.
    (joined.is_normal() || is_sum && joined == 0.0)
        .then(|| e.binary(opcode, x, e.number(F32, joined.to_bits().into())))
}

/// `(a * b + c * d) + rest` becomes `(rest + a * b) + c * d`, in which both products fuse.
fn chain_products(
    e: &Editor<'_>,
    sum: Value,
    rest: Value,
    is_private: impl Fn(Value) -> bool,
) -> Option<Value> {
    let is_product = |value| e.operands_of(Opcode::Fmul, value).is_some() && is_private(value);
    let (mut first, mut products) = (sum, Vec::new());
    while let Some([x, y]) = e.operands_of(Opcode::Fadd, first).filter(|_| is_private(first)) {
        let (product, other) = if is_product(y) { (y, x) } else { (x, y) };
        is_product(product).then(|| products.push(product))?;
        first = other;
    }
    (is_product(first) && !products.is_empty() && e.operands_of(Opcode::Fmul, rest).is_none()).then(
        || {
            let terms = products.into_iter().chain([first]).rev();
            terms.fold(rest, |total, product| e.binary(Opcode::Fadd, total, product))
        },
    )
}
