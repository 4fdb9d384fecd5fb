//! Cheap first, strong when needed: handing a task on, and what the field learns from it.

use triumvir_testkit::{Answer, Api, ModelServer, Request, Usage};

use super::*;
use crate::world::{is_implementer, is_tester, obedient};

/// Agents for `role` that are named after their models, each with a price if it is not 0.
fn team(
    world: &World,
    role: &str,
    prices: &[(&str, u32)],
    script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
) -> ModelServer {
    let usage = Usage { input: 10_000, output: 1_000, ..Usage::default() };
    let server = world.model(move |request| match request.model == "broken" {
        true => script(request),
        false => script(request).with_usage(usage),
    });
    for (name, price) in prices {
        world.configure(&server.config(name, Api::Anthropic));
        if *price > 0 {
            world.configure(&format!("price = {{ input = {price}, output = {price} }}"));
        }
        world.configure(&format!(
            "[agents.{name}]\nrole = '{role}'\nplugin = '{role}'\nmodel = '{name}'"
        ));
    }
    server
}

fn breaks_the_tests(request: &Request) -> Answer {
    match request.turn() {
        0 => Answer::bash(format!("echo 'echo lid {} leaks; false' > tests/lid.t", request.index)),
        _ => Answer::success(request),
    }
}

/// Each task's first author.
fn firsts(world: &World, iter: &str) -> Vec<String> {
    let mut all = dispatches(world, iter);
    all.retain(|it| !it.contains("reviewer") && !it.starts_with("e2e"));
    all.dedup_by_key(|it| it.split(':').next().unwrap().to_owned());
    all.iter().map(|it| it.split(':').nth(1).unwrap().into()).collect()
}

