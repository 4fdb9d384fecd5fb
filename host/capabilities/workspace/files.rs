//! The files in a worktree, as far as an agent's scope reaches.
//!
//! No command runs during a call, so what a path resolves to cannot change between check and use.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    ops::ControlFlow,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use cap_std::{ambient_authority, fs::Dir};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{
    config::Globs,
    events::{Answer, Denial, Fault, FileKind, Grant, Hit, Stat},
    git::names_git,
    runtime::Scope,
    store::Secrets,
};

pub const FILE_BYTES: usize = 16 << 20;
const LISTED: usize = 20_000;
const HITS: usize = 500;
const HIT_CHARS: usize = 500;
const SEARCHED_FILE_BYTES: usize = 2 << 20;
/// A search blocks its thread, so the dispatch's deadline cannot end it.
const SEARCH_TIME: Duration = Duration::from_secs(60);
const PATTERN_BYTES: usize = 4_096;
/// The most entries that a listing or a search looks at, and how deep.
const VISITED: usize = 1_000_000;
const DEPTH: usize = 64;

pub struct Files<'a> {
    root: Dir,
    scope: &'a Scope,
    /// The user's files that were copied in. They are for commands, not for agents.
    copies: &'a [String],
    /// Git ignores nothing that is committed, so a change cannot hide its own files.
    is_tracked: &'a dyn Fn(&str) -> bool,
}

