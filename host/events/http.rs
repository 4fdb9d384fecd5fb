//! A guest's request, and the response that it gets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    #[serde(with = "body")]
    #[schemars(with = "body::Stored")]
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    #[serde(with = "body")]
    #[schemars(with = "body::Stored")]
    pub body: Vec<u8>,
}

/// Stores text as text, and anything else as `{"hex": …}`.
mod body {
    use std::borrow::Cow;

    use schemars::JsonSchema;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(untagged)]
    pub enum Stored<'a> {
        Text(Cow<'a, str>),
        Binary { hex: String },
    }

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(bytes) {
            Ok(text) => Stored::Text(text.into()).serialize(to),
            Err(_) => Stored::Binary { hex: hex::encode(bytes) }.serialize(to),
        }
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        match Stored::deserialize(from)? {
            Stored::Text(text) => Ok(text.into_owned().into_bytes()),
            Stored::Binary { hex } => hex::decode(hex).map_err(de::Error::custom),
        }
    }
}
