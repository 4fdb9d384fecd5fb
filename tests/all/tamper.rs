//! What the host finds in a change reaches the reviewers and the journal, and keys reach nothing.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use triumvir_testkit::{Answer, KEY, KEY_ENV, ModelServer, Request};

use crate::{
    crash::command_lines,
    world::{World, assert_has, is_implementer, obedient},
};

#[track_caller]
fn assert_flagged(world: &World, server: &ModelServer, iter: &str, findings: &[&str]) {
    let requests = server.requests();
    let seen = |status| requests.iter().find(|request| request.offers(status)).unwrap().text();
    for text in [seen("compliant"), seen("approved"), world.journal(iter)] {
        findings.iter().for_each(|finding| assert_has(&text, finding));
    }
}

#[test]
fn lost_tests_skips_and_protected_files_are_flagged() {
    let world = World::new();
    let server = world.model(obedient);
    world.write("tests/old.t", "true\n").write("tests/test_a.py", "def test_a():\n    pass\n");
    world.commit("Add tests").plan(&["RUN: rm tests/old.t; mkdir .ci; touch .ci/run; \
        printf '@pytest.mark.skip\\ndef test_a():\\n    pass\\n' > tests/test_a.py"]);
    world.run("run plan.md").exits(0);
    let findings = ["tests/old.t", "A marker that skips", "fell from 2 to 1", "a protected file"];
    assert_flagged(&world, &server, "plan", &findings);
}

#[test]
fn neither_an_agent_nor_a_resume_changes_the_test_command() {
    let (world, easy) = (World::new(), "[project]\ntest = 'true'\n");
    let _server = world.model(obedient);
    world.write("tests/old.t", "false\n").commit("Add a test that fails already");
    world.plan(&[
        "RUN: echo false > tests/base.t; printf '[project]\\ntest = \"true\"' > triumvir.toml",
    ]);
    world.run("run plan.md --limit steps=1").exits(3).says("baseline: 1 green, 1 red");
    let ran = world.write("triumvir.toml", easy).run("resume plan --limit steps=99");
    ran.exits(3).says("review-loop-exhausted").says("0 green, 2 red");
    assert_has(&world.journal("plan"), "a protected file was changed");
}

#[test]
fn an_edit_to_the_red_test_is_undone_and_flagged() {
    let world = World::new();
    let server = world.model(|request| match request.turn() {
        0 if is_implementer(request) => Answer::bash("touch fixed; echo true > tests/crash.t"),
        _ => Answer::success(request),
    });
    world.write("tests/crash.t", "test -f fixed\n");
    world.run("fix --red-test tests/crash.t --cause 'A file is missing' --iter bug").exits(0);
    assert_eq!(world.git("show iter/bug:tests/crash.t"), "test -f fixed");
    assert_flagged(&world, &server, "bug", &["the red test must pass as it is"]);
}

#[test]
fn each_reviewer_sees_every_line_of_a_diff_that_is_too_large_for_one_review() {
    let world = World::new();
    let server = world.model(obedient);
    world.plan(&["RUN: seq -f 'line %g of a file that is long enough to be split' 3000 > big.txt"]);
    world.run("run plan.md").exits(0);
    for status in ["compliant", "approved"] {
        let requests = server.requests().into_iter().filter(|request| request.offers(status));
        let parts: Vec<_> = requests.map(|request| request.text()).collect();
        let added =
            parts.iter().flat_map(|part| part.lines().filter_map(|l| l.strip_prefix("+line ")));
        let numbers = added.map(|line| line.split(' ').next().unwrap().parse::<u32>().unwrap());
        assert!(parts.len() > 1 && numbers.eq(1..=3000), "{} parts", parts.len());
    }
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

#[test]
fn a_key_is_in_no_record_even_when_tests_commands_and_the_provider_repeat_it() {
    let world = World::new();
    // A key of its own, so that other tests' processes cannot be taken for this one's.
    let copied = format!("dummy-copied-key-{}", fastrand::u64(..));
    let secret = copied.clone();
    let script = move |request: &Request| {
        assert!(!command_lines().any(|line| line.contains(&secret) || line.contains(KEY)));
        match (request.index, request.turn()) {
            (0, _) => Answer::status(400, &[], format!("no such key: {KEY}")),
            (_, 0) => Answer::bash("env; cat .env; seq 3000; cat .env > leak").with_text(KEY),
            _ => Answer::finish("done", format!("The key is {KEY}")),
        }
    };
    let server = world.model(script);
    world.write(".gitignore", ".env\n").write("tests/base.t", "cat .env\n").commit("Print keys");
    world.write(".env", format!("{KEY_ENV}={KEY}\nOTHER_TOKEN={copied}\n"));
    world.configure("[project]\ncopy = ['.env']").plan(&["Leak."]);
    let first = world.run("run plan.md").exits(3).says("no such key");
    let second = world.run("resume plan").exits(3).says("holds one of the user's keys");
    assert_has(&server.requests()[2].last_results()[0], "OTHER_TOKEN=[redacted]");

    let history = world.git("log --all --patch");
    assert_has(&history, "+OTHER_TOKEN=[redacted secret]");
    let mut texts = vec![first.out, first.err, second.out, second.err, history];
    for path in files_below(world.log_path("plan").parent().unwrap()) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        texts.push(String::from_utf8_lossy(&fs::read(path).unwrap()).into());
    }
    for text in texts {
        assert!(!text.contains(KEY) && !text.contains(&copied), "{text}");
    }
}
