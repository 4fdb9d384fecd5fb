//! Routes findings to the Builder, the Warden or the Judge, and keeps the three's registers.

use serde::{Deserialize, Serialize};

use crate::events::{Finding, Role, Route};

impl Route {
    pub fn of(finding: &Finding) -> Self {
        match (finding.severity >= Finding::CRITICAL, finding.kind.as_str()) {
            (true, "incomplete-proof") => Self::Warden,
            (true, _) | (_, "warning") => Self::Judge,
            _ => Self::Builder,
        }
    }

    pub fn role(self) -> Role {
        match self {
            Self::Builder => Role::Builder,
            Self::Warden => Role::Warden,
            Self::Judge => Role::Judge,
        }
    }

    /// In a plan, ordinary findings are the review loop's business alone.
    pub fn in_plan(finding: &Finding) -> Option<Self> {
        (finding.severity >= Finding::CRITICAL || finding.kind == "tamper")
            .then(|| Self::of(finding))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Proceed,
    /// The finding goes to the Builder.
    Repair,
    Halt,
    /// A question for a person, whose answer leads to another ruling.
    Ask(String),
}

/// The host's verdict on a claim, from a clean checkout of `commit`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub commit: String,
    pub claim: String,
    pub valid: bool,
}

/// The only ways in which the registers change. Routing a finding is not one of them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tick {
    /// The branch moved forward to this commit.
    Add(String),
    Subtract(Check),
    /// The work that a check has refuted comes off the branch.
    GoBack,
    Pause(Finding),
    Rule(Ruling),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub finding: Finding,
    /// Absent while the Judge is at work.
    pub ruling: Option<Ruling>,
}

/// A tick that the registers' state does not allow.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OutOfTurn {
    #[error("the Judge holds the iteration")]
    Held,
    #[error("there is nothing to rule on")]
    NotHeld,
    #[error("the check is of {checked}, and the branch is at {current}")]
    Stale { checked: String, current: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registers {
    /// How often the branch has moved, either way.
    pub manifold_reg: u64,
    /// Where the branch should be. Refuted work takes it back to `validated`.
    pub commit: String,
    /// The latest commit that no check has refuted and one has passed, or else the first.
    pub validated: String,
    pub stark_trace: Vec<Check>,
    /// Whether the last check passed and the branch has not moved since.
    pub warden_valid: bool,
    /// While there is one, only the Judge is dispatched.
    pub heatsink_halt: Option<Hold>,
    /// The commit that was `validated` before each later one, oldest first.
    #[serde(skip)]
    fallbacks: Vec<String>,
}

impl Registers {
    pub fn new(commit: &str) -> Self {
        Self {
            manifold_reg: 0,
            commit: commit.into(),
            validated: commit.into(),
            stark_trace: Vec::new(),
            warden_valid: false,
            heatsink_halt: None,
            fallbacks: Vec::new(),
        }
    }

    /// Moves the point that nothing goes back beyond, unless the branch has moved since.
    pub fn start_at(&mut self, commit: &str) {
        if self.manifold_reg == 0 {
            (self.commit, self.validated) = (commit.into(), commit.into());
        }
    }

    pub fn apply(&mut self, tick: Tick) -> Result<(), OutOfTurn> {
        match (tick, &mut self.heatsink_halt) {
            (Tick::Rule(_), None) => return Err(OutOfTurn::NotHeld),
            (Tick::Rule(Ruling::Proceed | Ruling::Repair), hold) => *hold = None,
            (Tick::Rule(ruling), Some(hold)) => hold.ruling = Some(ruling),
            (_, Some(_)) => return Err(OutOfTurn::Held),
            (Tick::Pause(finding), hold) => *hold = Some(Hold { finding, ruling: None }),
            (Tick::Add(commit), None) => self.move_to(commit),
            (Tick::Subtract(check), None) => self.record(check)?,
            (Tick::GoBack, None) => self.go_back(),
        }
        Ok(())
    }

    fn record(&mut self, check: Check) -> Result<(), OutOfTurn> {
        if check.commit != self.commit {
            return Err(OutOfTurn::Stale { checked: check.commit, current: self.commit.clone() });
        }
        if check.valid && self.commit != self.validated {
            self.fallbacks.push(std::mem::replace(&mut self.validated, self.commit.clone()));
        }
        self.warden_valid = check.valid;
        self.stark_trace.push(check);
        Ok(())
    }

    fn go_back(&mut self) {
        // One claim about a commit may hold and the next fail.
        if self.commit == self.validated
            && let Some(earlier) = self.fallbacks.pop()
        {
            self.validated = earlier;
        }
        self.move_to(self.validated.clone());
    }

    fn move_to(&mut self, commit: String) {
        if commit != self.commit {
            (self.commit, self.warden_valid) = (commit, false);
            self.manifold_reg += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(severity: u8, kind: &str) -> Finding {
        Finding { kind: kind.into(), ..Finding::tamper(severity, None, String::new()) }
    }

    fn check(commit: &str, valid: bool) -> Tick {
        Tick::Subtract(Check { commit: commit.into(), claim: "it holds".into(), valid })
    }

    #[test]
    fn the_first_matching_rule_routes_a_finding() {
        for (severity, kind, route, in_plan) in [
            (85, "incomplete-proof", Route::Warden, true),
            (84, "incomplete-proof", Route::Builder, false),
            (85, "review", Route::Judge, true),
            (84, "review", Route::Builder, false),
            (0, "warning", Route::Judge, false),
            (60, "tamper", Route::Builder, true),
        ] {
            let finding = finding(severity, kind);
            assert_eq!(Route::of(&finding), route, "{finding:?}");
            assert_eq!(Route::in_plan(&finding), in_plan.then_some(route), "{finding:?}");
        }
    }

    #[test]
    fn refuted_work_goes_back_to_the_last_validated_commit() {
        let mut registers = Registers::new("c0");
        for (tick, commit, valid) in [
            (Tick::Add("c1".into()), "c1", false),
            (check("c1", true), "c1", true),
            (Tick::Add("c2".into()), "c2", false),
            (check("c2", false), "c2", false),
            (Tick::GoBack, "c1", false),
            (check("c1", false), "c1", false),
            (Tick::GoBack, "c0", false),
            (Tick::GoBack, "c0", false),
        ] {
            registers.apply(tick).unwrap();
            assert_eq!((registers.commit.as_str(), registers.warden_valid), (commit, valid));
        }
        assert!(matches!(registers.apply(check("c2", true)), Err(OutOfTurn::Stale { .. })));
        assert_eq!((registers.manifold_reg, registers.stark_trace.len()), (4, 3));
    }

    #[test]
    fn nothing_moves_until_the_judge_lets_go() {
        let mut registers = Registers::new("c0");
        assert_eq!(registers.apply(Tick::Rule(Ruling::Proceed)), Err(OutOfTurn::NotHeld));
        registers.apply(Tick::Pause(finding(90, "review"))).unwrap();
        for ruling in [Ruling::Ask("Is it meant?".into()), Ruling::Halt] {
            registers.apply(Tick::Rule(ruling)).unwrap();
            assert_eq!(registers.apply(Tick::Add("c1".into())), Err(OutOfTurn::Held));
        }
        registers.apply(Tick::Rule(Ruling::Repair)).unwrap();
        assert_eq!(registers.apply(Tick::Add("c1".into())), Ok(()));
    }
}
