//! GitLab, whose merge requests are the others' pull requests.

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    AddedLine, Between, Comment, Forge, Issue, Job, NewPull, Place, Pull, PullState, Thread,
    api::{Api, encoded},
    is_later,
};
use crate::{
    error::{Error, Result},
    pattern::pattern,
};

/// The least role that may push.
const DEVELOPER: u64 = 30;
const LARGE: &str = "per_page=100";

pub(super) struct GitLab {
    pub api: Api,
    /// `GROUP/NAME`, with any subgroups.
    pub path: String,
}

#[derive(Default, Deserialize)]
struct User {
    id: i64,
    username: String,
}

#[derive(Deserialize)]
struct RawIssue {
    title: String,
    description: Option<String>,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    state: String,
    author: Option<User>,
    description: Option<String>,
    sha: Option<String>,
    source_project_id: Option<u64>,
    target_project_id: u64,
    head_pipeline: Option<Pipeline>,
    /// Absent until GitLab has worked out the diff.
    diff_refs: Option<DiffRefs>,
}

#[derive(Deserialize)]
struct DiffRefs {
    base_sha: Option<String>,
    start_sha: Option<String>,
    head_sha: Option<String>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    project_id: u64,
    sha: String,
}

#[derive(Deserialize)]
struct Discussion {
    id: String,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: Option<User>,
    /// GitLab itself wrote it.
    system: bool,
    /// Only members may read it.
    #[serde(default)]
    internal: bool,
    resolved: Option<bool>,
    position: Option<Position>,
    created_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
    resolved_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Position {
    new_path: Option<String>,
    old_path: Option<String>,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

/// A job, or the status that another CI has reported.
#[derive(Deserialize)]
struct Status {
    id: u64,
    name: String,
    status: String,
    #[serde(default)]
    allow_failure: bool,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct Member {
    access_level: u64,
}

#[derive(Deserialize)]
struct Project {
    id: u64,
}

impl From<MergeRequest> for Pull {
    fn from(request: MergeRequest) -> Self {
        let is_from_fork = request.source_project_id != Some(request.target_project_id);
        let MergeRequest { iid, web_url, state, author, description, sha, .. } = request;
        let state = match &*state {
            "merged" => PullState::Merged,
            "closed" => PullState::Closed,
            _ => PullState::Open,
        };
        let (author, body) = (author.unwrap_or_default().username, description.unwrap_or_default());
        Self {
            number: iid,
            url: web_url,
            state,
            author,
            body,
            head: sha.unwrap_or_default(),
            is_from_fork,
        }
    }
}

impl From<Discussion> for Thread {
    fn from(Discussion { id, mut notes }: Discussion) -> Self {
        // What an internal note says could end up in a public commit.
        notes.retain(|note| !note.system && !note.internal);
        let is_settled = notes.iter().all(|note| note.resolved == Some(true));
        let place = notes.first_mut().and_then(|first| first.position.take()).map(|at| Place {
            path: at.new_path.or(at.old_path).unwrap_or_default(),
            line: at.new_line.or(at.old_line),
            is_old: at.new_line.is_none(),
            hunk: None,
        });
        let comment = |Note { id, body, author, created_at, updated_at, resolved_at, .. }| {
            // Resolving a thread touches its notes.
            let is_edited = is_later(updated_at, resolved_at.or(created_at));
            let User { id: author_id, username: author } = author.unwrap_or_default();
            let is_bot = pattern!(r"^(?:project|group)_\d+_bot").is_match(&author);
            Comment {
                id: id.to_string(),
                author,
                author_id,
                is_bot,
                is_vouched: false,
                is_edited,
                body,
            }
        };
        Self {
            id,
            is_settled,
            place,
            url: None,
            comments: notes.into_iter().map(comment).collect(),
        }
    }
}

impl GitLab {
    fn at(&self, rest: impl std::fmt::Display) -> String {
        format!("projects/{}/{rest}", encoded(&self.path))
    }

    async fn id_of(&self, path: &str) -> Result<u64> {
        Ok(self.api.get::<Project>(&format!("projects/{}", encoded(path))).await?.id)
    }

    async fn write(&self, method: Method, rest: String, fields: Value) -> Result<()> {
        self.api.send::<IgnoredAny>(method, &self.at(rest), &fields).await.map(drop)
    }

    async fn merge_request(&self, number: u64) -> Result<MergeRequest> {
        self.api.get(&self.at(format!("merge_requests/{number}"))).await
    }
}

fn discussion(number: u64, thread: &Thread) -> String {
    format!("merge_requests/{number}/discussions/{}", encoded(&thread.id))
}

#[async_trait]
impl Forge for GitLab {
    async fn account(&self) -> Result<String> {
        Ok(self.api.get::<User>("user").await?.username)
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        let issue: RawIssue = self.api.get(&self.at(format!("issues/{number}"))).await?;
        // Even a public issue's notes take a token.
        let notes = match self.api.has_token() {
            true => {
                self.api.list(&self.at(format!("issues/{number}/notes?sort=asc&{LARGE}"))).await?
            }
            false => Vec::new(),
        };
        let comments = Thread::from(Discussion { id: String::new(), notes }).comments;
        let (title, body) = (issue.title, issue.description.unwrap_or_default());
        Ok(Issue { title, body, comments })
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        self.merge_request(number).await.map(Into::into)
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        let path = self.at(format!("merge_requests?state=opened&{LARGE}"));
        Ok(self.api.list::<MergeRequest>(&path).await?.into_iter().map(Into::into).collect())
    }

    async fn find_pull(&self, between: &Between) -> Result<Option<Pull>> {
        let (head, base) = (encoded(&between.head), encoded(&between.base));
        let query = format!("state=opened&source_branch={head}&target_branch={base}&{LARGE}");
        let open: Vec<MergeRequest> =
            self.api.list(&self.at(format!("merge_requests?{query}"))).await?;
        let source = Some(self.id_of(&between.source).await?);
        Ok(open.into_iter().find(|it| it.source_project_id == source).map(Into::into))
    }

    async fn open_pull(&self, between: &Between, new: &NewPull) -> Result<Pull> {
        let fields = json!({
            "source_branch": between.head,
            "target_branch": between.base,
            "target_project_id": self.id_of(&self.path).await?,
            "title": format!("{}{}", if new.is_draft { "Draft: " } else { "" }, new.title),
            "description": new.body,
        });
        let path = format!("projects/{}/merge_requests", encoded(&between.source));
        self.api.send::<MergeRequest>(Method::POST, &path, &fields).await.map(Into::into)
    }

    async fn set_body(&self, number: u64, body: &str) -> Result<()> {
        self.write(Method::PUT, format!("merge_requests/{number}"), json!({"description": body}))
            .await
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let path = self.at(format!("merge_requests/{number}/discussions?{LARGE}"));
        Ok(self.api.list::<Discussion>(&path).await?.into_iter().map(Into::into).collect())
    }

    async fn may_write(&self, comment: &Comment) -> Result<Option<bool>> {
        let path = self.at(format!("members/all/{}", comment.author_id));
        Ok(match self.api.try_get::<Member>(&path, &[403, 404]).await? {
            Ok(member) => Some(member.access_level >= DEVELOPER),
            Err(status) => (status == 404).then_some(false),
        })
    }

    async fn answer(&self, number: u64, thread: &Thread, text: &str) -> Result<()> {
        self.write(Method::POST, discussion(number, thread) + "/notes", json!({"body": text})).await
    }

    async fn comment(&self, number: u64, text: &str) -> Result<()> {
        self.write(Method::POST, format!("merge_requests/{number}/notes"), json!({"body": text}))
            .await
    }

    async fn comment_on(&self, pull: &Pull, at: &AddedLine, text: &str) -> Result<()> {
        let diff = self.merge_request(pull.number).await?.diff_refs;
        let diff = diff.filter(|it| it.head_sha.as_ref() == Some(&pull.head)).ok_or_else(|| {
            Error::refused("GitLab has no diff of that commit", "give the same command again later")
        })?;
        let position = json!({
            "position_type": "text",
            "base_sha": diff.base_sha, "start_sha": diff.start_sha, "head_sha": diff.head_sha,
            "old_path": at.old_path, "new_path": at.path, "new_line": at.line,
        });
        let path = format!("merge_requests/{}/discussions", pull.number);
        self.write(Method::POST, path, json!({ "body": text, "position": position })).await
    }

    async fn edit(&self, number: u64, _: &Thread, comment: &Comment, text: &str) -> Result<()> {
        let path = format!("merge_requests/{number}/notes/{}", comment.id);
        self.write(Method::PUT, path, json!({ "body": text })).await
    }

    async fn settle(&self, number: u64, thread: &Thread, is_settled: bool) -> Result<()> {
        self.write(Method::PUT, discussion(number, thread), json!({ "resolved": is_settled })).await
    }

    async fn set_status(&self, pull: &Pull, name: &str, passes: bool, says: &str) -> Result<()> {
        let state = if passes { "success" } else { "failed" };
        let status =
            json!({"state": state, "name": name, "description": says, "target_url": pull.url});
        self.write(Method::POST, format!("statuses/{}", encoded(&pull.head)), status).await
    }

    async fn failures(&self, pull: &Pull) -> Result<Vec<Job>> {
        let Some(Pipeline { id, project_id, sha }) =
            self.merge_request(pull.number).await?.head_pipeline
        else {
            return Ok(Vec::new());
        };
        let (project, sha) = (format!("projects/{project_id}"), encoded(&sha));
        let path = format!("{project}/repository/commits/{sha}/statuses?pipeline_id={id}&{LARGE}");
        let statuses = self.api.list::<Status>(&path).await?.into_iter();
        let job = |Status { id, name, description, target_url, .. }| Job {
            id: id.to_string(),
            name,
            summary: Vec::from_iter(description.into_iter().chain(target_url)).join("\n"),
            log: Some(format!("{project}/jobs/{id}/trace")),
        };
        Ok(statuses.filter(|it| it.status == "failed" && !it.allow_failure).map(job).collect())
    }

    async fn log(&self, path: &str) -> Result<String> {
        self.api.tail(path).await
    }
}
