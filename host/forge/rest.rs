//! The part of GitHub's REST API that Gitea and Forgejo have too.

use reqwest::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    Between, Comment, Issue, Job, Pull, PullState, Thread,
    api::{Api, encoded},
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

#[derive(Deserialize)]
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
    fn from(RawPull { number, html_url, state, merged_at, user, body, head, .. }: RawPull) -> Self {
        let state = match (&*state, merged_at) {
            (_, Some(_)) => PullState::Merged,
            ("open", _) => PullState::Open,
            _ => PullState::Closed,
        };
        let (author, body) = (user.unwrap_or_default().login, body.unwrap_or_default());
        Self { number, url: html_url, state, author, body, head: head.sha }
    }
}

impl From<Said> for Comment {
    fn from(Said { id, user, body, author_association, .. }: Said) -> Self {
        let User { login: author, kind } = user.unwrap_or_default();
        let (is_bot, body) = (kind.as_deref() == Some("Bot"), body.unwrap_or_default());
        let is_vouched = author_association.as_deref() == Some("OWNER");
        Self { id: id.to_string(), author, is_bot, is_vouched, body, ..Self::default() }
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
    pub async fn find_pull(&self, between: &Between, filter: &str) -> Result<Option<Pull>> {
        let path = self.at(format!("pulls?state=open&{}{filter}", self.large));
        let is_it = |RawPull { head, base, .. }: &RawPull| {
            (&head.branch, &base.branch) == (&between.head, &between.base)
                && head
                    .repo
                    .as_ref()
                    .is_some_and(|it| it.full_name.eq_ignore_ascii_case(&between.source))
        };
        Ok(self.api.list(&path).await?.into_iter().find(is_it).map(Into::into))
    }

    /// `fields` has all but the branches.
    pub async fn open_pull(&self, between: &Between, mut fields: Value) -> Result<Pull> {
        let is_fork = !between.source.eq_ignore_ascii_case(&self.path);
        fields["head"] = if is_fork { owned_head(between) } else { between.head.clone() }.into();
        fields["base"] = between.base.clone().into();
        self.api.send::<RawPull>(Method::POST, &self.at("pulls"), &fields).await.map(Into::into)
    }

    pub async fn set_body(&self, number: u64, body: &str) -> Result<()> {
        let (path, fields) = (self.at(format!("pulls/{number}")), json!({ "body": body }));
        self.api.send::<IgnoredAny>(Method::PATCH, &path, &fields).await.map(drop)
    }

    /// An answer in the conversation, which says what it is to.
    pub async fn comment(&self, number: u64, thread: &Thread, text: &str) -> Result<()> {
        let to =
            thread.url.as_ref().map(|url| format!("In answer to {url}\n\n")).unwrap_or_default();
        self.post(format!("issues/{number}/comments"), json!({ "body": to + text })).await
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
