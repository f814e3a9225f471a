//! A test file: a header, then functions, each with the comments that follow it.

use crate::Failure;
use cranelift_codegen::ir::Function;
use genlift::{MirStage, Options, Pass, Target};
use genlift_dialect::Program;

const KERNEL: &str = ";! kernel ";
const SUBROUTINE: &str = ";! subroutine ";

pub(super) enum Command {
    Pass(Vec<Pass>),
    Optimize,
    Mir(MirStage),
    Compile,
    Run,
    Error,
}

pub(super) struct TestFile<'a> {
    pub header: &'a str,
    pub commands: Vec<Command>,
    pub options: Options,
    /// What `test run` executes on.
    pub targets: Vec<Target>,
    pub cases: Vec<Case<'a>>,
}

pub(super) struct Case<'a> {
    pub text: &'a str,
    pub line: usize,
    header: &'a str,
}

impl<'a> TestFile<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Failure> {
        let mut starts = Vec::new();
        let (mut offset, mut in_directives) = (0, false);
        for (index, line) in text.split_inclusive('\n').enumerate() {
            let is_function = line.starts_with("function ");
            if line.starts_with(KERNEL) || is_function && !in_directives {
                starts.push((offset, index + 1));
            }
            let is_header = [KERNEL, SUBROUTINE].iter().any(|start| line.starts_with(start));
            in_directives = is_header || in_directives && !is_function;
            offset += line.len();
        }
        let header = &text[..starts.first().ok_or("the file has no function")?.0];
        let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([text.len()]);
        let cases = starts.iter().zip(ends).map(|(&(start, line), end)| Case {
            text: &text[start..end],
            line,
            header,
        });
        let mut file = Self {
            header,
            commands: Vec::new(),
            options: Options::new().verify(true),
            targets: Target::ALL.into(),
            cases: cases.collect(),
        };
        for line in header.lines().filter(|line| !line.starts_with(';')) {
            file.read_header_line(&line.split_whitespace().collect::<Vec<_>>())?;
        }
        if file.commands.is_empty() { Err("the file has no `test` line".into()) } else { Ok(file) }
    }

    fn read_header_line(&mut self, words: &[&str]) -> Result<(), Failure> {
        let options = self.options.clone();
        match *words {
            [] => {}
            ["test", "pass", ref names @ ..] if !names.is_empty() => {
                let pass = |name: &&str| {
                    Pass::from_name(name).ok_or(format!("no pass is called `{name}`"))
                };
                self.commands
                    .push(Command::Pass(names.iter().map(pass).collect::<Result<_, _>>()?));
            }
            ["test", "optimize"] => self.commands.push(Command::Optimize),
            ["test", "mir", name]
                if let Some(&stage) = MirStage::ALL.iter().find(|it| it.name() == name) =>
            {
                self.commands.push(Command::Mir(stage))
            }
            ["test", "compile"] => self.commands.push(Command::Compile),
            ["test", "run"] => self.commands.push(Command::Run),
            ["test", "error"] => self.commands.push(Command::Error),
            ["target", name] => {
                let target = Target::from_name(name).ok_or("unknown target")?;
                (self.options, self.targets) = (options.target(target), vec![target]);
            }
            ["set", "simd", lanes] => self.options = options.simd(lanes.parse()?),
            ["set", "registers", count] => self.options = options.registers(count.parse()?),
            ["set", "register_limit", registers] => {
                self.options = options.register_limit(registers.parse()?)
            }
            ["set", "distinct_resources", value] => {
                self.options = options.distinct_resources(value.parse()?)
            }
            _ => return Err(format!("unknown header line `{}`", words.join(" ")).into()),
        }
        Ok(())
    }
}

impl<'a> Case<'a> {
    /// The function, unless it is a kernel.
    pub fn function(&self) -> Result<Option<Function>, Failure> {
        if self.text.starts_with(KERNEL) {
            return Ok(None);
        }
        Ok(cranelift_reader::parse_functions(self.text)?.pop())
    }

    /// The kernel, with any data that the header declares.
    pub fn program(&self) -> Result<Program, Failure> {
        let data: String =
            self.header.split_inclusive('\n').filter(|line| line.starts_with(";!")).collect();
        Ok((data + self.text).parse()?)
    }

    /// What follows `prefix` in each comment that starts with it.
    pub fn comments(&self, prefix: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.lines().filter_map(move |line| {
            Some(line.trim().strip_prefix("; ")?.strip_prefix(prefix)?.trim())
        })
    }
}
