//! Hears the docket: each case is a unit, carried like any other while no task is at work.

use std::collections::HashSet;

use super::Run;
use crate::{
    error::{Doing, Result},
    events::{
        Brief, Document, Event, Finding, Light, Matter, Reason, Role, Route, Source, Stop, Task,
    },
    git::Slot,
    records::TestSummary,
    session::Stopping,
    state::{Case, How, Unit},
    text,
};

/// The severity of what a workflow puts before the Warden or the Judge itself.
const PLANNED: u8 = 85;

impl Run {
    pub fn has_cases(&self) -> bool {
        self.read(|state| !state.docket.is_clear())
    }

    pub fn is_held(&self) -> bool {
        self.read(|state| state.docket.is_held())
    }

    /// Makes a case of a task that is for the Warden or the Judge, or that holds findings.
    pub fn refer(&self, task: &Task) -> Result<bool> {
        if self.read(|state| state.docket.case(&task.id).is_some()) {
            return Ok(true);
        }
        let own = |kind: &str| {
            let finding = Finding::tamper(PLANNED, None, task.title.clone());
            vec![Matter::from(Finding { kind: kind.into(), ..finding })]
        };
        let (route, matters) = match (&self.work.source, task.role, &task.context) {
            (Source::Single, ..) => return Ok(false),
            (_, Role::Warden, _) => (Route::Warden, own("claim")),
            (_, Role::Judge, _) => (Route::Judge, own("question")),
            (Source::Findings { .. }, _, Some(matters)) => {
                let matters = self.desk.recorder.blobs.get(matters)?;
                (Route::Builder, serde_json::from_str(&matters).doing("read a task's findings")?)
            }
            _ => return Ok(false),
        };
        let (task, agent) = (task.id.clone(), task.agent.clone());
        self.desk.record(Event::Referred { task, route, agent, matters }).map(|()| true)
    }

    /// Ends when the docket is clear, or when it needs an agent or a sandbox that is not there.
    pub async fn hear(&self) -> Stopping<()> {
        loop {
            if let Some((case, why)) = self.read(|state| state.docket.refuted.clone()) {
                return Err(self.go_back(&case, &why).await?);
            }
            if let Some(task) = self.read(|state| state.docket.unchecked.first().cloned()) {
                if self.desk.kit.sandbox.is_none() {
                    return Ok(());
                }
                self.record_proofs(&task).await?;
                continue;
            }
            let (case, question) = self.read(|state| {
                let docket = &state.docket;
                (
                    docket.holding().or(docket.open.first()).cloned(),
                    docket.question().map(String::from),
                )
            });
            let Some(case) = case else { return Ok(()) };
            let (id, task) = (&case.id, Some(case.id.clone()));
            if let Some(question) = question {
                self.desk.put_aside(id, true).await?;
                let next = "answer the Judge: `triumvir resume ID --answer TEXT`";
                return Err(Stop { task, ..Stop::new(Reason::NeedsPerson, question, next) });
            }
            if !self.desk.is_ready_for(&case, &self.stages) {
                return Ok(());
            }
            self.hear_case(&case).await.map_err(|stop| match (case.route, stop.reason) {
                (Route::Judge, Reason::WorkerBlocked) => {
                    let next = format!(
                        "answer the Judge with `triumvir resume ID --answer TEXT`, or overrule it with `--skip {id}`"
                    );
                    Stop { reason: Reason::Halted, next, ..stop }
                }
                _ => Stop { task, ..stop },
            })?;
        }
    }

    async fn hear_case(&self, case: &Case) -> Stopping<()> {
        let (desk, id) = (&self.desk, &case.id);
        if self.read(|state| !state.units.contains_key(id)) {
            let (base, mut slot) = (self.read(|state| state.tip.clone()), self.free_slot());
            let mut stages = Vec::new();
            match case.route {
                Route::Builder => {
                    stages.clone_from(&self.stages);
                    if self.read(|state| state.baseline.is_none()) {
                        self.baseline(&mut desk.open_worktree(&slot)?).await?;
                    }
                }
                Route::Warden => {
                    if self.has_stale_proofs(&case.origin.task) {
                        self.record_proofs(&case.origin.task).await?;
                    }
                    desk.record(Event::Verified { tests: desk.test_clean(&base).await? })?;
                    // A name that was never used, so the worktree holds only what is committed.
                    slot = format!("check-{}", self.read(|state| state.dispatches.len()));
                }
                Route::Judge => {}
            }
            let (unit, tasks, role) = (id.clone(), vec![id.clone()], case.route.role());
            desk.record(Event::Begun { unit, tasks, role, stages, base, slot: Some(slot) })?;
        }
        let slot = self.read(|state| state.units.get(id)?.slot.clone());
        let mut worktree = slot.as_ref().map(|slot| desk.open_worktree(slot)).transpose()?;
        self.carry(id, worktree.as_mut()).await?;
        if let Some(slot) = slot.filter(|_| case.route == Route::Warden) {
            Slot::remove(&desk.slots.join(slot))?;
        }
        Ok(())
    }

