//! `triumvir research`: runs the bundled research workflow, as `run` would run a copy of it.

use std::process::ExitCode;

use super::{
    Context,
    context::print,
    run::{Branch, Terms, conclude},
};
use crate::{
    bundled,
    context::Options,
    error::{Error, Result},
    run::run,
    work::Input,
};

/// Research a topic, and leave a report on a branch in which every claim can be traced
#[derive(Debug, clap::Args)]
#[command(mut_arg("offline", |flag| flag.requires("papers").help(
    "Use no model and no network: rank and quote the files in --papers"
)))]
pub struct Command {
    /// A few words, or a question
    #[arg(required_unless_present = "print_workflow")]
    topic: Option<String>,
    /// Also read the PDF, Markdown and text files in this folder
    #[arg(long, value_name = "DIR")]
    papers: Option<String>,
    /// Print the workflow, to change it and give it to `triumvir run`
    #[arg(long, conflicts_with_all = ["topic", "json"])]
    print_workflow: bool,
    /// Work on this many independent tasks at once [default: 2]
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    terms: Terms,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Some(topic) = self.topic else {
            return print(bundled::RESEARCH).map(|()| ExitCode::SUCCESS);
        };
        if !topic.contains(char::is_alphanumeric) {
            return Err(Error::input("the topic has no words", "say what to research"));
        }
        let papers = self.papers.map(|folder| format!("papers={folder}"));
        let params = [format!("topic={}", topic.trim())].into_iter().chain(papers).collect();
        let (Branch { iter, base }, terms) = (self.branch, Options::from(self.terms));
        let options =
            Options { iter, base, params, jobs: self.jobs, no_network: terms.offline, ..terms };

        let host = context.host()?;
        context.catch_signals()?;
        let input = Input::BuiltIn { name: "research", workflow: bundled::RESEARCH };
        let summary = run(&host, input, &options).await?;
        let status = conclude(context, &summary)?;
        if summary.blocked.is_none() {
            let id = &summary.iter;
            context.note(&format!("Read it: git show iter/{id}:research/{id}/report.md"));
        }
        Ok(status)
    }
}
