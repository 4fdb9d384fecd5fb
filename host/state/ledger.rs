//! What each dispatch did and what it cost.

use std::ops::AddAssign;

use serde::Serialize;

use crate::events::{Bill, Cause, Identity, Status, Usage};

#[derive(Debug, Clone)]
pub struct Dispatch {
    pub unit: String,
    pub task: String,
    pub agent: Identity,
    /// The candidate, if this was a review.
    pub commit: Option<String>,
    /// Its stage, if it reviewed beside the first.
    pub beside: Option<usize>,
    /// It was work ahead that had to be given up or done again.
    pub is_thrown_away: bool,
    pub started: i64,
    /// The iteration's running time when it started.
    pub(super) began: i64,
    /// Running time up to its latest event, without the gaps between sessions.
    pub millis: i64,
    /// Absent while it runs, and if it failed.
    pub status: Option<Status>,
    pub cause: Option<Cause>,
    pub error: Option<String>,
    pub calls: u32,
    /// Those that its coding CLI reported.
    pub tool_calls: u64,
    pub spending: Spending,
    /// Requests that were sent again, after an error or a rate limit.
    pub retries: u32,
    /// The tokens that its model's server read, when it last dropped part of a prompt.
    pub truncated_to: Option<u64>,
}

impl Dispatch {
    /// `now` is the iteration's running time.
    pub(super) fn catch_up(&mut self, now: i64) {
        self.millis = now.saturating_sub(self.began);
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct Spending {
    /// Model calls.
    pub steps: u64,
    pub tokens: Usage,
    /// For the calls whose price is known.
    pub dollars: f64,
    pub unpriced_steps: u64,
}

impl Spending {
    /// Of the calls whose price is known.
    pub fn microdollars(&self) -> u64 {
        (self.dollars * 1e6).round() as u64
    }

    /// The whole cost, if it is known.
    pub fn cost(&self) -> Option<f64> {
        (self.unpriced_steps == 0).then_some(self.dollars)
    }
}

impl From<Bill> for Spending {
    fn from(bill: Bill) -> Self {
        Self {
            steps: 1,
            tokens: bill.usage,
            dollars: bill.dollars.unwrap_or(0.0),
            unpriced_steps: bill.dollars.is_none().into(),
        }
    }
}

impl AddAssign for Spending {
    fn add_assign(&mut self, other: Self) {
        self.steps += other.steps;
        self.tokens += other.tokens;
        self.dollars += other.dollars;
        self.unpriced_steps += other.unpriced_steps;
    }
}
