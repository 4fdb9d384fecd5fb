//! One `[models.NAME]` table.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::Price;
use crate::{
    error::{Error, Result},
    events::Api,
    pattern::pattern,
    web::is_variable_name,
};

/// The smallest output limit that every API accepts.
pub(super) const MIN_OUTPUT_TOKENS: u64 = 16;

const DAY_SECONDS: u64 = 86_400;

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Anthropic => "anthropic",
            Self::Openai => "openai",
            Self::OpenaiResponses => "openai-responses",
            Self::Gemini => "gemini",
        })
    }
}

/// What Chat Completions calls the output limit. Servers disagree.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LimitField {
    #[default]
    MaxCompletionTokens,
    MaxTokens,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Model")]
pub(crate) struct Settings {
    pub api: Api,
    pub name: String,
    pub url: Option<String>,
    pub key_env: Option<String>,
    /// Sent with every request, as written.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// For each header, the environment variable that holds its value.
    #[serde(default)]
    pub headers_env: BTreeMap<String, String>,
    /// Takes the place of the bundled price.
    pub price: Option<Price>,
    /// Passed on as written, because providers keep adding levels.
    pub effort: Option<String>,
    #[serde(default = "number::<32_000>")]
    pub max_output_tokens: u64,
    #[serde(default)]
    pub output_limit_field: LimitField,
    /// Whether requests for Claude carry cache marks.
    #[serde(default = "yes")]
    pub cache: bool,
    #[serde(default = "number::<4>")]
    pub retries: u64,
    /// The longest silence within one request.
    #[serde(default = "number::<300>")]
    pub stall_seconds: u64,
    /// The longest that one request may take.
    #[serde(default = "number::<1800>")]
    pub timeout_seconds: u64,
    /// The most that one call waits for rate limits and overload, in all.
    #[serde(default = "number::<3600>")]
    pub rate_limit_seconds: u64,
}

fn number<const N: u64>() -> u64 {
    N
}

fn yes() -> bool {
    true
}

impl Settings {
    /// The model to use when only Anthropic's key is set.
    pub(crate) fn anthropic_default() -> Self {
        let table =
            serde_json::json!({"api": "anthropic", "name": "claude-opus-5-6", "effort": "high"});
        Self::deserialize(table).expect("every other setting has a default")
    }

    /// Checks the values. No message quotes a setting in which a key may have been pasted.
    pub(super) fn check(&self) -> Result<()> {
        if self.name.trim().is_empty() {
            return Err(Error::input("a model's `name` is empty", "give the provider's model id"));
        }
        if !self.key_env.as_deref().is_none_or(is_variable_name) {
            return Err(self.bad(
                "`key_env` is not the name of an environment variable",
                "put the key in a variable, and that variable's name in `key_env`",
            ));
        }
        if !self.headers_env.values().all(|name| is_variable_name(name)) {
            return Err(self.bad(
                "a value in `headers_env` is not the name of an environment variable",
                "put the header's value in a variable, and that variable's name in `headers_env`",
            ));
        }
        for (setting, value, least, most) in [
            ("max_output_tokens", self.max_output_tokens, MIN_OUTPUT_TOKENS, 1_000_000),
            ("retries", self.retries, 0, 100),
            ("stall_seconds", self.stall_seconds, 1, DAY_SECONDS),
            ("timeout_seconds", self.timeout_seconds, 1, DAY_SECONDS),
            ("rate_limit_seconds", self.rate_limit_seconds, 0, DAY_SECONDS),
        ] {
            if !(least..=most).contains(&value) {
                let fix = format!("use a number from {least} to {most}");
                return Err(self.bad(&format!("`{setting}` is {value}"), &fix));
            }
        }
        Ok(())
    }

    /// Claude caches only what a request marks, whichever API reaches it.
    pub(super) fn marks_cache(&self) -> bool {
        let claude = pattern!(r"(?i)anthropic|claude|opus|sonnet|haiku|fable|mythos");
        self.cache && (self.api == Api::Anthropic || claude.is_match(&self.name))
    }

    pub(super) fn bad(&self, problem: &str, fix: &str) -> Error {
        Error::input(format!("model {:?}: {problem}", self.name), fix)
    }
}
