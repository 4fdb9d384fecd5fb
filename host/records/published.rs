//! The reports of `publish` and `follow`.

use serde::Serialize;

use super::Summary;
use crate::{
    events::{Doubt, LogEntry, PullRequest},
    state::State,
    text::{self, count, line},
};

const LISTED_COMMITS: usize = 20;

#[derive(Debug, Serialize)]
pub struct PublishReport {
    version: u32,
    status: &'static str,
    iter: String,
    branch: String,
    base: String,
    pub commit: String,
    subjects: Vec<String>,
    /// Absent if nothing was pushed.
    remote: Option<String>,
    pull_request: Option<Link>,
    doubts: Vec<Doubt>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Link {
    number: u64,
    url: String,
}

#[derive(Debug, Serialize)]
pub struct FollowReport {
    pub version: u32,
    pub status: Followed,
    pub iter: String,
    pub pull_request: Link,
    /// Those whose work this command has pushed.
    pub tasks: Vec<String>,
    pub commit: Option<String>,
    pub answered: usize,
    pub passed_over: Vec<String>,
    pub warnings: Vec<String>,
    /// The report of a run that stopped.
    pub run: Option<Summary>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Followed {
    Open,
    Merged,
    Closed,
    Stopped,
}

impl From<&PullRequest> for Link {
    fn from(pull: &PullRequest) -> Self {
        Self { number: pull.number, url: pull.url.clone() }
    }
}

impl PublishReport {
    pub fn new(
        state: &State,
        base: String,
        commit: String,
        commits: &[LogEntry],
        remote: Option<&str>,
        warnings: Vec<String>,
    ) -> Self {
        let published = &state.published;
        Self {
            version: 1,
            status: "PUBLISHED",
            iter: state.iter.clone(),
            branch: published.latest().map(|latest| latest.branch.clone()).unwrap_or_default(),
            base,
            commit,
            subjects: commits.iter().map(|commit| commit.subject().into()).collect(),
            remote: remote.map(Into::into),
            pull_request: published.pull.as_ref().filter(|_| remote.is_some()).map(Link::from),
            doubts: super::doubts(state),
            warnings,
        }
    }

    pub fn text(&self) -> String {
        let Self { iter, branch, base, commit, subjects, .. } = self;
        let commits = count(subjects.len(), "commit");
        let mut lines = vec![format!("{branch} is at {commit:.12}, {commits} on {base}:")];
        lines.extend(subjects.iter().take(LISTED_COMMITS).map(|it| format!("  {}", line(it))));
        lines.extend((subjects.len() > LISTED_COMMITS).then(|| "  …".into()));
        lines.push(
            self.remote.as_ref().map_or("Not pushed.".into(), |it| format!("Pushed to {it}.")),
        );
        lines.extend(
            self.doubts.iter().map(|it| format!("Doubt: {}", text::short(&it.to_string(), 400))),
        );
        lines.extend(self.warnings.iter().map(|it| format!("Warning: {}", text::short(it, 400))));
        if let Some(pull) = &self.pull_request {
            lines.push(format!("Pull request: {}\nNext: triumvir follow {iter}", line(&pull.url)));
        }
        lines.join("\n") + "\n"
    }
}

impl FollowReport {
    pub fn new(iter: &str, pull: &PullRequest) -> Self {
        let (tasks, commit, answered, passed_over, warnings, run) = Default::default();
        let (status, iter, pull_request) = (Followed::Open, iter.into(), pull.into());
        Self {
            version: 1,
            status,
            iter,
            pull_request,
            tasks,
            commit,
            answered,
            passed_over,
            warnings,
            run,
        }
    }

    pub fn text(&self) -> String {
        let mut lines =
            Vec::from_iter(self.run.as_ref().map(|run| run.text().trim_end().to_owned()));
        if let Some(commit) = &self.commit {
            let (tasks, threads) =
                (count(self.tasks.len(), "task"), count(self.answered, "thread"));
            lines.push(format!("Finished {tasks} and answered {threads}. It is at {commit:.12}."));
        }
        lines.extend(self.passed_over.iter().map(|it| format!("Passed over: {it}")));
        lines.extend(self.warnings.iter().map(|it| format!("Warning: {}", text::short(it, 400))));
        let (url, iter) = (line(&self.pull_request.url), &self.iter);
        lines.push(match self.status {
            Followed::Open if self.commit.is_none() => {
                format!("{url} is open, and has nothing new.")
            }
            Followed::Open => format!("{url} is open."),
            Followed::Merged => format!("{url} is merged."),
            Followed::Closed => format!("{url} was closed, and not merged."),
            Followed::Stopped if self.run.is_some() => {
                format!("After that step, `triumvir follow {iter}` pushes and answers.")
            }
            Followed::Stopped => format!("Stopped. `triumvir follow {iter}` goes on with {url}"),
        });
        lines.join("\n") + "\n"
    }
}