#[test]
fn a_task_that_the_cheap_agent_cannot_finish_goes_to_the_dear_one_with_what_went_wrong() {
    let world = World::new();
    let server = team(&world, "implementer", &[("dear", 10), ("small", 1)], |request| {
        let shown = request.first_user_text().split('`').find(|it| it.starts_with("git show"));
        match (&*request.model, request.turn(), shown) {
            ("small", ..) if request.text().contains("HARD") => breaks_the_tests(request),
            ("dear", 0, Some(show)) => Answer::bash(format!("touch b; {show}")),
            _ => obedient(request),
        }
    });
    world.plan(&["RUN: touch a", "HARD\n\nRUN: touch b", "RUN: touch c"]);
    world.run("run plan.md --iter t").exits(0).says("Task 2 went from small to another agent");
    let mut authors = dispatches(&world, "t");
    authors.retain(|it| it.ends_with("small") || it.ends_with("dear"));
    assert_eq!(authors.join(" "), "1:small 2:small 2:small 2:small 2:dear 3:small");
    assert_eq!(world.git("diff --name-only main iter/t^"), "a\nb\nc");

    let dear = server.requests().into_iter().rfind(|it| it.model == "dear").unwrap();
    assert_has(dear.first_user_text(), "small failed (review-loop-exhausted)");
    assert_has(dear.first_user_text(), "tests/lid.t");
    assert_has(&dear.last_results()[0], "leaks; false");
    let failure = &world.stats("t")["failures"][0];
    assert_eq!((&failure["agent"], &failure["handed_over"]), (&"small".into(), &true.into()));
    world.run("replay t").exits(0);

    let ranks = world.run("stats --json").exits(0).json()["by_agent"].clone();
    let figures =
        |rank: &Value| format!("{} {} {}", rank["agent"], rank["dollars_each"], rank["best"][0]);
    assert_eq!(figures(&ranks[0]), r#""dear" 0.22 "surest""#);
    assert_eq!(figures(&ranks[1]), r#""small" 0.055 "cheapest""#);
    world.run("stats").exits(0).says("COST EACH").says("$0.0550");
}

#[test]
fn each_way_of_not_finishing_hands_the_task_on_until_none_is_left() {
    for (status, reason) in [("blocked", "worker-blocked"), ("needs_context", "context-exhausted")]
    {
        let world = World::new();
        let server = team(
            &world,
            "implementer",
            &[("a", 0), ("b", 0), ("c", 0), ("d", 0)],
            move |request| match request.text().contains("Mended") {
                false if is_implementer(request) => {
                    Answer::finish(status, format!("{} is lost", request.model))
                }
                _ => obedient(request),
            },
        );
        world
            .plan(&["RUN: touch a"])
            .run("run plan.md --iter t")
            .exits(3)
            .says(reason)
            .says("c is lost");
        let last = server.requests().pop().unwrap();
        assert!(
            ["a is lost", "b is lost"].iter().all(|said| last.first_user_text().contains(said))
        );
        world.run("show t").exits(0).says("No work as implementer has gone to d.");
        world.run("resume t --answer Mended").exits(0);
    }
}

#[test]
fn a_crash_is_told_to_the_next_agent_and_one_that_never_works_is_named() {
    let world = World::new();
    let server = team(&world, "implementer", &[("dear", 10), ("broken", 1)], |request| {
        if request.model == "broken" {
            Answer::status(400, &[], "no such model")
        } else {
            obedient(request)
        }
    });
    world
        .plan(&["RUN: touch a", "RUN: touch b"])
        .run("run plan.md --iter t")
        .exits(0)
        .says("Agent broken finished nothing");
    let dear = server.requests().into_iter().find(|it| it.model == "dear").unwrap();
    assert_has(dear.first_user_text(), "broken failed (provider)");
    assert_has(&world.journal("t"), "2 tasks went from it to others");
}

#[test]
fn a_reviewer_that_blocks_is_not_replaced_and_costs_the_author_nothing() {
    let world = World::new();
    let _server = team(&world, "implementer", &[("a", 0), ("b", 0)], |request| {
        match request.offers("compliant") {
            true => Answer::finish("blocked", "Ask the owner"),
            false => obedient(request),
        }
    });
    world.configure("[agents.one]\nrole = 'spec-reviewer'\nplugin = 'spec-reviewer'");
    world.configure("[agents.two]\nrole = 'spec-reviewer'\nplugin = 'spec-reviewer'");
    world.plan(&["RUN: touch a"]).run("run plan.md --iter t").exits(3).says("Ask the owner");
    assert_eq!(dispatches(&world, "t"), ["1:a", "1:one"]);
}

#[test]
fn a_tester_is_replaced_too() {
    let world = World::new();
    let _server = team(&world, "tester", &[("a", 0), ("b", 0)], |request| {
        match (&*request.model, request.turn()) {
            ("a", _) => Answer::finish("blocked", "No idea"),
            (_, 0) if is_tester(request) => Answer::bash("echo true > tests/e2e.t"),
            _ => obedient(request),
        }
    });
    world.plan(&["RUN: touch a"]).run("run plan.md --iter t").exits(0).says("tests/e2e.t");
}

#[test]
fn a_hand_over_survives_kills_and_work_ahead() {
    let world = World::new();
    let _server =
        team(&world, "implementer", &[("dear", 10), ("small", 1)], |request| {
            match request.model == "small" && request.text().contains("HARD") {
                true => Answer::finish("blocked", "Too hard"),
                false => obedient(request),
            }
        });
    world.configure("[review]\nstages = []");
    world.plan(&["RUN: touch a", "HARD\n\nRUN: touch b", "RUN: touch c"]);
    stumble(&world, "run plan.md --iter t --jobs 2", 9);
    assert_eq!(world.git("diff --name-only main iter/t^"), "a\nb\nc");
    assert!(!of_kind(&world.events("t"), "escalated").is_empty());
    world.run("replay t").exits(0);
}

#[test]
fn a_rival_is_tried_and_the_better_one_keeps_the_work_whatever_its_name() {
    for (sloppy, careful) in [("a", "b"), ("b", "a")] {
        let world = World::new();
        let _server = team(&world, "implementer", &[("a", 0), ("b", 0)], move |request| {
            match (request.model == sloppy, request.text().contains("repair.md"), request.turn()) {
                (true, false, _) => breaks_the_tests(request),
                (true, true, 0) => {
                    Answer::bash(format!("rm tests/lid.t; touch mended{}", request.index))
                }
                _ => obedient(request),
            }
        });
        world.configure("[review]\nstages = []");
        world.plan(&["RUN: touch a", "RUN: touch b", "RUN: touch c", "RUN: touch d"]);
        world.run("run plan.md --iter t").exits(0);
        assert_eq!(firsts(&world, "t"), ["a", "b", careful, careful]);
    }
}

#[test]
fn a_later_run_sends_each_task_to_the_agent_with_the_best_record_in_its_area() {
    let world = World::new();
    let _server = team(&world, "implementer", &[("back", 0), ("front", 0)], |request| {
        let is_web = request.first_user_text().contains("RUN: mkdir -p web");
        match is_implementer(request) && is_web != (request.model == "front") {
            true => Answer::finish("blocked", "Not my field"),
            false => obedient(request),
        }
    });
    world.configure("[review]\nstages = []");
    let tasks = |areas: &[&str]| {
        let task = |(area, n)| {
            format!("Create `{area}/{n}.txt`.\n\nRUN: mkdir -p {area}; touch {area}/{n}.txt")
        };
        let tasks: Vec<_> = areas.iter().zip(1..).map(task).collect();
        world.plan(&Vec::from_iter(tasks.iter().map(String::as_str)));
    };
    tasks(&["web", "api", "web", "api"]);
    world.run("run plan.md --iter t").exits(0);
    assert_eq!(world.stats("t")["agents"]["front"]["areas"]["web"]["succeeded"], 2);

    tasks(&["api", "web", "api"]);
    let preview = world.run("plan plan.md --json").exits(0).json();
    assert_eq!([0, 1].map(|at| word(&preview["tasks"][at]["assignee"])), ["back", "front"]);
    world.run("run plan.md --iter u").exits(0).says("; in web/");
    assert_eq!(dispatches(&world, "u")[..3], ["1:back", "2:front", "3:back"]);
    let table = world.run("stats --by agent").exits(0).out;
    let best = table.lines().filter(|row| row.contains("/ ") && row.contains("surest"));
    let best = best.map(|row| row.split_whitespace().skip(1).take(2).collect::<String>());
    assert_eq!(Vec::from_iter(best), ["api/back", "web/front"]);
}

#[test]
fn follow_up_work_goes_to_the_agent_that_did_what_it_builds_on() {
    for (need, expected) in [("one", "a"), ("two", "b")] {
        let world = World::new();
        for name in ["a", "b"] {
            world.configure(&format!("[agents.{name}]\nrole = 'worker'\nplugin = 'echo'"));
        }
        let tasks = [
            ("one", String::new()),
            ("two", String::new()),
            ("next", format!("needs = ['{need}']")),
        ];
        world.write("team.toml", tasks.map(|(id, more)| task(id, "worker", "x", &more)).concat());
        world.run("run team.toml --iter t").exits(0).says(&format!("it did task {need}"));
        assert_eq!(dispatches(&world, "t"), ["one:a", "two:b", &format!("next:{expected}")]);
    }
}

#[test]
fn an_agent_without_its_role_or_its_price_is_named() {
    let world = World::new();
    let _server = team(&world, "implementer", &[("dear", 10), ("small", 0)], obedient);
    world.configure("[agents.spare]\nplugin = 'implementer'\n[agents.other]\nplugin = 'echo'");
    let ran = world.plan(&["RUN: touch a"]).run("run plan.md").exits(0);
    assert!(!ran.err.contains("Agent other"));
    ran.says("Agent spare gets no task of a plan").says("The cost of small is not known");
}
