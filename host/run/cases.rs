//! Hears the docket: each case is a unit, carried like any other while no task is at work.

use std::collections::HashSet;

use crate::{
    checks::{Candidate, baseline, clean::Checkout, proofs},
    error::{Doing, Result},
    events::{
        Event, Finding, Matter, Reason, Resume, Role, Route, Rules, Source, Stage, Stop, Task,
    },
    git::Slot,
    pipeline::{Pipeline, carry},
    session::{Session, Stopping, Worktree},
    state::{Case, How},
    text,
};

/// The severity of what a workflow puts before the Warden or the Judge itself.
const PLANNED: u8 = 85;

/// Makes a case of a task that is for the Warden or the Judge, or that holds findings.
pub fn refer(pipeline: &Pipeline, task: &Task) -> Result<bool> {
    if pipeline.read(|state| state.docket.case(&task.id).is_some()) {
        return Ok(true);
    }
    let own = |kind: &str| {
        let finding = Finding::tamper(PLANNED, None, task.title.clone());
        vec![Matter::from(Finding { kind: kind.into(), ..finding })]
    };
    let (route, matters) = match (&pipeline.work.source, task.role, &task.context) {
        (Source::Single, ..) => return Ok(false),
        (_, Role::Warden, _) => (Route::Warden, own("claim")),
        (_, Role::Judge, _) => (Route::Judge, own("question")),
        (Source::Findings { .. }, _, Some(matters)) => {
            let matters = pipeline.session.recorder.blobs.get(matters)?;
            (Route::Builder, serde_json::from_str(&matters).doing("read a task's findings")?)
        }
        _ => return Ok(false),
    };
    let (task, agent) = (task.id.clone(), task.agent.clone());
    pipeline.session.record(Event::Referred { task, route, agent, matters }).map(|()| true)
}

/// Ends when the docket is clear, or when it needs an agent or a sandbox that is not there.
pub async fn hear(pipeline: &Pipeline) -> Stopping<()> {
    loop {
        if let Some((case, why)) = pipeline.read(|state| state.docket.refuted.clone()) {
            return Err(go_back(pipeline, &case, &why).await?);
        }
        if let Some(task) = pipeline.read(|state| state.docket.unchecked.first().cloned()) {
            if pipeline.session.resources.sandbox.is_none() {
                return Ok(());
            }
            proofs::record(&pipeline.session, &task).await?;
            continue;
        }
        let (case, question) = pipeline.read(|state| {
            let docket = &state.docket;
            (docket.next().cloned(), docket.question().map(String::from))
        });
        let Some(case) = case else { return Ok(()) };
        let (id, task) = (&case.id, Some(case.id.clone()));
        if let Some(question) = question {
            pipeline.session.put_aside(id, true).await?;
            let next = Resume::Answer.between("answer the Judge: ", "");
            return Err(Stop { task, ..Stop::new(Reason::NeedsPerson, question, next) });
        }
        if let Some(failed) = case.refutation.as_ref().filter(|it| it.is_kept) {
            let says = format!(
                "The Warden's check failed and no repair made it pass. The Judge kept the work on the branch. {}",
                failed.why
            );
            let or_add = match () {
                () if case.is_last_check() => ", or add a task",
                () if case.is_planned() => ", or add a task to this one's `needs`",
                () => "",
            };
            let next = Resume::Plain.between(
                &format!("commit a fix on the branch{or_add}, then run "),
                &format!(" to have it checked again; {} overrules the Warden", way_round(&case)),
            );
            return Err(Stop { task, ..Stop::new(Reason::ClaimRefuted, says, next) });
        }
        if !is_ready_for(&pipeline.session, &case, &pipeline.stages) {
            return Ok(());
        }
        hear_case(pipeline, &case).await.map_err(|stop| match (case.route, stop.reason) {
            (Route::Judge, Reason::WorkerBlocked) => {
                let overrule = format!(", or overrule it with `--skip {id}`");
                let next = Resume::Answer.between("answer the Judge with ", &overrule);
                Stop { reason: Reason::Halted, next: next.into(), ..stop }
            }
            (Route::Warden, Reason::WorkerBlocked) if case.is_last_check() => {
                let without = format!("; {} does without its check", way_round(&case));
                Stop {
                    next: Resume::Answer.between("answer the Warden: ", &without).into(),
                    ..stop
                }
            }
            _ => Stop { task, ..stop },
        })?;
    }
}

