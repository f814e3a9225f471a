//! `Compiler::run_pass` takes all that it was released to take.

use genlift::dialect::Program;
use genlift::{Compiler, Pass};

/// `second` is either `v3` or its alias `v4`.
fn after(pass: Pass, second: &str) -> String {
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
    let mut program: Program = text.parse().unwrap();
    Compiler::default().run_pass(pass, &mut program.kernels[0]).unwrap();
    program.to_string()
}

#[test]
fn a_lone_pass_sees_through_aliases() {
    for &pass in Pass::ALL {
        assert_eq!(after(pass, "v4"), after(pass, "v3"), "{pass}");
    }
}
