//! `triumvir review`: the gate for a change in CI.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::ValueEnum;

use super::{
    Context, STOPPED,
    context::{json_text, print},
    run::{Strictness, Terms},
};
use crate::{
    ci::{
        Change, PullRequest, audit,
        gate::{Verdict, VerdictStatus, github, junit, plain, sarif},
        read_report,
    },
    context::{HostContext, Options},
    error::{Doing, Error, Result},
    events::Finding,
    files,
};

/// The options that mean nothing where nothing runs.
const OF_A_RUN: [&str; 7] = [
    "spec",
    "offline",
    "limits",
    "no_preflight",
    "allow_setup",
    "allow_new_dependencies",
    "unsandboxed",
];

/// Test and review a change that you do not trust; changes no ref and no file
#[derive(Debug, clap::Args)]
pub struct Command {
    /// The change is HEAD since its merge base with BASE. The configuration is BASE's
    #[arg(value_name = "BASE..HEAD")]
    range: String,
    /// What the change is meant to do. Without it, spec review is not run
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// Fail on a finding this severe: minor, important, critical, 0 to 100, or never
    #[arg(long, value_name = "SEVERITY", default_value = "important", value_parser = threshold)]
    fail_on: Threshold,
    /// What to print [default: text]
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Also write a report to a file, such as sarif=review.sarif; may be repeated
    #[arg(long = "output", value_name = "FORMAT=FILE", value_parser = output)]
    outputs: Vec<(Format, PathBuf)>,
    /// Keep a summary and line comments up to date on the pull request, and apply its waivers
    #[arg(long)]
    comment: bool,
    /// The pull request [default: the open one whose head is HEAD]
    #[arg(long, value_name = "NUMBER", requires = "comment")]
    pull: Option<u64>,
    /// Also give the verdict as a commit status with this name
    #[arg(long, value_name = "NAME", requires = "comment")]
    status: Option<String>,
    /// Run nothing, and judge the JSON report that another job has made of this change
    #[arg(long, value_name = "FILE", conflicts_with_all = OF_A_RUN)]
    from: Option<PathBuf>,
    #[command(flatten)]
    strictness: Strictness,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Junit,
    Github,
    Markdown,
}

#[derive(Debug, Clone, Copy)]
struct Threshold(Option<u8>);

fn threshold(given: &str) -> Result<Threshold, &'static str> {
    Ok(Threshold(match given {
        "never" => None,
        "minor" => Some(0),
        "important" => Some(Finding::IMPORTANT),
        "critical" => Some(Finding::CRITICAL),
        number => Some(
            (number.parse().ok().filter(|&severity| severity <= 100))
                .ok_or("use minor, important, critical, never, or a number from 0 to 100")?,
        ),
    }))
}

fn output(given: &str) -> Result<(Format, PathBuf), &'static str> {
    let (format, path) = given.split_once('=').ok_or("write it like sarif=review.sarif")?;
    let known = "the formats are text, json, sarif, junit, github and markdown";
    Ok((Format::from_str(format, true).map_err(|_| known)?, path.into()))
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (base, head) = ends(&self.range)?;
        let host = HostContext::open_at(context.env.clone(), base)?;
        let outputs = self.outputs.iter().map(|(format, path)| Ok((*format, target(&host, path)?)));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let spec = self.spec.map(|path| read_spec(&host, &path)).transpose()?;
        let change = Change::new(&host, head)?;
        context.catch_signals()?;
        let mut pull = match self.comment {
            true => Some(until_interrupted(&host, PullRequest::find(&change, self.pull)).await?),
            false => None,
        };
        let options = Options { strict: self.strictness.choice(), ..self.terms.into() };
        let found = match &self.from {
            Some(path) => read_report(&change, path, options.strict)?,
            None => {
                pull.iter().try_for_each(PullRequest::check_not_a_fork)?;
                audit(&change, spec, &options).await?
            }
        };
        let mut waivers = change.waivers();
        // The review is paid for, so it is reported even if the forge fails now.
        let heard = match &mut pull {
            Some(pull) => until_interrupted(&host, pull.read(&mut waivers)).await,
            None => Ok(()),
        };
        let verdict = change.judge(found, self.fail_on.0, waivers)?;

        let format = self.format.unwrap_or(if context.json { Format::Json } else { Format::Text });
        context.keep(&verdict)?;
        print(&render(&verdict, format)?)?;
        for (format, path) in outputs {
            let report = crate::text::visible(&render(&verdict, format)?);
            fs::write(&path, report).doing(format_args!("write {}", path.display()))?;
        }
        if let (Format::Github, Some(path)) = (format, host.variable("GITHUB_STEP_SUMMARY")) {
            let file = OpenOptions::new().append(true).create(true).open(path);
            file.and_then(|mut file| file.write_all(plain::markdown(&verdict).as_bytes()))
                .doing("write the step summary")?;
        }
        heard?;
        if let Some(pull) = pull {
            until_interrupted(&host, pull.post(&verdict, self.status.as_deref())).await?;
        }
        Ok(if verdict.status == VerdictStatus::Passed { ExitCode::SUCCESS } else { STOPPED.into() })
    }
}

async fn until_interrupted<T>(
    host: &HostContext,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    host.env.interrupt.run_until_cancelled(work).await.ok_or_else(Error::interrupted)?
}

/// As in git, a head that is left out is HEAD.
fn ends(range: &str) -> Result<(&str, &str)> {
    match range.split_once("...").or_else(|| range.split_once("..")) {
        Some(("", _)) | None => Err(Error::input(
            format!("`{range}` is not a range with a base"),
            "write it like origin/main..HEAD",
        )),
        Some((base, "")) => Ok((base, "HEAD")),
        Some(ends) => Ok(ends),
    }
}

fn read_spec(host: &HostContext, given: &Path) -> Result<String> {
    let spec = files::read_text("spec", &host.unlinked(given)?)?;
    if spec.trim().is_empty() {
        let message = format!("the spec {} is empty", given.display());
        return Err(Error::input(message, "say in it what the change is for, or leave --spec out"));
    }
    Ok(spec)
}

/// Checked before the review is paid for.
fn target(host: &HostContext, given: &Path) -> Result<PathBuf> {
    let path = host.unlinked(given)?;
    if path.is_dir() || !path.parent().is_some_and(Path::is_dir) {
        let message = format!("cannot write a report to {}", given.display());
        return Err(Error::input(message, "name a file in a folder that exists"));
    }
    Ok(path)
}

fn render(verdict: &Verdict, format: Format) -> Result<String> {
    Ok(match format {
        Format::Text => plain::text(verdict),
        Format::Json => json_text(verdict)?,
        Format::Sarif => json_text(&sarif::log(verdict))?,
        Format::Junit => junit::report(verdict),
        Format::Github => github::annotations(verdict) + &plain::text(verdict),
        Format::Markdown => plain::markdown(verdict),
    })
}
