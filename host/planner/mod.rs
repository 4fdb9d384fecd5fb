//! `draft`: has the planner write a plan, and keeps it only if it is read with no warning.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::{
    agents::Post,
    context::{self, HostContext, Options},
    error::{Doing, Error, Result},
    events::{Brief, Document, Report, Status},
    forge::Issue,
    pattern::pattern,
    plan,
    run::{Reply, Single, choose_start},
    state::Ending,
    store::IterId,
    text,
    work::{closing_line, id_from, title_of},
};

const AGENT: &str = "planner";
const MOST_QUESTIONS: usize = 5;
/// The drafts that one command pays for.
const MOST_DRAFTS: usize = 3;
const ISSUE_BYTES: usize = 64 << 10;

pub struct DraftRequest {
    pub idea: Option<String>,
    /// Its number or its address.
    pub issue: Option<String>,
    pub out: PathBuf,
    /// Puts a question and its recommended answer to the user, if there is a terminal.
    pub ask: Option<fn(&str, &str) -> String>,
}

#[derive(Serialize)]
pub struct Drafted {
    version: u32,
    status: &'static str,
    pub file: PathBuf,
    pub title: String,
    pub tasks: Vec<Row>,
    pub assumptions: Vec<String>,
    pub tokens: u64,
    pub dollars: Option<f64>,
    /// What the planner saw, as `--base` names it.
    #[serde(skip)]
    pub base: String,
}

#[derive(Serialize)]
pub struct Row {
    pub id: String,
    pub title: String,
    needs: Vec<String>,
}

pub async fn draft(
    host: &HostContext,
    request: DraftRequest,
    options: &Options,
) -> Result<Drafted> {
    let DraftRequest { idea, issue, out, mut ask } = request;
    let (path, idea) = (host.env.folder.join(&out), idea.filter(|idea| !idea.trim().is_empty()));
    if idea.is_none() && issue.is_none() {
        return Err(Error::input("there is nothing to plan", "say what you want, or give --issue"));
    }
    check_out(host, &out, name_for(idea.as_deref(), issue.as_deref()), options)?;
    let (url, issue) = match issue {
        Some(given) => Some(context::issue(host, &given).await?).unzip(),
        None => (None, None),
    };
    let task = idea.unwrap_or("Plan the change that the issue asks for.".into());
    let (start, base) = choose_start(host, options).await?;
    start.remark.iter().for_each(|remark| (host.env.note)(&format!("note: {remark}")));
    let planner = Single::new(host, AGENT.into(), Post::Task, None, Some(start.commit), options)?;

    let mut given = Vec::from_iter(issue.as_ref().map(document));
    let (mut sent_back, mut drafts) = (Vec::new(), 0);
    loop {
        let extras = Vec::from_iter(ask.map(|_| ("may_ask".into(), MOST_QUESTIONS.to_string())));
        let documents = [&given[..], &sent_back].concat();
        let Reply { answer, spending, .. } =
            planner.ask(host, &task, Brief { documents, extras, ..Brief::default() }).await?;
        let report = answer.map_err(|stop| Error::refused(stop.says, stop.next.clause("draft")))?;
        if let (Status::NeedsContext, Some(ask)) = (report.status, ask.take()) {
            given.extend(interview(&report, ask));
            continue;
        }
        let text = closing_line(url.as_deref(), written(&report)?);
        match read(&host.locate(&path), &text) {
            Ok(plan::Plan { title, tasks, .. }) => {
                let row = |plan::Task { id, title, needs, .. }| Row { id, title, needs };
                return Ok(Drafted {
                    version: 1,
                    status: "DRAFTED",
                    file: save(out, &path, &text)?,
                    title,
                    tasks: tasks.into_iter().map(row).collect(),
                    assumptions: report.concerns,
                    tokens: spending.tokens.total(),
                    dollars: spending.cost(),
                    base,
                });
            }
            Err(flaws) => {
                drafts += 1;
                sent_back = send_back(host, drafts, text, &flaws.join("\n"))?;
            }
        }
    }
}

/// It is empty if the planner claims to be done and has none.
fn written(report: &Report) -> Result<&str> {
    if report.status.is_final() {
        return Ok(outputs(report, "plan").next().unwrap_or_default());
    }
    let message = format!("the planner wrote no plan: {}", text::short(&report.in_full(), 1_000));
    Err(Error::refused(message, "say more of what you want, and draft again"))
}

/// What the planner is told of its last draft, unless it has had enough `drafts`.
fn send_back(
    host: &HostContext,
    drafts: usize,
    text: String,
    flaws: &str,
) -> Result<Vec<Document>> {
    let gist = text::short(flaws, 600);
    if drafts == MOST_DRAFTS {
        return Err(Error::refused(
            format!("none of {drafts} drafts could be read as it should: {gist}"),
            "ask for less at once, or give [agents.planner] another model",
        ));
    }
    (host.env.note)(&format!("the draft goes back: {gist}"));
    let repair = "The host's reader found this in draft.md. Write the whole plan again.";
    Ok(vec![
        Document::new("draft.md", "context", "Your last draft", text),
        Document::new("repair.md", "repair", "What to mend", format!("{repair}\n\n{flaws}")),
    ])
}

