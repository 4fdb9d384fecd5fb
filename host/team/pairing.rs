//! Coordination between tasks, and the choice of which ready task starts beside the running ones.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::field::{self, Coordination, Member};
use crate::events::{Held, Pairing, Q16};

const DEPENDENCY: Q16 = Q16::from_decimal(0.5);
const SYNERGY: Q16 = Q16::from_decimal(0.3);
/// For each contested file. It outweighs the other two together, because a conflict costs a repair.
const CONFLICT: Q16 = Q16::ONE;

/// How many tasks that could start are compared. It bounds the cost of a long backlog.
const LOOKAHEAD: usize = 16;

/// What a task has to do with others.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    pub task: String,
    /// 1 is the most urgent.
    pub priority: u8,
    /// How long the longest chain of tasks takes that begins with it.
    pub chain: u64,
    pub needs: BTreeSet<String>,
    /// The files that it is expected to write.
    pub files: BTreeSet<String>,
    /// Such as its phase of the plan.
    pub goal: Option<String>,
}

/// The least goes first: by priority, and then the critical path.
pub type Urgency = (u8, Reverse<u64>);

impl Footprint {
    pub fn urgency(&self) -> Urgency {
        (self.priority, Reverse(self.chain))
    }

    pub fn coordination(&self, other: &Self) -> Coordination {
        let weigh = |holds, weight| if holds { weight } else { Q16::ZERO };
        let depends = self.needs.contains(&other.task) || other.needs.contains(&self.task);
        let contested = self.files.intersection(&other.files).count();
        Coordination {
            dependency: weigh(depends, DEPENDENCY),
            conflict: Q16::ZERO.add_repeatedly(CONFLICT, contested),
            synergy: weigh(self.goal.is_some() && self.goal == other.goal, SYNERGY),
        }
    }
}

/// The team field of agents, each given by its field and its task. No task is given twice.
///
/// Only the pairs that share a dependency edge or a file are visited.
pub fn team_field_at_work(team: &[(Q16, &Footprint)]) -> Q16 {
    let tasks = || team.iter().map(|member| member.1).enumerate();
    let positions: HashMap<_, _> = tasks().map(|(at, task)| (&task.task, at)).collect();
    let mut writers: HashMap<&String, Vec<usize>> = HashMap::new();
    let mut edges = vec![Vec::new(); team.len()];
    for (at, task) in tasks() {
        task.files.iter().for_each(|file| writers.entry(file).or_default().push(at));
        for &need in task.needs.iter().filter_map(|need| positions.get(need)) {
            edges[at.min(need)].push(at.max(need));
        }
    }
    let members: Vec<_> =
        team.iter().map(|&(field, task)| Member { field, goal: task.goal.as_deref() }).collect();
    field::team_field(&members, SYNERGY, |first| {
        let task = team[first].1;
        let tied = task.files.iter().flat_map(|file| &writers[file]).chain(&edges[first]);
        let later = tied.filter(|&&second| second > first);
        later.map(|&second| (second, task.coordination(team[second].1).field())).collect()
    })
}

impl Pairing {
    /// Each thing that the field decided, in words.
    pub fn reasons(&self) -> impl Iterator<Item = String> {
        let allied = self.start.iter().filter(|start| start.1 != Q16::ZERO).map(|(task, field)| {
            format!("task {task} starts beside tasks of its goal, with coordination {field}")
        });
        self.held.iter().map(Held::to_string).chain(allied)
    }

