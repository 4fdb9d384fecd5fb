//! Teams: workflows, parallel plans, assignment, what agents share, and tasks that they add.

mod assignment;
pub mod company;
mod escalation;
mod machine;
mod meta;
mod notes;
mod parallel;
mod properties;
mod sharing;
mod workflows;

use std::{collections::HashMap, fs};

use serde_json::Value;
use wasm_encoder::{ComponentSection, CustomSection};

use crate::world::{Ran, World, assert_has};

/// The probe, built with its steps for teams.
const TEAMMATE: &[u8] = include_bytes!("../fixtures/teammate.wasm");

pub const PROBE: &[u8] = include_bytes!("../fixtures/probe.wasm");
pub const PROBE_ASKS: &str = "[capabilities]\nread = ['**']\nwrite = ['**']\nhistory = true\n\
    exec = true\nmodel = true\nhttp = ['hand.invalid']";

pub fn install(world: &World, name: &str, component: &[u8], asks: &str) -> Ran {
    let manifest =
        format!("name = '{name}'\nversion = '1.0.0'\nsettings.script.default = ''\n{asks}");
    let mut bytes = component.to_vec();
    CustomSection { name: "triumvir-manifest".into(), data: manifest.as_bytes().into() }
        .append_to_component(&mut bytes);
    fs::write(world.outside().join("plugin.wasm"), bytes).unwrap();
    world.run("plugin install ../plugin.wasm --yes").exits(0)
}

/// A world with the teammate installed as `mate`, whose first role is `worker`.
pub fn with_mate() -> World {
    let world = World::new();
    let asks = "roles = ['worker', 'meta']\n\
        capabilities = { model = true, broker = true, knowledge = true, scheduler = true }";
    install(&world, "mate", TEAMMATE, asks).says("exchange messages").says("add tasks");
    world
}

/// A world with the probe installed as `hand`. It must name a host, which it never calls.
fn with_hand() -> World {
    let world = World::new();
    let asks = format!("roles = ['implementer', 'spec-reviewer']\n{PROBE_ASKS}");
    install(&world, "hand", PROBE, &asks);
    world
}

/// The table of an agent that competes for a role, and runs `script` in place of its task.
fn rival(name: &str, plugin: &str, role: &str, script: &str) -> String {
    let script = Value::from(script);
    format!("[agents.{name}]\nplugin = '{plugin}'\nrole = '{role}'\nsettings.script = {script}\n")
}

/// Each dispatch, as `unit:agent`.
pub fn dispatches(world: &World, iter: &str) -> Vec<String> {
    let all = of_kind(&world.events(iter), "dispatched");
    all.iter().map(|it| format!("{}:{}", word(&it["unit"]), word(&it["agent"]["name"]))).collect()
}

/// The most dispatches of agents whose names begin so that the log shows open at once.
pub fn most_at_once(events: &[Value], agent: &str) -> usize {
    let (mut open, mut most) = (Vec::new(), 0);
    for event in events {
        match event["event"].as_str().unwrap() {
            "dispatched" if word(&event["agent"]["name"]).starts_with(agent) => {
                open.push(&event["dispatch"]);
            }
            "reported" | "failed" => open.retain(|number| **number != event["dispatch"]),
            _ => {}
        }
        most = most.max(open.len());
    }
    most
}

/// Runs a command to its end, killed each time it has logged about `stride` more events.
pub fn stumble(world: &World, words: &str, stride: usize) {
    let (mut nth, mut logged) = (stride, 0);
    while killed_at(world, words, nth) {
        // These are written in every session, and so are no progress.
        let is_new =
            |event: &&Value| !matches!(event["event"].as_str(), Some("opened" | "kept" | "saved"));
        let now = world.events("t").iter().filter(is_new).count();
        (nth, logged) = (if now > logged { stride } else { nth + 1 }, now);
    }
}

/// A workflow's table for one task. `more` is further lines of TOML.
pub fn task(id: &str, agent: &str, text: &str, more: &str) -> String {
    let text = Value::from(text);
    format!("[[task]]\nid = \"{id}\"\nagent = \"{agent}\"\ntext = {text}\n{more}\n")
}

pub fn of_kind(events: &[Value], kind: &str) -> Vec<Value> {
    events.iter().filter(|event| event["event"] == kind).cloned().collect()
}

/// The summary of the last report on each unit.
pub fn answers(world: &World, iter: &str) -> HashMap<String, String> {
    let events = world.events(iter);
    let dispatches = of_kind(&events, "dispatched");
    let answer = |reported: &Value| {
        let unit = &dispatches[reported["dispatch"].as_u64().unwrap() as usize]["unit"];
        (word(unit), word(&reported["report"]["summary"]))
    };
    of_kind(&events, "reported").iter().map(answer).collect()
}

pub fn word(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// Runs the binary, which kills itself at its `nth` event. Gives whether it got that far.
pub fn killed_at(world: &World, words: &str, nth: usize) -> bool {
    let mut command = world.command(words);
    let ran =
        Ran::from(command.env("TRIUMVIR_KILL_AFTER_EVENT", nth.to_string()).output().unwrap());
    ran.code.is_none() || {
        ran.exits(0);
        false
    }
}
