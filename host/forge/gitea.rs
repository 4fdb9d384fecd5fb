//! Gitea and Forgejo.

use async_trait::async_trait;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    AddedLine, Between, Comment, Forge, Issue, Job, NewPull, Place, Pull, Thread,
    rest::{Rest, Said, User},
};
use crate::error::{Error, Result};

pub(super) struct Gitea(pub Rest);

#[derive(Deserialize)]
struct Review {
    #[serde(flatten)]
    said: Said,
    state: String,
    dismissed: bool,
    /// It counts toward the approvals, which takes write access or a branch rule.
    official: bool,
    comments_count: u64,
}

#[derive(Deserialize)]
struct ReviewComment {
    #[serde(flatten)]
    said: Said,
    path: String,
    /// The line in the new file, or else in the old one.
    position: u64,
    original_position: u64,
    diff_hunk: Option<String>,
    resolver: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Action {
    id: u64,
    name: String,
    head_sha: String,
}

impl Gitea {
    async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        self.0.api.list(&self.0.at(format!("pulls/{number}/reviews?{}", self.0.large))).await
    }

    /// A reply made in the browser has the review and the line of what it answers.
    async fn inline(&self, number: u64, review: &Review) -> Result<Vec<Thread>> {
        let path = self.0.at(format!("pulls/{number}/reviews/{}/comments", review.said.id));
        let mut comments: Vec<ReviewComment> = self.0.api.get(&path).await?;
        comments.sort_by_key(|comment| comment.said.id);
        let mut threads = Vec::new();
        for it in comments {
            let (line, is_old) = (Some(it.position.max(it.original_position)), it.position == 0);
            let place = Some(Place { path: it.path, line, is_old, hunk: it.diff_hunk });
            let thread =
                Thread { place, is_settled: it.resolver.is_some(), ..it.said.alone("line") };
            join(&mut threads, thread, |_| true);
        }
        Ok(threads)
    }

    /// A new review would take the user's unfinished one with it.
    async fn has_draft(&self, number: u64) -> Result<bool> {
        Ok(self.reviews(number).await?.iter().any(|review| review.state == "PENDING"))
    }

    /// Gitea tells only the repository's owner, and Forgejo nobody.
    async fn failed_actions(&self) -> Result<Vec<Action>> {
        #[derive(Deserialize)]
        struct Actions {
            jobs: Option<Vec<Action>>,
        }
        let path = self.0.at(format!("actions/jobs?status=failure&{}", self.0.large));
        let found = self.0.api.try_get::<Actions>(&path, &[403, 404]).await?;
        Ok(found.ok().and_then(|found| found.jobs).unwrap_or_default())
    }
}

