//! What changed between two trees: as a list, as lines and as a patch.

use std::os::unix::ffi::OsStrExt;

use git2::{
    Diff, DiffDelta, DiffFile, DiffFindOptions, DiffOptions, FileMode, Index, IndexEntry,
    IndexTime, Patch, Repository,
};

use super::{
    Repo,
    program::text,
    tree::{Delta, Entry},
};
use crate::{
    ecosystems::FileChange,
    error::Result,
    events::{ChangeKind, ChangedFile},
};

/// A larger file counts as binary, and is never loaded.
const MAX_TEXT_BYTES: usize = 64 << 20;
/// As in git, a NUL among this many leading bytes makes a file binary.
const SNIFFED_BYTES: usize = 8000;

/// The numbers of the lines that a file has gained and lost, in order.
pub(crate) struct ChangedLines {
    pub path: String,
    /// The same, unless it was renamed.
    pub old_path: String,
    pub is_deleted: bool,
    pub added: Vec<u32>,
    pub removed: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Diffs<'a> {
    pub(super) repo: &'a Repo,
}

impl Diffs<'_> {
    /// Every path that differs. A renamed file appears under both of its names.
    pub fn paths(self, from: &str, to: &str) -> Result<Vec<String>> {
        Ok(self.repo.trees().deltas(Some(from), to)?.iter().map(Delta::name).collect())
    }

    /// The paths that `to` has and `from` lacks.
    pub fn added(self, from: &str, to: &str) -> Result<Vec<String>> {
        let deltas = self.repo.trees().deltas(Some(from), to)?;
        Ok(deltas.iter().filter(|delta| delta.old.is_none()).map(Delta::name).collect())
    }

    /// Whether some file differs in its content and not in its size.
    pub fn keeps_a_size(self, from: &str, to: &str) -> Result<bool> {
        let deltas = self.repo.trees().deltas(Some(from), to)?;
        self.repo.with(format_args!("compare {from} with {to}"), |git| {
            let objects = git.odb()?;
            let size = |side: Option<Entry>| Some(objects.read_header(side?.id).ok()?.0);
            Ok(deltas.iter().any(|it| size(it.old).is_some_and(|old| Some(old) == size(it.new))))
        })
    }

    pub fn changes(
        self,
        from: &str,
        to: &str,
        keep: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<ChangedFile>> {
        let mut changes = Vec::new();
        self.each_change(from, to, keep, |change, _| {
            changes.push(change);
            Ok(true)
        })?;
        Ok(changes)
    }

    /// The added and removed lines of each file, without their line endings.
    pub fn lines(self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        let mut files = Vec::new();
        self.each_change(from, to, &|_| true, |change, patch| {
            let (mut added, mut removed) = (Vec::new(), Vec::new());
            if let Some(mut patch) = patch {
                patch.print(&mut |_, _, line| {
                    let content = || text(line.content()).trim_end_matches(['\r', '\n']).to_owned();
                    match (line.origin(), line.new_lineno()) {
                        ('+', Some(number)) => added.push((number, content())),
                        ('-', _) => removed.push(content()),
                        _ => {}
                    }
                    true
                })?;
            }
            let ChangedFile { path, old_path, kind, .. } = change;
            let (is_new, deleted) = (kind == ChangeKind::Added, kind == ChangeKind::Deleted);
            files.push(FileChange { path, old_path, is_new, deleted, added, removed });
            Ok(true)
        })?;
        Ok(files)
    }

    pub fn line_numbers(self, from: &str, to: &str) -> Result<Vec<ChangedLines>> {
        let mut files = Vec::new();
        self.each_change(
            from,
            to,
            &|_| true,
            |ChangedFile { path, old_path, kind, .. }, patch| {
                let (mut added, mut removed) = (Vec::new(), Vec::new());
                if let Some(mut patch) = patch {
                    patch.print(&mut |_, _, line| {
                        match line.origin() {
                            '+' => added.extend(line.new_lineno()),
                            '-' => removed.extend(line.old_lineno()),
                            _ => {}
                        }
                        true
                    })?;
                }
                let (old_path, is_deleted) =
                    (old_path.unwrap_or(path.clone()), kind == ChangeKind::Deleted);
                files.push(ChangedLines { path, old_path, is_deleted, added, removed });
                Ok(true)
            },
        )?;
        Ok(files)
    }

    /// A unified diff of the paths that `keep` accepts, or `None` if it exceeds `max_bytes`.
    pub fn patch(
        self,
        from: &str,
        to: &str,
        keep: &dyn Fn(&str) -> bool,
        max_bytes: usize,
    ) -> Result<Option<String>> {
        self.abridged(from, to, keep, &|_| false, max_bytes)
    }

    /// As `patch`, with only the name and the size of the change for a file that `is_generated`.
    pub fn abridged(
        self,
        from: &str,
        to: &str,
        keep: &dyn Fn(&str) -> bool,
        is_generated: &dyn Fn(&str) -> bool,
        max_bytes: usize,
    ) -> Result<Option<String>> {
        let mut diff = String::new();
        self.each_change(from, to, keep, |change, patch| {
            let sums_up = change.old_path.iter().chain([&change.path]).all(|it| is_generated(it));
            diff += &match patch {
                Some(patch) if sums_up => summary(&change, patch.size(false, false, false)),
                Some(mut patch) => text(&patch.to_buf()?),
                None => binary_notice(&change),
            };
            Ok(diff.len() <= max_bytes)
        })?;
        Ok((diff.len() <= max_bytes).then_some(diff))
    }

    /// Calls `visit` until it returns false. A binary file comes without a patch.
    fn each_change(
        self,
        from: &str,
        to: &str,
        keep: &dyn Fn(&str) -> bool,
        mut visit: impl FnMut(ChangedFile, Option<Patch>) -> Result<bool, git2::Error>,
    ) -> Result<()> {
        // Hidden paths go before renames are looked for, so they cannot turn up as one's source.
        let mut deltas = self.repo.trees().deltas(Some(from), to)?;
        deltas.retain(|delta| keep(&delta.name()));
        self.repo.with(format_args!("compare {from} with {to}"), |git| {
            self.repo.trees().obtain_all(git, &deltas)?;
            let diff = with_renames(git, &deltas)?;
            for (position, delta) in diff.deltas().enumerate() {
                let binary = is_binary(git, &delta)?;
                let patch = if binary { None } else { Patch::from_diff(&diff, position)? };
                let (_, added, removed) =
                    patch.as_ref().map_or(Ok((0, 0, 0)), Patch::line_stats)?;
                if !visit(describe(&delta, binary, added, removed), patch)? {
                    break;
                }
            }
            Ok(())
        })
    }
}

