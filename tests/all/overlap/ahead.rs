//! In a chain, the next task starts on a candidate that is not yet accepted.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

const COMMITTED: &str = r#""event":"committed""#;

/// Task 1 writes a draft, and mends it when it is told to. Quality holds each verdict on the draft
/// until task 2 has got as far as `until`.
fn with_a_draft(world: &World, until: &'static str) -> impl Fn(&Request) -> Answer + use<> {
    let log = Log::of(world);
    move |request| match task_of(request) {
        "1" if is_quality(request) && sees(request, "+draft") => {
            log.wait(1, &[until, r#""unit":"2""#]);
            Answer::finish("changes_requested", "It is a draft.")
        }
        "1" if is_implementer(request) && request.turn() == 0 && sees(request, "is a draft") => {
            Answer::bash("echo mended > one")
        }
        _ => obedient(request),
    }
}

#[test]
fn the_next_task_starts_during_the_review_and_no_tree_is_tested_twice() {
    let world = World::new();
    let log = Log::of(&world);
    let server = world.configure("project.jobs = 2").model(move |request| {
        if let (true, Ok(task @ 1..=2)) = (is_quality(request), task_of(request).parse::<usize>()) {
            log.wait(task + 1, &[COMMITTED]);
        }
        obedient(request)
    });
    world.plan(&["RUN: echo 1 > one", "RUN: cat one > two", "RUN: cat one two > three"]);
    world.run("run plan.md --iter t").exits(0).says("(ahead, on 1)");

    let events = world.events("t");
    assert!(first(&events, "committed", "2") < first(&events, "joined", "1"));
    assert!(first(&events, "joined", "1") < first(&events, "begun", "3"), "there are two jobs");
    assert_eq!(
        (landed(&world), world.git("show iter/t:three")),
        (vec!["1".into(), "2".into(), "3".into()], "1\n1".into())
    );
    assert_eq!((suite_runs(&world).len(), of_kind(&events, "rebased").len()), (3, 0));
    let second = server.requests().into_iter().find(|it| task_of(it) == "2").unwrap();
    assert!(sees(&second, "- iter t.1: Step 1"), "it is told what it builds on");
    assert_eq!(world.stats("t")["thrown_away"], Value::Null);
    world.run("show t").exits(0).says("starts ahead, on the candidate of task 1");
    world.run("replay t").exits(0);
}

#[test]
fn one_job_works_on_one_task() {
    let world = World::new();
    let _server = world.configure("project.jobs = 2").model(obedient);
    world.plan(&["RUN: echo 1 > one", "RUN: cat one > two"]);
    world.run("run plan.md --iter t --jobs 1").exits(0);
    let events = world.events("t");
    assert!(first(&events, "joined", "1") < first(&events, "begun", "2"));
}

#[test]
fn after_a_repair_the_work_ahead_is_tested_and_reviewed_again_but_not_written_again() {
    let world = World::new();
    let _server = world.model(with_a_draft(&world, r#""event":"tested""#));
    world.plan(&["RUN: echo draft > one", "RUN: echo 2 > two"]);
    world.run("run plan.md --iter t --jobs 2").exits(0);

    assert_eq!(landed(&world), ["1", "2"]);
    assert_eq!(world.git("log --format=%H -Sdraft main..iter/t -- one"), "");
    assert_eq!(dispatches(&world, "t").iter().filter(|it| *it == "2:implementer").count(), 1);
    let last = suite_runs(&world).pop().unwrap();
    let (commit, task) =
        (world.git("log -1 --format=%H iter/t -- two"), &world.stats("t")["tasks"][1]);
    assert_eq!([&last["tests"]["commit"], &task["reviews"][0]["commit"]].map(word), [&*commit; 2]);
    world.run("replay t --export ../t.bundle").exits(0);
    let recording = world.outside().join("t.bundle");
    World::empty().run(&format!("replay '{}'", recording.display())).exits(0);
}

#[test]
fn work_that_a_repair_breaks_goes_back_without_a_strike_and_counts_as_thrown_away() {
    for (second, mend) in [
        ("echo more >> one", "printf 'mended\\nmore\\n' > one"),
        ("echo 'grep -q draft one' > tests/two.t", "echo 'grep -q mended one' > tests/two.t"),
    ] {
        let world = World::new();
        let model = with_a_draft(&world, COMMITTED);
        let _server = world.model(move |request| {
            let is_told = sees(request, "The task before this one has changed");
            match is_told && request.turn() == 0 {
                true => Answer::bash(mend),
                false => model(request),
            }
        });
        world.plan(&["RUN: echo draft > one", &format!("RUN: {second}")]);
        world.run("run plan.md --iter t --jobs 2").exits(0);

        let stats = world.stats("t");
        assert_eq!([0, 1].map(|task| stats["tasks"][task]["rejections"].clone()), [1, 0]);
        assert_eq!(stats["agents"]["implementer"]["record"]["failed"], 1, "only the draft");
        assert!(stats["thrown_away"]["steps"].as_u64() >= Some(2), "{stats}");
        world.run("stats t").exits(0).says("Of that, thrown away");
        world.run("show t").exits(0).says("THROWN AWAY, AS THE TASK BENEATH CHANGED");
        world.run("replay t").exits(0);
    }
}

#[test]
fn work_that_leant_on_a_draft_is_not_accepted_without_it() {
    let world = World::new();
    let log = Log::of(&world);
    let _server = world.model(move |request| match task_of(request) {
        "1" if is_quality(request) && sees(request, "+++ b/two") => {
            log.wait(1, &[r#""event":"reported""#, r#""status":"approved""#]);
            Answer::finish("changes_requested", "It overreaches.")
        }
        "1" if request.turn() == 0 && is_implementer(request) && sees(request, "overreaches") => {
            Answer::bash("rm two")
        }
        "2" if request.offers("compliant") => match &request.last_results()[..] {
            [] => Answer::bash("cat two"),
            [said] if said.contains("No such file") => Answer::finish("non_compliant", "No file."),
            _ => obedient(request),
        },
        _ => obedient(request),
    });
    world.plan(&["RUN: touch one; echo 2 > two", "RUN: echo 2 > two"]);
    world.run("run plan.md --iter t --jobs 2").exits(0);

    assert_eq!(world.git("log --format=%s iter/t -- two"), "iter t.2: Step 2");
    let stats = world.stats("t");
    assert_eq!([&stats["tasks"][1]["rejections"], &stats["thrown_away"]["dispatches"]], [0, 4]);
    world.run("replay t").exits(0);
}

#[test]
fn a_task_that_is_blocked_by_a_draft_is_done_again_once_that_is_mended() {
    let world = World::new();
    let (log, was_blocked) = (Log::of(&world), AtomicBool::new(false));
    let model = with_a_draft(&world, r#""event":"dispatched""#);
    let _server = world.model(move |request| {
        if task_of(request) == "2" && !was_blocked.swap(true, SeqCst) {
            return Answer::finish("blocked", "The first file is only a draft.");
        }
        if is_quality(request) {
            log.wait(1, &[r#""status":"blocked""#, r#""event":"reported""#]);
        }
        model(request)
    });
    world.plan(&["RUN: echo draft > one", "RUN: cat one > two"]);
    world.run("run plan.md --iter t --jobs 2").exits(0);
    assert_eq!(world.git("show iter/t:two"), "mended");
    assert_eq!(world.stats("t")["thrown_away"]["dispatches"], 1);
    world.run("replay t").exits(0);
}

#[test]
fn a_task_that_is_blocked_on_accepted_work_stops_the_run() {
    let world = World::new();
    let log = Log::of(&world);
    let _server = world.model(move |request| match task_of(request) {
        "2" => Answer::finish("blocked", "Which colour?"),
        _ if is_quality(request) => {
            log.wait(1, &[r#""status":"blocked""#, r#""event":"reported""#]);
            obedient(request)
        }
        _ => obedient(request),
    });
    world.plan(&["RUN: echo 1 > one", "Paint it."]);
    let report = world.run("run plan.md --iter t --jobs 2 --json").exits(3).json();
    assert_eq!((&report["blocked"]["task"], landed(&world)), (&"2".into(), vec!["1".into()]));
    assert_eq!(dispatches(&world, "t").iter().filter(|it| *it == "2:implementer").count(), 1);
}

#[test]
fn after_a_stop_the_work_ahead_is_under_a_ref_and_resume_builds_on_it() {
    for (flags, tasks) in [("", &["1", "2"][..]), ("--jobs 1", &["1", "2"]), ("--skip 1", &["2"])] {
        let world = World::new();
        let model = with_a_draft(&world, COMMITTED);
        let _server = world.model(move |request| match sees(request, "is a draft") {
            true if is_implementer(request) && !sees(request, "Step 1, again") => obedient(request),
            _ => model(request),
        });
        world.plan(&["RUN: echo draft > one", "RUN: echo 2 > two"]);
        let stopped = world.run("run plan.md --iter t --jobs 2").exits(3).says("Task: 1");
        assert!(landed(&world).is_empty());
        let saved = of_kind(&world.events("t"), "saved").into_iter().rfind(|it| it["unit"] == "2");
        let saved = word(&saved.unwrap()["reference"]);
        assert_eq!(world.git(&format!("show {saved}:two")), "2");
        assert_has(&stopped.err, &saved);

        world.plan(&["RUN: echo mended > one", "RUN: echo 2 > two"]);
        world.run(&format!("resume t {flags}")).exits(0);
        assert_eq!(landed(&world), tasks);
        assert_eq!(world.files("iter/t").contains(&"one".into()), tasks.len() == 2);
        assert_eq!(dispatches(&world, "t").iter().filter(|it| *it == "2:implementer").count(), 1);
        world.run("replay t").exits(0);
    }
}

#[test]
fn work_ahead_is_judged_against_the_tests_of_the_candidate_beneath() {
    let world = World::new();
    let log = Log::of(&world);
    let _server = world.model(move |request| {
        if is_quality(request) && task_of(request) == "1" {
            log.wait(1, &[r#""event":"tested""#, r#""unit":"2""#]);
        }
        obedient(request)
    });
    world.plan(&["RUN: echo true > tests/one.t", "RUN: rm tests/one.t"]);
    let ran = world.run("run plan.md --iter t --jobs 2").exits(0);
    let runs = of_kind(&world.events("t"), "tested");
    let second = runs.iter().find(|it| it["unit"] == "2").unwrap();
    assert_has(&second["findings"].to_string(), "fell from 2 to 1");
    ran.says("fell from 2 to 1");
}

#[test]
fn work_ahead_has_the_dependencies_that_the_candidate_added() {
    let world = World::new();
    let project = "[project]\ntest = 'true'\nsetup = 'mkdir -p deps; cp requirements.txt deps'\n";
    world.write("triumvir.toml", project).write("requirements.txt", "old\n");
    world.write(".gitignore", "deps\n").commit("Setup");
    let log = Log::of(&world);
    let _server = world.model(move |request| {
        if is_quality(request) {
            log.wait(2, &[COMMITTED]);
        }
        obedient(request)
    });
    world.plan(&["RUN: echo new > requirements.txt", "RUN: cp deps/requirements.txt seen"]);
    world.run("run plan.md --iter t --jobs 2 --allow-setup --allow-new-dependencies").exits(0);
    assert_eq!(world.git("show iter/t:seen"), "new");
    world.run("replay t").exits(0);
}
