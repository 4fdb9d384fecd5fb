//! A reusable place to work on a commit, outside the user's checkout.
//!
//! A slot is not a registered worktree. Git runs with the user's git directory and the slot's own
//! index, so nothing that a sandboxed command leaves in the slot is ever read as configuration.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};

use super::names::{names_git, names_gitmodules};
use super::program::{Git, records, text};
use super::stamp::Stamp;
use super::tree::inside;
use super::{Repo, disk};
use crate::error::{Doing, Error, Result};
use crate::files::aside;

const STATE_FILE: &str = "slot.json";
const STATE_VERSION: u32 = 1;

pub(crate) struct Slot {
    pub(super) repo: Repo,
    pub(super) folder: PathBuf,
    tree: PathBuf,
    home: PathBuf,
    tmp: PathBuf,
    state: Mutex<State>,
    /// What the index holds, when that is known.
    staged: Mutex<Option<Staged>>,
    /// The repository's tags in the format of `packed-refs`, listed once.
    pub(super) tags: OnceLock<String>,
}

struct Staged {
    tree: String,
    /// A moment at which a checkout of `tree` would have changed nothing.
    pristine_at: Option<Stamp>,
}

/// What a slot remembers between runs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    version: u32,
    /// The commit that the sandbox sees as HEAD, once a checkout has completed.
    pub head: Option<String>,
    pub excluded: BTreeSet<String>,
    pub copies: BTreeSet<String>,
}

impl Slot {
    /// Opens or creates the slot at `folder`, which nobody else may be using.
    pub fn open(repo: &Repo, folder: &Path) -> Result<Self> {
        // Otherwise deleted files would pass for an agent's work.
        if !folder.join("tree").exists() {
            Self::remove(folder)?;
        }
        disk::make_folder(folder)?;
        let folder = fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
            .and_then(|()| folder.canonicalize())
            .doing(format_args!("open {}", folder.display()))?;
        for name in ["tree", "git", "home", "tmp"] {
            disk::make_folder(&folder.join(name))?;
        }
        disk::remove(&folder.join("index.lock"))?;
        Ok(Self {
            repo: repo.clone(),
            tree: folder.join("tree"),
            home: folder.join("home"),
            tmp: folder.join("tmp"),
            state: Mutex::new(read_state(&folder)?),
            staged: Mutex::default(),
            tags: OnceLock::new(),
            folder,
        })
    }

    /// Deletes a slot with all that it holds.
    pub fn remove(folder: &Path) -> Result<()> {
        // First, so that a half-removed slot is not taken for one with work in it.
        disk::remove(&folder.join(STATE_FILE))?;
        aside(|| disk::remove_large(folder))
    }

    /// Whether no checkout has completed here.
    pub fn is_new(&self) -> bool {
        self.state().head.is_none()
    }

