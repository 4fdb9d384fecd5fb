//! `triumvir worker`, and the workers as `status` lists them.

use std::{num::NonZeroU16, process::ExitCode, sync::Arc};

use super::{Context, INTERRUPTED, context::tell, table::table};
use crate::{
    cluster::{Address, Presence},
    error::Result,
    text,
    worker::{WorkerOptions, work},
};

/// Run agents and tests for the runs on a NATS server, with your own keys, grants and limits
#[derive(Debug, clap::Args)]
#[command(after_help = "Credentials come from NATS_USER and NATS_PASSWORD, NATS_TOKEN or \
    NATS_CREDS, and certificates from NATS_CA, NATS_CERT and NATS_KEY.")]
pub struct Command {
    /// The server, which must have JetStream: nats://HOST:PORT or tls://HOST:PORT
    #[arg(long, value_name = "URL")]
    nats: String,
    /// Take this many steps at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroU16,
    /// Its name in `status` and in the records [default: the host's name and the process id]
    #[arg(long)]
    name: Option<String>,
    /// Set a limit for each step here, such as test_seconds=600
    #[arg(long = "limit", value_name = "NAME=VALUE")]
    limits: Vec<String>,
    /// Let each run's project.setup use the network
    #[arg(long)]
    allow_setup: bool,
    /// Also let it run after an agent has changed the dependencies, if the run allows that
    #[arg(long)]
    allow_new_dependencies: bool,
    /// Also run plugins that you have not installed, with all that their manifests ask for
    #[arg(long)]
    allow_plugins: bool,
    /// Run commands without the operating system's sandbox; the journal says so
    #[arg(long)]
    unsandboxed: bool,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let usual_name = || {
            let machine = rustix::system::uname();
            format!("{}-{}", machine.nodename().to_string_lossy(), std::process::id())
        };
        let options = WorkerOptions {
            address: Address::parse(&self.nats)?,
            name: self.name.unwrap_or_else(usual_name),
            jobs: self.jobs.get().into(),
            limits: self.limits,
            allow_setup: self.allow_setup || self.allow_new_dependencies,
            allow_new_dependencies: self.allow_new_dependencies,
            allow_plugins: self.allow_plugins,
            unsandboxed: self.unsandboxed,
            say: if context.quiet { Arc::new(|_| {}) } else { Arc::new(tell) },
        };
        context.catch_signals()?;
        work(context.env.clone(), options).await.map(|()| INTERRUPTED.into())
    }
}

/// What a server's roll call gave.
pub fn render(address: &Address, workers: &Result<Vec<Presence>>) -> String {
    let workers = match workers {
        Ok(workers) if !workers.is_empty() => workers,
        Ok(_) => {
            return format!(
                "There are no workers at {address}, so its runs are waiting. \
                 `triumvir worker --nats {address}` starts one.\n"
            );
        }
        Err(error) => {
            return format!("The workers are unknown: {}\n", text::line(&error.to_string()));
        }
    };
    let mut rows = vec![["WORKER", "VERSION", "BUSY", "STEPS", "DOING"].map(String::from).to_vec()];
    rows.extend(workers.iter().map(|worker| {
        vec![
            text::short(&worker.name, 80),
            text::short(&worker.version, 20),
            format!("{}/{}", worker.busy.len(), worker.jobs),
            worker.finished.to_string(),
            text::short(&worker.busy.join("; "), 100),
        ]
    }));
    format!("{} at {address}:\n{}", text::count(workers.len(), "worker"), table(&rows, 2..4))
}
