//! The `genlift` command, as a user runs it.

#![allow(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod arguments;
mod tour;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

const SAXPY: &str = include_str!("../../examples/saxpy.wgsl");
const SAXPY_ARGS: &str =
    "--global 4 --arg buffer:f32:1,2,3,4 --arg buffer:f32:10,20,30,40 --arg f32:0.5";
const SAXPY_OUTPUT: &str = "arg 0: 1.0 2.0 3.0 4.0\narg 1: 10.5 21.0 31.5 42.0\n";

/// A working folder that holds `saxpy.wgsl`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("saxpy.wgsl", SAXPY);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn run(&self, arguments: &str) -> (Option<i32>, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        if arguments.starts_with("run") && !arguments.contains("--device") {
            command.args(["--device", "emulator"]);
        }
        // Neither outside compilers nor GPUs are to be found.
        command.env("PATH", self.0.path()).env("OCL_ICD_VENDORS", self.0.path());
        let output = command.output().unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code(), out, errors)
    }

    #[track_caller]
    fn succeeds(&self, arguments: &str) -> String {
        let (code, out, errors) = self.run(arguments);
        assert_eq!((code, errors.as_str()), (Some(0), ""));
        out
    }

    /// Also checks that the failure leaves nothing behind.
    #[track_caller]
    fn fails(&self, expected_code: i32, arguments: &str, message: &str) {
        let files = || fs::read_dir(&self.0).unwrap().count();
        let (before, (code, out, errors)) = (files(), self.run(arguments));
        assert!(errors.contains(message), "{errors}");
        assert_eq!((code, out.as_str(), files()), (Some(expected_code), "", before), "{errors}");
    }
}

fn shader(declarations: &str, body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;\n{declarations}\n\
         @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{\n{body}\n}}"
    )
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16 + 1).to_le_bytes()[..],
        header.as_bytes(),
        b"\n",
        data,
    ]
    .concat()
}

#[test]
fn every_emitted_form_runs_as_input() {
    let folder = Folder::new();
    assert_eq!(folder.succeeds(&format!("run saxpy.wgsl {SAXPY_ARGS}")), SAXPY_OUTPUT);
    for (emit, options) in [("zebin", ""), ("zebin", "-O0 --simd 8"), ("clif", ""), ("spirv", "")] {
        folder.succeeds(&format!("compile saxpy.wgsl --emit {emit} -o out {options}"));
        assert_eq!(folder.succeeds(&format!("run out {SAXPY_ARGS}")), SAXPY_OUTPUT, "{emit}");
    }
}

#[test]
fn disasm_prints_what_emit_asm_does() {
    let folder = Folder::new();
    folder.succeeds("compile saxpy.wgsl -o a.zebin");
    let listing = folder.succeeds("disasm a.zebin");
    assert!(listing.starts_with("// kernel main: dg2") && listing.contains("EOT"), "{listing}");
    assert_eq!(listing, folder.succeeds("compile saxpy.wgsl --emit asm -o -"));
}

#[test]
fn annotations_are_comments_above_their_code() {
    let folder = Folder::new();
    let annotated = folder.succeeds("compile saxpy.wgsl --emit asm --annotate -o -");
    let code = |text: &str| -> Vec<String> {
        text.lines().filter(|line| !line.starts_with("//")).map(Into::into).collect()
    };
    assert_eq!(code(&annotated), code(&folder.succeeds("compile saxpy.wgsl --emit asm -o -")));
    let (_, after) = annotated.split_once("= fma").unwrap();
    let own: Vec<_> = after.lines().skip(1).take_while(|line| !line.starts_with("//")).collect();
    assert!(own.iter().any(|line| line.contains("mad ")), "{annotated}");
    folder.fails(1, "compile saxpy.wgsl --annotate -o a", "--emit asm");
}

