//! Plans under `--jobs`: overlap, conflicts, contested files and crashes.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use triumvir_testkit::{Answer, Request};

use super::*;
use crate::world::{is_implementer, obedient, wait_for};

fn independent(world: &World, texts: &[String]) {
    let texts: Vec<_> = texts.iter().map(|text| format!("Depends on: none\n\n{text}")).collect();
    world.plan(&texts.iter().map(String::as_str).collect::<Vec<_>>());
}

/// A model that is slow to the first implementers, until `count` of them have asked.
fn slow(count: usize, model: fn(&Request) -> Answer) -> impl Fn(&Request) -> Answer {
    let asked = Arc::new(AtomicUsize::new(0));
    move |request| {
        if is_implementer(request) && request.turn() == 0 {
            asked.fetch_add(1, SeqCst);
            wait_for("the other implementers", || asked.load(SeqCst) >= count);
        }
        model(request)
    }
}

/// Each task is one commit in a line, and the tests ran on exactly that commit or on its batch.
#[track_caller]
fn assert_linear_and_retested(world: &World, tasks: usize) {
    assert_eq!(world.git("rev-list --merges main..iter/t"), "");
    let events = world.events("t");
    let tested = [of_kind(&events, "tested"), of_kind(&events, "batch_tested")].concat();
    let commits = world.git("log --format=%H --grep=Step main..iter/t");
    assert_eq!(commits.lines().count(), tasks);
    for commit in commits.lines() {
        let batch =
            of_kind(&events, "batched").into_iter().rfind(|it| it.to_string().contains(commit));
        let top = batch
            .map(|it| word(&it["members"].as_array().unwrap().last().unwrap()["commits"][0]["id"]));
        let is_of_it = |it: &Value| it == commit || it.as_str() == top.as_deref();
        let passed =
            |it: &Value| is_of_it(&it["tests"]["commit"]) && it["tests"]["light"] == "green";
        assert!(tested.iter().any(passed), "{commit} was never tested");
    }
}

#[test]
fn eight_tasks_overlap_four_at_a_time_and_join_in_a_line() {
    let world = World::new();
    let _server = world.model(slow(4, obedient));
    independent(&world, &Vec::from_iter((1..=8).map(|n| format!("RUN: echo {n} > file{n}"))));
    world.run("run plan.md --iter t --jobs 4").exits(0);

    let events = world.events("t");
    assert_eq!((most_at_once(&events, "implementer"), most_at_once(&events, "")), (4, 4));
    assert_linear_and_retested(&world, 8);
    assert_eq!(world.files("iter/t").iter().filter(|name| name.starts_with("file")).count(), 8);
}

#[test]
fn a_conflict_goes_back_to_the_implementer_and_at_most_once() {
    let world = World::new();
    let _server = world.model(slow(4, |request| {
        let is_repair = request.first_user_text().contains("Resolve the conflict markers");
        match is_repair && is_implementer(request) && request.turn() == 0 {
            true => Answer::bash("grep '^line' list | sort -o list"),
            false => obedient(request),
        }
    }));
    world.write("list", "line 0\n").commit("List");
    independent(&world, &Vec::from_iter((1..=4).map(|n| format!("RUN: echo line {n} >> list"))));
    world.run("run plan.md --iter t --jobs 4").exits(0);

    assert_eq!(world.git("show iter/t:list"), "line 0\nline 1\nline 2\nline 3\nline 4");
    let rebased = of_kind(&world.events("t"), "rebased");
    assert_eq!(Vec::from_iter(rebased.iter().map(|it| word(&it["conflicts"][0]))), ["list"; 3]);
    assert_linear_and_retested(&world, 4);
    let reviews = dispatches(&world, "t").iter().filter(|it| it.ends_with("spec-reviewer")).count();
    assert_eq!(reviews, 4 + 3, "a repaired change is reviewed again");
    assert_eq!(world.stats("t")["agents"]["implementer"]["record"]["failed"], 0);
    world.run("replay t").exits(0);
}

#[test]
fn tasks_that_name_the_same_file_are_kept_apart() {
    let world = World::new();
    let _server = world.model(slow(2, obedient));
    let append = |file: &str| format!("Modify: `{file}`\n\nRUN: echo more >> {file}");
    independent(&world, &["a.txt", "a.txt", "b.txt"].map(append));
    world.run("run plan.md --iter t --jobs 3").exits(0);

    let events = world.events("t");
    let at = |kind: &str, unit: &str| {
        events.iter().position(|event| event["event"] == kind && event["unit"] == unit).unwrap()
    };
    assert!(at("begun", "3") < at("joined", "1") && at("joined", "1") < at("begun", "2"));
    assert_eq!(world.git("show iter/t:a.txt"), "more\nmore");
    world.run("show t").exits(0).says("  task 2 waits for task 1: both write a.txt\n");
}

#[test]
fn a_parallel_run_that_is_killed_again_and_again_does_each_task_once() {
    let world = World::new();
    let diff = |n| format!("```diff\n--- /dev/null\n+++ b/file{n}\n@@ -0,0 +1 @@\n+{n}\n```");
    independent(&world, &Vec::from_iter((1..=4).map(diff)));
    assert!(killed_at(&world, "run plan.md --iter t --jobs 3 --offline", 12));
    stumble(&world, "resume t", 17);

    let events = world.events("t");
    assert!(of_kind(&events, "opened").iter().all(|it| it["session"]["jobs"] == 3));
    assert_eq!(dispatches(&world, "t").iter().filter(|it| it.ends_with("implementer")).count(), 4);
    assert_linear_and_retested(&world, 4);
    world.run("replay t").exits(0);
}
