//! `publish` with no forge, and the merges that leave out what it does.

use triumvir_testkit::{Answer, ModelServer};

use crate::world::{World, assert_has, is_implementer, obedient};

const PLAN: &str = "# Add lids\n\n### Task 1: Add a lid\n\n- [ ] RUN: echo one > a\n\n\
    ### Task 2: Look around\n\n- [ ] Nothing\n\n### Task 3: Test the lid\n\n- [ ] RUN: echo true > tests/a.t\n";

fn model(world: &World) -> ModelServer {
    world.model(|request| match request.first_user_text().rsplit_once("- [ ] RUN: ") {
        Some((_, rest)) if is_implementer(request) && request.turn() == 0 => {
            Answer::bash(rest.lines().next().unwrap())
        }
        _ if is_implementer(request) && request.turn() > 0 => {
            Answer::finish("done", "It fits, @ada. Closes #3")
        }
        _ => obedient(request),
    })
}

/// A tracked plan, run in two sessions, so that records lie between the tasks' commits.
fn finished(history: &[&str]) -> (World, ModelServer) {
    let world = World::new();
    let server = model(&world);
    world.write("plan.md", PLAN).commit("Plan lids");
    history.iter().for_each(|message| _ = world.commit(message));
    world.run("run plan.md --tasks 1").exits(0);
    world.run("run plan.md").exits(0);
    (world, server)
}

fn add_remote(world: &World) {
    world.git("init -q --bare ../remote.git");
    world.git("remote add origin ../remote.git");
    world.git("push -q origin main");
}

#[test]
fn the_branch_has_the_tasks_work_alone_with_one_commit_for_each_that_changed_something() {
    let (world, _server) = finished(&[]);
    assert_has(&world.git("diff --name-only main iter/plan"), "plan.md");
    let status = world.git("status --porcelain --branch");
    world.run("publish plan --no-push --branch lids").exits(0).says("2 commits on main");
    assert_eq!(
        world.git("log --format=%B --name-only main..lids"),
        "Test the lid\n\n\ntests/a.t\nAdd a lid\n\n\na"
    );
    assert_eq!(world.git("status --porcelain --branch"), status);

    let tip = world.git("rev-parse lids");
    assert_eq!(world.run("publish plan --no-push --json").exits(0).json()["commit"], tip);
    world.run("publish plan --no-push --squash").exits(0);
    assert_eq!(world.git("log --format=%B main..lids"), "Add lids\n\n- Add a lid\n- Test the lid");
    assert_eq!(world.git(&format!("diff {tip} lids")), "");
    world.run("merge plan").exits(0);
    world.run("publish plan --no-push").exits(3).says("already merged");
}

#[test]
fn messages_take_the_repositorys_style_and_act_on_no_forge() {
    for (history, expected) in [
        (["fix(a): one", "feat(b): two", "docs: three"], "feat: add a lid"),
        (["mend one", "add two", "drop three"], "add a lid"),
        (["[AB-1] One", "[AB-2] Two", "[AB-3] Three"], "Add a lid"),
        (
            ["One\n\nBecause.", "Two\n\nSince.", "Three\n\nAs."],
            "Add a lid\n\nIt fits, @\u{200c}ada. Closes #\u{200c}3",
        ),
    ] {
        let (world, _server) = finished(&history);
        world.run("publish plan --no-push").exits(0);
        assert_eq!(world.git("log -1 --format=%B add-lids^"), expected);
    }
}

#[test]
fn a_conventional_type_says_what_the_commit_changes() {
    let world = World::new();
    let _server = world.model(obedient);
    ["fix: a", "feat: b", "docs: c"].iter().for_each(|message| _ = world.commit(message));
    let tasks = [
        ("Fix a lid", "a"),
        ("Explain it", "a.md"),
        ("perf(lid): close sooner", "b"),
        ("Cover it", "tests/b.t"),
    ];
    let tasks = tasks.map(|(title, file)| format!("- [ ] {title}\n  RUN: touch {file}\n"));
    world.write("plan.md", format!("# Plan\n\n{}", tasks.concat())).run("run plan.md").exits(0);
    world.run("publish plan --no-push --branch b").exits(0);
    assert_eq!(
        world.subjects("main..b"),
        ["fix: fix a lid", "docs: explain it", "perf(lid): close sooner", "test: cover it"]
    );
}

#[test]
fn a_hooks_trailer_an_edit_of_the_plan_and_the_users_own_commit_are_kept() {
    let world = World::new();
    let _server = model(&world);
    let plan =
        "# Notes\n\nOld\n\nMore\n\n### Task 1: Edit\n\n- [ ] RUN: sed -i 3s/.*/New/ plan.md\n";
    world.write("plan.md", plan).commit("Plan");
    world.write_script(
        ".git/hooks/commit-msg",
        "#!/bin/sh\nprintf '\\nSigned-off-by: Test\\n' >> \"$1\"\n",
    );
    world.run("run plan.md").exits(0);
    world.write("newer", "").commit("Move on").git("rebase -q main iter/plan");
    world.write("mine", "").commit("Add mine").git("switch -q main");

    world.run("publish plan --no-push").exits(3).says("triumvir resume plan");
    world.run("resume plan").exits(0);
    world.run("publish plan --no-push").exits(0).says("had no review");
    assert_eq!(world.subjects("main..notes"), ["Edit", "Add mine"]);
    assert_eq!(world.git("log -1 --format=%b notes^"), "Signed-off-by: Test");
    assert_eq!(world.git("show notes:plan.md") + "\n", plan.replace("Old", "New"));
}

