//! Names the tests that a diff adds, removes or skips. What they do is for the host's runs to show.

use std::collections::HashSet;

use super::{
    paths::is_source,
    patterns::{compiled, has_inline_tests, language},
};
use crate::pattern::pattern;

/// One file's part of a diff.
#[derive(Debug, Clone, Default)]
pub(crate) struct FileChange {
    pub path: String,
    /// Where a renamed file was.
    pub old_path: Option<String>,
    pub is_new: bool,
    pub deleted: bool,
    /// With their line numbers in the new file.
    pub added: Vec<(u32, String)>,
    pub removed: Vec<String>,
}

/// What a count of tests misses when new tests make up for old ones, or when nothing is counted.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Losses {
    /// Tests whose name and body are both gone, and deleted test scripts.
    pub removed: Vec<String>,
    /// Where a marker now skips or excuses a test that is not new, as `file:line`.
    pub skipped: Vec<String>,
}

impl FileChange {
    pub fn source(&self) -> &str {
        self.old_path.as_deref().unwrap_or(&self.path)
    }

    fn added_lines(&self) -> impl Iterator<Item = &str> {
        self.added.iter().map(|(_, line)| line.trim())
    }

    fn removed_lines(&self) -> impl Iterator<Item = &str> {
        self.removed.iter().map(|line| line.trim())
    }
}

impl Losses {
    /// `changes` are those to files that may hold tests.
    pub fn of(changes: &[&FileChange]) -> Self {
        let added = || changes.iter().flat_map(|it| it.added_lines());
        let names: HashSet<_> =
            changes.iter().flat_map(|it| tests_in(&it.path, it.added_lines())).collect();
        let (new_words, old_names) = (words(added()), removed_names(changes));
        let old_lines: HashSet<_> = changes.iter().flat_map(|it| it.removed_lines()).collect();
        let new_lines: HashSet<_> = added().collect();
        let mut losses = Self::default();
        for change in changes {
            let lines: Vec<_> = change.removed_lines().collect();
            let tests = declarations(change.source(), &lines);
            let ends = tests.iter().skip(1).map(|(at, _)| *at).chain([lines.len()]);
            for (&(start, name), end) in tests.iter().zip(ends) {
                // A test that was renamed, split or merged still says most of what it said.
                let body = lines[start + 1..end].iter().copied().filter(|it| !it.contains(name));
                let body = words(body);
                let kept = body.intersection(&new_words).count();
                // Inline tests cannot be put back into a file that is gone, so they must move unchanged.
                let is_rewritten = || {
                    lines[start..end]
                        .iter()
                        .any(|it| it.contains("assert") && !new_lines.contains(it))
                };
                let is_gone = 3 * kept < 2 * body.len()
                    || (body.is_empty() && is_demoted(change, lines[start], name));
                if (!names.contains(name) && is_gone)
                    || (change.deleted && has_inline_tests(&change.path) && is_rewritten())
                {
                    losses.removed.push(name.into());
                }
            }
            if change.deleted && is_script(&change.path) {
                losses.removed.push(change.path.clone());
            }
            losses.skipped.extend(new_skips(change, &old_names, &old_lines));
        }
        losses
    }
}

/// The names of the tests, and the paths of the test scripts, that these changes add.
pub(crate) fn added_tests<'a>(changes: &[&'a FileChange]) -> Vec<&'a str> {
    let old_names = removed_names(changes);
    let mut names: Vec<_> =
        changes.iter().flat_map(|it| tests_in(&it.path, it.added_lines())).collect();
    names.retain(|name| !old_names.contains(name));
    names.extend(changes.iter().filter(|it| it.is_new && is_script(&it.path)).map(|it| &*it.path));
    names
}

/// How many more tests these changes declare than they remove, of those that every run finds.
pub(crate) fn net_new_tests(changes: &[&FileChange]) -> usize {
    let sure = changes.iter().filter(|it| !it.added_lines().any(is_selector));
    let added: usize = sure.map(|it| tests_in(&it.path, it.added_lines()).len()).sum();
    added.saturating_sub(
        changes.iter().map(|it| tests_in(it.source(), it.removed_lines()).len()).sum(),
    )
}

