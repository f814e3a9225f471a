//! What decorations and build options allow is done, and only where they allow it.

use genlift::{BuildOptions, Compiler, Module, Options, Specialization};
use genlift_dialect::Intrinsic;

use crate::assembler::{elementwise, opencl};
use crate::support::{Kernel, assert_contains, dwords, to_dwords};

const NO_SIGNED_ZEROS: u32 = 0x4;
const RECIPROCAL: u32 = 0x8;
const FAST: u32 = 0x10;
const CONTRACT: u32 = 0x1_0000;
const REASSOCIATE: u32 = 0x2_0000;

fn built(options: &str) -> Options {
    Options::new().verify(true).build(&options.parse().unwrap())
}

/// `body` makes `%r` of `%x0`. `%t` and `%r` have the two `modes`.
fn formula(body: &str, [first, second]: [u32; 2]) -> Module {
    let declarations = format!(
        "ExecutionMode %main ContractionOff; Constant %f32 %large 16777216.0
        Constant %f32 %square 1.00048828125
        Decorate %t FPFastMathMode {first}; Decorate %r FPFastMathMode {second}"
    );
    elementwise(&declarations, &["f32", "f32"], body)
}

fn evaluate(module: &Module, options: &str, x: f32) -> f32 {
    let mut buffers = [dwords([x.to_bits()]), dwords([0])];
    Kernel::with(module, built(options), &Specialization::new()).run(1, &mut buffers);
    f32::from_bits(to_dwords(&buffers[1])[0])
}

fn binary(module: &Module, options: Options) -> Vec<u8> {
    Compiler::new(options).compile(module).unwrap()
}

#[test]
fn a_product_fuses_only_with_leave() {
    // The square's last term, 2^-24, is lost when it is rounded.
    let is_fused = |body, modes, options| {
        let result = evaluate(&formula(body, modes), options, 1.0 + (-12f32).exp2());
        assert!([0.0, (-24f32).exp2()].contains(&result), "{result}");
        result != 0.0
    };
    let plain = "FMul %f32 %t %x0 %x0; FSub %f32 %r %t %square";
    let fenced = "FMul %f32 %t %x0 %x0; ArithmeticFenceEXT %f32 %u %t; FSub %f32 %r %u %square";
    assert!(!is_fused(plain, [0, 0], ""));
    assert!(!is_fused(plain, [0, CONTRACT], ""));
    assert!(!is_fused(plain, [0, 0], "-cl-finite-math-only -cl-denorms-are-zero"));
    for (modes, options) in [
        ([CONTRACT; 2], ""),
        ([FAST; 2], ""),
        ([0; 2], "-cl-mad-enable"),
        ([0; 2], "-cl-unsafe-math-optimizations"),
        ([0; 2], "-cl-fast-relaxed-math"),
    ] {
        assert!(is_fused(plain, modes, options), "{modes:?} {options}");
        assert!(!is_fused(fenced, modes, options), "{modes:?} {options}");
    }
}

#[test]
fn sums_are_regrouped_only_with_leave() {
    let result = |body, modes, options| evaluate(&formula(body, modes), options, 0.5);
    let plain = "FAdd %f32 %t %x0 %large; FSub %f32 %r %t %large";
    let fenced = "FAdd %f32 %t %x0 %large; ArithmeticFenceEXT %f32 %u %t; FSub %f32 %r %u %large";
    let free = REASSOCIATE | NO_SIGNED_ZEROS;
    for (modes, options) in [([0; 2], "-cl-mad-enable"), ([0, free], ""), ([REASSOCIATE; 2], "")] {
        assert_eq!(result(plain, modes, options), 0.0, "{modes:?} {options}");
    }
    for (modes, options) in [([free; 2], ""), ([FAST; 2], ""), ([0; 2], "-cl-fast-relaxed-math")] {
        assert_eq!(result(plain, modes, options), 0.5, "{modes:?} {options}");
        assert_eq!(result(fenced, modes, options), 0.0, "{modes:?} {options}");
    }
}

#[test]
fn fast_functions_are_the_native_ones() {
    let pairs = [
        ("ExtInst %f32 %r %cl sin %x0", "ExtInst %f32 %r %cl native_sin %x0", FAST),
        ("ExtInst %f32 %r %cl exp2 %x0", "ExtInst %f32 %r %cl native_exp2 %x0", FAST),
        ("ExtInst %f32 %r %cl log2 %x0", "ExtInst %f32 %r %cl native_log2 %x0", FAST),
        ("FDiv %f32 %r %large %x0", "ExtInst %f32 %r %cl native_divide %large %x0", RECIPROCAL),
    ];
    for (precise, native, needed) in pairs {
        let code = |body: &str, mode, options| {
            let module = formula(&format!("CopyObject %f32 %t %x0; {body}"), [0, mode]);
            Kernel::with(&module, built(options), &Specialization::new())
                .zebin
                .kernels
                .remove(0)
                .code
        };
        let native = code(native, 0, "");
        assert!(code(precise, needed, "") == native, "{precise}");
        assert!(code(precise, 0, "-cl-fast-relaxed-math") == native, "{precise}");
        assert!(code(precise, CONTRACT | REASSOCIATE, "") != native, "{precise}");
    }
}

