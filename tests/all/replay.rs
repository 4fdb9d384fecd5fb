//! Replay: the same outcome from the record alone, the first divergence, and exported recordings.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use serde_json::{Value, json};
use triumvir_testkit::{Answer, KEY, KEY_ENV};

use crate::world::{Ran, World, assert_has, is_implementer, obedient, wait_for};

/// Runs `replay` with no key in the environment.
fn replay(world: &World, words: &str) -> Ran {
    world.command(&format!("replay {words}")).env_remove(KEY_ENV).output().unwrap().into()
}

fn finished(tasks: &[&str]) -> World {
    let world = World::new();
    let _server = world.model(obedient);
    world.plan(tasks).run("run plan.md").exits(0);
    world
}

fn count(world: &World, kind: &str) -> usize {
    world.events("plan").iter().filter(|event| event["event"] == kind).count()
}

/// Rewrites the log with `change` applied to every event, for as long as `then` runs.
fn with_edited_log<T>(world: &World, change: impl Fn(&mut Value), then: impl FnOnce() -> T) -> T {
    let (path, mut events) = (world.log_path("plan"), world.events("plan"));
    let original = fs::read(&path).unwrap();
    events.iter_mut().for_each(change);
    fs::write(&path, events.iter().map(|event| format!("{event}\n")).collect::<String>()).unwrap();
    let result = then();
    fs::write(&path, original).unwrap();
    result
}

#[test]
fn a_run_replays_without_a_model_and_changes_nothing() {
    let world = World::new();
    let server = world.model(obedient);
    world.write_script(".git/hooks/pre-commit", "#!/bin/sh\necho formatted >> a\n");
    world.plan(&["RUN: echo one > a", "RUN: cp a b; exit 7"]).commit("Plan");
    world.run("run plan.md").exits(0);
    let snapshot = || (world.git("for-each-ref"), world.events("plan"), server.requests().len());
    let before = snapshot();
    world.git("gc -q --prune=now");

    let replayed = replay(&world, "plan --json").exits(0).json();
    assert_eq!((&replayed["same"], &replayed["assumed"]), (&json!(true), &json!([])));
    assert_eq!(replayed["matched"]["commands"], 2);
    assert_eq!(replayed["matched"]["calls"], count(&world, "called"));
    assert_eq!(replayed["matched"]["reports"], count(&world, "reported"));
    assert_eq!(replayed["matched"]["test_runs"], 5);
    assert!(snapshot() == before);
    assert_eq!(fs::read_dir(world.home.join(".local/state/triumvir/replay")).unwrap().count(), 0);

    world.write_script(".git/hooks/pre-commit", "#!/bin/sh\nexit 9\n");
    replay(&world, "plan").exits(3).says("the commit hooks").says("exit status 9");
}

#[test]
fn a_command_that_writes_something_else_diverges_with_a_diff() {
    let world = finished(&["RUN: od -An -N8 -tx8 /dev/urandom > dice"]);
    let recorded = world.git("show iter/plan:dice");
    let ran = replay(&world, "plan").exits(3).says("in task 1: the tree that the author left");
    ran.says("+++ b/dice").says(&format!("-{recorded}"));
}

#[test]
fn a_forged_record_diverges_at_the_forged_event() {
    let world = finished(&["RUN: touch a"]);
    let forgeries = [
        ("/answer/inline/ran/status", json!(1), "implementer's command `touch a`"),
        ("/call/inline/exec/script", json!("touch b"), "a call by implementer"),
        ("/report/summary", json!("Forged"), "implementer's report"),
        ("/tests/status", json!(1), "the tests of"),
        ("/commit/id", json!(world.git("rev-parse main")), "task 1's commit"),
    ];
    for (pointer, value, what) in forgeries {
        let line = 1 + world
            .events("plan")
            .iter()
            .position(|event| event.pointer(pointer).is_some())
            .unwrap();
        let forge =
            |event: &mut Value| _ = event.pointer_mut(pointer).map(|old| *old = value.clone());
        let replayed =
            with_edited_log(&world, forge, || replay(&world, "plan --json")).exits(3).json();
        assert_has(replayed["divergence"]["what"].as_str().unwrap(), what);
        assert_eq!(replayed["divergence"]["line"], line);
    }
}

