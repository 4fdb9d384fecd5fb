//! What earlier releases stored still opens, resumes, replays and merges.
//!
//! The README.md in each of tests/fixtures/format-* says what its fixtures hold.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde_json::Value;
use sha2::{Digest, Sha256};
use triumvir_testkit::{Answer, ModelServer};

use crate::{
    transcript::Transcript,
    world::{Ran, World, assert_has, is_implementer, obedient},
};

const ITERATIONS: [(&str, &[&str]); 11] = [
    ("finished", &["finished"]),
    ("stopped", &["blocked", "context", "failed", "red", "rounds", "trapped"]),
    ("causes", &["asks", "bugfix-base", "grant", "halted", "notes", "outage", "setup"]),
    ("paused", &["budget", "interrupted", "person"]),
    ("killed-plugin", &["killed"]),
    ("killed-bundled", &["killed"]),
    ("killed-merge", &["landing"]),
    ("closed", &["discarded", "merged"]),
    ("workflow", &["cases", "parallel", "team"]),
    ("calls", &["calls"]),
    ("remote", &["remote"]),
];

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(path)
}

/// Puts each part of a fixture where the release kept it.
fn unpack(name: &str) -> World {
    let (world, from) = (World::empty(), fixture(name));
    world.git("init -q");
    world.git(&format!("fetch -q -u '{}' refs/*:refs/*", from.join("repo.bundle").display()));
    world.git("reset -q --hard");
    let git_dir = world.repo.join(".git");
    let repository = hex::encode(Sha256::digest(git_dir.as_os_str().as_bytes()));
    for (part, to) in [
        ("store", git_dir.join("triumvir")),
        ("untracked", world.repo.clone()),
        ("config.toml", world.home.join(".config/triumvir/config.toml")),
        ("data", world.home.join(".local/share/triumvir")),
        ("work", world.home.join(".local/state/triumvir/work").join(&repository[..12])),
    ] {
        copy(&from.join(part), &to);
    }
    world
}

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        for entry in fs::read_dir(from).unwrap() {
            let name = entry.unwrap().file_name();
            copy(&from.join(&name), &to.join(if name == "dot-git" { ".git".into() } else { name }));
        }
    } else if from.exists() {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}

/// Unpacks a fixture whose agents are scripts, with the model that they talked to.
fn with_model(name: &str) -> (World, ModelServer) {
    let world = unpack(name);
    let server = world.model(|_| Answer::text("Go on"));
    (world, server)
}

/// The new turn of each request.
fn asked(server: &ModelServer) -> Vec<String> {
    server.requests().iter().map(|request| request.last_user_text().into()).collect()
}

/// Resumes to the end, and shows that the log only grew, and that its old and new parts replay.
#[track_caller]
fn finishes(world: &World, iter: &str, flags: &str) {
    let before = fs::read(world.log_path(iter)).unwrap();
    world.run(&format!("resume {iter} {flags}")).exits(0).says("DONE");
    assert!(fs::read(world.log_path(iter)).unwrap().starts_with(&before));
    world.run(&format!("replay {iter}")).exits(0);
}

fn read(world: &World, path: &str) -> String {
    fs::read_to_string(world.repo.join(path)).unwrap()
}

#[test]
fn every_iteration_opens() {
    for (name, iters) in ITERATIONS {
        let world = unpack(name);
        let mut seen = Transcript::exact(&world);
        seen.both("status").both("stats");
        for iter in iters {
            seen.run(&format!("show {iter}"));
        }
        seen.check(&format!("released-{name}"));
    }
}

#[test]
fn every_view_reads_the_stored_calls_and_blobs() {
    let world = unpack("calls");
    let mut seen = Transcript::exact(&world);
    seen.run("show calls --json").both("show calls --transcripts").both("show calls --denials");
    seen.both("show calls --diffs").run("show calls --html").check("released-calls-views");

    let world = unpack("workflow");
    let mut seen = Transcript::exact(&world);
    seen.both("show team --team").run("show team --transcripts").run("show cases --team");
    seen.run("show parallel --task b").run("stats parallel --by task --by role --by model");
    seen.check("released-workflow-views");
}

