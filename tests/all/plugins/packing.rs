//! `plugin pack`, on what other tools have built.

use wit_component::{StringEncoding, embed_component_metadata};

use super::*;

const MANIFEST: &str = "name = 'acme'\nversion = '1.0.0'\nroles = ['worker']\n";

/// Prints through WASI 0.1, as C and Go do. Its report is all zeros, which means `done`.
const MODULE: &str = r#"(module
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (memory (export "memory") 1)
    (data (i32.const 100) "\6c\00\00\00\06\00\00\00packed")
    (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
      (i32.shl (memory.grow (i32.add (i32.shr_u (local.get 3) (i32.const 16)) (i32.const 1))) (i32.const 16)))
    (func (export "run") (param i32) (result i32)
      (drop (call $write (i32.const 1) (i32.const 100) (i32.const 1) (i32.const 200)))
      (i32.const 0)))"#;

#[test]
fn a_core_module_for_the_first_interface_becomes_a_plugin_that_runs() {
    let (user, mut module) = (User::new(), wat::parse_str(MODULE).unwrap());
    user.write("plugin.toml", MANIFEST);
    user.write("bare.wasm", &module);
    user.plugin("pack bare.wasm").exits(2).says("does not export the function `run`");

    let mut wit = wit_parser::Resolve::default();
    let (package, _) = wit.push_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/wit/0.1.0")).unwrap();
    let world = wit.select_world(&[package], Some("agent")).unwrap();
    embed_component_metadata(&mut module, &wit, world, StringEncoding::UTF8).unwrap();
    user.write("module.wasm", &module);
    user.plugin("pack module.wasm").ok().says("acme.wasm").says("act as worker");
    user.plugin("test --offline").ok().says("It printed:\npacked").says("Status: done");
    user.plugin("install acme.wasm --yes").ok();
    user.run("dispatch acme --task Go --offline").ok();
}

#[test]
fn a_component_loses_its_old_manifest_and_signature() {
    let user = User::new();
    user.write("acme.wasm", acme("0.1.0", "model = true"));
    user.plugin("sign acme.wasm --key key.pem --new-key").ok();
    user.write("plugin.toml", format!("\u{feff}{}", MANIFEST.replace('\n', "\r\n")));
    user.plugin("pack acme.wasm").exits(2).says("--output");
    user.plugin("pack acme.wasm --output new.wasm").ok();
    let seen = user.plugin("inspect new.wasm --json").ok().json();
    assert_eq!((&seen["plugin"]["version"], &seen["publisher"]), (&"1.0.0".into(), &Value::Null));
}

#[test]
fn what_could_not_be_installed_is_not_packed() {
    let user = User::new();
    // So that its only way to send a request is WASI's.
    let probe = include_bytes!("../../fixtures/wasi-probe.wasm");
    user.write("wasi.wasm", replace(probe, "triumvir:agent/http@", "triumvir:agent/exec@"));
    user.plugin("pack wasi.wasm").exits(2).says("plugin.toml");
    let asks = "[capabilities]\nread = ['**']\nhistory = true\nexec = true\nmodel = true";
    user.write("plugin.toml", format!("{MANIFEST}{asks}"));
    user.plugin("pack wasi.wasm")
        .exits(2)
        .says("imports `http`, which its manifest does not ask for");
    user.plugin("pack README.md").exits(2).says("not a WebAssembly component");
    user.plugin("pack absent.wasm").exits(2).says("cannot read the component");
    assert!(!user.repo.join("acme.wasm").exists());
}
