//! What happened in an iteration, for people: its tasks, its dispatches and its timeline.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use super::{RunView, Standing, TestSummary, amounts, transcript::Passage};
use crate::{
    events::{
        Act, BRANCH_REVIEW, Blob, Choice, Denial, Doubt, Event, Record, Remote, Report, Role,
        Rules, TESTER_TASK, Tests,
    },
    state::{How, State},
    text::{self, abbreviated},
};

#[derive(Serialize)]
pub struct Story {
    pub version: u32,
    #[serde(flatten)]
    pub standing: Standing,
    pub tasks: Vec<TaskView>,
    pub dispatches: Vec<DispatchView>,
    pub timeline: Vec<Moment>,
    pub denials: Vec<DenialView>,
    pub team: super::TeamView,
    pub doubts: Vec<Doubt>,
    /// The checks on a clean checkout of the whole branch.
    pub evidence: Vec<RunView>,
}

#[derive(Serialize)]
pub struct TaskView {
    pub id: String,
    pub title: String,
    pub needs: Vec<String>,
    pub status: &'static str,
    /// Its commit, or its last candidate.
    pub commit: Option<String>,
    pub evidence: Vec<RunView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Serialize)]
pub struct DispatchView {
    pub number: usize,
    pub task: String,
    pub agent: String,
    pub role: Role,
    pub model: Option<String>,
    /// Running time of the iteration when it began.
    pub after_seconds: f64,
    pub seconds: f64,
    pub tokens: u64,
    pub dollars: Option<f64>,
    pub report: Option<Report>,
    pub error: Option<String>,
    /// It was work ahead, and the task beneath then changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub thrown_away: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Vec<Passage>>,
}

#[derive(Clone, Serialize)]
pub struct Moment {
    /// The line of the event log.
    pub line: usize,
    pub at: String,
    pub after_seconds: f64,
    pub event: String,
    pub task: Option<String>,
    pub text: String,
    /// Something was refused, rejected or red.
    pub setback: bool,
}

#[derive(Serialize)]
pub struct DenialView {
    pub task: Option<String>,
    #[serde(flatten)]
    pub denial: Denial,
}

/// Is told a log's records in order, and makes the story of them.
#[derive(Default)]
pub struct Teller {
    pub state: State,
    lines: usize,
    pub timeline: Vec<Moment>,
    denials: Vec<DenialView>,
    /// When each dispatch began, and its report.
    dispatches: Vec<(f64, Option<Report>)>,
    /// Denials of changes that the host undid. The event that follows them names their task.
    undone: Vec<(usize, usize)>,
}

impl Teller {
    pub fn hear(&mut self, record: &Record) -> Result<(), String> {
        self.lines += 1;
        if matches!(
            record.event,
            Event::Called { .. }
                | Event::Returned { .. }
                | Event::Shared { .. }
                | Event::Acted { .. }
                | Event::Billed { .. }
        ) {
            return self.state.apply(record);
        }
        // Read as JSON, so that any kind of event finds its task.
        let fields = serde_json::json!(record.event);
        let task = self.task_of(&fields);
        self.state.apply(record)?;
        let after_seconds = amounts::seconds(self.state.millis);
        match &record.event {
            Event::Dispatched { .. } => self.dispatches.push((after_seconds, None)),
            Event::Reported { dispatch, report } => {
                if let Some((_, kept)) = self.dispatches.get_mut(*dispatch as usize) {
                    *kept = Some(report.clone());
                }
            }
            Event::Denied { denial, dispatch } => {
                self.undone.extend(
                    dispatch.is_none().then_some((self.timeline.len(), self.denials.len())),
                );
                self.denials.push(DenialView { task: task.clone(), denial: denial.clone() });
            }
            Event::Staged { .. }
            | Event::Hooked { .. }
            | Event::Tested { .. }
            | Event::Baseline { .. } => {
                for (moment, denial) in self.undone.drain(..) {
                    (self.timeline[moment].task, self.denials[denial].task) =
                        (task.clone(), task.clone());
                }
            }
            _ => {}
        }
        if let Some((text, setback)) = self.describe(&record.event, &fields) {
            let (line, at, event) =
                (self.lines, amounts::moment(record.at), plain(&fields["event"]));
            self.timeline.push(Moment { line, at, after_seconds, event, task, text, setback });
        }
        Ok(())
    }

