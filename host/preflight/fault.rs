//! Tells a check that cannot run from one that is red, or that a task is there to mend.

use crate::{
    checks::{Run, baseline::Start, setting_of},
    ecosystems::{is_generated, is_manifest},
    error::Result,
    events::{Reason, Rules, Sarif, Stop},
    pattern::pattern,
    sandbox::{Outcome, was_killed},
    session::{Lack, Session, killed},
    text,
};

/// What a shell says of a file that it cannot execute.
const NOT_EXECUTABLE: i32 = 126;
const OUTPUT_BYTES: usize = 600;
/// Fewer skipped tests than this are usual in a sound set-up.
const MANY_SKIPPED: usize = 10;

#[derive(Default)]
pub struct Verdict {
    pub stop: Option<Stop>,
    /// What the user is told if the run goes on.
    pub notes: Vec<String>,
}

/// Tests skip themselves when a package or a server is missing, and the suite stays green.
fn many_skipped(run: &Run) -> Option<String> {
    let counts = run.tests.counts.as_ref()?;
    let (skipped, all) = (counts.skipped, counts.total());
    (skipped >= MANY_SKIPPED.max(all / 4)).then(|| {
        format!(
            "{skipped} of {all} tests are skipped before any task. If they run in your shell, add \
             what they need to `setup` or [services]."
        )
    })
}

pub fn judge(session: &Session, start: &Start, check: &str, run: &Run) -> Result<Verdict> {
    let (Some(outcome), true) = (&run.outcome, run.tests.is_red()) else {
        return Ok(Verdict { stop: None, notes: Vec::from_iter(many_skipped(run)) });
    };
    let script = session.command(check).unwrap_or_default();
    let what = format!("`{}`", text::short(script, 120));
    let (lack, is_suite) = (Lack::of(session, outcome)?, check == Rules::SUITE);
    let is_meant = is_suite && start.red_test.is_some();

    let mut notes = Vec::from_iter(match run.tests.named_failures() {
        _ if is_meant => None,
        Some(names) => Some(format!(
            "{} before any task, and may go on failing: {}.",
            if names.len() == 1 {
                "1 test fails".into()
            } else {
                format!("{} tests fail", names.len())
            },
            text::some(names)
        )),
        None if is_suite && outcome.status != 0 => Some(format!(
            "The tests failed before any task, naming no test, so nothing is excused. {}",
            text::line(&text::head_and_tail(&run.tests.gist, OUTPUT_BYTES))
        )),
        None => None,
    });
    notes.extend(many_skipped(run));
    if let Some(lack) = lack.as_ref().filter(|lack| !is_unwritten(lack)) {
        let (cause, fix) = (lack.cause(), lack.fix(session)?);
        notes.push(format!("The sandbox may be the cause: {what} {cause}. If so, {fix}."));
    }
    // Tests that load and then miss a module may be waiting for one that a task writes.
    let may_be_own = matches!(lack, None | Some(Lack::Package(_)));
    // A plan's command is meant for the plan's result, and has no setting that could be corrected.
    let has_run = run.tests.named_failures().is_some()
        && run.tests.counts.as_ref().is_some_and(|counts| counts.green > 0 || may_be_own);
    if check.starts_with(Rules::OF_PLAN) || (has_run && !run.is_cut_off()) {
        return Ok(Verdict { stop: None, notes });
    }

    let stop = |reason, cause: &str, fix: &str| {
        let output = text::head_and_tail(outcome.output.trim(), OUTPUT_BYTES);
        let says = format!("Before any task, {what} {cause}. No model was called.\n{output}");
        Some(Stop::new(
            reason,
            says.trim_end(),
            format!("{fix} (or, if a task mends this, add --no-preflight)"),
        ))
    };
    let stop = match (&outcome.stopped_by, lack) {
        _ if was_killed(outcome) => Some(killed(&what, outcome)),
        (Some(limit), lack) => {
            let usual = format!(
                "make `{}` end by itself, with no watch mode, or raise that limit",
                setting_of(check)
            );
            let fix = lack.map(|it| it.fix(session)).transpose()?.unwrap_or(usual);
            stop(Reason::Infra, &format!("was stopped by {limit}"), &fix)
        }
        _ if let Some((cause, fix)) = misuse(session, start, script, outcome)? => {
            stop(Reason::Infra, &cause, &fix)
        }
        (_, Some(lack)) if !may_be_mended(session, start, script, &lack, is_meant)? => {
            let needs_grant = matches!(lack, Lack::Beside(..) | Lack::Denied(_));
            let reason = if needs_grant { Reason::NeedsGrant } else { Reason::Infra };
            stop(reason, &lack.cause(), &lack.fix(session)?)
        }
        (_, None) if cannot_execute(outcome) => {
            let fix = format!(
                "name the script's interpreter in `{}`, as in `sh SCRIPT`",
                setting_of(check)
            );
            stop(Reason::Infra, "cannot be executed", &fix)
        }
        (_, None) if run.tests.sarif == Some(Sarif::Unread) => {
            let (setting, why) = (setting_of(check), run.tests.gist.lines().next());
            let cause = format!("gives no findings to compare. {}", why.unwrap_or_default());
            let fix = format!("have it write SARIF 2.1.0 to the file that `{setting}.sarif` names");
            stop(Reason::Infra, cause.trim_end_matches('.'), &fix)
        }
        _ => None,
    };
    Ok(Verdict { stop, notes })
}

