//! WGSL, by way of naga's SPIR-V.

mod blocks;
mod guard;
mod lanes;
mod pointers;
mod text;

use std::collections::BTreeSet;
use std::sync::Arc;

use genlift_dialect::Program;
use genlift_legalize::AddressSpaces;
use naga::back::pipeline_constants::{self, PipelineConstantError};
use naga::back::{PipelineConstants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{ShaderStage, Span, WithSpan};
use spirv::Op;

use super::Spirv;
use super::problem::Problem;
use super::reader::instructions;
use crate::{Error, Specialization, limits};
use guard::guarded;

/// A parsed and validated shader.
pub(crate) struct Wgsl {
    pub source: String,
    path: String,
    module: naga::Module,
    info: ModuleInfo,
    has_copied_arguments: bool,
}

impl Wgsl {
    pub fn parse(source: &str, path: &str) -> Result<Self, Error> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        check_limits(source, path)?;
        guarded(|| Self::read(source, path, ValidationFlags::all()))
            .unwrap_or_else(|| Err(blame(source, path, &PipelineConstants::default(), None)))
    }

    fn read(source: &str, path: &str, checks: ValidationFlags) -> Result<Self, Error> {
        let source = text::for_naga(source);
        let mut module = naga::front::wgsl::parse_str(&source)
            .map_err(|error| diagnostic(error.emit_to_string_with_path(&source, path)))?;
        lanes::make_unsigned(&mut module);
        let validate = |module: &naga::Module| {
            let validated = Validator::new(checks, Capabilities::all()).validate(module);
            validated.map_err(|error| diagnostic(error.emit_to_string_with_path(&source, path)))
        };
        let mut info = validate(&module)?;
        if module.entry_points.iter().any(|entry| entry.stage != ShaderStage::Compute) {
            module.entry_points.retain(|entry| entry.stage == ShaderStage::Compute);
            naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
            info = validate(&module)?;
        }
        if !module.overrides.is_empty() {
            keep_unused_resources(&mut module, &info);
        }
        let has_copied_arguments = pointers::pass_copies(&mut module);
        if has_copied_arguments || !module.overrides.is_empty() {
            info = validate(&module)?;
        }
        Ok(Self { source, path: path.into(), module, info, has_copied_arguments })
    }

    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        self.module.entry_points.iter().map(|entry| entry.name.as_str())
    }

    pub fn lower(
        &self,
        entry: Option<&str>,
        specialization: &Specialization,
        resources: AddressSpaces,
    ) -> Result<Program, Error> {
        let lower = |words: &Arc<[u32]>| {
            Spirv::parse(words.clone(), &Specialization::new())?.lower(entry, resources)
        };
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
        let mut constants = PipelineConstants::default();
        for (key, value) in specialization.iter() {
            let keys = |constant: &naga::Override| {
                [constant.id.map(|id| id.to_string()), constant.name.clone()]
            };
            let all = || self.module.overrides.iter().map(|(_, constant)| constant);
            let found = all().find(|it| keys(it).iter().flatten().any(|known| known == key));
            let Some(constant) = found else {
                return Err(Error::UnknownConstant {
                    name: key.into(),
                    known: all().flat_map(keys).flatten().collect(),
                });
            };
            constants.insert(key_of(constant), value.as_float());
        }
        match guarded(|| Ok(self.write(&constants, with_lines))).transpose()? {
            Some(Ok(words)) => Ok(words),
            Some(Err(refusal)) if refusal.span.is_defined() => {
                Err(error_at(&refusal.message, refusal.span, &self.source, &self.path))
            }
            other => Err(blame(&self.source, &self.path, &constants, other.and_then(Result::err))),
        }
    }

    fn write(&self, constants: &PipelineConstants, with_lines: bool) -> Result<Vec<u32>, Refusal> {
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
        let (module, info) =
            pipeline_constants::process_overrides(&self.module, &self.info, None, constants)
                .map_err(|error| Refusal::new(&error, self.span_of(&error)))?;
        let words = spv::write_vec(&module, &info, &options, None)
            .map_err(|error| Refusal::new(&error, Span::UNDEFINED))?;
        Ok(if self.has_copied_arguments { pointers::remove_copies(&words) } else { words })
    }

    fn span_of(&self, error: &PipelineConstantError) -> Span {
        let overrides = &self.module.overrides;
        let span = match error {
            PipelineConstantError::MissingValue(key) => (overrides.iter())
                .find(|(_, constant)| key_of(constant) == *key)
                .map(|(handle, _)| overrides.get_span(handle)),
            PipelineConstantError::ValidationError(error) => error.spans().last().map(|it| it.0),
            _ => None,
        };
        span.unwrap_or_default()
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

/// What naga's back end says of a valid module that it cannot write.
struct Refusal {
    message: String,
    span: Span,
}

impl Refusal {
    fn new(error: &dyn std::error::Error, span: Span) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Self { message: causes.map(ToString::to_string).collect::<Vec<_>>().join(": "), span }
    }
}

/// Places a refusal that has no position, or else a panic.
fn blame(
    source: &str,
    path: &str,
    constants: &PipelineConstants,
    refusal: Option<Refusal>,
) -> Error {
    let message = refusal.map(|refusal| refusal.message);
    let translate = |start: &str| {
        // A function that is cut short may lack its result, which only the checks mind.
        let shader = Wgsl::read(start, path, ValidationFlags::all())
            .or_else(|_| Wgsl::read(start, path, ValidationFlags::empty()))?;
        let mut constants = constants.clone();
        constants.retain(|key, _| shader.module.overrides.iter().any(|it| key_of(it.1) == *key));
        Ok(shader.write(&constants, false).err())
    };
    let span = guard::find_culprit(source, |start| match guarded(|| translate(start)) {
        Some(Ok(None)) => Some(false),
        Some(Ok(Some(other))) => (Some(other.message) == message).then_some(true),
        Some(Err(_)) => None,
        None => message.is_none().then_some(true),
    });
    error_at(message.as_deref().unwrap_or("naga cannot translate this"), span, source, path)
}

/// What naga's constants call an override.
fn key_of(constant: &naga::Override) -> String {
    constant.id.map(|id| id.to_string()).or_else(|| constant.name.clone()).unwrap_or_default()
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