    /// Hears a record, and gives its moment even if the timeline passes over it.
    pub fn moment(&mut self, record: &Record) -> Result<Moment, String> {
        let (fields, told) = (serde_json::json!(record.event), self.timeline.len());
        let task = self.task_of(&fields);
        self.hear(record)?;
        let text = match &record.event {
            Event::Called { call: Blob::Inline(call), .. } => super::doing(call),
            Event::Acted { act: Act::Used { title, .. }, .. } => title.clone(),
            _ => String::new(),
        };
        let (line, at, event) = (self.lines, amounts::moment(record.at), plain(&fields["event"]));
        let after_seconds = amounts::seconds(self.state.millis);
        let untold = Moment { line, at, after_seconds, event, task, text, setback: false };
        Ok(self.timeline.get(told).cloned().unwrap_or(untold))
    }

    fn task_of(&self, fields: &Value) -> Option<String> {
        if let Some(unit) = fields["unit"].as_str().filter(|_| fields["event"] != "batch_tested") {
            return Some(self.state.units.get(unit).map_or(unit, |unit| unit.task()).into());
        }
        let dispatch =
            fields["dispatch"].as_u64().and_then(|at| self.state.dispatches.get(at as usize));
        let named = fields["task"].as_str().or(fields["stop"]["task"].as_str());
        let only = fields["tasks"][0].as_str().filter(|_| fields["tasks"][1].is_null());
        dispatch.map(|dispatch| dispatch.task.clone()).or(named.or(only).map(Into::into))
    }

