//! Tokens, cost, time and retries, added up over iterations.

use std::collections::{HashMap, HashSet};

use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Ranking, amounts};
use crate::state::{Dispatch, Spending, State};

#[derive(Default, Serialize)]
pub struct Totals {
    pub total: Tally,
    /// The part of `total` that went on work ahead which had to be given up or done again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thrown_away: Option<Tally>,
    pub by_iteration: Breakdown,
    pub by_role: Breakdown,
    pub by_model: Breakdown,
    pub by_task: Breakdown,
    pub by_agent: Ranking,
}

/// In the order in which the names were first seen.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Breakdown {
    pub rows: Vec<Row>,
    #[serde(skip)]
    positions: HashMap<Option<String>, usize>,
}

#[derive(Serialize)]
pub struct Row {
    /// Absent for the agents that used no model.
    pub name: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Default)]
pub struct Tally {
    pub dispatches: u64,
    /// Dispatches of an agent on a task that it had had before.
    pub repeats: u64,
    pub provider_retries: u64,
    /// Of coding CLIs.
    pub tool_calls: u64,
    pub spending: Spending,
    pub millis: i64,
}

impl Totals {
    pub fn add(&mut self, name: &str, state: &State) {
        self.by_iteration.row(Some(name.into()));
        self.by_agent.add(state);
        let mut seen = HashSet::new();
        for dispatch in &state.dispatches {
            let repeat = !seen.insert((&dispatch.agent.name, &dispatch.task));
            if dispatch.is_thrown_away {
                self.thrown_away.get_or_insert_default().add(dispatch, repeat);
            }
            for tally in [
                &mut self.total,
                self.by_iteration.row(Some(name.into())),
                self.by_role.row(Some(dispatch.agent.role.to_string())),
                self.by_model.row(dispatch.agent.model.clone()),
                self.by_task.row(Some(format!("{name}/{}", dispatch.task))),
            ] {
                tally.add(dispatch, repeat);
            }
        }
    }
}

impl Breakdown {
    fn row(&mut self, name: Option<String>) -> &mut Tally {
        let position = *self.positions.entry(name.clone()).or_insert(self.rows.len());
        if position == self.rows.len() {
            self.rows.push(Row { name, tally: Tally::default() });
        }
        &mut self.rows[position].tally
    }
}

impl Tally {
    fn add(&mut self, dispatch: &Dispatch, repeat: bool) {
        self.dispatches += 1;
        self.repeats += u64::from(repeat);
        self.provider_retries += u64::from(dispatch.retries);
        self.tool_calls += dispatch.tool_calls;
        self.spending += dispatch.spending;
        self.millis = self.millis.saturating_add(dispatch.millis);
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut facts = json!({
            "dispatches": self.dispatches,
            "repeats": self.repeats,
            "steps": self.spending.steps,
            "provider_retries": self.provider_retries,
            "tokens": self.spending.tokens,
            "dollars": self.spending.cost(),
            "known_dollars": self.spending.dollars,
            "unpriced_steps": self.spending.unpriced_steps,
            "seconds": amounts::seconds(self.millis),
        });
        if self.tool_calls > 0 {
            facts["tool_calls"] = self.tool_calls.into();
        }
        facts.serialize(to)
    }
}
