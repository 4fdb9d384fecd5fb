//! The recorded sources with their texts, and the topic that they were found for.

use triumvir_sdk::Host;

use crate::{
    graph::Graph,
    rank::Topic,
    records::{Claim, Concept, Download, Search, Source},
    text::Text,
};

pub struct Work {
    pub id: String,
    pub source: Source,
    /// Its file, what was quoted of its download, or else its abstract.
    pub text: Text,
    pub download: Option<Download>,
}

impl Work {
    pub fn is_downloaded(&self) -> bool {
        self.download.as_ref().is_some_and(|download| !download.host.is_empty())
    }

    pub fn is_retracted(&self) -> bool {
        !self.source.retracted.is_empty()
    }

    pub fn note(&mut self, download: Download) {
        if !self.is_retracted() {
            self.source.retracted.clone_from(&download.retracted);
        }
        self.download = Some(download);
    }
}

pub struct Shelf {
    pub works: Vec<Work>,
    pub question: String,
    pub topic: Topic,
}

impl Shelf {
    pub fn load(host: &impl Host, graph: &Graph) -> Result<Self, String> {
        let mut works = Vec::new();
        let (claims, concepts) = (graph.all::<Claim>(), graph.all::<Concept>());
        let claims = claims.iter().map(|(_, it)| [&it.source, &it.place, &it.quotation]);
        let concepts = concepts.iter().map(|(_, it)| [&it.source, &it.place, &it.explanation]);
        let (excerpts, downloads) = (claims.chain(concepts), graph.all::<Download>());
        for (id, source) in graph.all::<Source>() {
            let mut work = Work { id, source, text: Text::default(), download: None };
            if let Some((_, last)) = downloads.iter().rfind(|(_, it)| it.download_of == work.id) {
                work.note(last.clone());
            }
            let file = &work.source.file;
            let unlisted =
                |_| format!("this task cannot read {file}: list its parameter under `inputs`");
            work.text = if !file.is_empty() {
                Text::of_file(file, &host.document(file).map_err(unlisted)?)
            } else if work.is_downloaded() {
                let own = excerpts.clone().filter(|[source, ..]| **source == work.id);
                Text::of_excerpts(own.map(|[_, place, text]| (place.as_str(), text.as_str())))
            } else {
                Text::of_abstract(&work.source.summary)
            };
            works.push(work);
        }
        let (_, Search { topic: question, terms }) = graph.all().pop().unwrap_or_default();
        let topic = serde_json::from_str(&terms).unwrap_or_else(|_| Topic::new(&question));
        Ok(Self { works, question, topic })
    }
}
