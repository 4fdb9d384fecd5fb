//! Runs the repository's commit hooks, and tells a refused change from a fault that no author can mend.

use std::{collections::BTreeMap, path::Path};

use super::commit_subject;
use crate::{
    config::Subject,
    error::Result,
    events::{Advice, Reason, Resume, Stop},
    git::{HookScripts, HookStage},
    pattern::pattern,
    sandbox::Outcome,
    session::{Command, Session, Stopping, Worktree, failure},
    text,
    work::usual_subject,
};

/// How many kinds of file a trial shows the hooks.
const SAMPLED_KINDS: usize = 20;

/// How the hooks of each stage ended, up to the first that failed.
pub struct Ran(Vec<(HookStage, Outcome)>);

impl Ran {
    pub fn last(&self) -> Option<&Outcome> {
        self.0.last().map(|(_, outcome)| outcome)
    }

    /// The refusal of a change to the files `changed`, if there was one. Other failures stop the run.
    pub fn refusal(
        &self,
        session: &Session,
        subject: &str,
        changed: &[String],
    ) -> Stopping<Option<&Outcome>> {
        for (stage, outcome) in &self.0 {
            check_they_ran(session, outcome, changed)?;
            match (outcome.status, stage) {
                (0, _) => {}
                (_, HookStage::Files) => return Ok(Some(outcome)),
                (_, HookStage::Message) => return Err(refused_subject(session, subject, outcome)?),
            }
        }
        Ok(None)
    }
}

/// Runs the hooks, if there are any, on what the worktree shows.
pub async fn run(session: &Session, worktree: &mut Worktree, subject: &str) -> Stopping<Ran> {
    let mut ran = Vec::new();
    if let Some(scripts) = worktree.slot.hooks().prepare(subject, &[])? {
        for (stage, script) in &scripts.stages {
            let outcome = run_script(session, worktree, &scripts, script).await?;
            let has_failed = outcome.status != 0;
            ran.push((*stage, outcome));
            if has_failed {
                break;
            }
        }
    }
    Ok(Ran(ran))
}

/// Proves that the hooks can run in the sandbox and accept the first task's subject. It commits
/// nothing, and what they think of the code does not count.
pub async fn trial(session: &Session, worktree: &mut Worktree) -> Stopping<()> {
    if !worktree.slot.hooks().exist() {
        return Ok(());
    }
    let (tip, work) = session.recorder.read(|state| (state.tip.clone(), state.work.clone()));
    let first = work.tasks.iter().find(|task| task.role.may_write());
    let (task, title) = first.map_or(("1", "Try the hooks"), |task| (&task.id, &task.title));
    let subject = commit_subject(session, task, title);
    // Hook managers skip a tool when none of its files is staged.
    let files = session.repo()?.trees().files(&tip)?;
    let by_kind: BTreeMap<_, _> =
        files.iter().rev().map(|it| (Path::new(it).extension(), it)).collect();
    let sample: Vec<_> = by_kind.into_values().take(SAMPLED_KINDS).cloned().collect();

    let Some(_) = try_on(session, worktree, &tip, &subject, &sample).await? else { return Ok(()) };
    // The sample may have been the cause.
    match try_on(session, worktree, &tip, &subject, &[]).await? {
        Some(outcome) => Err(refused_subject(session, &subject, &outcome)?),
        None => Ok(()),
    }
}

/// Runs every stage, and gives the refusal of the message, if there is one.
async fn try_on(
    session: &Session,
    worktree: &mut Worktree,
    tip: &str,
    subject: &str,
    sample: &[String],
) -> Stopping<Option<Outcome>> {
    worktree.show(session, tip, tip).await?;
    let Some(scripts) = worktree.slot.hooks().prepare(subject, sample)? else { return Ok(None) };
    for (stage, script) in &scripts.stages {
        let outcome = run_script(session, worktree, &scripts, script).await?;
        check_they_ran(session, &outcome, &[])?;
        if *stage == HookStage::Message && outcome.status != 0 {
            return Ok(Some(outcome));
        }
    }
    Ok(None)
}

async fn run_script(
    session: &Session,
    worktree: &mut Worktree,
    scripts: &HookScripts,
    script: &str,
) -> Stopping<Outcome> {
    let (read, seconds) = (scripts.read.clone(), session.limits().hook_seconds);
    let ran =
        worktree.run(session, Command { script, read, seconds, ..Command::default() }).await?;
    session.record_refused(None, "commit hook", &ran.refused)?;
    Ok(ran)
}

/// Why a hook could not do its work.
#[derive(Debug, PartialEq, Eq)]
enum Fault {
    Limit,
    /// pre-commit lacks a hook's repository or environment.
    NotCached,
    Denied,
    NoProgram,
}