    fn describe(&self, event: &Event, fields: &Value) -> Option<(String, bool)> {
        let agent = |number: &u32| {
            self.state.dispatches.get(*number as usize).map_or("", |dispatch| &dispatch.agent.name)
        };
        let tested = |before: &str, check: &String, after: &str, tests: &Tests| {
            let (label, explains) = (Rules::label(check), Rules::explains_itself(check));
            let said = if explains {
                tests.gist.clone()
            } else {
                TestSummary::of(Some(tests)).to_string()
            };
            (
                format!(
                    "{before}{label}{after}: {said}{}{}",
                    if tests.reused { super::REUSED } else { "" },
                    String::from_iter(tests.doubts.iter().map(|it| format!(" ({})", it.kind)))
                ),
                !tests.doubts.is_empty() || (tests.is_red() && !explains),
            )
        };
        let (good, bad) = (|text: String| (text, false), |text: String| (text, true));
        Some(match event {
            Event::Started { base, commit, .. } => good(format!(
                "started from {} at {}",
                base.as_deref().unwrap_or("a commit"),
                abbreviated(commit)
            )),
            Event::Opened { .. } if self.lines > 2 => good("taken up again".into()),
            Event::Planned { work } => {
                good(format!("planned {}", text::count(work.tasks.len(), "task")))
            }
            Event::Remarked { text } => good(text.clone()),
            Event::Adopted { commit } => {
                good(format!("the caller moved the branch to {}", abbreviated(commit)))
            }
            Event::Decided { choice: Choice::Answer(answer), .. } => {
                good(format!("the caller answered: {answer}"))
            }
            Event::Steered { tasks, text, .. } if tasks.len() > 1 => {
                good(format!("the caller steered tasks {}: {text}", text::some(tasks)))
            }
            Event::Steered { text, .. } => good(format!("the caller steered: {text}")),
            Event::Published { publication: it } => {
                good(format!("published as {} at {}", it.branch, abbreviated(&it.commit)))
            }
            Event::Pushed { remote } => good(format!("pushed to {remote}")),
            Event::PullOpened { pull } => good(format!("pull request {}", pull.url)),
            Event::TookIn { theirs, .. } => {
                good(format!("took in what others pushed, up to {}", abbreviated(theirs)))
            }
            Event::Raised { tasks, .. } => {
                good(format!("the pull request gave {}", text::count(tasks.len(), "task")))
            }
            Event::SetUp { status, .. } => {
                (format!("setup exited with status {status}"), *status != 0)
            }
            Event::Baseline { check, tests, .. } => tested("baseline ", check, "", tests),
            Event::Tested { check, tests, .. }
            | Event::BatchTested { check, tests, .. }
            | Event::Retested { check, tests }
                if !tests.is_news() && check != Rules::SUITE =>
            {
                return None;
            }
            Event::Tested { check, tests, .. } => tested("", check, "", tests),
            Event::BatchTested { check, tests, .. } => tested("", check, " of the batch", tests),
            Event::Verified { check, tests } => tested("", check, " on a clean checkout", tests),
            Event::Skipped { unit, stage, why } => good(format!(
                "{}: {why}",
                self.state.units.get(unit)?.review.stages()[*stage].agent
            )),
            Event::Merging { proposal } => good(format!("merging into {}", proposal.base)),
            Event::Retested { check, tests } => tested("", check, " of the merge", tests),
            Event::Referred { agent, matters, .. } => {
                good(format!("{} referred to {agent}", text::count(matters.len(), "finding")))
            }
            Event::BranchReferred => good("the whole branch is referred to the Warden".into()),
            Event::Withdrawn => bad("the merge was refused".into()),
            Event::Paired { pairing } => good(pairing.reasons().collect::<Vec<_>>().join("; ")),
            Event::Assigned { post, assignment, .. } => good(format!("{post}: {assignment}")),
            Event::Remote { news: Remote::Mirrored { .. }, .. } => return None,
            Event::Remote { news, .. } => (news.to_string(), news.is_setback()),
            Event::Dispatched { dispatch, .. } => good(format!("{} begins", agent(dispatch))),
            Event::Denied { denial, .. } => bad(denial.to_string()),
            Event::Waited { millis, reason, .. } => {
                bad(format!("waited {}: {reason}", amounts::duration(*millis as f64 / 1e3)))
            }
            Event::Reported { dispatch, report } => (
                format!("{} says {}: {}", agent(dispatch), report.status, report.in_full()),
                report.status.rejects() || !report.status.is_final(),
            ),
            Event::Failed { dispatch, error, .. } => {
                bad(format!("{} failed: {error}", agent(dispatch)))
            }
            Event::Hooked { status, .. } => {
                (format!("commit hooks exited with status {status}"), *status != 0)
            }
            Event::Refused { brief, .. } => bad(format!("commit refused: {brief}")),
            Event::Committed { commit, findings, .. } => {
                let found: String =
                    findings.iter().map(|finding| format!("\n- {finding}")).collect();
                (format!("candidate {}{found}", abbreviated(&commit.id)), !findings.is_empty())
            }
            Event::Unchanged { .. } => good("changed nothing".into()),
            Event::Rebased { base, conflicts, ahead_of, .. } if conflicts.is_empty() => {
                let of = ahead_of.as_ref().map(|below| format!(", the candidate of task {below}"));
                good(format!("rebased onto {}{}", abbreviated(base), of.unwrap_or_default()))
            }
            Event::Rebased { conflicts, .. } => {
                bad(format!("conflicts in {}", conflicts.join(", ")))
            }
            Event::Joined { files, .. } => {
                good(format!("joined the branch: {}", text::count(files.len(), "file")))
            }
            Event::Begun { ahead_of: Some(below), .. } => {
                good(format!("starts ahead, on the candidate of task {below}"))
            }
            Event::Batched { members } => {
                let units: Vec<_> = members.iter().map(|member| &member.unit).collect();
                good(format!("batch of tasks {}", text::some(&units)))
            }
            Event::Unbatched { units } => {
                bad(format!("the batch of tasks {} is tried in halves", text::some(units)))
            }
            Event::BatchJoined { units, .. } => {
                good(format!("tasks {} joined the branch", text::some(units)))
            }
            Event::Saved { reference, .. } => good(format!("attempt saved at {reference}")),
            Event::Dropped { .. } => bad("attempt given up".into()),
            Event::Ended { stop: None, .. } => good("ended: DONE".into()),
            Event::Ended { stop: Some(stop), .. } => {
                bad(format!("stopped ({}): {}", stop.reason, stop.says))
            }
            Event::Opened { .. }
            | Event::Landing { .. }
            | Event::WrappedUp
            | Event::Kept { .. }
            | Event::SettingUp { .. }
            | Event::Begun { .. }
            | Event::HandedOver { .. }
            | Event::Escalated { .. }
            | Event::Staged { .. } => return None,
            _ => good(outline(fields)),
        })
    }

    pub fn story(self, owned: bool) -> Story {
        let state = &self.state;
        let dispatches = state.dispatches.iter().zip(self.dispatches).enumerate();
        let dispatches =
            dispatches.map(|(number, (dispatch, (after_seconds, report)))| DispatchView {
                number,
                task: dispatch.task.clone(),
                agent: dispatch.agent.name.clone(),
                role: dispatch.agent.role,
                model: dispatch.agent.model.clone(),
                after_seconds,
                seconds: amounts::seconds(dispatch.millis),
                tokens: dispatch.spending.tokens.total(),
                dollars: dispatch.spending.cost(),
                report,
                error: dispatch.error.clone(),
                thrown_away: dispatch.is_thrown_away,
                transcript: None,
            });
        Story {
            version: 1,
            standing: Standing::new(state, owned),
            tasks: task_views(state),
            dispatches: dispatches.collect(),
            timeline: self.timeline,
            denials: self.denials,
            team: super::TeamView::new(state),
            doubts: super::doubts(state),
            evidence: RunView::all(&state.verified),
        }
    }
}

