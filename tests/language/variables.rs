//! A shader's variables live only where they are used.

use crate::support::{Kernel, dwords, to_dwords, wgsl};

fn run(functions: &str, body: &str) -> u32 {
    let module = wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> a: array<u32>; {functions}
        @compute @workgroup_size(1) fn main() {{ let n = a[0]; var x = 0u; {body} a[0] = x; }}"
    ));
    let mut buffers = [dwords([3, 10, 100])];
    Kernel::new(&module).run(1, &mut buffers);
    to_dwords(&buffers[0])[0]
}

#[test]
fn a_thousand_loops_have_variables_of_their_own() {
    let each = "{ var s = vec4u(); for (var j = 0u; j < n; j++) { s += vec4(a[j]); } x += s.x; }\n";
    assert_eq!(run("", &each.repeat(1000)), 113_000);
}

#[test]
fn a_variable_keeps_its_value_from_trip_to_trip() {
    // `kept` is used in one block of the loop, and the callee's variable could take its place.
    let twice = "fn twice(v: u32) -> u32 { var t = v; if v > 1u { t += v; } return t; }";
    let body = "var kept = 7u; if n > 5u { x = 1u; }
        for (var j = 0u; j < n; j++) { if j != 1u { kept += 1u; x += kept; } x += twice(a[j]); }
        var later = 2u; if n == 3u { later += x; } x = later;";
    assert_eq!(run(twice, body), 2 + 8 + 9 + 2 * 113);
}
