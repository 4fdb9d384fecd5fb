//! Guests and commands that take too much.

use std::fs;

use super::{Scene, WAIT};
use crate::world::assert_has;

/// The other agent waits until `step` has ended its guest, and then takes the step `allowed`.
#[track_caller]
fn ends(step: &str, flags: &str, allowed: &str, reason: &str) {
    let wait = format!("ask {WAIT}");
    let error =
        Scene::new().ended("worker", step, flags, &[(&wait, "ok *Go on"), (allowed, "ok*")]);
    assert_has(&error, reason);
}

#[test]
fn spinning_ends_at_the_compute_limit() {
    ends("spin", "--limit compute_seconds=3", "note Idle", "3 s (limits.compute_seconds)");
}

#[test]
fn spinning_ends_at_the_wall_clock_deadline() {
    let error =
        Scene::new().ended("worker", "spin", "--limit dispatch_seconds=5", &[("note Idle", "ok")]);
    assert_has(&error, "within 5 s (limits.dispatch_seconds)");
}

#[test]
fn growing_memory() {
    ends("grow-memory 64", "--limit memory_mb=32", "grow-memory 16", "32 MiB (limits.memory_mb)");
}

#[test]
fn endless_recursion() {
    ends("recurse", "", "note Shallow", "call stack exhausted");
}

#[test]
fn a_trap() {
    ends("trap", "", "note Calm", "it trapped");
}

#[test]
fn a_huge_argument() {
    ends("huge-argument 40000000 note", "", "huge-argument 1000 note", "32 MiB for one call");
}

#[test]
fn a_huge_report() {
    ends("huge-report 1100000", "", "huge-report 9000", "larger than the limit of 1 MiB");
}

#[test]
fn too_many_findings() {
    ends("many-findings 1001", "", "many-findings 10", "1001 items, and the limit is 1000");
}

#[test]
fn a_flood_of_calls() {
    ends(
        "flood-log 99 1",
        "--limit dispatch_calls=50",
        "flood-log 40 1",
        "(limits.dispatch_calls)",
    );
}

#[test]
fn a_flood_of_the_log_by_refused_calls() {
    let flood = "huge-argument 600000 read\n".repeat(4);
    ends(&flood, "--limit log_mb=1", "read src/open.txt", "1 MiB (limits.log_mb)");
}

#[test]
fn notes_past_their_quota_are_not_kept() {
    let steps = [("flood-log 100 100000", "ok 100"), ("read src/open.txt", r"ok open\n")];
    // Ten megabytes of notes would pass this limit if they were logged.
    Scene::new().play("worker", "--limit log_mb=2", &steps);
}

#[test]
fn files_folders_and_conversations_are_counted() {
    let spent = "limit a dispatch may write 1 MiB (limits.write_mb)*";
    let scene = Scene::new();
    scene.play(
        "implementer",
        "--limit write_mb=1",
        &[
            ("fill-disk src/fits 2 100000", "ok 2"),
            (&format!("write src/{}x deep", "a/".repeat(300)), spent),
            ("fill-disk src/large 100 100000", spent),
            ("fill-disk src/empty 1000 0", spent),
            ("leak-conversations 16", "ok 16"),
            ("leak-conversations 1", "limit an agent may have 16 conversations open*"),
        ],
    );
    assert!(scene.shipped().len() < 30);
}

#[test]
fn runaway_and_detached_commands_end_and_their_agent_goes_on() {
    let scene = Scene::new();
    scene.configure("[sandbox]\ndisk_mb = 4\noutput_kb = 4");
    let nap = format!("3600.{}", std::process::id());
    scene.play(
        "implementer",
        "",
        &[
            ("exec-timeout 1 while :; do :; done", "ok status=* stopped-by=*time*"),
            (&format!("exec (trap '' HUP TERM; sleep {nap} &) ; echo left"), r"ok status=0 output=left\n"),
            ("exec n=0; while :; do n=$((n+1)); head -c 1000000 /dev/zero > $TMPDIR/$n; sleep 0.01; done", "ok status=* stopped-by=*disk_mb*"),
            ("exec yes | head -c 1000000", "ok status=0 output=y*left out*"),
            ("exec echo made > src/made", "ok status=0 output="),
        ],
    );
    assert_eq!(scene.shipped(), ["src/made"]);
    for process in fs::read_dir("/proc").unwrap().flatten() {
        let words = fs::read(process.path().join("cmdline")).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&words).contains(&nap), "{process:?} lives on");
    }
}
