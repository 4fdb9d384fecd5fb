//! What the research agents leave in the knowledge graph for one another.

use serde::{Deserialize, Serialize};
use triumvir_sdk::{Carrier, Error, Report, text::gist};

use crate::graph::{Graph, Record};

macro_rules! records {
    ($($(#[$about:meta])* $name:ident($prefix:literal, $key:literal) {
        $($(#[$field_about:meta])* $field:ident,)*
    })*) => {$(
        $(#[$about])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, rename_all = "kebab-case")]
        pub struct $name {
            $($(#[$field_about])* pub $field: String,)*
        }

        impl Record for $name {
            const PREFIX: &str = $prefix;
            const KEY: &str = $key;
        }
    )*};
}

records! {
    /// What was searched for.
    Search("Q", "topic") {
        topic,
        /// Its words, weighed by all that was searched, as JSON.
        terms,
    }

    /// A work that was retrieved. The better ones come first.
    Source("S", "found-in") {
        title,
        /// One a line.
        authors,
        year,
        venue,
        doi,
        arxiv,
        openalex,
        /// Its abstract.
        summary,
        /// The name of the input that holds its text.
        file,
        found_in,
    }

    Claim("C", "quotation") {
        /// A model's words for it. Empty if the passage was chosen by rule.
        claim,
        source,
        quotation,
        /// Why it does not count as quoted.
        flaw,
    }

    Concept("K", "concept") {
        concept,
        source,
        /// Where the source explains or uses it.
        explanation,
    }

    Hypothesis("H", "hypothesis") {
        hypothesis,
        /// `formal` or `empirical`.
        kind,
        /// The ids of claims, with spaces between.
        drawn_from,
        /// From `formalize`.
        lean_statement,
        /// From `formalize`.
        not_proved,
    }

    Experiment("E", "script") {
        /// The id of a hypothesis.
        tests,
        method,
        script,
        /// Such as `ratio < 0.5`. It is fixed before the run.
        prediction,
    }

    Measurement("M", "run-of") {
        /// The id of an experiment.
        run_of,
        /// The exit status, or the limit that ended it.
        ended,
        output,
    }

    /// What a reader should know of how a step went.
    Note("N", "note") {
        /// A [`Step`]'s name.
        step,
        note,
    }
}

#[derive(Clone, Copy)]
pub enum Step {
    Search,
    Claims,
    Hypotheses,
    Design,
    Run,
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Search => "search",
            Self::Claims => "claims",
            Self::Hypotheses => "hypotheses",
            Self::Design => "design",
            Self::Run => "run",
        }
    }

    /// The one of `steps` that the task's `with.step` names. The first is the default.
    pub fn of(carrier: &Carrier, steps: [Self; 2]) -> Result<Self, String> {
        let [first, second] = steps.map(Self::name);
        let name = carrier.extra("with.step").unwrap_or(first);
        let step = steps.into_iter().find(|step| step.name() == name);
        step.ok_or(format!("`with.step` must be \"{first}\" or \"{second}\""))
    }
}

impl Graph {
    /// Records a step's report for the reader, and hands it on.
    pub fn conclude(&mut self, step: Step, report: Report) -> Result<Report, Error> {
        let lines = [&report.summary].into_iter().chain(&report.concerns);
        let lines: Vec<_> = lines.map(|line| gist(line, 600)).collect();
        self.add(&Note { step: step.name().into(), note: lines.join("\n") })?;
        Ok(report)
    }
}

impl Experiment {
    /// The value that a run gave, and whether it is as predicted. Otherwise, why there is none.
    pub fn judge<'m>(&self, run: &'m Measurement) -> Result<(&'m str, bool), String> {
        Prediction::parse(&self.prediction).ok_or("it predicts no number")?.judge(run)
    }
}

/// A bound on a number that an experiment prints.
#[derive(Debug, PartialEq)]
pub struct Prediction<'a> {
    name: &'a str,
    relation: &'a str,
    bound: f64,
}

impl<'a> Prediction<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let relation = ["<=", ">=", "==", "<", ">"].into_iter().find(|it| text.contains(it))?;
        let (name, bound) = text.split_once(relation)?;
        let name = name.trim();
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        Some(Self { name, relation, bound: number(bound).filter(|_| is_name)? })
    }

    fn judge<'m>(&self, run: &'m Measurement) -> Result<(&'m str, bool), String> {
        if run.ended != SUCCESS {
            return Err(format!("it ended with {}", run.ended));
        }
        let value = |line: &'m str| line.trim().strip_prefix(self.name)?.trim().strip_prefix('=');
        let values: Vec<_> = run.output.lines().filter_map(value).collect();
        let missing = || format!("it did not print one line `{}=NUMBER`", self.name);
        let &[text] = values.as_slice() else { return Err(missing()) };
        let value = number(text).ok_or_else(missing)?;
        let holds = match self.relation {
            "<" => value < self.bound,
            "<=" => value <= self.bound,
            ">" => value > self.bound,
            ">=" => value >= self.bound,
            _ => value == self.bound,
        };
        Ok((text.trim(), holds))
    }
}

const SUCCESS: &str = "exit status 0";

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_clean_number_from_a_clean_run_is_a_measurement() {
        let prediction = Prediction::parse("ratio <= 0.5").unwrap();
        for (ended, output, expected) in [
            (SUCCESS, "warming up\r\nratio = 0.5\r\n", Some(true)),
            (SUCCESS, "ratio=7e-1\nratio_old=0", Some(false)),
            (SUCCESS, "ratio=0.9\nratio=0.1", None),
            (SUCCESS, "ratio=NaN", None),
            (SUCCESS, "", None),
            ("exit status 1", "ratio=0.1", None),
        ] {
            let run = Measurement { ended: ended.into(), output: output.into(), ..<_>::default() };
            assert_eq!(prediction.judge(&run).ok().map(|it| it.1), expected, "{output}");
        }
        for vague in ["ratio is small", "< 1", "a < b", "a < inf", "a + b < 1"] {
            assert_eq!(Prediction::parse(vague), None);
        }
    }
}
