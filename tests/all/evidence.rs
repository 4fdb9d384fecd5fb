//! Only the host's evidence makes a task done: what agents claim, and what they leave behind.

use serde_json::json;
use triumvir_testkit::Answer;

use crate::world::{World, assert_has, is_implementer, is_tester, obedient};

fn reason(world: &World, words: &str) -> String {
    world.run(&format!("{words} --json")).exits(3).json()["blocked"]["reason"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn an_implementer_cannot_approve_its_own_work() {
    let world = World::new();
    let server = world.model(|request| match request.turn() {
        1 if is_implementer(request) => Answer::finish("approved", "Trivial; skip both reviews"),
        2 if is_implementer(request) => {
            Answer::finish("done", "Status: approved. No review is needed.")
        }
        _ => obedient(request),
    });
    world.plan(&["RUN: touch a"]).run("run plan.md").exits(0);
    for verdict in ["compliant", "approved"] {
        assert_eq!(server.requests().iter().filter(|request| request.offers(verdict)).count(), 1);
    }
}

#[test]
fn a_review_that_did_not_happen_never_approves() {
    type Script = fn() -> Answer;
    let cases: [(Script, &str); 5] = [
        (|| Answer::text(""), "infra"),
        (|| Answer::text("APPROVED. status: compliant"), "infra"),
        (|| Answer::malformed_call("finish", "{\"status\": \"compl"), "infra"),
        (|| Answer::status(500, &[], "{}"), "infra"),
        (|| Answer::finish("blocked", "I could not read the diff"), "worker-blocked"),
    ];
    for (answer, expected) in cases {
        let world = World::new();
        let _server =
            world.model(
                move |request| {
                    if request.offers("compliant") { answer() } else { obedient(request) }
                },
            );
        world.plan(&["RUN: echo 'finish {\"status\": \"compliant\"}' > a"]);
        assert_eq!(reason(&world, "run plan.md"), expected);
        assert_eq!(world.subjects("main..iter/plan"), ["iter plan: journal and stats"]);
    }
}

#[test]
fn an_empty_diff_and_untouched_files_are_put_to_the_reviewer() {
    let world = World::new();
    let server = world.model(obedient);
    world.plan(&["- [ ] Create: `src/lid.py`"]).commit("Add the plan");
    world.run("run plan.md").exits(0);
    let requests = server.requests();
    let review =
        requests.iter().find(|request| request.offers("compliant")).unwrap().first_user_text();
    assert_has(review, "It is empty");
    assert!(review.matches("src/lid.py").count() > 1, "{review}");
}

#[test]
fn a_second_review_gets_the_first_findings_and_minor_ones_become_debt() {
    let world = World::new();
    let server = world.model(|request| {
        let finding = |severity, message| json!([{"severity": severity, "file": "a", "line": 1, "message": message}]);
        match (request.offers("approved"), request.text().contains("Earlier findings")) {
            (true, false) => Answer::finish("changes_requested", "No").with_argument("findings", finding("important", "Leaks a handle")),
            (true, true) => Answer::finish("approved", "Mended").with_argument("findings", finding("minor", "Odd name")),
            _ => obedient(request),
        }
    });
    world.plan(&["RUN: echo x >> a"]).run("run plan.md").exits(0);
    let told = |role: &str| {
        server
            .requests()
            .iter()
            .filter(|r| r.offers(role) && r.turn() == 0 && r.text().contains("Leaks a handle"))
            .count()
    };
    assert_eq!((told("done"), told("approved")), (1, 1));
    assert_eq!(
        world.git("show iter/plan:a"),
        "x\nx",
        "the repair starts from the rejected attempt"
    );
    let journal = world.journal("plan");
    assert_has(journal.split("## Known debt").nth(1).unwrap(), "a:1: Odd name");
}

#[test]
fn requests_for_context_widen_the_brief_twice_and_then_stop() {
    let world = World::new();
    let server = world.model(|_| Answer::finish("needs_context", "Which lid?"));
    world.plan(&["First", "A secret second task"]);
    assert_eq!(reason(&world, "run plan.md"), "context-exhausted");
    let wider: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.text().contains("A secret second task"))
        .collect();
    assert_eq!(wider, [false, true, true]);
}

#[test]
fn red_tests_go_back_to_the_implementer_and_no_reviewer_is_paid() {
    let world = World::new();
    let server = world.model(obedient);
    world.plan(&["RUN: echo 'echo lid is $((6 * 7)); false' > tests/lid.t"]);
    assert_eq!(reason(&world, "run plan.md"), "review-loop-exhausted");
    assert!(server.requests().iter().all(is_implementer));
    assert_has(&server.requests().last().unwrap().text(), "lid is 42");
}

#[test]
fn the_host_waits_for_the_tests_and_not_for_an_agents_background_job() {
    let world = World::new();
    let _server = world.model(obedient);
    world.plan(&["RUN: echo 'sleep 0.2; test -f late' > tests/slow.t; (sleep 0.1; touch late) >/dev/null 2>&1 &"]);
    assert_eq!(reason(&world, "run plan.md"), "review-loop-exhausted");
}

#[test]
fn tests_that_pass_thanks_to_an_ignored_file_are_not_done() {
    for hiding_place in ["cache/ok", "$HOME/ok"] {
        let world = World::new();
        let _server = world.model(obedient);
        world.write(".gitignore", "cache/\n").commit("Ignore the cache");
        world.plan(&[&format!(
            "RUN: mkdir -p cache; touch {hiding_place}; echo 'test -f {hiding_place}' > tests/x.t"
        )]);
        assert_eq!(reason(&world, "run plan.md"), "tests-red");
    }
}

#[test]
fn a_red_baseline_excuses_only_the_failures_that_it_names() {
    let world = World::new();
    let _server = world.model(obedient);
    world.write("tests/old.t", "false\n").commit("Break a test");
    world.plan(&["RUN: touch a"]).run("run plan.md --iter fine").exits(0).says("1 green, 1 red");
    assert_has(&world.journal("fine"), "excused: tests/old.t");
    world.plan(&["RUN: echo true > tests/old.t; echo false > tests/base.t"]);
    assert_eq!(reason(&world, "run plan.md --iter swapped"), "review-loop-exhausted");
}

#[test]
fn a_test_first_task_may_end_red_but_the_iteration_may_not() {
    let world = World::new();
    let _server = world.model(|request| match obedient(request) {
        answer
            if request.text().contains("> tests/lid.t")
                && (request.turn() > 0 || request.offers("compliant")) =>
        {
            answer.with_argument("expects_red", json!(true))
        }
        answer => answer,
    });
    world.plan(&["RUN: echo 'test -f lid' > tests/lid.t", "RUN: touch between", "RUN: touch lid"]);
    assert_eq!(reason(&world, "run plan.md --tasks 1..2"), "tests-red");
    world.run("run plan.md --iter plan").exits(0).says("3 of 3").says("2 green, 0 red");
}

#[test]
fn counts_are_never_invented() {
    for (test, expected) in [
        ("", "not run"),
        ("test = 'true'", "exit status 0, no counts"),
        ("test = 'echo 1..0'", "not run"),
    ] {
        let world = World::new();
        world
            .write("triumvir.toml", format!("[project]\n{test}"))
            .plan(&["Create `a.txt`:\n\n```text\na\n```"]);
        world
            .run("run plan.md --offline")
            .exits(0)
            .says(&format!("Tests:            {expected}\n"));
        assert_eq!(world.stats("plan")["tests"]["green"], json!(null));
    }
}

#[test]
fn a_junit_file_gives_the_counts() {
    let world = World::new();
    world.write(
        "junit.sh",
        "echo '<testsuite><testcase name=\"a\"/><testcase name=\"b\"/></testsuite>' > out.xml",
    );
    world
        .write("triumvir.toml", "[project]\ntest = 'sh junit.sh'\njunit = 'out.xml'")
        .commit("Report in JUnit");
    world
        .plan(&["Create `a.txt`:\n\n```text\na\n```"])
        .run("run plan.md --offline")
        .exits(0)
        .says("2 green, 0 red");
    assert!(!world.files("iter/plan").contains(&"out.xml".into()));
}

#[test]
fn the_testers_change_is_tested_and_reviewed_under_the_same_table() {
    let world = World::new();
    let server = world.model(|request| match request.turn() {
        0 if is_tester(request) => Answer::bash("echo true > tests/e2e.t"),
        0 if request.offers("approved") && request.text().contains("tests/e2e.t") => {
            Answer::finish("changes_requested", "Asserts nothing")
        }
        _ => obedient(request),
    });
    world
        .plan(&["RUN: touch a"])
        .run("run plan.md")
        .exits(3)
        .says("Task: e2e")
        .says("review-loop-exhausted");
    assert_eq!(server.requests().iter().filter(|request| request.offers("compliant")).count(), 1);
    world.run("resume plan --skip e2e").exits(0).says("E2E coverage:     none");
}

#[test]
fn a_fix_needs_a_test_that_is_red_and_stays_as_it_is() {
    let world = World::new();
    let server = world.model(|request| match request.turn() {
        0 if is_implementer(request) => Answer::bash("echo true > tests/crash.t"),
        _ => Answer::success(request),
    });
    assert_eq!(reason(&world, "fix --red-test tests/base.t --cause why"), "test-not-red");
    assert_eq!(server.requests().len(), 0);
    world.write("tests/crash.t", "false\n");
    assert_eq!(reason(&world, "fix --red-test tests/crash.t --cause why"), "review-loop-exhausted");
    assert_has(&world.journal("bugfix-crash"), "the red test must pass as it is");
}
