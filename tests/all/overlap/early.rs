//! The suite's sandbox is made while a candidate is committed, and the suite cannot tell.

use super::*;

/// A world whose test command notes what it finds, a line for each run.
fn noting() -> (World, impl Fn() -> Vec<String> + use<>) {
    let world = World::new();
    let folder = world.outside().join("runs");
    fs::create_dir(&folder).unwrap();
    world.configure(&format!("sandbox.write = ['{}']", folder.display()));
    let found = "$(git rev-parse HEAD) [$(git status --porcelain)] $(test -c /dev/stdin || echo pipe) $# $0";
    let test = format!("echo \"{found}\" >> {}/all", folder.display());
    world.write("triumvir.toml", format!("[project]\ntest = '{test}'\n")).commit("Note");
    let read = move || fs::read_to_string(folder.join("all")).unwrap();
    (world, move || read().lines().map(Into::into).collect())
}

#[test]
fn the_suite_finds_each_candidate_as_it_found_the_base() {
    let (world, runs) = noting();
    let _server = world.model(obedient);
    let wreck =
        "RUN: touch two; git checkout -qb mine; git add two; chmod 0 $(git rev-parse --git-dir)";
    world.plan(&["RUN: touch one", wreck, "RUN: touch three"]);
    world.run("run plan.md --iter t").exits(0);

    let (runs, base) = (runs(), world.git("rev-parse main"));
    assert!(runs[0].starts_with(&format!("{base} []  0 ")), "{runs:?}");
    let commits = world.git("log --reverse --format=%H --grep=Step main..iter/t");
    let expected = commits.lines().map(|commit| runs[0].replace(&base, commit));
    assert_eq!(runs[1..4], Vec::from_iter(expected));
}

#[test]
fn a_suite_that_waits_in_its_sandbox_does_not_run_when_the_host_dies() {
    let (world, runs) = noting();
    let _server = world.model(obedient);
    world.plan(&["RUN: touch one"]).run("run plan.md --iter whole").exits(0);
    let before = runs().len();
    let staged = first(&world.events("whole"), "staged", "1");

    assert!(killed_at(&world, "run plan.md --iter t", staged + 1));
    assert_eq!(world.events("t").last().unwrap()["event"], "staged");
    // This waits until nothing of the run is left.
    world.run("discard t").exits(0);
    assert_eq!(runs().len(), before + 1, "only the baseline");
}
