//! Views, addresses, and memory that is bound twice.

use genlift::runtime::{Arg, Error, Grid};
use genlift::{Compiler, Module, Options};

use crate::{logged, open, wgsl};

#[test]
fn a_view_has_its_own_bounds_and_type() -> Result<(), Error> {
    let source = "
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) own: u32) { out[own] = arrayLength(&out); }";
    let device = open();
    let (kernel, arena) =
        (wgsl(&device, source, Options::new()).kernel("main")?, device.zeroed_buffer::<u8>(256)?);
    let run = |arg: Arg| kernel.dispatch(&Grid::groups([1]), &[arg]);
    let words = arena.cast::<u32>()?;
    run(words.view(32..35)?.arg())?;
    run(words.view(..0)?.arg())?;
    arena.view(144..=145)?.write(&[1, 1])?;
    assert_eq!(words.view(31..37)?.read()?, [0, 3, 3, 3, 0, 257]);
    assert_eq!(words.view(..8)?.read()?, [0; 8]);

    assert!(matches!(words.view(1..65), Err(Error::OutOfRange { start: 1, end: 65, len: 64, .. })));
    assert!(matches!(words.view(65..), Err(Error::OutOfRange { .. })));
    assert!(matches!(words.view(..=usize::MAX), Err(Error::OutOfRange { .. })));
    assert!(matches!(
        arena.view(2..6)?.cast::<u32>(),
        Err(Error::Misaligned { what: "offset", .. })
    ));
    assert!(matches!(arena.view(4..6)?.cast::<u32>(), Err(Error::Misaligned { what: "size", .. })));
    assert!(matches!(
        run(words.view(1..)?.arg()),
        Err(Error::Misaligned { bytes: 4, multiple: 128, .. })
    ));
    Ok(())
}

#[test]
fn memory_that_only_an_address_leads_to_is_there() -> Result<(), Error> {
    let text = "
        ;! kernel chase
        ;! param global
        ;! param value size=8
        ;! inputs arg0 arg1
        function %chase(i64, i64) {
        block0(v0: i64, v1: i64):
            v2 = load.i64 aligned v1
            v3 = load.i32 aligned v2
            store aligned v3, v0
            return
        }";
    let device = open();
    let chase = device.program(&Module::from_clif(text)?, Options::new()).kernel("chase")?;
    let (out, numbers) = (device.zeroed_buffer::<u32>(1)?, device.buffer(&[5u32, 6, 7])?);
    let table = device.buffer(&[0, numbers.view(2..)?.address()])?;
    let mut commands = device.commands();
    commands.dispatch(&chase, &Grid::new([1]), &[out.arg(), Arg::value(table.address() + 8)])?;
    drop((numbers, table));
    let _in_their_place = [device.buffer(&[0u32; 3])?, device.buffer(&[0u32; 4])?];
    commands.submit();
    assert_eq!(out.read()?, [7]);

    // Commands inherit no dropped buffer from earlier ones, so its address is soon another's.
    let mut addresses = std::collections::HashSet::new();
    for _ in 0..100 {
        let (mut next, own) = (device.commands(), device.zeroed_buffer::<u64>(1)?);
        addresses.insert(own.address());
        next.dispatch(&chase, &Grid::new([1]), &[out.arg(), Arg::value(own.address())])?;
        commands = next;
    }
    assert!(!device.is_emulator() || addresses.len() < 10, "{commands:?}");
    assert!(matches!(
        chase.dispatch(&Grid::groups([1]), &[out.arg(), Arg::value(0u64)]),
        Err(Error::Dispatch(_))
    ));
    Ok(())
}

