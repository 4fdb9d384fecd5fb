//! Why a dispatch gave no verdict, and why an iteration ended short of DONE.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Trap,
    Timeout,
    NoVerdict,
    /// The host could not serve it, as when its model's provider fails.
    Provider,
    Limit,
    /// The host ended it to start another, which is no failure of the agent's.
    TakenBack,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    ContextExhausted,
    ReviewLoopExhausted,
    WorkerBlocked,
    Infra,
    /// Every task passed, but a clean checkout of the result does not.
    TestsRed,
    /// A mini run's test passes before any fix.
    TestNotRed,
    /// The Judge ruled that the run must not go on.
    Halted,
    /// The Warden's check failed, and no repair made it pass.
    ClaimRefuted,
    /// The work is finished, with doubts, and the run is strict.
    Doubts,
    Budget,
    Interrupted,
    /// By `triumvir stop`.
    Paused,
    NeedsPerson,
    NeedsGrant,
    /// The disk is full, or a command was killed from outside.
    Machine,
}

impl Reason {
    /// Nothing is wrong with the work: the run is only waiting.
    pub fn is_pause(self) -> bool {
        use Reason::*;
        matches!(self, Budget | Interrupted | Paused | NeedsPerson | NeedsGrant | Machine)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub task: Option<String>,
    pub reason: Reason,
    /// The worker's words, or the raw error.
    pub says: String,
    pub next: Box<Advice>,
}

/// What to do about a stop: a command between two pieces of text, or only text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    pub lead: String,
    pub command: Option<Resume>,
    pub rest: String,
}

/// The flags with which to take an iteration up again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resume {
    Plain,
    Answer,
    Done(String),
    Limit { name: String, value: u64 },
    AllowNewDependencies,
    NoStrict,
}

impl Stop {
    pub fn new(reason: Reason, says: impl Into<String>, next: impl Into<Advice>) -> Self {
        Self { task: None, reason, says: says.into(), next: Box::new(next.into()) }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::new(Reason::Infra, error.to_string(), error.fix().unwrap_or("mend the cause"))
    }
}

impl Resume {
    /// The advice to run it, with words before and after.
    pub fn between(self, lead: &str, rest: &str) -> Advice {
        Advice { lead: lead.into(), command: Some(self), rest: rest.into() }
    }

    /// `verb` is what follows `triumvir`, such as `resume lids`.
    pub fn command(&self, verb: &str) -> String {
        match self {
            Self::Plain => format!("triumvir {verb}"),
            Self::Answer => format!("triumvir {verb} --answer TEXT"),
            Self::Done(task) => format!("triumvir {verb} --done {task}"),
            Self::Limit { name, value } => format!("triumvir {verb} --limit {name}={value}"),
            Self::AllowNewDependencies => format!("triumvir {verb} --allow-new-dependencies"),
            Self::NoStrict => format!("triumvir {verb} --no-strict"),
        }
    }
}

impl Advice {
    /// As the fix of an error of the command `verb`.
    pub fn clause(&self, verb: &str) -> String {
        let command = self.command.as_ref().map(|it| format!("`{}`", it.command(verb)));
        format!("{}{}{}", self.lead, command.unwrap_or_default(), self.rest)
    }

    /// As one sentence, which names the command that continues iteration `iter`.
    pub fn sentence(&self, iter: &str) -> String {
        let mut words = self.clause(&format!("resume {iter}"));
        if self.command.is_none() {
            words += &format!(", then run `triumvir resume {iter}`");
        }
        let mut letters = words.chars().chain(['.']);
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
    }
}

impl<T: Into<String>> From<T> for Advice {
    fn from(text: T) -> Self {
        Self { lead: text.into(), command: None, rest: String::new() }
    }
}
