//! Checkouts and snapshots of trees that commands have made a mess of.

use super::{ErrorKind, Fixture, Slot, fails, strings};

async fn changed(fixture: &Fixture, slot: &Slot) -> Vec<String> {
    fixture.repo().diffs().paths(&fixture.head(), &slot.snapshot().await.unwrap()).unwrap()
}

#[tokio::test]
async fn git_commands_in_a_slot_never_reach_the_users_repository() {
    let mut fixture = Fixture::with("git config http.extraHeader dummy-token");
    fixture.sh("git tag -am one v1; git checkout -q --detach; echo dirty >> a; git add a");
    let before = fixture.fingerprint();
    let index = fixture.root.join(".git/index").to_str().unwrap().to_owned();
    fixture.env.insert("GIT_INDEX_FILE".into(), index);
    let repo = fixture.repo();
    fixture.env.remove("GIT_INDEX_FILE");

    let slot = fixture.slot_of(&repo).await;
    assert_eq!(
        fixture
            .sh_in(slot.tree(), "git describe; git status -s; git config -l | grep -c dummy || :"),
        "v1\n0"
    );
    let commit = "export HOME=/nonexistent; git checkout -qb main; echo z > a; git commit -qam mine; git tag -d v1";
    fixture.sh_in(slot.tree(), commit);
    assert_eq!(changed(&fixture, &slot).await, ["a"]);
    assert_eq!(fixture.fingerprint(), before);
    assert_eq!(slot.access().read, [fixture.root.join(".git/objects")]);
}

#[tokio::test]
async fn a_checkout_restores_exactly_and_keeps_ignored_files() {
    let fixture = Fixture::new();
    let (slot, head) = (fixture.slot().await, fixture.head());
    fixture.sh_in(slot.tree(), "echo z > a; echo n > new");
    let candidate = slot.snapshot().await.unwrap();
    fixture.sh_in(
        slot.tree(),
        "git commit -qam x; echo y > a; rm -r dir; mkdir ../../outside; ln -s ../../outside dir
        mkdir junk; echo hidden > junk/.gitignore; touch junk/hidden kept.log; chmod 500 junk",
    );
    slot.checkout(&candidate, &head).await.unwrap();
    let seen = fixture.sh_in(
        slot.tree(),
        "git rev-parse HEAD; git status -s --ignored; cat a dir/b; ls ../../outside",
    );
    assert_eq!(seen, format!("{head}\n M a\n?? new\n!! kept.log\nz\nb"));
}

#[tokio::test]
async fn a_checkout_of_the_same_tree_undoes_any_single_change() {
    let fixture = Fixture::new();
    let (slot, head) = (fixture.slot().await, fixture.head());
    for change in ["echo z > a", "chmod +x a", "rm dir/b", "touch dir/new", "git init -q dir/x"] {
        fixture.sh_in(slot.tree(), change);
        slot.checkout(&head, &head).await.unwrap();
        assert_eq!(fixture.sh_in(slot.tree(), "git status -s; cat a; ls dir"), "a\nb", "{change}");
    }
}

#[tokio::test]
async fn a_checkout_after_a_snapshot_looks_at_the_files_only_if_they_were_lent() {
    let fixture = Fixture::new();
    let (slot, head) = (fixture.slot().await, fixture.head());
    let lenders: [fn(&Slot); 2] = [|slot| _ = slot.tree(), |slot| _ = slot.access()];
    for lend in lenders {
        let files = slot.tree().to_owned();
        fixture.sh_in(&files, "echo staged > a");
        let tree = slot.snapshot().await.unwrap();
        // That this edit survives shows that no file was looked at.
        fixture.sh_in(&files, "echo unseen > a");
        slot.checkout(&tree, &head).await.unwrap();
        assert_eq!(fixture.sh_in(&files, "cat a"), "unseen");

        lend(&slot);
        fixture.sh_in(&files, "echo seen > a");
        slot.checkout(&tree, &head).await.unwrap();
        assert_eq!(fixture.sh_in(&files, "cat a"), "staged");
    }
}

#[tokio::test]
async fn a_snapshot_spares_no_checkout_of_another_tree_or_of_one_with_an_empty_folder() {
    let fixture = Fixture::new();
    let (slot, head) = (fixture.slot().await, fixture.head());
    for change in ["echo z > a", "mkdir empty"] {
        fixture.sh_in(slot.tree(), change);
        slot.snapshot().await.unwrap();
        slot.checkout(&head, &head).await.unwrap();
        assert_eq!(fixture.sh_in(slot.tree(), "cat a; ls"), "a\na\ndir", "{change}");
    }
}

