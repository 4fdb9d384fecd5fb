//! The loops that `cargo xtask bench` times from inside. Each fails on a wrong answer.

use std::{
    io::Write,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::mpsc;

use super::single::answer;
use crate::{
    agents::{Post, Roster, plugins},
    context::{HostContext, Options},
    error::{Doing, Error, Result},
    events::{Brief, Carrier, Document, Q16, Role, TrackRecord},
    runtime::bare,
    session::{Resources, Scratch, settings_for},
    team::{
        pairing::{Footprint, team_field_at_work},
        pool::{self, Pool, Rival},
    },
};

const ECHO: &str = "echo";

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Loop {
    Sandbox,
    Bare,
    Channel,
    Field,
    AllPairs,
}

pub async fn time(host: &HostContext, what: Loop, count: usize) -> Result<Duration> {
    let task = format!("Echo\n{}", "x".repeat(1024 - 5));
    match what {
        Loop::Sandbox => time_dispatches(host, task, count).await,
        Loop::Bare => {
            let documents = vec![Document::new("task.md", "task", "Echo", task.clone())];
            let (brief, grant) = (Brief { documents, ..Brief::default() }, Default::default());
            let carrier =
                Carrier { role: Role::Worker, grant, attempt: 1, brief, settings: Vec::new() };
            let echo = plugins::plugin_of(host, ECHO, true)?;
            bare::time(&echo.bytes, &carrier, &task, count).doing("run the bare loop")
        }
        Loop::Channel => time_channel(count).await,
        Loop::Field | Loop::AllPairs => time_field(count, matches!(what, Loop::Field)),
    }
}

/// All that `dispatch` does once its agent is enrolled.
async fn time_dispatches(host: &HostContext, task: String, count: usize) -> Result<Duration> {
    let settings = settings_for(host, &Options::default(), None)?;
    let mut roster = Roster::new(host, &settings.project, &settings.limits, true)?;
    roster.enrol(ECHO, Post::Task)?;
    let resources = Resources::new(host, roster.agents)?;
    let scratch = Scratch::new(host, settings, resources, String::new())?;
    let session = &scratch.session;
    let began = Instant::now();
    for _ in 0..count {
        let report = answer(session, ECHO, &task, <_>::default(), None, &mut String::new()).await;
        if !report.is_ok_and(|report| report.summary == task) {
            return Err(Error::unexpected("it did not echo its task"));
        }
    }
    Ok(began.elapsed())
}

/// Two tasks send each other `count` messages in turn, and append each to a file first.
async fn time_channel(count: usize) -> Result<Duration> {
    // About what the log holds of one message.
    const LINE: &[u8] = &[b'x'; 700];
    let file = Arc::new(tempfile::tempfile().doing("create a file")?);
    let (mut asks, mut answers) = (Arc::clone(&file), file);
    let ((ask, mut asked), (answer, mut answered)) = (mpsc::channel(64), mpsc::channel(64));
    tokio::spawn(async move {
        while let Some(message) = asked.recv().await {
            _ = answers.write_all(LINE);
            _ = answer.send(message).await;
        }
    });
    let asker = tokio::spawn(async move {
        let began = Instant::now();
        for _ in 0..count {
            asks.write_all(LINE).ok()?;
            ask.send(String::from("met")).await.ok()?;
            answered.recv().await?;
        }
        Some(began.elapsed())
    });
    asker.await.ok().flatten().ok_or_else(|| Error::unexpected("a message was lost"))
}

/// Gives as many tasks as there are agents to the best of them, and takes the field of all at
/// work. Both ways must agree on every bit.
fn time_field(agents: usize, ours: bool) -> Result<Duration> {
    let record = |id: usize| TrackRecord {
        succeeded: id as u32 % 9,
        failed: id as u32 % 4,
        ..<_>::default()
    };
    let rivals: Vec<_> =
        (0..agents).map(|id| Rival { record: record(id), busy: 0, most: 1 }).collect();
    let names: Vec<_> = (0..agents).map(|id| id.to_string()).collect();
    let footprint = |id: usize| Footprint {
        task: names[id].clone(),
        needs: id.checked_sub(10).map(|need| names[need].clone()).into_iter().collect(),
        files: [format!("{}.rs", id / 2)].into(),
        goal: Some(format!("goal {}", id % 7)),
        ..Footprint::default()
    };
    let tasks: Vec<_> = (0..agents).map(footprint).collect();

    let began = Instant::now();
    let (mut pool, mut chosen) = (Pool::default(), Vec::new());
    names.iter().zip(&rivals).for_each(|(name, rival)| pool.put(name, *rival));
    while let Some(choice) = pool.choose(&[]) {
        let id: usize = choice.chosen.agent.parse().doing("find an agent")?;
        pool.put(&names[id], Rival { busy: 1, ..rivals[id] });
        chosen.push((id, choice.chosen.field));
    }
    let team: Vec<_> = chosen.iter().map(|choice| choice.1).zip(&tasks).collect();
    let (field, quick) = (team_field_at_work(&team), began.elapsed());

    let (began, mut rivals, mut scanned) = (Instant::now(), rivals, Vec::new());
    while let Some(choice) = pool::by_plain_scan(&rivals) {
        rivals[choice.0].busy = 1;
        scanned.push(choice);
    }
    let pairs = tasks.iter().enumerate().flat_map(|(at, first)| {
        tasks[at + 1..].iter().map(|second| first.coordination(second).field())
    });
    let plain = scanned.iter().map(|choice| choice.1).sum::<Q16>() + pairs.sum::<Q16>();
    let slow = began.elapsed();
    match (chosen, field) == (scanned, plain) {
        true => Ok(if ours { quick } else { slow }),
        false => Err(Error::unexpected("the plain loops give another answer")),
    }
}
