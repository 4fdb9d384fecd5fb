//! What an iteration is to do, whether it came from a plan, a workflow or a red test.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Blob, Linter, Obligation, Role};

/// The id under which the tester works, after the last task.
pub const TESTER_TASK: &str = "e2e";
/// The id of the review of the whole branch. No task's id can start like it.
pub const BRANCH_REVIEW: &str = "@branch";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    pub title: String,
    pub source: Source,
    /// In the order of the source.
    pub tasks: Vec<Task>,
    /// The ids of the tasks that the plan already marked as finished.
    pub passed_over: Vec<String>,
    /// What every brief carries.
    pub documents: Vec<Document>,
    /// What is added when an agent asks for more context.
    pub wider: Vec<Document>,
    pub group: Group,
    /// The files that the caller gave a workflow, by parameter.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Inputs>,
    /// Its workflow asks for no test runs and no tester.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untested: bool,
    /// The plan's own commands for checking the work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub validation: Vec<String>,
    /// How to ask the linter again, if the host knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linter: Option<Linter>,
}

impl Work {
    /// Whether both were given the same parameters and the same files.
    pub fn has_same_params(&self, other: &Self) -> bool {
        let params = |work: &Self| {
            let files =
                work.inputs.iter().map(|(name, files)| (name.clone(), files.digest.clone()));
            let mut all: BTreeMap<_, _> = files.collect();
            if let Source::Workflow { params, .. } = &work.source {
                all.extend(params.clone());
            }
            all
        };
        params(self) == params(other)
    }
}

/// A folder's files, as text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inputs {
    pub digest: String,
    pub documents: Vec<Document>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Source {
    Plan {
        /// From the repository's root, or absolute if it lies outside.
        path: String,
        dialect: Dialect,
        /// The caller chose the dialect.
        forced: bool,
        range: Option<String>,
    },
    Workflow {
        path: String,
        /// It came with the binary, and `path` is only its name.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        built_in: bool,
        /// The values of its text parameters.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        params: BTreeMap<String, String>,
    },
    Mini {
        red_test: String,
        cause: String,
        constraint: String,
    },
    /// A linter's report. Each task's context is its findings, as JSON.
    Findings {
        path: String,
    },
    /// Tasks given one at a time, by `dispatch`.
    #[default]
    Single,
}

impl Source {
    /// Whether both name one file.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.path() == other.path()
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Plan { path, .. }
            | Self::Workflow { path, .. }
            | Self::Findings { path }
            | Self::Mini { red_test: path, .. } => Some(path),
            Self::Single => None,
        }
    }

    /// The carrier's `mode`.
    pub fn mode(&self) -> &'static str {
        if matches!(self, Self::Mini { .. }) { "mini" } else { "standard" }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub agent: String,
    pub role: Role,
    pub text: Blob<String>,
    /// The text of its ancestors in the plan.
    pub context: Option<Blob<String>>,
    pub needs: Vec<String>,
    /// 1 is the most urgent, 5 the least.
    pub priority: u8,
    /// How long its author thinks that it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minutes: Option<u32>,
    pub phase: Option<String>,
    /// Meant for a person.
    pub human: bool,
    /// Its steps that are meant for a person. Their boxes stay open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub human_steps: Vec<String>,
    /// Added by `dispatch` or `meta`, and so in no file.
    pub added: bool,
    /// The `meta` task that added it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// Teams share the jobs evenly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// What it will write. If there are none, its text is searched for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The agents that a `meta` task may give work to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delegates: Vec<String>,
    /// What the host checks with Lean once the task is finished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proofs: Vec<Obligation>,
    /// The parameters whose files it gets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// Named values for its agent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub with: BTreeMap<String, String>,
    /// Its workflow asks for no review of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unreviewed: bool,
}

impl Task {
    pub const USUAL_PRIORITY: u8 = 3;

    /// A task that needs no other.
    pub fn new(id: &str, title: &str, agent: &str, role: Role, text: Blob<String>) -> Self {
        Self {
            id: id.into(),
            title: title.into(),
            agent: agent.into(),
            role,
            text,
            context: None,
            needs: Vec::new(),
            priority: Self::USUAL_PRIORITY,
            minutes: None,
            phase: None,
            human: false,
            human_steps: Vec::new(),
            added: false,
            parent: None,
            team: None,
            files: Vec::new(),
            delegates: Vec::new(),
            proofs: Vec::new(),
            inputs: Vec::new(),
            with: BTreeMap::new(),
            unreviewed: false,
        }
    }

    /// What it shares with the tasks that it does well beside.
    pub fn goal(&self) -> Option<&str> {
        self.phase.as_deref().or(self.parent.as_deref())
    }
}

/// Text that a carrier passes by reference.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    pub name: String,
    pub kind: String,
    pub about: String,
    pub text: Blob<String>,
}

impl Document {
    pub fn new(name: &str, kind: &str, about: &str, text: String) -> Self {
        Self::of(name, kind, about, text.into())
    }

    pub fn of(name: &str, kind: &str, about: &str, text: Blob<String>) -> Self {
        Self { name: name.into(), kind: kind.into(), about: about.into(), text }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Superpowers,
    Ralphex,
    Speckit,
    Kiro,
    Openspec,
    Hybrid,
    Conductor,
    Other,
    Steps,
    Phases,
    Checklist,
    Numbered,
    Execplan,
    Bmad,
    Cursor,
    Gsd,
    Taskmaster,
    Prd,
}

/// How much is reviewed at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    #[default]
    Task,
    Phase,
}
