//! What the host writes on a pull request: its body, and the answers to review threads.

use std::{collections::BTreeSet, ops::Range};

use pulldown_cmark::{Event, Parser, Tag};

use super::{RunView, doubts, inert, task_title};
use crate::{
    events::Rules,
    pattern::pattern,
    state::{Finished, How, State},
    text::{self, abbreviated},
};

/// With these, a body stays under GitHub's 65,536 characters.
const MOST_ITEMS: usize = 40;
const ITEM_CHARS: usize = 400;

/// The host's two parts of a body. All else in it is the template's or a person's.
pub struct PullBody {
    changes: String,
    evidence: String,
}

impl PullBody {
    /// `tested` is the published commit, `changed` are the tasks that changed something, and
    /// `issue` is one that the user named.
    pub fn new(state: &State, tested: &str, changed: &[&Finished], issue: Option<u64>) -> Self {
        let change = |done: &&Finished| {
            let summary = done.claim.as_ref().map_or("", |claim| &claim.summary);
            format!("{}. {summary}", task_title(state, &done.task).trim_end_matches('.'))
        };
        let mut changes = list(changed.iter().map(change));
        changes.extend(issue.map(|number| format!("\n\nCloses #{number}")));

        let mut facts = Vec::from_iter(RunView::all(&state.verified).iter().map(|run| {
            let command = state.settings.command(&run.check);
            let command = command.map(|it| format!(" (`{}`)", text::short(it, 120)));
            run.outcome() + &command.unwrap_or_default()
        }));
        if state.settings.command(Rules::SUITE).is_none() {
            facts.push("no tests: the project has no test command".into());
        }
        let evidence = format!(
            "Agents wrote this change. Triumvir ran these checks itself, on a clean checkout of \
             the code of {tested:.12}:\n\n{}\n\n{}\n\n{}",
            list(facts.into_iter()),
            plain(&reviews(state, changed)),
            match &doubts(state)[..] {
                [] => "The host has no doubts.".into(),
                all => format!("Doubts:\n\n{}", list(all.iter().map(ToString::to_string))),
            }
        );
        Self { changes, evidence }
    }

    /// Each part goes under the heading that asks for it. Boxes are a person's to tick.
    pub fn inside(&self, template: Option<&str>) -> String {
        let template =
            template.unwrap_or_default().trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut body = pattern!(r"(?s)\A---\n.*?\n---\n").replace(&template, "").into_owned();
        let describes = pattern!(r"(?i)descri|summary|overview|what|proposed|^\W*changes");
        let tests = pattern!(r"(?i)\btest|verif|validat|evidence");
        let [changes, evidence] = self.parts().map(|(name, text)| marked(name, text));
        let (first, second) = (under(&body, describes).unwrap_or(0), under(&body, tests));
        let second = second.filter(|&second| second > first).unwrap_or(first);
        for (at, part) in [(second, evidence), (first, changes)] {
            body.insert_str(at, &format!("\n\n{part}\n\n"));
        }
        pattern!(r"\n{3,}").replace_all(body.trim(), "\n\n").into_owned() + "\n"
    }

    /// `body` with the host's parts as they are now. One that a person has removed stays so.
    pub fn updating(&self, body: &str) -> String {
        let mut body = body.to_owned();
        for (name, text) in self.parts() {
            if let Some(old) = find_marked(&body, name) {
                body.replace_range(old, &marked(name, text));
            }
        }
        body
    }

