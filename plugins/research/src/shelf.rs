//! The recorded sources with their texts, and the topic that they were found for.

use triumvir_sdk::Host;

use crate::{
    graph::Graph,
    rank::Topic,
    records::{Search, Source},
    text::Text,
};

pub struct Work {
    pub id: String,
    pub source: Source,
    /// Its file, or else its abstract.
    pub text: Text,
}

pub struct Shelf {
    pub works: Vec<Work>,
    pub question: String,
    pub topic: Topic,
}

impl Shelf {
    pub fn load(host: &impl Host, graph: &Graph) -> Result<Self, String> {
        let mut works = Vec::new();
        for (id, source) in graph.all::<Source>() {
            let file = &source.file;
            let unlisted =
                |_| format!("this task cannot read {file}: list its parameter under `inputs`");
            let text = match file.is_empty() {
                true => Text::of_abstract(&source.summary),
                false => Text::of_file(file, &host.document(file).map_err(unlisted)?),
            };
            works.push(Work { id, source, text });
        }
        let (_, Search { topic: question, terms }) = graph.all().pop().unwrap_or_default();
        let topic = serde_json::from_str(&terms).unwrap_or_else(|_| Topic::new(&question));
        Ok(Self { works, question, topic })
    }
}
