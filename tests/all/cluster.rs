//! Runs on workers, through a real NATS server. `cargo xtask cluster` runs the ignored ones.

mod accounts;
mod faults;
mod rig;
mod trust;

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::Value;
use triumvir_testkit::{Answer, Api, KEY_ENV, ModelServer};

use crate::{
    external::acp,
    steering::Gate,
    teams::{answers, company, of_kind, task, with_mate, word},
    world::{World, assert_has, is_implementer, is_tester, obedient, wait_for},
};
pub use rig::Process;
use rig::{Server, holder, news};

const RUN: &str = "run plan.md --iter t";

/// Three independent tasks, and one that needs them all. A command that ran twice would show.
fn parallel_plan() -> World {
    let world = World::new();
    world.plan(&[
        "Depends on: none\n\nRUN: echo one >> a; echo 'test -f a' > tests/a.t",
        "Depends on: none\n\nRUN: mkdir -p bin; echo two >> bin/b; chmod +x bin/b; ln -s bin/b link",
        "Depends on: none\n\nRUN: seq 200000 | gzip -n >> c.gz; mv tests/base.t tests/c.t",
        "Depends on: 1, 2, 3\n\nRUN: cat a link >> d",
    ]);
    world
}

/// The branch's tree, less the folders of its journal and stats.
fn tree(world: &World) -> Vec<String> {
    let is_work = |entry: &&str| !entry.ends_with("\tdocs") && !entry.ends_with("\tbench");
    world.git("ls-tree iter/t").lines().filter(is_work).map(Into::into).collect()
}

