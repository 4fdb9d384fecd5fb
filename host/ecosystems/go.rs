//! Go: modules and `go test`.

use std::collections::BTreeMap;

use super::{
    Detected, Ecosystem, Format, Language, MirrorFile, Needs, Patterns, Tally, Tree,
    declares_tests, lists,
};
use crate::pattern::pattern;

pub(super) struct Go;

impl Ecosystem for Go {
    fn detect(&self, tree: &Tree) -> Option<Detected> {
        let is_configured = tree.matching(pattern!(r"^\.golangci\.\w+$")).next().is_some();
        let lint = if is_configured { "golangci-lint run" } else { "go vet ./..." };
        tree.has("go.mod").then(|| Detected {
            kind: "go",
            setup: Some("go mod download".into()),
            // Without `-v`, passing tests are not listed and cannot be counted.
            test: Some("go test -v ./...".into()),
            checks: [("lint", lint.into())].into(),
            ..Detected::default()
        })
    }

    /// `./...` stops at another module, also in a workspace.
    fn stands_alone(&self, _: &Tree) -> bool {
        true
    }

    fn count(&self, output: &str) -> Vec<Tally> {
        vec![go_test(output).ranked(2)]
    }

    fn plant(&self, path: &str, text: &str, name: &str) -> Option<String> {
        let test = format!("func Test_{name}(t *testing.T) {{ t.Fatal(1) }}\n");
        (path.ends_with("_test.go") && text.contains("*testing.T") && declares_tests(path, text))
            .then(|| format!("{text}\n{test}"))
    }

    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"go\.(?:mod|sum|work|work\.sum)",
            steers: r"[^/]+_test\.go",
            languages: &[GO],
            package_managers: "go",
            no_tests: r".*\[no test files\]$",
            lock_files: r"go\.(?:work\.)?sum",
            path_dependencies: &[(
                r"(?:^|/)go\.(?:mod|work)$",
                r#"(?:=>|^\s*use|^)\s*(?:"(\.[^"]*)"|(\.\S*))"#,
            )],
            no_package: r"(?:no\ required\ module\ provides|cannot\ find\ module\ providing)\ package\ ([^\s;:]+)
                | (\S+):\ module\ lookup\ disabled\ by\ GOPROXY=off",
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            programs: &[("go", "go version")],
            toolchain_markers: "pkg/tool",
            roots: &[("GOROOT", None)],
            passed_on: "GOTOOLCHAIN",
            cores: "GOMAXPROCS",
            offline: &[("GOPROXY", "off")],
            bins: "go/bin",
            caches: &[("GOPATH", "go")],
            mirror_variables: MIRROR_KEYS,
            mirror_files: &[MirrorFile {
                path: ".config/go/env",
                sources: "$XDG_CONFIG_HOME/go/env",
                format: Format::Assignments {
                    header: "",
                    is_wanted: |key| lists(MIRROR_KEYS, key),
                },
            }],
            not_fetched: &["disabled by goproxy=off"],
            ..Needs::default()
        }
    }
}

const MIRROR_KEYS: &str = "GOPROXY GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOINSECURE";

const GO: Language = Language {
    extensions: "go",
    test: r"^func (?:\([^)]*\) )?((?:Test|Fuzz|Example)\w*)\(",
    skip: r"\b(?:t|tb|f|T\(\))\.Skip(?:Now|f)?\(|^//go:build ignore",
    has_inline_tests: false,
};

fn go_test(output: &str) -> Tally {
    let unwrapped = go_json(output);
    let output = if unwrapped.is_empty() { output } else { &unwrapped };
    let mut tally = Tally::default();
    // Without `-v`, the tests that passed are not listed.
    if !output.contains("=== RUN ") {
        return tally;
    }
    let mut failed = Vec::new();
    for line in output.lines() {
        if let Some(found) = pattern!(r"^\s*--- (PASS|FAIL|SKIP): (\S+) \(").captures(line) {
            match found.extract().1 {
                ["PASS", _] => tally.green += 1,
                ["SKIP", _] => tally.skipped += 1,
                [_, name] => {
                    tally.red += 1;
                    failed.push(name);
                }
            }
        } else if let Some(found) = pattern!(r"^FAIL\t(\S+)").captures(line) {
            tally.is_broken |= failed.is_empty();
            tally.failed.extend(failed.drain(..).map(|name| format!("{}.{name}", &found[1])));
        }
        // A panic ends the package's run, along with the tests still to come.
        tally.is_cut_short |= line.starts_with("panic: ") || line.starts_with("fatal error: ");
    }
    tally
}

/// The text inside `go test -json` events, package by package.
fn go_json(output: &str) -> String {
    let mut packages = BTreeMap::<String, String>::new();
    for line in output.lines().filter(|line| line.starts_with("{\"Time\":")) {
        let event: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
        if let (Some(package), Some(text)) = (event["Package"].as_str(), event["Output"].as_str()) {
            packages.entry(package.to_owned()).or_default().push_str(text);
        }
    }
    packages.into_values().collect()
}

#[cfg(test)]
mod tests {
    use crate::ecosystems::testing::{check, sample};

    #[test]
    fn tests_are_counted_and_failures_are_named() {
        check(sample!("go.txt"), (3, 2, 1), &["kettle/a.TestLeaks", "kettle/a.TestLeaks/lid"]);
    }
}
