//! Values that leave the log when they are large.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A value that is stored by its digest when it is large.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Blob<T> {
    Inline(Box<T>),
    /// `bytes` is the length of the value as JSON.
    Stored {
        sha256: String,
        bytes: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        older: Option<Box<Older>>,
    },
    /// An inline value on its way into the log, so that it is encoded only once.
    #[serde(rename = "inline", skip_deserializing)]
    #[schemars(skip)]
    Encoded(Json),
}

#[derive(Debug, Clone, Serialize)]
pub struct Json(pub Box<RawValue>);

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// Marks a stored value that has yet to be upgraded, as its record was.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Older {
    pub version: u32,
    /// The field of the record that names it.
    pub field: String,
}

impl Blob<String> {
    /// The text's length, or a little more.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Inline(text) => text.len() as u64,
            Self::Stored { bytes, .. } => *bytes,
            Self::Encoded(Json(json)) => json.get().len() as u64,
        }
    }
}

impl From<String> for Blob<String> {
    fn from(text: String) -> Self {
        Self::Inline(Box::new(text))
    }
}
