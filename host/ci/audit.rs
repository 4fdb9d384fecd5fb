//! Tests and reviews a change that is not trusted, outside any iteration. Nothing is kept.

use futures_util::future::join_all;

use super::{
    Change,
    gate::{Answer, Evidence, Verdict},
    testing::test_change,
};
use crate::{
    agents::{LoadedAgent, Post, Roster},
    capabilities::Place,
    checks::{self, scope},
    config::{REPOSITORY_FILE, seconds},
    context::Options,
    error::{Doing, Error, Result},
    events::{Brief, Document, Doubt, Report, Role, Skip},
    executors::dispatch,
    pipeline::add_evidence,
    records::add_doubts_of_runs,
    review::ruler,
    session::{
        Resources, Scratch, Session, SessionSettings, Stopping, Worktree, settings_for, setup,
    },
    work::{Guidance, standing},
};

/// Gives what was found, for the change to judge.
pub async fn audit(
    change: &Change<'_>,
    spec: Option<String>,
    options: &Options,
) -> Result<Verdict> {
    let (host, repo) = (change.host, change.host.repo()?);
    repo.submodules().check(&change.head).await?;

    let mut settings = settings_for(host, options, None)?;
    // Such files hold the user's secrets, and the change's code would run beside them.
    settings.project.copy.clear();
    checks::enlist(&mut settings, &[]);
    let (stages, mut resources) = equip_reviewers(change, &mut settings, spec.is_some(), options)?;
    // The trees that the checks make stay out of the checkout.
    let annex = tempfile::tempdir().doing("create a temporary folder")?;
    resources.repo =
        Ok(repo.with_annex(annex.path(), seconds(settings.limits.git_seconds)).await?);
    let mut evidence = Evidence {
        files: change.files(),
        host_findings: change.findings(),
        notes: notes(&settings),
        offline: settings.offline,
        strict: settings.strict,
        has_spec: spec.is_some(),
        base: change.base.clone(),
        merge_base: change.merge_base.clone(),
        head: change.head.clone(),
        ..Evidence::default()
    };
    evidence.notes.extend(host.has_uncommitted_settings().then(|| {
        format!(
            "The checkout's {REPOSITORY_FILE} is not as it is committed, and only the base's counts. \
             To use yours, give it as --config FILE, under a name that is not committed."
        )
    }));
    if evidence.merge_base == evidence.head {
        let why =
            "There is nothing to review: the base has all of the head. Is the range reversed?";
        evidence.notes.push(why.into());
    }
    if spec.is_some()
        && stages.iter().all(|stage| stage.skipped.is_none())
        && resources.agents.values().all(|it| it.identity.role == Role::QualityReviewer)
    {
        evidence.notes.push("No stage in `review.stages` reads the spec.".into());
    }
    if spec.is_none() && resources.agents.values().any(|it| it.identity.role.reviews_spec()) {
        evidence
            .notes
            .push("The spec review was not run. Give the intent with --spec FILE.".into());
    }

    let scratch = Scratch::new(host, settings, resources, evidence.merge_base.clone())?;
    let session = &scratch.session;
    let gathering = gather(session, &mut evidence, &stages, spec.as_deref());
    let gathered = host.env.interrupt.run_until_cancelled(gathering).await;
    scratch.clear().await?;
    gathered.ok_or_else(Error::interrupted)??;
    evidence.doubts.extend(evidence.host_findings.iter().filter_map(Doubt::of_protected));
    session.recorder.read(|state| {
        let ruling = evidence.ruling.as_ref().map(|(agent, is_asked)| (agent.as_str(), *is_asked));
        add_doubts_of_runs(&mut evidence.doubts, state, ruling);
        evidence.spending = state.spending;
        evidence.notes.extend(state.denials.iter().map(|denial| format!("Denied: {denial}")));
    });
    Ok(evidence.into())
}

struct Stage {
    name: String,
    skipped: Option<Skip>,
}

