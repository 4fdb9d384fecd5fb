//! Serves a guest's calls. Every grant is checked here, at the top of its call.

use std::sync::atomic::AtomicU64;

use tokio::task::block_in_place;

use super::{
    broker::Sharer, history::History, model::Conversations, pacing::Pacing, workspace::Workspace,
};
use crate::{
    agents::LoadedAgent,
    config::bytes,
    events::{Answer, Bill, Call, Carrier, Event, Fault},
    session::{Command, Reservation, Session, Stopping, Worktree, setup},
    text, web,
};

/// What a small file or a folder costs of `limits.write_mb`, so that their number is bounded too.
const BLOCK_BYTES: u64 = 4096;
const NOTE_BYTES: usize = 1 << 20;

/// Where a dispatch works.
pub struct Place<'w> {
    pub worktree: &'w mut Worktree,
    /// The commit that is HEAD there.
    pub head: String,
    pub ticked_plan: Option<String>,
}

pub struct CallHandler<'d, 'w> {
    pub session: &'d Session,
    pub agent: &'d LoadedAgent,
    pub number: u32,
    carrier: &'d Carrier,
    place: Option<Place<'w>>,
    pub conversations: Conversations,
    sharer: Sharer<'d>,
    pub pacing: Pacing,
    /// Milliseconds spent waiting for rate limits.
    pub waited: &'d AtomicU64,
    /// The guest is waiting for the host.
    pub is_serving: bool,
    written: u64,
    noted: usize,
    setup_failure: Option<String>,
}

pub struct Served {
    pub answer: Answer,
    pub bill: Option<Bill>,
    pub reservation: Option<Reservation>,
}

impl From<Result<Answer, Fault>> for Served {
    fn from(answer: Result<Answer, Fault>) -> Self {
        Self { answer: answer.unwrap_or_else(Answer::Fault), bill: None, reservation: None }
    }
}

impl<'d, 'w> CallHandler<'d, 'w> {
    pub fn new(
        session: &'d Session,
        agent: &'d LoadedAgent,
        number: u32,
        carrier: &'d Carrier,
        place: Option<Place<'w>>,
        waited: &'d AtomicU64,
    ) -> Self {
        Self {
            session,
            agent,
            number,
            carrier,
            place,
            conversations: Conversations::default(),
            sharer: Sharer::new(session, agent, number),
            pacing: Pacing::default(),
            waited,
            is_serving: false,
            written: 0,
            noted: 0,
            setup_failure: None,
        }
    }

    pub fn admit(&mut self, call: Call) -> Call {
        admit(call, &mut self.noted)
    }

    /// Fetches changed dependencies before an author's command. This can pause the run, so it
    /// comes before the call is logged: a command that was logged counts as begun.
    pub async fn get_ready(&mut self, call: &Call) -> Stopping<()> {
        if let (Call::Exec { .. }, Some(external)) = (call, &self.agent.external) {
            self.await_turn(external).await?;
        }
        let grant = &self.agent.grant;
        if let (Call::Exec { .. }, Some(place)) = (call, &mut self.place)
            && grant.exec
            && !grant.write.is_empty()
        {
            let author = Some((&self.agent.scope, place.head.as_str()));
            self.setup_failure = setup::refresh(self.session, place.worktree, author).await?;
        }
        Ok(())
    }

    /// Catches up with a call that was served in an earlier session.
    pub fn recall(&mut self, call: Call, answer: &Answer) {
        match (call, answer) {
            (_, Answer::Fault(_)) => {}
            (Call::Write { path, contents }, _) => {
                self.written += cost(&path, &contents.into_vec().unwrap_or_default())
            }
            (Call::Team(call), answer) => self.sharer.recall(call, answer),
            (call, answer) => self.conversations.recall(self.agent, call, answer),
        }
    }

