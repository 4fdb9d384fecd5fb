//! A task graph's critical path, and its picture in Mermaid.

use std::fmt::Write;

use super::Graph;
use crate::text;

const LABEL_CHARACTERS: usize = 60;

/// The chain of tasks with the greatest total `cost`, first task first. Of equals, the earliest.
pub fn critical_path(graph: &Graph, cost: impl Fn(usize) -> u64) -> Vec<usize> {
    let order = graph.order();
    let mut totals = vec![0_u64; order.len()];
    let mut previous = vec![None; order.len()];
    for task in order {
        previous[task] = longest(graph.needs(task).iter().copied(), &totals);
        totals[task] = previous[task].map_or(0, |need| totals[need]).saturating_add(cost(task));
    }
    let last = longest(0..totals.len(), &totals);
    let mut path: Vec<_> = std::iter::successors(last, |&task| previous[task]).collect();
    path.reverse();
    path
}

/// For each task, the greatest total `cost` of a chain that begins with it.
pub fn chains(graph: &Graph, cost: impl Fn(usize) -> u64) -> Vec<u64> {
    let order = graph.order();
    let mut totals = vec![0_u64; order.len()];
    for task in order.into_iter().rev() {
        let after = graph.dependents(task).iter().map(|&next| totals[next]).max();
        totals[task] = after.unwrap_or(0).saturating_add(cost(task));
    }
    totals
}

fn longest(tasks: impl Iterator<Item = usize>, totals: &[u64]) -> Option<usize> {
    tasks.max_by_key(|&task| (totals[task], std::cmp::Reverse(task)))
}

/// A flowchart with one of `labels` for each task, and thick arrows along the `critical` path.
pub fn mermaid(graph: &Graph, labels: &[String], critical: &[usize]) -> String {
    let mut previous = vec![None; labels.len()];
    critical.array_windows().for_each(|&[need, task]| previous[task] = Some(need));
    let mut chart = String::from("flowchart TD\n");
    for (task, label) in labels.iter().enumerate() {
        let _ = writeln!(chart, "    t{task}[\"{}\"]", escaped(label));
        for &need in graph.needs(task) {
            let arrow = if previous[task] == Some(need) { "==>" } else { "-->" };
            let _ = writeln!(chart, "    t{need} {arrow} t{task}");
        }
    }
    chart
}

/// Mermaid reads HTML, Markdown, mathematics and directives even between quotes, so all but
/// letters, digits and spaces become its entity codes.
fn escaped(label: &str) -> String {
    let mut escaped = String::new();
    for c in text::short(label, LABEL_CHARACTERS).chars() {
        // Any line that holds "direction TB" is taken for that statement.
        if c.is_alphanumeric() || c == ',' || (c == ' ' && !escaped.ends_with("direction")) {
            escaped.push(c);
        } else {
            let _ = write!(escaped, "#{};", u32::from(c));
        }
    }
    // An empty label is a syntax error.
    if escaped.is_empty() { "#32;".into() } else { escaped }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_critical_path_takes_the_costlier_branch() {
        let needs = vec![vec![3], vec![], vec![], vec![2, 1], vec![]];
        let graph = Graph::from_needs(needs).unwrap();
        assert_eq!(critical_path(&graph, |_| 1), [1, 3, 0]);
        assert_eq!(critical_path(&graph, |task| [1, 1, 5, 1, 6][task]), [2, 3, 0]);
        assert_eq!(critical_path(&graph, |task| [1, 1, 5, 1, 8][task]), [4]);
        assert!(critical_path(&Graph::from_needs(Vec::new()).unwrap(), |_| 1).is_empty());
    }

    #[test]
    fn labels_stay_text() {
        let graph = Graph::from_needs(vec![vec![], vec![], vec![0, 1]]).unwrap();
        let labels = ["a\"]\nclick t0 <b>`%%".into(), String::new(), "direction TB, größer".into()];
        assert_eq!(
            mermaid(&graph, &labels, &[0, 2]),
            "flowchart TD\n    \
             t0[\"a#34;#93; click t0 #60;b#62;#96;#37;#37;\"]\n    \
             t1[\"#32;\"]\n    \
             t2[\"direction#32;TB, größer\"]\n    \
             t0 ==> t2\n    \
             t1 --> t2\n"
        );
    }
}
