//! Decides what each claim has earned. Quotations are looked up again, and proofs are the host's.

use serde_json::Value;
use triumvir_research::{
    graph::Graph,
    quote::{Finder, Quotation},
    records::{Claim, Concept, Experiment, Hypothesis, Measurement, Note, Retraction},
    shelf::{Shelf, Work},
    trial::{Outcome, Verdict},
};
use triumvir_sdk::{Carrier, Host};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Proved,
    Measured,
    /// Measured, and not as predicted.
    Against,
    /// Measured, but the runs do not settle it.
    Inconclusive,
    Quoted,
    Unverified,
}

impl Mark {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Measured => "measured",
            Self::Against => "measured, against the prediction",
            Self::Inconclusive => "inconclusive",
            Self::Quoted => "quoted",
            Self::Unverified => "unverified",
        }
    }
}

/// A claim or a concept.
pub struct Cited<'a> {
    pub id: String,
    /// Empty for a passage that was chosen by rule.
    pub words: String,
    pub work: &'a Work,
    pub quotation: Option<Quotation<'a>>,
}

impl Cited<'_> {
    pub fn mark(&self) -> Mark {
        if self.quotation.is_some() { Mark::Quoted } else { Mark::Unverified }
    }
}

pub struct Proof {
    pub statement: String,
    pub context: String,
    pub file: String,
    pub lean: String,
}

pub struct Trial {
    pub experiment: Experiment,
    pub runs: Vec<Measurement>,
    /// Or why nothing was measured.
    pub outcome: Result<Outcome, String>,
}

pub struct Tested {
    pub id: String,
    pub hypothesis: Hypothesis,
    pub proof: Option<Proof>,
    pub trial: Option<Trial>,
}

impl Tested {
    pub fn mark(&self) -> Mark {
        match self.outcome().map(|outcome| outcome.verdict) {
            // Then the statement or the script is unfaithful, and "proved" would hide that.
            Some(Verdict::Against) => Mark::Against,
            Some(Verdict::Straddled) => Mark::Inconclusive,
            _ if self.proof.is_some() => Mark::Proved,
            Some(Verdict::Held) => Mark::Measured,
            Some(Verdict::Incomplete) => Mark::Inconclusive,
            None => Mark::Unverified,
        }
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.trial.as_ref()?.outcome.as_ref().ok()
    }
}

pub struct Evidence<'a> {
    pub shelf: &'a Shelf,
    pub claims: Vec<Cited<'a>>,
    pub concepts: Vec<Cited<'a>>,
    pub hypotheses: Vec<Tested>,
    /// The ids of claims from retracted works. No built-in agent records any.
    pub discredited: Vec<String>,
    pub notes: Vec<Note>,
    pub retractions: Vec<Retraction>,
    /// The user's files that could not be read, each with the reason.
    pub unread: Vec<(String, String)>,
    /// Those that were read and are no source.
    pub unused: Vec<String>,
}

impl<'a> Evidence<'a> {
    pub fn gather(
        host: &impl Host,
        carrier: &Carrier,
        graph: &Graph,
        shelf: &'a Shelf,
    ) -> Result<Self, String> {
        let (all_claims, all_concepts) = (graph.all::<Claim>(), graph.all::<Concept>());
        let (mut claims, mut concepts) = (Vec::new(), Vec::new());
        for work in shelf.works.iter().filter(|work| !work.is_retracted()) {
            let finder = Finder::new(&work.text);
            let cite = |id: &String, words: &String, quotation: &str| Cited {
                id: id.clone(),
                words: words.clone(),
                work,
                quotation: finder.find(quotation).ok(),
            };
            let own = all_claims.iter().filter(|(_, it)| it.source == work.id);
            claims.extend(own.map(|(id, it)| {
                // Two excerpts of a download may follow each other as the model joined them.
                let is_invented = work.is_downloaded() && !it.flaw.is_empty();
                cite(id, &it.claim, if is_invented { "" } else { &it.quotation })
            }));
            let own = all_concepts.iter().filter(|(_, it)| it.source == work.id);
            concepts.extend(own.map(|(id, it)| cite(id, &it.concept, &it.explanation)));
        }

        let retracted: Vec<_> = shelf.works.iter().filter(|work| work.is_retracted()).collect();
        let discredited = all_claims
            .into_iter()
            .filter(|(_, it)| retracted.iter().any(|work| work.id == it.source));
        let discredited = discredited.map(|(id, _)| id).collect();

        let (proofs, experiments) = (proofs(host, carrier)?, graph.all::<Experiment>());
        let tested = |(id, hypothesis): (String, Hypothesis)| {
            let proof = proofs.iter().find(|proof| proof["theorem"] == id).map(|proof| {
                let field = |name: &str| proof[name].as_str().unwrap_or_default().to_owned();
                let [statement, context, file, lean] =
                    ["statement", "context", "source", "lean"].map(field);
                Proof { statement, context, file, lean }
            });
            let trial =
                experiments.iter().find(|(_, it)| it.tests == id).map(|(id, experiment)| {
                    let runs = graph.runs_of(id);
                    Trial { experiment: experiment.clone(), outcome: experiment.judge(&runs), runs }
                });
            Tested { id, hypothesis, proof, trial }
        };
        let hypotheses = graph.all().into_iter().map(tested).collect();
        let notes = graph.all().into_iter().map(|(_, note)| note).collect();
        let retractions = graph.all().into_iter().map(|(_, work)| work).collect();
        let names = |kind| {
            carrier.documents.iter().filter(move |it| it.kind == kind).map(|it| it.name.clone())
        };
        let unread = names("unread-input").zip(carrier.texts(host, "unread-input")?).collect();
        let unused =
            names("input").filter(|name| shelf.works.iter().all(|it| it.source.file != *name));
        Ok(Self {
            shelf,
            claims,
            concepts,
            hypotheses,
            discredited,
            notes,
            retractions,
            unread,
            unused: unused.collect(),
        })
    }

    /// Each claim and hypothesis.
    pub fn marks(&self) -> impl Iterator<Item = (&str, Mark)> {
        let claims = self.claims.iter().map(|it| (it.id.as_str(), it.mark()));
        claims.chain(self.hypotheses.iter().map(|it| (it.id.as_str(), it.mark())))
    }

    pub fn tally(&self) -> String {
        let of = |marks: &[Mark]| self.marks().filter(|(_, mark)| marks.contains(mark)).count();
        let unsure = match of(&[Mark::Inconclusive]) {
            0 => String::new(),
            number => format!("{number} inconclusive, "),
        };
        format!(
            "{} proved, {} measured, {unsure}{} quoted, {} unverified",
            of(&[Mark::Proved]),
            of(&[Mark::Measured, Mark::Against]),
            of(&[Mark::Quoted]),
            of(&[Mark::Unverified]),
        )
    }
}

/// Only the host can make a document of this kind.
fn proofs(host: &impl Host, carrier: &Carrier) -> Result<Vec<Value>, String> {
    let texts = carrier.texts(host, "proofs")?;
    let list = texts.first().map_or("[]", String::as_str);
    serde_json::from_str(list)
        .map_err(|cause| format!("the host's list of proofs is unreadable: {cause}"))
}
