//! Iterations that go well, from `plan` to `merge` or `discard`.

use super::*;
use crate::{
    draft::{plan_of, planning},
    world::{is_tester, obedient},
};

#[test]
fn a_plan_with_the_bundled_agents() {
    let world = World::new();
    let _server = model(&world, |request| match request.turn() {
        0 if is_tester(request) => Answer::bash("echo 'test -f a' > tests/e2e.t"),
        _ => obedient(request),
    });
    world.plan(&["RUN: echo one > a", "RUN: cp a b"]).commit("Plan");
    let mut seen = Transcript::new(&world);
    seen.both("status").both("stats").both("plan plan.md").run("plan plan.md --mermaid");
    seen.run("run plan.md").run("resume plan --json").run("run plan.md");
    seen.journal("plan").stats("plan").both("status").both("stats plan").both("show plan");
    seen.run("show plan --diffs --task 2").run("show plan --denials").run("show plan --team");
    seen.both("replay plan").both("merge plan").run("status").check("plan-to-merge");
}

#[test]
fn from_a_draft_to_a_clean_branch() {
    let world = World::new();
    let _server = model(&world, planning(|_| plan_of(&["RUN: echo one > a", "RUN: cp a b"])));
    let mut seen = Transcript::new(&world);
    seen.run("draft Colour").run("draft Colour --out other.md --json");
    seen.note("The plan", &fs::read_to_string(world.repo.join("plan.md")).unwrap());
    world.run("run plan.md --limit steps=1").exits(3);
    seen.run("steer plan Tabs").run("steer plan Spaces --task 2 --json").both("stop plan");
    world.run("resume plan --limit steps=50").exits(0);
    seen.run("watch").both("publish plan --no-push").run("follow plan");
    seen.both("merge plan --squash --no-journal").check("draft-to-branch");
}

#[test]
fn a_workflow() {
    let world = scripted();
    let head = "title = 'Notes for {{audience}}'\n[params.audience]\ndefault = 'users'\n";
    let tasks = [
        task("survey", "echo", "Not done: there is no tag", "minutes = 5"),
        task("write", "implementer", "write a one\nconcern Late\ndebt Tidy", "needs = ['survey']"),
        task("goal", "meta", "- one\n- two", "needs = ['write']\ndelegates = ['echo']"),
    ];
    world.write("flow.toml", head.to_owned() + &tasks.concat());
    let mut seen = Transcript::new(&world);
    seen.both("plan flow.toml").run("plan flow.toml --mermaid");
    seen.run("run flow.toml --offline --param audience=packagers").run("resume flow --json");
    seen.journal("flow").run("show flow").both("show flow --team").check("workflow");
}

#[test]
fn a_failed_agent_is_replaced() {
    let world = scripted();
    for (name, script) in [("flaky", "trap"), ("steady", "summary Fine")] {
        world.configure(&format!("[agents.{name}]\nplugin = 'hand'\nrole = 'worker'"));
        world.configure(&format!("settings.script = '{script}'"));
    }
    world.write("flow.toml", task("a", "worker", "Look", ""));
    let mut seen = Transcript::new(&world);
    // Before the run, since afterwards the choice depends on how fast each agent was.
    seen.both("plan flow.toml");
    seen.run("run flow.toml --offline").run("show flow").run("show flow --team");
    seen.journal("flow").check("handed-over");
}

#[test]
fn a_fix_and_a_carrier() {
    let world = World::new();
    let _server = model(&world, |request| match request.turn() {
        0 if crate::world::is_implementer(request) => Answer::bash("touch lid"),
        _ => Answer::success(request),
    });
    let carrier = json!({"mode": "mini", "iter_id": "carried", "red_test_path": "tests/lid.t",
        "cause_summary": "There is no lid", "constraint": "minimal fix"});
    world.write("tests/lid.t", "test -f lid\n").write("carrier.json", carrier.to_string());
    let mut seen = Transcript::new(&world);
    seen.run("fix --red-test tests/lid.t --cause 'There is no lid'").journal("bugfix-lid");
    seen.run("run carrier.json --json --quiet").check("fix");
}

