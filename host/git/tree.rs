//! Reading, comparing, editing and merging trees, all without a checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use git2::{
    AttrCheckFlags, AttrValue, Index, IndexConflict, MergeFileOptions, Oid, Repository, Tree,
    TreeEntry,
};

use super::Repo;
use super::program::{records, text};
use super::repo::{optional, tree_at};
use crate::error::{Error, Result};

const MAX_EDITED_BYTES: usize = 64 << 20;
const FILE: i32 = 0o100_644;
const EXECUTABLE: i32 = 0o100_755;
const LINK: i32 = 0o120_000;
const FOLDER: i32 = 0o040_000;
pub(super) const GITLINK: i32 = 0o160_000;

/// The outcome of a three-way merge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Merged {
    /// Holds conflict markers where both sides changed the same lines.
    pub tree: String,
    pub conflicts: Vec<String>,
}

/// What a tree holds under one name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub id: Oid,
    pub mode: i32,
}

impl Entry {
    fn of(entry: &TreeEntry) -> Self {
        Self { id: entry.id(), mode: entry.filemode() }
    }

    fn is_file(self) -> bool {
        matches!(self.mode, FILE | EXECUTABLE)
    }
}

/// A file, link or submodule that differs between two trees.
pub(super) struct Delta {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Delta {
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Trees<'a> {
    pub(super) repo: &'a Repo,
}

impl Trees<'_> {
    /// The id of the tree of `rev`.
    pub fn id(self, rev: &str) -> Result<String> {
        self.repo.with(format_args!("read {rev}"), |git| Ok(tree_at(git, rev)?.id().to_string()))
    }

    /// The id of the tree that holds nothing.
    pub(super) fn empty(self) -> Result<String> {
        self.repo.with("write a tree", |git| Ok(git.treebuilder(None)?.write()?.to_string()))
    }

    /// A regular file as git stores it, or `None` if there is none. A larger one is an error.
    pub fn read_file(self, rev: &str, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        let Some(file) = self.entry(rev, path)?.filter(|entry| entry.is_file()) else {
            return Ok(None);
        };
        self.repo.with(format_args!("read {path}"), |git| {
            self.repo.obtain(git, file.id)?;
            let (size, _) = git.odb()?.read_header(file.id)?;
            if size > max_bytes {
                let cause = format!("it has {size} bytes, and the limit is {max_bytes}");
                return Err(git2::Error::from_str(&cause));
            }
            Ok(Some(git.find_blob(file.id)?.content().to_vec()))
        })
    }

    /// Whether a file, link or folder is there.
    pub fn has(self, rev: &str, path: &str) -> bool {
        self.entry(rev, path).is_ok_and(|entry| entry.is_some())
    }

    /// Whether the two hold something different at `path`, or one cannot be read.
    pub fn differs(self, one: &str, other: &str, path: &str) -> bool {
        !matches!((self.entry(one, path), self.entry(other, path)), (Ok(a), Ok(b)) if a == b)
    }

    /// What a symbolic link points to, if there is one at `path`.
    pub fn read_link(self, rev: &str, path: &str) -> Result<Option<String>> {
        let Some(link) = self.entry(rev, path)?.filter(|entry| entry.mode == LINK) else {
            return Ok(None);
        };
        self.repo.with(format_args!("read {path}"), |git| {
            self.repo.obtain(git, link.id)?;
            Ok(Some(text(git.find_blob(link.id)?.content())))
        })
    }

    /// Those of `paths` for which the attributes in `rev` set `attribute`.
    pub fn marked(self, rev: &str, attribute: &str, paths: &[String]) -> Result<Vec<String>> {
        let folders: BTreeSet<_> =
            paths.iter().flat_map(|it| Path::new(it).ancestors().skip(1)).collect();
        let mut is_used = false;
        for file in folders.into_iter().map(|folder| folder.join(".gitattributes")) {
            let rules = self.read_file(rev, &file.to_string_lossy(), MAX_EDITED_BYTES)?;
            is_used |= rules.is_some_and(|rules| text(&rules).contains(attribute));
        }
        if !is_used {
            return Ok(Vec::new());
        }
        self.repo.with(format_args!("read the attributes of {rev}"), |_| {
            // A handle of its own, as the others must keep their empty index.
            let git = self.repo.open()?;
            git.index()?.read_tree(&tree_at(&git, rev)?)?;
            let mut marked = Vec::new();
            for path in paths {
                let flags = AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM;
                let value =
                    AttrValue::from_bytes(git.get_attr_bytes(Path::new(path), attribute, flags)?);
                if matches!(value, AttrValue::True | AttrValue::String("true")) {
                    marked.push(path.clone());
                }
            }
            Ok(marked)
        })
    }

    /// A text file that is about to be edited, or `None` if nothing is there.
    pub fn read_text(self, rev: &str, path: &str) -> Result<Option<String>> {
        if self.entry(rev, path)?.is_none() {
            return Ok(None);
        }
        let bytes = self.read_file(rev, path, MAX_EDITED_BYTES)?;
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        text.filter(|text| !text.contains('\0')).map(Some).ok_or_else(|| {
            Error::input(
                format!("{path} is not a regular file of UTF-8 text"),
                "commit it as one; it may be a link, UTF-16 or in a Windows code page",
            )
        })
    }

