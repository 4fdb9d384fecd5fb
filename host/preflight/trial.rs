//! The preflight by itself, in a worktree that is thrown away.

use super::{Fault, find_faults};
use crate::{
    checks,
    context::{HostContext, Options},
    error::{Error, Result},
    session::{Resources, Scratch, SessionSettings, Worktree, settings_for},
    state::Checked,
};

pub struct Trial {
    /// The checks that can run.
    pub runs: Vec<Checked>,
    pub faults: Vec<Fault>,
    /// What a run would say before its first task.
    pub notes: Vec<String>,
    /// The hosts that setup was refused, if it failed.
    pub lacking: Vec<String>,
}

impl Trial {
    /// Takes out those of the `chosen` checks that are red or cannot run, as name and cause.
    pub fn take_failures(&mut self, chosen: impl Fn(&str) -> bool) -> Vec<(String, String)> {
        let taken = self.faults.extract_if(.., |it| it.check.as_deref().is_some_and(&chosen));
        let taken = taken.filter_map(|fault| Some((fault.check?, fault.stop.says)));
        let red = self.runs.extract_if(.., |it| it.tests.is_red() && chosen(&it.check));
        let all = taken.chain(red.map(|it| (it.check, it.tests.gist)));
        all.map(|(name, why)| (name, why.lines().next().unwrap_or_default().into())).collect()
    }
}

pub(super) fn scratch(
    host: &HostContext,
    commit: String,
    unsandboxed: bool,
    adjust: impl FnOnce(&mut SessionSettings),
) -> Result<Scratch> {
    let options = Options { unsandboxed, ..Options::default() };
    let mut settings = settings_for(host, &options, None)?;
    checks::enlist(&mut settings, &[]);
    adjust(&mut settings);
    let mut resources = Resources::new(host, Default::default())?;
    resources.allow_commands(host, &mut settings, &options)?;
    Scratch::new(host, settings, resources, commit)
}

/// Setup must have been allowed.
pub async fn trial(host: &HostContext, commit: String, unsandboxed: bool) -> Result<Trial> {
    let scratch = scratch(host, commit, unsandboxed, |_| {})?;
    let (session, mut faults) = (&scratch.session, Vec::new());

    let mut worktree = Worktree::open(session, "1")?;
    let finding = find_faults(session, &mut worktree, false, &mut faults);
    let found = host.env.interrupt.run_until_cancelled(finding).await;
    scratch.clear().await?;
    faults.extend(
        found.ok_or_else(Error::interrupted)?.err().map(|stop| Fault { check: None, stop }),
    );
    let (mut runs, notes) = session.recorder.read(|it| (it.baselines.clone(), it.remarks.clone()));
    runs.retain(|run| run.tests.status.is_some());
    let lacking = if faults.is_empty() { Vec::new() } else { worktree.refused_to_setup.clone() };
    Ok(Trial { runs, faults, notes, lacking })
}
