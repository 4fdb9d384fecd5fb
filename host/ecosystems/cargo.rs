//! Rust: Cargo and nextest.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::{
    Detected, Ecosystem, Format, Language, MirrorFile, Needs, Patterns, TOML_PATH, Tally, Tree,
    declares_tests, graft_toml,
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
            let settings =
                pattern!(r"^(?:Cargo\.toml|rust-toolchain\.toml|\.github/workflows/.*)$");
            let lints = tree.has("clippy.toml")
                || tree.has(".clippy.toml")
                || tree.texts(tree.matching(settings)).contains("clippy");
            let lint = format!("cargo clippy{scope} --all-targets --offline -- -D warnings");
            Detected {
                kind: "cargo",
                setup: Some("cargo fetch".into()),
                test: Some(test),
                checks: lints.then_some(("lint", lint)).into_iter().collect(),
                ..Detected::default()
            }
        })
    }

    fn count(&self, output: &str) -> Vec<Tally> {
        vec![cargo_test(output), nextest(output)]
    }

    fn graft(&self, path: &str, tests: Option<&str>, code: &str) -> Option<String> {
        if path.ends_with("Cargo.toml") {
            let keys = ["test", "package.autotests", "lib.test", "lib.doctest", "profile.test"];
            // The other side's tests may use a crate that this side has dropped, or not yet added.
            let own = test_crates(code);
            let lacking = test_crates(tests?).into_iter().filter(|it| !own.contains(it));
            let lacking: Vec<_> = lacking.map(|name| format!("dev-dependencies.{name}")).collect();
            return graft_toml(
                keys.into_iter().chain(lacking.iter().map(String::as_str)),
                tests,
                code,
            );
        }
        let tests = tests.filter(|_| path.ends_with(".rs"))?;
        let (wanted, own) = (test_items(tests)?, test_items(code)?);
        let wanted: Vec<_> = wanted.into_iter().map(|item| &tests[item]).collect();
        if own.iter().map(|item| &code[item.clone()]).eq(wanted.iter().copied()) {
            return None;
        }
        let mut grafted = code.to_owned();
        own.into_iter().rev().for_each(|item| grafted.replace_range(item, ""));
        Some(format!("{grafted}\n{}\n", wanted.join("\n")))
    }

    fn plant(&self, path: &str, text: &str, name: &str) -> Option<String> {
        let test = format!("#[test]\nfn {name}() {{\n    assert_eq!(1, 2);\n}}\n");
        (path.ends_with(".rs") && declares_tests(path, text)).then(|| format!("{text}\n{test}"))
    }

    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"Cargo\.(?:toml|lock) | \.cargo/config(?:\.toml)?",
            runs_later: r"\.cargo/config(?:\.toml)?",
            test_paths: &["**/tests.rs"],
            languages: &[RUST],
            steers: r"\.cargo/config(?:\.toml)? | nextest\.toml",
            mixed: r"Cargo\.toml | [^/]+\.rs",
            generated: "target",
            package_managers: "cargo",
            no_tests: r"test result: ok\. 0 passed; 0 failed",
            stops_early: Some((r"\bcargo (?:\+\S+ )?(?:test|nextest)\b", "--no-fail-fast")),
            lock_files: r"Cargo\.lock",
            path_dependencies: &[(r"(?:^|/)Cargo\.toml$", TOML_PATH)],
            no_program: r"^error:\ no\ such\ command:\ `([^`\s]+)`",
            no_package: r"^error:\ (?:no\ matching\ package\ named|failed\ to\ download)\ `([\w-]+)",
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            programs: &[("cargo", "cargo --version")],
            version_pins: "rust-toolchain.toml rust-toolchain",
            toolchain_markers: "lib/rustlib",
            roots: &[("RUSTUP_HOME", Some("$HOME/.rustup"))],
            private: &[("CARGO_HOME", ".cargo")],
            printed_paths: "CARGO_HOME RUSTUP_HOME",
            read_above: ".cargo/config.toml .cargo/config",
            passed_on: "RUSTUP_TOOLCHAIN RUSTUP_AUTO_INSTALL CARGO_BUILD_JOBS CARGO_TERM_COLOR",
            cores: "CARGO_BUILD_JOBS RAYON_NUM_THREADS",
            offline: &[("CARGO_NET_OFFLINE", "true")],
            bins: ".cargo/bin",
            caches: &[("CARGO_HOME", ".cargo")],
            mirror_variables: "CARGO_HTTP_CAINFO",
            mirror_variable_forms: &[("CARGO_REGISTRIES_", "_INDEX")],
            proxy_variables: "CARGO_HTTP_PROXY",
            proxied: &[("CARGO_HTTP_PROXY", "http://{host}:{port}")],
            before_sources: &["source = \"sparse+", "source = \"git+"],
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
    test: r"^#\[(?:\w+::)*(?:test|rstest)\b",
    skip: r"#\[(?:cfg_attr\(.*,\s*)?ignore\b|#!?\[cfg\((?:any\(\)|(?i:false))\)\]",
    has_inline_tests: true,
};