#[test]
fn a_killed_run_with_a_dropped_attempt_and_the_users_commit_replays() {
    let world = World::new();
    let _server = world.model(|request| match request.first_user_text() {
        task if !is_implementer(request) || task.contains("Use blue") => obedient(request),
        task if task.contains("RUN: cp mine") => Answer::finish("blocked", "Which colour?"),
        _ if request.turn() == 0 => Answer::bash("echo $RANDOM$$ > half; sleep 600"),
        _ => Answer::success(request),
    });
    world.plan(&["Be slow.", "RUN: cp mine b"]);
    let mut run = world.spawn("run plan.md");
    let work = world.home.join(".local/state/triumvir/work");
    wait_for("the command's first half", || {
        let mut repositories = fs::read_dir(&work).into_iter().flatten().flatten();
        repositories.any(|folder| folder.path().join("plan/1/tree/half").exists())
    });
    run.kill().unwrap();
    run.wait().unwrap();
    replay(&world, "plan").exits(0);

    world.run("resume plan").exits(3).says("Which colour?");
    world.git("switch -q iter/plan");
    world.write("mine", "by hand\n").git("add mine");
    world.git("commit -q -m Mine");
    world.git("switch -q main");
    world.run("resume plan --answer 'Use blue'").exits(0);
    assert_eq!((count(&world, "dropped"), count(&world, "adopted")), (1, 1));
    replay(&world, "plan --export ../plan.bundle").exits(0);
    for source in ["plan", "../plan.bundle"] {
        replay(&world, source)
            .exits(0)
            .says("the cut-off command")
            .says("the caller's own commits");
    }
}

#[test]
fn a_mini_run_replays_with_the_agent_that_gave_no_verdict() {
    let (world, mute) = (World::new(), Arc::new(AtomicBool::new(true)));
    let is_mute = Arc::clone(&mute);
    let _server = world.model(move |request| match request.turn() {
        0 if is_implementer(request) => Answer::bash("touch fixed"),
        _ if is_mute.load(Relaxed) => Answer::text("Hm."),
        _ => Answer::success(request),
    });
    world.write("tests/crash.t", "test -f fixed\n");
    world.run("fix --red-test tests/crash.t --cause 'A file is missing' --iter plan").exits(3);
    mute.store(false, Relaxed);
    world.run("resume plan").exits(0);
    assert_eq!(count(&world, "failed"), 1);
    replay(&world, "plan").exits(0).says("2 commands");
}

#[test]
fn merged_and_discarded_iterations_still_replay_and_count() {
    let world = finished(&["RUN: touch a"]);
    world.run("run plan.md --iter unwanted --offline").exits(3);
    world.commit("The base moves on");
    world.run("merge plan --delete-branch").exits(0);
    world.run("discard unwanted").exits(0);
    world.git("reflog expire --expire=now --all");
    world.git("gc -q --prune=now");

    assert_eq!(count(&world, "retested"), 1);
    assert_eq!(replay(&world, "plan --json").exits(0).json()["matched"]["test_runs"], 5);
    replay(&world, "unwanted").exits(0).says("1 report");
    world.run("status").exits(0).says("MERGED").says("DISCARDED");
    world.run("stats --by task").exits(0).says("plan/1").says("unwanted/1");
    world.run("show plan").exits(0).says("merged");
}

