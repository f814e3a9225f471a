//! Programs that check their own results.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Machine;
use crate::clients;
use crate::driver::{self, expect};
use crate::outside::{Result, tools, workloads};

const SOURCE: &str = include_str!("features.c");

pub const FEATURES: [&str; 10] = [
    "buffers",
    "shared_memory",
    "images",
    "private_and_local_memory",
    "calls",
    "host_rounding",
    "events",
    "printing",
    "threads",
    "linking",
];

/// A feature whose call must fail, and parts of what must be printed.
pub type Fault = (&'static str, &'static [&'static str]);

pub const FAULTS: [Fault; 2] = [
    ("stray_pointer", &["kernel `stray`", "work-item (77, 0, 0)", "unmapped address", "send"]),
    ("endless_loop", &["kernel `spin`", "budget of 100000 instructions"]),
];

pub fn features_program() -> Result<PathBuf> {
    tools::cached("cc", ("features", "exe"), SOURCE, |work| {
        std::fs::write(work.join("in.c"), SOURCE)?;
        let arguments = ["in.c", "-o", "out", "-lOpenCL", "-lpthread", "-lm"];
        tools::run(Command::new("cc").current_dir(work).args(arguments)).map(drop)
    })
}

pub fn feature(machine: Machine, name: &str) -> Result {
    let printed = machine.run(features_program()?, &[name])?;
    expect(&printed, if name == "printing" { "item 200\n" } else { "" })
}

pub fn fault(machine: Machine, (name, parts): Fault) -> Result {
    let work = tempfile::tempdir()?;
    let mut command = machine.command(features_program()?, &["--budget", "100000"], work.path())?;
    let printed = tools::run(command.arg(name))?;
    parts.iter().try_for_each(|part| expect(&printed, part))
}

pub fn selftest(machine: Machine) -> Result {
    machine.run(env!("CARGO_BIN_EXE_genlift"), &["selftest", "--device", "gpu"]).map(drop)
}

/// The runtime's own tests, through its OpenCL back end.
pub fn runtime(machine: Machine) -> Result {
    let (root, work) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir()?);
    let build = "test --workspace --test runtime --no-run --color never".split(' ');
    let built = tools::run(Command::new(env!("CARGO")).current_dir(root).args(build))?;
    let (_, path) = built.trim_end().rsplit_once(" (").ok_or("Cargo names no executable")?;
    let mut command = machine.command(root.join(path.trim_end_matches(')')), &[], work.path())?;
    tools::run(command.env("GENLIFT_TEST_GPU", "1")).map(drop)
}

pub fn client(machine: Machine, name: &str) -> Result {
    let work = tempfile::tempdir()?;
    tools::run(machine.command(env::current_exe()?, &[], work.path())?.env(clients::CHILD, name))?;
    if name == "vello" {
        clients::compare_picture(&std::fs::read(work.path().join("out"))?)
    } else {
        Ok(())
    }
}

pub fn level_zero(machine: Machine) -> Result {
    let work = tempfile::tempdir()?;
    let mut command = machine.command(env::current_exe()?, &[], work.path())?;
    tools::run(command.env(driver::CHILD, "example-values").arg(machine.target.name())).map(drop)
}

pub fn hashcat(machine: Machine) -> Result {
    let work = tempfile::tempdir()?;
    let mut command = machine.command("hashcat", &[], work.path())?;
    workloads::hashcat(&mut command, work.path())?;
    expect(&tools::run(&mut command)?, &format!("{}:abc", workloads::MD5))
}

pub fn ffmpeg(machine: Machine) -> Result {
    use workloads::FRAME_SIDE;
    // The twins continue the frame's edges, and round, in different ways.
    const BORDER: usize = 2;
    const TOLERANCE: u8 = 1;
    let work = tempfile::tempdir()?;
    let frame = |mut command: Command, filter| -> Result<Vec<u8>> {
        workloads::ffmpeg(command.current_dir(&work), filter);
        tools::run(&mut command)?;
        Ok(std::fs::read(work.path().join("out"))?)
    };
    let inside = || BORDER..FRAME_SIDE - BORDER;
    for (filter, twin) in workloads::FILTERS {
        let found = frame(machine.command("ffmpeg", &[], work.path())?, filter)?;
        let expected = frame(Command::new("ffmpeg"), twin)?;
        let places = inside().flat_map(|y| inside().map(move |x| y * FRAME_SIDE + x));
        if let wrong @ 1.. =
            places.filter(|&at| found[at].abs_diff(expected[at]) > TOLERANCE).count()
        {
            return Err(format!("after {filter}, {wrong} pixels differ").into());
        }
    }
    Ok(())
}

pub fn dpnp(machine: Machine, backend: &str) -> Result {
    let work = tempfile::tempdir()?;
    let mut command = machine.command(workloads::python()?, &[], work.path())?;
    workloads::dpnp(&mut command, machine.stack, backend)?;
    expect(&tools::run(&mut command)?, &format!("on {backend}"))
}

pub fn clblast(machine: Machine) -> Result {
    let work = tempfile::tempdir()?;
    // It passes where nothing executes, since its reference then reads back nothing too. So its
    // control runs kernels that leave out the products.
    const NO_PRODUCTS: &str = "-DUSE_CL_MAD=1 -Dmad(a,b,c)=(c)";
    let running = Machine { executes: true, ..machine };
    let mut command = running.command("clblast_test_xgemm", &[], work.path())?;
    command.envs((!machine.executes).then_some(("CLBLAST_BUILD_OPTIONS", NO_PRODUCTS)));
    let output = command.arg("-q").output()?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    let counts = |verdict: &str| -> Vec<u32> {
        let lines = printed.lines().filter(|line| line.contains(verdict));
        lines.filter_map(|line| line.split_whitespace().find_map(|it| it.parse().ok())).collect()
    };
    let [passed, failed] =
        ["test(s) passed", "test(s) failed"].map(|it| counts(it).iter().sum::<u32>());
    match (passed, failed) {
        (1.., 0) if output.status.success() => Ok(()),
        (_, 0) => Err(printed.into()),
        _ => Err(format!("{failed} of CLBlast's tests fail").into()),
    }
}