/// Adds `new` to a thread on the same line that `fits`, or else to the list.
fn join(threads: &mut Vec<Thread>, new: Thread, fits: impl Fn(&Thread) -> bool) {
    let line = |it: &Thread| it.place.as_ref().map(|at| (at.path.clone(), at.line, at.is_old));
    match threads.iter_mut().find(|it| line(it) == line(&new) && fits(it)) {
        Some(earlier) => earlier.comments.extend(new.comments),
        None => threads.push(new),
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn account(&self) -> Result<String> {
        Ok(self.0.api.get::<User>("user").await?.login)
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        self.0.issue(number).await
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        self.0.pull(number).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.0.open_pulls().await
    }

    async fn find_pull(&self, between: &Between) -> Result<Option<Pull>> {
        self.0.find_pull(between, "").await
    }

    async fn open_pull(&self, between: &Between, new: &NewPull) -> Result<Pull> {
        let title = format!("{}{}", if new.is_draft { "WIP: " } else { "" }, new.title);
        self.0.open_pull(between, json!({ "title": title, "body": new.body })).await
    }

    async fn set_body(&self, number: u64, body: &str) -> Result<()> {
        self.0.set_body(number, body).await
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let (mut threads, mut official) = (Vec::new(), Vec::new());
        for review in self.reviews(number).await? {
            if matches!(&*review.state, "PENDING" | "REQUEST_REVIEW") {
                continue;
            }
            if review.comments_count > 0 {
                // A later review may go on with an open thread, as the host's answers do.
                for thread in self.inline(number, &review).await? {
                    let is_open = !thread.is_settled;
                    join(&mut threads, thread, |earlier| is_open && !earlier.is_settled);
                }
            }
            let is_settled = review.dismissed || review.state == "APPROVED";
            let own = Thread { is_settled, ..review.said.alone("review") };
            official.extend(
                own.comments.iter().filter(|_| review.official).map(|it| it.author.clone()),
            );
            threads.push(own);
        }
        threads.extend(self.0.comments(number).await?.into_iter().map(|it| it.alone("comment")));
        // Numbers rise with time, and a longer one is larger.
        let age = |comment: &Comment| (comment.id.len(), comment.id.clone());
        threads.iter_mut().for_each(|thread| thread.comments.sort_by_key(age));
        for comment in threads.iter_mut().flat_map(|thread| &mut thread.comments) {
            comment.is_vouched = official.contains(&comment.author);
        }
        Ok(threads)
    }

    async fn may_write(&self, comment: &Comment) -> Result<Option<bool>> {
        // Only an administrator may ask about others.
        if let Some(answer) = self.0.may_write(&comment.author).await? {
            return Ok(Some(answer));
        }
        // Those who can be assigned are the writers, and in an organisation its readers too.
        let assignees: Vec<User> = self.0.api.get(&self.0.at("assignees")).await?;
        if assignees.iter().all(|user| user.login != comment.author) {
            return Ok(Some(false));
        }
        let teams = self.0.api.try_get::<IgnoredAny>(&self.0.at("teams"), &[403, 404, 405]).await?;
        Ok((matches!(teams, Err(405)) || comment.is_vouched).then_some(true))
    }

    async fn answer(&self, number: u64, thread: &Thread, text: &str) -> Result<()> {
        let has_draft = self.has_draft(number).await?;
        let Some(Place { path, line, is_old, .. }) = thread.place.as_ref().filter(|_| !has_draft)
        else {
            return self.0.answer(number, thread, text).await;
        };
        let side = if *is_old { "old_position" } else { "new_position" };
        let comment = json!({ "path": path, side: line, "body": text });
        let review = json!({ "event": "COMMENT", "comments": [comment] });
        self.0.post(format!("pulls/{number}/reviews"), review).await
    }

    async fn comment(&self, number: u64, text: &str) -> Result<()> {
        self.0.comment(number, text).await
    }

    async fn comment_on(&self, pull: &Pull, at: &AddedLine, text: &str) -> Result<()> {
        if self.has_draft(pull.number).await? {
            let says = "the token's account has an unfinished review there";
            return Err(Error::refused(says, "submit or delete it"));
        }
        let comment = json!({ "path": at.path, "new_position": at.line, "body": text });
        let review = json!({ "event": "COMMENT", "commit_id": pull.head, "comments": [comment] });
        self.0.post(format!("pulls/{}/reviews", pull.number), review).await
    }

    async fn edit(&self, _: u64, _: &Thread, comment: &Comment, text: &str) -> Result<()> {
        self.0.edit(comment, text).await
    }

    /// Only its web pages can.
    async fn settle(&self, _: u64, _: &Thread, _: bool) -> Result<()> {
        Ok(())
    }

    async fn set_status(&self, pull: &Pull, name: &str, passes: bool, says: &str) -> Result<()> {
        self.0.set_status(pull, name, passes, says).await
    }

    async fn failures(&self, pull: &Pull) -> Result<Vec<Job>> {
        let mut jobs = self.0.failed_statuses(&pull.head).await?;
        let actions = if jobs.is_empty() { Vec::new() } else { self.failed_actions().await? };
        for job in &mut jobs {
            // Its status is named `WORKFLOW / JOB (EVENT)`.
            let is_it = |it: &&Action| {
                it.head_sha == pull.head && job.name.contains(&format!(" / {} (", it.name))
            };
            job.log = actions
                .iter()
                .find(is_it)
                .map(|it| self.0.at(format!("actions/jobs/{}/logs", it.id)));
        }
        Ok(jobs)
    }

    async fn log(&self, path: &str) -> Result<String> {
        self.0.api.tail(path).await
    }
}
