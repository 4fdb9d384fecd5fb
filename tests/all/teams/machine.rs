//! The commands of several jobs share the machine's cores and memory.
#![cfg(target_os = "linux")]

use std::path::PathBuf;

use triumvir_testkit::{Answer, ModelServer};

use super::{
    company::{author, await_events, writers},
    *,
};

/// Keeps 60 MB in the shell.
const HOG: &str = "hog=$(head -c 60000000 /dev/zero | tr '\\0' x)";

/// Gives a folder that all commands can write, and name as `$HALL`.
fn hall(world: &World, settings: &str) -> PathBuf {
    let hall = world.outside().canonicalize().unwrap().join("hall");
    fs::create_dir(&hall).unwrap();
    let path = hall.display();
    world.configure(&format!(
        "[sandbox]\nwrite = ['{path}']\nenv = ['HALL={path}', 'GOMAXPROCS=5']\n{settings}"
    ));
    hall
}

/// Each author runs `script`, with its task as `$T`.
fn running(world: &World, script: String) -> ModelServer {
    world.model(move |request| match (author(request), request.turn()) {
        (Some(task), 0) => Answer::bash(format!("T={task}; {script}")),
        _ => Answer::success(request),
    })
}

#[test]
fn light_commands_all_run_at_once_each_with_its_share_of_the_cores() {
    let tasks = ["a", "b", "c", "d", "e", "f", "g", "h"].map(|id| (id, "review = false"));
    for (jobs, shares) in [(8, "2 2 5"), (1, "5")] {
        let world = World::new();
        hall(&world, "cores = 16\ntotal_memory_mb = 100");
        let log = writers(&world, &tasks[..jobs]);
        let script = format!(
            "touch $HALL/$T; until [ $(ls $HALL | wc -l) = {jobs} ]; do sleep 0.1; done
             echo $TRIUMVIR_CORES $CARGO_BUILD_JOBS $GOMAXPROCS > $T.txt"
        );
        let _server = world.model(move |request| match (author(request), request.turn()) {
            (Some(task), 0) => {
                await_events(&log, jobs, &["\"begun\""]);
                Answer::bash(format!("T={task}; {script}"))
            }
            _ => Answer::success(request),
        });
        world.run(&format!("run team.toml --iter t --jobs {jobs}")).exits(0);
        assert_eq!(world.git("show iter/t:a.txt"), shares);
    }
}

#[test]
fn a_suite_that_is_known_to_be_heavy_waits_its_turn() {
    let world = World::new();
    let hall = hall(&world, "total_memory_mb = 100");
    let test = format!("mkdir $HALL/in || touch $HALL/crowded\n{HOG}\nsleep 1\nrmdir $HALL/in\n");
    world.write("tests/base.t", test).commit("Grow");
    writers(&world, &[("a", ""), ("b", ""), ("c", "")]);
    let _server = running(&world, "touch $T.txt".into());
    world.run("run team.toml --iter t --jobs 3").exits(0);
    assert!(!hall.join("crowded").exists() && !world.journal("t").contains("run again"));
}

#[test]
fn a_command_that_others_crowd_out_is_run_again_alone_and_blames_nobody() {
    let hog = format!(
        "if mkdir $HALL/$T; then {HOG}; until [ -e $HALL/go ]; do sleep 0.1; done; fi 2>/dev/null"
    );
    let as_author = format!("echo once >> $T.txt; {hog}");
    let as_test =
        format!("echo once > $T.txt; cat > tests/$T.t <<'END'\nT=$0; T=${{T##*/}}; {hog}\nEND");
    for script in [as_author, as_test] {
        let world = World::new();
        let hall = hall(&world, "total_memory_mb = 100");
        let log = writers(&world, &[("a", ""), ("b", "")]);
        let _server = running(&world, script);
        let run = world.spawn("run team.toml --iter t --jobs 2");
        await_events(&log, 1, &["was ended and run again alone"]);
        fs::write(hall.join("go"), "").unwrap();
        Ran::from(run.wait_with_output().unwrap()).exits(0);
        assert_eq!(world.git("show iter/t:a.txt iter/t:b.txt"), "once\nonce");
        let tested = of_kind(&world.events("t"), "tested");
        let mut suite = tested.iter().filter(|it| it["check"] == "test");
        assert!(
            suite.all(|it| it["tests"]["status"] == 0) && !world.journal("t").contains("flaky")
        );
    }
}
