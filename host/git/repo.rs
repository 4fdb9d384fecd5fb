//! Finding the user's repository, and the two ways into it: libgit2 and the `git` program.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Duration;

use git2::{ErrorCode, Index, ObjectFormat, Oid, Repository, RepositoryOpenFlags};
use git2::{Signature, Time, Tree};
use parking_lot::Mutex;

use super::config::Config;
use super::disk;
use super::program::{Git, Program};
use crate::error::{Doing, Error, Result};

/// Set in the environment of a repository that is not the user's.
const SCRATCH: &str = "TRIUMVIR_SCRATCH";

/// The user's repository, as seen from one of its checkouts.
#[derive(Clone)]
pub(crate) struct Repo(Arc<Shared>);

struct Shared {
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    /// The git directory that takes new objects, if it is another repository's.
    annex: Option<PathBuf>,
    format: ObjectFormat,
    program: Program,
    config: Config,
    /// A libgit2 handle serves one thread at a time, and is worth keeping for its caches.
    idle: Mutex<Vec<Repository>>,
}

impl Repo {
    /// Finds the repository that holds `dir`. Each run of git gets `env` and ends at `timeout`.
    pub fn discover(dir: &Path, env: &BTreeMap<String, String>, timeout: Duration) -> Result<Self> {
        sync_all_writes();
        let program = Program::new(env, timeout);
        let ceilings = program.var("GIT_CEILING_DIRECTORIES").into_iter();
        let ceilings = ceilings.flat_map(|list| list.split(':'));
        let found = Repository::open_ext(dir, RepositoryOpenFlags::empty(), ceilings)
            .map_err(|cause| unopened(dir, &cause))?;
        let repo = Self::adopt(&found, program)?;
        let shown = repo.root().display();
        if found.head().is_err() && repo.refs().list("refs/heads/")?.is_empty() {
            return Err(Error::input(
                format!("the repository at {shown} has no commits"),
                "make one: git commit --allow-empty -m \"Start\"",
            ));
        }
        let filters = repo.config().each("remote", "partialclonefilter");
        if filters.iter().any(|(_, filter)| filter.contains("tree:")) {
            return Err(Error::input(
                format!("{shown} is a treeless partial clone, which libgit2 cannot read"),
                "clone it again with --filter=blob:none, or with no filter",
            ));
        }
        Ok(repo)
    }

    /// Makes or opens a repository that takes no setting, filter, hook or ignore rule from the user.
    pub async fn scratch(
        folder: &Path,
        sha256: bool,
        env: &BTreeMap<String, String>,
        timeout: Duration,
    ) -> Result<Self> {
        let mut env: BTreeMap<_, _> =
            env.clone().into_iter().filter(|(name, _)| name == "PATH").collect();
        env.insert("GIT_CONFIG_NOSYSTEM".into(), "1".into());
        env.insert("GIT_ATTR_NOSYSTEM".into(), "1".into());
        env.insert(SCRATCH.into(), "1".into());
        disk::make_folder(folder)?;
        let format = if sha256 { "--object-format=sha256" } else { "--object-format=sha1" };
        let git = Program::new(&env, timeout).at(folder);
        git.subcommand("init", &["--template=", format]).run().await?;
        // `discover` refuses a repository that has no commit.
        let git = Repository::open(folder).doing("open a scratch repository")?;
        if git.head().is_err() {
            let empty = git.treebuilder(None).and_then(|builder| builder.write());
            empty
                .and_then(|tree| root_commit(&git, Some("HEAD"), &tree.to_string()))
                .doing("start a scratch repository")?;
        }
        Self::discover(folder, &env, timeout)
    }

    /// The same repository, but that new objects go into `folder`, so that none of its files change.
    pub async fn with_annex(&self, folder: &Path, timeout: Duration) -> Result<Self> {
        let path = self.var("PATH").map(|path| ("PATH".into(), path.into()));
        let annex =
            Self::scratch(folder, self.is_sha256(), &path.into_iter().collect(), timeout).await?;
        annex.transfer().borrow_from(self)?;
        let Shared { root, git_dir, common_dir, format, program, config, .. } = &*self.0;
        Ok(Self(Arc::new(Shared {
            root: root.clone(),
            git_dir: git_dir.clone(),
            common_dir: common_dir.clone(),
            annex: Some(annex.common_dir().into()),
            format: *format,
            program: program.clone(),
            config: config.clone(),
            idle: Mutex::default(),
        })))
    }