fn test_crates(manifest: &str) -> Vec<String> {
    let manifest: toml::Table = manifest.parse().unwrap_or_default();
    let crates = manifest.get("dev-dependencies").and_then(toml::Value::as_table);
    crates.into_iter().flat_map(|crates| crates.keys().cloned()).collect()
}

/// Where a file's outermost items that exist only for tests are, with their attributes.
fn test_items(source: &str) -> Option<Vec<Range<usize>>> {
    let marks = pattern!(r"^\[\s*(?:cfg\s*\(\s*(?:all\s*\(\s*)?test\b|(?:\w+::)*(?:rs)?test\b)");
    let (mut items, mut start, mut is_test, mut after_hash) = (Vec::new(), None, false, false);
    for token in source.parse::<TokenStream>().ok()? {
        let bytes = token.span().byte_range();
        let begun = *start.get_or_insert(bytes.start);
        let is_hash = matches!(&token, TokenTree::Punct(it) if it.as_char() == '#');
        let ends = match &token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => {
                is_test |= after_hash && marks.is_match(source.get(bytes.clone())?);
                // An inner attribute belongs to no item.
                ["#!", "//!", "/*!"].iter().any(|it| source[begun..].starts_with(it))
            }
            TokenTree::Group(group) => {
                group.delimiter() == Delimiter::Brace
                    && !ends_in_semicolon(&source[begun..bytes.start])
            }
            token => matches!(token, TokenTree::Punct(it) if it.as_char() == ';'),
        };
        if ends {
            items.extend(is_test.then_some(begun..bytes.end));
            (start, is_test) = (None, false);
        }
        after_hash = is_hash;
    }
    // The lexer keeps every text that it has seen until it is told this.
    proc_macro2::extra::invalidate_current_thread_spans();
    Some(items)
}

/// Whether the item that begins so goes on after its braces, as `use a::{b, c};` does.
fn ends_in_semicolon(start: &str) -> bool {
    pattern!(r"(?m)::\s*\z|^(?:pub\S* )?(?:const|static) (?:mut )?\w+:").is_match(start)
}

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
    use crate::ecosystems::{
        graft,
        testing::{check, sample},
    };

    #[test]
    fn old_tests_keep_the_crates_that_they_used() {
        let with = |crates| format!("[dev-dependencies]\n{crates}\n");
        let grafted = graft("Cargo.toml", Some(&with("a = '1'\nb = '1'")), &with("b = '2'"));
        assert_eq!(grafted.unwrap().parse::<toml::Table>(), with("a = '1'\nb = '2'").parse());
    }

    #[test]
    fn inline_tests_are_grafted_onto_other_code() {
        let file = |code, test| {
            format!(
                "//! Lids.\n#[cfg(test)]\nuse a::{{b, c}};\n/// Läuft.\nfn lid() -> &'static str {{ {code} }}\n\
                 /// Tests.\n#[cfg(test)] mod tests {{ #[test] fn fits() {{ {test}(\"}}\") }} }}\nfn last() {{}}"
            )
        };
        let old = file("1", "strict");
        assert_eq!(graft("src/lib.rs", Some(&old), &file("2", "strict")), None);
        assert_eq!(
            graft("src/lib.rs", Some(&old), &file("2", "lax")).unwrap(),
            "//! Lids.\n\n/// Läuft.\nfn lid() -> &'static str { 2 }\n\nfn last() {}\n#[cfg(test)]\nuse a::{b, c};\n\
             /// Tests.\n#[cfg(test)] mod tests { #[test] fn fits() { strict(\"}\") } }\n"
        );
    }

    #[test]
    fn tests_are_counted_and_failures_are_named() {
        check(sample!("cargo.txt"), (2, 3, 1), &["tests::leaks", "spills", "src/lib.rs - boil"]);
        check(sample!("nextest.txt"), (2, 2, 1), &["kettle tests::leaks", "kettle::pour spills"]);
    }
}
