//! A group of tasks on its way through the review loop.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{Checked, Footing, Footings, run_of};
use crate::{
    events::{Commit, Doubt, DoubtKind, Finding, Role, Rules, Tests},
    review::{Review, Step},
    text,
};

#[derive(Debug, Clone)]
pub struct Unit {
    pub tasks: Vec<String>,
    pub role: Role,
    /// The commit that the unit builds on: one of the branch, unless this is work ahead.
    pub base: String,
    /// The unit whose candidate `base` was, until that very commit is on the branch.
    pub ahead_of: Option<String>,
    /// That unit, or one beneath it, has been repaired or dropped since.
    pub is_outdated: bool,
    /// The number of the first dispatch that can be of this attempt.
    pub since: usize,
    pub slot: Option<String>,
    pub review: Review,
    /// One for each task written so far. The last is the candidate.
    pub commits: Vec<Commit>,
    /// The tree that the author's next dispatch starts from, if it is not the candidate's.
    pub draft: Option<String>,
    /// The author's last dispatch has ended, and what it left is only in the worktree.
    pub unstaged: bool,
    /// The ref or tree that holds the worktree's files, until an agent may have changed them.
    pub saved: Option<String>,
    /// The dispatch that has begun and not ended.
    pub open: Option<u32>,
    /// Those of the stages that review beside the first, by position.
    pub open_beside: BTreeMap<usize, u32>,
    /// Set in the copy that [`Self::at_stage`] makes for such a stage.
    pub beside: Option<usize>,
    /// The host's evidence about the candidate.
    pub findings: Vec<Finding>,
    /// The writes that the host has undone, in any attempt.
    pub undone: Vec<Finding>,
    /// The files that the author wrote where git does not take them, in any attempt.
    pub left_out: Vec<String>,
    /// As they were on `base`.
    pub footings: Arc<Footings>,
    /// Each check's run on the candidate.
    pub evidence: Vec<Checked>,
    /// The runs on every candidate so far, which need no repeat on the same tree.
    pub runs: Vec<Checked>,
    /// How often each agent has been dispatched on each task.
    pub attempts: HashMap<(String, String), u32>,
    /// The candidate that the reviewers saw. A clean rebase gives the same change a new id.
    pub reviewed: Option<String>,
}

impl Unit {
    /// The candidate, or the base until there is one.
    pub fn head(&self) -> &str {
        self.commits.last().map_or(&self.base, |commit| &commit.id)
    }

    /// The parent of the commit for the task at `position`.
    pub fn parent(&self, position: usize) -> &str {
        self.commits.iter().take(position).next_back().map_or(&self.base, |commit| &commit.id)
    }

    /// The unit as one of its parallel reviews has it. Each but the first has its own worktree, so
    /// that none sees what another's commands leave.
    pub fn at_stage(&self, stage: usize) -> Self {
        let mut own = self.clone();
        own.review.turn_to(stage);
        if stage > 0 {
            own.slot = self.slot.as_ref().map(|slot| format!("{slot}-review{stage}"));
            (own.open, own.saved) = (self.open_beside.get(&stage).copied(), None);
            own.beside = Some(stage);
        }
        own
    }

    /// Every dispatch that has begun and not ended.
    pub fn open_dispatches(&self) -> impl Iterator<Item = u32> {
        self.open.into_iter().chain(self.open_beside.values().copied())
    }

    /// Whether all is written and committed, and nothing has rejected it.
    pub fn has_candidate(&self) -> bool {
        matches!(self.review.step(), Step::Check(_)) || self.is_checked()
    }

    /// Whether the candidate has passed its checks.
    pub fn is_checked(&self) -> bool {
        matches!(self.review.step(), Step::Review(_) | Step::Join)
    }

    /// The task that the current step is about.
    pub fn task(&self) -> &str {
        let position = match *self.review.step() {
            Step::Write(position) | Step::Commit(position) => position,
            Step::Stop(..) => self.commits.len(),
            _ => usize::MAX,
        };
        self.tasks.get(position).or(self.tasks.last()).map_or("", String::as_str)
    }

    /// Whether the worktree holds the only copy of the author's latest work.
    pub fn is_in_worktree(&self) -> bool {
        self.unstaged || (self.open.is_some() && self.is_writing())
    }

    pub(super) fn end_dispatch(&mut self, beside: Option<usize>) {
        match beside {
            Some(stage) => drop(self.open_beside.remove(&stage)),
            None => (self.open, self.unstaged) = (None, self.is_writing()),
        }
    }

    fn is_writing(&self) -> bool {
        self.role.may_write() && matches!(self.review.step(), Step::Write(_))
    }

    /// The suite's run on the candidate.
    pub fn tests(&self) -> Option<&Tests> {
        run_of(&self.evidence, Rules::SUITE)
    }

    pub fn footing(&self, check: &str) -> Footing {
        self.footings.get(check).cloned().unwrap_or_default()
    }

    /// The doubts about the candidate, which changes `files`.
    pub fn doubts(&self, files: &[String]) -> Vec<Doubt> {
        let found = self.evidence.iter().flat_map(|run| &run.tests.doubts);
        let found = found.filter(|doubt| doubt.kind != DoubtKind::Flaky);
        let mut doubts: Vec<_> = found.map(|it| it.clone().ruled(self.review.ruling())).collect();
        doubts.extend(self.findings.iter().filter_map(Doubt::of_protected));
        let undone = self.undone.iter().filter_map(|finding| finding.file.as_ref());
        let lost = [
            (
                self.left_out.iter().collect::<Vec<_>>(),
                "git ignores them or they are in a submodule",
            ),
            (undone.collect(), "the agent may not change them"),
        ];
        for (mut paths, why) in lost {
            paths.retain(|path| !files.contains(path));
            if !paths.is_empty() {
                let paths = text::some(&paths);
                let text = format!("Edits to {paths} were not committed: {why}.");
                doubts.push(DoubtKind::LeftOut.says(text));
            }
        }
        doubts
    }

    pub fn host_findings(&self) -> Vec<Finding> {
        self.undone.iter().chain(&self.findings).cloned().collect()
    }
}
