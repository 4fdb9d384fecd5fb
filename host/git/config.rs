//! The user's git configuration as the `git` program sees it, and the filters that it names.

use std::{collections::BTreeMap, path::Path};

use super::program::{Git, records, text};
use crate::error::Result;

#[derive(Clone)]
pub(super) struct Config(BTreeMap<String, String>);

impl Config {
    pub fn read(git: Git) -> Result<Self> {
        let listing = git.subcommand("config", &["--list", "-z"]).run_blocking()?;
        let settings = records(&listing).map(text).map(|record| match record.split_once('\n') {
            Some((key, value)) => (key.to_owned(), value.to_owned()),
            None => (record, "true".to_owned()),
        });
        Ok(Self(settings.collect()))
    }

    /// `key` has its section and name in lower case.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        git2::Config::parse_bool(self.0.get(key)?.as_str()).ok()
    }

    /// Each `<section>.<subsection>.<name>` that is set, as subsection and value.
    pub fn each(&self, section: &str, name: &str) -> Vec<(&str, &str)> {
        let (prefix, suffix) = (format!("{section}."), format!(".{name}"));
        let set = self.0.iter().filter(|(_, value)| !value.is_empty());
        set.filter_map(|(key, value)| {
            Some((key.strip_prefix(&prefix)?.strip_suffix(&suffix)?, value.as_str()))
        })
        .collect()
    }

    fn filters(&self) -> impl Iterator<Item = (&str, &'static str, &str)> {
        ["clean", "smudge", "process"].into_iter().flat_map(|kind| {
            self.each("filter", kind).into_iter().map(move |(name, command)| (name, kind, command))
        })
    }

    /// Makes filters find their scripts and settings in `checkout`, whichever tree git works on.
    pub fn filtering_from(&self, checkout: &Path, git: Git) -> Git {
        self.filters().fold(git.env("TRIUMVIR_CHECKOUT", checkout), |git, (name, kind, command)| {
            // LFS is no script, and cuts its input short if it finds a smaller file of that name.
            // In an empty folder it finds none, and takes `.lfsconfig` from the user's index.
            let place = match is_lfs(command) {
                true => r#""$GIT_DIR/lfs/empty"; mkdir -p "$GIT_WORK_TREE""#,
                false => r#""$TRIUMVIR_CHECKOUT""#,
            };
            let enter = r#"cd "$GIT_WORK_TREE" || exit; unset GIT_INDEX_FILE"#;
            let script = format!("export GIT_WORK_TREE={place}; {enter}; {command}");
            git.config(&format!("filter.{name}.{kind}"), &script)
        })
    }

    pub fn without_filters(&self, git: Git) -> Git {
        self.filters().fold(git, |git, (name, kind, _)| {
            git.config(&format!("filter.{name}.{kind}"), "")
                .config(&format!("filter.{name}.required"), "false")
        })
    }
}

fn is_lfs(command: &str) -> bool {
    match &shlex::split(command).unwrap_or_default()[..] {
        [program, ..] if Path::new(program).ends_with("git-lfs") => true,
        [program, first, ..] => Path::new(program).ends_with("git") && first == "lfs",
        _ => false,
    }
}
