//! `; run:` lines, executed on the interpreter and on the emulator.

use super::file::Case;
use crate::{Argument, Failure, Harness, Launch, Operands, bits_of, emulate, interpret};
use cranelift_codegen::ir::Function;
use cranelift_reader::{Comparison, RunCommand, parse_run_command};
use genlift::{Compiler, Options, Pass, Target};
use genlift_dialect::Program;

type Check = Box<dyn Fn(&[Vec<u8>]) -> Result<(), Failure>>;

/// A dispatch, and what must hold of the buffers after it.
struct Run {
    program: Program,
    launch: Launch,
    check: Check,
}

pub(super) fn check_runs(
    case: &Case<'_>,
    options: &Options,
    targets: &[Target],
) -> Result<(), Failure> {
    let runs = read_runs(case, &[Operands::PerLane, Operands::Uniform])?;
    if runs.is_empty() {
        return Err("no `; run:` line".into());
    }
    for Run { program, launch, check } in runs {
        interpret_with_routines(&Compiler::new(options.clone()), program.clone(), &launch)
            .and_then(|buffers| check(&buffers))
            .map_err(|error| format!("on the interpreter: {error}"))?;
        let lanes = program.kernels[0].interface.subgroup_size;
        let options = || options.clone();
        // A kernel that needs narrower subgroups is not for that target.
        for &target in
            targets.iter().filter(|it| lanes.is_none_or(|lanes| lanes >= it.narrowest_simd()))
        {
            for (name, options, fused) in [
                ("optimised", options().simd(lanes.unwrap_or(16)), false),
                (
                    "optimised, on fused EUs, with 4 registers",
                    options().simd(lanes.unwrap_or(target.narrowest_simd())).register_limit(4),
                    true,
                ),
                ("optimised, on fused EUs, in SIMD32", options().simd(lanes.unwrap_or(32)), true),
                ("unoptimised, on fused EUs", options().optimize(false), true),
            ] {
                let zebin =
                    Compiler::new(options.target(target)).compile_program(program.clone())?;
                emulate(
                    &zebin,
                    &launch,
                    genlift_emu::Options::new()
                        .strict(true)
                        .fused_eus(fused)
                        .interior_pointers(fused),
                )
                .and_then(|buffers| check(&buffers))
                .map_err(|error| format!("{name}, on {target}: {error}"))?;
            }
        }
    }
    Ok(())
}

/// Interprets what some passes made of a case, on each of its runs.
pub(super) fn check_meaning_is_kept(
    case: &Case<'_>,
    compiler: &Compiler,
    transformed: Program,
) -> Result<(), Failure> {
    for run in read_runs(case, &[Operands::PerLane])? {
        interpret_with_routines(compiler, transformed.clone(), &run.launch)
            .and_then(|buffers| (run.check)(&buffers))
            .map_err(|error| format!("after the passes: {error}"))?;
    }
    Ok(())
}

fn interpret_with_routines(
    compiler: &Compiler,
    mut program: Program,
    launch: &Launch,
) -> Result<Vec<Vec<u8>>, Failure> {
    compiler.run_pass(Pass::Inline, &mut program.kernels[0])?;
    interpret(&program, launch, program.kernels[0].interface.subgroup_size.unwrap_or(16))
}

fn read_runs(case: &Case<'_>, modes: &[Operands]) -> Result<Vec<Run>, Failure> {
    match case.function()? {
        _ if case.comments("run:").next().is_none() => Ok(Vec::new()),
        Some(func) => modes.iter().map(|&operands| function_run(case, &func, operands)).collect(),
        None => kernel_runs(case),
    }
}

/// All of a function's calls as one dispatch.
fn function_run(case: &Case<'_>, func: &Function, operands: Operands) -> Result<Run, Failure> {
    let (mut calls, mut expected) = (Vec::new(), Vec::new());
    for line in case.comments("run:") {
        let Some(RunCommand::Run(call, Comparison::Equals, results)) =
            parse_run_command(&format!("run: {line}"), &func.signature)?
        else {
            return Err(format!("`{line}` is not of the form `%f(..) == ..`").into());
        };
        calls.push(call.args.iter().map(bits_of).collect());
        expected.push((line.to_owned(), results.iter().map(bits_of).collect::<Vec<_>>()));
    }
    let harness = Harness::new(func, operands)?;
    let (program, launch) = (harness.program.clone(), harness.launch(&calls));
    let check = move |buffers: &[Vec<u8>]| {
        let mut results = expected.iter().zip(harness.results(buffers));
        match results.find(|((_, expected), actual)| !harness.same_results(expected, actual)) {
            Some(((line, _), actual)) => {
                Err(format!("`{line}` gives {actual:#x?} ({operands:?})").into())
            }
            None => Ok(()),
        }
    };
    Ok(Run { program, launch, check: Box::new(check) })
}

