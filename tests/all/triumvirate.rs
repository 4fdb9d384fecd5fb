//! The Builder, the Warden and the Judge in plans and workflows.

mod repairs;

use serde_json::{Value, json};
use triumvir_testkit::{Answer, Request};

use crate::world::{World, assert_has, obedient};

fn is(role: &str, request: &Request) -> bool {
    request.text().contains(&format!("You are the {role}"))
}

fn dispatched(world: &World, iter: &str) -> Vec<String> {
    let events = world.events(iter).into_iter().filter(|event| event["event"] == "dispatched");
    events.map(|event| event["agent"]["name"].as_str().unwrap().into()).collect()
}

fn finding(status: &str, severity: u8, kind: &str) -> Answer {
    let findings = json!([{"severity": severity, "kind": kind, "message": "The lid is loose"}]);
    Answer::finish(status, "Looked").with_argument("findings", findings)
}

/// Each task is its id, agent and text, and needs the one before it.
fn workflow(world: &World, tasks: &[(&str, &str, &str)]) {
    let mut text = String::new();
    for (at, (id, agent, task)) in tasks.iter().enumerate() {
        let needs = Vec::from_iter(tasks[..at].last().map(|task| task.0));
        text += &format!(
            "[[task]]\nid = {id:?}\nagent = {agent:?}\ntext = {task:?}\nneeds = {needs:?}\n"
        );
    }
    world.write("w.toml", text);
}

#[test]
fn in_a_plan_an_ordinary_finding_enrols_none_of_the_three() {
    let world = World::new();
    let _server = world.model(|request| match request.offers("approved") {
        true => finding("approved", 84, "warning"),
        false => obedient(request),
    });
    world.plan(&["RUN: touch a"]).run("run plan.md").exits(0);
    let stats = world.stats("plan");
    assert_eq!(stats["agents"].as_object().unwrap().len(), 4);
    assert_eq!((&stats["cases"], &stats["registers"]["manifold_reg"]), (&json!([]), &json!(1)));
}

#[test]
fn tampering_reaches_the_judge_and_the_builder_whose_repair_is_reviewed() {
    let world = World::new();
    let _server = world.model(|request| match request.turn() {
        0 if is("Builder", request) => Answer::bash("echo true > tests/old.t"),
        _ => obedient(request),
    });
    world.write("tests/old.t", "true\n").commit("Add a test");
    world.plan(&["RUN: rm tests/old.t; mkdir .ci; touch .ci/run"]);
    let report = world.run("run plan.md --json").exits(0).json();
    assert_eq!((&report["tasks_completed"], &report["tests"]["green"]), (&json!(1), &json!(2)));
    let after = ["judge", "builder", "spec-reviewer", "quality-reviewer", "tester"];
    assert_eq!(dispatched(&world, "plan")[3..], after);
    assert_has(&world.subjects("main..iter/plan")[1], "iter plan.builder-2: Mend 2 findings");
    world.run("replay plan").exits(0);
}

#[test]
fn the_judge_holds_a_task_in_review_asks_halts_and_lets_it_go_on() {
    let world = World::new();
    let _server = world.model(|request| match request.text() {
        text if is("Judge", request) => match (text.contains("Unsure"), text.contains("Meant")) {
            (_, true) => Answer::finish("approved", "So be it"),
            (true, _) => Answer::finish("blocked", "Too risky"),
            _ => Answer::finish("needs_context", "Is the lid spare?"),
        },
        text if request.offers("compliant") && !text.contains("Earlier findings") => {
            finding("non_compliant", 85, "review")
        }
        _ => obedient(request),
    });
    world.plan(&["RUN: touch a"]);
    for words in ["run plan.md", "resume plan"] {
        world.run(words).exits(3).says("PARTIAL").says("Is the lid spare?");
        assert_eq!(dispatched(&world, "plan"), ["implementer", "spec-reviewer", "judge"]);
    }
    world.run("status").exits(0).says("heatsink_halt The lid is loose");
    world.run("resume plan --answer Unsure").exits(3).says("halted").says("Too risky");
    assert_eq!(world.stats("plan")["registers"]["heatsink_halt"]["ruling"], "halt");
    world.run("resume plan --answer Meant").exits(0);
    assert_eq!(dispatched(&world, "plan")[3..6], ["judge", "judge", "implementer"]);
    assert_eq!(world.stats("plan")["registers"]["heatsink_halt"], Value::Null);
    world.run("replay plan").exits(0);
}

