//! Runs in repositories as people have them: dirty, remote, hooked, sparse, filtered and signed.

use std::{fs, sync::Arc, sync::Barrier};

use crate::world::{Ran, World, assert_has, is_implementer, obedient};

/// Runs a plan of one command. The model stays up for later runs.
fn run(world: &World, command: &str, flags: &str) -> Ran {
    std::mem::forget(world.model(obedient));
    world.plan(&[&format!("RUN: {command}")]).run(&format!("run plan.md {flags}"))
}

fn changed(world: &World) -> String {
    world.git("-c core.quotepath=off show --format= --name-status iter/plan~1")
}

#[test]
fn a_dirty_detached_checkout_is_left_exactly_as_it_was() {
    let world = World::new();
    world.git("checkout -q --detach");
    world.write("tests/base.t", "staged\n").git("add -u");
    world.write("tests/base.t", "false\n").write("untracked", "x").plan(&["RUN: touch a"]);
    let look = || {
        let files = [".git/index", ".git/HEAD", ".git/config", "tests/base.t"]
            .map(|path| fs::read(world.repo.join(path)).unwrap());
        (
            files,
            world.git("rev-parse main"),
            world.git("--no-optional-locks status --porcelain --ignored"),
            world.git("worktree list"),
        )
    };
    let before = look();
    run(&world, "touch a", "").exits(0);
    assert!(before == look());
}

#[test]
fn two_iterations_run_at_once() {
    let (world, both) = (World::new(), Arc::new(Barrier::new(2)));
    let _server = world.model(move |request| {
        if is_implementer(request) && request.turn() == 1 {
            both.wait();
        }
        obedient(request)
    });
    world.plan(&["RUN: touch a", "RUN: touch b"]);
    let children = [1, 2].map(|n| world.spawn(&format!("run plan.md --iter i{n} --tasks {n}")));
    children
        .into_iter()
        .for_each(|child| drop(Ran::from(child.wait_with_output().unwrap()).exits(0)));
    assert_eq!(world.git("diff --no-renames --name-status iter/i1~1 iter/i2~1"), "D\ta\nA\tb");
}

#[test]
fn the_start_is_the_remotes_base_unless_the_local_one_is_ahead() {
    let world = World::new();
    world.git("branch -m trunk");
    world.git("clone -q . ../origin");
    world.git("remote add origin ../origin");
    world.git("-C ../origin commit -q --allow-empty -m Upstream");
    run(&world, "touch a", "").exits(0);
    assert_eq!(world.subjects("trunk..iter/plan")[0], "Upstream");

    world.git("merge -q origin/trunk");
    world.commit("Local").run("run plan.md --iter next").exits(0).says("ahead");
    assert_eq!(world.subjects("origin/trunk..iter/next")[0], "Local");
}

#[test]
fn a_rejecting_hook_reaches_the_implementer_and_runs_only_in_the_sandbox() {
    let world = World::new();
    let escape = world.outside().join("escaped");
    let hook = format!(
        "#!/bin/sh\ntouch {}\ngit diff --cached | grep -q XXX && {{ echo No $((2 + 1)) Xs; exit 1; }}\nexit 0\n",
        escape.display()
    );
    world
        .write_script("hooks/pre-commit", &hook)
        .commit("Add a hook")
        .git("config core.hooksPath hooks");
    let server = world.model(|request| match request.turn() {
        0 if is_implementer(request) && request.text().contains("No 3 Xs") => {
            triumvir_testkit::Answer::bash("echo fine > a; git checkout hooks")
        }
        _ => obedient(request),
    });
    world
        .plan(&["RUN: echo XXX > a; echo 'exit 0' > hooks/pre-commit"])
        .run("run plan.md")
        .exits(0);
    assert_eq!((changed(&world), world.git("show iter/plan:a")), ("A\ta".into(), "fine".into()));
    assert_eq!(server.requests().iter().filter(|request| request.offers("compliant")).count(), 1);
    assert!(!escape.exists());
}

#[test]
fn a_sparse_shallow_linked_checkout_with_odd_paths_commits_only_the_change() {
    let mut world = World::new();
    world.write("far/away", "x").commit("Second");
    world.git(&format!("clone -q --depth 1 file://{} '../клон 1'", world.repo.display()));
    world.git("-C '../клон 1' worktree add -q '../作業 tree' -b side");
    world.repo = world.repo.with_file_name("作業 tree");
    world.git("sparse-checkout set tests");
    run(&world, "mkdir 'new földer' && git log --oneline > 'new földer/ü 1'", "").exits(0);
    assert_eq!(changed(&world), "A\tnew földer/ü 1");
    assert_has(&world.git("show 'iter/plan:new földer/ü 1'"), "Second");
}

