//! Gets one reply from a model: retries, rate limits and accounting.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use reqwest::redirect;
use serde_json::Value;

use super::{
    Access, Conversation, Price, Settings,
    fault::{FILTERED, Failure, Fault, Kind},
    price_list,
    settings::MIN_OUTPUT_TOKENS,
    transport,
    wire::{self, Content, Draft, Ending},
};
use crate::{
    error::{Doing, Result},
    events::{Api, Raw, Reply, ReplyEnd, Usage},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const MAX_PAUSES: usize = 8;
const MAX_MESSAGE_CHARS: usize = 600;
/// With less room than this for a reply, a context counts as full.
const USEFUL_OUTPUT_TOKENS: u64 = 500;
/// Code runs to three or four bytes a token, so an estimate errs high.
pub(super) const BYTES_PER_TOKEN: usize = 3;

/// A pause before the next request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Wait {
    pub duration: Duration,
    pub reason: String,
    /// Such a wait uses no retry.
    pub rate_limit: bool,
}

pub(crate) struct Client {
    settings: Settings,
    access: Access,
    pub(super) http: reqwest::Client,
    /// `max_output_tokens`, or less once the server has said that the model cannot give as much.
    output_ceiling: AtomicU64,
    /// The longest reply with thinking that was counted apart. Output limits leave that out.
    overrun: AtomicU64,
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("model", &self.settings.name).finish_non_exhaustive()
    }
}

/// What one call has used of its allowance for trouble.
#[derive(Default)]
pub(super) struct Patience {
    retries: u64,
    rate_limits: u64,
    waited: Duration,
}

/// The user's price for a model, or else the bundled one.
pub(crate) fn price_at(settings: &Settings, access: &Access) -> Option<Price> {
    settings.price.or_else(|| price_list::find(access.endpoint.host_str()?, &settings.name))
}

