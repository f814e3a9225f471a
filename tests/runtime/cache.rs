//! The cache on disk.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use genlift::runtime::{Cache, Device, Error};
use genlift::{AliasHook, Options, Specialization, Target};

use crate::{SHADERS, counted, emulator, logged, open, shaders, wgsl};

const ROOMY: u64 = 1 << 30;

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect()
}

/// Runs `count` with a step, and says whether that took a compilation.
fn compiles(device: &Device, cache: &Cache, step: u32) -> bool {
    let (options, compiled) = logged();
    let program = device.program(&shaders(), options).cached(cache);
    let kernel =
        program.specialize(Specialization::new().set("step", step)).unwrap().kernel("count");
    assert_eq!(counted(&kernel.unwrap(), device), [0, step, 2 * step, 3 * step]);
    !compiled.lock().unwrap().is_empty()
}

#[test]
fn all_that_decides_the_code_is_in_the_key() -> Result<(), Error> {
    struct Hook;
    impl AliasHook for Hook {}
    let (folder, device) = (tempfile::tempdir().unwrap(), open());
    let cache = Cache::open(folder.path().join("new"), ROOMY)?;
    assert_eq!(
        [1, 1, 2, 2, 1].map(|step| compiles(&device, &cache, step)),
        [true, false, true, false, false]
    );

    let misses = |device: &Device, source: &str, change: fn(Options) -> Options| {
        let (options, compiled) = logged();
        let program = wgsl(device, source, change(options)).cached(&cache);
        program.kernel("clear").and_then(|_| program.compile_all()).unwrap();
        compiled.lock().unwrap().len()
    };
    let (other, edited) =
        (Device::builder().target(Target::Ptl).emulator(), SHADERS.replace("= 0;", "= 1;"));
    let device = emulator();
    for expected in [3, 0] {
        assert_eq!(misses(&device, SHADERS, |it| it.threads(2)), expected);
        assert_eq!(misses(&device, SHADERS, |it| it), 0);
        assert_eq!(misses(&device, SHADERS, |it| it.optimize(false)), expected);
        assert_eq!(misses(&device, &edited, |it| it), expected);
        assert_eq!(misses(&other, SHADERS, |it| it), expected);
        assert_eq!(misses(&device, SHADERS, |it| it.alias_hook(Hook)), 3);
    }
    assert!(matches!(
        Cache::open(&files(&folder.path().join("new"))[0], ROOMY),
        Err(Error::Cache(_))
    ));
    Ok(())
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let (folder, device) = (tempfile::tempdir().unwrap(), emulator());
    let cache = Cache::open(folder.path(), ROOMY).unwrap();
    compiles(&device, &cache, 2);
    let path = files(folder.path()).remove(0);
    let (whole, mut flipped) = (fs::read(&path).unwrap(), fs::read(&path).unwrap());
    flipped[200] ^= 1;
    compiles(&device, &cache, 3);
    let anothers = fs::read(files(folder.path()).iter().find(|it| **it != path).unwrap()).unwrap();
    for damaged in [&[][..], &whole[..whole.len() - 1], &flipped, &anothers] {
        fs::write(&path, damaged).unwrap();
        assert_eq!([(); 2].map(|()| compiles(&device, &cache, 2)), [true, false]);
    }
    fs::remove_dir_all(&folder).unwrap();
    assert!(compiles(&device, &cache, 2));
}

#[test]
fn the_entries_that_were_used_last_stay() {
    const LIMIT: u64 = 16 << 10;
    let (folder, device) = (tempfile::tempdir().unwrap(), emulator());
    let (cache, notes) = (Cache::open(folder.path(), LIMIT).unwrap(), folder.path().join("notes"));
    fs::write(&notes, "").unwrap();
    for step in 2..40 {
        assert_eq!(
            [compiles(&device, &cache, step), compiles(&device, &cache, 1)],
            [true, step == 2]
        );
        assert!(
            files(folder.path()).iter().map(|it| it.metadata().unwrap().len()).sum::<u64>()
                <= LIMIT
        );
    }
    assert!(compiles(&device, &cache, 2) && notes.exists());
}

/// Two children write entries without end, and say which are done. Each is killed once a file is
/// seen under the name that it has while it is written.
#[test]
fn a_kill_during_a_write_loses_nothing() {
    const FOLDER: &str = "GENLIFT_TEST_CACHE";
    let device = emulator();
    if let Some(folder) = env::var_os(FOLDER) {
        let cache = Cache::open(folder, ROOMY).unwrap();
        for step in 1..100_000 {
            compiles(&device, &cache, step);
            println!("stored {step}");
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::open(folder.path(), ROOMY).unwrap();
    let partial = || {
        files(folder.path())
            .iter()
            .filter(|it| it.file_name().unwrap().to_string_lossy().starts_with('.'))
            .count()
    };
    for round in 1..=3 {
        let mut command = Command::new(env::args_os().next().unwrap());
        command
            .args(["--no-capture", "a_kill_during"])
            .env(FOLDER, folder.path())
            .stdout(Stdio::piped());
        let (before, mut children) = (partial(), [(); 2].map(|()| command.spawn().unwrap()));
        while files(folder.path()).len() < 4 * round
            || partial() == before && files(folder.path()).len() < 40 * round
        {
            assert!(children.iter_mut().all(|child| child.try_wait().unwrap().is_none()));
            thread::yield_now();
        }
        children.iter_mut().for_each(|child| child.kill().unwrap());
        let printed = children
            .map(|child| String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap());
        let stored = printed
            .iter()
            .flat_map(|it| it.lines())
            .filter_map(|it| it.strip_prefix("stored ")?.parse().ok());
        let last = stored.max().unwrap();
        assert!((1..=last).all(|step| !compiles(&device, &cache, step)));
        compiles(&device, &cache, last + 1);
    }
}