fn with_renames<'r>(git: &'r Repository, deltas: &[Delta]) -> Result<Diff<'r>, git2::Error> {
    let side = |pick: fn(&Delta) -> Option<Entry>| {
        let mut index = Index::new_ext(git.object_format())?;
        for delta in deltas {
            let Some(Entry { id, mode }) = pick(delta) else { continue };
            index.add(&IndexEntry {
                id,
                mode: mode.cast_unsigned(),
                path: delta.path.as_os_str().as_bytes().to_vec(),
                ctime: IndexTime::new(0, 0),
                mtime: IndexTime::new(0, 0),
                dev: 0,
                ino: 0,
                uid: 0,
                gid: 0,
                file_size: 0,
                flags: 0,
                flags_extended: 0,
            })?;
        }
        Ok::<_, git2::Error>(index)
    };
    // Content alone decides what is binary: neither attributes nor settings may hide a change.
    let mut options = DiffOptions::new();
    options.force_text(true).context_lines(3).id_abbrev(7).old_prefix("a/")?.new_prefix("b/")?;
    let (old, new) = (side(|delta| delta.old)?, side(|delta| delta.new)?);
    let mut diff = git.diff_index_to_index(&old, &new, Some(&mut options))?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(1000)))?;
    Ok(diff)
}

/// Judges by the new content, so that text cannot hide by taking a binary file's place.
fn is_binary(git: &Repository, delta: &DiffDelta) -> Result<bool, git2::Error> {
    let sides = [delta.old_file(), delta.new_file()].into_iter();
    let mut latest = None;
    for file in sides.filter(|file| !file.id().is_zero() && file.mode() != FileMode::Commit) {
        if git.odb()?.read_header(file.id())?.0 > MAX_TEXT_BYTES {
            return Ok(true);
        }
        latest = Some(file.id());
    }
    let Some(latest) = latest else { return Ok(false) };
    Ok(git.find_blob(latest)?.content().iter().take(SNIFFED_BYTES).any(|&byte| byte == 0))
}

fn describe(delta: &DiffDelta, binary: bool, added: usize, removed: usize) -> ChangedFile {
    let kind = match delta.status() {
        git2::Delta::Added => ChangeKind::Added,
        git2::Delta::Deleted => ChangeKind::Deleted,
        git2::Delta::Renamed => ChangeKind::Renamed,
        _ => ChangeKind::Modified,
    };
    let name = |file: DiffFile| text(file.path_bytes().unwrap_or_default());
    ChangedFile {
        path: name(delta.new_file()),
        old_path: (kind == ChangeKind::Renamed).then(|| name(delta.old_file())),
        kind,
        binary,
        lines_added: u32::try_from(added).unwrap_or(u32::MAX),
        lines_removed: u32::try_from(removed).unwrap_or(u32::MAX),
    }
}

/// The old and the new name, as a diff's first line has them.
fn names(change: &ChangedFile) -> (String, String) {
    let old = change.old_path.as_ref().unwrap_or(&change.path);
    (format!("a/{}", old.escape_debug()), format!("b/{}", change.path.escape_debug()))
}

fn summary(change: &ChangedFile, bytes: usize) -> String {
    let ((old, new), ChangedFile { lines_added, lines_removed, .. }) = (names(change), change);
    format!(
        "diff --git {old} {new}\nA lock file or generated file, so the host leaves its lines out: \
         {lines_added} added and {lines_removed} removed, {bytes} bytes in all\n"
    )
}

fn binary_notice(change: &ChangedFile) -> String {
    let (old, new) = names(change);
    let (before, after) = match change.kind {
        ChangeKind::Added => ("/dev/null", new.as_str()),
        ChangeKind::Deleted => (old.as_str(), "/dev/null"),
        ChangeKind::Modified | ChangeKind::Renamed => (old.as_str(), new.as_str()),
    };
    format!("diff --git {old} {new}\nBinary files {before} and {after} differ\n")
}
