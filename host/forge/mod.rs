//! The forges' APIs, behind one trait: issues, pull requests, review threads and failed CI jobs.

mod api;
mod gitea;
mod github;
mod gitlab;
mod rest;
mod servers;
#[cfg(test)]
mod tests;

use async_trait::async_trait;

use crate::error::Result;
pub use servers::{Project, Servers, Settings, token_variables};

/// One repository on a forge.
#[async_trait]
pub trait Forge: Send + Sync {
    async fn issue(&self, number: u64) -> Result<Issue>;

    async fn pull(&self, number: u64) -> Result<Pull>;

    /// The open pull request between these branches.
    async fn find_pull(&self, between: &Between) -> Result<Option<Pull>>;

    async fn open_pull(&self, between: &Between, new: &NewPull) -> Result<Pull>;

    async fn set_body(&self, number: u64, body: &str) -> Result<()>;

    /// All that has been said on a pull request, resolved or not.
    async fn threads(&self, number: u64) -> Result<Vec<Thread>>;

    /// Whether the comment's author may push. `None` if the forge will not tell this token.
    async fn may_write(&self, comment: &Comment) -> Result<Option<bool>>;

    async fn answer(&self, number: u64, thread: &Thread, text: &str) -> Result<()>;

    /// The CI jobs that have failed on the pull request's head.
    async fn failures(&self, pull: &Pull) -> Result<Vec<Job>>;

    /// The end of the log that a job names.
    async fn log(&self, path: &str) -> Result<String>;
}

pub struct Issue {
    pub title: String,
    pub body: String,
    pub comments: Vec<Comment>,
}

/// A branch, perhaps of a fork, and the branch that it is for.
pub struct Between {
    /// The path of the repository that has `head`, such as `ada/kettle`.
    pub source: String,
    pub head: String,
    pub base: String,
}

pub struct NewPull {
    pub title: String,
    pub body: String,
    pub is_draft: bool,
}

pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub author: String,
    pub body: String,
    /// The commit that the forge has for its branch.
    pub head: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

/// A comment and its replies, if it can have any. A review's own text is one too.
#[derive(Default)]
pub struct Thread {
    pub id: String,
    /// Resolved, dismissed or approving.
    pub is_settled: bool,
    pub place: Option<Place>,
    pub url: Option<String>,
    pub comments: Vec<Comment>,
}

pub struct Place {
    pub path: String,
    pub line: Option<u64>,
    /// The line is one that the change removes.
    pub is_old: bool,
    /// The diff up to that line.
    pub hunk: Option<String>,
}

#[derive(Default)]
pub struct Comment {
    /// No other on the pull request has it.
    pub id: String,
    /// Empty if the account is gone.
    pub author: String,
    pub author_id: i64,
    pub is_bot: bool,
    /// The forge has said with the comment that its author may push.
    pub is_vouched: bool,
    pub body: String,
}

pub struct Job {
    pub id: String,
    pub name: String,
    /// What the forge shows beside the name.
    pub summary: String,
    /// The path of its log in the API, if it may have one.
    pub log: Option<String>,
}
