//! The report of a merge.

use serde::Serialize;

use super::TestSummary;
use crate::{
    error::{Error, Result},
    events::{Doubt, Rules},
    state::{Merge, State, run_of},
    text,
};

#[derive(Debug, Clone, Serialize)]
pub struct MergeReport {
    version: u32,
    status: &'static str,
    pub iter: String,
    pub base: String,
    pub commit: String,
    pub commits: String,
    rebased: bool,
    retested: bool,
    tests: TestSummary,
    doubts: Vec<Doubt>,
    /// Absent if it was left out.
    pub journal: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    squashed: bool,
    /// The pull request, if the forge did the merge.
    #[serde(skip_serializing_if = "Option::is_none")]
    through: Option<String>,
    /// An earlier command had completed the merge.
    already: bool,
    /// The ref that holds the branch, if this command deleted it.
    pub branch_saved_at: Option<String>,
    /// The refs that hold unfinished work.
    pub saved: Vec<String>,
    pub warnings: Vec<String>,
}

impl MergeReport {
    pub fn new(state: &State) -> Result<Self> {
        let (merge, published) = (state.merge.as_ref(), &state.published);
        let (base, commit, commits) = match (merge, &published.pull, published.latest()) {
            (Some(Merge { proposal, .. }), ..) => {
                (&proposal.base, &proposal.commit, proposal.commits.clone())
            }
            (None, Some(pull), Some(it)) => {
                (&pull.base, &it.commit, format!("{}..{}", state.start, it.commit))
            }
            _ => return Err(Error::unexpected("no merge is on record")),
        };
        let retests = merge.map_or(&[][..], |merge| &merge.retests);
        Ok(Self {
            version: 1,
            status: "MERGED",
            iter: state.iter.clone(),
            base: base.clone(),
            commit: commit.clone(),
            commits,
            rebased: merge.is_some_and(|merge| merge.proposal.rebased),
            retested: !retests.is_empty(),
            tests: TestSummary::of(
                [retests, &state.verified].iter().find_map(|runs| run_of(runs, Rules::SUITE)),
            ),
            doubts: super::doubts(state),
            journal: merge
                .filter(|it| !it.proposal.request.no_journal)
                .map(|_| super::journal_path(state)),
            squashed: merge.is_some_and(|merge| merge.proposal.request.squash),
            through: published.pull.as_ref().filter(|_| merge.is_none()).map(|it| it.url.clone()),
            already: merge.is_none_or(|merge| merge.wrapped_up),
            branch_saved_at: None,
            saved: Vec::new(),
            warnings: Vec::new(),
        })
    }

    pub fn text(&self) -> String {
        let Self { iter, base, commit, tests, journal, .. } = self;
        let mut lines = match self.already {
            true => {
                let how = self.through.as_ref().map(|url| format!("through {}", text::line(url)));
                let how = how.unwrap_or(format!("as {commit:.12}"));
                vec![format!("iter/{iter} is already merged into {base}, {how}.")]
            }
            false => {
                let how = if self.rebased { "rebased" } else { "fast-forward" };
                let how = if self.squashed { "squashed" } else { how };
                let when = if self.retested { "Retest" } else { "Tests" };
                vec![
                    format!("Merged iter/{iter} into {base} ({how}), now at {commit:.12}."),
                    format!("{when}: {tests}"),
                    format!("Journal: {}", journal.as_deref().unwrap_or("left out")),
                ]
            }
        };
        lines.extend(
            self.doubts.iter().map(|it| format!("Doubt: {}", text::short(&it.to_string(), 400))),
        );
        lines
            .extend(self.branch_saved_at.iter().map(|at| format!("Branch deleted; saved at {at}")));
        lines.extend(self.saved.iter().map(|at| format!("Unfinished work saved at {at}")));
        lines.extend(self.warnings.iter().map(|it| format!("Warning: {}", text::short(it, 400))));
        lines.join("\n") + "\n"
    }
}
