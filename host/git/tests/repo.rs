//! Discovery, start points, refs and commits.

use super::{ErrorKind, Fixture, fails};

#[tokio::test]
async fn unusable_repositories_are_input_errors() {
    let fixture = Fixture::empty();
    fails(fixture.discover(""), ErrorKind::Input, "not in a git repository");
    fixture.sh("git init -q; git init -q --bare ../bare");
    fails(fixture.discover(""), ErrorKind::Input, "no commits");
    fails(fixture.discover("../bare"), ErrorKind::Input, "bare");

    fixture.sh("git commit -qm first --allow-empty");
    fixture.repo().check_identity().await.unwrap();
    fixture.sh("rm ../.gitconfig; git config user.useConfigOnly true");
    let error = fails(fixture.repo().check_identity().await, ErrorKind::Input, "identity");
    assert!(error.fix().unwrap().contains("git config --global user.email"));

    fixture.sh("git config core.repositoryFormatVersion 1; git config extensions.novel yes");
    fails(fixture.discover(""), ErrorKind::Input, "novel");
}

#[test]
fn the_default_branch_is_the_remotes_then_a_usual_one_then_the_current() {
    let fixture = Fixture::new();
    fixture.sh("git checkout -qb topic");
    assert_eq!(fixture.repo().branches().default().unwrap(), "main");
    fixture.sh("git branch -m main ствол; git clone -q -b ствол . ../clone");
    assert_eq!(fixture.repo().branches().default().unwrap(), "topic");
    assert_eq!(fixture.discover("../clone").unwrap().branches().default().unwrap(), "topic");
    fixture.sh("git checkout -q --detach");
    fails(fixture.repo().branches().default(), ErrorKind::Input, "no default branch");
}

#[tokio::test]
async fn the_start_point_follows_the_remote_and_says_when_it_does_not() {
    let fixture = Fixture::new();
    let start = async |base: &str, fetch: bool| {
        let point = fixture.repo().branches().start_point(base, fetch).await.unwrap();
        (point.commit, point.branch, point.remark.unwrap_or_default())
    };
    let (first, main) = (fixture.head(), Some("main".to_owned()));
    assert!(start("main", true).await.2.contains("no remote"));

    fixture.sh("git clone -q . ../up; git remote add origin ../up");
    let theirs =
        fixture.sh("cd ../up; git commit -qm up --allow-empty; git branch only; git rev-parse @");
    assert_eq!(start("main", false).await.0, first);
    assert_eq!(start("main", true).await, (theirs.clone(), main.clone(), String::new()));
    assert_eq!(start("only", true).await, (theirs.clone(), Some("only".into()), String::new()));
    assert_eq!(start("origin/main", true).await, (theirs.clone(), None, String::new()));
    assert_eq!(start("HEAD", true).await, (first.clone(), None, String::new()));
    assert_eq!(fixture.head(), first);

    fixture.sh("git commit -qm mine --allow-empty");
    let (commit, _, remark) = start("main", true).await;
    assert!(commit == theirs && remark.contains("diverged"), "{remark}");
    fixture.sh("git merge -q --no-edit origin/main");
    let (commit, _, remark) = start("main", true).await;
    assert!(commit == fixture.head() && remark.contains("ahead"), "{remark}");
    fixture.sh("rm -rf ../up");
    let (commit, _, remark) = start("main", true).await;
    assert!(commit == fixture.head() && remark.contains("could not fetch"), "{remark}");

    for base in ["nope", "--upload-pack=x", "a b", "", "main..main", "HEAD:a", "a\0b"] {
        fails(
            fixture.repo().branches().start_point(base, true).await,
            ErrorKind::Input,
            "is not a branch",
        );
    }
}

#[test]
fn refs_move_only_from_where_they_are_expected() {
    let fixture = Fixture::new();
    let (repo, first, name) = (fixture.repo(), fixture.head(), "refs/heads/iter/x");
    let second = fixture.commit_on(&first, &[("a", None)]);
    fails(repo.refs().update(name, &second, Some(&first)), ErrorKind::Refused, "no longer exists");
    repo.refs().update(name, &first, None).unwrap();
    fails(repo.refs().update(name, &second, None), ErrorKind::Refused, "already exists");
    fails(repo.refs().update(name, &first, Some(&second)), ErrorKind::Refused, "moved");

    fixture.sh("touch -t 200001010000 .git/refs/heads/iter/x.lock");
    repo.refs().update(name, &second, Some(&first)).unwrap();
    fixture.sh("git pack-refs --all");
    assert_eq!(repo.refs().list("refs/heads/iter/").unwrap(), [(name.to_owned(), second.clone())]);
    fails(repo.refs().delete(name, &first), ErrorKind::Refused, "moved");
    repo.refs().delete(name, &second).unwrap();
    assert_eq!(repo.refs().read(name).unwrap(), None);
}