/// `run: %k(ARGUMENTS) on ITEMS/GROUP -> NAME = VALUES; ...`, on the `buffer: NAME = VALUES` lines.
fn kernel_runs(case: &Case<'_>) -> Result<Vec<Run>, Failure> {
    let buffers = case.comments("buffer:").map(assignment).collect::<Result<Vec<_>, _>>()?;
    let index = |name: &str| {
        buffers.iter().position(|(known, _)| known == name).ok_or(format!("no buffer `{name}`"))
    };
    let run = |line: &str| -> Result<Run, Failure> {
        let malformed = || format!("`{line}` is not of the form `%k(..) on ITEMS/GROUP -> ..`");
        let (_, rest) = line.split_once('(').ok_or_else(malformed)?;
        let (arguments, rest) = rest.split_once(") on ").ok_or_else(malformed)?;
        let (grid, expected) = rest.split_once("->").ok_or_else(malformed)?;
        let (items, group_size) = grid.trim().split_once('/').ok_or_else(malformed)?;
        let argument = |text: &str| -> Result<Argument, Failure> {
            Ok(match text.split_whitespace().collect::<Vec<_>>()[..] {
                ["texture"] => Argument::Texture,
                ["sampler"] => Argument::Sampler,
                [name] => Argument::Buffer(index(name)?),
                ["local", bytes] => Argument::Local(bytes.parse()?),
                ["accelerator", a, b, c, d] => {
                    Argument::Accelerator([a.parse()?, b.parse()?, c.parse()?, d.parse()?])
                }
                _ => Argument::Bytes(values(text)?),
            })
        };
        let launch = Launch {
            items: items.parse()?,
            group_size: group_size.parse()?,
            arguments: arguments.split(',').map(argument).collect::<Result<_, _>>()?,
            buffers: buffers.iter().map(|(_, bytes)| bytes.clone()).collect(),
        };
        // A buffer that the line does not mention must be unchanged.
        let mut after = buffers.clone();
        for (name, bytes) in expected.split(';').map(assignment).collect::<Result<Vec<_>, _>>()? {
            after[index(&name)?].1 = bytes;
        }
        let check = move |buffers: &[Vec<u8>]| match after
            .iter()
            .zip(buffers)
            .find(|((_, wanted), actual)| wanted != *actual)
        {
            Some(((name, _), actual)) => {
                let words: Vec<_> =
                    actual.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect();
                Err(format!("as i32, `{name}` is {words:?}").into())
            }
            None => Ok(()),
        };
        Ok(Run { program: case.program()?, launch, check: Box::new(check) })
    };
    case.comments("run:").map(run).collect()
}

fn assignment(text: &str) -> Result<(String, Vec<u8>), Failure> {
    let (name, rest) = text.split_once('=').ok_or(format!("`{text}` is not `NAME = VALUES`"))?;
    Ok((name.trim().to_owned(), values(rest)?))
}

/// A type and then numbers, of which `0..4` is a range and `7*3` a repetition.
fn values(text: &str) -> Result<Vec<u8>, Failure> {
    let mut words = text.split_whitespace();
    let ty = words.next().unwrap_or_default();
    let encode = |number: &str| -> Result<Vec<u8>, Failure> {
        let integer = || {
            number.strip_prefix("0x").map_or(number.parse(), |hex| i128::from_str_radix(hex, 16))
        };
        Ok(match ty {
            "f32" => number.parse::<f32>()?.to_le_bytes().into(),
            "f64" => number.parse::<f64>()?.to_le_bytes().into(),
            "i8" | "i16" | "i32" | "i64" => {
                integer()?.to_le_bytes()[..ty[1..].parse::<usize>()? / 8].into()
            }
            _ => return Err(format!("unknown type `{ty}`").into()),
        })
    };
    let mut bytes = Vec::new();
    for word in words {
        if let Some((first, end)) = word.split_once("..") {
            for number in first.parse::<i64>()?..end.parse()? {
                bytes.extend(encode(&number.to_string())?);
            }
        } else {
            let (number, times) = word.split_once('*').unwrap_or((word, "1"));
            bytes.extend(encode(number)?.repeat(times.parse()?));
        }
    }
    Ok(bytes)
}
