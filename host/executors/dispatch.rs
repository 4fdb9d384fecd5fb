//! One dispatch: a fresh guest, with each of its calls logged before and after it is served.
//!
//! A dispatch that a session left open starts again from the top. It gets its recorded answers,
//! which repeats no effect, and is served live from where they end.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::Instant;
use tracing::Instrument;

use crate::{
    agents::LoadedAgent,
    capabilities::{Caller, Effect, Handlers, Place, in_full},
    checks::places,
    config::{bytes, seconds},
    error::Result,
    events::{
        Answer, Blob, Brief, Call, Carrier, Cause, Document, Event, Fault, Grant, Reason, Report,
        Resume, Role, Stop,
    },
    runtime::{Failure, Guest, Turn},
    session::{Recorder, Session, Stopping, notes_for},
    store::Kept,
    text,
};

/// A document this short stays in its carrier, and is searched for keys with the rest of that.
const SHORT_BYTES: u64 = 2048;

/// A dispatch that has its number, and may have a past.
pub struct Started {
    pub number: u32,
    pub carrier: Carrier,
    pub recorded: VecDeque<(Blob<Call>, Option<Blob<Answer>>)>,
}

enum End {
    Report(Report),
    Failure(Failure),
    /// The guest did not repeat its recorded calls.
    Diverged,
}

/// The event that begins a unit of one dispatch, outside any review loop.
pub fn lone_unit(unit: &str, base: String) -> Event {
    let (tasks, role, stages) = (vec![unit.into()], Role::Worker, Vec::new());
    Event::Begun { unit: unit.into(), tasks, role, stages, base, slot: None, ahead_of: None }
}

/// Records a new dispatch. `tree` is what its worktree holds, and `beside` is as in the event.
pub fn start(
    session: &Session,
    unit: &str,
    agent: &LoadedAgent,
    attempt: u32,
    mut brief: Brief,
    tree: Option<String>,
    beside: Option<usize>,
) -> Result<Started> {
    // What the plugin may not read in the worktree, it does not get in its brief either.
    brief
        .documents
        .retain(|document| document.kind != "standing" || agent.scope.may_read(&document.name));
    if let Some(text) = &agent.instructions {
        let about = "From the configuration of this agent";
        let document = Document::new("instructions.md", "instructions", about, text.clone());
        brief.documents.insert(0, document);
    }
    if agent.grant.has(Grant::SKILLS) {
        brief.documents.extend(session.skills()?.listing(&agent.scope));
    }
    if agent.grant.has(Grant::KNOWLEDGE) && agent.identity.role.may_write() {
        brief.documents.extend(notes_for(session, unit, &brief)?);
    }
    let blobs = &session.recorder.blobs;
    let texts = brief.documents.iter_mut().map(|document| &mut document.text);
    texts.filter(|text| text.bytes() > SHORT_BYTES).try_for_each(|text| blobs.shelve(text))?;
    let (role, grant, settings) =
        (agent.identity.role, agent.grant.clone(), agent.settings.clone());
    let Kept { value: carrier, blob: stored, .. } =
        blobs.keep(Carrier { role, grant, attempt, brief, settings })?;

    let event = |dispatch| Event::Dispatched {
        dispatch,
        unit: unit.into(),
        agent: agent.identity.clone(),
        tree,
        carrier: stored,
        beside,
    };
    let number = session.recorder.number(event)?;
    // Its diffs leave those files out without a word, and its verdict would seem to cover them.
    if let Some((base, head)) = &carrier.brief.change
        && let Some(denial) = agent.scope.hides(|| session.repo()?.diffs().paths(base, head))?
    {
        session.record(Event::Denied { dispatch: Some(number), denial })?;
    }
    Ok(Started { number, carrier, recorded: VecDeque::new() })
}

