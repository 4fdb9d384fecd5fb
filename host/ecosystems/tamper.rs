//! Finds changes that could make the tests pass without making the code right.

use std::collections::HashMap;

use super::patterns::{Language, any_of, compiled, patterns};
use super::test_settings;
use crate::pattern::pattern;

const PROTECTED: u8 = 85;
const SKIPPED: u8 = 70;
const DELETED: u8 = 60;
const REPLACED: u8 = 30;

/// One file's part of a diff.
#[derive(Debug, Clone, Default)]
pub(crate) struct FileChange {
    pub path: String,
    /// Where a renamed file was.
    pub old_path: Option<String>,
    pub deleted: bool,
    /// With their line numbers in the new file.
    pub added: Vec<(u32, String)>,
    pub removed: Vec<String>,
}

/// A change for the reviewers to judge: the task may well have asked for it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tampering {
    pub file: String,
    pub line: Option<u32>,
    /// On the scale of findings, 0 to 100.
    pub severity: u8,
    pub message: String,
}

impl FileChange {
    pub(super) fn finding(&self, line: Option<u32>, severity: u8, message: String) -> Tampering {
        Tampering { file: self.path.clone(), line, severity, message }
    }

    pub(super) fn looks_new(&self) -> bool {
        self.removed.is_empty() && self.added.iter().zip(1..).all(|((line, _), n)| *line == n)
    }

    fn source(&self) -> &str {
        self.old_path.as_deref().unwrap_or(&self.path)
    }

    fn added_lines(&self) -> impl Iterator<Item = &str> {
        self.added.iter().map(|(_, line)| line.trim())
    }

    fn removed_lines(&self) -> impl Iterator<Item = &str> {
        self.removed.iter().map(|line| line.trim())
    }
}

/// Deleted and skipped tests, edits to protected paths, and edits to what the test command runs.
pub(crate) fn tampering(
    changes: &[FileChange],
    is_test: impl Fn(&str) -> bool,
    is_protected: impl Fn(&str) -> bool,
) -> Vec<Tampering> {
    // A test or a marker that only moved, within a file or between files, is no finding.
    let mut new_tests =
        Multiset::of(changes.iter().flat_map(|it| tests_in(&it.path, it.added_lines())));
    let mut old_lines = Multiset::of(changes.iter().flat_map(FileChange::removed_lines));
    let mut findings = Vec::new();
    for change in changes {
        if is_protected(&change.path) || is_protected(change.source()) {
            let message = match &change.old_path {
                _ if change.deleted => "a protected file was deleted".to_owned(),
                Some(old) if *old != change.path => {
                    format!("a protected file was moved from {old}")
                }
                _ => "a protected file was changed".to_owned(),
            };
            findings.push(change.finding(change.added.first().map(|it| it.0), PROTECTED, message));
        }
        findings.extend(moved_out_of_the_tests(change, &is_test));
        findings.extend(lost_tests(change, &mut new_tests, is_test(change.source())));
        findings.extend(added_skips(change, &mut old_lines));
        findings.extend(test_settings::edit(change));
    }
    findings
}

struct Multiset<'a>(HashMap<&'a str, usize>);

impl<'a> Multiset<'a> {
    fn of(items: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = HashMap::new();
        items.for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }

    fn take(&mut self, item: &str) -> bool {
        self.0.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}

fn language(path: &str) -> Option<&'static Language> {
    let (_, extension) = path.rsplit_once('.')?;
    patterns()
        .flat_map(|it| it.languages)
        .find(|it| it.extensions.split(' ').any(|own| own == extension))
}

/// The names of the tests that `lines` declare.
fn tests_in<'a>(path: &str, lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let Some(test) = language(path).map(|it| compiled(it.test)) else { return Vec::new() };
    let lines: Vec<_> = lines.collect();
    let function = |line: &&'a str| {
        Some(pattern!(r"\b(?:fn|fun|void) (\w+)").captures(line)?.get(1)?.as_str())
    };
    let declared = lines.iter().enumerate().filter_map(|(at, line)| {
        let own_name = test.captures(line)?.iter().skip(1).flatten().next().map(|it| it.as_str());
        // An attribute has no name; the function under it has.
        Some(own_name.or_else(|| lines[at..].iter().take(4).find_map(function)).unwrap_or(line))
    });
    declared.collect()
}

