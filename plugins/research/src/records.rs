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
        /// The addresses of its open copies, one a line, apart from arXiv's.
        open_copies,
        /// Who says that it is retracted or withdrawn, if anyone does.
        retracted,
        /// `yes` for a file of the user's that has few of the topic's words.
        weak,
        found_in,
    }

    /// A work that would be a source if it had not been retracted or withdrawn.
    Retraction("X", "left-out-because") {
        title,
        doi,
        arxiv,
        left_out_because,
    }

    /// How much of a source was read, other than a file of the user's.
    Download("D", "download-of") {
        /// The id of a source.
        download_of,
        /// Where its full text came from. Empty if only its abstract was read.
        host,
        /// What is missing, and why.
        lacks,
        /// As for a source.
        retracted,
    }

    Claim("C", "quotation") {
        /// A model's words for it. Empty if the passage was chosen by rule.
        claim,
        source,
        quotation,
        /// Where the quotation is, in a text that was downloaded: the page, a space, the heading.
        place,
        /// Why it does not count as quoted.
        flaw,
    }

    Concept("K", "concept") {
        concept,
        source,
        /// Where the source explains or uses it.
        explanation,
        /// As for a claim.
        place,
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

    /// One run of an experiment. The runs are in order.
    Measurement("M", "run-of") {
        /// The id of an experiment.
        run_of,
        /// The exit status, or the limit that ended it.
        ended,
        /// How many runs there were to be. Only the first has it.
        planned,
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
    /// The runs of the experiment with this id.
    pub fn runs_of(&self, experiment: &str) -> Vec<Measurement> {
        let all = self.all::<Measurement>().into_iter().map(|(_, run)| run);
        all.filter(|run| run.run_of == experiment).collect()
    }

    /// Records a step's report for the reader, and hands it on.
    pub fn conclude(&mut self, step: Step, report: Report) -> Result<Report, Error> {
        let lines = [&report.summary].into_iter().chain(&report.concerns);
        let lines: Vec<_> = lines.map(|line| gist(line, 900)).collect();
        self.add(&Note { step: step.name().into(), note: lines.join("\n") })?;
        Ok(report)
    }
}