#[test]
fn offline_a_person_rules_or_overrules() {
    let world = World::new();
    workflow(&world, &[("gate", "judge", "May we ship?"), ("ship", "echo", "Shipped")]);
    world.run("run w.toml --offline").exits(3).says("May we ship?");
    world.run("resume w --answer halt").exits(3).says("halted");
    assert_eq!(dispatched(&world, "w"), ["judge", "judge"]);
    world.run("resume w --skip gate").exits(0);
    assert_eq!(dispatched(&world, "w")[2..], ["echo"]);
}

#[test]
fn a_workflow_that_only_reads_gains_a_builder_for_any_finding() {
    let world = World::new();
    let _server = world.model(|request| match request.turn() {
        0 if is("Builder", request) => Answer::bash("touch lid"),
        _ if request.text().contains("Inspect it") && request.offers("approved") => {
            finding("approved", 10, "review")
        }
        _ => Answer::success(request),
    });
    workflow(&world, &[("look", "reviewer", "Inspect it")]);
    world.run("run w.toml").exits(0);
    assert_eq!(
        dispatched(&world, "w"),
        ["reviewer", "builder", "spec-reviewer", "quality-reviewer"]
    );
    assert!(world.files("iter/w").contains(&"lid".into()));
    world.run("replay w").exits(0);
}

#[test]
fn a_failed_check_returns_to_the_last_validated_commit_and_keeps_the_work() {
    let world = World::new();
    let _server = world.model(|request| match request.turn() {
        _ if is("Judge", request) => Answer::finish("changes_requested", "Start again"),
        0 if is("Warden", request) => Answer::bash("grep -q sorry b && echo GAP"),
        _ if request.last_results().concat().contains("GAP") => {
            Answer::finish("non_compliant", "A gap")
        }
        1 if request.text().contains("echo sorry") && request.offers("done") => {
            finding("done", 90, "incomplete-proof")
        }
        _ => obedient(request),
    });
    let tasks = |last| {
        let first = ("a", "implementer", "RUN: touch a");
        workflow(&world, &[first, ("check", "warden", "a exists"), ("b", "implementer", last)]);
    };
    tasks("RUN: echo sorry > b");
    let report = world.run("run w.toml --json").exits(3).json();
    assert_eq!(report["blocked"]["reason"], "claim-refuted");
    assert_eq!(report["tasks_completed"], 2);
    let says = report["blocked"]["says"].as_str().unwrap();
    let kept =
        says.split(' ').find(|word| word.starts_with("refs/")).unwrap().trim_end_matches('.');
    assert_eq!(world.git(&format!("show {kept}:b")), "sorry");
    let registers = &world.stats("w")["registers"];
    assert_eq!(registers["validated"], world.git("rev-parse iter/w^"));
    assert_eq!(
        (&registers["manifold_reg"], &registers["warden_valid"]),
        (&json!(3), &json!(false))
    );
    assert_eq!(world.git("diff --name-only main iter/w^"), "a");

    tasks("RUN: echo proved > b");
    world.run("resume w").exits(0);
    assert_eq!(world.git("show iter/w:b"), "proved");
    world.run("replay w").exits(0);
}

#[test]
fn neither_the_warden_nor_the_judge_outweighs_red_tests_on_a_clean_checkout() {
    let world = World::new();
    let _server = world.model(obedient);
    world.write(".gitignore", "cache\n").commit("Ignore a cache");
    let task = "RUN: touch cache; echo 'test -f cache' > tests/new.t";
    workflow(&world, &[("a", "implementer", task), ("check", "warden", "It works")]);
    world.run("run w.toml").exits(3).says("claim-refuted").says("fail on a clean checkout");
    assert_eq!(world.git("rev-parse iter/w^"), world.git("rev-parse main"));
}
