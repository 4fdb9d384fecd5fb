//! A merge that is killed after any of its events is completed by `merge` or by `resume`.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{finish, read, staffed};
use crate::world::{Ran, World, assert_has, wait_for};

const MERGE: &str = "merge one --summary Reworded --delete-branch";

fn copy(world: &World, from: &str, to: &str) {
    let script = format!("cd .. && rm -rf {to} && cp -a {from} {to}");
    Ran::from(world.program("sh").args(["-c", &script]).output().unwrap()).exits(0);
}

/// All that does not depend on the time of a commit.
fn outcome(world: &World) -> String {
    let journal = super::landed(world, "-iter-one.md");
    let range = super::range_in(&journal);
    let facts = ["log --format=%s main", "for-each-ref --format=%(refname)", "status --short"];
    let facts = facts.map(|words| world.git(words)).join("\n");
    let index = read(world, "docs/journals/INDEX.md");
    let (subjects, told) = (world.subjects(range), read(world, ".git/told"));
    format!("{facts}\n{index}{}{subjects:?}{told}", journal.replace(range, ""))
}

#[test]
fn every_kill_and_torn_record_ends_as_an_undisturbed_merge_does() {
    let (world, _server) = staffed();
    world.configure("[project]\nsetup = 'true'\n[merge]\nnotify = 'echo told > .git/told'");
    world.plan(&["RUN: touch a"]).run("run plan.md --iter one --allow-setup").exits(0);
    world.write("b", "").commit("Move");
    copy(&world, "repo", "before");
    let earlier = world.events("one").len();
    world.run(MERGE).exits(0);
    let (expected, events) = (outcome(&world), world.events("one").len() - earlier);
    assert_eq!(events, 7);

    for fatal in 1..=events {
        for (sequel, torn) in [(MERGE, false), ("resume one", false), ("resume one", true)] {
            copy(&world, "before", "repo");
            let mut merge = world.command(MERGE);
            let killed =
                merge.env("TRIUMVIR_KILL_AFTER_EVENT", fatal.to_string()).output().unwrap();
            assert_eq!(killed.status.code(), None);
            if torn {
                let log = fs::read(world.log_path("one")).unwrap();
                fs::write(world.log_path("one"), &log[..log.len() - 9]).unwrap();
            }
            // Without its first event, there was no merge to resume.
            world.run(if torn && fatal == 1 { MERGE } else { sequel }).exits(0);
            assert_eq!(outcome(&world), expected, "event {fatal}, {sequel}, torn: {torn}");
        }
    }
}

#[test]
fn a_merge_that_moved_the_base_is_not_repeated_on_later_commits() {
    let (world, _server) = staffed();
    finish(&world, "one", "touch a");
    world.command("merge one").env("TRIUMVIR_KILL_AFTER_EVENT", "3").output().unwrap();
    assert_eq!(world.events("one").last().unwrap()["event"], "merged");
    let log = fs::read(world.log_path("one")).unwrap();
    fs::write(world.log_path("one"), &log[..log.len() - 9]).unwrap();

    let later = world.commit("Later").git("rev-parse main");
    world.run("run plan.md --iter one").exits(2).says("is being merged");
    world.run("discard one").exits(3).says("already merged");
    world.run("resume one").exits(0).says("Merged iter/one");
    assert_eq!(world.git("rev-parse main"), later);
}

#[test]
fn a_signal_during_the_retest_leaves_a_merge_that_resume_completes() {
    let (world, _server) = staffed();
    finish(&world, "one", "touch a");
    let began = world.outside().join("began");
    let waits = format!("[ -e {began:?} ] || {{ touch {began:?}; sleep 1000; }}\n");
    let main = world.write("tests/waits.t", waits).commit("Wait").git("rev-parse main");
    let merge = world.spawn("merge one --summary Reworded --unsandboxed");
    wait_for("the retest", || began.exists());
    kill_process(Pid::from_child(&merge), Signal::INT).unwrap();
    Ran::from(merge.wait_with_output().unwrap()).exits(130);
    assert_eq!(world.git("rev-parse main"), main);

    world.run("resume one --unsandboxed").exits(0).says("Retest: 2 green");
    assert_has(&super::landed(&world, "-iter-one.md"), "## Summary\n\nReworded\n");
}
