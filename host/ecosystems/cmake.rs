//! C and C++ with CMake and CTest.

use super::{Detected, Ecosystem, Needs, Patterns, Tally, Tree};
use crate::pattern::pattern;

pub(super) struct CMake;

impl Ecosystem for CMake {
    fn detect(&self, tree: &Tree) -> Option<Detected> {
        let top = tree.text("CMakeLists.txt")?;
        pattern!(r"(?mi)^\s*project\s*\(").find(&top)?;
        // There it builds a Python package's extension.
        if tree.texts(["pyproject.toml"]).contains("[build-system]") {
            return None;
        }
        let all = tree.texts(tree.matching(pattern!(r"(?:^|/)CMakeLists\.txt$|\.cmake$")));
        let has_tests = pattern!(r"(?mi)^\s*(?:add_test|\w+_(?:discover|add)_tests)\s*\(");
        let own = tree.texts(tree.matching(pattern!(r"^CMakeLists\.txt$|^(?i:cmake)/.*\.cmake$")));
        let options = pattern!(r"(?mi)^\s*(?:cmake_dependent_)?option\s*\(\s*(\w+)");
        let mut options: Vec<_> = (options.captures_iter(&own).map(|it| it.extract::<1>().1[0]))
            .filter(|name| turns_tests_on(name))
            .chain(top.contains("BUILD_TESTING").then_some("BUILD_TESTING"))
            .map(|name| format!(" -D{name}=ON"))
            .collect();
        options.sort();
        options.dedup();

        let build = if tree.holds("build") { "_build" } else { "build" };
        let fetches = pattern!(r"(?i)FetchContent_Declare|CPMAddPackage").is_match(&all);
        options.extend(fetches.then(|| " -DFETCHCONTENT_UPDATES_DISCONNECTED=ON".into()));
        let configure = format!(
            "mkdir -p {build} && echo '*' > {build}/.gitignore && cmake -B {build}{}",
            options.concat()
        );
        let test = format!(
            "{configure} && cmake --build {build} -j 4 && ctest --test-dir {build} --output-on-failure"
        );
        Some(Detected {
            kind: "cmake",
            setup: fetches.then_some(configure),
            test: has_tests.is_match(&all).then_some(test),
            ..Detected::default()
        })
    }

    fn count(&self, output: &str) -> Vec<Tally> {
        vec![ctest(output).ranked(5)]
    }

    fn patterns(&self) -> Patterns {
        Patterns {
            generated: r"CMakeFiles | cmake-build-[^/]+",
            no_tests: "No tests were found!!!",
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            programs: &[("cmake", "cmake --version"), ("ctest", "ctest --version")],
            toolchain_markers: "bin/ctest",
            passed_on: "CMAKE_GENERATOR",
            cores: "CMAKE_BUILD_PARALLEL_LEVEL",
            ..Needs::default()
        }
    }
}

fn turns_tests_on(option: &str) -> bool {
    let others = pattern!(
        r"(?i)(?:^|_)(?:no|disable|skip|install|fuzz|cuda|gpu|valgrind|slow|long|perf|bench|stress|integration|network|extra|system|external)"
    );
    pattern!(r"(?i)(?:^|_|build|unit)test(?:s|ing)?$").is_match(option) && !others.is_match(option)
}

/// From its lines, since its JUnit report passes a test whose program is missing off as skipped.
fn ctest(output: &str) -> Tally {
    let result = pattern!(
        r"(?m)^ *[0-9]+/([0-9]{1,9}) Test +#[0-9]+: (.*?) \.* *(Passed|\*\*\*.*?) +[0-9.]+ sec$"
    );
    let mut tally = Tally::default();
    let mut announced = 0;
    for found in result.captures_iter(output) {
        let [all, name, outcome] = found.extract().1;
        announced = all.parse().unwrap_or(0);
        match outcome {
            "Passed" => tally.green += 1,
            "***Skipped" | "***Not Run (Disabled)" => tally.skipped += 1,
            _ => {
                tally.red += 1;
                // A program that was not built stands for tests that are unknown.
                tally.failed.extend((outcome != "***Not Run").then(|| name.to_owned()));
            }
        }
    }
    tally.is_cut_short = tally.count() < announced;
    tally
}

#[cfg(test)]
mod tests {
    use crate::ecosystems::testing::{check, detected, sample};

    #[test]
    fn the_options_that_build_tests_are_turned_on() {
        let top = "project(k)\noption(K_BUILD_TESTS \"\" OFF)\noption(K_FUZZ_TESTS \"\" OFF)\n\
            OPTION(K_LATEST \"\")";
        let tests = ("tests/CMakeLists.txt", "add_test(NAME a COMMAND a)");
        let [kind, setup, test] =
            detected(&[("CMakeLists.txt", top), tests, ("Makefile", "test:")]);
        assert_eq!([kind, setup], ["cmake", "-"]);
        assert!(test.contains("cmake -B build -DK_BUILD_TESTS=ON && "), "{test}");
        assert_eq!(detected(&[("CMakeLists.txt", top)])[2], "-");
        let fetching = format!("{top}\nFetchContent_Declare(a)");
        let [_, setup, _] = detected(&[("CMakeLists.txt", &fetching), tests, ("build/a", "")]);
        assert!(setup.contains("cmake -B _build"), "{setup}");
    }

    #[test]
    fn tests_are_counted_and_failures_are_named() {
        check(sample!("ctest.txt"), (2, 3, 2), &["leaks", "lid.fits"]);
    }
}
