//! How an ecosystem's files, tests and commands are recognised.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use regex::Regex;

use super::ALL;

/// A regular expression, for [`compiled`].
type Pattern = &'static str;
/// Part of a regular expression that all ecosystems share, for [`any_of`].
type Alternatives = &'static str;

#[derive(Default)]
pub(super) struct Patterns {
    /// Files that decide what `setup` fetches, or from where. Spaces are ignored.
    pub manifests: Alternatives,
    /// Files that its tools act on without being asked to. Spaces are ignored.
    pub runs_later: Alternatives,
    /// Globs that it adds to the default `project.test_paths`.
    pub test_paths: &'static [&'static str],
    /// The ends of paths by which a runner finds its tests.
    pub test_names: Alternatives,
    pub languages: &'static [Language],
    pub settings: &'static [SettingsFile],
    pub recipes: Option<&'static Recipes>,
    /// The programs that fetch its packages.
    pub package_managers: Alternatives,
    /// How a line starts in which a runner says that it found no tests.
    pub no_tests: Alternatives,
    /// The exit status that says the same.
    pub no_tests_status: Option<i32>,
    /// A test command that stops at the first failure, and the flag that makes it go on.
    pub stops_early: Option<(Pattern, &'static str)>,
}

/// How one language writes tests. Both patterns are for trimmed lines.
pub(super) struct Language {
    /// Separated by spaces.
    pub extensions: &'static str,
    /// Declares a test; a capture is its name.
    pub test: Pattern,
    /// Keeps a test from running or from failing, or keeps all others from running.
    pub skip: Pattern,
    /// Whether `test` marks a test outside the test paths too. `def test_connection` does not.
    pub has_inline_tests: bool,
}

/// The lines that matter in one kind of build or runner settings.
pub(super) struct SettingsFile {
    pub path: Pattern,
    /// Says which tests run. Writing one in a new file is ordinary set-up.
    pub selects: Pattern,
    /// Leaves tests out or hides failures, wherever it is added.
    pub narrows: Pattern,
}

/// Settings that are targets with indented recipes, where new lines are mostly new tests.
pub(super) struct Recipes {
    pub file: SettingsFile,
    /// Declares the target that runs the tests.
    pub test_target: Pattern,
    /// Whether the second line only adds names to the first.
    pub extends_list: fn(&str, &str) -> bool,
}

/// Compiles each pattern once, and only when it is needed: most commands need none.
pub(super) fn compiled(pattern: Pattern) -> &'static Regex {
    static COMPILED: Mutex<BTreeMap<Pattern, &Regex>> = Mutex::new(BTreeMap::new());
    let compile = || &*Box::leak(Regex::new(pattern).expect("a valid pattern").into());
    COMPILED.lock().entry(pattern).or_insert_with(compile)
}

pub(super) fn patterns() -> impl Iterator<Item = Patterns> {
    ALL.iter().map(|ecosystem| ecosystem.patterns())
}

/// One field's alternatives, of all ecosystems.
pub(super) fn any_of(field: fn(Patterns) -> Alternatives) -> String {
    patterns().map(field).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("|")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        for it in patterns() {
            let mut all =
                vec![it.manifests, it.runs_later, it.test_names, it.package_managers, it.no_tests];
            all.extend(it.languages.iter().flat_map(|it| [it.test, it.skip]));
            let files = it.settings.iter().chain(it.recipes.map(|it| &it.file));
            all.extend(files.flat_map(|it| [it.path, it.selects, it.narrows]));
            all.extend(it.recipes.map(|it| it.test_target));
            all.extend(it.stops_early.map(|it| it.0));
            all.into_iter().for_each(|pattern| _ = compiled(pattern));
        }
    }
}