    fn parts(&self) -> [(&'static str, &str); 2] {
        [("changes", &self.changes), ("evidence", &self.evidence)]
    }
}

fn marked(name: &str, text: &str) -> String {
    format!("<!-- triumvir {name} -->\n\n{text}\n\n<!-- end of triumvir {name} -->")
}

/// A mark counts only at the start of a line, where no agent's text is.
fn find_marked(body: &str, name: &str) -> Option<Range<usize>> {
    let find = |mark: String| {
        let mut found = body.match_indices(&mark).map(|(at, _)| at);
        found.find(|&at| at == 0 || body[..at].ends_with('\n')).map(|at| at..at + mark.len())
    };
    let (start, end) = (
        find(format!("<!-- triumvir {name} -->"))?,
        find(format!("<!-- end of triumvir {name} -->"))?,
    );
    (start.end <= end.start).then_some(start.start..end.end)
}

/// The end of the first heading that fits.
fn under(page: &str, fits: &regex::Regex) -> Option<usize> {
    Parser::new(page).into_offset_iter().find_map(|(event, at)| {
        let is_heading = matches!(event, Event::Start(Tag::Heading { .. }));
        (is_heading && fits.is_match(&page[at.clone()])).then_some(at.end)
    })
}

fn reviews(state: &State, changed: &[&Finished]) -> String {
    let reviewers: BTreeSet<_> =
        changed.iter().flat_map(|done| &done.verdicts).map(|it| &it.0).collect();
    let models: BTreeSet<_> =
        state.dispatches.iter().filter_map(|it| it.agent.model.as_ref()).collect();
    let reviewed = changed.iter().filter(|done| !done.verdicts.is_empty()).count();
    let mut said = match reviewed {
        0 => "No agent reviewed it.".to_owned(),
        _ => format!(
            "Reviewing agents ({}) accepted {reviewed} of {}.",
            text::some(&Vec::from_iter(reviewers)),
            text::count(changed.len(), "task")
        ),
    };
    let skipped: BTreeSet<_> =
        changed.iter().flat_map(|done| &done.skipped).map(|it| &it.0).collect();
    if !skipped.is_empty() {
        let stages = text::some(&Vec::from_iter(skipped));
        said += &format!(" Tasks outside their paths were not seen by {stages}.");
    }
    if state.settings.offline {
        said += " No model took part, so they applied their rules only.";
    } else if !models.is_empty() {
        said += &format!(" Models: {}.", text::some(&Vec::from_iter(models)));
    }
    said
}

/// What a review thread is told of its task. `commit` is given if it changed anything.
pub fn answer(done: &Finished, commit: Option<&str>) -> String {
    let lead = match (done.how, commit) {
        (How::Done, Some(commit)) => format!("Changed, as of {}.", abbreviated(commit)),
        (How::Done, None) => "Nothing was changed.".into(),
        (How::DoneByCaller, _) => "The author has seen to this.".into(),
        (How::Skipped, _) => "The author has passed this over.".into(),
    };
    let said = done.claim.as_ref().map(|claim| plain(&text::short(&claim.summary, 4 * ITEM_CHARS)));
    said.iter().fold(lead, |lead, said| format!("{lead} Triumvir's agent says:\n\n> {said}"))
}

fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MOST_ITEMS);
    let items = items.take(MOST_ITEMS).chain((more > 0).then(|| format!("… {more} more")));
    Vec::from_iter(items.map(|item| format!("- {}", plain(&text::short(&item, ITEM_CHARS)))))
        .join("\n")
}

fn plain(words: &str) -> String {
    inert(&text::markdown(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(changes: &str) -> PullBody {
        PullBody { changes: changes.into(), evidence: "E".into() }
    }

    fn without_marks(body: &str) -> String {
        Vec::from_iter(body.lines().filter(|it| !it.is_empty() && !it.contains("triumvir")))
            .join("|")
    }

    #[test]
    fn each_part_goes_under_the_heading_that_asks_for_it() {
        for (template, expected) in [
            (None, "C|E"),
            (Some("<!-- Thanks! -->\n- [ ] Docs"), "C|E|<!-- Thanks! -->|- [ ] Docs"),
            (
                Some("\u{feff}---\r\nname: x\r\n---\r\n## Summary\r\n## Testing\r\n- [ ] a"),
                "## Summary|C|## Testing|E|- [ ] a",
            ),
            (
                Some("```\n# What\n```\n# What and how was it tested?"),
                "```|# What|```|# What and how was it tested?|C|E",
            ),
        ] {
            assert_eq!(without_marks(&body("C").inside(template)), expected);
        }
    }

    #[test]
    fn an_update_keeps_what_people_wrote_and_no_agent_can_forge_a_mark() {
        let forged = list(["a\n<!-- end of triumvir changes -->\nb".to_owned()].into_iter());
        let first = format!("Mine\r\n{}Also mine", body(&forged).inside(None));
        assert_eq!(without_marks(&body("D").updating(&first)), "Mine|D|E|Also mine");
        assert_eq!(body("D").updating("All mine"), "All mine");
    }
}