const TWICE: &str = "
    @group(0) @binding(0) var<storage, read_write> a: array<u32>;
    @group(0) @binding(1) var<storage, read_write> b: array<u32>;
    @group(0) @binding(2) var<uniform> fixed: u32;
    @group(0) @binding(3) var<storage, read_write> c: array<u32>;
    @compute @workgroup_size(1) fn reread() { a[0] = 1; b[0] = 2; a[1] = a[0]; }
    @compute @workgroup_size(1) fn looping() { for (var i = 0u; i < b[1]; i++) { a[0] = b[0] + 1; } }
    @compute @workgroup_size(1) fn elementwise() { b[0] = a[0] + 1; }
    @compute @workgroup_size(1) fn early() { let old = fixed; a[0] = 9; if a[2] == 0 { a[1] = old; } }
    @compute @workgroup_size(1) fn late() { a[0] = 1; a[1] = fixed; }
    @compute @workgroup_size(1) fn reading() { for (var i = 0u; i < a[2]; i++) { c[i] = a[i] + b[i]; } }";

#[test]
fn memory_that_is_bound_twice_takes_an_aliased_form() -> Result<(), Error> {
    let ((options, compiled), device) = (logged(), open());
    let (program, arena) = (wgsl(&device, TWICE, options), device.zeroed_buffer::<u32>(64)?);
    let run = |name, second| {
        let (a, b) = (arena.view(..34)?, arena.view(second..)?);
        let args = [a.arg().named("a"), b.arg().named("b")];
        program.kernel(name)?.dispatch(&Grid::groups([1]), &args)?;
        arena.view(..2)?.read()
    };
    assert_eq!(run("reread", 64)?, [1, 1]);
    assert_eq!(*compiled.lock().unwrap(), ["reread"]);
    assert_eq!(
        [run("reread", 0)?, run("reread", 32)?, run("reread", 0)?],
        [[2, 2], [1, 1], [2, 2]]
    );
    assert_eq!([run("looping", 0)?, run("elementwise", 0)?], [[4, 2], [5, 2]]);
    assert_eq!(
        *compiled.lock().unwrap(),
        ["reread", "reread", "looping", "looping", "elementwise"]
    );
    Ok(())
}

#[test]
fn an_overlap_that_cannot_be_allowed_for_is_refused() -> Result<(), Error> {
    let device = open();
    let (both, other) = (device.buffer(&[0u32, 0, 1])?, device.buffer(&[0u32])?);
    let stored = |name, options| {
        let program = device.load(wgsl(&device, TWICE, options).kernel(name)?.zebin())?;
        program
            .kernel(name)?
            .dispatch(&Grid::groups([1]), &[both.arg(), both.arg(), Arg::null(), other.arg()])?;
        both.view(..2)?.read()
    };
    assert!(matches!(
        stored("reread", Options::new()),
        Err(Error::Overlap { first: 0, second: 1, .. })
    ));
    assert_eq!(stored("reread", Options::new().distinct_resources(false))?, [2, 2]);
    assert_eq!(stored("elementwise", Options::new())?, [3, 2]);
    stored("reading", Options::new())?;
    assert_eq!(other.read()?, [6]);

    let lowered =
        Module::from_wgsl(TWICE, "twice.wgsl")?.lower(Some("reread"), &Default::default())?;
    let emitted = Module::from_clif(&Compiler::default().legalize(lowered)?.to_string())?;
    let kernel = device.program(&emitted, Options::new()).kernel("reread")?;
    let args = [both.arg().named("a"), both.arg().named("b")];
    assert!(matches!(kernel.dispatch(&Grid::groups([1]), &args), Err(Error::Overlap { .. })));
    Ok(())
}

#[test]
fn a_uniform_buffer_changes_with_the_memory_that_it_shares() -> Result<(), Error> {
    let device = open();
    for (name, expected) in [("early", [9, 5, 0]), ("late", [1, 1, 0])] {
        let (kernel, both) =
            (wgsl(&device, TWICE, Options::new()).kernel(name)?, device.buffer(&[5u32, 0, 0])?);
        kernel.dispatch(&Grid::groups([1]), &[both.arg().named("a"), both.arg().named("fixed")])?;
        assert_eq!(both.read()?, expected);
    }
    Ok(())
}