    pub fn tree(&self) -> &Path {
        &self.tree
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn tmp(&self) -> &Path {
        &self.tmp
    }

    /// Makes the files exactly `rev`'s, but for ignored and excluded ones, which stay.
    /// In the sandbox, git then shows `head` as HEAD and the rest of `rev` as unstaged changes.
    pub async fn checkout(&self, rev: &str, head: &str) -> Result<()> {
        self.checkout_knowing(rev, head, false).await
    }

    /// `untouched`: nothing can have changed the files since the last snapshot.
    pub async fn checkout_knowing(&self, rev: &str, head: &str, untouched: bool) -> Result<()> {
        let tree = self.repo.tree_of(rev)?;
        let staged = self.note_staged(None).filter(|staged| staged.tree == tree);
        let stamp = staged.as_ref().and_then(|staged| staged.pristine_at);
        if !stamp.is_some_and(|stamp| untouched || aside(|| stamp.is_after_all_in(&self.tree))) {
            self.sweep().await?;
            if staged.is_none() || !self.is_pristine().await {
                self.reset(&self.repo, Path::new(""), &self.index(), &tree).await?;
            }
        }
        self.fill_submodules(&tree).await?;
        self.note_staged(Some(Staged {
            tree: tree.clone(),
            pristine_at: Stamp::now(&self.folder),
        }));

        self.rebuild_private(head)?;
        if self.repo.tree_of(head)? != tree {
            let index = self.private_dir().join("index");
            let git = git_for(&self.repo, &self.tree, &index);
            git.subcommand("read-tree", &["--reset", "-i", head]).run().await?;
        }
        self.update(|state| state.head = Some(head.to_owned()))
    }

    /// Stages all but ignored and excluded files, and returns the id of that tree.
    pub async fn snapshot(&self) -> Result<String> {
        let is_tidy = self.sweep().await?;
        self.note_staged(None);
        if self.stage().await.is_err() {
            // Files that were made unreadable are too rare to look for every time.
            disk::walk(&self.tree, |entry, _| disk::unlock(&entry.path()).map(|()| true))?;
            self.stage().await?;
        }
        let tree = self.git().subcommand("write-tree", &[]).line().await?;
        let pristine_at = Stamp::now(&self.folder).filter(|_| is_tidy);
        self.note_staged(Some(Staged { tree: tree.clone(), pristine_at }));
        Ok(tree)
    }

    /// From now on, these files and folders are neither staged nor cleaned away.
    pub fn exclude(&self, paths: &[String]) -> Result<()> {
        let paths: Vec<_> = paths.iter().map(|path| normal(path)).collect::<Result<_>>()?;
        self.update(|state| state.excluded.extend(paths))
    }

    /// The files that are not staged, ignored or excluded. A wholly new folder is one `name/`.
    pub async fn untracked(&self) -> Result<Vec<String>> {
        self.sweep().await?;
        let others =
            ["-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"];
        let git = self.git().subcommand("ls-files", &others);
        let listing = git.args(self.exclude_options(Path::new(""))).run().await?;
        Ok(records(&listing).map(text).collect())
    }

    /// Makes the folder `at` hold `rev` of `repo`, which is the slot's or a submodule's.
    pub(super) async fn reset(
        &self,
        repo: &Repo,
        at: &Path,
        index: &Path,
        rev: &str,
    ) -> Result<()> {
        disk::remove(&index.with_extension("lock"))?;
        let tree = self.tree.join(at);
        git_for(repo, &tree, index).subcommand("read-tree", &["--reset", "-u", rev]).run().await?;
        let clean = || git_for(repo, &tree, index).subcommand("clean", &["-ffd"]);
        // A stray ignore file shields others from the pass that removes it.
        while text(&clean().args(self.exclude_options(at)).run().await?).contains(".gitignore") {}
        Ok(())
    }

    /// Whether the files match the index. Asking takes a fraction of the time of a reset.
    async fn is_pristine(&self) -> bool {
        let edited = self.git().subcommand("diff-files", &["--quiet", "--ignore-submodules=dirty"]);
        let stray = self.git().subcommand("clean", &["-ffd", "--dry-run"]);
        let stray = stray.args(self.exclude_options(Path::new("")));
        matches!(tokio::join!(edited.run(), stray.run()), (Ok(_), Ok(stray)) if stray.is_empty())
    }

    /// Returns what was noted before.
    fn note_staged(&self, now: Option<Staged>) -> Option<Staged> {
        std::mem::replace(&mut self.staged.lock().unwrap_or_else(PoisonError::into_inner), now)
    }

    async fn stage(&self) -> Result<()> {
        // Pathspecs, because a `.gitignore` could override ignore rules. The backslash makes each
        // a pattern: git fails if a literal one names an ignored file, even to exclude it.
        let mut pathspecs = String::new();
        for path in &self.state().excluded {
            let pattern = escaped(path);
            pathspecs += &format!(":(exclude){pattern}\0:(exclude){pattern}/*\0");
        }
        let options = ["--all", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
        self.git().subcommand("add", &options).input(pathspecs).run().await.map(drop)
    }

    /// Removes what could hang or mislead git: special files, other repositories, and names
    /// that it refuses to stage. Says if it has surely left no empty folder, which git cannot stage.
    async fn sweep(&self) -> Result<bool> {
        disk::remove(&self.folder.join("index.lock"))?;
        disk::unlock(&self.tree).doing(format_args!("open {}", self.tree.display()))?;
        self.link_private()?;
        let mut nested = Vec::new();
        let visit = |entry: &fs::DirEntry, kind: fs::FileType| {
            if kind.is_dir() {
                disk::unlock(&entry.path())?;
            } else if !kind.is_file() && !kind.is_symlink() {
                return fs::remove_file(entry.path()).map(|()| false);
            }
            let name = entry.file_name().to_string_lossy().into_owned();
            if names_git(&name) || (kind.is_symlink() && names_gitmodules(&name)) {
                nested.extend(entry.path().strip_prefix(&self.tree).map(Path::to_owned));
            }
            Ok(true)
        };
        let empty_folders = aside(|| disk::walk(&self.tree, visit))?;
        nested.retain(|path| path != Path::new(".git") && !self.is_excluded(path));
        if nested.is_empty() {
            return Ok(empty_folders == 0);
        }

        // Build tools keep clones in ignored folders, which git never enters.
        let holder =
            |path: &Path| [b"./", path.parent().unwrap_or(path).as_os_str().as_bytes()].concat();
        let holders: Vec<_> = nested.iter().map(|path| holder(path)).collect();
        let check = self.git().subcommand("check-ignore", &["-z", "--stdin"]);
        let ignored = check.input(holders.join(&0)).run().await.unwrap_or_default();
        let ignored: BTreeSet<_> = records(&ignored).collect();
        for (path, holder) in nested.iter().zip(&holders) {
            if !ignored.contains(holder.as_slice()) {
                disk::remove(&self.tree.join(path))?;
            }
        }
        Ok(false)
    }

    fn is_excluded(&self, path: &Path) -> bool {
        let state = self.state();
        path.ancestors().filter_map(Path::to_str).any(|at| state.excluded.contains(at))
    }

    /// The exclusions below `at`, as ignore patterns relative to it.
    pub(super) fn exclude_patterns(&self, at: &Path) -> Vec<String> {
        let state = self.state();
        let below = state.excluded.iter().filter_map(|path| Path::new(path).strip_prefix(at).ok());
        below.map(|path| format!("/{}", escaped(&path.to_string_lossy()))).collect()
    }

    fn exclude_options(&self, at: &Path) -> Vec<String> {
        self.exclude_patterns(at).iter().map(|pattern| format!("--exclude={pattern}")).collect()
    }

    pub(super) fn git(&self) -> Git {
        git_for(&self.repo, &self.tree, &self.index())
    }

    pub(super) fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut State)) -> Result<()> {
        let mut state = self.state();
        let mut changed = state.clone();
        change(&mut changed);
        if changed != *state {
            let json = serde_json::to_vec(&changed).doing("encode the slot's state")?;
            disk::replace(&self.folder.join(STATE_FILE), json)?;
            *state = changed;
        }
        Ok(())
    }
}