#[test]
fn every_iteration_replays_with_the_agents_that_it_recorded() {
    let mut matched = String::new();
    for (name, iters) in ITERATIONS {
        let world = unpack(name);
        for iter in iters {
            let replayed = world.run(&format!("replay {iter} --json")).exits(0).json();
            matched += &format!("{name}: {replayed}\n");
        }
    }
    Transcript::exact(&World::empty()).note("replay --json", &matched).check("released-replays");
}

#[test]
fn exported_recordings_replay_in_an_empty_folder() {
    let world = World::empty();
    copy(&fixture("recordings"), &world.repo);
    let mut seen = Transcript::exact(&world);
    seen.run("replay calls.bundle").run("replay team.bundle --json").check("released-recordings");
}

#[test]
fn a_stored_iteration_can_be_exported() {
    let world = unpack("stopped");
    world.run("replay rounds --export ../rounds.bundle").exits(0);
    let recording = world.outside().join("rounds.bundle");
    World::empty().run(&format!("replay '{}'", recording.display())).exits(0);
}

#[test]
fn a_finished_iteration_merges_on_a_base_that_has_moved() {
    let world = unpack("finished");
    world.run("resume finished").exits(0).says("DONE");
    world.write("b", "").commit("Move");
    let mut seen = Transcript::new(&world);
    seen.run("merge finished --allow-setup --summary Reworded --delete-branch");
    let journal = world.files("main").into_iter().find(|path| path.ends_with("-finished.md"));
    seen.note("The journal", &read(&world, &journal.unwrap()));
    seen.note("The index", &read(&world, "docs/journals/INDEX.md")).check("released-merge");
    assert_eq!(read(&world, "a"), "one\n");
}

#[test]
fn stopped_iterations_go_on_and_merge() {
    let (world, server) = with_model("stopped");
    for iter in ["context", "failed", "trapped"] {
        world.write(&format!("{iter}.md"), "### Task 1: Step 1\n\nwrite mended yes\n");
        finishes(&world, iter, "");
        assert_eq!(world.git(&format!("show iter/{iter}:mended")), "yes");
    }
    finishes(&world, "rounds", "--skip picky");

    world.run("resume red").exits(3).says("tests-red");
    world.write("red.md", read(&world, "red.md") + "### Task 2: Mend\n\nwrite tests/new.t true\n");
    finishes(&world, "red", "");
    world.run("merge red").exits(0);

    world.run("resume blocked --answer Blue").exits(3).says("Which kettle?");
    world.run("merge blocked --partial").exits(0);
    assert_eq!([read(&world, "a"), read(&world, "tests/new.t")], ["one", "true"]);
    assert!(server.requests().is_empty());
}

#[test]
fn iterations_that_stopped_for_other_causes_go_on() {
    let (world, server) = with_model("causes");
    finishes(&world, "asks", "--skip gate");
    finishes(&world, "halted", "--skip gate");
    finishes(&world, "notes", "--skip ID-42");
    finishes(&world, "grant", "--allow-new-dependencies");
    finishes(&world, "outage", "");
    assert_eq!(asked(&server), ["Hello"]);
    // Nothing was spent, so it takes the checkout's settings, which have no such setup.
    finishes(&world, "setup", "");
    world.run("resume bugfix-base").exits(3).says("test-not-red");
}

#[test]
fn paused_iterations_go_on_and_pay_only_for_new_replies() {
    let (world, server) = with_model("paused");
    world.run("resume budget").exits(3).says("limits.steps = 1");
    finishes(&world, "budget", "--limit steps=2");
    assert_eq!(asked(&server), ["Second"]);
    // Its worktree was not kept, so the files come back from the saved ref.
    finishes(&world, "interrupted", "");
    assert_eq!(asked(&server), ["Second", "Hang"]);
    finishes(&world, "person", "--done 1");

    let mut seen = Transcript::new(&world);
    // There is a second such note if this machine's sandbox differs from the recorded one.
    seen.hide("- Commands ran under .*\n", "");
    for iter in ["budget", "interrupted"] {
        assert_eq!(world.git(&format!("show iter/{iter}:a")), "once");
        seen.journal(iter);
    }
    seen.stats("budget").check("released-paused-records");
    world.run("merge budget").exits(0);
}

