//! What joins a session to the other tasks of its run: mail, and notes for later tasks.

mod mail;
mod notes;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::{Carrier, Report, ToolCall, session::OwnTool};
use mail::Mail;
use notes::Graph;

/// The default is a session on its own. A component imports only the interfaces that it adds.
#[derive(Default)]
pub struct Team<'a> {
    mail: Option<Mail<'a>>,
    graph: Option<&'a dyn Graph>,
}

/// The real host's broker and knowledge graph.
struct Wire;

impl Team<'_> {
    /// Hears of the other tasks, can ask and answer them, and leaves a low budget to the urgent.
    pub fn with_mail(self, carrier: &Carrier) -> Self {
        let is_granted = carrier.grants("broker") && carrier.grants("model");
        Self { mail: is_granted.then(|| Mail::open(&Wire)), ..self }
    }

    /// Keeps what the model says that it has learned.
    pub fn with_notes(self, carrier: &Carrier) -> Self {
        let is_kept = carrier.grants("knowledge") && carrier.grants("write");
        Self { graph: is_kept.then_some(&Wire), ..self }
    }

    pub(crate) fn tools(&self) -> Vec<Box<dyn OwnTool + '_>> {
        self.mail.iter().flat_map(Mail::tools).collect()
    }

    /// More properties for the schema of `finish`, each after a comma.
    pub(crate) fn finish_fields(&self) -> &'static str {
        self.graph.map_or("", |_| notes::FIELD)
    }

    /// What goes before the model with its next turn. It may wait for more urgent tasks first.
    pub(crate) fn news(&self, is_opening: bool) -> Option<String> {
        self.mail.as_ref()?.news(is_opening)
    }

    pub(crate) fn saw(&self, calls: &[ToolCall]) {
        self.mail.iter().for_each(|mail| mail.saw(calls));
    }

    /// `fields` are the arguments of the model's `finish`.
    pub(crate) fn leave(&self, report: &Report, fields: &Value) {
        self.graph.iter().for_each(|graph| notes::keep(*graph, report, fields));
        self.mail.iter().for_each(|mail| mail.close(report));
    }
}