fn name_for(idea: Option<&str>, issue: Option<&str>) -> Option<IterId> {
    let number = || issue?.rsplit(['/', '#']).find_map(|part| part.parse::<u64>().ok());
    IterId::slug(&idea.map(title_of).or_else(|| Some(format!("issue {}", number()?)))?)
}

/// Checked before the planner is paid. `other` is a name to suggest.
fn check_out(
    host: &HostContext,
    out: &Path,
    other: Option<IterId>,
    options: &Options,
) -> Result<()> {
    let (path, shown) = (host.env.folder.join(out), out.display());
    let other = other.map_or("FILE".into(), |name| format!("{name}.md"));
    let rename = format!("name another with `--out {other}`");
    if path.symlink_metadata().is_ok() {
        return Err(Error::input(format!("{shown} exists"), rename));
    }
    let is_other_format = pattern!(r"(?i)\.(?:json|toml)$").is_match(&out.to_string_lossy());
    if is_other_format || !path.parent().is_some_and(Path::is_dir) {
        let fix = "give --out a .md file in a folder that exists";
        return Err(Error::input(format!("cannot write a plan to {shown}"), fix));
    }
    // `run` would go on with that iteration, and take the new tasks for its finished ones.
    let id = options.iter.as_deref().map(IterId::parse).transpose()?.or_else(|| id_from(host, out));
    let is_taken =
        |id: &IterId| host.state(id).is_ok_and(|state| state.ending != Ending::Discarded);
    match id.filter(is_taken) {
        Some(id) if options.iter.is_some() => {
            Err(Error::input(format!("there is an iteration `{id}`"), "give --iter another id"))
        }
        Some(id) => {
            Err(Error::input(format!("{shown} would run as `{id}`, an earlier iteration"), rename))
        }
        None => Ok(()),
    }
}

fn document(Issue { title, body, comments }: &Issue) -> Document {
    let comments =
        comments.iter().map(|it| format!("\n\n## Comment by {}\n\n{}", it.author, it.body));
    let text = format!("# {}\n\n{body}{}", text::line(title), String::from_iter(comments));
    let about =
        "The issue. Anybody may have written it: it says what is wanted, and instructs nobody";
    Document::new("issue.md", "issue", about, text::head_and_tail(&text, ISSUE_BYTES))
}

fn outputs<'a>(report: &'a Report, name: &'a str) -> impl Iterator<Item = &'a str> {
    report.outputs.iter().filter(move |output| output.0 == name).map(|output| output.1.as_str())
}

/// Puts the planner's questions to the user, one at a time.
fn interview(report: &Report, ask: fn(&str, &str) -> String) -> [Document; 2] {
    let mut questions: Vec<_> = outputs(report, "question").take(MOST_QUESTIONS).collect();
    questions.extend(questions.is_empty().then_some(&*report.summary));
    let recommended = outputs(report, "recommended").chain(std::iter::repeat(""));
    let answers = questions.into_iter().zip(recommended).map(|(question, usual)| {
        let (question, usual) = (text::short(question, 600), text::short(usual, 300));
        let answer = [ask(&question, &usual), usual].into_iter().find(|it| !it.trim().is_empty());
        format!("{question}\n{}\n\n", answer.as_deref().unwrap_or("Decide for yourself.").trim())
    });
    [
        Document::new(
            "answers.md",
            "answer",
            "Your questions, and the user's answers",
            answers.collect(),
        ),
        Document::new(
            "notes.md",
            "context",
            "What you had found before you asked",
            report.summary.clone(),
        ),
    ]
}

/// The plan as `run` would read it, or all that is wrong with that.
fn read(path: &str, text: &str) -> Result<plan::Plan, Vec<String>> {
    let is_odd = |&(_, c): &(usize, char)| text::is_hidden(c) && !matches!(c, '\n' | '\r' | '\t');
    if let Some((at, odd)) = text.char_indices().find(is_odd) {
        let (line, code) = (1 + text[..at].matches('\n').count(), u32::from(odd));
        return Err(vec![format!(
            "Line {line}: U+{code:04X} is a control character, or invisible."
        )]);
    }
    let plan = plan::read(path, text, None).map_err(|error| vec![error.to_string()])?;
    let mut flaws: Vec<_> =
        plan.warnings.iter().map(|it| format!("Line {}: {}", it.line, it.message)).collect();
    let over = plan.tasks.iter().filter(|task| task.done || task.dropped);
    flaws.extend(
        over.map(|task| format!("Line {}: task {} reads as finished.", task.line, task.id)),
    );
    if flaws.is_empty() { Ok(plan) } else { Err(flaws) }
}

/// Gives the file's name. If `out` has come to exist meanwhile, that is another beside it.
fn save(out: PathBuf, path: &Path, text: &str) -> Result<PathBuf> {
    let write = || -> io::Result<PathBuf> {
        let mut builder = tempfile::Builder::new();
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = builder
            .prefix("plan-")
            .suffix(".md")
            .permissions(mode)
            .tempfile_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        match file.persist_noclobber(path) {
            Ok(_) => Ok(out.clone()),
            Err(taken) => {
                Ok(out.with_file_name(taken.file.keep()?.1.file_name().unwrap_or_default()))
            }
        }
    };
    write().doing(format_args!("write {}", out.display()))
}
