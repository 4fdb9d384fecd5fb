//! The verdict as a JUnit report: a case for the tests, the host's checks and each reviewer.

use super::{NOT_RUN, TESTS, Verdict};
use crate::{
    capabilities::HOST,
    text::{no_commands, short, visible},
};

impl Verdict {
    pub fn junit(&self) -> String {
        let tests = self.tests.to_string();
        let own = [(TESTS, !self.tests.has_run(), &*tests), (HOST, false, "")];
        let reviewers = self.reviewers.iter();
        let reviewers = reviewers.map(|it| (&*it.name, it.status == NOT_RUN, &*it.summary));
        let (mut cases, mut failures, mut errors, mut skipped) = (String::new(), 0, 0, 0);
        for (name, not_run, summary) in own.into_iter().chain(reviewers) {
            let remarks = || self.findings.iter().filter(|remark| remark.by == name);
            let listed = |fails: bool| -> String {
                let chosen = remarks().filter(|remark| remark.fails == fails);
                chosen.map(|remark| format!("{}\n", remark.finding)).collect()
            };
            let failing = listed(true);
            let result = match self.errors.iter().find(|lapse| lapse.by == name) {
                Some(lapse) => Some(("error", &mut errors, &*lapse.message)),
                None if !failing.is_empty() => Some(("failure", &mut failures, &*failing)),
                None => not_run.then_some(("skipped", &mut skipped, summary)),
            };
            cases += &format!("    <testcase classname=\"triumvir\" name=\"{}\">\n", xml(name));
            if let Some((tag, count, why)) = result {
                *count += 1;
                let (message, why) = (xml(&short(why, 200)), xml(why));
                cases += &format!("      <{tag} message=\"{message}\">{why}</{tag}>\n");
            }
            let rest = xml(&format!("{summary}\n{}", listed(false)));
            cases += &format!("      <system-out>{rest}</system-out>\n    </testcase>\n");
        }
        let total = own.len() + self.reviewers.len();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  \
             <testsuite name=\"triumvir review\" tests=\"{total}\" failures=\"{failures}\" \
             errors=\"{errors}\" skipped=\"{skipped}\">\n{cases}  </testsuite>\n</testsuites>\n"
        )
    }
}

fn xml(text: &str) -> String {
    let legal = no_commands(&visible(text)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    legal.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
