//! `meta`: goals become tasks, within the limits.

use serde_json::json;
use triumvir_testkit::Answer;

use super::*;
use crate::world::obedient;

#[test]
fn a_model_divides_a_goal_and_its_tasks_are_tested_and_reviewed() {
    let world = World::new();
    let _server = world.model(|request| {
        let task = |id, run: &str, needs| {
            let text = format!("Make {id}\n\nRUN: {run}");
            json!({"id": id, "agent": "implementer", "text": text, "needs": needs})
        };
        let propose = |needs| {
            let tasks = [task("b", "cp a b", json!(["a"])), task("a", "touch a", needs)];
            Answer::call("propose", json!({"tasks": tasks}))
        };
        match (request.tool("propose"), request.turn()) {
            (Some(_), 0) => propose(json!(["b"])),
            (Some(_), 1) if request.last_results()[0].contains("need each other") => {
                propose(json!([]))
            }
            _ => obedient(request),
        }
    });
    let tasks =
        task("goal", "meta", "Make two files", "") + &task("end", "echo", "x", "needs = ['goal']");
    let report =
        world.write("team.toml", tasks).run("run team.toml --iter t --json").exits(0).json();
    assert_eq!((&report["tasks_completed"], &report["tasks_total"]), (&4.into(), &4.into()));
    assert_eq!(
        world.subjects("main..iter/t")[..2],
        ["iter t.goal.a: Make a", "iter t.goal.b: Make b"]
    );
    assert_eq!(dispatches(&world, "t")[6..8], ["goal.b:quality-reviewer", "end:echo"]);
    world.run("replay t").exits(0);
}

#[test]
fn offline_a_list_is_divided_by_rule_and_a_kill_adds_no_task_twice() {
    let world = with_mate();
    let goal = "Intro\n- one\n- meta: Deeper\n  1. inner\n  2. outer";
    let tasks = task("g", "meta", goal, "delegates = ['echo', 'meta']")
        + &task("end", "mate", "briefing result-g.2.2.md", "needs = ['g']");
    world.write("team.toml", tasks);
    stumble(&world, "run team.toml --iter t --offline", 3);
    let expected = ["g:meta", "g.1:echo", "g.2:meta", "g.2.1:echo", "g.2.2:echo", "end:mate"];
    assert_eq!(dispatches(&world, "t"), expected);
    let said = answers(&world, "t");
    assert_eq!(said["end"], "briefing: ok outer");
    assert_has(&said["g"], "By rule, with no model");

    world.write("prose.toml", task("g", "meta", "Improve things", ""));
    world.run("run prose.toml --offline").exits(3).says("worker-blocked");
    world.run("dispatch meta --task '- x' --offline").exits(3).says("only an iteration");
}

#[test]
fn the_host_refuses_what_could_not_run_and_what_passes_a_limit() {
    let world = with_mate();
    world.configure("[agents.meta]\nplugin = 'mate'");
    let steps = [
        ("team", "ok echo:worker meta:meta"),
        ("propose a implementer - 65536 x", "invalid task `a`: `implementer` is not among"),
        ("propose a/b echo - 65536 x", "invalid task `a/b`: an id is"),
        ("propose a echo - 100 x", "invalid task `a`: its score"),
        ("propose a echo g 65536 x", "invalid task `g.a` needs `g`, which is not proposed"),
        ("propose a echo - 65536 x ;; a echo - 65536 y", "invalid two tasks have the id `g.a`"),
        ("propose a echo - 30000 x ;; b worker - 65536 y", "ok g.b g.a"),
        ("propose m meta a,b 65536 propose deep echo - 65536 z", "ok g.m"),
        ("propose c echo - 65536 x", "limit an iteration may gain 3 tasks (limits.meta_tasks)"),
    ];
    let script = steps.map(|step| step.0).join("\n");
    // What an attempt proposes is dropped unless that attempt ends in `done`.
    let script = script + "\non-attempt 1 status needs_context";
    world.write("team.toml", task("g", "meta", &script, "delegates = ['echo', 'meta']"));
    world
        .run("run team.toml --iter t --offline --limit meta_tasks=3 --limit meta_depth=1")
        .exits(0);
    let said = answers(&world, "t");
    assert_eq!(said["g"].lines().count(), steps.len());
    said["g"].lines().zip(steps).for_each(|(line, step)| assert_has(line, step.1));
    assert_has(&said["g.m"], "limit tasks may be divided 1 times over (limits.meta_depth)");
    assert_eq!(dispatches(&world, "t"), ["g:meta", "g:meta", "g.b:echo", "g.a:echo", "g.m:meta"]);
}
