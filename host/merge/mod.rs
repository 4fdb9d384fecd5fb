//! `merge`: proposes a commit, tests it if need be, and lands it. Any step can be killed and redone.

mod discard;
mod migrate;
mod notify;
mod propose;
mod rebase;

use std::sync::Arc;

use crate::{
    config::{REPOSITORY_FILE, seconds},
    context::Host,
    error::{Error, ErrorKind, Result},
    events::{Event, Light, MergeRequest, Proposal, Reason},
    git::Slot,
    records::MergeReport,
    run::Options,
    sandbox,
    session::{Desk, refuse_checked_out},
    state::{Ending, State},
    store::IterId,
    text,
};

/// No iteration's id starts like this.
const MERGE_LOCK: &str = "@merge";
const LISTED_PATHS: usize = 50;

impl Host {
    /// Lands an iteration on its base. Of `options`, only the grants count.
    pub async fn merge(
        &self,
        id: &IterId,
        request: MergeRequest,
        options: &Options,
    ) -> Result<MergeReport> {
        if request.summary.as_deref().is_some_and(|summary| summary.trim().is_empty()) {
            return Err(Error::input("--summary is empty", "give a text, or leave the flag out"));
        }
        let _owner = self.own_idle(id).await?;
        let (mut desk, delete_branch) = (self.closing_desk(id)?, request.delete_branch);
        match desk.recorder.read(|state| state.ending.clone()) {
            Ending::Merged => {}
            Ending::Discarded => {
                let message = format!("iteration `{id}` was discarded");
                return Err(Error::refused(message, "`triumvir run` starts it afresh"));
            }
            _ => {
                let _turn = self.take_turn().await?;
                self.land(&mut desk, request, options).await?;
            }
        }
        self.wrap_up(&desk, delete_branch).await
    }

    /// The terms of a merge that has begun, for `resume` to complete it with.
    pub fn begun_merge(&self, id: &IterId) -> Result<Option<MergeRequest>> {
        let Some(merge) = self.state(id)?.merge else { return Ok(None) };
        let mut request = merge.proposal.request;
        // The consent was to those files, and not to what has been committed since.
        request.allow_sensitive_files &=
            self.repo()?.refs().read(&id.branch_ref())? == Some(merge.proposal.tip);
        request.delete_branch &= !merge.wrapped_up;
        Ok(Some(request))
    }

    /// Only one command at a time moves a base.
    pub async fn take_turn(&self) -> Result<crate::store::Lock> {
        let (store, limit) = (self.store()?, self.config.limits.git_seconds);
        let lock = tokio::select! {
            lock = store.lock(MERGE_LOCK, seconds(limit)) => lock?,
            () = self.around.interrupt.cancelled() => return Err(Error::interrupted()),
        };
        lock.ok_or_else(|| {
            Error::refused(
                format!("another merge is still at work after limits.git_seconds = {limit}"),
                "try again when it has ended",
            )
        })
    }

    async fn land(&self, desk: &mut Desk, request: MergeRequest, options: &Options) -> Result<()> {
        let repo = self.repo()?;
        if let Some(Proposal { base, from, commit, .. }) =
            self.landed(&desk.recorder.read(State::clone))?
        {
            // If the base has moved on since, the files came with it.
            if repo.refs().read(&format!("refs/heads/{base}"))?.as_ref() == Some(&commit) {
                repo.landing(&base, from.as_deref(), &commit).run().await?;
            }
        } else if let Err(error) = self.attempt(desk, request, options).await {
            let state = desk.recorder.read(State::clone);
            let refused = matches!(error.kind(), ErrorKind::Refused | ErrorKind::Input);
            if refused && state.merge.is_some() && self.landed(&state)?.is_none() {
                desk.record(Event::Withdrawn)?;
                drop_scratch(desk)?;
            }
            return Err(error);
        }
        desk.record(Event::Merged)?;
        desk.recorder.sync()
    }

    /// The proposal that the base has taken, if it has.
    pub fn landed(&self, state: &State) -> Result<Option<Proposal>> {
        let Some(merge) = state.merge.as_ref().filter(|merge| merge.landing) else {
            return Ok(None);
        };
        let (repo, proposal) = (self.repo()?, &merge.proposal);
        let Some(tip) = repo.refs().read(&format!("refs/heads/{}", proposal.base))? else {
            return Ok(None);
        };
        Ok(repo.history().is_ancestor(&proposal.commit, &tip)?.then(|| proposal.clone()))
    }

    async fn attempt(
        &self,
        desk: &mut Desk,
        request: MergeRequest,
        options: &Options,
    ) -> Result<()> {
        let (repo, proposal) = (self.repo()?, self.propose(desk, request).await?);
        let retests = self.equip_for_retest(desk, &proposal, options)?;
        desk.record(Event::Merging { proposal: Box::new(proposal.clone()) })?;
        repo.refs().save(&scratch(&desk.id), &proposal.commit)?;
        if retests {
            self.retest(desk, &proposal).await?;
        }
        if self.around.interrupt.is_cancelled() {
            return Err(Error::interrupted());
        }
        let Proposal { base, from, commit, request, .. } = proposal;
        desk.record(Event::Landing {
            base: base.clone(),
            from: from.clone(),
            commit: commit.clone(),
            delete_branch: request.delete_branch,
        })?;
        desk.recorder.sync()?;
        repo.landing(&base, from.as_deref(), &commit).run().await
    }