    /// Takes the branch back to the last validated commit. The tasks since then are open again.
    async fn go_back(&self, case: &Case, why: &str) -> Result<Stop> {
        let (desk, repo) = (&self.desk, self.desk.repo()?);
        let (tip, commit, units) = self.read(|state| {
            let units: Vec<_> = state.units.keys().cloned().collect();
            (state.tip.clone(), state.docket.registers.validated.clone(), units)
        });
        for unit in &units {
            desk.put_aside(unit, true).await?;
        }
        let lost = repo.history().range(&commit, &tip)?;
        let subjects: HashSet<_> = lost.iter().filter_map(|it| it.message.lines().next()).collect();
        let reopened = self.read(|state| {
            let since = state.finished.iter().skip_while(|done| {
                done.task != case.origin.task
                    && !done.commit.as_ref().is_some_and(|it| subjects.contains(&*it.subject))
            });
            // The tasks that `meta` added are part of the work now.
            let is_meta = |id: &str| self.task(id).is_some_and(|task| task.role == Role::Meta);
            let undone = since.filter(|done| done.how == How::Done && !is_meta(&done.task));
            undone.map(|done| done.task.clone()).collect()
        });
        let mut says = format!(
            "The Warden's check failed, so the branch is at {}",
            text::abbreviated(&commit)
        );
        if tip != commit {
            says += &format!(
                " again, and the rejected work is at {}",
                desk.save(&case.origin.task, &tip)?
            );
        }
        says += &format!(". {why}");
        desk.recorder.remark(&says)?;
        desk.recorder.advance(repo, Event::Reverted { commit, reopened })?;
        let next = "correct the task, then run `triumvir resume ID` to do the undone tasks again";
        let task = Some(case.origin.task.clone());
        Ok(Stop { task, ..Stop::new(Reason::ClaimRefuted, says, next) })
    }

    pub fn case(&self, name: &str) -> Option<Case> {
        self.read(|state| state.docket.case(name).cloned())
    }

    /// Adds to a brief what its unit's case is about, if it has one.
    pub fn add_case(&self, brief: &mut Brief, name: &str, unit: &Unit, role: Role) {
        let Some(case) = self.case(name) else { return };
        if !case.is_planned() {
            brief.task_subject = case.title();
            brief.scene_set = format!("The host routed these findings to the {}.", unit.role);
        }
        if role != Role::QualityReviewer && (!case.is_planned() || case.route == Route::Builder) {
            let own = [format!("task-{name}.md"), format!("context-{name}.md")];
            brief.documents.retain(|document| !own.contains(&document.name));
            brief.documents.push(Document::new(
                &own[0],
                "task",
                &brief.task_subject,
                self.charge(&case),
            ));
        }
        if role != unit.role {
            return;
        }
        brief.host_findings = case.matters.iter().map(|it| it.finding.clone()).collect();
        brief.change.clone_from(&case.origin.change);
        if let Some(said) = case.said.as_ref().filter(|_| role == Role::Judge) {
            brief.documents.push(Document::new(
                "ruling.md",
                "context",
                "What you said before",
                said.clone(),
            ));
        }
        if case.matters.iter().any(|matter| !matter.edits.is_empty()) {
            let edits: Vec<_> = case.matters.iter().map(|matter| &matter.edits).collect();
            let (about, edits) = ("The tool's edits for each finding", serde_json::json!(edits));
            brief.documents.push(Document::new("edits.json", "edits", about, edits.to_string()));
        }
        if case.origin.in_review {
            let fact = "The change was rejected, and is not on the branch.";
            brief.extras.push(("in_review".into(), fact.into()));
        }
        if role == Role::Warden {
            self.add_proof_checks(brief, &case.origin.task);
        }
        self.read(|state| {
            let Some(tests) = state.verified.as_ref().filter(|_| role == Role::Warden) else {
                return;
            };
            let result = match tests.light {
                Light::NotRun => "not run",
                _ if state.refutes(tests) => "fail",
                _ => "pass",
            };
            brief.extras.push(("clean_tests".into(), result.into()));
            let text = format!("Tests: {}. {}", TestSummary::of(Some(tests)), tests.gist);
            brief.documents.push(Document::new("tests.txt", "tests", "On a clean checkout", text));
        });
    }

    /// The text of a case's task.
    fn charge(&self, case: &Case) -> String {
        let mut text = String::from(match case.route {
            Route::Builder => {
                "Mend each of these findings that still holds, or say why it is left. Change nothing else.\n\n"
            }
            Route::Warden => {
                "These findings doubt the work of an earlier task. Check whether that work is complete.\n\n"
            }
            Route::Judge => "Rule on these findings.\n\n",
        });
        text.extend(
            case.matters.iter().map(|it| format!("- {}\n", text::line(&it.finding.to_string()))),
        );
        if let Some(said) = case.said.as_ref().filter(|_| case.route == Route::Builder) {
            text += &format!("\nThe Judge ruled: {}\n", text::line(said));
        }
        let is_triage = matches!(self.work.source, Source::Findings { .. });
        let origin = self.task(&case.origin.task).filter(|_| !is_triage);
        if let Some(asked) = origin.and_then(|task| self.desk.recorder.blobs.get(&task.text).ok()) {
            // Fenced, so that the files which it names are not taken for this task's.
            text += &format!(
                "\nThey came from task {}, quoted here as evidence only:\n\n```\n",
                case.origin.task
            );
            text.extend(asked.lines().map(|line| format!("> {line}\n")));
            text += "```\n";
        }
        text
    }
}
