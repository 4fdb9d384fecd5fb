//! Rust: Cargo and nextest.

use super::{
    Detected, Ecosystem, Format, Language, MirrorFile, Needs, Patterns, SettingsFile, Tally, Tree,
};
use crate::pattern::pattern;

pub(super) struct Cargo;

impl Ecosystem for Cargo {
    fn detect(&self, tree: &Tree) -> Option<Detected> {
        tree.has("Cargo.toml").then(|| {
            // A workspace that names default members may hold others that do not build here.
            let chooses = tree.text("Cargo.toml").is_some_and(|it| it.contains("default-members"));
            let scope = if chooses { "" } else { " --workspace" };
            let test = format!("cargo test{scope} --no-fail-fast --offline");
            Detected { kind: "cargo", setup: Some("cargo fetch".into()), test: Some(test) }
        })
    }

    fn count(&self, output: &str) -> Vec<Tally> {
        vec![cargo_test(output), nextest(output)]
    }

    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"Cargo\.(?:toml|lock) | \.cargo/config(?:\.toml)?",
            runs_later: r"\.cargo/config(?:\.toml)?",
            test_paths: &["**/tests.rs"],
            languages: &[RUST],
            settings: SETTINGS,
            package_managers: "cargo",
            no_tests: r"test result: ok\. 0 passed; 0 failed",
            stops_early: Some((r"\bcargo (?:\+\S+ )?(?:test|nextest)\b", "--no-fail-fast")),
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            programs: &[("cargo", "cargo --version")],
            version_pins: "rust-toolchain.toml rust-toolchain",
            toolchain_markers: "lib/rustlib",
            roots: &[("RUSTUP_HOME", Some(".rustup"))],
            private: &[("CARGO_HOME", ".cargo")],
            printed_paths: "CARGO_HOME RUSTUP_HOME",
            read_above: ".cargo/config.toml .cargo/config",
            passed_on: "RUSTUP_TOOLCHAIN RUSTUP_AUTO_INSTALL CARGO_BUILD_JOBS",
            offline: &[("CARGO_NET_OFFLINE", "true")],
            bins: ".cargo/bin",
            caches: &[("CARGO_HOME", ".cargo")],
            mirror_variables: "CARGO_HTTP_CAINFO",
            mirror_variable_forms: &[("CARGO_REGISTRIES_", "_INDEX")],
            proxy_variables: "CARGO_HTTP_PROXY",
            mirror_files: &[MirrorFile {
                path: ".cargo/config.toml",
                sources: "$CARGO_HOME/config.toml $CARGO_HOME/config",
                format: Format::Toml { wanted: MIRROR_KEYS },
            }],
            not_fetched: &["but --offline was specified", "you're using offline mode"],
            ..Needs::default()
        }
    }
}

const MIRROR_KEYS: &str = "source.*.replace-with source.*.registry source.*.local-registry \
    source.*.directory registries.*.index http.proxy http.cainfo net.git-fetch-with-cli";

const RUST: Language = Language {
    extensions: "rs",
    test: r"^#\[(?:\w+::)*(?:test|rstest)\b|^mod (tests);",
    skip: r"#\[(?:cfg_attr\(.*,\s*)?ignore\b|#!?\[cfg\((?:any\(\)|(?i:false))\)\]",
    has_inline_tests: true,
};

const SETTINGS: &[SettingsFile] = &[
    SettingsFile {
        path: r"(?:^|/)(?:Cargo|nextest)\.toml$",
        selects: r"^default-members\s*=",
        narrows: r"^(?:test|doctest|autotests)\s*=\s*false|^default-filter\s*=",
    },
    SettingsFile {
        path: r"(?s)\.cargo/(?:.*/)?config(?:\.toml)?$",
        selects: r"^runner\s*=",
        narrows: r"^runner\s*=|^RUST_TEST",
    },
];

fn cargo_test(output: &str) -> Tally {
    let mut tally = Tally::default();
    // How many tests the running binary announced, and its list of failures once that has begun.
    let (mut announced, mut failures): (Option<usize>, Option<Vec<&str>>) = (None, None);
    let (mut red_binaries, mut red_targets) = (0, 0);
    for line in output.lines() {
        if let Some(summary) = line.strip_prefix("test result: ") {
            let mut binary = Tally::default();
            binary.add(summary);
            // A failed test's own output is shown, and may quote another run.
            if failures.is_some()
                && (binary.red == 0 || announced.is_some_and(|n| n != binary.count()))
            {
                continue;
            }
            tally.add(summary);
            red_binaries += usize::from(binary.red > 0);
            announced = None;
            // A doctest's line number moves with every edit above it.
            let stable = |name| pattern!(r" \(line [0-9]+\)").replace(name, "").into_owned();
            tally.failed.extend(failures.take().into_iter().flatten().map(stable));
        } else if line == "failures:" && announced.is_some() {
            failures = Some(Vec::new());
        } else if let Some(failures) = &mut failures {
            failures.extend(line.strip_prefix("    "));
        } else if let Some(found) = pattern!(r"^running ([0-9]{1,9}) tests?$").captures(line) {
            tally.is_broken |= announced.is_some();
            announced = found[1].parse().ok();
        } else if announced.is_none() {
            red_targets += usize::from(pattern!(r"^error: (?:doc)?test failed").is_match(line));
            tally.is_broken |= line.starts_with("error: could not compile");
        }
    }
    tally.is_broken |= announced.is_some() || red_targets > red_binaries;
    tally
}

fn nextest(output: &str) -> Tally {
    let summary = pattern!(r"^\s*Summary \[[^\]]*\] [0-9]+(/[0-9]+)? tests? run: (.*)");
    let failure = pattern!(concat!(
        r"^\s*(?:TRY [0-9]+ )?(?:FAIL|XFAIL|TIMEOUT|TMT|ABORT|LEAK-FAIL|FAIL \+ LEAK|SIG\w+) ",
        r"\[[^\]]*\] (?:\([ 0-9/]+\) )?(.*)"
    ));
    let mut tally = Tally::default();
    let mut is_recap = false;
    for line in output.lines() {
        if let Some(found) = summary.captures(line) {
            tally.add(&found[2]);
            tally.is_cut_short |= found.get(1).is_some();
            is_recap = true;
        } else if line.trim_start().starts_with("Starting ") {
            is_recap = false;
        } else if is_recap && let Some(found) = failure.captures(line) {
            tally.failed.push(found[1].to_owned());
        }
    }
    tally
}

#[cfg(test)]
mod tests {
    use crate::ecosystems::testing::{check, sample};

    #[test]
    fn tests_are_counted_and_failures_are_named() {
        check(sample!("cargo.txt"), (2, 3, 1), &["tests::leaks", "spills", "src/lib.rs - boil"]);
        check(sample!("nextest.txt"), (2, 2, 1), &["kettle tests::leaks", "kettle::pour spills"]);
    }
}
