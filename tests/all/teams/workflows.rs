//! Workflow files: what is refused, what `plan` shows, and what a task learns of those before it.

use super::*;

#[test]
fn a_task_gets_the_results_of_those_it_needs_and_no_others() {
    let world = with_mate();
    let reader = "briefing result-a.md\nbriefing result-b.md\nbriefing result-c.md";
    let tasks = [
        task("last", "mate", reader, "needs = ['b', 'a', 'b']"),
        task("a", "echo", "Hello", ""),
        task("b", "mate", "summary Counted\noutput total 42", ""),
        task("c", "echo", "Unrelated", "priority = 1"),
    ];
    world.write("team.toml", tasks.concat()).run("run team.toml --iter t --offline").exits(0);
    assert_eq!(dispatches(&world, "t"), ["c:echo", "a:echo", "b:mate", "last:mate"]);
    let read = "briefing: ok Hello\nbriefing: ok Counted\\n\\n## total\\n42\nbriefing: not-found";
    assert_has(&answers(&world, "t")["last"], read);
}

#[test]
fn what_cannot_run_is_refused_with_its_line_before_anything_exists() {
    let world = World::new();
    let first = task("a", "echo", "x", "needs = ['b']");
    for (second, expected) in [
        (task("b", "echo", "x", "needs = ['a']"), ":2: tasks need each other: a -> b -> a"),
        (task("c", "echo", "x", ""), ":2: task `a` needs `b`, and no task has that id"),
        (task("a", "echo", "x", ""), ":7: two tasks have the id `a`"),
        (task("b", "nobody", "x", ""), ":7: no agent can take task `b`: agent `nobody`"),
        (task("b", "worker", "x", ""), ":7: no agent can take task `b`"),
        (task("b", "meta", "x", "delegates = ['nobody']"), ":7: no agent can take task `b`"),
        (task("b", "echo", "x", "delegates = ['echo']"), ":7: task `b` cannot have these"),
        (task("@host", "echo", "x", ""), ":7: \"@host\" cannot be a task id"),
    ] {
        world.write("team.toml", first.clone() + &second);
        world.run("plan team.toml").exits(2).says(expected);
        world.run("run team.toml").exits(2).says(expected);
    }
    world.configure("[agents.odd]\nplugin = 'echo'\nrole = 'implementer'");
    world.write("team.toml", task("a", "implementer", "x", ""));
    world.run("run team.toml").exits(2).says("plugin `echo` cannot act as `implementer`");
    assert_eq!(world.git("for-each-ref --format=%(refname)"), "refs/heads/main");
}

#[test]
fn plan_shows_the_graph_its_critical_path_and_who_would_get_each_task() {
    let world = World::new();
    world.configure("agents.one = { plugin = 'echo', role = 'worker' }");
    world.configure("agents.two = { plugin = 'echo', role = 'worker' }");
    let tasks = [
        task("a", "worker", "Start", "minutes = 10"),
        task("b", "echo", "Quick \\\"one\\\"", "needs = ['a']\nminutes = 5"),
        task("c", "two", "Slow", "needs = ['a']\nminutes = 60"),
        task("d", "echo", "End", "needs = ['b', 'c']\nminutes = 1"),
    ];
    world.write("team.toml", tasks.concat());
    let shown = world.run("plan team.toml").exits(0).says("Start (by one)").says("(needs b, c)");
    shown.says("Critical path (3 tasks, 71 minutes): a -> c -> d").says("before its equal two");
    let json = world.run("plan team.toml --json").exits(0).json();
    assert_eq!(json["critical_path"], serde_json::json!(["a", "c", "d"]));
    assert_eq!(json["tasks"][0]["assignee"], "one");
    let chart = world.run("plan team.toml --mermaid").exits(0).says("flowchart TD\n");
    chart.says("t0 --> t1\n").says("t0 ==> t2\n").says("t2 ==> t3\n").says("#34;");
}

#[test]
fn a_long_workflow_logs_the_same_few_events_for_each_task() {
    let world = World::new();
    let link = |at: usize| {
        let needs = if at < 10 { String::new() } else { format!("needs = ['t{}']", at - 10) };
        task(&format!("t{at}"), "echo", "x", &needs)
    };
    world.write("team.toml", (0..1_000).map(link).collect::<String>());
    let report = world.run("run team.toml --iter t --jobs 4 --json").exits(0).json();
    assert_eq!(report["tasks_completed"], 1_000);
    assert_eq!(world.events("t").len() / 1_000, 5);
}

#[test]
fn the_critical_path_starts_first_and_plan_says_how_many_jobs_help() {
    let world = World::new();
    let tasks = |files: &str| {
        let short = ["s1", "s2", "s3"]
            .map(|id| task(id, "implementer", "x", &format!("minutes = 10\n{files}")));
        let long = [("first", "minutes = 1"), ("long", "minutes = 19\nneeds = ['first']")];
        short.concat() + &long.map(|(id, more)| task(id, "implementer", "x", more)).concat()
    };
    world
        .write("team.toml", tasks(""))
        .run("plan team.toml")
        .exits(0)
        .says("`--jobs 3` it takes 20 minutes in place of 50");
    // Tasks that write one file take turns, so a third job would be idle.
    world.write("team.toml", tasks("files = ['a']"));
    assert_eq!(world.run("plan team.toml --json").exits(0).json()["forecast"]["jobs"], 2);

    world.write("team.toml", tasks("").replace("implementer", "echo"));
    for (jobs, first) in [(1, "s1"), (2, "first")] {
        world.run(&format!("run team.toml --iter t{jobs} --jobs {jobs}")).exits(0);
        assert_eq!(of_kind(&world.events(&format!("t{jobs}")), "begun")[0]["unit"], first);
    }
}
