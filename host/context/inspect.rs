//! Reads iterations' logs for `show` and `stats`. It changes nothing, so a run may be under way.

use std::collections::HashMap;

use super::HostContext;
use crate::{
    error::{Error, Result},
    events::Event,
    records::{Story, Teller, Totals, Transcript},
    store::{self, Blobs, IterId},
    text,
};

const DIFF_BYTES: usize = 16 << 20;

/// The parts of a story that are only read when they are asked for.
pub struct Detail {
    /// Leaves out all other tasks.
    pub task: Option<String>,
    pub transcripts: bool,
    pub diffs: bool,
}

pub fn story(host: &HostContext, id: &IterId, detail: &Detail) -> Result<Story> {
    let store = host.store()?;
    // Before the log is read, or a run that ends in between would look killed.
    let (owned, folder) = (store.is_owned(id), store.folder(id));
    let (blobs, mut teller) = (Blobs::new(&folder, host.secrets()), Teller::default());
    let mut transcripts = HashMap::<usize, Transcript>::new();
    for (record, line) in store::records(&folder)?.zip(1..) {
        let record = record?;
        teller.hear(&record).map_err(|cause| {
            Error::input(
                format!("event {line} of iteration {id} is damaged: {cause}"),
                "restore the log",
            )
        })?;
        let wanted = |number: u32| {
            let task = teller.state.dispatches.get(number as usize).map(|dispatch| &dispatch.task);
            detail.transcripts && (detail.task.is_none() || detail.task.as_ref() == task)
        };
        match record.event {
            Event::Called { dispatch, call, .. } if wanted(dispatch) => {
                transcripts.entry(dispatch as usize).or_default().call(blobs.get(&call)?)
            }
            Event::Returned { dispatch, answer, .. } if wanted(dispatch) => {
                transcripts.entry(dispatch as usize).or_default().answer(blobs.get(&answer)?)
            }
            Event::Acted { dispatch, act } if wanted(dispatch) => {
                transcripts.entry(dispatch as usize).or_default().act(act)
            }
            _ => {}
        }
    }
    let mut story = teller.story(owned);
    if let Some(wanted) = &detail.task {
        let ids: Vec<_> = story.tasks.iter().map(|task| task.id.as_str()).collect();
        if !ids.contains(&wanted.as_str()) {
            let known = format!("its tasks are: {}", text::short(&ids.join(", "), 300));
            return Err(Error::input(format!("iteration `{id}` has no task `{wanted}`"), known));
        }
        story.keep_task(wanted);
    }
    for dispatch in story.dispatches.iter_mut().filter(|_| detail.transcripts) {
        dispatch.transcript =
            Some(transcripts.remove(&dispatch.number).unwrap_or_default().passages);
    }
    let repo = host.repo()?;
    for task in story.tasks.iter_mut().filter(|_| detail.diffs) {
        task.diff = task.commit.as_ref().map(|commit| {
            match repo.diffs().patch(&format!("{commit}^"), commit, &|_| true, DIFF_BYTES) {
                Ok(Some(diff)) => diff,
                Ok(None) => {
                    format!("The diff is larger than 16 MiB; see `git show {commit}`.\n")
                }
                Err(_) if !repo.refs().has_commit(commit) => {
                    "Git no longer has this commit, as after `triumvir clean` and `git gc`.\n"
                        .into()
                }
                Err(error) => format!("There is no diff: {error}\n"),
            }
        });
    }
    Ok(story)
}

/// Over the named iterations, or else over all. Also gives the errors of logs that were left out.
pub fn totals(host: &HostContext, named: &[String]) -> Result<(Totals, Vec<Error>)> {
    let store = host.store()?;
    let mut ids = named.iter().map(|name| store.find(name)).collect::<Result<Vec<_>>>()?;
    let mut folders = Vec::new();
    if named.is_empty() {
        (ids, folders) = (store.ids(), store.retired());
    }
    folders.extend(ids.iter().map(|id| (id.to_string(), store.folder(id))));
    folders.sort();
    folders.dedup();
    let (mut totals, mut unreadable) = (Totals::default(), Vec::new());
    for (name, folder) in folders {
        match store::fold(&folder) {
            Ok(state) => totals.add(&name, &state),
            Err(error) if named.is_empty() => unreadable.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok((totals, unreadable))
}
