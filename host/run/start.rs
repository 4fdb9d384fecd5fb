//! Starts or continues an iteration. All that can be refused is checked before anything changes.

use std::sync::Arc;

use super::{
    base::start_point,
    notify::notify,
    opening::{record_resumption, record_start, session_notes},
    resume,
    round::run_rounds,
};
use crate::{
    agents::{LoadedAgent, Post, Roster, posts},
    capabilities::joins_the_team,
    checks,
    config::seconds,
    context::{HostContext, Options, remove_worktrees},
    error::{Error, Result},
    events::{Role, Source, Stage, Work},
    executors,
    records::{self, Summary},
    sandbox,
    session::{
        KILL_AFTER_EVENT, Recorder, Resources, Session, SessionSettings, refuse_checked_out,
        settings::to_resume, settings_for,
    },
    state::{Ending, State},
    store::IterId,
    text,
    work::{
        Input, findings,
        input::{self, Loaded},
    },
};

/// Runs an iteration as far as it will go.
pub async fn run(host: &HostContext, input: Input, options: &Options) -> Result<Summary> {
    let (repo, store) = (host.repo()?, host.store()?);
    let given = match &input {
        Input::File { path, range, dialect } => {
            Some(input::load_file(host, path, range.as_deref(), *dialect, options)?)
        }
        Input::BuiltIn { name, workflow } => {
            Some(input::load_built_in(host, name, workflow, options)?)
        }
        Input::Mini { red_test, cause, constraint } => {
            Some(input::load_mini(host, red_test, cause, constraint.as_deref())?)
        }
        Input::Findings(work) => Some(findings::load(work)),
        Input::Task { .. } | Input::Again | Input::Recorded => None,
    };
    let id = options.iter.as_deref().map(IterId::parse).transpose()?;
    let id = id
        .or_else(|| given.as_ref()?.id.clone())
        .ok_or_else(|| Error::input("the iteration has no id", "give one with --iter"))?;
    let owner = store.own(&id).await?;
    let named = options.iter.is_some() || given.as_ref().is_some_and(|loaded| loaded.named);
    let earlier = earlier(host, &id, given.as_ref().map(|loaded| &loaded.work), named)?;

    // A resumed run keeps what it started with. A new `run` takes today's configuration.
    let inherited = earlier.as_ref().filter(|_| given.is_none());
    let inherited = inherited.map(|state| to_resume(host, state)).transpose()?;
    let jobs = options.jobs.or(given.as_ref().and_then(|loaded| loaded.jobs));
    let mut settings =
        settings_for(host, &Options { jobs, ..options.clone() }, inherited.as_ref())?;
    let Loaded { mut work, mut warnings, .. } = match (given, &earlier) {
        (None, Some(state)) if matches!(input, Input::Recorded) => input::recorded(&state.work),
        (None, Some(state)) => input::reload(host, &state.work)?,
        (given, _) => given.unwrap_or_default(),
    };
    if let Some(state) = earlier.as_ref().filter(|state| resume::is_another_plan(&work, state)) {
        if inherited.is_none() {
            let message = format!("iteration `{id}` was started from another plan");
            return Err(Error::input(message, "choose another id with --iter"));
        }
        work = input::recorded(&state.work).work;
        warnings = vec!["The plan's file now holds another plan, and was passed over.".into()];
    }
    if inherited.is_none() {
        work.group = options.group.unwrap_or(host.config.review.group);
    }
    if work.untested {
        (settings.project.test, settings.checks, settings.services) = Default::default();
    }
    checks::enlist(&mut settings, &work.validation);
    let remarks = resume::carry_over(&mut work, earlier.as_ref(), &input)?;
    let choices = resume::choices(options, &work, earlier.as_ref(), settings.require_warden)?;
    if let Some(state) = earlier.as_ref().filter(|state| resume::is_complete(state, &work))
        && repo.refs().read(&id.branch_ref())?.as_ref() == Some(&state.tip)
        && (!settings.strict || records::doubts(state).is_empty())
        && !(settings.require_warden && state.lacks_wardens_pass())
    {
        remarks.iter().for_each(|remark| (host.env.note)(&format!("note: {}", text::line(remark))));
        // The last session may have died before it removed them.
        _ = remove_worktrees(&host.slots(&id)?);
        return Ok(Summary::new(state, None));
    }

    let (resources, stages) = equip(host, &id, &mut work, &mut settings, options)?;
    warnings.extend(posts::oversights(host, &work, &settings.posts));
    repo.check_identity().await?;
    refuse_checked_out(repo, &format!("iter/{id}"))?;
    repo.branches().check_room_for(&format!("iter/{id}"))?;
    let point = match &earlier {
        Some(_) => None,
        None => Some(start_point(host, &id, options).await?),
    };
    let start = point.as_ref().map(|it| &it.commit).or(earlier.as_ref().map(|it| &it.start));
    if let Some((point, sandbox)) = point.as_ref().zip(resources.sandbox.as_ref()) {
        warnings.extend(checks::proofs::try_goals(host, sandbox, &work, &point.commit).await?);
    }
    let executor =
        executors::choose(host, &id, start.map_or("", String::as_str), &settings, options).await?;
    if host.env.interrupt.is_cancelled() {
        return Err(Error::interrupted());
    }
    let moved =
        earlier.as_ref().map(|state| resume::inspect_branch(repo, &id, state)).transpose()?;
    let guard = store.guard(&id);
    sandbox::wait_until_idle(&guard, seconds(settings.limits.git_seconds)).await?;

    if point.is_some() {
        remove_worktrees(&host.slots(&id)?)?;
        store.has(&id).then(|| store.retire(&id)).transpose()?;
    }
    let slots = host.slots(&id)?;
    let mut recorder = Recorder::of(repo, &id, host.secrets(), Arc::clone(&host.env.observer))?;
    // With workers, every answer leaves the process. And a test must be able to end the log
    // after any event.
    if settings.nats.is_some() || host.variable(KILL_AFTER_EVENT).is_some() {
        recorder.may_wait = 0;
    }
    let session = Session::new(id, recorder, settings, resources, slots, guard);
    let about_session = session_notes(&session.settings, &work, earlier.as_ref());
    let mut notes = [warnings, remarks, about_session].concat();
    let today = host.config.project.test.as_ref().filter(|_| inherited.is_some() && !work.untested);
    if let Some(test) = today.filter(|&it| Some(it) != session.project().test.as_ref()) {
        notes.push(format!(
            "The test command is now `{test}`, and `resume` keeps the old one. `triumvir run FILE \
             --iter {}` goes on with the new one.",
            session.id
        ));
    }
    match point {
        Some(point) => record_start(&session, point, work, notes)?,
        None => record_resumption(&session, work, &stages, notes).await?,
    }
    resume::settle_branch(&session, moved.unwrap_or_default())?;
    resume::decide(&session, choices).await?;
    let id = session.id.clone();
    let ended = run_rounds(host, session, executor, stages, options).await;
    // The user's command may take the iteration further.
    drop(owner);
    if !options.untold {
        notify(host, &id, ended.as_ref()).await;
    }
    ended
}

