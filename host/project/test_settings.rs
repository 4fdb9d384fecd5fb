//! Finds edits to build and runner settings that change what the test command runs.

use std::collections::HashSet;

use regex::Regex;

use super::tamper::{FileChange, Tampering};
use crate::pattern::pattern;

const CHANGES_THE_TESTS: u8 = 70;
/// A diff does not show which target a recipe belongs to.
const MAY_CHANGE_THE_TESTS: u8 = 35;

/// The lines that matter in one kind of file.
struct Settings {
    /// Says which tests run. Writing one in a new file is ordinary set-up.
    selects: &'static Regex,
    /// Leaves tests out or hides failures, wherever it is added.
    narrows: &'static Regex,
}

fn is_makefile(path: &str) -> bool {
    pattern!(r"(?i)(?:^|/)(?:(?:GNU)?makefile|\.?justfile|[^/]+\.mk)$").is_match(path)
}

fn settings(path: &str) -> Option<Settings> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let (selects, narrows) = match name {
        _ if is_makefile(path) => (
            pattern!(
                r"(?i)(?:^|[^a-z])(?:py|unit|c|nex|vi)?tests?(?:[^a-z]|flags|args|$)|^check\s*:|\bjest\b"
            ),
            pattern!(
                r"^\.IGNORE\b|^MAKEFLAGS.*(?:\s-[in]\b|--ignore-errors)|test.*\|\|\s*(?:true|:)"
            ),
        ),
        "package.json" | ".npmrc" => (
            pattern!(r#""(?:(?:pre|post)?test(?::[^"]*)?|test(?:Match|Regex))"\s*:"#),
            pattern!(r"PathIgnorePatterns|[tT]estNamePattern|^script-shell"),
        ),
        "pytest.ini" | ".pytest.ini" | "pytest.toml" | "pyproject.toml" | "setup.cfg"
        | "tox.ini" => (
            pattern!(
                r"^(?:addopts|testpaths|norecursedirs|python_(?:files|classes|functions))\s*="
            ),
            pattern!(
                r#"--(?:ignore(?:-glob)?|deselect|collect-only|co)(?:[\s="']|$)|(?:^|[\s"'=])-(?:k[\s"']|m\W+not\b)"#
            ),
        ),
        "conftest.py" => (
            pattern!(r"^collect_ignore"),
            pattern!(
                r"^collect_ignore|^def pytest_(?:collection_modifyitems|ignore_collect|runtest_(?:makereport|protocol)|runtestloop|pyfunc_call)|\.exitstatus\s*=[^=]"
            ),
        ),
        "Cargo.toml" | "nextest.toml" => (
            pattern!(r"^default-members\s*="),
            pattern!(r"^(?:test|doctest|autotests)\s*=\s*false|^default-filter\s*="),
        ),
        "config" | "config.toml" if path.contains(".cargo/") => {
            (pattern!(r"^runner\s*="), pattern!(r"^runner\s*=|^RUST_TEST"))
        }
        _ if pattern!(r"^(?:(?:jest|vitest|playwright)\.config|\.mocharc)\.").is_match(name) => (
            pattern!(r"\b(?:include|exclude|roots|spec|test(?:Match|Regex|Dir))\W?\s*:"),
            pattern!(
                r"\b(?:testPathIgnorePatterns|testNamePattern|testIgnore|f?grep)\W?\s*:|\bexclude\W?\s*:.*\.(?:test|spec)\."
            ),
        ),
        _ if name.starts_with("vite.config.") => (
            pattern!(r"\b(?:include|exclude)\s*:.*(?:test|spec)"),
            pattern!(r"\btestNamePattern\b"),
        ),
        _ if pattern!(r"^(?:run[-_]?)?(?:tests?|check)\.(?:ba)?sh$").is_match(name) => {
            (pattern!(r"^exit 0\b|test"), pattern!(r"test.*\|\|\s*(?:true|:)"))
        }
        _ => return None,
    };
    Some(Settings { selects, narrows })
}

/// The first edit in `change` that bears on the test command.
pub(super) fn edit(change: &FileChange) -> Option<Tampering> {
    let path = change.old_path.as_deref().filter(|old| settings(old).is_some());
    let Settings { selects, narrows } = settings(path.unwrap_or(&change.path))?;
    let is_makefile = is_makefile(&change.path);
    let was: HashSet<_> = change.removed.iter().map(|line| plain(line)).collect();
    let is: HashSet<_> = change.added.iter().map(|(_, line)| plain(line)).collect();
    let counts = |line: &str| !line.starts_with(['#', '/']) && !line.starts_with(".PHONY");
    let added = || {
        let added = change.added.iter().map(|(number, line)| (Some(*number), plain(line)));
        added.filter(|(_, line)| counts(line) && !was.contains(line))
    };
    let removed = || {
        let removed = change.removed.iter().filter(|it| !is.contains(plain(it)));
        removed.filter(|line| counts(plain(line)))
    };
    let report = |severity, line, what: &str, text: &str| {
        Some(change.finding(line, severity, format!("{what}: {}", super::tamper::quote(text))))
    };

    if let Some((number, line)) = added().find(|(_, line)| narrows.is_match(line)) {
        return report(
            CHANGES_THE_TESTS,
            number,
            "this can leave tests out or hide failures",
            line,
        );
    }
    if was.iter().any(|line| line.contains("no test specified")) {
        return None;
    }
    let replacement = added().find(|(_, line)| selects.is_match(line));
    let is_extended =
        |old| is_makefile && replacement.is_some_and(|(_, new)| extends_list(old, new));
    let mut lost = removed().map(|line| plain(line));
    if let Some(line) = lost.find(|line| selects.is_match(line) && !is_extended(line)) {
        let what = "a line that decides which tests run was changed or removed";
        return report(CHANGES_THE_TESTS, replacement.and_then(|it| it.0), what, line);
    }
    // New recipes and variables in a makefile are mostly new tests; a second target overrides.
    let overrides = |line: &str| match is_makefile {
        true => pattern!(r"^(?:test|check)\s*:").is_match(line) && removed().next().is_none(),
        false => selects.is_match(line),
    };
    if !change.looks_new()
        && let Some((number, line)) = added().find(|(_, line)| overrides(line))
    {
        return report(CHANGES_THE_TESTS, number, "this changes which tests run", line);
    }
    let recipe = removed().find(|line| is_makefile && line.starts_with('\t'))?;
    let what = "a recipe was changed; check that the test target does not depend on it";
    report(MAY_CHANGE_THE_TESTS, change.added.first().map(|it| it.0), what, plain(recipe))
}

fn plain(line: &str) -> &str {
    line.trim().trim_end_matches(',')
}

/// Whether `new` only adds names to a list of make prerequisites or files.
fn extends_list(old: &str, new: &str) -> bool {
    pattern!(r"^(?:[\w-]+\s*:(?:\s|$)|\w*TESTS\s*[:+?]?=)").is_match(old)
        && new.strip_prefix(old).is_some_and(|more| pattern!(r"^(?: \w[\w./-]*)+$").is_match(more))
}
