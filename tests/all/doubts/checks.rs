//! Named checks, what counts as red, and which failures are excused.

use std::fs;

use triumvir_testkit::Answer;

use super::{BREAK, assert_doubts, attempt, shop, told};
use crate::{
    ci::propose,
    world::{World, assert_has, is_implementer, obedient},
};

const MEND: &str = "echo 7 > price";

fn with_test(world: &World, test: &str) {
    world.write("triumvir.toml", format!("project.test = '{test}'\n")).commit("Test so");
}

fn with_old_failure() -> World {
    let world = shop();
    world.write("price", "8\n").commit("Break it");
    world
}

#[test]
fn a_named_check_holds_in_run_and_review() {
    let world = shop();
    world.configure("[checks.lint]\ncommand = '! grep TODO notes*'");
    let (report, server) = attempt(&world, &["echo TODO > notes"], 3);
    assert_has(report["blocked"]["says"].as_str().unwrap(), "The check `lint` fails");
    assert!(told(&server, "compliant").is_empty());

    world
        .plan(&["RUN: touch a"])
        .run("run plan.md --iter fine")
        .exits(0)
        .says("[1] lint: exit status 0");
    propose(&world, &[("notes", "TODO\n")]);
    world.run("review main..HEAD --offline").exits(3).says("The check `lint` fails");
}

#[test]
fn a_merge_must_pass_each_check_unless_the_base_fails_it_too() {
    for (on_main, status) in [("b", 3), ("c", 0)] {
        let world = shop();
        world.configure("checks.alone.command = '! { test -e a && test -e b || test -e c; }'");
        let _run = attempt(&world, &["touch a"], 0);
        world.write(on_main, "").commit("Go on");
        let said = if status == 0 { "Doubt: unchecked" } else { "the check `alone` fails" };
        world.run("merge plan").exits(status).says(said);
    }
}

#[test]
fn a_check_may_not_take_a_name_of_the_hosts() {
    for name in ["test", "canary", "plan-1", "'a b'"] {
        let world = World::new();
        world.configure(&format!("[checks.{name}]\ncommand = 'true'"));
        world.plan(&["A"]).run("run plan.md --offline").exits(2).says("config.toml:1");
    }
}

#[test]
fn a_plans_commands_are_checks_and_one_that_never_passes_is_a_doubt() {
    let world = shop();
    let _server = world.model(obedient);
    let plan = "## Validation Commands\n- `sh run-tests.sh`\n- `test -e a`\n- `no-such-tool`\n- `false`\n\n\
        ### Task 1: A\nRUN: touch a\n### Task 2: B\nRUN: rm a\n";
    world.write("plan.md", plan).run("plan plan.md").exits(0).says("plan-2  test -e a");
    world.run("run plan.md").exits(3).says("Task: 2").says("The check `plan-2` fails");
    world.write("plan.md", plan.replace("rm a", "touch b"));
    let report = world.run("resume plan --json").exits(0).json();
    assert_doubts(
        &report,
        &[("unchecked", "`plan-3` cannot run"), ("unchecked", "`plan-4` fails")],
    );
    assert!(!world.journal("plan").contains("plan-1"));
    world.run("replay plan").exits(0);
}

#[test]
fn what_the_output_counts_outweighs_the_exit_status() {
    for (command, says) in
        [(BREAK, "counts failures"), ("echo true > run-tests.sh", "no longer counts")]
    {
        let world = shop();
        with_test(&world, "sh run-tests.sh | cat");
        assert_has(attempt(&world, &[command], 3).0["blocked"]["says"].as_str().unwrap(), says);
    }
}

#[test]
fn no_green_test_is_a_doubt() {
    for (test, says) in [
        ("", "no test command"),
        ("echo 1..0", "no test passed"),
        ("echo 1..1; echo not ok 1 - a; false", "no test passed"),
    ] {
        let world = World::empty();
        world.git("init -q");
        with_test(&world, test);
        assert_doubts(&attempt(&world, &["touch a"], 0).0, &[("untested", says)]);
        propose(&world, &[("a", "")]);
        world
            .run("review main..HEAD --offline --format github")
            .exits(0)
            .says("::warning title=host%3A untested::");
        world.run("review main..HEAD --offline --strict").exits(3).says("FAILED");
    }
}

