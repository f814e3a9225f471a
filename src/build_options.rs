//! Build options, as OpenCL's and Level Zero's callers spell them.

use std::str::FromStr;

use genlift_legalize::FloatRules;

use crate::Error;

/// What permits something that genlift does not use, tunes IGC, or asks for what is always done.
const IGNORED: &[&str] = &[
    "allow-zebin",
    "buffer-offset-arg-required",
    "debug-info",
    "disable-a64WA",
    "disable-sendwarwa",
    "enable-auto-large-GRF-mode",
    "enable-zebin",
    "force-enable-a64WA",
    "fp64-gen-conv-emu",
    "fp64-gen-emu",
    "has-buffer-offset-arg",
    "has-positive-pointer-offset",
    "kernel-arg-info",
    "match-sincospi",
    "no-local-to-generic",
    "no-match-sincospi",
    "no-prera-scheduling",
    "no-signed-zeroes",
    "no-subgroup-ifp",
    "no-vector-decomposition",
    "poison-unsupported-fp64-kernels",
    "strict-aliasing",
    "take-global-address",
];

/// The options of `clBuildProgram` or `zeModuleCreate`, for [`Options::build`](crate::Options::build).
///
/// ```
/// let build = "-cl-std=CL3.0 -cl-fast-relaxed-math -DRADIUS=3".parse()?;
/// let options = genlift::Options::new().build(&build);
/// # Ok::<(), genlift::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BuildOptions {
    pub(crate) float_rules: FloatRules,
    pub(crate) unoptimized: bool,
    pub(crate) large_buffers: bool,
    pub(crate) most_registers: Option<bool>,
    uniform_groups: bool,
    /// Whether the language has partial work-groups, if its version is given.
    has_partial_groups: Option<bool>,
    source_flags: Vec<String>,
}

impl BuildOptions {
    /// Those that the compiler from OpenCL C to SPIR-V needs too, as clang spells them.
    pub fn source_flags(&self) -> &[String] {
        &self.source_flags
    }

    pub(crate) fn partial_groups(&self) -> Option<bool> {
        if self.uniform_groups { Some(false) } else { self.has_partial_groups }
    }

    /// Takes an option by the name that all its spellings share. `None` if it is unknown.
    fn set(&mut self, name: &str) -> Option<()> {
        match name.split_once('=').unwrap_or((name, "")) {
            ("std", version) => {
                let number = version.to_ascii_uppercase();
                self.has_partial_groups = Some(match number.strip_prefix("CL")? {
                    "1.0" | "1.1" | "1.2" => false,
                    "2.0" | "2.1" | "3.0" | "3.1" | "C++" | "C++1.0" | "C++2021" => true,
                    _ => return None,
                });
            }
            ("fast-relaxed-math" | "unsafe-math-optimizations", "") => {
                self.float_rules.relaxed = true
            }
            ("mad-enable", "") => self.float_rules.contract = true,
            ("fp32-correctly-rounded-divide-sqrt", "") => self.float_rules.exact_division = true,
            ("uniform-work-group-size", "") => self.uniform_groups = true,
            (
                "denorms-are-zero"
                | "finite-math-only"
                | "no-signed-zeros"
                | "single-precision-constant",
                "",
            ) => {}
            _ => return self.set_for_back_end(name),
        }
        self.source_flags.push(format!("-cl-{name}"));
        Some(())
    }

    fn set_for_back_end(&mut self, name: &str) -> Option<()> {
        match name {
            "disable" | "level=0" | "level=O0" => self.unoptimized = true,
            "level=1" | "level=O1" | "level=2" | "level=O2" => {}
            "greater-than-4GB-buffer-required" | "64bit-addressing" => self.large_buffers = true,
            "256-GRF-per-thread" | "large-register-file" => self.most_registers = Some(true),
            "128-GRF-per-thread" => self.most_registers = Some(false),
            _ => return IGNORED.contains(&name).then_some(()),
        }
        Some(())
    }
}

impl FromStr for BuildOptions {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (mut options, mut words) = (Self::default(), words(text)?.into_iter());
        while let Some(word) = words.next() {
            let mut value = || {
                words.next().ok_or_else(|| Error::BuildOption(format!("`{word}` needs a value")))
            };
            match word.as_str() {
                "-D" | "-I" => options.source_flags.push(word.clone() + &value()?),
                "-x" | "-s" | "-igc_opts" => drop(value()?),
                "-g" | "-gline-tables-only" | "-m64" => {}
                _ if word.starts_with("-spir-std=") => {}
                _ if word == "-w" || ["-D", "-I", "-W"].iter().any(|it| word.starts_with(it)) => {
                    options.source_flags.push(word)
                }
                _ => shared_name(&word)
                    .and_then(|name| options.set(name))
                    .ok_or_else(|| Error::BuildOption(format!("`{word}` is not supported")))?,
            }
        }
        Ok(options)
    }
}

/// `-cl-opt-disable`, `-ze-opt-disable` and their like differ only in their prefixes.
fn shared_name(option: &str) -> Option<&str> {
    let name = option.strip_prefix("-cl-").or_else(|| option.strip_prefix("-ze-"))?;
    Some(name.strip_prefix("intel-").or_else(|| name.strip_prefix("opt-")).unwrap_or(name))
}

/// Splits at spaces outside quotes. A backslash escapes only a quote, so paths keep theirs.
fn words(text: &str) -> Result<Vec<String>, Error> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = text.trim_start_matches('\u{feff}').chars().chain([' ']).peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) if characters.next_if_eq(&'"').is_some() => word.push('"'),
            ('"', None) => quote = Some(character),
            ('\'', None) if word.is_empty() => quote = Some(character),
            (_, Some(open)) if open == character => quote = None,
            (_, None) if character.is_whitespace() || character == '\0' => {
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)))
            }
            _ => word.push(character),
        }
    }
    if quote.is_some() {
        return Err(Error::BuildOption(format!("`{}` has no closing quote", word.trim_end())));
    }
    Ok(words)
}
