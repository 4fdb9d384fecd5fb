//! Waiting only for the model: work ahead, reviews side by side, batched joins, and no check twice.

mod ahead;
mod batches;
mod early;
mod properties;
mod reuse;
mod reviews;

use std::{fs, path::PathBuf};

use serde_json::Value;
use triumvir_testkit::{Answer, Request};

use crate::{
    teams::{dispatches, killed_at, most_at_once, of_kind, stumble, word},
    world::{World, assert_has, is_implementer, obedient, wait_for},
};

/// The log of iteration `t`, for a model that holds its answer until something has happened.
#[derive(Clone)]
struct Log(PathBuf);

impl Log {
    fn of(world: &World) -> Self {
        Self(world.log_path("t"))
    }

    /// Waits until `count` events hold all of these pieces of JSON.
    fn wait(&self, count: usize, pieces: &[&str]) {
        let fits = |line: &&str| pieces.iter().all(|piece| line.contains(piece));
        wait_for(&pieces.join(" "), || {
            fs::read_to_string(&self.0).unwrap_or_default().lines().filter(fits).count() >= count
        });
    }
}

fn is_quality(request: &Request) -> bool {
    request.offers("approved") && !request.first_user_text().contains("Mode: whole_branch")
}

fn sees(request: &Request, words: &str) -> bool {
    request.first_user_text().contains(words)
}

/// The task that a request is about.
fn task_of(request: &Request) -> &str {
    let mut lines = request.first_user_text().lines();
    lines.find_map(|line| line.strip_prefix("Task: ")).unwrap_or_default()
}

/// The position of the first such event of a unit.
#[track_caller]
fn first(events: &[Value], kind: &str, unit: &str) -> usize {
    let found = events.iter().position(|event| event["event"] == kind && event["unit"] == unit);
    found.unwrap_or_else(|| panic!("task {unit} has no event `{kind}`"))
}

/// The tasks on the branch, oldest first.
fn landed(world: &World) -> Vec<String> {
    let subjects = world.subjects("main..iter/t");
    subjects.iter().filter_map(|it| Some(it.split_once(": Step ")?.1.into())).collect()
}

/// The runs of the suite that really happened, on candidates and on batches.
fn suite_runs(world: &World) -> Vec<Value> {
    let mut events = world.events("t");
    events.retain(|it| {
        matches!(it["event"].as_str(), Some("tested" | "batch_tested"))
            && it["check"] == "test"
            && it["tests"]["reused"] != true
    });
    events
}