/// Whether a line puts tests in a group that a run may leave out, such as the slow ones.
fn is_selector(line: &str) -> bool {
    pattern!(r"\bpytest\.mark\.|^//go:build |^#!?\[cfg\(").is_match(line)
        && !pattern!(r"\.mark\.(?:parametrize|skip|xfail)|cfg\(test\)").is_match(line)
}

/// Whether a change declares a test under a name that its file, whose `text` this is, has twice.
pub(crate) fn redeclares(change: &FileChange, text: &str) -> bool {
    let (added, mut seen) =
        (HashSet::<_>::from_iter(tests_in(&change.path, change.added_lines())), HashSet::new());
    let all = tests_in(&change.path, text.lines().map(str::trim));
    all.into_iter().any(|name| added.contains(name) && !seen.insert(name))
}

pub(super) fn declares_tests(path: &str, text: &str) -> bool {
    !tests_in(path, text.lines().map(str::trim)).is_empty()
}

/// Whether a test's function is still there, under a name that no runner looks for.
fn is_demoted(change: &FileChange, declaration: &str, name: &str) -> bool {
    let Some((keyword, _)) = declaration.split_once(name).filter(|it| !it.0.is_empty()) else {
        return false;
    };
    let topic = name.trim_start_matches("test").trim_start_matches("Test");
    let mut heirs =
        change.added_lines().filter(|it| it.starts_with(keyword) && it.contains(topic)).peekable();
    heirs.peek().is_some() && tests_in(&change.path, heirs).is_empty()
}

/// Whether a file among the tests is a program, and not their data.
pub(crate) fn is_test_code(path: &str) -> bool {
    is_source(path) && !pattern!(r"(?:^|/)(?:testdata|\w*fixtures\w*)/").is_match(path)
}

fn is_script(path: &str) -> bool {
    pattern!(r"\.(?:sh|bats|t)$").is_match(path)
}

fn removed_names<'a>(changes: &[&'a FileChange]) -> HashSet<&'a str> {
    changes.iter().flat_map(|it| tests_in(it.source(), it.removed_lines())).collect()
}

fn words<'a>(lines: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
    lines.flat_map(|line| pattern!(r"\w+").find_iter(line)).map(|word| word.as_str()).collect()
}

/// The names of the tests that trimmed `lines` declare.
fn tests_in<'a>(path: &str, lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    declarations(path, &Vec::from_iter(lines)).into_iter().map(|(_, name)| name).collect()
}

fn declarations<'a>(path: &str, lines: &[&'a str]) -> Vec<(usize, &'a str)> {
    let Some(test) = language(path).map(|it| compiled(it.test)) else { return Vec::new() };
    let function = |line: &&'a str| {
        Some(pattern!(r"\b(?:fn|fun|void) (\w+)").captures(line)?.get(1)?.as_str())
    };
    let declared = lines.iter().enumerate().filter_map(|(at, line)| {
        let own_name = test.captures(line)?.iter().skip(1).flatten().next().map(|it| it.as_str());
        // An attribute has no name; the function under it has.
        Some((
            at,
            own_name.or_else(|| lines[at..].iter().take(4).find_map(function)).unwrap_or(line),
        ))
    });
    declared.collect()
}

