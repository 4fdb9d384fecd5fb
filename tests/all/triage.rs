//! `triage` on what clippy and ruff really wrote.

use std::{env, fs};

use serde_json::json;
use triumvir_testkit::Answer;

use crate::world::{Ran, World, assert_has};

const CLIPPY: &str = include_str!("../fixtures/diagnostics/clippy.jsonl");
const RUST: &str = include_str!("../fixtures/diagnostics/sample.rs.txt");
const RUFF: &str = include_str!("../fixtures/diagnostics/ruff.sarif");
const PYTHON: &str = include_str!("../fixtures/diagnostics/sample.py.txt");

fn linted(source: &str) -> World {
    let world = World::new();
    world.write("src/lib.rs", source).commit("Add a library").write("lints.json", CLIPPY);
    world
}

#[test]
fn offline_the_builder_applies_clippys_own_edits_and_owns_up_to_the_rest() {
    let world = linted(&RUST.replace('\n', "\r\n"));
    let report = world.run("triage lints.json --iter t --offline --json").exits(0).json();
    assert_eq!((&report["tasks_completed"], &report["tests"]["green"]), (&json!(1), &json!(1)));
    let mended =
        RUST.replace("return names.len() == 0;", "names.is_empty()").replace("(sum)", "sum");
    assert_eq!(world.git("show iter/t:src/lib.rs"), mended.replace('\n', "\r\n").trim_end());
    assert_eq!(world.subjects("main..iter/t")[0], "iter t.1: Triage 6 findings in src/lib.rs");
    assert_eq!(world.stats("t")["tasks"][0]["reviews"].as_array().unwrap().len(), 2);
    let journal = world.journal("t");
    assert_has(&journal, "judge on task 1: repair. By rule, no model.");
    assert_eq!(journal.matches("Not mended").count(), 3, "{journal}");
    world.run("replay t").exits(0);
}

#[test]
fn a_model_gets_what_the_edits_leave_and_only_what_the_judge_sends() {
    for (ruling, left) in [("changes_requested", true), ("approved", false)] {
        let world = linted(RUST);
        let server = world.model(move |request| match request.turn() {
            _ if request.text().contains("You are the Judge") => Answer::finish(ruling, "So."),
            0 if request.offers("done") => Answer::bash("sed -i 's/a == a/true/' src/lib.rs"),
            _ => Answer::success(request),
        });
        world.run("triage lints.json --iter t").exits(0);
        let asked = server.requests().into_iter().find(|it| it.offers("done")).unwrap().text();
        assert!(asked.contains("eq_op") && asked.contains("ptr_arg") == left, "{asked}");
        let source = world.git("show iter/t:src/lib.rs");
        assert!(!source.contains("a == a") && source.contains("is_empty") == left, "{source}");
    }
}

#[test]
fn edits_that_break_the_tests_stay_off_the_branch() {
    let world = linted(RUST);
    world.write("tests/base.t", "grep -q return src/lib.rs\n").commit("Depend on the wording");
    world.run("triage lints.json --iter t --offline").exits(3).says("takes a model");
    assert_eq!(world.git("diff main iter/t -- src"), "");
    world.run("resume t --skip 1").exits(0);
}

