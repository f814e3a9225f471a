//! Each transform, reached from what glslang, clang and ocloc really write, and executed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use genlift::dialect::{Intrinsic, Space};
use genlift::{Compiler, Module, Options, Specialization};
use genlift_emu::{Accelerator, Arg, Device, Grid};
use genlift_zebin::Zebin;

use crate::outside::Result;
use crate::outside::corpus::Source;
use crate::outside::tools::{self, Route};

type Judge = fn(Options) -> Result;

pub const ALL: [(&str, Judge); 5] = [
    ("reloaded-element", reloaded_element),
    ("generic-pointers", generic_pointers),
    ("constant-buffer-doubles", constant_buffer_doubles),
    ("extension-functions", extension_functions),
    ("unknown-import", unknown_import),
];

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/kernels").join(file)
}

fn glsl(file: &str) -> Result<Module> {
    let spirv = tools::cached("glslc", (file, "spv"), fs::read(path(file))?, |work| {
        tools::run(Command::new("glslc").current_dir(work).args(["-o", "out"]).arg(path(file)))
            .map(drop)
    })?;
    Ok(Module::from_spirv(&fs::read(spirv)?)?)
}

fn opencl(file: &str, route: Route) -> Result<Module> {
    let source =
        Source { name: file.into(), path: path(file), options: vec!["-cl-std=CL2.0".into()] };
    Ok(Module::from_spirv(&fs::read(route.spirv(&source)?)?)?)
}

/// Runs one group on `buffers` and then `others`, and gives the buffers back as words.
fn run(zebin: &[u8], items: u32, buffers: &[&[u32]], others: &[Arg]) -> Result<Vec<Vec<u32>>> {
    let zebin = Zebin::parse(zebin)?;
    let mut device =
        Device::new(genlift_emu::Options::new().strict(true).check_stored_values(true));
    let program = device.load(&zebin)?;
    let mut upload = |words: &&[u32]| {
        device.upload(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    };
    let buffers = buffers.iter().map(&mut upload).collect::<std::result::Result<Vec<_>, _>>()?;
    let args: Vec<_> =
        buffers.iter().map(|&buffer| Arg::Buffer(buffer)).chain(others.iter().cloned()).collect();
    device.dispatch(
        &program,
        &zebin.kernels[0].name,
        Grid::new([items, 1, 1], [items, 1, 1]),
        &args,
    )?;
    let words = |&buffer| {
        Ok(device
            .bytes(buffer)?
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect())
    };
    buffers.iter().map(words).collect()
}

/// How many values each load from a `wanted` space has, once `module` is legal.
fn loads(module: &Module, options: Options, wanted: fn(Space) -> bool) -> Result<Vec<usize>> {
    let program = Compiler::new(options).legalize(module.lower(None, &Specialization::new())?)?;
    let body = &program.kernels[0].body;
    let insts = body.func.layout.blocks().flat_map(|block| body.func.layout.block_insts(block));
    let loads = insts.filter(|&inst| matches!(body.intrinsic(inst), Some(Intrinsic::Load(access)) if wanted(access.space)));
    Ok(loads.map(|inst| body.func.dfg.inst_results(inst).len()).collect())
}

fn same<T: PartialEq + std::fmt::Debug>(actual: T, expected: T) -> Result {
    if actual == expected {
        Ok(())
    } else {
        Err(format!("got {actual:?}, not {expected:?}").into())
    }
}

fn reloaded_element(options: Options) -> Result {
    let module = glsl("reload.comp")?;
    let count = |options| {
        loads(&module, options, |space| matches!(space, Space::Storage(_))).map(|loads| loads.len())
    };
    same(count(options.clone())?, 1)?;
    same(count(options.clone().distinct_resources(false))?, 2)?;
    let a = [1.0f32, 2.0, 3.0, 4.0].map(f32::to_bits);
    let after = run(&Compiler::new(options.clone()).compile(&module)?, 4, &[&a, &[7; 8]], &[])?;
    same(&after[1], &[[0; 4], a].concat())
}

fn generic_pointers(options: Options) -> Result {
    [Route::Ocloc, Route::Clang].into_iter().try_for_each(|route| {
        let zebin = Compiler::new(options.clone()).compile(&opencl("generic.cl", route)?)?;
        same(run(&zebin, 3, &[&[0, 0, 3, 0, 0, 0]], &[])?, vec![vec![11, 12, 13, 0, 1, 0]])
    })
}

fn constant_buffer_doubles(options: Options) -> Result {
    let module = glsl("doubles.comp")?;
    let uniform_loads =
        |options| loads(&module, options, |space| matches!(space, Space::Uniform(_)));
    // The shader reads each of its two doubles twice.
    same(uniform_loads(options.clone().optimize(false))?, vec![1; 8])?;
    // The optimiser reads each word once, and joins them into one message.
    same(uniform_loads(options.clone())?, vec![4])?;
    let words =
        |pair: [f64; 2]| pair.map(|x| [x.to_bits() as u32, (x.to_bits() >> 32) as u32]).concat();
    let after = run(
        &Compiler::new(options.clone()).compile(&module)?,
        1,
        &[&words([0.1, 0.3]), &[0; 4]],
        &[],
    )?;
    same(&after[1], &words([0.1 + 0.3, 0.1 / 0.3]))
}

fn extension_functions(options: Options) -> Result {
    [Route::Ocloc, Route::Clang].into_iter().try_for_each(|route| {
        let zebin = Compiler::new(options.clone()).compile(&opencl("motion.cl", route)?)?;
        let accelerator = Accelerator {
            mb_block_type: 2,
            subpixel_mode: 3,
            sad_adjust_mode: 1,
            search_path_type: 5,
        };
        let after = run(
            &zebin,
            2,
            &[&[0; 8]],
            &[Arg::Accelerator(accelerator), Arg::Bytes(vec![1, 0, 0, 0])],
        )?;
        same(after, vec![vec![2, 3, 1, 5, 12, 13, 11, 15]])?;
        tools::ocloc_validate(&zebin)
    })
}

fn unknown_import(options: Options) -> Result {
    let outcome = opencl("unknown-import.cl", Route::Clang)
        .and_then(|module| Ok(Compiler::new(options.clone()).compile(&module)?));
    match outcome {
        Err(error) if error.to_string().contains("__builtin_IB_frobnicate") => Ok(()),
        other => {
            Err(format!("expected an error that names the import, got {:?}", other.map(drop))
                .into())
        }
    }
}
