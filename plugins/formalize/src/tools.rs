//! The `state` and `prove` tools, and the count of attempts that they share.

use std::cell::{Cell, RefCell};

use serde_json::Value;
use triumvir_sdk::{Host, Report, Status, Tool, session::OwnTool, text::gist};

use crate::{facts, lean::Goal, proved::Theorem};

/// A fact holds 4,096 bytes, with its subject and its predicate.
const FACT_BYTES: usize = 4_000;

const STATE: &str = r#"{"type":"object","required":["statement"],"properties":{
"statement":{"type":"string","description":"A closed proposition, such as ∀ n : Nat, n < 2 ^ n. No `theorem`, name or `:=`."},
"context":{"type":"string","description":"The imports and definitions that it needs, as the start of a Lean file."}}}"#;
const PROVE: &str = r#"{"type":"object","required":["proof"],"properties":{
"proof":{"type":"string","description":"What follows the theorem's `:=`: a term, or `by` and indented tactics."},
"lemmas":{"type":"string","description":"Whole declarations that go between the context and the theorem."}}}"#;

/// The work on one hypothesis.
pub struct Prover<'a, H> {
    host: &'a H,
    id: &'a str,
    proved: &'a [Theorem],
    attempts: u32,
    /// Of the statement until that is fixed, and then of the proof.
    failures: Cell<u32>,
    goal: RefCell<Option<Goal>>,
    outcome: RefCell<Option<Result<String, String>>>,
}

pub struct State<'a, H>(pub &'a Prover<'a, H>);
pub struct Prove<'a, H>(pub &'a Prover<'a, H>);

impl<'a, H: Host> Prover<'a, H> {
    pub fn new(
        host: &'a H,
        id: &'a str,
        fixed: Option<Goal>,
        proved: &'a [Theorem],
        attempts: u32,
    ) -> Self {
        let (failures, outcome) = Default::default();
        Self { host, id, proved, attempts, failures, goal: fixed.into(), outcome }
    }

    /// The proof's file, or why the attempts came to nothing. Absent while they can go on.
    pub fn outcome(&self) -> Option<Result<String, String>> {
        self.outcome.borrow().clone()
    }

    fn attempt(
        &self,
        what: &str,
        act: impl FnOnce() -> Result<String, String>,
    ) -> Result<String, String> {
        if self.outcome.borrow().is_some() {
            return Err("The work on this hypothesis is over.".into());
        }
        act().map_err(|why| {
            self.failures.update(|failures| failures + 1);
            let (attempts, left) = (self.attempts, self.attempts - self.failures.get());
            if left == 0 {
                let last = gist(&why, 200);
                let spent =
                    format!("None of {attempts} attempts at {what} passed. The last: {last}");
                self.outcome.replace(Some(Err(spent)));
            }
            format!("{why}\nAttempts left: {left}.")
        })
    }

    fn fix(&self, arguments: &Value) -> Result<String, String> {
        if self.goal.borrow().is_some() {
            return Err("The statement is fixed, and cannot change. Prove it, or finish.".into());
        }
        // One that an interrupted attempt left is fixed too.
        let earlier = facts::first(self.id, facts::CONTEXT)?.map(|fact| fact.triple.object);
        let goal = Goal {
            name: self.id.into(),
            statement: text(arguments, "statement").into(),
            context: earlier.unwrap_or_else(|| text(arguments, "context").into()),
        };
        if goal.statement.len().max(goal.context.len()) > FACT_BYTES {
            return Err(format!("The statement and the context may have {FACT_BYTES} bytes each."));
        }
        goal.try_statement(self.host)?;
        if !goal.context.is_empty() {
            facts::state(self.id, facts::CONTEXT, &goal.context)?;
        }
        facts::state(self.id, facts::STATEMENT, &goal.statement)?;
        // Another task may have been first.
        let goal = facts::fixed_goal(self.id)?.unwrap_or(goal);
        let said = format!("This is now fixed. Prove it.\n\n{}", goal.file("", "?_"));
        self.goal.replace(Some(goal));
        self.failures.set(0);
        Ok(said)
    }

    fn prove(&self, arguments: &Value) -> Result<String, String> {
        let goal = self.goal.borrow().clone().ok_or("Fix the statement first, with `state`.")?;
        let file = goal.try_proof(
            self.host,
            self.proved,
            text(arguments, "lemmas"),
            text(arguments, "proof"),
        )?;
        self.outcome.replace(Some(Ok(file)));
        Ok("Lean accepts it.".into())
    }
}

fn text<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments[name].as_str().unwrap_or_default().trim()
}

impl<H: Host> OwnTool for State<'_, H> {
    fn describe(&self) -> Tool {
        let description = "Fixes the hypothesis's statement for good, if Lean can read it.".into();
        Tool { name: "state".into(), description, schema: STATE.into() }
    }

    fn call(&self, arguments: &Value) -> Result<String, String> {
        self.0.attempt("a statement", || self.0.fix(arguments))
    }
}

impl<H: Host> OwnTool for Prove<'_, H> {
    fn describe(&self) -> Tool {
        let description =
            "Hands in a proof of the fixed statement, and gives Lean's errors.".into();
        Tool { name: "prove".into(), description, schema: PROVE.into() }
    }

    fn call(&self, arguments: &Value) -> Result<String, String> {
        self.0.attempt("a proof", || self.0.prove(arguments))
    }

    fn conclusion(&self) -> Option<Report> {
        self.0.outcome.borrow().is_some().then(|| Report::new(Status::Done, ""))
    }
}
