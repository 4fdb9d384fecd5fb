//! What an update shows, and when it asks.

use serde_json::json;

use super::*;

#[test]
fn a_wider_update_is_itemised_and_needs_fresh_consent() {
    let user = User::new();
    user.install(&acme("1.0.0", "read = ['src/**']\nmodel = true")).ok();
    user.plugin("update").ok().says("up to date");

    user.write("acme.wasm", acme("1.1.0", "read = ['src/**']\nhttp = ['api.example']"));
    user.plugin("update acme")
        .exits(2)
        .says("+ send network requests to api.example")
        .says("- use your model")
        .says("= read the files that match `src/**`");
    assert_eq!(user.ready(), ["acme 1.0.0"]);

    let answer = user.plugin("update acme --yes --json").ok().json();
    let wider = &answer["installed"][0]["permissions"]["wider"];
    assert_eq!(*wider, json!([{ "kind": "http", "value": "api.example" }]));
    assert_eq!(user.ready(), ["acme 1.1.0"]);
}

#[test]
fn a_narrower_update_needs_no_consent_unless_it_is_older() {
    let user = User::new();
    user.install(&acme("1.0.0", "read = ['**']")).ok();
    user.write("acme.wasm", acme("0.9.0", "read = ['src/**']"));
    user.plugin("update").exits(2).says("needs your consent");
    user.write("acme.wasm", acme("1.1.0", "read = ['src/**']"));
    user.plugin("update").ok().says("asks for nothing that 1.0.0 did not");
    assert_eq!(user.ready(), ["acme 1.1.0"]);
}

#[test]
fn a_source_that_only_the_lock_file_names_needs_consent() {
    let user = User::new();
    user.install(&acme("1.0.0", "")).ok();
    user.write("other.wasm", acme("1.1.0", ""));
    user.write("triumvir.lock", user.read("triumvir.lock").replace("acme.wasm", "other.wasm"));
    user.plugin("update acme").exits(2).says("needs your consent");
    user.plugin("update acme --from other.wasm").ok();
}

#[test]
fn each_repository_keeps_the_build_that_it_pins() {
    let user = User::new();
    user.install(&acme("1.0.0", "")).ok();
    let old = user.read("triumvir.lock");
    user.write("acme.wasm", acme("2.0.0", ""));
    user.plugin("update").ok();
    user.write("triumvir.lock", old);
    assert_eq!(user.ready(), ["acme 1.0.0"]);
}

#[test]
fn a_digest_or_a_key_needs_a_name() {
    User::new().plugin("update --publisher ed25519:00").exits(2).says("<NAME>");
}
