//! How many tests passed and which failed, as far as a runner's output says.

use std::collections::HashMap;

use super::runners;
use crate::{events::Counts, pattern::pattern};

/// What one runner reported.
#[derive(Default)]
pub(super) struct Tally {
    pub green: usize,
    pub red: usize,
    pub skipped: usize,
    pub failed: Vec<String>,
    /// Something failed that `red` does not count: a build, an import, a whole process.
    pub is_broken: bool,
    /// The runner says that it stopped early, so other tests may fail too.
    pub is_cut_short: bool,
}

/// Adds up every runner that `output` shows, or gives `None` if none of them counted a test.
pub(crate) fn count_tests(output: &str) -> Option<Counts> {
    let plain = pattern!(r"\x1b\[[0-9;?]*[A-Za-z]|\r|\x{feff}").replace_all(output, "");
    let counts = total(runners::ALL.iter().map(|runner| runner(&plain)));
    counts.or_else(|| found_none(&plain).then(Counts::default))
}

/// Whether a runner said that it had no tests to run, and nothing says otherwise.
fn found_none(output: &str) -> bool {
    let none = pattern!(
        r"(?m)^(?:test result: ok\. 0 passed; 0 failed|=* ?no tests ran in |Ran 0 tests in |1\.\.0\b|No test(?:s| files) found|ℹ tests 0$|.*\[no test files\]$)"
    );
    none.is_match(output) && !pattern!(r"(?mi)^(?:ok\s|fail|error)").is_match(output)
}

