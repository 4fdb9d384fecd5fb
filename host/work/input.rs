//! Turns what the caller gives into work: a plan, a workflow, a carrier or a red test.

use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use super::loaded::Loaded;
use super::{
    loaded::{for_implementer, id_from},
    plans::{load_plan, reload_plan},
    read_workflow, title_of,
    workflow::parse_workflow,
};
use crate::{
    context::{HostContext, Options},
    error::{Error, Result},
    events::{Dialect, Source, Work},
    files, plan,
    store::IterId,
    text,
};

const USUAL_CONSTRAINT: &str = "minimal fix, no surrounding cleanup";

#[derive(Debug, Clone)]
pub enum Input {
    /// A plan, a workflow (`.toml`) or a carrier (`.json`).
    File {
        path: PathBuf,
        range: Option<String>,
        dialect: Option<Dialect>,
    },
    /// A workflow that comes with the binary.
    BuiltIn {
        name: &'static str,
        workflow: &'static str,
    },
    Mini {
        red_test: PathBuf,
        cause: String,
        constraint: Option<String>,
    },
    /// What `read_findings` made of a linter's report.
    Findings(Box<Work>),
    /// One more task for an iteration.
    Task {
        agent: String,
        text: String,
    },
    /// What the iteration was given before, as it now is on disk.
    Again,
    /// The same, whatever has become of its file.
    Recorded,
}

pub fn load_file(
    host: &HostContext,
    path: &Path,
    range: Option<&str>,
    dialect: Option<Dialect>,
    options: &Options,
) -> Result<Loaded> {
    let is_plan = || {
        files::read_text("plan", &host.env.folder.join(path))
            .is_ok_and(|it| plan::is_json_plan(&it))
    };
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "toml" if range.is_some() => Err(Error::input(
            "--tasks selects from a Markdown plan, not a workflow",
            "leave it out",
        )),
        "toml" => {
            let loaded = read_workflow(host, path)?.bind(host, options)?;
            Ok(Loaded { id: loaded.id.or_else(|| id_from(host, path)), ..loaded })
        }
        _ if !options.params.is_empty() => {
            Err(Error::input("only a workflow (.toml) has parameters", "leave out --param"))
        }
        "json" if !is_plan() => load_carrier(host, path, range, dialect),
        _ => load_plan(host, path, range, dialect),
    }
}

pub fn load_built_in(
    host: &HostContext,
    name: &str,
    workflow: &str,
    options: &Options,
) -> Result<Loaded> {
    parse_workflow(host, name.as_ref(), workflow, None)?.bind(host, options)
}

pub fn load_mini(
    host: &HostContext,
    red_test: &Path,
    cause: &str,
    constraint: Option<&str>,
) -> Result<Loaded> {
    let path = host.env.folder.join(red_test);
    files::read(&path).map_err(|cause| {
        Error::input(
            format!("cannot read the red test {}: {cause}", red_test.display()),
            "give the failing test's file",
        )
    })?;
    let red_test = host.locate(&path);
    if crate::config::Inside::try_from(red_test.clone()).is_err() {
        return Err(Error::input(
            format!("the red test {red_test} is outside the repository"),
            "move it inside",
        ));
    }
    if cause.trim().is_empty() {
        return Err(Error::input(
            "the cause is empty",
            "say in a sentence or two why the test fails",
        ));
    }
    if host.config.project.test.is_none() {
        let message = "a fix must turn a red test green, and there is no test command";
        return Err(Error::input(
            message,
            "set `project.test` in triumvir.toml, or run `triumvir init`",
        ));
    }
    let constraint = constraint.unwrap_or(USUAL_CONSTRAINT);
    let title = format!("Fix: {}", title_of(cause));
    let text = format!(
        "Make the failing test in {red_test} pass by mending its cause. Leave that test as it is.\n\n\
         Constraint: {constraint}\n\nThe cause: {cause}\n"
    );
    let symptom = path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .replace("test_", "")
        .replace("_test", "");
    let work = Work {
        tasks: vec![for_implementer("1", &title, text)],
        source: Source::Mini { red_test, cause: cause.into(), constraint: constraint.into() },
        title,
        ..Work::default()
    };
    Ok(Loaded { work, id: IterId::slug(&format!("bugfix {symptom}")), ..Loaded::default() })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Carrier {
    mode: Mode,
    iter_id: Option<String>,
    plan_path: Option<PathBuf>,
    task_range: Option<[serde_json::Value; 2]>,
    red_test_path: Option<PathBuf>,
    cause_summary: Option<String>,
    constraint: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Standard,
    Mini,
}

fn load_carrier(
    host: &HostContext,
    given: &Path,
    range: Option<&str>,
    dialect: Option<Dialect>,
) -> Result<Loaded> {
    let source = files::read_text("carrier", &host.env.folder.join(given))?;
    let wrong = |problem: &dyn std::fmt::Display| {
        Error::input(
            format!("{}: {}", given.display(), text::short(&problem.to_string(), 400)),
            "a carrier is plain JSON with `mode` and `iter_id`, and either `plan_path` (\"standard\") \
             or `red_test_path` and `cause_summary` (\"mini\")",
        )
    };
    let carrier: Carrier = serde_json::from_str(&source).map_err(|cause| wrong(&cause))?;
    let root = host.repo()?.root();
    let loaded =
        match (carrier.mode, carrier.plan_path, carrier.red_test_path, carrier.cause_summary) {
            (Mode::Standard, Some(plan), None, None) => {
                let end = |end: &serde_json::Value| {
                    end.as_str().map_or_else(|| end.to_string(), Into::into)
                };
                let own = carrier
                    .task_range
                    .map(|[first, last]| format!("{}..{}", end(&first), end(&last)));
                load_plan(host, &root.join(plan), range.or(own.as_deref()), dialect)?
            }
            (Mode::Mini, None, Some(test), Some(cause)) => {
                load_mini(host, &root.join(test), &cause, carrier.constraint.as_deref())?
            }
            _ => return Err(wrong(&"its fields do not fit its mode")),
        };
    let named = carrier.iter_id.as_deref().map(IterId::parse).transpose()?;
    Ok(Loaded { named: named.is_some(), id: named.or(loaded.id), ..loaded })
}

/// The work that `earlier` was made from, read again if its file is still there.
pub fn reload(host: &HostContext, earlier: &Work) -> Result<Loaded> {
    let root = host.repo()?.root();
    let mut loaded = match &earlier.source {
        Source::Plan { path, dialect, forced, range } if root.join(path).exists() => {
            reload_plan(host, &root.join(path), range.as_deref(), *dialect, *forced)?
        }
        // Its inputs come from the record: what was quoted from them must stay true.
        Source::Workflow { path, built_in: false, params } if root.join(path).exists() => {
            read_workflow(host, &root.join(path))?.fill(params.clone(), earlier.inputs.clone())?
        }
        _ => recorded(earlier),
    };
    loaded.work.group = earlier.group;
    Ok(loaded)
}

/// The work as it is in the log, less what each session adds to it.
pub fn recorded(earlier: &Work) -> Loaded {
    let mut work = earlier.clone();
    work.documents.retain(|document| document.kind != "standing");
    Loaded { work, ..Loaded::default() }
}
