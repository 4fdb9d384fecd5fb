//! Puts the unfinished tasks into the groups that are reviewed together.

use std::collections::HashMap;

use crate::{
    error::{Doing, Error, Result},
    events::{Group, Task},
    pipeline::Pipeline,
    state::State,
    team::Graph,
};

/// The most tasks that are reviewed as one phase.
const LARGEST_GROUP: usize = 12;

/// The unfinished tasks as they are reviewed together, and the graph over those groups.
pub fn of(pipeline: &Pipeline) -> Result<(Vec<Vec<&Task>>, Graph)> {
    // Under one lock, so that no task counts as finished without the tasks that it added.
    let groups = pipeline.read(|state| {
        pipeline.tasks.catch_up(&state.work);
        group(pipeline, state)
    })?;
    let group_of: HashMap<_, _> = (groups.iter().enumerate())
        .flat_map(|(at, group)| group.iter().map(move |task| (task.id.as_str(), at)))
        .collect();
    let needs = groups.iter().enumerate().map(|(own, group)| {
        let needed = group.iter().flat_map(|task| pipeline.tasks.needs(task));
        let needed = needed.filter_map(|need| group_of.get(need.id.as_str()).copied());
        needed.filter(|&other| other != own).collect()
    });
    let graph = Graph::from_needs(needs.collect()).map_err(|_| {
        Error::unexpected("the plan's new dependencies run through a phase that is under way")
            .with_fix("undo that edit")
    })?;
    Ok((groups, graph))
}

fn group<'a>(pipeline: &'a Pipeline, state: &State) -> Result<Vec<Vec<&'a Task>>> {
    let tasks: Vec<_> = pipeline.tasks.iter().collect();
    let needs = tasks.iter().map(|task| {
        let needed = pipeline.tasks.needs(task).into_iter();
        needed.filter_map(|need| pipeline.tasks.position(&need.id)).collect()
    });
    let graph = Graph::from_needs(needs.collect());
    let order = graph.map_err(|_| "they need each other").doing("order the tasks")?.order();
    let under_way: HashMap<_, _> = (state.units.iter())
        .flat_map(|(name, unit)| unit.tasks.iter().map(move |task| (task, name)))
        .collect();
    let mut groups: Vec<Vec<&Task>> = Vec::new();
    let mut group_of = HashMap::new();
    let open = order.iter().map(|&at| tasks[at]);
    for task in open.filter(|task| state.finished(&task.id).is_none()) {
        let last = groups.last().filter(|group| group.len() < LARGEST_GROUP).map(|group| group[0]);
        let same_phase = last.is_some_and(|first| {
            pipeline.work.group == Group::Phase
                && (&first.phase, &first.agent, &first.team, &first.parent)
                    == (&task.phase, &task.agent, &task.team, &task.parent)
                && task.role.may_write()
                && !(first.human || task.human || under_way.contains_key(&first.id))
        });
        let group = match under_way.get(&task.id) {
            Some(unit) => group_of.get(unit.as_str()).copied(),
            None => same_phase.then(|| groups.len() - 1),
        };
        let group = group.unwrap_or_else(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[group].push(task);
        group_of.insert(task.id.as_str(), group);
    }
    Ok(groups)
}
