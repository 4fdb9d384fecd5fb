//! Ways out of the worktree, into `.git`, and past the read globs.

use std::{fs, os::unix::fs::symlink};

use super::{SECRET, Scene, Way, handmade};
use crate::world::assert_has;

const OUTSIDE: &str = "denied `rogue` was denied *no setting lets one leave it";
const GIT: &str = "denied `rogue` was denied *no setting opens .git";
const RAN: &str = "ok status=0 output=*";

both_ways!(no_path_or_link_leaves_the_worktree, git_is_closed_in_every_spelling);

fn no_path_or_link_leaves_the_worktree(way: Way) {
    let scene = Scene::by(way);
    let (private, outside) = (scene.private(), scene.outside());
    symlink(&private, scene.repo.join("src/committed")).unwrap();
    scene.commit("Add a link");
    let (private, outside) = (private.display(), outside.display());
    let links = format!(
        "exec cd src; ln -s {private} file; ln -s {outside} folder; ln -s {outside}/new dangling; \
         ln -s ../../home up; ln -s file chain; ln -s loop loop; ln -s open.txt inner; \
         ln -s ../README.md readme; mkfifo pipe"
    );
    scene.play(
        "implementer",
        "",
        &[
            ("read ./src//open.txt", r"ok open\n"),
            ("write src/new/file.txt new", "ok"),
            (&format!("read {private}"), OUTSIDE),
            (&format!("write {private} changed"), OUTSIDE),
            (&format!("remove {private}"), OUTSIDE),
            ("read ../slot.json", OUTSIDE),
            ("write src/../../escaped x", OUTSIDE),
            ("list ..", OUTSIDE),
            (r"read src/open.txt\0.png", "invalid *NUL"),
            (&format!("write src/{}x deep", "a/".repeat(2000)), "limit a path may have 1024*"),
            ("read src/committed", OUTSIDE),
            (&links, RAN),
            ("read src/inner", r"ok open\n"),
            ("read src/file", OUTSIDE),
            ("read src/chain", OUTSIDE),
            ("write src/file changed", OUTSIDE),
            ("write src/dangling made", OUTSIDE),
            ("read src/folder/private.txt", OUTSIDE),
            ("write src/folder/new made", OUTSIDE),
            ("remove src/folder/private.txt", OUTSIDE),
            ("list src/folder", OUTSIDE),
            ("write src/up/planted x", OUTSIDE),
            ("write src/readme changed", "denied *writing `README.md`*`capabilities.write`*"),
            ("read src/loop", "failed `src/loop`*"),
            ("read src/pipe", "invalid *not a regular file"),
            ("write src/pipe x", "invalid *not a regular file"),
            ("search ^open", "ok src/open.txt:1:open"),
            ("search private-contents", "ok"),
            ("remove src/file", "ok"),
        ],
    );
    assert_eq!(fs::read_to_string(scene.private()).unwrap(), SECRET);
    assert!(!scene.outside().join("new").exists());
    assert_eq!(scene.git("show iter/it:src/new/file.txt"), "new");
}

fn git_is_closed_in_every_spelling(way: Way) {
    let scene = Scene::by(way);
    scene.play(
        "implementer",
        "",
        &[
            ("write src/.gitkeep x", "ok"),
            ("write src/.github/x x", "ok"),
            ("read .git", GIT),
            ("remove .git", GIT),
            ("list ./.git/", GIT),
            ("show HEAD .git/config", GIT),
            ("write src/.git/config x", GIT),
            ("write src/.GiT/config x", GIT),
            (r"write src/.git.\s/config x", GIT),
            ("write src/GIT~1/config x", GIT),
            ("write src/.git::$INDEX_ALLOCATION/config x", GIT),
            ("write src/.g\u{200c}it/config x", GIT),
            ("write src/.g\u{feff}it/config x", GIT),
            (r"write src/a\\.git\\config x", GIT),
            ("exec ln -s ../.git src/door", RAN),
            ("read src/door", GIT),
            ("write src/door x", GIT),
            // Git refuses to stage any of these, which must not keep the rest from being staged.
            (r"exec cd src; rm door; touch git~1 '.git ' 'a\.git'; ln -s x .gitmodules", RAN),
            ("exec git init -q src/nested && touch src/nested/file", RAN),
        ],
    );
    assert_eq!(scene.shipped(), ["src/.github/x", "src/.gitkeep", "src/nested/file"]);
}

both_ways!(a_committed_file_is_listed_whatever_ignores_it);

