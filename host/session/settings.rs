//! Decides what a session runs with, from the flags, the configuration and the session before.

use super::SessionSettings;
use crate::{
    cluster::Address,
    config::Project,
    context::{HostContext, Options},
    error::{Doing, Error, Result},
    events::{self, Event, Reason, Rules},
    state::{Ending, State},
};

const MOST_JOBS: usize = 10_000;

/// The least without `--jobs`, when there are workers.
const CLUSTER_JOBS: usize = 16;

pub fn settings_for(
    host: &HostContext,
    options: &Options,
    inherited: Option<&SessionSettings>,
) -> Result<SessionSettings> {
    let nats = options.nats.as_ref().map(Address::to_string);
    let nats = nats.or_else(|| inherited?.nats.clone()).filter(|_| !options.local);
    let before = inherited.filter(|it| it.nats.is_some() == nats.is_some()).map(|it| it.jobs);
    let least = if nats.is_some() { CLUSTER_JOBS } else { 0 };
    let usual = host.config.project.jobs.unwrap_or(1).max(least);
    let jobs = options.jobs.or(before).unwrap_or(usual);
    if !(1..=MOST_JOBS).contains(&jobs) {
        let source = if options.jobs.is_some() { "--jobs" } else { "`project.jobs`" };
        return Err(Error::input(format!("{source} is {jobs}"), format!("use 1 to {MOST_JOBS}")));
    }
    let limit_flags =
        [inherited.map_or(&[][..], |settings| &settings.limit_flags), &options.limits].concat();
    let no_network = options.no_network || inherited.is_some_and(|settings| settings.no_network);
    let mut project = inherited.map_or(&host.config.project, |it| &it.project).clone();
    // A run that a hook stopped for its subject goes on with the new one.
    project.subject = host.config.project.subject.clone().or(project.subject);
    project.setup.take_if(|_| no_network);
    let parallel = host.config.review.parallel.unwrap_or(false);
    let parallel_reviews = inherited.map_or(parallel, |it| it.rules.parallel_reviews);
    let shares_dependencies = jobs > 1 || parallel_reviews;
    Ok(SessionSettings {
        rules: Rules { parallel_reviews, shares_dependencies, ..Rules::default() },
        host: env!("CARGO_PKG_VERSION").into(),
        project,
        checks: inherited.map_or_else(|| host.config.commands(), |it| it.checks.clone()),
        services: inherited.map_or_else(|| host.config.servers(), |it| it.services.clone()),
        strict: options
            .strict
            .unwrap_or(inherited.map_or(host.config.review.strict, |it| it.strict)),
        require_warden: options
            .require_warden
            .unwrap_or(inherited.map_or(host.config.merge.require_warden, |it| it.require_warden)),
        no_network,
        stages: inherited.map_or(&host.config.review.stages, |settings| &settings.stages).clone(),
        stage_paths: inherited
            .map_or_else(|| host.config.stage_paths(), |it| it.stage_paths.clone()),
        limits: host.config.limits.with_flags(&limit_flags)?,
        limit_flags,
        config: host.env.config_file.as_ref().map(|path| path.to_string_lossy().into()),
        jobs,
        nats,
        offline: options.offline || inherited.is_some_and(|settings| settings.offline),
        ..SessionSettings::default()
    })
}

/// The event with which a session begins.
pub fn opened(settings: &SessionSettings) -> Result<Event> {
    Ok(Event::Opened { settings: Box::new(settings.convert().doing("store the settings")?) })
}

/// What `resume` goes on with. Until an agent has worked, the commands may still be corrected.
pub fn to_resume(host: &HostContext, state: &State) -> Result<SessionSettings> {
    let (mut settings, config) = (recorded(&state.settings)?, &host.config);
    let is_unready = matches!(&state.ending, Ending::Stopped(it) if matches!(it.reason, Reason::Infra | Reason::NeedsGrant | Reason::Machine));
    if is_unready && state.dispatches.is_empty() {
        let Project { base, journals, stats, .. } = settings.project;
        settings.project = Project { base, journals, stats, ..config.project.clone() };
        (settings.checks, settings.services) = (config.commands(), config.servers());
    }
    Ok(settings)
}

/// What an earlier session ran with, checked as a configuration is.
pub fn recorded(settings: &events::Settings) -> Result<SessionSettings> {
    settings
        .convert()
        .map_err(|cause| Error::input(format!("the event log is damaged: {cause}"), "restore it"))
}
