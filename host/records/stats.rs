//! The iteration's stats, in JSON.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::report::TestSummary;
use crate::{
    events::{Dispatch, Finished, ProofCheck, Spending, State, TESTER_TASK},
    review::Stop,
};

pub fn stats(state: &State, stop: Option<&Stop>) -> String {
    let mut by_task: HashMap<&str, Vec<&Dispatch>> = HashMap::new();
    let mut by_agent: BTreeMap<&str, Vec<&Dispatch>> = BTreeMap::new();
    for dispatch in &state.dispatches {
        by_task.entry(&dispatch.task).or_default().push(dispatch);
        by_agent.entry(&dispatch.agent.name).or_default().push(dispatch);
    }
    let planned = state.work.tasks.iter().map(|task| (task.id.as_str(), task.title.as_str()));
    let tasks =
        planned.map(|(id, title)| task(state, id, title, by_task.get(id).map_or(&[], |all| all)));
    let tester = by_task.get(TESTER_TASK).map(|all| task(state, TESTER_TASK, "tester", all));
    let cases = state.docket.unplanned().map(|case| {
        task(state, &case.id, &case.title(), by_task.get(case.id.as_str()).map_or(&[], |all| all))
    });
    let agents = state.session.agents.iter().map(|(name, identity)| {
        let total = totals(by_agent.get(name.as_str()).map_or(&[], |all| all));
        let record = state.staffing.records.get(name).copied().unwrap_or_default();
        (name.clone(), joined(joined(json!(identity), total), json!({"record": record})))
    });
    let proofs = state.docket.proofs.iter().flat_map(|proofs| {
        proofs.checks.iter().map(|ProofCheck { goal, file, verdict, .. }| {
            let facts = json!({
                "task": proofs.task,
                "commit": proofs.commit,
                "file": file,
                "accepted": verdict.is_accepted(),
                "reason": verdict.reason,
                "axioms": verdict.axioms,
                "lean": proofs.lean,
            });
            joined(json!(goal), facts)
        })
    });
    let stats = json!({
        "version": 1,
        "iter": state.iter,
        "date": state.date,
        "outcome": super::outcome(state, stop),
        "mode": state.work.source.mode(),
        "offline": state.session.offline,
        "sandbox": state.session.protection.as_ref().map(|protection| &protection.backend),
        "commits": super::commit_range(state),
        "tasks_completed": state.completed().count(),
        "tasks_total": state.work.tasks.len(),
        "tests": TestSummary::of(state.tests.as_ref()),
        "blocked": stop,
        "seconds": state.millis as f64 / 1e3,
        "total": totals(&state.dispatches.iter().collect::<Vec<_>>()),
        "agents": agents.collect::<serde_json::Map<_, _>>(),
        "tasks": tasks.collect::<Vec<_>>(),
        "tester": tester,
        "cases": cases.collect::<Vec<_>>(),
        "registers": state.docket.registers,
        "proofs": proofs.collect::<Vec<_>>(),
        "failures": state.staffing.failures,
    });
    format!("{stats:#}\n")
}

fn task(state: &State, id: &str, title: &str, dispatches: &[&Dispatch]) -> Value {
    let finished = state.finished(id);
    let log = dispatches.iter().map(|dispatch| {
        json!({
            "agent": dispatch.agent.name,
            "role": dispatch.agent.role,
            "model": dispatch.agent.model,
            "status": dispatch.status,
            "error": dispatch.error,
            "candidate": dispatch.commit,
            "tokens": dispatch.spending.tokens,
        })
    });
    let facts = json!({
        "id": id,
        "title": title,
        "status": finished.map_or(json!("unfinished"), |finished| json!(finished.how)),
        "commit": finished.and_then(|finished| Some(&finished.commit.as_ref()?.id)),
        "reviews": finished.map(reviews).unwrap_or_default(),
        "rejections": state.rejections.get(id).unwrap_or(&0),
        "log": log.collect::<Vec<_>>(),
    });
    joined(facts, totals(dispatches))
}

fn reviews(finished: &Finished) -> Vec<Value> {
    let verdicts = finished.verdicts.iter();
    verdicts.map(|(agent, status)| json!({"agent": agent, "status": status, "commit": finished.reviewed})).collect()
}

fn totals(dispatches: &[&Dispatch]) -> Value {
    let mut spending = Spending::default();
    dispatches.iter().for_each(|dispatch| spending += dispatch.spending);
    json!({
        "dispatches": dispatches.len(),
        "steps": spending.steps,
        "provider_retries": dispatches.iter().map(|dispatch| dispatch.retries).sum::<u32>(),
        "tokens": spending.tokens,
        "dollars": spending.cost(),
        "seconds": dispatches.iter().map(|dispatch| dispatch.millis).sum::<i64>() as f64 / 1e3,
    })
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
