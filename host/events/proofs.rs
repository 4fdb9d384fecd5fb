//! What a proof must prove, and what the host's check of it found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Blob;

/// All that gives a theorem its meaning. None of it comes from the proof's file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Goal {
    pub theorem: String,
    pub statement: String,
    /// The imports and definitions that the statement uses.
    pub context: String,
}

/// A proof that a workflow asks of a task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Obligation {
    pub file: String,
    pub goal: Goal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    Statement,
    Compile,
    Exit,
    Limit,
    Kernel,
    Missing,
    DifferentStatement,
    Sorry,
    Axiom,
    NoAnswer,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    /// Absent if the proof is accepted.
    pub reason: Option<Flaw>,
    /// The proof's own code may have printed this.
    pub detail: String,
    /// Known only if the check got that far.
    pub axioms: Vec<String>,
}

/// The host's check of every proof that a task owes or claims.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Proofs {
    pub task: String,
    /// Where the files were read.
    pub commit: String,
    /// Lean's version.
    pub lean: String,
    pub checks: Vec<ProofCheck>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProofCheck {
    pub goal: Goal,
    /// Absent if the proof came in the task's report.
    pub file: Option<String>,
    pub source: Blob<String>,
    pub verdict: Verdict,
    /// Absent if the file was checked alone, with Lean's own libraries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
}

/// What a check used beside the proof's file, as far as it got.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Basis {
    /// The Lake project's folder.
    pub project: Option<String>,
    /// The files that the proof imports, at any depth. Each was compiled from its source.
    pub imports: Vec<String>,
    /// Those that the statement imports, which are trusted to give it its meaning.
    pub trusted: Vec<String>,
    /// The packages whose compiled modules were used as Lake left them.
    pub packages: Vec<String>,
    /// Why the project's settings were not used.
    pub note: Option<String>,
}
