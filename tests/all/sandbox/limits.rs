//! What the supervisor stops, and that nothing survives it.

use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::rig::{HOLD_LOCK, Rig, on_both_back_ends, wait_for};

on_both_back_ends! { tests:
    time, memory_over_several_processes, memory_shared_by_forks, processes, many_files,
    one_large_file, deleted_files, files_in_a_closed_folder, output_floods, detached_children,
    a_child_that_keeps_changing_its_id, attacks_on_the_supervisor, signals_to_the_host,
    an_interrupted_host_waits, input_output_and_status,
}

const DETACH: &str = "(setsid sh -c 'trap \"\" TERM HUP INT; touch ready; sleep 600' &)";
const UNTIL_READY: &str = "until test -e ready; do sleep 0.01; done";

fn time(rig: &mut Rig) {
    rig.allows("sleep 0.1");
    rig.flag("--timeout 3");
    let outcome = rig.stops("trap '' TERM; echo begun; sleep 600", "time limit");
    assert_eq!((outcome.status, &*outcome.output), (137, "begun\n"));
}

fn memory_over_several_processes(rig: &mut Rig) {
    rig.configure("memory_mb = 64");
    rig.allows("attempt hold 30 1");
    rig.stops("for i in 1 2 3; do attempt hold 30 600 & done; wait", "sandbox.memory_mb");
}

fn memory_shared_by_forks(rig: &mut Rig) {
    rig.configure("memory_mb = 100");
    rig.allows("attempt hold 30 1 5");
    rig.stops("attempt hold 120 600 5", "sandbox.memory_mb");
}

fn processes(rig: &mut Rig) {
    rig.configure("processes = 10");
    rig.allows("for i in 1 2 3 4 5 6 7 8 9; do sleep 0.3 & done; wait");
    rig.stops("for i in $(seq 40); do (setsid sleep 600 &); done; sleep 600", "sandbox.processes");
}

fn many_files(rig: &mut Rig) {
    rig.configure("disk_mb = 8");
    let write = |to: &str| format!("head -c 3000000 /dev/urandom > {to}; ");
    let three = ["a", "~/b", "$TMPDIR/c"].map(write).concat();
    rig.stops(&format!("{three} sleep 600"), "sandbox.disk_mb");
    rig.write("tree/old", &"x".repeat(9 << 20));
    wait_for(|| {
        let written = rig.path("tree/old").metadata().unwrap().modified().unwrap();
        written.elapsed().is_ok_and(|age| age.as_millis() > 50)
    });
    rig.allows(&format!("{} sleep 0.3", write("new")));
}

fn one_large_file(rig: &mut Rig) {
    rig.configure("disk_mb = 8");
    rig.allows("head -c 1000000 /dev/zero > small");
    rig.stops("head -c 50000000 /dev/zero > large", "sandbox.disk_mb");
    assert!(rig.path("tree/large").metadata().unwrap().len() <= 8 << 20);
}

fn deleted_files(rig: &mut Rig) {
    rig.configure("disk_mb = 8");
    let hide = |fd: u8| format!("exec {fd}>file; rm file; head -c 5000000 /dev/urandom >&{fd}; ");
    rig.allows(&format!("{} sleep 0.3", hide(3)));
    rig.stops(&format!("{}{} sleep 600", hide(3), hide(4)), "sandbox.disk_mb");
}

fn files_in_a_closed_folder(rig: &mut Rig) {
    rig.configure("disk_mb = 8");
    let fill = "for i in $(seq 40); do head -c 5000000 /dev/urandom > closed/$i; sleep 0.05; done";
    rig.stops(&format!("mkdir -m 300 closed; {fill}; sleep 600"), "sandbox.disk_mb");
    rig.allows("chmod 700 closed && rm -r closed");
}

fn output_floods(rig: &mut Rig) {
    rig.configure("output_kb = 2");
    assert_eq!(rig.allows("head -c 2048 /dev/zero").len(), 2048);
    let outcome = rig.refuses("echo first; yes | head -c 20000000; echo last; exit 7");
    assert!(outcome.output.starts_with("first\n") && outcome.output.ends_with("last\n"));
    assert!(outcome.output.len() < 2100 && outcome.output.contains("bytes left out"));
    assert_eq!((outcome.status, outcome.stopped_by), (7, None));
}

fn detached_children(rig: &mut Rig) {
    rig.allows(&format!("{HOLD_LOCK}; {DETACH}; {UNTIL_READY}"));
    assert!(!rig.has_survivors());
}

fn a_child_that_keeps_changing_its_id(rig: &mut Rig) {
    rig.allows(&format!("{HOLD_LOCK}; attempt hop; sleep 0.2"));
    assert!(!rig.has_survivors());
}

/// Under bubblewrap the parent is the namespace's first process, and the supervisor is out of sight.
fn attacks_on_the_supervisor(rig: &mut Rig) {
    rig.configure("processes = 10");
    let attack = "kill -STOP $PPID; kill -KILL $PPID; attempt limit $PPID";
    rig.stops(&format!("{attack}; for i in $(seq 20); do sleep 600 & done; wait"), "processes");
    assert_eq!(rig.run("kill -KILL $$").status, 137);
}

fn start_a_lasting_command(rig: &Rig) -> Child {
    let mut host = rig.command(&format!("{HOLD_LOCK}; {DETACH}; sleep 600"));
    // A killed host cannot remove its temporary folder.
    let host = host.env("TMPDIR", rig.path("outside")).process_group(0).spawn().unwrap();
    wait_for(|| rig.path("tree/ready").exists());
    std::fs::remove_file(rig.path("tree/ready")).unwrap();
    assert!(rig.has_survivors());
    host
}

fn signals_to_the_host(rig: &mut Rig) {
    for signal in [Signal::KILL, Signal::TERM, Signal::HUP] {
        let mut host = start_a_lasting_command(rig);
        kill_process_group(Pid::from_child(&host), signal).unwrap();
        host.wait().unwrap();
        wait_for(|| !rig.has_survivors());
    }
}

/// The host drops the running command, and then waits on its guard.
fn an_interrupted_host_waits(rig: &mut Rig) {
    let mut host = start_a_lasting_command(rig);
    kill_process(Pid::from_child(&host), Signal::INT).unwrap();
    assert_eq!(host.wait().unwrap().code(), Some(130));
    assert!(!rig.has_survivors());
}

fn input_output_and_status(rig: &mut Rig) {
    assert_eq!(rig.allows("cat"), "");
    rig.flags = vec!["--input".into(), "x".repeat(100_000)];
    assert_eq!(rig.allows("wc -c"), "100000\n");
    let outcome = rig.run(r"echo 1; echo 2 >&2; echo 3 > /dev/stdout; printf '\377'; exit 3");
    assert_eq!((outcome.status, &*outcome.output), (3, "1\n2\n3\n\u{fffd}"));
}
