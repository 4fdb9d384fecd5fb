//! What follows the Warden's "no": repairs, the Judge's ruling, and a merge that needs the pass.

use triumvir_testkit::{Answer, ModelServer, Request};

use super::{dispatched, is, workflow};
use crate::{
    teams::stumble,
    world::{World, assert_has, obedient},
};

const GAP: &str = "The lid is missing";

/// The Warden wants a file `lid`. The Builder runs `repair`, and the Judge answers with `ruling`.
fn three(world: &World, repair: &'static str, ruling: &'static str) -> ModelServer {
    world.model(move |request| {
        let was_cut_off = request.last_results().concat().contains("was interrupted");
        match request.turn() == 0 || was_cut_off {
            true if is("Warden", request) => Answer::bash("test -e lid || echo GAP"),
            true if is("Builder", request) => {
                Answer::bash(repair.replace('#', &request.index.to_string()))
            }
            _ if is("Judge", request) => Answer::finish(ruling, "So ruled"),
            _ if request.last_results().concat().contains("GAP") => {
                Answer::finish("non_compliant", GAP)
            }
            _ => obedient(request),
        }
    })
}

fn audited(world: &World) {
    let tasks = [("a", "implementer", "RUN: touch a"), ("audit", "warden", "It is whole")];
    workflow(world, &[tasks[0], tasks[1], ("after", "echo", "Shipped")]);
}

fn of_the_three(world: &World, iter: &str) -> String {
    let mut all = dispatched(world, iter);
    all.retain(|it| ["warden", "builder", "judge", "echo"].contains(&&**it));
    all.join(" ")
}

fn asked(server: &ModelServer, role: &str) -> Vec<Request> {
    server.requests().into_iter().filter(|it| is(role, it) && it.turn() == 0).collect()
}

#[test]
fn the_builder_mends_what_the_warden_found_and_the_check_is_made_again() {
    let world = World::new();
    let server = three(&world, "touch lid", "blocked");
    audited(&world);
    world.run("run w.toml").exits(0).says("3 of 3");
    assert_eq!(of_the_three(&world, "w"), "warden builder warden echo");
    assert_eq!(dispatched(&world, "w")[4..7], ["builder", "spec-reviewer", "quality-reviewer"]);
    assert_eq!(world.git("diff --name-only main iter/w^"), "a\nlid");
    assert_has(asked(&server, "Builder")[0].first_user_text(), GAP);
    assert_has(asked(&server, "Warden")[1].first_user_text(), GAP);
    world.run("replay w").exits(0);
    world.run("merge w --require-warden").exits(0);
}

#[test]
fn a_repair_goes_on_after_a_kill_at_any_point() {
    let world = World::new();
    let _server = three(&world, "touch lid", "blocked");
    world.configure("[review]\nstages = []");
    audited(&world);
    stumble(&world, "run w.toml --iter t", 5);
    assert_eq!(of_the_three(&world, "t"), "warden builder warden echo");
    world.run("replay t").exits(0);
}

