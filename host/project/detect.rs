//! Guesses a project's setup and test commands from the files at its root.

use crate::pattern::pattern;

/// A kind of project with its shell commands. Only `setup` may use the network.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Detected {
    /// `cargo`, `npm`, `pnpm`, `yarn`, `uv`, `pip`, `go` or `make`.
    pub kind: &'static str,
    pub setup: Option<String>,
    pub test: Option<String>,
}

/// The first kind of project that has tests, or else the first kind found.
///
/// `files` are the repository's paths and `read` gives the text of one. Where a runner would stop
/// at a failure, the test command tells it to go on, so that a baseline names every failure.
pub(crate) fn detect(read: &dyn Fn(&str) -> Option<String>, files: &[String]) -> Option<Detected> {
    let tree = Tree { read, files };
    let found = [cargo, go, node, python, make].into_iter().filter_map(|kind| kind(&tree));
    let mut found: Vec<_> = found.collect();
    let tested = found.iter().position(|project| project.test.is_some());
    let mut best = (!found.is_empty()).then(|| found.remove(tested.unwrap_or(0)))?;
    if best.kind == "make" {
        best.setup = found.into_iter().find_map(|project| project.setup);
    }
    Some(best)
}

struct Tree<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    files: &'a [String],
}

impl Tree<'_> {
    fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }

    fn text(&self, path: &str) -> Option<String> {
        Some((self.read)(path)?.trim_start_matches('\u{feff}').to_owned())
    }
}

fn cargo(tree: &Tree) -> Option<Detected> {
    tree.has("Cargo.toml").then(|| {
        // A workspace that names default members may hold others that do not build here.
        let chooses = tree.text("Cargo.toml").is_some_and(|it| it.contains("default-members"));
        let scope = if chooses { "" } else { " --workspace" };
        let test = format!("cargo test{scope} --no-fail-fast --offline");
        Detected { kind: "cargo", setup: Some("cargo fetch".into()), test: Some(test) }
    })
}

fn go(tree: &Tree) -> Option<Detected> {
    tree.has("go.mod").then(|| Detected {
        kind: "go",
        setup: Some("go mod download".into()),
        // Without `-v`, passing tests are not listed and cannot be counted.
        test: Some("go test -v ./...".into()),
    })
}

fn node(tree: &Tree) -> Option<Detected> {
    let manifest: serde_json::Value =
        serde_json::from_str(&tree.text("package.json")?).unwrap_or_default();
    let manager = manifest["packageManager"].as_str().unwrap_or("");
    // Each install accepts a manifest that is ahead of its lock file, as after a task that adds a
    // dependency: the task has no network to update the lock file with.
    let (kind, setup) = if tree.has("pnpm-lock.yaml") || manager.starts_with("pnpm@") {
        ("pnpm", "pnpm install --no-frozen-lockfile")
    } else if tree.has(".yarnrc.yml") {
        ("yarn", "yarn install --no-immutable")
    } else if tree.has("yarn.lock") || manager.starts_with("yarn@") {
        ("yarn", "yarn install")
    } else if tree.has("package-lock.json") || tree.has("npm-shrinkwrap.json") {
        ("npm", "npm ci || npm install")
    } else {
        ("npm", "npm install --no-package-lock")
    };
    let needs = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"];
    let has_needs = kind != "npm" || needs.iter().any(|key| manifest.get(key).is_some());
    let script = manifest["scripts"]["test"].as_str();
    let script = script.filter(|script| !script.contains("no test specified"));
    Some(Detected {
        kind,
        setup: has_needs.then(|| setup.into()),
        // `CI` keeps runners out of their watch mode.
        test: script.map(|_| format!("CI=1 {kind} test")),
    })
}

fn python(tree: &Tree) -> Option<Detected> {
    let is_requirements =
        pattern!(r"^(?:(?:dev|test)[-_])?requirements(?:[-_/](?:base|dev|tests?))?\.txt$");
    let requirements: Vec<_> =
        tree.files.iter().filter(|it| is_requirements.is_match(it)).collect();
    let is_test = pattern!(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests)\.py$");
    let tests: Vec<_> = tree.files.iter().filter(|file| is_test.is_match(file)).collect();
    let pyproject = tree.text("pyproject.toml");
    if pyproject.is_none() && !tree.has("setup.py") && requirements.is_empty() && tests.is_empty() {
        return None;
    }
    let pyproject: toml::Table = pyproject.and_then(|it| it.parse().ok()).unwrap_or_default();
    let extras = pyproject.get("project").and_then(|it| it.get("optional-dependencies"));
    let (extras, groups) = (for_tests(extras), for_tests(pyproject.get("dependency-groups")));
    let test = Some(".venv/bin/python -m pytest".to_owned());

    if tree.has("uv.lock") {
        let extras = extras.iter().map(|name| format!(" --extra {name}"));
        let flags: String =
            extras.chain(groups.iter().map(|it| format!(" --group {it}"))).collect();
        let setup = format!("uv sync{flags} && uv pip install pytest");
        return Some(Detected { kind: "uv", setup: Some(setup), test });
    }
    let is_package = tree.has("setup.py")
        || ["project", "build-system"].iter().any(|table| pyproject.contains_key(*table));
    if !is_package
        && requirements.is_empty()
        && let Some(test) = unittest(tree, &tests)
    {
        return Some(Detected { kind: "pip", setup: None, test: Some(test) });
    }

    let mut install = ".venv/bin/python -m pip install".to_owned();
    if !groups.is_empty() {
        // Only a recent pip knows dependency groups.
        install = format!("{install} --upgrade pip && {install}");
    }
    install.extend(groups.iter().map(|name| format!(" --group {name}")));
    install.extend(requirements.iter().map(|file| format!(" -r {file}")));
    if is_package && extras.is_empty() {
        install.push_str(" -e .");
    } else if is_package {
        install.push_str(&format!(" -e '.[{}]'", extras.join(",")));
    }
    let setup = format!("python3 -m venv .venv && echo '*' > .venv/.gitignore && {install} pytest");
    Some(Detected { kind: "pip", setup: Some(setup), test })
}

