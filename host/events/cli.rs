//! A coding CLI that is driven over ACP: what is asked of it, and what it does.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Steer, Tool};

#[derive(Serialize, Deserialize, JsonSchema)]
pub enum AcpCall {
    #[serde(rename = "acp.start")]
    Start { script: String, meta: Option<String>, tools: Vec<Tool>, continues: bool },
    #[serde(rename = "acp.prompt")]
    Prompt { text: String },
    #[serde(rename = "acp.answer")]
    Answer { content: String, is_error: bool },
}

/// One step of a coding CLI, in its own words. Long texts have lost their middle.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Said {
        text: String,
    },
    /// It began to use one of its tools.
    Used {
        title: String,
        input: String,
    },
    Got {
        output: String,
        is_error: bool,
    },
    /// The host told it what the caller has said.
    Heard {
        steer: Steer,
    },
}
