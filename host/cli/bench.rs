//! `triumvir bench`, which only the build of `cargo xtask bench` has.

use std::process::ExitCode;

use super::{Context, context::print};
use crate::{
    error::Result,
    run::bench::{Loop, time},
};

/// Run a loop this many times, and print its seconds
#[derive(Debug, clap::Args)]
#[command(hide = true)]
pub struct Command {
    what: Loop,
    count: usize,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let time = time(&context.host()?, self.what, self.count).await?;
        print(&format!("{}\n", time.as_secs_f64())).map(|()| ExitCode::SUCCESS)
    }
}
