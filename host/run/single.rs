//! One agent on one task, outside any iteration. It can change nothing, and nothing is kept.

use crate::{
    agents::{Post, Roster, posts},
    capabilities::Place,
    checks::places::{self, Places},
    context::{HostContext, Options},
    error::{Error, Result},
    events::{Brief, Denial, Document, Identity, Report, Stop},
    executors::dispatch,
    files,
    git::Slot,
    registry::Plugin,
    session::{Resources, Scratch, Session, Worktree, settings_for},
    state::Spending,
    text,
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
    /// Files of its worktree to read when it has ended.
    pub read_back: Vec<String>,
}

impl SingleTask {
    /// A task about the commits `BASE..HEAD`, which is their messages unless it is given. As in a
    /// pull request, the change starts where the two ends parted.
    pub fn of_range(
        host: &HostContext,
        agent: String,
        range: &str,
        task: Option<String>,
    ) -> Result<Self> {
        let repo = host.repo()?;
        let wrong = |what: &str| {
            Error::input(format!("`{}` {what}", text::line(range)), "write it like main..HEAD")
        };
        let unknown = || wrong("is not a range of commits in this repository");
        let ends = range.split_once("...").or_else(|| range.split_once(".."));
        let (base, head) = ends.filter(|(base, _)| !base.is_empty()).ok_or_else(unknown)?;
        let resolve = |revision| repo.refs().resolve(revision)?.ok_or_else(unknown);
        let (base, head) = (resolve(base)?, resolve(if head.is_empty() { "HEAD" } else { head })?);
        let base = repo.history().merge_base(&base, &head)?.ok_or_else(unknown)?;
        if base == head && task.is_none() {
            return Err(wrong("holds no commit, since its base has all of its head"));
        }
        let messages = repo.history().range(&base, &head)?.into_iter().map(|it| it.message);
        let task = task.unwrap_or_else(|| Vec::from_iter(messages).join("\n"));
        Ok(Self { agent, task, change: Some((base, head)), ..Self::default() })
    }
}

pub struct Reply {
    pub agent: Identity,
    pub answer: Result<Report, Stop>,
    /// If the report asks to have them checked.
    pub places: Option<Places>,
    pub denials: Vec<Denial>,
    pub spending: Spending,
    /// What the guest wrote to its standard streams.
    pub printed: String,
    /// The contents of those of [`SingleTask::read_back`] that it left.
    pub files: Vec<Option<Vec<u8>>>,
}

/// An agent in a session that is not kept. All that it is asked shares one budget.
pub struct Single {
    scratch: Scratch,
    agent: String,
    /// The commit that it sees, if it looks at the repository.
    head: Option<String>,
    read_back: Vec<String>,
}

pub async fn dispatch(host: &HostContext, task: SingleTask, options: &Options) -> Result<Reply> {
    let SingleTask { agent, task, plugin, change, read_back } = task;
    let head = change.as_ref().map(|(_, head)| head.clone());
    // Given a change, a plugin that has several roles is the reviewer that it can be.
    let reviews = head.is_some() && plugin.is_none() && posts::can_review(host, &agent);
    let post = if reviews { Post::Stage } else { Post::Task };
    let single = Single { read_back, ..Single::new(host, agent, post, plugin, head, options)? };
    let brief = Brief { change, ..Brief::default() };
    let first = single.ask(host, &task, brief.clone()).await?;
    let Some(repair) = first.repair() else { return Ok(first) };
    let second = single.ask(host, &task, Brief { documents: vec![repair], ..brief }).await?;
    // An answer with marks is worth more than none.
    let has_answer = second.answer.as_ref().is_ok_and(|report| report.status.is_final());
    Ok(match has_answer && second.places.is_some() {
        true => second,
        false => Reply { denials: second.denials, spending: second.spending, ..first },
    })
}

