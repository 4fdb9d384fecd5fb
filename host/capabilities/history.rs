//! The `history` capability: the commits that lead to the worktree's, within the read globs.

use super::workspace::FILE_BYTES;
use crate::{
    error::Error,
    events::{Answer, Fault},
    git::Repo,
    pattern::pattern,
    runtime::Scope,
    text,
};

const DIFF_BYTES: usize = 8 << 20;
const COMMITS: usize = 1_000;

pub struct History<'a> {
    pub repo: &'a Repo,
    pub scope: &'a Scope,
    /// The commit that `HEAD` stands for.
    pub head: &'a str,
    /// A plan whose only change is the host's ticks, which would make an empty diff look like work.
    pub ticked_plan: Option<&'a str>,
}

impl History<'_> {
    pub fn changed_files(&self, base: &str, head: &str) -> Result<Answer, Fault> {
        let keep = |path: &str| self.shows(path);
        let changes = self.repo.diffs().changes(&self.commit(base)?, &self.commit(head)?, &keep);
        changes.map(Answer::Changes).map_err(failed)
    }

    pub fn diff(&self, base: &str, head: &str, path: Option<&str>) -> Result<Answer, Fault> {
        let only = path.map(|path| self.readable(path)).transpose()?;
        let keep = |path: &str| self.shows(path) && only.as_deref().is_none_or(|only| only == path);
        let diff =
            self.repo.diffs().patch(&self.commit(base)?, &self.commit(head)?, &keep, DIFF_BYTES);
        diff.map_err(failed)?.map(Answer::Text).ok_or_else(|| {
            Fault::Limit(format!("the diff is larger than the limit of {} MiB", DIFF_BYTES >> 20))
        })
    }

    pub fn log(&self, head: &str, count: u32) -> Result<Answer, Fault> {
        let commits = self.repo.history().log(&self.commit(head)?, COMMITS.min(count as usize));
        commits.map(Answer::Commits).map_err(failed)
    }

    pub fn show(&self, revision: &str, path: &str) -> Result<Vec<u8>, Fault> {
        let path = self.readable(path)?;
        let file = self.repo.trees().read_file(&self.commit(revision)?, &path, FILE_BYTES);
        let file = file.map_err(|error| Fault::Limit(error.to_string()))?;
        file.ok_or_else(|| Fault::NotFound(format!("{revision} has no file `{path}`")))
    }

    fn shows(&self, path: &str) -> bool {
        self.scope.may_read(path) && self.ticked_plan != Some(path)
    }

    fn readable(&self, path: &str) -> Result<String, Fault> {
        let path = self.scope.normalize(path)?;
        self.scope.check_read(&path).map_err(Fault::Denied).map(|()| path)
    }

    /// Other branches and the stash may hold what the user never meant to show.
    fn commit(&self, revision: &str) -> Result<String, Fault> {
        let form = pattern!(r"^(HEAD|[0-9a-f]{7,64})(~[0-9]{0,6}|\^){0,8}$");
        let found = match form.is_match(revision) {
            true => {
                self.repo.refs().resolve(&revision.replacen("HEAD", self.head, 1)).ok().flatten()
            }
            false => None,
        };
        match found {
            Some(commit) if self.repo.history().is_ancestor(&commit, self.head).map_err(failed)? => Ok(commit),
            _ => Err(Fault::Denied(self.scope.deny(
                format!("the revision `{}`", text::short(revision, 80)),
                "only HEAD and its ancestors can be read, by commit id, and no setting changes that",
            ))),
        }
    }
}

fn failed(error: Error) -> Fault {
    Fault::Failed(error.to_string())
}