#[test]
fn a_killed_dispatch_of_an_installed_plugin_pays_for_no_reply_twice() {
    let (world, server) = with_model("killed-plugin");
    finishes(&world, "killed", "");
    assert_eq!(asked(&server), ["Third"]);
    assert_eq!(world.stats("killed")["total"]["steps"], 3);
    world.run("merge killed").exits(0);
    assert_eq!(read(&world, "a"), "once\n");
}

/// An open dispatch goes on only with the very component that began it. Once the bundled agents
/// are rebuilt, that one dispatch starts again, and no other.
#[test]
fn a_killed_dispatch_of_a_bundled_agent_is_repeated_only_if_that_agent_was_rebuilt() {
    let world = unpack("killed-bundled");
    let server = world.model(obedient);
    finishes(&world, "killed", "");

    let events = world.events("killed");
    let all = |kind: &'static str| events.iter().filter(move |event| event["event"] == kind);
    let build = |opened: &Value| opened["session"]["agents"]["spec-reviewer"]["sha256"].clone();
    let builds: Vec<_> = all("opened").map(build).collect();
    let rebuilt = usize::from(builds.first() != builds.last());
    let requests = server.requests();
    assert!(!requests.iter().any(is_implementer));
    assert_eq!(requests.iter().filter(|request| request.offers("compliant")).count(), rebuilt);
    assert_eq!((all("failed").count(), requests.len()), (rebuilt, 2 + rebuilt));
    world.run("merge killed").exits(0);
    assert_eq!(read(&world, "a"), "once\n");
}

#[test]
fn a_killed_merge_is_completed_on_its_recorded_terms() {
    let world = unpack("killed-merge");
    Transcript::new(&world).run("resume landing").check("released-killed-merge-resumed");
    let journal = world.files("main").into_iter().find(|path| path.ends_with("-landing.md"));
    assert_has(&read(&world, &journal.unwrap()), "## Summary\n\nReworded\n");
    assert_eq!(world.git("branch --list iter/landing"), "");
    assert_eq!(read(&world, "a"), "one");
}

#[test]
fn merged_and_discarded_iterations_stay_closed() {
    let world = unpack("closed");
    let refs = world.git("for-each-ref");
    let mut seen = Transcript::exact(&world);
    for command in ["resume", "merge", "discard"] {
        seen.run(&format!("{command} merged")).run(&format!("{command} discarded"));
    }
    seen.check("released-closed-commands");
    assert_eq!(world.git("for-each-ref"), refs);
}

#[test]
fn workflows_go_on_and_merge() {
    let (world, _server) = with_model("workflow");
    world.write("cases.toml", read(&world, "cases.toml").replace("'doubt'", "'trust'"));
    finishes(&world, "cases", "");
    for iter in ["team", "parallel", "cases"] {
        world.run(&format!("merge {iter}")).exits(0);
    }
    assert_eq!(
        ["list", "c", "lid", "b"].map(|path| read(&world, path)),
        ["b", "d", "tight", "two"]
    );
}

#[test]
fn work_from_workers_merges() {
    let world = unpack("remote");
    world.run("merge remote").exits(0);
    assert_eq!(read(&world, "a"), "once\n");
}

#[test]
fn installed_plugins_run_with_their_stored_consent() {
    let (world, _server) = with_model("plugins");
    let mut seen = Transcript::exact(&world);
    seen.both("plugin list").both("plugin inspect acme").run("plugin list --export-consent");
    seen.run("plugin inspect hand").run("plugin inspect mate").check("released-plugins");
    world.run("dispatch acme --task Hello").exits(0).says("Hello");
    world.run("dispatch hand --task 'read tests/base.t'").exits(0).says("read: ok true");
    world.run("dispatch mate --task 'ask Hello'").exits(0).says("text=Go on");
}

