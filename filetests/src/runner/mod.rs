//! The file tests. `docs/filetests.md` describes their format.

mod file;
mod runs;

use crate::{Failure, Harness, Operands};
use file::{Case, Command, TestFile};
use genlift::{Compiler, Pass};
use genlift_dialect::Program;
use genlift_zebin::Zebin;
use std::path::Path;

/// Starts the expected assembly, which runs to the end of its function's comments.
const ASSEMBLY: &str = "; assembly:\n";

/// Runs one test file. With `bless`, its expected assembly is rewritten instead of compared.
pub fn run_file(path: &Path, bless: bool) -> Result<(), Failure> {
    let text = std::fs::read_to_string(path)?.replace("\r\n", "\n");
    let file = TestFile::parse(&text)?;
    let mut blessed = file.header.to_owned();
    for case in &file.cases {
        let mut text = case.text.to_owned();
        for command in &file.commands {
            run_case(case, command, &file, bless.then_some(&mut text))
                .map_err(|error| format!("{}:{}: {error}", path.display(), case.line))?;
        }
        blessed += &text;
    }
    if bless && blessed != text {
        std::fs::write(path, blessed)?;
    }
    Ok(())
}

fn run_case(
    case: &Case<'_>,
    command: &Command,
    file: &TestFile<'_>,
    blessed: Option<&mut String>,
) -> Result<(), Failure> {
    let compiler = Compiler::new(file.options.clone());
    let program = || -> Result<Program, Failure> {
        let program = match case.function()? {
            Some(func) => Harness::new(&func, Operands::PerLane)?.program,
            None => case.program()?,
        };
        program.verify()?;
        Ok(program)
    };
    match command {
        Command::Pass(passes) => {
            let once = run_passes(&compiler, passes, program()?)?;
            check(case.text, &once.to_string())?;
            let twice = run_passes(&compiler, passes, once.clone())?;
            if renumbered(&twice) != renumbered(&once) {
                return Err(format!("a second run changes\n{once}\ninto\n{twice}").into());
            }
            runs::check_meaning_is_kept(case, &compiler, once)
        }
        Command::Optimize => check(case.text, &compiler.legalize(program()?)?.to_string()),
        &Command::Mir(wanted) => {
            let (sender, texts) = std::sync::mpsc::channel();
            let options = file.options.clone().mir_observer(move |stage, mir| {
                if stage == wanted {
                    // The receiver outlives the compiler.
                    let _ = sender.send(mir.to_string());
                }
            });
            Compiler::new(options).compile_program(program()?)?;
            check(case.text, &texts.try_iter().collect::<String>())
        }
        Command::Compile => {
            compare_assembly(case.text, &compiler.compile_program(program()?)?, blessed)
        }
        Command::Run => runs::check_runs(case, &file.options, &file.targets),
        Command::Error => {
            let expected = case.comments("error:").next().ok_or("no `; error:` line")?;
            match program().and_then(|program| Ok(compiler.compile_program(program)?)) {
                Err(error) if error.to_string().contains(expected) => Ok(()),
                Err(error) => Err(format!("expected `{expected}`, got `{error}`").into()),
                Ok(_) => Err(format!("expected `{expected}`, but it compiles").into()),
            }
        }
    }
}

fn run_passes(
    compiler: &Compiler,
    passes: &[Pass],
    mut program: Program,
) -> Result<Program, Failure> {
    for kernel in &mut program.kernels {
        passes.iter().try_for_each(|&pass| compiler.run_pass(pass, kernel))?;
    }
    Ok(program)
}

/// The words of a program's text, with its values numbered in order of appearance.
fn renumbered(program: &Program) -> Vec<String> {
    let text = program.to_string();
    let mut numbers = std::collections::HashMap::new();
    let rename = |word| match str::strip_prefix(word, 'v').map(str::parse::<u32>) {
        Some(Ok(value)) => {
            let next = numbers.len();
            format!("v{}", numbers.entry(value).or_insert(next))
        }
        _ => word.to_owned(),
    };
    text.split([' ', '\n', ',', '(', ')', ':']).map(rename).collect()
}

/// Matches `output`, in which each call names its callee, against the filecheck directives.
fn check(directives: &str, output: &str) -> Result<(), Failure> {
    let output: String = output.split_inclusive("\n}\n").map(name_callees).collect();
    let checker = filecheck::CheckerBuilder::new().text(directives)?.finish();
    if checker.is_empty() {
        return Err(format!("no filecheck directive, for:\n{output}").into());
    }
    match checker.explain(&output, filecheck::NO_VARIABLES)? {
        (true, _) => Ok(()),
        (false, explanation) => Err(format!("filecheck failed:\n{explanation}").into()),
    }
}

fn name_callees(function: &str) -> String {
    let mut output = function.to_owned();
    let declared = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [callee, "=", name, _] if name.starts_with('%') => {
            Some((format!("call {callee}("), format!("call {name}(")))
        }
        _ => None,
    };
    for (reference, name) in output.lines().filter_map(declared).collect::<Vec<_>>() {
        output = output.replace(&reference, &name);
    }
    let is_declaration = |line: &&str| line.starts_with("    fn") || line.starts_with("    sig");
    output.lines().filter(|line| !is_declaration(line)).flat_map(|line| [line, "\n"]).collect()
}

fn compare_assembly(text: &str, zebin: &[u8], blessed: Option<&mut String>) -> Result<(), Failure> {
    let zebin = Zebin::parse(zebin)?;
    let target = genlift_emu::target_of(zebin.product).ok_or("unknown product")?;
    let kernel = &zebin.kernels[0];
    let listing = genlift_asm::disassemble(target, &kernel.code[..kernel.code_size])?.to_string();
    let actual: String = listing.lines().map(|line| format!("; {}\n", line.trim_end())).collect();
    let (source, expected) = text.split_once(ASSEMBLY).unwrap_or((text, ""));
    match blessed {
        Some(blessed) => {
            let gap = if text.ends_with("\n\n") { "\n" } else { "" };
            *blessed = format!("{}\n{ASSEMBLY}{actual}{gap}", source.trim_end());
        }
        None if expected.trim_end() == actual.trim_end() => {}
        None => {
            return Err(
                format!("the assembly differs (GENLIFT_BLESS=1 accepts it):\n{actual}").into()
            );
        }
    }
    Ok(())
}
