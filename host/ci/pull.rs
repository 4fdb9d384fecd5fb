//! The change's pull request: the waivers in its comments, and the review's own comments there.

use std::collections::{BTreeMap, HashSet, btree_map::Entry};

use super::{
    Change,
    gate::{
        Verdict, VerdictStatus,
        comments::{self, Mark, Wording},
        waiver::{self, Waivers},
    },
};
use crate::{
    context::{forge_of, upstream},
    error::{Error, ErrorKind, Result},
    forge::{AddedLine, Comment, Forge, Pull, Thread},
    text::{self, abbreviated},
};

/// Further findings are in the summary only.
const MOST_LINE_COMMENTS: usize = 30;

pub struct PullRequest<'a> {
    change: &'a Change<'a>,
    forge: Box<dyn Forge>,
    pull: Pull,
    /// The token's. Only its comments are the review's own, whatever mark another has.
    account: String,
    threads: Vec<Thread>,
}

impl<'a> PullRequest<'a> {
    /// The one with this number, or else the open one whose head is the change's.
    pub async fn find(change: &'a Change<'a>, number: Option<u64>) -> Result<Self> {
        let host = change.host;
        let remote = upstream(host)?.ok_or_else(|| {
            Error::input("there is no remote that has the pull request", "add it as `origin`")
        })?;
        let project = forge_of(host, remote).await?;
        project.check_token()?;
        let forge = project.connect(host.env.note)?;
        let pull = match number {
            Some(number) => forge.pull(number).await?,
            None => only_one(forge.open_pulls().await?, &change.head)?,
        };
        let account = forge.account().await?;
        let this = Self { change, forge, pull, account, threads: Vec::new() };
        this.check_head().map(|()| this)
    }

    fn check_head(&self) -> Result<()> {
        let (Pull { number, head, .. }, own) = (&self.pull, &self.change.head);
        let (theirs, ours) = (text::line(abbreviated(head)), abbreviated(own));
        (head == own).then_some(()).ok_or_else(|| {
            Error::input(
                format!("the head of pull request {number} is {theirs}, and not {ours}"),
                "push your commits; in CI, review its latest commit, and not a merge that CI has made of it",
            )
        })
    }

    /// Fails unless its code may run in a job that holds the token.
    pub fn check_not_a_fork(&self) -> Result<()> {
        let Pull { number, is_from_fork, .. } = self.pull;
        (!is_from_fork).then_some(()).ok_or_else(|| {
            Error::input(
                format!("pull request {number} is from a fork, so its code must not run beside the token"),
                "review it without the token and with `--output json=FILE`; then, in another job, \
                 give `--from FILE --comment`",
            )
        })
    }

    /// Reads it as it is now, and adds the waivers in its comments.
    pub async fn read(&mut self, waivers: &mut Waivers) -> Result<()> {
        self.pull = self.forge.pull(self.pull.number).await?;
        self.check_head().map_err(Error::into_refusal)?;
        self.threads = self.forge.threads(self.pull.number).await?;
        let all = self.threads.iter().flat_map(|thread| &thread.comments);
        let mut access = BTreeMap::new();
        for comment in all.filter(|it| !it.author.is_empty() && waiver::is_asked_in(&it.body)) {
            if comment.is_bot || Mark::of(&comment.body).is_some() {
                continue;
            }
            let may_write = match access.entry((&comment.author, comment.is_vouched)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(self.forge.may_write(comment).await?),
            };
            let objection = match may_write {
                Some(true) if comment.is_edited => Some("its comment was edited; write a new one"),
                Some(true) => None,
                Some(false) => Some("they have no write access"),
                None => Some("the forge will not tell this token whether they have write access"),
            };
            waivers.add_comment(&comment.author, &comment.body, objection);
        }
        Ok(())
    }

