//! The library's facade, from a process whose environment is a test world's.

use triumvir::{ErrorKind, Host, Outcome, RunOptions};

use crate::{
    plugins::with_manifest,
    world::{Ran, World},
};

const NAME: &str = "library::a_program_dispatches_an_agent_and_runs_a_workflow";

#[test]
fn a_program_dispatches_an_agent_and_runs_a_workflow() {
    // The host reads its process's environment, so the test runs itself again in a world.
    if std::env::var_os("IN_WORLD").is_none() {
        let world = World::new();
        world.write("team.toml", "[[task]]\nid = 'a'\nagent = 'echo'\ntext = 'Hi'\n");
        // This program never calls `init`, and so must compile the plugin by itself.
        let acme = "name = 'acme'\nversion = '1.0.0'\nroles = ['worker']";
        world.write(
            "acme.wasm",
            with_manifest(include_bytes!("../../host/bundled/echo.wasm"), acme),
        );
        world.run("plugin install acme.wasm --yes").exits(0);
        let mut again = world.program(std::env::current_exe().unwrap().to_str().unwrap());
        again.env_remove("XDG_CACHE_HOME");
        Ran::from(again.args([NAME, "--exact"]).env("IN_WORLD", "1").output().unwrap()).exits(0);
        assert_eq!(world.stats("mine")["outcome"], "DONE");
        return;
    }
    let host = Host::open(".").unwrap();
    assert_eq!(host.dispatch("echo", "Hello").unwrap().summary(), "Hello");
    assert_eq!(host.dispatch("acme", "Hello").unwrap().summary(), "Hello");
    assert_eq!(host.run("missing.md", RunOptions::default()).unwrap_err().kind(), ErrorKind::Input);
    let report = host.run("team.toml", RunOptions::default().iter("mine")).unwrap();
    assert_eq!((report.outcome(), report.branch()), (Outcome::Done, "iter/mine"));
}
