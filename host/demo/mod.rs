//! The sample repository of `triumvir demo`: a small shell program, its tests and a plan.

use std::{fs, path::Path};

use git2::{IndexAddOption, Repository, RepositoryInitOptions};

use crate::error::{Doing, Error, Result};

const FILES: &[(&str, &str)] = &[
    ("plan.md", include_str!("sample/plan.md")),
    ("slug.sh", include_str!("sample/slug.sh")),
    ("tests/run.sh", include_str!("sample/run.sh")),
    ("tests/cases/spaces.sh", "check 'Hello World' 'hello-world'\ncheck 'one' 'one'\n"),
    ("triumvir.toml", "[project]\ntest = \"sh tests/run.sh\"\n"),
];

pub fn create(folder: &Path) -> Result<()> {
    if folder.is_file() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::input(
            format!("{} is not an empty folder", folder.display()),
            "name a new folder",
        ));
    }
    for (name, text) in FILES {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text));
        written.doing(format_args!("write {}", path.display()))?;
    }
    commit_all(folder).doing("make the sample repository")
}

fn commit_all(folder: &Path) -> Result<(), git2::Error> {
    let repo = Repository::init_opts(
        folder,
        RepositoryInitOptions::new().external_template(false).initial_head("main")?,
    )?;
    // The sample must work on a machine with no identity, and ask for no passphrase on any other.
    let mut config = repo.config()?;
    config.set_str("user.name", "Triumvir demo")?;
    config.set_str("user.email", "demo@triumvir.invalid")?;
    config.set_bool("commit.gpgsign", false)?;
    config.set_str("core.hooksPath", ".git/hooks")?;
    config.set_bool("core.autocrlf", false)?;

    let mut index = repo.index()?;
    index.add_all(["*"], IndexAddOption::FORCE, None)?;
    index.write()?;
    let (tree, author) = (repo.find_tree(index.write_tree()?)?, repo.signature()?);
    repo.commit(Some("HEAD"), &author, &author, "Turn titles into slugs", &tree, &[]).map(drop)
}
