//! The runtime, as a program that embeds it uses it.

#![allow(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod binding;
mod cache;
mod queue;
mod views;

use std::sync::{Arc, Mutex};
use std::thread;

use genlift::runtime::{
    Arg, Buffer, Cache, Commands, Device, Error, Event, Grid, Image, Kernel, Program,
};
use genlift::{Compiler, Module, Options, ParameterKind, Pass, Specialization};

const SHADERS: &str = "
    @group(1) @binding(3) var<storage, read_write> out: array<u32>;
    override step = 1u;
    @compute @workgroup_size(2) fn count(@builtin(global_invocation_id) id: vec3u) {
        out[id.x] = id.x * step;
    }
    @compute @workgroup_size(1) fn clear() { out[0] = 0; }
    @compute @workgroup_size(1) fn spin() { while out[0] == 0 { out[1]++; } }";

fn shaders() -> Module {
    Module::from_wgsl(SHADERS, "shaders.wgsl").unwrap()
}

fn emulator() -> Device {
    Device::builder().budget(10_000).emulator()
}

/// `GENLIFT_TEST_GPU` has the tests run on a GPU.
fn open() -> Device {
    match std::env::var_os("GENLIFT_TEST_GPU") {
        Some(_) => Device::builder().gpu().unwrap(),
        None => emulator(),
    }
}

/// The options, and the names of the kernels that are compiled with them.
fn logged() -> (Options, Arc<Mutex<Vec<String>>>) {
    let compiled = Arc::new(Mutex::new(Vec::new()));
    let log = compiled.clone();
    let options = Options::new().observer(move |pass, kernel| {
        log.lock().unwrap().extend((pass == Pass::Split).then(|| kernel.name.clone()));
    });
    (options, compiled)
}

fn wgsl(device: &Device, source: &str, options: Options) -> Program {
    device.program(&Module::from_wgsl(source, "test.wgsl").unwrap(), options)
}

fn counted(kernel: &Kernel, device: &Device) -> Vec<u32> {
    let out = device.zeroed_buffer(4).unwrap();
    kernel.dispatch(&Grid::new([4]), &[out.arg()]).unwrap();
    out.read().unwrap()
}

#[test]
fn everything_can_be_shared_between_threads() {
    fn is_shared<T: Send + Sync + 'static>() {}
    is_shared::<(Compiler, Module, Device, Program, Kernel, Buffer<f32>, Image, Error)>();
    fn survives_unwinding<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    survives_unwinding::<(Error, Grid)>();
    is_shared::<(Arg<'static>, Cache, Commands, Event)>();
}

#[test]
fn each_entry_point_is_compiled_on_demand_and_once() {
    let ((options, compiled), device) = (logged(), open());
    let program = device.program(&shaders(), options.threads(2));
    assert!(compiled.lock().unwrap().is_empty());
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(counted(&program.kernel("count").unwrap(), &device), [0, 1, 2, 3])
            });
        }
    });
    assert_eq!(*compiled.lock().unwrap(), ["count"]);
    program.compile_all().unwrap();
    program.clone().kernel("spin").unwrap();
    compiled.lock().unwrap().sort();
    assert_eq!(*compiled.lock().unwrap(), ["clear", "count", "spin"]);
}

#[test]
fn kernels_are_compiled_ahead_without_being_asked_for() {
    let ((options, compiled), device) = (logged(), open());
    let program = device.program(&shaders(), options);
    assert!(!program.is_compiled("count"));
    program.compile_ahead();
    while !program.entry_points().iter().all(|name| program.is_compiled(name)) {
        thread::yield_now();
    }
    assert_eq!(counted(&program.kernel("count").unwrap(), &device), [0, 1, 2, 3]);
    assert_eq!(compiled.lock().unwrap().len(), 3);
}

#[test]
fn the_output_does_not_depend_on_the_threads() {
    let compile = |threads| Compiler::new(Options::new().threads(threads)).compile(&shaders());
    assert_eq!(compile(1).unwrap(), compile(3).unwrap());
}

#[test]
fn the_first_kernel_that_fails_is_named_however_late_it_does() {
    let source = "
;! kernel in_the_back_end
;! param value size=2049
function %in_the_back_end() {
block0:
    return
}
;! kernel in_a_pass
;! param storage binding=0
function %in_a_pass() {
    fn0 = %atomic_add_storage0(i32, i64) -> i64
block0:
    v0 = iconst.i32 0
    v1 = iconst.i64 1
    v2 = call fn0(v0, v1)
    return
}";
    let module = Module::from_clif(source).unwrap();
    for threads in [1, 2] {
        let options = Options::new().target(genlift::Target::Tgl).threads(threads);
        let error = Compiler::new(options).compile(&module).unwrap_err().to_string();
        assert!(error.contains("in_the_back_end"), "{error}");
    }
}

