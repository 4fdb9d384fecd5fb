//! The tracked files that the user's own git settings would run.

use std::fs;
use std::path::{Path, PathBuf};

use super::Repo;

/// The settings that hold a command, as section and name.
const COMMANDS: [(&str, &str); 7] = [
    ("filter", "clean"),
    ("filter", "smudge"),
    ("filter", "process"),
    ("diff", "command"),
    ("diff", "textconv"),
    ("merge", "driver"),
    ("hook", "command"),
];
const SINGLE_COMMANDS: [&str; 4] =
    ["core.fsmonitor", "core.sshcommand", "diff.external", "include.path"];

#[derive(Default)]
pub(crate) struct Scripts {
    /// The folder of hooks and the targets of linked hooks, from the top of the checkout.
    places: Vec<PathBuf>,
    /// The words of commands, any of which may name a script.
    words: Vec<String>,
}

impl Scripts {
    pub(super) fn of(repo: &Repo) -> Self {
        let (config, mut scripts) = (repo.config(), Self::default());
        let named = COMMANDS.iter().flat_map(|(section, name)| config.each(section, name));
        let single = SINGLE_COMMANDS.iter().filter_map(|key| config.get(key));
        named.map(|(_, command)| command).chain(single).for_each(|it| scripts.add_command(it));

        let folder = repo.hooks_folder();
        let hooks = fs::read_dir(&folder).into_iter().flatten().flatten().map(|hook| hook.path());
        let real = hooks.chain([folder.clone()]).filter_map(|path| path.canonicalize().ok());
        for place in real.chain([folder.clone()]) {
            scripts.places.extend(place.strip_prefix(repo.root()).map(Path::to_owned));
        }
        scripts
    }

    pub fn add_command(&mut self, command: &str) {
        let bare = command.split(|c: char| c.is_whitespace() || "\"'`;|&()<>=".contains(c));
        self.words.extend(bare.map(str::to_owned).chain(shlex::split(command).unwrap_or_default()));
    }

    /// Whether `path` is one of them, or a link in place of a folder on the way to one.
    pub fn contains(&self, path: &str) -> bool {
        let path = Path::new(path);
        let is_at = |place: &PathBuf| match place.as_os_str().is_empty() {
            true => path.parent() == Some(place),
            false => path.starts_with(place) || place.starts_with(path),
        };
        let is_named = |word: &String| Path::new(word).ancestors().any(|at| at.ends_with(path));
        self.places.iter().any(is_at) || self.words.iter().any(is_named)
    }
}