/// The flag with which the caller passes over a Warden's case.
fn way_round(case: &Case) -> String {
    match case.is_last_check() {
        true => "`--no-require-warden`".into(),
        false => format!("`--skip {}`", case.id),
    }
}

async fn hear_case(pipeline: &Pipeline, case: &Case) -> Stopping<()> {
    let (session, id) = (&pipeline.session, &case.id);
    if pipeline.read(|state| !state.units.contains_key(id)) {
        let (base, mut slot) = (pipeline.read(|state| state.tip.clone()), pipeline.free_slot());
        let mut stages = Vec::new();
        match case.route {
            Route::Builder => {
                stages.clone_from(&pipeline.stages);
                if !baseline::missing(session).is_empty() {
                    baseline::record(session, &mut Worktree::open(session, &slot)?, None).await?;
                }
            }
            Route::Warden => {
                if proofs::are_stale(session, &case.origin.task) {
                    proofs::record(session, &case.origin.task).await?;
                }
                let candidate = pipeline.read(|state| Candidate::whole(state, Rules::SUITE, &base));
                let tests = Checkout::new(session)?.run(Rules::SUITE, &candidate).await?;
                session.record(Event::Verified { check: Rules::SUITE.into(), tests })?;
                // A name that was never used, so the worktree holds only what is committed.
                slot = format!("check-{}", pipeline.read(|state| state.dispatches.len()));
            }
            Route::Judge => {}
        }
        let (unit, tasks, role) = (id.clone(), vec![id.clone()], case.role);
        let (slot, ahead_of) = (Some(slot), None);
        session.record(Event::Begun { unit, tasks, role, stages, base, slot, ahead_of })?;
    }
    let slot = pipeline.read(|state| state.units.get(id)?.slot.clone());
    let mut worktree = slot.as_ref().map(|slot| Worktree::open(session, slot)).transpose()?;
    carry(pipeline, id, worktree.as_mut()).await?;
    if let Some(slot) = slot.filter(|_| case.route == Route::Warden) {
        Slot::remove(&session.slots.join(slot))?;
    }
    Ok(())
}

/// Takes the branch back to the last validated commit. The tasks since then are open again.
async fn go_back(pipeline: &Pipeline, case: &Case, why: &str) -> Result<Stop> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let (tip, commit, units) = pipeline.read(|state| {
        let units: Vec<_> = state.units.keys().cloned().collect();
        (state.tip.clone(), state.docket.registers.validated.clone(), units)
    });
    for unit in &units {
        session.put_aside(unit, true).await?;
    }
    let commits = repo.history().range(&pipeline.read(|state| state.start.clone()), &tip)?;
    let lost = repo.history().range(&commit, &tip)?;
    let reopened = pipeline.read(|state| {
        let recorded = state.recognise(&commits);
        let lost: HashSet<_> =
            lost.iter().filter_map(|it| Some(&recorded.get(&it.id)?.task)).collect();
        let since = (state.finished.iter())
            .skip_while(|done| done.task != case.origin.task && !lost.contains(&done.task));
        // The tasks that `meta` added are part of the work now.
        let is_meta = |id: &str| pipeline.task(id).is_some_and(|task| task.role == Role::Meta);
        let undone = since.filter(|done| done.how == How::Done && !is_meta(&done.task));
        undone.map(|done| done.task.clone()).collect()
    });
    let mut says =
        format!("The Warden's check failed, so the branch is at {}", text::abbreviated(&commit));
    if tip != commit {
        says += &format!(
            " again, and the rejected work is at {}",
            session.save(&case.origin.task, &tip)?
        );
    }
    says += &format!(". {why}");
    session.recorder.remark(&says)?;
    session.recorder.advance(repo, Event::Reverted { commit, reopened })?;
    let next =
        Resume::Plain.between("correct the task, then run ", " to do the undone tasks again");
    let task = Some(case.origin.task.clone());
    Ok(Stop { task, ..Stop::new(Reason::ClaimRefuted, says, next) })
}

pub fn is_ready_for(session: &Session, case: &Case, stages: &[Stage]) -> bool {
    session.is_staffed(&case.agent)
        && (case.route == Route::Judge || session.resources.sandbox.is_some())
        && (case.route != Route::Builder || stages.len() == session.settings.stages.len())
}
