//! Ruby: Bundler, Minitest and RSpec.

use super::{Detected, Ecosystem, Language, Needs, Patterns, Tally, Tree};
use crate::pattern::pattern;

pub(super) struct Ruby;

impl Ecosystem for Ruby {
    fn detect(&self, tree: &Tree) -> Option<Detected> {
        let gems =
            tree.text("Gemfile")? + &tree.texts(tree.matching(pattern!(r"^[^/]+\.gemspec$")));
        let has = |pattern| tree.matching(pattern).next().is_some();
        let test = if gems.contains("rspec") && has(pattern!(r"_spec\.rb$")) {
            let stops = tree.texts([".rspec"]).contains("--fail-fast");
            Some(if stops { "rspec --no-fail-fast" } else { "rspec" })
        } else if !has(pattern!(r"^(?:test|spec)/.*\.rb$")) {
            None
        } else if tree.has("bin/rails") {
            Some("rails test")
        } else if pattern!(r#"["']rake["']"#).is_match(&gems)
            && pattern!(r"TestTask\.(?:new|create)(?:[ (]+:test\b|\s+do|\s*\{|\n)")
                .is_match(&tree.texts(["Rakefile"]))
        {
            Some("rake test")
        } else {
            Some(LOAD_ALL)
        };
        let lints = tree.has(".rubocop.yml") && gems.contains("rubocop");
        Some(Detected {
            kind: "bundler",
            setup: Some("bundle check || bundle install".into()),
            test: test.map(|test| format!("bundle exec {test}")),
            checks: lints.then(|| ("lint", "bundle exec rubocop".into())).into_iter().collect(),
            ..Detected::default()
        })
    }

    fn count(&self, output: &str) -> Vec<Tally> {
        vec![rspec(output).ranked(5), minitest(output).ranked(5)]
    }

    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"Gemfile(?:\.lock)? | [^/]+\.gemspec",
            package_managers: "bundler?",
            no_tests: "0 examples, 0 failures$|0 runs, 0 assertions",
            steers: r"\.rspec | Rakefile | [^/]+_spec\.rb",
            languages: &[RUBY],
            lock_files: r"Gemfile\.lock",
            path_dependencies: &[(r"(?:^|/)Gemfile$", r#"\bpath(?::|\s*=>)?\s*["']([^"']+)["']"#)],
            no_program: r"^bundler:\ command\ not\ found:\ (\S+)",
            no_package: r"cannot\ load\ such\ file\ --\ (\w\S*) | Could\ not\ find\ gem\ '([\w.-]+)
                | Could\ not\ find\ '?([\w.-]+).*\ (?:in\ locally\ installed|in\ any\ of\ the\ sources|among\ [0-9]+\ total)",
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            programs: &[("bundle", "bundle --version")],
            version_pins: ".ruby-version",
            toolchain_markers: "lib/ruby",
            roots: &[("RBENV_ROOT", Some("$HOME/.rbenv"))],
            system: "/var/lib/gems",
            // The toolchain's own folder for gems is read-only.
            located: &[("GEM_HOME", "{home}/.gem")],
            bins: ".gem/bin",
            mirror_variable_forms: &[("BUNDLE_MIRROR__", "")],
            before_sources: &["remote: "],
            passed_on: "RBENV_VERSION",
            ..Needs::default()
        }
    }
}

const RUBY: Language = Language {
    extensions: "rb",
    test: r#"^(?:def (test_\w+)|[xf]?(?:it|test) ["'](.*)["'])"#,
    skip: r"^(?:xit|xdescribe|xcontext|fit|fdescribe|skip|pending)(?:\s+[^=\s]|\(|\s*$)",
    has_inline_tests: false,
};

const LOAD_ALL: &str = r#"ruby -Ilib -Itest -Ispec -e 'Dir["./{test,spec}/**/{test_*,*_test,*_spec}.rb"].sort.each { |f| require f }'"#;

fn rspec(output: &str) -> Tally {
    let summary =
        pattern!(r"^([0-9]{1,9}) examples?, ([0-9]{1,9}) failures?(?:, ([0-9]{1,9}) pending)?(.*)");
    // Without the line or the place in the file, which move with every edit above.
    let failure = pattern!(r"^rspec '?(?:\./)?(.*?)(?::[0-9]+|\[[0-9:]+\])'? # (.*)");
    let mut tally = Tally::default();
    for line in output.lines() {
        if let Some(found) = summary.captures(line) {
            let [all, red, skipped] = [1, 2, 3]
                .map(|at| found.get(at).and_then(|it| it.as_str().parse().ok()).unwrap_or(0_usize));
            tally.green += all.saturating_sub(red + skipped);
            tally.red += red;
            tally.skipped += skipped;
            tally.is_broken |= found[4].contains("outside of examples");
        } else if let Some(found) = failure.captures(line) {
            tally.failed.push(format!("{} {}", &found[1], &found[2]));
        }
    }
    tally
}

fn minitest(output: &str) -> Tally {
    let summary = pattern!(
        r"(?m)^([0-9]{1,9}) (?:runs|tests), [0-9]+ assertions, ([0-9]{1,9}) failures, ([0-9]{1,9}) errors, ([0-9]{1,9}) skips$"
    );
    let failure =
        pattern!(r"(?m)^(?: +[0-9]+\) )?(?:Failure|Error):\n(.+?#.+?)(?: \[[^\[\n]*\])?:$");
    let mut tally = Tally::default();
    for found in summary.captures_iter(output) {
        let [all, failures, errors, skipped] =
            found.extract().1.map(|it| it.parse().unwrap_or(0_usize));
        tally.green += all.saturating_sub(failures + errors + skipped);
        tally.red += failures + errors;
        tally.skipped += skipped;
    }
    // A spec is numbered by its place, and the order of a run is random.
    let names = failure.captures_iter(output);
    tally
        .failed
        .extend(names.map(|it| pattern!("#test_[0-9]{4}_").replace(&it[1], "#").into_owned()));
    tally.failed.sort();
    tally
}

#[cfg(test)]
mod tests {
    use crate::ecosystems::testing::{check, detected, sample};

    #[test]
    fn the_gems_and_the_files_name_the_runner() {
        let test = |gems, file| {
            detected(&[("Gemfile", gems), (file, ""), ("Rakefile", "Rake::TestTask.new do")])[2]
                .clone()
        };
        assert_eq!(test("gem 'rspec'", "spec/a_spec.rb"), "bundle exec rspec");
        assert_eq!(test("gem 'rake'", "test/a_test.rb"), "bundle exec rake test");
        assert!(test("gem 'minitest'", "spec/a_spec.rb").starts_with("bundle exec ruby "));
        assert_eq!(test("gem 'jekyll'", "index.md"), "-");
    }

    #[test]
    fn tests_are_counted_and_failures_are_named() {
        let failed =
            ["leaks", "holds 1", "holds 2"].map(|it| format!("spec/kettle_spec.rb kettle {it}"));
        check(sample!("rspec.txt"), (2, 3, 1), &failed.each_ref().map(String::as_str));
        let failed = ["KettleTest#test_breaks", "KettleTest#test_leaks", "lid#fits well"];
        check(sample!("minitest.txt"), (1, 3, 1), &failed);
    }
}
