//! The research pipeline, and the workflow features that it is made of.

mod files;
mod lean;
mod model;
mod papers;
mod params;
mod pdf;
mod pipeline;
mod reading;
mod services;
mod trust;

use crate::world::World;

const NOTES: &str = "# Notes on caches\n\n## Eviction\n\n\
    Cache eviction by recency fails on a loop that is one item\nlarger than the cache. \
    Every access then misses.\n";

/// A file of the iteration `r`'s report.
#[track_caller]
fn written(world: &World, name: &str) -> String {
    world.git(&format!("show iter/r:research/r/{name}"))
}

/// Where in the log of `r` a task was begun, and where its agent reported.
fn span(world: &World, task: &str) -> (usize, usize) {
    let events = world.events("r");
    let of_task =
        |kind: &str| events.iter().position(|it| it["event"] == kind && it["unit"] == task);
    let dispatch = &events[of_task("dispatched").unwrap()]["dispatch"];
    let reported =
        events.iter().position(|it| it["event"] == "reported" && it["dispatch"] == *dispatch);
    (of_task("begun").unwrap(), reported.unwrap())
}
