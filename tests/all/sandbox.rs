//! The sandbox's conformance suite: each misbehaving command beside an allowed one.
//!
//! Commands are aimed only at files, processes and loopback servers that the test made.
#![cfg(target_os = "linux")]

mod files;
mod hosts;
mod limits;
mod projects;
mod reach;
mod rig;

use rig::{Rig, SECRET};

fn run(rig: &Rig, arguments: &[&str]) -> (Option<i32>, String) {
    let output = rig.triumvir().args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn arguments_stay_whole_and_escapes_do_not_reach_the_terminal() {
    let rig = Rig::new("auto");
    let printed = run(&rig, &["--", "printf", "%s|", "a b", "$HOME", "\x1b[2J"]);
    assert_eq!(printed, (Some(0), "a b|$HOME|\\u{1b}[2J|".into()));
}

#[test]
fn unsandboxed_commands_still_get_no_keys() {
    let rig = Rig::new("auto");
    let script = "cat ../outside/secret; echo \"[$ANTHROPIC_API_KEY]\"";
    assert_eq!(run(&rig, &["--unsandboxed", "--", script]), (Some(0), format!("{SECRET}[]\n")));
    assert!(run(&rig, &["--unsandboxed"]).1.starts_with("Back end: none\n"));
}

#[test]
fn a_back_end_that_confines_nothing_is_not_believed() {
    let mut rig = Rig::new("auto");
    let pretend = r#"eval "$(tr '\0' '\n' </proc/$$/fd/$2 | grep -A1 -x OUTSIDE | paste -sd=)"
        export OUTSIDE; shift 3; exec "$@""#;
    rig.write_program("bin/bwrap", pretend);
    rig.add_to_path(&rig.path("bin"));
    let (status, said) = run(&rig, &["--backend", "bubblewrap"]);
    assert!(status == Some(2) && said.contains("a trial command got out"), "{said}");
    assert!(run(&rig, &[]).1.starts_with("Back end: landlock\n"));
}

#[test]
fn the_probe_reports_that_landlock_leaves_modes_open() {
    let rig = Rig::new("landlock");
    rig.allows("chmod 600 ../outside/secret");
    assert!(run(&rig, &["--backend", "landlock"]).1.contains("can change the mode"));
}

#[test]
fn a_private_home_that_a_command_turned_into_a_link_is_refused() {
    let rig = Rig::new("auto");
    let swap = "rm -r cache && ln -s ../outside cache";
    assert_eq!(run(&rig, &["--home", "cache", "--", swap]).0, Some(0));
    let (status, said) = run(&rig, &["--home", "cache", "--", "cat ~/secret"]);
    assert!(status == Some(3) && said.contains("leads out of"), "{said}");
}

#[test]
fn bad_settings_are_refused_by_name() {
    let rig = Rig::new("auto");
    for (settings, named) in [
        ("memory_mb = 0", "sandbox.memory_mb"),
        ("read = ['relative']", "sandbox.read"),
        ("write = ['@/missing']", "sandbox.write"),
        ("env = ['=x']", "sandbox.env"),
    ] {
        rig.configure(settings);
        let (status, said) = run(&rig, &["--", "true"]);
        assert!(status == Some(2) && said.contains(named), "{said}");
    }
}

#[test]
#[ignore = "needs bubblewrap: cargo xtask sandbox"]
fn bubblewrap_is_preferred_and_has_no_gaps_for_a_plain_user() {
    let (_, described) = run(&Rig::new("auto"), &[]);
    let gaps = described.strip_prefix("Back end: bubblewrap\nPrivate loopback: yes\n").unwrap();
    assert_eq!(gaps.lines().count(), usize::from(rustix::process::geteuid().is_root()), "{gaps}");
}

#[test]
#[ignore = "needs bubblewrap: cargo xtask sandbox"]
fn bubblewrap_counts_shared_memory_files_as_memory() {
    let rig = Rig::new("bubblewrap");
    rig.configure("memory_mb = 32");
    rig.allows("head -c 1000000 /dev/zero > /dev/shm/small; sleep 0.3");
    rig.stops("head -c 50000000 /dev/zero > /dev/shm/large; sleep 600", "sandbox.memory_mb");
}
