//! The choice of an agent, over whole runs of made-up tasks.

use proptest::prelude::*;

use super::*;
use crate::team::seeded;

/// Agents that take one task after another, as `Seats` has them do.
struct Team {
    candidates: Vec<Candidate>,
    outcomes: Vec<Vec<Outcome>>,
    /// Who was given each task first.
    firsts: String,
    was_tryout: bool,
    spent: u64,
}

impl Team {
    /// The agents are `a`, `b` and so on.
    fn new(prices: &[Option<u64>]) -> Self {
        let candidate = |(&price, name): (_, char)| Candidate {
            agent: name.into(),
            price,
            ..Candidate::default()
        };
        let candidates = prices.iter().zip('a'..).map(candidate).collect();
        let outcomes = vec![Vec::new(); prices.len()];
        Self { candidates, outcomes, firsts: String::new(), was_tryout: false, spent: 0 }
    }

    fn choose(&self, task: &Vacancy) -> Assignment {
        let contenders = self.candidates.iter().zip(&self.outcomes);
        let contenders = contenders.map(|(candidate, outcomes)| Contender {
            candidate,
            outcomes,
            busy: 0,
            most: 1,
        });
        choose(&Vec::from_iter(contenders), task).unwrap()
    }

    /// `takes` gives an agent's milliseconds for the task, or nothing if it is rejected three times.
    fn work(&mut self, area: Option<&str>, takes: impl Fn(usize) -> Option<u64>) {
        let mut barred = Vec::new();
        while barred.len() < self.candidates.len().min(3) {
            let (is_last_try, follows_tryout) = (barred.len() == 2, self.was_tryout);
            let task = Vacancy { area, barred: &barred, is_last_try, follows_tryout, follows: &[] };
            let Assignment { chosen, tryout, .. } = self.choose(&task);
            if barred.is_empty() {
                self.firsts += &chosen.agent;
                self.was_tryout = tryout;
            }
            let at = self.candidates.iter().position(|it| it.agent == chosen.agent).unwrap();
            let (millis, microdollars) = (takes(at), self.candidates[at].price.unwrap_or(0));
            let (succeeded, failed) = (millis.is_some().into(), millis.is_none().into());
            let millis = millis.unwrap_or(60_000);
            for _ in 0..1 + 2 * failed {
                let order = self.outcomes.iter().map(Vec::len).sum();
                let (area, record) =
                    (area.map(Into::into), TrackRecord { succeeded, failed, millis, microdollars });
                self.outcomes[at].push(Outcome { dispatch: 0, order, area, record });
                self.spent += microdollars;
            }
            if succeeded > 0 {
                return;
            }
            barred.push(chosen.agent);
        }
        panic!("no agent finished the task");
    }

    fn firsts_of(&self, agent: char) -> usize {
        self.firsts.matches(agent).count()
    }
}

/// What the team spends, in percent of what the dear agent would alone.
fn share_of_the_dear(hard: &[bool], cheap: u64) -> u64 {
    let mut team = Team::new(&[Some(1_000), Some(cheap)]);
    for &is_hard in hard {
        team.work(None, |agent| (agent == 0 || !is_hard).then_some(60_000));
    }
    team.spent / 10 / hard.len() as u64
}

fn third_from(first: usize) -> Vec<bool> {
    (0..60).map(|task| (first..first + 20).contains(&task)).collect()
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 40, ..seeded() })]

    #[test]
    fn a_cheap_agent_saves_money_in_any_order_of_tasks(hard in Just(third_from(0)).prop_shuffle()) {
        prop_assert!(share_of_the_dear(&hard, 100) <= 60);
    }
}

#[test]
fn a_cheap_agent_is_given_up_while_it_fails_and_found_again() {
    for first in [0, 20, 40] {
        assert!(share_of_the_dear(&third_from(first), 100) <= 55, "hard from {first}");
    }
    assert!(share_of_the_dear(&[true; 60], 100) <= 115);
    assert!(share_of_the_dear(&[false; 60], 100) <= 15);
}

#[test]
fn a_free_agent_that_never_succeeds_loses_most_first_tries() {
    let mut team = Team::new(&[Some(1_000), Some(0)]);
    (0..60).for_each(|_| team.work(None, |agent| (agent == 0).then_some(60_000)));
    assert!(team.firsts_of('b') < 25, "{}", team.firsts);
}

#[test]
fn the_quicker_of_two_sound_agents_is_found_with_or_without_prices() {
    for price in [None, Some(0), Some(500)] {
        let mut team = Team::new(&[price, price]);
        (0..30).for_each(|_| team.work(None, |agent| Some([60_000, 20_000][agent])));
        assert!(team.firsts_of('b') >= 24, "{price:?}: {}", team.firsts);
    }
}

#[test]
fn each_area_goes_to_the_agent_that_does_well_there() {
    let mut team = Team::new(&[None, None]);
    for task in 0..40 {
        team.work(Some(["src", "web"][task % 2]), |agent| (agent == task % 2).then_some(60_000));
    }
    assert_eq!(team.firsts[10..], "ab".repeat(15));
}

#[test]
fn a_cheap_agent_is_spared_the_area_in_which_it_always_fails() {
    let mut team = Team::new(&[Some(1_000), Some(100)]);
    for task in 0..60 {
        let is_hard = task % 3 == 0;
        let area = if is_hard { "src" } else { "docs" };
        team.work(Some(area), |agent| (agent == 0 || !is_hard).then_some(60_000));
    }
    assert_eq!(team.firsts[15..], "abb".repeat(15));
}

#[test]
fn earlier_iterations_count_by_area_and_give_way_to_this_one() {
    let mut team = Team::new(&[None, None]);
    let record = |succeeded, failed| TrackRecord { succeeded, failed, ..TrackRecord::default() };
    team.candidates[0].record = record(900, 10);
    team.candidates[0].areas.insert("web".into(), record(0, 9));
    team.candidates[1].record = record(6, 3);
    let first = |team: &Team, area| team.choose(&Vacancy { area, ..<_>::default() }).chosen.agent;
    assert_eq!([None, Some("src"), Some("web")].map(|area| first(&team, area)), ["a", "a", "b"]);

    (0..2).for_each(|_| team.work(None, |agent| (agent == 1).then_some(0)));
    assert_eq!(first(&team, None), "b");
}

#[test]
fn the_last_try_goes_to_the_dearest() {
    let mut team = Team::new(&[Some(1), Some(2), Some(3), Some(100), Some(4)]);
    team.work(None, |agent| (agent == 3).then_some(1));
    assert_eq!(team.outcomes.iter().map(Vec::len).collect::<Vec<_>>(), [3, 3, 0, 1, 0]);
}
