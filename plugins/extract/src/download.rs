//! Fetches the open copy of a work. The host reads the PDF, and hands over its text.

use triumvir_research::{records::Download, retraction, shelf::Work, text::Text};
use triumvir_sdk::{
    Entry, Error,
    bindings::triumvir::agent::http::{Request, Response},
    text::gist,
};

/// For a server that is busy. The host spaces them.
const TRIES: usize = 3;
/// Each may take a minute, and the task has an hour.
const MOST_FAILURES: usize = 40;

type Send<'a> = &'a dyn Fn(&Request) -> Result<Response, Error>;

pub struct Downloader<'a> {
    send: Send<'a>,
    is_on: bool,
    failures: usize,
}

impl<'a> Downloader<'a> {
    pub fn new(send: Send<'a>, is_on: bool) -> Self {
        Self { send, is_on, failures: 0 }
    }

    /// Gives `work` the text of the first copy that can be read, or else its abstract.
    pub fn fetch(&mut self, work: &mut Work) -> Download {
        let source = &work.source;
        let arxiv = format!("https://export.arxiv.org/pdf/{}", source.arxiv);
        let arxiv = (!source.arxiv.is_empty()).then_some(arxiv.as_str());
        let mut download = Download { download_of: work.id.clone(), ..Download::default() };
        let (mut lacks, is_on) = (Vec::new(), self.is_on);
        work.text = Text::of_abstract(&source.summary);
        for url in arxiv.into_iter().chain(source.open_copies.lines()).filter(|_| is_on) {
            let host = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
            match self.get(url) {
                Ok(Response { headers, body, .. }) => {
                    let raw = String::from_utf8_lossy(&body);
                    let gaps = headers.into_iter().filter(|it| it.name == "triumvir-unread");
                    lacks = gaps.map(|gap| format!("Not read: {}.", gap.value)).collect();
                    if retraction::is_stamped(&raw) {
                        download.retracted = "its first page says so".into();
                    }
                    (download.host, work.text) = (host.into(), Text::of_file(".pdf", &raw));
                    break;
                }
                Err(why) => lacks.push(format!("The copy at {host} was not read: {why}.")),
            }
        }
        lacks.dedup();
        download.lacks = match is_on {
            false => "The setting `full_texts` is off.".into(),
            true if lacks.is_empty() && download.host.is_empty() => "No open copy is known.".into(),
            true => lacks.join(" "),
        };
        work.note(download.clone());
        download
    }

    fn get(&mut self, url: &str) -> Result<Response, String> {
        let headers = vec![Entry { name: "triumvir-read-as".into(), value: "text".into() }];
        let request = Request { method: "GET".into(), url: url.into(), headers, body: Vec::new() };
        let mut why = format!("the limit of {MOST_FAILURES} failed downloads was reached");
        for _ in 0..TRIES.min(MOST_FAILURES.saturating_sub(self.failures)) {
            let status = match (self.send)(&request) {
                Ok(response) if response.status == 200 => return Ok(response),
                Ok(response) => response.status,
                Err(error) => {
                    self.failures +=
                        usize::from(matches!(error, Error::Failed(_) | Error::Limit(_)));
                    return Err(gist(error.message().trim_end_matches('.'), 400));
                }
            };
            self.failures += 1;
            why = format!("it answered with status {status}");
            if status != 429 && status < 500 {
                break;
            }
        }
        Err(why)
    }
}
