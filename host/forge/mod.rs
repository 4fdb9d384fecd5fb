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
use jiff::Timestamp;

use crate::error::Result;
pub use servers::{Project, Servers, Settings, token_variables};

/// One repository on a forge.
#[async_trait]
pub trait Forge: Send + Sync {
    /// The token's account, as a comment's `author` has it.
    async fn account(&self) -> Result<String>;

    async fn issue(&self, number: u64) -> Result<Issue>;

    async fn pull(&self, number: u64) -> Result<Pull>;

    async fn open_pulls(&self) -> Result<Vec<Pull>>;

    /// The open pull request between these branches.
    async fn find_pull(&self, between: &Between) -> Result<Option<Pull>>;

    async fn open_pull(&self, between: &Between, new: &NewPull) -> Result<Pull>;

    async fn set_body(&self, number: u64, body: &str) -> Result<()>;

    /// All that has been said on a pull request, resolved or not.
    async fn threads(&self, number: u64) -> Result<Vec<Thread>>;

    /// Whether the comment's author may push. `None` if the forge will not tell this token.
    async fn may_write(&self, comment: &Comment) -> Result<Option<bool>>;

    async fn answer(&self, number: u64, thread: &Thread, text: &str) -> Result<()>;

    /// A new comment in the conversation.
    async fn comment(&self, number: u64, text: &str) -> Result<()>;

    /// A new thread on a line that the pull request's head adds.
    async fn comment_on(&self, pull: &Pull, line: &AddedLine, text: &str) -> Result<()>;

    async fn edit(&self, number: u64, thread: &Thread, comment: &Comment, text: &str)
    -> Result<()>;

    /// Resolves or reopens a thread on a line, if the forge's API can.
    async fn settle(&self, number: u64, thread: &Thread, is_settled: bool) -> Result<()>;

    /// Sets a commit status on the pull request's head.
    async fn set_status(&self, pull: &Pull, name: &str, passes: bool, says: &str) -> Result<()>;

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
    /// Its branch is in another repository, or in one that is gone.
    pub is_from_fork: bool,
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

pub struct AddedLine<'a> {
    pub path: &'a str,
    /// The file's path before the change.
    pub old_path: &'a str,
    pub line: u32,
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
    /// It has changed since it was written, perhaps at another's hand.
    pub is_edited: bool,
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

/// A forge may take two stamps for one event, a moment apart.
fn is_later(this: Option<Timestamp>, than: Option<Timestamp>) -> bool {
    this.zip(than).is_some_and(|(this, than)| this.duration_since(than).as_secs() >= 1)
}
