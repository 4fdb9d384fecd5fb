//! Whether the programs that a run needs work in the sandbox, and their versions.

use std::{collections::BTreeSet, time::Duration};

use tempfile::TempDir;

use super::doctor::Diagnoses;
use crate::{
    agents::{LoadedAgent, tools},
    capabilities::{
        acp,
        mcp::{Connection, Site},
    },
    checks::proofs,
    config::seconds,
    context::HostContext,
    ecosystems,
    error::{Error, Result},
    events::Goal,
    files,
    pattern::pattern,
    proof::{self, Checked, Place, Proof},
    sandbox::{Job, Reach, Sandbox, Services, Ties},
    session::check_agent,
    text,
};

const FIX: &str = "install it and put it on PATH; if it works outside the sandbox, add its folder \
                   to `read` under [sandbox] in your own configuration";

pub async fn check_clis(
    host: &HostContext,
    checks: &mut Diagnoses,
    sandbox: &Sandbox,
    agents: &[LoadedAgent],
) {
    let mut tried = BTreeSet::new();
    for agent in agents {
        let fits = check_agent(sandbox, agent);
        let Some(external) = checks.need("external", fits).and(agent.external.as_ref()) else {
            continue;
        };
        match (&external.acp, &external.program) {
            (Some(command), _) if tried.insert(command) => {
                checks.add("external", greet(host, sandbox, command, &external.reach).await)
            }
            (None, Some(cli)) if tried.insert(cli) => {
                let tried = try_out(host, sandbox, format!("{cli} --version 2>/dev/null")).await;
                let missing =
                    |_| Error::input(format!("`{cli}` does not work in the sandbox"), FIX);
                let version = tried.and_then(|said| said.map_err(missing));
                checks.add("external", version.map(|said| format!("{cli}: {said}")));
            }
            _ => {}
        }
    }
}

/// Starts a CLI with no login and no model, to hear it speak ACP.
async fn greet(
    host: &HostContext,
    sandbox: &Sandbox,
    command: &str,
    reach: &Reach,
) -> Result<String> {
    let (job, _scratch) = job(host, command.into())?;
    let (job, ties) =
        (Job { reach: reach.clone(), ..job }, Ties { has_stream: true, ..Ties::default() });
    let (stream, running) = sandbox.start(job, Services::default(), ties).await?.detach()?;
    let (name, command) = (acp::name_of(stream).await, text::short(command, 80));
    let printed = text::short(running.end(Duration::from_millis(200)).await?.output.trim(), 300);
    let says =
        |why| format!("`{command}` does not work in the sandbox: {} {printed}", acp::words(why));
    let name = name
        .map_err(|why| Error::input(says(why).trim_end(), format!("{}; {FIX}", acp::NO_ACP_FIX)))?;
    Ok(format!("`{command}`: {} speaks ACP", text::short(&name, 80)))
}

/// Starts each server, and names its tools.
pub async fn check_mcp(
    host: &HostContext,
    checks: &mut Diagnoses,
    sandbox: &Sandbox,
    offline: bool,
) {
    for (name, table) in host.config.mcp.iter().filter(|_| !offline) {
        let listed = async {
            let (server, scratch) = (tools::server(host, name, table)?, files::temporary_folder()?);
            let (guard, worktree) = (&scratch.path().join("guard"), Some(scratch.path()));
            let site =
                Site { sandbox: Some(sandbox), guard, worktree, lifetime: server.timeout * 2 };
            let connection = Connection::open(name, &server, site).await?;
            let has = Vec::from_iter(connection.tools.iter().map(|tool| tool.name.to_string()));
            connection.end().await?;
            let listed = text::short(&has.join(", "), 4_000);
            let mut granted =
                host.config.agents.values().flat_map(|it| &it.grants).flat_map(|it| &it.mcp);
            let lacks = |entry: &&String| matches!(tools::split(entry), (of, Some(tool)) if of == name && !has.iter().any(|it| it == tool));
            match granted.find(lacks) {
                Some(entry) => Err(Error::input(
                    format!("{entry:?} is granted, and `{name}` has only: {listed}"),
                    "correct that grant",
                )),
                None => Ok(format!("{name}: {listed}")),
            }
        };
        let hide = |error: Error| {
            Error::input(host.secrets().redact(&error.to_string()), error.fix().unwrap_or_default())
        };
        checks.add("mcp", listed.await.map_err(hide));
    }
}

