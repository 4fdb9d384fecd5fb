//! The host's own checks of proofs: the only evidence that a theorem is proved.

use serde_json::json;

use crate::{
    config::seconds,
    context::Host,
    error::{Doing, Error, Result},
    events::{Brief, Document, Event, Flaw, Goal, ProofCheck, Proofs, Verdict},
    files,
    git::Slot,
    proof::Bench,
    run::Run,
    sandbox::{self, Sandbox},
};

/// The most proofs that one report can have checked.
const MOST_CLAIMS: usize = 100;

/// A proof that is yet to be checked. Without a source, it is rejected as it stands.
struct Claim {
    goal: Goal,
    file: Option<String>,
    source: Result<String, Verdict>,
}

impl Host {
    /// Checks one proof, outside any iteration. Also gives Lean's version.
    pub async fn verify(
        &self,
        sandbox: &Sandbox,
        goal: &Goal,
        source: &str,
        shown: &str,
    ) -> Result<(Verdict, String)> {
        let scratch = tempfile::tempdir().doing("create a temporary folder")?;
        let [folder, guard] = ["check", "guard"].map(|name| scratch.path().join(name));
        let (limits, interrupt) = (&self.config.limits, &self.around.interrupt);
        let timeout = seconds(limits.proof_seconds);
        let bench = Bench { sandbox, folder: folder.clone(), guard: guard.clone(), timeout };
        let check = async {
            let mut lean = bench.find_lean().await?;
            Ok((lean.check(goal, source, shown).await?, lean.version))
        };
        let checked = interrupt.run_until_cancelled(check).await;
        sandbox::wait_until_idle(&guard, seconds(limits.git_seconds)).await?;
        Slot::remove(&folder)?;
        checked.unwrap_or_else(|| Err(Error::interrupted()))
    }
}

impl Run {
    pub async fn record_proofs(&self, task: &str) -> Result<()> {
        let proofs = self.check_proofs(task).await?;
        self.desk.record(Event::ProofsChecked { proofs: self.desk.recorder.secrets.scrub(proofs)? })
    }

    /// Whether the workflow asks proofs of this task that were not checked on the branch as it is.
    pub fn has_stale_proofs(&self, task: &str) -> bool {
        self.task(task).is_some_and(|task| !task.proofs.is_empty())
            && self
                .read(|state| state.docket.proofs_of(task).is_none_or(|it| it.commit != state.head))
    }

    pub async fn check_proofs(&self, task: &str) -> Result<Proofs> {
        let (desk, commit) = (&self.desk, self.read(|state| state.head.clone()));
        let sandbox =
            desk.kit.sandbox.as_ref().ok_or_else(|| Error::unexpected("there is no sandbox"))?;
        let (folder, timeout) = (desk.slots.join("proofs"), seconds(desk.limits().proof_seconds));
        Slot::remove(&folder)?;
        let bench = Bench { sandbox, folder: folder.clone(), guard: desk.guard.clone(), timeout };
        let mut lean = bench.find_lean().await?;
        let mut checks = Vec::new();
        for Claim { goal, file, source } in self.claims(task, &commit)? {
            let shown = file.clone().unwrap_or_else(|| format!("{}.lean", goal.theorem));
            let (verdict, source) = match source {
                Ok(source) => (lean.check(&goal, &source, &shown).await?, source),
                Err(verdict) => (verdict, String::new()),
            };
            checks.push(ProofCheck {
                goal,
                file,
                source: desk.recorder.blobs.put(&source)?,
                verdict,
            });
        }
        Slot::remove(&folder)?;
        Ok(Proofs { task: task.into(), commit, lean: lean.version, checks })
    }

    /// What the workflow asks of the task, then what its report claims.
    fn claims(&self, task: &str, commit: &str) -> Result<Vec<Claim>> {
        let (repo, mut claims) = (self.desk.repo()?, Vec::new());
        for asked in self.task(task).into_iter().flat_map(|task| &task.proofs) {
            let read = repo.trees().read_file(commit, &asked.file, files::MAX_BYTES);
            let source = match read.map(|file| file.map(String::from_utf8)) {
                Ok(Some(Ok(text))) => Ok(text.trim_start_matches('\u{feff}').into()),
                Ok(Some(Err(_))) => Err(Verdict::rejected(Flaw::Compile, "It is not UTF-8 text.")),
                Ok(None) => Err(Verdict::rejected(Flaw::Missing, "The file is not on the branch.")),
                Err(cause) => Err(Verdict::rejected(Flaw::NoAnswer, &cause.to_string())),
            };
            claims.push(Claim { goal: asked.goal.clone(), file: Some(asked.file.clone()), source });
        }
        self.read(|state| {
            for ((theorem, source), number) in state.claimed_proofs(task).zip(1..=MOST_CLAIMS + 1) {
                let goal = state.goal(theorem);
                let source = match goal {
                    _ if number > MOST_CLAIMS => {
                        let why = format!("A report may claim {MOST_CLAIMS} proofs.");
                        Err(Verdict::rejected(Flaw::Limit, &why))
                    }
                    Some(_) => Ok(source.into()),
                    None => {
                        Err(Verdict::rejected(Flaw::Statement, "No `lean-statement` fixes it."))
                    }
                };
                let goal = goal.unwrap_or(Goal { theorem: theorem.into(), ..Goal::default() });
                claims.push(Claim { goal, file: None, source });
            }
        });
        Ok(claims)
    }

    /// Tells an agent what is proved. No agent can add a document, so this is the host's word.
    pub fn add_proofs(&self, brief: &mut Brief) {
        let mut proved = Vec::new();
        for proofs in self.read(|state| state.docket.proofs.clone()) {
            let accepted = proofs.checks.iter().filter(|check| check.verdict.is_accepted());
            proved.extend(accepted.filter_map(|ProofCheck { goal, file, source, verdict }| {
                Some(json!({
                    "theorem": goal.theorem,
                    "task": proofs.task,
                    "statement": goal.statement,
                    "context": goal.context,
                    "file": file,
                    "source": self.desk.recorder.blobs.get(source).ok()?,
                    "axioms": verdict.axioms,
                    "lean": proofs.lean,
                }))
            }));
        }
        if !proved.is_empty() {
            let (about, text) =
                ("The proofs that the host has checked and accepted", json!(proved));
            brief.documents.push(Document::new(
                "proofs.json",
                "proofs",
                about,
                format!("{text:#}"),
            ));
        }
    }

    /// Tells the Warden how the proofs of the task in doubt have fared.
    pub fn add_proof_checks(&self, brief: &mut Brief, task: &str) {
        let Some(proofs) = self.read(|state| state.docket.proofs_of(task).cloned()) else { return };
        let result = if proofs.findings().next().is_none() { "accepted" } else { "rejected" };
        brief.extras.push(("proof_check".into(), result.into()));
        let text = proofs.lines().collect::<Vec<_>>().join("\n");
        let about = "The host's own check of the proofs, with Lean";
        brief.documents.push(Document::new("proof-check.txt", "context", about, text));
    }
}