impl Client {
    /// Nothing is sent.
    pub(crate) fn new(mut settings: Settings, access: Access) -> Result<Self> {
        let mut http = crate::web::client_builder()
            .redirect(redirect::Policy::none())
            // A kept connection may be closed or stalled, and a handshake is cheap beside a reply.
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_TIMEOUT);
        if crate::web::is_loopback(&access.endpoint) {
            http = http.no_proxy();
        }
        let http = http.build().doing("set up the HTTP client")?;
        settings.price = price_at(&settings, &access);
        let output_ceiling = settings.max_output_tokens.into();
        Ok(Self { settings, access, http, output_ceiling, overrun: 0.into() })
    }

    /// Its `price` is the user's, or else the bundled one.
    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn access(&self) -> &Access {
        &self.access
    }

    /// The output that no limit on a request is known to prevent.
    pub(crate) fn overrun(&self) -> u64 {
        self.overrun.load(Relaxed)
    }

    /// The most that the next reply can be billed, with its input at the dearest rate.
    pub(crate) fn worst_case(&self, conversation: &Conversation) -> Usage {
        self.worst_case_for(conversation.most_tokens())
    }

    /// Likewise, for a prompt of at most this many tokens.
    pub(crate) fn worst_case_for(&self, tokens: u64) -> Usage {
        let output = self.output_ceiling.load(Relaxed).max(self.overrun());
        let none = Usage { output, ..Usage::default() };
        let uncached = Usage { input: tokens, ..none };
        let Some(price) = self.settings.price else { return uncached };
        [Usage { cache_read: tokens, ..none }, Usage { cache_write: tokens, ..none }]
            .into_iter()
            .fold(uncached, |a, b| if price.cost(&b) > price.cost(&a) { b } else { a })
    }

    /// The reply to the conversation's last turn. Dropping the future abandons the request.
    ///
    /// `output_limit` lowers `max_output_tokens` for this call. `on_wait` hears of each pause
    /// before it begins.
    pub(crate) async fn complete(
        &self,
        conversation: &Conversation,
        output_limit: Option<u64>,
        on_wait: &(dyn Fn(Wait) + Send + Sync),
    ) -> Result<Reply, Failure> {
        let api = self.settings.api;
        if conversation.api != api || !conversation.awaits_reply() {
            let problem = "the conversation has no turn for this model to answer";
            return Err(self.failure(problem, "report this as a bug in Triumvir"));
        }
        if let Some(words) = conversation.filtered_twice() {
            let words =
                format!("the provider's content filter blocked two replies in a row: {words}");
            return Err(self.give_up(&Fault::new(FILTERED, words)));
        }
        let mut limit = self.output_ceiling.load(Relaxed).min(output_limit.unwrap_or(u64::MAX));
        let mut patience = Patience::default();
        let mut usage = Usage::default();
        let mut paused = Vec::new();
        for _ in 0..=MAX_PAUSES {
            let draft = self.draft(conversation, &paused, limit, &mut patience, on_wait).await?;
            usage += draft.usage;
            limit = limit.saturating_sub(draft.usage.output);
            paused.extend(draft.items);
            let stop = match draft.ending {
                Ending::Stop(stop) => stop,
                Ending::Paused if limit < MIN_OUTPUT_TOKENS => ReplyEnd::CutOff,
                Ending::Paused => continue,
            };
            let content = wire::settle(api, paused, stop, conversation.turns.len());
            let items = Value::from(content.items).to_string();
            if items.len() > transport::MAX_REPLY_BYTES {
                return Err(self.give_up(&transport::too_large()));
            }
            let raw = Raw { api, items, context: draft.counted.then(|| draft.usage.total()) };
            let filtered = draft.filtered.map(|words| self.printable(&words));
            let truncated = draft.counted && conversation.was_cut_to(draft.usage.prompt());
            let Content { text, calls, .. } = content;
            let steers = Vec::new();
            return Ok(Reply { text, calls, stop, usage, raw, filtered, truncated, steers });
        }
        Err(self.failure("the model kept pausing its turn", "resume to ask again"))
    }

    /// One answer, after as many requests as that takes.
    async fn draft(
        &self,
        conversation: &Conversation,
        paused: &[Value],
        mut limit: u64,
        patience: &mut Patience,
        on_wait: &(dyn Fn(Wait) + Send + Sync),
    ) -> Result<Draft, Failure> {
        let mut found_ceiling = false;
        loop {
            let fault = match self.attempt(conversation, paused, limit).await {
                Ok(draft) => {
                    if found_ceiling {
                        self.output_ceiling.fetch_min(limit, Relaxed);
                    }
                    return Ok(draft);
                }
                Err(fault) => fault,
            };
            match fault.kind {
                Kind::OutputLimit { in_context } if limit / 2 >= USEFUL_OUTPUT_TOKENS => {
                    limit /= 2;
                    found_ceiling = !in_context;
                }
                Kind::ContextFull | Kind::OutputLimit { in_context: true } => {
                    return Ok(Draft::new(Vec::new(), ReplyEnd::ContextFull, Usage::default()));
                }
                _ => {
                    let wait = self.wait_after(&fault, patience)?;
                    let duration = wait.duration;
                    on_wait(wait);
                    tokio::time::sleep(duration).await;
                }
            }
        }
    }

    async fn attempt(
        &self,
        conversation: &Conversation,
        paused: &[Value],
        limit: u64,
    ) -> Result<Draft, Fault> {
        let limit = limit.max(MIN_OUTPUT_TOKENS);
        let mut body = wire::request(&self.settings, conversation, paused, limit);
        if self.access.is_vertex() {
            wire::for_vertex(&mut body);
        }
        let body = body.to_string();
        let sent = body.len();
        let request = self
            .http
            .post(self.access.endpoint.clone())
            .headers(self.access.headers.clone())
            .body(body);
        let answer = transport::exchange(request, &self.settings).await?;
        let mut draft = wire::read(self.settings.api, answer)?;
        // llama.cpp calls a response complete even when the limit ended it within a call.
        if self.settings.api == Api::OpenaiResponses
            && draft.usage.output == limit
            && matches!(draft.ending, Ending::Stop(ReplyEnd::Complete))
        {
            draft.ending = ReplyEnd::CutOff.into();
        }
        if draft.thinks_apart {
            self.overrun.fetch_max(draft.usage.output, Relaxed);
        }

        // A server that counts nothing must not make the budget endless.
        let estimate = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        draft.counted = draft.usage.prompt() > 0 && draft.usage.output > 0;
        if draft.usage.prompt() == 0 {
            draft.usage.input = estimate(sent).min(conversation.most_tokens());
        }
        if draft.usage.output == 0 {
            let received = draft.items.iter().map(|item| item.to_string().len()).sum();
            draft.usage.output = estimate(received).min(limit);
        }
        Ok(draft)
    }

    pub(super) fn wait_after(
        &self,
        fault: &Fault,
        patience: &mut Patience,
    ) -> Result<Wait, Failure> {
        let asked = fault.retry_after.unwrap_or_default();
        let duration = match fault.kind {
            Kind::Transient if patience.retries < self.settings.retries => {
                patience.retries += 1;
                backoff(patience.retries).max(asked.min(LONGEST_BACKOFF))
            }
            Kind::RateLimit => {
                patience.rate_limits += 1;
                // A server that keeps saying "at once" still gets a pause.
                let least = fault.retry_after.map_or(patience.rate_limits, |_| 1);
                let duration = backoff(least).max(asked);
                patience.waited = patience.waited.saturating_add(duration);
                if patience.waited > Duration::from_secs(self.settings.rate_limit_seconds) {
                    return Err(self.give_up(fault));
                }
                duration
            }
            _ => return Err(self.give_up(fault)),
        };
        let rate_limit = fault.kind == Kind::RateLimit;
        Ok(Wait { duration, reason: self.printable(&fault.words), rate_limit })
    }

    fn give_up(&self, fault: &Fault) -> Failure {
        let fix = match (fault.kind, &self.access.key_variable) {
            (Kind::Final(fix) | Kind::Rejected(fix), _) => fix.into(),
            (Kind::Key, Some(variable)) => {
                format!("check that {variable} holds a key that may use this model")
            }
            (Kind::Key, None) => "name the variable that holds the key in `key_env`".into(),
            (Kind::RateLimit, _) => {
                let when = fault.retry_after.map(|wait| format!("in {} s", wait.as_secs()));
                let when = when.as_deref().unwrap_or("later");
                format!("resume {when}, or raise the model's `rate_limit_seconds`")
            }
            (Kind::OutputLimit { .. } | Kind::ContextFull, _) => {
                "lower the model's `max_output_tokens`".into()
            }
            (Kind::Transient, _) => "check that the server is up at that address".into(),
        };
        let is_rejection = matches!(fault.kind, Kind::Rejected(_));
        Failure { is_rejection, ..self.failure(&fault.words, &fix) }
    }

    fn failure(&self, words: &str, fix: &str) -> Failure {
        let origin = self.access.origin();
        let message = format!("{} at {origin}: {}", self.settings.name, self.printable(words));
        Failure { message, fix: fix.into(), is_rejection: false }
    }

    pub(super) fn without_keys(&self, words: &str) -> String {
        self.access.secrets.iter().fold(words.to_owned(), |it, key| it.replace(key, "[key]"))
    }

    /// One bounded line. Keys go first, because a cut could leave half of one.
    fn printable(&self, words: &str) -> String {
        let words = self.without_keys(words);
        let mut chars = words.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
        let mut line: String = chars.by_ref().take(MAX_MESSAGE_CHARS).collect();
        line.extend(chars.next().map(|_| '…'));
        line
    }
}

/// The pause before the `nth` repeat, from 1. Jitter keeps parallel agents from returning together.
fn backoff(nth: u64) -> Duration {
    let full = FIRST_BACKOFF * (1 << (nth.clamp(1, 16) - 1));
    full.min(LONGEST_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0)
}
