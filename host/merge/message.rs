//! Commit messages for other people's eyes, in the repository's own style.

use crate::{
    config::{About, CommitType, Project, Subject},
    error::Result,
    events::{LogEntry, TESTER_TASK},
    pattern::pattern,
    records::{self, inert},
    session::Session,
    state::{Finished, State},
    text,
    work::Habits,
};

const WIDTH: usize = 72;
const SUMMARY_CHARS: usize = 1_000;
const LISTED_TASKS: usize = 50;

pub struct Messages<'a> {
    state: &'a State,
    project: &'a Project,
    habits: Habits,
}

impl<'a> Messages<'a> {
    /// `chosen` is today's `project.subject`.
    pub fn new(session: &'a Session, state: &'a State, chosen: Option<&Subject>) -> Result<Self> {
        let mut habits = Habits::of(session.repo()?, &state.start, &state.iter)?;
        habits.subject =
            chosen.or(session.project().subject.as_ref()).cloned().unwrap_or(habits.subject);
        Ok(Self { state, project: session.project(), habits })
    }

    /// For the whole iteration, as a pull request has it.
    pub fn title(&self) -> String {
        let work: Vec<_> = self.state.completed().collect();
        self.subject(None, &work, &self.state.work.title)
    }

    /// `old` is the task's commit on the iteration's branch.
    pub fn of_task(&self, task: &str, old: &LogEntry) -> String {
        let title = records::task_title(self.state, task);
        let subject = self.subject(Some(task), self.state.finished(task).as_slice(), &title);
        let claim = self.state.finished(task).and_then(|done| done.claim.as_ref());
        let summary =
            claim.filter(|_| self.habits.has_bodies).map(|claim| filled(&claim.summary, ""));
        let whole_title = subject.ends_with('…').then(|| filled(&title, ""));
        joined([Some(subject), whole_title, summary, Some(trailers(old))])
    }

    /// One message for several commits, each with its task if it has one. `summary` is the user's.
    pub fn of_all(&self, commits: &[(Option<&str>, &LogEntry)], summary: Option<&str>) -> String {
        let item = |(task, old): &(Option<&str>, &LogEntry)| {
            let title = task.map_or(old.subject().into(), |it| records::task_title(self.state, it));
            filled(&title, "- ")
        };
        let mut items: Vec<_> = commits.iter().take(LISTED_TASKS).map(item).collect();
        items.extend(
            (commits.len() > LISTED_TASKS)
                .then(|| format!("- … {} more", commits.len() - LISTED_TASKS)),
        );
        let first = commits.iter().find(|(task, _)| task.is_some_and(|it| it != TESTER_TASK));
        let list = (commits.len() > 1).then(|| items.join("\n"));
        joined([
            Some(self.title()),
            summary.map(|it| textwrap::fill(&text::visible(it.trim()), WIDTH)),
            list,
            first.map(|it| trailers(it.1)),
        ])
    }

    fn subject(&self, task: Option<&str>, work: &[&Finished], title: &str) -> String {
        let (title, kind, plain) =
            (&inert(&text::line(title)), self.kind(work, title), Subject::plain(false));
        let is_whole = Subject::is_typed(title) && self.habits.subject == Subject::conventional();
        let template = if is_whole { &plain } else { &self.habits.subject };
        About { iter: &self.state.iter, task, kind, title }.subject(Some(template))
    }

    /// Release tools act on the type, so a change to the documents or the tests alone is no `feat`.
    fn kind(&self, work: &[&Finished], title: &str) -> CommitType {
        let plan = self.state.work.source.path();
        let files: Vec<_> = work
            .iter()
            .flat_map(|done| &done.files)
            .filter(|it| Some(it.as_str()) != plan)
            .collect();
        let all = |are: &dyn Fn(&str) -> bool| !files.is_empty() && files.iter().all(|it| are(it));
        if all(&|path| self.project.test_paths.matches(path)) {
            CommitType::Test
        } else if all(&|path| pattern!(r"(?i)\.(?:mdx?|rst|adoc)$").is_match(path)) {
            CommitType::Docs
        } else if pattern!(r"(?i)^(?:fix|mend|correct|repair)\b").is_match(title) {
            CommitType::Fix
        } else {
            records::commit_type(self.state, work.first().map_or("", |done| &done.task))
        }
    }
}

/// What the repository's hooks added to a commit, such as a sign-off.
fn trailers(old: &LogEntry) -> String {
    old.message.split_once('\n').map_or("", |(_, rest)| rest).trim().into()
}

fn filled(words: &str, mark: &str) -> String {
    let hanging = " ".repeat(mark.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(mark).subsequent_indent(&hanging);
    let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    inert(&textwrap::fill(&text::short(words, SUMMARY_CHARS), options))
}

fn joined(paragraphs: [Option<String>; 4]) -> String {
    Vec::from_iter(paragraphs.into_iter().flatten().filter(|it| !it.is_empty())).join("\n\n")
}
