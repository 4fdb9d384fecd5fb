//! Prepares the user's commit hooks for a run inside the sandbox.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::Slot;
use crate::error::{Doing, Error, Result};
use crate::git::disk;
use crate::git::program::text;

const MESSAGE_FILE: &str = "COMMIT_EDITMSG";
const MAX_MESSAGE_BYTES: u64 = 1 << 20;

/// The hooks of `git commit -m`, in order, with their arguments.
const HOOKS: [(&str, &str); 3] = [
    ("pre-commit", ""),
    ("prepare-commit-msg", r#" "$message" message"#),
    ("commit-msg", r#" "$message""#),
];

/// A bash script that fails if a hook does, and what it must be able to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HookScript {
    pub script: String,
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
    fn find(self) -> Option<(PathBuf, Vec<(&'static str, &'static str)>)> {
        let dir = self.slot.repo.hooks_folder().canonicalize().ok()?;
        // Husky has a stub for every hook in `_`, which runs the real one from the folder above.
        let husky = dir.parent().filter(|_| dir.ends_with("_") && dir.join("h").is_file());
        let present = |name: &str| {
            is_executable(&dir.join(name)) && husky.is_none_or(|real| real.join(name).is_file())
        };
        let hooks: Vec<_> = HOOKS.into_iter().filter(|(name, _)| present(name)).collect();
        (!hooks.is_empty()).then_some((dir, hooks))
    }

    /// The user's own commit hooks, set up to judge all changes since the last checkout's `head`.
    pub fn prepare(self, message: &str) -> Result<Option<HookScript>> {
        let Some((dir, hooks)) = self.find() else { return Ok(None) };
        let (repo, private) = (&self.slot.repo, self.slot.private());

        // An agent's own commits or settings must not hide anything from the hooks.
        let head = self.slot.state.lock().head.clone();
        private.rebuild(&head.ok_or("nothing is checked out").doing("run the hooks")?)?;
        private.link()?;
        let file = private.path().join(MESSAGE_FILE);
        disk::create(&file, format!("{}\n", message.trim_end()))?;

        let mut script = format!("set -e\nexport GIT_EDITOR=:\nmessage={}\n", quoted(&file)?);
        script += "git add --all\n";
        let mut read = vec![dir.parent().filter(|_| dir.ends_with("_")).unwrap_or(&dir).to_owned()];
        for (name, arguments) in hooks {
            let hook = dir.join(name);
            script += &format!("{}{arguments}\n", quoted(&hook)?);
            read.extend(hook.canonicalize());
        }
        // Hooks kept at the top of the checkout must not expose all of it.
        read.retain(|path| !repo.root().starts_with(path) && !repo.common_dir().starts_with(path));
        read.dedup_by(|path, kept| path.starts_with(kept));
        Ok(Some(HookScript { script, read }))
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

fn quoted(path: &Path) -> Result<String> {
    let quoted = path.to_str().and_then(|path| shlex::try_quote(path).ok());
    quoted.map(Into::into).ok_or_else(|| {
        Error::input(format!("the path {} is not UTF-8", path.display()), "rename that folder")
    })
}
