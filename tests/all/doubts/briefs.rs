//! Agents are told what a colleague would be.

use serde_json::json;
use triumvir_testkit::Answer;

use super::{attempt_with, shop, told};
use crate::world::{assert_has, is_implementer, is_tester, obedient};

#[test]
fn a_first_review_is_a_full_one_and_a_second_hears_the_author() {
    let world = shop();
    let (_, server) = attempt_with(&world, &["echo x >> a", "touch b"], 0, |request| {
        let (text, finding) =
            (request.text(), json!([{"severity": "important", "message": "It leaks"}]));
        let rejects = |status| Answer::finish(status, "No").with_argument("findings", finding);
        let is_first_look = text.contains("Task: 1\n") && !text.contains("Earlier findings");
        match request.turn() {
            1 if is_implementer(request) && text.contains("This is a repair") => {
                Answer::finish("done", "It is sealed.")
            }
            1 if is_implementer(request) => Answer::finish("done", "Added the lid."),
            _ if is_first_look && request.offers("compliant") => rejects("non_compliant"),
            _ if is_first_look && request.offers("approved") => rejects("changes_requested"),
            _ => obedient(request),
        }
    });
    let quality = told(&server, "approved");
    assert!(!quality[0].contains("Make no new demands") && !quality[0].contains("It is sealed."));
    ["It leaks", "It is sealed."].iter().for_each(|words| assert_has(&quality[1], words));
    for text in [&world.journal("plan"), &told(&server, "done")[3]] {
        assert_has(text, "Added the lid. Repair: It is sealed.");
    }
}

#[test]
fn the_rest_of_the_plan_can_be_read_and_a_search_keeps_whitespace() {
    let world = shop();
    world.write("Makefile", "all:\n\tcc  needle.c\n").commit("Build");
    let (_, server) =
        attempt_with(&world, &["touch a", "touch later"], 0, |request| match request.turn() {
            1 if is_implementer(request) => Answer::calls([
                ("read_document", json!({"name": "whole-plan.md"})),
                ("search", json!({"pattern": "needle"})),
            ]),
            _ => obedient(request),
        });
    let requests = server.requests();
    assert!(
        requests[0].text().contains("`whole-plan.md`")
            && !requests[0].text().contains("touch later")
    );
    assert_has(&requests[2].last_results()[0], "touch later");
    assert_eq!(requests[2].last_results()[1], "Makefile:2:\tcc  needle.c");
    let tester = requests.iter().find(|it| is_tester(it)).unwrap().text();
    assert!(tester.contains("touch a") && tester.contains("touch later"));
}