    /// `was_cut_off`: the host died during this call, which may have partly happened.
    pub async fn serve(&mut self, call: Call, was_cut_off: bool) -> Stopping<Served> {
        let answer = match call {
            Call::Briefing { name } => self.briefing(&name),
            Call::Note { .. } => {
                let spent =
                    || Fault::Limit(format!("notes are limited to {} MiB", NOTE_BYTES >> 20));
                (self.noted <= NOTE_BYTES).then_some(Answer::Nothing).ok_or_else(spent)
            }
            Call::Read { path } => {
                self.files(|files| files.read(&path)).and_then(|file| self.hand_over(&path, file))
            }
            Call::List { folder } => self.files(|files| files.list(&folder)),
            Call::Search { pattern, glob } => self.files(|files| {
                files.search(&pattern, glob.as_deref(), &self.session.recorder.secrets)
            }),
            Call::Write { path, contents } => {
                contents.into_vec().and_then(|contents| self.write(&path, &contents))
            }
            Call::Remove { path } => match self.change(|files| files.remove(&path)) {
                Err(Fault::NotFound(_)) if was_cut_off => Ok(Answer::Nothing),
                removed => removed,
            },
            Call::ChangedFiles { base, head } => {
                self.history(|history| history.changed_files(&base, &head))
            }
            Call::Diff { base, head, path } => {
                self.history(|history| history.diff(&base, &head, path.as_deref()))
            }
            Call::Log { head, count } => self.history(|history| history.log(&head, count)),
            Call::Show { revision, path } => self
                .history(|history| history.show(&revision, &path))
                .and_then(|file| self.hand_over(&path, file)),
            Call::Exec { script, stdin, timeout_seconds } => {
                let (limits, external) = (self.session.limits(), self.agent.external.as_ref());
                let most = external.map_or(limits.command_seconds, |_| limits.external_seconds);
                let seconds = timeout_seconds.map_or(most, |asked| most.min(asked.max(1).into()));
                let command =
                    Command { script: &script, stdin, seconds, external, ..Command::default() };
                match (self.exec(command, was_cut_off).await?, external) {
                    (Ok(ran), Some(_)) => return Ok(self.meter(ran)),
                    (answer, _) => answer,
                }
            }
            Call::Open { system, tools } => self.conversations.open(self.agent, system, tools),
            Call::Send { conversation, results, text } => {
                return self.send(conversation, results, text).await;
            }
            Call::Close { conversation } => Ok(self.conversations.close(conversation)),
            Call::Http(request) => self.http(request, was_cut_off).await,
            Call::Team(call) => Ok(self.sharer.serve(call).await?),
        };
        Ok(answer.into())
    }

    fn briefing(&self, name: &str) -> Result<Answer, Fault> {
        let document = self.carrier.brief.documents.iter().find(|document| document.name == name);
        let missing = || {
            Fault::NotFound(format!("the carrier lists no document `{}`", text::short(name, 200)))
        };
        let text = self.session.recorder.blobs.get(&document.ok_or_else(missing)?.text);
        text.map(Answer::Text).map_err(|error| Fault::Failed(error.to_string()))
    }

    /// An agent that asks for no files is given no worktree.
    fn no_worktree(&self) -> Fault {
        Fault::Denied(self.agent.scope.unasked("the worktree's files", "read"))
    }

    fn files<T>(&self, act: impl FnOnce(&Workspace) -> Result<T, Fault>) -> Result<T, Fault> {
        let worktree = &self.place.as_ref().ok_or_else(|| self.no_worktree())?.worktree;
        block_in_place(|| {
            act(&Workspace::open(worktree.slot.tree(), &self.agent.scope, &worktree.copies)?)
        })
    }

    fn change(
        &mut self,
        act: impl FnOnce(&Workspace) -> Result<(), Fault>,
    ) -> Result<Answer, Fault> {
        self.place.iter_mut().for_each(|place| place.worktree.touch());
        self.files(act).map(|()| Answer::Nothing)
    }

    fn write(&mut self, path: &str, contents: &[u8]) -> Result<Answer, Fault> {
        let scope = &self.agent.scope;
        scope.check_write(&scope.normalize(path)?).map_err(Fault::Denied)?;
        let (written, limit) =
            (self.written + cost(path, contents), self.session.limits().write_mb);
        if written > bytes(limit) {
            return Err(Fault::Limit(format!(
                "a dispatch may write {limit} MiB (limits.write_mb)"
            )));
        }
        self.change(|files| files.write(path, contents)).inspect(|_| self.written = written)
    }