    /// The path of every file and symbolic link.
    pub fn files(self, rev: &str) -> Result<Vec<String>> {
        let all = self.deltas(None, rev)?.into_iter();
        let files = all.filter(|delta| delta.new.is_some_and(|entry| entry.mode != GITLINK));
        Ok(files.map(|delta| delta.name()).collect())
    }

    /// The files of `rev` that hold `words`.
    pub async fn files_with(self, rev: &str, words: &str) -> Result<Vec<String>> {
        // Unlike `git grep`, this does not report "none" as a failure.
        let search =
            self.repo.git().subcommand("diff-tree", &["-r", "-z", "--name-only", "--no-textconv"]);
        let found = search.args(["-S", words, &self.empty()?, rev]).run().await?;
        Ok(records(&found).map(text).collect())
    }

    /// The tree of `rev` with files written, or removed for `None`. Executables stay executable.
    pub fn edit(self, rev: &str, files: &[(String, Option<Vec<u8>>)]) -> Result<String> {
        let mut edits = Vec::new();
        for (name, content) in files {
            let refusal = |cause: &str| {
                Error::input(format!("cannot write `{name}`: {cause}"), "choose another path")
            };
            let path = inside(name).ok_or_else(|| refusal("it is not inside the repository"))?;
            let Some(content) = content else {
                edits.push((path, None));
                continue;
            };
            for parent in path.ancestors().skip(1).map(Path::to_string_lossy) {
                if self.entry(rev, &parent)?.is_some_and(|entry| entry.mode != FOLDER) {
                    return Err(refusal(&format!("`{parent}` is not a folder")));
                }
            }
            let mode = match self.entry(rev, name)?.map(|entry| entry.mode) {
                Some(FOLDER | GITLINK) => return Err(refusal("it is a folder")),
                Some(EXECUTABLE) => EXECUTABLE,
                _ => FILE,
            };
            let id = self.repo.with(format_args!("store {name}"), |git| git.blob(content))?;
            edits.push((path, Some(Entry { id, mode })));
        }
        self.rewrite(rev, &edits)
    }

    /// The tree of `rev` with `paths`, and all below them, as they are in `from`.
    pub fn restore_paths(self, rev: &str, from: &str, paths: &[String]) -> Result<String> {
        let wanted: std::collections::HashSet<_> = paths.iter().map(Path::new).collect();
        let mut deltas = self.deltas(Some(rev), from)?;
        deltas.retain(|delta| Path::new(&delta.name()).ancestors().any(|at| wanted.contains(at)));
        self.rewrite(rev, &Vec::from_iter(deltas.into_iter().map(|delta| (delta.path, delta.new))))
    }

    /// Merges in memory. No merge driver is run.
    pub fn merge(self, base: &str, ours: &str, theirs: &str) -> Result<Merged> {
        let (base, ours, theirs) = (self.id(base)?, self.id(ours)?, self.id(theirs)?);
        if base == ours || base == theirs {
            let tree = if base == ours { theirs } else { ours };
            return Ok(Merged { tree, conflicts: Vec::new() });
        }
        let mut changed = self.deltas(Some(&base), &ours)?;
        changed.extend(self.deltas(Some(&base), &theirs)?);
        self.repo.with("merge", |git| {
            self.obtain_all(git, &changed)?;
            let [base, ours, theirs] = [&base, &ours, &theirs].map(|rev| tree_at(git, rev));
            let mut index = git.merge_trees(&base?, &ours?, &theirs?, None)?;
            let unsettled: Vec<_> = index.conflicts()?.collect::<Result<_, _>>()?;
            let mut conflicts = Vec::new();
            for conflict in unsettled {
                conflicts.extend(mark_conflict(git, &mut index, conflict)?);
            }
            Ok(Merged { tree: index.write_tree_to(git)?.to_string(), conflicts })
        })
    }

    pub(super) fn entry(self, rev: &str, path: &str) -> Result<Option<Entry>> {
        let Some(path) = inside(path) else { return Ok(None) };
        self.repo.with(format_args!("read {} in {rev}", path.display()), |git| {
            Ok(optional(tree_at(git, rev)?.get_path(&path))?.as_ref().map(Entry::of))
        })
    }

    /// What differs, sorted by path. Unlike libgit2's diff, this never enters equal folders.
    pub(super) fn deltas(self, from: Option<&str>, to: &str) -> Result<Vec<Delta>> {
        self.repo.with(format_args!("read the files of {to}"), |git| {
            let from = from.map(|rev| tree_at(git, rev)).transpose()?.map(|tree| tree.id());
            let mut folders = vec![(PathBuf::new(), [from, Some(tree_at(git, to)?.id())])];
            let mut deltas = Vec::new();
            while let Some((folder, sides)) = folders.pop() {
                let mut names = BTreeMap::<Vec<u8>, [Option<Entry>; 2]>::new();
                for (side, id) in sides.into_iter().enumerate() {
                    let Some(id) = id else { continue };
                    for entry in &git.find_tree(id)? {
                        names.entry(entry.name_bytes().into()).or_default()[side] =
                            Some(Entry::of(&entry));
                    }
                }
                for (name, pair) in names.into_iter().filter(|(_, [old, new])| old != new) {
                    let path = folder.join(OsStr::from_bytes(&name));
                    let below = pair.map(|side| side.filter(|e| e.mode == FOLDER).map(|e| e.id));
                    let [old, new] = pair.map(|side| side.filter(|e| e.mode != FOLDER));
                    if below != [None, None] {
                        folders.push((path.clone(), below));
                    }
                    if old != new {
                        deltas.push(Delta { path, old, new });
                    }
                }
            }
            deltas.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
            Ok(deltas)
        })
    }

