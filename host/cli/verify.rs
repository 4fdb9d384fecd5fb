//! `triumvir verify`: the Warden's proof check, alone.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use serde_json::json;

use super::{Context, STOPPED};
use crate::{
    checks::proofs::verify,
    context::HostContext,
    error::{Error, Result},
    events::{Flaw, Goal},
    files,
    git::Repo,
    proof::{Checked, Place, Proof, Tree, USUAL_CONTEXT},
    text,
};

/// Check that a Lean 4 file proves a statement
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0 accepted, 3 rejected, 2 bad input, no Lean, or a project that is not set up."
)]
pub struct Command {
    /// The Lean file, which is not trusted
    file: PathBuf,
    /// The theorem's full name, with its namespaces
    #[arg(long, value_name = "NAME")]
    theorem: String,
    /// What it must prove, such as '∀ a b : Nat, a + b = b + a'
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    statement: String,
    /// A Lean file that you trust, with the imports and definitions that the statement uses
    #[arg(long, value_name = "FILE")]
    context: Option<PathBuf>,
    /// A module that you trust, whose definitions the statement uses; may be repeated
    #[arg(long, value_name = "MODULE", conflicts_with = "context")]
    import: Vec<String>,
    /// Read the project's settings, and the modules that the statement imports, from this commit
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
    /// The Lake project [default: the nearest above the file]
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,
    /// Run Lean without the sandbox, so that the file's code can do all that you can
    #[arg(long)]
    unsandboxed: bool,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (host, folder) = (context.host()?, &context.env.folder);
        let source = files::read_text("proof", &folder.join(&self.file))?;
        let trusted = self.context.map(|path| files::read_text("context", &folder.join(path)));
        if let Some(path) = self.import.iter().find(|it| it.contains('/') || it.ends_with(".lean"))
        {
            let name = path.trim_start_matches("./").trim_end_matches(".lean").replace('/', ".");
            let message = format!("--import takes a module's name, and `{path}` is a path");
            return Err(Error::input(message, format!("write it like `--import {name}`")));
        }
        let imports: String = self.import.iter().map(|it| format!("import {it}\n")).collect();
        let imports = if imports.is_empty() { imports } else { imports + USUAL_CONTEXT };
        let goal = Goal {
            theorem: self.theorem.trim().into(),
            statement: self.statement,
            context: trusted.transpose()?.unwrap_or(imports),
        };
        if let Some(problem) = goal.problem() {
            let fix = "write it like `--theorem add_zero --statement '∀ n : Nat, n + 0 = n'`";
            return Err(Error::input(problem, fix));
        }

        let named = folder.join(&self.file);
        let (top, above) = (&real(folder)?, real(named.parent().unwrap_or(folder))?);
        let file = named.file_name().map(|name| above.join(name));
        let project = self.project.map(|project| real(&folder.join(project))).transpose()?;
        let based = self.base.map(|revision| commit_of(&host, &revision, &above)).transpose()?;
        let base = based.as_ref().map_or(Tree::Disk, |(repo, commit)| Tree::Commit(repo, commit));
        if let Some(project) = project.as_ref().filter(|it| base.lakefile_in(it).is_none()) {
            let message = format!("{} has no lakefile", project.display());
            return Err(Error::input(message, "give --project the folder of a Lake project"));
        }
        let folder = project.unwrap_or(above);
        let place = &Place { top, file, folder, base, earlier: None, change: Tree::Disk };
        let proof = Proof { source: &source, shown: &self.file.to_string_lossy(), place };

        let sandbox = host.sandbox(self.unsandboxed)?;
        context.catch_signals()?;
        let Checked { verdict, lean, basis } = verify(&host, &sandbox, &goal, proof).await?;
        let detail = text::indented(&verdict.detail, "  | ");
        if verdict.reason == Some(Flaw::Statement) {
            return Err(Error::input(
                format!("the statement or its context is at fault:\n{}", detail.trim_end()),
                "give one Lean proposition. It cannot use anything from the proof's file: name the \
                 modules that it needs with --import, or put its imports and definitions in a file \
                 that you trust, and give that with --context",
            ));
        }

        let (accepted, says) = (verdict.is_accepted(), verdict.about(&goal.theorem));
        let backend = sandbox.protection().backend;
        let word = if accepted { "Accepted" } else { "Rejected" };
        let confined = match self.unsandboxed {
            true => "unsandboxed, so the file could have tampered with the check".into(),
            false => format!("under {backend}"),
        };
        let statement = text::line(&goal.statement);
        let basis = basis.unwrap_or_default();
        let used: String = basis.lines().map(|line| line + "\n").collect();
        context.report(
            &format!(
                "{word}: {says}\n{detail}Statement: {statement}\n{used}Lean {lean}, {confined}.\n"
            ),
            &json!({
                "version": 1,
                "accepted": accepted,
                "reason": verdict.reason,
                "says": says,
                "detail": verdict.detail,
                "theorem": goal.theorem,
                "statement": goal.statement,
                "axioms": verdict.axioms,
                "lean": lean,
                "sandbox": backend,
                "project": basis.project,
                "imports": basis.imports,
                "trusted": basis.trusted,
                "packages": basis.packages,
                "note": basis.note,
            }),
        )?;
        Ok(if accepted { ExitCode::SUCCESS } else { STOPPED.into() })
    }
}

fn real(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().map_err(|cause| {
        Error::input(format!("cannot open {}: {cause}", folder.display()), "check the path")
    })
}

/// `folder` is the proof's, and must be in the repository.
fn commit_of<'a>(
    host: &'a HostContext,
    revision: &str,
    folder: &Path,
) -> Result<(&'a Repo, String)> {
    let repo = host.repo()?;
    if !folder.starts_with(repo.root()) {
        let message = format!("--base reads {}, and the file is not in it", repo.root().display());
        return Err(Error::input(message, "run this in the file's repository"));
    }
    let unknown = || Error::input(format!("`{revision}` is not a commit"), "correct --base");
    Ok((repo, repo.refs().resolve(revision)?.ok_or_else(unknown)?))
}
