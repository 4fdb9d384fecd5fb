//! GitHub and GitHub Enterprise. Only GraphQL tells which threads are resolved.

use async_trait::async_trait;
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    AddedLine, Between, Comment, Forge, Issue, Job, NewPull, Place, Pull, Thread,
    api::{MOST_PAGES, encoded},
    rest::{Rest, owned_head},
};
use crate::error::Result;

const THREADS: &str = "reviewThreads(first: 50, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { id isResolved path line originalLine diffSide comments(last: 100) { nodes { \
    id url body state lastEditedAt diffHunk author { __typename login } \
    pullRequestReview { authorCanPushToRepository } } } } }";
const REVIEWS: &str = "reviews(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { id url body state lastEditedAt author { __typename login } authorCanPushToRepository } }";
const REPLY: &str = "mutation($thread: ID!, $body: String!) { addPullRequestReviewThreadReply(input: \
    {pullRequestReviewThreadId: $thread, body: $body}) { comment { id } } }";
const EDIT: &str = "mutation($comment: ID!, $body: String!) { updatePullRequestReviewComment(input: \
    {pullRequestReviewCommentId: $comment, body: $body}) { clientMutationId } }";

pub(super) struct GitHub {
    pub rest: Rest,
    /// From the root of the REST API.
    pub graphql: &'static str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<Option<T>>,
    #[serde(default)]
    page_info: PageInfo,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewThread {
    id: String,
    is_resolved: bool,
    path: String,
    line: Option<u64>,
    original_line: Option<u64>,
    diff_side: String,
    comments: Page<Said>,
}

/// A review, or one of its comments.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Said {
    id: String,
    url: String,
    body: String,
    state: String,
    last_edited_at: Option<String>,
    diff_hunk: Option<String>,
    author: Option<Author>,
    #[serde(flatten)]
    access: Access,
    pull_request_review: Option<Access>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Access {
    #[serde(default)]
    author_can_push_to_repository: bool,
}

#[derive(Default, Deserialize)]
struct Author {
    login: String,
    #[serde(rename = "__typename")]
    kind: String,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    output: Value,
    app: Option<Value>,
}

impl From<Said> for Comment {
    fn from(said: Said) -> Self {
        let Said { id, body, author, access, pull_request_review, last_edited_at, .. } = said;
        let Author { login, kind } = author.unwrap_or_default();
        let (is_bot, is_edited) = (kind == "Bot", last_edited_at.is_some());
        // As everywhere else in the API. Without it, a person could have an app's name.
        let author =
            if is_bot { format!("{}[bot]", login.trim_end_matches("[bot]")) } else { login };
        let is_vouched = pull_request_review.unwrap_or(access).author_can_push_to_repository;
        Self { id, author, is_bot, is_vouched, is_edited, body, ..Self::default() }
    }
}

impl From<ReviewThread> for Thread {
    fn from(thread: ReviewThread) -> Self {
        // The token's owner sees their own drafts.
        let said = thread.comments.nodes.into_iter().flatten().filter(|it| it.state != "PENDING");
        let said: Vec<_> = said.collect();
        let place = Place {
            path: thread.path,
            line: thread.line.or(thread.original_line),
            is_old: thread.diff_side == "LEFT",
            hunk: said.first().and_then(|first| first.diff_hunk.clone()),
        };
        Self {
            id: thread.id,
            is_settled: thread.is_resolved,
            place: Some(place),
            url: said.first().map(|first| first.url.clone()),
            comments: said.into_iter().map(Into::into).collect(),
        }
    }
}

impl GitHub {
    async fn ask(&self, query: &str, variables: Value) -> Result<Value> {
        let (api, body) = (&self.rest.api, json!({ "query": query, "variables": variables }));
        let mut answer: Value = api.send(Method::POST, self.graphql, &body).await?;
        match answer.pointer("/errors/0/message") {
            Some(message) => Err(api.strange("graphql", message)),
            None => Ok(answer.get_mut("data").map(Value::take).unwrap_or_default()),
        }
    }

    /// Every node of one connection of the pull request.
    async fn all<T: DeserializeOwned>(&self, number: u64, connection: &str) -> Result<Vec<T>> {
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!, $after: String) {{ \
             repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ \
             page: {connection} }} }} }}"
        );
        let (owner, name) = self.rest.path.split_once('/').unwrap_or_default();
        let (mut all, mut after) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let variables =
                json!({ "owner": owner, "name": name, "number": number, "after": after });
            let data = self.ask(&query, variables).await?;
            let page = Page::<T>::deserialize(&data["repository"]["pullRequest"]["page"]);
            let page = page.map_err(|cause| self.rest.api.strange("graphql", &cause))?;
            all.extend(page.nodes.into_iter().flatten());
            if !page.page_info.has_next_page {
                return Ok(all);
            }
            after = page.page_info.end_cursor;
        }
        Err(self.rest.api.strange("graphql", &format!("it has more than {MOST_PAGES} pages")))
    }
}

