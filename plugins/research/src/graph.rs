//! Keeps records in the knowledge graph: the id is the subject, and each field a predicate.

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use triumvir_sdk::{
    Carrier, Error,
    bindings::triumvir::agent::knowledge::{self, Query, Triple},
    text::clip,
};

/// A fact holds 4,096 bytes, with its subject and its predicate.
pub const FIELD_BYTES: usize = 4_000;
const OWNER: &str = "recorded-by";
/// The predicate of a whole record in one fact, as a JSON object.
const PACKED: &str = "record";
/// An agent may make 2,000 statements, and a later task of its needs some.
const STATEMENTS: usize = 1_700;

/// A struct of strings. An empty one is no fact.
pub trait Record: Serialize + DeserializeOwned {
    /// What its ids begin with.
    const PREFIX: &str;
    /// The field that every such record has. It is stated last, so half a record is none.
    const KEY: &str;
}

/// The graph as it was when it was loaded, with what this agent has added.
pub struct Graph {
    /// Oldest first, each with the first object of each predicate.
    subjects: Vec<(String, Map<String, Value>)>,
    positions: BTreeMap<String, usize>,
    owner: String,
    /// How many more statements may be spent on a fact for each field.
    spare: usize,
}

impl Graph {
    pub fn load(carrier: &Carrier) -> Result<Self, Error> {
        let owner = format!("{}, attempt {}", carrier.task_id, carrier.attempt);
        let (subjects, positions) = Default::default();
        let mut graph = Self { subjects, positions, owner, spare: STATEMENTS };
        let mut next = Some(0);
        while let Some(start) = next {
            let page =
                knowledge::find(&Query { subject: None, predicate: None, object: None, start })?;
            page.facts.into_iter().for_each(|fact| graph.remember(fact.triple));
            next = page.next;
        }
        Ok(graph)
    }

    /// Every record of one kind with its id, oldest first.
    pub fn all<T: Record>(&self) -> Vec<(String, T)> {
        // Any agent may state facts, and ids go into links and the names of files.
        let is_id =
            |id: &str| id.len() <= 64 && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let whole =
            self.subjects.iter().filter(|(id, fields)| is_id(id) && fields.contains_key(T::KEY));
        whole
            .filter_map(|(id, fields)| {
                Some((id.clone(), serde_json::from_value(fields.clone().into()).ok()?))
            })
            .collect()
    }

    /// Keeps a statement for each of so many records. When no other is left, each is one fact.
    pub fn keep_room_for(&mut self, records: usize) {
        self.spare = self.spare.saturating_sub(records);
    }

    /// Gives the new record's id.
    pub fn add<T: Record>(&mut self, record: &T) -> Result<String, Error> {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(record) else {
            return Err(Error::Invalid("a record must be a struct".into()));
        };
        fields.retain(|_, value| value.as_str().is_some_and(|text| !text.trim().is_empty()));
        let packed = Value::from(fields.clone()).to_string();
        if self.spare == 0 && packed.len() <= FIELD_BYTES {
            return self.reserve(T::PREFIX, PACKED, &packed);
        }
        let id = self.reserve(T::PREFIX, OWNER, &self.owner.clone())?;
        let key = fields.remove_entry(T::KEY);
        for (name, value) in fields.into_iter().chain(key) {
            self.state(&id, &name, &clip(value.as_str().unwrap_or_default(), FIELD_BYTES))?;
        }
        Ok(id)
    }

    /// Tasks run side by side, so an id belongs to whoever first stated something of it.
    fn reserve(&mut self, prefix: &str, predicate: &str, object: &str) -> Result<String, Error> {
        let mut number = 0;
        loop {
            number += 1;
            let id = format!("{prefix}{number}");
            if self.positions.contains_key(&id) {
                continue;
            }
            self.spare = self.spare.saturating_sub(1);
            let [subject, predicate, object] = [&id, predicate, object].map(String::from);
            let own = Triple { subject, predicate, object };
            knowledge::state(&own)?;
            let query =
                Query { subject: Some(id.clone()), predicate: None, object: None, start: 0 };
            let first = knowledge::find(&query)?.facts.into_iter().next().map(|fact| fact.triple);
            let is_own = first.as_ref() == Some(&own);
            self.remember(first.unwrap_or(own));
            if is_own {
                return Ok(id);
            }
        }
    }

    fn state(&mut self, subject: &str, predicate: &str, object: &str) -> Result<(), Error> {
        let [subject, predicate, object] = [subject, predicate, object].map(String::from);
        let triple = Triple { subject, predicate, object };
        knowledge::state(&triple)?;
        self.spare = self.spare.saturating_sub(1);
        self.remember(triple);
        Ok(())
    }

    fn remember(&mut self, Triple { subject, predicate, object }: Triple) {
        let at = *self.positions.entry(subject.clone()).or_insert(self.subjects.len());
        if at == self.subjects.len() {
            let packed = (predicate == PACKED).then(|| serde_json::from_str(&object).ok());
            self.subjects.push((subject, packed.flatten().unwrap_or_default()));
        }
        self.subjects[at].1.entry(predicate).or_insert(object.into());
    }
}
