//! `follow`: what is asked on a pull request becomes tasks, which are run, pushed and answered.
//! What is left to do is read off the log and the forge, so any step can be killed and redone.

mod feedback;

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    closing_session, own_idle,
    publish::{Base, PublishRequest, has_change, look_at, publish},
};
use crate::{
    config::{CommitType, seconds},
    context::{HostContext, Options, forge_of, remove_worktrees},
    error::{Error, ErrorKind, Result},
    events::{Event, Feedback, PullRequest, Topic},
    forge::{Forge, Pull, PullState},
    records::{self, FollowReport, Followed},
    run::{self, Moved, inspect_branch},
    state::{Ending, State},
    store::IterId,
    text,
    work::Input,
};
use feedback::{MOST_REPAIRS, News, Talk, mark};

/// The pause between two looks doubles while nothing happens.
const PAUSES: std::ops::Range<Duration> = Duration::from_secs(1)..Duration::from_secs(60);
/// How many looks in a row may fail while it waits.
const MOST_MISSES: u32 = 10;
/// How often one round takes in others' commits, before it leaves that to the next.
const MOST_CATCH_UPS: usize = 3;

#[derive(Debug, Clone, Copy)]
pub struct FollowRequest {
    pub wait: bool,
    pub allow_sensitive_files: bool,
}

struct Follower<'a> {
    host: &'a HostContext,
    id: &'a IterId,
    request: FollowRequest,
    options: &'a Options,
    forge: Box<dyn Forge>,
    report: FollowReport,
    /// Whether `run.notify` is to hear of a failure: nobody may be looking, or a run has ended.
    is_untold: bool,
}

/// `options` are those of the runs.
pub async fn follow(
    host: &HostContext,
    id: &IterId,
    request: FollowRequest,
    options: &Options,
) -> Result<FollowReport> {
    let state = host.state(id)?;
    let pull =
        state.published.pull.clone().filter(|_| state.ending != Ending::Discarded).ok_or_else(
            || {
                Error::input(
                    format!("iteration `{id}` has no pull request"),
                    format!("open one with `triumvir publish {id}`"),
                )
            },
        )?;
    let only = host.store()?.lock(&id.follow_lock(), Duration::from_millis(300)).await?;
    let _only = only.ok_or_else(|| {
        Error::input(
            format!("another process follows `{id}`"),
            format!("end it with `triumvir stop {id}`"),
        )
    })?;
    let project = forge_of(host, &pull.remote).await?;
    project.check_token()?;
    let (forge, report) = (project.connect(host.env.note)?, FollowReport::new(&state.iter, &pull));
    let mut follower =
        Follower { host, id, request, options, forge, report, is_untold: request.wait };
    match follower.go_on(&pull).await {
        Ok(status) => Ok(FollowReport { status, ..follower.report }),
        Err(error) => {
            if follower.is_untold && error.kind() != ErrorKind::Interrupted {
                run::notify(host, id, Err(&error)).await;
            }
            Err(error)
        }
    }
}

