//! An iteration as one HTML page, with no script and nothing to fetch.

mod charts;

use std::fmt::{self, Write};

use super::{
    Story, amounts,
    story::{DispatchView, TaskView},
};
use crate::text;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// The most that the page holds of one message or output, and of one diff.
const PASSAGE_BYTES: usize = 32 << 10;
const DIFF_BYTES: usize = 256 << 10;

/// Text that stays text, between tags and in a quoted attribute.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::visible(self.0).chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

pub fn page(story: &Story) -> String {
    fmt::from_fn(|f| write_page(f, story)).to_string()
}

fn write_page(f: &mut fmt::Formatter<'_>, story: &Story) -> fmt::Result {
    let (iter, style) = (Text(&story.standing.iter), include_str!("style.css"));
    write!(
        f,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>{iter} · Triumvir</title>\n\
         <style>\n{style}</style>\n<main>\n"
    )?;
    header(f, story)?;
    list(f, "<h2>Doubts</h2>\n<ul class=\"card\">", &story.doubts)?;
    list(f, "<h2>On a clean checkout</h2>\n<ul class=\"card\">", &story.evidence)?;
    f.write_str("<h2>Task graph</h2>\n")?;
    charts::graph(f, &story.tasks)?;
    f.write_str("<h2>Timeline</h2>\n")?;
    charts::lanes(f, story)?;
    events(f, story)?;
    let denials = story.denials.iter().map(|view| {
        let task = view.task.as_ref().map_or(String::new(), |task| format!("Task {task}: "));
        format!("{task}{}", view.denial)
    });
    list(f, "<h2>Denials</h2>\n<ul class=\"card\">", &Vec::from_iter(denials))?;
    f.write_str("<h2>Tasks</h2>\n")?;
    for (position, view) in story.tasks.iter().enumerate() {
        task(f, story, position, view)?;
    }
    f.write_str("</main>\n</html>\n")
}

/// Nothing, if there are no items.
fn list(f: &mut fmt::Formatter<'_>, opening: &str, items: &[impl ToString]) -> fmt::Result {
    let items: String =
        items.iter().map(|it| format!("<li>{}</li>\n", Text(&it.to_string()))).collect();
    if items.is_empty() { Ok(()) } else { write!(f, "{opening}\n{items}</ul>\n") }
}

/// The class that colours a status.
fn tone(status: &str) -> &'static str {
    match status.to_lowercase().as_str() {
        "done" | "done_by_caller" | "compliant" | "approved" | "merged" => "good",
        "stopped" | "blocked" | "failed" | "killed" | "non_compliant" | "changes_requested" => {
            "bad"
        }
        "waiting" | "skipped" | "discarded" => "idle",
        _ => "open",
    }
}

fn badge(status: &str) -> String {
    format!("<span class=\"badge {}\">{}</span>", tone(status), Text(&status.replace('_', " ")))
}

/// Advice, with what it has in backticks set as code.
fn with_code(advice: &str) -> String {
    let parts = advice.split('`').map(Text).zip([false, true].into_iter().cycle());
    parts
        .map(|(part, code)| if code { format!("<code>{part}</code>") } else { part.to_string() })
        .collect()
}

fn header(f: &mut fmt::Formatter<'_>, story: &Story) -> fmt::Result {
    let now = &story.standing;
    let (branch, updated, title) = (Text(&now.branch), Text(&now.updated), Text(&now.title));
    writeln!(f, "<p class=\"quiet\"><code>{branch}</code> · {updated}</p>")?;
    writeln!(f, "<h1>{title} {}</h1>\n<dl class=\"figures\">", badge(&now.status.to_string()))?;
    for (name, value) in [
        ("Tasks", format!("{} of {}", now.tasks_completed, now.tasks_total)),
        ("Dispatches", story.dispatches.len().to_string()),
        ("Time", amounts::duration(now.seconds)),
        ("Tokens", amounts::tokens(now.tokens)),
        ("Cost", amounts::dollars(now.dollars)),
    ] {
        writeln!(f, "<div class=\"card\"><dt>{name}</dt><dd>{}</dd></div>", Text(&value))?;
    }
    f.write_str("</dl>\n")?;
    match (&now.blocked, &now.next) {
        (Some(stop), _) => {
            let (reason, says, next) = (stop.reason, Text(&stop.says), with_code(&stop.next));
            writeln!(
                f,
                "<div class=\"card stop\"><b>Stopped: {reason}</b><pre>{says}</pre>{next}</div>"
            )
        }
        (None, Some(next)) => writeln!(f, "<p>Next: <code>{}</code></p>", Text(next)),
        (None, None) => Ok(()),
    }
}