#[test]
fn text_may_have_a_byte_order_mark_and_crlf() {
    let folder = Folder::new();
    let clif = folder.succeeds("compile saxpy.wgsl --emit clif -o -");
    for (name, text) in [("A.WGSL", SAXPY), ("a.clif", &clif)] {
        for ending in ["\r\n", "\r"] {
            folder.write(name, format!("\u{feff}{}", text.replace('\n', ending)));
            assert_eq!(folder.succeeds(&format!("run {name} {SAXPY_ARGS}")), SAXPY_OUTPUT);
        }
    }
}

#[test]
fn the_picture_example_has_a_sky_above_a_floor() {
    let folder = Folder::new();
    folder.write("spheres.wgsl", include_str!("../../examples/spheres.wgsl"));
    folder.succeeds("run spheres.wgsl --global 64,40 --constant samples=1 --arg buffer:u32[64x40] --save 0=a.png");
    let picture = image::open(folder.path("a.png")).unwrap().into_rgba8();
    assert_eq!(picture.dimensions(), (64, 40));
    let (zenith, horizon) = (picture[(63, 0)], picture[(63, 9)]);
    assert!(
        zenith[2] > horizon[2] && zenith[0] < horizon[0] && zenith[3] == 255,
        "{zenith:?} {horizon:?}"
    );
}

#[test]
fn a_flat_buffer_takes_the_shape_of_the_grid_as_a_picture() {
    let folder = Folder::new();
    folder.write("a.wgsl", shader("", "out[id.y * 3 + id.x] = 0xff000000 | (id.y << 8) | id.x;"));
    folder.succeeds("run a.wgsl --global 3,2 --arg buffer:u32[6] --save 0=a.png");
    assert_eq!(image::open(folder.path("a.png")).unwrap().into_rgba8()[(2, 1)].0, [2, 1, 0, 255]);
    folder.fails(
        1,
        "run a.wgsl --global 3,2 --arg buffer:u32[7] --save 0=b.png",
        "buffer:u32[WxH]",
    );
}

#[test]
fn buffers_come_from_and_go_to_files() {
    let folder = Folder::new();
    // Big-endian and column-major: [[1, 2], [3, 4]].
    let columns: Vec<_> = [1f32, 3.0, 2.0, 4.0].iter().flat_map(|x| x.to_be_bytes()).collect();
    folder.write(
        "x.npy",
        npy("{'descr': '>f4', 'fortran_order': True, 'shape': (2, 2), }", &columns),
    );
    folder.write("y.raw", [0; 16]);
    folder.write("a.raw", 2f32.to_le_bytes());
    let run = "run saxpy.wgsl --global 4 --arg buffer:x.npy --arg buffer:y.raw --arg bytes:a.raw";
    assert_eq!(folder.succeeds(run), "arg 0: 1.0 2.0 3.0 4.0\n");
    assert_eq!(
        folder.succeeds(&format!("{run} --save 0=out.npy --save 1=out.bin --stats stats.json")),
        ""
    );
    assert_eq!(folder.read("out.bin"), [2f32, 4.0, 6.0, 8.0].map(f32::to_le_bytes).concat());
    let saved = npyz::NpyFile::new(std::io::Cursor::new(folder.read("out.npy"))).unwrap();
    assert_eq!(saved.shape(), [2, 2]);
    assert_eq!(saved.into_vec::<f32>().unwrap(), [1.0, 2.0, 3.0, 4.0]);
    let stats: serde_json::Value = serde_json::from_slice(&folder.read("stats.json")).unwrap();
    assert!(
        stats["slots"].as_u64() > stats["sends"].as_u64()
            && stats["instructions"].as_u64() > Some(4)
    );
    assert_eq!(stats["spill_sends"], 0);
    folder
        .write("x.npy", npy("{'descr': '<f4', 'fortran_order': False, 'shape': (9,), }", &columns));
    folder.fails(1, run, "promises 36 bytes");
}

