//! The `--arg` options together: which parameter each is for, and how they name one another.

use std::fmt::Write;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use genlift::runtime::{Arg, Device, Error, Key};
use genlift::{KernelInfo, Parameter, ParameterKind};

use super::array::Layout;
use super::bind::{Bound, with_addresses};
use super::files;
use super::scalar::{Kind, Scalar};
use super::scene::Scene;
use super::spec::Spec;

/// `[KEY=]SPEC`.
#[derive(Clone)]
pub struct Argument {
    key: Option<String>,
    pub spec: Spec,
}

impl FromStr for Argument {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // A file's name may hold `=` too, but comes after a colon.
        match text.split_once('=').filter(|(key, _)| !key.contains(':')) {
            Some((key, spec)) => Ok(Self { key: Some(key.trim().into()), spec: spec.parse()? }),
            None => Ok(Self { key: None, spec: text.parse()? }),
        }
    }
}

/// A name, or `SET.BINDING`.
fn key_of(text: &str) -> Key<'_> {
    let binding =
        |(set, binding): (&str, &str)| Some(Key::Binding(set.parse().ok()?, binding.parse().ok()?));
    text.split_once('.').and_then(binding).unwrap_or(Key::Name(text))
}

/// Which argument goes where.
pub struct Places<'a> {
    given: &'a [Argument],
    parameters: &'a [Parameter],
    /// For each parameter, its argument.
    chosen: Vec<Option<usize>>,
}

impl<'a> Places<'a> {
    pub fn new(given: &'a [Argument], info: &'a KernelInfo) -> Result<Self> {
        // A buffer that only others lead to needs no parameter.
        let is_extra = |key: &str| {
            !info.parameters.iter().any(|it| key_of(key).fits(it))
                && given.iter().any(|it| it.spec.references().contains(&key))
        };
        let own: Vec<_> = (0..given.len())
            .filter(|&it| !given[it].key.as_deref().is_some_and(is_extra))
            .collect();
        let keys: Vec<_> = own.iter().map(|&it| given[it].key.as_deref().map(key_of)).collect();
        let chosen = Key::assign(&keys, info).map_err(|error| match error {
            Error::ArgumentCount { expected, given, .. } => {
                anyhow!("expected {expected} --arg options, but got {given}")
            }
            other => other.into(),
        })?;
        Ok(Self {
            given,
            parameters: &info.parameters,
            chosen: chosen.iter().map(|it| Some(own[(*it)?])).collect(),
        })
    }

    fn parameter(&self, arg: usize) -> Option<&'a Parameter> {
        self.parameters.get(self.chosen.iter().position(|&it| it == Some(arg))?)
    }

    fn label(&self, arg: usize) -> String {
        self.given[arg].key.clone().unwrap_or(arg.to_string())
    }

    /// The argument that has this position or key, or whose parameter has it.
    pub fn find(&self, text: &str) -> Result<usize> {
        let count = self.given.len();
        match text.parse() {
            Ok(arg) if arg < count => Ok(arg),
            Ok(_) => bail!("there are only {count} arguments, counted from 0"),
            Err(_) => (0..count)
                .find(|&arg| {
                    self.label(arg) == text
                        || self.parameter(arg).is_some_and(|it| key_of(text).fits(it))
                })
                .with_context(|| format!("no argument has {}", key_of(text))),
        }
    }

    /// One for each `--arg`.
    pub fn bind(&self, device: &Device, scene: &Scene) -> Result<Vec<Bound>> {
        let (mut made, unused): (Vec<Option<Bound>>, _) =
            (self.given.iter().map(|_| None).collect(), Parameter::default());
        let buffer_in = |made: &[Option<Bound>], other: &str| match &made[self.find(other)?] {
            Some(Bound::Buffer(buffer, layout)) => Ok((buffer.view(..)?, layout.clone())),
            _ => bail!("argument {other} is not a buffer of its own"),
        };
        let mut order: Vec<_> = self.given.iter().map(|it| &it.spec).enumerate().collect();
        order.sort_by_key(|(_, spec)| {
            !matches!(spec, Spec::Buffer(_)) && !spec.references().is_empty()
        });
        let name = |arg| format!("argument {}", self.label(arg));
        for &(arg, spec) in &order {
            let parameter = self.parameter(arg).unwrap_or(&unused);
            let bound = Bound::new(device, spec, parameter, scene, &|it| buffer_in(&made, it))
                .with_context(|| name(arg))?;
            if let Some(scalar) = contradiction(spec, &bound, parameter) {
                let (name, wanted) = (name(arg), &parameter.type_name);
                files::tell(format_args!(
                    "warning: {name} is given as {scalar}, but its type is {wanted}"
                ));
            }
            made[arg] = Some(bound);
        }
        for (arg, spec) in order {
            if let (Spec::Buffer(numbers), Some(Bound::Buffer(buffer, _))) = (spec, &made[arg])
                && !numbers.addresses.is_empty()
            {
                buffer.write(
                    &with_addresses(numbers, &|it| buffer_in(&made, it))
                        .with_context(|| name(arg))?,
                )?;
            }
        }
        Ok(made.into_iter().flatten().collect())
    }

    /// One for each parameter.
    pub fn args<'b>(&self, bound: &'b [Bound]) -> Vec<Arg<'b>> {
        self.chosen.iter().map(|own| own.map_or(Arg::null(), |arg| bound[arg].arg())).collect()
    }

    pub fn list_buffers(&self, bound: &[Bound]) -> Result<String> {
        let mut text = String::new();
        for (arg, bound) in bound.iter().enumerate() {
            if let Bound::Buffer(buffer, Some(Layout { scalar, .. })) = bound {
                write!(text, "arg {}:", self.label(arg))?;
                for element in buffer.read()?.chunks(scalar.size) {
                    write!(text, " {}", scalar.format(element))?;
                }
                text.push('\n');
            }
        }
        Ok(text)
    }
}

/// The type that an argument is given as, if the kernel will take its bits for other numbers.
/// Bytes stand for anything, and a sign is often the translator's choice.
fn contradiction(spec: &Spec, bound: &Bound, parameter: &Parameter) -> Option<Scalar> {
    let given = match (spec, bound, parameter.kind) {
        (Spec::Value(numbers), _, ParameterKind::Value { .. }) => numbers.scalar?,
        (_, Bound::Buffer(_, layout), ParameterKind::Buffer) => layout.as_ref()?.scalar,
        _ => return None,
    };
    let name = &parameter.type_name;
    let element = name.strip_suffix('*').filter(|_| parameter.kind == ParameterKind::Buffer);
    let declared = Scalar::of_type(element.or(name.split('[').next())?)?;
    let meaning = |it: Scalar| (it.kind == Kind::Float, it.size);
    (given.size > 1 && declared.size > 1 && meaning(given) != meaning(declared)).then_some(given)
}
