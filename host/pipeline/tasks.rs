//! A session's tasks: those that it began with, and those that `meta` has added since.

use std::{collections::HashMap, sync::Arc};

use parking_lot::RwLock;

use crate::events::{Task, Work};

pub struct Tasks {
    work: Arc<Work>,
    /// Grows while running units hold references into it.
    later: boxcar::Vec<Task>,
    index: RwLock<Index>,
}

#[derive(Default)]
struct Index {
    positions: HashMap<String, usize>,
    children: HashMap<String, Vec<usize>>,
}

impl Index {
    fn add(&mut self, position: usize, task: &Task) {
        self.positions.insert(task.id.clone(), position);
        if let Some(parent) = &task.parent {
            self.children.entry(parent.clone()).or_default().push(position);
        }
    }
}

impl Tasks {
    pub fn new(work: Arc<Work>) -> Self {
        let mut index = Index::default();
        work.tasks.iter().enumerate().for_each(|(position, task)| index.add(position, task));
        Self { work, later: boxcar::Vec::new(), index: RwLock::new(index) }
    }

    /// Takes in the tasks that have been added to the end of the work.
    pub fn catch_up(&self, work: &Work) {
        let mut index = self.index.write();
        for (position, task) in work.tasks.iter().enumerate().skip(self.count()) {
            self.later.push(task.clone());
            index.add(position, task);
        }
    }

    pub fn count(&self) -> usize {
        self.work.tasks.len() + self.later.count()
    }

    pub fn at(&self, position: usize) -> Option<&Task> {
        let first = &self.work.tasks;
        first.get(position).or_else(|| self.later.get(position - first.len()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Task> {
        (0..).map_while(|position| self.at(position))
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.index.read().positions.get(id).copied()
    }

    /// What a task waits for: its needs, and all that those have added.
    ///
    /// An added task waits so only for its siblings. It may also name a finished task, even one that
    /// it descends from, and waiting for all of that one's tasks could be waiting for itself.
    pub fn needs<'a>(&'a self, task: &'a Task) -> Vec<&'a Task> {
        let index = self.index.read();
        let named = task.needs.iter().filter_map(|id| self.at(*index.positions.get(id)?));
        let (mut all, elders): (Vec<_>, Vec<_>) =
            named.partition(|need| task.parent.is_none() || need.parent == task.parent);
        let mut next = 0;
        while let Some(need) = all.get(next) {
            let children = index.children.get(&need.id).into_iter().flatten();
            all.extend(children.filter_map(|&child| self.at(child)));
            next += 1;
        }
        [all, elders].concat()
    }
}
