//! Recorded commands, and their events.

use std::sync::mpsc;
use std::thread;

use genlift::Options;
use genlift::runtime::{Arg, Device, Error, Grid, Kernel};

use crate::{emulator, open, shaders, wgsl};

fn adder(device: &Device) -> Kernel {
    let source = "
        @group(0) @binding(0) var<storage, read_write> sums: array<u32>;
        var<immediate> step: u32;
        @compute @workgroup_size(2) fn add(@builtin(global_invocation_id) id: vec3u) { sums[id.x] += step; }";
    wgsl(device, source, Options::new()).kernel("add").unwrap()
}

#[test]
fn commands_run_in_order_and_again() -> Result<(), Error> {
    let device = open();
    let (add, [sums, copy]) =
        (adder(&device), [(); 2].map(|()| device.zeroed_buffer::<u32>(6).unwrap()));
    let mut commands = device.commands();
    commands
        .fill(&sums.view(1..3)?, 7)?
        .write(&sums.view(3..4)?, &[100])?
        .dispatch(&add, &Grid::groups([3]), &[sums.arg(), Arg::value(1u32)])?
        .copy(&sums.view(..5)?, &copy.view(1..)?)?
        .copy(&sums.view(..0)?, &copy.view(..0)?)?;
    assert_eq!(copy.read()?, [0; 6]);
    let [first, second] = [(); 2].map(|()| commands.timed().submit());
    assert_eq!(copy.read()?, [0, 2, 8, 8, 101, 2]);
    while !second.is_done() {
        thread::yield_now();
    }
    let [first, second] = [first.wait()?, second.wait()?].map(|it| it.timestamps.unwrap());
    assert!(first.start < first.end && first.start < second.start && second.start < second.end);

    let triples = copy.cast::<[u32; 3]>()?;
    device.commands().fill(&triples, [1, 2, 3])?.submit().wait()?;
    assert_eq!(copy.read()?, [1, 2, 3, 1, 2, 3]);
    device.commands().submit().wait().map(drop)
}

#[test]
fn an_indirect_dispatch_takes_counts_that_a_kernel_wrote() -> Result<(), Error> {
    let device = open();
    let (add, sums, counts) =
        (adder(&device), device.zeroed_buffer::<u32>(8)?, device.buffer(&[0u32, 0, 1, 1, 0])?);
    let (mut commands, ten) = (device.commands(), [sums.arg(), Arg::value(10u32)]);
    commands
        .dispatch(&add, &Grid::groups([1]), &[counts.arg(), Arg::value(3u32)])?
        .dispatch_indirect(&add, &counts.view(1..)?, &ten)?
        .dispatch(&add, &Grid::groups([4, 0]), &ten)?
        .dispatch_indirect(&add, &counts.view(2..)?, &ten)?
        .submit();
    // This one could start at once, but must wait its turn.
    device.commands().fill(&sums.view(..1)?, 5)?.submit();
    assert_eq!(sums.read()?, [5, 10, 10, 10, 10, 10, 0, 0]);
    counts.write(&[u32::MAX; 5])?;
    let too_many = device.commands().dispatch_indirect(&add, &counts, &ten)?.submit().wait();
    assert!(matches!(too_many, Err(Error::Dispatch(_))));
    Ok(())
}

#[test]
fn what_is_dropped_in_use_stays_alive() -> Result<(), Error> {
    let device = open();
    let (mut commands, kept) = (device.commands(), device.zeroed_buffer::<u32>(2)?);
    let passing = device.buffer(&[1u32, 2])?;
    commands
        .dispatch(&adder(&device), &Grid::groups([1]), &[passing.arg(), Arg::value(4u32)])?
        .copy(&passing, &kept)?;
    drop(passing);
    let _in_its_place = device.buffer(&[9u32, 9])?;
    drop((commands.submit(), commands, device));
    assert_eq!(kept.read()?, [5, 6]);
    Ok(())
}