/// The markers that are new, in the runs of added lines that declare no new test.
fn new_skips(
    change: &FileChange,
    old_names: &HashSet<&str>,
    old_lines: &HashSet<&str>,
) -> Vec<String> {
    let Some(skip) = language(&change.path).map(|it| compiled(it.skip)) else { return Vec::new() };
    let strings = pattern!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"#);
    let comment = pattern!(r"(?:^|\s)(?://(?:[^g]|g[^o])|/\*|#(?:[^\[!]|$)).*|^\*.*");
    let is_marker = |line: &str| {
        skip.is_match(&comment.replace(&strings.replace_all(line, ""), ""))
            && !old_lines.contains(line)
    };
    let runs = change.added.chunk_by(|before, after| before.0.checked_add(1) == Some(after.0));
    let on_old_tests = runs.filter(|run| {
        let declared = tests_in(&change.path, run.iter().map(|(_, line)| line.trim()));
        declared.iter().all(|name| old_names.contains(name))
    });
    let markers = on_old_tests.flatten().filter(|(_, line)| is_marker(line.trim()));
    markers.map(|(number, _)| format!("{}:{number}", change.path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change in the middle of a file, from lines that start with `+` or `-`.
    fn edit(path: &str, diff: &str) -> FileChange {
        let side =
            |sign| diff.lines().filter_map(move |it| it.strip_prefix(sign)).map(String::from);
        let (added, removed) = ((10..).zip(side('+')).collect(), side('-').collect());
        FileChange { path: path.into(), added, removed, ..FileChange::default() }
    }

    #[test]
    fn skip_markers_are_found_with_their_line() {
        for (path, line) in [
            ("src/a.rs", "    #[ignore = \"slow\"]"),
            ("src/a.rs", "#[cfg_attr(unix, ignore)]"),
            ("test_a.py", "@pytest.mark.xfail(reason='x')"),
            ("test_a.py", "    self.skipTest('x')"),
            ("a.test.ts", "describe.only('a', () => {"),
            ("a_test.go", "\tt.Skip(\"x\")\r"),
            ("a_test.go", "//go:build ignore"),
        ] {
            let losses = Losses::of(&[&edit(path, &format!("+x\n+{line}"))]);
            assert_eq!(losses.skipped, [format!("{path}:11")], "{line}");
        }
    }

    #[test]
    fn a_new_test_that_a_run_may_leave_out_is_not_due() {
        for (path, diff, due) in [
            ("test_a.py", "+@pytest.mark.parametrize('a', [1])\n+def test_a(a):", 1),
            ("test_a.py", "+@pytest.mark.slow\n+def test_a():", 0),
            ("a_test.go", "+//go:build slow\n+func TestA(t *testing.T) {", 0),
            ("src/a.rs", "+#[cfg(test)]\n+mod tests {\n+#[test]\n+fn a() {", 1),
            ("src/a.rs", "+#[cfg(feature = \"slow\")]\n+#[test]\n+fn a() {", 0),
        ] {
            assert_eq!(net_new_tests(&[&edit(path, diff)]), due, "{diff}");
        }
    }

    #[test]
    fn a_test_is_lost_when_its_name_and_its_body_are_gone() {
        let gone = edit("src/a.rs", "-#[test]\n-fn boils() {\n-assert!(heat(100).bubbles);\n-}");
        let removed = |diff| Losses::of(&[&gone, &edit("src/b.rs", diff)]).removed;
        assert_eq!(removed("+#[test]\n+fn pours() {\n+assert!(tilt(5).flows);"), ["boils"]);
        assert!(removed("+#[test]\n+fn boils() {").is_empty());
        assert!(
            removed("+#[test]\n+fn heats() {\n+let it = heat(100); assert!(it.bubbles);")
                .is_empty()
        );
        let split = FileChange { deleted: true, ..gone.clone() };
        let moved = |body| {
            Losses::of(&[&split, &edit("src/b.rs", &format!("+#[test]\n+fn boils() {{\n+{body}"))])
                .removed
        };
        assert!(moved("assert!(heat(100).bubbles);").is_empty());
        assert_eq!(moved("assert!(heat(200).bubbles);"), ["boils"]);
        let demoted = edit("test_a.py", "-def test_lid():\n+def check_lid():\n+def test_other():");
        assert_eq!(Losses::of(&[&demoted]).removed, ["test_lid"]);
        let script = FileChange { deleted: true, ..edit("tests/a.sh", "-x") };
        assert_eq!(Losses::of(&[&script]).removed, ["tests/a.sh"]);
    }

    #[test]
    fn ordinary_work_loses_nothing() {
        for (path, diff) in [
            ("src/a.rs", "+// use #[ignore] here\n+let s = \"#[ignore]\";\n+it.skip(1);"),
            ("src/a.rs", "-#[ignore]\n+    #[ignore]"),
            ("a.test.js", "+query.skip(10); model.fit(x); /a/.test(s)"),
            ("test_a.py", "-def test_a():\n+def test_b(tmp_path):"),
            ("test_a.py", "+@pytest.mark.skipif(WINDOWS)\n+def test_new():"),
        ] {
            assert_eq!(Losses::of(&[&edit(path, diff)]), Losses::default(), "{path} {diff}");
        }
    }

    #[test]
    fn a_test_that_only_moved_is_not_new() {
        let (from, to) = ("-def test_a():", "+def test_a():\n+def test_b():");
        assert_eq!(added_tests(&[&edit("test_x.py", from), &edit("test_y.py", to)]), ["test_b"]);
    }
}
