//! Takes the report of another job, which ran the change's code, as data that is not trusted.

use std::path::Path;

use super::{Change, gate::Verdict};
use crate::{
    error::{Error, Result},
    files,
    text::{abbreviated, short},
};

/// What that job found. Its fingerprints, its waivers and its status are not taken over.
pub fn read_report(change: &Change, path: &Path, strict: Option<bool>) -> Result<Verdict> {
    let (host, shown) = (change.host, path.display());
    let text = files::read_text("report", &host.unlinked(path)?)?;
    let unusable = |why: String| {
        Error::input(
            format!("{shown} is not a report that this release can use: {}", short(&why, 200)),
            "write it with `triumvir review --output json=FILE`, of the same release",
        )
    };
    let mut found: Verdict = serde_json::from_str(&text).map_err(|it| unusable(it.to_string()))?;
    if found.version != Verdict::VERSION {
        return Err(unusable(format!("it has version {}", found.version)));
    }
    let repo = host.repo()?;
    // The base may have moved on. But a report from beside it was made under other settings.
    let is_from_base = repo.refs().has_commit(&found.base)
        && repo.history().is_ancestor(&found.base, &change.base)?;
    let other = match (&found.merge_base, &found.head) {
        (from, to) if (from, to) != (&change.merge_base, &change.head) => {
            let [from, to, start, head] = [from, to, &change.merge_base, &change.head]
                .map(|commit| short(abbreviated(commit), 12));
            Some(format!("is about {from}..{to}, and the change is {start}..{head}"))
        }
        _ => (!is_from_base).then(|| "was made against another base".into()),
    };
    if let Some(other) = other {
        return Err(Error::input(
            format!("the report {shown} {other}"),
            "review this change again",
        ));
    }
    found.files = change.files();
    found.strict = strict.unwrap_or(host.config.review.strict);
    // A change that edits the other job's definition can write any report.
    found.insist_on(change.findings());
    Ok(found)
}
