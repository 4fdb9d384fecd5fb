//! Tells a repository's tests from its code, so that one commit's tests can meet another's code.

use toml::{Table, Value};

use super::{ALL, patterns::any_of};
use crate::pattern::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Code,
    /// Tests, their fixtures and snapshots, and whatever steers their runner.
    Tests,
    Mixed,
}

impl Side {
    /// By its name alone. A project's `test_paths` and its test command name more tests.
    pub fn of(path: &str) -> Self {
        const USUAL: &str = r"(?:__)?(?:fixtures|snapshots|goldens?|expected)(?:__)?/.+
            | [^/]*\b(?:snap|golden|expected|approved)(?:\.(?:txt|json|out|html|ya?ml|xml|csv))?
            | (?:run[-_]?)?(?:tests?|check)\.(?:ba)?sh | [^/]+\.bats";
        let steers = pattern!(&format!("(?x) (?:^|/) (?:{USUAL}|{}) $", any_of(|it| it.steers)));
        let mixed = pattern!(&format!("(?x) (?:^|/) (?:{}) $", any_of(|it| it.mixed)));
        match path {
            _ if steers.is_match(path) => Self::Tests,
            _ if mixed.is_match(path) => Self::Mixed,
            _ => Self::Code,
        }
    }
}

/// A mixed file's text `code`, with all that concerns tests as `tests` has it. `None` if it stays.
pub(crate) fn graft(path: &str, tests: Option<&str>, code: &str) -> Option<String> {
    let (tests, code) = (tests.map(without_mark), without_mark(code));
    ALL.iter().find_map(|it| it.graft(path, tests, code)).filter(|grafted| grafted != code)
}

fn without_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// A file that holds tests, with one more, which fails. `name` is a word that no test has.
pub(crate) fn plant(path: &str, text: &str, name: &str) -> Option<String> {
    ALL.iter().find_map(|it| it.plant(path, text, name))
}

/// Grafts these dotted keys of a TOML file, or all of one that does not parse.
pub(super) fn graft_toml<'a>(
    keys: impl IntoIterator<Item = &'a str>,
    tests: Option<&str>,
    code: &str,
) -> Option<String> {
    let tests = tests.unwrap_or("");
    let parse = |text: &str| text.parse::<Table>().ok();
    let Some((tests, before)) = parse(tests).zip(parse(code)) else { return Some(tests.into()) };
    let mut grafted = before.clone();
    keys.into_iter().for_each(|key| copy(key, Some(&tests), &mut grafted));
    (grafted != before).then(|| grafted.to_string())
}

fn copy(key: &str, from: Option<&Table>, to: &mut Table) {
    let (first, rest) = key.split_once('.').map_or((key, None), |(a, b)| (a, Some(b)));
    match (from.and_then(|from| from.get(first)), rest) {
        (Some(value), None) => drop(to.insert(first.into(), value.clone())),
        (None, None) => drop(to.remove(first)),
        (from, Some(rest)) => {
            let mut inner = to.get(first).and_then(Value::as_table).cloned().unwrap_or_default();
            copy(rest, from.and_then(Value::as_table), &mut inner);
            if to.contains_key(first) || !inner.is_empty() {
                to.insert(first.into(), inner.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_steers_a_runner_is_on_the_side_of_the_tests() {
        for (side, paths) in [
            (
                Side::Tests,
                "conftest.py a/sitecustomize.py pytest.py GNUmakefile src/__snapshots__/a.js.snap \
                 vitest.config.ts .cargo/config.toml run-tests.sh expected/a.txt receipt.golden",
            ),
            (Side::Mixed, "src/lib.rs Cargo.toml web/package.json pyproject.toml Makefile"),
            (Side::Code, "shop.py src/_pytest/main.py src/expected.py src/snap.js README.md"),
        ] {
            paths.split_whitespace().for_each(|path| assert_eq!(Side::of(path), side, "{path}"));
        }
    }

    #[test]
    fn a_manifest_keeps_its_dependencies_and_gets_the_other_runner_settings() {
        let old = "[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = '-q'";
        let new = old.replace("[]", "['lid']");
        assert_eq!(graft("pyproject.toml", Some(&format!("\u{feff}{old}")), &new), None);
        let grafted = graft("pyproject.toml", Some(old), &new.replace("-q", "-k easy")).unwrap();
        assert_eq!(grafted.parse::<Table>(), new.parse());
        assert!(!graft("pyproject.toml", None, old).unwrap().contains("addopts"));
    }
}