#[test]
fn after_two_repairs_the_judge_keeps_the_work_and_only_a_pass_or_the_caller_lets_it_land() {
    let world = World::new();
    let _server = three(&world, "touch try#", "approved");
    audited(&world);
    world.run("run w.toml").exits(3).says("claim-refuted").says("kept the work").says("1 of 3");
    assert_eq!(of_the_three(&world, "w"), "warden builder warden builder warden judge");
    assert!(world.files("iter/w").contains(&"a".into()));
    world.run("merge w --partial").exits(3).says("the Warden's check failed");

    let flow = std::fs::read_to_string(world.repo.join("w.toml")).unwrap();
    let mend = "[[task]]\nid = 'mend'\nagent = 'implementer'\ntext = 'RUN: touch lid'\n";
    world.write("w.toml", flow.replace(r#"needs = ["a"]"#, "needs = ['mend']") + mend);
    world.run("resume w").exits(0).says("4 of 4");
    assert!(of_the_three(&world, "w").ends_with("judge warden echo"));
    world.run("replay w").exits(0);
}

#[test]
fn the_warden_is_not_asked_twice_about_one_commit_and_the_caller_can_overrule_it() {
    let world = World::new();
    let _server = three(&world, "true", "approved");
    audited(&world);
    world.run("run w.toml").exits(3).says("--skip audit");
    assert_eq!(of_the_three(&world, "w"), "warden builder judge");
    world.run("resume w --skip audit").exits(0).says("not-done, task audit");
    world.run("merge w --require-warden").exits(3).says("the Warden's check failed");
    world.run("merge w").exits(0);
}

#[test]
fn work_comes_off_the_branch_only_on_the_judges_ruling() {
    for (ruling, reason, files) in [
        ("changes_requested", "claim-refuted", ""),
        ("blocked", "halted", "a"),
        ("needs_context", "needs-person", "a"),
    ] {
        let world = World::new();
        let _server = three(&world, "true", ruling);
        audited(&world);
        let report = world.run("run w.toml --json").exits(3).json();
        assert_eq!(report["blocked"]["reason"], reason);
        assert_eq!(report["tasks_completed"], files.len());
        assert_eq!(world.git("diff --name-only main iter/w^"), files);
        if files.is_empty() {
            workflow(
                &world,
                &[("a", "implementer", "RUN: touch lid"), ("audit", "warden", "Whole")],
            );
            world.run("resume w").exits(0).says("2 of 2");
            world.run("replay w").exits(0);
        }
    }
}

#[test]
fn a_merge_can_require_the_pass_and_a_run_then_ends_with_the_check() {
    let world = World::new();
    let server = three(&world, "touch lid", "approved");
    world.plan(&["RUN: touch a"]).run("run plan.md").exits(0);
    world.configure("[merge]\nrequire_warden = true");
    let refused = world.run("merge plan").exits(3).says("the Warden has checked none of it");
    world.run(refused.err.split('`').find_map(|it| it.strip_prefix("triumvir ")).unwrap()).exits(0);
    assert_eq!(of_the_three(&world, "plan"), "warden builder warden");
    assert_has(asked(&server, "Warden")[0].first_user_text(), "RUN: touch a");

    world.git("checkout -q iter/plan");
    world.write("late", "").git("add late");
    world.git("commit -qm Late");
    world.git("checkout -q main");
    world.run("merge plan").exits(3).says("it has changed since the Warden's check");
    world.run("resume plan").exits(0);
    world.run("replay plan").exits(0);
    world.run("merge plan").exits(0);

    world
        .plan(&["RUN: touch b"])
        .run("run plan.md --iter next")
        .exits(0)
        .says("Warden:           passed");
    assert_eq!(of_the_three(&world, "next"), "warden");
    world.run("merge next").exits(0);
}

#[test]
fn a_failed_check_of_the_whole_branch_has_its_tasks_done_again_before_the_next() {
    let world = World::new();
    let _server = three(&world, "true", "changes_requested");
    world.plan(&["RUN: touch a"]).run("run plan.md --require-warden").exits(3).says("0 of 1");
    world.plan(&["RUN: touch lid"]).run("resume plan").exits(0).says("1 of 1");
    assert_eq!(of_the_three(&world, "plan"), "warden builder judge warden");
    world.run("merge plan").exits(0);
}

#[test]
fn a_task_that_is_added_after_a_failed_check_of_the_whole_branch_goes_before_the_next() {
    let world = World::new();
    let _server = three(&world, "true", "approved");
    world.plan(&["RUN: touch a"]).run("run plan.md --require-warden").exits(3).says("add a task");
    world.plan(&["RUN: touch a", "RUN: touch lid"]);
    let report = world.run("resume plan --json").exits(0).json();
    assert_eq!(of_the_three(&world, "plan"), "warden builder judge warden");
    assert_eq!(
        (&report["warden_passed"], report["doubts"].as_array()),
        (&true.into(), Some(&vec![]))
    );
}

#[test]
fn doing_without_the_required_check_leaves_a_doubt_and_asks_the_warden_no_more() {
    for (ruling, doubt) in [("approved", GAP), ("blocked", "The caller skipped it")] {
        let world = World::new();
        let _server = three(&world, "true", ruling);
        world.plan(&["RUN: touch a"]).run("run plan.md --require-warden").exits(3);
        world.run("resume plan --skip warden-1").exits(2);
        assert_has(&world.run("resume plan --no-require-warden").exits(0).out, doubt);
        assert_eq!(of_the_three(&world, "plan"), "warden builder judge");

        world.run("merge plan --require-warden").exits(3).says("the Warden's check failed");
        world.run("resume plan --require-warden").exits(3);
        assert!(of_the_three(&world, "plan").ends_with("judge warden builder judge"));
    }
}
