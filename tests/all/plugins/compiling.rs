//! The limits on compiling a stranger's component.

use wasm_encoder::{
    BlockType, CodeSection, Function, FunctionSection, Module, ModuleSection, TypeSection, ValType,
};

use super::*;

/// The plugin `acme` with one more module, in which each of many variables is live in many loops.
fn heavy(functions: usize, size: u32) -> Vec<u8> {
    let mut function = Function::new([(size, ValType::I32)]);
    let mut code = function.instructions();
    for local in 0..size {
        code.loop_(BlockType::Empty).local_get(local).i32_const(1).i32_add().local_tee(local);
        code.br_if(0).end();
    }
    code.end();
    let mut sections = (TypeSection::new(), FunctionSection::new(), CodeSection::new());
    sections.0.ty().function([], []);
    for _ in 0..functions {
        sections.1.function(0);
        sections.2.function(&function);
    }
    let (mut module, mut plugin) = (Module::new(), acme("1.0.0", ""));
    module.section(&sections.0).section(&sections.1).section(&sections.2);
    ModuleSection(&module).append_to_component(&mut plugin);
    plugin
}

#[test]
fn a_component_that_takes_too_much_to_compile_is_refused_and_leaves_nothing() {
    for (limit, cause) in [
        ("compile_seconds = 1", "more than 1 s of processor time (limits.compile_seconds)"),
        ("compile_mb = 64", "more than 64 MiB (limits.compile_mb)"),
    ] {
        let user = User::new();
        user.write("../.config/triumvir/config.toml", format!("limits.{limit}"));
        user.install(&heavy(40, 20_000)).exits(2).says("compiling plugin `acme`").says(cause);
        user.plugin("test acme.wasm --offline").exits(2).says(cause);
        assert!(user.ready().is_empty());
        assert!(!user.home.path().join(".cache").exists());
    }
}

#[test]
fn the_limits_hold_on_a_cold_cache_and_a_sync_and_not_for_a_built_in_agent() {
    let user = User::new();
    user.install(&acme("1.0.0", "")).ok();
    let dispatch = |agent| user.run(&format!("dispatch {agent} --task Hi --limit compile_mb=1"));
    dispatch("acme").ok();
    fs::remove_dir_all(user.home.path().join(".cache")).unwrap();
    dispatch("acme").exits(2).says("limits.compile_mb");
    dispatch("echo").ok();

    let colleague = user.colleague();
    colleague.write("acme.wasm", user.bytes("acme.wasm"));
    colleague.write("triumvir.toml", "limits.compile_mb = 1");
    colleague.plugin("sync --yes").exits(2).says("limits.compile_mb");
    colleague.write("triumvir.toml", "limits.compile_mb = 1_000_000");
    colleague.plugin("sync --yes").exits(2).says("may lower `limits.compile_mb`");
}
