//! Commits on their way between machines, as git bundles that leave out what the other has.

use std::{fs, os::unix::ffi::OsStrExt};

use serde::{Deserialize, Serialize};

use super::{Repo, disk};
use crate::{
    error::{Doing, Error, Result},
    pattern::pattern,
};

/// A pack with fewer bytes is stored as loose objects, or there would soon be thousands of packs.
const LOOSE_BYTES: usize = 1 << 20;

/// What another repository needs in order to treat these commits as this one does.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Likeness {
    pub sha256: bool,
    /// Where a shallow clone's history ends.
    shallow: Vec<String>,
    /// What is ignored beyond `.gitignore`.
    ignored: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Transfer<'a> {
    pub(super) repo: &'a Repo,
}

impl Transfer<'_> {
    /// Fails, with the fix, if a bundle cannot carry all the files of `commit`.
    pub fn check_portable(self, commit: &str) -> Result<()> {
        if self.repo.is_partial() {
            let message = "this is a partial clone, so it cannot send its history to workers";
            let fix = "use a full or a shallow clone, or leave out --nats";
            return Err(Error::input(message, fix));
        }
        if !self.repo.submodules().declared(commit)?.is_empty() {
            let message = "this repository has submodules, which cannot be sent to workers";
            return Err(Error::input(message, "leave out --nats"));
        }
        let attributes = self.repo.trees().read_text(commit, ".gitattributes")?.unwrap_or_default();
        if let Some(found) = pattern!(r"(?m)^[^#\n]*\s(filter=\S+)").captures(&attributes) {
            let message = format!(".gitattributes has `{}`, and workers run no filters", &found[1]);
            return Err(Error::input(message, "leave out --nats"));
        }
        Ok(())
    }

    pub fn likeness(self) -> Likeness {
        let shallow =
            fs::read_to_string(self.repo.common_dir().join("shallow")).unwrap_or_default();
        Likeness {
            sha256: self.repo.is_sha256(),
            shallow: shallow.lines().map(Into::into).collect(),
            ignored: String::from_utf8_lossy(&self.repo.own_ignore_rules().join(&b'\n')).into(),
        }
    }

    /// Makes a scratch repository like another.
    pub fn take_after(self, other: &Likeness) -> Result<()> {
        let info = self.repo.common_dir().join("info");
        disk::make_folder(&info)?;
        disk::replace(&info.join("exclude"), &other.ignored)?;
        self.end_history_at(other.shallow.iter().map(String::as_str))
    }

    /// Lets this repository read the objects of `lender`.
    pub fn borrow_from(self, lender: &Repo) -> Result<()> {
        let objects = lender.common_dir().join("objects");
        let alternates = self.repo.common_dir().join("objects/info/alternates");
        disk::create(&alternates, objects.as_os_str().as_bytes())?;
        let shallow = fs::read_to_string(lender.common_dir().join("shallow")).unwrap_or_default();
        self.end_history_at(shallow.lines())
    }

    /// Makes a scratch repository shallow.
    pub fn end_history_at<'c>(self, commits: impl Iterator<Item = &'c str>) -> Result<()> {
        let lines: String = commits.map(|commit| format!("{commit}\n")).collect();
        if !lines.is_empty() {
            disk::replace(&self.repo.common_dir().join("shallow"), lines)?;
        }
        self.repo.reopen();
        Ok(())
    }

    /// A bundle of `commits` and their history, for a repository that has `known` and theirs.
    pub async fn bundle_since(self, commits: &[&str], known: &[&str]) -> Result<Vec<u8>> {
        let bits = if self.repo.is_sha256() { 256 } else { 1 };
        let mut header = format!("# v3 git bundle\n@object-format=sha{bits}\n");
        let mut revisions = String::new();
        for commit in known {
            header += &format!("-{commit}\n");
            revisions += &format!("^{commit}\n");
        }
        for commit in commits {
            header += &format!("{commit} refs/triumvir/{commit}\n");
            revisions += &format!("{commit}\n");
        }
        let options = ["--stdout", "-q", "--revs", "--thin", "--delta-base-offset"];
        let pack =
            self.repo.git().subcommand("pack-objects", &options).input(revisions).run().await?;
        Ok([header.as_bytes(), b"\n", &pack].concat())
    }

    /// Takes in a bundle from a coordinator, whose history may hold what git now frowns on.
    pub async fn receive(self, bundle: &[u8]) -> Result<()> {
        self.take_in(bundle, &[]).await
    }

    /// Takes in a bundle from a worker, if each object is well formed and all that it names is here.
    pub async fn receive_checked(self, bundle: &[u8]) -> Result<()> {
        self.take_in(bundle, &["--strict"]).await
    }

    async fn take_in(self, bundle: &[u8], checks: &[&str]) -> Result<()> {
        let header = bundle.windows(2).position(|pair| pair == b"\n\n");
        let pack = &bundle[header.ok_or("it has no header").doing("read a bundle")? + 2..];
        let git = match pack.len() < LOOSE_BYTES {
            true => self.repo.git().subcommand("unpack-objects", &["-q"]),
            false => self.repo.git().subcommand("index-pack", &["--stdin", "--fix-thin"]),
        };
        git.args(checks).input(pack).run().await.map(drop)
    }
}
