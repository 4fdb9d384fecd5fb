//! `triumvir demo`: a real run, offline, in a sample repository.

use std::{path::PathBuf, process::ExitCode};

use super::{Context, run::iterate};
use crate::{
    context::{Environment, HostContext, Options},
    demo,
    error::{Doing, Result},
    work::Input,
};

/// Make a sample repository and run a plan in it, with no model
#[derive(Debug, clap::Args)]
pub struct Command {
    /// A new or empty folder [default: a new one among the temporary files]
    dir: Option<PathBuf>,
    /// Run the sample's tests without the operating system's sandbox
    #[arg(long)]
    unsandboxed: bool,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let folder = match self.dir {
            Some(dir) => context.env.folder.join(dir),
            None => tempfile::Builder::new()
                .prefix("triumvir-demo-")
                .tempdir()
                .doing("create a folder")?
                .keep(),
        };
        demo::create(&folder)?;
        let shown =
            shlex::try_quote(&folder.to_string_lossy()).doing("quote the path")?.into_owned();
        context.note(&format!(
            "Made a sample repository in {shown}. Running `triumvir run plan.md --offline` there."
        ));

        let host = HostContext::open(Environment { folder, ..context.env.clone() })?;
        let input = Input::File { path: "plan.md".into(), range: None, dialect: None };
        let options = Options {
            iter: Some("demo".into()),
            offline: true,
            unsandboxed: self.unsandboxed,
            ..Options::default()
        };
        let status = iterate(context, &host, input, &options).await?;
        context.note(&format!(
            "\nNext:\n  cd {shown}\n  git log --stat main..iter/demo\n  triumvir show demo\n  triumvir merge demo"
        ));
        Ok(status)
    }
}
