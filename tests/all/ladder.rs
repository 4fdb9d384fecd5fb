//! The main job, from a plan to a branch with its records: one task, several, mini mode and stops.

use triumvir_testkit::{Answer, Api, ModelServer};

use crate::world::{World, assert_has, is_implementer, is_tester, obedient};

#[test]
fn an_agent_answers_a_dispatch_without_a_branch() {
    let world = World::new();
    let reply = world.run("dispatch echo --task 'Hello there' --json").exits(0).json();
    assert_eq!((&reply["status"], &reply["summary"]), (&"done".into(), &"Hello there".into()));
    assert_eq!(world.git("for-each-ref --format=%(refname)"), "refs/heads/main");
}

#[test]
fn one_task_gives_a_branch_its_records_and_the_fixed_report() {
    for api in [Api::Anthropic, Api::Openai, Api::OpenaiResponses] {
        let (world, server) = (World::new(), ModelServer::start(obedient));
        world.configure(&server.config("default", api)).plan(&["RUN: echo true > tests/new.t"]);
        let main = world.git("rev-parse main");
        let report = world.run("run plan.md --iter one").exits(0).out;

        let labels: Vec<_> = report
            .lines()
            .filter_map(|line| line.split_once(':'))
            .map(|(label, _)| label)
            .collect();
        let subject = "                  - iter one.1";
        let expected = [
            "Status",
            "Iter",
            "Branch",
            "Tasks completed",
            subject,
            "Journal file",
            "Stats",
            "Commits",
            "Tests",
            "E2E coverage",
        ];
        assert_eq!(labels, expected);
        assert_has(&report, "Tests:            2 green, 0 red");
        assert_eq!(world.git("rev-parse main"), main);
        assert_eq!(
            world.subjects("main..iter/one"),
            ["iter one.1: Step 1", "iter one: journal and stats"]
        );
        assert_has(&world.journal("one"), "**Status:** DONE\n**Tasks completed:** 1 of 1");
        let billed: u64 = server.billed().iter().map(|usage| usage.total()).sum();
        let counted = world.stats("one")["total"]["tokens"]
            .as_object()
            .unwrap()
            .values()
            .filter_map(|count| count.as_u64())
            .sum::<u64>();
        assert_eq!(counted, billed);
    }
}

#[test]
fn three_tasks_get_one_commit_and_both_verdicts_each_and_the_tester_runs_once() {
    let world = World::new();
    let server = world.model(|request| match request.turn() {
        0 if is_tester(request) => Answer::bash("echo 'test -f c' > tests/e2e.t"),
        _ => obedient(request),
    });
    world.plan(&["RUN: touch a", "RUN: cp a b", "RUN: cp b c"]);
    let report = world.run("run plan.md --json").exits(0).json();
    assert_eq!(
        report["subjects"],
        serde_json::json!(["iter plan.1: Step 1", "iter plan.2: Step 2", "iter plan.3: Step 3"])
    );
    assert_eq!(report["e2e"], serde_json::json!(["tests/e2e.t"]));
    assert_eq!(
        server
            .requests()
            .iter()
            .filter(|request| is_tester(request) && request.turn() == 0)
            .count(),
        1
    );

    let commits = world.git("rev-list --reverse main..iter/plan");
    for (task, commit) in
        world.stats("plan")["tasks"].as_array().unwrap().iter().zip(commits.lines())
    {
        let verdicts = serde_json::json!([
            {"agent": "spec-reviewer", "status": "compliant", "commit": commit},
            {"agent": "quality-reviewer", "status": "approved", "commit": commit},
        ]);
        assert_eq!(task["reviews"], verdicts);
    }
}

#[test]
fn mini_mode_sees_the_test_red_and_then_green() {
    let world = World::new();
    let _server = world.model(|request| match request.turn() {
        0 if is_implementer(request) => Answer::bash("touch fixed"),
        _ => Answer::success(request),
    });
    world.write("tests/crash.t", "test -f fixed\n");
    let ran = world.run("fix --red-test tests/crash.t --cause 'The file is missing' --json");
    let report = ran.exits(0).says("baseline: 1 green, 1 red").json();
    assert_eq!(
        (&report["branch"], &report["tests"]["green"]),
        (&"iter/bugfix-crash".into(), &2.into())
    );
    assert_eq!(world.stats("bugfix-crash")["tasks_total"], 1);
    world.run("merge bugfix-crash").exits(0);
    assert_eq!(world.git("status --porcelain"), "");
}

#[test]
fn the_third_rejection_stops_with_earlier_tasks_and_the_attempt_kept() {
    let world = World::new();
    let server = world.model(|request| {
        match request.offers("compliant") && request.text().contains("touch b") {
            true => Answer::finish("non_compliant", "It is wrong"),
            false => obedient(request),
        }
    });
    world.plan(&["RUN: touch a", "RUN: touch b"]);
    let report = world.run("run plan.md --json").exits(3).json();
    assert_eq!(
        (&report["status"], &report["blocked"]["reason"]),
        (&"BLOCKED".into(), &"review-loop-exhausted".into())
    );
    assert_eq!(
        server
            .requests()
            .iter()
            .filter(|request| is_implementer(request) && request.turn() == 0)
            .count(),
        1 + 3
    );

    let (journal, files) = (world.journal("plan"), world.files("iter/plan"));
    assert_has(&journal, "**Status:** PARTIAL");
    assert!(files.contains(&"a".into()) && !files.contains(&"b".into()), "{files:?}");
    let kept =
        journal.split_once("The last attempt is kept at ").unwrap().1.lines().next().unwrap();
    assert!(world.files(kept).contains(&"b".into()));
}

#[test]
fn an_impossible_task_blocks_at_once_and_an_answer_continues_it() {
    let world = World::new();
    let server = world.model(|request| {
        match is_implementer(request) && !request.text().contains("Use blue") {
            true => Answer::finish("blocked", "Which colour?"),
            false => obedient(request),
        }
    });
    world.plan(&["RUN: touch a"]);
    world
        .run("run plan.md")
        .exits(3)
        .says("Reason: worker-blocked")
        .says("Worker says: Which colour?");
    assert_eq!(server.requests().len(), 1);
    assert_eq!(world.stats("plan")["outcome"], "BLOCKED");

    world.run("resume plan --answer 'Use blue'").exits(0);
    assert_has(&world.journal("plan"), "The caller answered on task 1: Use blue");
}

#[test]
fn the_demo_needs_no_key_and_no_identity() {
    let world = World::empty();
    std::fs::remove_file(world.home.join(".gitconfig")).unwrap();
    world.run("demo .").exits(0).says("3 of 3").says("5 green, 0 red").says("rules only");
    assert_eq!(
        world.git("diff --shortstat main iter/demo -- plan.md"),
        " 1 file changed, 5 insertions(+), 5 deletions(-)"
    );
}