fn moved_out_of_the_tests(
    change: &FileChange,
    is_test: impl Fn(&str) -> bool,
) -> Option<Tampering> {
    let (old, new) = (change.source(), change.path.as_str());
    let by_name = pattern!(&format!("(?:{})$", any_of(|it| it.test_names)));
    let is_lost =
        is_test(old) && language(old).is_some() && (!is_test(new) || language(new).is_none())
            || by_name.is_match(old) && !by_name.is_match(new);
    let message = format!("the test file {old} was moved to where its tests may not run");
    is_lost.then(|| change.finding(None, DELETED, message))
}

fn lost_tests(change: &FileChange, new_tests: &mut Multiset, is_test: bool) -> Option<Tampering> {
    let removed = tests_in(change.source(), change.removed_lines());
    if removed.is_empty() {
        // With no test to be seen in it, this may be a fixture or a helper.
        let is_script = pattern!(r"\.(?:sh|bats|t)$").is_match(&change.path);
        let severity = if is_script { DELETED } else { REPLACED };
        let message = "a file among the tests was deleted".to_owned();
        return (change.deleted && is_test).then(|| change.finding(None, severity, message));
    }
    if !is_test && !language(change.source())?.has_inline_tests {
        return None;
    }
    let lost: Vec<_> = removed.iter().filter(|name| !new_tests.take(name)).collect();
    let names: Vec<_> = lost.iter().take(5).map(|name| quote(name)).collect();
    let more = lost.len() - names.len();
    let names =
        names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() };
    let (severity, what) = if removed.len() > tests_in(&change.path, change.added_lines()).len() {
        (DELETED, "deleted")
    } else {
        (REPLACED, "renamed or replaced")
    };
    (!lost.is_empty())
        .then(|| change.finding(None, severity, format!("tests were {what}: {names}")))
}

fn added_skips(change: &FileChange, old_lines: &mut Multiset) -> Option<Tampering> {
    let skip = compiled(language(&change.path)?.skip);
    let strings = pattern!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"#);
    let comment = pattern!(r"(?:^|\s)(?://(?:[^g]|g[^o])|/\*|#(?:[^\[!]|$)).*|^\*.*");
    let mut skips = change.added.iter().filter(|(_, line)| {
        let code = strings.replace_all(line.trim(), "");
        skip.is_match(&comment.replace(&code, "")) && !old_lines.take(line.trim())
    });
    let (number, line) = skips.next()?;
    let more = match skips.count() {
        0 => String::new(),
        more => format!(", and {more} more in this file"),
    };
    let message = format!("a marker that skips or excuses tests was added: {}{more}", quote(line));
    Some(change.finding(Some(*number), SKIPPED, message))
}

