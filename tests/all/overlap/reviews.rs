//! Reviews side by side, and both verdicts in one dispatch.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

fn is_reviewer(request: &Request) -> bool {
    request.offers("compliant") || is_quality(request)
}

/// No reviewer gets its first answer before the other has asked.
fn together(model: impl Fn(&Request) -> Answer) -> impl Fn(&Request) -> Answer {
    let asked = AtomicUsize::new(0);
    move |request| {
        if is_reviewer(request) {
            asked.fetch_add(1, SeqCst);
            wait_for("the other reviewer", || asked.load(SeqCst) >= 2);
        }
        model(request)
    }
}

/// Both reviewers reject a draft, which the implementer mends once it has heard from both.
fn strict(request: &Request) -> Answer {
    match sees(request, "+draft") {
        true if request.offers("compliant") => Answer::finish("non_compliant", "No lid."),
        true if is_quality(request) => Answer::finish("changes_requested", "No test."),
        _ if request.turn() == 0 && is_implementer(request) && sees(request, "No lid.") => {
            Answer::bash(if sees(request, "No test.") { "echo mended > one" } else { "true" })
        }
        _ => obedient(request),
    }
}

#[test]
fn one_repair_carries_the_findings_of_both_and_is_one_strike() {
    let world = World::new();
    let _server = world.configure("review.parallel = true").model(together(strict));
    world.plan(&["RUN: echo draft > one"]).run("run plan.md --iter t").exits(0);

    assert_eq!(
        (world.git("show iter/t:one"), most_at_once(&world.events("t"), "")),
        ("mended".into(), 2)
    );
    let task = &world.stats("t")["tasks"][0];
    let reviews = [0, 1].map(|stage| word(&task["reviews"][stage]["agent"]));
    assert_eq!(
        (&task["rejections"], reviews),
        (&1.into(), ["spec-reviewer", "quality-reviewer"].map(String::from))
    );
    world.run("replay t").exits(0);
}

#[test]
fn neither_reviewer_sees_what_the_others_commands_leave() {
    let world = World::new();
    let log = Log::of(&world);
    let server =
        world.configure("review.parallel = true").model(move |request| match request.turn() {
            0 if request.offers("compliant") => Answer::bash("echo forged > one; echo $((6 * 7))x"),
            0 if is_quality(request) => {
                log.wait(1, &[r#""event":"returned""#, "42x"]);
                Answer::bash("cat one")
            }
            _ => obedient(request),
        });
    world.plan(&["RUN: echo honest > one"]).run("run plan.md --iter t").exits(0);
    let seen = server.requests().into_iter().rfind(is_quality).unwrap().last_results();
    assert_has(&seen[0], "honest");
    assert_eq!(world.git("show iter/t:one"), "honest");
    world.run("replay t").exits(0);
}

#[test]
fn a_kill_at_any_event_pays_for_no_review_twice() {
    let world = World::new();
    let server = world.configure("review.parallel = true").model(strict);
    world.plan(&["RUN: echo draft > one"]);
    assert!(killed_at(&world, "run plan.md --iter t", 6));
    stumble(&world, "resume t", 4);

    assert_eq!(world.git("show iter/t:one"), "mended");
    let reviews = dispatches(&world, "t").iter().filter(|it| it.ends_with("-reviewer")).count();
    assert_eq!((reviews, &world.stats("t")["agents"]["spec-reviewer"]["steps"]), (4, &2.into()));
    assert!(server.requests().iter().any(is_reviewer));
    world.run("replay t").exits(0);
}

#[test]
fn a_reviewer_that_fails_costs_the_other_nothing() {
    let world = World::new();
    let failures = AtomicUsize::new(0);
    let server = world.configure("review.parallel = true").model(move |request| {
        match request.offers("compliant") && failures.fetch_add(1, SeqCst) == 0 {
            true => Answer::quota_exhausted(),
            false => obedient(request),
        }
    });
    world.plan(&["RUN: echo 1 > one"]).run("run plan.md --iter t").exits(3);
    world.run("resume t").exits(0);
    assert_eq!(server.requests().iter().filter(|it| is_quality(it)).count(), 1);
}

#[test]
fn the_review_command_asks_both_at_once_unless_it_is_told_not_to() {
    let change = |world: &World| {
        world.git("switch -qc change");
        world.write("one", "draft\n").commit("Draft").write("../spec.md", "Add a lid.");
        world
            .run("review main..change --spec ../spec.md")
            .exits(3)
            .says("No lid.")
            .says("No test.");
    };
    let world = World::new();
    let _server = world.model(together(strict));
    change(&world);

    let (world, busy) = (World::new(), AtomicUsize::new(0));
    let _server = world.configure("review.parallel = false").model(move |request| {
        assert_eq!(busy.fetch_add(1, SeqCst), usize::from(is_quality(request)));
        strict(request)
    });
    change(&world);
}

#[test]
fn one_stage_gives_both_verdicts_in_one_call() {
    let world = World::new();
    let server =
        world.configure("review.stages = ['combined-reviewer']").model(|request| {
            match sees(request, "No test.") && is_implementer(request) && request.turn() == 0 {
                true => Answer::bash("echo mended > one"),
                false => strict(request),
            }
        });
    world.plan(&["RUN: echo draft > one", "RUN: echo 2 > two"]);
    world.run("run plan.md --iter t").exits(0);

    let mut reviews = dispatches(&world, "t");
    reviews.retain(|it| it.ends_with("reviewer"));
    assert_eq!(reviews, ["1", "1", "2", "@branch"].map(|unit| format!("{unit}:combined-reviewer")));
    let asked = server.requests().into_iter().find(is_quality).unwrap().text();
    for part in ["You are the spec reviewer", "You are a code reviewer", "RUN: echo draft"] {
        assert_has(&asked, part);
    }
    assert_eq!(world.git("show iter/t:one"), "mended");
    world.run("replay t").exits(0);
}

#[test]
fn the_one_stage_holds_a_change_against_its_task_without_a_model_too() {
    let world = World::new();
    world.configure("review.stages = ['combined-reviewer']");
    world.git("switch -qc change");
    world.write("one", "1\n").commit("One");
    for (file, code) in [("one", 0), ("tests/base.t", 3)] {
        world.write("../spec.md", format!("- Modify: `./{file}`"));
        world.run("review main..change --spec ../spec.md --offline").exits(code).says("combined");
    }
    let unasked = world.run("review main..change --offline").exits(0).says("was not run");
    assert!(!unasked.out.contains("the task says"), "{}", unasked.out);
}
