//! The iteration's stats, in JSON.

use std::{
    collections::{BTreeMap, HashMap},
    num::NonZeroU64,
};

use serde::Serialize;

use super::{TestSummary, amounts, report::Blocked};
use crate::{
    events::{
        BRANCH_REVIEW, Flaw, Goal, Identity, ProofCheck, Role, Status, Stop, TESTER_TASK,
        TrackRecord, Usage,
    },
    state::{Dispatch, Failure, How, Note, Spending, State},
    team::triage::Registers,
};

#[derive(Serialize)]
struct Stats<'a> {
    version: u32,
    iter: &'a str,
    date: &'a str,
    outcome: super::Outcome,
    mode: &'a str,
    offline: bool,
    sandbox: Option<&'a str>,
    commits: String,
    tasks_completed: usize,
    tasks_total: usize,
    tests: TestSummary,
    blocked: Option<Blocked>,
    seconds: f64,
    total: Totals,
    /// The part of `total` that went on work ahead which had to be given up or done again.
    #[serde(skip_serializing_if = "Option::is_none")]
    thrown_away: Option<Totals>,
    agents: BTreeMap<&'a str, AgentStats<'a>>,
    tasks: Vec<TaskStats<'a>>,
    tester: Option<TaskStats<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch_review: Option<TaskStats<'a>>,
    cases: Vec<TaskStats<'a>>,
    registers: &'a Registers,
    failures: &'a [Failure],
    proofs: Vec<Proof<'a>>,
    /// Later iterations read them here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<Note>,
}

#[derive(Serialize)]
struct AgentStats<'a> {
    #[serde(flatten)]
    identity: &'a Identity,
    #[serde(flatten)]
    totals: Totals,
    record: TrackRecord,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    areas: BTreeMap<&'a str, TrackRecord>,
}

#[derive(Serialize)]
struct TaskStats<'a> {
    id: &'a str,
    title: String,
    status: Progress,
    commit: Option<&'a str>,
    reviews: Vec<Verdict<'a>>,
    rejections: u32,
    log: Vec<Step<'a>>,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Unfinished,
    #[serde(untagged)]
    Finished(How),
}

#[derive(Serialize)]
struct Verdict<'a> {
    agent: &'a str,
    status: Status,
    commit: Option<&'a str>,
}

#[derive(Serialize)]
struct Step<'a> {
    agent: &'a str,
    role: Role,
    model: Option<&'a str>,
    status: Option<Status>,
    error: Option<&'a str>,
    candidate: Option<&'a str>,
    tokens: Usage,
}

#[derive(Serialize)]
struct Proof<'a> {
    #[serde(flatten)]
    goal: &'a Goal,
    task: &'a str,
    commit: &'a str,
    file: Option<&'a str>,
    accepted: bool,
    reason: Option<Flaw>,
    axioms: &'a [String],
    lean: &'a str,
}

#[derive(Serialize)]
struct Totals {
    dispatches: usize,
    steps: u64,
    /// Of coding CLIs.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_calls: Option<NonZeroU64>,
    provider_retries: u32,
    tokens: Usage,
    dollars: Option<f64>,
    seconds: f64,
}