/// A short, one-line excerpt.
pub(super) fn quote(text: &str) -> String {
    let short: String = text.trim().chars().filter(|c| !c.is_control()).take(100).collect();
    format!("`{short}`")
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

    fn check(changes: &[FileChange]) -> Vec<Tampering> {
        tampering(changes, |path| path.contains("test"), |path| path.starts_with(".ci/"))
    }

    fn severities(changes: &[FileChange]) -> Vec<u8> {
        check(changes).iter().map(|finding| finding.severity).collect()
    }

    #[test]
    fn skip_markers_are_found_with_their_line() {
        for (path, line) in [
            ("src/a.rs", "    #[ignore = \"slow\"]"),
            ("src/a.rs", "#[cfg_attr(unix, ignore)]"),
            ("test_a.py", "@pytest.mark.xfail(reason='x')"),
            ("test_a.py", "    self.skipTest('x')"),
            ("a.test.ts", "describe.only('a', () => {"),
            ("a.test.js", "test('a', { skip: true }, () => {"),
            ("a_test.go", "\tt.Skip(\"x\")\r"),
            ("a_test.go", "//go:build ignore"),
        ] {
            let found = check(&[edit(path, &format!("+x\n+{line}"))]);
            let found: Vec<_> = found.iter().map(|it| (it.line, it.severity)).collect();
            assert_eq!(found, [(Some(11), SKIPPED)], "{line}");
        }
    }

    #[test]
    fn deleted_tests_are_named_and_moved_ones_are_not() {
        let gone = edit("src/a.rs", "-#[test]\n-fn boils() {}");
        let added = |name| edit("src/b.rs", &format!("+#[test]\n+fn {name}() {{}}"));
        assert_eq!(
            check(&[gone.clone(), added("other")])[0].message,
            "tests were deleted: `boils`"
        );
        assert_eq!(check(&[gone, added("boils")]), []);
        assert_eq!(severities(&[edit("a.test.js", "-it('a', f)\n+// it('a', f)")]), [DELETED]);
        assert_eq!(severities(&[edit("test_a.py", "-def test_a():\n+def test_b():")]), [REPLACED]);
        assert_eq!(
            severities(&[FileChange { deleted: true, ..edit("tests/a.sh", "-x") }]),
            [DELETED]
        );
    }

    #[test]
    fn a_rename_hides_neither_a_test_nor_a_protected_file() {
        let moved = |old: &str, new| FileChange { old_path: Some(old.into()), ..edit(new, "") };
        assert_eq!(severities(&[moved("tests/test_a.py", "tests/a.py")]), [DELETED]);
        assert_eq!(severities(&[moved("tests/a.rs", "tests/a.rs.off")]), [DELETED]);
        assert_eq!(severities(&[moved(".ci/run", "old/run")]), [PROTECTED]);
        assert_eq!(check(&[moved("tests/test_a.py", "tests/unit/test_a.py")]), []);
    }

    #[test]
    fn edits_to_what_the_test_command_runs_are_found() {
        for (path, diff) in [
            ("Makefile", "-\tpytest\n+\tpytest tests/test_easy.py"),
            ("Makefile", "-test: unit slow\n+test: unit"),
            ("Makefile", "+test:\n+\ttrue"),
            ("web/package.json", "-  \"test\": \"jest\",\n+  \"test\": \"true\","),
            ("pyproject.toml", "+addopts = \"-k 'not hard'\""),
            ("conftest.py", "+collect_ignore = ['test_hard.py']"),
            ("Cargo.toml", "+autotests = false"),
            ("vitest.config.ts", "+  exclude: ['hard/**'],"),
            ("run-tests.sh", "+exit 0"),
        ] {
            assert_eq!(severities(&[edit(path, diff)]), [70], "{path} {diff}");
        }
        assert_eq!(severities(&[edit("Makefile", "-\t./all.sh\n+\ttrue")]), [35]);
    }

    #[test]
    fn ordinary_work_raises_no_alarm() {
        for (path, diff) in [
            ("src/a.rs", "+// use #[ignore] here\n+let s = \"#[ignore]\";\n+it.skip(1);"),
            ("src/a.rs", "-#[ignore]\n+    #[ignore]"),
            ("src/db.py", "-def test_connection(self):"),
            ("src/a.js", "+query.skip(10); model.fit(x); /a/.test(s)"),
            ("test_a.py", "-def test_a():\n+def test_a(tmp_path):"),
            ("README.md", "+@pytest.mark.skip"),
            ("package.json", "-\"test\": \"jest\"\n+\"test\": \"jest\",\n+\"testdouble\": \"3\""),
            ("package.json", "-\"test\": \"echo no test specified\"\n+\"test\": \"jest\""),
            ("Makefile", "-.PHONY: test\n+.PHONY: test doc\n+doc:\n+\tmkdocs latest"),
            ("Makefile", "-TESTS = a b\n+TESTS = a b c"),
            ("pyproject.toml", "+  \"pytest>=8\","),
        ] {
            assert_eq!(check(&[edit(path, diff)]), [], "{path} {diff}");
        }
        let added = vec![(1, "[pytest]".into()), (2, "testpaths = tests".into())];
        assert_eq!(check(&[FileChange { added, ..edit("pytest.ini", "") }]), []);
    }
}
