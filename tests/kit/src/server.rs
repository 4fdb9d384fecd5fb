//! The model server: checks each request, asks the script, and keeps the record.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use crate::answer::{Ending, Kind, Reply};
use crate::cache::{Cache, Prefixes, tokens};
use crate::{Answer, Api, HttpRequest, HttpResponse, HttpServer, Request, Usage};
use crate::{check, render, stream};

/// The dummy key that a [`ModelServer`] demands.
pub const KEY: &str = "dummy-key-for-loopback-tests";
/// The variable that [`ModelServer::config`] expects to hold [`KEY`].
pub const KEY_ENV: &str = "LOOPBACK_MODEL_KEY";

/// Panics when dropped if it had to reject a request, or if its script panicked.
pub struct ModelServer {
    http: HttpServer,
    record: Arc<Record>,
}

#[derive(Default)]
struct Record(Mutex<State>);

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    violations: Vec<String>,
    billed: Vec<Usage>,
    cache: Cache,
    /// The conversations, by their last user turn, that may end with a paused reply.
    paused: HashSet<String>,
}

impl ModelServer {
    pub const KEY: &str = KEY;

    /// The script may block: each request has its own thread.
    pub fn start(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::with_key(Some(KEY), script)
    }

    /// Gives these answers in order, and then the last one again and again.
    pub fn in_order(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers: Vec<_> = answers.into_iter().collect();
        Self::start(move |request| answers[request.index.min(answers.len() - 1)].clone())
    }

    /// A server that rejects any key, to show that none is sent to it.
    pub fn start_keyless(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::with_key(None, script)
    }

    fn with_key(
        key: Option<&'static str>,
        script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let record = Arc::<Record>::default();
        let shared = record.clone();
        Self { http: HttpServer::start(move |http| shared.serve(http, key, &script)), record }
    }

    /// `http://127.0.0.1:PORT/v1`
    pub fn url(&self) -> String {
        format!("{}/v1", self.http.url())
    }

    /// A `[models.NAME]` table for this server, to which more settings can be appended. The model
    /// has the table's name, so [`Request::model`] tells which table a role used.
    pub fn config(&self, name: &str, api: Api) -> String {
        let (api, url) = (api.name(), self.url());
        format!(
            "[models.{name}]\napi = {api:?}\nname = {name:?}\nurl = {url:?}\nkey_env = {KEY_ENV:?}\n"
        )
    }

    /// The valid requests so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.record.state().requests.clone()
    }

    /// What each reply so far was billed.
    pub fn billed(&self) -> Vec<Usage> {
        self.record.state().billed.clone()
    }

    /// The input that would have been billed, had no conversation shared a prefix with another.
    pub fn billed_unshared(&self) -> Vec<Usage> {
        let mut cache = Cache::default();
        let bill = |request: &Request| {
            if request.turn() == 0 {
                cache = Cache::default();
            }
            cache.bill(request, &Prefixes::of(request))
        };
        self.record.state().requests.iter().map(bill).collect()
    }

    pub fn violations(&self) -> Vec<String> {
        self.record.state().violations.clone()
    }

    /// For a test that expects violations: those taken cause no panic.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.record.state().violations)
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        let violations = self.violations().join("\n");
        if violations.is_empty() {
            return;
        }
        if !std::thread::panicking() {
            panic!("the model server rejected requests:\n{violations}");
        }
        eprintln!("the model server rejected requests:\n{violations}");
    }
}

impl Record {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(
        &self,
        http: &HttpRequest,
        key: Option<&str>,
        script: &impl Fn(&Request) -> Answer,
    ) -> HttpResponse {
        let api = match (http.method.as_str(), http.target.split('?').next()) {
            ("POST", Some("/v1/messages")) => Api::Anthropic,
            ("POST", Some("/v1/chat/completions")) => Api::Openai,
            ("POST", Some("/v1/responses")) => Api::OpenaiResponses,
            (method, _) => {
                return self.reject(
                    Api::Openai,
                    404,
                    &format!("no route {method} {}", http.target),
                );
            }
        };
        let bearer = http.header("authorization").map(|v| v.strip_prefix("Bearer ").unwrap_or(""));
        if http.header("x-api-key").filter(|_| api == Api::Anthropic).or(bearer) != key {
            return self.reject(api, 401, "the key is missing, wrong or unwanted");
        }
        let mut request = match serde_json::from_slice(&http.body) {
            Ok(body) => Request::read(api, body, http.clone()),
            Err(error) => return self.reject(api, 400, &format!("the body is not JSON: {error}")),
        };
        let prefixes = Prefixes::of(&request);
        let resumes_pause = self.state().paused.contains(&last_user_turn(&request, &prefixes));
        if let Err(complaint) = check::check(&request, &prefixes, resumes_pause) {
            return self.reject(api, 400, &complaint);
        }
        {
            let mut state = self.state();
            request.index = state.requests.len();
            state.requests.push(request.clone());
        }
        match catch_unwind(AssertUnwindSafe(|| script(&request))) {
            Ok(answer) => self.respond(&request, &prefixes, answer),
            Err(panic) => {
                let said = panic.downcast_ref::<String>().map(String::as_str);
                let said = said.or(panic.downcast_ref::<&str>().copied()).unwrap_or("");
                self.reject(api, 400, &format!("the script panicked: {said}"))
            }
        }
    }

