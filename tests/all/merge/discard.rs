//! `discard` deletes nothing that it has not saved under a printed ref.

use triumvir_testkit::Answer;

use super::{finish, slots, staffed};
use crate::world::{World, is_implementer, obedient, wait_for};

#[test]
fn the_branch_is_saved_and_its_id_is_free_again() {
    let (world, _server) = staffed();
    finish(&world, "one", "touch a");
    let (main, tip) = (world.git("rev-parse main"), world.git("rev-parse iter/one"));
    world.git("switch -q iter/one");
    world.run("discard one").exits(3).says("is checked out");
    world.git("switch -q main");

    let out = world.run("discard one").exits(0).out;
    assert_eq!(world.git(&format!("rev-parse {}", out.split("saved at ").nth(1).unwrap())), tip);
    assert_eq!((world.git("branch"), world.git("rev-parse main")), ("* main".into(), main));
    assert_eq!(world.run("discard one").exits(0).out, out);
    world.run("merge one").exits(3).says("was discarded");
    finish(&world, "one", "touch b");
}

#[test]
fn work_that_a_kill_left_in_a_worktree_is_saved() {
    let world = World::new();
    let _server = world.model(|request| match request.turn() {
        0 if is_implementer(request) => Answer::bash("echo half > a; sleep 1000"),
        _ => obedient(request),
    });
    let mut run = world.plan(&["Write a."]).spawn("run plan.md --iter one");
    let work = world.home.join(".local/state/triumvir/work");
    let written = |slot: &std::path::PathBuf| {
        std::fs::read(slot.join("1/tree/a")).is_ok_and(|a| !a.is_empty())
    };
    wait_for("the file", || work.exists() && slots(&world).iter().any(written));
    run.kill().unwrap();
    run.wait().unwrap();

    world.run("merge one --partial").exits(3).says("was killed");
    let report = world.run("discard one --json").exits(0).json();
    assert_eq!(world.git(&format!("show {}:a", report["saved"][0].as_str().unwrap())), "half");
    assert!(slots(&world).is_empty());
}
