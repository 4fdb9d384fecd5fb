//! A host that believes one commit, and nothing in the checkout, which a change may have written.

use std::path::{Path, PathBuf};

use super::{Environment, HostContext};
use crate::{
    config::{Config, Layer, REPOSITORY_FILE, seconds},
    error::{Error, Result},
    files,
    git::Repo,
    registry::LOCK_FILE,
    text,
};

impl HostContext {
    /// Like [`open`](Self::open), with the repository's configuration and lock file from `base`.
    pub fn open_at(env: Environment, base: &str) -> Result<Self> {
        let on_disk = |path: &Path| -> Result<Layer> {
            let (name, text) =
                (path.display().to_string(), files::read_text("configuration", path)?);
            Ok(Layer { name, text, from_repository: false })
        };
        let own = env.dirs.config.join("config.toml");
        let mut layers = Vec::from_iter(own.exists().then(|| on_disk(&own)).transpose()?);
        let config = Config::from_layers(&layers)?;
        let repo = Repo::discover(&env.folder, &env.vars, seconds(config.limits.git_seconds))?;
        let commit = range_end(&repo, base)?;
        let (trusted, plugins) = (Some(commit.clone()), Default::default());
        let host = Self { env, config, repo: Ok(repo.clone()), trusted, plugins };
        let at_base = |path: &str, from_repository| -> Result<Option<Layer>> {
            let name = format!("{base}:{path}");
            Ok(text_at(&repo, &commit, path)?.map(|text| Layer { name, text, from_repository }))
        };

        let named = host.env.config_file.as_deref().map(|path| host.unlinked(path));
        let named = named.transpose()?.map(|path| (host.locate(&path), path));
        if named.as_ref().is_none_or(|(inside, _)| inside != REPOSITORY_FILE) {
            layers.extend(at_base(REPOSITORY_FILE, true)?);
        }
        if let Some((inside, path)) = named {
            let tracked = Path::new(&inside).is_relative()
                && repo.trees().read_file("HEAD", &inside, files::MAX_BYTES)?.is_some();
            let missing = || {
                let message = format!("the configuration {inside} is committed, but not in {base}");
                Error::input(message, "merge it first, or keep it outside the checkout")
            };
            layers.push(match tracked {
                true => at_base(&inside, false)?.ok_or_else(missing)?,
                false => on_disk(&path)?,
            });
        }
        let config = Config::from_layers(&layers)?;
        let patience = seconds(config.limits.git_seconds);
        let repo = Repo::discover(&host.env.folder, &host.env.vars, patience);
        Ok(Self { config, repo, ..host })
    }

    /// Whether the user may think that the checkout's file applies, with changes that no commit has.
    pub fn has_uncommitted_settings(&self) -> bool {
        let Ok(repo) = self.repo() else { return false };
        let on_disk = files::read_short_text(&repo.root().join(REPOSITORY_FILE)).ok();
        let committed = text_at(repo, "HEAD", REPOSITORY_FILE).ok().flatten().unwrap_or_default();
        self.env.config_file.is_none() && on_disk.is_some_and(|it| it.lines().ne(committed.lines()))
    }

    pub fn lock_file(&self) -> Result<Option<String>> {
        let Ok(repo) = self.repo() else { return Ok(None) };
        let path = repo.root().join(LOCK_FILE);
        match &self.trusted {
            Some(commit) => text_at(repo, commit, LOCK_FILE),
            None => path.exists().then(|| files::read_text("lock file", &path)).transpose(),
        }
    }

    /// The absolute path, unless it passes a link in the checkout, which could lead anywhere.
    pub fn unlinked(&self, given: &Path) -> Result<PathBuf> {
        let (root, path) = (self.repo()?.root(), self.env.folder.join(given));
        let in_checkout =
            |folder: &Path| folder.canonicalize().is_ok_and(|it| it.starts_with(root));
        let is_link = |part: &&Path| part.is_symlink() && part.parent().is_some_and(in_checkout);
        if let Some(link) = path.ancestors().find(is_link) {
            let message = format!("{} is a symbolic link in the checkout", link.display());
            return Err(Error::input(message, "use a path outside the checkout"));
        }
        Ok(path)
    }
}

fn text_at(repo: &Repo, commit: &str, path: &str) -> Result<Option<String>> {
    let unusable = |why: &str| {
        Error::input(format!("{path} in the base {why}"), "commit it there as a UTF-8 text file")
    };
    match repo.trees().read_file(commit, path, files::MAX_BYTES)? {
        // Passing over a link would drop the tests and the reviewers that it names.
        None if repo.trees().files(commit)?.iter().any(|file| file == path) => {
            Err(unusable("is a link"))
        }
        None => Ok(None),
        Some(bytes) => {
            let text = String::from_utf8(bytes).map_err(|_| unusable("is not UTF-8"))?;
            Ok(Some(text.trim_start_matches('\u{feff}').into()))
        }
    }
}

/// The commit that one end of a range names.
pub fn range_end(repo: &Repo, name: &str) -> Result<String> {
    repo.refs().resolve(name)?.ok_or_else(|| {
        let branch = name.strip_prefix("origin/").unwrap_or(name);
        let fix = if name.contains(['~', '^']) {
            "a shallow clone may lack it: run `git fetch --unshallow origin`".into()
        } else if name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            format!("fetch it: `git fetch origin {name}`")
        } else {
            format!(
                "check the name, or run `git fetch origin \
                 +refs/heads/{branch}:refs/remotes/origin/{branch}` and use origin/{branch}"
            )
        };
        Error::input(format!("this clone has no commit `{}`", text::line(name)), fix)
    })
}
