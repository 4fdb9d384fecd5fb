//! The throwaway git directory that sandboxed commands see in place of the user's.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Slot;
use crate::{error::Result, git::disk};

/// Settings that say how files map to blobs. They hold no secret and name no program.
const SHARED_SETTINGS: &[&str] =
    &["autocrlf", "eol", "filemode", "ignorecase", "precomposeunicode", "symlinks"];

#[derive(Clone, Copy)]
pub(super) struct PrivateDir<'a> {
    pub slot: &'a Slot,
}

impl<'a> PrivateDir<'a> {
    pub fn path(self) -> PathBuf {
        self.slot.folder.join("git")
    }

    /// Points the tree's `.git` at the private directory, whatever was made of it.
    pub fn link(self) -> Result<()> {
        let link = self.slot.tree.join(".git");
        disk::remove(&link)?;
        disk::create(&link, [b"gitdir: ", self.path().as_os_str().as_bytes(), b"\n"].concat())
    }

    /// Makes the private directory anew, at commit `head` and with a copy of the slot's index.
    pub fn rebuild(self, head: &str) -> Result<()> {
        let (dir, common) = (self.path(), self.slot.repo.common_dir());
        disk::remove(&dir)?;
        for folder in ["info", "objects/info", "refs/heads"] {
            disk::make_folder(&dir.join(folder))?;
        }
        disk::create(&dir.join("HEAD"), "ref: refs/heads/work\n")?;
        disk::create(&dir.join("refs/heads/work"), format!("{head}\n"))?;
        disk::create(&dir.join("packed-refs"), self.packed_tags()?)?;
        disk::create(&dir.join("config"), self.config())?;
        disk::create(&dir.join("info/exclude"), self.ignore_rules())?;
        let objects = self.slot.repo.objects();
        disk::create(&dir.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
        if let Ok(shallow) = fs::read(common.join("shallow")) {
            disk::create(&dir.join("shallow"), shallow)?;
        }
        disk::copy_index(&self.slot.index(), &dir.join("index"))
    }

    fn config(self) -> String {
        let mut config = match self.slot.repo.format() {
            git2::ObjectFormat::Sha256 => {
                "[extensions]\nobjectformat = sha256\n[core]\nrepositoryformatversion = 1\n"
            }
            _ => "[core]\nrepositoryformatversion = 0\n",
        }
        .to_owned();
        for name in SHARED_SETTINGS {
            let value = self.slot.repo.config().get(&format!("core.{name}"));
            if let Some(value) = value.filter(|value| value.chars().all(char::is_alphanumeric)) {
                config += &format!("{name} = {value}\n");
            }
        }
        config + "[user]\nname = Triumvir\nemail = triumvir@localhost\n[gc]\nauto = 0\n"
    }

    /// Builds derive version numbers from `git describe`.
    fn packed_tags(self) -> Result<&'a str> {
        if let Some(tags) = self.slot.tags.get() {
            return Ok(tags);
        }
        let tags = self.slot.repo.refs().list("refs/tags/")?;
        let lines = tags.iter().map(|(name, id)| format!("{id} {name}\n"));
        Ok(self.slot.tags.get_or_init(|| lines.collect()))
    }

    /// What the host ignores beyond `.gitignore`, so that `git status` agrees with a snapshot.
    fn ignore_rules(self) -> Vec<u8> {
        let mut rules = self.slot.repo.own_ignore_rules();
        rules.extend(self.slot.exclude_patterns(Path::new("")).into_iter().map(String::into_bytes));
        rules.join(&b'\n')
    }

    /// The repository's object folder, and those that it borrows from in turn.
    pub fn object_dirs(self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut pending = vec![self.slot.repo.objects()];
        while let Some(dir) = pending.pop() {
            let Ok(dir) = dir.canonicalize() else { continue };
            if !found.contains(&dir) {
                let borrowed = fs::read_to_string(dir.join("info/alternates")).unwrap_or_default();
                pending.extend(borrowed.lines().map(|line| dir.join(line)));
                found.push(dir);
            }
        }
        found
    }
}
