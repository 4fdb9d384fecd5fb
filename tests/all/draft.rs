//! `draft`: the planner's plan, its questions, and what the host sends back.

use std::fs;

use serde_json::{Value, json};
use triumvir_testkit::{Answer, Request};

use crate::world::{World, assert_has, obedient};

pub fn is_planner(request: &Request) -> bool {
    request.tool("write_plan").is_some()
}

/// A chain of tasks with these texts.
pub fn plan_of(texts: &[&str]) -> Value {
    let tasks = texts.iter().zip(1..).map(|(text, number)| {
        let needs = Vec::from_iter((number > 1).then_some(number - 1));
        json!({"title": format!("Step {number}"), "text": text, "files": ["a.txt"], "needs": needs, "check": "The file is there."})
    });
    json!({"title": "Add colour", "overview": "Keep it small.", "assumptions": ["Red will do."], "tasks": Value::from_iter(tasks)})
}

/// A planner that hands in what `plan` gives, and everyone else as `obedient`.
pub fn planning(plan: impl Fn(&Request) -> Value) -> impl Fn(&Request) -> Answer {
    move |request| match is_planner(request) && request.turn() == 0 {
        true => Answer::call("write_plan", plan(request)),
        false => obedient(request),
    }
}

fn read(world: &World, path: &str) -> String {
    fs::read_to_string(world.repo.join(path)).unwrap()
}

#[test]
fn the_planner_only_reads_and_its_plan_has_no_warning() {
    let world = World::new();
    let server = world.model(planning(|_| plan_of(&["One", "Two"])));
    world
        .run("draft 'Add --color'")
        .exits(0)
        .says("Assumed: Red will do.")
        .says("Next: triumvir run plan.md\n");
    let tools = Vec::from_iter(server.requests()[0].tools.iter().map(|tool| tool.name.clone()));
    assert!(
        tools.iter().any(|it| it.contains("read"))
            && !tools.iter().any(|it| ["bash", "ask", "write_file"].contains(&&**it)),
        "{tools:?}"
    );
    assert_has(server.requests()[0].first_user_text(), "Add --color");
    assert_eq!(world.git("status --porcelain"), "?? plan.md");
    assert_has(
        &read(&world, "plan.md"),
        "Files: `a.txt`\n\nDepends on: Task 1\n\nTwo\n\nCheck: The file is there.\n",
    );
    let plan = world.run("plan plan.md --json").exits(0).json();
    assert_eq!(
        (&plan["warnings"], &plan["title"], &plan["tasks"][1]["needs"]),
        (&json!([]), &json!("Add colour"), &json!(["1"]))
    );
}

#[test]
fn it_overwrites_nothing_and_pays_nothing_for_bad_input() {
    let world = World::new();
    let late = world.repo.join("late.md");
    let server = world.model(planning(move |_| {
        fs::write(&late, "Mine").unwrap();
        plan_of(&["One"])
    }));
    world.write("plan.md", "Mine").run("draft 'Add a lid'").exits(2).says("--out add-a-lid.md");
    std::os::unix::fs::symlink("nowhere", world.repo.join("link.md")).unwrap();
    for words in [
        "x --out link.md",
        "x --out no/plan.md",
        "x --out a.toml",
        "' ' --out a.md",
        "--issue 1 --out a.md",
        "x --out a.md --iter b",
    ] {
        world.run(&format!("draft {words}")).exits(2);
    }
    assert!(server.requests().is_empty());
    let drafted = world.run("draft x --out late.md --json").exits(0).json();
    assert_eq!([read(&world, "plan.md"), read(&world, "late.md")], ["Mine"; 2]);
    assert_has(&read(&world, drafted["file"].as_str().unwrap()), "### Task 1: Step 1");
}

#[test]
fn a_draft_that_is_read_with_a_warning_goes_back_and_at_last_is_given_up() {
    let world = World::new();
    let server = world.model(planning(|request| {
        let brief = request.first_user_text();
        match brief.contains("The host's reader found") && !brief.contains("stubborn") {
            true => plan_of(&["One"]),
            false => plan_of(&["One\n\n### Task 1: Again\n\nTwo"]),
        }
    }));
    world.run("draft stubborn").exits(3).says("none of 3 drafts");
    assert_eq!((world.git("status --porcelain"), server.requests().len()), (String::new(), 6));
    world.run("draft lids").exits(0).says("the draft goes back").says("1 task");
    assert_has(server.requests()[8].first_user_text(), "### Task 1: Again");
    // The drafts share one budget.
    world.run("draft stubborn --out b.md --limit steps=3").exits(3).says("limits.steps = 3");
}

#[test]
fn a_planner_that_writes_no_plan_leaves_no_file() {
    let world = World::new();
    let _server = world.model(|request| match request.first_user_text().contains("made") {
        true => Answer::finish("blocked", "It is there already."),
        false => Answer::finish("done", "# Plan\n\n### Task 1: In prose\n"),
    });
    world.run("draft made").exits(3).says("It is there already.");
    world.run("draft lids").exits(3).says("none of 3 drafts");
    assert_eq!(world.git("status --porcelain"), "");
}

#[test]
fn the_planner_sees_the_base_and_the_run_goes_straight_on_from_it() {
    let world = World::new();
    let server = world.model(planning(|_| plan_of(&["RUN: cp feature a.txt"])));
    world.git("switch -qc feature");
    world.write("feature", "").write("AGENTS.md", "Only on the feature.").commit("Begin");
    world
        .run("draft lids --out a.md --base feature")
        .exits(0)
        .says("Next: triumvir run a.md --base feature\n");
    world.run("draft lids --out b.md").exits(0).says("You are on feature");
    let has_seen = |at: usize| server.requests()[at].text().contains("Only on the feature.");
    assert!(has_seen(0) && !has_seen(2));
    let report = world.run("draft lids --base feature --run --iter lids --json").exits(0).json();
    assert_eq!((&report["status"], &report["iter"]), (&json!("DONE"), &json!("lids")));
    assert!(world.files("iter/lids").contains(&"a.txt".into()));
    world
        .run("draft --issue 12 --out lids.md")
        .exits(2)
        .says("an earlier iteration")
        .says("--out issue-12.md");
    world.run("draft more --out c.md --run --iter lids").exits(2).says("another id");
}

#[test]
fn offline_the_request_is_one_task() {
    let world = World::new();
    let idea = "# Add a\n\n## How\n\nCreate `a.txt`:\n\n```\n# a\n```";
    world.run(&format!("draft '{idea}' --offline --run")).exits(0).says("No model took part");
    assert_eq!(world.git("show iter/plan:a.txt"), "# a");
}

#[test]
fn another_plan_in_an_earlier_ones_file_is_not_taken_for_finished() {
    let world = World::new();
    let server = world.model(obedient);
    world.plan(&["RUN: touch a"]).run("run plan.md").exits(0);
    let spent = server.requests().len();
    world.write(
        "plan.md",
        "# Other\n\n### Task 1: Add z\n\nRUN: touch z\n\n### Task 2: Add y\n\nY\n",
    );
    world.run("run plan.md").exits(2).says("was started from another plan").says("--iter");
    world.run("resume plan").exits(0).says("1 of 1");
    assert_eq!(server.requests().len(), spent);
    world.write("plan.md", "# The plan\n\n### Task 1: Reworded\n\nRUN: touch a\n");
    world.run("run plan.md").exits(0).says("is not run again");
}
