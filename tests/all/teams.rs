//! Teams: workflows, parallel plans, assignment, what agents share, and tasks that they add.

mod sharing;

use std::{collections::HashMap, fs};

use serde_json::Value;
use wasm_encoder::{ComponentSection, CustomSection};

use crate::world::{World, assert_has};

/// The probe, built with its steps for teams.
const TEAMMATE: &[u8] = include_bytes!("../fixtures/teammate.wasm");

/// A world with the probe installed as `mate`, whose first role is `worker`.
///
/// It must name a host, since it imports `http`. It never calls this one.
fn with_mate() -> World {
    let world = World::new();
    let manifest = "name = 'mate'\nversion = '1.0.0'\nsettings.script.default = ''\n\
        roles = ['worker', 'implementer', 'meta', 'spec-reviewer']\n\
        [capabilities]\nread = ['**']\nwrite = ['**']\nhistory = true\nexec = true\nmodel = true\n\
        http = ['mate.invalid']\nbroker = true\nknowledge = true\nscheduler = true";
    let mut bytes = TEAMMATE.to_vec();
    CustomSection { name: "triumvir-manifest".into(), data: manifest.as_bytes().into() }
        .append_to_component(&mut bytes);
    fs::write(world.outside().join("mate.wasm"), bytes).unwrap();
    world.run("plugin install ../mate.wasm --yes").exits(0).says("exchange messages");
    world
}

/// A workflow's table for one task. `more` is further lines of TOML.
fn task(id: &str, agent: &str, text: &str, more: &str) -> String {
    let text = Value::from(text);
    format!("[[task]]\nid = \"{id}\"\nagent = \"{agent}\"\ntext = {text}\n{more}\n")
}

fn of_kind(events: &[Value], kind: &str) -> Vec<Value> {
    events.iter().filter(|event| event["event"] == kind).cloned().collect()
}

/// The summary of the last report on each unit.
fn answers(world: &World, iter: &str) -> HashMap<String, String> {
    let events = world.events(iter);
    let dispatches = of_kind(&events, "dispatched");
    let answer = |reported: &Value| {
        let unit = &dispatches[reported["dispatch"].as_u64().unwrap() as usize]["unit"];
        (word(unit), word(&reported["report"]["summary"]))
    };
    of_kind(&events, "reported").iter().map(answer).collect()
}

fn word(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// Runs the binary, which kills itself at its `nth` event. Gives whether it got that far.
fn killed_at(world: &World, words: &str, nth: usize) -> bool {
    let mut command = world.command(words);
    let ran = crate::world::Ran::from(
        command.env("TRIUMVIR_KILL_AFTER_EVENT", nth.to_string()).output().unwrap(),
    );
    ran.code.is_none() || {
        ran.exits(0);
        false
    }
}
