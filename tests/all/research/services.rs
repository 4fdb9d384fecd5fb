//! Loopback servers shaped like arXiv and OpenAlex. They refuse what the documents say those refuse.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use triumvir_testkit::{HttpRequest, HttpResponse, HttpServer};

use super::pdf::{Pdf, paragraph};
use crate::world::World;

pub const LRU: &str = "Cache eviction by recency is simple & fast. We find that FIFO misses 12% more \
    often than LRU on skewed traces.";
const SIEVE: &str = "A sieve makes cache eviction cheaper than any list that is kept in order.";
/// The arXiv id whose PDF is served, and what only that says.
pub const WITH_PDF: &str = "2103.00001";
pub const IN_PDF: &str = "In our runs, cache eviction by a clock costs half as much as by a list.";
/// No search finds these two.
pub const WITHDRAWN: &str = "2103.00002";
pub const RETRACTED_DOI: &str = "10.1000/gone";

type Query = BTreeMap<String, String>;

pub struct Service {
    asked: Arc<Mutex<Vec<Query>>>,
    pub server: HttpServer,
}

impl Service {
    /// Valid requests get the `first` replies in turn, and then the true ones.
    fn start(
        world: &World,
        host: &str,
        first: Vec<HttpResponse>,
        answer: fn(&str, &Query) -> Result<HttpResponse, HttpResponse>,
    ) -> Self {
        let (asked, first) = (Arc::<Mutex<Vec<_>>>::default(), Mutex::new(VecDeque::from(first)));
        let log = Arc::clone(&asked);
        let server = HttpServer::start(move |HttpRequest { method, target, .. }| {
            let url = reqwest::Url::parse(&format!("http://127.0.0.1{target}")).unwrap();
            let query: Query = url.query_pairs().into_owned().collect();
            if let Some(id) = url.path().strip_prefix("/pdf/") {
                let page = format!("BT /F 18 Tf 72 720 Td (3 Results) Tj ET {}", paragraph(IN_PDF));
                let (status, pages) =
                    if id == WITH_PDF { (200, &[&*page][..]) } else { (404, &[][..]) };
                return HttpResponse::new(status, Pdf::of(pages).bytes());
            }
            log.lock().unwrap().push(query.clone());
            match answer(&format!("{method} {}", url.path()), &query) {
                Ok(reply) => first.lock().unwrap().pop_front().unwrap_or(reply),
                Err(refusal) => refusal,
            }
        });
        world.configure(&format!("endpoints.'{host}' = '{}'", server.url()));
        Self { asked, server }
    }

    /// One parameter of each query so far that has it.
    pub fn asked(&self, name: &str) -> Vec<String> {
        self.asked.lock().unwrap().iter().filter_map(|it| it.get(name).cloned()).collect()
    }
}

/// Call it before anything else is configured.
pub fn both(
    world: &World,
    arxiv_first: Vec<HttpResponse>,
    openalex_first: Vec<HttpResponse>,
) -> (Service, Service) {
    (
        Service::start(world, "export.arxiv.org", arxiv_first, arxiv),
        Service::start(world, "api.openalex.org", openalex_first, openalex),
    )
}

pub fn feed(total: usize, entries: &str) -> HttpResponse {
    let spaces = r#"xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom"
        xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/""#;
    let total = format!("<opensearch:totalResults>{total}</opensearch:totalResults>");
    HttpResponse::new(
        200,
        format!(
            r#"<?xml version="1.0"?><feed {spaces}><title>Query</title>{total}{entries}</feed>"#
        ),
    )
}

pub fn error_feed(message: &str) -> HttpResponse {
    let id = "<id>http://arxiv.org/api/errors#bad_query</id>";
    feed(1, &format!("<entry>{id}<title>Error</title><summary>{message}</summary></entry>"))
}

fn number(query: &Query, name: &str, default: usize) -> Option<usize> {
    query.get(name).map_or(Some(default), |text| text.parse().ok())
}