#[test]
fn traffic_to_private_arrays_is_shown() {
    let folder = Folder::new();
    let body = "var a: array<u32, 100>; a[out[0]] = 7u; out[0] = a[out[1]];";
    folder.write("a.wgsl", shader("", body));
    for target in ["dg2", "tgl"] {
        let info = folder.succeeds(&format!("info a.wgsl --target {target} --simd 8"));
        assert!(info.contains("3200 bytes of arrays") && !info.contains(" 0 messages"), "{info}");
        let run = "run a.wgsl --global 1 --arg buffer:u32:5,5 --stats stats.json";
        assert_eq!(folder.succeeds(&format!("{run} --target {target}")), "arg 0: 7 5\n");
        let stats: serde_json::Value = serde_json::from_slice(&folder.read("stats.json")).unwrap();
        assert!(stats["private_sends"].as_u64() > Some(2) && stats["spill_sends"] == 0, "{stats}");
    }
    assert!(folder.succeeds("info saxpy.wgsl").contains("0 bytes of arrays; 0 messages"));
}

#[test]
fn values_are_padded_and_may_mix_types() {
    let folder = Folder::new();
    let declarations = "struct P { v: vec3u, s: f32, t: u32 } var<immediate> p: P;";
    folder.write("a.wgsl", shader(declarations, "out[0] = p.v.z + u32(p.s) + p.t;"));
    assert_eq!(
        folder.succeeds("run a.wgsl --global 1 --arg buffer:u32[1] --arg u32:1,2,3,f32:40,u32:500"),
        "arg 0: 543\n"
    );
}

#[test]
fn constants_are_set_by_name_or_id() {
    let folder = Folder::new();
    folder.write(
        "a.wgsl",
        shader("@id(7) override n: u32; override on = false;", "out[0] = n + u32(on);"),
    );
    let run = "run a.wgsl --global 1 --arg buffer:u32[1]";
    assert_eq!(folder.succeeds(&format!("{run} --constant n=0x10")), "arg 0: 16\n");
    assert_eq!(folder.succeeds(&format!("{run} --constant 7=5 --constant on=true")), "arg 0: 6\n");
    folder.fails(
        1,
        &format!("{run} --constant m=1"),
        "no specialization constant `m`; the module has `7`, `n`, `on`",
    );
    folder.fails(1, run, "Missing value");
    folder.fails(1, run, "a.wgsl:2:");
}

#[test]
fn a_panic_in_naga_is_a_plain_error() {
    let folder = Folder::new();
    folder.write("a.wgsl", shader("", "out[0] = u32(firstLeadingBit(u64(id.x)));"));
    let (code, _, errors) = folder.run("info a.wgsl");
    assert!(code == Some(1) && errors.starts_with("error: naga cannot translate"), "{errors}");
    assert!(errors.contains("a.wgsl:4:1") && !errors.contains("panic"), "{errors}");
}

#[test]
fn wrong_arguments_get_the_signature() {
    let folder = Folder::new();
    let run = "run saxpy.wgsl --global 4 --arg buffer:f32[4]";
    folder.fails(1, run, "expected 3 --arg options, but got 1\n\n`main` takes:\n  0  float[] x");
    folder.fails(1, &format!("{run} --arg f32:1 --arg f32:1"), "argument 1: it must be a buffer");
    folder.fails(
        1,
        &format!("{run} --arg null --arg f64:1"),
        "argument 2: it has 8 bytes, but must be a value of 4 bytes",
    );
    folder.fails(
        1,
        &format!("{run} --arg null --arg i32:1"),
        "given as i32, but its type is float",
    );
    folder.fails(
        1,
        &format!("{run} --arg buffer:f64[99999x99999] --arg f32:1"),
        "exceeds the limit",
    );
}

#[test]
fn bad_syntax_exits_with_2() {
    let folder = Folder::new();
    for (arg, message) in [
        ("u8:256", "not a number of type u8"),
        ("f32:1e60", "type f32"),
        ("float:1", "or a type"),
        ("sampler:cubic", "cubic"),
    ] {
        folder.fails(2, &format!("run saxpy.wgsl --global 4 --arg {arg}"), message);
    }
    folder.fails(2, "run saxpy.wgsl --global 1,2,3,4", "one to three");
    folder.fails(2, "compile saxpy.wgsl", "--output");
}

