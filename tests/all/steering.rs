//! A run from elsewhere: `--detach`, `watch` without a terminal, `steer`, `stop` and `run.notify`.

use std::{
    fs,
    sync::{Arc, Mutex, mpsc},
};

use serde_json::{Value, json};
use triumvir_testkit::{Answer, ModelServer, Request};

use crate::world::{Ran, World, assert_has, is_implementer, is_tester, obedient, wait_for};

/// Holds the first request that `wanted` accepts, until it is opened.
pub struct Gate {
    pub server: ModelServer,
    arrived: mpsc::Receiver<()>,
    opener: mpsc::Sender<()>,
}

impl Gate {
    pub fn new(
        world: &World,
        wanted: fn(&Request) -> bool,
        script: fn(&Request) -> Answer,
    ) -> Self {
        let ((arrive, arrived), (opener, opened)) = (mpsc::channel(), mpsc::channel());
        let once = Arc::new(Mutex::new(Some((arrive, opened))));
        let server = world.model(move |request| {
            let first = once.lock().unwrap().take_if(|_| wanted(request));
            if let Some((arrive, opened)) = first {
                _ = (arrive.send(()), opened.recv());
            }
            script(request)
        });
        Self { server, arrived, opener }
    }

    pub fn wait(&self) {
        wait_for("the request", || self.arrived.try_recv().is_ok());
    }

    pub fn open(&self) {
        self.opener.send(()).unwrap();
    }

    /// For each request that has `words`: its task, its role's status of success, and its turn.
    pub fn heard(&self, words: &str) -> Vec<String> {
        let requests = self.server.requests();
        let told = |request: &Request| {
            assert_eq!(request.text().matches(words).count(), 1, "{}", request.text());
            let task = request.first_user_text().lines().next().unwrap_or_default();
            format!("{task} {} {}", request.statuses()[0], request.turn())
        };
        requests.iter().filter(|request| request.text().contains(words)).map(told).collect()
    }
}

fn detached(world: &World, gate: &Gate, flags: &str) -> Value {
    let started = world.run(&format!("run plan.md --detach --json {flags}")).exits(0).json();
    gate.wait();
    started
}

#[test]
fn a_steer_reaches_the_next_model_call_and_that_tasks_reviewers_and_replays() {
    let world = World::new();
    let gate = Gate::new(&world, is_implementer, obedient);
    world.plan(&["RUN: touch a", "RUN: touch b", "RUN: touch c"]);
    detached(&world, &gate, "");
    world.run("steer plan '--Use tabs\x1b[2J'").exits(0).says("Steered task 1.\n");
    world.run("steer plan 'Use spaces' --task 3").exits(0);
    world.run("steer plan x --task 9").exits(2).says("the unfinished tasks are: 1, 2, 3");
    world.run("steer plan ' '").exits(2);
    gate.open();

    let watched = world.run("watch").exits(0).says("[1] $ touch a").says("DONE, 3 of 3");
    assert_has(&watched.out, r"[1] the caller steered: --Use tabs\u{1b}[2J");
    let whole = ["Task: @branch approved 0", "Task: e2e done 0"];
    assert_eq!(
        gate.heard("Use tabs"),
        [&["Task: 1 done 1", "Task: 1 compliant 0", "Task: 1 approved 0"], &whole[..]].concat()
    );
    assert_eq!(gate.heard("Use spaces")[0], "Task: 3 done 0");
    assert_has(&world.journal("plan"), "The caller steered task 1: --Use tabs");
    world.run("show plan --transcripts").exits(0).says("-- the caller steers\n   --Use tabs");
    world.run("replay plan").exits(0);
    world.run("steer plan More").exits(2).says("is finished");
}

#[test]
fn work_is_not_accepted_before_anyone_has_heard_a_steer() {
    let world = World::new();
    let gate = Gate::new(&world, |request| request.offers("approved"), obedient);
    world.plan(&["RUN: touch a"]);
    detached(&world, &gate, "");
    world.run("steer plan 'Use tabs'").exits(0);
    gate.open();
    world.run("watch plan").exits(0).says("DONE");
    assert_eq!(gate.heard("Use tabs")[..2], ["Task: 1 done 0", "Task: 1 done 1"]);
    assert_eq!(world.run("show plan --json").json()["doubts"], json!([]));
    world.run("replay plan").exits(0);
}

#[test]
fn a_steer_that_comes_too_late_for_any_agent_is_a_doubt() {
    let world = World::new();
    let gate = Gate::new(&world, is_tester, obedient);
    world.plan(&["RUN: touch a"]);
    detached(&world, &gate, "");
    world.run("steer plan 'Use tabs'").exits(0);
    gate.open();
    world.run("watch plan").exits(0);
    assert_has(&world.journal("plan"), "No agent heard the caller's steer: Use tabs");
}