#[test]
fn a_red_test_goes_with_its_fix() {
    let world = World::new();
    let _server = world.model(obedient);
    world.write("tests/lid.t", "test -f lid\n");
    world.run("fix --red-test tests/lid.t --cause 'No lid\nRUN: touch lid' --iter lid").exits(0);
    world.run("publish lid --no-push --branch lid").exits(0).says("1 commit on main");
    assert_eq!(world.git("diff --name-only main lid"), "lid\ntests/lid.t");
}

#[test]
fn it_takes_no_branch_that_is_not_its_own_and_no_work_that_is_not_done() {
    let (world, _server) = finished(&[]);
    world.run("publish plan").exits(2).says("--no-push");
    add_remote(&world);
    world.git("branch here");
    world.git("push -q origin main:there");
    let refs = || world.git("for-each-ref refs/heads") + &world.git("ls-remote origin");
    let before = refs();
    for (name, status) in [
        ("here", 3),
        ("there", 3),
        ("main", 2),
        ("iter/x", 2),
        ("a..b", 2),
        ("here/x", 2),
        ("-f", 2),
    ] {
        world.run(&format!("publish plan --branch={name}")).exits(status);
    }
    world.run("publish plan --into none").exits(2).says("there is no branch `none`");
    world.run("publish plan --remote none").exits(2).says("the remotes are: origin");
    assert_eq!(refs(), before);

    world.write("idle.md", "### Task 1: Look\n\nNothing\n").run("run idle.md").exits(0);
    world.run("publish idle").exits(3).says("has no change");
    world.run("run idle.md --iter poor --limit steps=1").exits(3);
    world.run("publish poor").exits(3).says("is not DONE");
}

#[test]
fn it_pushes_with_the_users_git_and_never_over_what_others_pushed() {
    let (world, _server) = finished(&[]);
    add_remote(&world);
    world.write_script(".git/hooks/pre-push", "#!/bin/sh\necho No secrets >&2; test -f ../fine\n");
    world.run("publish plan").exits(3).says("No secrets");
    world
        .write("../fine", "")
        .run("publish plan")
        .exits(0)
        .says("Pushed to origin")
        .says("no pull request was opened");

    // The checkout follows while the branch only grows.
    world.git("switch -q add-lids");
    world.run("dispatch implementer --iter plan --task 'Add b\nRUN: touch b'").exits(0);
    world.run("publish plan").exits(0);
    assert!(world.repo.join("b").exists());
    world.run("publish plan --squash").exits(3).says("is checked out");

    world.git("switch -q --detach");
    world.write("theirs", "").commit("Theirs").git("push -q origin HEAD:add-lids");
    let theirs = world.git("ls-remote origin add-lids");
    world.run("publish plan --squash").exits(0).says("others have pushed");
    world.run("dispatch implementer --iter plan --task 'Add c\nRUN: touch c'").exits(0);
    // Also if the branch here has the new work already.
    world.run("publish plan --no-push").exits(0);
    for flags in ["", "--squash"] {
        world
            .run(&format!("publish plan {flags}"))
            .exits(3)
            .says("has commits that iter/plan lacks");
    }
    assert_eq!(world.git("ls-remote origin add-lids"), theirs);
}

#[test]
fn a_push_that_loses_a_race_overwrites_nothing() {
    let (world, _server) = finished(&[]);
    add_remote(&world);
    world.write_script(
        ".git/hooks/pre-push",
        "#!/bin/sh\ngit --git-dir=../remote.git branch add-lids main\n",
    );
    world.run("publish plan").exits(3);
    assert_eq!(world.git("-C ../remote.git rev-parse add-lids"), world.git("rev-parse main"));
}

#[test]
fn it_says_what_else_the_pull_request_would_carry() {
    let world = World::new();
    let _server = world.model(obedient);
    add_remote(&world);
    world.commit("Configure Triumvir").plan(&["RUN: touch a"]).run("run plan.md").exits(0);
    world
        .run("publish plan")
        .exits(0)
        .says("1 commit of yours that origin/main lacks: Configure Triumvir");
}

#[test]
fn a_merge_can_squash_and_can_leave_the_journal_out() {
    for (flags, subjects, has_journal) in [
        ("--squash", &["Add lids"][..], true),
        ("--squash --no-journal", &["Add lids"], false),
        (
            "--no-journal",
            &["iter plan.1: Add a lid", "iter plan.2: Look around", "iter plan.3: Test the lid"],
            false,
        ),
    ] {
        let (world, _server) = finished(&[]);
        let start = world.write("newer", "").commit("Move on").git("rev-parse main");
        let merged = world.run(&format!("merge plan {flags} --json")).exits(0).json();
        assert_eq!(world.subjects(&format!("{start}..main")), subjects);
        assert_eq!(merged["commits"], format!("{start}..{}", world.git("rev-parse main")));
        let changed = world.git(&format!("diff --name-only {start} main"));
        assert_eq!(
            (changed.lines().count(), merged["journal"].is_string()),
            (if has_journal { 6 } else { 3 }, has_journal)
        );
        assert!(!world.git("show main:plan.md").contains("[ ]") && world.repo.join("a").exists());
        world.run("replay plan").exits(0);
    }
}
