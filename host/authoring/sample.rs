//! A throwaway repository to try a plugin on.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::Path,
};

use git2::{FileMode, Repository, RepositoryInitOptions, Signature, build::TreeUpdateBuilder};

use crate::{
    error::{Doing, Error, Result},
    events::Role,
    files,
};

const START: &[(&str, &str)] = &[
    ("README.md", "# Backup\n\nPacks a folder into an archive. Test with `python3 -m unittest`.\n"),
    ("backup.py", "def archive_name(folder):\n    return f\"{folder}.tar\"\n"),
];

/// With a fault for each reviewers' template to find.
const CHANGE: &[(&str, &str)] = &[(
    "backup.py",
    r#"import subprocess


def archive_name(folder):
    return f"{folder}.tar"


def pack(folder):
    breakpoint()
    subprocess.run(f"tar cf {archive_name(folder)} {folder}", shell=True)


def unpack(archive):
    pass  # TODO: implement
"#,
)];

/// The sample's last commit.
pub const RANGE: &str = "HEAD~..HEAD";

/// Each file's mode and contents, by its path.
pub type Files = BTreeMap<String, (FileMode, Vec<u8>)>;

/// Fills the empty `folder` with a repository of two commits.
pub fn create(folder: &Path) -> Result<()> {
    let file = |&(path, text): &(&str, &str)| (path.into(), (FileMode::Blob, text.into()));
    let (start, changed) = (START.iter().map(file), START.iter().chain(CHANGE).map(file));
    let (start, changed) = (start.collect(), changed.collect());
    create_from(folder, [("Name archives", &start), ("Pack and unpack folders", &changed)])
}

/// The same, from each commit's message and files. They are not checked out, so none of them can
/// configure the host.
pub fn create_from(folder: &Path, commits: [(&str, &Files); 2]) -> Result<()> {
    let make = || -> Result<(), git2::Error> {
        let repository =
            Repository::init_opts(folder, RepositoryInitOptions::new().initial_head("main")?)?;
        let author = Signature::now("Triumvir", "sample@triumvir.invalid")?;
        let empty = repository.find_tree(repository.treebuilder(None)?.write()?)?;
        let mut parent = None;
        for (message, files) in commits {
            let mut tree = TreeUpdateBuilder::new();
            for (path, (mode, contents)) in files {
                tree.upsert(path, repository.blob(contents)?, *mode)?;
            }
            let tree = repository.find_tree(tree.create_updated(&repository, &empty)?)?;
            let parents: Vec<_> = parent.iter().collect();
            let id = repository.commit(Some("HEAD"), &author, &author, message, &tree, &parents)?;
            parent = Some(repository.find_commit(id)?);
        }
        Ok(())
    };
    make().doing("make a repository to test in")
}

/// All that is below `folder`, which need not exist.
pub fn read(folder: &Path) -> Result<Files> {
    let read = |entry: Result<ignore::DirEntry, _>| -> anyhow::Result<_> {
        let path = entry?.into_path();
        let found = fs::symlink_metadata(&path)?;
        let file = match (found.is_dir(), found.is_symlink(), found.mode() & 0o100) {
            (true, ..) => return Ok(None),
            (_, true, _) => (FileMode::Link, fs::read_link(&path)?.into_os_string().into_vec()),
            (.., 0) => (FileMode::Blob, files::read(&path)?),
            _ => (FileMode::BlobExecutable, files::read(&path)?),
        };
        Ok(Some((path.strip_prefix(folder)?.to_string_lossy().into(), file)))
    };
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).filter_entry(|it| it.file_name() != ".git");
    let entries = walk.build().skip(1);
    entries.filter_map(|entry| read(entry).transpose()).collect::<Result<_, _>>().map_err(|cause| {
        Error::input(format!("cannot read {}: {cause}", folder.display()), "check the files there")
    })
}

/// What `role` is asked to do in the sample.
pub fn task(role: Role) -> &'static str {
    match role {
        Role::Worker => "How is a folder packed, and what could go wrong?",
        Role::Tester => "Test `pack` and `unpack` in backup.py from end to end.",
        _ => {
            "In backup.py, make `pack(folder)` write a tar archive and `unpack(archive)` extract it."
        }
    }
}
