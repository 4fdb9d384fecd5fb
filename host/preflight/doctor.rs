//! `doctor`: makes the checks that a run makes at its start, and goes on past a failure.

use serde::Serialize;

use super::{
    Fault,
    tools::{check_clis, check_lean, check_mcp, check_programs},
    trial::{Trial, trial},
};
use crate::{
    agents::{LoadedAgent, Post, Roster},
    cleanup,
    config::REPOSITORY_FILE,
    context::{Environment, HostContext, Options},
    ecosystems,
    error::{Error, Result},
    events::{Role, Rules},
    git,
    records::{TestSummary, amounts},
    sandbox::Sandbox,
    session::{SetupGrant, consent},
    state::Checked,
    web::Network,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warn,
    /// A run could not start, or would stop before its first task.
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub name: &'static str,
    pub status: Health,
    pub says: String,
    pub fix: Option<String>,
}

#[derive(Default)]
pub(super) struct Diagnoses(Vec<Diagnosis>);

impl Diagnoses {
    pub fn add(&mut self, name: &'static str, result: Result<String>) {
        self.0.push(match result {
            Ok(says) => Diagnosis { name, status: Health::Ok, says, fix: None },
            Err(error) => {
                let fix = error.fix().map(Into::into);
                Diagnosis { name, status: Health::Fail, says: error.to_string(), fix }
            }
        });
    }

    pub fn warn(&mut self, name: &'static str, says: impl Into<String>, fix: &str) {
        let (says, fix) = (says.into(), Some(fix.into()));
        self.0.push(Diagnosis { name, status: Health::Warn, says, fix });
    }

    /// Goes on with the value, or notes the failure.
    pub fn need<T>(&mut self, name: &'static str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(name, Err(error))).ok()
    }
}

impl Trial {
    pub fn diagnoses(&self) -> Vec<Diagnosis> {
        const NAME: &str = "preflight";
        let mut all = Diagnoses::default();
        for Checked { check, tests } in &self.runs {
            let says = format!("{}: {}", Rules::label(check), TestSummary::of(Some(tests)));
            if tests.is_red() {
                all.warn(NAME, says, "if it passes in your shell, commit all that it needs, and look for the cause with `triumvir sandbox -- COMMAND`");
            } else if check == Rules::SUITE && tests.ran() == Some(0) {
                all.warn(
                    NAME,
                    "tests: the command found no test",
                    "correct `test` under [project], unless a task is to add the first",
                );
            } else if check == Rules::SUITE && tests.counts.is_none() {
                all.warn(NAME, says, "its output has no counts, so lost tests go unseen; set `junit` under [project] if it can write a report");
            } else {
                all.add(NAME, Ok(says));
            }
        }
        let note = |says: &String| Diagnosis {
            name: NAME,
            status: Health::Warn,
            says: says.clone(),
            fix: None,
        };
        all.0.extend(self.notes.iter().map(note));
        for Fault { stop, .. } in &self.faults {
            all.add(NAME, Err(Error::input(&stop.says, &stop.next.lead)));
        }
        all.0
    }
}

/// Asks no model. It fetches only by a setup command that is allowed, and greets the MCP servers.
pub async fn check_up(env: &Environment, options: &Options) -> Vec<Diagnosis> {
    let (mut checks, mut start) = (Diagnoses::default(), None);
    checks.add("git", git::version(&env.vars).await);
    let Some(host) = checks.need("configuration", HostContext::open(env.clone())) else {
        return checks.0;
    };
    checks.add("configuration", Ok(configuration_files(&host)));
    if let Some(repo) = checks.need("repository", host.repo()) {
        if let Some((base, commit)) = checks.need("repository", find_start(&host).await) {
            let says = format!("{}; iterations start from {base}", repo.root().display());
            checks.add("repository", Ok(says));
            start = Some(commit);
        }
        checks.add("identity", repo.check_identity().await.map(|()| "git can commit".into()));
    }
    let used =
        cleanup::usage(&host).map(|(what, bytes)| format!("{} of {what}", amounts::bytes(bytes)));
    checks.add("storage", Ok(format!("{}; see `triumvir clean --dry-run`", used.join(", "))));
    let agents = check_agents(&host, &mut checks, options.offline);
    let may_set_up = check_commands(&host, &mut checks);
    if let Some(sandbox) = checks.need("sandbox", host.sandbox(options.unsandboxed)) {
        check_protection(&mut checks, &sandbox);
        check_programs(&host, &mut checks, &sandbox).await;
        check_lean(&host, &mut checks, &sandbox).await;
        check_clis(&host, &mut checks, &sandbox, &agents).await;
        check_mcp(&host, &mut checks, &sandbox, options.offline).await;
        if let Some(commit) = start.filter(|_| may_set_up && !options.no_preflight) {
            let tried = checks.need("preflight", trial(&host, commit, options.unsandboxed).await);
            checks.0.extend(tried.iter().flat_map(Trial::diagnoses));
        }
    }
    checks.0
}

fn configuration_files(host: &HostContext) -> String {
    let own = Some(host.env.dirs.config.join("config.toml"));
    let theirs = host.repo().ok().map(|repo| repo.root().join(REPOSITORY_FILE));
    let paths = [own, theirs, host.env.config_file.clone()].into_iter().flatten();
    let names: Vec<_> = paths.filter(|path| path.exists()).map(|path| host.locate(&path)).collect();
    if names.is_empty() { "no file; the defaults apply".into() } else { names.join(", ") }
}

