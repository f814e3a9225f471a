//! One test for each `.clif` file under `filetests/clif`.

use libtest_mimic::{Arguments, Trial};
use std::path::Path;

fn main() -> std::io::Result<std::process::ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("clif");
    let bless = std::env::var_os("GENLIFT_BLESS").is_some();
    let mut trials = Vec::new();
    for folder in std::fs::read_dir(&root)? {
        for file in std::fs::read_dir(folder?.path())? {
            let path = file?.path();
            let name = path.strip_prefix(&root).unwrap_or(&path).display().to_string();
            trials.push(Trial::test(name, move || Ok(genlift_filetests::run_file(&path, bless)?)));
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