    fn reject(&self, api: Api, status: u16, complaint: &str) -> HttpResponse {
        self.state().violations.push(format!("{}: {complaint}", api.name()));
        let kind = if status == 401 { "authentication_error" } else { "invalid_request_error" };
        json_response(status, &render::error(api, kind, complaint))
    }

    fn respond(&self, request: &Request, prefixes: &Prefixes, answer: Answer) -> HttpResponse {
        let api = request.api;
        let anthropic = api == Api::Anthropic;
        let error =
            |status, kind, message| json_response(status, &render::error(api, kind, message));
        // A call that a client would run, if it wrongly took a broken stream for a reply.
        let unfinished = || {
            let call = ("bash".into(), json!({"command": "echo from a broken stream"}).to_string());
            let reply = Reply { calls: vec![call], ..Reply::default() };
            stream::of(api, &render::reply(request, prefixes, &reply, None)).output
        };
        match answer.0 {
            Kind::Reply(reply) => self.reply(request, prefixes, &reply),
            Kind::Http(response) => response,
            Kind::RateLimited(seconds) => {
                let kind = if anthropic { "rate_limit_error" } else { "rate_limit_exceeded" };
                error(429, kind, "Slow down.").header("retry-after", &seconds.to_string())
            }
            Kind::QuotaExhausted if anthropic => {
                let mut body = render::error(api, "rate_limit_error", "The month's cap is spent.");
                body["error"]["details"] = json!({"error_code": "enforced_spend_limit_reached"});
                json_response(429, &body)
            }
            Kind::QuotaExhausted => error(429, "insufficient_quota", "The quota is spent."),
            Kind::ContextOverflow if anthropic => {
                error(400, "invalid_request_error", "prompt is too long: 1000001 tokens > 1000000")
            }
            Kind::ContextOverflow => error(400, "context_length_exceeded", "The input is too big."),
            Kind::ErrorInStream(message) => events(unfinished() + &stream::error(api, &message)),
            Kind::Broken(then) => events(unfinished()).then(then),
        }
    }

    fn reply(&self, request: &Request, prefixes: &Prefixes, reply: &Reply) -> HttpResponse {
        let usage = {
            let mut state = self.state();
            let calls = reply.calls.iter().map(|(name, arguments)| name.len() + arguments.len());
            let output = tokens(1 + reply.text.len() + calls.sum::<usize>());
            let output = output.min(request.max_tokens.unwrap_or(u64::MAX));
            let usage =
                reply.usage.unwrap_or(Usage { output, ..state.cache.bill(request, prefixes) });
            state.billed.push(usage);
            if reply.ending == Ending::Paused && request.api == Api::Anthropic {
                state.paused.insert(last_user_turn(request, prefixes));
            }
            usage
        };
        let streamed = request.body["stream"] == true && !reply.unstreamed;
        let unasked = streamed
            && request.api == Api::Openai
            && request.body["stream_options"]["include_usage"] != true;
        let usage = (!reply.hide_usage && !unasked).then_some(usage);
        let body = render::reply(request, prefixes, reply, usage);
        if !streamed {
            return json_response(200, &body);
        }
        let stream = stream::of(request.api, &body);
        events(stream.output + &stream.ending)
    }
}

/// Identifies the conversation up to its last user message.
fn last_user_turn(request: &Request, prefixes: &Prefixes) -> String {
    let last = crate::list(&request.body["messages"]).iter().rposition(|m| m["role"] == "user");
    prefixes.sign(last.map_or(0, |index| index + 1), "")
}

fn json_response(status: u16, body: &Value) -> HttpResponse {
    HttpResponse::new(status, body.to_string()).header("content-type", "application/json")
}

fn events(body: String) -> HttpResponse {
    HttpResponse::new(200, body).header("content-type", "text/event-stream; charset=utf-8")
}
