//! How many jobs a graph of tasks can use, found by playing it through with the scheduler's backlog.

use std::{cmp::Reverse, collections::BinaryHeap};

use serde::Serialize;

use super::{
    Graph,
    backlog::{Backlog, Entry},
};

const MOST_JOBS: usize = 16;
const MOST_TASKS: usize = 5_000;

/// The fewest jobs that come within a tenth of the shortest run.
#[derive(Debug, PartialEq, Serialize)]
pub struct Forecast {
    pub jobs: usize,
    /// In the unit of the tasks' costs.
    pub length: u64,
    pub length_with_one_job: u64,
}

/// Each task comes with its cost. There is no forecast if one job does as well as any number.
pub fn forecast(graph: &Graph, tasks: &[(Entry, u64)]) -> Option<Forecast> {
    if tasks.len() > MOST_TASKS {
        return None;
    }
    let lengths: Vec<_> = (1..=MOST_JOBS).map(|jobs| length(graph, tasks, jobs)).collect();
    let shortest = lengths.iter().min()?;
    let at = lengths.iter().position(|length| *length <= shortest + shortest / 10)?;
    (at > 0).then(|| Forecast {
        jobs: at + 1,
        length: lengths[at],
        length_with_one_job: lengths[0],
    })
}

fn length(graph: &Graph, tasks: &[(Entry, u64)], jobs: usize) -> u64 {
    let (mut schedule, mut backlog) = (graph.schedule(vec![0; tasks.len()]), Backlog::default());
    let (mut running, mut now) = (BinaryHeap::new(), 0);
    loop {
        while let Some(place) = schedule.take() {
            backlog.add(place, tasks[place].0.clone());
        }
        while running.len() < jobs
            && let Some(place) = backlog.take(|_| jobs).0
        {
            running.push(Reverse((now + tasks[place].1, place)));
        }
        let Some(Reverse((end, place))) = running.pop() else { return now };
        now = end;
        backlog.end(&tasks[place].0.footprint.task);
        schedule.finish(place);
    }
}