#[test]
fn a_bad_grid_is_explained() {
    let folder = Folder::new();
    let run = |grid: &str| format!("run saxpy.wgsl {}", SAXPY_ARGS.replace("--global 4", grid));
    folder.fails(
        1,
        &run("--global 5"),
        "--global 5 is not a whole number of groups of 4; try --global 8",
    );
    folder.fails(1, &run("--global 4 --local 2"), "declares groups of [4], not [2]");
    folder.fails(1, &run("--global 0"), "zero");
    folder.fails(1, &run("--global 65536,65536,2"), "limit of 4294967296 work-items");
}

#[test]
fn entry_points_are_listed() {
    let folder = Folder::new();
    folder.write(
        "a.wgsl",
        shader("@compute @workgroup_size(1) fn other() { out[0] = 2; }", "out[0] = 1;"),
    );
    let run = "run a.wgsl --global 1 --arg buffer:u32[1]";
    folder.fails(1, run, "pick one with --entry: `other`, `main`");
    folder.fails(1, &format!("{run} --entry x"), "no entry point `x`");
    assert_eq!(folder.succeeds(&format!("{run} --entry other")), "arg 0: 2\n");
    assert_eq!(folder.succeeds("compile a.wgsl --emit asm -o -").matches("// kernel").count(), 2);
}

#[test]
fn a_failure_writes_nothing_and_keeps_old_output() {
    let folder = Folder::new();
    folder.write("old", "kept");
    folder.write("bad.wgsl", shader("", "out[0] = missing;"));
    folder.fails(1, "compile bad.wgsl -o old", "bad.wgsl:4:10");
    folder.fails(
        1,
        &format!("run saxpy.wgsl {SAXPY_ARGS} --save 0=old --save 1=nowhere/b"),
        "does not exist",
    );
    folder.fails(1, &format!("run saxpy.wgsl {SAXPY_ARGS} --save 2=old"), "not a buffer");
    folder.fails(1, "compile saxpy.wgsl -o saxpy.wgsl", "overwrite the input");
    folder.write("endless.wgsl", shader("", "while out[0] == 0 { out[1]++; }"));
    folder.fails(
        1,
        "run endless.wgsl --global 1 --arg buffer:u32[2] --budget 1000 --save 0=old",
        "budget of 1000",
    );
    assert_eq!(folder.read("old"), b"kept");
}

#[test]
fn a_zebin_keeps_its_target() {
    let folder = Folder::new();
    folder.succeeds("compile saxpy.wgsl -o a.zebin");
    let run = format!("run a.zebin --target tgl {SAXPY_ARGS}");
    folder.fails(1, &run, "--target is tgl, but the zebin is for dg2");
    folder.succeeds("compile saxpy.wgsl --target TGL -o b.zebin");
    assert_eq!(folder.succeeds(&format!("run b.zebin {SAXPY_ARGS}")), SAXPY_OUTPUT);
    folder.write("cut.zebin", &folder.read("a.zebin")[..200]);
    folder.fails(1, "disasm cut.zebin", "cut.zebin: not a valid zebin");
}

#[test]
fn the_focus_example_keeps_the_middle_and_blurs_the_corners() {
    let folder = Folder::new();
    folder.write("focus.wgsl", include_str!("../../examples/focus.wgsl"));
    let board = image::GrayImage::from_fn(32, 32, |x, y| [(x + y) as u8 % 2 * 200].into());
    board.save(folder.path("board.png")).unwrap();
    folder.succeeds(
        "run focus.wgsl --global 32,32 --arg image:mipmapped:board.png \
         --arg sampler:linear,mip-linear --arg image:rgba8:32x32 --save 2=a.png",
    );
    let picture = image::open(folder.path("a.png")).unwrap().into_rgba8();
    assert_eq!([(16, 16), (17, 16), (0, 0)].map(|at| picture[at].0[0]), [0, 200, 100]);
}

