//! Prepares the user's commit hooks for a run inside the sandbox.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{Slot, pre_commit};
use crate::error::{Doing, Error, Result};
use crate::git::disk;
use crate::git::program::text;

const MESSAGE_FILE: &str = "COMMIT_EDITMSG";
const MAX_MESSAGE_BYTES: u64 = 1 << 20;

/// The hooks of `git commit -m`, in order, with their arguments.
const HOOKS: [Hook; 3] = [
    ("pre-commit", "", HookStage::Files),
    ("prepare-commit-msg", r#" "$message" message"#, HookStage::Message),
    ("commit-msg", r#" "$message""#, HookStage::Message),
];

type Hook = (&'static str, &'static str, HookStage);

/// What a hook judges.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookStage {
    Files,
    Message,
}

/// Bash scripts, in order, that fail if a hook does, and what they must be able to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HookScripts {
    pub stages: Vec<(HookStage, String)>,
    pub read: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
pub(crate) struct Hooks<'a> {
    pub(super) slot: &'a Slot,
}

impl Hooks<'_> {
    pub fn exist(self) -> bool {
        self.find().is_some()
    }

    /// The folder of the user's commit hooks, and those that are in it.
    fn find(self) -> Option<(PathBuf, Vec<Hook>)> {
        let dir = self.slot.repo.hooks_folder().canonicalize().ok()?;
        // Husky has a stub for every hook in `_`, which runs the real one from the folder above.
        let husky = dir.parent().filter(|_| dir.ends_with("_") && dir.join("h").is_file());
        let present = |name: &str| {
            is_executable(&dir.join(name)) && husky.is_none_or(|real| real.join(name).is_file())
        };
        let hooks: Vec<_> = HOOKS.into_iter().filter(|(name, ..)| present(name)).collect();
        (!hooks.is_empty()).then_some((dir, hooks))
    }

    /// The user's own commit hooks, set up to judge all changes since the last checkout's `head`.
    /// They are shown the unchanged files of `sample` as new ones.
    pub fn prepare(self, message: &str, sample: &[String]) -> Result<Option<HookScripts>> {
        let Some((dir, hooks)) = self.find() else { return Ok(None) };
        let (repo, private) = (&self.slot.repo, self.slot.private());

        // An agent's own commits or settings must not hide anything from the hooks.
        let head = self.slot.state.lock().head.clone();
        private.rebuild()?;
        private.turn_to(&head.ok_or("nothing is checked out").doing("run the hooks")?)?;
        private.link()?;
        let file = private.path().join(MESSAGE_FILE);
        disk::create(&file, format!("{}\n", message.trim_end()))?;

        let mut read = vec![dir.parent().filter(|_| dir.ends_with("_")).unwrap_or(&dir).to_owned()];
        let paths: Vec<_> = hooks.iter().map(|(name, ..)| dir.join(name)).collect();
        read.extend(paths.iter().flat_map(|hook| hook.canonicalize()));
        let cache = private.path().join("pre-commit");
        read.extend(pre_commit::lend(repo, &paths, &cache)?);
        // Hooks kept at the top of the checkout must not expose all of it.
        read.retain(|path| !repo.root().starts_with(path) && !repo.common_dir().starts_with(path));
        read.dedup_by(|path, kept| path.starts_with(kept));

        let mut staging = String::new();
        if !sample.is_empty() {
            let files = words(sample)?;
            staging = format!("git update-index --force-remove -- {files}\ngit commit -qm Trial\n");
        }
        staging += "git add --all\n";
        let mut stages: Vec<(HookStage, String)> = Vec::new();
        for ((_, arguments, stage), hook) in hooks.into_iter().zip(&paths) {
            let call = format!("{}{arguments}\n", words([hook])?);
            match stages.last_mut().filter(|(last, _)| *last == stage) {
                Some((_, script)) => *script += &call,
                None => {
                    let opening = self.opening(&file, &cache)? + &std::mem::take(&mut staging);
                    stages.push((stage, opening + &call));
                }
            }
        }
        Ok(Some(HookScripts { stages, read }))
    }

    fn opening(self, message: &Path, cache: &Path) -> Result<String> {
        let (name, email) = self.slot.private().identity("author");
        let mut script = format!("set -e\nmessage={}\nexport GIT_EDITOR=:\n", words([message])?);
        script += &format!("export PRE_COMMIT_HOME={}\n", words([cache])?);
        script += &format!("export GIT_AUTHOR_NAME={}\n", words([name])?);
        script += &format!("export GIT_AUTHOR_EMAIL={}\n", words([email])?);
        if self.slot.names.is_some() {
            // As with git, a new file that no hook stages is in no commit. It may be a test's litter.
            let kept = words(self.slot.exclude_options(Path::new("")))?;
            script += &format!("tidy() {{ git clean -fdq {kept} || :; }}\ntrap tidy EXIT\n");
        }
        Ok(script)
    }

    /// The commit message as the hooks left it.
    pub fn message(self) -> Result<String> {
        let read = || {
            let file = OpenOptions::new()
                .read(true)
                .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
                .open(self.slot.private().path().join(MESSAGE_FILE))?;
            let found = file.metadata()?;
            if !found.is_file() || found.len() > MAX_MESSAGE_BYTES {
                return Err(io::Error::other("it is not a regular file of at most 1 MiB"));
            }
            let mut message = Vec::new();
            file.take(MAX_MESSAGE_BYTES).read_to_end(&mut message)?;
            Ok(text(&message))
        };
        read().doing("read the commit message that the hooks left")
    }
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Each as one word of a command.
fn words(all: impl IntoIterator<Item: AsRef<Path>>) -> Result<String> {
    let quoted = |path: &Path| {
        let quoted = path.to_str().and_then(|path| shlex::try_quote(path).ok());
        quoted.map(String::from).ok_or_else(|| {
            Error::input(format!("the path {} is not UTF-8", path.display()), "rename that folder")
        })
    };
    Ok(all.into_iter().map(|it| quoted(it.as_ref())).collect::<Result<Vec<_>>>()?.join(" "))
}
