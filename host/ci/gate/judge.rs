//! Decides which findings fail the change, and which are waived.

use std::{cmp::Reverse, collections::HashSet};

use jiff::civil::Date;

use super::{
    GradedFinding, HOST, Verdict, VerdictStatus,
    fingerprint::{self, Source},
    waiver::{Waiver, Waivers},
};
use crate::events::Finding;

pub struct Terms {
    /// The least severity that fails. Absent if none does.
    pub fail_on: Option<u8>,
    pub waivers: Waivers,
    pub today: Date,
}

impl Verdict {
    /// Red tests and checks that could not be made never pass, whatever the terms are.
    pub fn judged(mut self, source: &Source, Terms { fail_on, waivers, today }: Terms) -> Self {
        self.fail_on = fail_on;
        for it in &mut self.findings {
            let is_severe = fail_on.is_some_and(|least| it.finding.severity >= least);
            // Each of the host's own findings is a doubt too.
            it.fails = is_severe || it.is_red() || (self.strict && it.by == HOST);
        }
        self.doubted.iter_mut().for_each(|it| it.fails = self.strict);
        self.findings.sort_by_key(|it| Reverse((it.fails, it.finding.severity)));
        fingerprint::assign(self.findings.iter_mut().chain(&mut self.doubted).collect(), source);

        for it in self.findings.iter_mut().chain(&mut self.doubted) {
            it.level = it.finding.level();
            it.take_waiver(&waivers.given, today);
        }
        self.waive_rejections();
        let named = waivers.given.iter().filter_map(|it| Some((it.by.as_ref()?, &it.fingerprint)));
        let idle = named.filter_map(|(author, print)| {
            let why = match self.remarks().find(|it| it.fingerprint == *print) {
                None => format!("this review has no finding {print}"),
                Some(it) if it.is_red() => "red tests and checks cannot be waived".into(),
                Some(_) => return None,
            };
            Some(format!("A waiver by {author} does not count: {why}."))
        });
        self.notes.extend(Vec::from_iter(waivers.notes.into_iter().chain(idle)));
        let mut said = HashSet::new();
        self.notes.retain(|note| said.insert(note.clone()));

        let fails = self.remarks().any(|it| it.fails);
        self.status = match fails {
            true => VerdictStatus::Failed,
            false if self.errors.is_empty() => VerdictStatus::Passed,
            false => VerdictStatus::Incomplete,
        };
        self
    }

    /// A rejection stands on its reviewer's findings, if there are any, and falls with them.
    fn waive_rejections(&mut self) {
        for reviewer in &self.reviewers {
            let own = self.findings.iter_mut().filter(|it| it.by == reviewer.name);
            let (rejections, grounds): (Vec<_>, Vec<_>) = own.partition(|it| it.is_rejection());
            if let Some(first) = grounds.first()
                && grounds.iter().all(|it| it.waiver.is_some())
            {
                rejections.into_iter().for_each(|it| it.waive(first.waiver.clone()));
            }
        }
    }
}

impl GradedFinding {
    /// The one that `Report::all_findings` adds.
    fn is_rejection(&self) -> bool {
        let Finding { kind, severity, file, .. } = &self.finding;
        kind == "rejected" && *severity == Finding::IMPORTANT && file.is_none()
    }

    fn take_waiver(&mut self, given: &[Waiver], today: Date) {
        let own = given.iter().filter(|it| it.fingerprint == self.fingerprint && !self.is_red());
        match own.max_by_key(|it| it.until.unwrap_or(Date::MAX)).cloned() {
            Some(it) if it.until.is_some_and(|day| day < today) => self.expired_waiver = Some(it),
            Some(it) => self.waive(Some(it)),
            None => {}
        }
    }

    fn waive(&mut self, waiver: Option<Waiver>) {
        (self.fails, self.waiver, self.expired_waiver) = (false, waiver, None);
    }
}
