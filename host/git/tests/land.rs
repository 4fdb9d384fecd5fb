//! Fast-forwarding a branch that is checked out.

use super::{ErrorKind, Fixture, fails};

const CHANGE: &str =
    "echo z > a; chmod +x a; echo n > new.log; rm -r dir; echo d > dir; mkdir x; ln -s a x/y";

#[tokio::test]
async fn landing_updates_the_checkout_and_keeps_unrelated_changes() {
    let fixture = Fixture::with("touch staged edited; mkdir gone; touch gone/file");
    let (repo, from) = (fixture.repo(), fixture.head());
    let to = fixture.commit_elsewhere(&format!("{CHANGE}; rm -r gone edited; touch edited"));
    fixture.sh("echo 1 | tee staged edited untracked; git add staged; touch -t 200001010000 a");
    for _ in 0..2 {
        repo.landing("main", Some(&from), &to).run().await.unwrap();
        assert_eq!(fixture.head(), to);
        assert_eq!(fixture.sh("git diff-files --name-only"), "edited");
        assert_eq!(fixture.sh("git status -s"), " M edited\nM  staged\n?? untracked");
    }
    assert!(!fixture.root.join("gone").exists());
}

#[tokio::test]
async fn whatever_is_in_the_way_is_named_and_nothing_changes() {
    for (script, words) in [
        ("echo mine > a", "overwritten: a"),
        ("echo mine > a; git add a", "overwritten: a"),
        ("git update-index --assume-unchanged a; echo mine > a", "overwritten: a"),
        ("git update-index --skip-worktree a; echo mine > a", "overwritten: a"),
        ("echo mine > dir/b", "overwritten: dir/b"),
        ("touch new.log", "overwritten: new.log"),
        ("touch dir/mine.log", "overwritten: dir/mine.log"),
        ("ln -s .. x", "overwritten: x"),
        ("mkdir x; touch x/y", "overwritten: x/y"),
        ("git commit -qm moved --allow-empty", "moved"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "a merge is in progress"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", "a rebase is in progress"),
        ("touch .git/index.lock", "another git command"),
    ] {
        let fixture = Fixture::new();
        let (repo, from, to) = (fixture.repo(), fixture.head(), fixture.commit_elsewhere(CHANGE));
        fixture.sh(script);
        let before = fixture.fingerprint();
        fails(repo.landing("main", Some(&from), &to).check().await, ErrorKind::Refused, words);
        fails(repo.landing("main", Some(&from), &to).run().await, ErrorKind::Refused, words);
        assert_eq!(fixture.fingerprint(), before, "{script}");
    }
}

#[tokio::test]
async fn a_branch_lands_in_another_worktree_or_in_none() {
    let fixture = Fixture::new();
    let (repo, from, to) = (fixture.repo(), fixture.head(), fixture.commit_elsewhere(CHANGE));
    fixture.sh("git worktree add -q ../linked -b side");
    assert_eq!(repo.refs().checked_out_at("side").unwrap(), Some(fixture.top.join("linked")));
    let linked = fixture.discover("../linked").unwrap();
    assert_eq!(linked.refs().checked_out_at("main").unwrap().as_ref(), Some(&fixture.root));
    repo.landing("side", Some(&from), &to).run().await.unwrap();
    repo.landing("fresh", None, &to).run().await.unwrap();
    assert_eq!(fixture.sh("cat a ../linked/a; git rev-parse fresh"), format!("a\nz\n{to}"));
    fails(repo.landing("fresh", Some(&to), &from).run().await, ErrorKind::Refused, "fast-forward");
}

#[tokio::test]
async fn the_files_follow_a_branch_that_has_already_moved() {
    let fixture = Fixture::new();
    let (from, to) = (fixture.head(), fixture.commit_elsewhere(CHANGE));
    fixture.sh(&format!("git update-ref HEAD {to}"));
    fixture.repo().landing("main", Some(&from), &to).run().await.unwrap();
    assert_eq!(fixture.sh("git status -s; cat a"), "z");
}

#[tokio::test]
async fn a_filter_script_that_is_being_landed_never_runs() {
    let (fixture, from, to) = Fixture::with_filter_change();
    fixture.repo().landing("main", Some(&from), &to).run().await.unwrap();
    fixture.assert_filter_change_landed(&to);
}

#[tokio::test]
async fn a_failing_filter_changes_nothing() {
    let (fixture, from, to) = Fixture::with_filter_change();
    fixture.sh("git config filter.up.smudge false");
    let before = fixture.fingerprint();
    fails(
        fixture.repo().landing("main", Some(&from), &to).run().await,
        ErrorKind::Unexpected,
        "filter",
    );
    assert_eq!(fixture.fingerprint(), before);
}