    /// Brings the comments up to date, and sets the commit status with the name `status`.
    pub async fn post(&self, verdict: &Verdict, status: Option<&str>) -> Result<()> {
        if let Some(name) = status {
            let passes = verdict.status == VerdictStatus::Passed;
            self.forge.set_status(&self.pull, name, passes, verdict.word()).await?;
        }
        let (summary, mut has_summary, mut known) =
            (comments::summary(verdict), false, HashSet::new());
        for thread in &self.threads {
            for comment in thread.comments.iter().filter(|it| it.author == self.account) {
                match Mark::of(&comment.body) {
                    Some(Mark::Summary) => {
                        has_summary = true;
                        self.edit(thread, comment, &summary).await?;
                    }
                    Some(Mark::Finding(mark)) => {
                        known.insert(mark.fingerprint);
                        let revised = comments::revised(verdict, &mark, &comment.body);
                        let Some(Wording { body, is_settled }) = revised else { continue };
                        // Only on a change, so that whoever has resolved or reopened it since prevails.
                        if is_settled != mark.is_settled {
                            self.settle(thread, is_settled).await;
                        }
                        self.edit(thread, comment, &body).await?;
                    }
                    None => {}
                }
            }
        }
        if !has_summary {
            self.forge.comment(self.pull.number, &self.redacted(&summary)).await?;
        }
        self.comment_on_lines(verdict, &known).await?;
        (self.change.host.env.note)(&format!("commented at {}", text::line(&self.pull.url)));
        Ok(())
    }

    async fn comment_on_lines(&self, verdict: &Verdict, known: &HashSet<&str>) -> Result<()> {
        let added = comments::places(verdict).filter_map(|(fingerprint, path, line)| {
            let edit = self.change.edits.iter().find(|edit| edit.path == *path)?;
            let at = AddedLine { path: &edit.path, old_path: edit.source(), line };
            edit.added.iter().any(|(added, _)| *added == line).then_some((fingerprint, at))
        });
        for (fingerprint, at) in Vec::from_iter(added.take(MOST_LINE_COMMENTS)) {
            let new =
                comments::wording(verdict, fingerprint).filter(|_| !known.contains(fingerprint));
            let Some(Wording { body, .. }) = new else { continue };
            match self.forge.comment_on(&self.pull, &at, &self.redacted(&body)).await {
                // The forge's diff may lack the line, as for a very large file.
                Err(error) if error.kind() == ErrorKind::Refused => {
                    self.warn(&format!("{fingerprint} is in the summary only: {error}"));
                }
                posted => posted?,
            }
        }
        Ok(())
    }

    async fn edit(&self, thread: &Thread, comment: &Comment, text: &str) -> Result<()> {
        let text = self.redacted(text);
        match comment.body.trim_end().lines().eq(text.lines()) {
            true => Ok(()),
            false => self.forge.edit(self.pull.number, thread, comment, &text).await,
        }
    }

    /// Where others have written, resolving is left to them. Not every token may do it.
    async fn settle(&self, thread: &Thread, is_settled: bool) {
        let is_own = thread.comments.iter().all(|it| Mark::of(&it.body).is_some());
        if thread.is_settled != is_settled
            && (is_own || !is_settled)
            && let Err(error) = self.forge.settle(self.pull.number, thread, is_settled).await
        {
            self.warn(&format!("a thread could not be resolved or reopened: {error}"));
        }
    }

    fn redacted(&self, text: &str) -> String {
        self.change.host.secrets().redact(text).into_owned()
    }

    fn warn(&self, words: &str) {
        (self.change.host.env.note)(&format!("warning: {}", text::short(words, 400)));
    }
}

fn only_one(mut open: Vec<Pull>, head: &str) -> Result<Pull> {
    open.retain(|pull| pull.head == head);
    let (count, head) = (open.len(), abbreviated(head));
    open.pop().filter(|_| count == 1).ok_or_else(|| match count {
        0 => Error::input(
            format!("no open pull request has {head} as its head"),
            "push it and open one; in CI, review its latest commit, and not a merge that CI has made of it",
        ),
        _ => Error::input(
            format!("{count} open pull requests have {head} as their head"),
            "name one with --pull NUMBER",
        ),
    })
}
