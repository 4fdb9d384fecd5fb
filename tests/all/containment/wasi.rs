//! What a guest can get from WASI and from the engine, with no capability of ours.

use triumvir_testkit::KEY;

use super::{Scene, WAIT, handmade};
use crate::world::assert_has;

/// Runs a guest that must finish, and gives its summary.
#[track_caller]
fn finished(scene: &Scene, body: &str) -> String {
    handmade::install(scene, body);
    let reply = scene.run("dispatch handmade --task Go --json").exits(0).json();
    reply["summary"].as_str().unwrap().into()
}

/// Runs `body` with `allowed` for its `AMOUNT`, which must finish, and then with `excess`.
#[track_caller]
fn too_much(body: &str, allowed: u64, excess: u64) -> String {
    let scene = Scene::new();
    finished(&scene, &body.replace("AMOUNT", &allowed.to_string()));
    scene.run("plugin remove handmade").exits(0);
    handmade::install(&scene, &body.replace("AMOUNT", &excess.to_string()));
    scene.ended("handmade", "Go", "", &[(&format!("ask {WAIT}"), "ok *Go on")])
}

/// Runs `step` until it has done so `times` times.
fn repeat(step: &str, times: &str) -> String {
    format!(
        "(loop $again {step}
           (local.set $count (i32.add (local.get $count) (i32.const 1)))
           (br_if $again (i32.lt_u (local.get $count) (i32.const {times}))))"
    )
}

#[test]
fn wasi_has_no_variables_arguments_or_sockets_and_no_folder_but_the_worktree() {
    let empty = |call: &str| {
        format!(
            r#"(i32.store offset=4 OUT (i32.const 9)) (call ${call} OUT)
            (if (i32.eqz (i32.load offset=4 OUT)) (then (call $say "<no {call}>")))"#
        )
    };
    // The result is `err`, which is 1, and its code is `access-denied`, also 1.
    let denied = |call: &str| {
        format!(
            r#"(call ${call} (i32.const 0) OUT)
            (if (i32.and (i32.load8_u OUT) (i32.eq (i32.load8_u offset=4 OUT) (i32.const 1)))
              (then (call $say "<{call} denied>")))"#
        )
    };
    let body = ["environment", "arguments", "directories"].map(empty).concat()
        + &["tcp", "udp"].map(denied).concat()
        + r#"(call $read "src/open.txt" OUT)"#;
    let seen = finished(&Scene::new(), &body);
    assert_has(&seen, "<no environment><no arguments>/workspace<tcp denied><udp denied>open");
    assert!(!seen.contains(KEY), "{seen}");
}

#[test]
fn standard_output_closes_after_a_mebibyte() {
    let print = "(call $print (call $stdout) (i32.const 8192) (i32.const 4096) OUT)";
    let state =
        r#"(if (i32.load8_u OUT) (then (call $say "<closed>")) (else (call $say "<open>")))"#;
    let body = [&repeat(print, "250"), state, &repeat(print, "1000"), state].concat();
    assert_has(&finished(&Scene::new(), &body), "<open><closed>");
}

#[test]
fn a_growing_table_ends_its_guest() {
    let grow = "(drop (table.grow $table (ref.null func) (i32.const 1000)))";
    assert_has(&too_much(&repeat(grow, "AMOUNT"), 900, 2_000), "limit of 1000000 table elements");
}

#[test]
fn leaked_handles_end_their_guest() {
    let leak = repeat("(drop (call $stdout))", "AMOUNT");
    assert_has(&too_much(&leak, 9_000, 20_000), "limit of 10000 open handles");
}

#[test]
fn a_sleeping_guest_ends_at_the_deadline() {
    let scene = Scene::new();
    let sleep = |nanos: u64| format!("(call $block (call $timer (i64.const {nanos})))");
    finished(&scene, &sleep(1_000_000));
    scene.run("plugin remove handmade").exits(0);
    handmade::install(&scene, &sleep(u64::MAX));
    let error =
        scene.ended("handmade", "Go", "--limit dispatch_seconds=5", &[("note Awake", "ok")]);
    assert_has(&error, "within 5 s (limits.dispatch_seconds)");
}
