//! Asks a service for results a page at a time, and again where that may help.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use triumvir_research::{rank::Topic, records::Source};
use triumvir_sdk::{
    Error,
    bindings::triumvir::agent::http::{Request, Response},
    text::gist,
};

/// OpenAlex allows no more.
const PAGE: usize = 100;
/// The host spaces them, as the service asks.
const TRIES: usize = 3;
/// With fewer works that have every word, those that have any are asked for too.
const FEW: usize = 5;
/// A search for more words than this, all at once, finds nothing.
const MOST_WORDS: usize = 10;
/// In one request.
const IDS: usize = 40;

pub struct Service {
    pub name: &'static str,
    pub address: fn(&Query) -> String,
    /// The id by which it would know a work with this DOI and this arXiv id.
    pub id: fn(&str, &str) -> Option<String>,
    /// The address that gives the works with these ids.
    pub by_ids: fn(&[String]) -> String,
    pub read: fn(&Response) -> Result<Page, Refusal>,
}

pub struct Query<'a> {
    pub words: &'a [&'a str],
    /// `AND` or `OR`.
    pub joint: &'a str,
    /// From 0.
    pub page: usize,
    pub size: usize,
}

pub struct Page {
    pub works: Vec<Source>,
    pub total: usize,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Passing(String),
    Lasting(String),
}

#[derive(Debug, PartialEq)]
pub enum Trouble {
    NoNetwork,
    Failed(String),
}

pub type Send<'a> = &'a dyn Fn(&Request) -> Result<Response, Error>;

impl Service {
    /// What was found, and what cut the search short.
    pub fn search(&self, send: Send, topic: &Topic, most: usize) -> (Vec<Source>, Option<Trouble>) {
        let words: Vec<_> =
            topic.terms.iter().take(MOST_WORDS).map(|it| it.word.as_str()).collect();
        let (mut works, size) = (Vec::new(), most.min(PAGE));
        for joint in ["AND", "OR"] {
            for page in 0..most.div_ceil(size) {
                let url = (self.address)(&Query { words: &words, joint, page, size });
                let Page { works: mut found, total } = match self.page(send, url, page * size) {
                    Ok(page) => page,
                    Err(trouble) => return (works, Some(trouble)),
                };
                found.retain(|work| !work.title.is_empty() && !works.contains(work));
                works.extend(found.into_iter().take(most - works.len()));
                if (page + 1) * size >= total {
                    break;
                }
            }
            if works.len() >= FEW.min(most) || words.len() == 1 {
                break;
            }
        }
        (works, None)
    }

    /// As [`search`](Self::search), for the works with these ids.
    pub fn look_up(&self, send: Send, ids: &[String]) -> (Vec<Source>, Option<Trouble>) {
        let mut works = Vec::new();
        for ids in ids.chunks(IDS) {
            // It may count an id that it does not know among its results.
            match self.page(send, (self.by_ids)(ids), usize::MAX) {
                Ok(page) => works.extend(page.works),
                Err(trouble) => return (works, Some(trouble)),
            }
        }
        (works, None)
    }

    fn page(&self, send: Send, url: String, start: usize) -> Result<Page, Trouble> {
        let request = Request { method: "GET".into(), url, headers: Vec::new(), body: Vec::new() };
        let mut last = String::new();
        for _ in 0..TRIES {
            last = match send(&request).map(|response| (self.read)(&response)) {
                Ok(Ok(page)) if page.works.is_empty() && page.total > start => {
                    "it sent an empty page where it has results".into()
                }
                Ok(Ok(page)) => return Ok(page),
                Ok(Err(Refusal::Passing(why))) => why,
                Ok(Err(Refusal::Lasting(why))) => return Err(Trouble::Failed(why)),
                Err(Error::Unavailable(_)) => return Err(Trouble::NoNetwork),
                Err(error) => return Err(Trouble::Failed(gist(error.message(), 300))),
            };
        }
        Err(Trouble::Failed(format!("{last}, {TRIES} times")))
    }
}

impl Refusal {
    pub fn of_status(status: u16) -> Self {
        let why = format!("it answered with status {status}");
        if status == 429 || status >= 500 { Self::Passing(why) } else { Self::Lasting(why) }
    }
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// A field of a reply, on one line. It must fit in a fact.
pub fn field(text: &str) -> String {
    gist(text, triumvir_research::graph::FIELD_BYTES - '…'.len_utf8())
}

/// One a line, as BibTeX would shorten them.
pub fn authors<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.map(|name| gist(name, 100)).filter(|it| !it.is_empty()).collect();
    if names.len() > 20 {
        names.splice(20.., ["others".into()]);
    }
    names.join("\n")
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Each reply is a status, the number of works and their total. Gives the queries, too.
    fn search(most: usize, replies: &[(u16, usize, usize)]) -> (usize, Option<Trouble>, String) {
        let service = Service {
            name: "",
            address: |query| format!("{}{}", query.joint, query.page),
            id: |_, _| None,
            by_ids: |_| String::new(),
            read: |response| {
                let (turn, works, total): (usize, usize, usize) =
                    serde_json::from_slice(&response.body).unwrap();
                let work = |at| Source { title: format!("{turn}.{at}"), ..Source::default() };
                let page = Page { works: (0..works).map(work).collect(), total };
                (response.status == 200).then_some(page).ok_or(Refusal::of_status(response.status))
            },
        };
        let asked = RefCell::new(Vec::new());
        let send = |request: &Request| {
            let turn = asked.borrow().len();
            asked.borrow_mut().push(request.url.clone());
            let (status, works, total) = replies[turn];
            Ok(Response {
                status,
                headers: Vec::new(),
                body: format!("[{turn},{works},{total}]").into(),
            })
        };
        let (works, trouble) = service.search(&send, &Topic::new("cache eviction"), most);
        (works.len(), trouble, asked.take().join(" "))
    }

    #[test]
    fn pages_are_asked_for_until_there_are_enough_or_no_more() {
        let full = (200, 100, 9_000);
        assert_eq!(
            search(150, &[full, (200, 0, 9_000), full]),
            (150, None, "AND0 AND1 AND1".into())
        );
        assert_eq!(search(500, &[(200, 7, 7)]), (7, None, "AND0".into()));
        assert_eq!(search(50, &[(200, 0, 0), (200, 3, 3)]), (3, None, "AND0 OR0".into()));
    }

    #[test]
    fn trouble_keeps_what_was_found() {
        let (busy, why) = ((429, 0, 0), "it answered with status 429, 3 times");
        let (works, trouble, _) = search(200, &[(200, 100, 900), busy, busy, busy]);
        assert_eq!((works, trouble), (100, Some(Trouble::Failed(why.into()))));
        assert_eq!(search(50, &[(400, 0, 0)]).2, "AND0");
    }
}