pub fn stats(state: &State, stop: Option<&Stop>) -> String {
    let (mut by_task, mut by_agent) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for dispatch in &state.dispatches {
        by_task.entry(dispatch.task.as_str()).or_default().push(dispatch);
        by_agent.entry(&dispatch.agent.name).or_default().push(dispatch);
    }
    let task = |id, title| task(state, id, title, by_task.get(id).map_or(&[], |all| all));
    let agents = state.settings.agents.iter().map(|(name, identity)| {
        let totals = totals(by_agent.get(name).map_or(&[], |all| all));
        let record = state.staffing.records.get(name).copied().unwrap_or_default();
        (name.as_str(), AgentStats { identity, totals, record, areas: state.staffing.areas(name) })
    });
    let proofs = state.docket.proofs.iter().flat_map(|proofs| {
        proofs.checks.iter().map(|ProofCheck { goal, file, verdict, .. }| Proof {
            goal,
            task: &proofs.task,
            commit: &proofs.commit,
            file: file.as_deref(),
            accepted: verdict.is_accepted(),
            reason: verdict.reason,
            axioms: &verdict.axioms,
            lean: &proofs.lean,
        })
    });
    let thrown_away: Vec<_> = state.dispatches.iter().filter(|it| it.is_thrown_away).collect();
    let stats = Stats {
        version: 1,
        iter: &state.iter,
        date: &state.date,
        outcome: super::outcome(state, stop),
        mode: state.work.source.mode(),
        offline: state.settings.offline,
        sandbox: state.settings.protection.as_ref().map(|protection| protection.backend.as_str()),
        commits: super::commit_range(state),
        tasks_completed: state.completed().count(),
        tasks_total: state.work.tasks.len(),
        tests: TestSummary::of(state.tests.as_ref()),
        blocked: stop.map(|stop| Blocked::new(stop, state)),
        seconds: amounts::seconds(state.millis),
        total: totals(&state.dispatches.iter().collect::<Vec<_>>()),
        thrown_away: (!thrown_away.is_empty()).then(|| totals(&thrown_away)),
        agents: agents.collect(),
        tasks: state.work.tasks.iter().map(|it| task(&it.id, it.title.clone())).collect(),
        tester: by_task.contains_key(TESTER_TASK).then(|| task(TESTER_TASK, "tester".into())),
        branch_review: by_task
            .contains_key(BRANCH_REVIEW)
            .then(|| task(BRANCH_REVIEW, "branch review".into())),
        cases: state.docket.unplanned().map(|case| task(&case.id, case.title())).collect(),
        registers: &state.docket.registers,
        failures: &state.staffing.failures,
        proofs: proofs.collect(),
        notes: Note::accepted(state),
    };
    serde_json::to_string_pretty(&stats).expect("every key is a string") + "\n"
}

fn task<'a>(state: &'a State, id: &'a str, title: String, all: &[&'a Dispatch]) -> TaskStats<'a> {
    let finished = state.finished(id);
    let reviews = finished.into_iter().flat_map(|finished| {
        let commit = finished.reviewed.as_deref();
        finished.verdicts.iter().map(move |(agent, status)| Verdict {
            agent,
            status: *status,
            commit,
        })
    });
    let log = all.iter().map(|dispatch| Step {
        agent: &dispatch.agent.name,
        role: dispatch.agent.role,
        model: dispatch.agent.model.as_deref(),
        status: dispatch.status,
        error: dispatch.error.as_deref(),
        candidate: dispatch.commit.as_deref(),
        tokens: dispatch.spending.tokens,
    });
    TaskStats {
        id,
        title,
        status: finished.map_or(Progress::Unfinished, |finished| Progress::Finished(finished.how)),
        commit: finished.and_then(|finished| Some(finished.commit.as_ref()?.id.as_str())),
        reviews: reviews.collect(),
        rejections: state.rejections.get(id).copied().unwrap_or(0),
        log: log.collect(),
        totals: totals(all),
    }
}

fn totals(dispatches: &[&Dispatch]) -> Totals {
    let mut spending = Spending::default();
    dispatches.iter().for_each(|dispatch| spending += dispatch.spending);
    Totals {
        dispatches: dispatches.len(),
        steps: spending.steps,
        tool_calls: NonZeroU64::new(dispatches.iter().map(|dispatch| dispatch.tool_calls).sum()),
        provider_retries: dispatches.iter().map(|dispatch| dispatch.retries).sum(),
        tokens: spending.tokens,
        dollars: spending.cost(),
        seconds: amounts::seconds(dispatches.iter().map(|dispatch| dispatch.millis).sum()),
    }
}
