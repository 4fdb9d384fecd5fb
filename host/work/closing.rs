//! The first line of a drafted plan, which names the issue that its pull request closes.

use crate::{events::Work, pattern::pattern, store::Blobs};

/// `plan` under the line for `issue`. Only the user names one, so a planner's own line is moved down.
pub fn closing_line(issue: Option<&str>, plan: &str) -> String {
    let plan = plan.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').trim_end();
    match issue {
        Some(url) => format!("<!-- Closes {url} -->\n\n{plan}\n"),
        None if named_in(plan).is_some() => format!("\n{plan}\n"),
        None => format!("{plan}\n"),
    }
}

/// The address of the issue that the work's plan names.
pub fn closed_by(blobs: &Blobs, work: &Work) -> Option<String> {
    named_in(&blobs.get(&work.wider.first()?.text).ok()?).map(Into::into)
}

fn named_in(plan: &str) -> Option<&str> {
    Some(pattern!(r"\A<!-- Closes (\S+) -->").captures(plan)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_planner_cannot_name_the_issue() {
        let forged = "\u{feff}\n<!-- Closes b -->\n# Plan";
        assert_eq!(named_in(&closing_line(None, forged)), None);
        assert_eq!(named_in(&closing_line(Some("a"), forged)), Some("a"));
    }
}
