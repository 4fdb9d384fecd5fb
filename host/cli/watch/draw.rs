//! Lays the view out: a heading, the tasks, the agents at work, a pane, and a line for keys.

use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Color, Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Borders, Paragraph, Row, Table, TableState},
};

use super::{
    panes::Pane,
    screen::{Mode, View},
};
use crate::{
    context::{HostContext, Watcher},
    records::{Progress, Standing, amounts},
    text::{count, line, short, visible},
};

/// What a task's row takes besides its id, title and stage.
const MARGINS: u16 = 6;
const KEYS: &str = "↑↓ task  ←→ pane  PgUp PgDn scroll  s steer  x stop  q leave";

pub fn draw(frame: &mut Frame, host: &HostContext, watcher: &Watcher, view: &mut View) {
    let now = watcher.standing();
    let (at_work, width, height) =
        (at_work(watcher, &now, frame.area().width), frame.area().width, frame.area().height);
    let footer = footer(&view.mode, width);
    let up_to = |lines: usize, most: u16| u16::try_from(lines).unwrap_or(most).min(most.max(1));
    let [heading, tasks, agents, pane, keys] = Layout::vertical([
        Length(2),
        Length(1 + up_to(view.rows.len(), height / 3)),
        Length(1 + up_to(at_work.len(), height / 5)),
        Fill(1),
        Length(up_to(footer.len(), 3)),
    ])
    .areas(frame.area());
    draw_heading(frame, heading, watcher, &now);
    draw_tasks(frame, tasks, view, now.is_running());
    frame.render_widget(Paragraph::new(at_work).block(rule(" Now ".into())), agents);
    draw_pane(frame, pane, host, watcher, view);
    let hidden = footer.len().saturating_sub(keys.height.into());
    frame.render_widget(Paragraph::new(footer[hidden..].to_vec()), keys);
}

fn rule(title: Line) -> Block {
    Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(title.not_dim())
}

fn draw_heading(frame: &mut Frame, area: Rect, watcher: &Watcher, now: &Standing) {
    let colour = match &now.blocked {
        Some(_) => Color::Yellow,
        None if now.is_running() => Color::Cyan,
        None => Color::Green,
    };
    let limit = watcher.teller.state.settings.limits.dollars;
    let limit =
        limit.map(|limit| format!(" of {}", amounts::dollars(Some(limit)))).unwrap_or_default();
    let facts = format!(
        "  {} of {}  {}  {} tokens  cost {}{limit}",
        now.tasks_completed,
        count(now.tasks_total, "task"),
        amounts::duration(now.seconds),
        amounts::tokens(now.tokens),
        amounts::dollars(now.dollars)
    );
    let lines = vec![
        Line::from(vec![line(&now.branch).bold(), format!("  {}", short(&now.title, 300)).into()]),
        Line::from(vec![now.status.to_string().fg(colour).bold(), facts.into()]),
    ];
    frame.render_widget(Paragraph::new(lines), area);
}

fn draw_tasks(frame: &mut Frame, area: Rect, view: &View, is_running: bool) {
    // Only those that can be seen, since a plan may have thousands.
    let room = usize::from(area.height.saturating_sub(1));
    let first = view.selected.saturating_sub(room / 2).min(view.rows.len().saturating_sub(room));
    let shown = &view.rows[first..view.rows.len().min(first + room)];
    let ids = shown.iter().map(|row| row.id.chars().count().min(12) as u16).max().unwrap_or(0);
    let stages = 28.min(area.width / 3);
    let titles = area.width.saturating_sub(ids + stages + MARGINS).into();
    let rows = shown.iter().map(|row| {
        let (mark, style) = match row.progress {
            Progress::Waiting => ("·", Style::new().dim()),
            Progress::UnderWay if !is_running => ("‖", Color::Yellow.into()),
            Progress::UnderWay => ("▸", Color::Cyan.into()),
            Progress::Finished => ("✓", Color::Green.into()),
            Progress::Stopped => ("✗", Color::Red.into()),
        };
        let (id, title) = (short(&row.id, 12).into(), short(&row.title, titles).into());
        Row::new([
            Span::styled(mark, style),
            id,
            title,
            Span::styled(short(&row.stage, stages.into()), style),
        ])
    });
    let title = match shown.len() < view.rows.len() {
        true => format!(" Tasks {}–{} of {} ", first + 1, first + shown.len(), view.rows.len()),
        false => " Tasks ".into(),
    };
    let table = Table::new(rows, [Length(1), Length(ids), Fill(1), Length(stages)]);
    let table = table
        .block(rule(title.into()))
        .row_highlight_style(Style::new().bold())
        .highlight_symbol("> ");
    let mut selected = TableState::new().with_selected(view.selected.checked_sub(first));
    frame.render_stateful_widget(table, area, &mut selected);
}