#[tokio::test]
async fn a_recommit_keeps_the_author_and_the_message() {
    let fixture = Fixture::new();
    let (repo, first) = (fixture.repo(), fixture.head());
    fixture.sh("git commit -q --allow-empty -m two -m '# body' --author 'Else <e@example.com>' \
        --date '1000000000 -0330'");
    let third = repo.commit(&first, &fixture.head(), "three\0").await.unwrap();
    let again = repo.recommit(&fixture.head(), &first, &third).await.unwrap();
    let shown = fixture.sh(&format!("git show -s --date=raw --format='%an %ad %cn %B' {again}"));
    assert_eq!(shown, "Else 1000000000 -0330 Test two\n\n# body");

    let ids =
        |commits: Vec<crate::events::LogEntry>| Vec::from_iter(commits.into_iter().map(|c| c.id));
    assert_eq!(
        ids(repo.history().range(&first, &again).unwrap()),
        [&*fixture.head(), &third, &again]
    );
    assert_eq!(ids(repo.history().log(&again, 2).unwrap()), [&*again, &third]);
    assert!(
        repo.history().is_ancestor(&first, &again).unwrap()
            && !repo.history().is_ancestor(&again, &first).unwrap()
    );
    assert_eq!(repo.history().merge_base(&again, &third).unwrap(), Some(third));
}

/// Checks out, edits, commits, compares and lands in the repository at `dir`.
async fn round_trip(fixture: &Fixture, dir: &str, branch: &str) {
    let repo = fixture.discover(dir).unwrap();
    let from = repo.branches().start_point(branch, true).await.unwrap().commit;
    assert_eq!(repo.trees().read_file(&from, "dir/b", 9).unwrap().unwrap(), b"b\n");
    let slot = fixture.slot_of(&repo).await;
    assert_eq!(fixture.sh_in(slot.tree(), "git log --oneline >&2; git status --short"), "");
    fixture.sh_in(slot.tree(), "echo more >> a; mkdir new; echo new > new/é");
    let to = repo.commit(&slot.snapshot().await.unwrap(), &from, "task").await.unwrap();
    assert_eq!(repo.diffs().paths(&from, &to).unwrap(), ["a", "new/é"]);
    assert!(repo.diffs().patch(&from, &to, &|_| true, 999).unwrap().unwrap().contains("+more"));
    assert_eq!(repo.history().log(&to, 99).unwrap()[1].id, from);
    repo.refs().update("refs/heads/iter/x", &to, None).unwrap();
    repo.landing(branch, Some(&from), &to).run().await.unwrap();
    assert_eq!(fixture.sh_in(repo.root(), "git status --short; cat a"), "a\nmore");
}

#[tokio::test]
async fn a_shallow_clone_works() {
    let fixture = Fixture::new();
    fixture.sh("git commit -qm two --allow-empty; git clone -q --no-local --depth 1 . ../clone");
    round_trip(&fixture, "../clone/dir", "main").await;
}

#[tokio::test]
async fn a_linked_worktree_with_a_split_index_works() {
    let fixture = Fixture::with("git config core.splitIndex true");
    fixture.sh("git worktree add -q ../linked -b релиз/1");
    round_trip(&fixture, "../linked", "релиз/1").await;
    assert_eq!(fixture.read("a"), "a\n");
}

#[tokio::test]
async fn a_sparse_checkout_commits_only_the_changes_and_stays_sparse() {
    let fixture = Fixture::with("mkdir cone; echo c > cone/c");
    fixture.sh("git sparse-checkout set --cone --sparse-index cone");
    round_trip(&fixture, "", "main").await;
    assert_eq!(fixture.sh("ls"), "a\ncone");
}

#[tokio::test]
async fn a_sparse_partial_clone_works() {
    let fixture =
        Fixture::with("git config uploadpack.allowFilter true; mkdir far; echo c > far/c");
    fixture.sh("git clone -q --no-local --filter=blob:none --sparse . ../clone
        git clone -q --no-local --filter=tree:0 . ../treeless");
    round_trip(&fixture, "../clone", "main").await;
    assert!(!fixture.top.join("slot/tree/far").exists());
    fails(fixture.discover("../treeless"), ErrorKind::Input, "treeless");
}

#[tokio::test]
async fn sha256_works_and_so_does_reftable_where_git_has_it() {
    let mut fixture = Fixture::empty();
    // A git older than 2.45 ignores the second, and then has no such repositories either.
    for (name, value) in [("GIT_DEFAULT_HASH", "sha256"), ("GIT_DEFAULT_REF_FORMAT", "reftable")] {
        fixture.env.insert(name.into(), value.into());
    }
    fixture
        .sh("git init -q; mkdir dir; echo a > a; echo b > dir/b; git add .; git commit -qm first");
    assert_eq!(fixture.head().len(), 64);
    round_trip(&fixture, "", "main").await;
}