    /// The repository checked out exactly at `root`, such as a submodule or another worktree.
    pub(super) fn other(&self, root: &Path) -> Result<Self> {
        let found = Repository::open(root).map_err(|cause| unopened(root, &cause))?;
        Self::adopt(&found, self.0.program.clone())
    }

    fn adopt(found: &Repository, program: Program) -> Result<Self> {
        let real = |path: &Path| path.canonicalize().doing(format_args!("find {}", path.display()));
        let root = real(found.workdir().ok_or_else(|| {
            Error::input(
                format!("{} is a bare repository", found.path().display()),
                "run this in a clone or a worktree of it",
            )
        })?)?;
        let git_dir = real(found.path())?;
        Ok(Self(Arc::new(Shared {
            config: Config::read(program.unguarded(&root).env("GIT_DIR", &git_dir))?,
            common_dir: real(found.commondir())?,
            annex: None,
            format: found.object_format(),
            idle: Mutex::default(),
            root,
            git_dir,
            program,
        })))
    }

    /// The top of the user's checkout.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// The git directory that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.0.common_dir
    }

    /// Where new objects go.
    pub(super) fn objects(&self) -> PathBuf {
        self.0.annex.as_deref().unwrap_or(self.common_dir()).join("objects")
    }

    pub(super) fn git_dir(&self) -> &Path {
        &self.0.git_dir
    }

    pub(super) fn config(&self) -> &Config {
        &self.0.config
    }

    pub(super) fn format(&self) -> ObjectFormat {
        self.0.format
    }

    pub fn is_sha256(&self) -> bool {
        self.format() == ObjectFormat::Sha256
    }

    pub(super) fn var(&self, name: &str) -> Option<&str> {
        self.0.program.var(name)
    }

    /// A setting that names a path, made absolute.
    fn configured_path(&self, key: &str) -> Option<PathBuf> {
        let value = self.config().get(key)?;
        Some(match value.strip_prefix("~/") {
            Some(rest) => Path::new(self.var("HOME")?).join(rest),
            None => self.root().join(value),
        })
    }

    pub fn hooks_folder(&self) -> PathBuf {
        self.configured_path("core.hookspath").unwrap_or_else(|| self.common_dir().join("hooks"))
    }

    /// The user's ignore files that are no part of a commit.
    pub(super) fn own_ignore_rules(&self) -> Vec<Vec<u8>> {
        let global = self.configured_path("core.excludesfile").or_else(|| {
            let default = self.var("HOME").map(|home| Path::new(home).join(".config"));
            Some(self.var("XDG_CONFIG_HOME").map(PathBuf::from).or(default)?.join("git/ignore"))
        });
        let files = global.into_iter().chain([self.common_dir().join("info/exclude")]);
        files.filter_map(|file| fs::read(file).ok()).collect()
    }

    /// Git in the user's checkout.
    pub(super) fn git(&self) -> Git {
        self.git_in(self.root())
    }

    /// The same, with all the user's settings.
    pub(super) fn git_with_hooks(&self) -> Git {
        self.0.program.unguarded(self.root())
    }

    /// Git on other files and another index than the user's, with no filter set up or disabled.
    pub(super) fn git_on(&self, tree: &Path, index: &Path) -> Git {
        self.git_in(tree).env("GIT_INDEX_FILE", index)
    }

    fn git_in(&self, tree: &Path) -> Git {
        let git = self.0.program.at(tree).env("GIT_DIR", self.git_dir()).env("GIT_WORK_TREE", tree);
        if self.0.annex.is_some() { git.env("GIT_OBJECT_DIRECTORY", self.objects()) } else { git }
    }

    /// Runs `work` with a libgit2 handle. `action` completes the words "could not".
    pub(super) fn with<T>(
        &self,
        action: impl Display,
        work: impl FnOnce(&Repository) -> Result<T, git2::Error>,
    ) -> Result<T> {
        self.try_with(work).map_err(|cause| cause.message().to_owned()).doing(action)
    }

    pub(super) fn try_with<T>(
        &self,
        work: impl FnOnce(&Repository) -> Result<T, git2::Error>,
    ) -> Result<T, git2::Error> {
        let idle = self.0.idle.lock().pop();
        let git = idle.map_or_else(|| self.open(), Ok)?;
        let result = work(&git);
        self.0.idle.lock().push(git);
        result
    }

    pub(super) fn open(&self) -> Result<Repository, git2::Error> {
        let git = Repository::open(self.root())?;
        if let Some(annex) = &self.0.annex {
            git.set_odb(&Repository::open(annex)?.odb()?)?;
        }
        // libgit2 looks for attributes in the index, and cannot read a sparse or split one.
        git.set_index(&mut Index::new_ext(self.format())?)?;
        Ok(git)
    }

    /// Drops what libgit2 reads only on opening, such as where a shallow history ends.
    pub(super) fn reopen(&self) {
        self.0.idle.lock().clear();
    }

    /// Whether [`Self::scratch`] made it.
    pub(super) fn is_scratch(&self) -> bool {
        self.var(SCRATCH).is_some()
    }

    pub(super) fn is_partial(&self) -> bool {
        !self.config().each("remote", "promisor").is_empty()
    }

    /// Has git download a blob that a partial clone lacks, which libgit2 cannot do.
    pub(super) fn obtain(&self, git: &Repository, blob: Oid) -> Result<(), git2::Error> {
        if self.is_partial() && !git.odb()?.exists(blob) {
            let fetch = self.git().subcommand("cat-file", &["-s", &blob.to_string()]);
            fetch.run_blocking().map_err(|cause| git2::Error::from_str(&cause.to_string()))?;
        }
        Ok(())
    }
}

