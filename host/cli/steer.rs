//! `triumvir steer` and `stop`: a word to a run from elsewhere.

use std::process::ExitCode;

use serde::Serialize;

use super::{Context, show};
use crate::{error::Result, records::Standing, run};

/// Tell the working agent something before its next model call; that task's reviewers hear it too
#[derive(Debug, clap::Args)]
pub struct Steer {
    /// The iteration's id
    id: String,
    /// What to do differently
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Only this task, now or when it begins [default: those under way, or else the next]
    #[arg(long, value_name = "TASK")]
    task: Option<String>,
}

/// Pause a run from elsewhere, and wait until it has saved its work
#[derive(Debug, clap::Args)]
pub struct Stop {
    /// The iteration's id
    id: String,
}

#[derive(Serialize)]
struct Stopped {
    version: u32,
    was_running: bool,
    #[serde(flatten)]
    now: Standing,
}

impl Steer {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let host = context.host()?;
        let steered =
            run::steer(&host, &host.store()?.find(&self.id)?, self.task, &self.text).await?;
        context.report(&format!("{steered}\n"), &steered).map(|()| ExitCode::SUCCESS)
    }
}

impl Stop {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let host = context.host()?;
        let (now, was_running) = run::stop(&host, &host.store()?.find(&self.id)?).await?;
        let lead = if was_running { "" } else { "It was not running.\n" };
        let text = format!("{lead}{}", show::summary(&now));
        context.report(&text, &Stopped { version: 1, was_running, now }).map(|()| ExitCode::SUCCESS)
    }
}
