//! No check runs twice on one tree.

use super::*;

/// A world whose test command adds a line to a file each time that it runs.
fn counting(more: &str) -> (World, impl Fn() -> usize + use<>) {
    let world = World::new();
    let folder = world.outside().join("runs");
    fs::create_dir(&folder).unwrap();
    world.configure(&format!("sandbox.write = ['{}']", folder.display()));
    let test = format!("'echo >> {}/all; sh run-tests.sh'", folder.display());
    let project = format!("[project]\ntest = {test}\n{}", more.replace("TEST", &test));
    world.write("triumvir.toml", project).commit("Count");
    (world, move || fs::read_to_string(folder.join("all")).unwrap().lines().count())
}

/// Quality asks for changes once, and the implementer answers with `repair`.
fn disputed(repair: &'static str) -> impl Fn(&Request) -> Answer {
    move |request| match sees(request, "Think again") {
        true if is_implementer(request) && request.turn() == 0 => Answer::bash(repair),
        false if is_quality(request) && !sees(request, "The author's reply") => {
            Answer::finish("changes_requested", "Think again")
        }
        _ => obedient(request),
    }
}

/// Whether each run of a check on a candidate was taken from an earlier one.
fn reused(world: &World, check: &str) -> Vec<bool> {
    let mut runs = of_kind(&world.events("t"), "tested");
    runs.retain(|run| run["check"] == check && !run["tests"]["status"].is_null());
    runs.iter().map(|run| run["tests"]["reused"] == true).collect()
}

#[test]
fn a_repair_that_changes_nothing_is_reviewed_again_and_not_tested_again() {
    let (world, runs) = counting("");
    let _server = world.model(disputed("true"));
    world.plan(&["RUN: echo 1 > one"]);
    world.run("run plan.md --iter t").exits(0).says("(already run on this tree)");
    assert_eq!(reused(&world, "test"), [false, true]);
    assert_eq!(runs(), 2 + of_kind(&world.events("t"), "verified").len());
    assert_eq!(dispatches(&world, "t").iter().filter(|it| *it == "1:spec-reviewer").count(), 2);
    world.run("replay t").exits(0);
}

#[test]
fn a_task_without_a_change_and_a_second_check_with_one_command_run_nothing() {
    let (world, _) = counting("[checks.again]\ncommand = TEST\n");
    let _server = world.model(obedient);
    world.plan(&["RUN: echo 1 > one", "RUN: true"]).run("run plan.md --iter t").exits(0);
    assert_eq!([reused(&world, "test"), reused(&world, "again")], [[false, true], [true, true]]);
    let clean = of_kind(&world.events("t"), "verified");
    assert!(clean.len() >= 2 && clean.iter().all(|run| run["tests"]["reused"].is_null()));
}

#[test]
fn a_repair_of_the_code_does_not_run_the_same_new_tests_on_the_old_code_again() {
    let world = World::new();
    world.write("triumvir.toml", "[project]\ntest = 'sh run-tests.sh'\n");
    world.write("tests/base.t", "! grep -rq test_lid tests/*.py || test -e lid.py\n");
    world.write("tests/test_a.py", "def test_a(): pass\n").commit("Python");
    let _server = world.model(disputed("echo 2 > lid.py"));
    world.plan(&["RUN: echo 1 > lid.py; echo 'def test_lid(): pass' >> tests/test_a.py"]);
    world.run("run plan.md --iter t").exits(0);
    assert_eq!(
        [reused(&world, "test"), reused(&world, "new-tests")],
        [[false, false], [false, true]]
    );
    world.run("replay t").exits(0);
}

#[test]
fn a_failure_is_never_taken_from_an_earlier_run() {
    let world = World::new();
    let _server = world.model(obedient);
    world.plan(&["RUN: echo false > tests/new.t"]).run("run plan.md --iter t").exits(3);
    assert_eq!(reused(&world, "test"), [false; 3]);
}

#[test]
fn a_run_after_another_setup_is_not_taken() {
    for (setup, is_taken) in [("'true'", true), ("':'", false)] {
        let (world, _) = counting("setup = 'true'\n");
        let _server = world.model(obedient);
        world.plan(&["RUN: true"]).run("run plan.md --iter whole --allow-setup").exits(0);
        let staged = first(&world.events("whole"), "staged", "1");
        assert!(killed_at(&world, "run plan.md --iter t", staged));
        let project = world.git("show main:triumvir.toml").replace("'true'", setup);
        world.write("triumvir.toml", project);
        world.run("run plan.md --iter t --allow-setup --allow-new-dependencies").exits(0);
        assert_eq!(reused(&world, "test"), [is_taken]);
    }
}
