//! Tells the findings that a change introduces from those that its base had.
//!
//! Each old finding stands for one that is there now, at most: one with its rule and its words, on
//! the same line, wherever that has gone.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

use crate::{
    error::Result,
    git::{ChangedLines, Repo},
    hash::digest,
    pattern::pattern,
    team::diagnostics::Diagnostic,
};

/// A larger file's lines are not told apart by their text.
const SOURCE_BYTES: usize = 64 << 20;

/// A finding, in terms that hold on both sides of the change.
struct Sighting {
    /// Its position in the report.
    number: usize,
    /// The rule, and the message less its numbers, which may be those of lines.
    what: (Option<String>, String),
    /// By its new name.
    file: Option<String>,
    /// How many lines before its own are unchanged, and whether its own is.
    place: Option<(usize, bool)>,
    /// The digest of its line's words.
    line: Option<String>,
    /// Its file is gone, so its code may be in any other.
    is_homeless: bool,
}

/// Each side is a commit and the findings on it.
pub fn introduced(
    repo: &Repo,
    (base, mut before): (&str, Vec<Diagnostic>),
    (head, mut now): (&str, Vec<Diagnostic>),
) -> Result<Vec<Diagnostic>> {
    let changes = repo.diffs().line_numbers(base, head)?;
    let removed = changes.iter().map(|it| (&*it.old_path, (it, &*it.removed))).collect();
    let added = changes.iter().map(|it| (&*it.path, (it, &*it.added))).collect();
    let mut old = sightings(repo, base, &mut before, &removed)?;
    let mut new = sightings(repo, head, &mut now, &added)?;

    // The surest pairs go first, so that of two copies it is the added one that remains.
    let at = |it: &Sighting| Some((it.what.clone(), it.file.clone(), it.place?));
    pair(&mut old, &mut new, |it| at(it).filter(|(.., (_, is_unchanged))| *is_unchanged));
    pair(&mut old, &mut new, |it| Some((it.what.clone(), it.file.clone(), it.line.clone())));
    pair(&mut old, &mut new, at);
    old.retain(|it| it.is_homeless);
    pair(&mut old, &mut new, |it| Some((it.what.clone(), it.line.clone()?)));

    new.sort_by_key(|it| it.number);
    Ok(new.iter().map(|it| now[it.number].clone()).collect())
}

/// Takes out one old and one new finding for as long as two have the same key.
fn pair<K: Hash + Eq>(
    old: &mut Vec<Sighting>,
    new: &mut Vec<Sighting>,
    key: impl Fn(&Sighting) -> Option<K>,
) {
    let mut waiting = HashMap::<_, Vec<_>>::new();
    for sighting in std::mem::take(old) {
        match key(&sighting) {
            Some(key) => waiting.entry(key).or_default().push(sighting),
            None => old.push(sighting),
        }
    }
    new.retain(|it| key(it).and_then(|key| waiting.get_mut(&key)?.pop()).is_none());
    old.extend(waiting.into_values().flatten());
    old.sort_by_key(|it| it.number);
}

/// `changed` has the lines that only `commit` has, by their file's name there.
fn sightings(
    repo: &Repo,
    commit: &str,
    found: &mut [Diagnostic],
    changed: &HashMap<&str, (&ChangedLines, &[u32])>,
) -> Result<Vec<Sighting>> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for (number, Diagnostic { finding, .. }) in found.iter().enumerate() {
        by_file.entry(finding.file.clone()).or_default().push(number);
    }
    let tracked = repo.trees().files(commit)?;
    let (from_root, mut all) = (by_ending(&tracked), Vec::new());
    for (named, numbers) in by_file {
        let path = named.as_deref().map(|named| from_root.get(named).copied().unwrap_or(named));
        let source = path.and_then(|it| repo.trees().read_file(commit, it, SOURCE_BYTES).ok()?);
        let source = source.as_deref().map(String::from_utf8_lossy);
        let lines = source.iter().flat_map(|text| text.trim_start_matches('\u{feff}').lines());
        let lines: Vec<_> = lines.collect();
        let (change, edited) = path.and_then(|path| changed.get(path).copied()).unzip();
        let mut digests = HashMap::new();
        for number in numbers {
            let Diagnostic { finding, rule, .. } = &mut found[number];
            finding.file = path.map(Into::into);
            let words = finding.message.replace(named.as_deref().unwrap_or_default(), "");
            let line = finding.line.filter(|line| (1..=lines.len()).contains(&(*line as usize)));
            let place = line.map(|line| {
                let found = edited.unwrap_or_default().binary_search(&line);
                (line as usize - 1 - found.unwrap_or_else(|before| before), found.is_err())
            });
            let line = line.map(|line| {
                let words = || String::from_iter(lines[line as usize - 1].split_whitespace());
                digests.entry(line).or_insert_with(|| digest(words().as_bytes())).clone()
            });
            all.push(Sighting {
                number,
                what: (rule.clone(), pattern!(r"\b[0-9]+\b").replace_all(&words, "").into()),
                file: change.map(|it| &*it.path).or(path).map(Into::into),
                place,
                line,
                is_homeless: change.is_some_and(|it| it.is_deleted),
            });
        }
    }
    Ok(all)
}

/// Each file by every name that it has from some folder, as a tool that runs there gives it. A
/// name that fits several is left as it is.
fn by_ending(files: &[String]) -> HashMap<&str, &str> {
    let mut paths = HashMap::new();
    for path in files {
        for ending in path.match_indices('/').map(|(at, _)| &path[at + 1..]) {
            paths.entry(ending).and_modify(|it| *it = ending).or_insert(path.as_str());
        }
    }
    paths.extend(files.iter().map(|path| (path.as_str(), path.as_str())));
    paths
}