    /// Redacting a file would corrupt it as soon as the agent wrote it back.
    fn hand_over(&self, path: &str, file: Vec<u8>) -> Result<Answer, Fault> {
        if self.session.recorder.secrets.is_in(&String::from_utf8_lossy(&file)) {
            let why = "it holds one of your keys, and no setting shows a key to an agent";
            return Err(Fault::Denied(self.agent.scope.deny(format!("reading `{path}`"), why)));
        }
        Ok(Answer::Bytes(file.into()))
    }

    fn history<T>(&self, act: impl FnOnce(&History) -> Result<T, Fault>) -> Result<T, Fault> {
        let scope = &self.agent.scope;
        let (true, Some(place), Ok(repo)) =
            (self.agent.grant.history, &self.place, self.session.repo())
        else {
            return Err(Fault::Denied(scope.unasked("git history", "history")));
        };
        block_in_place(|| {
            act(&History {
                repo,
                scope,
                head: &place.head,
                ticked_plan: place.ticked_plan.as_deref(),
            })
        })
    }

    async fn exec(
        &mut self,
        command: Command<'_>,
        was_cut_off: bool,
    ) -> Stopping<Result<Answer, Fault>> {
        let (session, scope) = (self.session, &self.agent.scope);
        let (true, Some(place)) = (self.agent.grant.exec, &mut self.place) else {
            let setting =
                "`capabilities.exec` with `read = [\"**\"]` in its manifest would allow it";
            return Ok(Err(Fault::Denied(scope.deny("running a command", setting))));
        };
        if was_cut_off {
            let tree = place.worktree.slot.snapshot().await?;
            let commit = session.commit_redacted(
                &tree,
                &place.head,
                "The tree after a command was cut off",
            )?;
            session.save(
                &session.recorder.read(|state| state.dispatches[self.number as usize].unit.clone()),
                &commit,
            )?;
            return Ok(Err(Fault::Interrupted(
                "The host was interrupted during this command. It may have run in part, and was \
                 not run again. Check what it left before you repeat it."
                    .into(),
            )));
        }
        let mut outcome = place.worktree.run(session, command).await?;
        if let Some(refused) = outcome.denial {
            let denial =
                scope.deny(&refused.resource, format!("`{}` would allow it", refused.setting));
            outcome.output += &format!("\n[sandbox] {denial}\n");
            session.record(Event::Denied { dispatch: Some(self.number), denial })?;
        }
        if let Some(failure) = self.setup_failure.take().filter(|_| outcome.status != 0) {
            outcome.output +=
                &format!("\n[host] The changed dependencies were not fetched. {failure}\n");
        }
        Ok(Ok(Answer::Ran {
            status: outcome.status,
            output: outcome.output,
            stopped_by: outcome.stopped_by,
        }))
    }

    async fn http(
        &mut self,
        request: crate::events::Request,
        was_cut_off: bool,
    ) -> Result<Answer, Fault> {
        if self.session.settings.no_network {
            return Err(Fault::Unavailable("this run makes no network request".into()));
        }
        if was_cut_off && !matches!(request.method.to_ascii_uppercase().as_str(), "GET" | "HEAD") {
            return Err(Fault::Interrupted(
                "the host was interrupted, and the request may have been sent".into(),
            ));
        }
        let agent = self.agent;
        let response = self.session.resources.web.send(&agent.grant.http, request).await;
        response.map(Answer::Response).map_err(|failure| match failure {
            web::Failure::NotAllowed(why) => {
                Fault::Denied(agent.scope.unasked(format!("a request ({why})"), "http"))
            }
            web::Failure::Invalid(why) => Fault::Invalid(why),
            web::Failure::Limit(why) => Fault::Limit(why),
            web::Failure::Failed(why) => Fault::Failed(why),
        })
    }
}

/// Each folder on the way counts as new, so that a resumed dispatch comes to the same sum.
fn cost(path: &str, contents: &[u8]) -> u64 {
    BLOCK_BYTES * path.matches('/').count() as u64 + BLOCK_BYTES.max(contents.len() as u64)
}

/// Empties a note that is past the quota. A call is logged before it is served.
pub fn admit(mut call: Call, noted: &mut usize) -> Call {
    if let Call::Note { text } = &mut call {
        *noted = noted.saturating_add(text.len());
        if *noted > NOTE_BYTES {
            text.clear();
        }
    }
    call
}