#[test]
fn specializations_live_side_by_side() {
    let device = open();
    let program = device.program(&shaders(), Options::new());
    let by_five = program.specialize(Specialization::new().set("step", 5)).unwrap();
    assert_eq!(counted(&by_five.kernel("count").unwrap(), &device), [0, 5, 10, 15]);
    assert_eq!(counted(&program.kernel("count").unwrap(), &device), [0, 1, 2, 3]);
    let wrong = program.specialize(Specialization::new().set("stride", 5)).unwrap().kernel("count");
    assert!(matches!(wrong, Err(Error::Compile(genlift::Error::UnknownConstant { .. }))));
}

#[test]
fn a_kernel_describes_itself_and_loads_again() {
    let device = open();
    let kernel = device.program(&shaders(), Options::new().simd(32)).kernel("count").unwrap();
    let (info, out) = (kernel.info(), &kernel.info().parameters[0]);
    assert_eq!((info.simd, info.local_size), (32, Some([2, 1, 1])));
    assert_eq!((&*out.name, out.kind, out.binding), ("out", ParameterKind::Buffer, Some((1, 3))));
    let loaded = device.load(kernel.zebin()).unwrap();
    assert_eq!(counted(&loaded.kernel("count").unwrap(), &device), [0, 1, 2, 3]);
    assert!(matches!(loaded.specialize(Specialization::new()), Err(Error::Unsupported(_))));
    assert!(matches!(device.load(b"text"), Err(Error::Compile(genlift::Error::Zebin(_)))));
}

#[test]
fn kernels_share_program_scope_variables() {
    let kernel = |name| {
        format!(
            ";! kernel {name}
            ;! param global
            ;! inputs arg0 global_data
            function %{name}(i64, i64) {{
            block0(v0: i64, v1: i64):
                v2 = iconst.i32 1
                v3 = atomic_rmw.i32 add v1, v2
                store aligned v3, v0
                return
            }}\n"
        )
    };
    let text = format!(";! global_data 07000000\n{}{}", kernel("first"), kernel("second"));
    let device = open();
    let program = device.program(&Module::from_clif(&text).unwrap(), Options::new());
    let out = device.zeroed_buffer::<u32>(1).unwrap();
    for (name, expected) in [("first", 7), ("second", 8), ("first", 9)] {
        program.kernel(name).unwrap().dispatch(&Grid::new([1]), &[out.arg()]).unwrap();
        assert_eq!(out.read().unwrap(), [expected]);
    }
}

#[test]
fn each_mistake_has_its_own_error() {
    let device = open();
    let program = device.program(&shaders(), Options::new());
    let (count, out) = (program.kernel("count").unwrap(), device.buffer(&[0u32; 4]).unwrap());
    let foreign = open().buffer(&[0u32; 4]).unwrap();
    let fail = |grid, args: &[Arg]| count.dispatch(&grid, args).unwrap_err();
    let four = || Grid::new([4]);

    assert!(matches!(fail(four(), &[]), Error::ArgumentCount { expected: 1, given: 0, .. }));
    assert!(matches!(fail(four(), &[Arg::value(1u32)]), Error::Argument { index: 0, .. }));
    assert!(fail(four(), &[foreign.arg()]).to_string().contains("another device"));
    assert!(
        matches!(fail(Grid::new([3]), &[out.arg()]), Error::PartialGroup { next, .. } if next == [4])
    );
    for grid in [Grid::new([]), Grid::new([2, 1, 1, 1]), four().local([4]), four().offset([!0])] {
        assert!(matches!(fail(grid, &[out.arg()]), Error::Dispatch(_)));
    }
    assert!(matches!(out.write(&[1]), Err(Error::Memory(_))));
    assert!(matches!(device.zeroed_buffer::<u64>(usize::MAX), Err(Error::Memory(_))));
    assert!(matches!(
        program.kernel("x"),
        Err(Error::Compile(genlift::Error::UnknownEntryPoint { .. }))
    ));
    assert_eq!(counted(&count, &device), [0, 1, 2, 3]);
}

#[test]
fn the_emulator_goes_on_after_a_fault() {
    let device = emulator();
    let program = device.program(&shaders(), Options::new());
    let (count, out) = (program.kernel("count").unwrap(), device.buffer(&[0u32; 4]).unwrap());
    let endless = program.kernel("spin").unwrap().dispatch(&Grid::new([1]), &[out.arg()]);
    assert!(matches!(endless, Err(Error::Fault(_))));
    assert_eq!(counted(&count, &device), [0, 1, 2, 3]);
}

#[test]
fn the_emulator_reports_its_progress() {
    let device = emulator();
    let count = device.program(&shaders(), Options::new()).kernel("count").unwrap();
    let mut seen = Vec::new();
    count.dispatch_with(&Grid::new([6]), &[Arg::null()], |done| seen.push(done)).unwrap();
    assert_eq!(seen, [2, 4, 6]);
}