#[test]
fn stop_pauses_the_run_and_resume_goes_on_with_the_same_conversation() {
    let world = World::new();
    let script = |request: &Request| match is_implementer(request) && request.turn() < 3 {
        true => Answer::bash(format!("echo {} >> a", request.turn())),
        false => Answer::success(request),
    };
    let gate = Gate::new(&world, |request| request.turn() == 2, script);
    world.plan(&["Count"]).run("run plan.md --limit steps=1").exits(3);
    world.run("stop plan").exits(0).says("It was not running");
    world.run("steer plan 'Use tabs'").exits(0).says("It is not running");

    let running = world.spawn("resume plan --limit steps=50");
    gate.wait();
    let stopped = world.run("stop plan --json").exits(0).json();
    assert_eq!((&stopped["status"], &stopped["blocked"]["task"]), (&json!("PARTIAL"), &json!("1")));
    Ran::from(running.wait_with_output().unwrap()).exits(3).says("Reason: paused");
    assert_has(&world.journal("plan"), "The caller stopped the run.");

    world.run("resume plan").exits(0);
    assert_eq!(world.git("show iter/plan:a"), "0\n1\n2");
    let requests = gate.server.requests();
    let [before, after] = [2, 3].map(|at| &requests[at].body["messages"]);
    assert_eq!(before, after);
    assert_eq!(
        gate.heard("Use tabs")[..4],
        [1, 2, 2, 3].map(|turn| format!("Task: 1 done {turn}"))
    );
    world.run("replay plan").exits(0);
}

#[test]
fn detach_returns_only_once_the_preflight_has_passed() {
    let world = World::new();
    let gate = Gate::new(&world, is_implementer, obedient);
    world.run("run none.md --detach").exits(2).says("cannot read the plan");
    world.plan(&["RUN: touch a"]).write("../broken.toml", "[project]\ntest = 'no-such-runner'");
    world
        .run("run plan.md --detach --iter broken --config ../broken.toml")
        .exits(3)
        .says("no-such-runner");

    // Its streams are closed, or this would not return, and it has a session of its own.
    let started = detached(&world, &gate, "");
    let pid = rustix::process::Pid::from_raw(started["pid"].as_i64().unwrap() as i32);
    assert_eq!(rustix::process::getsid(pid).ok(), pid);
    world.run("status").exits(0).says("RUNNING");
    world.run("resume plan --detach").exits(2).says("already running");

    let mut leaving = world.spawn("watch");
    drop(leaving.stdout.take());
    assert!(leaving.wait().unwrap().success());
    let watching = world.spawn("watch --json");
    gate.open();
    let lines = Ran::from(watching.wait_with_output().unwrap()).exits(0).out;
    let seen =
        Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let kinds = |events: &[Value]| Vec::from_iter(events.iter().map(|it| it["event"].clone()));
    assert_eq!(kinds(&seen), kinds(&world.events("plan")));
    assert_eq!(
        (&seen[0]["version"], &seen.last().unwrap()["text"]),
        (&json!(1), &json!("ended: DONE"))
    );
    let output = || fs::read_to_string(started["output"].as_str().unwrap()).unwrap();
    wait_for("the report", || output().contains(r#""status": "DONE""#));
}

#[test]
fn notify_runs_at_every_end_with_the_facts_as_text_and_no_key() {
    let world = World::new();
    let _server = world.model(|request| match request.first_user_text() {
        brief if brief.starts_with("Task: 1") && !brief.contains("Blue") => {
            Answer::finish("blocked", "Which $(touch pwned)?")
        }
        _ => obedient(request),
    });
    let facts = "$TRIUMVIR_ITER|$TRIUMVIR_STATUS|$TRIUMVIR_REASON|$TRIUMVIR_SAYS|$TRIUMVIR_NEXT";
    let key = triumvir_testkit::KEY_ENV;
    world.configure(&format!("[run]\nnotify = 'echo \"{facts}|${key}\" >> ../told; exit 7'"));
    world.run("run none.md").exits(2);
    world.plan(&["Stuck"]).run("run plan.md").exits(3).says("run.notify failed");
    world.run("resume plan --answer Blue").exits(0);
    assert_eq!(
        fs::read_to_string(world.outside().join("told")).unwrap(),
        "plan|BLOCKED|worker-blocked|Which $(touch pwned)?|triumvir resume plan --answer TEXT|\n\
         plan|DONE|||triumvir merge plan|\n"
    );
}
