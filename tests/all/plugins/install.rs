//! Installing from a file: checks, consent, the lock file and `sync`.

use std::{fs, thread};

use super::*;

const READS_AND_CALLS: &str = "read = ['src/**']\nhttp = ['api.example']";

#[test]
fn install_shows_the_permissions_and_changes_nothing_without_consent() {
    let (user, plugin) = (User::new(), acme("1.0.0", READS_AND_CALLS));
    user.write("acme.wasm", &plugin);
    user.plugin("install acme.wasm")
        .exits(2)
        .says("read the files that match `src/**`")
        .says("can send your code to api.example")
        .says("--yes");
    assert!(user.ready().is_empty() && !user.repo.join("triumvir.lock").exists());

    user.install(&plugin).ok().says("[agents.acme]\nplugin = \"acme\"");
    assert_eq!(user.ready(), ["acme 1.0.0"]);
    let lock: toml::Table = user.read("triumvir.lock").parse().unwrap();
    assert_eq!(lock["plugins"]["acme"]["sha256"].as_str(), Some(&*sha256(&plugin)));
    assert_eq!(lock["plugins"]["acme"]["source"].as_str(), Some("acme.wasm"));
    user.plugin("install acme.wasm").ok();
}

#[test]
fn what_is_not_a_fit_plugin_is_named() {
    let user = User::new();
    let good = acme("1.0.0", "");
    let manifest = |name: &str, rest: &str| format!("name = '{name}'\nversion = '1.0.0'\n{rest}");
    let echo = |name, rest| with_manifest(ECHO, &manifest(name, rest));
    for (bytes, expected) in [
        (vec![], "not a WebAssembly component"),
        (b"<html>".to_vec(), "not a WebAssembly component"),
        (b"\0asm\x01\0\0\0".to_vec(), "a core WebAssembly module"),
        (good[..good.len() / 2].to_vec(), "truncated or damaged"),
        (good[..good.len() - 1].to_vec(), "truncated or damaged"),
        (PROBE.to_vec(), "has no manifest"),
        (
            replace(&good, "@0.1.1", "@0.9.0"),
            "triumvir:agent 0.9.0, and this Triumvir speaks 0.1.1",
        ),
        (replace(&good, "triumvir:agent/b", "stranger:agent/b"), "which no agent is given"),
        (with_manifest(PROBE, &manifest("a", "roles = ['worker']")), "does not ask for"),
        (echo("a", "roles = ['reviewer']\ncapabilities.write = ['**']"), "which no reviewer may"),
        (echo("a", "roles = ['worker']\ncapabilities.exec = true"), "but not to read them"),
        (echo("tester", "roles = ['tester']"), "name of a built-in agent"),
    ] {
        user.install(&bytes).exits(2).says(expected);
    }
    assert!(user.ready().is_empty());
}

#[test]
fn a_plugin_that_does_not_compile_is_not_installed() {
    let user = User::new();
    let mut plugin = acme("1.0.0", "");
    let module = plugin.windows(8).position(|it| it == b"\0asm\x01\0\0\0").unwrap();
    plugin[module + 8..module + 40].fill(0xff);
    user.install(&plugin).exits(2).says("acme");
    assert!(user.ready().is_empty() && !user.repo.join("triumvir.lock").exists());
}

#[test]
fn a_digest_other_than_the_given_or_the_pinned_one_is_refused() {
    let (user, plugin) = (User::new(), acme("1.0.0", ""));
    user.write("acme.wasm", &plugin);
    user.plugin(&format!("install acme.wasm -y --sha256 {}", sha256(b"other"))).exits(3);
    user.plugin(&format!("install acme.wasm -y --sha256 {}", sha256(&plugin))).ok();

    let swapped = acme("1.0.0", "model = true");
    user.install(&swapped).exits(3).says("triumvir.lock pins");
    let colleague = user.colleague();
    colleague.write("acme.wasm", swapped);
    colleague.plugin("sync --yes").exits(3).says("triumvir.lock pins");
    assert!(colleague.ready().is_empty());
}

