//! A reusable place to work on a commit, outside the user's checkout.
//!
//! A slot is not a registered worktree. Git runs with the user's git directory and the slot's own
//! index, so nothing that a sandboxed command leaves in the slot is ever read as configuration.

mod copies;
mod hooks;
mod pre_commit;
mod private;
mod stamp;
mod strays;
mod sweep;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::{
    copies::Copies, hooks::Hooks, private::PrivateDir, stamp::Stamp, strays::Strays, sweep::sweep,
};
pub(crate) use self::{
    hooks::{HookScripts, HookStage},
    private::Names,
};
use super::program::{Git, records, text};
use super::submodules::Submodule;
use super::tree::inside;
use super::{Repo, disk};
use crate::error::{Doing, Error, Result};
use crate::files::aside;
use crate::hash::digest;

const STATE_FILE: &str = "slot.json";
const STATE_VERSION: u32 = 1;

/// Names this start of the machine, where the system can tell.
static BOOT: LazyLock<Option<String>> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").ok());

pub(crate) struct Slot {
    repo: Repo,
    folder: PathBuf,
    tree: PathBuf,
    home: PathBuf,
    tmp: PathBuf,
    state: Mutex<State>,
    /// What the index holds, when that is known.
    staged: Mutex<Option<Staged>>,
    /// Whether the path of `tree` has been handed out since `staged` was noted.
    is_lent: AtomicBool,
    /// What the private git directory was made for, and a moment at which it was as made.
    private_for: Mutex<Option<(Shown, Stamp)>>,
    /// Without them, commands see a branch `work` and a dummy identity.
    names: Option<Names>,
    /// The refs that commands see, in the format of `packed-refs`, listed once.
    refs: OnceLock<String>,
}

/// What a sandboxed command needs in order to work in a slot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Access {
    pub write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
}

/// A tree, a HEAD, and how many paths were excluded.
type Shown = (String, String, usize);

struct Staged {
    tree: String,
    /// A moment at which a checkout of `tree` would have changed nothing.
    pristine_at: Option<Stamp>,
}

