//! Git bundles that carry a few files and some commits.

use std::collections::BTreeSet;

use git2::{ObjectType, Oid};

use super::program::text;
use super::repo::{Repo, root_commit};
use crate::{error::Result, pattern::pattern};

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

#[derive(Clone, Copy)]
pub(crate) struct Bundles<'a> {
    pub(super) repo: &'a Repo,
}

impl Bundles<'_> {
    /// `start`, the commits from there to each of `commits`, and `trees`. All are object ids.
    pub async fn excerpt(
        self,
        start: &str,
        commits: &[String],
        trees: &[String],
    ) -> Result<Excerpt> {
        let walk = self.repo.git().subcommand("rev-list", &["--boundary", "--stdin"]);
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

    async fn objects_of(self, roots: impl IntoIterator<Item = String>) -> Result<BTreeSet<String>> {
        let options = ["--objects", "--no-object-names", "--no-walk", "--stdin"];
        let input: String = roots.into_iter().map(|id| id + "\n").collect();
        let listed = self.repo.git().subcommand("rev-list", &options).input(input).run().await?;
        Ok(text(&listed).lines().map(Into::into).collect())
    }

    /// Shows `visit` the id and the text of each file and commit.
    pub fn read_excerpt(self, excerpt: &Excerpt, mut visit: impl FnMut(&str, &str)) -> Result<()> {
        self.repo.with("read the files to bundle", |git| {
            let odb = git.odb()?;
            for id in &excerpt.objects {
                let object = odb.read(Oid::from_str_ext(id, self.repo.format())?)?;
                if object.kind() != ObjectType::Tree {
                    visit(id, &String::from_utf8_lossy(object.data()));
                }
            }
            Ok(())
        })
    }

    /// A bundle whose `HEAD` holds `files`, with `excerpt` in the same pack.
    pub async fn create(
        self,
        files: &[(String, Option<Vec<u8>>)],
        excerpt: &Excerpt,
    ) -> Result<Vec<u8>> {
        let tree = self.repo.trees().edit(&self.repo.trees().empty()?, files)?;
        let head = self.repo.with("write a commit", |git| root_commit(git, None, &tree))?;
        let own = self.objects_of([head.clone()]).await?;
        let ids: String = own.union(&excerpt.objects).map(|id| format!("{id}\n")).collect();
        let git = self.repo.git().subcommand("pack-objects", &["--stdout", "-q"]);
        let pack = git.input(ids).run().await?;
        let bits = if self.repo.is_sha256() { 256 } else { 1 };
        let header = format!("# v3 git bundle\n@object-format=sha{bits}\n{head} HEAD\n\n");
        Ok([header.into_bytes(), pack].concat())
    }

    pub async fn unpack(self, bundle: &Bundle<'_>) -> Result<()> {
        self.repo.git().subcommand("index-pack", &["--stdin"]).input(bundle.pack).run().await?;
        self.repo.reopen();
        Ok(())
    }
}
