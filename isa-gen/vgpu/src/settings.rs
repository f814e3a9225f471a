//! What the environment asks of the virtual GPU.

use std::env;
use std::time::Duration;

use genlift_emu::Options;

use crate::model::Model;

const PATIENCE_SECONDS: u64 = 60;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub model: Model,
    pub options: Options,
    /// How long a batch may wait for memory to change.
    pub patience: Duration,
}

impl Settings {
    pub fn new(model: Model) -> Self {
        Self { model, options: Options::new(), patience: Duration::from_secs(PATIENCE_SECONDS) }
    }

    pub fn from_environment() -> Result<Self, String> {
        let name = env::var("GENLIFT_VIRTUAL").unwrap_or_default();
        let unknown =
            || format!("GENLIFT_VIRTUAL must name a target, as dg2 or bmg does, and not `{name}`");
        let mut settings = Self::new(Model::named(name.trim()).ok_or_else(unknown)?);
        let is_on = |variable| number(variable).map(|it| it.is_some_and(|it| it != 0));
        let options = settings.options.strict(is_on("GENLIFT_STRICT")?);
        let options = options.in_order(is_on("GENLIFT_IN_ORDER")?);
        settings.options = number("GENLIFT_BUDGET")?.into_iter().fold(options, Options::budget);
        settings.patience =
            number("GENLIFT_PATIENCE")?.map_or(settings.patience, Duration::from_secs);
        Ok(settings)
    }
}

fn number(variable: &str) -> Result<Option<u64>, String> {
    let parse = |text: String| {
        text.trim().parse().map_err(|_| format!("{variable} must be a number, not `{text}`"))
    };
    env::var(variable).ok().map(parse).transpose()
}