/// After a power cut, an object or a ref that was not synced is an empty file, and git is stuck on it.
#[allow(unsafe_code)]
fn sync_all_writes() {
    static ONCE: Once = Once::new();
    let option = libgit2_sys::GIT_OPT_ENABLE_FSYNC_GITDIR as c_int;
    // SAFETY: the option takes one `int`, and only sets a flag. `git2` has no function for it.
    ONCE.call_once(|| _ = unsafe { libgit2_sys::git_libgit2_opts(option, 1 as c_int) });
}

/// The version of the `git` program, if it is recent enough.
pub(crate) async fn version(env: &BTreeMap<String, String>) -> Result<String> {
    let git = Program::new(env, Duration::from_secs(60)).unguarded(Path::new("/"));
    let said = git.subcommand("version", &[]).line().await?;
    let version = said.trim_start_matches("git version ");
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    match numbers[..] >= [2, 34][..] {
        true => Ok(version.into()),
        false => Err(Error::input(format!("{said} is too old"), "install git 2.34 or later")),
    }
}

fn unopened(dir: &Path, cause: &git2::Error) -> Error {
    let shown = dir.display();
    match cause.code() {
        ErrorCode::NotFound => Error::input(
            format!("{shown} is not in a git repository"),
            "go to one, name one with -C, or make one with `git init`",
        ),
        ErrorCode::Owner => Error::input(
            format!("the repository at {shown} belongs to another user"),
            "if you trust it: git config --global --add safe.directory <its top folder>",
        ),
        _ => Error::input(
            format!("libgit2 cannot open the repository at {shown}: {}", cause.message()),
            "work in a plain clone of it",
        ),
    }
}

pub(super) fn tree_at<'r>(git: &'r Repository, rev: &str) -> Result<Tree<'r>, git2::Error> {
    git.revparse_single(rev)?.peel_to_tree()
}

pub(super) fn commit_at<'r>(
    git: &'r Repository,
    rev: &str,
) -> Result<git2::Commit<'r>, git2::Error> {
    git.revparse_single(rev)?.peel_to_commit()
}

/// A commit that is the same whoever makes it, and whenever.
pub(super) fn root_commit(
    git: &Repository,
    name: Option<&str>,
    tree: &str,
) -> Result<String, git2::Error> {
    let who = Signature::new("Triumvir", "triumvir@localhost", &Time::new(0, 0))?;
    Ok(git.commit(name, &who, &who, "A recording\n", &tree_at(git, tree)?, &[])?.to_string())
}

/// Turns "not found" into `None`.
pub(super) fn optional<T>(result: Result<T, git2::Error>) -> Result<Option<T>, git2::Error> {
    match result {
        Err(cause) if cause.code() == ErrorCode::NotFound => Ok(None),
        other => other.map(Some),
    }
}
