//! A throwaway repository to try a plugin on.

use std::{fs, path::Path};

use git2::{IndexAddOption, Repository, RepositoryInitOptions, Signature};

use crate::{
    error::{Doing, Result},
    events::Role,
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

/// Fills the empty `folder` with a repository of two commits.
pub fn create(folder: &Path) -> Result<()> {
    let make = || -> anyhow::Result<()> {
        let repository =
            Repository::init_opts(folder, RepositoryInitOptions::new().initial_head("main")?)?;
        let author = Signature::now("Triumvir", "sample@triumvir.invalid")?;
        let mut parent = None;
        for (message, files) in [("Name archives", START), ("Pack and unpack folders", CHANGE)] {
            files.iter().try_for_each(|(path, text)| fs::write(folder.join(path), text))?;
            let mut index = repository.index()?;
            index.add_all(["*"], IndexAddOption::FORCE, None)?;
            index.write()?;
            let tree = repository.find_tree(index.write_tree()?)?;
            let parents: Vec<_> = parent.iter().collect();
            let id = repository.commit(Some("HEAD"), &author, &author, message, &tree, &parents)?;
            parent = Some(repository.find_commit(id)?);
        }
        Ok(())
    };
    make().doing("make the sample repository")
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
