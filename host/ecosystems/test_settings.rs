//! Finds edits to build and runner settings that change what the test command runs.

use std::collections::HashSet;

use super::patterns::{Recipes, SettingsFile, compiled, patterns};
use super::tamper::{FileChange, Tampering, quote};

const CHANGES_THE_TESTS: u8 = 70;
/// A diff does not show which target a recipe belongs to.
const MAY_CHANGE_THE_TESTS: u8 = 35;

fn recipes(path: &str) -> Option<&'static Recipes> {
    patterns().filter_map(|it| it.recipes).find(|it| compiled(it.file.path).is_match(path))
}

fn settings(path: &str) -> Option<&'static SettingsFile> {
    let plain =
        || patterns().flat_map(|it| it.settings).find(|it| compiled(it.path).is_match(path));
    recipes(path).map(|it| &it.file).or_else(plain)
}

/// The first edit in `change` that bears on the test command.
pub(super) fn edit(change: &FileChange) -> Option<Tampering> {
    let path = change.old_path.as_deref().filter(|old| settings(old).is_some());
    let file = settings(path.unwrap_or(&change.path))?;
    let (selects, narrows, recipes) =
        (compiled(file.selects), compiled(file.narrows), recipes(&change.path));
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
        Some(change.finding(line, severity, format!("{what}: {}", quote(text))))
    };

    if let Some((number, line)) = added().find(|(_, line)| narrows.is_match(line)) {
        let what = "this can leave tests out or hide failures";
        return report(CHANGES_THE_TESTS, number, what, line);
    }
    // A placeholder ran no tests, so none can be lost.
    if was.iter().any(|line| line.contains("no test specified")) {
        return None;
    }
    let replacement = added().find(|(_, line)| selects.is_match(line));
    let is_extended =
        |old| recipes.zip(replacement).is_some_and(|(it, (_, new))| (it.extends_list)(old, new));
    let mut lost = removed().map(|line| plain(line));
    if let Some(line) = lost.find(|line| selects.is_match(line) && !is_extended(line)) {
        let what = "a line that decides which tests run was changed or removed";
        return report(CHANGES_THE_TESTS, replacement.and_then(|it| it.0), what, line);
    }
    // New recipes and variables in a makefile are mostly new tests; a second target overrides.
    let overrides = |line: &str| match recipes {
        Some(it) => compiled(it.test_target).is_match(line) && removed().next().is_none(),
        None => selects.is_match(line),
    };
    if !change.looks_new()
        && let Some((number, line)) = added().find(|(_, line)| overrides(line))
    {
        return report(CHANGES_THE_TESTS, number, "this changes which tests run", line);
    }
    let recipe = removed().find(|line| recipes.is_some() && line.starts_with('\t'))?;
    let what = "a recipe was changed; check that the test target does not depend on it";
    report(MAY_CHANGE_THE_TESTS, change.added.first().map(|it| it.0), what, plain(recipe))
}

fn plain(line: &str) -> &str {
    line.trim().trim_end_matches(',')
}
