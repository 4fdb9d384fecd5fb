//! `triumvir init`: writes `triumvir.toml` from what the repository holds.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use serde_json::{Map, json};

use super::{Context, doctor::row, init_setup::Setup, run::Consent};
use crate::{
    config::{Limits, REPOSITORY_FILE, Subject, seconds},
    context::HostContext,
    ecosystems::{Detected, detect},
    error::{Doing, Error, Result},
    files,
    git::Repo,
    preflight::{Health, Trial, trial},
    session::consent::setup_grant,
    text::line,
    work::usual_subject,
};

const MOST_REPEATS: usize = 5;

/// Write triumvir.toml with the project's setup, tests and checks, and try them
#[derive(Debug, clap::Args)]
pub struct Command {
    /// Replace a triumvir.toml or a skill that exists
    #[arg(long)]
    force: bool,
    /// Also write a skill that teaches a coding agent to run and merge plans, in this skills folder
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".claude/skills")]
    skill: Option<PathBuf>,
    /// Do not try the commands
    #[arg(long)]
    no_preflight: bool,
    #[command(flatten)]
    consent: Consent,
    /// Let project.setup reach these hosts, or the public ones that it asks for, and no others
    #[arg(long, value_name = "HOST,…", value_delimiter = ',', num_args = 0.., require_equals = true, conflicts_with = "allow_setup")]
    allow_setup_hosts: Option<Vec<String>>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        // Not through the host, which would refuse a broken file before it could be replaced.
        let (env, patience) = (&context.env, seconds(Limits::default().git_seconds));
        let repo = Repo::discover(&env.folder, &env.vars, patience)?;
        let (path, found) = (repo.root().join(REPOSITORY_FILE), look_at(&repo)?);
        let mut written = self.force || path.symlink_metadata().is_err();
        let mut draft = Draft { found, subject: usual_subject(&repo)?, unfit: Vec::new() };
        if written {
            draft.write(&path)?;
        }

        let (mut host, consent) = (context.host()?, self.consent);
        let head = host.repo()?.refs().resolve("HEAD")?.filter(|_| !self.no_preflight);
        let is_flagged = consent.allow_setup || consent.allow_new_dependencies;
        let is_news = written || is_flagged || self.allow_setup_hosts.is_some();
        let was_allowed = host.config.project.setup.as_deref().map(|it| setup_grant(&host, it));
        let was_allowed = was_allowed.transpose()?.flatten().is_some();
        let mut setup =
            Setup::allow(context, &host, &consent, self.allow_setup_hosts, head.as_deref()).await?;

        let is_news = is_news || was_allowed != setup.grant.is_some();
        let head = head.filter(|_| is_news && setup.command.is_some() == setup.grant.is_some());
        let mut tried = Vec::new();
        if let Some(mut trial) = try_commands(context, &host, &mut setup, head).await? {
            // A check that was only our guess is not worth a stop, or a doubt on every run.
            let is_ours = files::read(&path).is_ok_and(|file| file == draft.text().as_bytes());
            let is_guess = |name: &str| draft.found.iter().any(|it| it.checks.contains_key(name));
            let unfit = trial.take_failures(|check| is_ours && is_guess(check));
            tried = trial.diagnoses();
            if !unfit.is_empty() {
                (draft.unfit, written) = (unfit, true);
                draft.write(&path)?;
                host = context.host()?;
            }
        }

        let (kind, test) = (draft.found.map(|found| found.kind), &host.config.project.test);
        let mut text = match (written, kind) {
            (true, Some(kind)) => format!("Wrote {REPOSITORY_FILE} for this {kind} project.\n"),
            (true, None) => {
                format!("Wrote {REPOSITORY_FILE}; this is no kind of project that is known.\n")
            }
            (false, _) => {
                format!("{REPOSITORY_FILE} exists and is unchanged; --force replaces it.\n")
            }
        };
        text += &setup.describe();
        let lines = |command: &str| command.lines().map(line).collect::<Vec<_>>().join("\n      ");
        let test_line = test.as_deref().map_or("none; set `test` under [project]".into(), lines);
        text += &format!("Test: {test_line}\n");
        let checks = host.config.commands();
        text.extend(checks.iter().map(|it| format!("Check {}: {}\n", it.name, line(&it.command))));
        for (name, why) in &draft.unfit {
            text += &format!("Check {name}: left as a comment. {}\n", line(why));
        }
        text.extend(tried.iter().map(row));
        let skill = self.skill.map(|folder| write_skill(&host, &folder, self.force)).transpose()?;
        if let Some((path, written)) = &skill {
            let kept = if *written { "" } else { " (unchanged; it exists)" };
            text += &format!("Skill: {}{kept}\n", line(path));
        }
        let has_failed = tried.iter().any(|it| it.status == Health::Fail);
        text += if has_failed { "Next: mend that, then: " } else { "Next: " };
        text += "triumvir doctor\n";
        let json = json!({
            "version": 1,
            "file": path.to_string_lossy(),
            "written": written,
            "kind": kind,
            "setup": setup.command,
            "test": test,
            "junit": host.config.project.junit,
            "checks": Map::from_iter(checks.into_iter().map(|it| (it.name, it.command.into()))),
            "subject": host.config.project.subject,
            "tried": tried,
            "skill": skill.map(|(path, _)| path),
            "setup_allowed": setup.grant.is_some(),
            "new_dependencies_allowed": setup.grant.as_ref().is_some_and(|it| it.new_dependencies),
            "setup_network": setup.grant.map(|grant| grant.network),
            "proposed_hosts": setup.proposal,
        });
        context.report(&text, &json).map(|()| ExitCode::SUCCESS)
    }
}