    /// `ready` comes by urgency, then in list order.
    ///
    /// A task waits while its coordination field with a running task is negative. Among the most
    /// urgent of the rest, the greatest sum of fields wins, and then the earliest. With nothing
    /// running the first task always starts, so none waits for ever.
    pub fn choose<'a>(running: &[&Footprint], ready: impl Iterator<Item = &'a Footprint>) -> Self {
        let (mut held, mut free) = (Vec::new(), Vec::<(&Footprint, Q16)>::new());
        for task in ready {
            let less_urgent = free.first().is_some_and(|first| task.urgency() > first.0.urgency());
            if less_urgent || free.len() == LOOKAHEAD {
                break;
            }
            // A ready task has no edge to a running one, so without these its fields are all 0.
            let unrelated = task.files.is_empty() && task.goal.is_none();
            let beside = if unrelated { &[] } else { running };
            let sum = beside.iter().try_fold(Q16::ZERO, |sum, &other| {
                let field = task.coordination(other).field();
                if field < Q16::ZERO { Err(other) } else { Ok(sum + field) }
            });
            match sum {
                Ok(sum) => free.push((task, sum)),
                Err(rival) if held.len() < LOOKAHEAD => held.push(Held {
                    task: task.task.clone(),
                    by: rival.task.clone(),
                    files: task.files.intersection(&rival.files).cloned().collect(),
                }),
                Err(_) => {}
            }
        }
        let best = free.into_iter().rev().max_by_key(|&(_, sum)| sum);
        Self { start: best.map(|(task, sum)| (task.task.clone(), sum)), held }
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { task, by, files } = self;
        write!(f, "task {task} waits for task {by}: both write {}", files.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::{btree_set, vec},
        option,
        prelude::*,
    };

    use super::*;
    use crate::team::{any_q16, seeded};

    fn task(id: &str, priority: u8, files: &str, goal: Option<&str>) -> Footprint {
        let files = files.split_whitespace().map(Into::into).collect();
        Footprint { task: id.into(), priority, files, goal: goal.map(Into::into), ..<_>::default() }
    }

    #[test]
    fn a_contested_file_holds_a_task_back_whatever_else_they_share() {
        let running = task("1", 3, "a.rs b.rs", Some("api"));
        let ready = [task("2", 1, "b.rs c.rs", Some("api")), task("3", 3, "c.rs", None)];
        let pairing = Pairing::choose(&[&running], ready.iter());
        assert_eq!(pairing.start, Some(("3".into(), Q16::ZERO)));
        assert_eq!(pairing.held[0].to_string(), "task 2 waits for task 1: both write b.rs");
        assert_eq!(Pairing::choose(&[&running], ready[..1].iter()).start, None);
        assert_eq!(Pairing::choose(&[], ready.iter()).start, Some(("2".into(), Q16::ZERO)));
    }

    #[test]
    fn a_shared_goal_outranks_list_order_but_not_priority() {
        let running = task("1", 3, "", Some("api"));
        let start = |priority| {
            let ally = |id| task(id, 3, "", Some("api"));
            let ready = [task("2", priority, "", Some("docs")), ally("3"), ally("4")];
            Pairing::choose(&[&running], ready.iter()).start.unwrap()
        };
        assert_eq!(start(3), ("3".into(), SYNERGY));
        assert_eq!(start(2), ("2".into(), Q16::ZERO));
    }

    #[test]
    fn a_chain_of_ten_thousand_sums_its_edges() {
        let link = |at: i32| Footprint {
            needs: [(at - 1).to_string()].into(),
            ..task(&at.to_string(), 3, &format!("{at}.rs"), None)
        };
        let tasks: Vec<_> = (0..10_000).map(link).collect();
        let team: Vec<_> = tasks.iter().map(|task| (Q16::ONE, task)).collect();
        assert_eq!(team_field_at_work(&team), Q16::from_decimal(10_000.0 + 9_999.0 * 0.5));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_team_field_is_that_of_the_loop_over_all_pairs(
            team in vec(
                (any_q16(), btree_set("[0-9]", 0..3), btree_set("[a-f]", 0..3), option::of("[xy]")),
                0..12,
            ),
        ) {
            let tasks = team.iter().cloned().enumerate().map(|(at, (_, needs, files, goal))| {
                Footprint { task: at.to_string(), priority: 3, chain: 0, needs, files, goal }
            });
            let tasks: Vec<_> = tasks.collect();
            let mut pairs = Q16::ZERO;
            for (at, first) in tasks.iter().enumerate() {
                for second in &tasks[at + 1..] {
                    pairs = pairs + first.coordination(second).field();
                }
            }
            let fields = team.iter().map(|member| member.0);
            let at_work: Vec<_> = fields.clone().zip(&tasks).collect();
            prop_assert_eq!(team_field_at_work(&at_work), fields.sum::<Q16>() + pairs);
        }
    }
}
