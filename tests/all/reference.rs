//! What is generated from the help text and the settings.

use std::{fs, path::Path};

use crate::world::{Ran, World, assert_has};

#[test]
fn the_committed_reference_is_current_and_each_command_has_a_man_page() {
    let world = World::empty();
    world.run("reference out").exits(0);
    let made = |name: &str| fs::read_to_string(world.repo.join("out").join(name)).unwrap();
    for (folder, name) in [("docs/reference", "commands.md"), ("docs", "triumvir.schema.json")] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(name);
        let committed = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        assert!(committed == made(name), "{folder}/{name} is stale: run `cargo xtask docs`");
    }
    assert_has(&made("man/triumvir.1"), r"triumvir\-review(1)");
    assert_has(&made("man/triumvir-plugin-install.1"), r"\-\-yes");
}

#[test]
fn bash_completes_a_flag() {
    let world = World::empty();
    let script = world.run("completions bash").exits(0).out
        + "COMP_WORDS=(triumvir review --fail); COMP_CWORD=2\n\
           _triumvir triumvir --fail review; echo $COMPREPLY";
    world.write("try.bash", script);
    Ran::from(world.program("bash").arg("try.bash").output().unwrap()).says("--fail-on");
}
