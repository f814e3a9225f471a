//! A kernel that is built by hand may have aliases.

use genlift::dialect::Program;
use genlift::{Compiler, Pass};

/// `second` is either `v3` or its alias `v4`.
fn program(second: &str) -> Program {
    let text = format!(
        ";! kernel aliases
        ;! param storage binding=0
        ;! inputs local_id_x
        function %aliases(i32) {{
            fn0 = %store_storage0_a4(i32, i32)
        block0(v0: i32):
            v1 = iconst.i32 4
            v3 = imul v0, v1
            v4 -> v3
            v5 = isub v3, {second}
            brif v0, block1({second}), block1(v5)
        block1(v6: i32):
            call fn0({second}, v6)
            return
        }}"
    );
    text.parse().unwrap()
}

fn after(pass: Pass, mut program: Program) -> String {
    Compiler::default().run_pass(pass, &mut program.kernels[0]).unwrap();
    program.to_string()
}

#[test]
fn a_lone_pass_sees_through_aliases() {
    for &pass in Pass::ALL {
        assert_eq!(after(pass, program("v4")), after(pass, program("v3")), "{pass}");
    }
}

#[test]
fn a_compilation_sees_through_aliases() {
    let compile = |second| Compiler::default().compile_program(program(second)).unwrap();
    assert_eq!(compile("v4"), compile("v3"));
}
