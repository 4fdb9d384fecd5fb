//! Builds the published branch: the iteration's code, and none of its records.

use super::super::message::Messages;
use crate::{
    error::{Error, Result},
    events::{Commit, LogEntry, Publication, Source},
    git::{Merged, Repo},
    pipeline::Ticks,
    records,
    state::{Finished, Mark, State},
    text,
};

pub struct Branch<'a> {
    pub repo: &'a Repo,
    pub state: &'a State,
    pub name: String,
    pub local: Option<String>,
    /// Absent also if nobody has looked.
    pub remote: Option<String>,
}

impl Branch<'_> {
    fn marks(&self) -> &[Mark] {
        let published = &self.state.published;
        let is_it = published.latest().is_some_and(|latest| latest.branch == self.name);
        if is_it { &published.marks } else { &[] }
    }

    pub fn latest(&self) -> Option<&Publication> {
        self.marks().iter().rev().find_map(Mark::publication)
    }

    /// The branch's tip, here or on the remote, if others have moved it.
    pub fn theirs(&self) -> Result<Option<&str>> {
        let (history, name, mut found) = (self.repo.history(), &self.name, Vec::new());
        for tip in self.local.iter().chain(&self.remote) {
            let latest = self.latest().ok_or_else(|| {
                Error::refused(
                    format!("there is a branch `{name}` already"),
                    "name another with --branch",
                )
            })?;
            let is_own =
                self.marks().iter().filter_map(Mark::publication).any(|it| it.commit == *tip);
            if !is_own && !history.is_ancestor(tip, &latest.commit)? {
                found.push(tip.as_str());
            }
        }
        match found[..] {
            [local, remote] if history.is_ancestor(local, remote)? => Ok(Some(remote)),
            [local, remote] if !history.is_ancestor(remote, local)? => Err(Error::refused(
                format!("`{name}` has other commits here than on the remote"),
                "bring them together with `git pull`, then give the same command again",
            )),
            _ => Ok(found.first().copied()),
        }
    }

    /// The marks up to the one that `theirs` builds on. If they have rewritten the branch, that is
    /// the last one that they can have seen.
    fn beneath(&self, theirs: &str) -> &[Mark] {
        let marks = self.marks();
        let is_below =
            |it: &Mark| self.repo.history().is_ancestor(it.commit(), theirs).unwrap_or(false);
        let was_seen = |it: &Mark| !matches!(it, Mark::Own { is_pushed: false, .. });
        let last = marks.iter().rposition(is_below).or_else(|| marks.iter().rposition(was_seen));
        last.map_or(marks, |last| &marks[..=last])
    }

    fn own_beneath(&self, theirs: &str) -> Option<&Publication> {
        self.beneath(theirs).iter().rev().find_map(Mark::publication)
    }

    /// Whether others have moved the remote's branch, and it has all the iteration's work.
    pub fn is_all_pushed(&self) -> Result<bool> {
        let theirs = self.theirs()?.filter(|&theirs| self.remote.as_deref() == Some(theirs));
        let own = theirs.and_then(|theirs| self.own_beneath(theirs));
        own.map_or(Ok(false), |own| Ok(!self.has_changed_since(&own.tip)?))
    }

    /// The branch as it should be, on `root` if it is made anew. `None` if it would not have the
    /// code that was tested, because others have changed it.
    pub async fn build(
        &self,
        messages: &Messages<'_>,
        root: &str,
        squash: bool,
    ) -> Result<Option<Publication>> {
        let (tip, theirs, latest) = (&self.state.tip, self.theirs()?, self.latest());
        let squash = squash || latest.is_some_and(|it| it.squash);
        let is_shared = theirs.is_some() || latest.is_some_and(|it| it.is_shared);
        let (from, onto) = match (theirs, latest) {
            (Some(theirs), _) => (self.own_beneath(theirs).map_or(root, |own| &own.tip), theirs),
            (None, Some(latest)) if is_shared || self.extends(latest, squash)? => {
                (&*latest.tip, &*latest.commit)
            }
            _ => (root, root),
        };
        let commit = self.carry_over(messages, from, onto, squash).await?;
        let mut differences = self.repo.diffs().paths(&commit, tip)?;
        differences.retain(|path| !is_record(self.state, path));
        let (branch, tip) = (self.name.clone(), tip.clone());
        Ok(differences.is_empty().then_some(Publication { branch, commit, tip, squash, is_shared }))
    }

    /// Whether the commits that were published can stay.
    fn extends(&self, latest: &Publication, squash: bool) -> Result<bool> {
        match squash {
            true => Ok(latest.squash && !self.has_changed_since(&latest.tip)?),
            false => self.repo.history().is_ancestor(&latest.tip, &self.state.tip),
        }
    }

    fn has_changed_since(&self, commit: &str) -> Result<bool> {
        Ok(self
            .repo
            .diffs()
            .paths(commit, &self.state.tip)?
            .iter()
            .any(|it| !is_record(self.state, it)))
    }

    /// Puts the iteration's commits since `from` on `onto`. It ends at one that conflicts.
    async fn carry_over(
        &self,
        messages: &Messages<'_>,
        from: &str,
        onto: &str,
        squash: bool,
    ) -> Result<String> {
        let (repo, state) = (self.repo, self.state);
        let commits = repo.history().range(from, &state.tip)?;
        let tasks = state.recognise(&commits);
        let (mut head, mut tree, mut carried) =
            (onto.to_owned(), repo.trees().id(onto)?, Vec::new());
        let mut written = tree.clone();
        for old in &commits {
            let task = tasks.get(&old.id).map(|commit| commit.task.as_str());
            let changed = repo.diffs().paths(&format!("{}^", old.id), &old.id)?;
            let is_theirs = self
                .marks()
                .iter()
                .any(|it| matches!(it, Mark::Taken { commit, .. } if *commit == old.id));
            if is_theirs || task.is_none() && changed.iter().all(|path| is_record(self.state, path))
            {
                continue;
            }
            let Some(next) = self.picked(old, task, &tree)? else { break };
            tree = next;
            // A red test goes with its fix.
            let is_red_test =
                matches!(&changed[..], [only] if Some(&**only) == state.work.source.path());
            if tree == written || task.is_none() && is_red_test && carried.is_empty() {
                continue;
            }
            written.clone_from(&tree);
            carried.push((task, old));
            head = match task {
                _ if squash => head,
                Some(task) => repo.commit(&tree, &head, &messages.of_task(task, old)).await?,
                None => repo.recommit(&old.id, &tree, &head).await?,
            };
        }
        match tree == repo.trees().id(&head)? {
            true => Ok(head),
            false => repo.commit(&tree, &head, &messages.of_all(&carried, None)).await,
        }
    }

    /// `tree` with the change of `old`, less its records and its ticks.
    fn picked(&self, old: &LogEntry, task: Option<&str>, tree: &str) -> Result<Option<String>> {
        let (trees, state, parent) = (self.repo.trees(), self.state, format!("{}^", old.id));
        let own = [records::journal_path(state), records::stats_path(state)];
        let change = trees.restore_paths(&old.id, &parent, &own)?;
        let ticks = Ticks { repo: self.repo, work: &state.work };
        let before = ticks.ticked(&parent, &Vec::from_iter(task.map(Into::into)))?;
        let Merged { tree, conflicts } = trees.merge(&before, tree, &change)?;
        match &conflicts[..] {
            [] => Ok(Some(tree)),
            // The task has edited the plan right beside a tick. Its edit counts for more.
            [path] if is_record(self.state, path) => {
                trees.restore_paths(&tree, &old.id, &conflicts).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The iteration's tree with the change that others have made to the branch, unless it has that.
    pub fn with_theirs(&self, theirs: &str) -> Result<Option<String>> {
        let agreed = self.beneath(theirs).last().map_or(theirs, Mark::commit);
        if agreed == theirs {
            return Ok(None);
        }
        let (trees, tip, id) = (self.repo.trees(), &self.state.tip, &self.state.iter);
        let Merged { tree, conflicts } = trees.merge(agreed, tip, theirs)?;
        let (records, code): (Vec<_>, Vec<_>) =
            conflicts.into_iter().partition(|it| is_record(self.state, it));
        if code.is_empty() {
            return trees.restore_paths(&tree, tip, &records).map(Some);
        }
        Err(Error::refused(
            format!(
                "what others pushed to `{}` conflicts with iter/{id} in: {}",
                self.name,
                text::some(&code)
            ),
            format!("run `triumvir publish {id} --branch NAME`, and merge the two with git"),
        ))
    }
}

/// Whether a task has changed more than the plan.
pub fn has_change(repo: &Repo, state: &State, done: &Finished) -> Result<bool> {
    let Some(Commit { id, .. }) = &done.commit else { return Ok(false) };
    Ok(repo.diffs().paths(&format!("{id}^"), id)?.iter().any(|path| !is_record(state, path)))
}

/// Whether the host keeps its own account in this file.
fn is_record(state: &State, path: &str) -> bool {
    matches!(&state.work.source, Source::Plan { path: plan, .. } if plan == path)
        || [records::journal_path(state), records::stats_path(state)].iter().any(|it| it == path)
}