#[test]
fn a_cloned_lock_file_grants_nothing() {
    let (user, plugin) = (User::new(), acme("1.0.0", "model = true"));
    user.install(&plugin).ok();
    let colleague = user.colleague();
    colleague.write("acme.wasm", &plugin);
    // As an editor on Windows would save it.
    let lock = format!("\u{feff}{}", user.read("triumvir.lock").replace('\n', "\r\n"));
    colleague.write("triumvir.lock", lock);

    colleague.plugin("list").ok().says("cannot run");
    colleague.plugin("sync").exits(2).says("use your model").says("needs your consent");
    colleague.plugin("sync --yes").ok();
    assert_eq!(colleague.ready(), ["acme 1.0.0"]);
}

#[test]
fn exported_consent_serves_an_empty_home_and_covers_nothing_else() {
    let (user, plugin) = (User::new(), acme("1.0.0", "model = true"));
    user.install(&plugin).ok();
    let consent = user.plugin("list --export-consent").ok().stdout;
    let runner = user.colleague();
    runner.write("acme.wasm", &plugin);

    runner.write("consent.toml", &consent);
    runner.plugin("sync --consent consent.toml").exits(2).says("it is in the repository");
    runner.write("../consent.toml", consent.replace("model = true", "model = false"));
    runner.plugin("sync --consent ../consent.toml").exits(3).says("use your model");
    assert!(runner.ready().is_empty());
    runner.write("../consent.toml", &consent);
    runner.plugin("sync --consent ../consent.toml").ok();
    assert_eq!(runner.ready(), ["acme 1.0.0"]);

    let wider = acme("1.1.0", READS_AND_CALLS);
    user.write("acme.wasm", &wider);
    user.plugin("update --yes").ok();
    runner.write("acme.wasm", &wider);
    runner.write("triumvir.lock", user.read("triumvir.lock"));
    runner.plugin("sync --consent ../consent.toml").exits(3).says("does not cover");
}

#[test]
fn a_changed_stored_file_does_not_load_and_sync_mends_it() {
    let (user, plugin) = (User::new(), acme("1.0.0", ""));
    user.install(&plugin).ok();
    fs::write(user.stored(&plugin), acme("1.0.0", READS_AND_CALLS)).unwrap();
    user.plugin("inspect acme").exits(2).says("has changed since it was installed");
    user.plugin("sync").ok();
    assert_eq!(user.plugin("inspect acme --json").ok().json()["plugin"]["sha256"], sha256(&plugin));
}

#[test]
fn remove_withdraws_consent_and_unpins() {
    let (user, plugin) = (User::new(), acme("1.0.0", ""));
    user.install(&plugin).ok();
    user.plugin("remove acme").ok();
    assert!(!user.stored(&plugin).exists() && !user.read("triumvir.lock").contains("acme"));
    user.plugin("remove acme").exits(2).says("no plugin named `acme`");
    user.plugin("install acme.wasm").exits(2).says("needs your consent");
}

#[test]
fn a_bad_lock_file_is_reported_and_left_alone() {
    let user = User::new();
    for (lock, expected) in [("version = 2\n", "format version 2"), ("\n<<<<<<< a\n", "line 2")] {
        user.write("triumvir.lock", lock);
        user.install(&acme("1.0.0", "")).exits(2).says(expected);
        assert_eq!(user.read("triumvir.lock"), lock);
    }
}

#[test]
fn simultaneous_installs_all_take_effect() {
    let user = User::new();
    thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            let manifest = format!("name = '{name}'\nversion = '1.0.0'\nroles = ['worker']");
            user.write(format!("{name}.wasm"), with_manifest(ECHO, &manifest));
            let user = &user;
            scope.spawn(move || user.plugin(&format!("install {name}.wasm --yes")).ok());
        }
    });
    assert_eq!(user.ready(), ["a 1.0.0", "b 1.0.0", "c 1.0.0"]);
    assert_eq!(user.read("triumvir.lock").matches("sha256").count(), 3);
}