#[async_trait]
impl Forge for GitHub {
    /// REST does not tell an app, such as Actions, who it is.
    async fn account(&self) -> Result<String> {
        let data = self.ask("query { viewer { login } }", json!({})).await?;
        String::deserialize(&data["viewer"]["login"])
            .map_err(|cause| self.rest.api.strange("graphql", &cause))
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        self.rest.issue(number).await
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        self.rest.pull(number).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.rest.open_pulls().await
    }

    async fn find_pull(&self, between: &Between) -> Result<Option<Pull>> {
        self.rest.find_pull(between, &format!("&head={}", encoded(&owned_head(between)))).await
    }

    async fn open_pull(&self, between: &Between, new: &NewPull) -> Result<Pull> {
        let fields = json!({ "title": new.title, "body": new.body, "draft": new.is_draft });
        self.rest.open_pull(between, fields).await
    }

    async fn set_body(&self, number: u64, body: &str) -> Result<()> {
        self.rest.set_body(number, body).await
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let inline = self.all::<ReviewThread>(number, THREADS).await?.into_iter().map(Into::into);
        let reviews = self.all::<Said>(number, REVIEWS).await?.into_iter().map(|review| Thread {
            id: review.id.clone(),
            is_settled: !matches!(&*review.state, "CHANGES_REQUESTED" | "COMMENTED"),
            place: None,
            url: Some(review.url.clone()),
            comments: vec![review.into()],
        });
        let comments = self.rest.comments(number).await?.into_iter().map(|it| it.alone("comment"));
        Ok(inline.chain(reviews).chain(comments).collect())
    }

    async fn may_write(&self, comment: &Comment) -> Result<Option<bool>> {
        match comment.is_vouched {
            true => Ok(Some(true)),
            false => self.rest.may_write(&comment.author).await,
        }
    }

    async fn answer(&self, number: u64, thread: &Thread, text: &str) -> Result<()> {
        match thread.place {
            Some(_) => {
                self.ask(REPLY, json!({ "thread": thread.id, "body": text })).await.map(drop)
            }
            None => self.rest.answer(number, thread, text).await,
        }
    }

    async fn comment(&self, number: u64, text: &str) -> Result<()> {
        self.rest.comment(number, text).await
    }

    async fn comment_on(&self, pull: &Pull, at: &AddedLine, text: &str) -> Result<()> {
        let comment = json!({
            "body": text, "commit_id": pull.head, "path": at.path, "line": at.line, "side": "RIGHT",
        });
        self.rest.post(format!("pulls/{}/comments", pull.number), comment).await
    }

    async fn edit(&self, _: u64, thread: &Thread, comment: &Comment, text: &str) -> Result<()> {
        match thread.place {
            Some(_) => self.ask(EDIT, json!({"comment": comment.id, "body": text})).await.map(drop),
            None => self.rest.edit(comment, text).await,
        }
    }

    async fn settle(&self, _: u64, thread: &Thread, is_settled: bool) -> Result<()> {
        let verb = if is_settled { "resolve" } else { "unresolve" };
        let query = format!(
            "mutation($thread: ID!) {{ {verb}ReviewThread(input: {{threadId: $thread}}) \
             {{ clientMutationId }} }}"
        );
        self.ask(&query, json!({ "thread": thread.id })).await.map(drop)
    }

    async fn set_status(&self, pull: &Pull, name: &str, passes: bool, says: &str) -> Result<()> {
        self.rest.set_status(pull, name, passes, says).await
    }

    async fn failures(&self, pull: &Pull) -> Result<Vec<Job>> {
        let path =
            self.rest.at(format!("commits/{}/check-runs?{}", encoded(&pull.head), self.rest.large));
        let runs = self.rest.api.list_at::<CheckRun>(&path, "/check_runs").await?.into_iter();
        let failed =
            runs.filter(|run| matches!(run.conclusion.as_deref(), Some("failure" | "timed_out")));
        let job = |CheckRun { id, name, output, app, .. }| {
            let said =
                ["title", "summary", "text"].into_iter().filter_map(|it| output[it].as_str());
            // A job of Actions has the id of its check run.
            let is_action = app.is_some_and(|app| app["slug"] == "github-actions");
            let log = is_action.then(|| self.rest.at(format!("actions/jobs/{id}/logs")));
            Job { id: format!("run-{id}"), name, summary: Vec::from_iter(said).join("\n"), log }
        };
        Ok(self
            .rest
            .failed_statuses(&pull.head)
            .await?
            .into_iter()
            .chain(failed.map(job))
            .collect())
    }

    async fn log(&self, path: &str) -> Result<String> {
        self.rest.api.tail(path).await
    }
}
