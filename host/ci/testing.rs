//! Runs the checks on a change that is not trusted, as a run does on its branch.

use super::gate::Evidence;
use crate::{
    checks::{
        Candidate, baseline,
        clean::{self, Checkout},
    },
    ecosystems::is_manifest,
    events::{DoubtKind, Event, Finding, Reason, Rules, Stop, TestResult},
    session::{Session, Stopping, Worktree},
    state::Checked,
};

/// The severity of a change that keeps tests from failing.
const RIGGED: u8 = 70;

pub async fn test_change(
    session: &Session,
    worktree: &mut Worktree,
    evidence: &mut Evidence,
) -> Stopping<()> {
    let has_checks = session.project().test.is_some() || !session.settings.checks.is_empty();
    if has_checks && session.resources.setup.as_ref().is_some_and(|grant| !grant.new_dependencies) {
        let paths = session.repo()?.diffs().paths(&evidence.merge_base, &evidence.head)?;
        if let Some(path) = paths.iter().find(|path| is_manifest(path)) {
            let says = format!(
                "The change edits {path}, so setup must run on its code, with the network."
            );
            let next = "if you trust it that far, pass --allow-new-dependencies";
            return Err(Stop::new(Reason::NeedsGrant, says, next));
        }
    }
    baseline::record(session, worktree, Some(&evidence.head)).await?;
    let verdict = clean::verify(session, worktree, &evidence.head, true).await?;
    evidence.runs = session.recorder.read(|state| state.verified.clone());
    // What a linter has found is judged finding by finding.
    let red = verdict.red.filter(|(_, tests)| tests.new_findings().is_none());
    evidence.red = red.map(|(check, tests)| Checked { check, tests });
    evidence.host_findings.extend(verdict.findings);
    let doubts = evidence.runs.iter().flat_map(|run| &run.tests.doubts);
    let rigged = doubts.filter(|doubt| doubt.kind == DoubtKind::RiggedTests);
    evidence.host_findings.extend(rigged.map(|it| Finding::tamper(RIGGED, None, it.text.clone())));

    let is_excused = |run: &&Checked| {
        run.tests.result == TestResult::Excused
            && session.settings.rules.checks.contains(&run.check)
    };
    let excused: Vec<_> =
        evidence.runs.iter().filter(is_excused).map(|it| it.check.clone()).collect();
    if evidence.red.is_none() && evidence.base != evidence.merge_base && !excused.is_empty() {
        evidence.red = as_merged(session, evidence, &excused).await?;
    }
    if evidence.red.is_none() && excused.iter().any(|check| check == Rules::SUITE) {
        evidence.notes.push("Every test that fails also fails on the merge base.".into());
    }
    Ok(())
}

/// The base may have mended an old failure since. Then the change must not bring it back.
async fn as_merged(
    session: &Session,
    evidence: &Evidence,
    checks: &[String],
) -> Stopping<Option<Checked>> {
    let (repo, Evidence { base, merge_base, head, .. }) = (session.repo()?, evidence);
    let merged = repo.trees().merge(merge_base, base, head)?;
    let commit = match merged.conflicts.is_empty() {
        true => repo.commit_unchecked(&merged.tree, base, "The change, as merged")?,
        false => head.clone(),
    };
    // From here on, it is the base's dependencies that need no further consent.
    let (iter, date) = Default::default();
    session.record(Event::Started { iter, date, base: None, commit: base.clone() })?;
    let mut checkout = Checkout::new(session)?;
    for check in checks {
        let candidate = session.recorder.read(|state| Candidate::onto(state, check, base, &commit));
        let mut tests = checkout.run(check, &candidate).await?;
        if tests.is_red() {
            tests.gist.insert_str(0, "The base no longer has this failure, and the change does. ");
            return Ok(Some(Checked { check: check.clone(), tests }));
        }
    }
    Ok(None)
}
