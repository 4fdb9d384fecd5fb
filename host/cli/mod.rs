//! The command line: the only code that prints or reads the environment.

mod plugin;
mod sandbox;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use crate::error::{Doing, ErrorKind, Result};
use crate::sandbox::Settings;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Read this configuration file
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write, publish and install third-party agents
    #[command(subcommand)]
    Plugin(plugin::Command),
    Sandbox(sandbox::Command),
}

/// Runs the `triumvir` command with this process's arguments.
pub fn main() -> ExitCode {
    crate::sandbox::supervise_if_asked();
    run(Cli::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}\n{}", error.fix().unwrap_or_default());
        ExitCode::from(match error.kind() {
            ErrorKind::Unexpected => 1,
            ErrorKind::Input => 2,
            ErrorKind::Refused => 3,
            ErrorKind::Interrupted => 130,
        })
    })
}

fn run(Cli { json, config, command }: Cli) -> Result<ExitCode> {
    #[derive(serde::Deserialize)]
    struct Config {
        #[serde(default)]
        sandbox: Settings,
    }
    let text = config.map(std::fs::read_to_string).transpose().doing("read the configuration")?;
    let config: Config =
        toml::from_str(&text.unwrap_or_default()).doing("read the configuration")?;
    let env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    let runtime = tokio::runtime::Runtime::new().doing("start")?;
    match command {
        Command::Plugin(command) => {
            use etcetera::base_strategy::{BaseStrategy, Xdg};
            let folder = std::env::current_dir().doing("find the current folder")?;
            let data_dir = Xdg::new().doing("find your home")?.data_dir().join("triumvir");
            let context = plugin::Context { folder, data_dir, json };
            runtime.block_on(command.run(&context)).map(|()| ExitCode::SUCCESS)
        }
        Command::Sandbox(command) => {
            runtime.block_on(command.run(Path::new("."), config.sandbox, &env, json))
        }
    }
}
