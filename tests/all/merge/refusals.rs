//! A refused merge says why, exits 3 and changes nothing.

use std::fs::{self, File};

use super::{everything, finish, read, staffed};
use crate::world::{Ran, World, wait_for};

#[track_caller]
fn refused(world: &World, why: &str) -> Ran {
    let before = everything(world);
    let ran = world.run("merge one --summary New --delete-branch").exits(3).says(why);
    assert_eq!(everything(world), before);
    ran
}

#[test]
fn a_conflict_is_named_and_the_advice_works() {
    let (world, _server) = staffed();
    finish(&world, "one", "echo theirs > a");
    world.write("a", "ours\n").commit("Ours");
    refused(&world, "conflicts with main in: a").says("git rebase main iter/one");

    world.git("rebase -q -X theirs main iter/one");
    world.git("switch -q main");
    world.run("merge one").exits(0).says("Retest: 1 green");
    assert_eq!(read(&world, "a"), "theirs\n");
    let journal = super::landed(&world, "-iter-one.md");
    assert_eq!(world.subjects(super::range_in(&journal)), ["iter one.1: Step 1"]);
}

#[test]
fn tests_that_fail_on_the_new_base_refuse_and_resume_does_not_merge() {
    let (world, _server) = staffed();
    finish(&world, "one", "touch a");
    world.write("tests/new.t", "test ! -e a\n").commit("Forbid a");
    refused(&world, "the tests fail").says("not ok 2 - tests/new.t");
    world.run("resume one").exits(0).says("DONE");
}

#[test]
fn uncommitted_untracked_and_ignored_files_in_the_way_are_kept() {
    let (world, _server) = staffed();
    finish(&world, "one", "touch a b; echo : >> run-tests.sh");
    world.write("run-tests.sh", "mine").write("a", "mine").write("b", "mine");
    world.write(".git/info/exclude", "plan.md\nb\n");
    refused(&world, "would be overwritten: a, b, run-tests.sh");
    assert_eq!(["a", "b", "run-tests.sh"].map(|path| read(&world, path)), ["mine"; 3]);
}

#[test]
fn a_base_that_moves_during_the_retest_stays_where_the_user_put_it() {
    let (world, _server) = staffed();
    finish(&world, "one", "touch a");
    let (began, go) = (world.outside().join("began"), world.outside().join("go"));
    let waits = format!("touch {began:?}; until [ -e {go:?} ]; do sleep 0.05; done\n");
    world.write("tests/waits.t", waits).commit("Wait");
    let merge = world.spawn("merge one --unsandboxed");
    wait_for("the retest", || began.exists());
    assert!(world.files("refs/triumvir/one/merge").contains(&"a".into()));
    world.run("discard one").exits(3).says("another process");

    let before = everything(world.commit("Meanwhile"));
    fs::write(go, "").unwrap();
    Ran::from(merge.wait_with_output().unwrap()).exits(3).says("refs/heads/main moved");
    let kept: Vec<_> = before.lines().filter(|line| !line.ends_with("one/merge")).collect();
    assert_eq!(everything(&world).trim_end(), kept.join("\n").trim_end());
    world.run("merge one --unsandboxed").exits(0);
}

#[test]
fn files_that_would_later_run_are_listed_and_need_the_flag() {
    let (world, _server) = staffed();
    finish(&world, "one", "mkdir hooks bin; touch plain .envrc hooks/pre-push bin/tidy bin/tell");
    world.git("config core.hooksPath hooks");
    world.git("config filter.tidy.clean 'sh ./bin/tidy %f'");
    world.configure("[merge]\nnotify = 'sh bin/tell'");
    refused(&world, "4 files that would later run outside the sandbox")
        .says(": .envrc, bin/tell, bin/tidy, hooks/pre-push\n")
        .says("--allow-sensitive-files");
    world.run("merge one --allow-sensitive-files").exits(0);
    assert!(world.repo.join(".envrc").exists());
}

#[test]
fn the_wait_for_another_merge_has_a_deadline() {
    let (world, _server) = staffed();
    finish(&world, "one", "touch a");
    let lock = File::create(world.repo.join(".git/triumvir/locks/@merge")).unwrap();
    lock.lock().unwrap();
    world.configure("[limits]\ngit_seconds = 3");
    refused(&world, "another merge is still at work");
    world.run("merge nothing").exits(2).says("no iteration `nothing`");
}

#[test]
fn dependencies_that_an_agent_changed_are_fetched_only_by_the_second_grant() {
    let (world, _server) = staffed();
    world.configure("[project]\nsetup = 'true'").plan(&["RUN: touch go.mod"]);
    world.run("run plan.md --iter one --allow-new-dependencies").exits(0);
    fs::remove_dir_all(world.home.join(".local/share/triumvir/setup-grants")).unwrap();
    world.commit("Move").run("merge one").exits(2).says("--allow-setup");
    world.run("init --allow-setup").exits(0);
    refused(&world, "go.mod has changed").says("`triumvir merge one --allow-new-dependencies`");
    world.run("merge one --allow-new-dependencies").exits(0);
}
