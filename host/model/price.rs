//! What tokens cost.

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::events::Usage;

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Price {
    #[serde(deserialize_with = "dollars")]
    pub input: f64,
    #[serde(deserialize_with = "dollars")]
    pub output: f64,
    #[serde(default, deserialize_with = "some_dollars", skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(default, deserialize_with = "some_dollars", skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

impl Price {
    /// In dollars. A missing cache price errs high, so that a money limit still holds.
    pub(crate) fn cost(&self, usage: &Usage) -> f64 {
        let millionths = usage.input as f64 * self.input
            + usage.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write as f64 * self.cache_write.unwrap_or(self.input * 1.25)
            + usage.output as f64 * self.output;
        millionths / 1e6
    }
}

fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let price = f64::deserialize(from)?;
    if (0.0..=1e6).contains(&price) {
        return Ok(price);
    }
    Err(de::Error::custom("a price is in dollars per million tokens, from 0 to 1000000"))
}

fn some_dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    dollars(from).map(Some)
}
