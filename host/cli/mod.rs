//! The command line: the only code that prints or reads the environment.

use std::process::ExitCode;

/// Runs the `triumvir` command with this process's arguments.
pub fn main() -> ExitCode {
    ExitCode::SUCCESS
}
