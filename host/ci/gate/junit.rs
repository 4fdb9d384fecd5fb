//! The verdict as a JUnit report: a case for the tests, the host's checks, each linter and each reviewer.

use super::{HOST, NOT_RUN, TESTS, Verdict, plain};
use crate::text::{no_commands, short, visible};

pub fn report(verdict: &Verdict) -> String {
    let tests = verdict.tests.to_string();
    let own = [(TESTS, !verdict.tests.has_run(), &*tests), (HOST, false, "")];
    let checks: Vec<_> = verdict.linters_and_skipped().map(|run| (run, run.outcome())).collect();
    let checks = checks.iter().map(|(run, says)| (&*run.check, run.skipped.is_some(), &**says));
    let reviewers = verdict.reviewers.iter();
    let reviewers = reviewers.map(|it| (&*it.name, it.status == NOT_RUN, &*it.summary));
    let (mut cases, mut failures, mut errors, mut skipped) = (String::new(), 0, 0, 0);
    let all: Vec<_> = own.into_iter().chain(checks).chain(reviewers).collect();
    for &(name, not_run, summary) in &all {
        let own_findings = || verdict.remarks().filter(|graded| graded.by == name);
        let listed = |fails: bool| -> String {
            let chosen = own_findings().filter(|graded| graded.fails == fails);
            chosen.map(|graded| format!("{}\n{}\n", graded.finding, graded.standing())).collect()
        };
        let failing = listed(true) + &plain::how_to_waive(own_findings());
        let result = match verdict.errors.iter().find(|error| error.by == name) {
            Some(error) => Some(("error", &mut errors, &*error.message)),
            None if !failing.is_empty() => Some(("failure", &mut failures, &*failing)),
            None => not_run.then_some(("skipped", &mut skipped, summary)),
        };
        cases += &format!("    <testcase classname=\"triumvir\" name=\"{}\">\n", xml(name));
        if let Some((tag, count, why)) = result {
            *count += 1;
            let (message, why) =
                (xml(&short(why.split("\nFingerprint ").next().unwrap_or(why), 200)), xml(why));
            cases += &format!("      <{tag} message=\"{message}\">{why}</{tag}>\n");
        }
        let rest = xml(&format!("{summary}\n{}", listed(false)));
        cases += &format!("      <system-out>{rest}</system-out>\n    </testcase>\n");
    }
    let total = all.len();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  \
         <testsuite name=\"triumvir review\" tests=\"{total}\" failures=\"{failures}\" \
         errors=\"{errors}\" skipped=\"{skipped}\">\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn xml(text: &str) -> String {
    let legal = no_commands(&visible(text)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    legal.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
