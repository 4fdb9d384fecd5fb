//! The throwaway git directory that sandboxed commands see in place of the user's.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Slot;
use crate::{error::Result, git::disk};

/// Settings that say how files map to blobs. They hold no secret and name no program.
const SHARED_SETTINGS: &[&str] =
    &["autocrlf", "eol", "filemode", "ignorecase", "precomposeunicode", "symlinks"];

pub(super) const ALTERNATES: &str = "objects/info/alternates";

/// The branches that commands see, beside the default branch and the tags.
pub(crate) struct Names {
    /// The one that is checked out.
    pub branch: String,
    /// The branch that the work is for, and the commit of it that the work is built on.
    pub base: Option<(String, String)>,
}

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

    /// Fills the private directory anew, for [`Self::turn_to`].
    pub fn rebuild(self) -> Result<()> {
        let (dir, common) = (self.path(), self.slot.repo.common_dir());
        disk::empty(&dir)?;
        for folder in ["info", "objects/info"] {
            disk::make_folder(&dir.join(folder))?;
        }
        let mut loose = vec![("HEAD".to_owned(), format!("ref: {}", self.branch()))];
        loose.extend(self.remote_heads()?);
        for (name, value) in loose {
            disk::create(&disk::make_way(&dir, Path::new(&name))?, value + "\n")?;
        }
        disk::create(&dir.join("packed-refs"), self.packed_refs()?)?;
        disk::create(&dir.join("config"), self.config())?;
        disk::create(&dir.join("info/exclude"), self.ignore_rules())?;
        let objects = self.slot.repo.objects();
        disk::create(&dir.join(ALTERNATES), objects.as_os_str().as_bytes())?;
        if let Ok(shallow) = fs::read(common.join("shallow")) {
            disk::create(&dir.join("shallow"), shallow)?;
        }
        Ok(())
    }

    /// Puts a directory that no command has changed at `head`, with a copy of the slot's index.
    pub fn turn_to(self, head: &str) -> Result<()> {
        let branch = disk::make_way(&self.path(), Path::new(&self.branch()))?;
        let index = self.path().join("index");
        disk::remove(&branch).and_then(|()| disk::create(&branch, format!("{head}\n")))?;
        disk::remove(&index).and_then(|()| disk::copy_index(&self.slot.index(), &index))
    }

    fn branch(self) -> String {
        format!("refs/heads/{}", self.slot.names.as_ref().map_or("work", |names| &names.branch))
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
        for (section, role) in [("user", "author"), ("committer", "committer")] {
            let (name, email) = self.identity(role);
            let quoted =
                |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', " ");
            config += &format!(
                "[{section}]\nname = \"{}\"\nemail = \"{}\"\n",
                quoted(name),
                quoted(email)
            );
        }
        config + "[gc]\nauto = 0\n"
    }

    /// The name and address of the `author` or the `committer`.
    pub fn identity(self, role: &str) -> (&'a str, &'a str) {
        let users = self.slot.names.as_ref().and_then(|_| self.slot.repo.identity_of(role));
        users.unwrap_or(("Triumvir", "triumvir@localhost"))
    }

    /// Builds derive versions from `git describe`, and tests ask what has changed since the base.
    fn packed_refs(self) -> Result<&'a str> {
        if let Some(refs) = self.slot.refs.get() {
            return Ok(refs);
        }
        let mut refs = BTreeMap::from_iter(self.slot.repo.refs().list("refs/tags/")?);
        if let Some(Names { base, .. }) = &self.slot.names {
            let default = self.slot.repo.branches().default().ok();
            for name in default.iter().chain(base.iter().map(|(name, _)| name)) {
                refs.extend(self.slot.repo.branches().everywhere(name)?);
            }
            if let Some((name, commit)) = self.base() {
                refs.insert(format!("refs/heads/{name}"), commit.clone());
            }
            if let Some((name, commit)) = self.foreign_base() {
                refs.insert(format!("refs/remotes/origin/{name}"), commit.clone());
            }
        }
        let lines = refs.iter().map(|(name, id)| format!("{id} {name}\n"));
        Ok(self.slot.refs.get_or_init(|| lines.collect()))
    }

    /// A recording may name anything.
    fn base(self) -> Option<&'a (String, String)> {
        let base = self.slot.names.as_ref()?.base.as_ref();
        base.filter(|(name, _)| {
            !name.contains('\0') && git2::Reference::is_valid_name(&format!("refs/heads/{name}"))
        })
    }

    /// The base, if this is a worker's or a recording's copy, which has commits and not their refs.
    fn foreign_base(self) -> Option<&'a (String, String)> {
        self.base().filter(|_| self.slot.repo.is_scratch())
    }

    /// Such as `origin/HEAD`, with what each holds.
    fn remote_heads(self) -> Result<Vec<(String, String)>> {
        let mut heads = match self.foreign_base() {
            Some((name, _)) => {
                vec![("refs/remotes/origin/HEAD".into(), format!("refs/remotes/origin/{name}"))]
            }
            None if self.slot.names.is_some() => self.slot.repo.branches().remote_heads()?,
            None => Vec::new(),
        };
        heads.iter_mut().for_each(|(_, target)| target.insert_str(0, "ref: "));
        Ok(heads)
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
