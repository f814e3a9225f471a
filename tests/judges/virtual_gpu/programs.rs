//! Programs that check their own results.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Machine;
use crate::driver::{self, expect};
use crate::outside::{Result, tools};

const SOURCE: &str = include_str!("features.c");

pub const FEATURES: [&str; 9] = [
    "buffers",
    "shared_memory",
    "images",
    "private_and_local_memory",
    "calls",
    "host_rounding",
    "events",
    "printing",
    "threads",
];

/// A feature whose call must fail, and parts of what must be printed.
pub type Fault = (&'static str, &'static [&'static str]);

pub const FAULTS: [Fault; 2] = [
    ("stray_pointer", &["kernel `stray`", "work-item (77, 0, 0)", "unmapped address", "send"]),
    ("endless_loop", &["kernel `spin`", "budget of 100000 instructions"]),
];

fn features_program() -> Result<PathBuf> {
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

pub fn level_zero(machine: Machine) -> Result {
    let work = tempfile::tempdir()?;
    let mut command = machine.command(env::current_exe()?, &[], work.path())?;
    tools::run(command.env(driver::CHILD, "example-values").arg(machine.target.name())).map(drop)
}

pub fn hashcat(machine: Machine) -> Result {
    const MD5: &str = "900150983cd24fb0d6963f7d28e17f72";
    // IGC 22.43 computes only the first element of a rotated vector, so the vectors have one.
    const FLAGS: &str = "-m 0 -a 3 -O -D 2 -n 1 -u 32 -T 16 --force --quiet --potfile-disable \
        --logfile-disable --restore-disable --hwmon-disable --backend-vector-width 1";
    let work = tempfile::tempdir()?;
    let mut command = machine.command("hashcat", &[], work.path())?;
    command.envs(["XDG_CACHE_HOME", "XDG_DATA_HOME"].map(|name| (name, work.path())));
    let printed = tools::run(command.args(FLAGS.split_whitespace()).args([MD5, "?l?l?l"]))?;
    expect(&printed, &format!("{MD5}:abc"))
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