/// How many loads remain of two from buffer 0 that have a store to buffer 1 between them.
fn loads_around_a_store(declarations: &str, [load, store]: [&str; 2], in_loop: bool) -> usize {
    let mut body = format!(
        "Load %u32 %x %e0 {load}; Store %e1 %x {store}; Load %u32 %y %e0 {load}; Store %e2 %y"
    );
    if in_loop {
        body = format!(
            "Branch %again; Label %again; {body}
            IEqual %bool %more %y %7; BranchConditional %more %again %end; Label %end"
        );
    }
    let program = opencl(declarations, &["u32"; 3], &body).lower(None, &Specialization::new());
    let legal = Compiler::default().legalize(program.unwrap()).unwrap().kernels.remove(0).body;
    let layout = &legal.func.layout;
    let calls = layout.blocks().flat_map(|block| layout.block_insts(block));
    let is_load = |&inst: &_| matches!(legal.intrinsic(inst), Some(Intrinsic::Load(_)));
    calls.filter(is_load).count()
}

#[test]
fn alias_scopes_and_restrict_save_a_load() {
    let scopes = "AliasDomainDeclINTEL %domain
        AliasScopeDeclINTEL %a %domain; AliasScopeDeclINTEL %b %domain
        AliasScopeListDeclINTEL %only_a %a; AliasScopeListDeclINTEL %only_b %b
        AliasScopeListDeclINTEL %both %a %b";
    let (within, apart) = (|list| format!("65536 %{list}"), |list| format!("131072 %{list}"));
    let loads = |load: &str, store: &str| loads_around_a_store(scopes, [load, store], false);
    assert_eq!(loads("", ""), 2);
    assert_eq!(loads(&within("only_a"), &apart("only_a")), 1);
    assert_eq!(loads(&apart("both"), &within("only_b")), 1);
    assert_eq!(loads(&within("only_a"), &apart("only_b")), 2);
    assert_eq!(loads(&within("only_a"), &within("only_b")), 2);
    // An access must avoid all the scopes that the other has in a domain.
    assert_eq!(loads(&within("both"), &apart("only_a")), 2);
    assert_eq!(loads_around_a_store(scopes, [&within("only_a"), &apart("only_a")], true), 2);

    let restricted = |param| {
        loads_around_a_store(&format!("Decorate %a{param} FuncParamAttr NoAlias"), [""; 2], false)
    };
    assert_eq!([0, 1, 2].map(restricted), [1, 1, 2]);
}

#[test]
fn each_spelling_of_an_option_has_its_effect() {
    let module = formula("FDiv %f32 %t %large %x0; FAdd %f32 %r %t %t", [0; 2]);
    let default = binary(&module, Options::new());
    for (spellings, meaning) in [
        ("-cl-opt-disable -ze-opt-disable -ze-opt-level=0", Options::new().optimize(false)),
        (
            "-cl-intel-greater-than-4GB-buffer-required -ze-opt-greater-than-4GB-buffer-required \
            -ze-intel-greater-than-4GB-buffer-required",
            Options::new().large_buffers(true),
        ),
        (
            "-cl-intel-256-GRF-per-thread -ze-intel-256-GRF-per-thread -ze-opt-large-register-file",
            Options::new().registers(256),
        ),
        ("-ze-fp32-correctly-rounded-divide-sqrt", built("-cl-fp32-correctly-rounded-divide-sqrt")),
    ] {
        let expected = binary(&module, meaning);
        assert!(expected != default, "{spellings}");
        for spelling in spellings.split_whitespace() {
            assert!(binary(&module, built(spelling)) == expected, "{spelling}");
        }
    }
    let hints = "-g -w -cl-kernel-arg-info -cl-denorms-are-zero -cl-no-signed-zeros -ze-opt-level=2 \
        -cl-no-match-sincospi -ze-take-global-address -ze-intel-no-prera-scheduling \
        -ze-intel-enable-auto-large-GRF-mode -igc_opts 'PartitionUnit=1, SubroutineThreshold=50000'";
    assert!(binary(&module, built(hints)) == default);
}

#[test]
fn options_are_split_as_the_drivers_split_them() {
    let text = "-D A=1 -I \"C:\\a b\" -DS=\\\"s\\\"\t-ze-opt-disable -cl-std=CL2.0\0";
    let flags = ["-DA=1", "-IC:\\a b", "-DS=\"s\"", "-cl-std=CL2.0"];
    assert_eq!(text.parse::<BuildOptions>().unwrap().source_flags(), flags);
    for (text, message) in [
        ("-cl-std=CL9", "`-cl-std=CL9` is not supported"),
        ("-vc-codegen", "`-vc-codegen` is not supported"),
        ("-w -I", "`-I` needs a value"),
        ("-I \"a b", "no closing quote"),
    ] {
        assert_contains(&text.parse::<BuildOptions>().unwrap_err().to_string(), message);
    }
}