#[test]
fn a_parallel_run_with_a_conflict_replays() {
    let world = World::new();
    let _server = world.model(obedient);
    let task = |id| {
        format!(
            "[[task]]\nid = '{id}'\nagent = 'implementer'\ntext = '''\nWrite.\nRUN: echo {id} > shared\n'''\n"
        )
    };
    world
        .write("plan.toml", task("a") + &task("b"))
        .run("run plan.toml --jobs 2 --iter plan")
        .exits(0);
    let events = world.events("plan");
    assert!(events.iter().any(|event| event["conflicts"] == json!(["shared"])));
    world.git("gc -q --prune=now");
    assert_eq!(replay(&world, "plan --json").exits(0).json()["matched"]["commands"], 3);
}

#[test]
fn an_export_holds_no_key_or_path_and_replays_elsewhere() {
    let world = World::new();
    // Like real models, this one goes on to use the absolute path that it has seen.
    let _server = world.model(|request| match request.turn() {
        0 if is_implementer(request) => Answer::bash("seq 2000; pwd"),
        1 if is_implementer(request) => {
            let results = request.last_results().concat();
            let folder = results.lines().find(|line| line.starts_with('/')).unwrap();
            Answer::bash(format!("cd {folder} && touch a # {KEY}"))
        }
        _ => Answer::success(request),
    });
    world.commit("Second").plan(&["Make a."]).write("../own.toml", "");
    world.run("run plan.md --config ../own.toml").exits(0);
    replay(&world, "plan").exits(0);
    world.run("replay plan --export plan.md").exits(2).says("is not a recording");
    world.run("replay plan --export ../plan.bundle").exits(0);
    let bundle = world.outside().join("plan.bundle");

    let elsewhere = World::empty();
    replay(&elsewhere, bundle.to_str().unwrap()).exits(0).says("2 commands");
    elsewhere.git(&format!("clone -q {} .", bundle.display()));
    assert_has(&elsewhere.git("show HEAD:events.jsonl"), "/worktrees_");
    for private in [KEY, world.outside().to_str().unwrap()] {
        let found = elsewhere.program("git").args(["grep", "-F", private]).output().unwrap();
        Ran::from(found).exits(1);
    }
    world.git("clone -q . ../clone");
    replay(&world, "-C ../clone ../plan.bundle").exits(0);

    let bytes = fs::read(&bundle).unwrap();
    world.write("cut.bundle", &bytes[..bytes.len() / 2]);
    for unfit in ["cut.bundle", "plan.md"] {
        replay(&world, unfit).exits(2).says("is not a usable recording");
    }
}

#[test]
fn a_recording_from_a_file_is_granted_nothing() {
    let world = World::new();
    let (_server, outside) = (world.model(obedient), world.outside().join("outside"));
    fs::create_dir(&outside).unwrap();
    world.plan(&[&format!("RUN: touch a {}/mark", outside.display())]);
    world.run("run plan.md --unsandboxed").exits(0);
    fs::remove_file(outside.join("mark")).unwrap();
    replay(&world, "plan --export ../plan.bundle").exits(0);

    // Not even what the user grants to their own runs.
    world.configure(&format!("[sandbox]\nwrite = [{outside:?}]"));
    replay(&world, "../plan.bundle").exits(3).says("actual:   exit status 1");
    replay(&world, "../plan.bundle --unsandboxed").exits(2).says("only runs in the sandbox");
    assert!(!outside.join("mark").exists());

    let stray = outside.join("stray");
    let escape = |event: &mut Value| _ = event.get_mut("slot").map(|slot| *slot = json!(stray));
    with_edited_log(&world, escape, || replay(&world, "plan")).exits(2).says("no proper worktree");
    assert!(!stray.exists());
}

#[test]
fn setup_has_the_network_only_with_the_flag() {
    let world = World::new();
    let server = world.model(obedient);
    let port = server.url().rsplit(':').next().unwrap().split('/').next().unwrap().to_owned();
    world.configure(&format!("[project]\nsetup = 'exec 3<>/dev/tcp/127.0.0.1/{port}'"));
    world.plan(&["RUN: touch a"]).run("run plan.md --allow-setup").exits(0);
    replay(&world, "plan").exits(3).says("Pass --allow-setup");
    replay(&world, "plan --allow-setup").exits(0);
}
