//! The tasks that are ready, and which of them starts next.
//!
//! Teams take turns: the one with the fewest tasks running goes first. Within a team the order is
//! by urgency and then by place in the list, unless [`Pairing`] has a reason to depart from it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::pairing::{Footprint, Urgency};
use crate::events::Pairing;

/// How many of the first ready tasks of each kind are looked at.
const WINDOW: usize = 64;

#[derive(Clone)]
pub struct Entry {
    pub team: String,
    /// The role or agent that it is for.
    pub post: String,
    pub footprint: Footprint,
}

#[derive(Default)]
struct Team {
    running: usize,
    /// When it last started a task, in tasks started.
    served: u64,
    /// By post, then by urgency and place.
    ready: BTreeMap<String, BTreeMap<(Urgency, usize), Footprint>>,
}

#[derive(Default)]
pub struct Backlog {
    teams: BTreeMap<String, Team>,
    started: u64,
    /// The team and the post of each running task.
    running: HashMap<String, (String, String)>,
    at_post: HashMap<String, usize>,
    /// The running tasks that have files or a goal. No other has a field with a ready one.
    related: BTreeMap<String, Footprint>,
}

impl Backlog {
    pub fn add(&mut self, place: usize, Entry { team, post, footprint }: Entry) {
        let ready = self.teams.entry(team).or_default().ready.entry(post).or_default();
        ready.insert((footprint.urgency(), place), footprint);
    }

    /// Forgets the ready tasks, whose places are about to change.
    pub fn clear(&mut self) {
        self.teams.values_mut().for_each(|team| team.ready.clear());
    }

    /// Starts the next task, if any can, and gives its place and what the field had to say.
    /// `room` is how many tasks a post can have running.
    pub fn take(&mut self, room: impl Fn(&str) -> usize) -> (Option<usize>, Pairing) {
        let running: Vec<_> = self.related.values().collect();
        let window = if running.is_empty() { 1 } else { WINDOW };
        let has_room = |post: &str| self.at_post.get(post).copied().unwrap_or(0) < room(post);
        let mut teams: Vec<_> = self.teams.iter().collect();
        teams.sort_by_key(|(_, team)| (team.running, team.served));

        let (mut all, mut chosen) = (Pairing::default(), None);
        for (name, team) in teams {
            let lanes = team.ready.iter().filter(|(post, _)| has_room(post));
            let mut ready: Vec<_> = lanes
                .flat_map(|(post, lane)| lane.iter().take(window).map(move |task| (task, post)))
                .collect();
            ready.sort_by_key(|&((rank, _), _)| *rank);
            let Pairing { start, held } = Pairing::choose(&running, ready.iter().map(|it| it.0.1));
            all.held.extend(held);
            let Some(start) = start else { continue };
            let task = ready.iter().find(|((_, footprint), _)| footprint.task == start.0);
            chosen = task.map(|&((rank, _), post)| (name.clone(), post.clone(), *rank));
            all.start = Some(start);
            break;
        }
        (chosen.and_then(|(team, post, rank)| self.start(team, post, rank)), all)
    }

    fn start(&mut self, name: String, post: String, rank: (Urgency, usize)) -> Option<usize> {
        let footprint = self.teams.get_mut(&name)?.ready.get_mut(&post)?.remove(&rank)?;
        self.run(Entry { team: name, post, footprint });
        Some(rank.1)
    }

    /// Starts a task on the unfinished work of those `beneath` it, unless it contests a file with
    /// any other. It waits for a seat only when it needs one, so a post's room does not count.
    pub fn start_ahead(&mut self, entry: Entry, beneath: &HashSet<String>) -> bool {
        let is_free = self.related.values().all(|other| {
            beneath.contains(&other.task) || other.files.is_disjoint(&entry.footprint.files)
        });
        if is_free {
            self.run(entry);
        }
        is_free
    }

    fn run(&mut self, Entry { team: name, post, footprint }: Entry) {
        let team = self.teams.entry(name.clone()).or_default();
        self.started += 1;
        (team.running, team.served) = (team.running + 1, self.started);
        *self.at_post.entry(post.clone()).or_default() += 1;
        self.running.insert(footprint.task.clone(), (name, post));
        if !footprint.files.is_empty() || footprint.goal.is_some() {
            self.related.insert(footprint.task.clone(), footprint);
        }
    }

    pub fn end(&mut self, task: &str) {
        self.related.remove(task);
        if let Some((team, post)) = self.running.remove(task) {
            self.teams.entry(team).and_modify(|team| team.running -= 1);
            self.at_post.entry(post).and_modify(|running| *running -= 1);
        }
    }
}
