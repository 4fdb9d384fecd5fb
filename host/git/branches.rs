//! The default and current branches, and the commit that an iteration starts from.

use super::{Repo, program::text, repo::optional};
use crate::error::{Error, Result};

/// Where an iteration starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct StartPoint {
    pub commit: String,
    /// The local branch that `merge` would move. It may so far exist only on the remote.
    pub branch: Option<String>,
    /// What the user should know about the choice.
    pub remark: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Branches<'a> {
    pub(super) repo: &'a Repo,
}

impl<'a> Branches<'a> {
    /// The remote's default branch, else a usual name that exists, else the current branch.
    pub fn default(self) -> Result<String> {
        let remote = self.repo.remotes().default().unwrap_or("origin");
        let tracking = format!("refs/remotes/{remote}/");
        let advertised = self.symbolic_target(&format!("{tracking}HEAD"), &tracking)?;
        let current = self.current()?;
        let usual =
            ["main", "master"].into_iter().chain(self.repo.config().get("init.defaultbranch"));
        for name in advertised.as_deref().into_iter().chain(usual).chain(current.as_deref()) {
            for prefix in ["refs/heads/", &tracking] {
                if self.repo.refs().read(&format!("{prefix}{name}"))?.is_some() {
                    return Ok(name.to_owned());
                }
            }
        }
        Err(Error::input(
            "the repository has no default branch, and HEAD is on none that has commits",
            "name the base with --base, or with `base` under [project] in triumvir.toml",
        ))
    }

    /// The branch that this checkout is on.
    pub fn current(self) -> Result<Option<String>> {
        self.symbolic_target("HEAD", "refs/heads/")
    }

    /// The local branch of this name and each remote's, as full name and commit.
    pub fn everywhere(self, name: &str) -> Result<Vec<(String, String)>> {
        let remotes =
            self.repo.remotes().names().into_iter().map(|it| format!("refs/remotes/{it}/{name}"));
        let mut found = Vec::new();
        for full in remotes.chain([format!("refs/heads/{name}")]) {
            found.extend(self.repo.refs().read(&full)?.map(|commit| (full, commit)));
        }
        Ok(found)
    }

