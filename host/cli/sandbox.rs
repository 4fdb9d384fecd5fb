//! `triumvir sandbox`: tries a command in the sandbox, in the current folder.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use super::{
    Context,
    context::{print, print_json, tell},
};
use crate::{
    context::Environment,
    error::{Doing, Error, Result},
    events::Protection,
    files,
    sandbox::{self, Backend, Job, Outcome, Reach, Sandbox, Services},
    web::Network,
};

const CLEANUP: Duration = Duration::from_secs(30);

/// Try a command in the sandbox, with the current folder writable
#[derive(Debug, clap::Args)]
pub struct Command {
    /// How to confine the command [default: sandbox.backend]
    #[arg(long, value_enum)]
    backend: Option<Backend>,
    /// Allow the network, as for the setup command
    #[arg(long)]
    network: bool,
    /// Allow only these hosts, as a `network` list does
    #[arg(long, value_name = "HOST,…", value_delimiter = ',', conflicts_with = "network")]
    hosts: Option<Vec<String>>,
    /// Start the project's [services] first, as for the tests
    #[arg(long, conflicts_with = "network")]
    services: bool,
    /// Keep only the clean environment and the limits
    #[arg(long, conflicts_with = "backend")]
    unsandboxed: bool,
    /// Keep the private home, with its caches, in this folder [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Give the command this text as its standard input
    #[arg(long, value_name = "TEXT")]
    input: Option<String>,
    /// Stop the command after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 1800)]
    timeout: u64,
    /// A program and its arguments, or one shell script. Without it, shows what is enforced
    #[arg(last = true, value_name = "COMMAND")]
    words: Vec<String>,
}

impl Command {
    /// Gives the command's own exit status.
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (Environment { folder, vars, .. }, json) = (&context.env, context.json);
        let config = context.host()?.config;
        let all = if self.services { config.servers() } else { Vec::new() };
        let mut settings = config.sandbox;
        settings.backend = self.backend.unwrap_or(settings.backend);
        let sandbox = Sandbox::new(settings, self.unsandboxed, vars)?;
        let script = match self.words.as_slice() {
            [] => return describe(&sandbox.protection(), json).map(|()| ExitCode::SUCCESS),
            [script] => script.clone(),
            words => {
                shlex::try_join(words.iter().map(String::as_str)).doing("quote the command")?
            }
        };
        let reach = match self.hosts {
            Some(hosts) => {
                Reach { network: hosts_flag("--hosts", hosts)?, setting: "--hosts".into() }
            }
            None => Reach { network: self.network.into(), ..Reach::default() },
        };
        let folder = folder.canonicalize().doing(format_args!("open {}", folder.display()))?;
        let scratch = files::temporary_folder()?;
        let guard = scratch.path().join("guard");
        let job = Job {
            script,
            stdin: self.input,
            tree: folder.clone(),
            home: self.home.map_or_else(|| scratch.path().join("home"), |home| folder.join(home)),
            tmp: scratch.path().join("tmp"),
            write: Vec::new(),
            read: Vec::new(),
            env: Vec::new(),
            reach,
            timeout: Duration::from_secs(self.timeout),
            guard: guard.clone(),
        };
        context.catch_signals()?;
        let running = sandbox.run_beside(job, Services { all: &all, are_optional: false });
        let outcome = context.env.interrupt.run_until_cancelled(running).await;
        sandbox::wait_until_idle(&guard, CLEANUP).await?;
        let outcome = outcome.ok_or_else(Error::interrupted)??;
        report(&outcome, json)?;
        Ok(u8::try_from(outcome.status).map_or(ExitCode::FAILURE, ExitCode::from))
    }
}

pub fn hosts_flag(flag: &str, hosts: Vec<String>) -> Result<Network> {
    Network::of(hosts).map_err(|why| Error::input(format!("{flag}: {why}"), "correct that host"))
}

fn describe(protection: &Protection, json: bool) -> Result<()> {
    if json {
        return print_json(protection);
    }
    let loopback = if protection.private_loopback { "yes" } else { "no" };
    let gaps: String = protection.gaps.iter().map(|gap| format!("Gap: {gap}\n")).collect();
    print(&format!("Back end: {}\nPrivate loopback: {loopback}\n{gaps}", protection.backend))
}

fn report(outcome: &Outcome, json: bool) -> Result<()> {
    if json {
        return print_json(outcome);
    }
    print(&outcome.output.replace("\r\n", "\n"))?;
    if let Some(limit) = &outcome.stopped_by {
        tell(&format!("triumvir: stopped by {limit}"));
    }
    outcome.refused.iter().for_each(|refusal| tell(&refusal.to_string()));
    if let Some(denial) = &outcome.denial {
        let (resource, setting) = (&denial.resource, &denial.setting);
        tell(&format!("triumvir: the sandbox seems to have refused {resource}; see {setting}"));
    }
    Ok(())
}
