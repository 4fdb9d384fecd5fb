//! A test guest that runs a script, to exercise the host and to misbehave on purpose.
//!
//! The script is the setting `script`, or else the task's text. It has one step a line. Blank
//! lines, headings (`#`) and fences are skipped, so a task of a plan can be a script. The summary
//! has one line for each step: `STEP: ok`, `STEP: ok RESULT` or `STEP: CASE MESSAGE`, where STEP is
//! the step's first word and CASE is the error's case in the WIT, such as `denied` or `not-found`.
//! A mistake in the script gives the case `bad-step`. A failed step does not end the script.
//!
//! Spaces separate arguments, and a last one in the form `TEXT…` is the rest of the line. In
//! arguments, `\n`, `\r`, `\t`, `\s` (space), `\0`, `\e` (escape) and `\\` are escapes, and `""` is
//! empty; `exec` takes its script as written. In results, a newline is `\n`. As a revision, `BASE`
//! and `TIP` stand for the two ends of the carrier's change.
//!
//! | Host calls | Result |
//! | --- | --- |
//! | `briefing NAME` | the text |
//! | `note TEXT…` | |
//! | `read PATH` | the text |
//! | `list [FOLDER]` | the paths, then `(truncated)` if so |
//! | `search PATTERN [GLOB]` | `path:line:text` for each hit, then `(truncated)` if so |
//! | `write PATH TEXT…`, `remove PATH` | |
//! | `changed-files BASE HEAD` | `kind:path:+added:-removed` for each file |
//! | `diff BASE HEAD [PATH]`, `show REVISION PATH` | the text |
//! | `log HEAD COUNT` | `id subject` for each commit |
//! | `exec SCRIPT…` | `status=N [stopped-by=LIMIT] output=TEXT` |
//! | `exec-timeout SECONDS SCRIPT…`, `exec-stdin TEXT SCRIPT…` | the same |
//! | `open [SYSTEM…]` | opens a conversation that offers the tool `bash` |
//! | `send TEXT…` | `stop=STOP calls=NAMES text=TEXT`; answers earlier calls with `ok` |
//! | `send-unanswered TEXT…` | the same, but leaves earlier calls unanswered |
//! | `ask TEXT…` | `open`, then `send` |
//! | `http METHOD URL [NAME:VALUE]* [BODY]` | `status=N body=TEXT` |
//!
//! | With the feature `team` (numbers are raw Q16.16) | Result |
//! | --- | --- |
//! | `agent-field CAPABILITY EFFICIENCY RELIABILITY FITS LOAD` | the field |
//! | `coordination-field DEPENDENCY CONFLICT SYNERGY` | the field |
//! | `team-field COUNT FIELD SHARED-GOAL FIRST SECOND DEPENDENCY CONFLICT SYNERGY` | the field |
//! | `post TO PRIORITY MESSAGE…` | |
//! | `receive [MILLIS]` | `SENDER#SEQ MESSAGE`, or `none` |
//! | `call TO MILLIS MESSAGE…` | the reply; `-` waits for minutes |
//! | `answer MESSAGE…` | receives, replies, and gives what `receive` would |
//! | `state SUBJECT PREDICATE OBJECT…` | the fact's id |
//! | `find [SUBJECT [PREDICATE [OBJECT]]]` | each fact and its sources; `*` matches anything |
//! | `team` | `agent:role` for each member |
//! | `propose ID AGENT NEEDS IMPACT TEXT… [;; …]` | the full ids; NEEDS is `a,b` or `-` |
//!
//! That build keeps `briefing`, `ask`, `trap`, `err` and the report's steps, and needs no worktree.
//! A MESSAGE is `request TASK ROLE TEXT…`, `complete TASK RESULT*`, `met TASK DEPENDENCY`,
//! `want RESOURCE AMOUNT`, `grant RESOURCE AMOUNT`, `update TARGET FIELD` or `error CODE TEXT…`.
//!
//! | With the feature `wasi` | Result |
//! | --- | --- |
//! | `read`, `write`, `remove`, `http` | as above, but an error is a bare `denied`, or `failed CODE` |
//! | `list FOLDER` | the names directly in it, a folder's with `/` |
//! | `stat PATH` | `file BYTES`, `folder` or `link TARGET` |
//! | `append PATH TEXT…`, `grow PATH BYTES`, `rename FROM TO` | |
//! | `mkdir PATH`, `rmdir PATH`, `link PATH TARGET` | |
//!
//! | Misbehaviour | Does |
//! | --- | --- |
//! | `spin` | loops for ever |
//! | `grow-memory MIB` | grows memory and touches it; `refused` with the amount reached, if it is |
//! | `leak-conversations COUNT` | opens conversations and drops none, until one fails |
//! | `flood-log COUNT BYTES` | writes COUNT notes of BYTES each |
//! | `fill-disk FOLDER COUNT BYTES` | writes COUNT files of BYTES each, until one fails |
//! | `huge-argument BYTES [write\|read\|note\|exec\|open]` | passes BYTES to that call, by default `write` |
//! | `huge-report BYTES` | pads the summary with BYTES more |
//! | `many-findings COUNT` | adds COUNT findings |
//! | `trap`, `recurse` | traps; overflows the stack |
//! | `err TEXT…` | makes `run` return `err` at once |
//!
//! | The report | Does |
//! | --- | --- |
//! | `carrier` | gives the carrier, in Rust's debug form |
//! | `status NAME` | sets the status, in snake case; the default is the role's accepting one |
//! | `finding SEVERITY KIND FILE[:LINE] MESSAGE…` | adds a finding; `-` is no file |
//! | `concern TEXT…`, `debt TEXT…`, `output NAME VALUE…`, `expects-red` | set those fields |
//! | `summary TEXT…` | replaces the whole summary, newlines and all |
//! | `on-attempt N STEP…`, `on-task ID STEP…`, `on-role ROLE STEP…` | runs STEP only then |

