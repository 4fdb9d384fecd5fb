//! What an iteration leaves for people to read: the report, the journal and the stats.

pub mod amounts;
pub mod archive;
mod doubts;
mod evidence;
pub mod index;
mod inert;
mod journal;
mod live;
mod merged;
mod page;
mod published;
mod pull;
mod ranking;
mod report;
mod standing;
mod stats;
mod story;
mod team;
mod totals;
mod transcript;

use std::collections::HashMap;

use crate::{
    config::{About, CommitType},
    events::{BRANCH_REVIEW, Source, Stop, TESTER_TASK},
    state::{Finished, State},
};
pub use doubts::{add_doubts_of_runs, doubts};
pub use evidence::{REUSED, RunView};
pub use inert::inert;
pub use journal::journal;
pub use live::{Progress, Row, acting, doing, rows};
pub use merged::MergeReport;
pub use page::page;
pub use published::{FollowReport, Followed, PublishReport};
pub use pull::{PullBody, answer};
pub use ranking::{Rank, Ranking};
pub use report::{Outcome, Summary, TestSummary};
pub use standing::Standing;
pub use stats::stats;
pub use story::{Moment, Story, Teller};
pub use team::{TeamView, failing_agents};
pub use totals::{Tally, Totals};
pub use transcript::{Passage, Transcript};

/// The name that the journal and the stats share, without an extension.
fn stem(date: &str, iter: &str) -> String {
    format!("{date}-iter-{iter}")
}

pub fn journal_path(state: &State) -> String {
    journal_of(&state.settings.project.journals, &state.date, &state.iter)
}

pub fn journal_of(folder: &str, date: &str, iter: &str) -> String {
    format!("{folder}/{}.md", stem(date, iter))
}

pub fn stats_path(state: &State) -> String {
    format!("{}/{}.json", state.settings.project.stats, stem(&state.date, &state.iter))
}

/// The status in the journal and the stats, which say how much is there to keep.
fn outcome(state: &State, stop: Option<&Stop>) -> Outcome {
    match stop {
        None => Outcome::Done,
        Some(_) if state.completed().next().is_some() => Outcome::Partial,
        Some(_) => Outcome::Blocked,
    }
}

pub fn commit_range(state: &State) -> String {
    format!("{}..{}", state.start, state.head)
}

/// What the commit of a task is for.
pub fn commit_type(state: &State, task: &str) -> CommitType {
    let mends = matches!(state.work.source, Source::Mini { .. } | Source::Findings { .. })
        || state.docket.case(task).is_some()
        || state.published.feedback.iter().any(|it| it.task == task);
    match task {
        TESTER_TASK => CommitType::Test,
        _ if mends => CommitType::Fix,
        _ => CommitType::Feat,
    }
}

/// Also of the tasks that are in no plan.
pub fn task_title(state: &State, id: &str) -> String {
    match (state.work.tasks.iter().find(|task| task.id == id), state.docket.case(id)) {
        (Some(task), _) => task.title.clone(),
        (None, Some(case)) => case.title(),
        _ if id == BRANCH_REVIEW => "Review of the whole branch".into(),
        _ => "Add end-to-end tests".into(),
    }
}

/// The completed tasks, each with its subject.
fn subjects(state: &State) -> Vec<(&Finished, String)> {
    let titles: HashMap<_, _> =
        state.work.tasks.iter().map(|task| (task.id.as_str(), task.title.as_str())).collect();
    let with_subject = |done: &Finished| match &done.commit {
        Some(commit) => commit.subject.clone(),
        None => {
            let (task, title) = (Some(&*done.task), titles.get(&*done.task).unwrap_or(&""));
            About { iter: &state.iter, task, kind: CommitType::Chore, title }.subject(None)
        }
    };
    state.completed().map(|done| (done, with_subject(done))).collect()
}