impl Follower<'_> {
    async fn go_on(&mut self, pull: &PullRequest) -> Result<Followed> {
        let limits = self.host.config.limits.with_flags(&self.options.limits)?;
        let deadline = Instant::now() + seconds(limits.seconds);
        let (mut pause, mut misses) = (PAUSES.start, 0);
        loop {
            let tasks = self.report.tasks.len();
            match self.round(pull.number).await {
                Ok(Followed::Open) if self.request.wait => misses = 0,
                Err(error)
                    if self.request.wait
                        && error.kind() == ErrorKind::Unexpected
                        && misses < MOST_MISSES =>
                {
                    (self.host.env.note)(&format!(
                        "warning: {}",
                        text::short(&error.to_string(), 400)
                    ));
                    misses += 1;
                }
                ended => return ended,
            }
            if pause == PAUSES.start || self.report.tasks.len() > tasks {
                (self.host.env.note)(&format!(
                    "waiting for reviews and CI at {}",
                    text::line(&pull.url)
                ));
                pause = PAUSES.start;
            }
            if Instant::now() + pause > deadline {
                return Err(Error::refused(
                    format!(
                        "the pull request is still open after limits.seconds = {}",
                        limits.seconds
                    ),
                    format!("go on with `triumvir follow {} --wait`", self.id),
                ));
            }
            if self.is_stopped_within(pause).await? {
                return Ok(Followed::Stopped);
            }
            pause = (pause * 2).min(PAUSES.end);
        }
    }

    async fn is_stopped_within(&self, pause: Duration) -> Result<bool> {
        let store = self.host.store()?;
        let asked = async {
            while !store.is_locked(&self.id.stop_lock()) {
                sleep(Duration::from_millis(100)).await;
            }
        };
        self.unless_interrupted(async { Ok(tokio::time::timeout(pause, asked).await.is_ok()) })
            .await
    }

    async fn unless_interrupted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.host.env.interrupt.run_until_cancelled(work).await.ok_or_else(Error::interrupted)?
    }

    async fn round(&mut self, number: u64) -> Result<Followed> {
        let (host, id) = (self.host, self.id);
        // The user is at work on it.
        if self.request.wait && host.store()?.is_owned(id) {
            return Ok(Followed::Open);
        }
        let pull = self.unless_interrupted(self.forge.pull(number)).await?;
        match (pull.state, host.state(id)?.ending) {
            (PullState::Merged, _) => return self.close().await.map(|()| Followed::Merged),
            (PullState::Closed, _) => return Ok(Followed::Closed),
            (_, Ending::Merged | Ending::Discarded) => {
                return Err(Error::refused(format!("iteration `{id}` is closed"), "start another"));
            }
            _ => {}
        }
        let news =
            self.unless_interrupted(News::gather(&*self.forge, &pull, &host.state(id)?)).await?;
        let given_up = news.given_up.clone();
        self.raise(news).await?;

        let state = host.state(id)?;
        let published = &state.published;
        let is_pushed = published.remote.as_ref().is_some_and(|remote| published.is_at(remote));
        let is_published = is_pushed && published.latest().is_some_and(|it| it.tip == state.tip);
        let has_work =
            state.ending != Ending::Done || !is_published || !published.unanswered.is_empty();
        // While it waits, commits that are only here may be unfinished.
        let may_be_moved =
            !self.request.wait || published.marks.iter().all(|it| it.commit() != pull.head);
        let took_in = (has_work || may_be_moved) && self.take_in().await?;
        if has_work || took_in {
            return self.work_off(&pull).await;
        }
        if !given_up.is_empty() {
            return Err(Error::refused(
                format!("CI still fails after {MOST_REPAIRS} repairs: {}", text::some(&given_up)),
                format!("mend it yourself, or say how in a review and run `triumvir follow {id}`"),
            ));
        }
        if let Some((known, latest)) =
            published.pull.as_ref().zip(published.marks.last()).filter(|_| !self.request.wait)
        {
            let base = Base::find(host.repo()?, id, &known.base, Some(&known.remote));
            self.report.warnings =
                Vec::from_iter(self.unless_interrupted(base).await?.conflicts(latest.commit())?);
        }
        Ok(Followed::Open)
    }

    /// Runs what is unfinished, publishes that, and answers.
    async fn work_off(&mut self, pull: &Pull) -> Result<Followed> {
        let (host, id) = (self.host, self.id);
        let options = &Options { untold: true, ..self.options.clone() };
        self.is_untold = true;
        let mut summary = run::run(host, Input::Recorded, options).await?;
        for _ in 0..MOST_CATCH_UPS {
            if summary.blocked.is_some() || !self.take_in().await? {
                break;
            }
            summary = run::run(host, Input::Recorded, options).await?;
        }
        if summary.blocked.is_none() {
            let allow_sensitive_files = self.request.allow_sensitive_files;
            let request = PublishRequest { allow_sensitive_files, ..PublishRequest::default() };
            let published = publish(host, id, &request).await?;
            (self.report.commit, self.report.warnings) =
                (Some(published.commit), published.warnings);
            self.answer(pull).await?;
        }
        run::notify(host, id, Ok(&summary)).await;
        self.is_untold = self.request.wait;
        self.report.run = Some(summary).filter(|it| it.blocked.is_some());
        Ok(if self.report.run.is_some() { Followed::Stopped } else { Followed::Open })
    }

    async fn raise(&mut self, News { feedback, mut tasks, passed_over, .. }: News) -> Result<()> {
        self.report.passed_over = passed_over;
        if tasks.is_empty() {
            return Ok(());
        }
        let _owner = own_idle(self.host, self.id).await?;
        let recorder = closing_session(self.host, self.id)?.recorder;
        for task in &mut tasks {
            let mut texts = [&mut task.text].into_iter().chain(&mut task.context);
            texts.try_for_each(|text| recorder.blobs.shelve(text))?;
        }
        recorder.record(Event::Raised { feedback, tasks })?;
        recorder.sync()
    }

    /// Gives the iteration what others have pushed, so that the tests see the whole.
    /// Whether there was any.
    async fn take_in(&self) -> Result<bool> {
        let _owner = own_idle(self.host, self.id).await?;
        let session = closing_session(self.host, self.id)?;
        let (repo, state) = (session.repo()?, session.recorder.read(State::clone));
        let name = state.published.latest().map(|it| it.branch.clone()).unwrap_or_default();
        let branch = self
            .unless_interrupted(look_at(&session, &state, name, state.published.remote.as_deref()))
            .await?;
        // A run first settles a branch that is not where the log has it.
        let is_settled =
            matches!(inspect_branch(repo, self.id, &state)?, Moved::No) && state.units.is_empty();
        let Some(theirs) = branch.theirs()?.filter(|_| is_settled) else { return Ok(false) };
        let Some(tree) = branch.with_theirs(theirs)? else { return Ok(false) };
        repo.refs().save(&self.id.saved_ref(theirs), theirs)?;
        let subject = session.subject(None, CommitType::Chore, "take in what others pushed");
        let commit = repo.commit(&tree, &state.tip, &subject).await?;
        session
            .recorder
            .advance(repo, Event::TookIn { theirs: theirs.into(), commit })
            .map(|()| true)
    }

    async fn answer(&mut self, pull: &Pull) -> Result<()> {
        let _owner = own_idle(self.host, self.id).await?;
        let session = closing_session(self.host, self.id)?;
        let state = session.recorder.read(State::clone);
        let talk = self.unless_interrupted(Talk::read(&*self.forge, pull)).await?;
        for Feedback { task, about } in &state.published.unanswered {
            if let (Topic::Comment { id }, Some(done)) = (about, state.finished(task))
                && let Some(thread) =
                    talk.threads.iter().find(|thread| thread.comments.iter().any(|it| it.id == *id))
                && !talk.is_answered(id)
            {
                let is_changed = has_change(session.repo()?, &state, done)?;
                let answer =
                    records::answer(done, self.report.commit.as_deref().filter(|_| is_changed));
                let answer =
                    format!("{}\n\n{}", session.recorder.secrets.redact(&answer), mark(id));
                self.unless_interrupted(self.forge.answer(pull.number, thread, &answer)).await?;
                self.report.answered += 1;
            }
            session.record(Event::Answered { task: task.clone() })?;
            session.recorder.sync()?;
            self.report.tasks.push(task.clone());
        }
        Ok(())
    }

    /// The forge has merged the work, so the iteration is over.
    async fn close(&self) -> Result<()> {
        let _owner = own_idle(self.host, self.id).await?;
        let session = closing_session(self.host, self.id)?;
        if session.recorder.read(State::is_closed) {
            return Ok(());
        }
        session.wait_until_idle().await?;
        session.save_unfinished().await?;
        remove_worktrees(&session.slots)?;
        session.record(Event::Merged)?;
        session.recorder.sync()
    }
}