/// The base, and its commit.
async fn find_start(host: &HostContext) -> Result<(String, String)> {
    let repo = host.repo()?;
    let base = host.config.project.base.clone().map_or_else(|| repo.branches().default(), Ok)?;
    let commit = repo.branches().start_point(&base, false).await?.commit;
    repo.submodules().check(&commit).await?;
    Ok((base, commit))
}

/// Gives the agents that were enrolled.
fn check_agents(host: &HostContext, checks: &mut Diagnoses, offline: bool) -> Vec<LoadedAgent> {
    let enrol = |offline| -> Result<Roster<'_>> {
        let mut roster = Roster::new(host, &host.config.project, &host.config.limits, offline)?;
        for stage in &host.config.review.stages {
            roster.fill(stage, Post::Stage)?;
        }
        let usual = [Role::Implementer.name(), Role::Tester.name()];
        for name in usual.into_iter().chain(host.config.agents.keys().map(String::as_str)) {
            roster.fill(name, Post::Task)?;
        }
        Ok(roster)
    };
    // If the agents can be enrolled without models, a model was at fault.
    let (roster, model) = match enrol(offline) {
        Ok(roster) => (Ok(roster), None),
        Err(error) => (enrol(true), Some(error)),
    };
    let Some(roster) = checks.need("plugins", roster) else { return Vec::new() };
    let agents = roster.agents.iter().map(|(name, agent)| {
        match host.config.agents.get(name).and_then(|agent| agent.plugin.as_ref()) {
            Some(plugin) => format!("{name} = {plugin} {}", agent.identity.version),
            None => name.clone(),
        }
    });
    checks.add("plugins", Ok(agents.collect::<Vec<_>>().join(", ")));
    let priced = roster.check_prices(&host.config.limits);
    let is_partly_limited = priced.is_ok() && host.config.limits.dollars.is_some();
    let models = model.map_or(priced, Err).map(|()| match roster.own_models().as_slice() {
        [] => "none is needed".into(),
        models => format!("{}; no request was sent", models.join("; ")),
    });
    checks.add("model", models);
    for (name, fix) in roster.unpriced().filter(|_| is_partly_limited) {
        let says = format!("`limits.dollars` does not count model `{name}`, which has no price");
        checks.warn("model", says, &fix);
    }
    for external in roster.externals() {
        let fix = "use it only on repositories and plans that you trust that far";
        match external.is_exposed() || host.config.sandbox.network == Network::Whole {
            true => checks.warn("external", &external.disclosure, fix),
            false => checks.add("external", Ok(external.disclosure.clone())),
        }
        if external.is_apart && external.program.is_none() && external.acp.is_none() {
            let says = format!("the command of {} was not tried", external.agent);
            checks.warn("external", says, "try it with `triumvir sandbox -- COMMAND`");
        }
    }
    roster.agents.into_values().collect()
}

/// Whether setup, if there is one, is allowed.
fn check_commands(host: &HostContext, checks: &mut Diagnoses) -> bool {
    let project = &host.config.project;
    match &project.test {
        None => checks.warn(
            "test",
            "there is no test command, so no tests are run",
            "run `triumvir init`, or set `test` under [project] in triumvir.toml",
        ),
        Some(test) if let Some(flag) = ecosystems::missing_flag(test) => {
            checks.warn(
                "test",
                format!("`{test}` stops at the first failure, so a red baseline can hide new ones"),
                &format!("add {flag}"),
            );
        }
        Some(test) => checks.add("test", Ok(test.clone())),
    }
    let Some(setup) = project.setup.as_ref().filter(|_| host.repo().is_ok()) else { return true };
    let grant = consent::setup_grant(host, setup).and_then(|grant| {
        grant.ok_or_else(|| {
            Error::input(
                format!("`{setup}` would have the network, and you have not allowed that"),
                "run `triumvir init --allow-setup`",
            )
        })
    });
    let is_allowed = grant.is_ok();
    let allowed = |grant: &SetupGrant| match &grant.network {
        Network::Whole => format!("`{setup}` is allowed"),
        some => format!("`{setup}` is allowed, and may reach {some}"),
    };
    match grant {
        Ok(grant) if !grant.new_dependencies => checks.warn(
            "setup",
            format!("{}, but a run pauses if an agent changes the dependencies", allowed(&grant)),
            "to let it go on, run `triumvir init --allow-new-dependencies`",
        ),
        grant => checks.add("setup", grant.map(|grant| allowed(&grant))),
    }
    is_allowed
}

fn check_protection(checks: &mut Diagnoses, sandbox: &Sandbox) {
    let protection = sandbox.protection();
    let loopback = if protection.private_loopback { "with" } else { "without" };
    checks.add("sandbox", Ok(format!("{}, {loopback} a private loopback", protection.backend)));
    let fix = match protection.backend.as_str() {
        "none" => "leave out --unsandboxed",
        "landlock" => "install bubblewrap, which closes more",
        _ => "run as a plain user, and without `network = true` under [sandbox]",
    };
    if !protection.gaps.is_empty() {
        checks.warn("sandbox", protection.gaps.join(" "), fix);
    }
}