fn events(f: &mut fmt::Formatter<'_>, story: &Story) -> fmt::Result {
    let count = text::count(story.timeline.len(), "event");
    writeln!(f, "<details class=\"card\"><summary>{count}</summary><table>")?;
    f.write_str("<tr><th>After</th><th>Task</th><th>What happened</th></tr>\n")?;
    for moment in &story.timeline {
        writeln!(
            f,
            "<tr class=\"{}\"><td title=\"{}\">{}</td><td>{}</td><td>{}</td></tr>",
            if moment.setback { "setback" } else { "" },
            Text(&moment.at),
            amounts::duration(moment.after_seconds),
            Text(moment.task.as_deref().unwrap_or_default()),
            Text(&text::head_and_tail(&moment.text, PASSAGE_BYTES))
        )?;
    }
    f.write_str("</table></details>\n")
}

fn task(
    f: &mut fmt::Formatter<'_>,
    story: &Story,
    position: usize,
    task: &TaskView,
) -> fmt::Result {
    let (id, title, status) = (Text(&task.id), Text(&task.title), badge(task.status));
    writeln!(f, "<section class=\"card\" id=\"task-{position}\"><h3>{id}. {title} {status}</h3>")?;
    list(f, "<ul class=\"quiet\">", &task.evidence)?;
    for view in story.dispatches.iter().filter(|dispatch| dispatch.task == task.id) {
        dispatch(f, view)?;
    }
    if let Some((commit, diff)) = task.commit.as_ref().zip(task.diff.as_ref()) {
        let commit = Text(text::abbreviated(commit));
        write!(f, "<details><summary><b>Diff</b> <code>{commit}</code></summary><pre>")?;
        for line in text::head_and_tail(diff, DIFF_BYTES).lines() {
            let class = match line.bytes().next() {
                Some(b'+') => "added",
                Some(b'-') => "removed",
                Some(b' ') => "same",
                _ => "quiet",
            };
            writeln!(f, "<span class=\"{class}\">{}</span>", Text(line))?;
        }
        f.write_str("</pre></details>\n")?;
    }
    f.write_str("</section>\n")
}

fn dispatch(f: &mut fmt::Formatter<'_>, view: &DispatchView) -> fmt::Result {
    let said = view.last_word().unwrap_or_default();
    writeln!(
        f,
        "<details id=\"dispatch-{}\"><summary><b>{}</b> {} <span class=\"quiet\">{}</span>\
         <span class=\"said\">{}</span></summary>",
        view.number,
        Text(&view.agent),
        badge(&view.outcome()),
        Text(&view.facts()),
        Text(&text::short(&said, 200))
    )?;
    let passages = view.transcript.iter().flatten();
    let passages = passages.map(|passage| (passage.kind, passage.title.as_str(), &passage.text));
    for (kind, title, body) in passages.chain([("report", "report", &said)]) {
        write!(f, "<div class=\"passage {kind}\">{}", Text(title))?;
        if !body.is_empty() {
            write!(f, "<pre>\n{}</pre>", Text(&text::head_and_tail(body, PASSAGE_BYTES)))?;
        }
        f.write_str("</div>\n")?;
    }
    f.write_str("</details>\n")
}
