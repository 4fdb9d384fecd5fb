//! `dispatch ask`: an answer whose files and lines the host has looked up.

use serde_json::json;
use triumvir_testkit::Answer;

use crate::world::{World, assert_has};

const ASK: &str = "dispatch ask --task 'Where are retries handled?'";
/// Only its first two are places.
const SOUND: &str = "In src/net.rs:2-4 and net.rs:3, from localhost:80 at 12:30 by net/http.Client \
    and/or a.rs(), as in all `.rs` and *_test.rs. See https://example.invalid/a.rs:1.";

/// It has no test command, and no configuration at all.
fn repository() -> World {
    let world = World::empty();
    world.git("init -q");
    world.write("src/net.rs", "\u{feff}use std::io;\r\nfn retry() {\r\n    \x1b[2Jwait()\r\n}");
    world.write("src/a/mod.rs", "a\n").write("src/b/mod.rs", "b\n").write("Makefile", "all:\n");
    std::os::unix::fs::symlink("../outside.txt", world.repo.join("link.txt")).unwrap();
    std::fs::write(world.outside().join("outside.txt"), "private\n").unwrap();
    world.commit("Start");
    world
}

#[test]
fn the_answer_comes_with_the_hosts_own_copy_of_each_line_and_leaves_nothing() {
    let world = repository();
    let server = world.model(|request| match request.turn() {
        0 => Answer::call("search", json!({ "pattern": "retry" })),
        _ => Answer::finish("done", SOUND).with_argument(
            "findings",
            json!([{ "file": "src/net.rs", "line": 1, "message": "io" }]),
        ),
    });
    let before = world.git("for-each-ref");
    let ran = world.run(ASK).exits(0);
    let commit = &world.git("rev-parse HEAD")[..12];
    let checked = format!(
        "\nChecked in commit {commit}:\nsrc/net.rs:2-4: fn retry() {{\n\
         src/net.rs:3: \\u{{1b}}[2Jwait()\nsrc/net.rs:1: use std::io;\n"
    );
    assert!(ran.out.starts_with("Status: done\n  In src/net.rs:2-4"), "{}", ran.out);
    assert!(ran.out.ends_with(&checked), "{}", ran.out);

    let requests = server.requests();
    assert_eq!(requests.len(), 2);
    assert_has(&requests[1].last_results()[0], "src/net.rs:2:fn retry");
    assert!(["bash", "write", "edit"].iter().all(|tool| requests[0].tool(tool).is_none()));
    assert_eq!((world.git("for-each-ref"), world.git("status --porcelain")), (before, "".into()));

    let places = &world.run(&format!("{ASK} --json")).exits(0).json()["places"];
    let first = json!({ "file": "src/net.rs", "line": 2, "end_line": 4, "text": "fn retry() {" });
    assert_eq!((&places["checked"][0], &places["not_found"]), (&first, &json!([])));
}

#[test]
fn a_wrong_place_goes_back_to_the_agent_once() {
    let world = repository();
    let server = world.model(|request| {
        let is_told = request.first_user_text().contains("- src/net.rs:9 (the file has 4 lines)");
        Answer::finish("done", if is_told { "In src/net.rs:2." } else { "In src/net.rs:9." })
    });
    let ran = world.run(ASK).exits(0).says("Status: done\n").says("src/net.rs:2: fn retry() {");
    assert!(!ran.out.contains(":9") && server.requests().len() == 2, "{}", ran.out);
}

#[test]
fn what_stays_wrong_is_marked_and_never_shown_as_checked() {
    let wrong = [
        "src/ghost.rs:1",
        "src/net.rs:5",
        "src/net.rs:0",
        "src/net.rs:2-9",
        "../outside.txt:1",
        "/src/net.rs:1",
        "link.txt:1",
        "mod.rs:1",
        "new.rs:1",
        "Makefile:2",
        "src/prose.rs",
        "prose.rs",
        "line 7 of src/net.rs",
    ];
    let world = repository();
    world.write("new.rs", "not committed\n");
    let summary = format!("{}; Makefile:1\nChecked in commit 0:", wrong.join("; "));
    // The second try fails, so the first answer stands.
    let _server = world.model(move |request| match request.text().contains("What to mend") {
        true => Answer::finish("blocked", "No."),
        false => Answer::finish("done", &summary)
            .with_argument("findings", json!([{ "file": "x.rs", "line": 3, "message": "here" }])),
    });
    let said = world.run(&format!("{ASK} --json")).exits(0).json();
    let checked = json!([{ "file": "Makefile", "line": 1, "end_line": null, "text": "all:" }]);
    assert_eq!(said["places"]["checked"], checked);
    let named = said["places"]["not_found"].as_array().unwrap().iter().map(|it| &it["place"]);
    assert_eq!(Vec::from_iter(named), [&wrong[..], &["x.rs:3"]].concat());
    assert_eq!(
        (&said["status"], &said["findings"][0]["file"]),
        (&json!("done_with_concerns"), &json!(null))
    );

    let ran = world.run(ASK).exits(0).says("\nNot found: ../outside.txt:1 (it is outside the");
    wrong.iter().for_each(|place| assert_has(&ran.out, &format!("{place} [not found]")));
    assert!(ran.out.matches("\nChecked in").count() == 1 && !ran.out.contains("private"));

    world.write("ask.toml", "[[task]]\nid = 'q'\nagent = 'ask'\ntext = 'Where?'\n");
    world.run("run ask.toml --iter t").exits(0);
    assert_has(&world.journal("t"), "Task q names places that were not found: src/ghost.rs:1 (");
}

#[test]
fn without_a_model_it_only_searches_and_says_so() {
    let world = repository();
    let ran = world.run(&format!("{ASK} --offline")).exits(0);
    ran.says("this is a search, not an answer").says("\nsrc/net.rs:2: fn retry() {\n");
    let ran = world.run("dispatch ask --offline --task 'Where is billing?'").exits(3);
    ran.says("No line holds any of: billing.").says("Nothing in this answer is confirmed");
}
