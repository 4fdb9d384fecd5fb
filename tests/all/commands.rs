//! Snapshots of what every command prints and how it exits. `reference` covers `--help`.

mod cluster;
mod iterations;
mod plugins;
mod refusals;
mod stops;
mod tools;

use std::fs;

use serde_json::json;
use triumvir_testkit::{Answer, ModelServer, Request, Usage};

use crate::{released::fixture, transcript::Transcript, world::World};

/// Starts a model whose bills do not depend on the length of the prompts.
fn model(
    world: &World,
    script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
) -> ModelServer {
    let usage = Usage { input: 1_000, output: 100, ..Usage::default() };
    let server = world.model(move |request| script(request).with_usage(usage));
    world.configure("price = { input = 5, output = 25 }");
    server
}

/// A world whose implementer is the probe, which runs its task as a script. Nobody reviews.
fn scripted() -> World {
    let world = World::new();
    fs::copy(fixture("plugins/untracked/hand.wasm"), world.outside().join("hand.wasm")).unwrap();
    world.run("plugin install ../hand.wasm --yes --no-lock").exits(0);
    world.configure(
        "[review]\nstages = []\n[agents.implementer]\nplugin = 'hand'\n\
         [agents.tester]\nplugin = 'hand'\nsettings.script = 'summary Nothing to add'",
    );
    world
}

/// A workflow's table for one task. `more` is further lines of TOML.
fn task(id: &str, agent: &str, text: &str, more: &str) -> String {
    format!("[[task]]\nid = '{id}'\nagent = '{agent}'\ntext = {}\n{more}\n", json!(text))
}
