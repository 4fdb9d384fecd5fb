//! The texts of `journal migrate`: the archive's header, the index's pointer and new references.

use std::path::{Component, Path, PathBuf};

use super::index::{INDEX_HEADING, appended, index_path, spliced};
use crate::pattern::pattern;

/// The paths before and after a migration, from the repository's root.
pub struct Layout {
    pub old: String,
    pub archive: String,
    pub index: String,
    journals: String,
}

impl Layout {
    /// The archive stays in the old journal's folder, so that its own links keep working.
    pub fn new(old: &str, journals: &str) -> Self {
        let archive = Path::new(old).with_file_name("journal-archive.md");
        let (archive, index) = (archive.to_string_lossy().into(), index_path(journals));
        Self { old: old.into(), archive, index, journals: journals.into() }
    }

    pub fn old_name(&self) -> &str {
        self.old.rsplit('/').next().unwrap_or_default()
    }

    pub fn archived(&self, journal: &str, date: &str) -> String {
        let Self { journals, index, .. } = self;
        let header = format!(
            "> **Status:** archived {date}. New iter journals live under\n\
             > `{journals}/`. See `{index}` for the\n\
             > chronological pointer list. This file remains the historical\n\
             > record for entries prior to that date.\n\n"
        );
        let top = journal.len() - journal.trim_start_matches('\u{feff}').len();
        spliced(journal, top..top, &header)
    }

    /// `index` with a pointer to the archive before its first entry.
    pub fn indexed(&self, index: Option<&str>, date: &str) -> String {
        let (index, link) = (index.unwrap_or(INDEX_HEADING), relative(&self.index, &self.archive));
        let link = link.replace(' ', "%20");
        let line = format!("- Before {date} — see [journal-archive.md]({link})\n");
        match index.find("\n- ") {
            Some(at) => spliced(index, at + 1..at + 1, &line),
            None => appended(index, &line),
        }
    }

    /// The document at `path`, with its references to the old journal pointing at the new layout.
    pub fn redirected(&self, path: &str, text: &str) -> String {
        let mention = pattern!(r"(\]\(|\]: )?([A-Za-z0-9_./-]+\.md)\b(#|`? tail\b)?");
        let folder = Path::new(path).parent().unwrap_or(Path::new(""));
        let new = mention.replace_all(text, |found: &regex::Captures| {
            let group = |number| found.get(number).map_or("", |group| group.as_str());
            let (link, named, after) = (group(1), group(2), group(3));
            // An entry's anchor is in the archive.
            let target = if after == "#" { &self.archive } else { &self.index };
            let is_relative = resolve(folder, named) == Path::new(&self.old);
            let from_root = named.trim_start_matches("./").trim_start_matches('/');
            let named = if is_relative && (!link.is_empty() || named.starts_with('.')) {
                relative(path, target)
            } else if from_root == self.old || (named == self.old_name() && link.is_empty()) {
                format!("{}{target}", &named[..named.len() - from_root.len()])
            } else {
                return found[0].to_owned();
            };
            let after = after.replace(" tail", " and the latest 1–3 files that it lists");
            format!("{link}{named}{after}")
        });
        if new == text || !matches!(path, "CLAUDE.md" | "AGENTS.md") {
            return new.into();
        }
        let Self { journals, index, archive, .. } = self;
        let roles = format!(
            "\n## Journals\n\n\
             - `{journals}/` holds one journal for each iteration.\n\
             - `{index}` lists them in order, and `triumvir merge` adds to it. For the recent \
             state, read it and the latest 1–3 files that it lists.\n\
             - `{archive}` is the record of everything before them, and gets no new entries.\n"
        );
        appended(&new, &roles)
    }
}

/// Whether references in the file are prose to update. Plans are history, and code is the user's.
pub fn is_document(path: &str) -> bool {
    pattern!(r"(?i)\.(?:md|mdc|mdx|markdown|rst|adoc|txt)$").is_match(path)
        && !pattern!(r"(?:^|/)(?:plans/|CMakeLists\.txt$)").is_match(path)
}

fn resolve(folder: &Path, link: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for part in Path::new(link).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            other => path.push(other),
        }
    }
    path
}

/// The link from the file `from` to the file `to`.
fn relative(from: &str, to: &str) -> String {
    let (from, to): (Vec<_>, Vec<_>) = (from.split('/').collect(), to.split('/').collect());
    let folders = &from[..from.len() - 1];
    let shared = folders.iter().zip(&to).take_while(|(a, b)| a == b).count();
    "../".repeat(folders.len() - shared) + &to[shared..].join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_references_to_this_journal_change() {
        let layout = Layout::new("docs/JOURNAL.md", "docs/journals");
        for (path, old, new) in [
            ("a.md", "See docs/JOURNAL.md.", "See docs/journals/INDEX.md."),
            ("docs/a.md", "[j](JOURNAL.md)", "[j](journals/INDEX.md)"),
            ("s/a.md", "[j](../docs/JOURNAL.md#x)", "[j](../docs/journal-archive.md#x)"),
            ("s/a.md", "[j](/docs/JOURNAL.md)", "[j](/docs/journals/INDEX.md)"),
            (
                "s/a.md",
                "read `JOURNAL.md` tail",
                "read `docs/journals/INDEX.md` and the latest 1–3 files that it lists",
            ),
        ] {
            assert_eq!(layout.redirected(path, old), new);
        }
        let others = "MY_JOURNAL.md x/JOURNAL.md JOURNAL.mdx http://127.0.0.1/docs/JOURNAL.md";
        assert_eq!(layout.redirected("CLAUDE.md", others), others);
    }
}