/// The extras or groups in `table` whose names say that tests need them.
fn for_tests(table: Option<&toml::Value>) -> Vec<&'static str> {
    let names = ["dev", "test", "tests", "testing"].into_iter();
    names.filter(|name| table.is_some_and(|table| table.get(name).is_some())).collect()
}

/// A command that needs nothing installed, if the standard library finds and runs all the tests.
fn unittest(tree: &Tree, tests: &[&String]) -> Option<String> {
    let starts = [("", ""), ("tests/", " discover -s tests"), ("test/", " discover -s test")];
    let (_, arguments) = starts.into_iter().find(|(folder, _)| {
        let is_found = |it: &str| it.starts_with("test") && !it.contains('/');
        tests.iter().all(|file| file.strip_prefix(folder).is_some_and(is_found))
    })?;
    let is_plain = |text: String| text.contains("unittest") && !text.contains("pytest");
    let is_enough = !tests.is_empty() && tests.iter().all(|it| tree.text(it).is_some_and(is_plain));
    is_enough.then(|| format!("python3 -m unittest{arguments}"))
}

fn make(tree: &Tree) -> Option<Detected> {
    let text = ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| tree.text(name))?;
    let rules = pattern!(r"(?m)^([\w.][^:=#\n]*)::?(?:[^:=]|$)").captures_iter(&text);
    let targets: Vec<_> = rules.flat_map(|it| it.extract::<1>().1[0].split_whitespace()).collect();
    let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name));
    Some(Detected { kind: "make", setup: None, test: target.map(|name| format!("make {name}")) })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kind, setup and test command of a tree, with `-` for none.
    fn of(tree: &[(&str, &str)]) -> [String; 3] {
        let files: Vec<_> = tree.iter().map(|(path, _)| path.to_string()).collect();
        let read = |path: &str| tree.iter().find(|it| it.0 == path).map(|it| it.1.to_owned());
        let Detected { kind, setup, test } = detect(&read, &files).unwrap();
        [Some(kind.into()), setup, test].map(|it| it.unwrap_or("-".into()))
    }

    #[test]
    fn the_lock_file_names_the_package_manager() {
        let manifest = "\u{feff}{\"scripts\": {\"test\": \"jest\"}, \"devDependencies\": {}}";
        let with = |lock| of(&[("package.json", manifest), (lock, "")]);
        assert_eq!(with("package-lock.json"), ["npm", "npm ci || npm install", "CI=1 npm test"]);
        assert_eq!(with("pnpm-lock.yaml")[2], "CI=1 pnpm test");
        assert_eq!(with("yarn.lock")[1], "yarn install");
    }

    #[test]
    fn a_kind_with_tests_wins() {
        let tooling = ("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#);
        assert_eq!(of(&[tooling]), ["npm", "-", "-"]);
        assert_eq!(of(&[tooling, ("go.mod", "")])[2], "go test -v ./...");
        assert_eq!(of(&[tooling, ("Makefile", "all check: a\r\n")]), ["make", "-", "make check"]);
        assert_eq!(of(&[("Makefile", "test := 1\n.PHONY: test\n")])[2], "-");
        assert_eq!(of(&[("Makefile", "test:"), ("Cargo.toml", "")])[0], "cargo");
        assert_eq!(detect(&|_| None, &["README.md".into()]), None);
    }

    #[test]
    fn python_installs_what_its_tests_need() {
        let project = ("pyproject.toml", "[project.optional-dependencies]\ntest = []\ndocs = []");
        assert!(of(&[project, ("uv.lock", "")])[1].starts_with("uv sync --extra test &&"));
        let [_, setup, _] = of(&[project, ("requirements.txt", "")]);
        assert!(setup.ends_with("install -r requirements.txt -e '.[test]' pytest"), "{setup}");
        let plain = of(&[("tests/test_a.py", "import unittest")]);
        assert_eq!(plain, ["pip", "-", "python3 -m unittest discover -s tests"]);
        assert_eq!(of(&[("test_a.py", "def test_a(): pass")])[2], ".venv/bin/python -m pytest");
    }
}