#[test]
fn a_suite_behind_an_old_failure_is_not_green() {
    let world = with_old_failure();
    with_test(&world, "sh run-tests.sh && test ! -e a");
    assert_doubts(&attempt(&world, &["touch a"], 0).0, &[("unchecked", "keeps the rest")]);
    let world = with_old_failure();
    with_test(&world, "cd . && sh run-tests.sh");
    assert_doubts(&attempt(&world, &["touch a"], 0).0, &[]);
}

#[test]
fn a_test_that_has_passed_is_never_excused_again() {
    let world = with_old_failure();
    let (report, _server) = attempt(&world, &["touch a", MEND, BREAK], 3);
    assert_eq!(report["blocked"]["task"], "3");
    assert_eq!(world.git("show iter/plan:price"), "7");
}

#[test]
fn merge_and_review_take_their_excuses_from_the_base_as_it_is_now() {
    for (change, status) in [("tax", 3), ("other", 0)] {
        let world = with_old_failure();
        world.write("tests/price.t", "test $(cat price) = 7 && test ! -e tax\n").commit("No tax");
        let _run = attempt(&world, &[&format!("touch {change}")], 0);
        world.write("price", "7\n").commit("Mend it");
        world.run("review main..iter/plan --offline").exits(status);
        world.run("merge plan").exits(status);
    }
    let world = shop();
    let _run = attempt(&world, &["touch a"], 0);
    world
        .write("price", "8\n")
        .commit("Break it")
        .run("merge plan")
        .exits(0)
        .says("1 green, 1 red");
}

/// A shop with a test that fails when its own runs, counted from 1, are among `failing`.
fn flaky(failing: &str) -> World {
    let world = shop();
    let runs = world.outside().join("runs");
    fs::create_dir(&runs).unwrap();
    world.configure(&format!("sandbox.write = [{runs:?}]"));
    let test = format!(
        "echo >> {0}/n; case $(wc -l < {0}/n) in {failing}) exit 1;; esac\n",
        runs.display()
    );
    world.write("tests/clock.t", test).commit("Add a flaky test");
    world
}

#[test]
fn a_flaky_test_is_named_and_costs_no_attempt() {
    for failing in ["1", "2", "3", "2|3|4"] {
        let (report, server) = attempt(&flaky(failing), &["touch a"], 0);
        assert_doubts(&report, &[("flaky", "tests/clock.t")]);
        assert_eq!(told(&server, "done").len(), 2, "the implementer and the tester");
    }
}

#[test]
fn a_suite_that_breaks_on_the_base_too_is_charged_to_nobody() {
    let world = flaky("2|3|4");
    with_test(&world, "sh tests/clock.t");
    let (report, server) = attempt(&world, &["touch a"], 3);
    assert_eq!(report["blocked"]["reason"], "infra");
    world.run("resume plan").exits(0);
    assert_eq!(told(&server, "done").len(), 2, "the implementer and the tester");
}

#[test]
fn a_task_that_passes_and_touches_no_test_costs_one_run() {
    let world = flaky("0");
    let _run = attempt(&world, &["touch a", "touch b", "touch c"], 0);
    // The planted failure takes this test's place.
    let runs = fs::read_to_string(world.outside().join("runs/n")).unwrap().len();
    assert_eq!(runs, 5, "the baseline, each task, and the clean checkout");
}

#[test]
fn a_fix_answers_for_its_own_files_tests_and_no_others() {
    let fix = "fix --red-test tests/price.tax.t --cause Tax --json";
    for (test, status, reason) in [
        ("test -e tax", 0, None),
        ("true", 3, Some("test-not-red")),
        ("false", 3, Some("review-loop-exhausted")),
    ] {
        let world = with_old_failure();
        let _server = world.model(|request| match request.turn() {
            0 if is_implementer(request) => Answer::bash("touch tax"),
            _ => obedient(request),
        });
        world.write("tests/price.tax.t", format!("{test} # as in tests/price.t\n"));
        assert_eq!(world.run(fix).exits(status).json()["blocked"]["reason"].as_str(), reason);
    }
}
