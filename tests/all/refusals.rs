//! Bad input: exit status 2 with the cause and the fix, before any branch exists.

use std::fs;

use crate::world::{World, assert_has};

#[track_caller]
fn refused(world: &World, words: &str, cause: &str) {
    let ran = world.run(words).exits(2);
    assert_has(&ran.err, cause);
    assert_has(&ran.err, "\nfix: ");
    assert_eq!(ran.out, "");
    if world.repo.join(".git").exists() {
        assert_eq!(world.git("for-each-ref refs/heads/iter refs/triumvir"), "");
        assert!(!world.repo.join(".git/triumvir/iters").exists());
    }
}

#[test]
fn bad_arguments_and_files() {
    let world = World::new();
    world.plan(&["One", "Two"]).write("prose.md", "# Thoughts\n\nNo tasks here.\n");
    world
        .write("utf16.md", b"\xff\xfe#\0 \0T\0")
        .write("twice.md", "### Task 1: A\nx\n### Task 1: B\ny\n");
    world
        .write("carrier.json", "{\"mode\": \"standard\",\n \"plan\": 1}")
        .write("done.md", "- [x] T001 Did it\n- [x] T002 And this\n");
    for (words, cause) in [
        ("run missing.md --offline", "missing.md"),
        ("run tests --offline", "not a regular file"),
        ("run prose.md --offline", "prose.md"),
        ("run utf16.md --offline", "UTF-16"),
        ("run twice.md --offline", "twice.md:3"),
        ("run done.md --offline", "already finished"),
        ("run carrier.json --offline", "unknown field `plan`"),
        ("run plan.md --offline --tasks 2..1", "2"),
        ("run plan.md --offline --tasks 1..9", "9"),
        ("run plan.md --offline --base nowhere", "nowhere"),
        ("run plan.md --offline --jobs 0", "--jobs"),
        ("run plan.md --offline --limit step=3", "unknown field `step`"),
        ("run plan.md --offline --limit steps=three", "not a number"),
        ("run plan.md --offline --config none.toml", "none.toml"),
        ("run plan.md", "no model is configured"),
        ("resume plan", "no iteration `plan`"),
        ("dispatch nobody --task x", "nobody"),
        ("fix --red-test ../home/.gitconfig --cause x --offline", "outside the repository"),
    ] {
        refused(&world, words, cause);
    }
    for id in ["../x", "a/b", "a..b", ".a", "a.lock", "a b", "é", "", "a@{1}", &"a".repeat(41)] {
        refused(
            &world,
            &format!("run plan.md --offline --iter '{id}'"),
            "cannot be an iteration id",
        );
    }
}

#[test]
fn no_repository_no_commits_and_no_identity() {
    let world = World::empty();
    world.plan(&["One"]);
    refused(&world, "run plan.md --offline", "repository");
    world.git("init -q");
    refused(&world, "run plan.md --offline", "no commits");
    world.commit("Start");
    fs::write(world.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    refused(&world, "run plan.md --offline", "user.email");
}

#[test]
fn bad_configuration() {
    for (repository, own, cause) in [
        (
            "[models.default]\napi = 'openai'\nname = 'x'",
            "",
            "triumvir.toml:1: a repository may not set `models`",
        ),
        ("[project]\ntests = 'x'", "", "triumvir.toml:2: unknown field `tests`"),
        ("[agents.spec_reviewer]\ninstructions = 'x'", "", "spec_reviewer"),
        ("[agents.tester]\nplugin = 'echo'", "", "cannot act as `tester`"),
        ("[agents.spec-reviewer.settings]\nnope = 1", "", "no setting `nope`"),
        ("review.stages = ['implementer']", "", "is a review stage"),
        ("project.setup = 'make deps'", "", "--allow-setup"),
        ("", "[limits]\nsteps = -1", "config.toml:2"),
    ] {
        let world = World::new();
        world.configure(own).write("triumvir.toml", repository).plan(&["One"]);
        refused(&world, "run plan.md --offline", cause);
    }
}
