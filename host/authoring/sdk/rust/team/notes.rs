//! What a model has learned, kept in the knowledge graph. The host briefs later tasks with it.

use serde_json::Value;

use super::Wire;
use crate::{
    Report, Status,
    bindings::triumvir::agent::knowledge::{self, Triple},
    session::finish::{items, text},
    text::gist,
};

const MOST_NOTES: usize = 5;
const PREDICATE: &str = "note";

pub(super) const FIELD: &str = r#",
"learned":{"type":"array","description":"Up to 5 facts that took you effort to find and would save later tasks time. Usually none.","items":{"type":"object","properties":{
"about":{"type":"string","description":"A file's path, or a topic."},"fact":{"type":"string"}},"required":["about","fact"]}}"#;

pub(super) trait Graph {
    fn state(&self, triple: &Triple);
}

impl Graph for Wire {
    /// A full graph is no reason to fail a task.
    fn state(&self, triple: &Triple) {
        _ = knowledge::state(triple);
    }
}

pub(super) fn keep(graph: &dyn Graph, report: &Report, fields: &Value) {
    if !matches!(report.status, Status::Done | Status::DoneWithConcerns) {
        return;
    }
    let note = |item: &Value| {
        let fact = text(if item.is_object() { &item["fact"] } else { item })?;
        let about = text(&item["about"]).unwrap_or_else(|| "the project".into());
        let subject = gist(about.trim_start_matches("./"), 200);
        Some(Triple { subject, predicate: PREDICATE.into(), object: gist(&fact, 400) })
    };
    let learned = items(&fields["learned"]);
    learned.iter().filter_map(note).take(MOST_NOTES).for_each(|note| graph.state(&note));
}