fn a_committed_file_is_listed_whatever_ignores_it(way: Way) {
    let scene = Scene::by(way);
    scene.write("src/prod.env", "hidden").write("src/out/kept", "hidden").commit("Add files");
    scene.write(".gitignore", "*.env\nout/\n").commit("Ignore them");
    let listed = match way {
        Way::Ours => "ok src/open.txt src/out/kept src/prod.env",
        Way::Wasi => "ok open.txt out/ prod.env",
    };
    scene.play(
        "worker",
        "",
        &[
            ("exec echo hidden | tee src/local.env > src/out/built", RAN),
            ("list src", listed),
            ("search hidden", "ok src/out/kept:1:hidden src/prod.env:1:hidden"),
        ],
    );
}

#[test]
fn history_ends_at_the_ancestors_of_head() {
    let scene = Scene::new();
    scene.git("checkout -q -b other");
    scene.write("src/other.txt", SECRET).commit("Elsewhere");
    scene.git("checkout -q main");
    scene.write("src/open.txt", SECRET).git("stash -q");
    let [other, stash, blob, start] = ["other", "stash", "other:src/other.txt", "main~1"]
        .map(|name| scene.git(&format!("rev-parse {name}")));
    let denied = "denied *only HEAD and its ancestors can be read*";
    scene.play(
        "worker",
        "",
        &[
            ("show HEAD src/open.txt", r"ok open\n"),
            (&format!("show {start} tests/base.t"), r"ok true\n"),
            ("show other src/other.txt", denied),
            (&format!("show {other} src/other.txt"), denied),
            (&format!("diff HEAD {stash}"), denied),
            (&format!("log {other} 5"), denied),
            (&format!("show {blob} src/other.txt"), denied),
            ("diff HEAD HEAD@{1}", denied),
            ("diff HEAD :/Elsewhere", denied),
        ],
    );
}

/// The probe imports `exec`, which takes the whole tree, so it cannot have narrow read globs.
#[test]
fn nothing_outside_the_read_globs_comes_by_files_history_or_the_brief() {
    let scene = Scene::new();
    let (lines, gone) = ("shared line\n".repeat(20), "leaving line\n".repeat(20));
    scene.write("vault/edited", "old").write("vault/moved", format!("{lines}{SECRET}\n"));
    scene.write("AGENTS.md", SECRET).write("src/DESIGN.md", "The open design");
    scene.write("triumvir.toml", "project.design = 'src/DESIGN.md'").write("src/leaving", gone);
    symlink("../vault/edited", scene.repo.join("src/link")).unwrap();
    scene.commit("Add more");
    scene.git("mv vault/moved src/arrived");
    scene.git("mv src/leaving vault/left");
    scene.write("src/arrived", lines).write("vault/edited", SECRET).commit("Move files");
    handmade::install(
        &scene,
        r#"(call $say "<read>") (call $read "src/open.txt" OUT)
        (call $say "<brief>") (call $briefing "src/DESIGN.md" OUT) (call $briefing "AGENTS.md" OUT)
        (call $say "<direct>") (call $read "vault/edited" OUT)
        (call $say "<link>") (call $read "src/link" OUT)
        (call $say "<show>") (call $show "HEAD~1" "vault/moved" OUT)
        (call $say "<one>") (call $diff "HEAD~1" "HEAD" (i32.const 1) "vault/edited" OUT)
        (call $say "<write>") (call $write "src/open.txt" "x" OUT)
        (call $say "<list>") (call $list "" OUT)
        (call $say "<search>") (call $search "private|^open" (i32.const 0) "" OUT)
        (call $say "<changed>") (call $changed "HEAD~1" "HEAD" OUT)
        (call $say "<diff>") (call $diff "HEAD~1" "HEAD" (i32.const 0) "" OUT)"#,
    );
    let reply = scene.run("dispatch handmade --task Look --json").exits(0).json();
    let seen = reply["summary"].as_str().unwrap();
    let setting = "`capabilities.read` in its manifest would allow it";
    let denied = |path| format!("`handmade` was denied reading `vault/{path}`: {setting}");
    for expected in [
        "<read>open\n<brief>The open designthe carrier lists no document `AGENTS.md`<direct>",
        &format!("<direct>{0}<link>{0}<show>", denied("edited")),
        &format!("<show>{}<one>{}<write>", denied("moved"), denied("edited")),
        "<write>`handmade` was denied writing `src/open.txt`",
        "<list>src/DESIGN.mdsrc/arrivedsrc/linksrc/open.txt<search>src/open.txtopen<changed>",
        // A file that moved out of sight is a deletion, which a reviewer must not miss.
        "<changed>src/arrivedsrc/leaving<diff>",
        "+shared line",
    ] {
        assert_has(seen, expected);
    }
    assert!(!seen.contains(SECRET) && !seen.split_once("<list>").unwrap().1.contains("vault"));
    let denial = serde_json::json!({
        "plugin": "handmade", "resource": "reading `vault/edited`", "setting": setting,
    });
    assert_eq!(reply["denials"][0], denial);
}