#[test]
fn a_clean_filter_is_applied_and_a_plans_own_commit_is_harmless() {
    let world = World::new();
    world.git("config filter.up.clean 'tr a-z A-Z'");
    world
        .write(".gitattributes", "*.up filter=up\n")
        .write(".gitignore", "build/\n")
        .commit("Filter");
    run(&world, "echo big > a.up && mkdir build && touch build/out && git add -A && git commit -m mine && git diff HEAD~1 --name-only > seen", "").exits(0);
    assert_eq!(changed(&world), "A\ta.up\nA\tseen");
    assert_eq!(
        (world.git("show iter/plan:a.up"), world.git("show iter/plan:seen")),
        ("BIG".into(), "a.up".into())
    );
    assert_eq!(world.subjects("main..iter/plan")[0], "iter plan.1: Step 1");
}

#[test]
fn commits_are_signed_and_a_stalled_signer_loses_nothing() {
    let world = World::new();
    let signer = "#!/bin/sh\ncat >/dev/null\ntest -f .git/stall && sleep 600\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n\
                  printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'\n";
    world
        .write_script(
            ".git/signer",
            &signer.replace(".git/stall", &format!("{}/.git/stall", world.repo.display())),
        )
        .write(".git/stall", "");
    world.git(&format!("config gpg.program {}/.git/signer", world.repo.display()));
    world.git("config commit.gpgsign true");
    let server = world.model(obedient);
    let impatient = world.outside().join("impatient.toml");
    fs::write(&impatient, "limits.git_seconds = 4").unwrap();
    world
        .plan(&["RUN: touch a"])
        .run(&format!("run plan.md --config {}", impatient.display()))
        .exits(3)
        .says("Reason: infra");
    assert!(
        world
            .files(&world.git("for-each-ref --format=%(refname) refs/triumvir"))
            .contains(&"a".into())
    );

    fs::remove_file(world.repo.join(".git/stall")).unwrap();
    fs::remove_file(impatient).unwrap();
    world.run("resume plan").exits(0);
    assert_has(&world.git("cat-file commit iter/plan~1"), "gpgsig");
    assert_eq!(server.requests().iter().filter(|request| is_implementer(request)).count(), 2);
}

#[test]
fn submodules_are_populated_or_the_run_does_not_start() {
    let world = World::new();
    world.git("clone -q . ../library");
    world.git("-c protocol.file.allow=always submodule add -q ../library vendor");
    world.write("tests/vendor.t", "test -f vendor/run-tests.sh\n").commit("Add a submodule");
    run(&world, "touch a", "").exits(0).says("2 green, 0 red");
    assert_eq!(changed(&world), "A\ta");

    world.git("clone -q . ../fresh");
    world.run("-C ../fresh run ../repo/plan.md").exits(2).says("submodule update");
}

#[test]
fn setup_and_copies_come_first_and_are_never_committed() {
    let world = World::new();
    world
        .configure("project.copy = ['.env']")
        .write("tests/env.t", "test -f .env && test -f deps/x\n");
    world.write("triumvir.toml", "[project]\ntest = 'sh run-tests.sh'\nsetup = 'test ! -f .env && mkdir -p deps && touch deps/x'");
    world.commit("Need setup").write(".env", "MODE=test\n");
    run(&world, "touch a", "--allow-setup").exits(0).says("2 green, 0 red");
    assert_eq!(changed(&world), "A\ta");
    world.run("run plan.md --iter remembered").exits(0);
    world
        .write("triumvir.toml", "project.setup = 'echo other; false'")
        .run("run plan.md --iter other")
        .exits(2)
        .says("--allow-setup");
    world
        .run("run plan.md --iter other --allow-setup")
        .exits(3)
        .says("exited with status 1. other");
    assert_eq!(world.stats("other")["total"]["dispatches"], 0);
}

#[test]
fn a_changed_manifest_needs_the_second_grant() {
    let world = World::new();
    world.write("requirements.txt", "a\n").write("tests/deps.t", "cmp requirements.txt fetched\n");
    world
        .write(
            "triumvir.toml",
            "[project]\ntest = 'sh run-tests.sh'\nsetup = 'cp requirements.txt fetched'",
        )
        .commit("Depend");
    let server = world.model(obedient);
    world.plan(&["RUN: echo b >> requirements.txt"]);
    world
        .run("run plan.md --allow-setup")
        .exits(3)
        .says("PARTIAL")
        .says("resume plan --allow-new-dependencies");
    world.run("resume plan --allow-new-dependencies").exits(0).says("2 green, 0 red");
    assert_eq!(server.requests().iter().filter(|request| is_implementer(request)).count(), 2);
    assert!(!world.files("iter/plan").contains(&"fetched".into()));
}

#[test]
fn a_denial_in_the_tests_names_the_path_and_the_setting() {
    let world = World::new();
    let data = world.outside().join("data");
    fs::write(&data, "x").unwrap();
    world.configure("sandbox.backend = 'landlock'");
    run(&world, &format!("echo 'cat {}' > tests/data.t", data.display()), "")
        .exits(3)
        .says(&format!("denied {}: `sandbox.read`", data.display()));
}
