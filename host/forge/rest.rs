//! The part of GitHub's REST API that Gitea and Forgejo have too.

use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    Between, Comment, Issue, Job, Pull, PullState, Thread,
    api::{Api, encoded},
    is_later,
};
use crate::error::{Error, Result};

pub(super) struct Rest {
    pub api: Api,
    /// `OWNER/NAME`
    pub path: String,
    /// The query that asks for the largest pages.
    pub large: &'static str,
}

#[derive(Default, Clone, Deserialize)]
pub(super) struct User {
    #[serde(default)]
    pub login: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

/// Any comment, or a review.
#[derive(Deserialize)]
pub(super) struct Said {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
    pub html_url: Option<String>,
    author_association: Option<String>,
    created_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
    /// A review has this in place of `created_at`.
    submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct RawIssue {
    title: String,
    body: Option<String>,
    html_url: String,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct RawPull {
    number: u64,
    html_url: String,
    state: String,
    merged_at: Option<String>,
    user: Option<User>,
    body: Option<String>,
    head: End,
    base: End,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    repo: Option<Repository>,
}

#[derive(PartialEq, Deserialize)]
struct Repository {
    full_name: String,
}

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    /// Gitea's name for it is `status`.
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct Permission {
    permission: String,
}

impl From<RawPull> for Pull {
    fn from(pull: RawPull) -> Self {
        let RawPull { number, html_url, state, merged_at, user, body, head, base } = pull;
        let state = match (&*state, merged_at) {
            (_, Some(_)) => PullState::Merged,
            ("open", _) => PullState::Open,
            _ => PullState::Closed,
        };
        let (author, body) = (user.unwrap_or_default().login, body.unwrap_or_default());
        let is_from_fork = head.repo != base.repo;
        Self { number, url: html_url, state, author, body, head: head.sha, is_from_fork }
    }
}

impl From<Said> for Comment {
    fn from(said: Said) -> Self {
        let is_edited = is_later(said.updated_at, said.created_at.or(said.submitted_at));
        let Said { id, user, body, author_association, .. } = said;
        let User { login: author, kind } = user.unwrap_or_default();
        let (is_bot, body) = (kind.as_deref() == Some("Bot"), body.unwrap_or_default());
        let is_vouched = author_association.as_deref() == Some("OWNER");
        Self { id: id.to_string(), author, is_bot, is_vouched, is_edited, body, ..Self::default() }
    }
}

impl Said {
    /// As a thread. Each `kind` has numbers of its own.
    pub fn alone(self, kind: &str) -> Thread {
        let (id, url) = (format!("{kind}-{}", self.id), self.html_url.clone());
        let comments = vec![Comment { id: id.clone(), ..self.into() }];
        Thread { id, url, comments, ..Thread::default() }
    }
}

impl Rest {
    pub fn at(&self, rest: impl std::fmt::Display) -> String {
        format!("repos/{}/{rest}", self.path)
    }

    pub async fn post(&self, rest: String, body: Value) -> Result<()> {
        self.api.send::<IgnoredAny>(Method::POST, &self.at(rest), &body).await.map(drop)
    }

    pub async fn issue(&self, number: u64) -> Result<Issue> {
        let issue: RawIssue = self.api.get(&self.at(format!("issues/{number}"))).await?;
        if issue.pull_request.is_some() {
            let message = format!("{} is a pull request", issue.html_url);
            return Err(Error::input(message, "give the number of an issue"));
        }
        let comments = self.comments(number).await?.into_iter().map(Into::into).collect();
        let (title, body) = (issue.title, issue.body.unwrap_or_default());
        Ok(Issue { title, body, comments })
    }

    pub async fn comments(&self, number: u64) -> Result<Vec<Said>> {
        self.api.list(&self.at(format!("issues/{number}/comments?{}", self.large))).await
    }

    pub async fn pull(&self, number: u64) -> Result<Pull> {
        self.api.get::<RawPull>(&self.at(format!("pulls/{number}"))).await.map(Into::into)
    }

    /// `filter` narrows the list, where the forge can.
    async fn list_open(&self, filter: &str) -> Result<Vec<RawPull>> {
        self.api.list(&self.at(format!("pulls?state=open&{}{filter}", self.large))).await
    }

    pub async fn open_pulls(&self) -> Result<Vec<Pull>> {
        Ok(self.list_open("").await?.into_iter().map(Into::into).collect())
    }

    pub async fn find_pull(&self, between: &Between, filter: &str) -> Result<Option<Pull>> {
        let is_it = |RawPull { head, base, .. }: &RawPull| {
            (&head.branch, &base.branch) == (&between.head, &between.base)
                && head
                    .repo
                    .as_ref()
                    .is_some_and(|it| it.full_name.eq_ignore_ascii_case(&between.source))
        };
        Ok(self.list_open(filter).await?.into_iter().find(is_it).map(Into::into))
    }

    /// `fields` has all but the branches.
    pub async fn open_pull(&self, between: &Between, mut fields: Value) -> Result<Pull> {
        let is_fork = !between.source.eq_ignore_ascii_case(&self.path);
        fields["head"] = if is_fork { owned_head(between) } else { between.head.clone() }.into();
        fields["base"] = between.base.clone().into();
        self.api.send::<RawPull>(Method::POST, &self.at("pulls"), &fields).await.map(Into::into)
    }

    pub async fn set_body(&self, number: u64, body: &str) -> Result<()> {
        self.rewrite(format!("pulls/{number}"), body).await
    }

    /// For a comment that [`Said::alone`] has named.
    pub async fn edit(&self, comment: &Comment, text: &str) -> Result<()> {
        let id = comment.id.rsplit('-').next().unwrap_or_default();
        self.rewrite(format!("issues/comments/{id}"), text).await
    }

    async fn rewrite(&self, rest: String, body: &str) -> Result<()> {
        let (path, fields) = (self.at(rest), json!({ "body": body }));
        self.api.send::<IgnoredAny>(Method::PATCH, &path, &fields).await.map(drop)
    }

    pub async fn comment(&self, number: u64, text: &str) -> Result<()> {
        self.post(format!("issues/{number}/comments"), json!({ "body": text })).await
    }

    /// An answer in the conversation, which says what it is to.
    pub async fn answer(&self, number: u64, thread: &Thread, text: &str) -> Result<()> {
        let to =
            thread.url.as_ref().map(|url| format!("In answer to {url}\n\n")).unwrap_or_default();
        self.comment(number, &(to + text)).await
    }

    pub async fn set_status(
        &self,
        pull: &Pull,
        name: &str,
        passes: bool,
        says: &str,
    ) -> Result<()> {
        let state = if passes { "success" } else { "failure" };
        let status =
            json!({"state": state, "context": name, "description": says, "target_url": pull.url});
        self.post(format!("statuses/{}", encoded(&pull.head)), status).await
    }

    pub async fn may_write(&self, user: &str) -> Result<Option<bool>> {
        let path = self.at(format!("collaborators/{}/permission", encoded(user)));
        Ok(match self.api.try_get::<Permission>(&path, &[403, 404]).await? {
            Ok(found) => Some(matches!(&*found.permission, "write" | "admin" | "owner")),
            Err(status) => (status == 404).then_some(false),
        })
    }

    /// The latest status of each context, if that is a failure.
    pub async fn failed_statuses(&self, commit: &str) -> Result<Vec<Job>> {
        let path = self.at(format!("commits/{}/status?{}", encoded(commit), self.large));
        let statuses = self.api.list_at::<Status>(&path, "/statuses").await?.into_iter();
        let failed = statuses.filter(|status| matches!(&*status.state, "failure" | "error"));
        // Gitea numbers them anew for each commit.
        let job = |Status { id, context, description, target_url, .. }| Job {
            id: format!("status-{commit}-{id}"),
            name: context,
            summary: Vec::from_iter(description.into_iter().chain(target_url)).join("\n"),
            log: None,
        };
        Ok(failed.map(job).collect())
    }
}

/// `OWNER:BRANCH`
pub(super) fn owned_head(between: &Between) -> String {
    format!("{}:{}", between.source.split('/').next().unwrap_or_default(), between.head)
}