#[test]
fn samplers_past_the_sixteenth_are_told_apart() {
    let folder = Folder::new();
    let samplers: String =
        (0..18).map(|n| format!("@group(2) @binding({n}) var s{n}: sampler;")).collect();
    let samples: String = (0..18)
        .map(|n| format!("out[{n}] = u32(textureSampleLevel(t, s{n}, vec2f(1.25), 0).x);"))
        .collect();
    let declarations = format!("@group(1) @binding(0) var t: texture_2d<f32>; {samplers}");
    folder.write("a.wgsl", shader(&declarations, &samples));
    folder.write("texels", [1f32, 2.0].map(f32::to_le_bytes).concat());
    let printed = folder.succeeds(&format!(
        "run a.wgsl --global 1 --arg buffer:u32[18] --arg image:r32f:2x1:texels {} \
         --arg sampler:repeat --save 0=out",
        "--arg sampler:clamp-to-edge ".repeat(17)
    ));
    let expected: Vec<u8> = [2u32; 17].into_iter().chain([1]).flat_map(u32::to_le_bytes).collect();
    assert_eq!((printed.as_str(), folder.read("out")), ("", expected));
}

#[test]
fn atomics_update_texels() {
    let folder = Folder::new();
    let counts = "@group(0) @binding(1) var counts: texture_storage_2d<r32uint, atomic>;";
    let body = "out[0] = 0; textureAtomicAdd(counts, vec2(id.x % 2, 0), id.x);";
    folder.write("a.wgsl", shader(counts, body));
    folder.succeeds("run a.wgsl --global 6 --arg buffer:u32[1] --arg image:r32ui:2x1 --save 1=out");
    assert_eq!(folder.read("out"), [6u32, 9].map(u32::to_le_bytes).concat());
}

#[test]
fn a_texel_serves_as_a_lock() {
    let folder = Folder::new();
    folder.write("lock.clif", include_str!("texel-lock.clif"));
    let out = folder.succeeds(
        "run lock.clif --global 5 --local 5 --arg buffer:u32[1] --arg image:r32ui:1x1 --budget 99999",
    );
    assert!(out.contains("arg 0: 5\n"), "{out}");
}

#[test]
fn a_write_outside_a_pointers_buffer_is_a_fault() {
    let folder = Folder::new();
    folder.write("fill.clif", include_str!("fill.clif"));
    assert_eq!(folder.succeeds("run fill.clif --global 2 --arg buffer:u32[2]"), "arg 0: 0 1\n");
    folder.fails(1, "run fill.clif --global 3 --arg buffer:u32[2]", "offset 8 of a buffer of 8");
    folder.fails(1, "run fill.clif --global 1 --arg null", "of a null pointer");
}

#[test]
fn a_closed_standard_error_is_no_panic() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
    let status = command.args(["info", "missing.wgsl"]).stderr(writer).status().unwrap();
    assert_eq!(status.code(), Some(1));
}

#[test]
fn with_no_gpu_auto_says_that_it_falls_back() {
    let folder = Folder::new();
    let (code, out, note) = folder.run(&format!("run saxpy.wgsl {SAXPY_ARGS} --device auto"));
    assert_eq!((code, out.as_str()), (Some(0), SAXPY_OUTPUT));
    assert_eq!(note, "note: running on the emulator: OpenCL reports no Intel GPU\n");
    folder.fails(1, &format!("run saxpy.wgsl {SAXPY_ARGS} --device gpu"), "no Intel GPU");
    folder.fails(1, &format!("run saxpy.wgsl {SAXPY_ARGS} --device gpu --stats s"), "--stats");
    folder.fails(1, "selftest", "--device emulator");
    let (code, devices, _) = folder.run("devices");
    assert!(code == Some(0) && devices.starts_with("emulator  dg2\n"), "{devices}");
}

