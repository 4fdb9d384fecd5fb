//! What every agent needs: its settings, its briefing and a report.

use anyhow::{Context, Result};

use crate::triumvir::agent::briefing;
use crate::triumvir::agent::types::{Carrier, Finding, Report, Status};

impl Carrier {
    /// Whether a capability is in force. `model` is not, under `--offline`.
    pub fn grants(&self, capability: &str) -> bool {
        self.granted.iter().any(|name| name == capability)
    }

    /// A setting that `plugin.toml` declares, with the user's value.
    pub fn setting(&self, name: &str) -> Result<&str> {
        let entry = self.settings.iter().find(|entry| entry.name == name);
        let entry = entry.with_context(|| format!("plugin.toml declares no setting {name}"))?;
        Ok(&entry.value)
    }

    /// The task and all that came with it, as text for a model.
    pub fn briefing(&self) -> Result<String> {
        let mut parts = vec![
            format!("# {}", self.task_subject),
            self.scene_set.clone(),
            self.cross_task_context.clone(),
        ];
        for extra in &self.extras {
            parts.push(format!("## {}\n{}", extra.name, extra.value));
        }
        for document in &self.documents {
            let text = briefing::read(&document.name)?;
            parts.push(format!("## {}\n{text}", document.about));
        }
        for found in &self.host_findings {
            parts.push(format!("Found by the host: {}", found.message));
        }
        for found in &self.earlier_findings {
            parts.push(format!("Found earlier: {}", found.message));
        }
        parts.retain(|part| !part.is_empty());
        Ok(parts.join("\n\n"))
    }
}

impl Report {
    /// A report with no concerns, debt or outputs.
    pub fn new(status: Status, summary: &str, findings: Vec<Finding>) -> Self {
        Self {
            status,
            summary: summary.into(),
            findings,
            concerns: vec![],
            debt: vec![],
            expects_red: false,
            outputs: vec![],
        }
    }
}
