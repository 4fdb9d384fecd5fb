//! One `[models.NAME]` table.

use std::fmt;

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::Price;
use crate::{
    error::{Error, Result},
    events::Api,
};

/// The smallest output limit that every API accepts.
pub(super) const MIN_OUTPUT_TOKENS: u64 = 16;

const DAY_SECONDS: u64 = 86_400;

impl Api {
    /// The official address, and the variable that usually holds its key.
    fn official(self) -> (&'static str, &'static str) {
        match self {
            Self::Anthropic => ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
            Self::Openai | Self::OpenaiResponses => ("https://api.openai.com", "OPENAI_API_KEY"),
        }
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Anthropic => "anthropic",
            Self::Openai => "openai",
            Self::OpenaiResponses => "openai-responses",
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
    pub price: Option<Price>,
    /// Passed on as written, because providers keep adding levels.
    pub effort: Option<String>,
    #[serde(default = "number::<32_000>")]
    pub max_output_tokens: u64,
    #[serde(default)]
    pub output_limit_field: LimitField,
    /// Whether Anthropic requests carry cache marks.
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
    /// The most that one call waits for rate limits, in all.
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
    /// The model to use when only `ANTHROPIC_API_KEY` is set.
    pub(crate) fn anthropic_default() -> Self {
        let table = serde_json::json!({"api": "anthropic", "name": "claude-opus-4-7"});
        Self::deserialize(table).expect("every other setting has a default")
    }

    /// The environment variable that holds the key. A provider's usual key goes to no other
    /// address unless `key_env` says so.
    pub(crate) fn key_variable(&self) -> Option<&str> {
        let (origin, usual) = self.api.official();
        let official = || self.endpoint().is_ok_and(|u| u.origin().ascii_serialization() == origin);
        self.key_env.as_deref().or_else(|| official().then_some(usual))
    }

    /// Checks the values. No message quotes `url` or `key_env`, where a key may have been pasted.
    pub(crate) fn check(&self) -> Result<()> {
        if self.name.trim().is_empty() {
            return Err(Error::input("a model's `name` is empty", "give the provider's model id"));
        }
        if !self.key_env.as_deref().is_none_or(crate::web::is_variable_name) {
            return Err(self.bad(
                "`key_env` is not the name of an environment variable",
                "put the key in a variable, and that variable's name in `key_env`",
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
        self.endpoint().map(drop)
    }

    /// Where requests go.
    pub(super) fn endpoint(&self) -> Result<Url> {
        let base = self.url.as_deref().unwrap_or(self.api.official().0);
        let parsed = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(mut url) = parsed else {
            return Err(self.bad(
                "`url` is not an http or https address",
                "write it like \"http://127.0.0.1:8080/v1\"",
            ));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(self.bad("`url` holds a user name or password", "use `key_env` instead"));
        }
        let route = match self.api {
            Api::Anthropic => "/messages",
            Api::Openai => "/chat/completions",
            Api::OpenaiResponses => "/responses",
        };
        let path = url.path().trim_end_matches('/');
        let path = path.strip_suffix(route).unwrap_or(path);
        let unversioned = path.is_empty() || (self.api == Api::Anthropic && !path.ends_with("/v1"));
        let path = format!("{path}{}{route}", if unversioned { "/v1" } else { "" });
        url.set_path(&path);
        Ok(url)
    }

    pub(super) fn bad(&self, problem: &str, fix: &str) -> Error {
        Error::input(format!("model {:?}: {problem}", self.name), fix)
    }
}