fn arxiv(request: &str, query: &Query) -> Result<HttpResponse, HttpResponse> {
    let known = ["search_query", "id_list", "start", "max_results", "sortBy", "sortOrder"];
    let parts: Vec<_> = query.get("search_query").map_or("", String::as_str).split(' ').collect();
    let is_term = |part: &&str| ["all:", "ti:", "abs:"].iter().any(|field| part.starts_with(field));
    let is_valid = request == "GET /api/query"
        && query.keys().all(|name| known.contains(&name.as_str()))
        && (parts.iter().step_by(2).all(is_term) || query.contains_key("id_list"))
        && parts.iter().skip(1).step_by(2).all(|part| ["AND", "OR", "ANDNOT"].contains(part))
        && query.get("sortBy").is_none_or(|by| by == "relevance" || by.ends_with("Date"));
    let (Some(start), Some(size @ ..=2_000), true) =
        (number(query, "start", 0), number(query, "max_results", 10), is_valid)
    else {
        return Err(error_feed("malformed query"));
    };
    let entry = |id: &str, title: &str, summary: &str, more: &str| {
        format!(
            "<entry><id>http://arxiv.org/abs/{id}</id><published>2021-01-04T00:00:00Z</published>\
             <title>{title}</title><summary>\n  {}\n</summary>\
             <author><name>Zoë Doe</name></author><author><name>Al Roe</name></author>{more}</entry>",
            summary.replace('&', "&amp;").replace("more ", "more\n")
        )
    };
    if let Some(ids) = query.get("id_list") {
        let comment = "<arxiv:comment>This paper has been withdrawn by the author</arxiv:comment>";
        let known: Vec<_> = ids.split(',').filter(|id| *id == WITHDRAWN).take(size).collect();
        let entries =
            known.iter().map(|id| entry(&format!("{id}v2"), "Gone", "It is gone.", comment));
        return Ok(feed(known.len(), &entries.collect::<String>()));
    }
    let mut all = vec![
        entry(
            "2101.00001v2",
            "Recency in Cache\n  Eviction",
            LRU,
            "<arxiv:doi>10.1000/LRU</arxiv:doi>",
        ),
        entry("cs/0101002v1", "Sieves for {100% &lt;b&gt;Eviction", SIEVE, ""),
    ];
    all.extend(
        (0..118).map(|n| entry(&format!("2102.{n:05}v1"), &format!("Tea {n}"), "On tea.", "")),
    );
    Ok(feed(all.len(), &all.into_iter().skip(start).take(size).collect::<String>()))
}

pub fn works(total: usize, results: &[Value]) -> HttpResponse {
    let reply = json!({"meta": {"count": total, "next_cursor": null}, "results": results});
    HttpResponse::new(200, reply.to_string())
}

fn openalex(request: &str, query: &Query) -> Result<HttpResponse, HttpResponse> {
    let known = ["search", "filter", "per_page", "page", "select", "api_key"];
    let is_valid =
        request == "GET /works" && query.keys().all(|name| known.contains(&name.as_str()));
    let (Some(page @ 1..), Some(size @ 1..=100), true) =
        (number(query, "page", 1), number(query, "per_page", 25), is_valid)
    else {
        return Err(HttpResponse::new(400, r#"{"error":"Invalid query parameters error."}"#));
    };
    let mut index = BTreeMap::<_, Vec<_>>::new();
    let summary = "The cost of eviction from a cache grows with the size of the cache.";
    summary.split(' ').zip(0..).for_each(|(word, at)| index.entry(word).or_default().push(at));
    let all = [
        json!({"id": "https://openalex.org/W1", "doi": "https://doi.org/10.1000/lru", "title": "Recency",
            "primary_location": {"source": {"display_name": "Memory & Co"}}, "abstract_inverted_index": null}),
        json!({"id": "https://openalex.org/W2", "doi": null, "title": "Sieves", "primary_location": null,
            "locations": [{"landing_page_url": "https://arxiv.org/abs/cs/0101002"}]}),
        json!({"id": "https://openalex.org/W3", "title": "Costs", "publication_year": 2019,
            "authorships": [{"author": {"display_name": "Bo Poe"}}], "abstract_inverted_index": index}),
        json!({"id": "https://openalex.org/W4", "title": null, "doi": null}),
        json!({"id": "https://openalex.org/W5", "title": "Retracted cache eviction", "is_retracted": true}),
    ];
    let select = |mut work: Value| {
        let is_wanted =
            |name: &str| query.get("select").is_none_or(|it| it.split(',').any(|it| it == name));
        work.as_object_mut().unwrap().retain(|name, _| is_wanted(name));
        work
    };
    if let Some(filter) = query.get("filter") {
        let dois = filter.strip_prefix("doi:").ok_or(HttpResponse::new(400, "{}"))?.split('|');
        let gone = |doi| json!({"doi": format!("https://doi.org/{doi}"), "title": "Gone", "is_retracted": true});
        let known: Vec<_> =
            dois.filter(|doi| *doi == RETRACTED_DOI).map(gone).map(select).collect();
        return Ok(works(known.len(), &known));
    }
    let total = all.len();
    Ok(works(
        total,
        &all.into_iter().skip((page - 1) * size).take(size).map(select).collect::<Vec<_>>(),
    ))
}
