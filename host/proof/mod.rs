//! Checks a Lean proof against a statement that neither its file nor its imports can change.
//!
//! Compiling a file runs its code. So each stage is a command of its own, which can write only to
//! its own new folder. The statement and the proof each get their own copies of what they import.

mod build;
mod header;
mod imports;
mod lakefile;
mod lean;
mod place;
mod project;
mod stages;
mod stale;
mod statement;

use self::{lean::Lean, project::Project};
pub use self::{
    lean::{CACHE, INSTALL, ProofChecker, require},
    place::{Place, Tree},
    statement::USUAL_CONTEXT,
};
use crate::{
    error::{Error, ErrorKind, Result},
    events::{Basis, Flaw, Goal, Verdict},
    sandbox::Outcome,
    text,
};

pub struct Proof<'a> {
    pub source: &'a str,
    /// What Lean's messages call its file.
    pub shown: &'a str,
    pub place: &'a Place<'a>,
}

pub struct Checked {
    pub verdict: Verdict,
    /// Lean's version.
    pub lean: String,
    pub basis: Option<Basis>,
}

enum Failure {
    Rejected(Verdict),
    /// Of the machine or the project's set-up, and so not the proof's.
    Fault(Error),
}

/// One check, with the Lean and the project that it is made in.
struct Check<'a> {
    lean: Lean<'a>,
    place: &'a Place<'a>,
    project: Project,
    /// Why the project was left aside, which only a file that needs nothing of it can bear.
    fault: Option<Error>,
    /// Whether more than Lean's own libraries bears on the check.
    has_basis: bool,
}

impl ProofChecker<'_> {
    /// Fails only for a fault that is not the proof's.
    pub async fn check(&self, goal: &Goal, proof: Proof<'_>) -> Result<Checked> {
        let check = self.begin(proof.place, &[&goal.context, proof.source]).await?;
        let project = proof.place.project().map(|folder| proof.place.show(folder));
        let note = check.fault.as_ref().map(|fault| fault.to_string());
        let mut basis = Basis { project, note, ..Basis::default() };
        let verdict = match check.run(goal, &proof, &mut basis).await {
            Ok(verdict) | Err(Failure::Rejected(verdict)) => verdict,
            Err(Failure::Fault(error)) => return Err(error),
        };
        match check.fault {
            Some(fault) if verdict.reason == Some(Flaw::Compile) => Err(fault),
            _ => {
                let basis = check.has_basis.then_some(basis);
                Ok(Checked { verdict, lean: check.lean.version, basis })
            }
        }
    }

    /// Fails if the project's set-up would keep every proof of this from being checked. Gives the
    /// fault if it would stop only those that import from the project.
    pub async fn try_goal(&self, goal: &Goal, place: &Place<'_>) -> Result<Option<Error>> {
        let check = self.begin(place, &[&goal.context]).await?;
        let search = check.search(vec![place.base]);
        let tried = async {
            let imports = search.imports_of(&goal.context)?;
            // An earlier task may yet write what is unknown.
            if imports.unknown.is_empty() && !imports.are_installed() {
                check.fix(goal, &search, &imports).await?;
            }
            Ok(check.fault.clone())
        };
        tried.await.map_err(|failure| match failure {
            Failure::Fault(error) => error,
            Failure::Rejected(verdict) => Error::input(
                format!(
                    "Lean cannot read the statement of `{}`:\n{}",
                    goal.theorem,
                    text::indented(&verdict.detail, "  | ").trim_end()
                ),
                "correct it, or commit what it needs: a module that the base has is read from there",
            ),
        })
    }

    async fn begin<'a>(&'a self, place: &'a Place<'a>, sources: &[&str]) -> Result<Check<'a>> {
        let folder = place.project();
        let pin = folder.map(|folder| folder.join("lean-toolchain"));
        let toolchain = pin.as_ref().and_then(|pin| place.base.read(pin).ok().flatten());
        let toolchain = toolchain.as_deref().map(str::trim);
        let lean = self.find_lean(toolchain).await?;
        let mut imports = sources.iter().flat_map(|source| header::imports(source));
        let needs_more = imports.any(|module| !lean.has(module.root()));
        let opened = match (folder, pin.zip(toolchain)) {
            (_, Some((pin, toolchain))) if !lakefile::is_toolchain(toolchain, &lean.version) => {
                let (pin, toolchain) = (place.show(&pin), text::short(toolchain, 80));
                Err(Error::input(
                    format!("{pin} asks for {toolchain}, but Lean on PATH is {}", lean.version),
                    format!(
                        "run `elan toolchain install {toolchain}`, or put that Lean first on PATH"
                    ),
                ))
            }
            (Some(folder), _) => Project::open(&lean, place, folder, needs_more).await,
            (None, _) => Ok(Project::of_folders(place)),
        };
        let (project, fault) = match opened {
            Err(fault) if !needs_more && fault.kind() == ErrorKind::Input => {
                (Project::default(), Some(fault))
            }
            opened => (opened?, None),
        };
        Ok(Check { lean, place, project, fault, has_basis: needs_more || folder.is_some() })
    }
}

impl Failure {
    fn rejected(flaw: Flaw, detail: &str) -> Self {
        Self::Rejected(Verdict::rejected(flaw, detail))
    }

    fn of_the_statement(self) -> Self {
        match self {
            Self::Rejected(verdict) => Self::rejected(Flaw::Statement, &verdict.detail),
            fault => fault,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

fn rejection(flaw: Flaw, outcome: &Outcome) -> Verdict {
    match &outcome.stopped_by {
        Some(limit) => Verdict::rejected(Flaw::Limit, &format!("Lean was stopped by {limit}.")),
        None => Verdict::rejected(flaw, &outcome.output),
    }
}