/// Takes up an open dispatch, or closes it if the agent is no longer the same.
pub fn take_up(session: &Session, number: u32, agent: &LoadedAgent) -> Result<Option<Started>> {
    let same =
        session.recorder.read(|state| state.dispatches[number as usize].agent == agent.identity);
    let tape = session.recorder.take_tape(number).filter(|_| same);
    let started = tape.and_then(|tape| {
        let carrier = session.recorder.blobs.get(&tape.carrier).ok()?;
        (carrier.grant == agent.grant).then_some(Started { number, carrier, recorded: tape.calls })
    });
    if started.is_none() {
        session.take_back(number, "its plugin or model changed before it was resumed")?;
    }
    Ok(started)
}

/// Runs a dispatch to its end. `None` means that it must be dispatched afresh.
/// `printed` gets what the guest wrote to its standard streams.
pub async fn carry_out(
    session: &Session,
    started: Started,
    agent: &LoadedAgent,
    place: Option<Place<'_>>,
    printed: &mut String,
) -> Stopping<Option<Report>> {
    let Started { number, carrier, recorded } = started;
    let began = session.recorder.read(|state| state.dispatches[number as usize].started);
    let mut guest = Guest::start(&agent.compiled, &carrier, session.limits(), began);
    let (mut caller, mut handlers) =
        (Caller::new(session, agent, number, &carrier, place), Handlers::default());
    let (waited, mut is_serving) = (Arc::clone(&caller.waited), false);
    let span = tracing::info_span!(
        "dispatch",
        number,
        agent = agent.identity.name,
        task = carrier.brief.task_id
    );
    let limit = session.limits().dispatch_seconds;
    let conversation = converse(&mut guest, &mut caller, &mut handlers, recorded, &mut is_serving)
        .instrument(span);
    let end = tokio::select! {
        biased;
        end = session.recorder.flushing(conversation) => Some(end),
        () = deadline(seconds(limit), &waited) => None,
    };
    let ended = handlers.end(&caller).await;
    let end = end.transpose()?.transpose()?;
    ended?;
    *printed = guest.printed();

    let who = || format!("{} (plugin `{}`)", agent.identity.name, agent.identity.plugin);
    let too_slow = || format!("it did not finish within {limit} s (limits.dispatch_seconds)");
    let Failure { cause, says } = match end {
        Some(End::Report(report)) if report.status.fits(carrier.role) => {
            let report = session.recorder.secrets.scrub(report)?;
            remark_on_places(&caller, &report)?;
            session.record(Event::Reported { dispatch: number, report: report.clone() })?;
            return Ok(Some(report));
        }
        Some(End::Report(report)) => {
            let (status, role) = (report.status, carrier.role);
            let says = format!("it gave no verdict: `{status}` is no answer for the {role} role");
            Failure::new(Cause::NoVerdict, says)
        }
        Some(End::Failure(why)) => why,
        Some(End::Diverged) => {
            let why = "on resume, it did not repeat its recorded calls";
            return Ok(session.take_back(number, why).map(|()| None)?);
        }
        // It was waiting for the host, so it stays open and can go on.
        None if is_serving => {
            let longer = ", with `--limit dispatch_seconds=N` if it needs longer";
            let says = format!("{} timed out: {}", who(), too_slow());
            return Err(Stop::new(Reason::Infra, says, Resume::Plain.between("run ", longer)));
        }
        None => Failure::new(Cause::Timeout, format!("it timed out: {}", too_slow())),
    };
    let error = session.recorder.secrets.scrub(says)?;
    session.record(Event::Failed { dispatch: number, cause, error: error.clone() })?;
    Err(Stop::new(
        Reason::Infra,
        format!("{} failed: {error}", who()),
        Resume::Plain.between("run ", " to try that agent again, or configure another"),
    ))
}

