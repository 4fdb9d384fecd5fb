//! What a script tells the server to say, in no API's words.

use serde_json::{Value, json};

use crate::http::Then;
use crate::{HttpResponse, Request};

/// Token counts that do not overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input + self.cache_read + self.cache_write + self.output
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Complete,
    CutOff,
    Refusal,
    Paused,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Reply {
    pub text: String,
    /// Names and argument texts.
    pub calls: Vec<(String, String)>,
    pub ending: Ending,
    pub usage: Option<Usage>,
    pub hide_usage: bool,
    pub unstreamed: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Reply(Reply),
    Http(HttpResponse),
    RateLimited(u64),
    QuotaExhausted,
    ContextOverflow,
    ErrorInStream(String),
    /// A stream that begins and does not end well.
    Broken(Then),
}

#[derive(Debug, Clone)]
pub struct Answer(pub(crate) Kind);

impl Answer {
    pub fn text(text: impl Into<String>) -> Self {
        Self(Kind::Reply(Reply { text: text.into(), ..Reply::default() }))
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, json)| (name.into(), json.to_string())).collect();
        Self(Kind::Reply(Reply { calls, ..Reply::default() }))
    }

    /// A call whose arguments need not be JSON.
    pub fn malformed_call(name: &str, arguments: &str) -> Self {
        Self::text("").edit(|reply| reply.calls.push((name.into(), arguments.into())))
    }

    pub fn bash(command: impl AsRef<str>) -> Self {
        Self::call("bash", json!({"command": command.as_ref()}))
    }

    pub fn finish(status: &str, summary: impl AsRef<str>) -> Self {
        Self::call("finish", json!({"status": status, "summary": summary.as_ref()}))
    }

    /// Finishes with whichever status means success in the role that asks.
    pub fn success(request: &Request) -> Self {
        let status = ["compliant", "approved", "done"].into_iter().find(|s| request.offers(s));
        Self::finish(status.expect("`finish` offers a status for success"), "All is well.")
    }

    /// Adds an argument, such as `findings`, to the last call.
    pub fn with_argument(self, name: &str, value: Value) -> Self {
        self.edit(|reply| {
            let (_, json) = reply.calls.last_mut().expect("the answer has a call");
            let mut arguments: Value = serde_json::from_str(json).expect("its arguments are JSON");
            arguments[name] = value;
            *json = arguments.to_string();
        })
    }

    /// `answer`, ended by the output limit. Its calls still parse, so only the stop reason warns.
    pub fn cut_off(answer: Self) -> Self {
        answer.edit(|reply| reply.ending = Ending::CutOff)
    }

    /// A refusal that follows some output.
    pub fn refusal() -> Self {
        Self::text("I began, but").edit(|reply| reply.ending = Ending::Refusal)
    }

    /// Anthropic's `pause_turn`. On the other APIs it is plain text.
    pub fn paused(text: &str) -> Self {
        Self::text(text).edit(|reply| reply.ending = Ending::Paused)
    }

    /// Exactly this HTTP answer.
    pub fn status(code: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Self {
        let response = HttpResponse::new(code, body);
        Self(Kind::Http(
            headers.iter().fold(response, |all, (name, value)| all.header(name, value)),
        ))
    }

    /// A 429 with `retry-after`.
    pub fn rate_limited(seconds: u64) -> Self {
        Self(Kind::RateLimited(seconds))
    }

    /// The 429 that no wait will end.
    pub fn quota_exhausted() -> Self {
        Self(Kind::QuotaExhausted)
    }

    pub fn context_overflow() -> Self {
        Self(Kind::ContextOverflow)
    }

    /// HTTP 200, some output, and then a server error with this message.
    pub fn error_in_stream(message: &str) -> Self {
        Self(Kind::ErrorInStream(message.into()))
    }

    /// A stream that keeps sending and never finishes.
    pub fn drip() -> Self {
        Self(Kind::Broken(Then::Drip(": still here\n\n")))
    }

    /// A stream that begins and falls silent.
    pub fn stall() -> Self {
        Self(Kind::Broken(Then::Hang))
    }

    /// No answer at all.
    pub fn hang() -> Self {
        Self(Kind::Http(HttpResponse::hang()))
    }

    /// A stream whose connection is lost before its stop reason.
    pub fn disconnect() -> Self {
        Self(Kind::Broken(Then::Disconnect))
    }

    /// Puts text before the calls.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        self.edit(|reply| reply.text = text.into())
    }

    /// Reports these counts in place of the simulated ones.
    pub fn with_usage(self, usage: Usage) -> Self {
        self.edit(|reply| reply.usage = Some(usage))
    }

    pub fn without_usage(self) -> Self {
        self.edit(|reply| reply.hide_usage = true)
    }

    /// Plain JSON, as from a server that ignores `stream`.
    pub fn unstreamed(self) -> Self {
        self.edit(|reply| reply.unstreamed = true)
    }

    fn edit(mut self, change: impl FnOnce(&mut Reply)) -> Self {
        let Kind::Reply(reply) = &mut self.0 else { panic!("{self:?} is not a model's reply") };
        change(reply);
        self
    }
}