fn check_they_ran(session: &Session, outcome: &Outcome, changed: &[String]) -> Stopping<()> {
    let Some(fault) = fault(outcome, changed) else { return Ok(()) };
    let next: Advice = match fault {
        Fault::Limit => {
            let value = session.limits().hook_seconds.saturating_mul(2);
            Resume::Limit { name: "hook_seconds".into(), value }
                .between("see what it waits for, or give it longer: ", "")
        }
        Fault::NotCached => "run `pre-commit install-hooks` in your checkout".into(),
        Fault::Denied => "allow that under [sandbox] in your own configuration".into(),
        Fault::NoProgram => {
            "put the hook's tools on PATH, or have `setup` under [project] install \
                             them, as `setup = \"npm ci\"` does, and give `triumvir run` again"
                .into()
        }
    };
    let what = "The repository's commit hook cannot run in the sandbox: it";
    Err(Stop::new(Reason::Infra, failure(what, outcome), next))
}

fn fault(outcome: &Outcome, changed: &[String]) -> Option<Fault> {
    // What it says of a file of the change, such as a script that is gone, is the author's to mend.
    let is_about_change = |line: &str| {
        let mut words = line.split(|c: char| c.is_whitespace() || ":'\"`".contains(c));
        words.any(|word| changed.iter().any(|path| Path::new(word).ends_with(path)))
    };
    let lines = || outcome.output.lines().map(str::trim).filter(|line| !line.is_empty());
    let says = |form: &regex::Regex| lines().any(|it| form.is_match(it) && !is_about_change(it));
    let has_failed = outcome.status != 0;

    let fetches = pattern!(r"^\[INFO\] (?:Initializing|Installing) environment for ");
    let gave_up = pattern!(r"^An (?:unexpected )?error has occurred: ");
    let missing = pattern!(
        r"(?x) ^\S*(?:sh|env|/[\w.-]+):\ .*:\ (?:command\ )?not\ found$ | :\ bad\ interpreter
          | ^\S*env:\ .*:\ No\ such\ file | ^Executable\ `.*`\ not\ found | ^`pre-commit`\ not\ found
          | ^Can't\ find\ (?:lefthook|Husky|\w+\ in\ PATH) | No\ config\ files\ with\ names
          | No\ module\ named\ '?pre_commit | npx\ canceled\ due\ to\ missing | code\ ENOTCACHED"
    );
    let skips = pattern!(r"(?i)^[^+-].*\b(?:not (?:found|installed|available)[,;:!]?(?: -)?) skip");
    let cannot_start = matches!(outcome.status, 126 | 127) && !lines().any(is_about_change);
    // A hook may shrug off a denial, and go on to refuse the change.
    let is_denied = outcome.denial.as_ref().is_some_and(|denial| {
        denial.network || lines().next_back().is_some_and(|last| last.contains(&denial.resource))
    });
    if outcome.stopped_by.is_some() {
        Some(Fault::Limit)
    } else if has_failed && says(fetches) && says(gave_up) {
        Some(Fault::NotCached)
    } else if says(missing) || (!has_failed && says(skips)) {
        Some(Fault::NoProgram)
    } else if is_denied {
        Some(Fault::Denied)
    } else {
        cannot_start.then_some(Fault::NoProgram)
    }
}

fn refused_subject(session: &Session, subject: &str, outcome: &Outcome) -> Result<Stop> {
    let what = format!(
        "The subject `{}` is the host's, and no task can change it. The commit-msg hook refused it, and",
        text::line(subject)
    );
    let setting = usual_subject(session.repo()?)?.unwrap_or_else(Subject::conventional).setting();
    let lead = format!(
        "under [project] in triumvir.toml, set a template that it accepts, such as `{setting}`"
    );
    Ok(Stop::new(Reason::Infra, failure(&what, outcome), lead))
}

#[cfg(test)]
mod tests {
    use super::{Fault::*, *};

    #[test]
    fn only_what_no_author_can_mend_is_a_fault() {
        let not_cached =
            "[INFO] Initializing environment for x.\nAn unexpected error has occurred: y";
        for (status, output, expected) in [
            (0, "Can't find lefthook in PATH", Some(NoProgram)),
            (0, "/r/.git/hooks/pre-commit: 2: lint: not found", Some(NoProgram)),
            (0, "lint is not installed, skipping", Some(NoProgram)),
            (1, "lint...Failed\n\nExecutable `lint` not found", Some(NoProgram)),
            (1, "sh: line 1: lint: command not found\nexit status 127", Some(NoProgram)),
            (127, "", Some(NoProgram)),
            (3, not_cached, Some(NotCached)),
            (0, "lint....(no files to check)Skipped", None),
            (0, "`.pre-commit-config.yaml` config file not found. Skipping `pre-commit`.", None),
            (1, "Error: user: not found", None),
            (127, "sh: 1: ./bin/own.sh: not found", None),
        ] {
            let outcome = Outcome {
                status,
                output: output.into(),
                stopped_by: None,
                denial: None,
                refused: Vec::new(),
            };
            assert_eq!(fault(&outcome, &["bin/own.sh".into()]), expected, "{output}");
        }
    }
}
