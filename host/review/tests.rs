//! The review table, row by row, and what no sequence of answers can do.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::events::{Status::*, TestResult};

fn review(tasks: usize) -> Review {
    let stage = |role: Role| Stage { agent: role.name().into(), role };
    let stages = vec![stage(Role::SpecReviewer), stage(Role::QualityReviewer)];
    Review::new(Role::Implementer, tasks, stages, true, Rules::default())
}

fn says(status: Status, expects_red: bool) -> Report {
    let report =
        serde_json::json!({"status": status, "summary": "why", "expects_red": expects_red});
    serde_json::from_value(report).unwrap()
}

fn run(result: TestResult) -> Tests {
    Tests { result, gist: "red".into(), ..Tests::not_run("") }
}

fn attempt(review: &mut Review, expects_red: bool, result: TestResult) {
    review.reported(&says(Done, expects_red));
    review.committed();
    review.checked(0, &run(result));
}

#[test]
fn red_tests_and_both_reviewers_share_three_strikes() {
    let mut review = review(1);
    attempt(&mut review, false, TestResult::Red);
    assert_eq!(
        (review.step(), review.repair.as_deref()),
        (&Step::Write(0), Some("The tests fail. red"))
    );
    attempt(&mut review, false, TestResult::Green);
    review.reported(&says(NonCompliant, false));
    attempt(&mut review, false, TestResult::Green);
    review.reported(&says(Compliant, false));
    review.reported(&says(ChangesRequested, false));
    let expected = Step::Stop(Reason::ReviewLoopExhausted, "quality-reviewer: why".into());
    assert_eq!(review.step(), &expected);
}

#[test]
fn the_third_request_for_context_stops() {
    let mut review = review(1);
    for _ in 0..2 {
        review.reported(&says(NeedsContext, false));
        assert_eq!(review.step(), &Step::Write(0));
    }
    review.reported(&says(NeedsContext, false));
    assert_eq!(review.step(), &Step::Stop(Reason::ContextExhausted, "why".into()));
}

#[test]
fn a_declared_red_needs_the_spec_reviewers_word() {
    for (confirmed, next) in [(true, Step::Review(1)), (false, Step::Write(0))] {
        let mut review = review(1);
        attempt(&mut review, true, TestResult::Red);
        review.reported(&says(Compliant, confirmed));
        assert_eq!(review.step(), &next);
    }
}

#[test]
fn a_rebase_keeps_the_verdicts_only_if_the_retest_passes() {
    for (result, next) in [(TestResult::Green, Step::Join), (TestResult::Red, Step::Write(0))] {
        let mut review = review(1);
        attempt(&mut review, true, TestResult::Green);
        review.reported(&says(Compliant, false));
        review.reported(&says(Approved, false));
        review.rebased();
        review.checked(0, &run(result));
        assert_eq!(review.step(), &next);
    }
}

#[test]
fn checks_run_in_the_recorded_order_and_only_the_suite_may_be_red_on_purpose() {
    for (result, next) in [(TestResult::Green, Step::Review(0)), (TestResult::Red, Step::Write(0))]
    {
        let mut review = review(1);
        review.rules.checks = [Rules::SUITE.into(), "lint".into()].into();
        attempt(&mut review, true, TestResult::Red);
        assert_eq!(review.step(), &Step::Check(1));
        review.checked(1, &run(result));
        assert_eq!(review.step(), &next);
    }
}

#[test]
fn a_changed_expectation_is_a_question_that_only_a_ruling_against_makes_a_rejection() {
    for (ruling, next, ruled) in [
        (None, Step::Review(1), false),
        (Some("asked"), Step::Review(1), true),
        (Some("not_asked"), Step::Write(0), false),
    ] {
        let mut review = review(1);
        review.rules.trials = [Rules::OLD_TESTS.into()].into();
        attempt(&mut review, false, TestResult::Green);
        let fails = |name| Tests {
            doubts: vec![DoubtKind::ChangedExpectation.says(name)],
            ..run(TestResult::Red)
        };
        review.checked(1, &fails("a"));
        assert!(review.must_rule(0) && !review.must_rule(1));
        let outputs = Vec::from_iter(ruling.map(|word| ("ruling".into(), word.into())));
        review.reported(&Report { outputs, ..says(Compliant, false) });
        assert_eq!((review.step(), review.ruling().is_some()), (&next, ruled));

        review.rebased();
        review.checked(0, &run(TestResult::Green));
        review.checked(1, &fails("a, b"));
        assert_eq!(review.ruling(), None);
    }
}

#[test]
fn a_testers_findings_outlast_a_repair_of_its_tests() {
    let mut review = Review::new(Role::Tester, 1, Vec::new(), false, Rules::default());
    let findings = vec![Finding::new(60, "review", "It leaks".into())];
    review.reported(&Report { findings: findings.clone(), ..says(Done, false) });
    review.committed();
    review.checked(0, &run(TestResult::Red));
    attempt(&mut review, false, TestResult::Green);
    assert_eq!(review.claims[0].findings, findings);
}

#[test]
fn the_recorded_strikes_decide_when_a_task_stops() {
    let mut review = review(1);
    review.rules.strikes = 1;
    attempt(&mut review, false, TestResult::Red);
    assert!(matches!(review.step(), Step::Stop(Reason::ReviewLoopExhausted, _)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_answers_skip_a_stage_or_loop_for_ever(
        tasks in 1..4_usize,
        answers in prop::collection::vec((0..12_usize, any::<bool>()), 200),
    ) {
        let mut review = review(tasks);
        let mut since_commit = Vec::new();
        let mut answers = answers.into_iter();
        while !matches!(review.step(), Step::Join | Step::Stop(..)) {
            let (pick, flag) = answers.next().expect("the loop must end");
            let status = [NeedsContext, Done, NonCompliant].get(pick).copied().unwrap_or(Approved);
            match review.step().clone() {
                Step::Write(_) => review.reported(&says(status, false)),
                Step::Commit(_) => {
                    since_commit.clear();
                    review.committed();
                }
                Step::Check(position) => {
                    since_commit.push(("test", pick > 0));
                    let result = if pick > 0 { TestResult::Green } else { TestResult::Red };
                    review.checked(position, &run(result));
                }
                _ => {
                    since_commit.extend(status.is_final().then_some(("review", status.accepts())));
                    review.reported(&says(status, flag));
                }
            }
        }
        if review.step() == &Step::Join {
            prop_assert_eq!(since_commit, [("test", true), ("review", true), ("review", true)]);
        }
    }
}