#[test]
fn submitting_does_not_wait() -> Result<(), Error> {
    let device = emulator();
    let (add, sums) = (adder(&device), device.zeroed_buffer::<u32>(2)?);
    let (mut commands, args) = (device.commands(), [sums.arg(), Arg::value(1u32)]);
    commands.dispatch(&add, &Grid::groups([1]), &args)?;
    let ((is_held, held), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    thread::scope(|scope| {
        // The emulator is busy for as long as this callback lasts.
        let hold = move |_| _ = (is_held.send(()), released.recv());
        scope.spawn(|| add.dispatch_with(&Grid::groups([1]), &args, hold).unwrap());
        held.recv().unwrap();
        let event = commands.submit();
        assert!(!event.is_done());
        drop(release);
        event.wait()
    })?;
    assert_eq!(sums.read()?, [2, 2]);
    Ok(())
}

#[test]
fn eight_threads_share_a_device() {
    let device = open();
    let (add, arena) = (adder(&device), device.zeroed_buffer::<u32>(8 * 32).unwrap());
    let work = |step: u32| -> Result<(), Error> {
        let (own, counts) =
            (arena.view(step as usize * 32..)?.view(..4)?, device.buffer(&[2, 1, 1])?);
        let (args, grid) = ([own.arg(), Arg::value(step)], Grid::groups([2]));
        for round in 1..=10 {
            device.commands().dispatch(&add, &grid, &args)?.timed().submit();
            device.commands().dispatch_indirect(&add, &counts, &args)?.submit();
            add.dispatch(&grid, &args)?;
            assert_eq!(own.read()?, [3 * round * step; 4]);
        }
        Ok(())
    };
    thread::scope(|scope| (0..8).for_each(|step| drop(scope.spawn(move || work(step).unwrap()))));
}

#[test]
fn a_fault_reaches_its_event_or_else_the_next_read() -> Result<(), Error> {
    let device = emulator();
    let (spin, out) = (
        device.program(&shaders(), Options::new()).kernel("spin")?,
        device.zeroed_buffer::<u32>(4)?,
    );
    let mut commands = device.commands();
    commands.dispatch(&spin, &Grid::groups([1]), &[out.arg()])?.fill(&out, 1)?;
    assert!(matches!(commands.submit().wait(), Err(Error::Fault(_))));
    assert_eq!(out.read()?[0], 0);
    commands.submit();
    assert!(matches!(out.read(), Err(Error::Fault(_))));
    commands.submit();
    assert!(matches!(device.wait(), Err(Error::Fault(_))));
    device.wait()
}

#[test]
fn misuse_is_refused_as_it_is_recorded() -> Result<(), Error> {
    let (device, other) = (open(), open());
    let (own, foreign) = (device.buffer(&[1u32; 4])?, other.buffer(&[1u32; 4])?);
    let (mut commands, args) = (device.commands(), [own.arg(), Arg::value(1u32)]);
    assert!(matches!(commands.copy(&own, &foreign), Err(Error::WrongDevice)));
    assert!(matches!(commands.fill(&foreign, 0), Err(Error::WrongDevice)));
    assert!(matches!(
        commands.dispatch(&adder(&other), &Grid::groups([1]), &args),
        Err(Error::WrongDevice)
    ));
    assert!(matches!(
        commands.dispatch_indirect(&adder(&device), &foreign, &args),
        Err(Error::WrongDevice)
    ));
    assert!(matches!(
        commands.dispatch_indirect(&adder(&device), &own.view(2..)?, &args),
        Err(Error::OutOfRange { .. })
    ));
    assert!(matches!(commands.copy(&own.view(..2)?, &own.view(1..3)?), Err(Error::Overlap { .. })));
    assert!(matches!(commands.copy(&own.view(..1)?, &own.view(2..)?), Err(Error::Memory(_))));
    assert!(matches!(commands.write(&own, &[1]), Err(Error::Memory(_))));
    commands.submit().wait()?;
    assert_eq!(own.read()?, [1; 4]);
    Ok(())
}
