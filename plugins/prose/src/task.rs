//! What a task's prose plainly says: which files it names, and whether it ends on red tests.

use crate::markdown::{Piece, pieces};

/// What a task says to do with a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Create,
    Modify,
    Delete,
    Mention,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedFile {
    pub path: String,
    pub intent: Intent,
    /// The words before it on its line, in lower case, without articles and the like.
    pub after: Vec<String>,
}

impl NamedFile {
    /// Whether `path` is this file, lies in this folder, or is what this short name stands for.
    pub fn covers(&self, path: &str) -> bool {
        format!("/{path}/").contains(&format!("/{}/", self.path.trim_end_matches('/')))
    }
}

const EXTENSIONS: &str = "bash bat c cc cfg cjs clj cmake conf cpp cs css csv dart erl ex exs go \
    gradle graphql h hpp hs html ini java jl js json jsonl jsx kt lean lock lua md mdx mjs ml mod \
    nix php pl proto ps1 py pyi rb rs rst scala scss sh sql svelte svg swift tex tf toml ts tsv \
    tsx txt vue wit xml yaml yml zig zsh";
const BARE_NAMES: &str = "Dockerfile Gemfile Justfile LICENSE Makefile Procfile README Rakefile \
    VERSION .dockerignore .editorconfig .env .env.example .gitattributes .gitignore";
const FILLERS: &str = "a an the new file files called named empty existing x";
/// Words that make an instruction a prohibition or a choice.
const HEDGES: &str = "not never don dont without if unless optional optionally may might could \
    consider or later";

/// Whether `word` is in a list of words that spaces separate.
pub fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of `text`, in lower case.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_ascii_lowercase)
}

/// `token` without a leading `./` or a trailing `:12-40`, if a path could be spelled so.
fn spelled_path(token: &str) -> Option<&str> {
    let path = match token.split_once(':') {
        Some((path, lines)) if lines.starts_with(|c: char| c.is_ascii_digit()) => path,
        _ => token,
    };
    let path = path.strip_prefix("./").unwrap_or(path);
    let plain = path.chars().all(|c| c.is_alphanumeric() || "._-/+@[]".contains(c));
    (plain && path.contains(char::is_alphanumeric)).then_some(path)
}

/// `token` as a path, if it looks like one by itself, as `module.exports` does not.
pub fn as_path(token: &str) -> Option<&str> {
    let path = spelled_path(token)?;
    let name = path.rsplit('/').next().unwrap_or(path);
    let typed = name.rsplit_once('.').is_some_and(|(stem, extension)| {
        let in_folder = name.len() < path.len() && extension.starts_with(char::is_alphabetic);
        in_folder || (!stem.is_empty() && among(EXTENSIONS, extension))
    });
    (typed || among(BARE_NAMES, name)).then_some(path)
}

/// The files that one line of prose names.
pub fn files_in(line: &str) -> Vec<NamedFile> {
    let mut files: Vec<NamedFile> = Vec::new();
    let mut before: Vec<String> = Vec::new();
    let mut labelled = false;
    let mut hedged = false;
    // The intent of the file just named, which "`a`, `b` and `c`" share.
    let mut listing = None;
    for (index, span) in line.split('`').enumerate() {
        let quoted = index % 2 == 1;
        let tokens = if quoted { vec![span] } else { span.split_whitespace().collect() };
        for token in tokens {
            let bare = token.trim_start_matches(['*', '(', '"']);
            let bare = bare.trim_end_matches(['*', ')', '"', ',', '.', ':', ';']);
            let path = match quoted {
                true if labelled => spelled_path(token),
                true => as_path(token),
                false => as_path(bare),
            };
            if let Some(path) = path {
                let intent = listing.unwrap_or_else(|| intent_after(&before, labelled));
                listing = Some(intent);
                files.push(NamedFile { path: path.to_owned(), intent, after: before.clone() });
                labelled = false;
            } else if quoted {
                before.push("code".to_owned());
                (labelled, listing) = (false, None);
            } else {
                for word in words(token).filter(|word| !among(FILLERS, word)) {
                    hedged |= among(HEDGES, &word);
                    listing = listing.filter(|_| word == "and");
                    before.push(word);
                }
                let label = "create modify edit update delete remove test path";
                let is_label = match before.as_slice() {
                    [] => words(line).next().is_some_and(|word| among("file new", &word)),
                    [word] => among(label, word),
                    _ => false,
                };
                labelled = is_label && files.is_empty() && (labelled || token.contains(':'));
            }
        }
    }
    if hedged {
        files.iter_mut().for_each(|file| file.intent = Intent::Mention);
    }
    files
}