#[tokio::test]
async fn nested_repositories_pipes_and_locked_files_do_not_wedge_a_snapshot() {
    let fixture = Fixture::new();
    let slot = fixture.slot().await;
    fixture.sh_in(slot.tree(), "git init -q app; echo x > app/x; git init -q build/dep; rm .git a; mkfifo .git a dir/.gitignore
        mkdir shut; echo x > shut/x; chmod 0 shut/x shut .");
    assert_eq!(changed(&fixture, &slot).await, ["a", "app/x", "shut/x"]);
    assert!(slot.tree().join("build/dep/.git/HEAD").exists());
    assert_eq!(fixture.sh_in(slot.tree(), "git rev-parse HEAD"), fixture.head());
}

#[tokio::test]
async fn an_edit_that_keeps_size_and_time_is_seen() {
    let fixture =
        Fixture::with("git config core.ignoreStat true; git config core.trustCtime false");
    let slot = fixture.slot().await;
    fixture.sh_in(slot.tree(), "cp -p a ../old; echo z > a; touch -r ../old a");
    assert_eq!(changed(&fixture, &slot).await, ["a"]);
}

#[tokio::test]
async fn a_reopened_slot_keeps_edits_and_exclusions() {
    let fixture = Fixture::new();
    let folder = fixture.top.join("slot");
    assert!(Slot::open(&fixture.repo(), &folder).unwrap().is_new());
    let slot = fixture.slot().await;
    fixture.sh_in(slot.tree(), "git init -q deps/x; touch deps/x/y 'é [1]* ' x.log");
    let made = slot.untracked().await.unwrap();
    assert_eq!(made, ["deps/", "é [1]* "]);
    slot.exclude(&[made, strings(&["x.log"])].concat()).unwrap();
    fixture.sh_in(slot.tree(), "touch ../index.lock 'é 1x ' dir/deps; echo '!*' > dir/.gitignore");

    let slot = Slot::open(&fixture.repo(), &folder).unwrap();
    assert!(!slot.is_new());
    assert_eq!(changed(&fixture, &slot).await, ["dir/.gitignore", "dir/deps", "é 1x "]);
    slot.checkout(&fixture.head(), &fixture.head()).await.unwrap();
    assert_eq!(fixture.sh_in(slot.tree(), "git status -s; ls deps/x/y é*"), "deps/x/y\né [1]*");

    fixture.sh_in(slot.home(), "mkdir -p go/pkg; touch go/pkg/x; chmod -R a-w go");
    Slot::remove(&folder).unwrap();
    assert!(!folder.exists());
}

#[tokio::test]
async fn copied_files_are_never_staged_nor_written_through_links() {
    let fixture = Fixture::with("echo .env >> .gitignore");
    fixture.sh("mkdir -p conf/deep; echo secret | tee .env dir/k.pem conf/deep/c a");
    let slot = fixture.slot().await;
    fixture.sh_in(slot.tree(), "ln -s ../../leak .env");
    let patterns = strings(&[".env", "**/*.pem", "conf/", "a", "absent"]);
    assert_eq!(slot.copies().lend(&patterns).unwrap(), [".env", "conf/deep/c", "dir/k.pem"]);
    assert_eq!(fixture.sh_in(slot.tree(), "cat .env a"), "secret\na");
    assert!(!fixture.top.join("leak").exists());
    assert_eq!(changed(&fixture, &slot).await, [""; 0]);
    fixture.sh_in(slot.tree(), "echo '!*' > .gitignore");
    assert_eq!(changed(&fixture, &slot).await, [".gitignore"]);

    fixture.sh_in(slot.tree(), "rm -r conf; ln -s ../../repo/conf conf");
    slot.copies().remove().unwrap();
    assert!(!slot.tree().join(".env").exists());
    fails(slot.copies().lend(&patterns), ErrorKind::Refused, "conf is not a folder");
    assert_eq!(fixture.read("conf/deep/c"), "secret\n");
    fails(
        slot.copies().lend(&strings(&["../.gitconfig"])),
        ErrorKind::Input,
        "inside the checkout",
    );
}

#[tokio::test]
async fn submodules_are_filled_and_keep_their_gitlinks() {
    let fixture = Fixture::with(
        "for name in inner outer; do git init -q ../$name; echo $name > ../$name/file
            (cd ../$name; [ $name = inner ] || git submodule -q add ../inner; git add .; git commit -qm x)
        done; git submodule -q add ../outer lib/outer",
    );
    let (repo, head) = (fixture.repo(), fixture.head());
    let error = fails(repo.submodules().check(&head).await, ErrorKind::Input, "inner is not init");
    assert!(error.fix().unwrap().contains("--init --recursive"));
    fixture.sh("git submodule -q update --init --recursive");
    repo.submodules().check(&head).await.unwrap();

    let slot = fixture.slot().await;
    let show = "git status -s; cat lib/outer/file lib/outer/inner/file; ls lib/outer";
    assert_eq!(fixture.sh_in(slot.tree(), show), "outer\ninner\nfile\ninner");
    fixture.sh_in(slot.tree(), "echo z > a; cd lib/outer; echo z | tee file junk; git init -q; git add file; git commit -qm x");
    assert_eq!(changed(&fixture, &slot).await, ["a"]);
    slot.checkout(&head, &head).await.unwrap();
    assert_eq!(fixture.sh_in(slot.tree(), show), "outer\ninner\nfile\ninner");
    fixture.sh_in(slot.tree(), "rm -r lib/outer; ln -s ../../home lib/outer");
    slot.checkout(&head, &head).await.unwrap();
    assert_eq!(fixture.sh_in(slot.tree(), show), "outer\ninner\nfile\ninner");
    assert_eq!(fixture.sh_in(slot.home(), "ls"), "");
}