/// What each agent is doing, or else why none is.
fn at_work(watcher: &Watcher, now: &Standing, width: u16) -> Vec<Line<'static>> {
    if !now.is_running() {
        let why = now.blocked.iter().map(|stop| {
            short(
                &format!("{}: {}", stop.reason, stop.says),
                (2 * usize::from(width)).saturating_sub(20),
            )
        });
        let next = now.next.iter().map(|next| format!("Next: {}", line(next)));
        return why.chain(next).flat_map(|said| wrapped(&said, width)).collect();
    }
    let doing = watcher.agents.iter().map(|(&number, agent)| {
        let dispatch = &watcher.teller.state.dispatches[number as usize];
        let who = format!(
            "[{}] {}, step {}: ",
            dispatch.task,
            dispatch.agent.name,
            dispatch.spending.steps + 1
        );
        Line::from(vec![(short(&who, 60) + " ").cyan(), line(&agent.doing).into()])
    });
    match Vec::from_iter(doing) {
        none if none.is_empty() => vec!["The host is at work.".dim().into()],
        lines => lines,
    }
}

fn draw_pane(
    frame: &mut Frame,
    area: Rect,
    host: &HostContext,
    watcher: &Watcher,
    view: &mut View,
) {
    let tab = |pane: Pane| {
        let doubts = if pane == Pane::Doubts && view.doubts > 0 {
            format!(" ({})", view.doubts)
        } else {
            String::new()
        };
        let name = Span::from(format!(" {pane:?}{doubts} "));
        if pane == view.pane { name.reversed() } else { name }
    };
    let tabs = rule(Line::from(Pane::ALL.map(tab).to_vec()));
    view.text.take_if(|(width, _)| *width != area.width);
    let make =
        || (area.width, view.pane.text(host, watcher, view.rows.get(view.selected), area.width));
    let lines = &view.text.get_or_insert_with(make).1.lines;
    view.page = area.height.saturating_sub(1).into();
    let hidden = lines.len().saturating_sub(view.page);
    view.scroll = view.scroll.min(hidden);
    let first = if view.pane.opens_at_its_end() { hidden - view.scroll } else { view.scroll };
    let shown = Vec::from_iter(lines.iter().skip(first).take(view.page).cloned());
    frame.render_widget(Paragraph::new(shown).block(tabs), area);
}

fn footer(mode: &Mode, width: u16) -> Vec<Line<'static>> {
    let said = match mode {
        Mode::Looking => return vec![KEYS.dim().into()],
        Mode::Steering { task, text } => {
            let task = task
                .as_ref()
                .map_or("the work under way".into(), |it| format!("task {}", short(it, 20)));
            format!(
                "Steer {task} (Enter sends, Esc cancels): {}▏",
                visible(&text.replace(['\n', '\t'], " "))
            )
        }
        Mode::ConfirmingStop => "Stop the run? `triumvir resume` goes on from here. [y/N]".into(),
        Mode::Told(words, _) => line(words),
    };
    wrapped(&said, width).into_iter().map(Stylize::bold).collect()
}

fn wrapped(words: &str, width: u16) -> Vec<Line<'static>> {
    textwrap::wrap(words, usize::from(width.max(1)))
        .into_iter()
        .map(|it| it.into_owned().into())
        .collect()
}
