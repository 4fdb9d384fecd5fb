//! The user's remotes: where they are, what they have, and pushing to them.

use super::{Repo, program::text};
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Remotes<'a> {
    pub(super) repo: &'a Repo,
}

impl<'a> Remotes<'a> {
    pub fn names(self) -> Vec<&'a str> {
        self.repo.config().each("remote", "url").into_iter().map(|(name, _)| name).collect()
    }

    pub fn default(self) -> Option<&'a str> {
        match self.names()[..] {
            [only] => Some(only),
            ref all => all.contains(&"origin").then_some("origin"),
        }
    }

    /// Where `git push` would send a new branch.
    pub fn for_pushing(self) -> Option<&'a str> {
        self.repo.config().get("remote.pushdefault").or(self.default())
    }

    /// The address as it is written, then as `insteadOf` makes it. Either may be the telling one.
    pub async fn addresses(self, remote: &str, to_push: bool) -> Result<[String; 2]> {
        let setting = |name| self.repo.config().get(&format!("remote.{remote}.{name}"));
        let written = setting("pushurl").filter(|_| to_push).or(setting("url"));
        let git =
            self.repo.git().subcommand("remote", &["get-url"]).args(to_push.then_some("--push"));
        Ok([written.unwrap_or_default().into(), git.args(["--", remote]).line().await?])
    }

    /// As [`Self::tip`], where pushes go.
    pub async fn pushed_tip(
        self,
        remote: &str,
        branch: &str,
        into: &str,
    ) -> Result<Option<String>> {
        match self.repo.config().get(&format!("remote.{remote}.pushurl")) {
            Some(_) => {
                self.tip_at(remote, &self.addresses(remote, true).await?[1], branch, into).await
            }
            None => self.tip(remote, branch, into).await,
        }
    }

    /// The tip of a remote's branch. If it is new here, it is fetched into the ref `into`.
    pub async fn tip(self, remote: &str, branch: &str, into: &str) -> Result<Option<String>> {
        self.tip_at(remote, remote, branch, into).await
    }

    async fn tip_at(
        self,
        remote: &str,
        source: &str,
        branch: &str,
        into: &str,
    ) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let listed = self.repo.git().subcommand("ls-remote", &["--", source, &name]).run().await;
        let listed = text(&listed.map_err(|error| unreachable(remote, error))?);
        let found = listed.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix('\t'));
        if found.is_none_or(|commit| self.repo.refs().has_commit(commit)) {
            return Ok(found.map(Into::into));
        }
        self.fetch(source, &format!("+{name}:{into}"))
            .await
            .map_err(|error| unreachable(remote, error))?;
        self.repo.refs().read(into)
    }

    pub(super) async fn fetch(self, source: &str, refspec: &str) -> Result<()> {
        let quietly = ["--quiet", "--no-tags", "--no-write-fetch-head"];
        let alone = ["--no-recurse-submodules", "--refmap=", "--", source, refspec];
        let fetched = self.repo.git().subcommand("fetch", &quietly).args(alone).run().await;
        self.repo.reopen();
        fetched.map(drop)
    }

    /// Moves the remote's branch only if it is at `from`; `None` means that it must not exist.
    /// The user's `pre-push` hook runs, as Git LFS and secret scanners need.
    pub async fn push(
        self,
        remote: &str,
        branch: &str,
        from: Option<&str>,
        to: &str,
    ) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let lease = format!("--force-with-lease={name}:{}", from.unwrap_or_default());
        let alone =
            ["--quiet", "--no-follow-tags", "--recurse-submodules=no", &lease, "--", remote];
        let git = self.repo.git_with_hooks().subcommand("push", &alone);
        let pushed = git.args([format!("{to}:{name}")]).run().await;
        pushed.map(drop).map_err(|error| unreachable(remote, error))
    }
}

fn unreachable(remote: &str, cause: Error) -> Error {
    let fix = format!(
        "see that `git push {remote}` works with no prompt, then give the same command again"
    );
    Error::refused(cause.to_string(), fix)
}
