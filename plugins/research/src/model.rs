//! Puts one job before the model, with tools that are closures.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use triumvir_sdk::{
    Carrier, Host, Report, Status, Tool,
    session::{OwnTool, Session},
    text::gist,
    without_files_or_commands,
};

use crate::count;

/// One statement in a model's own words.
const PROSE_BYTES: usize = 700;
/// An entry of a list says nothing if it is cut shorter.
const SHORTEST_ENTRY: usize = 200;

/// A tool whose arguments are all required strings.
pub struct Action<'a> {
    pub name: &'a str,
    pub about: &'a str,
    /// Each one's name and description.
    pub arguments: &'a [(&'a str, &'a str)],
    /// Gets the values in the order of `arguments`.
    pub act: &'a dyn Fn(&[String]) -> Result<String, String>,
}

impl OwnTool for Action<'_> {
    fn describe(&self) -> Tool {
        let property = |&(name, about): &(&str, &str)| {
            (name.to_owned(), json!({"type": "string", "description": about}))
        };
        let properties: Map<_, _> = self.arguments.iter().map(property).collect();
        let required: Vec<_> = self.arguments.iter().map(|(name, _)| name).collect();
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Tool { name: self.name.into(), description: self.about.into(), schema: schema.to_string() }
    }

    fn call(&self, arguments: &Value) -> Result<String, String> {
        let value = |(name, _): &(&str, &str)| {
            let text = match &arguments[name] {
                // Models send a list of ids as a list, whatever the schema says.
                Value::Array(items) => {
                    items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
                }
                other => other.as_str().unwrap_or_default().trim().into(),
            };
            Some(text)
                .filter(|text| !text.is_empty())
                .ok_or(format!("`{name}` must be a string with text in it."))
        };
        (self.act)(&self.arguments.iter().map(value).collect::<Result<Vec<_>, _>>()?)
    }
}

pub struct Job<'a> {
    pub prompt: &'a str,
    pub assignment: &'a str,
    pub actions: &'a [Action<'a>],
}

impl Job<'_> {
    /// Gives what the model said last. Only what its actions recorded counts.
    pub fn run(&self, host: &impl Host, carrier: &Carrier) -> Result<String, String> {
        let mut carrier = carrier.clone();
        // The sources can be far larger than any context, and the assignment has what matters.
        let kept = ["task", "instructions", "answer", "repair"];
        carrier.documents.retain(|document| kept.contains(&document.kind.as_str()));
        carrier.cross_task_context.clear();
        let tools: Vec<_> = self.actions.iter().map(|action| action as &dyn OwnTool).collect();
        let (prompt, assignment) = (self.prompt, self.assignment);
        let session = Session { prompt, statuses: &[Status::Done, Status::Blocked], assignment };
        match session.run_with(host, &carrier, &tools)? {
            Report { status: Status::Done, summary, .. } => Ok(gist(&summary, 400)),
            Report { summary, .. } => Err(format!("the model said: {}", gist(&summary, 400))),
        }
    }

    /// As [`run`](Self::run), with no files and no commands. The component then imports neither.
    pub fn discuss(&self, host: &impl Host, carrier: &Carrier) -> Result<String, String> {
        let granted = vec!["model".into()];
        self.run(&without_files_or_commands(host), &Carrier { granted, ..carrier.clone() })
    }
}

/// A model's own words, if they are fit for a report that cites only what was retrieved.
pub fn prose(text: &str) -> Result<String, String> {
    let lower = text.to_lowercase();
    let references = ["://", "www.", "doi:", "doi.org", "arxiv:", " et al."];
    let mut words = lower.split(|c: char| !c.is_alphanumeric() && c != '.' && c != '/');
    let has_doi =
        words.any(|word| word.starts_with("10.") && word.find('/').is_some_and(|at| at >= 7));
    if text.len() > PROSE_BYTES {
        Err(format!("Say it in at most {PROSE_BYTES} bytes."))
    } else if has_doi || references.iter().any(|mark| lower.contains(mark)) {
        Err("Name no address, identifier or author: the report adds the references.".into())
    } else {
        Ok(gist(text, PROSE_BYTES))
    }
}

/// The ids in `list`, if each is one of `known`.
pub fn ids<'a>(list: &'a str, known: &[&str]) -> Result<Vec<&'a str>, String> {
    let ids: Vec<_> =
        list.split([' ', ',', ';', '[', ']', '"']).filter(|id| !id.is_empty()).collect();
    match ids.iter().find(|id| !known.contains(id)) {
        None if !ids.is_empty() => Ok(ids),
        _ => Err(format!("Give one or more of these ids, and no other: {}.", known.join(" "))),
    }
}

/// As many `entries` as fit in `bytes`, each given with its source. Every source has its first in
/// before any has its second. Also says of how many sources there was no room for any.
pub fn share(entries: &[(&str, String)], bytes: usize) -> (String, usize) {
    let mut seen = BTreeMap::<_, usize>::new();
    let mut ranked = Vec::new();
    for (at, (source, _)) in entries.iter().enumerate() {
        let earlier = seen.entry(source).or_default();
        ranked.push((*earlier, at));
        *earlier += 1;
    }
    ranked.sort_unstable();
    let each = (bytes / seen.len().max(1)).max(SHORTEST_ENTRY);
    let (mut used, mut chosen) = (0, BTreeMap::new());
    for (_, at) in ranked {
        let entry = &entries[at].1;
        let entry = if entry.len() > each { gist(entry, each - 4) + "\n" } else { entry.clone() };
        used += entry.len();
        if used > bytes {
            break;
        }
        chosen.insert(at, entry);
    }
    let unshown = seen.len().saturating_sub(chosen.len());
    (chosen.into_values().collect(), unshown)
}

/// What a reader is told of the sources that [`share`] has left out.
pub fn no_room_for(sources: usize) -> Option<String> {
    (sources > 0)
        .then(|| format!("The model had no room for the last {}.", count(sources, "source")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_source_is_shown_before_any_is_shown_twice() {
        let entry = |(source, name): (_, &str)| (source, name.repeat(200));
        let entries = [("S1", "a"), ("S1", "b"), ("S2", "c"), ("S2", "d"), ("S3", "e")].map(entry);
        for (bytes, expected) in [(1_000, ("abcde", 0)), (800, ("abce", 0)), (400, ("ac", 1))] {
            let (list, unshown) = share(&entries, bytes);
            assert_eq!((&*list.chars().step_by(200).collect::<String>(), unshown), expected);
        }
    }

    #[test]
    fn a_model_cannot_bring_references_of_its_own() {
        for text in ["See https://a.example.", "As Doe et al. show", "In (10.1000/x)", "arXiv:1.2"]
        {
            assert!(prose(text).is_err(), "{text}");
        }
        assert_eq!(prose("It does\n10.5/s").unwrap(), "It does 10.5/s");
        assert_eq!(ids("C1, C2", &["C1", "C2"]).unwrap(), ["C1", "C2"]);
        assert!(ids("C1 C3", &["C1"]).is_err() && ids(",", &["C1"]).is_err());
    }
}
