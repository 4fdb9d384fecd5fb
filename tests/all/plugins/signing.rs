//! Signatures, and the key that a name is bound to.

use std::{fs::File, os::unix::fs::PermissionsExt};

use super::*;

/// Writes `plugin` to acme.wasm and signs it. Returns the public key.
fn sign(user: &User, plugin: &[u8], key: &str) -> String {
    user.write("acme.wasm", plugin);
    let signed = user.plugin(&format!("sign acme.wasm --json --key {key}")).ok().json();
    signed["publisher"].as_str().unwrap().to_owned()
}

#[test]
fn a_changed_or_missing_key_is_refused_until_the_user_names_the_new_one() {
    let user = User::new();
    let first = sign(&user, &acme("1.0.0", ""), "first.key --new-key");
    user.plugin("install acme.wasm -y --publisher ed25519:00").exits(3).says(&first);
    user.plugin(&format!("install acme.wasm -y --publisher {first}")).ok();
    assert!(user.read("triumvir.lock").contains(&first));

    sign(&user, &acme("1.1.0", ""), "first.key");
    user.plugin("update").ok();
    user.write("acme.wasm", acme("1.2.0", ""));
    user.plugin("update --yes").exits(3).says("is unsigned");
    let second = sign(&user, &acme("1.2.0", ""), "second.key --new-key");
    user.plugin("update --yes").exits(3).says(&first).says(&second);
    // The user's own record binds the name too.
    user.plugin("install acme.wasm --yes --no-lock").exits(3).says(&second);
    assert_eq!(user.ready(), ["acme 1.1.0"]);

    user.plugin(&format!("update acme --yes --publisher {second}")).ok();
    assert_eq!(user.ready(), ["acme 1.2.0"]);
}

#[test]
fn a_plugin_changed_after_signing_is_refused() {
    let user = User::new();
    sign(&user, &acme("1.0.0", "read = ['doc']"), "a.key --new-key");
    let signed = user.bytes("acme.wasm");
    user.install(&replace(&signed, "['doc']", "['src']")).exits(3).says("changed after");
    user.install(&[&signed[..], b"\0\x02\x01x"].concat()).exits(3).says("added after it");
    user.install(&replace(&signed, "ed25519:", "ed25519?")).exits(3).says("not an Ed25519");
    user.install(&signed).ok();
}

#[test]
fn a_key_is_private_never_overwritten_and_may_come_from_standard_input() {
    let user = User::new();
    let publisher = sign(&user, &acme("1.0.0", ""), "a.key --new-key");
    let (key, signed) = (user.repo.join("a.key"), user.bytes("acme.wasm"));
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    user.plugin("sign acme.wasm --key a.key --new-key").exits(2).says("cannot create the key");
    user.plugin("sign acme.wasm --key README.md").exits(2).says("not an unencrypted Ed25519 key");

    let mut piped = user.triumvir("plugin sign acme.wasm --key -");
    Outcome::of(piped.stdin(File::open(key).unwrap())).ok().says(&publisher);
    assert!(user.bytes("acme.wasm") == signed, "signing again replaces the signature");
}
