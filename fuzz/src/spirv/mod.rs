//! Arbitrary and mutated SPIR-V, into the front end and on into the compiler.
//!
//! A module may be refused. Nothing may panic, and what the front end accepts must be valid CLIF
//! that stays valid through every pass.

use arbitrary::Unstructured;
use genlift::{Compiler, Module, Options, Specialization};

use crate::{Failure, Verdict, shader};

#[path = "../../../tests/language/assembler.rs"]
#[allow(dead_code, clippy::unwrap_used, clippy::panic, reason = "it belongs to the tests")]
mod assembler;
mod mutate;
mod typed;

const TYPES: [&str; 14] = [
    "u32", "f32", "u8", "u16", "u64", "f16", "f64", "u32x4", "f32x3", "f32x4", "u8x16", "f64x2",
    "f16x8", "u64x3",
];

const DECLARATIONS: &str = r#"ExtInstImport %glsl "GLSL.std.450"
    TypeArray %row %u32 %12; TypeMatrix %matrix %f32x3 3; TypeStruct %record %u8 %p_u32 %row %f64x2
    TypePointer %p_record Function %record; TypePointer %pp_u32 Function %p_u32; TypePointer %any Generic %u32
    TypePointer %l_row Workgroup %row; TypePointer %c_row UniformConstant %row; TypePointer %c_u8 UniformConstant %u8
    ConstantNull %row %zeros; SpecConstantOp %row %ones CompositeInsert %1 %zeros 3; SpecConstantOp %u32 %sum IAdd %3 %4
    Variable %l_row %tile Workgroup; Variable %c_row %table UniformConstant %ones
    SpecConstantOp %c_u8 %text Bitcast %table; ConstantNull %matrix %m; ConstantNull %p_u32 %null; Undef %record %blank
    TypeFunction %helper_type %u32 %p_u32
    Function %u32 %helper 0 %helper_type; FunctionParameter %p_u32 %arg; Label %h0; Variable %pp_u32 %home Function
    Store %home %arg; Branch %h1
    Label %h1; Phi %u32 %n %0 %h0 %next %h2; Load %p_u32 %held %home; Load %u32 %value %held
    Switch %value %h2 7 %h3 9 %h3
    Label %h2; IAdd %u32 %next %n %sum; Store %held %next; ULessThan %bool %more %next %16; BranchConditional %more %h1 %h3
    Label %h3; ReturnValue %n; FunctionEnd"#;

/// Operands of every kind, besides the values and pointers of the chosen type.
const OTHERS: [&str; 24] = [
    "%0",
    "%2",
    "%3",
    "%16",
    "0",
    "1",
    "2",
    "3",
    "%id",
    "%flag",
    "%record_variable",
    "%word",
    "%generic",
    "%tile",
    "%table",
    "%text",
    "%m",
    "%null",
    "%blank",
    "%helper",
    "%ones",
    "%xyz",
    "%called",
    "%a0",
];

/// An OpenCL kernel around one instruction, whose operands are likely but not certain to fit.
fn one_instruction(input: &mut Unstructured) -> arbitrary::Result<Vec<u8>> {
    let ty = *input.choose(&TYPES)?;
    let others = [
        &format!("p_{ty}"),
        "bool",
        "void",
        "record",
        "matrix",
        "any",
        "u32",
        *input.choose(&TYPES)?,
    ];
    let result = if input.ratio(2, 3)? { ty } else { *input.choose(&others)? };
    let mut instruction = match input.int_in_range(0..=3)? {
        0 => format!("ExtInst %{result} %r %cl {}", input.int_in_range(0..=204)?),
        1 => format!("ExtInst %{result} %r %glsl {}", input.int_in_range(1..=81)?),
        _ => match spirv::Op::from_u32(input.int_in_range(57..=366)?).unwrap_or(spirv::Op::IAdd) {
            op if op.is_control_flow() || input.ratio(1, 16)? => format!("{op:?}"),
            op => format!("{op:?} %{result} %r"),
        },
    };
    for _ in 0..input.int_in_range(1..=8)?.min(6) {
        let typed = ["%x", "%y", "%x", "%e0", "%variable"];
        instruction = instruction
            + " "
            + if input.ratio(2, 3)? { input.choose(&typed)? } else { input.choose(&OTHERS)? };
    }
    let keep = if result == ty { "Store %e1 %r" } else { "" };
    let body = format!(
        "Variable %p_{ty} %variable Function; Variable %p_record %record_variable Function
        Load %{ty} %x %e0; Load %{ty} %y %e1; Store %variable %y; Load %u32 %seed %e2; IEqual %bool %flag %seed %1
        AccessChain %p_u32 %word %record_variable %2 %5; Store %word %seed; PtrCastToGeneric %any %generic %word
        FunctionCall %u32 %called %helper %word; Store %e2 %called; {instruction}; {keep}"
    );
    Ok(assembler::assemble(&assembler::opencl_text(DECLARATIONS, &[ty, ty, "u32"], &body)))
}

/// Input that starts with the magic number is a module. Any other describes one.
fn module_bytes(input: &[u8]) -> Result<Vec<u8>, Failure> {
    if Module::is_spirv(input) {
        return Ok(input.to_vec());
    }
    let (choices, rest) = input.split_at(input.len().min(96));
    let mut choices = Unstructured::new(choices);
    let source = choices.int_in_range(0..=7)?;
    let is_damaged = choices.ratio(1, 4)?;
    let (mut bytes, mutations) = match source {
        0..=4 => (typed::kernel(&mut choices)?, 0..=1),
        5 | 6 => {
            let source = shader::source(&rest[..rest.len().min(160)]);
            let words =
                Module::from_wgsl(&source, "shader.wgsl")?.to_spirv(&Specialization::new())?;
            (words.into_iter().flatten().flat_map(u32::to_le_bytes).collect(), 1..=3)
        }
        _ => (one_instruction(&mut choices)?, 0..=0),
    };
    for _ in 0..choices.int_in_range(mutations)? {
        _ = mutate::gently(&mut bytes, &mut choices);
    }
    if is_damaged {
        _ = mutate::blindly(&mut bytes, &mut choices);
    }
    Ok(bytes)
}

/// A module that is refused counts as discarded, since some stage does not see it.
pub fn check(input: &[u8]) -> Result<Verdict, Failure> {
    let bytes = module_bytes(input)?;
    let Ok(program) =
        Module::from_spirv(&bytes).and_then(|module| module.lower(None, &Specialization::new()))
    else {
        return Ok(Verdict::Discarded);
    };
    let report = |error: &dyn std::fmt::Display| format!("{error}\nthe module's bytes: {bytes:?}");
    program.verify().map_err(|error| report(&error))?;
    match Compiler::new(Options::new().verify(true)).compile_program(program) {
        Err(error) if error.to_string().contains("internal error") => Err(report(&error).into()),
        Err(_) => Ok(Verdict::Discarded),
        Ok(_) => Ok(Verdict::Passed),
    }
}