    pub(super) fn obtain_all(self, git: &Repository, deltas: &[Delta]) -> Result<(), git2::Error> {
        let entries = deltas.iter().flat_map(|delta| [delta.old, delta.new]).flatten();
        entries
            .filter(|entry| entry.mode != GITLINK)
            .try_for_each(|blob| self.repo.obtain(git, blob.id))
    }

    fn rewrite(self, rev: &str, edits: &[(PathBuf, Option<Entry>)]) -> Result<String> {
        let edits: Vec<_> = edits.iter().map(|(path, entry)| (path.as_path(), *entry)).collect();
        self.repo.with("write a tree", |git| {
            Ok(rewritten(git, Some(&tree_at(git, rev)?), &edits)?.write()?.to_string())
        })
    }
}

/// `path` without `./` or a final slash, if it names something below the top.
pub(super) fn inside(path: &str) -> Option<PathBuf> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    let clean: PathBuf = parts.collect();
    let plain = clean.components().all(|part| matches!(part, Component::Normal(n) if n != ".git"));
    (plain && !clean.as_os_str().is_empty() && !path.contains('\0')).then_some(clean)
}

fn rewritten<'r>(
    git: &'r Repository,
    tree: Option<&Tree>,
    edits: &[(&Path, Option<Entry>)],
) -> Result<git2::TreeBuilder<'r>, git2::Error> {
    let mut builder = git.treebuilder(tree)?;
    let mut below = BTreeMap::<&OsStr, Vec<_>>::new();
    for &(path, entry) in edits {
        let mut parts = path.iter();
        let Some(name) = parts.next() else { continue };
        match (parts.as_path(), entry) {
            (rest, _) if !rest.as_os_str().is_empty() => {
                below.entry(name).or_default().push((rest, entry));
            }
            (_, Some(entry)) => drop(builder.insert(name, entry.id, entry.mode)?),
            (_, None) if builder.get(name)?.is_some() => builder.remove(name)?,
            (_, None) => {}
        }
    }
    for (name, edits) in below {
        let folder = builder.get(name)?.as_ref().map(Entry::of).filter(|e| e.mode == FOLDER);
        let old = folder.map(|folder| git.find_tree(folder.id)).transpose()?;
        let new = rewritten(git, old.as_ref(), &edits)?;
        if !new.is_empty() {
            builder.insert(name, new.write()?, FOLDER)?;
        } else if old.is_some() {
            builder.remove(name)?;
        }
    }
    Ok(builder)
}

/// Replaces a conflict by a file with markers, or by the side that has one. Returns its path.
fn mark_conflict(
    git: &Repository,
    index: &mut Index,
    IndexConflict { ancestor, our, their }: IndexConflict,
) -> Result<Option<String>, git2::Error> {
    let Some(path) = [&their, &our, &ancestor].into_iter().flatten().next().map(|e| e.path.clone())
    else {
        return Ok(None);
    };
    let text_of = |side: &Option<git2::IndexEntry>| match side {
        Some(entry) if matches!(entry.mode.cast_signed(), FILE | EXECUTABLE) => {
            git.find_blob(entry.id).map(|blob| (!blob.is_binary()).then(|| blob.content().to_vec()))
        }
        _ => Ok(None),
    };
    let marked = match (text_of(&our)?, text_of(&their)?) {
        (Some(ours), Some(theirs)) => {
            let base = text_of(&ancestor)?.unwrap_or_default();
            let [base, ours, theirs] = [&base, &ours, &theirs].map(|content| {
                let mut input = git2::MergeFileInput::new();
                input.content(content);
                input
            });
            let mut labels = MergeFileOptions::new();
            labels.our_label("ours")?.their_label("theirs")?;
            Some(git.blob(git2::merge_file(&base, &ours, &theirs, Some(&mut labels))?.content())?)
        }
        _ => None,
    };
    optional(index.conflict_remove(Path::new(OsStr::from_bytes(&path))))?;
    let label: &[u8] = if their.is_some() { b"~theirs" } else { b"~ours" };
    if let Some(mut side) = their.or(our) {
        // As in git, a file steps aside for a folder of the same name.
        if index.find_prefix([&path[..], b"/"].concat()).is_ok() {
            side.path.extend(label);
        }
        index.add(&git2::IndexEntry { id: marked.unwrap_or(side.id), flags: 0, ..side })?;
    }
    Ok(Some(text(&path)))
}
