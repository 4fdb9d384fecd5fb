//! arXiv's query interface, which answers in Atom.

use roxmltree::{Document, Node};
use triumvir_research::{records::Source, retraction};
use triumvir_sdk::{bindings::triumvir::agent::http::Response, text::gist};

use crate::{
    merge,
    service::{Page, Query, Refusal, Service, authors, encode, field},
};

pub const SERVICE: Service = Service { name: "arXiv", address, id, by_ids, read };

fn address(&Query { words, joint, page, size }: &Query) -> String {
    let words: Vec<_> = words.iter().map(|word| format!("all:{}", encode(word))).collect();
    format!(
        "https://export.arxiv.org/api/query?search_query={}&start={}&max_results={size}&sortBy=relevance",
        words.join(&format!("+{joint}+")),
        page * size,
    )
}

fn id(_: &str, arxiv: &str) -> Option<String> {
    Some(arxiv.to_owned()).filter(|id| !id.is_empty())
}

fn by_ids(ids: &[String]) -> String {
    let (list, size) = (encode(&ids.join(",")), ids.len());
    format!("https://export.arxiv.org/api/query?id_list={list}&max_results={size}")
}

fn read(response: &Response) -> Result<Page, Refusal> {
    let body = String::from_utf8_lossy(&response.body);
    let feed = Document::parse(&body).ok();
    let feed =
        feed.as_ref().map(Document::root_element).filter(|it| it.tag_name().name() == "feed");
    let entries = || feed.into_iter().flat_map(|feed| children(feed, "entry"));
    let error = entries().find(|entry| text(*entry, "id").contains("/api/errors"));
    match (error, feed) {
        _ if response.status == 429 || response.status >= 500 => {
            Err(Refusal::of_status(response.status))
        }
        (Some(error), _) => {
            Err(Refusal::Lasting(format!("it said: {}", gist(text(error, "summary"), 200))))
        }
        _ if response.status != 200 => Err(Refusal::of_status(response.status)),
        (None, None) => Err(Refusal::Passing("its answer is not an Atom feed".into())),
        (None, Some(feed)) => Ok(Page {
            works: entries().filter_map(work).collect(),
            total: text(feed, "totalResults").trim().parse().unwrap_or_default(),
        }),
    }
}

fn work(entry: Node) -> Option<Source> {
    let (comment, summary) = (text(entry, "comment"), field(text(entry, "summary")));
    let retracted = match retraction::comment_says_so(&field(comment)) {
        true => format!("arXiv says: “{}”", gist(comment, 200)),
        false => String::new(),
    };
    Some(Source {
        retracted,
        arxiv: merge::arxiv_id(text(entry, "id"))?,
        title: field(text(entry, "title")),
        authors: authors(children(entry, "author").map(|author| text(author, "name"))),
        year: text(entry, "published")
            .trim()
            .chars()
            .take_while(char::is_ascii_digit)
            .take(4)
            .collect(),
        venue: field(text(entry, "journal_ref")),
        doi: merge::doi(text(entry, "doi")).unwrap_or_default(),
        summary,
        found_in: SERVICE.name.into(),
        ..Source::default()
    })
}

fn children<'a>(node: Node<'a, 'a>, name: &str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn text<'a>(node: Node<'a, 'a>, name: &str) -> &'a str {
    children(node, name).next().and_then(|child| child.text()).unwrap_or_default()
}
