//! A model words the summary. Each point must rest on claims or hypotheses of the report.

use std::cell::RefCell;

use triumvir_research::model::{Action, Job, ids, prose, share};
use triumvir_sdk::{
    Carrier, Host,
    text::{enclose, gist},
};

use crate::evidence::{Cited, Evidence, Tested, Trial};

const MOST_POINTS: usize = 7;
const EVIDENCE_BYTES: usize = 80_000;

pub struct Point {
    pub text: String,
    pub evidence: Vec<String>,
}

pub struct Written {
    pub points: Vec<Point>,
    /// How many sources the model was not shown.
    pub unshown: usize,
}

/// Or why there is none.
pub type Summary = Result<Written, String>;

pub fn write(host: &impl Host, carrier: &Carrier, evidence: &Evidence) -> Summary {
    if !carrier.grants("model") {
        return Err("a summary needs a model, and the run is offline.".into());
    }
    let quoted = || evidence.claims.iter().filter(|claim| claim.quotation.is_some());
    let known = quoted()
        .map(|it| it.id.as_str())
        .chain(evidence.hypotheses.iter().map(|it| it.id.as_str()));
    let known: Vec<_> = known.collect();
    if known.is_empty() {
        return Err("there is no evidence to sum up.".into());
    }
    let points = RefCell::new(Vec::<Point>::new());
    let act = |given: &[String]| {
        let (text, evidence) = (prose(&given[0])?, ids(&given[1], &known)?);
        let mut points = points.borrow_mut();
        points.retain(|earlier| earlier.text != text);
        if points.len() == MOST_POINTS {
            return Ok(format!("Left out: there are {MOST_POINTS} already."));
        }
        points.push(Point { text, evidence: evidence.into_iter().map(Into::into).collect() });
        Ok("Recorded.".into())
    };
    let arguments = &[("text", "One to three sentences."), ("evidence", "Ids, such as: C2 C7 H1")];
    let actions =
        [Action { name: "point", about: "Adds one point to the summary.", arguments, act: &act }];
    let claims: Vec<_> = quoted().map(|it| (it.work.id.as_str(), claim(it))).collect();
    let (claims, unshown) = share(&claims, EVIDENCE_BYTES);
    let hypotheses: String = evidence.hypotheses.iter().map(hypothesis).collect();
    let list = enclose("evidence", &(hypotheses + &claims));
    let assignment = &format!("## The evidence\n{list}\nWrite the summary, then call `finish`.");
    let ended = Job { prompt: include_str!("../prompt.md"), assignment, actions: &actions }
        .discuss(host, carrier);
    let points = Some(points.take()).filter(|points| !points.is_empty());
    points
        .map(|points| Written { points, unshown })
        .ok_or_else(|| ended.err().unwrap_or("the model wrote none.".into()))
}

fn claim(Cited { id, words, work, quotation }: &Cited) -> String {
    let Some(quotation) = quotation else { return String::new() };
    let (title, place) = (gist(&work.source.title, 100), quotation.paragraph.place);
    format!(
        "{id}, quoted: {words} \"{}\"\n    From \"{title}\" ({place})\n",
        gist(&quotation.text, 500)
    )
}

fn hypothesis(tested: &Tested) -> String {
    let mut text =
        format!("{}, {}: {}\n", tested.id, tested.mark().name(), tested.hypothesis.hypothesis);
    if let Some(proof) = &tested.proof {
        text += &format!("    Lean checked: {}\n", gist(&proof.statement, 600));
    }
    if let Some((Trial { experiment, .. }, outcome)) = tested.trial.as_ref().zip(tested.outcome()) {
        text += &format!(
            "    {} Predicted: {}. Measured: {}, {}. {}\n",
            experiment.method,
            experiment.prediction,
            outcome.median(),
            outcome.verdict.words(),
            outcome.spread(),
        );
    }
    text
}
