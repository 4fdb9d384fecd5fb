//! The branch that a published one is to be merged into.

use crate::{
    error::{Error, Result},
    git::Repo,
    state::State,
    store::IterId,
    text,
};

pub struct Base<'a> {
    repo: &'a Repo,
    name: &'a str,
    /// Its tips here, and as they were last fetched.
    known: Vec<String>,
    /// The remote that takes the pull request, and the tip there.
    upstream: Option<(&'a str, String)>,
}

impl<'a> Base<'a> {
    pub async fn find(
        repo: &'a Repo,
        id: &IterId,
        name: &'a str,
        remote: Option<&'a str>,
    ) -> Result<Self> {
        let known = Vec::from_iter(repo.branches().everywhere(name)?.into_iter().map(|it| it.1));
        let upstream = match remote {
            Some(remote) => {
                let tip = repo.remotes().tip(remote, name, &(id.saved_refs() + "base")).await?;
                tip.map(|tip| (remote, tip))
            }
            None => None,
        };
        if known.is_empty() && upstream.is_none() {
            let message = format!("there is no branch `{}`", text::short(name, 200));
            return Err(Error::input(message, "name the base with --into"));
        }
        Ok(Self { repo, name, known, upstream })
    }

    pub fn is_upstream(&self) -> bool {
        self.upstream.is_some()
    }

    /// Where `commit` leaves it. That is the iteration's start, unless somebody has rebased.
    pub fn fork_point(&self, state: &State, commit: &str) -> Result<String> {
        let (history, mut root) = (self.repo.history(), state.start.clone());
        for tip in self.known.iter().chain(self.upstream.as_ref().map(|it| &it.1)) {
            if let Some(common) = history.merge_base(tip, commit)?
                && history.is_ancestor(&root, &common)?
            {
                root = common;
            }
        }
        Ok(root)
    }

    /// A warning, if the pull request would carry commits from before `root`.
    pub fn unpushed(&self, root: &str) -> Result<Option<String>> {
        let Some((remote, tip)) = &self.upstream else { return Ok(None) };
        let commits = self.repo.history().range(tip, root)?;
        let subjects = Vec::from_iter(commits.iter().map(|commit| commit.subject()));
        let (count, name) = (text::count(commits.len(), "commit"), self.name);
        let lead = format!("the branch also has {count} of yours that {remote}/{name} lacks");
        Ok((!commits.is_empty()).then(|| format!("{lead}: {}", text::some(&subjects))))
    }

    /// A warning, if `commit` cannot be merged.
    pub fn conflicts(&self, commit: &str) -> Result<Option<String>> {
        let Some((remote, tip)) = &self.upstream else { return Ok(None) };
        let Some(common) = self.repo.history().merge_base(tip, commit)? else { return Ok(None) };
        let paths = self.repo.trees().merge(&common, tip, commit)?.conflicts;
        Ok((!paths.is_empty()).then(|| {
            let (name, paths) = (self.name, text::some(&paths));
            format!(
                "the branch conflicts with {remote}/{name} in {paths}; merge that into it with \
                 git, and `triumvir follow` tests and pushes the result"
            )
        }))
    }
}