/// The preflight, if there is anything to run. A registry may send setup on to another host, so it
/// is run again when setup has been given more.
async fn try_commands(
    context: &Context,
    host: &HostContext,
    setup: &mut Setup,
    commit: Option<String>,
) -> Result<Option<Trial>> {
    let Some(commit) = commit.filter(|_| host.config.project.test.is_some()) else {
        return Ok(None);
    };
    context.catch_signals()?;
    context.note("Trying the commands in the sandbox; --no-preflight leaves that out.");
    let mut repeats = 0..MOST_REPEATS;
    loop {
        match trial(host, commit.clone(), false).await {
            _ if context.env.interrupt.is_cancelled() => return Err(Error::interrupted()),
            Ok(trial) => {
                if repeats.next().is_none() || !setup.add(host, &trial.lacking).await? {
                    return Ok(Some(trial));
                }
            }
            Err(error) => {
                context.note(&format!("They were not tried: {}", line(&error.to_string())));
                return Ok(None);
            }
        }
    }
}

/// Gives the skill's path, and whether it was written.
fn write_skill(host: &HostContext, folder: &Path, force: bool) -> Result<(String, bool)> {
    let folder = host.repo()?.root().join(folder).join("triumvir");
    let path = host.unlinked(&folder.join("SKILL.md"))?;
    let written = force || !path.exists();
    if written {
        let made =
            fs::create_dir_all(folder).and_then(|()| fs::write(&path, include_str!("skill.md")));
        made.doing(format_args!("write {}", path.display()))?;
    }
    Ok((host.locate(&path), written))
}

/// Judges by the committed files, and by those at the top that are still to be committed.
fn look_at(repo: &Repo) -> Result<Option<Detected>> {
    let committed =
        repo.refs().resolve("HEAD")?.map(|head| repo.trees().files(&head)).transpose()?;
    let mut paths = committed.unwrap_or_default();
    let top = fs::read_dir(repo.root()).doing(format_args!("list {}", repo.root().display()))?;
    paths.extend(top.flatten().filter_map(|entry| entry.file_name().into_string().ok()));
    paths.sort();
    paths.dedup();
    let read = |path: &str| {
        Some(String::from_utf8_lossy(&files::read(&repo.root().join(path)).ok()?).into_owned())
    };
    Ok(detect(&read, &paths))
}

/// What goes into the file.
struct Draft {
    found: Option<Detected>,
    subject: Option<Subject>,
    /// The checks that fail already, each with the reason.
    unfit: Vec<(String, String)>,
}

impl Draft {
    fn write(&self, path: &Path) -> Result<()> {
        // Removed first, so that nothing is written through a link.
        _ = fs::remove_file(path);
        let made = File::create_new(path).and_then(|mut it| it.write_all(self.text().as_bytes()));
        made.doing(format_args!("write {}", path.display()))
    }

    fn text(&self) -> String {
        let Detected { setup, test, junit, checks, .. } = self.found.clone().unwrap_or_default();
        let setting = |name: &str, command: Option<String>| match command {
            Some(command) => format!("{name} = {}\n", toml::Value::from(command)),
            None => format!("# {name} = \"\"\n"),
        };
        let mut text = format!(
            "[project]\n\
             # Fetches the dependencies. It alone has the network, and only once you allow that.\n{}\
             # Run after every attempt, in the sandbox. Exit status 0 means that the tests pass.\n{}",
            setting("setup", setup),
            setting("test", test),
        );
        if junit.is_some() {
            text += "# The tests are counted from these reports.\n";
            text += &setting("junit", junit);
        }
        if let Some(subject) = &self.subject {
            text += &format!("# As your commits are worded.\n{}\n", subject.setting());
        }
        text += "# The next task starts while one is tested and reviewed.\njobs = 2\n";
        text += "\n[limits]\n\
                 # A run pauses before its model calls could cost more. `--limit dollars=N` overrides it.\n\
                 dollars = 50\n";
        for (name, command) in checks {
            let table = format!("[checks.{name}]\n{}", setting("command", Some(command)));
            let unfit = self.unfit.iter().find(|it| it.0 == name).map(|it| line(&it.1));
            text += "\n";
            match unfit {
                Some(why) => {
                    text.extend(format!("{why}\n{table}").lines().map(|it| format!("# {it}\n")))
                }
                None => text += &table,
            }
        }
        text
    }
}