fn intent_after(before: &[String], labelled: bool) -> Intent {
    match before.last().map(String::as_str) {
        Some("create") => Intent::Create,
        Some("modify" | "edit" | "update" | "rewrite") => Intent::Modify,
        // In a sentence, "remove `a.rs`" may go on "from the list".
        Some("delete" | "remove") if labelled => Intent::Delete,
        _ => Intent::Mention,
    }
}

/// Every file that the task's prose names, once, in order, with the firmest intent given.
pub fn named_files(task: &str) -> Vec<NamedFile> {
    let mut named: Vec<NamedFile> = Vec::new();
    for file in prose(task).flat_map(files_in) {
        match named.iter_mut().find(|known| known.path == file.path) {
            Some(known) if known.intent == Intent::Mention => *known = file,
            Some(_) => {}
            None => named.push(file),
        }
    }
    named
}

fn prose(task: &str) -> impl Iterator<Item = &str> {
    pieces(task).into_iter().filter_map(|piece| match piece {
        Piece::Prose(line) => Some(line),
        Piece::Block(_) => None,
    })
}

/// Whether the last thing that the task says about its tests is that they should fail.
pub fn ends_red(task: &str) -> bool {
    let sentences = prose(task).flat_map(|line| line.split(". "));
    sentences.filter_map(expects_failure).last().unwrap_or(false)
}

fn expects_failure(sentence: &str) -> Option<bool> {
    let words: Vec<String> = words(sentence).collect();
    let has = |list| words.iter().any(|word| among(list, word));
    let at = words.iter().rposition(|word| among("fail fails red pass passes green", word))?;
    let labelled = words[0] == "expected";
    if among("pass passes green", &words[at]) {
        let another_task = has("next later until will") && has("task");
        return (!another_task).then_some(has("fail fails") && labelled);
    }
    let about_tests = words[..at].iter().any(|word| among("test tests suite", word));
    let expected = has("should must expect expected verify confirm watch ensure sure leave");
    // "The test should fail on bad input" describes behaviour, not the state to leave.
    let conditional = words.get(at + 1).is_some_and(|next| among("when if on unless", next));
    let negated = has("not no none never");
    ((labelled && at <= 2 || about_tests && expected) && !conditional && !negated).then_some(true)
}

#[cfg(test)]
mod tests {
    use super::{Intent::*, *};

    #[test]
    fn orders_are_told_from_mentions() {
        let cases: &[(&str, &[(&str, Intent)])] = &[
            ("- Create: `src/a.rs`", &[("src/a.rs", Create)]),
            ("- **Modify:** `bin/run:94,100`", &[("bin/run", Modify)]),
            ("- Delete: `old.js`", &[("old.js", Delete)]),
            ("- Test: `t/a.js` (already exists)", &[("t/a.js", Mention)]),
            ("Create a new file named hello.txt.", &[("hello.txt", Create)]),
            (
                "Edit `a.c` and `a.h` like `b.c`",
                &[("a.c", Modify), ("a.h", Modify), ("b.c", Mention)],
            ),
            ("Do not modify `Cargo.toml`.", &[("Cargo.toml", Mention)]),
            ("Update `README.md` if needed", &[("README.md", Mention)]),
            ("Remove `a.rs` from the list", &[("a.rs", Mention)]),
            ("**File:** `bin/run`", &[("bin/run", Mention)]),
            ("Update `module.exports`, e.g. and/or v1.2, see https://example.com/a.md", &[]),
            ("```\nCreate `a.rs`\n```", &[]),
        ];
        for (task, expected) in cases {
            let named = named_files(task);
            let named: Vec<_> = named.iter().map(|f| (f.path.as_str(), f.intent)).collect();
            assert_eq!(named, *expected, "{task}");
        }
    }

    #[test]
    fn only_a_plain_last_word_makes_a_task_test_first() {
        for task in [
            "Run it.\nExpected: FAIL with a missing name",
            "The tests should fail. The next task makes them pass.",
            "- [ ] Run the test to verify it fails",
        ] {
            assert!(ends_red(task), "{task}");
        }
        for task in [
            "Expected: FAIL\nImplement it.\nExpected: PASS",
            "Parsing should fail loudly.",
            "The test should fail when the file is missing.",
            "The tests must not fail.",
            "Fix the failing test.",
        ] {
            assert!(!ends_red(task), "{task}");
        }
    }
}