/// Only proofs need Lean, so nothing here is a failure.
pub async fn check_lean(host: &HostContext, checks: &mut Diagnoses, sandbox: &Sandbox) {
    if proof::require(sandbox).is_err() {
        return checks.add("lean", Ok("not on PATH; only proofs need it".into()));
    }
    let goal = Goal { theorem: "trial".into(), statement: "True".into(), ..Goal::default() };
    let source = "theorem trial : True := trivial";
    let trial = Proof { source, shown: "trial.lean", place: &Place::nowhere() };
    match proofs::verify(host, sandbox, &goal, trial).await {
        Ok(Checked { verdict, lean: version, .. }) if verdict.is_accepted() => {
            checks.add("lean", Ok(format!("{version}; a trial proof was accepted")));
        }
        Ok(Checked { verdict, lean: version, .. }) => {
            let said = text::short(&verdict.detail, 300);
            let says = format!("{version} failed a trial. {} {said}", verdict.about("trial"));
            checks.warn("lean", says, proof::INSTALL);
        }
        Err(error) => checks.warn("lean", error.to_string(), proof::INSTALL),
    }
}

pub async fn check_programs(host: &HostContext, checks: &mut Diagnoses, sandbox: &Sandbox) {
    let commands = host.config.project.setup.iter().chain(&host.config.project.test);
    for program in commands.flat_map(|command| programs(command)).collect::<BTreeSet<_>>() {
        // Only well-known toolchains are run. Any other program may come from `setup`.
        let trial = ecosystems::toolchain_trial(&program);
        let script = trial.map_or_else(|| format!("command -v {program}"), Into::into);
        match checks.need("toolchain", try_out(host, sandbox, script).await) {
            Some(Ok(said)) => checks.add("toolchain", Ok(format!("{program}: {said}"))),
            Some(Err(said)) if trial.is_some() => {
                let says = format!("`{program}` does not work in the sandbox: {said}");
                checks.add("toolchain", Err(Error::input(says, FIX)));
            }
            Some(Err(_)) => {
                checks.warn("toolchain", format!("the sandbox has no `{program}`"), FIX)
            }
            None => {}
        }
    }
}

/// A script in a folder with only the version pins.
fn job(host: &HostContext, script: String) -> Result<(Job, TempDir)> {
    let scratch = files::temporary_folder()?;
    let tree = scratch.path().join("tree");
    files::make_private_folder(&tree)?;
    for pin in ecosystems::needed(|it| it.version_pins) {
        if let Some(Ok(bytes)) = host.repo().ok().map(|repo| files::read(&repo.root().join(pin))) {
            files::write_private(&tree.join(pin), &bytes)?;
        }
    }
    let job = Job {
        script,
        stdin: None,
        tree,
        home: scratch.path().join("home"),
        tmp: scratch.path().join("tmp"),
        write: Vec::new(),
        read: Vec::new(),
        env: Vec::new(),
        reach: Reach::default(),
        timeout: seconds(host.config.limits.git_seconds),
        guard: scratch.path().join("guard"),
    };
    Ok((job, scratch))
}

/// What such a script said, as `Ok` if it succeeded.
async fn try_out(
    host: &HostContext,
    sandbox: &Sandbox,
    script: String,
) -> Result<Result<String, String>> {
    let (job, _scratch) = job(host, script)?;
    let outcome = sandbox.run(job).await?;
    Ok(match outcome.status {
        0 => Ok(text::short(outcome.output.lines().next().unwrap_or_default(), 100)),
        _ => Err(text::short(&outcome.output, 300)),
    })
}

/// The programs that a shell command looks for on PATH, as far as its words tell.
fn programs(command: &str) -> Vec<String> {
    let unquoted = pattern!(r#"'[^']*'|"[^"]*"|[0-9]?>&[0-9]"#).replace_all(command, "''");
    let first_words = unquoted
        .split(['&', '|', ';', '\n', '('])
        .filter_map(|step| step.split_whitespace().find(|word| !word.contains('=')));
    first_words
        .filter(|word| pattern!(r"^[a-z][a-z0-9._+-]*$").is_match(word))
        .filter(|word| {
            !ecosystems::lists("cd set export source exit for do done if then else fi", word)
        })
        .map(Into::into)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_commands_programs_are_its_first_words() {
        let command = "CI=1 npm test 2>&1 || echo 'a; b' && .venv/bin/pip x; (cd a; go vet)";
        assert_eq!(super::programs(command), ["npm", "echo", "go"]);
    }
}
