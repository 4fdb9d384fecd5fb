//! Who gets a task: the field, failures, instances and teams.

use triumvir_testkit::{Answer, Api, ModelServer};

use super::*;

#[test]
fn a_failed_agents_task_goes_to_another_and_the_next_run_remembers() {
    let world = with_hand();
    world.configure(&rival("flaky", "hand", "implementer", "write litter x\ntrap"));
    world.configure(&rival("steady", "hand", "implementer", "")).configure("[review]\nstages = []");
    world.plan(&["write a.txt a", "write b.txt b"]);
    world.run("run plan.md --iter t --offline").exits(0);
    assert_eq!(dispatches(&world, "t"), ["1:flaky", "1:steady", "2:steady", "e2e:tester"]);
    assert!(!world.files("iter/t").contains(&"litter".into()));
    let saved = word(&of_kind(&world.events("t"), "saved")[0]["reference"]);
    assert!(world.files(&saved).contains(&"litter".into()));
    assert_has(&world.journal("t"), "went from flaky to another agent");
    assert_eq!(world.stats("t")["failures"][0]["code"], "trap");
    let shown =
        world.run("show t").exits(0).says("task 1: flaky failed in its work (trap, handed over)");
    shown.says("task 2, implementer: steady ").says("./ 2 of 2");
    world.run("replay t").exits(0);

    world.run("plan plan.md").exits(0).says("(by steady)").says("ahead of flaky");
    world.run("run plan.md --iter u --offline --tasks 1..1").exits(0);
    assert_eq!(dispatches(&world, "u")[0], "1:steady");
}

#[test]
fn rejected_work_counts_against_its_author_and_reviewers_are_replaced_too() {
    let world = with_hand();
    let sloppy = "on-attempt 1 write tests/a.t false\non-attempt 2 write tests/a.t true";
    world.configure(&rival("author", "hand", "implementer", sloppy));
    world.configure(&rival("mute", "hand", "spec-reviewer", "err no idea"));
    world.configure(&rival("sound", "hand", "spec-reviewer", "note fine"));
    world.plan(&["Anything"]).run("run plan.md --iter t --offline").exits(0);
    assert_eq!(dispatches(&world, "t")[..4], ["1:author", "1:author", "1:mute", "1:sound"]);
    let stats = world.stats("t");
    let record = &stats["agents"]["author"]["record"];
    assert_eq!((&record["succeeded"], &record["failed"]), (&1.into(), &1.into()));
    assert_eq!(stats["failures"][0]["phase"], "review");
}

#[test]
fn handing_over_is_bounded_and_a_resume_tries_afresh() {
    let world = with_mate();
    for name in ["a", "b", "c", "d"] {
        world.configure(&rival(name, "mate", "worker", if name == "d" { "" } else { "trap" }));
    }
    world.write("team.toml", task("x", "worker", "summary fine", ""));
    let report = world.run("run team.toml --iter t --offline --json").exits(3).json();
    assert_eq!(report["blocked"]["reason"], "infra");
    assert_eq!(dispatches(&world, "t"), ["x:a", "x:b", "x:c"]);
    world.run("resume t").exits(0);
    assert_eq!(dispatches(&world, "t")[3..], ["x:c", "x:d"]);
}

#[test]
fn an_agent_whose_provider_is_down_is_replaced() {
    let world = with_mate();
    let _up = world.model(|_| Answer::text("hello"));
    let down = ModelServer::start(|_| Answer::status(500, &[], "down"));
    world.configure(&(down.config("down", Api::Anthropic) + "\nretries = 0"));
    world.configure(&(rival("a", "mate", "worker", "") + "model = 'down'"));
    world.configure(&rival("b", "mate", "worker", ""));
    world.write("team.toml", task("x", "worker", "ask hi", ""));
    world.run("run team.toml --iter t").exits(0);
    assert_has(&answers(&world, "t")["x"], "text=hello");
    assert_eq!(world.stats("t")["failures"][0]["code"], "provider");
    world.run("replay t").exits(0);
}

#[test]
fn instances_grow_with_the_backlog_up_to_their_limit_and_hold_no_other_task_up() {
    let world = with_mate();
    world.configure("[agents.few]\nplugin = 'mate'\ninstances = 3");
    // The gate is last in the list, and lets nobody go until three have come.
    let waiter = |n| task(&format!("w{n}"), "few", "post gate high met w 0\nreceive", "");
    let opens: String = (0..7).map(|n| format!("post w{n} high met gate 0\n")).collect();
    let gate = task("gate", "mate", &("receive\n".repeat(3) + &opens), "");
    world.write("team.toml", (0..7).map(waiter).collect::<String>() + &gate);
    world.run("run team.toml --iter t --jobs 5 --offline").exits(0);
    assert_eq!(most_at_once(&world.events("t"), "few"), 3);
    assert!(answers(&world, "t").values().all(|said| !said.contains("none")));
}

#[test]
fn teams_take_turns_whatever_their_size_and_priority() {
    let world = World::new();
    let member = |id: &str, more| task(id, "echo", "x", &format!("team = '{}'\n{more}", &id[..1]));
    let loud = ["a1", "a2", "a3", "a4"].map(|id| member(id, "priority = 1"));
    world.write("team.toml", loud.concat() + &["b1", "b2", "c1"].map(|id| member(id, "")).concat());
    world.run("run team.toml --iter t").exits(0);
    assert_eq!(dispatches(&world, "t").join(" ").replace(":echo", ""), "a1 b1 c1 a2 b2 a3 a4");
}
