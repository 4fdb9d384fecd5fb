//! Diffs, tree edits and merges.

use super::{ErrorKind, Fixture, fails, strings};
use crate::events::ChangeKind::{Added, Deleted, Modified, Renamed};

const LONG: &str = "i=0; while [ $i -lt 30 ]; do i=$((i+1)); echo line $i; done > long";

#[test]
fn changes_are_listed_with_renames_and_lines() {
    let fixture = Fixture::with(LONG);
    let (repo, from) = (fixture.repo(), fixture.head());
    let to = fixture.commit_elsewhere(
        r"mv long moved; printf 'x\r\n' >> moved; rm dir/b; echo z > a; printf '\0\1\2' > bin",
    );
    let changes = repo.diffs().changes(&from, &to, &|_| true).unwrap();
    let listed =
        changes.iter().map(|c| (&*c.path, c.kind, c.binary, c.lines_added, c.lines_removed));
    assert_eq!(
        listed.collect::<Vec<_>>(),
        [
            ("a", Modified, false, 1, 1),
            ("bin", Added, true, 0, 0),
            ("dir/b", Deleted, false, 0, 1),
            ("moved", Renamed, false, 1, 0)
        ]
    );
    let lines = repo.diffs().lines(&from, &to).unwrap();
    assert_eq!(lines[3].old_path.as_deref(), Some("long"));
    assert_eq!(lines[3].added, [(31, "x".to_owned())]);
    assert!(lines[2].deleted && lines[2].removed == ["b"]);
    assert_eq!(repo.diffs().paths(&from, &to).unwrap(), ["a", "bin", "dir/b", "long", "moved"]);
    assert_eq!(repo.trees().files(&to).unwrap(), [".gitignore", "a", "bin", "moved"]);
}

#[test]
fn a_diff_is_whole_or_absent_and_shows_nothing_of_hidden_paths() {
    let fixture =
        Fixture::with(&format!("{LONG}; echo password >> long; echo '* -diff' > .gitattributes"));
    let (repo, from) = (fixture.repo(), fixture.head());
    let to = fixture
        .commit_elsewhere("grep line long > shown; rm long dir/b; ln -s /etc dir/b; echo z > a");
    let all = repo.diffs().patch(&from, &to, &|_| true, 9999).unwrap().unwrap();
    for part in ["rename from long", "-password", "-a\n+z\n", "+/etc"] {
        assert!(all.contains(part), "{part} in {all}");
    }
    assert_eq!(repo.diffs().patch(&from, &to, &|_| true, all.len()).unwrap().as_ref(), Some(&all));
    assert_eq!(repo.diffs().patch(&from, &to, &|_| true, all.len() - 1).unwrap(), None);
    let some = repo.diffs().patch(&from, &to, &|path| path != "long", 9999).unwrap().unwrap();
    assert!(some.contains("+line 30") && !some.contains("long") && !some.contains("password"));
}

#[test]
fn text_that_replaces_a_binary_file_is_shown() {
    let fixture = Fixture::with(r"printf '\0\n' > bin");
    let to = fixture.commit_on(&fixture.head(), &[("bin", Some("code\n"))]);
    let diff = fixture.repo().diffs().patch(&fixture.head(), &to, &|_| true, 999).unwrap().unwrap();
    assert!(diff.contains("+code"), "{diff}");
}

#[test]
fn edits_keep_modes_and_stay_inside_the_tree() {
    let fixture = Fixture::with("chmod +x a; ln -s dir link");
    let (repo, from) = (fixture.repo(), fixture.head());
    let to = fixture.commit_on(
        &from,
        &[("a", Some("z")), ("dir/b", None), ("no/such", None), ("./x/y", Some(""))],
    );
    let listing = fixture.sh(&format!("git ls-tree -rt {to} | cut -c1-7,54-"));
    assert_eq!(listing, "100644 .gitignore\n100755 a\n120000 link\n040000 x\n100644 x/y");
    for path in ["../x", "/x", ".git/config", "link/b", "dir", ""] {
        fails(
            repo.trees().edit(&from, &[(path.into(), Some(vec![]))]),
            ErrorKind::Input,
            "cannot write",
        );
    }
    for path in ["link", "link/b", "dir", "../a", "nope"] {
        assert_eq!(repo.trees().read_file(&from, path, 99).unwrap(), None);
    }
    fails(repo.trees().read_file(&from, "a", 1), ErrorKind::Unexpected, "limit is 1");
}

#[test]
fn paths_are_restored_across_files_and_folders() {
    let fixture = Fixture::new();
    let (repo, from) = (fixture.repo(), fixture.head());
    let to =
        fixture.commit_elsewhere("rm -r a dir; mkdir a; echo 1 > a/x; echo 2 > dir; echo 3 > kept");
    for paths in [&["a", "dir"][..], &["a", "a/x", "dir", "dir/b"]] {
        let restored = repo.trees().restore_paths(&to, &from, &strings(paths)).unwrap();
        assert_eq!(repo.diffs().paths(&from, &restored).unwrap(), ["kept"]);
    }
}

#[test]
fn merges_mark_conflicts_and_run_no_driver() {
    let driver = "echo '* merge=own' > .gitattributes; git config merge.own.driver 'touch ~/ran'";
    let fixture = Fixture::with(&format!("{LONG}; {driver}"));
    let (repo, base) = (fixture.repo(), fixture.head());
    let ours = fixture.commit_elsewhere("echo end >> long; echo ours | tee a both clash; rm dir/b");
    let clean = fixture.commit_elsewhere("(echo start; cat long) > moved; rm long");
    let merged = repo.trees().merge(&base, &ours, &clean).unwrap();
    assert_eq!(merged.conflicts, [""; 0]);
    let text = fixture.sh(&format!("git show {}:moved", merged.tree));
    assert!(text.starts_with("start") && text.ends_with("end"));

    let theirs = fixture.commit_elsewhere("mkdir clash; echo theirs | tee a both dir/b clash/x");
    let merged = repo.trees().merge(&base, &ours, &theirs).unwrap();
    assert_eq!(merged.conflicts, ["a", "both", "clash", "dir/b"]);
    for path in ["a", "both"] {
        let text = fixture.sh(&format!("git show {}:{path}", merged.tree));
        assert_eq!(text, "<<<<<<< ours\nours\n=======\ntheirs\n>>>>>>> theirs");
    }
    assert_eq!(
        fixture.sh(&format!("git fsck --no-dangling; git show {}:clash/x", merged.tree)),
        "theirs"
    );
    let swapped = repo.trees().merge(&base, &theirs, &ours).unwrap().tree;
    let both = format!("git show {swapped}:clash/x {swapped}:clash~theirs");
    assert_eq!(fixture.sh(&both), "theirs\nours");
    assert!(!fixture.top.join("ran").exists());
}