/// The stages in order, and resources without the agents that have nothing to judge by.
fn equip_reviewers(
    Change { host, merge_base, head, .. }: &Change,
    settings: &mut SessionSettings,
    has_spec: bool,
    options: &Options,
) -> Result<(Vec<Stage>, Resources)> {
    let mut roster = Roster::new(host, &settings.project, &settings.limits, settings.offline)?;
    roster.read_only = true;
    let scope = scope::Change { repo: host.repo()?, settings, base: merge_base, head };
    let mut stages = Vec::<Stage>::new();
    for name in &settings.stages {
        let idle = |role| role == Role::SpecReviewer && !has_spec;
        let skipped = scope.skips_stage(name)?;
        if skipped.is_some()
            || name.parse().is_ok_and(idle)
            || idle(roster.enrol(name, Post::Stage)?)
        {
            roster.agents.remove(name);
        }
        if stages.iter().all(|stage| stage.name != *name) {
            stages.push(Stage { name: name.clone(), skipped });
        }
    }
    let grants = |agent: &str| host.config.agents.get(agent)?.grants.as_ref();
    let has_grants = |agent: &&String| grants(agent).is_some_and(|it| !it.is_only_tools());
    if let Some(agent) = roster.externals().map(|it| &it.agent).find(has_grants) {
        return Err(Error::input(
            format!(
                "`{agent}` holds your grants, and would run with them on a change that is not trusted"
            ),
            "use a reviewer with no `grants` but `mcp` for this command, or --offline",
        ));
    }
    // Rules alone take no time, and a second worktree does.
    settings.rules.parallel_reviews = host.config.review.parallel.unwrap_or(!settings.offline);
    roster.check_prices(&settings.limits)?;
    settings.models = roster.models();
    let mut resources = Resources::new(host, roster.agents)?;
    if settings.project.test.is_some()
        || !settings.checks.is_empty()
        || resources.agents.values().any(LoadedAgent::runs_commands)
    {
        resources.allow_commands(host, settings, options)?;
    }
    Ok((stages, resources))
}

fn notes(settings: &SessionSettings) -> Vec<String> {
    let sandbox = settings.protection.as_ref().map(|protection| match &*protection.backend {
        "none" => "Commands ran unsandboxed, by --unsandboxed.".into(),
        backend => format!("Commands ran under {backend}. {}", protection.gaps.join(" ")),
    });
    let facts = [
        (settings.offline, "Offline: no model took part, and reviewers applied their rules only."),
        (settings.project.test.is_none(), "The base's configuration has no test command."),
        (settings.stages.is_empty(), "`review.stages` is empty, so no reviewer saw the change."),
    ];
    let facts = facts.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned());
    facts.chain(sandbox.map(|note| note.trim_end().into())).collect()
}

async fn gather(
    session: &Session,
    evidence: &mut Evidence,
    stages: &[Stage],
    spec: Option<&str>,
) -> Result<()> {
    let mut worktree = Worktree::open(session, "review")?;
    // Setup runs here, on the merge base, so the change's code does not get the network by it.
    let start = evidence.merge_base.clone();
    let ready = worktree.show(session, &start, &start).await;
    let tested = match &ready {
        Ok(()) => test_change(session, &mut worktree, evidence).await,
        Err(stop) => Err(stop.clone()),
    };
    evidence.tests_error =
        tested.err().map(|stop| format!("{}\nFix: {}", stop.says, stop.next.clause("review")));
    // Without the change's intent, nobody can rule on what it asks for.
    let present: Vec<_> =
        stages.iter().filter_map(|stage| session.resources.agents.get(&stage.name)).collect();
    let ruler = spec.and(present.get(ruler(present.iter().map(|agent| agent.identity.role))));
    let rules = |name: &str| ruler.is_some_and(|agent| agent.identity.name == name);
    let asked: Vec<_> =
        present.iter().filter(|_| ready.is_ok()).map(|it| &it.identity.name).collect();
    let mut reports = Vec::new();
    if session.settings.rules.parallel_reviews {
        let (evidence, mut first) = (&*evidence, Some(&mut worktree));
        let reviews = asked.iter().enumerate().map(|(stage, name)| {
            let first = first.take();
            async move {
                let Some(worktree) = first else {
                    let mut own = beside(session, stage, evidence).await?;
                    return ask(session, name, &mut own, evidence, spec, rules(name)).await;
                };
                ask(session, name, worktree, evidence, spec, rules(name)).await
            }
        });
        reports = join_all(Vec::from_iter(reviews)).await;
    } else {
        for name in asked {
            reports.push(ask(session, name, &mut worktree, evidence, spec, rules(name)).await);
        }
    }
    let mut reports = reports.into_iter();
    for Stage { name, skipped } in stages {
        let answer = match session.resources.agents.get(name).map(|agent| agent.identity.clone()) {
            None => Answer::NotRun(match skipped {
                Some(why) => format!("It was {why}."),
                None => "Give the change's intent with --spec FILE.".into(),
            }),
            Some(agent) => match reports.next() {
                None => Answer::Failed(agent, "The worktree could not be set up.".into()),
                Some(Ok(report)) => {
                    if let Some(is_asked) = report.ruling().filter(|_| rules(name)) {
                        evidence.rule(name, is_asked);
                    }
                    Answer::Reported(agent, report)
                }
                Some(Err(stop)) => Answer::Failed(agent, stop.says),
            },
        };
        evidence.answers.push((name.clone(), answer));
    }
    Ok(())
}

