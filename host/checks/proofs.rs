//! The host's own checks of proofs: the only evidence that a theorem is proved.

use std::{collections::BTreeSet, path::Path};

use tempfile::TempDir;

use crate::{
    config::seconds,
    context::HostContext,
    error::{Error, Result},
    events::{Event, Flaw, Goal, Obligation, ProofCheck, Proofs, Verdict, Work},
    files,
    git::{Repo, Slot},
    proof::{Checked, Place, Proof, ProofChecker, Tree},
    sandbox::{self, Sandbox},
    session::Session,
    state::State,
};

/// The most proofs that one report can have checked.
const MOST_CLAIMS: usize = 100;

/// A proof that is yet to be checked. Without a source, it is rejected as it stands.
struct Claim {
    goal: Goal,
    file: Option<String>,
    source: Result<String, Verdict>,
}

/// Checks one proof, outside any iteration.
pub async fn verify(
    host: &HostContext,
    sandbox: &Sandbox,
    goal: &Goal,
    proof: Proof<'_>,
) -> Result<Checked> {
    let scratch = files::temporary_folder()?;
    let checker = checker_in(&scratch, host, sandbox);
    finish_in(&scratch, host, checker.check(goal, proof)).await
}

/// Before any agent is paid, fails if the set-up at `base` would keep a workflow's proof from being
/// checked. Gives warnings of what would stop only a proof that imports from its project.
pub async fn try_goals(
    host: &HostContext,
    sandbox: &Sandbox,
    work: &Work,
    base: &str,
) -> Result<BTreeSet<String>> {
    let all: Vec<_> = work.tasks.iter().flat_map(|task| &task.proofs).collect();
    let mut warnings = BTreeSet::new();
    if all.is_empty() {
        return Ok(warnings);
    }
    let (repo, scratch) = (host.repo()?, files::temporary_folder()?);
    let checker = checker_in(&scratch, host, sandbox);
    let tries = async {
        for Obligation { file, goal } in all {
            let fault = checker.try_goal(goal, &place(repo, Some(file), [base; 3])).await?;
            let warn = |fault| format!("No proof can import from its Lake project: {fault}.");
            warnings.extend(fault.map(warn));
        }
        Ok(warnings)
    };
    finish_in(&scratch, host, tries).await
}

fn checker_in<'a>(scratch: &TempDir, host: &HostContext, sandbox: &'a Sandbox) -> ProofChecker<'a> {
    let [folder, guard] = ["check", "guard"].map(|name| scratch.path().join(name));
    let timeout = seconds(host.config.limits.proof_seconds);
    ProofChecker::new(sandbox, &folder, &guard, &host.env.dirs.cache, timeout)
}

async fn finish_in<T>(
    scratch: &TempDir,
    host: &HostContext,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let done = host.env.interrupt.run_until_cancelled(work).await;
    let patience = seconds(host.config.limits.git_seconds);
    sandbox::wait_until_idle(&scratch.path().join("guard"), patience).await?;
    Slot::remove(&scratch.path().join("check"))?;
    done.unwrap_or_else(|| Err(Error::interrupted()))
}