fn git_for(repo: &Repo, tree: &Path, index: &Path) -> Git {
    let git = repo
        .config()
        .filtering_from(repo.root(), repo.git_on(tree, index))
        // An edit must be seen even if the file's size and time were put back.
        .config("core.checkStat", "default")
        .config("core.ignoreStat", "false")
        .config("core.trustCtime", "true")
        // Tools in the sandbox read a copy of this index, and may know only the plain format.
        .config("index.skipHash", "false")
        .config("index.sparse", "false");
    // Tests need the whole tree, but a partial clone would have to download it.
    if repo.is_partial() { git } else { git.config("core.sparseCheckout", "false") }
}

fn read_state(folder: &Path) -> Result<State> {
    let path = folder.join(STATE_FILE);
    let json = match fs::read(&path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            return Ok(State { version: STATE_VERSION, ..State::default() });
        }
        other => other.doing(format_args!("read {}", path.display()))?,
    };
    let state = serde_json::from_slice::<State>(&json).ok();
    state.filter(|state| state.version == STATE_VERSION).ok_or_else(|| {
        Error::unexpected(format!("{} is damaged, or from a newer Triumvir", path.display()))
            .with_fix(format!("save what you need from {} and delete it", folder.display()))
    })
}

pub(super) fn normal(path: &str) -> Result<String> {
    inside(path).map(|path| path.to_string_lossy().into_owned()).ok_or_else(|| {
        Error::input(
            format!("`{path}` is not a path inside the checkout"),
            "give it relative to the top of the repository, without `..` or `.git`",
        )
    })
}

/// A pattern that matches only `path`, and starts with a backslash.
fn escaped(path: &str) -> String {
    let mut pattern = String::new();
    for character in path.chars() {
        if pattern.is_empty() || r"\*?[ ".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}