/// The work's tasks, then those that the host has added.
pub(super) fn task_views(state: &State) -> Vec<TaskView> {
    let mut tasks: Vec<_> = state
        .work
        .tasks
        .iter()
        .map(|task| task_view(state, &task.id, &task.title, task.needs.clone()))
        .collect();
    tasks.extend(
        state.docket.unplanned().map(|case| task_view(state, &case.id, &case.title(), Vec::new())),
    );
    for (id, title) in
        [(BRANCH_REVIEW, "Review of the whole branch"), (TESTER_TASK, "End-to-end tests")]
    {
        if state.dispatches.iter().all(|dispatch| dispatch.task != id) {
            continue;
        }
        let needed: HashSet<_> = tasks.iter().flat_map(|task| &task.needs).collect();
        let last =
            tasks.iter().map(|task| &task.id).filter(|id| !needed.contains(id)).cloned().collect();
        tasks.push(task_view(state, id, title, last));
    }
    tasks
}

fn task_view(state: &State, id: &str, title: &str, needs: Vec<String>) -> TaskView {
    let mut units = state
        .units
        .values()
        .map(|unit| (unit, "under_way"))
        .chain(state.dropped.values().map(|unit| (unit, "stopped")));
    let (status, commit) = match state.finished(id) {
        Some(done) if done.how == How::Done => ("done", done.commit.as_ref()),
        Some(done) if done.how == How::Skipped => ("skipped", None),
        Some(_) => ("done_by_caller", None),
        None => match units.find(|(unit, _)| unit.tasks.iter().any(|task| task == id)) {
            Some((unit, status)) => (status, unit.commits.iter().find(|commit| commit.task == id)),
            None => ("waiting", None),
        },
    };
    let commit = commit.map(|commit| commit.id.clone());
    let evidence = RunView::of_task(state, id);
    TaskView { id: id.into(), title: title.into(), needs, status, commit, evidence, diff: None }
}

/// A string without its quotes, and any other value as JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Any event as its kind and its fields.
fn outline(fields: &Value) -> String {
    let shown = fields.as_object().into_iter().flatten().filter(|(name, value)| {
        !value.is_null() && !matches!(name.as_str(), "event" | "unit" | "task" | "dispatch")
    });
    let shown: Vec<_> =
        shown.map(|(name, value)| format!("{name} {}", text::short(&plain(value), 120))).collect();
    let kind = plain(&fields["event"]).replace('_', " ");
    if shown.is_empty() { kind } else { format!("{kind}: {}", shown.join(", ")) }
}

impl Story {
    pub fn keep_task(&mut self, id: &str) {
        self.team.choices.retain(|choice| choice.task == id);
        self.team.failures.retain(|failure| failure.task == id);
        self.tasks.retain(|task| task.id == id);
        self.doubts.retain(|doubt| doubt.task.as_deref() == Some(id));
        self.evidence.clear();
        self.dispatches.retain(|dispatch| dispatch.task == id);
        self.timeline.retain(|moment| moment.task.as_deref() == Some(id));
        self.denials.retain(|denial| denial.task.as_deref() == Some(id));
    }
}

impl DispatchView {
    pub fn outcome(&self) -> String {
        let unreported = if self.error.is_some() { "failed" } else { "unfinished" };
        self.report.as_ref().map_or(unreported.into(), |report| report.status.to_string())
    }

    /// Its model, time and cost.
    pub fn facts(&self) -> String {
        let time = amounts::duration(self.seconds);
        let Some(model) = &self.model else { return format!("no model, {time}") };
        format!(
            "{model}, {time}, {} tokens, cost {}",
            amounts::tokens(self.tokens),
            amounts::dollars(self.dollars)
        )
    }

    /// Its report, or why it has none.
    pub fn last_word(&self) -> Option<String> {
        self.report.as_ref().map(Report::in_full).or_else(|| self.error.clone())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_event_without_words_of_its_own_is_outlined() {
        let fields = serde_json::json!({"event": "sent_on", "unit": "1", "to": "b", "hops": [2], "why": null});
        assert_eq!(super::outline(&fields), "sent on: to b, hops [2]");
    }
}