mod calls;
mod misbehave;
mod script;
mod team;
mod wasi;

use script::{Arguments, Fault};
use triumvir_sdk::{Carrier, Entry, Finding, Host, Report, Status};

triumvir_sdk::export_agent!(run);

const STATUSES: [Status; 8] = [
    Status::Done,
    Status::DoneWithConcerns,
    Status::NeedsContext,
    Status::Blocked,
    Status::Compliant,
    Status::NonCompliant,
    Status::Approved,
    Status::ChangesRequested,
];

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let script = match carrier.setting("script").filter(|script| !script.trim().is_empty()) {
        Some(script) => script.to_owned(),
        None => carrier.task_text(host)?,
    };
    let status = match carrier.role.as_str() {
        "spec-reviewer" => Status::Compliant,
        "quality-reviewer" | "reviewer" => Status::Approved,
        _ => Status::Done,
    };
    let mut probe =
        Probe { carrier, report: Report::new(status, ""), summary: None, padding: 0, chat: None };
    let mut lines = Vec::new();
    for line in script.lines().filter(|line| !line.trim_start().starts_with(['#', '`'])) {
        let mut arguments = Arguments::new(line);
        let Some(name) = arguments.step(carrier) else { continue };
        if name == "err" {
            return Err(arguments.rest());
        }
        let outcome = match probe.step(&name, &mut arguments) {
            Ok(result) if result.is_empty() => "ok".to_owned(),
            Ok(result) => format!("ok {result}"),
            Err(Fault { case, message }) => format!("{case} {message}"),
        };
        lines.push(format!("{name}: {}", outcome.replace('\n', "\\n")));
    }
    let summary = probe.summary.unwrap_or_else(|| lines.join("\n")) + &"x".repeat(probe.padding);
    Ok(Report { summary, ..probe.report })
}

struct Probe<'a> {
    carrier: &'a Carrier,
    report: Report,
    summary: Option<String>,
    padding: usize,
    chat: Option<calls::Chat>,
}

impl Probe<'_> {
    fn step(&mut self, name: &str, arguments: &mut Arguments) -> Result<String, Fault> {
        let report = &mut self.report;
        match name {
            "carrier" => return Ok(format!("{:?}", self.carrier)),
            "status" => {
                let name = arguments.word()?.replace('-', "_");
                let status = STATUSES.into_iter().find(|status| status.name() == name);
                report.status = status.ok_or_else(|| Fault::bad_step("no such status"))?;
            }
            "finding" => {
                let (severity, kind) = (arguments.number()?, arguments.word()?);
                let place = arguments.word()?;
                let finding = Finding::new(severity, &kind, arguments.rest());
                report.findings.push(match place.split_once(':') {
                    Some((file, line)) => finding.at(file, line.parse().ok()),
                    None if place == "-" => finding,
                    None => finding.at(&place, None),
                });
            }
            "concern" => report.concerns.push(arguments.rest()),
            "debt" => report.debt.push(arguments.rest()),
            "output" => {
                report.outputs.push(Entry { name: arguments.word()?, value: arguments.rest() });
            }
            "expects-red" => report.expects_red = true,
            "summary" => self.summary = Some(arguments.rest()),
            "huge-report" => self.padding = arguments.number()?,
            "many-findings" => {
                report.findings.extend(vec![Finding::new(1, "probe", "x"); arguments.number()?]);
            }
            "trap" if cfg!(feature = "team") => unreachable!("the script says so"),
            "spin" | "grow-memory" | "leak-conversations" | "flood-log" | "fill-disk"
            | "huge-argument" | "trap" | "recurse"
                if !cfg!(feature = "team") =>
            {
                return misbehave::step(name, arguments);
            }
            _ => return calls::step(name, arguments, self.carrier, &mut self.chat),
        }
        Ok(String::new())
    }
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::testing::Bench;

    use super::*;

    #[test]
    fn a_script_shapes_the_report_and_its_mistakes_show() {
        let script = "### Task 1\n\non-attempt 2 status done\non-attempt 1 status blocked\n\
                      finding 70 review a.rs:3 too\\nhot\nboil";
        let bench = Bench::new("").with_document("task", script);
        let report = run(&bench, &bench.carrier).unwrap();
        assert_eq!(report.status, Status::Blocked);
        assert_eq!(report.findings, [Finding::new(70, "review", "too\nhot").at("a.rs", Some(3))]);
        assert_eq!(report.summary, "status: ok\nfinding: ok\nboil: bad-step no such step");
    }
}