fn place<'a>(repo: &'a Repo, file: Option<&str>, commits: [&'a str; 3]) -> Place<'a> {
    let [base, earlier, change] = commits.map(|commit| Tree::Commit(repo, commit));
    let (top, file) = (repo.root(), file.map(|file| repo.root().join(file)));
    let folder = file.as_deref().and_then(Path::parent).unwrap_or(top).into();
    Place { top, file, folder, base, earlier: Some(earlier), change }
}

pub async fn record(session: &Session, task: &str) -> Result<()> {
    let proofs = check(session, task, false).await?;
    session.record(Event::ProofsChecked { proofs: session.recorder.secrets.scrub(proofs)? })
}

/// Whether the workflow asks proofs of this task that were not checked on the branch as it is.
pub fn are_stale(session: &Session, task: &str) -> bool {
    !asked_of(session, task).is_empty()
        && session
            .recorder
            .read(|state| state.docket.proofs_of(task).is_none_or(|it| it.commit != state.head))
}

/// `is_alone` leaves out the files around each proof, as a record may have done.
pub async fn check(session: &Session, task: &str, is_alone: bool) -> Result<Proofs> {
    let (base, earlier, commit) = session.recorder.read(|state| {
        // The prover has had no hand in this, whatever is done to the branch later.
        let before = state.finished.iter().take_while(|done| done.task != task);
        let earlier = before.filter_map(|done| done.commit.as_ref()).last();
        let earlier = earlier.map_or(&state.start, |commit| &commit.id);
        (state.start.clone(), earlier.clone(), state.head.clone())
    });
    let (repo, sandbox, cache) = (session.repo()?, session.sandbox()?, &session.resources.cache);
    let (folder, timeout) = (session.slots.join("proofs"), seconds(session.limits().proof_seconds));
    Slot::remove(&folder)?;
    let checker = ProofChecker::new(sandbox, &folder, &session.guard, cache, timeout);
    let (mut version, mut checks) = (None, Vec::new());
    for Claim { goal, file, source } in claims(session, task, &commit)? {
        let shown = &file.clone().unwrap_or_else(|| format!("{}.lean", goal.theorem));
        let place = &match is_alone {
            true => Place::nowhere(),
            false => place(repo, file.as_deref(), [&base, &earlier, &commit]),
        };
        let (verdict, basis, source) = match source {
            Ok(source) => {
                let checked = checker.check(&goal, Proof { source: &source, shown, place }).await?;
                version = Some(checked.lean);
                (checked.verdict, checked.basis, source)
            }
            Err(verdict) => (verdict, None, String::new()),
        };
        let source = session.recorder.blobs.put(&source)?;
        checks.push(ProofCheck { goal, file, source, verdict, basis });
    }
    let lean = match version {
        Some(version) => version,
        None => checker.find_lean(None).await?.version,
    };
    Slot::remove(&folder)?;
    Ok(Proofs { task: task.into(), commit, lean, checks })
}

/// What the workflow asks of the task, then what its report claims.
fn claims(session: &Session, task: &str, commit: &str) -> Result<Vec<Claim>> {
    let (repo, mut claims) = (session.repo()?, Vec::new());
    for asked in asked_of(session, task) {
        let read = repo.trees().read_file(commit, &asked.file, files::MAX_BYTES);
        let source = match read.map(|file| file.map(String::from_utf8)) {
            Ok(Some(Ok(text))) => Ok(text.trim_start_matches('\u{feff}').into()),
            Ok(Some(Err(_))) => Err(Verdict::rejected(Flaw::Compile, "It is not UTF-8 text.")),
            Ok(None) => Err(Verdict::rejected(Flaw::Missing, "The file is not on the branch.")),
            Err(cause) => Err(Verdict::rejected(Flaw::NoAnswer, &cause.to_string())),
        };
        claims.push(Claim { goal: asked.goal, file: Some(asked.file), source });
    }
    session.recorder.read(|state| {
        for ((theorem, source), number) in state.claimed_proofs(task).zip(1..=MOST_CLAIMS + 1) {
            let goal = state.goal(theorem);
            let source = match goal {
                _ if number > MOST_CLAIMS => {
                    let why = format!("A report may claim {MOST_CLAIMS} proofs.");
                    Err(Verdict::rejected(Flaw::Limit, &why))
                }
                Some(_) => Ok(source.into()),
                None => Err(Verdict::rejected(Flaw::Statement, "No `lean-statement` fixes it.")),
            };
            let goal = goal.unwrap_or(Goal { theorem: theorem.into(), ..Goal::default() });
            claims.push(Claim { goal, file: None, source });
        }
    });
    Ok(claims)
}

fn asked_of(session: &Session, task: &str) -> Vec<Obligation> {
    let find =
        |state: &State| Some(state.work.tasks.iter().find(|it| it.id == task)?.proofs.clone());
    session.recorder.read(find).unwrap_or_default()
}
