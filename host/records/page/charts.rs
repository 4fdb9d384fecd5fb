//! The page's two pictures: the task graph, and who worked on each task when.

use std::{collections::HashMap, fmt};

use super::{Text, tone};
use crate::{
    records::{Story, amounts, story::TaskView},
    team::Graph,
    text,
};

const WIDTH: usize = 184;
const HEIGHT: usize = 52;
const COLUMN: usize = WIDTH + 36;
const ROW: usize = HEIGHT + 14;

/// Each task stands one column to the right of the last task that it needs.
pub fn graph(f: &mut fmt::Formatter<'_>, tasks: &[TaskView]) -> fmt::Result {
    let positions: HashMap<_, _> =
        tasks.iter().enumerate().map(|(at, task)| (&task.id, at)).collect();
    let known =
        |task: &TaskView| task.needs.iter().filter_map(|id| positions.get(id).copied()).collect();
    let needs: Vec<Vec<usize>> = tasks.iter().map(known).collect();
    let order = Graph::from_needs(needs.clone())
        .map_or_else(|_| (0..tasks.len()).collect(), |graph| graph.order());
    let (mut cells, mut filled) = (vec![(0, 0); tasks.len()], vec![0; tasks.len() + 1]);
    for at in order {
        let column = needs[at].iter().map(|&need| cells[need].0 + 1).max().unwrap_or(0);
        cells[at] = (column, filled[column]);
        filled[column] += 1;
    }
    let corners: Vec<_> =
        cells.iter().map(|(column, row)| (1 + column * COLUMN, 1 + row * ROW)).collect();
    let width = corners.iter().map(|(x, _)| x + WIDTH + 1).max().unwrap_or(0);
    let height = corners.iter().map(|(_, y)| y + HEIGHT + 1).max().unwrap_or(0);
    writeln!(f, "<div class=\"card scroll\"><svg width=\"{width}\" height=\"{height}\">")?;
    for (&(x, y), needs) in corners.iter().zip(&needs) {
        for &(from_x, from_y) in needs.iter().map(|&need| &corners[need]) {
            let (from_x, from_y, y) = (from_x + WIDTH, from_y + HEIGHT / 2, y + HEIGHT / 2);
            let bend = from_x.midpoint(x);
            writeln!(
                f,
                "<path d=\"M{from_x} {from_y}C{bend} {from_y} {bend} {y} {x} {y}m-6 -4l6 4l-6 4\"/>"
            )?;
        }
    }
    for (at, (task, (x, y))) in tasks.iter().zip(corners).enumerate() {
        writeln!(
            f,
            "<a href=\"#task-{at}\" class=\"{}\"><title>{}</title><g transform=\"translate({x} {y})\">\
             <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"8\"/>\
             <text x=\"12\" y=\"20\" class=\"state\">{} · {}</text>\
             <text x=\"12\" y=\"39\">{}</text></g></a>",
            tone(task.status),
            Text(&task.title),
            Text(&text::short(&task.id, 12)),
            task.status.replace('_', " "),
            Text(&text::short(&task.title, 22))
        )?;
    }
    f.write_str("</svg></div>\n")
}

/// A lane for each task, with a bar for each dispatch. Time between sessions is left out.
pub fn lanes(f: &mut fmt::Formatter<'_>, story: &Story) -> fmt::Result {
    let whole = story.standing.seconds.max(0.001);
    f.write_str("<div class=\"card lanes\">\n")?;
    for (at, task) in story.tasks.iter().enumerate() {
        write!(
            f,
            "<a href=\"#task-{at}\">{}. {}</a><div class=\"lane\">",
            Text(&task.id),
            Text(&task.title)
        )?;
        for view in story.dispatches.iter().filter(|dispatch| dispatch.task == task.id) {
            let outcome = view.outcome();
            write!(
                f,
                "<a href=\"#dispatch-{}\" class=\"{}\" style=\"left:{:.2}%;width:{:.2}%\" title=\"{}\"></a>",
                view.number,
                match tone(&outcome) {
                    "bad" => "bad",
                    _ if view.role.reviews() => "good",
                    _ => "work",
                },
                100.0 * view.after_seconds / whole,
                100.0 * view.seconds / whole,
                Text(&format!("{}: {outcome} ({})", view.agent, view.facts()))
            )?;
        }
        f.write_str("</div>\n")?;
    }
    f.write_str("<span></span><div class=\"axis\">")?;
    for quarter in 0..=4 {
        write!(f, "<span>{}</span>", amounts::duration(whole * f64::from(quarter) / 4.0))?;
    }
    f.write_str(
        "</div>\n<span></span><div class=\"legend\"><i class=\"work\"></i>working\
         <i class=\"good\"></i>reviewing<i class=\"bad\"></i>rejecting, blocked or failed</div></div>\n",
    )
}
