//! The branch that an iteration was published as, and what has come of its pull request.

use crate::events::{Event, Feedback, Publication, PullRequest};

#[derive(Debug, Clone, Default)]
pub struct Published {
    /// The commits that the branch has had, oldest first. A new branch starts them afresh.
    pub marks: Vec<Mark>,
    /// Where the branch was last pushed.
    pub remote: Option<String>,
    pub pull: Option<PullRequest>,
    /// All that has become a task, on any pull request.
    pub feedback: Vec<Feedback>,
    /// Those whose work is not yet pushed and answered.
    pub unanswered: Vec<Feedback>,
}

/// A commit of the published branch whose code the iteration has.
#[derive(Debug, Clone)]
pub enum Mark {
    Own {
        publication: Publication,
        is_pushed: bool,
    },
    /// `commit` is the one that gave the iteration the change.
    Taken {
        theirs: String,
        commit: String,
    },
}

impl Mark {
    pub fn commit(&self) -> &str {
        match self {
            Self::Own { publication, .. } => &publication.commit,
            Self::Taken { theirs, .. } => theirs,
        }
    }

    pub fn publication(&self) -> Option<&Publication> {
        if let Self::Own { publication, .. } = self { Some(publication) } else { None }
    }
}

impl Published {
    pub fn latest(&self) -> Option<&Publication> {
        self.marks.iter().rev().find_map(Mark::publication)
    }

    /// Whether this remote has been given the latest publication.
    pub fn is_at(&self, remote: &str) -> bool {
        let latest = self.marks.iter().rfind(|mark| mark.publication().is_some());
        matches!(latest, Some(Mark::Own { is_pushed: true, .. }))
            && self.remote.as_deref() == Some(remote)
    }

    /// Others' commits, each with the one that gave the iteration their change.
    pub fn taken(&self) -> impl Iterator<Item = (&str, &str)> {
        self.marks.iter().filter_map(|mark| match mark {
            Mark::Taken { theirs, commit } => Some((&**theirs, &**commit)),
            Mark::Own { .. } => None,
        })
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Published { publication } => {
                if self.latest().is_some_and(|latest| latest.branch != publication.branch) {
                    *self =
                        Self { feedback: std::mem::take(&mut self.feedback), ..Self::default() };
                }
                self.marks.push(Mark::Own { publication: publication.clone(), is_pushed: false });
            }
            Event::Pushed { remote } => {
                self.remote = Some(remote.clone());
                let latest = self.marks.iter_mut().rfind(|mark| mark.publication().is_some());
                if let Some(Mark::Own { is_pushed, .. }) = latest {
                    *is_pushed = true;
                }
            }
            Event::PullOpened { pull } => self.pull = Some(pull.clone()),
            Event::TookIn { theirs, commit } => {
                self.marks.push(Mark::Taken { theirs: theirs.clone(), commit: commit.clone() });
            }
            Event::Raised { feedback, .. } => {
                self.feedback.extend_from_slice(feedback);
                self.unanswered.extend_from_slice(feedback);
            }
            Event::Answered { task } => self.unanswered.retain(|it| it.task != *task),
            _ => {}
        }
    }
}
