//! A model reads one source, and each quotation that it gives is looked up there.

use std::{cell::RefCell, collections::BTreeMap};

use triumvir_research::{
    graph::Graph,
    model::{Action, Job, prose},
    quote::{Finder, Mismatch},
    rank::Topic,
    records::{Claim, Concept},
    shelf::Work,
    text::Paragraph,
};
use triumvir_sdk::{
    Carrier, Error, Finding, Host, severity,
    text::{enclose, gist},
};

use crate::locator;

const OPENING_BYTES: usize = 14_000;
const LOOK_BYTES: usize = 6_000;
pub const MOST_CONCEPTS: usize = 3;
const QUOTATION: (&str, &str) = ("quotation", "The source's own sentences, copied exactly.");

/// A claim or a concept, in the model's words.
struct Entry {
    words: String,
    quotation: String,
    is_found: bool,
}

pub struct Reader<'a> {
    work: &'a Work,
    topic: &'a Topic,
    finder: Finder<'a>,
    most: usize,
    claims: RefCell<Vec<Entry>>,
    concepts: RefCell<Vec<Entry>>,
}

impl<'a> Reader<'a> {
    pub fn new(work: &'a Work, topic: &'a Topic, most: usize) -> Self {
        let (claims, concepts) = Default::default();
        Self { work, topic, finder: Finder::new(&work.text), most, claims, concepts }
    }

    pub fn read(&self, host: &impl Host, carrier: &Carrier) -> Result<String, String> {
        let Work { id, source, text, .. } = self.work;
        let size: usize = text.paragraphs.iter().map(|it| it.text.len()).sum();
        let (what, passages) = match size <= OPENING_BYTES {
            true if source.file.is_empty() && !self.work.is_downloaded() => {
                ("its abstract, which is all that there is", None)
            }
            true => ("its whole text", None),
            false => ("its opening and the passages that match best", Some(self.selection())),
        };
        let passages = passages.unwrap_or_else(|| show(text.paragraphs.iter()));
        let assignment = format!(
            "## Source {id}\nIts title, and {what}:\n{}\nRecord up to {} claims, then call `finish`.",
            enclose("source", &format!("{}\n\n{passages}", source.title)),
            self.most,
        );
        let actions = [
            Action {
                name: "claim",
                about: "Records one thing that the source says, if the quotation is in the source.",
                arguments: &[("claim", "One sentence in your own words."), QUOTATION],
                act: &|given| self.enter(&self.claims, self.most, given),
            },
            Action {
                name: "concept",
                about: "Records a term, with the source's explanation of it.",
                arguments: &[("term", "A few words."), QUOTATION],
                act: &|given| self.enter(&self.concepts, MOST_CONCEPTS, given),
            },
            Action {
                name: "look",
                about: "Shows the passages of this source that best match some words.",
                arguments: &[("words", "A few words that the passage would have.")],
                act: &|given| Ok(self.look(&given[0], LOOK_BYTES)),
            },
        ];
        let prompt = include_str!("../claims.md");
        Job { prompt, assignment: &assignment, actions: &actions }.discuss(host, carrier)
    }

    fn enter(
        &self,
        list: &RefCell<Vec<Entry>>,
        most: usize,
        given: &[String],
    ) -> Result<String, String> {
        let (words, mut list) = (prose(&given[0])?, list.borrow_mut());
        let (quotation, is_found) = match self.finder.admit(&given[1]) {
            Ok(found) => (found.text, true),
            Err(Mismatch::Absent) => (gist(&given[1], 600), false),
            Err(Mismatch::TooShort) => return Err("Quote at least one whole sentence.".into()),
            Err(Mismatch::TooLong) => return Err("Quote fewer or shorter sentences.".into()),
        };
        list.retain(|earlier| earlier.words != words || earlier.is_found && !is_found);
        let has_room = list.iter().filter(|it| it.is_found == is_found).count() < most;
        list.extend(has_room.then_some(Entry { words, quotation, is_found }));
        match (is_found, has_room) {
            (true, true) => Ok("Recorded.".into()),
            (true, false) => Ok(format!("Left out: there are {most} already.")),
            (false, _) => Err(format!(
                "That quotation is not in the source. Call again with the same first argument and \
                 the exact words, or leave it to be reported. The nearest text:\n{}",
                self.look(&given[1], 0)
            )),
        }
    }

    fn look(&self, words: &str, bytes: usize) -> String {
        let best = Topic::new(words).weighed_by([&self.work.text]).best(&self.work.text);
        match fitting(best.into_iter().map(|(_, it)| it), bytes) {
            none if none.is_empty() => "No passage has any of those words.".into(),
            passages => enclose("source", &passages),
        }
    }

    /// Where few passages have the topic's words, the source may be using others for it.
    fn selection(&self) -> String {
        let text = &self.work.text;
        let prose = || text.paragraphs.iter().filter(|it| it.is_prose);
        let best = self.topic.best(text).into_iter().map(|(_, it)| it);
        let all = prose().take(1).chain(best).chain(prose()).chain(&text.paragraphs);
        fitting(all, OPENING_BYTES)
    }

    /// One for each quotation that the model left unmended.
    pub fn findings(&self) -> Vec<Finding> {
        let (claims, concepts) = (self.claims.borrow(), self.concepts.borrow());
        let finding = |Entry { words, quotation, .. }: &Entry| {
            let message = format!(
                "Invented quotation: {quotation:?} is not in {}, {:?}. It was given for {words:?}. \
                 The report will not show it as quoted, and no file needs mending.",
                self.work.id, self.work.source.title
            );
            // A warning goes to the Judge, where any other kind would have the Builder edit code.
            Finding::new(severity::IMPORTANT, "warning", message)
        };
        claims.iter().chain(&*concepts).filter(|it| !it.is_found).map(finding).collect()
    }

    /// Says whether there was any claim. One with an invented quotation is kept, to be marked so.
    pub fn record(self, graph: &mut Graph) -> Result<bool, Error> {
        let (claims, source) = (self.claims.into_inner(), || self.work.id.clone());
        let (has_claims, locate) = (!claims.is_empty(), locator(self.work));
        for Entry { words, quotation, is_found } in claims {
            let flaw = if is_found { "" } else { "the quotation is not in the source" }.into();
            let place = locate(&quotation);
            graph.add(&Claim { claim: words, source: source(), quotation, place, flaw })?;
        }
        for Entry { words, quotation, .. } in
            self.concepts.take().into_iter().filter(|it| it.is_found)
        {
            let place = locate(&quotation);
            graph.add(&Concept {
                concept: words,
                source: source(),
                explanation: quotation,
                place,
            })?;
        }
        Ok(has_claims)
    }
}

/// The first passages, as many as fit and at least one, in the source's order.
fn fitting<'a>(passages: impl Iterator<Item = &'a Paragraph>, bytes: usize) -> String {
    let (mut used, mut chosen) = (0, BTreeMap::new());
    for passage in passages {
        let at = std::ptr::from_ref(passage);
        used += if chosen.contains_key(&at) { 0 } else { passage.text.len() };
        if used > bytes && !chosen.is_empty() {
            break;
        }
        chosen.insert(at, passage);
    }
    show(chosen.into_values())
}

fn show<'a>(paragraphs: impl Iterator<Item = &'a Paragraph>) -> String {
    let show = |Paragraph { place, heading, text, .. }: &Paragraph| match heading.is_empty() {
        true => format!("[{place}]\n{text}\n\n"),
        false => format!("[{place}, under \"{heading}\"]\n{text}\n\n"),
    };
    paragraphs.map(show).collect()
}
