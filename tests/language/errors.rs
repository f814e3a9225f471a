//! Damaged and unsupported modules are refused, by name and position.

use genlift::{Error, Module, Specialization};

use crate::assembler::{assemble, opencl_text};
use crate::support::{assert_contains, refusal};

#[track_caller]
fn refuses(declarations: &str, body: &str, instruction: &str, message: &str) {
    let refusal =
        refusal(&opencl_text(declarations, &["u32"], &format!("Load %u32 %x %e0; {body}")));
    assert!(refusal.starts_with(&format!("Op{instruction} at byte 0x")), "{refusal}");
    assert_contains(&refusal, message);
}

#[test]
fn what_is_unsupported_is_named() {
    refuses("Capability Pipes", "", "Capability", "capability Pipes is not supported");
    refuses("Capability 6914", "", "Capability", "DotProductBFloat16AccVALVE is not supported");
    refuses("Capability 9999; Extension \"SPV_NEW\"", "", "Capability", "extension SPV_NEW");
    for name in ["VectorComputeINTEL", "AsmINTEL", "FunctionPointersINTEL"] {
        refuses(&format!("Capability {name}"), "", "Capability", name);
    }
    refuses("Extension \"SPV_X\"", "", "Extension", "extension SPV_X");
    refuses("MemoryModel 1 2", "", "MemoryModel", "spir64");
    refuses("TypeInt %wide 128 0", "", "TypeInt", "128-bit");
    refuses(
        "TypeInt %odd 7 0",
        "UConvert %odd %y %x; BitReverse %odd %z %y",
        "BitReverse",
        "7-bit",
    );
    refuses("", "DPdx %u32 %y %x", "DPdx", "not supported");
    refuses("", "ControlBarrier %1 %1 %0", "ControlBarrier", "execution scope Device");
    let import = "Decorate %f LinkageAttributes \"frobnicate\" Import; Function %void %f 0 %signature; FunctionEnd";
    refuses(import, "FunctionCall %void %y %f", "FunctionCall", "`frobnicate` is imported");
}

#[test]
fn recursion_is_named() {
    let function = |name, callee| {
        format!(
            "Name %{name} \"{name}\"; Function %void %{name} 0 %signature; Label %{name}_start; FunctionCall %void %{name}_call %{callee}; Return; FunctionEnd;"
        )
    };
    refuses(
        &(function("even", "odd") + &function("odd", "even")),
        "FunctionCall %void %y %even",
        "FunctionCall",
        "recursion, through function `even`",
    );
}

#[test]
fn damage_is_placed() {
    refuses("", "FAdd %u32 %y %x %x", "FAdd", "types");
    refuses("", "IAdd %u32 %y %x %id", "IAdd", "types");
    refuses("", "IAdd %u32 %y %x", "IAdd", "operand is missing");
    refuses("", "Store %x %x", "Store", "not a pointer");
    refuses("", "Branch %x; Label %next", "Branch", "not a block");
    refuses("", "Switch %x %end 1 %end 1 %end; Label %end", "Switch", "same value");
    let one_sided = "IEqual %bool %c %x %0; BranchConditional %c %then %end; Label %then; IAdd %u32 %y %x %x; Branch %end; Label %end";
    refuses("", &format!("{one_sided}; Store %e0 %y"), "Store", "defined before this use");
    refuses(
        "",
        &format!("{one_sided}; Phi %u32 %z %y %then"),
        "BranchConditional",
        "no value for this branch",
    );
}

#[test]
fn the_offset_is_that_of_the_instruction() {
    let bytes = assemble("Capability Kernel; Capability Pipes");
    assert!(matches!(Module::from_spirv(&bytes), Err(Error::Spirv { offset: Some(28), .. })));
}

#[test]
fn every_truncation_is_refused_and_either_byte_order_is_read() {
    let mut bytes = assemble(&opencl_text("", &["u32"], "Store %e0 %1"));
    let lower = |bytes: &[u8]| {
        Module::from_spirv(bytes)?
            .lower(None, &Specialization::new())
            .map(|program| program.to_string())
    };
    assert!((0..bytes.len()).step_by(2).all(|length| lower(&bytes[..length]).is_err()));
    let little_endian = lower(&bytes).unwrap();
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    assert_eq!(lower(&bytes).unwrap(), little_endian);
}

#[test]
fn wgsl_errors_have_a_file_a_line_and_a_caret() {
    let cases = [
        ("@compute @workgroup_size(1) fn main() {\n  let x = ;\n}", "s.wgsl:2:11"),
        (
            "\n\n@group(0) @binding(0) var t: texture_multisampled_2d<f32>; @compute @workgroup_size(1) fn main() { _ = t; }",
            "s.wgsl:3:",
        ),
        (
            "@group(0) @binding(0) var<storage, read_write> a: array<array<u32, 70000>, 2>;\n@compute @workgroup_size(1) fn main() {\n  a[0] = a[1];\n}",
            "s.wgsl:3:",
        ),
        // naga panics on the next two, and gives the last two no position.
        (
            "const a = 1;\n@group(0) @binding(0) var t: texture_external;\n@compute @workgroup_size(1) fn main() {}",
            "s.wgsl:2:1",
        ),
        (
            "fn f(x: u64) -> u64 {\n  for (var i = 0; i < 2; i++) {\n    switch i { case 0 { } default { } }\n    let y = firstLeadingBit(x);\n  }\n  return x;\n}\n@compute @workgroup_size(1) fn main() { _ = f(1); }",
            "s.wgsl:4:5",
        ),
        (
            "var<private> a: u32;\noverride unset: u32;\n@compute @workgroup_size(1) fn main() { a = unset; }",
            "s.wgsl:2:1",
        ),
        (
            "var<private> a: u32; override zero = 0u;\n@compute @workgroup_size(1) fn main() {\n  a = 4 / zero;\n  a++;\n}",
            "s.wgsl:3:3",
        ),
    ];
    for (source, place) in cases {
        let lowered = Module::from_wgsl(source, "s.wgsl")
            .and_then(|module| module.lower(None, &Specialization::new()));
        let message = lowered.map(drop).unwrap_err().to_string();
        assert_contains(&message, place);
        assert_contains(&message, "^");
    }
    assert!(matches!(
        Module::from_wgsl("@fragment fn main() {}", "s.wgsl"),
        Err(Error::NoEntryPoint)
    ));
}