impl<'a> Files<'a> {
    pub fn open(
        tree: &Path,
        scope: &'a Scope,
        copies: &'a [String],
        is_tracked: &'a dyn Fn(&str) -> bool,
    ) -> Result<Self, Fault> {
        let root = Dir::open_ambient_dir(tree, ambient_authority())
            .map_err(|cause| failed(".", &cause))?;
        Ok(Self { root, scope, copies, is_tracked })
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, Fault> {
        let real = self.locate(path, Scope::check_read)?;
        self.contents(&real, FILE_BYTES)
    }

    pub fn write(&self, path: &str, contents: &[u8]) -> Result<(), Fault> {
        let real = self.locate(path, Scope::check_write)?;
        if contents.len() > FILE_BYTES {
            return Err(too_large(&real, FILE_BYTES));
        }
        if self.root.symlink_metadata(&real).is_ok_and(|entry| !entry.is_file()) {
            return Err(Fault::Invalid(format!("`{real}` is not a regular file")));
        }
        let folder = Path::new(&real).parent().unwrap_or(Path::new(""));
        let written =
            self.root.create_dir_all(folder).and_then(|()| self.root.write(&real, contents));
        written.map_err(|cause| failed(&real, &cause))
    }

    /// A link is removed itself, not what it points to.
    pub fn remove(&self, path: &str) -> Result<(), Fault> {
        let path = self.scope.normalize(path)?;
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let real = join(&self.resolve(folder)?, name);
        self.check(&path, &real, Scope::check_write)?;
        self.root.remove_file(&real).map_err(|cause| failed(&real, &cause))
    }

    pub fn list(&self, folder: &str) -> Result<Answer, Fault> {
        let folder = self.resolve(&self.scope.normalize(folder)?)?;
        let mut paths = Vec::new();
        let truncated = self.walk(&folder, &mut |path, _| {
            if paths.len() == LISTED {
                return ControlFlow::Break(());
            }
            paths.push(path.to_owned());
            ControlFlow::Continue(())
        })?;
        if paths.is_empty() {
            self.check_empty(&folder)?;
        }
        paths.sort();
        Ok(Answer::Listing { paths, truncated })
    }

    /// What `list` has, down to the first name below the folder.
    pub fn entries(&self, folder: &str) -> Result<BTreeMap<String, FileKind>, Fault> {
        let folder = self.resolve(&self.scope.normalize(folder)?)?;
        let (prefix, mut entries) = (join(&folder, ""), BTreeMap::new());
        let truncated = self.walk(&folder, &mut |path, is_file| {
            let Some(below) = path.strip_prefix(&prefix) else { return ControlFlow::Continue(()) };
            let (name, kind) = match below.split_once('/') {
                Some((name, _)) => (name, FileKind::Folder),
                None => (below, if is_file { FileKind::File } else { FileKind::Other }),
            };
            entries.insert(name.to_owned(), kind);
            if entries.len() > LISTED { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if truncated {
            return Err(Fault::Limit(format!("`{folder}` holds too much to list")));
        }
        if entries.is_empty() {
            self.check_empty(&folder)?;
        }
        Ok(entries)
    }

    /// A folder is seen by those who may read in it, or can see a file below it.
    pub fn stat(&self, path: &str) -> Result<Stat, Fault> {
        let path = self.scope.normalize(path)?;
        let reads_in = |folder| self.scope.may_read(&join(folder, "*"));
        let real = match self.resolve(&path) {
            Ok(real) => real,
            // The error would tell what is there.
            Err(fault) => return self.check(&path, &path, Scope::check_read).and(Err(fault)),
        };
        let found = self.root.symlink_metadata(Path::new(".").join(&real));
        let is_folder = found.as_ref().is_ok_and(|entry| entry.is_dir());
        let is_open = (is_folder || found.is_err()) && reads_in(&path) && reads_in(&real);
        let is_on_the_way = || match (is_folder && path == real, real.is_empty()) {
            (true, false) => self.walk(&real, &mut |_, _| ControlFlow::Break(())),
            (is_plain_folder, _) => Ok(is_plain_folder),
        };
        if self.is_copy(&real) || !(is_open || is_on_the_way()?) {
            self.check(&path, &real, Scope::check_read)?;
        }
        let entry = found.map_err(|cause| failed(&real, &cause))?;
        let (kind, bytes) = match entry.is_file() {
            true => (FileKind::File, entry.len()),
            false => (if is_folder { FileKind::Folder } else { FileKind::Other }, 0),
        };
        let is_link = self.root.symlink_metadata(&path).is_ok_and(|entry| entry.is_symlink());
        Ok(Stat { kind, bytes, link: is_link.then_some(real) })
    }

    /// Whether a folder with nothing to list exists is only told to those who may read in it.
    fn check_empty(&self, folder: &str) -> Result<(), Fault> {
        if !folder.is_empty() {
            self.scope.check_read(&join(folder, "*")).map_err(Fault::Denied)?;
            if !self.root.is_dir(folder) {
                return Err(Fault::NotFound(format!("there is no folder `{folder}`")));
            }
        }
        Ok(())
    }

    /// Matches the redacted text: whether a pattern matches would otherwise spell a key out.
    pub fn search(
        &self,
        pattern: &str,
        glob: Option<&str>,
        secrets: &Secrets,
    ) -> Result<Answer, Fault> {
        if pattern.len() + glob.map_or(0, str::len) > PATTERN_BYTES {
            return Err(Fault::Limit(format!(
                "a pattern and its glob may have {PATTERN_BYTES} bytes"
            )));
        }
        let pattern =
            regex::Regex::new(pattern).map_err(|cause| Fault::Invalid(cause.to_string()))?;
        // As in ripgrep, a glob with no folder matches at any depth.
        let anywhere = |glob: &str| vec![glob.into(), format!("**/{glob}")];
        let globs =
            glob.map(|glob| Globs::new(anywhere(glob))).transpose().map_err(Fault::Invalid)?;
        let (mut hits, began) = (Vec::new(), Instant::now());
        let truncated = self.walk("", &mut |path, is_file| {
            let wanted = is_file && globs.as_ref().is_none_or(|globs| globs.matches(path));
            let bytes = wanted.then(|| self.contents(path, SEARCHED_FILE_BYTES).ok()).flatten();
            let bytes = bytes.filter(|bytes| !bytes.contains(&0)).unwrap_or_default();
            for (text, line) in secrets.redact(&String::from_utf8_lossy(&bytes)).lines().zip(1..) {
                if began.elapsed() > SEARCH_TIME {
                    return ControlFlow::Break(());
                }
                if pattern.is_match(text) {
                    if hits.len() == HITS {
                        return ControlFlow::Break(());
                    }
                    hits.push(Hit {
                        path: path.into(),
                        line,
                        text: text.chars().take(HIT_CHARS).collect(),
                    });
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(Answer::Hits { hits, truncated })
    }

    fn locate(&self, path: &str, allowed: Rule) -> Result<String, Fault> {
        let path = self.scope.normalize(path)?;
        allowed(self.scope, &path).map_err(Fault::Denied)?;
        let real = self.resolve(&path)?;
        self.check(&path, &real, allowed).map(|()| real)
    }

    /// A grant must cover a path both as it is spelled and where its links lead.
    fn check(&self, path: &str, real: &str, allowed: Rule) -> Result<(), Fault> {
        allowed(self.scope, path)
            .and_then(|()| allowed(self.scope, real))
            .map_err(Fault::Denied)?;
        if self.is_copy(real) {
            let why = "files from `project.copy` are for the project's commands only";
            return Err(Fault::Denied(self.scope.deny(format!("`{path}`"), why)));
        }
        Ok(())
    }

    fn is_copy(&self, path: &str) -> bool {
        self.copies.iter().any(|copy| Path::new(path).starts_with(copy))
    }

    /// Follows the links in the part of `path` that exists.
    fn resolve(&self, path: &str) -> Result<String, Fault> {
        let whole = Path::new(path);
        // cap-std's own refusal, unlike the system's, has no error number.
        let escapes = |cause: &io::Error| {
            cause.kind() == ErrorKind::PermissionDenied && cause.raw_os_error().is_none()
        };
        let existing = whole.ancestors().find(|part| self.root.symlink_metadata(part).is_ok());
        let Some(existing) = existing else { return Ok(path.into()) };
        let mut real: PathBuf = self.root.canonicalize(existing).map_err(|cause| {
            if escapes(&cause) { self.scope.outside(path) } else { failed(path, &cause) }
        })?;
        real.extend(whole.strip_prefix(existing));
        self.scope.normalize(&real.to_string_lossy())
    }

    fn contents(&self, path: &str, most: usize) -> Result<Vec<u8>, Fault> {
        let entry = self.root.symlink_metadata(path).map_err(|cause| failed(path, &cause))?;
        if !entry.is_file() {
            return Err(Fault::Invalid(format!("`{path}` is not a regular file")));
        }
        if entry.len() > most as u64 {
            return Err(too_large(path, most));
        }
        self.root.read(path).map_err(|cause| failed(path, &cause))
    }

    /// Visits the readable, unignored files below `under`, and says whether it stopped early.
    fn walk(&self, under: &str, visit: &mut Visit) -> Result<bool, Fault> {
        if !self.scope.reads_anything() {
            return Err(Fault::Denied(self.scope.unasked("the worktree's files", Grant::READ)));
        }
        let mut walk = Walk { files: self, under: Path::new(under), rules: Vec::new(), visited: 0 };
        Ok(walk.enter("", false, visit).is_break())
    }
}

/// The scope's word on reading or on writing a path.
type Rule = fn(&Scope, &str) -> Result<(), Denial>;

/// Takes a path, and whether it is a regular file.
type Visit<'a> = dyn FnMut(&str, bool) -> ControlFlow<()> + 'a;

/// The `ignore` crate's own walker would open a `.gitignore` that is a pipe or a link.
struct Walk<'a> {
    files: &'a Files<'a>,
    under: &'a Path,
    rules: Vec<Gitignore>,
    visited: usize,
}

impl Walk<'_> {
    fn enter(&mut self, folder: &str, is_ignored: bool, visit: &mut Visit) -> ControlFlow<()> {
        let files = self.files;
        let mut rules = GitignoreBuilder::new(Path::new("/").join(folder));
        let lines = files.contents(&join(folder, ".gitignore"), 1 << 16).unwrap_or_default();
        for line in String::from_utf8_lossy(&lines).trim_start_matches('\u{feff}').lines() {
            // Git passes over a malformed line too.
            _ = rules.add_line(None, line);
        }
        self.rules.push(rules.build().unwrap_or_else(|_| Gitignore::empty()));

        let entries =
            files.root.read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries
            .filter_map(|entry| {
                Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?))
            })
            .take(VISITED)
            .collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in entries {
            self.visited += 1;
            if self.visited > VISITED || self.rules.len() > DEPTH {
                return ControlFlow::Break(());
            }
            let path = join(folder, &name);
            let inside = Path::new(&path).starts_with(self.under);
            let leads_there = self.under.starts_with(&path);
            if names_git(&name) || !(leads_there || inside) {
                continue;
            }
            let is_ignored = !leads_there && (is_ignored || self.is_ignored(&path, kind.is_dir()));
            if is_ignored && !(files.is_tracked)(&path) {
                continue;
            }
            if kind.is_dir() {
                self.enter(&path, is_ignored, visit)?;
            } else if inside && files.scope.may_read(&path) && !files.is_copy(&path) {
                visit(&path, kind.is_file())?;
            }
        }
        self.rules.pop();
        ControlFlow::Continue(())
    }

    fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let path = Path::new("/").join(path);
        let mut rulings = self.rules.iter().rev().map(|rules| rules.matched(&path, is_folder));
        rulings.find(|ruling| !ruling.is_none()).is_some_and(|ruling| ruling.is_ignore())
    }
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

fn failed(path: &str, cause: &io::Error) -> Fault {
    match cause.kind() {
        ErrorKind::NotFound => Fault::NotFound(format!("there is no file `{path}`")),
        _ => Fault::Failed(format!("`{path}`: {cause}")),
    }
}

fn too_large(path: &str, most: usize) -> Fault {
    Fault::Limit(format!("`{path}` is larger than the limit of {} MiB", most >> 20))
}