#[test]
fn the_self_test_passes_on_the_emulator() {
    for target in genlift::Target::ALL {
        let (code, report, _) =
            Folder::new().run(&format!("selftest --device emulator --target {target}"));
        assert!(code == Some(0) && report.contains("ok      sample_gradient"), "{report}");
    }
}

#[test]
fn info_describes_sources_and_zebins() {
    let folder = Folder::new();
    let info = folder.succeeds("info saxpy.wgsl --simd 8");
    for part in ["float[] y", "at set 0, binding 1", "dg2, SIMD8", "4,1,1", " of 128", "0 bytes"] {
        assert!(info.contains(part), "{info}");
    }
    folder.succeeds("compile saxpy.wgsl --simd 8 -o a.zebin");
    assert_eq!(folder.succeeds("info a.zebin"), info);
    folder.fails(1, "info a.zebin --entry x", "no entry point `x`");
}

#[test]
fn a_dump_after_a_pass_compiles_again() {
    let folder = Folder::new();
    let (code, _, dump) = folder.run("compile saxpy.wgsl --dump-after split -o a.zebin");
    assert!(code == Some(0) && dump.starts_with("; after split\n"), "{dump}");
    folder.write("a.clif", dump);
    assert_eq!(folder.succeeds(&format!("run a.clif {SAXPY_ARGS}")), SAXPY_OUTPUT);
    folder.fails(2, "compile saxpy.wgsl --dump-after inlining -o a.zebin", "inline");
}

#[test]
fn a_missing_translator_is_answered_with_its_command() {
    let folder = Folder::new();
    folder.write("k.cl", "kernel void k() {}");
    folder.write("s.rgen.glsl", "");
    folder.fails(1, "info saxpy.wgsl -DN=1", "only for OpenCL C and GLSL");
    folder.fails(1, "compile k.cl -o out", "k.cl -o out.bc && llvm-spirv ");
    folder.fails(1, "info s.rgen.glsl", "-S rgen -o out.spv s.rgen.glsl");
}

#[test]
fn a_column_of_faces_is_a_cube_with_levels_of_its_own() {
    let folder = Folder::new();
    let column = image::GrayImage::from_fn(2, 12, |x, y| [(y / 2 * 40 + x * 20) as u8].into());
    column.save(folder.path("sky.png")).unwrap();
    let sky = "@group(0) @binding(1) var sky: texture_cube<f32>;
        @group(0) @binding(2) var s: sampler;";
    let down = "out[0] = u32(round(255 * textureSampleLevel(sky, s, vec3(0, -1, 0), 1).x));";
    folder.write("a.wgsl", shader(sky, down));
    let run =
        |image| format!("run a.wgsl --global 1 --arg buffer:u32[1] --arg {image} --arg sampler:");
    assert_eq!(folder.succeeds(&run("image:mipmapped:sky.png")), "arg 0: 130\n");

    folder.succeeds(&(run("image:mipmapped:sky.png") + " --save 1=a.png --save 1=chain.npy"));
    assert_eq!(image::open(folder.path("a.png")).unwrap().into_luma8(), column);
    assert_eq!(folder.succeeds(&run("image:rgba8:2x2x6/2:chain.npy")), "arg 0: 130\n");
    for (image, message) in [
        ("image:rgba8:2x2", "argument 1: its size must be WxWxN"),
        ("image:rgba8:2x2x6/3", "argument 1: cannot create the image"),
        ("image:rgba8ui:2x2x6", "argument 1: its format does not suit"),
        ("image:rgba32f:2x2x6:sky.png", "argument 1: the file holds u8"),
        ("image:rgba8:2x2x6:chain.npy", "argument 1: its texels take 96 bytes"),
        ("image:rgba8:1x1x6:sky.png", "argument 1: the file's shape is [12, 2, 4]"),
    ] {
        folder.fails(1, &run(image), message);
    }
}

