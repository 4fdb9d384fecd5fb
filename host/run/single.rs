//! One agent on one task, outside any iteration. It can change nothing, and nothing is kept.

use crate::{
    agents::{Post, Roster, posts},
    capabilities::Place,
    context::{HostContext, Options},
    error::{Error, Result},
    events::{Brief, Denial, Document, Grant, Identity, Report, Stop},
    executors::dispatch,
    registry::Plugin,
    session::{Resources, Scratch, Session, Worktree, settings_for},
    state::Spending,
    work::{Guidance, standing, title_of},
};

const UNIT: &str = "1";

#[derive(Default)]
pub struct SingleTask {
    /// A role, a plugin, or a name under `[agents]`.
    pub agent: String,
    pub task: String,
    /// Used in place of the installed plugin.
    pub plugin: Option<Plugin>,
    /// The commits before and after a change to look at. Otherwise the agent sees HEAD.
    pub change: Option<(String, String)>,
}

pub struct Reply {
    pub agent: Identity,
    pub answer: Result<Report, Stop>,
    pub denials: Vec<Denial>,
    pub spending: Spending,
    /// What the guest wrote to its standard streams.
    pub printed: String,
}

pub async fn dispatch(
    host: &HostContext,
    mut single: SingleTask,
    options: &Options,
) -> Result<Reply> {
    if single.plugin.is_none() {
        single.agent = posts::first_choice(host, &single.agent)?.0;
    }
    let mut settings = settings_for(host, options, None)?;
    let mut roster = Roster::new(host, &settings.project, settings.offline)?;
    // A plugin under test may write, to a worktree that is then thrown away.
    roster.read_only = single.plugin.is_none();
    match single.plugin {
        Some(plugin) => roster.enrol_plugin(&single.agent, plugin, Post::Task)?,
        None => drop(roster.enrol(&single.agent, Post::Task)?),
    }
    roster.check_prices(&settings.limits)?;
    settings.models = roster.models();
    let mut resources = Resources::new(host, roster.agents)?;
    let grant = resources.agents[&single.agent].grant.clone();
    if grant.has(Grant::EXEC) {
        settings.protection =
            Some(resources.sandbox.insert(host.sandbox(options.unsandboxed)?).protection());
    }
    let head = match (&single.change, grant.needs_worktree()) {
        (_, false) => None,
        (Some((_, head)), _) => Some(head.clone()),
        (None, _) => host.repo()?.refs().resolve("HEAD")?,
    };

    let scratch = Scratch::new(host, settings, resources, head.clone().unwrap_or_default())?;
    let session = &scratch.session;

    let mut printed = String::new();
    let answering = answer(session, &single.agent, &single.task, single.change, head, &mut printed);
    let answer = host.env.interrupt.run_until_cancelled(answering).await;
    scratch.clear().await?;
    let answer = answer.ok_or_else(Error::interrupted)?;
    let (denials, spending) =
        session.recorder.read(|state| (state.denials.clone(), state.spending));
    let agent = session.agent(&single.agent)?.identity.clone();
    Ok(Reply { agent, answer, denials, spending, printed })
}

pub async fn answer(
    session: &Session,
    name: &str,
    task: &str,
    change: Option<(String, String)>,
    head: Option<String>,
    printed: &mut String,
) -> Result<Report, Stop> {
    let (agent, title) = (session.agent(name)?, title_of(task));
    session.recorder.note(dispatch::lone_unit(UNIT, head.clone().unwrap_or_default()))?;
    let mut brief = Brief {
        mode: "single".into(),
        task_id: UNIT.into(),
        task_subject: title.clone(),
        change,
        ..Brief::default()
    };
    let (mut worktree, mut place) = (None, None);
    if let Some(head) = head {
        let worktree = worktree.insert(Worktree::open(session, UNIT)?);
        worktree.show(session, &head, &head).await?;
        let base = brief.change.as_ref().map_or(&head, |change| &change.0);
        brief.documents = standing(session.repo()?, base, session.project());
        let paths = session.repo()?.diffs().paths(base, &head)?;
        let cut =
            Guidance::find(session.repo()?, base)?.add_to(&mut brief.documents, agent, &paths);
        cut.map_or(Ok(()), |note| session.recorder.remark(note))?;
        place = Some(Place { worktree, head, ticked_plan: None });
        brief.scene_set =
            "This is a question about the repository. Nothing that you change is kept.".into();
    }
    brief.documents.push(Document::new("task.md", "task", &title, task.into()));
    let started = dispatch::start(session, UNIT, agent, 1, brief, None, None)?;
    let report = dispatch::carry_out(session, started, agent, place, printed).await?;
    report.ok_or_else(|| Error::unexpected("the dispatch has no report").into())
}
