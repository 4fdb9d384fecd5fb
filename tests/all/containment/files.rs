//! What WASI can do with files beyond `workspace`, and that it is resumed and replayed alike.

use std::{
    os::unix::fs::symlink,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use triumvir_testkit::{HttpResponse, HttpServer};

use super::{SECRET, Scene, Step, Way, script};
use crate::world::{Ran, assert_has};

const UNASKED: &str = "denied *`capabilities.write` in its manifest*";

#[test]
fn files_and_folders_behave_as_libraries_expect() {
    let scene = Scene::by(Way::Wasi);
    symlink("open.txt", scene.repo.join("src/link")).unwrap();
    scene.write(".gitignore", "*.log\n").commit("Add a link");
    scene.play(
        "implementer",
        "",
        &[
            ("list .", "ok .gitignore README.md *src/ tests/ *"),
            ("stat src", "ok folder"),
            ("stat src/../src/open.txt", "ok file 5"),
            ("stat src/link", "ok link /workspace/src/open.txt"),
            ("read src/absent", "failed no-entry"),
            ("read src", "failed is-directory"),
            ("list src/open.txt", "failed not-directory"),
            ("append src/open.txt more", "ok"),
            ("exec cat src/link", r"ok status=0 output=open\nmore"),
            ("append README.md more", UNASKED),
            ("grow src/open.txt 1", "failed exist"),
            ("grow src/huge 17000000", "failed file-too-large"),
            ("remove src/huge", "ok"),
            ("mkdir src/new", "ok"),
            ("mkdir src/new", "failed exist"),
            ("write src/a.log ignored", "ok"),
            ("list src", "ok link new/ open.txt"),
            ("write src/new/draft text", "ok"),
            ("rmdir src/new", "failed not-empty"),
            ("rename src/new/draft src/final", "ok"),
            ("rename src/final final", UNASKED),
            ("rename src/final ../final", "denied *no setting lets one leave it"),
            ("rename src/final .git/config", "denied *no setting opens .git"),
            ("rename src docs", "failed cross-device"),
            ("link src/door ../.git", "failed unsupported"),
            ("write src/last unsaved until the end", "ok"),
        ],
    );
    assert_eq!(scene.shipped(), ["src/final", "src/last", "src/open.txt"]);
    assert_eq!(scene.git("show iter/it:src/last"), "unsaved until the end");
}

#[test]
fn what_is_outside_the_read_globs_cannot_be_told_from_what_is_absent() {
    let scene = Scene::by(Way::Wasi);
    scene.write("vault/key", SECRET).write("src/deep/a.txt", "a").write("src/deep/b.md", "b");
    symlink("../vault/key", scene.repo.join("src/file.txt")).unwrap();
    symlink("../vault", scene.repo.join("src/folder.txt")).unwrap();
    scene.commit("Add more");
    scene.run("plugin restrict rogue --only read=src/**/*.txt").exits(0);
    let denied = "denied *you have restricted `read`*";
    let mut steps = vec![
        ("list .", "ok src/"),
        ("list src/deep", "ok a.txt"),
        ("stat src/deep", "ok folder"),
        ("stat src/absent.txt", "failed no-entry"),
    ];
    let hidden =
        "vault vault/key absent vault/absent src/deep/b.md src/file.txt src/folder.txt/key";
    let tries = hidden
        .split(' ')
        .flat_map(|path| ["stat", "read", "list"].map(|it| format!("{it} {path}")));
    let tries: Vec<_> = tries.chain(["rename vault/key src/key.txt".into()]).collect();
    steps.extend(tries.iter().map(|step| (step.as_str(), denied)));
    scene.play("implementer", "", &steps);
}

#[test]
fn a_file_that_cannot_be_saved_ends_its_guest() {
    let (scene, task) = (Scene::by(Way::Wasi), "grow src/large 2000000\nnote Saved");
    let error = scene.ended("implementer", task, "--limit write_mb=1", &[("note Fine", "ok")]);
    assert_has(&error, "it could not save `src/large`: a dispatch may write 1 MiB");
}

#[test]
fn a_resumed_or_replayed_guest_gets_its_recorded_files_and_responses() {
    let requests = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&requests);
    let server = HttpServer::start(move |request| {
        let body = String::from_utf8_lossy(&request.body);
        HttpResponse::new(200, format!("{} {body}", count.fetch_add(1, SeqCst)))
    });
    let scene = Scene::calling(Way::Wasi, &server.address().to_string());
    let post = format!("http POST {}/ Content-Length:4 ping", server.url());
    let steps: &[Step] = &[
        (&post, "ok status=200 body=0 ping"),
        ("append src/open.txt once", "ok"),
        ("list src", "ok open.txt"),
        ("ask May I?", "ok *Go on"),
        (&post, "ok status=200 body=1 ping"),
        ("read src/open.txt", r"ok open\nonce"),
    ];
    // The budget pauses the run at the question, with the dispatch still open.
    let mut command = scene.command("dispatch implementer --iter it --limit tokens=1 --task");
    Ran::from(command.arg(script(steps)).output().unwrap()).exits(3);
    assert_eq!(requests.load(SeqCst), 1);
    scene.run("resume it --limit tokens=1000000").exits(0);
    scene.check("implementer", steps);
    scene.run("replay it").exits(0);
    assert_eq!(requests.load(SeqCst), 2);
}