    /// Gets the sandbox and the consent to setup, unless this very code has passed a clean test.
    fn equip_for_retest(
        &self,
        desk: &mut Desk,
        proposal: &Proposal,
        options: &Options,
    ) -> Result<bool> {
        let (repo, state) = (self.repo()?, desk.recorder.read(State::clone));
        let mut session = (*desk.session).clone();
        let unmoved = !proposal.rebased && proposal.onto == state.start;
        if let Some(tests) = state.verified.filter(|tests| tests.light != Light::Red && unmoved) {
            let changed = repo.diffs().paths(&tests.commit, &proposal.tip)?;
            if changed.iter().all(|path| session.project.is_record(path)) {
                return Ok(false);
            }
        }
        // The commands are fixed at the start, unless the user has since committed others.
        let (today, since) =
            (&self.config.project, repo.diffs().paths(&state.start, &proposal.onto)?);
        if today.test.is_some() && since.iter().any(|path| path == REPOSITORY_FILE) {
            let project = &mut session.project;
            (project.setup, project.test) = (today.setup.clone(), today.test.clone());
            project.junit.clone_from(&today.junit);
        }
        if session.project.test.is_some() {
            session.protection =
                Some(desk.kit.sandbox.insert(self.sandbox(options.unsandboxed)?).protection());
            let allow = |command| {
                self.allow_setup(command, options.allow_setup, options.allow_new_dependencies)
            };
            desk.kit.setup = session.project.setup.as_deref().map(allow).transpose()?;
        }
        desk.session = Arc::new(session);
        Ok(true)
    }

    async fn retest(&self, desk: &Desk, proposal: &Proposal) -> Result<()> {
        let tested = tokio::select! {
            tested = desk.test_clean(&proposal.commit) => Some(tested),
            () = self.around.interrupt.cancelled() => None,
        };
        sandbox::wait_until_idle(&desk.guard, seconds(desk.limits().git_seconds)).await?;
        let tests = tested.ok_or_else(Error::interrupted)?.map_err(|stop| {
            let fix = match stop.reason {
                Reason::NeedsGrant => stop.next.replace("resume ID", &format!("merge {}", desk.id)),
                _ => stop.next,
            };
            Error::refused(format!("the retest could not run. {}", stop.says), fix)
        })?;
        let (red, gist) = (tests.light == Light::Red, text::head_and_tail(&tests.gist, 1_000));
        desk.record(Event::Retested { tests })?;
        if red {
            let (id, base) = (&desk.id, &proposal.base);
            return Err(Error::refused(
                format!("the tests fail on iter/{id} as merged into {base}. {gist}"),
                format!("commit a fix on iter/{id} or on {base}, then merge again"),
            ));
        }
        Ok(())
    }

    /// What follows the landing. None of it can undo the merge, so a failure is only a warning.
    async fn wrap_up(&self, desk: &Desk, delete_branch: bool) -> Result<MergeReport> {
        let mut report = desk.recorder.read(MergeReport::new)?;
        let merge = desk.recorder.read(|state| state.merge.clone());
        let Some(merge) = merge else { return Ok(report) };
        if delete_branch || (merge.proposal.request.delete_branch && !merge.wrapped_up) {
            match self.delete_merged(desk, &merge.proposal.tip) {
                Ok(reference) => report.branch_saved_at = Some(reference),
                Err(error) => report.warnings.push(format!("the branch stays: {error}")),
            }
        }
        if merge.wrapped_up {
            return Ok(report);
        }
        match desk
            .save_unfinished()
            .await
            .and_then(|saved| Slot::remove(&desk.slots).map(|()| saved))
        {
            Ok(saved) => report.saved = saved,
            Err(error) => report.warnings.push(format!("{} stays: {error}", desk.slots.display())),
        }
        drop_scratch(desk)?;
        if let Some(command) = &self.config.merge.notify {
            match self.notify(desk, command, &report).await {
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                ended => report.warnings.extend(ended.err().map(|error| error.to_string())),
            }
        }
        desk.record(Event::WrappedUp)?;
        desk.recorder.sync().map(|()| report)
    }

    fn delete_merged(&self, desk: &Desk, tip: &str) -> Result<String> {
        refuse_checked_out(self.repo()?, &format!("iter/{}", desk.id))?;
        let reference = desk.id.saved_ref(tip);
        self.repo()?.refs().save(&reference, tip)?;
        self.repo()?.refs().delete(&desk.id.branch_ref(), tip).map(|()| reference)
    }
}

/// The ref that holds a proposal until it has landed.
fn scratch(id: &IterId) -> String {
    format!("refs/triumvir/{id}/merge")
}

pub(super) fn drop_scratch(desk: &Desk) -> Result<()> {
    let (repo, name) = (desk.repo()?, scratch(&desk.id));
    repo.refs().read(&name)?.map_or(Ok(()), |commit| repo.refs().delete(&name, &commit))
}

fn listed(paths: &[String]) -> String {
    let mut names: Vec<_> = paths.iter().take(LISTED_PATHS).map(|path| text::line(path)).collect();
    if paths.len() > LISTED_PATHS {
        names.push(format!("… {} more", paths.len() - LISTED_PATHS));
    }
    names.join(", ")
}
