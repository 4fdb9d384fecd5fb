//! The host's own checks of proofs: the only evidence that a theorem is proved.

use crate::{
    config::seconds,
    context::HostContext,
    error::{Doing, Error, Result},
    events::{Event, Flaw, Goal, Obligation, ProofCheck, Proofs, Verdict},
    files,
    git::Slot,
    proof::ProofChecker,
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

/// Checks one proof, outside any iteration. Also gives Lean's version.
pub async fn verify(
    host: &HostContext,
    sandbox: &Sandbox,
    goal: &Goal,
    source: &str,
    shown: &str,
) -> Result<(Verdict, String)> {
    let scratch = tempfile::tempdir().doing("create a temporary folder")?;
    let [folder, guard] = ["check", "guard"].map(|name| scratch.path().join(name));
    let (limits, interrupt) = (&host.config.limits, &host.env.interrupt);
    let timeout = seconds(limits.proof_seconds);
    let checker = ProofChecker { sandbox, folder: folder.clone(), guard: guard.clone(), timeout };
    let check = async {
        let mut lean = checker.find_lean().await?;
        Ok((lean.check(goal, source, shown).await?, lean.version))
    };
    let checked = interrupt.run_until_cancelled(check).await;
    sandbox::wait_until_idle(&guard, seconds(limits.git_seconds)).await?;
    Slot::remove(&folder)?;
    checked.unwrap_or_else(|| Err(Error::interrupted()))
}

pub async fn record(session: &Session, task: &str) -> Result<()> {
    let proofs = check(session, task).await?;
    session.record(Event::ProofsChecked { proofs: session.recorder.secrets.scrub(proofs)? })
}

/// Whether the workflow asks proofs of this task that were not checked on the branch as it is.
pub fn are_stale(session: &Session, task: &str) -> bool {
    !asked_of(session, task).is_empty()
        && session
            .recorder
            .read(|state| state.docket.proofs_of(task).is_none_or(|it| it.commit != state.head))
}

pub async fn check(session: &Session, task: &str) -> Result<Proofs> {
    let commit = session.recorder.read(|state| state.head.clone());
    let sandbox = session.sandbox()?;
    let (folder, timeout) = (session.slots.join("proofs"), seconds(session.limits().proof_seconds));
    Slot::remove(&folder)?;
    let checker =
        ProofChecker { sandbox, folder: folder.clone(), guard: session.guard.clone(), timeout };
    let mut lean = checker.find_lean().await?;
    let mut checks = Vec::new();
    for Claim { goal, file, source } in claims(session, task, &commit)? {
        let shown = file.clone().unwrap_or_else(|| format!("{}.lean", goal.theorem));
        let (verdict, source) = match source {
            Ok(source) => (lean.check(&goal, &source, &shown).await?, source),
            Err(verdict) => (verdict, String::new()),
        };
        let source = session.recorder.blobs.put(&source)?;
        checks.push(ProofCheck { goal, file, source, verdict });
    }
    Slot::remove(&folder)?;
    Ok(Proofs { task: task.into(), commit, lean: lean.version, checks })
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
