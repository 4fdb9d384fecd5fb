//! Accepted tasks are tested together, and a batch that fails is halved.

use super::*;

const TASKS: usize = 8;

/// Eight independent tasks, of which two may be red together. Task 1 joins first. The retest of
/// task 2 then waits until all the others are accepted, so that they form one batch.
fn crowd(clashing: &[usize]) -> (World, triumvir_testkit::ModelServer) {
    let world = World::new();
    let gate = world.outside().join("gate");
    fs::create_dir(&gate).unwrap();
    world.configure(&format!("sandbox.read = ['{}']", gate.display()));
    let wait = format!("until [ -e {}/open ]; do sleep 0.05; done", gate.display());
    world.write("tests/gate.t", format!("if [ -e file1 ] && [ -e file2 ]; then {wait}; fi\n"));
    world.write("tests/clash.t", "[ $(ls | grep -c clash) -lt 2 ]\n").commit("Tests");
    let text = |task| {
        let more = if clashing.contains(&task) { format!("clash{task}") } else { String::new() };
        format!("Depends on: none\n\nRUN: touch file{task} {more}")
    };
    world.plan(&Vec::from_iter(Vec::from_iter((1..=TASKS).map(text)).iter().map(String::as_str)));

    let log = Log::of(&world);
    let opener = log.clone();
    std::thread::spawn(move || {
        opener.wait(TASKS, &[r#""event":"reported""#, r#""status":"approved""#]);
        fs::write(gate.join("open"), "").unwrap();
    });
    let server = world.model(move |request| {
        match task_of(request) {
            _ if is_implementer(request)
                && request.turn() == 0
                && sees(request, "other tasks' work. The tests fail") =>
            {
                return Answer::bash(format!("rm clash{}", task_of(request)));
            }
            "1" if is_quality(request) => log.wait(TASKS, &[r#""event":"begun""#]),
            "2" if is_quality(request) => log.wait(1, &[r#""event":"joined""#]),
            _ if is_quality(request) => log.wait(1, &[r#""event":"rebased""#]),
            _ => {}
        }
        obedient(request)
    });
    (world, server)
}

fn sizes(world: &World, kind: &str) -> Vec<usize> {
    let events = of_kind(&world.events("t"), kind);
    events.iter().map(|event| event["units"].as_array().unwrap().len()).collect()
}

#[test]
fn accepted_tasks_share_one_run_and_keep_a_commit_each() {
    let (world, _server) = crowd(&[]);
    world.run("run plan.md --iter t --jobs 8").exits(0).says("batch of ");

    assert_eq!((sizes(&world, "batch_joined"), landed(&world).len()), (vec![6], TASKS));
    let runs = suite_runs(&world);
    assert_eq!(runs.len(), TASKS + 2, "each alone, task 2 again, and the batch");
    let top = world.git("log -1 --format=%H --grep=Step iter/t");
    assert_eq!(word(&runs[TASKS + 1]["tests"]["commit"]), top);
    let stats = world.stats("t");
    for task in stats["tasks"].as_array().unwrap() {
        let changed = world.git(&format!("show --format= --name-only {}", word(&task["commit"])));
        assert_eq!(changed, format!("file{}", word(&task["id"])));
        assert_eq!(task["reviews"].as_array().unwrap().len(), 2);
    }
    world.run("show t").exits(0).says("tests of the batch: 3 green");
    world.run("replay t").exits(0);
    world.run("merge t").exits(0);
}

#[test]
fn a_red_batch_is_halved_until_one_task_goes_back() {
    let (world, _server) = crowd(&[1, 6]);
    world.run("run plan.md --iter t --jobs 8").exits(0).says("tried in halves");

    assert_eq!((sizes(&world, "unbatched")[0], landed(&world).len()), (6, TASKS));
    let stats = world.stats("t");
    let rejections = stats["tasks"].as_array().unwrap().iter().map(|it| it["rejections"].clone());
    assert_eq!(Vec::from_iter(rejections), [0, 0, 0, 0, 0, 1, 0, 0]);
    assert_eq!(world.git("log --format=%H main..iter/t -- clash6"), "");
    world.run("replay t --export ../t.bundle").exits(0);
}

#[test]
fn a_run_that_is_killed_at_each_step_of_a_batch_tests_no_tree_twice() {
    let (world, _server) = crowd(&[1, 6]);
    let mut run = world.spawn("run plan.md --iter t --jobs 8");
    Log::of(&world).wait(1, &[r#""event":"batched""#]);
    run.kill().unwrap();
    run.wait().unwrap();
    // One step in each session, until the task that is at fault goes back.
    while world.events("t").last().unwrap()["event"] != "dispatched" {
        assert!(killed_at(&world, "resume t", 2));
    }
    world.run("resume t").exits(0);

    assert_eq!(landed(&world).len(), TASKS);
    assert_eq!(world.git("log --format=%H main..iter/t -- clash6"), "");
    let mut runs = suite_runs(&world);
    runs.retain(|run| run["tests"]["light"] == "green");
    let trees: std::collections::HashSet<_> =
        runs.iter().map(|run| word(&run["tests"]["tree"])).collect();
    assert_eq!(trees.len(), runs.len());
    world.run("replay t").exits(0);
}
