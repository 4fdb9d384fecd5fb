//! The events with which a session begins.

use super::{resume, worktrees};
use crate::{
    error::Result,
    events::{Event, Stage, Work},
    git::StartPoint,
    registry::Plugin,
    session::{Session, SessionSettings, settings::opened},
    state::State,
    store::Store,
    work::standing,
};

/// The opening events go in one write, so that `resume` can go on from any log that exists.
pub fn record_start(
    session: &Session,
    point: StartPoint,
    mut work: Work,
    notes: Vec<String>,
) -> Result<()> {
    let StartPoint { commit, branch, remark } = point;
    store_inputs(session, &mut work, &commit)?;
    let date = today();
    let mut events = vec![
        Event::Started { iter: session.id.to_string(), date, base: branch, commit },
        opened(&session.settings)?,
        Event::Planned { work: Box::new(work) },
    ];
    events.extend(notes.into_iter().chain(remark).map(|text| Event::Remarked { text }));
    session.recorder.record_together(events)
}

pub async fn record_resumption(
    session: &Session,
    mut work: Work,
    stages: &[Stage],
    notes: Vec<String>,
) -> Result<()> {
    let recorder = &session.recorder;
    store_inputs(session, &mut work, &recorder.read(|state| state.start.clone()))?;
    let last = recorder.read(worktrees::Last::of);
    recorder.record(opened(&session.settings)?)?;
    worktrees::check(session, last).await?;
    resume::drop_outdated(session, &work, stages).await?;
    if recorder.read(|state| *state.work != work) {
        recorder.record(Event::Planned { work: Box::new(work) })?;
    }
    notes.into_iter().try_for_each(|note| recorder.remark(note))
}

/// Adds the project's standing documents to the work, and stores its long texts and its plugins.
fn store_inputs(session: &Session, work: &mut Work, start: &str) -> Result<()> {
    let blobs = &session.recorder.blobs;
    work.documents.splice(..0, standing(session.repo()?, start, session.project()));
    let inputs = work.inputs.values_mut().flat_map(|inputs| &mut inputs.documents);
    let documents = work.documents.iter_mut().chain(&mut work.wider).chain(inputs);
    let documents = documents.map(|document| &mut document.text);
    let tasks = work
        .tasks
        .iter_mut()
        .flat_map(|task| [&mut task.text].into_iter().chain(&mut task.context));
    documents.chain(tasks).try_for_each(|text| blobs.shelve(text))?;
    let mut plugins = session.resources.agents.values().map(|agent| &agent.plugin);
    plugins.try_for_each(|plugin| keep_plugin(session, plugin))
}

/// With the record, so that a replay runs exactly this one.
pub fn keep_plugin(session: &Session, plugin: &Plugin) -> Result<()> {
    let shared = Store::new(session.repo()?.common_dir()).components();
    session.recorder.blobs.put_shared(&shared, &plugin.digest, &plugin.bytes)
}

pub fn today() -> String {
    jiff::Zoned::now().date().to_string()
}

/// What the journal must say about how this session runs.
pub fn session_notes(
    settings: &SessionSettings,
    work: &Work,
    earlier: Option<&State>,
) -> Vec<String> {
    let mut notes = Vec::new();
    if settings.offline {
        notes.push("Offline: no model took part, and reviewers applied their rules only.".into());
    }
    if settings.no_network {
        notes.push("No network: the base was not fetched, and setup was not run.".into());
    }
    let unreviewed = work.tasks.iter().filter(|task| task.unreviewed);
    notes.extend(unreviewed.map(|task| format!("The workflow has task {} not reviewed.", task.id)));
    if settings.nats.is_some() {
        notes.push(
            "Agents and each task's tests ran on workers, in their own sandboxes. The baseline, \
             commit hooks and the clean test ran here. Nothing looked for edits that were left in \
             ignored files or submodules."
                .into(),
        );
        if !settings.project.copy.is_empty() {
            notes.push("The files in `project.copy` were not sent to the workers.".into());
        }
    }
    if let Some(protection) = &settings.protection {
        notes.push(match protection.backend.as_str() {
            "none" => "Commands ran unsandboxed, by the caller's --unsandboxed.".into(),
            backend => format!("Commands ran under {backend}. {}", protection.gaps.join(" "))
                .trim_end()
                .into(),
        });
        if work.untested {
            notes.push("The workflow has no tests run.".into());
        } else if settings.project.test.is_none() {
            notes.push(
                "There is no test command, so no tests are run. `triumvir init` can set one."
                    .into(),
            );
        }
        if settings.stages.is_empty() {
            notes.push("`review.stages` is empty, so no change is reviewed.".into());
        }
    }
    if earlier.is_some_and(|state| {
        !state.baselines.is_empty() && state.settings.project.test != settings.project.test
    }) {
        let test = settings.project.test.as_deref().unwrap_or("none");
        notes.push(format!("The caller ran the iteration again with another test command: {test}"));
    }
    notes
}
