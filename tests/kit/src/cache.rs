//! Prompt prefixes: what a signature binds, and what the providers' caches would hold.

use std::collections::HashSet;

use serde_json::Value;

use crate::{Api, Request, Usage, digest, list};

const ANTHROPIC_MINIMUM: u64 = 4096;
/// How many blocks before a mark Anthropic searches.
const LOOK_BACK: usize = 20;
const OPENAI_MINIMUM: u64 = 1024;
const OPENAI_STEP: u64 = 128;

pub(crate) fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

/// The prompt up to and including one block.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prefix {
    pub hash: u64,
    tokens: u64,
    pub marked: bool,
    /// How many messages have begun.
    messages: usize,
}

pub(crate) struct Prefixes(pub Vec<Prefix>);

impl Prefixes {
    pub(crate) fn of(request: &Request) -> Self {
        let body = &request.body;
        let mut all = vec![Prefix::default()];
        let mut add = |block: &Value, role: &Value, messages| {
            let mut block = block.clone();
            let mark =
                block.as_object_mut().and_then(|fields| fields.shift_remove("cache_control"));
            let (last, text) = (all[all.len() - 1], block.to_string());
            all.push(Prefix {
                hash: digest((last.hash, role.as_str(), &text)),
                tokens: last.tokens + tokens(text.len()),
                marked: mark.is_some(),
                messages,
            });
        };
        for block in ["tools", "system", "instructions"].iter().flat_map(|key| blocks(&body[key])) {
            add(block, &Value::Null, 0);
        }
        let messages = list(&body["messages"]).iter().chain(list(&body["input"]));
        for (index, message) in messages.enumerate() {
            let whole = if request.api == Api::Anthropic { &message["content"] } else { message };
            blocks(whole).iter().for_each(|block| add(block, &message["role"], index + 1));
        }
        if let Some(last) = all.last_mut() {
            last.marked |= body.get("cache_control").is_some();
        }
        Self(all)
    }

    /// The signature of `thinking` that follows this many messages.
    pub(crate) fn sign(&self, messages: usize, thinking: &str) -> String {
        let end = self.0.partition_point(|prefix| prefix.messages <= messages);
        format!("{:016x}", digest((self.0[end - 1].hash, thinking)))
    }

    pub(crate) fn whole(&self) -> Prefix {
        self.0[self.0.len() - 1]
    }
}

fn blocks(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(blocks) => blocks,
        one => std::slice::from_ref(one),
    }
}

#[derive(Default)]
pub(crate) struct Cache(HashSet<(String, u64)>);

impl Cache {
    /// The request's input counts. What it caches is there for the next one.
    pub(crate) fn bill(&mut self, request: &Request, prefixes: &Prefixes) -> Usage {
        let (all, total) = (&prefixes.0, prefixes.whole().tokens);
        let key = |prefix: &Prefix| (request.model.clone(), prefix.hash);
        let longest = |among: &[Prefix]| {
            let held = among.iter().rfind(|prefix| self.0.contains(&key(prefix)));
            held.map_or(0, |prefix| prefix.tokens)
        };
        if request.api != Api::Anthropic {
            let cache_read = longest(all) / OPENAI_STEP * OPENAI_STEP;
            self.0.extend(all.iter().filter(|prefix| prefix.tokens >= OPENAI_MINIMUM).map(key));
            return Usage { input: total - cache_read, cache_read, ..Usage::default() };
        }
        let marks: Vec<_> = (0..all.len())
            .filter(|&at| all[at].marked && all[at].tokens >= ANTHROPIC_MINIMUM)
            .collect();
        let reads = marks.iter().map(|&at| longest(&all[at.saturating_sub(LOOK_BACK)..=at]));
        let cache_read = reads.max().unwrap_or(0);
        let cached = marks.last().map_or(0, |&at| all[at].tokens);
        self.0.extend(marks.iter().map(|&at| key(&all[at])));
        Usage { input: total - cached, cache_read, cache_write: cached - cache_read, output: 0 }
    }
}
