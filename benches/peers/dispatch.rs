//! What a dispatch costs the host, through the runtime and through OpenCL's own calls.
//!
//! On Battlemage the driver writes to a ring, which another thread emulates. The wait for that is not timed.
#![expect(unsafe_code, reason = "OpenCL's calls take raw pointers")]

use std::env;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use genlift::runtime::{Arg, Device, Grid};
use genlift::{Module, Options};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_GPU, get_all_devices};
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;

use crate::outside::stack::Stack;
use crate::outside::{Result, tools};
use crate::summary::{Goal, Summary};

pub const FLAG: &str = "--dispatch-child";
/// Dispatches in a submission.
const BATCHES: [usize; 3] = [64, 8, 1];
const ROUNDS: usize = 301;

/// The time to submit, and then to collect the event of what is done.
fn time<T>(
    submit: impl FnOnce() -> Result<T>,
    is_done: impl Fn(&T) -> bool,
    collect: impl FnOnce(T) -> Result,
) -> Result<Duration> {
    let start = Instant::now();
    let (event, submitting) = (submit()?, start.elapsed());
    while !is_done(&event) {
        std::thread::yield_now();
    }
    let start = Instant::now();
    collect(event).map(|()| submitting + start.elapsed())
}

/// Prints for each size of batch the median microseconds that a dispatch took, raw and then ours.
pub fn child_main() -> Result {
    let device = Device::builder().gpu()?;
    let module = Module::from_wgsl(include_str!("../../examples/saxpy.wgsl"), "saxpy.wgsl")?;
    let kernel = device.program(&module, Options::new()).kernel("main")?;
    let (x, y) = (device.zeroed_buffer::<f32>(1024)?, device.zeroed_buffer::<f32>(1024)?);
    let ours = |batch: usize| {
        let mut commands = device.commands();
        for _ in 0..batch {
            commands.dispatch(
                &kernel,
                &Grid::groups([1]),
                &[x.arg(), y.arg(), Arg::value(2f32)],
            )?;
        }
        Ok(commands.submit())
    };

    let context = Context::from_device(&get_all_devices(CL_DEVICE_TYPE_GPU)?[0].into())?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_binary(&context, &[kernel.zebin()], "")?;
    let (object, cl) =
        (Kernel::create(&program, "main")?, cl3::load_library().as_ref().map_err(|_| "no OpenCL")?);
    // SAFETY: no host memory is named.
    let [x, y] = [(); 2]
        .map(|()| unsafe { Buffer::<f32>::create(&context, CL_MEM_READ_WRITE, 1024, null_mut()) });
    let (x, y) = (x?, y?);
    let raw = |batch: usize| -> Result<_> {
        let mut last = null_mut();
        for left in (0..batch).rev() {
            // SAFETY: these are the kernel's parameters.
            unsafe {
                object
                    .set_arg(0, &x.get())
                    .and(object.set_arg(1, &y.get()))
                    .and(object.set_arg(2, &2f32))
            }?;
            let event = if left == 0 { &raw mut last } else { null_mut() };
            match cl.clEnqueueNDRangeKernel(
                queue.get(),
                object.get(),
                1,
                null(),
                &4,
                &4,
                0,
                null(),
                event,
            ) {
                Some(0) => {}
                status => return Err(format!("the driver says {status:?}").into()),
            }
        }
        queue.flush()?;
        Ok(Event::new(last))
    };

    for batch in BATCHES {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            let is_done = |event: &Event| {
                !event.command_execution_status().is_ok_and(|it| it.0 > CL_COMPLETE)
            };
            times[0].push(time(|| raw(batch), is_done, |event| Ok(event.wait()?))?);
            times[1].push(time(
                || ours(batch),
                |event| event.is_done(),
                |event| Ok(event.wait().map(drop)?),
            )?);
        }
        let [raw, ours] = times.map(|mut times| {
            1e6 * times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() / batch as f64
        });
        println!("{raw} {ours}");
    }
    Ok(())
}

pub fn report(summary: &mut Summary) -> Result {
    let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
    command.args(["exec", "--virtual", "bmg", "--compiler", "igc", "--"]);
    command.arg(Stack::Current.launcher()?).arg(env::current_exe()?).arg(FLAG);
    let printed =
        tools::run(command.env("GENLIFT_LIBRARIES", env::current_exe()?.with_file_name("")))?;
    let times = printed.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>();
    println!("\n| Dispatches in a submission | OpenCL, µs each | genlift |\n|---|---|---|");
    for (batch, &[raw, ours]) in BATCHES.iter().zip(times.map_err(|_| printed)?.as_chunks().0) {
        println!("| {batch} | {raw:.2} | {ours:.2} |");
        let measure = format!("The host's cost of a dispatch, {batch} in a submission");
        summary.add(&measure, Some(ours / raw), Goal::AtMost(1.2));
    }
    Ok(())
}