/// What a slot remembers between runs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct State {
    version: u32,
    /// The commit that the sandbox sees as HEAD, once a checkout has completed.
    head: Option<String>,
    excluded: BTreeSet<String>,
    copies: BTreeSet<String>,
    /// The start of the machine after which that checkout was made.
    #[serde(default)]
    boot: Option<String>,
    /// The file could not be read, so all of this is lost.
    #[serde(skip)]
    is_damaged: bool,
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
            is_lent: AtomicBool::new(false),
            private_for: Mutex::default(),
            names: None,
            refs: OnceLock::new(),
            folder,
        })
    }

    /// Has git in the sandbox show these branches, and the user's identity.
    pub fn named(self, names: Option<Names>) -> Self {
        Self { names, ..self }
    }

    /// Deletes a slot with all that it holds.
    pub fn remove(folder: &Path) -> Result<()> {
        // First, so that a half-removed slot is not taken for one with work in it.
        disk::remove(&folder.join(STATE_FILE))?;
        aside(|| disk::remove_large(folder))
    }

    /// Whether no checkout has completed here.
    pub fn is_new(&self) -> bool {
        self.state.lock().head.is_none()
    }

    /// Ask anew for each use: a checkout looks for changes only if someone has asked since the
    /// last snapshot or checkout.
    pub fn tree(&self) -> &Path {
        self.is_lent.store(true, SeqCst);
        &self.tree
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn tmp(&self) -> &Path {
        &self.tmp
    }

    pub fn access(&self) -> Access {
        let private = self.private().path();
        Access {
            write: [self.tree(), &private, self.home(), self.tmp()].map(Path::to_owned).into(),
            read: self.private().object_dirs(),
            env: vec![("GIT_CONFIG_NOSYSTEM".into(), "1".into())],
        }
    }

    pub fn copies(&self) -> Copies<'_> {
        Copies { slot: self }
    }

    pub fn hooks(&self) -> Hooks<'_> {
        Hooks { slot: self }
    }

    pub fn strays(&self) -> Strays<'_> {
        Strays { slot: self }
    }

    fn private(&self) -> PrivateDir<'_> {
        PrivateDir { slot: self }
    }

    /// Makes the files exactly `rev`'s, but for ignored and excluded ones, which stay.
    /// In the sandbox, git then shows `head` as HEAD and the rest of `rev` as unstaged changes.
    pub async fn checkout(&self, rev: &str, head: &str) -> Result<()> {
        let tree = self.repo.trees().id(rev)?;
        let staged = self.note_staged(None).filter(|staged| staged.tree == tree);
        let is_lent = self.is_lent.swap(false, SeqCst);
        let is_unchanged = |stamp: Stamp| !is_lent || aside(|| stamp.is_after_all_in(&self.tree));
        let private = self.private_for.lock().take();
        let is_ready =
            staged.as_ref().and_then(|staged| staged.pristine_at).is_some_and(is_unchanged);
        if !is_ready {
            sweep(self).await?;
            if staged.is_none() || !self.is_pristine().await {
                self.reset(&self.repo, Path::new(""), &self.index(), &tree).await?;
            }
        }
        self.fill_submodules(&tree).await?;
        let pristine_at = Stamp::now(&self.folder);
        self.note_staged(Some(Staged { tree: tree.clone(), pristine_at }));

        let wanted = (tree, head.to_owned(), self.state.lock().excluded.len());
        let intact = private.filter(|((.., excluded), at)| {
            *excluded == wanted.2 && at.is_after_all_in(&self.private().path())
        });
        if intact.is_none() {
            self.private().rebuild()?;
        }
        if !intact.is_some_and(|(made_for, _)| is_ready && made_for == wanted) {
            self.private().turn_to(head)?;
            if self.repo.trees().id(head)? != wanted.0 {
                let index = self.private().path().join("index");
                let git = git_for(&self.repo, &self.tree, &index);
                git.subcommand("read-tree", &["--reset", "-i", head]).run().await?;
            }
        }
        *self.private_for.lock() = Stamp::now(&self.folder).map(|now| (wanted, now));
        self.update(|state| (state.head, state.boot) = (Some(head.to_owned()), BOOT.clone()))
    }

    /// Stages all but ignored and excluded files, and returns the id of that tree.
    pub async fn snapshot(&self) -> Result<String> {
        self.note_staged(None);
        self.is_lent.store(false, SeqCst);
        let is_tidy = sweep(self).await?;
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

    /// The tree that a snapshot of the slot in `folder` would give. Nothing stays staged, so a file
    /// can still come to be ignored.
    pub async fn preview(repo: &Repo, folder: &Path) -> Result<String> {
        let (slot, kept) = (Self::open(repo, folder)?, folder.join("index-kept"));
        disk::copy_index(&slot.index(), &kept)?;
        let tree = slot.snapshot().await;
        fs::rename(kept, slot.index()).doing("restore a worktree's index")?;
        tree
    }

    /// Whether the host's own files here can be relied on. Nothing in a slot is synced, so none can
    /// if its last user `was_killed` and the machine has started again since.
    pub async fn is_sound(&self, was_killed: bool) -> bool {
        let State { boot, is_damaged, .. } = self.state.lock().clone();
        let may_be_torn = was_killed && boot.is_some() && boot != *BOOT;
        !is_damaged
            && !may_be_torn
            && self.git().subcommand("ls-files", &["-u"]).run().await.is_ok()
    }

    /// Whether anything in the tree was written, moved or removed after this time, in milliseconds.
    pub fn has_changed_since(&self, millis: i64) -> bool {
        // An older release's slot may have been copied here.
        self.state.lock().boot.is_some()
            && !aside(|| Stamp::after(millis).is_after_all_in(&self.tree))
    }

    /// The tree of whatever is here, with no help from the index.
    pub async fn salvage(&self, head: &str) -> Result<String> {
        disk::remove(&self.index())?;
        self.git().subcommand("read-tree", &[head]).run().await?;
        self.snapshot().await
    }

    /// The git directory that the slot in `folder` claims to be for. Commands can change that.
    pub fn claimed_repository(folder: &Path) -> Option<PathBuf> {
        let objects = crate::files::read(&folder.join("git").join(private::ALTERNATES)).ok()?;
        Path::new(OsStr::from_bytes(&objects)).parent().map(Path::to_owned)
    }

    /// From now on it counts as new, as the work goes on elsewhere. What builds made stays.
    pub fn vacate(&self) -> Result<()> {
        self.update(|state| state.head = None)
    }

    /// From now on, these files and folders are neither staged nor cleaned away.
    pub fn exclude(&self, paths: &[String]) -> Result<()> {
        let paths: Vec<_> = paths.iter().map(|path| normal(path)).collect::<Result<_>>()?;
        self.update(|state| state.excluded.extend(paths))
    }

    /// The files that are not staged, ignored or excluded. A wholly new folder is one `name/`.
    pub async fn untracked(&self) -> Result<Vec<String>> {
        sweep(self).await?;
        let others =
            ["-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"];
        let git = self.git().subcommand("ls-files", &others);
        let listing = git.args(self.exclude_options(Path::new(""))).run().await?;
        Ok(records(&listing).map(text).collect())
    }

    /// With plain files: a command sees no repository there.
    async fn fill_submodules(&self, rev: &str) -> Result<()> {
        for Submodule { path, repo, commit } in self.repo.submodules().all(rev)? {
            if !disk::inspect(&self.tree, &path).is_some_and(|found| found.is_dir()) {
                // It lies outside a sparse checkout.
                continue;
            }
            self.reset(&repo, &path, &self.index_of(&path), &commit).await?;
        }
        Ok(())
    }

    /// Makes the folder `at` hold `rev` of `repo`, which is the slot's or a submodule's.
    async fn reset(&self, repo: &Repo, at: &Path, index: &Path, rev: &str) -> Result<()> {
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
        std::mem::replace(&mut self.staged.lock(), now)
    }

    async fn stage(&self) -> Result<()> {
        // Pathspecs, because a `.gitignore` could override ignore rules. The backslash makes each
        // a pattern: git fails if a literal one names an ignored file, even to exclude it.
        let mut pathspecs = String::new();
        for path in &self.state.lock().excluded {
            let pattern = escaped(path);
            pathspecs += &format!(":(exclude){pattern}\0:(exclude){pattern}/*\0");
        }
        let options = ["--all", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
        self.git().subcommand("add", &options).input(pathspecs).run().await.map(drop)
    }

    /// The exclusions below `at`, as ignore patterns relative to it.
    fn exclude_patterns(&self, at: &Path) -> Vec<String> {
        let state = self.state.lock();
        let below = state.excluded.iter().filter_map(|path| Path::new(path).strip_prefix(at).ok());
        below.map(|path| format!("/{}", escaped(&path.to_string_lossy()))).collect()
    }

    fn exclude_options(&self, at: &Path) -> Vec<String> {
        self.exclude_patterns(at).iter().map(|pattern| format!("--exclude={pattern}")).collect()
    }

    fn git(&self) -> Git {
        git_for(&self.repo, &self.tree, &self.index())
    }

    fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    fn index_of(&self, submodule: &Path) -> PathBuf {
        let name = digest(submodule.as_os_str().as_bytes());
        self.folder.join(format!("index-{name}"))
    }

    fn update(&self, change: impl FnOnce(&mut State)) -> Result<()> {
        let mut state = self.state.lock();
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
    let damaged = State { version: STATE_VERSION, is_damaged: true, ..State::default() };
    match serde_json::from_slice(&json).unwrap_or(damaged) {
        state @ State { version: STATE_VERSION, .. } => Ok(state),
        _ => Err(Error::newer(format!("{} is from a newer Triumvir", path.display()))),
    }
}

fn normal(path: &str) -> Result<String> {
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