#[test]
fn triage() {
    let world = World::new();
    world.write("src/lib.rs", include_str!("../../fixtures/diagnostics/sample.rs.txt"));
    world.commit("Add a library").write("empty.json", "").write("prose.json", "Hello");
    world.write("lints.json", include_str!("../../fixtures/diagnostics/clippy.jsonl"));
    let mut seen = Transcript::new(&world);
    seen.run("triage lints.json --iter t --offline").run("resume t --json").journal("t");
    seen.run("status").run("show t").run("triage empty.json --offline");
    seen.run("triage prose.json --offline").check("triage");
}

#[test]
fn research() {
    let world = World::new();
    let paper = "# Eviction\n\nWe find that cache eviction by recency misses 12% less than FIFO.\n";
    world.write("papers/lru.md", paper);
    let mut seen = Transcript::new(&world);
    seen.run("research 'cache eviction' --papers papers --offline --iter r --jobs 1");
    seen.run("resume r --json").run("research --print-workflow").run("research --offline");
    seen.check("research");
}

#[test]
fn dispatch() {
    let world = scripted();
    let mut seen = Transcript::new(&world);
    seen.both("dispatch echo --task Hello");
    seen.both("dispatch hand --offline --task 'write a one\nfinding 60 review a:1 Loose'");
    seen.both("dispatch hand --offline --task 'status blocked'");
    seen.both("dispatch hand --offline --task trap").run("dispatch nobody --task Hello");
    seen.run("dispatch implementer --offline --iter one --task 'write a one'").check("dispatch");
}

#[test]
fn merge_and_discard() {
    let world = scripted();
    world.write(".git/info/exclude", "plan.md\n");
    let mut seen = Transcript::new(&world);
    let start = |iter: &str, tasks: &[&str]| {
        world.plan(tasks).run(&format!("run plan.md --offline --iter {iter}"));
    };
    start("clash", &["write a theirs"]);
    start("red", &["write b two"]);
    start("risky", &["write .envrc x"]);
    start("half", &["write c three", "write d four\nstatus blocked"]);
    start("none", &["write e five\nstatus blocked"]);
    world.write("a", "ours").write("tests/new.t", "test ! -e b\n").commit("Move");

    seen.both("merge clash").run("merge red").run("merge risky").run("merge risky --into nowhere");
    seen.run("merge half").run("merge none --partial");
    world.write("c", "mine");
    seen.run("merge half --partial");
    fs::remove_file(world.repo.join("c")).unwrap();
    seen.run("merge half --partial --summary Half --delete-branch");
    world.configure("[merge]\nnotify = 'echo Nobody is there; exit 1'");
    seen.run("merge risky --allow-sensitive-files --json").run("merge risky");
    seen.note("The index", &world.git("show main:docs/journals/INDEX.md"));
    seen.run("discard none").run("discard clash --json").run("discard none").run("discard half");
    seen.run("resume none").run("merge nothing").run("discard nothing");
    seen.run("status").check("merge-and-discard");
}

#[test]
fn replay() {
    let world = scripted();
    world.plan(&["exec echo one > a"]).run("run plan.md --offline").exits(0);
    let mut seen = Transcript::new(&world);
    seen.hide(r"\b[0-9.]+ [kKM]i?B\b", "[size]").hide(r#""bytes": ?\d+"#, r#""bytes": [number]"#);
    seen.both("replay plan --export ../plan.bundle").run("replay ../plan.bundle");
    seen.run("replay ../plan.bundle --unsandboxed").run("replay plan.md").run("replay nothing");
    let log = fs::read_to_string(world.log_path("plan")).unwrap();
    fs::write(world.log_path("plan"), log.replace("echo one", "echo two")).unwrap();
    seen.both("replay plan").check("replay");
}

#[test]
fn mcp() {
    let world = scripted();
    world.plan(&["write a one"]);
    let run = |id| json!({"file": "plan.md", "id": id, "offline": true, "wait_seconds": 300});
    let mut seen = Transcript::new(&world);
    seen.mcp(&[
        ("plan", json!({"file": "plan.md"})),
        ("plan", json!({"file": "missing.md"})),
        ("plan", json!({"path": "plan.md"})),
        ("run", run("one")),
        ("run", run("two")),
        ("run", run("a/b")),
        ("status", json!({"id": "one"})),
        ("show", json!({"id": "one", "diffs": true})),
        ("merge", json!({"id": "one", "wait_seconds": 300})),
        ("discard", json!({"id": "two"})),
        ("resume", json!({"id": "nothing"})),
        ("status", json!({})),
    ]);
    seen.check("mcp");
}