pub(super) fn total(tallies: impl IntoIterator<Item = Tally>) -> Option<Counts> {
    let mut counts = Counts::default();
    let mut is_broken = false;
    let mut uses = HashMap::new();
    for mut tally in tallies {
        // With more names than failures, some of them are not what they seem.
        if tally.is_cut_short || tally.failed.len() > tally.red {
            tally.failed.truncate(tally.red.saturating_sub(1));
        }
        is_broken |= tally.is_broken;
        counts.green += tally.green;
        counts.red += tally.red;
        counts.skipped += tally.skipped;
        for name in tally.failed {
            // One old failure must not excuse two tests of the same name.
            let nth = *uses.entry(name.clone()).and_modify(|nth| *nth += 1).or_insert(1);
            counts.failed.push(if nth == 1 { name } else { format!("{name} ({nth})") });
        }
    }
    let has_tests = counts.green + counts.red + counts.skipped > 0;
    counts.red += usize::from(is_broken);
    has_tests.then_some(counts)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::project::count_junit;

    /// What the real runners printed for small suites, less the stack traces.
    macro_rules! sample {
        ($name:literal) => {
            include_str!(concat!("samples/", $name))
        };
    }

    #[track_caller]
    fn check(output: &str, (green, red, skipped): (usize, usize, usize), failed: &[&str]) {
        let count = if output.starts_with('<') { count_junit } else { count_tests };
        let failed = failed.iter().map(|name| name.to_string()).collect();
        let expected = Some(Counts { green, red, skipped, failed });
        assert_eq!(count(output), expected);
        assert_eq!(count(&format!("\u{feff}{}", output.replace('\n', "\r\n"))), expected);
    }

    #[test]
    fn each_runner_is_counted_and_its_failures_are_named() {
        check(sample!("cargo.txt"), (2, 3, 1), &["tests::leaks", "spills", "src/lib.rs - boil"]);
        check(sample!("nextest.txt"), (2, 2, 1), &["kettle tests::leaks", "kettle::pour spills"]);
        let sizes = [
            "test_kettle.py::Kettle::test_sizes (n=1)",
            "test_kettle.py::Kettle::test_sizes (n=2)",
        ];
        let [breaks, leaks] =
            ["test_kettle.py::Kettle::test_breaks", "test_kettle.py::Kettle::test_leaks"];
        let failed =
            [breaks, leaks, sizes[0], sizes[1], "test_p.py::test_p[x - y]", "test_p.py::test_f"];
        check(sample!("pytest.txt"), (3, 6, 2), &failed);
        let failed = ["breaks", "leaks", "sizes (n=1)", "sizes (n=2)"];
        let failed = failed.map(|name| format!("test_kettle.Kettle.test_{name}"));
        check(sample!("unittest.txt"), (1, 4, 2), &failed.each_ref().map(String::as_str));
        check(sample!("jest.txt"), (2, 1, 2), &["k.test.js › kettle › leaks"]);
        check(sample!("vitest.txt"), (2, 1, 2), &["k.test.js > kettle > leaks"]);
        check(sample!("go.txt"), (3, 2, 1), &["kettle/a.TestLeaks", "kettle/a.TestLeaks/lid"]);
        check(sample!("tap.txt"), (1, 3, 2), &["kettle > leaks", "parent > child", "parent"]);
        check(sample!("spec.txt"), (1, 1, 1), &["leaks"]);
        check("1..3\nok 1 - a\nnot ok 2 - b\nok 3 # skip slow\n", (1, 1, 1), &["b"]);
    }

    #[test]
    fn a_build_or_load_error_is_a_failure_without_a_name() {
        for (output, error) in [
            (sample!("cargo.txt"), "error: could not compile `kettle` (test \"a\")"),
            (sample!("cargo.txt"), "running 1 test"),
            (sample!("cargo.txt"), "error: test failed, to rerun pass `--test custom`"),
            (
                sample!("pytest.txt"),
                "=== short test summary info ===\nERROR a.py - E: a::b\n1 error in 0.1s",
            ),
            (sample!("jest.txt"), "FAIL ./b.test.js\n  ● Test suite failed to run"),
            (sample!("vitest.txt"), "     Errors  1 error"),
            (sample!("go.txt"), "FAIL\tkettle/c [build failed]"),
            (
                sample!("go.txt"),
                "=== RUN   TestX\n--- FAIL: TestX (0.00s)\npanic: x\nFAIL\tc\t0.1s",
            ),
            (sample!("tap.txt"), "Bail out! no database"),
            ("1..2\nnot ok 1 - a\n", ""),
            (
                "ERROR: a (unittest.loader._FailedTest.a)\nRan 1 test in 0.0s\n\nFAILED (errors=1)",
                "",
            ),
            ("1..1\nnot ok 1 - /a.mjs\n  ---\n  exitCode: 1\n  ...", ""),
            ("Summary [ 1s] 1/4 tests run: 0 passed, 1 failed\n  FAIL [ 1s] a b", ""),
        ] {
            let counts = count_tests(&format!("{output}\n{error}\n")).unwrap();
            assert!(counts.failed.len() < counts.red, "{error} {counts:?}");
        }
    }

    #[test]
    fn no_count_is_invented() {
        for output in [
            "",
            "3 passed\nok 1\nall tests fine",
            "error: could not compile `kettle` (lib)",
            "--- FAIL: TestA (0.00s)\nFAIL\tkettle/a\t0.1s\nok  \tkettle/b\t0.1s",
        ] {
            assert_eq!(count_tests(output), None, "{output}");
        }
        check("no tests ran in 0.01s", (0, 0, 0), &[]);
        assert_eq!(count_junit("<testsuite><testcase name='cut'/>"), None);
    }

    #[test]
    fn tests_of_one_name_stay_distinct() {
        check("1..2\nnot ok 1 - a\nnot ok 2 - a", (0, 2, 0), &["a", "a (2)"]);
    }

    #[test]
    fn junit_is_counted_by_its_cases() {
        let xml = "<testsuites><testsuite name='s'><testcase classname='k' name='a'/>\n\
            <testcase classname='k' name='b &gt; c'><failure/><failure/></testcase>\n\
            <testcase name='d'><skipped/></testcase></testsuite></testsuites>";
        check(xml, (1, 1, 1), &["k b > c"]);
        check(
            &xml.replace("<failure/><failure/>", "<error message='collection failure'/>"),
            (1, 1, 1),
            &[],
        );
        check(&xml.replace("name='s'", "errors='2'"), (1, 2, 1), &["k b > c"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn shuffled_output_never_has_more_names_than_failures(
            lines in prop::collection::vec(prop::sample::select(
                [sample!("cargo.txt"), sample!("nextest.txt"), sample!("pytest.txt"),
                 sample!("unittest.txt"), sample!("jest.txt"), sample!("vitest.txt"),
                 sample!("go.txt"), sample!("tap.txt"), sample!("spec.txt")]
                    .iter().flat_map(|sample| sample.lines()).collect::<Vec<_>>()), 0..80)
        ) {
            let counts = count_tests(&lines.join("\n")).unwrap_or_default();
            prop_assert!(counts.failed.len() <= counts.red);
        }
    }
}