/// Each task is on the branch once, the tree is that of a run on one machine, and it replays here.
#[track_caller]
fn assert_as_on_one_machine(world: &World) {
    static LOCAL: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| {
        let world = parallel_plan();
        let _model = world.model(obedient);
        world.run(&format!("{RUN} --jobs 3")).exits(0);
        tree(&world)
    });
    assert_eq!(tree(world), *LOCAL);
    let subjects = world.subjects("main..iter/t");
    assert_eq!(subjects.iter().filter(|it| it.contains("Step")).count(), 4, "{subjects:?}");
    let reported = of_kind(&world.events("t"), "reported");
    let dispatches = BTreeSet::from_iter(reported.iter().map(|it| it["dispatch"].as_u64()));
    assert_eq!((reported.len(), dispatches.len()), (14, 14), "each result counts once");
    world.run("replay t").exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_parallel_plan_on_three_workers_ends_as_on_one_machine() {
    let (server, world) = (Server::start(), parallel_plan());
    let model = world.model(obedient);
    let _workers = server.workers(3, Some(&model), "");
    server.coordinate(&world, RUN).ended().exits(0).says("each worker's key");

    let names = BTreeSet::from_iter(news(&world, "taken").iter().map(|it| word(&it["worker"])));
    assert_eq!(Vec::from_iter(names), ["w1", "w2", "w3"]);
    let billed = of_kind(&world.events("t"), "returned");
    assert_eq!(billed.iter().filter(|it| it["bill"].is_object()).count(), model.requests().len());
    assert_as_on_one_machine(&world);
    world.run("show t").exits(0).says("taken by worker w2");
    world.run("merge t").exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_steer_reaches_an_agent_on_a_worker() {
    let (server, world) = (Server::start(), World::new());
    let gate = Gate::new(&world, is_implementer, obedient);
    let _workers = server.workers(1, Some(&gate.server), "");
    let mut run = server.coordinate(world.plan(&["RUN: touch a"]), RUN);
    gate.wait();
    world.run("steer t 'Use tabs'").exits(0);
    gate.open();
    run.ended().exits(0);
    assert_eq!(gate.heard("Use tabs")[..2], ["Task: 1 done 1", "Task: 1 compliant 0"]);
    world.run("replay t").exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_run_with_no_workers_says_that_it_waits_and_status_lists_them() {
    let (server, world) = (Server::start(), World::new());
    world.write(
        "team.toml",
        task("a", "echo", "Hello", "") + &task("b", "echo", "Bye", "needs = ['a']"),
    );
    let mut run = server.coordinate(&world, "run team.toml --iter t");
    run.wait_to_say("waiting for a worker: there is none");
    world.run("status").exits(0).says("RUNNING").says("There are no workers at");

    let mut workers = server.workers(2, None, "--jobs 3");
    run.ended().exits(0);
    assert_eq!(answers(&world, "t")["a"], "Hello");
    assert_eq!(news(&world, "waiting").len(), 1);
    let status = format!("status --nats {}", server.url());
    World::empty().run(&status).exits(0).says("2 workers at").says("0/3");
    workers[0].process.signal(Signal::TERM);
    workers[0].process.ended().exits(130);
    let listed = world.run(&format!("{status} --json")).json()["workers"][server.url()].clone();
    assert_eq!((listed[0]["name"].as_str(), &listed[1]), (Some("w2"), &Value::Null));
}

#[test]
#[ignore = "needs nats-server"]
fn a_large_repository_goes_through_once_and_then_only_what_changed() {
    let (server, world) = (Server::start(), World::new());
    world.git("config core.compression 0");
    let noise = "for n in $(seq 50); do head -c 1048576 /dev/urandom > noise$n; done";
    assert!(world.program("sh").args(["-c", noise]).status().unwrap().success());
    world.commit("Noise").plan(&["RUN: cat noise* | wc -c > size", "RUN: cp size again"]);
    let model = world.model(obedient);
    let _workers = server.workers(1, Some(&model), "");
    server.coordinate(&world, RUN).ended().exits(0);

    assert_eq!(world.git("show iter/t:again"), (50 << 20).to_string());
    let sent = Vec::from_iter(news(&world, "sent").iter().map(|it| it["bytes"].as_u64().unwrap()));
    println!("bytes sent: {sent:?}");
    assert!(sent[0] > 50 << 20 && sent.len() > 1, "{sent:?}");
    assert!(sent[1..].iter().sum::<u64>() < 10_000, "{sent:?}");
}

#[test]
#[ignore = "needs nats-server"]
fn mail_calls_and_facts_cross_workers_with_a_plugin_that_goes_by_digest() {
    let (server, world) = (Server::start(), with_mate());
    let asks = "state sky is blue\npost b high met a b\nreceive 200000";
    let tells = "receive 200000\nfind sky\npost a high met b a";
    world.write("team.toml", task("a", "mate", asks, "") + &task("b", "mate", tells, ""));
    let strict = server.worker(World::empty(), "strict", "");
    let refused = server.coordinate(&world, "run team.toml --iter t --offline").ended().exits(3);
    refused.says("infra").says("plugin `mate` with sha256").says("--allow-plugins");
    drop(strict);

    let _workers = server.workers(2, None, "--allow-plugins");
    world.run("resume t").exits(0);
    let said = answers(&world, "t");
    assert_has(&said["a"], "receive: ok b#0 met b a");
    assert_has(&said["b"], "receive: ok a#0 met a b");
    assert_has(&said["b"], "sky is blue");
    world.run("replay t").exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn one_budget_holds_for_all_workers_and_a_paused_run_goes_on_here() {
    let (server, world) = (Server::start(), parallel_plan());
    let model = world.model(obedient);
    let _workers = server.workers(3, Some(&model), "");
    let paused = server.coordinate(&world, &format!("{RUN} --limit steps=3")).ended().exits(3);
    paused.says("limits.steps = 3 is used up");
    assert_eq!(model.requests().len(), 3);

    // From the workers to this machine, back, and here again, each time within a dispatch.
    world.run("resume t --local --jobs 3 --limit steps=5").exits(3);
    server.coordinate(&world, "resume t --limit steps=9").ended().exits(3);
    world.run("resume t --local --limit steps=99").exits(0);
    assert_eq!(model.requests().len(), 4 * 4 + 2, "no reply was paid for twice");
    assert_as_on_one_machine(&world);
}

#[test]
#[ignore = "needs nats-server"]
fn setup_runs_on_a_worker_by_its_own_consent_and_hooks_run_here() {
    let (server, world) = (Server::start(), World::new());
    let config = "[project]\ntest = 'sh run-tests.sh'\nsetup = 'echo fetched > vendor'\n";
    world.write("triumvir.toml", config).commit("Setup").plan(&["RUN: cp vendor copy"]);
    world.write_script(".git/hooks/pre-commit", "#!/bin/sh\necho hooked >> copy\n");
    let model = world.model(obedient);
    let strict = server.workers(1, Some(&model), "");
    let refused = server.coordinate(&world, &format!("{RUN} --allow-setup")).ended().exits(3);
    refused.says("start the worker with --allow-setup");
    drop(strict);

    let _workers = server.workers(1, Some(&model), "--allow-setup");
    world.run("resume t").exits(0);
    assert_eq!(world.git("show iter/t:copy"), "fetched\nhooked");
    assert!(!world.files("iter/t").contains(&"vendor".into()));
    world.run("replay t").exits(0);
}

#[test]
fn a_bad_address_or_a_repository_that_cannot_travel_changes_nothing() {
    let world = World::new();
    world.plan(&["Nothing"]);
    let run = |url: &str| world.run(&format!("{RUN} --offline --nats {url}")).exits(2);
    assert!(!run("http://ann:sesame@127.0.0.1").says("nats://HOST:PORT").err.contains("sesame"));
    world.run("worker --nats 'a b'").exits(2).says("nats://HOST:PORT");

    // It accepts connections, and closes them.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    run(&address).says("cannot connect to the NATS server").says("nats-server -js");
    world.write(".gitattributes", "*.bin filter=lfs -text\n").commit("LFS");
    run(&address).says("`filter=lfs`");
    assert_eq!(world.git("branch --list 'iter/*'"), "");
}

#[test]
#[ignore = "needs nats-server: cargo xtask cluster"]
fn a_cli_on_a_worker_spends_the_runs_budget_and_loads_the_coordinators_skills() {
    let (server, world, home) = (Server::start(), World::new(), World::empty());
    world
        .plan(&["Add the file `a`."])
        .write("../home/.agents/skills/own/SKILL.md", "---\ndescription: Mine\n---\nOWN");
    let model =
        ModelServer::start(
            |it| if it.tools.is_empty() { Answer::text("Hello") } else { obedient(it) },
        );
    let turn = "calls skill '{\"name\":\"own\"}' | grep -o OWN > a; uses Asking completed
        for _ in 1 2 3; do model > /dev/null; done; verdict done";
    for machine in [&world, &home] {
        machine.configure(&model.config("default", Api::Anthropic));
        acp::hire(machine, "implementer", turn, "model = 'default'\ngrants.network = true");
    }
    // The command is the same on both machines.
    let path = ".config/triumvir/config.toml";
    std::fs::copy(home.home.join(path), world.home.join(path)).unwrap();
    let _worker = server.worker(home, "w1", "");

    server
        .coordinate(&world, &format!("{RUN} --limit steps=2"))
        .ended()
        .exits(3)
        .says("limits.steps = 2");
    assert_eq!(model.requests().len(), 2);
    server.coordinate(&world, "resume t --limit steps=50").ended().exits(0);
    assert_eq!(world.git("show iter/t:a"), "OWN");
    let implementer = &world.stats("t")["agents"]["implementer"];
    assert_eq!((&implementer["steps"], &implementer["tool_calls"]), (&5.into(), &2.into()));
    world.run("replay t").exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_worker_counts_only_the_findings_that_a_task_introduces() {
    let (server, world) = (Server::start(), crate::linters::linted(1));
    let model = world.model(obedient);
    let _workers = server.workers(1, Some(&model), "");
    world.plan(&["RUN: mv a.src b.src; sh lint.sh", "RUN: echo BADnew > c.src"]);
    let ended = server.coordinate(&world, RUN).ended().exits(3);
    ended.says("[1] lint: 0 new findings, 1 old").says("c.src:1: BADnew");
    assert_eq!(world.git("log --all --format=%s -- lint.sarif"), "");
    world.run("replay t").exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn an_author_asks_a_task_that_runs_on_another_worker() {
    let (server, world) = (Server::start(), World::new());
    let model = world.model(company::asking(company::writers(&world, &[("a", ""), ("b", "")])));
    let _workers = server.workers(2, Some(&model), "");
    server.coordinate(&world, "run team.toml --iter t").ended().exits(0);
    assert_eq!(world.git("show iter/t:b.txt"), "kettle");
    world.run("replay t").exits(0);
}