#[test]
fn sarif_edits_apply_only_to_the_text_that_was_linted() {
    let world = World::new();
    world.write("sample.py", PYTHON).commit("Add a script").write("ruff.sarif", RUFF);
    let found: serde_json::Value = serde_json::from_str(RUFF).unwrap();
    let place = &found["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    let uri = place["artifactLocation"]["uri"].as_str().unwrap();
    world.write("ruff.sarif", RUFF.replace(uri, "sample.py"));
    let _server = world.model(Answer::success);
    world.run("triage ruff.sarif --iter t").exits(0);
    assert_ne!(world.git("diff main iter/t -- sample.py"), "");
    // SARIF calls no edit safe, so one that no model will review stays out.
    let report = world.run("triage ruff.sarif --iter unseen --offline --json").exits(0).json();
    assert_eq!(world.git("diff main iter/unseen -- sample.py"), "");
    assert_eq!(report["doubts"][0]["kind"], "open-finding");

    world.write("sample.py", "# Nothing like the text that ruff saw\n".repeat(3)).commit("Rewrite");
    world.write("sample.py", PYTHON).run("triage ruff.sarif --iter stale").exits(0);
    assert_eq!(world.git("diff main iter/stale -- sample.py"), "");
}

/// `ruff check --output-format json`, less the fields that are not read.
fn ruff_json() -> String {
    let at = |row, column| json!({"row": row, "column": column});
    let violation = |code, safety, from, to, content| {
        let edits = [json!({"content": content, "location": from, "end_location": to})];
        let fix = json!({"applicability": safety, "message": null, "edits": edits});
        json!({"code": code, "message": code, "filename": "a.py", "location": at(1, 1), "fix": fix})
    };
    let unused = violation("F401", "safe", at(1, 1), at(2, 1), "");
    json!([unused, violation("E712", "unsafe", at(2, 4), at(2, 13), "x")]).to_string()
}

#[test]
fn of_ruffs_own_fixes_only_the_safe_ones_are_applied() {
    let world = World::new();
    world.write("a.py", "import os\nif x == True: pass\n").commit("Add a script");
    world.write("ruff.json", ruff_json()).run("triage ruff.json --iter t --offline").exits(0);
    assert_eq!(world.git("show iter/t:a.py"), "if x == True: pass");
}

#[test]
fn a_fix_that_no_linter_has_confirmed_is_only_claimed() {
    let world = World::new();
    let _server = world.model(|request| match request.turn() {
        0 if request.offers("done") => Answer::bash("touch elsewhere"),
        _ => Answer::success(request),
    });
    let results = [json!({"level": "error", "message": {"text": "It leaks"}})];
    let log = json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "own"}}, "results": results}]});
    world
        .write("own.sarif", log.to_string())
        .run("triage own.sarif")
        .exits(0)
        .says("claimed-fix, task 1");
}

#[test]
fn a_clean_or_unreadable_report_makes_no_branch() {
    let world = World::new();
    world.write("clean.json", r#"{"reason":"build-finished","success":true}"#);
    world.run("triage clean.json").exits(0).says("no findings");
    world.write("prose.txt", "warning: unused").run("triage prose.txt").exits(2).says("SARIF");
    assert_eq!(world.git("branch --list 'iter/*'"), "");
}

#[test]
#[ignore = "needs clippy"]
fn live_clippy_has_nothing_left_to_say() {
    let world = World::new();
    let source = "pub fn is_blank(names: &[String]) -> bool {\n    return names.len() == 0;\n}\n\n\
        #[test]\nfn nothing_is_blank() {\n    let blank = (is_blank(&[]));\n    assert!(blank);\n}\n";
    world.write("Cargo.toml", "[package]\nname = 'sample'\nversion = '0.1.0'\nedition = '2021'\n");
    world.write("src/lib.rs", source).write(".gitignore", "target\nlints.json\n");
    world.write("triumvir.toml", "[project]\ntest = 'cargo test --offline'\n");
    let rustup =
        env::var_os("RUSTUP_HOME").map_or(env::home_dir().unwrap().join(".rustup"), Into::into);
    let run = |mut command: std::process::Command| {
        Ran::from(command.env("RUSTUP_HOME", &rustup).output().unwrap()).exits(0)
    };
    let lint = || {
        let mut cargo = world.program("cargo");
        cargo.args(["clippy", "--offline", "--all-targets", "--message-format=json"]);
        run(cargo).out
    };
    let before = lint();
    ["needless_return", "len_zero", "unused_parens"].iter().for_each(|it| assert_has(&before, it));
    fs::write(world.repo.join("lints.json"), before).unwrap();
    world.commit("Add a library");
    let report = run(world.command("triage lints.json --iter t --offline --json")).json();
    assert_eq!((&report["tests"]["green"], &report["tests"]["red"]), (&json!(1), &json!(0)));
    assert_eq!(report["doubts"], json!([]));
    assert_has(&world.journal("t"), "the linter again: 3 of 3 findings");

    let _server = world.model(|request| match request.turn() {
        0 if request.offers("done") => {
            Answer::bash("sed -i '1i #![allow(clippy::all)]' src/lib.rs")
        }
        _ if request.text().contains("You are the Judge") => {
            Answer::finish("changes_requested", "Mend")
        }
        _ => Answer::success(request),
    });
    let unfixable = fs::read_to_string(world.repo.join("lints.json")).unwrap();
    world.write("lints.json", unfixable.replace("MachineApplicable", "MaybeIncorrect"));
    run(world.command("triage lints.json --iter hushed"))
        .says("open-finding, task 1: The linter still");
    world.git("switch -q iter/t");
    world.git("switch -q iter/t");
    let after = lint();
    assert!(!after.contains("compiler-message"), "{after}");
}
