//! What is read from the knowledge graph, and what is added to it.

use triumvir_sdk::{
    Error,
    bindings::triumvir::agent::knowledge::{self, Fact, Query, Triple},
};

use crate::lean::Goal;

pub const STATEMENT: &str = "lean-statement";
pub const CONTEXT: &str = "lean-context";
pub const NOT_PROVED: &str = "not-proved";

pub struct Hypothesis {
    pub id: String,
    pub text: String,
    pub is_empirical: bool,
}

/// The first text for each id, oldest first.
pub fn hypotheses() -> Result<Vec<Hypothesis>, Error> {
    let (mut all, mut next) = (Vec::<Hypothesis>::new(), Some(0));
    while let Some(start) = next {
        let predicate = Some("hypothesis".into());
        let page = knowledge::find(&Query { subject: None, predicate, object: None, start })?;
        for Triple { subject: id, object: text, .. } in page.facts.into_iter().map(|it| it.triple) {
            if all.iter().all(|known| known.id != id) {
                let kind = first(&id, "kind")?;
                let is_empirical = kind.is_some_and(|fact| fact.triple.object == "empirical");
                all.push(Hypothesis { id, text, is_empirical });
            }
        }
        next = page.next;
    }
    Ok(all)
}

/// As the host reads it: the first statement, with the first context if that came before it.
pub fn fixed_goal(id: &str) -> Result<Option<Goal>, Error> {
    let Some(statement) = first(id, STATEMENT)? else { return Ok(None) };
    let context = first(id, CONTEXT)?.filter(|context| context.id < statement.id);
    Ok(Some(Goal {
        name: id.into(),
        statement: statement.triple.object,
        context: context.map(|fact| fact.triple.object).unwrap_or_default(),
    }))
}

pub fn first(subject: &str, predicate: &str) -> Result<Option<Fact>, Error> {
    let (subject, predicate) = (Some(subject.into()), Some(predicate.into()));
    let page = knowledge::find(&Query { subject, predicate, object: None, start: 0 })?;
    Ok(page.facts.into_iter().next())
}

pub fn state(subject: &str, predicate: &str, object: &str) -> Result<(), Error> {
    let [subject, predicate, object] = [subject, predicate, object].map(String::from);
    knowledge::state(&Triple { subject, predicate, object }).map(drop)
}