/// The state of the iteration with this id, if it can be continued.
fn earlier(
    host: &HostContext,
    id: &IterId,
    work: Option<&Work>,
    named: bool,
) -> Result<Option<State>> {
    let branch = host.repo()?.refs().read(&id.branch_ref())?;
    let state = host.store()?.has(id).then(|| host.state(id)).transpose()?;
    let taken = |why: &str| {
        Err(Error::input(format!("iteration `{id}` {why}"), "choose another id with --iter"))
    };
    match (state, work) {
        (Some(state), _) if state.ending == Ending::Merged => taken("is already merged"),
        (Some(state), _) if state.merge.as_ref().is_some_and(|merge| merge.landing) => {
            let fix = format!("complete that with `triumvir resume {id}`");
            Err(Error::input(format!("iteration `{id}` is being merged"), fix))
        }
        (Some(state), None) if state.ending == Ending::Discarded => Err(Error::input(
            format!("iteration `{id}` was discarded"),
            "`triumvir run` starts it afresh",
        )),
        (Some(state), None)
            if state.work.tasks.is_empty() && state.work.source == Source::Single =>
        {
            Err(Error::input(
                format!("the log of iteration `{id}` has lost its plan"),
                "give the same `triumvir run` command again",
            ))
        }
        (Some(state), Some(_)) if branch.is_none() && state.ending != Ending::Open => Ok(None),
        (Some(state), Some(work))
            if !named
                && !state.work.tasks.is_empty()
                && !work.source.is_same_as(&state.work.source) =>
        {
            taken("was started from something else")
        }
        (Some(state), Some(work))
            if state.ending != Ending::Discarded
                && !state.work.tasks.is_empty()
                && !work.has_same_params(&state.work) =>
        {
            taken("was started with other parameters or files")
        }
        (Some(state), _) if state.ending != Ending::Discarded => Ok(Some(state)),
        _ if branch.is_some() => taken("has a branch already, and this clone has no record of it"),
        _ => Ok(None),
    }
}

/// Enrols every agent that the work can need, and gets the sandbox and the consent to setup.
fn equip(
    host: &HostContext,
    id: &IterId,
    work: &mut Work,
    settings: &mut SessionSettings,
    options: &Options,
) -> Result<(Resources, Vec<Stage>)> {
    let engine = host.env.engine(settings.jobs, &settings.limits)?;
    let mut roster = Roster::on(engine.into(), host, &settings.project, settings.offline)?;
    roster.for_workers = settings.nats.is_some();
    roster.fill_for(work)?;
    let writes = roster.posts.values().any(|(role, _)| role.may_write());
    let mut stages = Vec::new();
    if writes {
        for agent in &settings.stages {
            stages.push(Stage { agent: agent.clone(), role: roster.fill(agent, Post::Stage)? });
        }
        if !work.untested && !matches!(work.source, Source::Single | Source::Findings { .. }) {
            roster.fill(Role::Tester.name(), Post::Task)?;
        }
    }
    let talks = |it: &LoadedAgent| it.identity.role.reviews() && joins_the_team(&it.grant);
    settings.rules.parallel_reviews &= !roster.agents.values().any(talks);
    roster.check_prices(&settings.limits)?;
    settings.models = roster.models();
    settings.posts = roster.contested(id)?;
    let mut resources = Resources::new(host, roster.agents)?;
    let agents = resources.agents.iter();
    settings.agents = agents.map(|(name, agent)| (name.clone(), agent.identity.clone())).collect();
    let proves = work.tasks.iter().any(|task| !task.proofs.is_empty());
    if writes || proves || resources.agents.values().any(LoadedAgent::runs_commands) {
        resources.allow_commands(host, settings, options)?;
    }
    resources.sandbox.iter().filter(|_| proves).try_for_each(crate::proof::require)?;
    Ok((resources, stages))
}