#[test]
fn a_comparing_sampler_reads_layers_of_depths() {
    let folder = Folder::new();
    let shadows = "@group(0) @binding(1) var depths: texture_depth_2d_array;
        @group(0) @binding(2) var s: sampler_comparison;";
    let body = "out[id.x] = u32(textureSampleCompareLevel(depths, s, vec2(0.5), id.x, 0.5));";
    folder.write("a.wgsl", shader(shadows, body));
    let depths = [0.25f32, 0.75].map(f32::to_le_bytes).concat();
    folder.write(
        "d.npy",
        npy("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 1, 1), }", &depths),
    );
    let run =
        "run a.wgsl --global 2 --arg buffer:u32[2] --arg image:r32f:1x1x2:d.npy --arg sampler";
    assert_eq!(folder.succeeds(&format!("{run}:less")), "arg 0: 0 1\n");
    assert_eq!(folder.succeeds(&format!("{run}:greater")), "arg 0: 1 0\n");
}

#[cfg(target_os = "linux")]
#[test]
fn exec_passes_on_arguments_and_status_or_says_what_is_missing() {
    let (folder, own) = (Folder::new(), std::env::current_exe().unwrap());
    let exec = |libraries: &std::path::Path, program: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
        command.args("exec --virtual RPL --compiler igc --".split(' ')).args(program);
        let output = command.env("GENLIFT_LIBRARIES", libraries).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let fails = |libraries: &std::path::Path, message: &str| {
        let (code, printed) = exec(libraries, &["no such program"]);
        assert!(code == Some(1) && printed.contains(message), "{printed}");
    };
    // Cargo leaves the library beside the tests.
    let library = own.with_file_name("libgenlift_vgpu.so");
    fs::create_dir(folder.path("a b")).unwrap();
    fails(&folder.path("a b"), "libgenlift_vgpu.so is missing: `genlift install-libraries`");
    fs::copy(&library, folder.path("a b/libgenlift_vgpu.so")).unwrap();
    fails(&folder.path("a b"), "has a space");
    fs::copy(&library, folder.path("libgenlift_vgpu.so")).unwrap();
    fails(folder.0.path(), "cannot run no such program");
    let script = r#"echo "$GENLIFT_VIRTUAL $1" < /dev/dri/renderD128; exit 7"#;
    let ran = exec(folder.0.path(), &["sh", "-c", script, "sh", "-cl-std $x"]);
    assert_eq!(ran, (Some(7), "tgl -cl-std $x\n".into()));
}

#[cfg(target_os = "linux")]
#[test]
fn exec_ends_as_the_program_does_and_says_if_nothing_was_compiled() {
    use std::os::unix::process::ExitStatusExt;
    let exec = |flags: &[&str], script: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
        command.env("GENLIFT_LIBRARIES", std::env::current_exe().unwrap().with_file_name(""));
        let output =
            command.arg("exec").args(flags).args(["--", "sh", "-c", script]).output().unwrap();
        (output.status, String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let (status, printed) = exec(&[], r#"cd "${LD_LIBRARY_PATH%%:*}" && echo *; exit 7"#);
    assert_eq!(status.code(), Some(7));
    assert!(
        printed.starts_with("libigc.so.1 libigc.so.2\nnote: genlift was given nothing"),
        "{printed}"
    );
    assert_eq!(exec(&[], "kill -TERM $$").0.signal(), Some(15));
    let passed_on = exec(
        &[],
        "trap 'exit 9' TERM; sleep 1; kill -TERM $PPID; for _ in 1 2 3 4 5; do sleep 1; done",
    );
    assert_eq!(passed_on.0.code(), Some(9));
    assert!(exec(&["--compiler", "igc", "--no-fallback"], "").1.contains("contradicts"));
    assert!(
        exec(&["--report", "no such folder/a"], "").1.contains("cannot write no such folder/a")
    );
}