    /// Each remote's HEAD and its target, by their full names.
    pub(super) fn remote_heads(self) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for head in
            self.repo.remotes().names().into_iter().map(|it| format!("refs/remotes/{it}/HEAD"))
        {
            if self.repo.refs().read(&head)?.is_some() {
                found.extend(self.symbolic_target(&head, "")?.map(|target| (head, target)));
            }
        }
        Ok(found)
    }

    pub fn is_name(self, name: &str) -> bool {
        !name.contains('\0') && git2::Branch::name_is_valid(name).unwrap_or(false)
    }

    /// Fails, with the fix, if another branch keeps git from making `name`, as `a` does `a/b`.
    pub fn check_room_for(self, name: &str) -> Result<()> {
        let mut blocking = self.repo.refs().list(&format!("refs/heads/{name}/"))?;
        for (end, _) in name.match_indices('/') {
            let above = format!("refs/heads/{}", &name[..end]);
            blocking.extend(self.repo.refs().read(&above)?.map(|commit| (above, commit)));
        }
        let Some((other, _)) = blocking.first() else { return Ok(()) };
        let other = other.trim_start_matches("refs/heads/");
        let renamed = format!("old-{other}");
        let rename = shlex::try_join(["git", "branch", "-m", other, &renamed]).unwrap_or_default();
        Err(Error::input(
            format!("git cannot make the branch {name}, because there is a branch `{other}`"),
            format!("rename it: {rename}"),
        ))
    }

    /// Resolves `base`, which may be any revision. A branch is taken from its remote if possible.
    pub async fn start_point(self, base: &str, fetch: bool) -> Result<StartPoint> {
        let name = base.strip_prefix("refs/heads/").unwrap_or(base);
        let local = self.repo.refs().read(&format!("refs/heads/{name}"))?;
        if local.is_none() {
            let mut remark = None;
            if fetch && let Some((remote, branch)) = self.split_remote(base) {
                let failure = self.fetch(remote, branch).await.err();
                remark = failure.map(|why| format!("{why}; starting from {base} as last fetched"));
            }
            if let Some(commit) = self.repo.refs().resolve(base)? {
                return Ok(StartPoint { commit, branch: None, remark });
            }
        }

        let configured = self.repo.config().get(&format!("branch.{name}.remote"));
        let remote = configured.filter(|remote| self.repo.remotes().names().contains(remote));
        let (commit, remark) = match remote.or_else(|| self.repo.remotes().default()) {
            Some(remote) => self.choose(remote, name, local, fetch).await?,
            None => (local, Some(format!("there is no remote; starting from the local {name}"))),
        };
        let commit = commit.ok_or_else(|| {
            Error::input(
                format!("the base `{base}` is not a branch, tag or commit of this repository"),
                "name one that `git branch --all` lists, with --base or in triumvir.toml",
            )
        })?;
        Ok(StartPoint { commit, branch: Some(name.to_owned()), remark })
    }

    /// Picks between a local branch and the remote's of the same name: a commit and a remark.
    async fn choose(
        self,
        remote: &str,
        name: &str,
        local: Option<String>,
        fetch: bool,
    ) -> Result<(Option<String>, Option<String>)> {
        let fetched = match fetch {
            true => self.fetch(remote, name).await,
            false => Err(format!("{remote} was not fetched")),
        };
        let theirs = format!("{remote}/{name}");
        let tracking = self.repo.refs().read(&format!("refs/remotes/{theirs}"))?;
        let (commit, remark) = match (fetched, local, tracking) {
            (Err(why), None, tracking) => {
                (tracking, format!("{why}; starting from {theirs} as last fetched"))
            }
            (Err(why), local, _) => (local, format!("{why}; starting from the local {name}")),
            (Ok(()), Some(local), Some(tracking))
                if !self.repo.history().is_ancestor(&local, &tracking)? =>
            {
                if self.repo.history().is_ancestor(&tracking, &local)? {
                    let remark =
                        format!("{name} is ahead of {theirs}; starting from the local {name}");
                    (Some(local), remark)
                } else {
                    let remark =
                        format!("{name} and {theirs} have diverged; starting from {theirs}");
                    (Some(tracking), remark)
                }
            }
            (Ok(()), local, tracking) => return Ok((tracking.or(local), None)),
        };
        Ok((commit, Some(remark)))
    }

    /// Updates one remote-tracking branch, or says in a line why it could not.
    async fn fetch(self, remote: &str, branch: &str) -> Result<(), String> {
        let source = format!("refs/heads/{branch}");
        if branch.contains('\0') || !git2::Reference::is_valid_name(&source) {
            return Err(format!("`{branch}` is not a branch name"));
        }
        let refspec = format!("+{source}:refs/remotes/{remote}/{branch}");
        let attempt = || self.repo.remotes().fetch(remote, &refspec);
        let mut result = attempt().await;
        // Another iteration may have fetched at the same moment.
        if result.as_ref().is_err_and(|cause| cause.to_string().contains("cannot lock ref")) {
            result = attempt().await;
        }
        result.map_err(|cause| {
            let cause = cause.to_string();
            let first_line = cause.lines().next().unwrap_or_default();
            format!("could not fetch {branch} from {remote} ({first_line})")
        })
    }

    /// Reads `origin/main` as a remote and its branch.
    fn split_remote(self, base: &'a str) -> Option<(&'a str, &'a str)> {
        let base = base.strip_prefix("refs/remotes/").unwrap_or(base);
        self.repo.remotes().names().into_iter().find_map(|remote| {
            let branch = base.strip_prefix(remote)?.strip_prefix('/')?;
            (branch != "HEAD" && !branch.contains(['~', '^', '@'])).then_some((remote, branch))
        })
    }

    fn symbolic_target(self, name: &str, prefix: &str) -> Result<Option<String>> {
        self.repo.with(format_args!("read {name}"), |git| {
            let Some(found) = optional(git.find_reference(name))? else { return Ok(None) };
            let target = found.symbolic_target_bytes();
            Ok(target.and_then(|target| target.strip_prefix(prefix.as_bytes())).map(text))
        })
    }
}