/// A worktree for a further stage, so that none sees what another's commands leave. It gets the
/// change's dependencies if the tests did.
async fn beside(session: &Session, stage: usize, evidence: &Evidence) -> Stopping<Worktree> {
    let mut worktree = Worktree::open(session, &format!("review{stage}"))?;
    worktree.show(session, &evidence.head, &evidence.head).await?;
    if evidence.tests_error.is_none() && !evidence.runs.is_empty() {
        setup::refresh(session, &mut worktree, None).await?;
    }
    Ok(worktree)
}

async fn ask(
    session: &Session,
    name: &str,
    worktree: &mut Worktree,
    evidence: &Evidence,
    spec: Option<&str>,
    must_rule: bool,
) -> Stopping<Report> {
    let (agent, head) = (session.agent(name)?, &evidence.head);
    session.record(dispatch::lone_unit(name, head.clone()))?;
    session.recorder.remark(format!("{name} is reviewing."))?;
    worktree.show(session, head, head).await?;

    let subject = "Review a proposed change";
    let mut documents = standing(session.repo()?, &evidence.base, session.project());
    let guidance = Guidance::find(session.repo()?, &evidence.base)?;
    let cut = guidance.add_to(&mut documents, agent, &evidence.files);
    cut.map_or(Ok(()), |note| session.recorder.remark(note))?;
    // Without a task, a combined reviewer judges only the code.
    let reads_task = match agent.identity.role {
        Role::CombinedReviewer => spec.is_some(),
        role => role != Role::QualityReviewer,
    };
    if reads_task || (must_rule && evidence.changed_expectation().is_some()) {
        let task = spec.unwrap_or("Review the change. Its intent was not given.");
        documents.push(Document::new("task.md", "task", subject, task.into()));
    }
    let mut brief = Brief {
        mode: "single".into(),
        task_id: "1".into(),
        task_subject: subject.into(),
        scene_set: "This change was proposed by someone whom the project does not trust. \
                    Nothing that you change is kept."
            .into(),
        change: Some((evidence.merge_base.clone(), head.clone())),
        host_findings: evidence.host_findings.clone(),
        documents,
        ..Brief::default()
    };
    // A reviewer would repeat a linter's findings under other fingerprints, waived or not.
    let runs = evidence.runs.iter().filter(|run| run.tests.new_findings().is_none());
    add_evidence(&mut brief, &Vec::from_iter(runs.cloned()), must_rule);
    let started = dispatch::start(session, name, agent, 1, brief, None, None)?;
    let place = Place { worktree, head: head.clone(), ticked_plan: None };
    let report =
        dispatch::carry_out(session, started, agent, Some(place), &mut String::new()).await?;
    report.ok_or_else(|| Error::unexpected("the dispatch has no report").into())
}
