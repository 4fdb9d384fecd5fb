//! OpenAlex's search of works, which answers in JSON. Any field may be null.

use std::collections::BTreeMap;

use serde_json::Value;
use triumvir_research::records::Source;
use triumvir_sdk::bindings::triumvir::agent::http::Response;

use crate::{
    merge,
    service::{Page, Query, Refusal, Service, authors, encode, field},
};

pub const SERVICE: Service = Service { name: "OpenAlex", address, id, by_ids, read };

/// Whole records are large, and the host keeps every reply.
const FIELDS: &str = "id,doi,title,publication_year,authorships,primary_location,locations,\
                      abstract_inverted_index,is_retracted,type,best_oa_location,open_access";
const OPEN_COPIES: usize = 3;

fn address(&Query { words, joint, page, size }: &Query) -> String {
    let search = encode(&words.join(if joint == "OR" { " OR " } else { " " }));
    let page = page + 1;
    format!(
        "https://api.openalex.org/works?search={search}&per_page={size}&page={page}&select={FIELDS}"
    )
}

fn id(doi: &str, arxiv: &str) -> Option<String> {
    match (doi, arxiv) {
        ("", "") => None,
        ("", arxiv) => Some(format!("10.48550/arxiv.{arxiv}")),
        // A filter has no way to escape these.
        (doi, _) => Some(doi.to_owned()).filter(|doi| !doi.contains([',', '|'])),
    }
}

fn by_ids(ids: &[String]) -> String {
    let list = encode(&ids.join("|"));
    format!("https://api.openalex.org/works?filter=doi:{list}&per_page=100&select={FIELDS}")
}

fn read(response: &Response) -> Result<Page, Refusal> {
    match response.status {
        200 => {}
        429 => {
            let why =
                "the day's allowance is spent (status 429); a key under [credentials] raises it";
            return Err(Refusal::Lasting(why.into()));
        }
        403 => return Err(Refusal::Passing("it was asked too fast (status 403)".into())),
        status => return Err(Refusal::of_status(status)),
    }
    let reply: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let results = reply["results"].as_array();
    let results = results.ok_or(Refusal::Passing("its answer is not a list of works".into()))?;
    let total = reply["meta"]["count"].as_u64().unwrap_or_default().min(10_000) as usize;
    Ok(Page { works: results.iter().map(work).collect(), total })
}

/// One with no title is passed over.
fn work(work: &Value) -> Source {
    let retracted = match () {
        () if work["is_retracted"] == true => "OpenAlex lists it as retracted",
        () if work["type"] == "retraction" => "OpenAlex lists it as a notice of retraction",
        () => "",
    };
    let named = [&work["best_oa_location"], &work["primary_location"]];
    let places = || named.into_iter().chain(list(&work["locations"]));
    let pages = places().flat_map(|it| [text(&it["landing_page_url"]), text(&it["pdf_url"])]);
    let open = places().filter(|it| it["is_oa"] != false).map(|it| text(&it["pdf_url"]));
    let mut open_copies = Vec::new();
    for url in open.chain([text(&work["open_access"]["oa_url"])]) {
        let is_fit = url.starts_with("http") && url.len() < 1_000 && !url.contains('\n');
        if is_fit && merge::arxiv_id(url).is_none() && !open_copies.contains(&url) {
            open_copies.push(url);
        }
    }
    open_copies.truncate(OPEN_COPIES);
    let id = text(&work["id"])
        .rsplit('/')
        .next()
        .filter(|id| id.chars().all(|c| c.is_ascii_alphanumeric()));
    Source {
        title: field(text(&work["title"])),
        authors: authors(list(&work["authorships"]).map(|it| text(&it["author"]["display_name"]))),
        year: work["publication_year"].as_u64().map(|year| year.to_string()).unwrap_or_default(),
        venue: field(text(&work["primary_location"]["source"]["display_name"])),
        doi: merge::doi(text(&work["doi"])).unwrap_or_default(),
        arxiv: pages.chain([text(&work["doi"])]).find_map(merge::arxiv_id).unwrap_or_default(),
        openalex: field(id.unwrap_or_default()),
        summary: field(&summary(&work["abstract_inverted_index"])),
        open_copies: open_copies.join("\n"),
        retracted: retracted.into(),
        found_in: SERVICE.name.into(),
        ..Source::default()
    }
}

/// The index gives each word's positions.
fn summary(index: &Value) -> String {
    let mut words = BTreeMap::new();
    for (word, positions) in
        index.as_object().into_iter().flatten().filter(|(word, _)| word.len() < 200)
    {
        words.extend(list(positions).filter_map(Value::as_u64).map(|at| (at, word.as_str())));
    }
    words.into_values().take(2_000).collect::<Vec<_>>().join(" ")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
