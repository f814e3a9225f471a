//! WGSL, by way of naga's SPIR-V.

use std::collections::BTreeSet;
use std::sync::Arc;

use genlift_dialect::Program;
use naga::back::{pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{ShaderStage, Span, WithSpan};
use spirv::Op;

use super::Spirv;
use super::problem::Problem;
use super::reader::instructions;
use crate::{Error, Specialization, limits};

/// naga recurses on the shape of its input, so it gets a stack of its own.
const STACK_BYTES: usize = 128 << 20;

/// A parsed and validated shader.
pub(crate) struct Wgsl {
    source: String,
    path: String,
    module: naga::Module,
    info: ModuleInfo,
}

impl Wgsl {
    pub fn parse(source: &str, path: &str) -> Result<Self, Error> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        check_limits(source, path)?;
        with_large_stack(|| {
            let mut module = naga::front::wgsl::parse_str(source)
                .map_err(|error| diagnostic(error.emit_to_string_with_path(source, path)))?;
            let validate = |module: &naga::Module| {
                let validated =
                    Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module);
                validated.map_err(|error| diagnostic(error.emit_to_string_with_path(source, path)))
            };
            let mut info = validate(&module)?;
            if module.entry_points.iter().any(|entry| entry.stage != ShaderStage::Compute) {
                module.entry_points.retain(|entry| entry.stage == ShaderStage::Compute);
                naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
                info = validate(&module)?;
            }
            if !module.overrides.is_empty() {
                keep_unused_resources(&mut module, &info);
                info = validate(&module)?;
            }
            Ok(Self { source: source.into(), path: path.into(), module, info })
        })
    }

    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        self.module.entry_points.iter().map(|entry| entry.name.as_str())
    }

    pub fn lower(
        &self,
        entry: Option<&str>,
        specialization: &Specialization,
    ) -> Result<Program, Error> {
        let lower =
            |words: &Arc<[u32]>| Spirv::parse(words.clone(), &Specialization::new())?.lower(entry);
        lower(&self.to_spirv(specialization, false)?.into()).or_else(|_| {
            // Positions cost time, so they are recorded only once something has failed.
            let words = self.to_spirv(specialization, true)?.into();
            lower(&words).map_err(|problem| self.locate(&problem, &words))
        })
    }

    pub fn to_spirv(
        &self,
        specialization: &Specialization,
        with_lines: bool,
    ) -> Result<Vec<u32>, Error> {
        let mut constants = naga::back::PipelineConstants::default();
        for (key, value) in specialization.iter() {
            let keys = |constant: &naga::Override| {
                [constant.id.map(|id| id.to_string()), constant.name.clone()]
            };
            let all = || self.module.overrides.iter().map(|(_, constant)| keys(constant));
            let found = all().find(|keys| keys.iter().flatten().any(|known| known == key));
            let Some([id, name]) = found else {
                return Err(Error::UnknownConstant {
                    name: key.into(),
                    known: all().flatten().flatten().collect(),
                });
            };
            constants.insert(id.or(name).unwrap_or_default(), value.as_float());
        }
        let debug_info = spv::DebugInfo {
            source_code: &self.source,
            file_name: &self.path,
            language: spv::SourceLanguage::WGSL,
        };
        let options = spv::Options {
            lang_version: (1, 3),
            flags: spv::WriterFlags::DEBUG,
            // The front end and the hardware bound buffer accesses.
            bounds_check_policies: BoundsCheckPolicies {
                index: BoundsCheckPolicy::Restrict,
                ..Default::default()
            },
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
            force_loop_bounding: false,
            debug_info: with_lines.then_some(debug_info),
            ..spv::Options::default()
        };
        let failed = |error: &dyn std::error::Error| {
            let causes: Vec<_> = std::iter::successors(Some(error), |error| error.source())
                .map(ToString::to_string)
                .collect();
            Error::Wgsl(format!("{}: {}", self.path, causes.join(": ")))
        };
        with_large_stack(|| {
            let specialized =
                pipeline_constants::process_overrides(&self.module, &self.info, None, &constants);
            let (module, info) = specialized.map_err(|error| failed(&error))?;
            spv::write_vec(&module, &info, &options, None).map_err(|error| failed(&error))
        })
    }

    /// Points at the source of the instruction at fault.
    fn locate(&self, problem: &Problem, words: &[u32]) -> Error {
        let before = instructions(words)
            .flatten()
            .take_while(|inst| Some(inst.position) <= problem.position());
        let span = match before.filter(|inst| inst.op == Op::Line).last().map(|inst| inst.operands)
        {
            Some(&[_, line, column]) => {
                let lines = self.source.split_inclusive('\n').take(line.saturating_sub(1) as usize);
                let start = lines.map(str::len).sum::<usize>() as u32 + column.saturating_sub(1);
                Span::new(start, start)
            }
            // A declaration has no line, but the message names it.
            _ => {
                let globals = &self.module.global_variables;
                let is_named = |name: &String| problem.message().contains(&format!("`{name}`"));
                let global =
                    globals.iter().find(|(_, global)| global.name.as_ref().is_some_and(is_named));
                global.map_or(Span::UNDEFINED, |(handle, _)| globals.get_span(handle))
            }
        };
        error_at(problem.message(), span, &self.source, &self.path)
    }
}

