//! Git bundles that carry a few files and some commits, and scratch repositories to open them in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use git2::{ObjectFormat, ObjectType, Oid, Signature, Time};

use super::program::{Program, text};
use super::repo::tree_at;
use super::{Repo, disk};
use crate::error::{Doing, Result};
use crate::pattern::pattern;

/// A bundle with one ref, `HEAD`, and no prerequisites.
pub(crate) struct Bundle<'a> {
    pub sha256: bool,
    pub head: String,
    pack: &'a [u8],
}

impl<'a> Bundle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let end = bytes.windows(2).take(200).position(|pair| pair == b"\n\n")?;
        let header = text(&bytes[..end]);
        let found =
            pattern!(r"^# v3 git bundle\n@object-format=sha(1|256)\n([0-9a-f]{40,64}) HEAD$")
                .captures(&header)?;
        Some(Self { sha256: &found[1] == "256", head: found[2].into(), pack: &bytes[end + 2..] })
    }
}

/// Some commits and trees with all their files, but without the history before them.
pub(crate) struct Excerpt {
    objects: BTreeSet<String>,
    /// The commits whose parents are left out.
    pub shallow: BTreeSet<String>,
}

impl Repo {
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
        disk::make_folder(folder)?;
        let format = if sha256 { "--object-format=sha256" } else { "--object-format=sha1" };
        let git = Program::new(&env, timeout).at(folder);
        git.subcommand("init", &["--template=", format]).run().await?;
        // `discover` refuses a repository that has no commit.
        let git = git2::Repository::open(folder).doing("open a scratch repository")?;
        if git.head().is_err() {
            let empty = git.treebuilder(None).and_then(|builder| builder.write());
            empty
                .and_then(|tree| root_commit(&git, Some("HEAD"), &tree.to_string()))
                .doing("start a scratch repository")?;
        }
        Self::discover(folder, &env, timeout)
    }

    pub fn is_sha256(&self) -> bool {
        self.format() == ObjectFormat::Sha256
    }

    /// Lets this repository read the objects of `lender`.
    pub fn borrow_from(&self, lender: &Self) -> Result<()> {
        let objects = lender.common_dir().join("objects");
        disk::create(
            &self.common_dir().join("objects/info/alternates"),
            objects.as_os_str().as_bytes(),
        )?;
        let shallow = fs::read_to_string(lender.common_dir().join("shallow")).unwrap_or_default();
        self.end_history_at(shallow.lines())
    }

    pub fn end_history_at<'c>(&self, commits: impl Iterator<Item = &'c str>) -> Result<()> {
        let lines: String = commits.map(|commit| format!("{commit}\n")).collect();
        if !lines.is_empty() {
            disk::replace(&self.common_dir().join("shallow"), lines)?;
        }
        self.reopen();
        Ok(())
    }

    /// `start`, the commits from there to each of `commits`, and `trees`. All are object ids.
    pub async fn excerpt(
        &self,
        start: &str,
        commits: &[String],
        trees: &[String],
    ) -> Result<Excerpt> {
        let walk = self.git().subcommand("rev-list", &["--boundary", "--stdin"]);
        let walked = text(&walk.input(format!("^{start}\n{}\n", commits.join("\n"))).run().await?);
        let (mut roots, mut shallow) = (BTreeSet::new(), BTreeSet::from([start.to_owned()]));
        for line in walked.lines() {
            match line.strip_prefix('-') {
                Some(boundary) => shallow.insert(boundary.to_owned()),
                None => roots.insert(line.to_owned()),
            };
        }
        roots.extend(shallow.iter().chain(trees).cloned());
        Ok(Excerpt { objects: self.objects_of(roots).await?, shallow })
    }

    async fn objects_of(
        &self,
        roots: impl IntoIterator<Item = String>,
    ) -> Result<BTreeSet<String>> {
        let options = ["--objects", "--no-object-names", "--no-walk", "--stdin"];
        let input: String = roots.into_iter().map(|id| id + "\n").collect();
        let listed = self.git().subcommand("rev-list", &options).input(input).run().await?;
        Ok(text(&listed).lines().map(Into::into).collect())
    }

    /// Shows `visit` the id and the text of each file and commit.
    pub fn read_excerpt(&self, excerpt: &Excerpt, mut visit: impl FnMut(&str, &str)) -> Result<()> {
        self.with("read the files to bundle", |git| {
            let odb = git.odb()?;
            for id in &excerpt.objects {
                let object = odb.read(Oid::from_str_ext(id, self.format())?)?;
                if object.kind() != ObjectType::Tree {
                    visit(id, &String::from_utf8_lossy(object.data()));
                }
            }
            Ok(())
        })
    }

    /// A bundle whose `HEAD` holds `files`, with `excerpt` in the same pack.
    pub async fn bundle(
        &self,
        files: &[(String, Option<Vec<u8>>)],
        excerpt: &Excerpt,
    ) -> Result<Vec<u8>> {
        let empty = self.with("write a tree", |git| git.treebuilder(None)?.write())?;
        let tree = self.edit_tree(&empty.to_string(), files)?;
        let head = self.with("write a commit", |git| root_commit(git, None, &tree))?;
        let own = self.objects_of([head.clone()]).await?;
        let ids: String = own.union(&excerpt.objects).map(|id| format!("{id}\n")).collect();
        let pack =
            self.git().subcommand("pack-objects", &["--stdout", "-q"]).input(ids).run().await?;
        let bits = if self.is_sha256() { 256 } else { 1 };
        let header = format!("# v3 git bundle\n@object-format=sha{bits}\n{head} HEAD\n\n");
        Ok([header.into_bytes(), pack].concat())
    }

    pub async fn unbundle(&self, bundle: &Bundle<'_>) -> Result<()> {
        self.git().subcommand("index-pack", &["--stdin"]).input(bundle.pack).run().await?;
        self.reopen();
        Ok(())
    }
}

fn root_commit(
    git: &git2::Repository,
    name: Option<&str>,
    tree: &str,
) -> Result<String, git2::Error> {
    let who = Signature::new("Triumvir", "triumvir@localhost", &Time::new(0, 0))?;
    Ok(git.commit(name, &who, &who, "A recording\n", &tree_at(git, tree)?, &[])?.to_string())
}
