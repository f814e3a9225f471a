//! What the environment asks for, and what it is told.

use std::env;
use std::fmt::Arguments;
use std::fs::OpenOptions;
use std::io::{Write, stderr};
use std::sync::LazyLock;
use std::time::Instant;

use serde_json::json;

use crate::job::Job;

/// Who may compile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    GenliftFirst,
    GenliftOnly,
    IgcOnly,
}

impl Policy {
    pub fn get() -> Self {
        static POLICY: LazyLock<Policy> = LazyLock::new(|| {
            let setting = |name| env::var(name).unwrap_or_default().trim().to_ascii_lowercase();
            match (&*setting("GENLIFT_COMPILER"), &*setting("GENLIFT_NO_FALLBACK")) {
                ("igc", _) => Policy::IgcOnly,
                (_, "" | "0") => Policy::GenliftFirst,
                _ => Policy::GenliftOnly,
            }
        });
        *POLICY
    }
}

pub enum Verdict<'a> {
    Genlift,
    /// With the reason.
    Igc(&'a str),
    Refused(&'a str),
}

pub fn record(job: Option<&Job>, start: Instant, verdict: Verdict) {
    let milliseconds = start.elapsed().as_micros() as f64 / 1000.0;
    let mut line = match verdict {
        Verdict::Genlift => json!({ "compiler": "genlift" }),
        Verdict::Igc(reason) => json!({ "compiler": "igc", "reason": reason }),
        Verdict::Refused(error) => json!({ "compiler": "genlift", "error": error }),
    };
    line["milliseconds"] = milliseconds.into();
    line["process"] = std::process::id().into();
    if let Some(job) = job {
        line["target"] = job.purpose.target().map(|target| target.name()).into();
        line["input_bytes"] = job.input.len().into();
        line["options"] = String::from_utf8_lossy(&job.options[0]).trim_matches([' ', '\0']).into();
    }
    append("GENLIFT_REPORT", &format!("{line}\n"));
    // `genlift exec` learns from this file that it was called.
    append("GENLIFT_WITNESS", "");
}

/// One write, so that the lines of threads and processes do not mix.
fn append(variable: &str, text: &str) {
    let Some(path) = env::var_os(variable) else { return };
    let file = OpenOptions::new().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes()))
        && !text.is_empty()
    {
        tell(format_args!("cannot write to {}: {error}", path.display()));
    }
}

/// Unlike `eprintln!`, it does not panic if standard error is closed.
pub fn tell(message: Arguments) {
    writeln!(stderr(), "genlift: {message}").ok();
}
