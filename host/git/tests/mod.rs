//! Tests on real repositories in temporary folders, cut off from the machine's git settings.

mod land;
mod repo;
mod slot;
mod tools;
mod trees;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use super::{Repo, Slot};
use crate::error::{Error, ErrorKind, Result};

const PATIENCE: Duration = Duration::from_secs(300);
const UPPER_CASE_FILTER: &str = r#"
    echo 'if [ $1 = clean ]; then tr a-z A-Z; else tr A-Z a-z; fi' > filter.sh
    git config filter.up.clean 'sh filter.sh clean'
    git config filter.up.smudge 'sh "$(git rev-parse --show-toplevel)/filter.sh" smudge'
    git config filter.up.required true
    echo '*.up filter=up' > .gitattributes"#;

pub(super) struct Fixture {
    _folder: tempfile::TempDir,
    /// The folder above the checkout, which is also HOME.
    top: PathBuf,
    root: PathBuf,
    env: BTreeMap<String, String>,
}

impl Fixture {
    fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("git 'тест' 100% ").tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let env = [
            ("PATH", std::env::var("PATH").unwrap().as_str()),
            ("HOME", top.to_str().unwrap()),
            ("GIT_CEILING_DIRECTORIES", top.to_str().unwrap()),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let settings = "[user]\nname = Test\nemail = test@example.com\n\
            [init]\ndefaultBranch = main\n\
            [protocol \"file\"]\nallow = always\n";
        fs::write(top.join(".gitconfig"), settings).unwrap();
        fs::create_dir(top.join("repo")).unwrap();
        Self { _folder: folder, root: top.join("repo"), top, env: env.into() }
    }

    /// A repository with one commit: `a`, `dir/b`, a `.gitignore` and what `script` adds.
    fn with(script: &str) -> Self {
        let fixture = Self::empty();
        fixture.sh(&format!(
            "git init -q; mkdir dir; echo a > a; echo b > dir/b; printf '*.log\\nbuild/\\n' > .gitignore
            {script}
            git add -A; git commit -qm first --no-verify --no-gpg-sign"
        ));
        fixture
    }

    fn new() -> Self {
        Self::with("")
    }

    /// A repository with a filter, its tip, and a commit that changes the filter's script.
    pub fn with_filter_change() -> (Self, String, String) {
        let fixture = Self::with(&format!("{UPPER_CASE_FILTER}; printf old > x.up"));
        let from = fixture.head();
        let script = Some("touch \"$HOME/ran\"; cat");
        let files = [("filter.sh", script), ("x.up", Some("NEW")), ("y.up", Some("WHY"))];
        let to = fixture.commit_on(&from, &files);
        (fixture, from, to)
    }

    pub fn assert_filter_change_landed(&self, to: &str) {
        assert!(!self.top.join("ran").exists(), "the changed filter script ran");
        assert_eq!([self.read("x.up"), self.read("y.up")], ["new", "why"]);
        assert!(self.read("filter.sh").starts_with("touch"));
        assert_eq!(self.head(), to);
        assert_eq!(
            self.sh("git diff --cached --name-only; ls .git | grep -e lock -e triumvir || :"),
            ""
        );
    }

    fn discover(&self, dir: &str) -> Result<Repo> {
        Repo::discover(&self.root.join(dir), &self.env, PATIENCE)
    }

    pub fn repo(&self) -> Repo {
        self.discover("").unwrap()
    }

    fn head(&self) -> String {
        self.sh("git rev-parse HEAD")
    }

    async fn slot(&self) -> Slot {
        self.slot_of(&self.repo()).await
    }

    async fn slot_of(&self, repo: &Repo) -> Slot {
        let slot = Slot::open(repo, &self.top.join("slot")).unwrap();
        let head = repo.refs().resolve("HEAD").unwrap().unwrap();
        slot.checkout(&head, &head).await.unwrap();
        slot
    }

    pub fn commit_on(&self, parent: &str, files: &[(&str, Option<&str>)]) -> String {
        let files = files.iter().map(|(path, text)| (path.to_string(), text.map(Vec::from)));
        let repo = self.repo();
        let tree = repo.trees().edit(parent, &files.collect::<Vec<_>>()).unwrap();
        repo.commit_unchecked(&tree, parent, "change").unwrap()
    }

    /// Commits what `script` does to a clone, and fetches that commit without moving a branch.
    fn commit_elsewhere(&self, script: &str) -> String {
        self.sh(&format!(
            "git clone -q . ../elsewhere; (cd ../elsewhere; {script}; git add -Af; git commit -qm change) >&2
            git fetch -q ../elsewhere; rm -rf ../elsewhere; git rev-parse FETCH_HEAD"
        ))
    }

    pub fn write(&self, path: &str, content: &str) {
        fs::write(self.root.join(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.root, script)
    }

    fn sh_in(&self, dir: &Path, script: &str) -> String {
        let output = self.try_sh(dir, script);
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    fn try_sh(&self, dir: &Path, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env_clear().envs(&self.env).current_dir(dir).output().unwrap()
    }

    /// All that a run must leave alone in the user's checkout.
    fn fingerprint(&self) -> String {
        self.sh(
            "cksum .git/HEAD .git/index .git/config; git for-each-ref; git worktree list; ls .git
            find . -name .git -prune -o -type f -exec cksum {} + | sort",
        )
    }
}

/// Compiles only if the calls can be made from spawned tasks.
const _: fn(&Repo, &Slot) = |repo, slot| {
    fn sendable(_: impl Send) {}
    sendable((
        repo.branches().start_point("", true),
        repo.commit("", "", ""),
        repo.recommit("", "", ""),
    ));
    sendable((
        repo.landing("", None, "").run(),
        repo.landing("", None, "").check(),
        repo.check_identity(),
    ));
    sendable((
        slot.checkout("", ""),
        slot.snapshot(),
        slot.untracked(),
        repo.submodules().check(""),
    ));
};

#[track_caller]
fn fails<T>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let Err(error) = result else { panic!("expected an error with `{words}`") };
    assert!(error.to_string().contains(words), "{error}");
    assert_eq!(error.kind(), kind, "{error}");
    error
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.to_string()).collect()
}
