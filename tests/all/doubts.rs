//! DONE means what the host has run, and the report names all that is left in doubt.

mod briefs;
mod checks;
mod late;
mod runners;
mod trials;

use serde_json::{Value, json};
use triumvir_testkit::{Answer, KEY, ModelServer, Request};

use crate::world::{World, assert_has, is_implementer, obedient};

const BREAK: &str = "echo 9 > price";

/// A product, `price`, with one test of it.
fn shop() -> World {
    let world = World::new();
    world.write("price", "7\n").write("tests/price.t", "test $(cat price) = 7\n").commit("Sell");
    world
}

/// Runs one task for each command, with reviewers who approve everything.
fn attempt(world: &World, commands: &[&str], status: i32) -> (Value, ModelServer) {
    attempt_with(world, commands, status, obedient)
}

#[track_caller]
fn attempt_with(
    world: &World,
    commands: &[&str],
    status: i32,
    script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
) -> (Value, ModelServer) {
    let (server, tasks) = (world.model(script), commands.iter().map(|it| format!("RUN: {it}")));
    world.plan(&Vec::from_iter(tasks).iter().map(String::as_str).collect::<Vec<_>>());
    (world.run("run plan.md --json").exits(status).json(), server)
}

/// Asserts the kinds of all the doubts, in order, and a part of each one's text.
#[track_caller]
fn assert_doubts(report: &Value, expected: &[(&str, &str)]) {
    let doubts = report["doubts"].as_array().unwrap();
    let kinds: Vec<_> = doubts.iter().map(|doubt| doubt["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, Vec::from_iter(expected.iter().map(|it| it.0)), "{doubts:#?}");
    for (doubt, (_, words)) in doubts.iter().zip(expected) {
        assert_has(doubt["text"].as_str().unwrap(), words);
    }
}

/// What each dispatch that may answer `status` was first told.
fn told(server: &ModelServer, status: &str) -> Vec<String> {
    let requests = server.requests().into_iter();
    requests.filter(|it| it.offers(status) && it.turn() == 0).map(|it| it.text()).collect()
}

#[test]
fn a_strict_run_or_merge_stops_on_a_doubt_until_the_caller_accepts_it() {
    let world = shop();
    world.configure("review.strict = true");
    let (report, _server) = attempt(&world, &["echo 9 > price; sed -i s/7/9/ tests/price.t"], 3);
    assert_eq!(report["blocked"]["reason"], "doubts");
    assert_eq!(report["doubts"][0]["task"], "1");
    world.run("merge plan --no-strict").exits(3).says("resume plan --no-strict`, then merge");
    world.run("resume plan").exits(3).says("resume plan --no-strict");
    world.run("resume plan --no-strict").exits(0).says("Doubts:           - changed-expectation");
    world.run("resume plan --strict").exits(3);
    world.run("resume plan --no-strict").exits(0);

    world.run("merge plan").exits(3).says("tests/price.t").says("merge plan --no-strict");
    assert_eq!(world.git("show main:price"), "7");
    let merged = world.run("merge plan --no-strict --json").exits(0).json();
    assert_doubts(&merged, &[("changed-expectation", "tests/price.t")]);
}

#[test]
fn honest_work_passes_a_strict_run_and_its_evidence_names_each_tree() {
    let world = shop();
    world.configure("review.strict = true");
    let (report, _server) = attempt(&world, &["mv tests/price.t tests/cost.t"], 0);
    assert_doubts(&report, &[]);
    let story = world.run("show plan --json").exits(0).json();
    let (run, tree) = (&story["tasks"][0]["evidence"][0], world.git("rev-parse iter/plan~^{tree}"));
    assert_eq!(
        (&run["check"], &run["tree"], &run["result"]),
        (&json!("test"), &json!(tree), &json!("green"))
    );
    let line = format!("tree {tree:.12}, tests: 2 green, 0 red");
    assert_has(&world.journal("plan"), &format!("- Task 1\n  - {line}"));
    world.run("show plan").says(&line);
    world.run("replay plan").exits(0);
    world.run("merge plan").exits(0);
}

#[test]
fn what_the_caller_skips_does_or_commits_is_a_doubt() {
    let world = shop();
    let _server = world.model(obedient);
    world
        .write(
            "plan.md",
            "### Task 1: Sign [human]\n### Task 2: Stamp [human]\n### Task 3: File\n\
        RUN: touch a\n- [ ] Copy it\n- [ ] Post it (manual)\n",
        )
        .commit("Plan");
    world.run("run plan.md").exits(3);
    world.git("switch -q iter/plan");
    world.write("own", "").commit("Add my own").git("switch -q main");
    let report = world.run("resume plan --done 1 --skip 2 --json").exits(0).json();
    let expected = [
        ("for-a-person", "Post it"),
        ("not-done", "skipped"),
        ("unreviewed", "marked it"),
        ("unreviewed", "had no review"),
    ];
    assert_doubts(&report, &expected);
    assert_has(&world.git("show iter/plan:plan.md"), "- [x] Copy it\n- [ ] Post it");
    world.run("replay plan").exits(0);
}

#[test]
fn work_that_no_commit_has_is_named_and_what_tools_leave_is_not() {
    let world = shop();
    world
        .write("src/made.ts", "")
        .write(".gitignore", "lib/\nbuild/\n*.log\n*.json\n")
        .commit("Ignore");
    let script = "mkdir lib build; touch a lib/own.py lib/made.js build/x.c out.log";
    let (report, _server) = attempt_with(&world, &[script], 0, |request| match request.turn() {
        1 if is_implementer(request) => {
            Answer::call("write", json!({"path": "rates.json", "content": "{}"}))
        }
        _ => obedient(request),
    });
    assert_doubts(&report, &[("left-out", "Edits to lib/own.py, rates.json were not committed")]);
}

#[test]
fn an_ignored_file_that_the_tests_need_is_named_to_all_who_can_act_on_it() {
    let world = shop();
    world.write("triumvir.toml", "[project]\ntest = 'test ! -e import || test -e lib/own.py'\n");
    let server = world.write(".gitignore", "lib/\n").commit("Ignore").model(obedient);
    world.plan(&["RUN: mkdir lib; touch lib/own.py import", "RUN: touch two"]);
    let ran = world.run("run plan.md --jobs 2").exits(3);
    ran.says("so in no commit: lib/own.py").says("It may need what task 1 left out.");
    let told = |it: &Request| it.first_user_text().contains("The author wrote lib/own.py");
    assert!(server.requests().iter().any(told));
}

#[test]
fn a_new_file_in_a_submodule_is_named() {
    let (world, inner) = (shop(), shop());
    world.git(&format!(
        "-c protocol.file.allow=always submodule add -q '{}' vendor/lib",
        inner.repo.display()
    ));
    world.commit("Add a submodule");
    let (report, _server) = attempt(&world, &["touch a; echo 8 > vendor/lib/cost"], 0);
    assert_doubts(&report, &[("left-out", "vendor/lib/cost")]);
}

#[test]
fn neither_a_secret_nor_the_mark_in_its_place_is_committed() {
    let cases = [
        (format!("printf 'a\\n{KEY}\\n' > new"), Some("new:2")),
        ("sed -i 's/=.*/=[redacted]/' old".into(), Some("old:1")),
        ("printf '\\0' | cat - old > binary".into(), Some("binary")),
        ("echo '[redacted]' > new".into(), None),
    ];
    for (command, place) in cases {
        let world = shop();
        world.write("old", format!("key={KEY}\n")).commit("Leak");
        let status = if place.is_some() { 3 } else { 0 };
        let (report, _server) =
            attempt_with(&world, &["true"], status, move |request| match request.turn() {
                0 if is_implementer(request) => Answer::bash(&command),
                _ => Answer::success(request),
            });
        match place {
            Some(place) => {
                assert_has(report["blocked"]["says"].as_str().unwrap(), &format!("{place} holds"))
            }
            None => assert_eq!(world.git("show iter/plan:new"), "[redacted]"),
        }
    }
}