/// In an iteration the report stands as it is, and the journal says which of its places are wrong.
fn remark_on_places(at: &Caller, report: &Report) -> Result<()> {
    let brief = &at.carrier.brief;
    if !report.cites_places() || brief.iteration.is_empty() {
        return Ok(());
    }
    let head = at.place.as_ref().map(|place| place.head.as_str());
    let wrong = places::check(at.session, &at.agent.scope, head, &mut report.clone()).not_found;
    let wrong = Vec::from_iter(wrong.iter().map(ToString::to_string));
    if wrong.is_empty() {
        return Ok(());
    }
    let (task, wrong) = (&brief.task_id, text::some(&wrong));
    at.session.recorder.remark(format!("Task {task} names places that were not found: {wrong}."))
}

/// `is_serving` holds while the guest waits for the host.
async fn converse(
    guest: &mut Guest,
    caller: &mut Caller<'_>,
    handlers: &mut Handlers,
    mut recorded: VecDeque<(Blob<Call>, Option<Blob<Answer>>)>,
    is_serving: &mut bool,
) -> Stopping<End> {
    let (session, dispatch) = (caller.session, caller.number);
    let (blobs, limits) = (&session.recorder.blobs, session.limits());
    let (mut answer, mut seq, mut logged) = (None, 0, 0);
    loop {
        let mut pending = match guest.next(answer.take()).await {
            Turn::Call(call) => handlers.take(&call)?,
            Turn::Ended(Ok(_)) if !recorded.is_empty() => return Ok(End::Diverged),
            Turn::Ended(end) => return Ok(end.map_or_else(End::Failure, End::Report)),
        };
        if u64::from(seq) >= limits.dispatch_calls.min(u32::MAX.into()) {
            let says = format!("it passed the limit of {seq} host calls (limits.dispatch_calls)");
            return Ok(End::Failure(Failure::limit(says)));
        }
        if logged as u64 > bytes(limits.log_mb) {
            let says =
                format!("its calls passed the limit of {} MiB (limits.log_mb)", limits.log_mb);
            return Ok(End::Failure(Failure::limit(says)));
        }
        *is_serving = true;
        let record = match pending.effect() {
            Effect::Internal | Effect::Team => Recorder::note,
            Effect::Outside | Effect::Files => Recorder::record,
        };
        let past = recorded.pop_front();
        caller.was_cut_off = past.is_some();
        match past {
            None => {
                pending.prepare(caller).await?;
                let kept = blobs.keep(pending.call().clone())?;
                logged += kept.bytes;
                record(&session.recorder, Event::Called { dispatch, seq, call: kept.into_blob() })?;
            }
            Some((past, _)) if blobs.get(&past).ok().as_ref() != Some(pending.call()) => {
                return Ok(End::Diverged);
            }
            Some((_, None)) => {}
            Some((_, Some(past))) => {
                let Ok(past) = blobs.get(&past) else { return Ok(End::Diverged) };
                answer = Some(in_full(past, caller.carrier, blobs));
            }
        }
        if let Some(past) = &answer {
            pending.recall(caller, past);
        } else {
            let span = tracing::debug_span!("call", seq, name = pending.call().name());
            let served = pending.serve(caller).instrument(span).await?;
            let (Kept { value: given, blob, bytes }, bill) =
                (blobs.keep(served.answer)?, served.bill);
            logged += bytes;
            record(&session.recorder, Event::Returned { dispatch, seq, answer: blob, bill })?;
            if bill.is_some() {
                session.settle(served.reservation).await?;
            }
            if let Answer::Fault(Fault::Denied(denial)) = &given {
                session
                    .record(Event::Denied { dispatch: Some(dispatch), denial: denial.clone() })?;
            }
            answer = served.in_full.or(Some(given));
        }
        *is_serving = false;
        seq += 1;
        // Calls that never wait would otherwise keep deadlines and signals from being seen.
        tokio::task::coop::consume_budget().await;
    }
}

/// Ends after `limit`, and the milliseconds that have been `waited` through no fault of its own.
async fn deadline(limit: Duration, waited: &AtomicU64) {
    let began = Instant::now();
    loop {
        let end = began + limit + Duration::from_millis(waited.load(Relaxed));
        if Instant::now() >= end {
            return;
        }
        tokio::time::sleep_until(end).await;
    }
}
