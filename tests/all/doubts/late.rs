//! What the review of the whole branch and the tester find gets a repair, or stays a doubt.

use serde_json::json;
use triumvir_testkit::{Answer, Request};

use super::{assert_doubts, attempt, attempt_with, shop, told};
use crate::world::{assert_has, is_implementer, is_tester, obedient};

const BUG: &str = "The lid does not fit";

fn sees_the_branch(request: &Request) -> bool {
    request.first_user_text().contains("Mode: whole_branch")
}

#[test]
fn several_tasks_are_reviewed_together_against_the_whole_plan() {
    let world = shop();
    let (_, server) = attempt(&world, &["echo one > a"], 0);
    assert!(!server.requests().iter().any(sees_the_branch));

    world.plan(&["RUN: echo one > a", "RUN: echo two > b\n\n## Formats\n\nOne word a file."]);
    world.run("run plan.md --iter plan").exits(0).says("2 of 2");
    let whole: Vec<_> = server.requests().into_iter().filter(sees_the_branch).collect();
    assert_eq!(whole.len(), 1);
    ["+one", "+two", "One word a file."].iter().for_each(|it| assert_has(&whole[0].text(), it));
    world.run("replay plan").exits(0);
}

#[test]
fn a_late_finding_is_a_doubt_unless_a_reviewed_repair_touches_its_file() {
    type Finder = fn(&Request) -> bool;
    let finders: [(Finder, &str, &str); 2] =
        [(sees_the_branch, "changes_requested", "@branch"), (is_tester, "done", "e2e")];
    for (finds, status, task) in finders {
        for (repair, is_mended) in
            [("echo fits > a", true), ("touch elsewhere", false), ("true", false)]
        {
            let world = shop();
            let (report, server) =
                attempt_with(&world, &["touch a", "touch b"], 0, move |request| {
                    let finding = json!([{"severity": "important", "file": "a", "message": BUG}]);
                    match request.turn() {
                        0 if finds(request) => {
                            Answer::finish(status, "See it").with_argument("findings", finding)
                        }
                        0 if is_implementer(request) && request.text().contains(BUG) => {
                            Answer::bash(repair)
                        }
                        _ => obedient(request),
                    }
                });
            assert_doubts(&report, if is_mended { &[] } else { &[("open-finding", BUG)] });
            assert!(is_mended || report["doubts"][0]["task"] == task);
            let reviewed = told(&server, "compliant").iter().any(|brief| brief.contains(BUG));
            assert_eq!((reviewed, &report["tasks_completed"]), (repair != "true", &json!(2)));
        }
    }
}

#[test]
fn a_testers_concern_is_a_doubt_and_its_minor_finding_is_none() {
    let (report, _server) =
        attempt_with(&shop(), &["touch a"], 0, |request| match is_tester(request) {
            true => Answer::finish("done_with_concerns", "Mostly")
                .with_argument("concerns", json!(["Printing is untested"]))
                .with_argument(
                    "findings",
                    json!([{"severity": "minor", "message": "A vague name"}]),
                ),
            false => obedient(request),
        });
    assert_doubts(&report, &[("open-finding", "Printing is untested")]);
}