/// Specialising drops the resources that nothing uses, which would renumber the parameters.
fn keep_unused_resources(module: &mut naga::Module, info: &ModuleInfo) {
    let (entries, globals) = (&mut module.entry_points, &module.global_variables);
    let is_used = |handle: naga::Handle<naga::GlobalVariable>| {
        (0..entries.len()).any(|entry| !info.get_entry_point(entry)[handle].is_empty())
    };
    let mut bound: BTreeSet<_> = globals
        .iter()
        .filter(|(handle, _)| is_used(*handle))
        .map(|(_, global)| global.binding)
        .collect();
    let Some(entry) = entries.first_mut() else { return };
    for (handle, global) in globals
        .iter()
        .filter(|(_, global)| global.binding.is_some() && bound.insert(global.binding))
    {
        let mention = entry
            .function
            .expressions
            .append(naga::Expression::GlobalVariable(handle), Span::UNDEFINED);
        entry.function.named_expressions.insert(mention, global.name.clone().unwrap_or_default());
    }
}

fn check_limits(source: &str, path: &str) -> Result<(), Error> {
    if source.len() > limits::WGSL_BYTES {
        return Err(Error::Wgsl(format!(
            "{path}: {}",
            Problem::limit("the size in bytes", limits::WGSL_BYTES).message()
        )));
    }
    // Operators since the statement or list item began, and the same for each open bracket.
    let (mut operators, mut brackets) = (0, Vec::new());
    // The `else`s in the chain at hand, and the same for each open brace.
    let (mut branches, mut braces, mut previous) = (0, Vec::new(), b' ');
    for (line, number) in source.lines().zip(1..) {
        let code = line.split("//").next().unwrap_or_default().as_bytes();
        for (column, &byte) in
            code.iter().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace())
        {
            if std::mem::replace(&mut previous, byte) == b'}' {
                branches = if code[column..].starts_with(b"else") { branches + 1 } else { 0 };
            }
            match byte {
                b'(' | b'[' => brackets.push(operators),
                b')' | b']' => operators = brackets.pop().unwrap_or(0) + 1,
                b',' => operators = brackets.last().copied().unwrap_or(0),
                b'{' => braces.push(branches),
                b'}' => branches = braces.pop().unwrap_or(0),
                _ if b"+-*/%&|^<>!~.".contains(&byte) => operators += 1,
                _ => {}
            }
            if b";{}".contains(&byte) {
                (brackets, operators) = (Vec::new(), 0);
            }
            if operators.max(branches) > limits::WGSL_CHAIN {
                let what = if operators > branches {
                    "operators in an expression"
                } else {
                    "`else` branches in a chain"
                };
                let problem = Problem::limit(&format!("the number of {what}"), limits::WGSL_CHAIN);
                return Err(Error::Wgsl(format!(
                    "{path}:{number}:{}: {}",
                    column + 1,
                    problem.message()
                )));
            }
        }
    }
    Ok(())
}

fn error_at(message: &str, span: Span, source: &str, path: &str) -> Error {
    if span == Span::UNDEFINED {
        return Error::Wgsl(format!("{path}: {message}"));
    }
    let error = WithSpan::new(Error::Wgsl(message.into())).with_span(span, "");
    diagnostic(error.emit_to_string_with_path(source, path))
}

/// Generated shaders can be one very long line, so lines are cut.
fn diagnostic(rendered: String) -> Error {
    const MAX_LINE_BYTES: usize = 400;
    let lines = rendered.trim_start_matches("error: ").trim_end().lines();
    let lines: Vec<_> =
        lines.map(|line| &line[..line.floor_char_boundary(MAX_LINE_BYTES)]).collect();
    Error::Wgsl(lines.join("\n"))
}

/// A panic inside naga also ends here, as an error.
fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .name("naga".into())
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work);
        let thread = thread
            .map_err(|error| Error::Wgsl(format!("cannot start a thread to read WGSL: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(Error::Wgsl("naga failed on this shader".into())))
    })
}
