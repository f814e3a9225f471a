//! The `genlift` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match cli::Command::parse_from(cli::arguments()).execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::tell(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
