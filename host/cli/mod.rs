//! The command line: the only code that prints.

#[cfg(feature = "bench")]
mod bench;
mod clean;
mod context;
mod demo;
mod detach;
mod dispatch;
mod doctor;
mod draft;
mod init;
mod init_setup;
mod journal;
mod mcp;
mod merge;
mod plan;
mod plugin;
mod progress;
mod publish;
mod reference;
mod replay;
mod research;
mod review;
mod run;
mod sandbox;
mod show;
mod show_team;
mod stats;
mod status;
mod steer;
mod table;
mod triage;
mod verify;
mod watch;
mod worker;

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;

use crate::{
    error::{Doing, ErrorKind, Result},
    text,
};
use context::Context;

/// The exit status for work that was stopped or refused.
const STOPPED: u8 = 3;
const INTERRUPTED: u8 = 130;

#[derive(Parser)]
#[command(version, about, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 done, 1 unexpected failure, 2 bad input, 3 stopped, 130 interrupted.\n\
                        New here? Try `triumvir demo`."
)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Act as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Read this configuration on top of your own and the repository's
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Show no progress
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Also write the result to this file, as JSON. It is for `mcp`
    #[arg(long, hide = true)]
    result_file: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    Demo(demo::Command),
    Init(init::Command),
    Doctor(doctor::Command),
    Draft(draft::Command),
    Plan(plan::Command),
    Run(run::Run),
    Fix(run::Fix),
    Triage(triage::Command),
    Research(research::Command),
    Watch(watch::Command),
    Steer(steer::Steer),
    Stop(steer::Stop),
    Resume(run::Resume),
    Publish(publish::Publish),
    Follow(publish::Follow),
    Merge(merge::Merge),
    Discard(merge::Discard),
    Clean(clean::Command),
    Status(status::Command),
    Show(show::Command),
    Stats(stats::Command),
    Replay(replay::Command),
    Dispatch(dispatch::Command),
    Review(review::Command),
    Verify(verify::Command),
    /// Write, publish and install third-party agents
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Look after the journals
    #[command(subcommand)]
    Journal(journal::Command),
    Sandbox(sandbox::Command),
    Mcp(mcp::Command),
    Worker(worker::Command),
    Completions(reference::Completions),
    Reference(reference::Reference),
    #[cfg(feature = "bench")]
    Bench(bench::Command),
}

impl Command {
    async fn run(self, context: &mut Context) -> Result<ExitCode> {
        let detaches = match &self {
            Self::Run(run::Run { detach, .. }) | Self::Resume(run::Resume { detach, .. }) => {
                detach.detach
            }
            Self::Draft(command) => command.detach,
            _ => false,
        };
        if detaches && let Some(status) = detach::fork(context).await? {
            return Ok(status);
        }
        match self {
            Self::Draft(command) => command.run(context).await,
            Self::Watch(command) => command.run(context).await,
            Self::Steer(command) => command.run(context).await,
            Self::Stop(command) => command.run(context).await,
            Self::Publish(command) => command.run(context).await,
            Self::Follow(command) => command.run(context).await,
            Self::Demo(command) => command.run(context).await,
            Self::Init(command) => command.run(context).await,
            Self::Doctor(command) => command.run(context).await,
            Self::Journal(command) => command.run(context).await,
            Self::Plan(command) => command.run(context),
            Self::Run(command) => command.run(context).await,
            Self::Fix(command) => command.run(context).await,
            Self::Triage(command) => command.run(context).await,
            Self::Research(command) => command.run(context).await,
            Self::Resume(command) => command.run(context).await,
            Self::Merge(command) => command.run(context).await,
            Self::Discard(command) => command.run(context).await,
            Self::Clean(command) => command.run(context).await,
            Self::Status(command) => command.run(context).await,
            Self::Show(command) => command.run(context),
            Self::Stats(command) => command.run(context),
            Self::Replay(command) => command.run(context).await,
            Self::Dispatch(command) => command.run(context).await,
            Self::Plugin(command) => command.run(context).await,
            Self::Review(command) => command.run(context).await,
            Self::Verify(command) => command.run(context).await,
            Self::Mcp(command) => command.run(context).await,
            Self::Worker(command) => command.run(context).await,
            Self::Completions(command) => command.run(),
            Self::Reference(command) => command.run(context),
            Self::Sandbox(command) => command.run(context).await,
            #[cfg(feature = "bench")]
            Self::Bench(command) => command.run(context).await,
        }
    }
}

/// Runs the `triumvir` command with this process's arguments.
pub fn main() -> ExitCode {
    crate::init();
    let Cli { global, command } = Cli::parse();
    let run = || {
        let mut context = Context::new(global)?;
        let runtime = tokio::runtime::Runtime::new().doing("start the runtime")?;
        let status = runtime.block_on(command.run(&mut context));
        // Nothing left is worth waiting for, and a name lookup cannot be cancelled.
        runtime.shutdown_background();
        status
    };
    run().unwrap_or_else(|error| {
        context::tell(&format!("error: {error}"));
        error.fix().inspect(|fix| context::tell(&format!("fix: {}", text::visible(fix))));
        ExitCode::from(match error.kind() {
            ErrorKind::Unexpected => 1,
            ErrorKind::Input => 2,
            ErrorKind::Refused => STOPPED,
            ErrorKind::Interrupted => INTERRUPTED,
        })
    })
}
