//! Steering and stopping a run from another process: the sender's side, and the run's.

use std::{convert::Infallible, fmt, sync::Arc, time::Duration};

use serde::Serialize;
use tokio::time::{Instant, sleep};

use crate::{
    config::seconds,
    context::HostContext,
    error::{Error, Result},
    events::{Event, Reason, Resume, Stop},
    records::Standing,
    review::Step,
    session::{Recorder, Session},
    state::{Ending, State},
    store::{Inbox, IterId, Letter, Store},
    text,
};

const POLL: Duration = Duration::from_millis(100);
/// Every later call of the task's agents carries it.
const MOST_BYTES: usize = 16 << 10;

#[derive(Serialize)]
pub struct Steered {
    version: u32,
    iter: String,
    /// Empty if it waits for the next task that begins.
    tasks: Vec<String>,
    /// If not, `resume` passes it on.
    running: bool,
}

impl fmt::Display for Steered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tasks[..] {
            [] => write!(f, "Steered the next task that begins.")?,
            [task] => write!(f, "Steered task {}.", text::line(task))?,
            tasks => write!(f, "Steered tasks {}.", text::some(tasks))?,
        }
        match self.running {
            true => Ok(()),
            false => write!(f, " It is not running; `triumvir resume {}` goes on.", self.iter),
        }
    }
}

/// Ends once the steer is in the log, so that every later model call of its tasks has it.
pub async fn steer(
    host: &HostContext,
    id: &IterId,
    task: Option<String>,
    text: &str,
) -> Result<Steered> {
    let store = host.store()?;
    check(&host.state(id)?, task.as_deref(), text)?;
    let inbox = Inbox::new(&store.folder(id));
    let text = host.secrets().redact(text.trim()).into_owned();
    let letter = inbox.post(&Letter { task, text })?;
    let deadline = Instant::now() + seconds(host.config.limits.git_seconds);
    let mut running = true;
    while inbox.holds(&letter) {
        if let Some(_owner) = store.lock(&id.to_string(), Duration::ZERO).await? {
            let observer = Arc::new(|_: &Event, _: &State| {});
            deliver(&inbox, &Recorder::of(host.repo()?, id, host.secrets(), observer)?)?;
            running = false;
        } else if Instant::now() < deadline {
            sleep(POLL / 4).await;
        } else {
            let message = format!("the process that runs `{id}` has not taken the steer");
            return Err(Error::refused(message, "it is kept, and needs no repeating"));
        }
    }
    let tasks =
        host.state(id)?.steering.sent_as(&letter).filter_map(|it| it.task.clone()).collect();
    Ok(Steered { version: 1, iter: id.to_string(), tasks, running })
}

fn check(state: &State, task: Option<&str>, words: &str) -> Result<()> {
    let id = &state.iter;
    let more =
        format!("give it more work with `triumvir dispatch implementer --iter {id} --task TEXT`");
    if words.trim().is_empty() || words.len() > MOST_BYTES {
        let message = format!("the steer has {}", text::count(words.trim().len(), "byte"));
        return Err(Error::input(message, "say what to do, in up to 16 KiB"));
    }
    match (&state.ending, task) {
        (Ending::Merged | Ending::Discarded, _) => {
            Err(Error::input(format!("iteration `{id}` is closed"), "start another"))
        }
        (Ending::Done, _) => Err(Error::input(format!("iteration `{id}` is finished"), more)),
        (_, Some(task)) if !open_tasks(state).any(|open| open == task) => Err(Error::input(
            format!("`{}` is not an unfinished task of this iteration", text::short(task, 80)),
            format!("the unfinished tasks are: {}", text::some(&Vec::from_iter(open_tasks(state)))),
        )),
        _ => Ok(()),
    }
}

fn open_tasks(state: &State) -> impl Iterator<Item = &str> {
    let planned = || state.work.tasks.iter().map(|task| task.id.as_str());
    let unplanned = state.units.keys().map(String::as_str);
    let unplanned = unplanned.filter(move |name| planned().all(|id| id != *name));
    planned().filter(|id| state.finished(id).is_none()).chain(unplanned)
}

/// Asks the run to pause, and ends once it has. Gives where it stands, and whether it was running.
pub async fn stop(host: &HostContext, id: &IterId) -> Result<(Standing, bool)> {
    let (store, limit) = (host.store()?, host.config.limits.git_seconds);
    let (was_running, deadline) = (store.is_busy(id), Instant::now() + seconds(limit));
    let mut request = None;
    while store.is_busy(id) {
        if Instant::now() >= deadline {
            return Err(Error::refused(
                format!("`{id}` has not stopped within limits.git_seconds = {limit}"),
                "a merge or a push ends by itself; otherwise send its process SIGTERM",
            ));
        }
        // Another `stop` may hold it, and may be ended first.
        if request.is_none() {
            request = store.lock(&id.stop_lock(), Duration::ZERO).await?;
        }
        sleep(POLL / 4).await;
    }
    Ok((Standing::new(&host.state(id)?, false), was_running))
}

/// Records each steer as it comes, and ends when the run is asked to stop.
pub(super) async fn listen(session: &Session) -> Result<Stop> {
    let store = Store::new(session.repo()?.common_dir());
    let inbox = Inbox::new(&store.folder(&session.id));
    while !store.is_locked(&session.id.stop_lock()) {
        deliver(&inbox, &session.recorder)?;
        sleep(POLL).await;
    }
    Ok(Stop::new(Reason::Paused, "The caller stopped the run.", Resume::Plain.between("run ", "")))
}

fn deliver(inbox: &Inbox, recorder: &Recorder) -> Result<()> {
    for (id, Letter { task, text }) in inbox.letters() {
        // A kill may have come between the record and the removal.
        if recorder.read(|state| state.steering.sent_as(&id).next().is_none()) {
            let Ok(()) = recorder.record_if(|state| {
                let tasks = task.map_or_else(|| at_work(state), |task| vec![task]);
                Ok::<_, Infallible>(Event::Steered { id: id.clone(), tasks, text })
            })?;
            recorder.sync()?;
        }
        inbox.remove(&id)?;
    }
    Ok(())
}

/// The tasks that are under way and not yet accepted, or else the one that stopped the run.
fn at_work(state: &State) -> Vec<String> {
    let open = state.units.values().filter(|unit| *unit.review.step() != Step::Join);
    match (Vec::from_iter(open.map(|unit| unit.task().to_owned())), &state.ending) {
        (tasks, Ending::Stopped(stop)) if tasks.is_empty() => {
            stop.task.iter().filter(|task| state.finished(task).is_none()).cloned().collect()
        }
        (tasks, _) => tasks,
    }
}
