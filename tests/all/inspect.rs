//! `status`, `show` and `stats`: what they read off the event log.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use serde_json::{Value, json};
use triumvir_testkit::{Answer, Api, ModelServer};

use crate::world::{World, assert_has, is_implementer, obedient, wait_for};

fn row<'a>(rows: &'a Value, key: &str, name: &str) -> &'a Value {
    let found = rows.as_array().unwrap().iter().find(|row| row[key] == name);
    found.unwrap_or_else(|| panic!("no {name} in {rows}"))
}

fn echo(world: &World, iter: &str) {
    world.write("echo.toml", "[[task]]\nid = 'a'\nagent = 'echo'\ntext = 'Hello'\n");
    world.run(&format!("run echo.toml --iter {iter}")).exits(0);
}

#[test]
fn status_tells_running_from_killed_and_names_the_next_command() {
    let world = World::new();
    world.run("status").exits(0).says("no iterations yet");
    let server = world.model(|request| match request.first_user_text().contains("Wait") {
        true => Answer::hang(),
        false => obedient(request),
    });
    echo(&world, "finished");
    echo(&world, "broken");
    fs::write(world.log_path("broken"), "{\"version\": 99}\n").unwrap();
    world.plan(&["RUN: touch a"]).run("run plan.md --iter paused --limit steps=1").exits(3);
    let mut run = world.plan(&["Wait."]).spawn("run plan.md --iter live");
    wait_for("the second run's request", || server.requests().len() == 2);

    let standing = |iter| {
        let all = world.run("status --json").exits(0).json();
        let row = row(&all["iterations"], "iter", iter);
        format!("{} {}", row["status"].as_str().unwrap(), row["next"].as_str().unwrap())
    };
    let live = standing("live");
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(live, "RUNNING triumvir show live");
    wait_for("the lock's release", || standing("live") == "KILLED triumvir resume live");
    assert_eq!(standing("finished"), "DONE triumvir merge finished");
    assert_has(&standing("paused"), "PARTIAL triumvir resume paused --limit steps=");
    world
        .run("status")
        .exits(0)
        .says("KILLED (task 1)")
        .says("PARTIAL (budget)")
        .says("has format 99");
}

#[test]
fn show_gives_each_part_by_task_and_keeps_agents_text_as_text() {
    let world = World::new();
    let _server = world.model(|request| match request.turn() {
        1 if is_implementer(request) => {
            Answer::finish("done", "<script>x</script>\x1b[2J\n== forged")
        }
        _ => obedient(request),
    });
    world.plan(&[
        "RUN: echo first > a; echo $((6 * 7))",
        "RUN: echo second > b; mkdir -p docs/journals; touch docs/journals/x",
    ]);
    world.run("run plan.md").exits(0);
    let show = |words: &str| world.run(&format!("show plan {words}")).exits(0).out;

    let timeline = show("");
    for words in [
        "DONE, 2 of 2 tasks",
        "cost unknown",
        "spec-reviewer says compliant",
        "Next: triumvir merge plan",
    ] {
        assert_has(&timeline, words);
    }
    let first = show("--task 1 --transcripts --diffs --denials");
    for words in ["command: echo first > a", "   42\n", "+first", "Nothing was denied"] {
        assert_has(&first, words);
    }
    assert!(!first.contains("+second") && !first.contains("== task 2"));
    assert_has(
        &show("--task 2 --denials"),
        "task 2: `implementer` was denied writing `docs/journals/x`",
    );
    for text in [&timeline, &first] {
        assert!(!text.contains('\x1b') && !text.contains("\n== forged"), "{text}");
    }
    let page = show("--html");
    assert_has(&page, "&#60;script&#62;x");
    assert!(!page.contains("<script"));

    let story: Value = serde_json::from_str(&show("--json --diffs")).unwrap();
    let second = row(&story["tasks"], "id", "2");
    assert_eq!(
        (&second["needs"], &second["commit"]),
        (&json!(["1"]), &json!(world.git("rev-parse iter/plan^")))
    );
    assert_has(second["diff"].as_str().unwrap(), "+second");
    world.run("show plan --task 9").exits(2).says("its tasks are: 1, 2, @branch, e2e");
    world.run("show nothing").exits(2).says("triumvir status");
}

#[test]
fn stats_add_up_what_was_billed_and_never_guess_a_price() {
    let (world, limited, rejected) = (World::new(), AtomicBool::new(false), AtomicBool::new(false));
    let server = ModelServer::start(move |request| match request.offers("compliant") {
        false if !limited.swap(true, Relaxed) => Answer::rate_limited(0),
        true if !rejected.swap(true, Relaxed) => Answer::finish("non_compliant", "Again"),
        _ => obedient(request),
    });
    world.configure(
        &(server.config("default", Api::Anthropic) + "price = { input = 1, output = 2 }"),
    );
    world.configure(&(server.config("second", Api::Openai) + "[agents.tester]\nmodel = 'second'"));
    world.plan(&["RUN: echo more >> a"]).run("run plan.md").exits(0);
    // Running an id again after its branch is gone retires the first record.
    echo(&world, "twice");
    world.git("branch -D iter/twice");
    echo(&world, "twice");

    let stats = world.run("stats --json").exits(0).json();
    let tokens = stats["total"]["tokens"].as_object().unwrap().values();
    let billed: u64 = server.billed().iter().map(|usage| usage.total()).sum();
    assert_eq!(tokens.filter_map(Value::as_u64).sum::<u64>(), billed);
    assert_eq!(stats["by_iteration"].as_array().unwrap().len(), 3);
    let implementer = row(&stats["by_role"], "name", "implementer");
    let counts =
        ["dispatches", "repeats", "provider_retries"].map(|name| implementer[name].as_u64());
    assert_eq!(counts, [Some(2), Some(1), Some(1)]);
    assert!(row(&stats["by_model"], "name", "default")["dollars"].as_f64() > Some(0.0));
    assert_eq!(row(&stats["by_task"], "name", "plan/e2e")["dollars"], Value::Null);
    assert_eq!(stats["total"]["dollars"], Value::Null);
    world.run("stats plan").exits(0).says("plan/1").says("+ unknown");
    assert!(!world.run("stats --by model").exits(0).out.contains("implementer"));
}
