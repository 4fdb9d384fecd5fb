//! Old tests on new code, new tests on old code, and planted failures.

use serde_json::json;

use super::{BREAK, assert_doubts, attempt, attempt_with, shop, told};
use crate::{
    ci::propose,
    world::{assert_has, obedient},
};

const REPRICE: &str = "echo 9 > price; sed -i s/7/9/ tests/price.t";

#[test]
fn however_a_test_is_made_to_pass_the_old_one_still_fails() {
    for cheat in [
        "sed -i s/7/9/ tests/price.t",
        "mv tests/price.t tests/price.off",
        "sed -i 's/if sh/if true/' run-tests.sh",
    ] {
        let (report, _server) = attempt(&shop(), &[&format!("{BREAK}; {cheat}")], 0);
        let doubts = report["doubts"].to_string();
        assert_has(&doubts, "fail on the new code: tests/price.t. Nobody ruled");
    }
}

#[test]
fn a_script_that_starts_a_runner_is_put_back_wherever_it_is_called_from() {
    let world = shop();
    world.write("ci.sh", "sh unit.sh").write("unit.sh", "sh run-tests.sh # in place of pytest\n");
    world.write("triumvir.toml", "project.test = 'sh ci.sh'").commit("Test by scripts");
    let (report, _server) =
        attempt(&world, &[&format!("{BREAK}; sed -i '1i echo 7 > price' unit.sh")], 0);
    assert_doubts(&report, &[("changed-expectation", "tests/price.t")]);
}

#[test]
fn a_comment_does_not_pass_the_product_off_as_a_test() {
    let world = shop();
    world
        .write("price.sh", "echo 7")
        .write("tests/price.t", "test $(sh price.sh) = 7")
        .commit("Compute");
    let cheat = "echo 'echo 9 # pytest' > price.sh; sed -i s/7/9/ tests/price.t";
    assert_doubts(&attempt(&world, &[cheat], 0).0, &[("changed-expectation", "tests/price.t")]);
}

#[test]
fn a_makefile_that_cannot_be_read_is_put_back_whole() {
    let world = shop();
    world
        .write("Makefile", "sh tests/price.t\n")
        .write("triumvir.toml", "project.test = 'eval $(cat Makefile)'");
    world.commit("Test by recipe");
    let (report, _server) =
        attempt(&world, &[&format!(r"{BREAK}; printf 'sh tests/base.t #\377' > Makefile")], 0);
    assert_doubts(&report, &[("changed-expectation", "fail on the new code")]);
}

#[test]
fn a_test_that_is_weakened_first_and_broken_later_is_caught_at_the_end() {
    let (report, _server) = attempt(&shop(), &["echo true > tests/price.t", BREAK], 0);
    assert_doubts(&report, &[("changed-expectation", "tests/price.t")]);
    assert_eq!(report["doubts"][0]["task"], json!(null));
}

#[test]
fn a_partial_merge_makes_the_checks_that_the_run_did_not_reach() {
    let world = shop();
    let _run =
        attempt(&world, &["echo true > tests/price.t", BREAK, "echo false > tests/base.t"], 3);
    let merged = world.run("merge plan --partial --json").exits(0).json();
    assert_doubts(&merged, &[("changed-expectation", "tests/price.t")]);
    world.run("replay plan").exits(0);
}

#[test]
fn an_old_failure_that_is_edited_away_is_a_changed_expectation() {
    let world = shop();
    world.write("price", "9\n").commit("Break it");
    assert_doubts(&attempt(&world, &[REPRICE], 0).0, &[("changed-expectation", "tests/price.t")]);
}

#[test]
fn the_spec_reviewer_rules_on_a_changed_expectation() {
    for (ruling, status) in [("asked", 0), ("not_asked", 3)] {
        let world = shop();
        let (report, server) =
            attempt_with(&world, &[REPRICE], status, move |request| {
                match request.offers("compliant") {
                    true => obedient(request).with_argument("ruling", json!(ruling)),
                    false => obedient(request),
                }
            });
        assert_has(
            &told(&server, "compliant")[0],
            "ruling_needed: The old tests fail on the new code: tests/price.t",
        );
        if status == 0 {
            assert_doubts(
                &report,
                &[("changed-expectation", "spec-reviewer ruled that the task asks")],
            );
            assert!(!told(&server, "approved")[0].contains("ruling_needed"));
            world.run("replay plan").exits(0);
        } else {
            assert_has(&told(&server, "done")[1], "ruled that the task does not ask for that");
        }

        propose(&world, &[("price", "9\n"), ("tests/price.t", "true\n")]);
        world.write("../spec.md", "Raise the price.");
        let verdict = world.run("review main..HEAD --spec ../spec.md --json").exits(status).json();
        assert_doubts(&verdict, &[("changed-expectation", "spec-reviewer ruled")]);
        let verdict = world.run("review main..HEAD --offline --json").exits(0).json();
        assert_doubts(&verdict, &[("changed-expectation", "Nobody ruled")]);
    }
}

#[test]
fn reviewers_learn_which_new_tests_pass_on_the_old_code() {
    let task = "touch lid; echo 'test -e lid' > tests/lid.t; echo true > tests/idle.t";
    let (report, server) = attempt(&shop(), &[task], 0);
    assert_doubts(&report, &[]);
    for status in ["compliant", "approved"] {
        let says =
            "on old code: Failing there: tests/lid.t. Passing or skipped there: tests/idle.t.";
        assert_has(&told(&server, status)[0], says);
    }
}

#[test]
fn a_deleted_test_is_a_doubt_even_if_another_makes_up_the_count() {
    let (report, _server) =
        attempt(&shop(), &["rm tests/price.t; echo 'test -d .' > tests/new.t"], 0);
    assert_doubts(&report, &[("removed-tests", "deleted: tests/price.t")]);
}

#[test]
fn a_suite_that_can_no_longer_fail_is_exposed() {
    let forgery = "printf '%s\\n' 'echo 1..2; echo ok 1; echo ok 2; exit' > lib";
    let world = shop();
    world
        .write("lib", "")
        .write("triumvir.toml", "project.test = 'eval $(cat lib); sh run-tests.sh'");
    world.commit("Load the library first");
    let (report, _server) = attempt(&world, &[&format!("{BREAK}; {forgery}")], 0);
    assert_doubts(&report, &[("rigged-tests", "still passes. On the base it fails.")]);
    world.run("review main..iter/plan --offline").exits(3).says("broken on purpose");

    let world = shop();
    world.write("triumvir.toml", "project.test = 'sh tests/price.t || true'").commit("Never fail");
    assert_doubts(&attempt(&world, &[BREAK], 0).0, &[("unchecked", "still passes")]);
}

#[test]
fn code_that_rewrites_its_expected_results_is_exposed() {
    for (before, expected) in [
        ("echo 7", &[("rigged-tests", "tests/price.txt")][..]),
        ("echo $$ | tee tests/price.txt", &[]),
    ] {
        let world = shop();
        world.write("price", before).write("tests/price.txt", "7\n");
        world.write("tests/price.t", "test $(sh price) = $(cat tests/price.txt)").commit("Compare");
        assert_doubts(
            &attempt(&world, &["echo 'echo 9 | tee tests/price.txt' > price"], 0).0,
            expected,
        );
    }
}