#[test]
fn the_lock_file_and_exported_consent_install_the_plugins_in_a_new_home() {
    let world = World::new();
    copy(&fixture("plugins/untracked"), &world.repo);
    copy(&fixture("plugins/triumvir.lock"), &world.repo.join("triumvir.lock"));
    let lock = read(&world, "triumvir.lock");
    world.run("dispatch acme --task Hello").exits(2).says("plugin sync");
    let consent = fixture("plugins/consent.toml");
    world.run(&format!("plugin sync --consent '{}'", consent.display())).exits(0);
    assert_has(&world.run("dispatch acme --task Hello").exits(0).out, "Hello");
    assert_eq!(read(&world, "triumvir.lock"), lock);
}

#[test]
fn iterations_of_format_2_open_replay_go_on_and_merge() {
    let world = unpack("../format-2/plans");
    world.run("show merged").exits(0).says("tests of the merge: 1 green, 1 red");
    for iter in ["finished", "merged", "killed"] {
        world.run(&format!("replay {iter}")).exits(0);
    }
    finishes(&world, "killed", "");
    for iter in ["killed", "finished"] {
        world.run(&format!("merge {iter} --strict")).exits(0).says("1 green, 1 red");
    }
    assert_eq!(["c.txt", "e.txt"].map(|path| read(&world, path)), ["c\n", "e\n"]);
}

#[test]
fn iterations_of_format_3_replay_and_go_on_in_their_old_worktrees() {
    let world = unpack("../format-3/plans");
    for iter in ["finished", "killed"] {
        world.run(&format!("replay {iter}")).exits(0);
    }
    // A home that is in plain sight, where a new iteration would have its worktrees.
    let home = tempfile::Builder::new().prefix("home").tempdir().unwrap();
    copy(&world.home, home.path());
    let mut resume = world.command("resume killed");
    Ran::from(resume.env("HOME", home.path()).output().unwrap()).exits(0).says("DONE");
    // Only the old worktree had this file.
    assert_eq!(world.git("show iter/killed:c.txt"), "c");
    assert!(!home.path().join("triumvir-worktrees").exists());
    for iter in ["killed", "finished"] {
        world.run(&format!("replay {iter}")).exits(0);
        world.run(&format!("merge {iter}")).exits(0);
    }
}

/// The fixtures of a format from 4 on, once both have replayed and the killed one is finished.
fn replayed_and_finished(format: u32) -> World {
    let world = unpack(&format!("../format-{format}/plans"));
    for iter in ["finished", "killed"] {
        world.run(&format!("replay {iter}")).exits(0);
    }
    finishes(&world, "killed", "");
    world
}

fn both_merge(world: &World) {
    for iter in ["killed", "finished"] {
        world.run(&format!("merge {iter}")).exits(0);
    }
    assert_eq!(["c.txt", "f.txt"].map(|path| read(world, path)), ["c\n", "f\n"]);
}

#[test]
fn iterations_of_format_4_replay_and_go_on_with_work_ahead() {
    let world = replayed_and_finished(4);
    let events = world.events("killed");
    assert!(events.iter().any(|it| it["event"] == "begun" && it["ahead_of"] == "1"));
    both_merge(&world);
}

#[test]
fn iterations_of_format_5_replay_go_on_and_are_published() {
    let world = replayed_and_finished(5);
    world.run("publish finished --no-push --branch clean").exits(0);
    assert_eq!(world.git("diff --name-only main clean"), "a.txt\nb.txt\nc.txt");
    both_merge(&world);
}

#[test]
fn iterations_of_format_6_replay_and_go_on_with_their_steers() {
    let world = replayed_and_finished(6);
    assert_has(&world.journal("killed"), "Keep it short");
    both_merge(&world);
}

#[test]
fn iterations_of_format_7_replay_and_go_on_with_their_named_checks() {
    let world = replayed_and_finished(7);
    assert_has(&world.journal("killed"), "lint: exit status 0");
    both_merge(&world);
}

#[test]
fn iterations_of_format_8_replay_and_go_on_with_their_agents_records() {
    let world = replayed_and_finished(8);
    let events = world.events("killed");
    let opened = events.iter().rfind(|it| it["event"] == "opened").unwrap();
    assert_eq!(opened["session"]["posts"]["implementer"][0]["record"]["succeeded"], 2);
    world.run("stats finished").exits(0).says("second");
    both_merge(&world);
}