/// What is wrong with the command itself, or with a file that it names, and the fix.
fn misuse(
    session: &Session,
    start: &Start,
    script: &str,
    outcome: &Outcome,
) -> Result<Option<(String, String)>> {
    if pattern!(r"(?m)^\S+: -c: line \d+: (?:syntax error|unexpected EOF)")
        .is_match(&outcome.output)
    {
        return Ok(Some((
            "is no valid shell command".into(),
            "correct it in triumvir.toml".into(),
        )));
    }
    let repo = session.repo()?;
    for word in pattern!(r"[\w./-]*\w").find_iter(script).map(|it| it.as_str()) {
        let path = word.trim_start_matches("./");
        if path.starts_with(['/', '-']) || path.contains("..") || is_generated(path) {
            continue;
        }
        let is_lent = session.project().copy.iter().any(|it| path.starts_with(it));
        match repo.trees().read_text(&start.commit, path) {
            Ok(None)
                if repo.root().join(path).is_file()
                    && outcome.output.contains(path)
                    && !is_lent =>
            {
                let fix = format!(
                    "commit it, or add `copy = [\"{path}\"]` under [project] in your own configuration"
                );
                return Ok(Some((format!("needs {path}, which is not committed"), fix)));
            }
            Ok(Some(text))
                if pattern!(r"\A#!.*\r\n").is_match(&text)
                    || (path.ends_with(".sh") && text.contains("\r\n")) =>
            {
                let cause = format!("runs {path}, whose lines end in CRLF, which no shell accepts");
                return Ok(Some((cause, "commit it with LF line ends".into())));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// Whether it is a script of the project's that is not written yet.
fn is_unwritten(lack: &Lack) -> bool {
    matches!(lack, Lack::Program(path)
        if path.contains('/') && !path.starts_with('/') && !is_generated(path.trim_start_matches("./")))
}

fn cannot_execute(outcome: &Outcome) -> bool {
    outcome.status == NOT_EXECUTABLE || outcome.output.contains("cannot execute: required file")
}

/// Whether the first task can be expected to supply what is lacking.
fn may_be_mended(
    session: &Session,
    start: &Start,
    script: &str,
    lack: &Lack,
    has_red_test: bool,
) -> Result<bool> {
    let name = match lack {
        _ if is_unwritten(lack) => return Ok(true),
        // A test that is written first imports what is not there yet.
        Lack::Package(_) if has_red_test && !has_word(script, name_of(lack)) => return Ok(true),
        Lack::Program(_) | Lack::Package(_) | Lack::Flag(_) => name_of(lack),
        _ => return Ok(false),
    };
    let has_setup = session.resources.setup.is_some();
    if !has_setup && has_word(script, name) {
        // Only setup can install a runner, but a task can write a module that is run as one.
        return Ok(
            matches!(lack, Lack::Package(_)) && first_task_says(session, &format!("{name}.py"))?
        );
    }
    let is_new = !session.repo()?.trees().files(&start.commit)?.iter().any(|it| is_manifest(it));
    Ok((has_setup && is_new) || first_task_says(session, name)?)
}

fn name_of(lack: &Lack) -> &str {
    match lack {
        Lack::Package(name) => name.rsplit('.').next().unwrap_or(name),
        Lack::Program(name) | Lack::Flag(name) => name,
        _ => "",
    }
}

fn first_task_says(session: &Session, word: &str) -> Result<bool> {
    let Some(task) = session.recorder.read(|state| state.work.tasks.first().cloned()) else {
        return Ok(false);
    };
    Ok(has_word(&task.title, word) || has_word(&session.recorder.blobs.get(&task.text)?, word))
}

fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter)
    })
}