impl Reply {
    /// What the agent is told, once, if it has named places that do not exist.
    fn repair(&self) -> Option<Document> {
        let (report, wrong) = (self.answer.as_ref().ok()?, &self.places.as_ref()?.not_found);
        let list: String = wrong.iter().map(|place| format!("- {place}\n")).collect();
        let text = format!(
            "Your answer names places that the repository does not have:\n\n{list}\nLook them up, \
             correct or drop each, and give the whole answer again. It was:\n\n{}",
            report.in_full()
        );
        (!wrong.is_empty() && report.status.is_final())
            .then(|| Document::new("repair.md", "repair", "What to mend", text))
    }
}

impl Single {
    /// The fields are those of [`SingleTask`]. Without a `commit`, the agent sees HEAD.
    pub fn new(
        host: &HostContext,
        mut agent: String,
        post: Post,
        plugin: Option<Plugin>,
        commit: Option<String>,
        options: &Options,
    ) -> Result<Self> {
        if plugin.is_none() {
            agent = posts::first_choice(host, &agent)?;
        }
        let mut settings = settings_for(host, options, None)?;
        let mut roster = Roster::new(host, &settings.project, &settings.limits, settings.offline)?;
        // A plugin under test may write, to a worktree that is then thrown away.
        roster.read_only = plugin.is_none();
        match plugin {
            Some(plugin) => roster.enrol_plugin(&agent, plugin, post)?,
            None => drop(roster.enrol(&agent, post)?),
        }
        roster.check_prices(&settings.limits)?;
        settings.models = roster.models();

        let mut resources = Resources::new(host, roster.agents)?;
        let grant = resources.agents[&agent].grant.clone();
        if resources.agents[&agent].runs_commands() {
            settings.protection =
                Some(resources.sandbox.insert(host.sandbox(options.unsandboxed)?).protection());
            resources.check_reach()?;
        }
        let head = match (commit, grant.needs_worktree()) {
            (_, false) => None,
            (None, _) => host.repo()?.refs().resolve("HEAD")?,
            (commit, _) => commit,
        };
        let scratch = Scratch::new(host, settings, resources, head.clone().unwrap_or_default())?;
        Ok(Self { scratch, agent, head, read_back: Vec::new() })
    }

    /// `brief` has what comes with the task. The reply counts all that has been spent so far.
    pub async fn ask(&self, host: &HostContext, task: &str, brief: Brief) -> Result<Reply> {
        let (session, mut printed) = (&self.scratch.session, String::new());
        let answering = answer(session, &self.agent, task, brief, self.head.clone(), &mut printed);
        let answer = host.env.interrupt.run_until_cancelled(answering).await;
        let read = |path| {
            let slot = Slot::open(session.repo().ok()?, &session.slots.join(UNIT)).ok()?;
            files::read(&slot.tree().join(path)).ok()
        };
        let files = self.read_back.iter().map(read).collect();
        self.scratch.clear().await?;
        let mut answer = answer.ok_or_else(Error::interrupted)?;
        let agent = session.agent(&self.agent)?;
        let citing = answer.as_mut().ok().filter(|report| report.cites_places());
        let places =
            citing.map(|it| places::check(session, &agent.scope, self.head.as_deref(), it));
        let (denials, spending) =
            session.recorder.read(|state| (state.denials.clone(), state.spending));
        Ok(Reply {
            agent: agent.identity.clone(),
            answer,
            places,
            denials,
            spending,
            printed,
            files,
        })
    }
}

pub async fn answer(
    session: &Session,
    name: &str,
    task: &str,
    given: Brief,
    head: Option<String>,
    printed: &mut String,
) -> Result<Report, Stop> {
    let (agent, title) = (session.agent(name)?, title_of(task));
    session.recorder.note(dispatch::lone_unit(UNIT, head.clone().unwrap_or_default()))?;
    let mut brief =
        Brief { mode: "single".into(), task_id: UNIT.into(), task_subject: title.clone(), ..given };
    let (mut worktree, mut place) = (None, None);
    if let Some(head) = head {
        let worktree = worktree.insert(Worktree::open(session, UNIT)?);
        worktree.show(session, &head, &head).await?;
        let base = brief.change.as_ref().map_or(&head, |change| &change.0);
        brief.documents.splice(..0, standing(session.repo()?, base, session.project()));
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
