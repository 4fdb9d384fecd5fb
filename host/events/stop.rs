//! Why an iteration ended short of DONE.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The Warden's check failed, and the branch went back.
    ClaimRefuted,
    Budget,
    Interrupted,
    NeedsPerson,
    NeedsGrant,
}

impl Reason {
    /// Nothing went wrong: the run is only waiting.
    pub fn is_pause(self) -> bool {
        matches!(self, Self::Budget | Self::Interrupted | Self::NeedsPerson | Self::NeedsGrant)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub task: Option<String>,
    pub reason: Reason,
    /// The worker's words, or the raw error.
    pub says: String,
    /// One sentence on what to do. Until it is [`addressed`](Self::addressed), only a clause.
    pub next: String,
}

impl Stop {
    pub fn new(reason: Reason, says: impl Into<String>, next: impl Into<String>) -> Self {
        Self { task: None, reason, says: says.into(), next: next.into() }
    }

    /// Completes the advice with the command that continues iteration `iter`.
    pub fn addressed(mut self, iter: &str) -> Self {
        if !self.next.contains("`triumvir ") || !self.next.contains(" ID") {
            self.next = self.next.trim_end_matches(", then resume").to_owned()
                + ", then run `triumvir resume ID`";
        }
        let mut letters = self.next.chars();
        let sentence: String =
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        Self { next: sentence.replace(" ID", &format!(" {iter}")) + ".", ..self }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::new(Reason::Infra, error.to_string(), error.fix().unwrap_or("mend the cause"))
    }
}
