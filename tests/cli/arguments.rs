//! Arguments by name, those that lead to others, and groups.

use crate::{Folder, shader};

#[test]
fn arguments_and_saves_go_by_name_or_binding() {
    let folder = Folder::new();
    let args = "--arg y=buffer:f32:1,2 --arg f32:2 --arg 0.0=buffer:f32:10,20";
    folder.succeeds("compile saxpy.wgsl -o saxpy.zebin");
    for input in ["saxpy.wgsl", "saxpy.zebin"] {
        assert_eq!(
            folder.succeeds(&format!("run {input} --groups 1 {args}")),
            "arg y: 21.0 42.0\narg 0.0: 10.0 20.0\n"
        );
    }
    assert!(
        folder
            .succeeds(&format!("run saxpy.wgsl --groups 0 {args}"))
            .starts_with("arg y: 1.0 2.0\n")
    );
    folder.succeeds(&format!("run saxpy.wgsl --groups 1 {args} --save x=a=b --save 0.1=y"));
    assert_eq!(
        [folder.read("a=b"), folder.read("y")],
        [[10f32, 20.0], [21.0, 42.0]].map(|it| it.map(f32::to_le_bytes).concat())
    );
    assert!(
        folder
            .succeeds("run saxpy.wgsl --groups 1 --arg buffer:a=b --arg buffer:f32[2] --arg f32:1")
            .contains("10.0 20.0")
    );

    folder.fails(
        1,
        "run saxpy.wgsl --groups 1 --arg y=buffer:f32:1",
        "parameter 0, `x`, has no argument",
    );
    folder.fails(
        1,
        &format!("run saxpy.wgsl --groups 1 {args} --arg z=null"),
        "no parameter left for the name `z`",
    );
    folder.fails(
        1,
        &format!("run saxpy.wgsl --groups 1 {args} --save z=out"),
        "no argument has the name `z`",
    );
    folder.fails(2, &format!("run saxpy.wgsl --groups 1 --global 4 {args}"), "cannot be used with");
}

#[test]
fn an_unused_resource_takes_null_or_nothing() {
    let folder = Folder::new();
    folder.write(
        "a.wgsl",
        shader("@group(0) @binding(1) var unused: texture_2d<f32>;", "out[0] = 1;"),
    );
    assert_eq!(
        folder.succeeds("run a.wgsl --groups 1 --arg buffer:u32[1] --arg null"),
        "arg 0: 1\n"
    );
    assert_eq!(folder.succeeds("run a.wgsl --groups 1 --arg out=buffer:u32[1]"), "arg out: 1\n");
}

#[test]
fn an_argument_may_be_anothers_buffer_or_address() {
    let folder = Folder::new();
    let twin = "@group(0) @binding(1) var<storage, read_write> twin: array<u32>;";
    folder.write("a.wgsl", shader(twin, "out[0] = 1; twin[0] = 2; out[1] = out[0];"));
    assert_eq!(
        folder.succeeds("run a.wgsl --groups 1 --arg same:twin --arg buffer:u32[2]"),
        "arg 0: 2 2\narg 1: 2 2\n"
    );
    folder.fails(1, "run a.wgsl --groups 1 --arg same:1 --arg same:0", "not a buffer of its own");

    let chase = ";! kernel chase\n;! param global\n;! param value size=16\n;! inputs arg0 arg1+8
        function %chase(i64, i64) {\nblock0(v0: i64, v1: i64):
        v2 = load.i64 aligned v1+8\nv3 = load.i32 aligned v2\nstore aligned v3, v0\nreturn\n}";
    folder.write("a.clif", chase);
    let args = "--arg buffer:u32[1] --arg u32:0,ADDRESS:table --arg table=buffer:address:0,far --arg far=buffer:u32:7";
    assert!(folder.succeeds(&format!("run a.clif --global 1 {args}")).starts_with("arg 0: 7\n"));
}

#[test]
fn a_type_that_contradicts_the_kernel_gets_a_warning() {
    let (code, _, errors) = Folder::new()
        .run("run saxpy.wgsl --groups 1 --arg buffer:f64:3 --arg buffer:u8[4] --arg u32:2");
    let warnings = "warning: argument 0 is given as f64, but its type is float[]\n\
        warning: argument 2 is given as u32, but its type is float\n";
    assert_eq!((code, errors.as_str()), (Some(0), warnings));
}

#[test]
fn a_cache_serves_a_later_run() {
    let folder = Folder::new();
    let run = || folder.succeeds(&format!("run saxpy.wgsl {} --cache kept", crate::SAXPY_ARGS));
    assert_eq!([run(), run()], [crate::SAXPY_OUTPUT; 2]);
    assert_eq!(folder.path("kept").read_dir().unwrap().count(), 1);
}
