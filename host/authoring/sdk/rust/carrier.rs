//! Look-ups on the carrier.

use crate::{Carrier, Entry, Error, Host};

impl Carrier {
    /// Whether a capability, such as `write` or `model`, is in force.
    pub fn grants(&self, capability: &str) -> bool {
        self.granted.iter().any(|granted| granted == capability)
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        value_of(&self.settings, name)
    }

    pub fn extra(&self, name: &str) -> Option<&str> {
        value_of(&self.extras, name)
    }

    /// The texts of the documents of one kind, in the carrier's order.
    pub fn texts(&self, host: &impl Host, kind: &str) -> Result<Vec<String>, Error> {
        let documents = self.documents.iter().filter(|document| document.kind == kind);
        documents.map(|document| host.document(&document.name)).collect()
    }

    /// The task's text; the tasks' texts, one after another, when a phase is handled together.
    pub fn task_text(&self, host: &impl Host) -> Result<String, Error> {
        Ok(self.texts(host, "task")?.join("\n\n"))
    }
}

fn value_of<'a>(entries: &'a [Entry], name: &str) -> Option<&'a str> {
    entries.iter().find(|entry| entry.name == name).map(|entry| entry.value.as_str())
}
