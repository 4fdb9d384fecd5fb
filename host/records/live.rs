//! What is going on in an iteration right now: each task's stage, and each agent's call.

use super::{RunView, story::task_views};
use crate::{
    events::{AcpCall, Act, Call, ExecCall, FileCall, ModelCall, Rules},
    review::Step,
    state::{State, Unit},
    text::short,
};

const WAITING_FOR_A_CLI: &str = "waiting for the CLI";

pub struct Row {
    pub id: String,
    pub title: String,
    pub progress: Progress,
    pub stage: String,
    /// Its commit, or its last candidate.
    pub commit: Option<String>,
    pub checks: Vec<RunView>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    UnderWay,
    Finished,
    Stopped,
}

pub fn rows(state: &State) -> Vec<Row> {
    let row = |task: super::story::TaskView| {
        let unit = state.units.values().find(|unit| unit.tasks.contains(&task.id));
        let progress = match (state.finished(&task.id), unit) {
            (Some(_), _) => Progress::Finished,
            (None, Some(_)) => Progress::UnderWay,
            (None, None) if state.dropped.contains_key(&task.id) => Progress::Stopped,
            (None, None) => Progress::Waiting,
        };
        let stage = unit.map_or_else(|| task.status.replace('_', " "), stage);
        let checks = unit.map_or(task.evidence, |unit| RunView::all(&unit.evidence));
        Row { id: task.id, title: task.title, progress, stage, commit: task.commit, checks }
    };
    task_views(state).into_iter().map(row).collect()
}

fn stage(unit: &Unit) -> String {
    let review = &unit.review;
    let name = match *review.step() {
        Step::Write(_) if review.repair.is_some() => "repair",
        Step::Write(_) => unit.role.name(),
        Step::Commit(_) => "commit",
        Step::Check(at) => review.rules.sequence().nth(at).map_or("checks", |it| Rules::label(it)),
        Step::Review(_) if review.rules.parallel_reviews => "reviews",
        Step::Review(at) => review.stages().get(at).map_or("review", |stage| &stage.agent),
        Step::Join | Step::Done => "accepted",
        Step::Stop(..) => "stopping",
    };
    match (review.rejections, &unit.ahead_of) {
        (0, None) => name.into(),
        (0, Some(_)) => format!("{name}, ahead"),
        (before, _) => format!("{name}, try {}", before + 1),
    }
}

/// What an agent is doing while this call is served.
pub fn doing(call: &Call) -> String {
    match (call.read(), call.read(), call.read()) {
        (Some(ExecCall::Exec { script, .. }), ..) => format!("$ {}", short(&script, 200)),
        (_, Some(FileCall::Read { path } | FileCall::Write { path, .. }), _) => {
            format!("{} {}", call.name(), short(&path, 200))
        }
        (.., Some(ModelCall::Send { .. })) => "waiting for the model".into(),
        _ if call.read::<AcpCall>().is_some() => WAITING_FOR_A_CLI.into(),
        _ => call.name().into(),
    }
}

/// What a coding CLI is doing after this step.
pub fn acting(act: &Act) -> String {
    match act {
        Act::Used { title, .. } => short(title, 200),
        _ => WAITING_FOR_A_CLI.into(),
    }
}
