//! What a coding CLI's JSON lines say of tokens and rate limits. No text in them is ever matched.

use serde_json::Value;

use crate::events::Usage;

const TOO_MANY_REQUESTS: u64 = 429;
/// No real run comes near it, and sums of such counts stay exact.
pub const MOST_TOKENS: u64 = 1 << 40;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Signals {
    pub usage: Usage,
    /// The run ended at a rate limit.
    pub limited: bool,
    /// When that limit lifts, in seconds from now.
    pub retry_after: Option<u64>,
}

/// `now` is in seconds since 1970.
pub fn read(output: &str, now: u64) -> Signals {
    let mut signals = Signals::default();
    let count = |value: &Value| value.as_u64().unwrap_or(0).min(MOST_TOKENS);
    for event in output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        match event["type"].as_str() {
            // Claude Code. `modelUsage` is a running total, and includes its subagents.
            Some("result") => {
                signals.usage = Usage::default();
                for model in event["modelUsage"].as_object().into_iter().flat_map(|it| it.values())
                {
                    signals.usage += Usage {
                        input: count(&model["inputTokens"]),
                        cache_read: count(&model["cacheReadInputTokens"]),
                        cache_write: count(&model["cacheCreationInputTokens"]),
                        output: count(&model["outputTokens"]),
                    };
                }
                signals.limited =
                    event["is_error"] == true && event["api_error_status"] == TOO_MANY_REQUESTS;
            }
            Some("rate_limit_event") => {
                let info = &event["rate_limit_info"];
                let lifts = info["resetsAt"].as_u64().filter(|_| info["status"] == "rejected");
                signals.retry_after = lifts.map(|at| at.saturating_sub(now));
            }
            // Codex, whose input includes what was cached.
            Some("turn.completed") => {
                let [all, cache_read, cache_write, output] = [
                    "input_tokens",
                    "cached_input_tokens",
                    "cache_write_input_tokens",
                    "output_tokens",
                ]
                .map(|name| count(&event["usage"][name]));
                let input = all.saturating_sub(cache_read + cache_write);
                signals.usage += Usage { input, cache_read, cache_write, output };
            }
            // A custom command.
            Some("verdict") => {
                let file = &event["file"];
                let [input, cache_read, cache_write, output] =
                    ["input", "cache_read", "cache_write", "output"]
                        .map(|name| count(&file["usage"][name]));
                signals.usage = Usage { input, cache_read, cache_write, output };
                signals.retry_after = file["retry_after_seconds"].as_u64();
                signals.limited = signals.retry_after.is_some() && file["status"].is_null();
            }
            _ => {}
        }
    }
    signals
}
