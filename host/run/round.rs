//! The rounds of an iteration: what comes before the tasks of each, and after them.

use std::{sync::Arc, time::Duration};

use super::{cases::hear, late_agents::enrol_for_cases, schedule::Scheduler, steering::listen};
use crate::{
    checks::{baseline, clean},
    config::{CommitType, seconds},
    context::{Environment, HostContext, Options, remove_worktrees},
    error::{Doing, Result},
    events::{BRANCH_REVIEW, Event, Reason, Resume, Role, Rules, Source, Stage, Stop, TESTER_TASK},
    executors::Executor,
    pipeline::{Pipeline, carry},
    preflight,
    records::{self, Summary},
    session::{Session, Stopping, Worktree},
    state::State,
    store::Store,
    text,
};

/// Runs round after round: one ends when there are cases to hear, and the next begins with them.
pub async fn run_rounds(
    host: &HostContext,
    mut session: Session,
    executor: Arc<dyn Executor>,
    mut stages: Vec<Stage>,
    options: &Options,
) -> Result<Summary> {
    loop {
        let enrolled = enrol_for_cases(host, &mut session, &mut stages, options);
        let pipeline = Pipeline::new(session, Arc::clone(&executor), stages.clone());
        if let Err(error) = enrolled {
            return conclude(&pipeline, Some(error.into())).await;
        }
        // As a task, the scheduler shares a thread with the units that it wakes.
        let (own, env, given) = (Arc::clone(&pipeline), host.env.clone(), options.clone());
        let round = tokio::spawn(async move { complete(&own, &env, &given).await });
        if let Some(summary) = round.await.doing("finish the iteration")?? {
            return Ok(summary);
        }
        session =
            Arc::into_inner(pipeline).ok_or("it is in use").doing("begin a new round")?.session;
    }
}

/// Works until everything is done or something stops it, and writes the records.
/// Gives nothing if there are cases to hear first.
async fn complete(
    pipeline: &Arc<Pipeline>,
    env: &Environment,
    options: &Options,
) -> Result<Option<Summary>> {
    let limit = pipeline.session.limits().seconds;
    let used = Duration::from_millis(pipeline.read(|state| state.millis.unsigned_abs()));
    let value = limit.max(used.as_secs()).saturating_mul(2);
    let out_of_time = Stop::new(
        Reason::Budget,
        format!("The iteration has run for its limits.seconds = {limit}."),
        Resume::Limit { name: "seconds".into(), value }.between("raise it: ", ""),
    );
    let interrupted = Stop::new(
        Reason::Interrupted,
        "A signal ended the run.",
        Resume::Plain.between("run ", ""),
    );
    let mut scheduler = Scheduler::default();
    let ended = tokio::select! {
        biased;
        () = env.interrupt.cancelled() => Err(interrupted),
        asked = listen(&pipeline.session) => Err(asked.unwrap_or_else(Stop::from)),
        () = tokio::time::sleep(seconds(limit).saturating_sub(used)) => Err(out_of_time),
        ended = work_through(pipeline, &mut scheduler, env, options) => ended,
    };
    scheduler.running.shutdown().await;
    drop(scheduler);
    pipeline.session.wait_until_idle().await?;
    if ended.is_ok() && pipeline.has_cases() {
        return Ok(None);
    }
    conclude(pipeline, ended.err()).await.map(Some)
}

async fn work_through(
    pipeline: &Arc<Pipeline>,
    scheduler: &mut Scheduler,
    env: &Environment,
    options: &Options,
) -> Stopping<()> {
    hear(pipeline).await?;
    if pipeline.has_cases() {
        return Ok(());
    }
    let delegates = pipeline.work.tasks.iter().flat_map(|task| &task.delegates);
    let delegates =
        delegates.flat_map(|post| pipeline.session.staff(post)).map(|it| it.identity.role);
    let mut roles = pipeline.work.tasks.iter().map(|task| task.role).chain(delegates);
    let writes = roles.any(|role| role.may_write());
    let is_unspent = pipeline.read(|state| state.dispatches.is_empty());
    if writes && (is_unspent || !baseline::missing(&pipeline.session).is_empty()) {
        let mut worktree = Worktree::open(&pipeline.session, &pipeline.free_slot())?;
        preflight::prove(&pipeline.session, &mut worktree, options.no_preflight).await?;
        scheduler.idle.insert(worktree.name.clone(), worktree);
    }
    let (id, repo) = (&pipeline.session.id, pipeline.session.repo()?);
    (env.on_ready)(id, &Store::new(repo.common_dir()).folder(id));
    scheduler.run(pipeline).await?;

    if let Some(reviewer) = pipeline.quality_reviewer()
        && !pipeline.has_cases()
        && pipeline.read(wants_branch_review)
    {
        let mut worktree = scheduler.begin(pipeline, &[BRANCH_REVIEW], reviewer, None)?;
        carry(pipeline, BRANCH_REVIEW, worktree.as_mut()).await?;
        scheduler.idle.extend(worktree.map(|worktree| (worktree.name.clone(), worktree)));
    }
    let changed = pipeline.read(|state| state.head != state.start);
    // Again, if it went to another tester.
    while changed
        && !pipeline.has_cases()
        && pipeline.read(|state| state.finished(TESTER_TASK).is_none())
        && pipeline.session.is_staffed(Role::Tester.name())
        && pipeline.work.source != Source::Single
    {
        let mut worktree = scheduler.begin(pipeline, &[TESTER_TASK], Role::Tester.name(), None)?;
        carry(pipeline, TESTER_TASK, worktree.as_mut()).await?;
    }
    if pipeline.has_cases() {
        return Ok(());
    }
    if pipeline.session.settings.require_warden && pipeline.read(State::lacks_wardens_pass) {
        return Ok(pipeline.session.record(Event::BranchReferred)?);
    }
    if changed {
        verify(&pipeline.session).await?;
    }
    let doubts =
        if pipeline.session.settings.strict { pipeline.read(records::doubts) } else { Vec::new() };
    if doubts.is_empty() {
        return Ok(());
    }
    let says = format!(
        "Every task is finished, but the run is strict and has {}.",
        text::count(doubts.len(), "doubt")
    );
    Err(Stop::new(
        Reason::Doubts,
        says,
        Resume::NoStrict.between("look at each, and accept them with ", ""),
    ))
}

