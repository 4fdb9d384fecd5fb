//! Task graphs: checking one, and handing out its tasks as their dependencies finish.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    fmt,
};

/// What the graph needs to know of a task.
pub struct Node<'a> {
    pub id: &'a str,
    pub needs: &'a [String],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    Duplicate(String),
    Missing {
        task: String,
        needs: String,
    },
    /// Each task needs the next, and the last is the first again.
    Cycle(Vec<String>),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Duplicate(id) => write!(f, "two tasks have the id `{id}`"),
            Self::Missing { task, needs } => {
                write!(f, "task `{task}` needs `{needs}`, and no task has that id")
            }
            Self::Cycle(path) => write!(f, "tasks need each other: {}", path.join(" -> ")),
        }
    }
}

/// An acyclic graph over positions in a list of tasks.
#[derive(Debug)]
pub struct Graph {
    needs: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
}

impl Graph {
    /// Takes time linear in the tasks and their dependencies.
    pub fn new(nodes: &[Node]) -> Result<Self, Flaw> {
        let mut positions = HashMap::with_capacity(nodes.len());
        for (position, node) in nodes.iter().enumerate() {
            if positions.insert(node.id, position).is_some() {
                return Err(Flaw::Duplicate(node.id.into()));
            }
        }
        let position = |node: &Node, id: &String| {
            let missing = || Flaw::Missing { task: node.id.into(), needs: id.clone() };
            positions.get(id.as_str()).copied().ok_or_else(missing)
        };
        let needs =
            nodes.iter().map(|node| node.needs.iter().map(|id| position(node, id)).collect());
        Self::from_needs(needs.collect::<Result<_, _>>()?)
            .map_err(|cycle| Flaw::Cycle(cycle.iter().map(|&at| nodes[at].id.into()).collect()))
    }

    /// The error is a cycle.
    pub fn from_needs(needs: Vec<Vec<usize>>) -> Result<Self, Vec<usize>> {
        let mut dependents = vec![Vec::new(); needs.len()];
        for (task, needed) in needs.iter().enumerate() {
            needed.iter().for_each(|&need| dependents[need].push(task));
        }
        let graph = Self { needs, dependents };
        let mut ordered = vec![false; graph.needs.len()];
        graph.order().into_iter().for_each(|task| ordered[task] = true);
        let Some(mut task) = ordered.iter().position(|ordered| !ordered) else { return Ok(graph) };

        // Every task left over needs another that is left over, so this walk must loop.
        let (mut path, mut seen) = (Vec::new(), HashMap::new());
        while !seen.contains_key(&task) {
            seen.insert(task, path.len());
            path.push(task);
            task = graph.needs[task].iter().copied().find(|&need| !ordered[need]).unwrap_or(task);
        }
        path.push(task);
        Err(path.split_off(seen[&task]))
    }

    pub fn needs(&self, task: usize) -> &[usize] {
        &self.needs[task]
    }

    pub fn dependents(&self, task: usize) -> &[usize] {
        &self.dependents[task]
    }

    /// The tasks, each after all that it needs.
    pub fn order(&self) -> Vec<usize> {
        let mut schedule = self.schedule(vec![0; self.needs.len()]);
        std::iter::from_fn(|| schedule.take().inspect(|&task| schedule.finish(task))).collect()
    }

    /// Ready tasks go out by lowest `urgency`, then in list order.
    pub fn schedule(&self, urgency: Vec<u8>) -> Schedule<'_> {
        let waiting: Vec<usize> = self.needs.iter().map(Vec::len).collect();
        let free = (0..waiting.len()).filter(|&task| waiting[task] == 0);
        let ready = free.map(|task| Reverse((urgency[task], task))).collect();
        Schedule { graph: self, waiting, ready, urgency }
    }
}

pub struct Schedule<'a> {
    graph: &'a Graph,
    /// How many unfinished tasks each task needs.
    waiting: Vec<usize>,
    ready: BinaryHeap<Reverse<(u8, usize)>>,
    urgency: Vec<u8>,
}

impl Schedule<'_> {
    /// The next ready task. No task is given twice.
    pub fn take(&mut self) -> Option<usize> {
        self.ready.pop().map(|Reverse((_, task))| task)
    }

    pub fn finish(&mut self, task: usize) {
        for &dependent in &self.graph.dependents[task] {
            self.waiting[dependent] -= 1;
            if self.waiting[dependent] == 0 {
                self.ready.push(Reverse((self.urgency[dependent], dependent)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(tasks: &[(&str, &str)]) -> Result<Graph, Flaw> {
        let needs: Vec<Vec<String>> =
            tasks.iter().map(|task| task.1.split_whitespace().map(Into::into).collect()).collect();
        let nodes = tasks.iter().zip(&needs).map(|(task, needs)| Node { id: task.0, needs });
        Graph::new(&nodes.collect::<Vec<_>>())
    }

    #[test]
    fn each_flaw_has_its_own_message() {
        let flaw = |tasks| graph(tasks).unwrap_err().to_string();
        assert_eq!(flaw(&[("a", ""), ("a", "")]), "two tasks have the id `a`");
        assert_eq!(flaw(&[("a", "z")]), "task `a` needs `z`, and no task has that id");
        assert_eq!(flaw(&[("a", "a")]), "tasks need each other: a -> a");
        assert_eq!(
            flaw(&[("x", "a"), ("a", "ok b"), ("b", "c"), ("c", "a"), ("ok", "")]),
            "tasks need each other: a -> b -> c -> a"
        );
    }

    #[test]
    fn tasks_go_out_by_urgency_once_their_needs_are_finished() {
        let graph = graph(&[("a", ""), ("b", ""), ("c", "a a b")]).unwrap();
        let mut schedule = graph.schedule(vec![3, 1, 1]);
        assert_eq!([schedule.take(), schedule.take(), schedule.take()], [Some(1), Some(0), None]);
        schedule.finish(0);
        assert_eq!(schedule.take(), None);
        schedule.finish(1);
        assert_eq!([schedule.take(), schedule.take()], [Some(2), None]);
    }
}
