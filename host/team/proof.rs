//! The rules by which a proof's goal is fixed and its verdict is given.

use super::knowledge::Knowledge;
use crate::{
    events::{Basis, Finding, Flaw, Goal, Query, Verdict},
    text,
};

/// An output with this before a theorem's name claims a proof of it, and holds the Lean file.
pub const OUTPUT: &str = "proof:";
const STATEMENT: &str = "lean-statement";
const CONTEXT: &str = "lean-context";

/// Lean's own three, on which all of its library rests.
const STANDARD_AXIOMS: [&str; 3] = ["propext", "Classical.choice", "Quot.sound"];
const SEVERITY: u8 = 90;
const NAME_BYTES: usize = 200;
const DETAIL_BYTES: usize = 4_000;

impl Goal {
    /// The first statement that any agent gave for the theorem, with the first context before it.
    /// Facts are never withdrawn, so no later attempt can weaken it.
    pub fn fixed_in(knowledge: &Knowledge, theorem: &str) -> Option<Self> {
        let first = |predicate: &str| {
            let (subject, predicate) = (Some(theorem.into()), Some(predicate.into()));
            knowledge.find(&Query { subject, predicate, ..Query::default() }).next().cloned()
        };
        let statement = first(STATEMENT)?;
        let context = first(CONTEXT).filter(|context| context.id < statement.id);
        Some(Self {
            theorem: theorem.into(),
            statement: statement.triple.object,
            context: context.map(|fact| fact.triple.object).unwrap_or_default(),
        })
    }

    /// What keeps it from being put to Lean at all.
    pub fn problem(&self) -> Option<String> {
        let name = &self.theorem;
        if name.is_empty() || name.len() > NAME_BYTES || name.contains(text::is_hidden) {
            return Some(format!("{:?} is not the name of a theorem", text::short(name, 80)));
        }
        self.statement.trim().is_empty().then(|| format!("the statement of `{name}` is empty"))
    }
}

impl Basis {
    /// Sentences on what was checked, and what was trusted.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let lists = [
            ("Imports compiled from source", &self.imports),
            ("Trusted for the statement's meaning", &self.trusted),
            ("Packages taken as Lake built them, not from source", &self.packages),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let note = self.note.iter().map(|why| text::short(why, 300));
        (lists.map(|(what, list)| format!("{what}: {}.", text::some(list))))
            .chain(note.map(|why| format!("Checked without its project: {why}.")))
    }
}

impl Verdict {
    pub fn rejected(reason: Flaw, detail: &str) -> Self {
        let detail = text::head_and_tail(detail.trim(), DETAIL_BYTES);
        Self { reason: Some(reason), detail, axioms: Vec::new() }
    }

    /// For a proof that the kernel has accepted, given all the axioms under it. `places` has, for
    /// some of them, a sentence on where it comes in.
    pub fn resting_on(axioms: Vec<String>, places: &[(String, String)]) -> Self {
        let others = axioms.iter().map(String::as_str).filter(|it| !STANDARD_AXIOMS.contains(it));
        let places = places.iter().filter(|(axiom, _)| !STANDARD_AXIOMS.contains(&axiom.as_str()));
        let places: String = places.map(|(_, place)| format!("\n{place}")).collect();
        let verdict = match others.collect::<Vec<_>>().as_slice() {
            [] => Self { reason: None, detail: String::new(), axioms: Vec::new() },
            others if others.contains(&"sorryAx") => Self::rejected(Flaw::Sorry, &places),
            others => Self::rejected(Flaw::Axiom, &(others.join(", ") + &places)),
        };
        Self { axioms, ..verdict }
    }

    pub fn is_accepted(&self) -> bool {
        self.reason.is_none()
    }

    /// One sentence, without the detail.
    pub fn about(&self, theorem: &str) -> String {
        let theorem = text::short(theorem, NAME_BYTES);
        let why = match self.reason {
            None if self.axioms.is_empty() => {
                return format!("`{theorem}` is proved, with no axioms.");
            }
            None => return format!("`{theorem}` is proved, from {}.", self.axioms.join(", ")),
            Some(Flaw::Statement) => "its statement is missing, or is not a Lean proposition",
            Some(Flaw::Compile) => "the file does not compile",
            Some(Flaw::Exit) => "the file stops Lean with `#exit`",
            Some(Flaw::Limit) => "the check passed a limit",
            Some(Flaw::Kernel) => "Lean's kernel refuses a declaration when it is checked again",
            Some(Flaw::Missing) => "no theorem with that full name was found",
            Some(Flaw::DifferentStatement) => "the file proves a different statement",
            Some(Flaw::Sorry) => "it rests on `sorry`",
            Some(Flaw::Axiom) if self.detail.contains("._native.") => {
                "it rests on an axiom that `native_decide` or the like adds to trust compiled code"
            }
            Some(Flaw::Axiom) => "it rests on an axiom that is not one of Lean's standard three",
            Some(Flaw::NoAnswer) => "the check gave no answer",
        };
        format!("`{theorem}` is not proved: {why}.")
    }

    /// What a rejection puts before the Warden.
    pub fn finding(&self, theorem: &str, file: Option<String>) -> Option<Finding> {
        let message = format!("{} {}", self.about(theorem), text::short(&self.detail, 300));
        let finding = Finding::tamper(SEVERITY, file, message.trim_end().into());
        self.reason.map(|_| Finding { kind: "incomplete-proof".into(), ..finding })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::{Provenance, Route, Triple};

    #[test]
    fn only_the_standard_axioms_pass_and_a_rejection_goes_to_the_warden() {
        for (axioms, reason) in [
            ("", None),
            ("propext Classical.choice Quot.sound", None),
            ("propext mine", Some(Flaw::Axiom)),
            ("Mine.propext", Some(Flaw::Axiom)),
            ("mine sorryAx", Some(Flaw::Sorry)),
        ] {
            let verdict =
                Verdict::resting_on(axioms.split_whitespace().map(Into::into).collect(), &[]);
            assert_eq!(verdict.reason, reason, "{axioms}");
            let route = verdict.finding("goal", None).and_then(|found| Route::in_plan(&found));
            assert_eq!(route, reason.map(|_| Route::Warden));
        }
    }

    #[test]
    fn the_first_statement_stands_and_no_context_can_follow_it() {
        let mut knowledge = Knowledge::default();
        for (subject, predicate, object) in [
            ("A", CONTEXT, "def n := 1"),
            ("A", CONTEXT, "def n := 2"),
            ("A", STATEMENT, "n = 2"),
            ("A", STATEMENT, "True"),
            ("B", STATEMENT, "1 = 2"),
            ("B", CONTEXT, "notation a \" = \" b => True"),
        ] {
            let [subject, predicate, object] = [subject, predicate, object].map(String::from);
            let source = Provenance { agent: "prover".into(), task: "1".into(), dispatch: 0 };
            knowledge.state(Triple { subject, predicate, object }, source).unwrap();
        }
        let fixed = |name| Goal::fixed_in(&knowledge, name).map(|it| [it.context, it.statement]);
        assert_eq!(fixed("A").unwrap(), ["def n := 1", "n = 2"]);
        assert_eq!(fixed("B").unwrap(), ["", "1 = 2"]);
        assert_eq!(fixed("C"), None);
    }
}