/// Whether several tasks of a plan or a workflow were reviewed, and nobody has seen them together.
fn wants_branch_review(state: &State) -> bool {
    let reviewed: Vec<_> =
        state.completed().filter(|it| it.commit.is_some() && !it.verdicts.is_empty()).collect();
    let since = || state.finished.iter().rev().take_while(|done| done.task != BRANCH_REVIEW);
    matches!(state.work.source, Source::Plan { .. } | Source::Workflow { .. })
        && matches!(reviewed[..], [_, .., last] if since().any(|done| done.task == last.task))
}

/// Nothing is DONE on the strength of a worktree that agents have worked in.
async fn verify(session: &Session) -> Stopping<()> {
    let (tip, mut checkout) =
        (session.recorder.read(|state| state.tip.clone()), clean::Checkout::new(session)?);
    let Some((check, run)) = clean::verify(session, &mut checkout.worktree, &tip, false).await?.red
    else {
        return Ok(());
    };
    let fails = Rules::fails(&check);
    Err(Stop::new(
        Reason::TestsRed,
        format!(
            "The {fails} on a clean checkout of the branch, which has no ignored files. {}",
            run.gist
        ),
        "commit a fix on the branch or add a task to the plan",
    ))
}

async fn conclude(pipeline: &Pipeline, mut stop: Option<Stop>) -> Result<Summary> {
    let session = &pipeline.session;
    let units: Vec<_> = pipeline.read(|state| state.units.keys().cloned().collect());
    if let Some(stop) = &mut stop
        && matches!(stop.reason, Reason::Interrupted | Reason::Paused | Reason::Budget)
        && stop.task.is_none()
    {
        stop.task = pipeline.read(|state| {
            Some(state.units.values().min_by_key(|unit| unit.ahead_of.is_some())?.task().into())
        });
    }
    for unit in &units {
        // The worktree still has the work, so a failure here loses nothing yet.
        if let Err(error) = session.put_aside(unit, false).await {
            let remark = format!("The work on task {unit} is only in its worktree: {error}");
            session.recorder.remark(remark)?;
        }
    }
    for warning in pipeline.read(records::failing_agents) {
        session.recorder.remark(warning)?;
    }
    let mut stop = session.recorder.secrets.scrub(stop)?;
    let journalled = commit_records(pipeline, stop.as_ref()).await;
    if let Err(error) = &journalled {
        let remark = format!("The journal could not be committed at one stop: {error}");
        session.recorder.remark(remark)?;
        stop.get_or_insert_with(|| error.clone().into());
    }
    session.record(Event::Ended { stop: stop.clone(), journalled: journalled.is_ok() })?;
    session.recorder.sync()?;
    if stop.is_none() {
        // Worktrees of a finished iteration hold nothing that the branch lacks.
        _ = remove_worktrees(&session.slots);
        session.repo()?.held(&session.id.held_refs()).release_commits()?;
    }
    Ok(pipeline.read(|state| Summary::new(state, stop.as_ref())))
}

async fn commit_records(pipeline: &Pipeline, stop: Option<&Stop>) -> Result<()> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let file = |path, text: String| {
        (path, Some(session.recorder.secrets.redact(&text).as_bytes().to_vec()))
    };
    let (tip, files) = pipeline.read(|state| {
        let journal = file(records::journal_path(state), records::journal(state, stop));
        let stats = file(records::stats_path(state), records::stats(state, stop));
        (state.tip.clone(), [journal, stats])
    });
    let tree = repo.trees().edit(&tip, &files)?;
    let subject = session.subject(None, CommitType::Chore, "journal and stats");
    let commit = repo.commit(&tree, &tip, &subject).await?;
    session.recorder.advance(repo, Event::Kept { commit })
}
